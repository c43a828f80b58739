//! The two ends of a ring: the protocol of [`super::ring`] bound to slots in the arena.

use std::{
    fs::File,
    io,
    ops::Range,
    ptr::NonNull,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use shm_layout::{Counter, Registration, Shared};

use super::{
    RingAt,
    huge::{self, Access},
    lock::ReadOnlyInChildren,
    mapping::{Mapping, Ref, damaged},
    ring::{CLOSED, PIECES, Ring, Slots, Stamp},
    signal::Signal,
};
use crate::error::Result;

/// From this size on, reusing a slot that is still in cache repays reading the cursors.
const LARGE_SLOT: usize = 32 * 1024;

/// Copies of this size and more may use stores that bypass the cache.
const STREAMED_SLOT: usize = 128 * 1024;

/// The smallest piece. Each costs a fence and a cache miss.
const PIECE: usize = 16 * 1024;

/// Few enough bytes that the end of a wait is hardly noticed later.
const WARMED_AT_ONCE: usize = 2048;

/// The part of the data file that holds every ring of the run.
#[derive(Clone)]
pub(crate) struct Arena {
    pub(super) mapping: Arc<Mapping>,
    /// The same bytes, through which slots are read. A model that writes to a view so crashes, and does
    /// not change what other consumers get.
    read_only: Arc<Mapping>,
    _protected: Arc<ReadOnlyInChildren>,
    registration: Ref<Registration>,
}

impl Arena {
    pub(super) fn map(
        file: &File,
        range: Range<u64>,
        registration: Ref<Registration>,
    ) -> io::Result<Self> {
        let mapping = Arc::new(huge::map(file, range.clone(), Access::Write)?);
        Ok(Self {
            read_only: Arc::new(huge::map(file, range, Access::Read)?),
            _protected: Arc::new(ReadOnlyInChildren::new(mapping.clone())),
            mapping,
            registration,
        })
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

    /// For an observer: the whole samples that a ring holds just now.
    pub fn samples(&self, at: RingAt) -> Result<Vec<u64>> {
        let stamps = self.slice::<AtomicU64>(at.stamps, at.depth)?;
        let sample = |stamp| <Stamp>::sample(&Stamp(stamp));
        Ok(stamps.iter().filter_map(sample).collect())
    }

    /// For an observer: copies a sample's slot without holding it. Returns whether the copy is whole.
    pub fn glimpse(&self, at: RingAt, sample: u64, copy: &mut Vec<u64>) -> Result<bool> {
        let stamps = self.slice::<AtomicU64>(at.stamps, at.depth)?;
        let words = at.slot_bytes / 8;
        let slots = self.slice::<AtomicU64>(at.slots, words.saturating_mul(at.depth))?;
        // Touched beforehand, since page faults would give the writer time to come round.
        copy.resize(words, u64::MAX);
        Ok(stamps.iter().enumerate().any(|(slot, stamp)| {
            <Stamp>::guard(&Stamp(stamp), sample, || {
                for (to, from) in copy.iter_mut().zip(&slots[slot * words..]) {
                    *to = from.load(Relaxed);
                }
            })
        }))
    }
}

/// A head or a cursor, with the task that advances it.
#[derive(Clone)]
pub(crate) struct Peer {
    counter: Ref<Counter>,
    pub offset: u64,
    pub seat: usize,
}

impl Peer {
    #[inline]
    pub fn signal(&self) -> Signal<'_> {
        Signal::from(&*self.counter)
    }

    /// How far the owner has come, and whether it has stopped there for good.
    pub fn position(&self) -> (u64, bool) {
        let value = self.signal().get();
        (value & !CLOSED, value & CLOSED != 0)
    }
}

/// What a call has to wait for: a counter to reach `needed`.
pub(crate) struct Blocker<'a> {
    pub peer: &'a Peer,
    pub needed: u64,
}

/// One ring, as either end sees it.
struct Mapped {
    head: Peer,
    tags: Ref<[AtomicU64]>,
    filled: Option<Peer>,
    slots: NonNull<u8>,
    /// Keeps `slots` mapped: writable for the writer, and read-only for a reader.
    _slots_mapping: Arc<Mapping>,
    slot_bytes: usize,
}

// SAFETY: `slots` points into the mapping, which belongs to no thread.
unsafe impl Send for Mapped {}
// SAFETY: a slot is written only through `&mut Writer`, while no reader may look at it.
unsafe impl Sync for Mapped {}

impl Mapped {
    fn new(arena: &Arena, at: RingAt, writer: usize, slots_in: &Arc<Mapping>) -> Result<Self> {
        if at.depth == 0 || !at.slot_bytes.is_multiple_of(8) {
            return Err(damaged("a ring has an impossible shape"));
        }
        let words = (at.slot_bytes / 8).saturating_mul(at.depth);
        let tags_at = at.control.saturating_add(size_of::<Counter>() as u64);
        Ok(Self {
            head: arena.peer(at.control, writer)?,
            tags: arena.slice(tags_at, at.depth)?,
            filled: at
                .filled
                .map(|offset| arena.peer(offset, writer))
                .transpose()?,
            slots: slots_in.locate::<u64>(at.slots, words)?.cast(),
            _slots_mapping: slots_in.clone(),
            slot_bytes: at.slot_bytes,
        })
    }

    #[inline]
    fn ring(&self) -> Ring<'_> {
        Ring {
            head: self.head.signal(),
            tags: &self.tags,
            filled: self.filled.as_ref().map(Peer::signal),
        }
    }

    fn piece_bytes(&self) -> usize {
        self.slot_bytes
            .div_ceil(PIECES as usize)
            .next_multiple_of(PIECE)
    }

    #[inline]
    fn slot(&self, slot: usize) -> NonNull<[u8]> {
        self.stretch(slot, 0..self.slot_bytes)
    }

    #[inline]
    fn stretch(&self, slot: usize, bytes: Range<usize>) -> NonNull<[u8]> {
        assert!(slot < self.tags.len() && bytes.start <= bytes.end && bytes.end <= self.slot_bytes);
        // SAFETY: `new` checked that as many slots as there are tags lie inside the mapping.
        let start = unsafe { self.slots.add(slot * self.slot_bytes + bytes.start) };
        NonNull::slice_from_raw_parts(start, bytes.len())
    }
}

/// The writing end of one ring.
pub(crate) struct Writer {
    mapped: Mapped,
    slots: Slots,
    stamps: Ref<[AtomicU64]>,
    cursors: Vec<Peer>,
    /// The bytes of the next slot that [`Self::warm`] has fetched.
    warmed: usize,
    registration: Ref<Registration>,
}

impl Writer {
    pub fn new(arena: &Arena, at: RingAt, seat: usize) -> Result<Self> {
        Ok(Self {
            mapped: Mapped::new(arena, at, seat, &arena.mapping)?,
            slots: Slots::new(at.depth, at.slot_bytes >= LARGE_SLOT),
            stamps: arena.slice(at.stamps, at.depth)?,
            cursors: Vec::new(),
            warmed: 0,
            registration: arena.registration.clone(),
        })
    }

    /// Makes the writer respect a reader's cursor. All are added before any slot is reused.
    pub fn add_reader(&mut self, cursor: Peer) {
        self.cursors.push(cursor);
    }

    pub fn has_readers(&self) -> bool {
        !self.cursors.is_empty()
    }

    /// Secures a slot for the next sample, leaving the samples from `keep` on in the ring.
    #[inline]
    pub fn claim(&mut self, keep: u64) -> Result<(), Blocker<'_>> {
        match self
            .slots
            .claim(self.cursors.iter().map(Peer::signal), keep)
        {
            Ok(slot) => {
                self.stamp(slot)
                    .erase(self.mapped.slot_bytes >= STREAMED_SLOT);
                Ok(())
            }
            Err(full) => Err(Blocker {
                peer: &self.cursors[full.reader],
                needed: full.needed,
            }),
        }
    }

    pub fn slot_bytes(&self) -> usize {
        self.mapped.slot_bytes
    }

    /// Takes a few cache lines of the next slot back from its last readers, so that the next send
    /// need not. False if there are none left. Only for a ring in which no sample is kept.
    pub fn warm(&mut self) -> bool {
        let (start, len) = (self.warmed, self.mapped.slot_bytes);
        self.warmed = len;
        let cursors = self.cursors.iter().map(Peer::signal);
        let Some(slot) = (start < len)
            .then(|| self.slots.claim_early(cursors))
            .flatten()
        else {
            return false;
        };
        let end = len.min(start + WARMED_AT_ONCE);
        let first = self.mapped.stretch(slot, start..end).cast::<u64>();
        for line in (0..(end - start) / 8).step_by(8) {
            // SAFETY: the word is aligned and in a claimed slot, which is not lent meanwhile.
            let word = unsafe { AtomicU64::from_ptr(first.add(line).as_ptr()) };
            // The processor would drop prefetches at this rate. Observers still find the old sample.
            word.store(word.load(Relaxed), Relaxed);
        }
        self.warmed = end;
        true
    }

    #[inline]
    fn stamp(&self, slot: usize) -> Stamp<'_> {
        Stamp(&self.stamps[slot])
    }

    /// The claimed slot.
    #[inline]
    pub fn slot(&self) -> Option<&[u8]> {
        // SAFETY: only this writer touches a claimed slot, and `&self` excludes `slot_mut`.
        Some(unsafe { self.mapped.slot(self.slots.claimed()?).as_ref() })
    }

    /// The claimed slot, to fill.
    #[inline]
    pub fn slot_mut(&mut self) -> Option<&mut [u8]> {
        // SAFETY: every cursor has passed a claimed slot's old sample, and its new one is published
        // only through `&mut self`, which ends this borrow.
        Some(unsafe { self.mapped.slot(self.slots.claimed()?).as_mut() })
    }

    pub fn has_pieces(&self) -> bool {
        self.mapped.filled.is_some()
    }

    /// Copies `bytes` to the start of the claimed slot and publishes it, piece by piece.
    pub fn publish_copy(&mut self, sample: u64, bytes: &[u8]) {
        let slot = self.slots.claimed().expect("a copy follows claim");
        let (ring, size) = (self.mapped.ring(), self.mapped.piece_bytes());
        for (done, piece) in bytes.chunks(size).enumerate() {
            if done > 0 {
                let bell = &self.registration.progress.bell;
                self.slots.publish_pieces(&ring, sample, done as u64, bell);
            }
            let mut target = self
                .mapped
                .stretch(slot, done * size..done * size + piece.len());
            // SAFETY: the slot is claimed, and readers have been given only the pieces before this.
            unsafe { target.as_mut() }.copy_from_slice(piece);
        }
        self.publish(sample);
    }

    #[inline]
    pub fn publish(&mut self, sample: u64) {
        let bell = &self.registration.progress.bell;
        let slot = self.slots.claimed().expect("publish follows claim");
        self.slots.publish(&self.mapped.ring(), sample, bell);
        // Afterwards, so that no reader waits for a line that an observer has taken.
        self.stamp(slot).set(sample);
        self.warmed = 0;
    }

    pub fn close(&mut self) {
        let bell = &self.registration.progress.bell;
        self.slots.close(&self.mapped.ring(), bell);
    }

    /// The samples in the ring, oldest first.
    pub fn held(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.slots.held().map(|(slot, sample)| {
            // SAFETY: a held slot is written again only after `claim`, which needs `&mut self`.
            (sample, unsafe { self.mapped.slot(slot).as_ref() })
        })
    }
}

/// One cursor, and the rings of a stream that are read through it.
pub(crate) struct Reader {
    cursor: Peer,
    position: u64,
    rings: Vec<Tapped>,
    registration: Ref<Registration>,
}

struct Tapped {
    mapped: Mapped,
    /// The head as last seen, which spares a reader that is behind the writer's cache line.
    head: u64,
    /// The two samples found last, by parity, with their slots.
    found: [Option<(u64, usize)>; 2],
    near: usize,
}

impl Reader {
    pub fn new(arena: &Arena, cursor: Peer) -> Self {
        Self {
            cursor,
            position: 0,
            rings: Vec::new(),
            registration: arena.registration.clone(),
        }
    }

    /// Adds a ring whose writer, in `seat`, will respect this cursor, and returns its index.
    pub fn add_ring(&mut self, arena: &Arena, at: RingAt, seat: usize) -> Result<usize> {
        self.rings.push(Tapped {
            mapped: Mapped::new(arena, at, seat, &arena.read_only)?,
            head: 0,
            found: [None; 2],
            near: 0,
        });
        Ok(self.rings.len() - 1)
    }

    /// Finds one sample, or two in a row, in every ring. `Ok(Some(seat))` is a writer that closed its
    /// ring without them.
    #[inline]
    pub fn secure(&mut self, samples: Range<u64>) -> Result<Option<usize>, Blocker<'_>> {
        assert!(
            samples.start >= self.position,
            "the cursor holds the samples"
        );
        for tapped in &mut self.rings {
            let (ring, peer) = (tapped.mapped.ring(), &tapped.mapped.head);
            if tapped.head < samples.end {
                tapped.head = ring.head.get();
            }
            if tapped.head < samples.end {
                let needed = samples.end;
                return Err(Blocker { peer, needed });
            }
            for sample in samples.clone() {
                let found = &mut tapped.found[sample as usize % 2];
                if found.is_none_or(|(known, _)| known != sample) {
                    let Some(slot) = ring.find(sample, tapped.near) else {
                        return Ok(Some(peer.seat));
                    };
                    (*found, tapped.near) = (Some((sample, slot)), slot);
                }
            }
        }
        Ok(None)
    }

    /// The slot of a sample that [`Self::secure`] found.
    #[inline]
    pub fn slot(&self, ring: usize, sample: u64) -> &[u8] {
        let tapped = &self.rings[ring];
        let (known, slot) = tapped.found[sample as usize % 2].expect("the sample was secured");
        assert!(known == sample && sample >= self.position);
        // SAFETY: the sample was published, and its writer leaves the slot alone until the cursor
        // passes it, which needs `&mut self`.
        unsafe { tapped.mapped.slot(slot).as_ref() }
    }

    /// As much of a sample as has been filled, once that includes `byte`. `Ok(None)` if the ring has
    /// no pieces, or was closed without the sample.
    pub fn beginning(
        &self,
        ring: usize,
        sample: u64,
        byte: usize,
    ) -> Result<Option<&[u8]>, Blocker<'_>> {
        assert!(sample >= self.position, "the cursor holds the sample");
        let Tapped { mapped, near, .. } = &self.rings[ring];
        let Some(peer) = &mapped.filled else {
            return Ok(None);
        };
        let (size, filled) = (mapped.piece_bytes(), peer.signal().get());
        let needed = sample * PIECES + (byte / size) as u64 + 1;
        if filled < needed {
            return Err(Blocker { peer, needed });
        }
        let len = mapped
            .slot_bytes
            .min((filled - sample * PIECES).min(PIECES) as usize * size);
        // SAFETY: these pieces were published, and their writer leaves them alone until the cursor
        // passes the sample, which needs `&mut self`.
        let pieces = |slot| unsafe { mapped.stretch(slot, 0..len).as_ref() };
        Ok(mapped.ring().find(sample, *near).map(pieces))
    }

    /// Gives up the samples below `lowest`.
    #[inline]
    pub fn release(&mut self, lowest: u64) {
        if lowest > self.position {
            self.position = lowest;
            let bell = &self.registration.progress.bell;
            self.cursor.signal().advance(lowest, bell);
        }
    }

    /// Gives up all samples.
    pub fn close(&mut self) {
        self.release(self.position | CLOSED);
    }
}
