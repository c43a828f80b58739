//! Shared memory: a run's files, liveness, sleeping and waking, the ring, and a pool's pipes.
//!
//! All of the library's `unsafe` code is in the modules that are marked so below.

mod arena;
mod atomics;
mod directory;
#[expect(unsafe_code, reason = "lends the slots that the ring protocol grants")]
mod ends;
#[expect(unsafe_code, reason = "calls fork, signal and _exit")]
mod fork;
#[expect(unsafe_code, reason = "calls mmap and madvise")]
mod huge;
#[expect(unsafe_code, reason = "maps records, and views their bytes as arrays")]
mod in_place;
#[expect(unsafe_code, reason = "calls pthread_atfork and atexit")]
mod lock;
#[expect(unsafe_code, reason = "finds slots in the arena")]
mod mapped;
#[expect(unsafe_code, reason = "views mapped bytes as atomics")]
mod mapping;
#[cfg(test)]
mod models;
mod pipe;
mod place;
mod ring;
mod segment;
mod signal;
mod store;
#[cfg_attr(
    target_arch = "x86_64",
    expect(unsafe_code, reason = "uses non-temporal stores and prefetches")
)]
mod streaming;

pub(crate) use arena::{Arena, Mirror, MirroredRing, Peer};
pub(crate) use directory::Directory;
pub(crate) use fork::{Child, Forked, fork, live};
pub(crate) use huge::return_free_memory;
pub(crate) use in_place::MappedRecord;
pub(crate) use lock::Forks;
pub(crate) use mapped::{Blocker, Readiness, RingReader, RingWriter, Unsent};
pub(crate) use mapping::{Ref, nameless};
pub(crate) use pipe::{Receiver, Sender, pipe};
pub(crate) use place::{HUGE_PAGE, RingAt, SparesAt};
pub(crate) use segment::Segment;
pub(crate) use signal::{Signal, sleep_on_any};
pub(crate) use store::spare_limit;
pub(crate) use streaming::{Fill, StoreChoice, Stores};
