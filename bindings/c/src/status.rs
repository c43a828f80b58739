//! What a call returns, and the message of the last error.

use std::{
    cell::RefCell,
    ffi::{CString, c_char, c_int},
};

use couplet::{Error, ErrorKind, Result, Status};
use session::{CallFailure, Door};

use crate::arguments::text;

/// The call did its work.
pub const COUPLET_OK: c_int = 0;
/// Nothing is due at this time. The array is untouched.
pub const COUPLET_NOT_DUE: c_int = 1;
/// The get needs a sample from before time 0, or nobody produces the field. The array is untouched.
pub const COUPLET_NO_DATA: c_int = 2;
/// A `try` call would have had to wait, and is still due.
pub const COUPLET_WOULD_BLOCK: c_int = 3;
/// A bad argument, handle or option, or a call out of order.
pub const COUPLET_ERROR_INVALID: c_int = -1;
/// The operating system refused something.
pub const COUPLET_ERROR_IO: c_int = -2;
/// The tasks' declarations do not fit together, or the run cannot be joined.
pub const COUPLET_ERROR_REGISTRATION: c_int = -3;
/// Shared memory is too small for the run.
pub const COUPLET_ERROR_MEMORY: c_int = -4;
/// A task crashed, was killed, gave up or left without finishing.
pub const COUPLET_ERROR_TASK_FAILED: c_int = -5;
/// Tasks wait for each other, and none of them can go on.
pub const COUPLET_ERROR_DEADLOCK: c_int = -6;
/// A time-out passed. A send or get may be tried again.
pub const COUPLET_ERROR_TIMEOUT: c_int = -7;
/// The producer finished before it sent the sample.
pub const COUPLET_ERROR_ENDED: c_int = -8;
/// The run was stopped on purpose, by a signal or because it was only a check.
pub const COUPLET_ERROR_STOPPED: c_int = -9;
/// A checkpoint is damaged, incomplete or from another configuration.
pub const COUPLET_ERROR_CHECKPOINT: c_int = -10;
/// A fault in Couplet itself.
pub const COUPLET_ERROR_INTERNAL: c_int = -11;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of this thread's last error, or "". It is valid until the thread's next error.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_last_error() -> *const c_char {
    // Thread-local storage is gone when `atexit` handlers run.
    let message = LAST_ERROR.try_with(|message| message.borrow().as_ptr());
    message.unwrap_or(c"a call failed while the thread was exiting".as_ptr())
}

/// Makes `message` the last error and returns COUPLET_ERROR_INVALID, for wrappers in other languages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_refuse(message: *const c_char) -> c_int {
    // SAFETY: the contract.
    call(|| Err(Error::invalid(unsafe { text("message", message) }?)))
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn couplet_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Runs the body of a function that may have nothing to do.
#[inline]
pub(crate) fn exchange(body: impl FnOnce() -> Result<Status>) -> c_int {
    status_code(Door::call(body))
}

/// The same for a body that only checks pointers, and makes a send or a get, copying or in place.
#[inline(always)]
pub(crate) fn send_or_get(body: impl FnOnce() -> Result<Status>) -> c_int {
    status_code(Door::call_unguarded(body))
}

#[inline(always)]
fn status_code(outcome: Result<Status, CallFailure>) -> c_int {
    match outcome {
        Ok(Status::Done(())) => COUPLET_OK,
        Ok(Status::NotDue) => COUPLET_NOT_DUE,
        Ok(Status::NoData) => COUPLET_NO_DATA,
        Ok(Status::WouldBlock) => COUPLET_WOULD_BLOCK,
        Err(failure) => fail(failure),
    }
}

/// Runs the body of a function that works or fails.
#[inline]
pub(crate) fn call(body: impl FnOnce() -> Result<()>) -> c_int {
    exchange(|| body().map(Status::Done))
}

pub(crate) fn c_string(text: impl Into<Vec<u8>>) -> CString {
    let mut bytes = text.into();
    bytes.retain(|&byte| byte != 0);
    CString::new(bytes).unwrap_or_default()
}

#[cold]
fn fail(failure: CallFailure) -> c_int {
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(failure.to_string())));
    match failure {
        CallFailure::Error(error) => code(error.kind()),
        CallFailure::Panic => COUPLET_ERROR_INTERNAL,
    }
}

fn code(kind: ErrorKind) -> c_int {
    match kind {
        ErrorKind::Invalid => COUPLET_ERROR_INVALID,
        ErrorKind::Io => COUPLET_ERROR_IO,
        ErrorKind::Registration => COUPLET_ERROR_REGISTRATION,
        ErrorKind::Memory => COUPLET_ERROR_MEMORY,
        ErrorKind::TaskFailed => COUPLET_ERROR_TASK_FAILED,
        ErrorKind::Deadlock => COUPLET_ERROR_DEADLOCK,
        ErrorKind::Timeout => COUPLET_ERROR_TIMEOUT,
        ErrorKind::Ended => COUPLET_ERROR_ENDED,
        ErrorKind::Stopped => COUPLET_ERROR_STOPPED,
        ErrorKind::Checkpoint => COUPLET_ERROR_CHECKPOINT,
        _ => COUPLET_ERROR_INTERNAL,
    }
}
