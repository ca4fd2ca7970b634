! A module's lock, taken by one of its procedures, and by a procedure contained in that one.
module ledger
  use iso_c_binding
  implicit none
  private
  public :: post
  integer(c_long), target, public :: book_lock(8) = 0
  interface
    integer(c_int) function pthread_mutex_lock(address) bind(c)
      import
      type(c_ptr), value :: address
    end function
    integer(c_int) function pthread_mutex_unlock(address) bind(c)
      import
      type(c_ptr), value :: address
    end function
  end interface
contains
  subroutine post()
    integer, volatile :: total
    if (pthread_mutex_lock(c_loc(book_lock)) /= 0) stop 1 ! post locks here
    if (pthread_mutex_unlock(c_loc(book_lock)) /= 0) stop 1
    call check()
  contains
    subroutine check()
      real :: start, now
      integer :: i
      if (pthread_mutex_lock(c_loc(book_lock)) /= 0) stop 1 ! check locks here
      if (pthread_mutex_unlock(c_loc(book_lock)) /= 0) stop 1
      call cpu_time(start)
      now = start
      do while (now - start < 0.08)
        do i = 1, 200000; total = i; end do
        call cpu_time(now)
      end do
    end subroutine
  end subroutine
end module

program books
  use ledger
  call post()
end program
