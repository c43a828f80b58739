//! The arena: the mapped part of a run's data file, with its counters and what observers copy from it.

mod mirror;

use std::{
    fs::File,
    io,
    ops::Range,
    sync::{
        Arc,
        atomic::{
            AtomicU64,
            Ordering::{Acquire, Relaxed},
        },
    },
};

use shm_layout::{Registration, RingCounter, Shared};

use super::{
    huge::{self, Access},
    lock::ReadOnlyInChildren,
    mapping::{Mapping, Ref, nameless_file},
    place::RingAt,
    ring::{CLOSED, SlotStamp},
    signal::Signal,
};
use crate::{
    error::{Error, ErrorKind, Result},
    show,
};

pub(crate) use mirror::{Mirror, MirroredRing};

/// The part of the data file that holds every ring of the run.
#[derive(Clone)]
pub(crate) struct Arena {
    pub(super) mapping: Arc<Mapping>,
    /// The same bytes, through which slots are read. A model that writes to a view so crashes, and does
    /// not change what other consumers get.
    pub(super) read_only: Arc<Mapping>,
    _protected: Arc<ReadOnlyInChildren>,
    pub(super) registration: Ref<Registration>,
    /// Its offset in the data file.
    pub(super) start: u64,
}

impl Arena {
    pub(super) fn map(
        file: &File,
        range: Range<u64>,
        registration: Ref<Registration>,
    ) -> io::Result<Self> {
        let mapping = Arc::new(huge::map(file, range.clone(), Access::Write)?);
        Ok(Self {
            start: range.start,
            read_only: Arc::new(huge::map(file, range, Access::Read)?),
            _protected: Arc::new(ReadOnlyInChildren::new(mapping.clone())),
            mapping,
            registration,
        })
    }

    /// Memory of the same size that no other process has. Only the pages that are touched exist.
    fn private_twin(&self) -> Result<Self> {
        let len = self.mapping.extent().1 as u64;
        let map = || {
            let file = nameless_file()?;
            file.set_len(len)?;
            let twin = Self::map(&file, 0..len, self.registration.clone())?;
            huge::refuse(&twin.mapping);
            huge::refuse(&twin.read_only);
            Ok(twin)
        };
        map().map_err(|cause| unmapped(len, cause))
    }

    pub fn slice<T: Shared>(&self, offset: u64, count: usize) -> Result<Ref<[T]>> {
        self.mapping.slice(offset, count)
    }

    /// The counter at `offset`, which the task in `seat` advances.
    pub fn peer(&self, offset: u64, seat: usize) -> Result<Peer> {
        Ok(Peer {
            counter: self.mapping.get(offset)?,
            offset,
            seat,
        })
    }

    /// The stamps of a ring's slots that are in use, each with its slot's offset.
    fn stamps(&self, at: RingAt) -> Result<Vec<(Ref<AtomicU64>, u64)>> {
        let mut banks = vec![(at.stamps, at.slots, at.depth as u64)];
        if let Some(spares) = at.spares {
            let in_use = self.mapping.get::<AtomicU64>(spares.in_use)?.load(Acquire);
            banks.push((spares.stamps, spares.slots, in_use.min(spares.limit as u64)));
        }
        let each = banks.into_iter().flat_map(|(stamps, slots, count)| {
            (0..count).map(move |index| {
                let slot = slots.saturating_add(index.saturating_mul(at.slot_bytes as u64));
                let stamp = stamps.saturating_add(index.saturating_mul(8));
                Ok((self.mapping.get(stamp)?, slot))
            })
        });
        each.collect()
    }

    /// For an observer: the whole samples that a ring holds just now.
    pub fn samples(&self, at: RingAt) -> Result<Vec<u64>> {
        let sample = |(stamp, _): (Ref<_>, _)| <SlotStamp>::sample(&SlotStamp(&*stamp));
        Ok(self.stamps(at)?.into_iter().filter_map(sample).collect())
    }

    /// For an observer: copies a sample's slot without holding it. Returns whether the copy is whole.
    pub fn glimpse(&self, at: RingAt, sample: u64, copy: &mut Vec<u64>) -> Result<bool> {
        for (stamp, slot) in self.stamps(at)? {
            let words = self.slice::<AtomicU64>(slot, at.slot_bytes / 8)?;
            // Touched beforehand, since page faults would give the writer time to come round.
            copy.resize(words.len(), u64::MAX);
            let load = || {
                for (to, from) in copy.iter_mut().zip(words.iter()) {
                    *to = from.load(Relaxed);
                }
            };
            if <SlotStamp>::guard(&SlotStamp(&*stamp), sample, load) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The error for an arena of so many bytes that cannot be mapped.
pub(super) fn unmapped(len: u64, cause: io::Error) -> Error {
    let len = show::bytes(len);
    let message = format!("cannot map {len} twice: {cause}. Check `ulimit -v`");
    Error::new(ErrorKind::Memory, message)
}

/// A head or a cursor, with the task that advances it.
#[derive(Clone)]
pub(crate) struct Peer {
    counter: Ref<RingCounter>,
    pub offset: u64,
    pub seat: usize,
}

impl Peer {
    #[inline]
    pub fn signal(&self) -> Signal<'_> {
        Signal {
            value: &self.counter.value,
            sleepers: &self.counter.sleepers,
        }
    }

    /// How far the owner has come, and whether it has stopped there for good.
    pub fn position(&self) -> CounterPosition {
        let word = self.signal().get();
        CounterPosition {
            value: word & !CLOSED,
            is_closed: word & CLOSED != 0,
        }
    }
}

pub(crate) struct CounterPosition {
    pub value: u64,
    pub is_closed: bool,
}
