//! The entry points for Fortran without interfaces: names in lower case with an underscore, every
//! argument by reference, and the lengths of the strings after the last.

use std::ffi::{c_char, c_int, c_void};

use couplet::DType;
use session::pointers::array;

use crate::c;

type Int = *const c_int;
type Double = *const f64;
type Text = *const c_char;
type SentBuffer = *const c_void;
type FilledBuffer = *mut c_void;

/// A Fortran string with a zero byte after it. The contract holds for `start` and `len`.
unsafe fn terminated(start: Text, len: usize) -> Vec<c_char> {
    // Compilers that pass the length as an `int` leave anything in the upper half.
    let len = len as u32 as usize;
    // SAFETY: the contract.
    [
        unsafe { array("name", start, len) }.unwrap_or_default(),
        &[0],
    ]
    .concat()
}

/// Declares functions that call their C twins. A scalar is marked `*`, and a string with its length.
macro_rules! entry_points {
    ($($name:ident => $twin:ident($($(* $scalar:ident: $kind:ident)? $(& $array:ident: $element:ident)?
        $($text:ident [$len:ident])?),*) $(-> $result:ty)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            $($($scalar: $kind,)? $($array: $element,)? $($text: Text,)?)*
            $($($len: usize,)?)*
        ) $(-> $result)? {
            #[allow(unused_unsafe)]
            // SAFETY: the same contract, and Fortran passes the address of each scalar.
            unsafe {
                c::$twin($($(*$scalar,)? $($array,)? $(terminated($text, $len).as_ptr(),)?)*)
            }
        }
    )*};
}

entry_points! {
    mcliamregistrationbroker_ => MCLIAmRegistrationBroker(
        run[run_len], *start: Double, *end: Double, &hosts: Int, *models: Int) -> c_int;
    mclstartmetaregistration_ => MCLStartMetaRegistration(
        &tids: Int, *tasks: Int, model[model_len], *nx: Int, *ny: Int, *nz: Int,
        &lon: Double, &lat: Double, &vert: Double) -> c_int;
    mclmetaregister_ => MCLMetaRegister(
        name[len], *name_len: Int, *coord_type: Int, *data_type: Int, *var_type: Int, *dims: Int,
        *frequency: Double) -> c_int;
    mclregisterproduce_ => MCLRegisterProduce(
        name[len], *name_len: Int, *coord_type: Int, *data_type: Int, *var_type: Int, *dims: Int,
        *x: Int, *nx: Int, *y: Int, *ny: Int, *nz: Int, &vert: Double, *frequency: Double) -> c_int;
    mclregisterconsume_ => MCLRegisterConsume(
        name[len], *name_len: Int, *coord_type: Int, *data_type: Int, *var_type: Int, *dims: Int,
        *x: Int, *nx: Int, *y: Int, *ny: Int, *nz: Int, &vert: Double, *frequency: Double) -> c_int;
    lilregistercoordinates_ => LILRegisterCoordinates(
        name[len], *nx: Int, *ny: Int, *nz: Int, &lon: Double, &lat: Double, &vert: Double) -> c_int;
    lilrequestinterpolateddata_ => LILRequestInterpolatedData(
        name[len], *name_len: Int, *token: Int, *data_type: Int, *var_type: Int, *dims: Int,
        *x: Int, *nx: Int, *y: Int, *ny: Int, *z: Int, *nz: Int, &moduli: Double,
        *frequency: Double) -> c_int;
    startregistration_ => StartRegistration(
        *broker: Int, &tids: Int, *tasks: Int, run[run_len], *start: Double, *end: Double,
        *models: Int, model[model_len], &wrap: Double);
    regcoord_ => RegCoord(
        name[len], &lon: Double, *nx: Int, &lat: Double, *ny: Int, &vert: Double, *nz: Int);
    regvarproduce_ => RegVarProduce(
        name[len], *dims: Int, *x: Int, *nx: Int, *y: Int, *ny: Int, *z: Int, *nz: Int,
        *frequency: Double);
    regvarconsume_ => RegVarConsume(
        name[len], *dims: Int, *x: Int, *nx: Int, *y: Int, *ny: Int, *z: Int, *nz: Int,
        *frequency: Double, *missing: Double, coordinates[coordinates_len]);
    var_id_ => var_id(name[len]) -> c_int;
    mclsenddata_ => MCLSendData(*id: Int, &buffer: SentBuffer, *stamp: Double) -> c_int;
    mclgetdata_ => MCLGetData(*id: Int, &buffer: FilledBuffer, *stamp: Double) -> c_int;
    mclsettracelevel_ => MCLSetTracelevel(*level: Int);
    mcltidyout_ => MCLTidyOut(*id: Int);
}

/// Declares functions without arguments that call their C twins.
macro_rules! plain_entry_points {
    ($($name:ident => $twin:ident $(-> $result:ty)?;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() $(-> $result)? {
            c::$twin()
        }
    )*};
}

plain_entry_points! {
    mclmytid_ => MCLMyTid -> c_int;
    mclendmetaregistration_ => MCLEndMetaRegistration -> c_int;
    mclstartregistration_ => MCLStartRegistration -> c_int;
    mclendregistration_ => MCLEndRegistration -> c_int;
    endregistration_ => EndRegistration;
    mclpoll_ => MCLPoll -> c_int;
}

/// The value has the type of the variable.
#[unsafe(no_mangle)]
unsafe extern "C" fn lilsetmissingdefault_(id: &c_int, value: *const c_void) -> c_int {
    // SAFETY: the contract.
    c::set_missing(*id, |dtype| unsafe {
        match dtype {
            DType::F32 => value.cast::<f32>().read_unaligned().into(),
            _ => value.cast::<f64>().read_unaligned(),
        }
    })
}
