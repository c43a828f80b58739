!> Partitions.
module mod_oasis_part
  use couplet_oasis_library
  use mod_oasis_parameters, only: OASIS_Ok
  use mod_oasis_sys, only: me => couplet_rank, couplet_check
  implicit none
  private
  public :: oasis_def_partition

contains

  subroutine oasis_def_partition(id_part, kparal, kinfo, ig_size, name)
    integer, intent(out) :: id_part
    integer, intent(in) :: kparal(:)
    integer, intent(out), optional :: kinfo
    integer, intent(in), optional :: ig_size
    character(*), intent(in), optional :: name
    integer :: grid_size
    ! Ranks are matched by their variables, so a partition needs no name.
    grid_size = 0
    if (present(ig_size)) grid_size = ig_size
    id_part = 0
    if (me%exchanges) call couplet_check(c_oasis_def_partition(kparal, size(kparal, kind=c_size_t), grid_size), id_part)
    if (present(kinfo)) kinfo = OASIS_Ok
  end subroutine
end module
