//! The two ends of a ring. They lend the slots that the protocol of [`super::ring`] grants.
//!
//! They are generic over the ring's memory, so that the loom models run this very code.

use std::{
    ops::{Deref, Range},
    ptr::NonNull,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    atomics::Atomics,
    huge::Access,
    ring::{CLOSED, PIECES, RingWords, SlotSeal, SlotStamp, Slots},
    signal::Signal,
    streaming::{SMALLEST_STREAMED, Stores},
};

/// From this size on, reusing a slot that is still in cache repays reading the cursors.
const LARGE_SLOT: usize = 32 * 1024;

/// Bytes to pre-touch between two polls. More would delay noticing that the wait is over.
const WARMED_AT_ONCE: usize = 2048;

/// Where the words and slots of one ring are: in the arena, or in a loom model.
///
/// # Safety
///
/// [`Self::stretch`] must give memory that lives as long as `self`, with each slot aligned to 8 bytes
/// and apart from the others. It must be writable for the ring's one writer.
pub(crate) unsafe trait RingMemory {
    type Atomics: Atomics;
    /// A head or a cursor.
    type Counter;
    /// The futex word of those who wait for several counters.
    type Bell: Deref<Target = <Self::Atomics as Atomics>::Futex>;

    fn signal(counter: &Self::Counter) -> Signal<'_, Self::Atomics>;
    fn ring(&self) -> RingWords<'_, Self::Atomics>;
    fn head(&self) -> &Self::Counter;
    /// The count of filled pieces, if samples are published in pieces.
    fn filled(&self) -> Option<&Self::Counter>;
    fn stamp(&self, slot: usize) -> SlotStamp<'_, Self::Atomics>;
    /// Whether the slots are small, and so have seals.
    fn has_seals(&self) -> bool;
    /// Panics unless the slots have seals.
    fn seal(&self, slot: usize) -> SlotSeal<'_, Self::Atomics>;
    /// Asks for a slot's cache lines, without reading them.
    fn prefetch(&self, slot: usize);
    /// Asks for those and for its seal's, which the writer is about to write to.
    fn prefetch_to_fill(&self, slot: usize);
    /// Asks for a counter's cache line, which its owner is about to write to.
    fn prefetch_to_advance(counter: &Self::Counter);
    /// The bytes of a slot that are lent.
    fn sample_bytes(&self) -> usize;
    fn piece_bytes(&self) -> usize;
    /// Some bytes of a slot. Panics if the ring has no such.
    fn stretch(&self, slot: usize, bytes: Range<usize>, access: Access) -> NonNull<[u8]>;

    #[inline]
    fn slot(&self, slot: usize, access: Access) -> NonNull<[u8]> {
        self.stretch(slot, 0..self.sample_bytes(), access)
    }
}

/// What a call has to wait for: a counter to reach `needed`.
pub(crate) struct Blocker<'a, M: RingMemory> {
    pub peer: &'a M::Counter,
    pub needed: u64,
}

/// A claimed slot, while a sample is copied into it.
pub(crate) struct Filling<'s> {
    slot: &'s mut [u8],
    stores: Stores,
}

impl Filling<'_> {
    #[inline]
    pub fn copy(&mut self, at: usize, bytes: &[u8]) {
        self.stores
            .start_copy(&mut self.slot[at..at + bytes.len()], bytes);
    }
}

/// The writing end of one ring.
pub(crate) struct RingWriter<M: RingMemory> {
    pub(super) memory: M,
    slots: Slots,
    cursors: Vec<M::Counter>,
    /// The bytes of the next slot that [`Self::warm`] is still to fetch.
    to_warm: Range<usize>,
    bell: M::Bell,
}

impl<M: RingMemory> RingWriter<M> {
    pub(super) fn over(memory: M, bell: M::Bell) -> Self {
        Self {
            slots: Slots::new(
                memory.ring().tags.len(),
                memory.sample_bytes() >= LARGE_SLOT,
            ),
            to_warm: 0..memory.sample_bytes(),
            memory,
            cursors: Vec::new(),
            bell,
        }
    }

    /// For a writer whose cursors are cheap to read: it always reuses the slot that was freed last, and so touches
    /// as few as it can. Small slots still take turns.
    pub(super) fn frugal(mut self) -> Self {
        self.slots = Slots::new(self.memory.ring().tags.len(), !self.is_small());
        self
    }

    /// Makes the writer respect a reader's cursor. All are added before any slot is reused.
    pub fn add_reader(&mut self, cursor: M::Counter) {
        self.cursors.push(cursor);
    }

    /// In the order in which they were added.
    pub fn cursors(&self) -> &[M::Counter] {
        &self.cursors
    }

    pub fn has_readers(&self) -> bool {
        !self.cursors.is_empty()
    }

    /// Secures a slot for the next sample, leaving the samples from `keep` on in the ring.
    #[inline(always)]
    pub fn claim(&mut self, keep: u64) -> Result<(), Blocker<'_, M>> {
        match self.slots.claim(self.cursors.iter().map(M::signal), keep) {
            Ok(slot) => {
                let is_streamed = self.slot_bytes() >= SMALLEST_STREAMED;
                self.memory.stamp(slot).erase(is_streamed);
                Ok(())
            }
            Err(full) => Err(Blocker {
                peer: &self.cursors[full.reader],
                needed: full.needed,
            }),
        }
    }

    /// Whether readers watch the slots themselves. They take a line back between any two writes that
    /// do not follow each other closely, so such a slot is best written in one go.
    #[inline]
    pub fn is_small(&self) -> bool {
        self.memory.has_seals()
    }

    /// Starts to take the claimed slot's cache lines from the readers that watch it.
    #[inline(always)]
    pub fn prefetch_claimed(&self) {
        if let Some(slot) = self.slots.claimed() {
            self.memory.prefetch_to_fill(slot);
        }
    }

    /// The slots in use, spare ones included.
    pub(super) fn depth(&self) -> usize {
        self.slots.count()
    }

    /// Puts the next spare slot to use. Its pages must have been reserved.
    pub(super) fn add_spare(&mut self) {
        self.slots.add_spare(&self.memory.ring());
    }

    pub fn slot_bytes(&self) -> usize {
        self.memory.sample_bytes()
    }

    /// Publishes a small slot, and claims the next if that is free. Only for a ring in which no sample is kept.
    ///
    /// The cursors are read while the slot's cache lines are on their way. A reader that watches takes its cursor's
    /// line back together with those, so neither end later waits for it.
    #[inline(always)]
    pub fn publish_and_claim(&mut self, sample: u64) {
        let slot = self.slots.claimed().expect("publish follows claim");
        self.memory.seal(slot).set(sample);
        let lowest = lowest_of::<M>(&self.cursors);
        self.publish_sealed(slot, sample);
        self.slots.claim_early(|| lowest);
    }

    /// Claims the next slot, and takes a few of its cache lines back from its last readers, so that the next
    /// send need not. False if there are none left. Only for a ring in which no sample is kept.
    pub fn warm(&mut self) -> bool {
        let Range { start, end: len } = std::mem::take(&mut self.to_warm);
        let lowest = || lowest_of::<M>(&self.cursors);
        let Some(slot) = (start < len)
            .then(|| self.slots.claim_early(lowest))
            .flatten()
        else {
            return false;
        };
        // A copy of so many bytes overwrites whole lines without fetching them.
        if len >= SMALLEST_STREAMED {
            return false;
        }
        let end = len.min(start + WARMED_AT_ONCE);
        let stretch = self.memory.stretch(slot, start..end, Access::Write);
        for line in (0..(end - start) / 8).step_by(8) {
            // SAFETY: the word is aligned and in a claimed slot, which is not lent meanwhile.
            let word = unsafe { AtomicU64::from_ptr(stretch.cast::<u64>().add(line).as_ptr()) };
            // The processor would drop prefetches at this rate. Observers still find the old sample.
            word.store(word.load(Relaxed), Relaxed);
        }
        self.to_warm = end..len;
        true
    }

    /// The claimed slot.
    #[inline]
    pub fn slot(&self) -> Option<&[u8]> {
        let slot = self.memory.slot(self.slots.claimed()?, Access::Read);
        // SAFETY: only this writer touches a claimed slot, and `&self` excludes `slot_mut`.
        Some(unsafe { slot.as_ref() })
    }

    /// The claimed slot, to fill.
    #[inline(always)]
    pub fn slot_mut(&mut self) -> Option<&mut [u8]> {
        let mut slot = self.memory.slot(self.slots.claimed()?, Access::Write);
        // SAFETY: every cursor has passed a claimed slot's old sample, and its new one is published
        // only through `&mut self`, which ends this borrow.
        Some(unsafe { slot.as_mut() })
    }

    pub fn has_pieces(&self) -> bool {
        self.memory.filled().is_some()
    }

    /// Lets `copy` fill the claimed slot.
    #[inline]
    pub fn fill<R>(&mut self, stores: Stores, copy: impl FnOnce(&mut Filling) -> R) -> R {
        let slot = self.slot_mut().expect("a copy follows claim");
        let outcome = copy(&mut Filling { slot, stores });
        stores.end_copies();
        outcome
    }

    /// Copies `bytes` to the start of the claimed slot and publishes it, piece by piece.
    pub fn publish_copy(&mut self, sample: u64, bytes: &[u8], stores: Stores) {
        let slot = self.slots.claimed().expect("a copy follows claim");
        let (ring, size) = (self.memory.ring(), self.memory.piece_bytes());
        for (done, piece) in bytes.chunks(size).enumerate() {
            if done > 0 {
                (self.slots).publish_pieces(&ring, sample, done as u64, &self.bell);
            }
            let span = done * size..done * size + piece.len();
            let mut target = self.memory.stretch(slot, span, Access::Write);
            // SAFETY: the slot is claimed, and readers have been given only the pieces before this.
            stores.copy(unsafe { target.as_mut() }, piece);
        }
        self.publish(sample);
    }

    /// Publishes the pieces that lie within the first `len` bytes of the claimed slot, which has more. This is
    /// only for a mirrored ring, whose readers are on the writer's thread and hold no piece while it writes.
    pub fn publish_beginning(&mut self, sample: u64, len: usize) {
        let pieces = (len / self.memory.piece_bytes()) as u64;
        if pieces > 0 {
            (self.slots).publish_pieces(&self.memory.ring(), sample, pieces, &self.bell);
        }
    }

    #[inline(always)]
    pub fn publish(&mut self, sample: u64) {
        let slot = self.slots.claimed().expect("publish follows claim");
        // What readers watch comes first, so that none waits for a line that an observer has taken.
        if self.is_small() {
            self.memory.seal(slot).set(sample);
        }
        self.publish_sealed(slot, sample);
    }

    /// The rest of [`Self::publish`], once the slot has its seal if it needs one.
    #[inline(always)]
    fn publish_sealed(&mut self, slot: usize, sample: u64) {
        self.slots.publish(&self.memory.ring(), sample, &self.bell);
        self.memory.stamp(slot).set(sample);
        self.to_warm = 0..self.slot_bytes();
    }

    /// Gives up the unpublished samples below `next`.
    pub fn pass(&mut self, next: u64) {
        self.slots.pass(&self.memory.ring(), next, &self.bell);
    }

    pub fn close(&mut self) {
        self.slots.close(&self.memory.ring(), &self.bell);
    }

    /// The samples in the ring, oldest first.
    pub fn held(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.slots.held().map(|(slot, sample)| {
            let slot = self.memory.slot(slot, Access::Read);
            // SAFETY: a held slot is written again only after `claim`, which needs `&mut self`.
            (sample, unsafe { slot.as_ref() })
        })
    }
}

#[inline(always)]
fn lowest_of<M: RingMemory>(cursors: &[M::Counter]) -> u64 {
    (cursors.iter()).fold(CLOSED, |lowest, cursor| lowest.min(M::signal(cursor).get()))
}

/// One cursor, and the rings of a stream that are read through it.
pub(crate) struct RingReader<M: RingMemory> {
    cursor: M::Counter,
    position: u64,
    rings: Vec<ReadRing<M>>,
    bell: M::Bell,
}

/// One ring, and what its reader remembers of it.
struct ReadRing<M> {
    memory: M,
    /// The head as last seen, which spares a reader that is behind the writer's cache line.
    head: u64,
    /// The two samples found last, by parity, with their slots.
    found: [Option<(u64, usize)>; 2],
    /// The slot at which the next search starts.
    near: usize,
    /// Whether the last sample was in the slot whose turn it was, as it is unless the ring has grown or
    /// carries samples that this reader leaves out.
    keeps_turns: bool,
}

impl<M: RingMemory> ReadRing<M> {
    /// The planned slot after that of the last sample.
    #[inline]
    fn next_in_turn(&self) -> usize {
        Some(self.near + 1)
            .filter(|&slot| slot < self.memory.ring().tags.len())
            .unwrap_or(0)
    }

    /// Whether the sample has been found, or up to so many looks find it in the slot whose turn it is.
    #[inline(always)]
    fn watch(&mut self, sample: u64, looks: usize, cursor: &M::Counter) -> bool {
        if self.found[sample as usize % 2].is_some_and(|(known, _)| known == sample) {
            return true;
        }
        if !self.keeps_turns {
            return false;
        }
        let slot = self.next_in_turn();
        let seal = self.memory.seal(slot);
        for look in 0..looks {
            if look > 0 {
                std::hint::spin_loop();
            }
            self.memory.prefetch(slot);
            M::prefetch_to_advance(cursor);
            if seal.shows(sample) {
                self.note(sample, slot);
                return true;
            }
        }
        false
    }

    #[inline]
    fn note(&mut self, sample: u64, slot: usize) {
        (self.found[sample as usize % 2], self.near) = (Some((sample, slot)), slot);
    }
}

impl<M: RingMemory> RingReader<M> {
    pub(super) fn through(cursor: M::Counter, bell: M::Bell) -> Self {
        Self {
            cursor,
            position: 0,
            rings: Vec::new(),
            bell,
        }
    }

    pub fn cursor(&self) -> &M::Counter {
        &self.cursor
    }

    /// Adds a ring whose writer will respect this cursor, and returns its index.
    pub(super) fn add(&mut self, memory: M) -> usize {
        // A task may have thousands of readers, most with one ring.
        self.rings.reserve_exact(1);
        self.rings.push(ReadRing {
            keeps_turns: memory.has_seals(),
            near: memory.ring().tags.len() - 1,
            memory,
            head: 0,
            found: [None; 2],
        });
        self.rings.len() - 1
    }

    /// Finds one sample, or two in a row, in every ring. `Ok(Some(head))` is the head of a ring that
    /// will never have them.
    #[inline]
    pub fn find(&mut self, samples: Range<u64>) -> Result<Option<&M::Counter>, Blocker<'_, M>> {
        assert!(
            samples.start >= self.position,
            "the cursor holds the samples"
        );
        for read in &mut self.rings {
            for sample in samples.clone() {
                if read.watch(sample, 1, &self.cursor) {
                    continue;
                }
                if read.head < samples.end {
                    read.head = read.memory.ring().head.get();
                }
                if read.head < samples.end {
                    let (peer, needed) = (read.memory.head(), samples.end);
                    return Err(Blocker { peer, needed });
                }
                let Some(slot) = read.memory.ring().find(sample, read.near) else {
                    return Ok(Some(read.memory.head()));
                };
                read.keeps_turns = read.memory.has_seals() && slot == read.next_in_turn();
                read.note(sample, slot);
            }
        }
        Ok(None)
    }

    /// Whether [`Self::watch`] can find the next sample of a ring: its slots are small, and take turns.
    #[inline]
    pub fn can_watch(&self, ring: usize) -> bool {
        self.rings[ring].keeps_turns
    }

    /// Finds a sample in one ring if it is in the slot whose turn it is, with up to so many looks at that.
    #[inline(always)]
    pub fn watch(&mut self, ring: usize, sample: u64, looks: usize) -> bool {
        assert!(sample >= self.position, "the cursor holds the sample");
        self.rings[ring].watch(sample, looks, &self.cursor)
    }

    /// The slot of a sample that [`Self::find`] or [`Self::watch`] found.
    #[inline(always)]
    pub fn slot(&self, ring: usize, sample: u64) -> &[u8] {
        let read = &self.rings[ring];
        let (known, slot) = read.found[sample as usize % 2].expect("the sample was found");
        assert!(known == sample && sample >= self.position);
        // SAFETY: the sample was published, and its writer leaves the slot alone until the cursor
        // passes it, which needs `&mut self`.
        unsafe { read.memory.slot(slot, Access::Read).as_ref() }
    }

    /// As much of a sample as has been filled, once that includes `byte`. `Ok(None)` if the ring has
    /// no pieces, or will never have the sample.
    pub fn beginning(
        &self,
        ring: usize,
        sample: u64,
        byte: usize,
    ) -> Result<Option<&[u8]>, Blocker<'_, M>> {
        assert!(sample >= self.position, "the cursor holds the sample");
        let ReadRing { memory, near, .. } = &self.rings[ring];
        let Some(peer) = memory.filled() else {
            return Ok(None);
        };
        let (size, filled) = (memory.piece_bytes(), M::signal(peer).get());
        let needed = sample * PIECES + (byte / size) as u64 + 1;
        if filled < needed {
            return Err(Blocker { peer, needed });
        }
        let pieces = (filled - sample * PIECES).min(PIECES) as usize;
        let len = memory.sample_bytes().min(pieces * size);
        // SAFETY: these pieces were published, and their writer leaves them alone until the cursor
        // passes the sample, which needs `&mut self`.
        let lend = |slot| unsafe { memory.stretch(slot, 0..len, Access::Read).as_ref() };
        Ok(memory.ring().find(sample, *near).map(lend))
    }

    /// Gives up the samples below `lowest`.
    #[inline(always)]
    pub fn release(&mut self, lowest: u64) {
        if lowest > self.position {
            self.position = lowest;
            M::signal(&self.cursor).advance(lowest, &self.bell);
        }
    }

    /// Gives up all samples.
    pub fn close(&mut self) {
        self.release(self.position | CLOSED);
    }
}
