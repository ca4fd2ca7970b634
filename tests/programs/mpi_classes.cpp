// MPI's own C++ bindings, whose errors are exceptions that pass through the C functions.
#include <mpi.h>

#include <iostream>

int main(int argc, char **argv)
{
    MPI::Init(argc, argv);
    MPI::Intracomm &world = MPI::COMM_WORLD;
    int other = 1 - world.Get_rank(), values[3] = {};
    world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        world.Send(values, 1, MPI::INT, 5, 0);
    } catch (const MPI::Exception &) {
        std::cout << "caught\n";
    }
    world.Sendrecv_replace(values, 3, MPI::INT, other, 0, MPI::ANY_SOURCE, 0);
    MPI::Finalize();
}
