!> Variables. Their shape and type are not needed, since each put and get brings its own.
module mod_oasis_var
  use couplet_oasis_library
  use mod_oasis_parameters, only: OASIS_Ok, OASIS_Var_Uncpl
  use mod_oasis_sys, only: me => couplet_rank, couplet_check
  implicit none
  private
  public :: oasis_def_var

  interface oasis_def_var
    module procedure without_shape, with_shape, with_shape_in_pairs
  end interface

contains

  subroutine without_shape(id_nports, cdport, id_part, id_var_nodims, kinout, ktype, kinfo)
    integer, intent(out) :: id_nports
    character(*), intent(in) :: cdport
    integer, intent(in) :: id_part, id_var_nodims(2), kinout, ktype
    integer, intent(out), optional :: kinfo
    id_nports = OASIS_Var_Uncpl
    if (me%exchanges) call couplet_check(c_oasis_def_var(c_text(cdport), id_part, id_var_nodims(2), kinout), id_nports)
    if (present(kinfo)) kinfo = OASIS_Ok
  end subroutine

  subroutine with_shape(id_nports, cdport, id_part, id_var_nodims, kinout, id_var_shape, ktype, kinfo)
    integer, intent(out) :: id_nports
    character(*), intent(in) :: cdport
    integer, intent(in) :: id_part, id_var_nodims(2), kinout, id_var_shape(*), ktype
    integer, intent(out), optional :: kinfo
    call without_shape(id_nports, cdport, id_part, id_var_nodims, kinout, ktype, kinfo)
  end subroutine

  subroutine with_shape_in_pairs(id_nports, cdport, id_part, id_var_nodims, kinout, id_var_shape, ktype, kinfo)
    integer, intent(out) :: id_nports
    character(*), intent(in) :: cdport
    integer, intent(in) :: id_part, id_var_nodims(2), kinout, id_var_shape(2, *), ktype
    integer, intent(out), optional :: kinfo
    call without_shape(id_nports, cdport, id_part, id_var_nodims, kinout, ktype, kinfo)
  end subroutine
end module
