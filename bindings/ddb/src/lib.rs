//! The Distributed Data Broker's interface. `include/couplet_ddb.h` is generated from these sources.
//!
//! A Broker task does not know its component until the hosts have told it, and a producer does not
//! know its grid's geometry until the consumers have. So the tasks first hold a [`meeting`], and
//! declare their fields only when registration ends.
//!
//! # Safety
//!
//! Every entry point has the same contract, which the `SAFETY` comments call "the contract": a pointer
//! is null or valid for the call, a C string ends with a zero byte or at its stated length, and an
//! array is as long as the arguments, or the registration of its variable, say.

mod geometry;
mod request;
mod roster;
mod stamps;
mod trace;

mod link;

mod declare;
mod meeting;

mod simplified;
mod task;

/// cbindgen:ignore
#[expect(unsafe_code, reason = "it calls the C library")]
mod process;

#[expect(unsafe_code, reason = "C passes raw pointers")]
#[expect(non_snake_case, reason = "these are the Broker's names")]
mod c;

/// cbindgen:ignore
#[expect(unsafe_code, reason = "Fortran passes raw pointers")]
mod fortran;

use numerics::error::refuse;
