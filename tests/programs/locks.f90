! One traced call, made straight from a module's procedure.
module ledger
  use iso_c_binding
  implicit none
  integer(c_long), target :: lock(8) = 0
  interface
    integer(c_int) function pthread_rwlock_rdlock(address) bind(c)
      import
      type(c_ptr), value :: address
    end function
  end interface
contains
  subroutine open_books()
    if (pthread_rwlock_rdlock(c_loc(lock)) /= 0) stop 1 ! open_books locks here
  end subroutine
end module

program books
  use ledger
  call open_books()
end program
