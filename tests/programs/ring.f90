! Each rank sends three integers to the next, from a module's procedure.
module exchanges
  use mpi
  implicit none
contains
  subroutine pass_on(rank, ranks)
    integer, intent(in) :: rank, ranks
    integer :: values(3), error
    values = rank
    call MPI_Sendrecv_replace(values, 3, MPI_INTEGER, mod(rank + 1, ranks), 0, &
                              mod(rank + ranks - 1, ranks), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end subroutine
end module

program ring
  use exchanges
  implicit none
  integer :: rank, ranks, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call pass_on(rank, ranks)
  call MPI_Finalize(error)
end program
