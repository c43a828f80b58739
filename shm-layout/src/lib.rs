//! The types that Couplet keeps in shared memory.
//!
//! A run has two files. Its *registration segment* is one [`Registration`]. Its *data file* holds
//! length-prefixed records, named here by their [`RecordAt`], and the *arena*: [`RingCounter`]s, slot
//! tags and stamps, [`Awaited`] lists, [`Stopwatch`]es and the slots themselves, at offsets that the
//! plan gives.
//!
//! Every field is an atomic integer, so any bytes are a valid value, zero is the initial state, and
//! a process that misbehaves can give others wrong numbers but no undefined behaviour. Any change
//! to these types, or to the encoding of a record, needs a new [`LAYOUT_VERSION`].

#![no_std]

pub mod pool;

use core::{
    mem::offset_of,
    sync::atomic::{AtomicU8, AtomicU32, AtomicU64},
};

/// Marks a registration segment that is ready for use.
pub const MAGIC: u64 = u64::from_le_bytes(*b"COUPLET\0");
/// Tasks can share a run only if they agree on this.
pub const LAYOUT_VERSION: u32 = 7;

/// Most tasks in a run.
pub const MAX_TASKS: usize = 2048;
/// Most components in a run.
pub const MAX_COMPONENTS: usize = 256;
/// Most records that a run keeps by key: distinct grids, meshes, parts of grids and weight files.
pub const MAX_KEYS: usize = 16384;
/// Two cache lines: processors fetch lines in pairs, so words with different writers lie this far
/// apart.
pub const LINE: usize = 128;

/// A type that may be viewed in memory that other processes write.
///
/// # Safety
///
/// It must consist of atomic integers and padding alone.
#[expect(unsafe_code, reason = "the promise that the mapping code relies on")]
pub unsafe trait Shared: Sync {}

/// The offset of a record in the data file, or 0 for none. A record is a little-endian `u64`
/// length and that many bytes.
pub type RecordAt = AtomicU64;

/// A run of bytes with a length, which is stored last.
#[repr(C)]
pub struct Bytes<const N: usize> {
    /// How many of the bytes count.
    pub len: AtomicU32,
    /// The content.
    pub bytes: [AtomicU8; N],
}

/// The start of the segment. It is the same in every layout version, so that any release can
/// recognise, and clean up after, any other.
#[repr(C, align(128))]
pub struct Preamble {
    /// [`MAGIC`], stored after everything else that a joining task reads.
    pub magic: AtomicU64,
    /// The creator's [`LAYOUT_VERSION`].
    pub version: AtomicU32,
    /// The folder of the data file.
    pub data_dir: Bytes<1008>,
}

/// A number that only grows, and that tasks can sleep on.
#[repr(C)]
pub struct Counter {
    /// The number.
    pub value: AtomicU64,
    /// The futex word: two flags that sleepers set, and a count of wake-ups above them.
    pub sleepers: AtomicU32,
}

/// A ring's head or cursor: a [`Counter`] with its two words on different cache lines. Its owner looks
/// for sleepers after each store, and on one line that look would fetch the line a second time.
#[repr(C)]
pub struct RingCounter {
    /// As in [`Counter`].
    pub sleepers: AtomicU32,
    _apart: [AtomicU32; 15],
    /// As in [`Counter`].
    pub value: AtomicU64,
}

/// Nanoseconds spent on something, in one word, so that anyone can read it while it runs.
#[repr(C)]
pub struct Stopwatch {
    /// Stopped: twice the total. Running: 1 + twice (the total − the monotonic clock), wrapping.
    pub word: AtomicU64,
}

/// The state of the run as a whole.
#[repr(C, align(128))]
pub struct Progress {
    /// The last [`barrier`] that has opened, or 0.
    pub barriers: Counter,
    /// The futex word of tasks that wait on several counters at once.
    pub bell: AtomicU32,
    /// Tasks that have posted their declarations, or wait to see those of others.
    pub arrived: AtomicU32,
    /// Tasks that have posted their declarations.
    pub posted: AtomicU32,
    /// Tasks that have set up their rings and weights.
    pub ready: AtomicU32,
    /// Tasks that have finished.
    pub finished: AtomicU32,
    /// When a task last looked for dead ones, in milliseconds of the monotonic clock.
    pub swept_at: AtomicU64,
    /// The bytes of the data file that have been handed out.
    pub data_len: AtomicU64,
    /// The names of the components, and who supervises the run.
    pub charter: RecordAt,
    /// The index of the plan.
    pub plan: RecordAt,
    /// The merged budgets, once every task has finished or the run has stopped on request.
    pub budgets: RecordAt,
    /// 1 once the run is to stop after its next checkpoint, and 2 once it has.
    pub stop: AtomicU32,
    /// The models' own name for time 0, if they count in time stamps and not in seconds.
    pub first_stamp: RecordAt,
    /// What the launcher should tell its user about the run's checkpoints.
    pub checkpoint_warning: RecordAt,
    /// A random number, by which the ranks of an MPI job learn which of them share this memory.
    pub identity: AtomicU64,
    /// What other hosts have been told of: 1 for the failure, plus 2 for a wish to stop.
    pub announced: AtomicU32,
}

/// The seats of one component, allotted when its first task joins.
#[repr(C)]
pub struct Block {
    /// The seat of rank 0.
    pub first: AtomicU32,
    /// The number of tasks; 0 until the block is allotted.
    pub tasks: AtomicU32,
}

/// The barriers of registration, in the order in which they open.
pub mod barrier {
    /// Every task has posted its declarations, and the plan is made.
    pub const PLANNED: u64 = 1;
    /// Every task is ready, and exchanges may begin.
    pub const STARTED: u64 = 2;
}

/// Names one of a task's fields.
#[derive(Clone, Copy)]
pub struct PortId {
    /// Among the fields that the task produces, or among those that it consumes.
    pub index: usize,
    /// Which of the two.
    pub produces: bool,
}

impl PortId {
    /// As it is stored.
    pub fn to_bits(self) -> u32 {
        2 * self.index as u32 + u32::from(self.produces)
    }

    /// The inverse of [`Self::to_bits`].
    pub fn from_bits(bits: u32) -> Self {
        Self {
            index: bits as usize / 2,
            produces: bits % 2 == 1,
        }
    }
}

/// How far a task has come: the values of [`Seat::stage`].
pub mod stage {
    /// Nobody has taken the seat.
    pub const EMPTY: u32 = 0;
    /// It holds its liveness lock, and is making its declarations.
    pub const JOINED: u32 = 1;
    /// It waits to see the declarations of others.
    pub const ASKING: u32 = 2;
    /// Its declarations are in the data file.
    pub const POSTED: u32 = 3;
    /// Its rings and weights are set up.
    pub const READY: u32 = 4;
    /// It has finished, and may be gone.
    pub const FINISHED: u32 = 5;
}

/// One task's place in the run. Only that task writes it, or those that stand in for one on another host.
#[repr(C, align(128))]
pub struct Seat {
    /// One of the [`stage`] values.
    pub stage: AtomicU32,
    /// For messages only: liveness never rests on a process id.
    pub pid: AtomicU32,
    /// While asking: 1 + the number of posted tasks among which it did not find its field.
    pub searched: AtomicU32,
    /// How many entries of its [`Awaited`] list count.
    pub awaited: AtomicU32,
    /// Odd while the task is in a long wait without a time-out.
    pub wait_epoch: AtomicU64,
    /// The bits of the `f64` model time of its latest exchange.
    pub time: AtomicU64,
    /// What it produces and consumes.
    pub declarations: RecordAt,
    /// Its share of the budgets, once it has finished.
    pub accounts: RecordAt,
    /// The bits of the `f64` model time at which it starts.
    pub start_time: AtomicU64,
    /// When it started, in nanoseconds of the monotonic clock; 0 until then.
    pub started: AtomicU64,
    /// When it finished or left, likewise.
    pub ended: AtomicU64,
    /// While it sleeps in a call: 1 + the awaited seat, above 32 bits of [`Awaited::port`].
    pub sleeps_on: AtomicU64,
    /// The time that its gets spent regridding.
    pub regridding: Stopwatch,
    /// The offset of the newest message that it has traded before the start.
    pub messages: Counter,
    /// In a run that spans hosts: 1 + its rank in the MPI job.
    pub job_rank: AtomicU32,
    /// 1 if it is on another host.
    pub elsewhere: AtomicU32,
    /// How many tasks on other hosts read its rings. For a task elsewhere, how many on this host do.
    pub needed_by: AtomicU32,
    /// While asking: of those who ask in vain, the lowest turn is told so first.
    pub turn: AtomicU32,
}

/// An entry of the hash table that keeps each grid, and each table of weights, once.
#[repr(C)]
pub struct KeyedRecord {
    /// A hash of the record's content, or of what it is made from; 0 if the entry is free.
    pub key: AtomicU64,
    /// Its offset; 0 while the task that took the entry is writing it.
    pub record: Counter,
}

/// The whole registration segment.
#[repr(C)]
pub struct Registration {
    /// What every layout version shares.
    pub preamble: Preamble,
    /// The state of the run.
    pub progress: Progress,
    /// The first failure. It is here, not in the data file, so that a full disk can be reported.
    pub failure: Bytes<65532>,
    /// By component, in the charter's order.
    pub blocks: [Block; MAX_COMPONENTS],
    /// The grids and the tables of weights.
    pub keyed: [KeyedRecord; MAX_KEYS],
    /// The tasks.
    pub seats: [Seat; MAX_TASKS],
}

/// One condition that would end a blocked task's wait.
#[repr(C)]
pub struct Awaited {
    /// The offset of a [`RingCounter`] in the arena.
    pub counter: AtomicU64,
    /// The value that it must reach.
    pub needed: AtomicU64,
    /// The bits of the `f64` model time of the blocked call.
    pub time: AtomicU64,
    /// The seat of the task that advances the counter.
    pub owner: AtomicU32,
    /// The bits of the [`PortId`] of the blocked call.
    pub port: AtomicU32,
}

macro_rules! layout {
    ($($type:ty: $size:literal { $($field:ident: $offset:literal),* })*) => {$(
        #[expect(unsafe_code, reason = "the promise that the mapping code relies on")]
        // SAFETY: each type listed below is an atomic integer or a struct of listed types.
        unsafe impl Shared for $type {}
        const _: () = {
            assert!(size_of::<$type>() == $size && align_of::<$type>() <= LINE);
            $(assert!(offset_of!($type, $field) == $offset);)*
        };
    )*};
}

layout! {
    AtomicU32: 4 {}
    AtomicU64: 8 {}
    Preamble: 1024 { magic: 0, version: 8, data_dir: 12 }
    Counter: 16 { value: 0, sleepers: 8 }
    RingCounter: 72 { sleepers: 0, value: 64 }
    Stopwatch: 8 { word: 0 }
    Progress: 128 {
        barriers: 0, bell: 16, arrived: 20, posted: 24, ready: 28, finished: 32, swept_at: 40,
        data_len: 48, charter: 56, plan: 64, budgets: 72, stop: 80, first_stamp: 88,
        checkpoint_warning: 96,
        identity: 104, announced: 112
    }
    Block: 8 { first: 0, tasks: 4 }
    Seat: 128 {
        stage: 0, pid: 4, searched: 8, awaited: 12, wait_epoch: 16, time: 24, declarations: 32,
        accounts: 40, start_time: 48, started: 56, ended: 64, sleeps_on: 72, regridding: 80,
        messages: 88,
        job_rank: 104, elsewhere: 108, needed_by: 112, turn: 116
    }
    KeyedRecord: 24 { key: 0, record: 8 }
    Registration: 724096 {
        preamble: 0, progress: 1024, failure: 1152, blocks: 66688, keyed: 68736, seats: 461952
    }
    Awaited: 32 { counter: 0, needed: 8, time: 16, owner: 24, port: 28 }
}
