!> All that a model uses.
module mod_oasis
  use mod_oasis_kinds
  use mod_oasis_parameters
  use mod_oasis_namcouple
  use mod_oasis_sys, only: oasis_abort
  use mod_oasis_method
  use mod_oasis_auxiliary_routines
  use mod_oasis_part
  use mod_oasis_var
  use mod_oasis_grid
  use mod_oasis_getput_interface
  implicit none
end module
