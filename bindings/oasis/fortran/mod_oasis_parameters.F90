!> The numbers that the calls take and return, under both their names.
module mod_oasis_parameters
  implicit none

  ! The direction and the type of a variable, and the id of one that the namcouple does not name.
  integer, parameter :: OASIS_Out = 20, PRISM_Out = OASIS_Out
  integer, parameter :: OASIS_In = 21, PRISM_In = OASIS_In
  integer, parameter :: OASIS_InOut = 2, PRISM_InOut = OASIS_InOut
  integer, parameter :: OASIS_Real = 4, PRISM_Real = OASIS_Real
  integer, parameter :: OASIS_Double = 8, PRISM_Double = OASIS_Double
  integer, parameter :: OASIS_Var_Uncpl = -1
  integer, parameter :: OASIS_NotDef = -2, PRISM_NotDef = OASIS_NotDef

  ! Info codes.
  integer, parameter :: OASIS_Ok = 0, PRISM_Ok = OASIS_Ok, OASIS_Success = OASIS_Ok
  integer, parameter :: OASIS_Recvd = 3, PRISM_Recvd = OASIS_Recvd
  integer, parameter :: OASIS_Sent = 4, PRISM_Sent = OASIS_Sent
  integer, parameter :: OASIS_LocTrans = 5, PRISM_LocTrans = OASIS_LocTrans
  integer, parameter :: OASIS_ToRest = 6, PRISM_ToRest = OASIS_ToRest
  integer, parameter :: OASIS_Output = 7, PRISM_Output = OASIS_Output
  integer, parameter :: OASIS_SentOut = 8, PRISM_SentOut = OASIS_SentOut
  integer, parameter :: OASIS_ToRestOut = 9, PRISM_ToRestOut = OASIS_ToRestOut
  integer, parameter :: OASIS_FromRest = 10, PRISM_FromRest = OASIS_FromRest
  integer, parameter :: OASIS_Input = 11, PRISM_Input = OASIS_Input
  integer, parameter :: OASIS_RecvOut = 12, PRISM_RecvOut = OASIS_RecvOut
  integer, parameter :: OASIS_FromRestOut = 13, PRISM_FromRestOut = OASIS_FromRestOut
  integer, parameter :: OASIS_Waitgroup = 14, PRISM_Waitgroup = OASIS_Waitgroup
  integer, parameter :: OASIS_WaitForAllInGroup = 14, PRISM_WaitForAllInGroup = OASIS_WaitForAllInGroup

  ! The kinds of partition, and the places of their numbers in `ig_paral`.
  integer, parameter :: CLIM_Serial = 0, CLIM_Apple = 1, CLIM_Box = 2, CLIM_Orange = 3, CLIM_Points = 4
  integer, parameter :: CLIM_Strategy = 1, CLIM_Segments = 2, CLIM_Offset = 2, CLIM_Length = 3
  integer, parameter :: CLIM_SizeX = 3, CLIM_SizeY = 4, CLIM_LdX = 5
end module
