! The delete function of an attribute exchanges a message while MPI_Finalize runs.
subroutine says_goodbye(comm, key, value, state, error)
    use mpi
    implicit none
    integer :: comm, key, error, rank, item
    integer(kind=MPI_ADDRESS_KIND) :: value, state
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Sendrecv(rank, 1, MPI_INTEGER, 1 - rank, 0, item, 1, MPI_INTEGER, 1 - rank, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
end subroutine

program callbacks
    use mpi
    implicit none
    external says_goodbye
    integer :: key, error
    integer(kind=MPI_ADDRESS_KIND) :: nothing = 0
    call MPI_Init(error)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, says_goodbye, key, nothing, error)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, nothing, error)
    call MPI_Finalize(error)
end program
