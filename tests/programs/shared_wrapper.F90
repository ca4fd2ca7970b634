! Rank 1 waits in one of the callers of a wrapper, as programs that hide MPI behind a module do.
module parallel
    use mpi
contains
    subroutine mp_sum(value)
        real :: value
        integer :: error
        call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, error) ! reduces
        if (error /= MPI_SUCCESS) stop 1
    end subroutine
end module

program shared_wrapper
    use parallel
    use iso_c_binding
    interface
        integer(c_int) function usleep(microseconds) bind(c)
            import c_int
            integer(c_int), value :: microseconds
        end function
    end interface
    real :: energy = 1
    call MPI_Init(ierror)
    call MPI_Comm_rank(MPI_COMM_WORLD, irank, ierror)
    do i = 1, 5
        if (irank == 0) ierror = usleep(100000)
        call mp_sum(energy) ! waits here
    end do
    call mp_sum(energy)
    call MPI_Finalize(ierror)
end program
