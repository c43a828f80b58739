//! A ring in the arena, and its two ends there.

use std::{
    ops::{Deref, Range},
    ptr::NonNull,
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64},
    },
};

use shm_layout::Registration;

use super::{
    arena::{Arena, Peer},
    atomics::RealAtomics,
    ends::{self, RingMemory},
    huge::Access,
    mapping::{Mapping, Ref, damaged},
    place::{RingAt, SparesAt},
    ring::{HasSpares, PIECES, RingWords, SlotSeal, SlotStamp, Spares},
    signal::Signal,
    streaming::{prefetch, prefetch_to_write},
};
use crate::{
    error::{Error, ErrorKind, Result},
    show::bytes,
};

/// The smallest piece. Each costs its reader a cache miss.
const PIECE: usize = 16 * 1024;

pub(crate) type RingWriter = ends::RingWriter<MappedRing>;
pub(crate) type RingReader = ends::RingReader<MappedRing>;
pub(crate) type Blocker<'a> = ends::Blocker<'a, MappedRing>;

/// One ring, as either end sees it.
pub(crate) struct MappedRing {
    head: Peer,
    filled: Option<Peer>,
    planned: Bank,
    spares: Option<Box<MappedSpares>>,
    /// From one slot to the next.
    slot_bytes: usize,
    /// Those of them that are lent: all, or all before the seal.
    sample_bytes: usize,
    /// Keeps the slots mapped: writable for the writer, and read-only for a reader.
    _slots_mapping: Arc<Mapping>,
}

/// Slots that lie side by side, with a tag and a stamp for each.
struct Bank {
    tags: Ref<[AtomicU64]>,
    stamps: Ref<[AtomicU64]>,
    slots: NonNull<u8>,
}

/// Only the slots that `in_use` counts, and their words, have pages and may be touched.
struct MappedSpares {
    in_use: Ref<AtomicU64>,
    bank: Bank,
    at: SparesAt,
    /// The arena's offset in the data file.
    arena_start: u64,
}

// SAFETY: `slots` points into the mapping, which belongs to no thread.
unsafe impl Send for Bank {}
// SAFETY: a slot is written only through `&mut RingWriter`, while no reader may look at it.
unsafe impl Sync for Bank {}

impl MappedRing {
    fn new(arena: &Arena, at: RingAt, writer: usize, slots_in: &Arc<Mapping>) -> Result<Self> {
        let sample_bytes = at.seal.unwrap_or(at.slot_bytes);
        let has_room = (at.seal).is_none_or(|seal| seal < at.slot_bytes && seal.is_multiple_of(8));
        if at.depth == 0 || !at.slot_bytes.is_multiple_of(8) || !has_room {
            return Err(damaged("a ring has an impossible shape"));
        }
        let bank = |[tags, stamps, slots]: [u64; 3], count: usize| {
            let words = (at.slot_bytes / 8).saturating_mul(count);
            Ok::<_, Error>(Bank {
                tags: arena.slice(tags, count)?,
                stamps: arena.slice(stamps, count)?,
                slots: slots_in.locate::<u64>(slots, words)?.cast(),
            })
        };
        let spares = |at: SparesAt| {
            Ok::<_, Error>(Box::new(MappedSpares {
                in_use: arena.mapping.get(at.in_use)?,
                bank: bank([at.tags, at.stamps, at.slots], at.limit)?,
                at,
                arena_start: arena.start,
            }))
        };
        let filled = at.filled().map(|offset| arena.peer(offset, writer));
        Ok(Self {
            head: arena.peer(at.control, writer)?,
            filled: filled.transpose()?,
            planned: bank([at.tags(), at.stamps, at.slots], at.depth)?,
            spares: at.spares.map(spares).transpose()?,
            slot_bytes: at.slot_bytes,
            sample_bytes,
            _slots_mapping: slots_in.clone(),
        })
    }

    /// A slot's bank, and its index there. Panics if the ring has no such slot.
    #[inline]
    fn locate(&self, slot: usize) -> (&Bank, usize) {
        match slot < self.planned.tags.len() {
            true => (&self.planned, slot),
            false => self.locate_spare(slot),
        }
    }

    #[cold]
    fn locate_spare(&self, slot: usize) -> (&Bank, usize) {
        let bank = &self.spares.as_ref().expect("the ring is elastic").bank;
        let index = slot - self.planned.tags.len();
        assert!(index < bank.tags.len());
        (bank, index)
    }
}

impl HasSpares<RealAtomics> for MappedRing {
    fn spares(&self) -> Option<Spares<'_>> {
        self.spares.as_ref().map(|spares| Spares {
            in_use: &*spares.in_use,
            tags: &spares.bank.tags[..],
        })
    }
}

// SAFETY: `new` checked the bounds and alignment of each bank, and keeps it mapped.
unsafe impl RingMemory for MappedRing {
    type Atomics = RealAtomics;
    type Counter = Peer;
    type Bell = Bell;

    #[inline]
    fn signal(counter: &Peer) -> Signal<'_> {
        counter.signal()
    }

    #[inline]
    fn ring(&self) -> RingWords<'_> {
        RingWords {
            head: self.head.signal(),
            tags: &self.planned.tags,
            filled: self.filled.as_ref().map(Peer::signal),
            spares: self,
        }
    }

    #[inline]
    fn head(&self) -> &Peer {
        &self.head
    }

    #[inline]
    fn filled(&self) -> Option<&Peer> {
        self.filled.as_ref()
    }

    #[inline(always)]
    fn stamp(&self, slot: usize) -> SlotStamp<'_> {
        let (bank, index) = self.locate(slot);
        SlotStamp(&bank.stamps[index])
    }

    #[inline]
    fn has_seals(&self) -> bool {
        self.sample_bytes < self.slot_bytes
    }

    #[inline(always)]
    fn seal(&self, slot: usize) -> SlotSeal<'_> {
        assert!(self.has_seals());
        let sample = self.slot(slot, Access::Read).cast::<u8>();
        // SAFETY: `new` checked that the slot has an aligned word behind its sample, which is never lent.
        SlotSeal(unsafe { sample.add(self.sample_bytes).cast().as_ref() })
    }

    #[inline(always)]
    fn prefetch(&self, slot: usize) {
        prefetch(self.slot(slot, Access::Read));
    }

    #[inline(always)]
    fn prefetch_to_advance(counter: &Peer) {
        prefetch_to_write(counter.signal().value.as_ptr().cast(), 1);
    }

    #[inline(always)]
    fn prefetch_to_fill(&self, slot: usize) {
        let start = self.slot(slot, Access::Write).cast();
        prefetch_to_write(start.as_ptr(), self.slot_bytes);
    }

    #[inline]
    fn sample_bytes(&self) -> usize {
        self.sample_bytes
    }

    fn piece_bytes(&self) -> usize {
        (self.slot_bytes.div_ceil(PIECES as usize)).next_multiple_of(PIECE)
    }

    #[inline(always)]
    fn stretch(&self, slot: usize, bytes: Range<usize>, _: Access) -> NonNull<[u8]> {
        let (bank, index) = self.locate(slot);
        assert!(bytes.start <= bytes.end && bytes.end <= self.sample_bytes);
        // SAFETY: `new` checked that as many slots as there are tags lie inside the mapping.
        let start = unsafe { bank.slots.add(index * self.slot_bytes + bytes.start) };
        NonNull::slice_from_raw_parts(start, bytes.len())
    }
}

/// The run's bell.
pub(crate) struct Bell(Ref<Registration>);

impl Deref for Bell {
    type Target = AtomicU32;

    #[inline]
    fn deref(&self) -> &AtomicU32 {
        &self.0.progress.bell
    }
}

impl RingWriter {
    pub fn new(arena: &Arena, at: RingAt, seat: usize) -> Result<Self> {
        let ring = MappedRing::new(arena, at, seat, &arena.mapping)?;
        Ok(Self::over(ring, Bell(arena.registration.clone())))
    }

    /// Whether it may [grow](Self::grow).
    pub fn is_elastic(&self) -> bool {
        self.memory.spares.is_some()
    }

    /// Gives the ring one more slot, or says why it cannot. `reserve` gives a range of the file its pages.
    pub fn grow(&mut self, reserve: impl Fn(Range<u64>) -> Result<()>) -> Result<()> {
        let (depth, size) = (self.depth(), self.memory.slot_bytes as u64);
        let index = depth - self.memory.planned.tags.len();
        let spares = self.memory.spares.as_ref();
        let Some(spares) = spares.filter(|spares| index < spares.at.limit) else {
            let total = bytes(depth as u64 * size);
            let message = format!("its ring has reached its limit of {depth} slots ({total})");
            return Err(Error::new(ErrorKind::Memory, message));
        };
        let at = spares.at;
        for (first, len) in [(at.slots, size), (at.tags, 8), (at.stamps, 8)] {
            let start = spares.arena_start + first + index as u64 * len;
            reserve(start..start + len)?;
        }
        self.add_spare();
        Ok(())
    }
}

impl RingReader {
    pub fn new(arena: &Arena, cursor: Peer) -> Self {
        Self::through(cursor, Bell(arena.registration.clone()))
    }

    /// Adds a ring whose writer, in `seat`, will respect this cursor, and returns its index.
    pub fn add_ring(&mut self, arena: &Arena, at: RingAt, seat: usize) -> Result<usize> {
        Ok(self.add(MappedRing::new(arena, at, seat, &arena.read_only)?))
    }

    /// Like [`Self::add_ring`], for a copy that a mirror has `at` this place. A wait for it names the counters of the `original`.
    pub(super) fn add_copy_of(
        &mut self,
        original: RingAt,
        mirror: &Arena,
        at: RingAt,
        seat: usize,
    ) -> Result<usize> {
        let mut ring = MappedRing::new(mirror, at, seat, &mirror.read_only)?;
        ring.head.offset = original.control;
        if let Some((filled, offset)) = ring.filled.as_mut().zip(original.filled()) {
            filled.offset = offset;
        }
        Ok(self.add(ring))
    }

    /// Looks for one sample, or two in a row, in every ring, without waiting.
    #[inline]
    pub fn poll(&mut self, samples: Range<u64>) -> Readiness<'_> {
        let end = samples.end;
        match self.find(samples) {
            Ok(None) => Readiness::Ready,
            Ok(Some(head)) => Readiness::NeverSent(Unsent {
                seat: head.seat,
                was_passed: head.position().value >= end,
            }),
            Err(blocker) => Readiness::Blocked(blocker),
        }
    }
}

/// Whether the samples that a get needs are there.
pub(crate) enum Readiness<'r> {
    Ready,
    NeverSent(Unsent),
    Blocked(Blocker<'r>),
}

/// A sample that the writer in `seat` will never publish.
pub(crate) struct Unsent {
    pub seat: usize,
    /// Whether the writer went on without it, rather than finished before it.
    pub was_passed: bool,
}
