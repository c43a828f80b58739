!> The kinds that models declare their arrays with.
module mod_oasis_kinds
  use, intrinsic :: iso_fortran_env, only: int16, int32, int64, real32, real64, real128
  implicit none
  private :: int16, int32, int64, real32, real64, real128

  integer, parameter :: ip_single_p = real32, ip_double_p = real64, ip_realwp_p = real64, ip_r8_p = real64
  integer, parameter :: ip_quad_p = merge(real128, real64, real128 > 0), ip_r16_p = ip_quad_p
  logical, parameter :: ll_single = .false.
  integer, parameter :: ip_i2_p = int16, ip_i4_p = int32, ip_i8_p = int64, ip_intwp_p = int32
  !> Lengths of names.
  integer, parameter :: ic_sm = 8, ic_med = 64, ic_lvar = 80, ic_lvar2 = 120, ic_long = 256, ic_xl = 1024, ic_xxl = 4096
end module
