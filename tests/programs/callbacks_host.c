/*
 * Runs the callbacks of mpi_callbacks.c or opencl_callbacks.c: those that it was linked with, or
 * those of the library that is named. The calls that set them off are made here.
 */
#include "check.h"

#include <dlfcn.h>

#ifdef WITH_MPI
#include "mpi_check.h"

static void set_off(char **arguments)
{
    void *library = dlopen(arguments[0], RTLD_NOW);
    void (*give)(MPI_Comm *, MPI_Op *, MPI_Request *) = library ? dlsym(library, "give") : NULL;
    MPI_Comm comm, copy;
    MPI_Op op;
    MPI_Request requests[2];
    int in = 1, out = 1, done = 0;
    CHECK(give);
    give(&comm, &op, requests);
    DO(MPI_Comm_dup, comm, &copy);
    DO(MPI_Comm_free, &copy);
    DO(MPI_Reduce_local, &in, &out, 1, MPI_INT, op);
    CHECK(out == 2);
    DO(MPI_Comm_call_errhandler, comm, MPI_ERR_OTHER);
    DO(MPI_Comm_free, &comm);
    DO(MPI_Grequest_complete, requests[0]);
    DO(MPI_Wait, &requests[0], &(MPI_Status){0});
    /* The poll that finds it complete is one of many, which have no frame. */
    for (long poll = 0; !done; poll++) {
        if (poll == 1000)
            DO(MPI_Grequest_complete, requests[1]);
        CHECK(MPI_Test(&requests[1], &done, &(MPI_Status){0}) == MPI_SUCCESS);
    }
    did("MPI_Test", 1001);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return run_on_ranks("MPI_Init", (struct scenario[]){SCENARIO(set_off), {0}}, argv);
}
#else
#include "opencl.h"

int main(int argc, char **argv)
{
    void *library = dlopen(argc > 1 ? argv[1] : NULL, RTLD_NOW);
    void (*give)(cl_program, cl_command_queue, cl_mem, cl_event) =
        library ? dlsym(library, "give") : NULL;
    int (*ran)(void) = library ? dlsym(library, "ran") : NULL;
    CHECK(give && ran);
    set_up();
    cl_event gate = MAKE(clCreateUserEvent, context, NULL);
    give(program, queue, buffer, gate);
    DO(clSetUserEventStatus, gate, CL_COMPLETE);
    DO(clFinish, queue);
    DO(clReleaseMemObject, buffer);
    while (ran() < 5)
        usleep(1000);
    return 0;
}
#endif
