!> The calls of ../src/calls.rs.
module couplet_oasis_library
  use, intrinsic :: iso_c_binding
  implicit none

  !> What a call returns after it has printed why it failed.
  integer(c_int), parameter :: failed = -huge(0_c_int)

  interface
    integer(c_int) function couplet_oasis_open(id) bind(c)
      import
      character(kind=c_char), intent(in) :: id(*)
    end function

    integer(c_int) function couplet_oasis_join(run, components, id, rank, tasks) bind(c)
      import
      character(kind=c_char), intent(in) :: run(*), components(*)
      integer(c_int), value :: id, rank, tasks
    end function

    subroutine couplet_oasis_fail(reason) bind(c)
      import
      character(kind=c_char), intent(in) :: reason(*)
    end subroutine

    integer(c_int) function couplet_oasis_def_partition(description, length, grid_size) bind(c)
      import
      integer(c_int), intent(in) :: description(*)
      integer(c_size_t), value :: length
      integer(c_int), value :: grid_size
    end function

    integer(c_int) function couplet_oasis_def_var(name, partition, bundle, direction) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: partition, bundle, direction
    end function

    integer(c_int) function couplet_oasis_write(grid, suffix, sizes, values, length, partition) bind(c)
      import
      character(kind=c_char), intent(in) :: grid(*), suffix(*)
      integer(c_int), intent(in) :: sizes(3)
      real(c_double), intent(in) :: values(*)
      integer(c_size_t), value :: length
      integer(c_int), intent(in), optional :: partition
    end function

    integer(c_int) function couplet_oasis_enddef() bind(c)
      import
    end function

    integer(c_int) function couplet_oasis_put_4(id, time, length, write_restart, fld1, fld2, fld3, fld4, fld5) bind(c)
      import
      integer(c_int), value :: id, time
      integer(c_size_t), value :: length
      logical(c_bool), value :: write_restart
      real(c_float), intent(in) :: fld1(*)
      real(c_float), intent(in), optional :: fld2(*), fld3(*), fld4(*), fld5(*)
    end function

    integer(c_int) function couplet_oasis_put_8(id, time, length, write_restart, fld1, fld2, fld3, fld4, fld5) bind(c)
      import
      integer(c_int), value :: id, time
      integer(c_size_t), value :: length
      logical(c_bool), value :: write_restart
      real(c_double), intent(in) :: fld1(*)
      real(c_double), intent(in), optional :: fld2(*), fld3(*), fld4(*), fld5(*)
    end function

    integer(c_int) function couplet_oasis_get_4(id, time, length, fld1) bind(c)
      import
      integer(c_int), value :: id, time
      integer(c_size_t), value :: length
      real(c_float), intent(inout) :: fld1(*)
    end function

    integer(c_int) function couplet_oasis_get_8(id, time, length, fld1) bind(c)
      import
      integer(c_int), value :: id, time
      integer(c_size_t), value :: length
      real(c_double), intent(inout) :: fld1(*)
    end function

    integer(c_int) function couplet_oasis_put_inquire(id, time) bind(c)
      import
      integer(c_int), value :: id, time
    end function

    integer(c_int) function couplet_oasis_periods(id, periods, length) bind(c)
      import
      integer(c_int), value :: id
      integer(c_int), intent(out) :: periods(*)
      integer(c_size_t), value :: length
    end function

    integer(c_int) function couplet_oasis_debug(level) bind(c)
      import
      integer(c_int), intent(in), optional :: level
    end function

    integer(c_int) function couplet_oasis_terminate() bind(c)
      import
    end function

    integer(c_int) function process_id() bind(c, name='getpid')
      import
    end function
  end interface

contains

  pure function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: c_text
    c_text = trim(text)//c_null_char
  end function
end module
