//! The objects that C holds handles to.
//!
//! Each has a cell and a lock of its own, so a call that waits holds up no other object's calls.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use couplet::{Error, Result};
use parking_lot::lock_api::{Mutex, MutexGuard, RawMutex};

const CELLS: usize = 4096;
/// A handle is a serial number, then its cell, then this many bits that number a part of the object.
const PART_BITS: u32 = 20;
const PART_MASK: u64 = (1 << PART_BITS) - 1;

/// Shared by all tables, so that no handle is ever valid again, or in another table.
static SERIAL: AtomicU64 = AtomicU64::new(1);

/// A lock for objects that are [refused](WhenBusy::Refuse) when busy. Since nobody sleeps on it, letting
/// go is a plain store, which spares a small exchange a quarter of its time.
pub type SleeplessLock = spinning_top::RawSpinlock;

/// The objects of one kind, each under a lock of the type `L`.
pub struct Handles<T, L = parking_lot::RawMutex> {
    /// What messages call an object.
    noun: &'static str,
    when_busy: WhenBusy,
    cells: [HandleCell<T, L>; CELLS],
}

/// What a thread does that finds another in a call on the same object.
pub enum WhenBusy {
    /// It waits its turn.
    Queue,
    /// It gets an error, since the other may wait for ever.
    Refuse,
}

/// A cell, and the hold on its object.
type Locked<'a, T, L> = (&'a HandleCell<T, L>, MutexGuard<'a, L, Option<Box<T>>>);

#[repr(align(64))]
struct HandleCell<T, L> {
    /// The handle of the object; 0 if there is none.
    handle: AtomicU64,
    object: Mutex<L, Option<Box<T>>>,
}

/// The handle of an object's part with this index, such as a component's field.
pub fn handle_of_part(handle: u64, part: usize) -> u64 {
    handle & !PART_MASK | (part as u64 + 1)
}

/// The index of the part that a handle names. For a whole object it is beyond any list.
#[inline]
pub fn part(handle: u64) -> usize {
    ((handle & PART_MASK) as usize).wrapping_sub(1)
}

impl<T, L: RawMutex> Handles<T, L> {
    /// Without any objects.
    pub const fn new(noun: &'static str, when_busy: WhenBusy) -> Self {
        let cells = [const {
            HandleCell {
                handle: AtomicU64::new(0),
                object: Mutex::new(None),
            }
        }; CELLS];
        Self {
            noun,
            when_busy,
            cells,
        }
    }

    /// Keeps an object, and returns its handle.
    pub fn insert(&self, object: T) -> Result<u64> {
        let serial = SERIAL.fetch_add(1, Relaxed);
        for (index, cell) in self.cells.iter().enumerate() {
            let handle = (serial.wrapping_mul(CELLS as u64) | index as u64) << PART_BITS;
            let free = |old| (old == 0).then_some(handle);
            if cell.handle.fetch_update(Relaxed, Relaxed, free).is_ok() {
                *cell.object.lock() = Some(Box::new(object));
                return Ok(handle);
            }
        }
        Err(Error::invalid(format!(
            "a process can hold at most {CELLS} {}s at a time",
            self.noun
        )))
    }

    /// Runs `work` on the object that `handle` names, or names a part of.
    #[inline(always)]
    pub fn with<R>(&self, handle: u64, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let (_, mut object) = self.lock(handle)?;
        work(object.as_mut().ok_or_else(|| self.stale())?)
    }

    /// Takes an object out. Its handle is never valid again.
    pub fn remove(&self, handle: u64) -> Result<T> {
        let (cell, mut object) = self.lock(handle)?;
        let object = object.take().ok_or_else(|| self.stale())?;
        cell.handle.store(0, Relaxed);
        Ok(*object)
    }

    #[inline(always)]
    fn lock(&self, handle: u64) -> Result<Locked<'_, T, L>> {
        let cell = &self.cells[(handle >> PART_BITS) as usize % CELLS];
        let check = || match cell.handle.load(Relaxed) {
            current @ 1.. if current == handle & !PART_MASK => Ok(()),
            _ => Err(self.stale()),
        };
        // First, so that a stale handle never takes the lock from the cell's present owner.
        check()?;
        let object = match self.when_busy {
            WhenBusy::Queue => cell.object.lock(),
            WhenBusy::Refuse => cell.object.try_lock().ok_or_else(|| self.busy())?,
        };
        check().map(|()| (cell, object))
    }

    #[cold]
    fn stale(&self) -> Error {
        Error::invalid(format!(
            "the handle is stale or was never set: its {} does not exist",
            self.noun
        ))
    }

    #[cold]
    fn busy(&self) -> Error {
        Error::invalid(format!(
            "another thread is in a call on this {}; make its calls from one thread at a time",
            self.noun
        ))
    }
}
