! As openmp_known.c.
program known
    use, intrinsic :: iso_c_binding, only: c_int
    use, intrinsic :: iso_fortran_env, only: int64
    implicit none
    interface
        subroutine usleep(microseconds) bind(c)
            import :: c_int
            integer(c_int), value :: microseconds
        end subroutine
    end interface
    integer(int64) :: forked, joined, starts(4), ends(4)
    integer :: step, i

    do step = 1, 4
        call usleep(60000)
        call system_clock(forked)
        !$omp parallel do num_threads(4) schedule(runtime)
        do i = 1, 4
            call system_clock(starts(i))
            call usleep(20000 * i)
            call system_clock(ends(i))
        end do
        call system_clock(joined)
        print '(10(i0, 1x))', forked, joined, (starts(i), ends(i), i = 1, 4)
    end do
end program
