! The same calls through mpif.h (BINDING=77), `use mpi` (90) and `use mpi_f08` (2008), on two ranks.
program bindings
#if BINDING == 2008
  use mpi_f08
  implicit none
  type(MPI_Request) :: requests(2)
  type(MPI_Comm) :: reversed
#else
#if BINDING == 90
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: requests(2), reversed
#endif
  integer :: rank, length, error, given(4), taken(4)
  integer(kind=MPI_ADDRESS_KIND) :: bound
  logical :: found
  character(len=MPI_MAX_OBJECT_NAME) :: name
  double precision :: started

  call MPI_Init(error)
  started = MPI_Wtime()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found, error)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, 1 - rank, reversed, error)
  call MPI_Comm_set_name(reversed, 'reversed', error)
  call MPI_Comm_get_name(reversed, name, length, error)
  given = rank + 1
  call MPI_Irecv(taken, 4, MPI_INTEGER, MPI_ANY_SOURCE, 0, reversed, requests(1), error)
  call MPI_Isend(given, 3 + rank, MPI_INTEGER, rank, 0, reversed, requests(2), error) ! sends here
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  call MPI_Allgatherv(given, 1, MPI_INTEGER, taken, [1, 1], [0, 1], MPI_INTEGER, MPI_COMM_WORLD, &
                      error)
  call MPI_Allreduce(MPI_IN_PLACE, taken, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (name /= 'reversed' .or. .not. found .or. bound < 32767 .or. any(taken(1:2) /= [2, 4])) stop 99
  if (MPI_Wtime() < started) stop 98
  call MPI_Finalize(error)
end program
