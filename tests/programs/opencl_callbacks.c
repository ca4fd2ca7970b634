/* Five callbacks, of which some run inside calls and some on the driver's threads. */
#include "opencl.h"

void helper_locks(void);
void give(cl_program built, cl_command_queue where, cl_mem released, cl_event gate);
int ran(void);

static int count;

static void calls_out(void)
{
    helper_locks();
    __atomic_fetch_add(&count, 1, __ATOMIC_RELEASE);
}

int ran(void)
{
    return __atomic_load_n(&count, __ATOMIC_ACQUIRE);
}

static void CL_CALLBACK on_build(cl_program built, void *data)
{
    (void)built;
    CHECK(data == &count);
    calls_out();
}

static void CL_CALLBACK on_event(cl_event event, cl_int status, void *data)
{
    CHECK(status == CL_COMPLETE && data == &count);
    DO(clRetainEvent, event);
    calls_out();
}

static void CL_CALLBACK on_release(cl_mem released, void *data)
{
    (void)released, (void)data;
    calls_out();
}

static void CL_CALLBACK natively(void *arguments)
{
    (void)arguments;
    calls_out();
}

void give(cl_program built, cl_command_queue where, cl_mem released, cl_event gate)
{
    cl_event event;
    DO(clBuildProgram, built, 0, NULL, OPTIONS, on_build, &count);
    DO(clSetMemObjectDestructorCallback, released, on_release, NULL);
    DO(clSetEventCallback, gate, CL_COMPLETE, on_event, &count);
    DO(clEnqueueNativeKernel, where, natively, NULL, 0, 0, NULL, NULL, 1, &gate, &event);
    DO(clSetEventCallback, event, CL_COMPLETE, on_event, &count);
}
