//! Strings, options, element types and results, as C passes them.

use std::{
    ffi::{CStr, c_char, c_int},
    mem::MaybeUninit,
    str::FromStr,
};

use couplet::{DType, Error, Result};
use session::Attempt;

/// `int8_t`
pub const COUPLET_I8: c_int = 1;
/// `int16_t`
pub const COUPLET_I16: c_int = 2;
/// `int32_t`
pub const COUPLET_I32: c_int = 3;
/// `int64_t`
pub const COUPLET_I64: c_int = 4;
/// `uint8_t`
pub const COUPLET_U8: c_int = 5;
/// `uint16_t`
pub const COUPLET_U16: c_int = 6;
/// `uint32_t`
pub const COUPLET_U32: c_int = 7;
/// `uint64_t`
pub const COUPLET_U64: c_int = 8;
/// `float`
pub const COUPLET_F32: c_int = 9;
/// `double`
pub const COUPLET_F64: c_int = 10;

/// C's `bool` as an argument. Any byte but 0 is true: ifx and nvfortran pass `.true.` as 255, which a
/// Rust `bool` cannot hold.
pub type Flag = u8;

/// The values of the flag `wait`.
pub(crate) const WAIT: Flag = 1;
pub(crate) const TRY: Flag = 0;

#[inline]
pub(crate) fn element_type(code: c_int) -> Result<DType> {
    match code {
        COUPLET_I8..=COUPLET_F64 => Ok(DType::ALL[(code - COUPLET_I8) as usize]),
        _ => Err(Error::invalid(format!(
            "{code} is no element type; use COUPLET_F64 or one of its kin"
        ))),
    }
}

pub(crate) fn type_code(dtype: DType) -> c_int {
    let index = DType::ALL.iter().position(|&listed| listed == dtype);
    COUPLET_I8 + index.expect("the list has every type") as c_int
}

#[inline]
pub(crate) fn attempt(time: f64, wait: Flag) -> Attempt {
    let waits = wait != 0;
    Attempt { time, waits }
}

/// Where the result called `what` goes. It holds `empty` until the call has worked.
#[inline]
pub(crate) fn output<'a, T>(
    what: &str,
    place: Option<&'a mut MaybeUninit<T>>,
    empty: T,
) -> Result<&'a mut T> {
    Ok(place.ok_or_else(|| null(what))?.write(empty))
}

#[cold]
fn null(what: &str) -> Error {
    Error::invalid(format!("`{what}` is a null pointer"))
}

/// # Safety
///
/// `start` is null, or a string that lasts for `'a`.
pub(crate) unsafe fn text<'a>(what: &str, start: *const c_char) -> Result<&'a str> {
    if start.is_null() {
        return Err(null(what));
    }
    // SAFETY: it is not null, so it is a string.
    let text = unsafe { CStr::from_ptr(start) };
    let garbled = |_| Error::invalid(format!("`{what}` is not UTF-8 text: {text:?}"));
    text.to_str().map_err(garbled)
}

/// The keys and values of a list of options.
///
/// # Safety
///
/// `list` is null, or points to strings that last for `'a` and then to a null pointer.
pub(crate) unsafe fn pairs<'a>(mut list: *const *const c_char) -> Result<Vec<(&'a str, &'a str)>> {
    let mut pairs = Vec::new();
    // SAFETY: the walk ends at the first null pointer.
    while let Some(&entry) = unsafe { list.as_ref() }.filter(|entry| !entry.is_null()) {
        // SAFETY: an entry that is not null is a string.
        let entry = unsafe { text("options", entry) }?;
        let wrong = || Error::invalid(format!("the option {entry:?} is not written key=value"));
        let (key, value) = entry.split_once('=').ok_or_else(wrong)?;
        pairs.push((key.trim(), value.trim()));
        list = list.wrapping_add(1);
    }
    Ok(pairs)
}

/// The value of an option that takes a number.
pub(crate) fn number<T: FromStr<Err: std::fmt::Display>>(key: &str, value: &str) -> Result<T> {
    let wrong = |cause| Error::invalid(format!("{key} = {value}: {cause}"));
    value.parse().map_err(wrong)
}
