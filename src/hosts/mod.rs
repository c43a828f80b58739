//! A run whose tasks lie on several hosts.
//!
//! Each host has a run of its own in shared memory, with a seat for every task of the job and the same
//! plan. A host's first task trades declarations with the other first tasks. After the start, each
//! task sends its samples and cursors straight to the tasks that need them, inside its own calls.
//!
//! What a task hears of other hosts goes into its *mirror*: private memory with copies of the rings
//! and cursors that concern it. Those are read and waited for like any other.

mod control;
mod ending;
mod exports;
mod imports;
mod job;
mod leader;
mod notes;
mod packed;
mod post;
mod probe;
mod roster;
mod seats;
mod stretches;

pub(crate) use ending::guard_finalize;
pub(crate) use exports::Exports;
pub(crate) use imports::{Credits, WantedRing};
pub(crate) use job::{Job, Links};
pub(crate) use packed::Unpacker;
pub(crate) use roster::{Hosting, NetworkSource, check_task_count};
pub(crate) use stretches::without_masked;
