!> Puts and gets, of 4- and 8-byte reals in arrays of rank 1 to 3. A bundle is the last index.
module mod_oasis_getput_interface
  use couplet_oasis_library
  use mod_oasis_parameters, only: OASIS_Ok
  use mod_oasis_sys, only: me => couplet_rank, couplet_check, couplet_fail
  implicit none
  private
  public :: oasis_put, oasis_get

  interface oasis_put
    module procedure put_4_rank1, put_4_rank2, put_4_rank3, put_8_rank1, put_8_rank2, put_8_rank3
  end interface
  interface oasis_get
    module procedure get_4_rank1, get_4_rank2, get_4_rank3, get_8_rank1, get_8_rank2, get_8_rank3
  end interface

contains

#define REAL_KIND c_float
#define LIBRARY_PUT c_oasis_put_4
#define LIBRARY_GET c_oasis_get_4

#define PUT put_4_rank1
#define GET get_4_rank1
#define EXTENTS :
#include "exchange.inc"

#define PUT put_4_rank2
#define GET get_4_rank2
#define EXTENTS :, :
#include "exchange.inc"

#define PUT put_4_rank3
#define GET get_4_rank3
#define EXTENTS :, :, :
#include "exchange.inc"

#undef REAL_KIND
#undef LIBRARY_PUT
#undef LIBRARY_GET

#define REAL_KIND c_double
#define LIBRARY_PUT c_oasis_put_8
#define LIBRARY_GET c_oasis_get_8

#define PUT put_8_rank1
#define GET get_8_rank1
#define EXTENTS :
#include "exchange.inc"

#define PUT put_8_rank2
#define GET get_8_rank2
#define EXTENTS :, :
#include "exchange.inc"

#define PUT put_8_rank3
#define GET get_8_rank3
#define EXTENTS :, :, :
#include "exchange.inc"

#undef REAL_KIND
#undef LIBRARY_PUT
#undef LIBRARY_GET
end module
