! Uses each trace point of the Fortran module.
program points
    use calltap
    implicit none
    character(len=20) :: padded = "step"
    integer :: i

    call calltap_begin("solve")
    do i = 1, 3
        call calltap_begin(padded)
        call calltap_end()
    end do
    call calltap_value("integer", 7)
    call calltap_value("long", 5000000000_8)
    call calltap_value("single", 0.25)
    call calltap_value("double", 0.1d0)
    call calltap_mark("seen")
    call calltap_pause()
    call calltap_mark("unseen")
    call calltap_resume()
    call calltap_end()
    print *, "done"
end program
