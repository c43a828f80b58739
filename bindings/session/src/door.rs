//! The way into the library for every call from another language, and the way back out.

use std::{
    cell::Cell,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
};

use couplet::{Error, Result};
use numerics::float_environment::DefaultFloats;

thread_local! {
    /// What holds the caller's floating-point environment for the innermost [`Door`].
    static FLOATS: Cell<Option<DefaultFloats>> = const { Cell::new(None) };
}

/// Why a call did not work.
#[derive(Debug)]
pub enum CallFailure {
    /// The library refused the call, or the run has failed.
    Error(Error),
    /// The library has a bug, and has printed where.
    Panic,
}

impl fmt::Display for CallFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error(error) => error.fmt(f),
            Self::Panic => f.write_str("a fault in Couplet itself; stderr has the details"),
        }
    }
}

/// Behind the door, a thread has the default floating-point environment. On its way out the caller
/// gets its own back, flags included.
#[must_use]
pub struct Door {
    outer: Option<DefaultFloats>,
}

impl Door {
    /// Runs the body of a function that C or Fortran calls. No panic gets past it.
    #[inline]
    pub fn call<T>(body: impl FnOnce() -> Result<T>) -> Result<T, CallFailure> {
        DefaultFloats::around(|| Self::call_unguarded(body))
    }

    /// Like [`Self::call`], in the caller's own floating-point environment. It is for the library's sends
    /// and gets, which see to that themselves, at a moment when no other task waits for them.
    #[inline(always)]
    pub fn call_unguarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T, CallFailure> {
        let outcome = catch_unwind(AssertUnwindSafe(body));
        outcome
            .map_err(|_| CallFailure::Panic)?
            .map_err(CallFailure::Error)
    }

    /// Enters until the result is dropped. This is for a language that catches panics itself, and
    /// whose code the library may [call back](Self::call_back).
    pub fn enter() -> Self {
        let outer = FLOATS.replace(Some(DefaultFloats::enter()));
        Self { outer }
    }

    /// Runs the caller's own code in the caller's own environment, which keeps what that changes.
    pub fn call_back<T>(callback: impl FnOnce() -> T) -> T {
        let was_inside = FLOATS.take().map(drop).is_some();
        let result = callback();
        FLOATS.set(was_inside.then(DefaultFloats::enter));
        result
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        FLOATS.set(self.outer.take());
    }
}

#[test]
fn a_panic_is_a_failure_like_any_other() {
    let outcome = Door::call::<()>(|| std::panic::resume_unwind(Box::new(())));
    assert!(matches!(outcome, Err(CallFailure::Panic)));
}
