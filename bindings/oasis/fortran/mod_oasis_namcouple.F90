!> What the namcouple says, from oasis_init_comp on. Each array has an element for each entry.
module mod_oasis_namcouple
  use mod_oasis_kinds, only: ic_lvar, ic_long
  implicit none
  private :: ic_lvar, ic_long

  !> The number of entries, $RUNTIME, $NLOGPRT and $NNOREST.
  integer, save :: nnamcpl = 0, namruntim = 0, namlogprt = 0
  logical, save :: namnorest = .false.
  !> The names of the fields, with colons between.
  character(5000), pointer, save :: namsrcfld(:), namdstfld(:)
  character(ic_lvar), pointer, save :: namsrcgrd(:), namdstgrd(:)
  character(ic_long), pointer, save :: namrstfil(:)
  integer, pointer, save :: namsrc_nx(:), namsrc_ny(:), namdst_nx(:), namdst_ny(:)
  !> The period, LAG, SEQ, the status and LOCTRANS.
  integer, pointer, save :: namflddti(:), namfldlag(:), namfldseq(:), namfldops(:), namfldtrn(:)
end module
