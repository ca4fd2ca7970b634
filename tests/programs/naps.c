/* Polls for a message that never comes, with a nap after every thousand polls. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int found;
    MPI_Init(&argc, &argv);
    for (int nap = 0; nap < 20; nap++) {
        for (int poll = 0; poll < 1000; poll++)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        usleep(100);
    }
    return MPI_Finalize();
}
