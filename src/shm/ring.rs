//! The ring protocol: which slot the writer may fill, and which a reader may read.
//!
//! Samples are numbered, in rising order but with gaps. The *head* is 1 + the newest sample, and each
//! slot's *tag* is 1 + the sample in it. A reader's *cursor* is the lowest sample that it may still
//! read. The writer fills a slot, tags it and advances the head, which releases the contents; it
//! reuses a slot once every cursor has passed its sample, which acquires the end of those reads.
//!
//! A ring of large slots also counts the *pieces* that have been filled, so that a reader can copy a
//! sample out while the writer is still copying it in.
//!
//! An elastic ring has *spare* slots, numbered after the planned ones, which its writer puts to use
//! one by one rather than wait. A reader looks among them only for what is in no planned slot.
//!
//! An observer has no cursor, so a slot may be rewritten under it. It checks the slot's *stamp*.
//!
//! A small slot ends with a *seal*, a copy of its tag, and small slots take turns. So a reader knows where
//! the next sample will be, and sees it there a cache miss sooner than through the head.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst},
};

use super::{
    atomics::{Atomics, RealAtomics},
    signal::Signal,
};

/// Set in a head or cursor whose owner has finished, which puts it beyond every sample.
pub(super) const CLOSED: u64 = 1 << 63;

/// The count of filled pieces rises by this much with each sample.
pub(super) const PIECES: u64 = 1 << 10;

/// The words of one ring that its writer sets and its readers watch.
pub(crate) struct RingWords<'a, A: Atomics = RealAtomics> {
    pub head: Signal<'a, A>,
    pub tags: &'a [A::U64],
    pub filled: Option<Signal<'a, A>>,
    /// Behind a pointer, so that a ring that does not grow pays nothing for them.
    pub spares: &'a dyn HasSpares<A>,
}

/// The words of an elastic ring's spare slots.
pub(crate) struct Spares<'a, A: Atomics = RealAtomics> {
    /// Tags from this one on may have no page, and must not be touched.
    pub in_use: &'a A::U64,
    pub tags: &'a [A::U64],
}

pub(crate) trait HasSpares<A: Atomics> {
    /// `None` unless the ring is elastic.
    fn spares(&self) -> Option<Spares<'_, A>>;
}

impl<A: Atomics> RingWords<'_, A> {
    /// The slot of a sample that the writer has begun to publish and the caller's cursor has not
    /// passed, searching from the slot `near`. `None` if the writer finished without it.
    #[inline]
    pub fn find(&self, sample: u64, near: usize) -> Option<usize> {
        let depth = self.tags.len();
        match Self::search(self.tags, sample, near.min(depth)) {
            None => {
                Some(depth + Self::find_spare(self.spares, sample, near.saturating_sub(depth))?)
            }
            planned => planned,
        }
    }

    #[cold]
    #[inline(never)]
    fn find_spare(memory: &dyn HasSpares<A>, sample: u64, near: usize) -> Option<usize> {
        let spares = memory.spares()?;
        let tags = spares
            .tags
            .get(..A::load(spares.in_use, Acquire) as usize)?;
        Self::search(tags, sample, near.min(tags.len()))
    }

    #[inline]
    fn search(tags: &[A::U64], sample: u64, near: usize) -> Option<usize> {
        // A tag that changes under this search belongs to a sample below the cursor, and becomes one
        // above the head, so it is never the one looked for.
        let holds = |tag| A::load(tag, Relaxed) == sample + 1;
        let (before, from) = tags.split_at(near);
        match from.iter().position(holds) {
            Some(index) => Some(near + index),
            None => before.iter().position(holds),
        }
    }

    #[inline]
    fn set_tag(&self, slot: usize, sample: u64) {
        let tag = match self.tags.get(slot) {
            Some(tag) => tag,
            None => Self::spare_tag(self.spares, slot - self.tags.len()),
        };
        A::store(tag, sample + 1, Relaxed);
    }

    #[cold]
    #[inline(never)]
    fn spare_tag(memory: &dyn HasSpares<A>, index: usize) -> &A::U64 {
        &memory.spares().expect("the ring is elastic").tags[index]
    }
}

/// A slot's generation: 1 + the whole sample in it, or 0 while it is the writer's. Samples only rise,
/// so a stamp that is the same before and after a copy did not change in between.
pub(crate) struct SlotStamp<'a, A: Atomics = RealAtomics>(pub &'a A::U64);

impl<A: Atomics> SlotStamp<'_, A> {
    /// Comes before the first write to the slot. A slot that may be `streamed` to, with stores that
    /// bypass the cache, needs a full fence: x86 lets those overtake earlier ones.
    #[inline]
    pub fn erase(&self, streamed: bool) {
        A::store(self.0, 0, Relaxed);
        match streamed {
            true => A::fence(SeqCst),
            false => A::fence(Release),
        }
    }

    /// Comes after the last write to the slot.
    #[inline]
    pub fn set(&self, sample: u64) {
        A::store(self.0, sample + 1, Release);
    }

    /// The whole sample in the slot, as of now.
    pub fn sample(&self) -> Option<u64> {
        A::load(self.0, Acquire).checked_sub(1)
    }

    /// Calls `copy`, which loads from the slot, if that holds `sample`. Returns whether it got all of
    /// that sample and nothing else: a load that saw a later write makes the fences pair up, and then
    /// the second look cannot miss the erasure.
    pub fn guard(&self, sample: u64, copy: impl FnOnce()) -> bool {
        if self.sample() != Some(sample) {
            return false;
        }
        copy();
        A::fence(Acquire);
        A::load(self.0, Relaxed) == sample + 1
    }
}

/// The last word of a small slot: 1 + the last sample that was published in it.
pub(crate) struct SlotSeal<'a, A: Atomics = RealAtomics>(pub &'a A::U64);

impl<A: Atomics> SlotSeal<'_, A> {
    /// Comes after the last write to the slot.
    #[inline]
    pub fn set(&self, sample: u64) {
        A::store(self.0, sample + 1, Release);
    }

    /// For a reader whose cursor has not passed `sample`: whether the slot holds it, and may be read.
    #[inline]
    pub fn shows(&self, sample: u64) -> bool {
        // Readers have the slot in read-only memory, for which Rust allows only relaxed loads.
        let is_there = A::load(self.0, Relaxed) == sample + 1;
        A::fence(Acquire);
        is_there
    }
}

/// The ring is full until the cursor of `reader` reaches `needed`.
#[derive(Debug, PartialEq)]
pub(super) struct Full {
    pub reader: usize,
    pub needed: u64,
}

/// The writer's private knowledge of its slots.
pub(super) struct Slots {
    /// In the order of their next use. Small slots take turns, and of large ones the one freed last,
    /// which is likeliest to be in cache, comes first.
    free: VecDeque<usize>,
    /// Free spare slots. The lowest is used first, so that readers find samples in a row.
    free_spares: BinaryHeap<Reverse<usize>>,
    /// How many slots are planned, and how many spare ones are in use.
    depth: usize,
    spares: usize,
    /// Slots with their samples, oldest first.
    held: VecDeque<(usize, u64)>,
    claimed: Option<usize>,
    /// Whether to read the cursors even while slots are free: worth it if a slot is large.
    eager: bool,
    head: u64,
}

impl Slots {
    pub fn new(depth: usize, eager: bool) -> Self {
        Self {
            free: (0..depth).collect(),
            free_spares: BinaryHeap::new(),
            depth,
            spares: 0,
            held: VecDeque::with_capacity(depth),
            claimed: None,
            eager,
            head: 0,
        }
    }

    pub fn count(&self) -> usize {
        self.depth + self.spares
    }

    /// Puts the next spare slot to use.
    pub fn add_spare<A: Atomics>(&mut self, ring: &RingWords<'_, A>) {
        let spares = ring.spares.spares().expect("the ring is elastic");
        self.free_spare(self.count());
        self.spares += 1;
        A::store(spares.in_use, self.spares as u64, Release);
    }

    #[cold]
    fn free_spare(&mut self, slot: usize) {
        self.free_spares.push(Reverse(slot));
    }

    #[cold]
    fn take_spare(&mut self) -> Option<usize> {
        self.free_spares.pop().map(|Reverse(slot)| slot)
    }

    /// Takes a slot to write in, or keeps the one already taken. Samples from `keep` on stay in the
    /// ring whatever the cursors say, unless nothing else would ever free a slot.
    #[inline(always)]
    pub fn claim<'a, A: Atomics>(
        &mut self,
        cursors: impl Iterator<Item = Signal<'a, A>>,
        keep: u64,
    ) -> Result<usize, Full> {
        match self.claimed {
            Some(slot) => Ok(slot),
            None => self.claim_anew(cursors, keep),
        }
    }

    fn claim_anew<'a, A: Atomics>(
        &mut self,
        cursors: impl Iterator<Item = Signal<'a, A>>,
        keep: u64,
    ) -> Result<usize, Full> {
        if self.eager || self.free.is_empty() {
            let (mut lowest, mut reader) = (CLOSED, 0);
            for (index, position) in cursors.map(|cursor| cursor.get()).enumerate() {
                if position < lowest {
                    (lowest, reader) = (position, index);
                }
            }
            while let Some(&(slot, sample)) = self.held.front() {
                let is_full = self.free.is_empty() && self.free_spares.is_empty();
                if sample >= lowest && is_full {
                    let needed = sample + 1;
                    return Err(Full { reader, needed });
                }
                if sample >= lowest.min(keep) && !is_full {
                    break;
                }
                debug_assert!(sample < keep, "the plan leaves room for kept samples");
                self.held.pop_front();
                match slot < self.depth {
                    true if self.eager => self.free.push_front(slot),
                    true => self.free.push_back(slot),
                    false => self.free_spare(slot),
                }
            }
        }
        let slot = self.free.pop_front().or_else(|| self.take_spare());
        let slot = slot.expect("a ring has at least one slot");
        self.claimed = Some(slot);
        Ok(slot)
    }

    /// Claims the slot of the oldest sample ahead of time, if that needs no wait and is not the
    /// newest. Only for a ring in which no sample is kept.
    #[inline]
    pub fn claim_early(&mut self, lowest_cursor: impl FnOnce() -> u64) -> Option<usize> {
        if self.claimed.is_none() {
            self.claimed = self.free.pop_front().or_else(|| {
                let &(slot, sample) = self.held.front().filter(|_| self.held.len() > 1)?;
                // A spare slot is left to `claim`, which goes back to the planned ones.
                let passed = slot < self.depth && lowest_cursor() > sample;
                passed.then(|| self.held.pop_front()).map(|_| slot)
            });
        }
        self.claimed
    }

    /// The slot that the writer may fill.
    #[inline]
    pub fn claimed(&self) -> Option<usize> {
        self.claimed
    }

    /// Hands the readers the first pieces of the claimed slot, which must then be published.
    #[inline]
    pub fn publish_pieces<A: Atomics>(
        &self,
        ring: &RingWords<'_, A>,
        sample: u64,
        pieces: u64,
        bell: &A::Futex,
    ) {
        let slot = self.claimed.expect("pieces follow claim");
        assert!(sample >= self.head && pieces < PIECES, "samples rise");
        if let Some(filled) = &ring.filled {
            ring.set_tag(slot, sample);
            filled.advance_meanwhile(sample * PIECES + pieces, bell);
        }
    }

    /// Hands the claimed slot to the readers, as a sample above all earlier ones.
    #[inline]
    pub fn publish<A: Atomics>(&mut self, ring: &RingWords<'_, A>, sample: u64, bell: &A::Futex) {
        let slot = self.claimed.take().expect("publish follows claim");
        assert!((self.head..CLOSED).contains(&sample), "samples rise");
        self.head = sample + 1;
        self.held.push_back((slot, sample));
        ring.set_tag(slot, sample);
        match &ring.filled {
            Some(filled) => filled.advance_with(self.head * PIECES, &ring.head, self.head, bell),
            None => ring.head.advance(self.head, bell),
        }
    }

    /// Tells the readers that the samples below `next` which they have not been given will never come.
    pub fn pass<A: Atomics>(&mut self, ring: &RingWords<'_, A>, next: u64, bell: &A::Futex) {
        self.head = self.head.max(next);
        ring.head.advance(self.head, bell);
        if let Some(filled) = &ring.filled {
            filled.advance(self.head.saturating_mul(PIECES), bell);
        }
    }

    /// Tells the readers that no more will come. What was published stays readable.
    pub fn close<A: Atomics>(&mut self, ring: &RingWords<'_, A>, bell: &A::Futex) {
        self.head |= CLOSED;
        ring.head.advance(self.head, bell);
        if let Some(filled) = &ring.filled {
            filled.advance(CLOSED, bell);
        }
    }

    /// The slots that hold samples, with those samples, oldest first.
    pub fn held(&self) -> impl Iterator<Item = (usize, u64)> {
        self.held.iter().copied()
    }
}
