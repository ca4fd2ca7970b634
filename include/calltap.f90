! calltap's trace points, for Fortran. Compile this file with the program; it needs no link flag.
!
!     use calltap
!     call calltap_begin("solve");  call calltap_end()     a region; regions nest, in each thread
!     call calltap_mark("checkpoint")                      an instant
!     call calltap_value("residual", 0.25)                 a real or an integer over time
!     call calltap_pause();  call calltap_resume()         whether this process's calls are recorded
!
! Blanks at the end of a name are dropped.
module calltap
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: calltap_begin, calltap_end, calltap_mark, calltap_value, calltap_pause, calltap_resume

    ! As in calltap.h.
    integer(c_int), parameter :: point_begin = 1, point_end = 2, point_mark = 3, point_value = 4, &
                                 point_pause = 5, point_resume = 6

    abstract interface
        subroutine entry_type(point, name, length, number) bind(c)
            import :: c_int, c_char, c_long, c_double
            integer(c_int), value :: point
            character(kind=c_char), intent(in) :: name(*)
            integer(c_long), value :: length
            real(c_double), value :: number
        end subroutine
    end interface

    interface
        type(c_funptr) function dlsym(handle, name) bind(c)
            import :: c_funptr, c_ptr, c_char
            type(c_ptr), value :: handle
            character(kind=c_char), intent(in) :: name(*)
        end function

        type(c_ptr) function dlerror() bind(c)
            import :: c_ptr
        end function
    end interface

    interface calltap_value
        module procedure value_double, value_float, value_int, value_long
    end interface

    ! Threads that look for the agent together write the same values.
    logical, save :: absent = .false.
    procedure(entry_type), pointer, save :: agent => null()

contains

    ! Fortran has no weak symbols, so the first trace point looks for the agent.
    recursive logical function found()
        type(c_funptr) :: address
        type(c_ptr) :: cleared
        if (.not. associated(agent)) then
            address = dlsym(c_null_ptr, "calltap_trace_point" // c_null_char)
            if (c_associated(address)) then
                call c_f_procpointer(address, agent)
            else
                cleared = dlerror()
                absent = .true.
            end if
        end if
        found = associated(agent)
    end function

    recursive subroutine calltap_begin(name)
        character(len=*), intent(in) :: name
        if (absent) return
        if (found()) call agent(point_begin, name, len_trim(name, c_long), 0.0_c_double)
    end subroutine

    recursive subroutine calltap_end()
        if (absent) return
        if (found()) call agent(point_end, " ", 0_c_long, 0.0_c_double)
    end subroutine

    recursive subroutine calltap_mark(name)
        character(len=*), intent(in) :: name
        if (absent) return
        if (found()) call agent(point_mark, name, len_trim(name, c_long), 0.0_c_double)
    end subroutine

    recursive subroutine value_double(name, number)
        character(len=*), intent(in) :: name
        real(c_double), intent(in) :: number
        if (absent) return
        if (found()) call agent(point_value, name, len_trim(name, c_long), number)
    end subroutine

    recursive subroutine value_float(name, number)
        character(len=*), intent(in) :: name
        real(c_float), intent(in) :: number
        if (absent) return
        if (found()) call agent(point_value, name, len_trim(name, c_long), real(number, c_double))
    end subroutine

    recursive subroutine value_int(name, number)
        character(len=*), intent(in) :: name
        integer(c_int32_t), intent(in) :: number
        if (absent) return
        if (found()) call agent(point_value, name, len_trim(name, c_long), real(number, c_double))
    end subroutine

    recursive subroutine value_long(name, number)
        character(len=*), intent(in) :: name
        integer(c_int64_t), intent(in) :: number
        if (absent) return
        if (found()) call agent(point_value, name, len_trim(name, c_long), real(number, c_double))
    end subroutine

    recursive subroutine calltap_pause()
        if (absent) return
        if (found()) call agent(point_pause, " ", 0_c_long, 0.0_c_double)
    end subroutine

    recursive subroutine calltap_resume()
        if (absent) return
        if (found()) call agent(point_resume, " ", 0_c_long, 0.0_c_double)
    end subroutine

end module
