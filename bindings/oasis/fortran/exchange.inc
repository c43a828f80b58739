  ! The put and the get for one kind of real and one rank. An array with gaps between its elements is
  ! copied by the compiler on its way to the library.

  subroutine PUT(var_id, kstep, fld1, kinfo, fld2, fld3, fld4, fld5, write_restart)
    integer, intent(in) :: var_id, kstep
    real(REAL_KIND), intent(in) :: fld1(EXTENTS)
    integer, intent(out), optional :: kinfo
    real(REAL_KIND), intent(in), optional :: fld2(EXTENTS), fld3(EXTENTS), fld4(EXTENTS), fld5(EXTENTS)
    logical, intent(in), optional :: write_restart
    logical(c_bool) :: restart
    integer(c_size_t) :: length

    if (present(kinfo)) kinfo = OASIS_Ok
    if (.not. me%exchanges) return
    restart = .false.
    if (present(write_restart)) restart = write_restart
    length = size(fld1, kind=c_size_t)
    if (present(fld2)) call check_further(.true., size(fld2, kind=c_size_t))
    if (present(fld3)) call check_further(present(fld2), size(fld3, kind=c_size_t))
    if (present(fld4)) call check_further(present(fld3), size(fld4, kind=c_size_t))
    if (present(fld5)) call check_further(present(fld4), size(fld5, kind=c_size_t))
    call couplet_check(LIBRARY_PUT(var_id, kstep, length, restart, fld1, fld2, fld3, fld4, fld5), kinfo)

  contains

    subroutine check_further(follows, its_length)
      logical, intent(in) :: follows
      integer(c_size_t), intent(in) :: its_length
      if (.not. follows .or. its_length /= length) &
        call couplet_fail('each of fld2 to fld5 of oasis_put needs the one before it, and the size of fld1')
    end subroutine
  end subroutine

  subroutine GET(var_id, kstep, fld1, kinfo)
    integer, intent(in) :: var_id, kstep
    real(REAL_KIND), intent(inout) :: fld1(EXTENTS)
    integer, intent(out), optional :: kinfo
    if (present(kinfo)) kinfo = OASIS_Ok
    if (me%exchanges) call couplet_check(LIBRARY_GET(var_id, kstep, size(fld1, kind=c_size_t), fld1), kinfo)
  end subroutine

#undef PUT
#undef GET
#undef EXTENTS
