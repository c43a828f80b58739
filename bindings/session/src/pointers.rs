//! A caller's pointer and count as a slice.

use std::ptr::NonNull;

use couplet::{Error, Result};

/// The array called `what`. An empty one may be null.
///
/// # Safety
///
/// `start` is null, or points to `len` elements that nothing changes during `'a`.
#[inline]
pub unsafe fn array<'a, T>(what: &str, start: *const T, len: usize) -> Result<&'a [T]> {
    // SAFETY: the pointer is aligned and not null, and the caller vouches for the rest.
    checked(what, start.cast_mut(), len).map(|array| unsafe { array.as_ref() })
}

/// Like [`array`], for writing.
///
/// # Safety
///
/// `start` is null, or points to `len` elements that nothing else uses during `'a`.
#[inline]
pub unsafe fn array_mut<'a, T>(what: &str, start: *mut T, len: usize) -> Result<&'a mut [T]> {
    // SAFETY: the pointer is aligned and not null, and the caller vouches for the rest.
    checked(what, start, len).map(|mut array| unsafe { array.as_mut() })
}

/// An array that null stands for the absence of.
///
/// # Safety
///
/// As for [`array`].
#[inline]
pub unsafe fn optional<'a, T>(what: &str, start: *const T, len: usize) -> Result<Option<&'a [T]>> {
    // SAFETY: the caller's promise.
    let given = (!start.is_null()).then(|| unsafe { array(what, start, len) });
    given.transpose()
}

/// Like [`optional`], for writing.
///
/// # Safety
///
/// As for [`array_mut`].
#[inline]
pub unsafe fn optional_mut<'a, T>(
    what: &str,
    start: *mut T,
    len: usize,
) -> Result<Option<&'a mut [T]>> {
    // SAFETY: the caller's promise.
    let given = (!start.is_null()).then(|| unsafe { array_mut(what, start, len) });
    given.transpose()
}

#[inline]
fn checked<T>(what: &str, start: *mut T, len: usize) -> Result<NonNull<[T]>> {
    let fault = match NonNull::new(start) {
        _ if len == 0 => return Ok(NonNull::slice_from_raw_parts(NonNull::dangling(), 0)),
        None => "is a null pointer",
        Some(start) if !start.is_aligned() => "is not aligned for its element type",
        _ if len > isize::MAX as usize / size_of::<T>() => "has a negative or impossible length",
        Some(start) => return Ok(NonNull::slice_from_raw_parts(start, len)),
    };
    Err(Error::invalid(format!("`{what}` {fault}")))
}
