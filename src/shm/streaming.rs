//! Copying with ordinary stores or with non-temporal ones, whichever is faster for a task.
//!
//! An ordinary store must first take its cache line back from the reader's core. Between cores that
//! share no cache, as most pairs on a server, that takes several times as long as streaming to memory.
//! Between cores that share one, streaming loses, since the reader must then go to memory; unless the
//! task's slots are so large that it must anyway. A virtual machine does not tell how its cores lie,
//! and they move, so a task with fewer slots times both kinds now and then.
//!
//! A model that writes a sample in place makes ordinary stores. Streaming then means that it is lent private
//! memory, which is copied. That is timed apart, together with the model's own writing.

use std::{
    cell::RefCell,
    ptr::NonNull,
    time::{Duration, Instant},
};

const LINE: usize = 64;
/// Smaller slots are always filled with ordinary stores.
pub(super) const SMALLEST_STREAMED: usize = 32 * 1024;
/// If a task copies fewer bytes into slots, streaming costs its readers more than it saves the task.
const FEWEST_COPIED: usize = 128 * 1024;
/// Shorter stretches have too few whole cache lines.
const SHORTEST_STREAMED: usize = 512;
/// With so many bytes in one slot of each ring, the slots alone outgrow the cache that cores share.
const OUTGROWING: usize = 32 << 20;
/// An array of this size has left the cache before it is read.
const UNCACHED_ARRAY: usize = 32 << 20;
/// The rounds that try one kind of store. The first finds the cache as the other kind left it.
const TRIAL: usize = 4;
/// The rounds from one pair of trials to the next.
const PERIOD: usize = 256;
/// Streaming must be this much faster for the writer, to make up for what it costs the reader.
const MARGIN: f64 = 1.25;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Stores {
    #[default]
    Cached,
    Streaming,
}

impl Stores {
    /// Those for filling a model's array of so many bytes.
    #[inline]
    pub fn for_array(bytes: usize) -> Self {
        match bytes >= UNCACHED_ARRAY {
            true => Self::Streaming,
            false => Self::Cached,
        }
    }

    /// When it returns, a release store publishes the bytes whichever way they went.
    #[inline]
    pub fn copy(self, to: &mut [u8], from: &[u8]) {
        self.start_copy(to, from);
        self.end_copies();
    }

    /// Nothing may touch `to` before [`Self::end_copies`].
    #[inline]
    pub(super) fn start_copy(self, to: &mut [u8], from: &[u8]) {
        match self {
            Self::Streaming if from.len() >= SHORTEST_STREAMED => stream(to, from),
            _ => to.copy_from_slice(from),
        }
    }

    #[inline]
    pub(super) fn end_copies(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            // SAFETY: every x86-64 processor has the instruction. No release store orders streamed ones.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

/// Asks for the cache lines of some bytes that start on one.
#[inline(always)]
pub(super) fn prefetch(bytes: NonNull<[u8]>) {
    for at in (0..bytes.len()).step_by(LINE) {
        let _line = bytes.cast::<i8>().as_ptr().wrapping_add(at);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe {
            std::arch::x86_64::_mm_prefetch(_line, std::arch::x86_64::_MM_HINT_T0);
        }
    }
}

/// Starts to take the cache lines of some bytes from the cores that have read them.
#[inline(always)]
pub(super) fn prefetch_to_write(start: *const u8, len: usize) {
    for at in (0..len).step_by(LINE) {
        let _line = start.wrapping_add(at);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the instruction touches no memory, and a processor that lacks it takes it for one that does nothing.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, preserves_flags, readonly));
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn stream(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_stream_si128};

    assert_eq!(to.len(), from.len());
    let skip = (to.as_ptr().addr().wrapping_neg() % LINE).min(to.len());
    let ((head, to), (first, from)) = (to.split_at_mut(skip), from.split_at(skip));
    let ((lines, tail), (sources, last)) = (to.as_chunks_mut::<LINE>(), from.as_chunks::<LINE>());
    head.copy_from_slice(first);
    tail.copy_from_slice(last);
    for (line, source) in lines.iter_mut().zip(sources) {
        let (to, [a, b, c, d]): (*mut __m128i, [__m128i; 4]) =
            (line.as_mut_ptr().cast(), bytemuck::cast(*source));
        // SAFETY: `to` is a writable and aligned line, which nothing touches before `end_copies`.
        unsafe {
            _mm_stream_si128(to, a);
            _mm_stream_si128(to.add(1), b);
            _mm_stream_si128(to.add(2), c);
            _mm_stream_si128(to.add(3), d);
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn stream(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

/// Which stores a task fills its slots with.
#[derive(Default)]
pub(crate) struct StoreChoice {
    copies: RefCell<Trials>,
    loans: RefCell<Trials>,
}

/// The filling of one slot, while it is under way.
#[derive(Default)]
pub(crate) struct Fill {
    pub stores: Stores,
    /// Those of the slot, if there was a choice.
    bytes: usize,
    /// Only in a trial.
    began: Option<Instant>,
}

/// In a *round*, a task fills as many bytes as one slot of each of its large rings has.
#[derive(Default)]
struct Trials {
    round_bytes: usize,
    /// The rounds since the trials began.
    round: usize,
    /// The bytes of this round so far, and their time if it is a trial.
    filled: usize,
    took: Duration,
    /// The seconds for a byte in each round with cached stores, then in each with streaming ones.
    costs: [[f64; TRIAL]; 2],
    chosen: Stores,
}

impl StoreChoice {
    /// Takes note of one of the task's rings.
    pub fn add_ring(&self, slot_bytes: usize) {
        if cfg!(target_arch = "x86_64") && slot_bytes >= SMALLEST_STREAMED {
            self.copies.borrow_mut().round_bytes += slot_bytes;
            self.loans.borrow_mut().round_bytes += slot_bytes;
        }
    }

    /// Lets `fill` fill a slot of so many bytes, with the stores that it is given.
    #[inline(always)]
    pub fn filling<R>(&self, bytes: usize, fill: impl FnOnce(Stores) -> R) -> R {
        if bytes < SMALLEST_STREAMED || self.copies.borrow().round_bytes < FEWEST_COPIED {
            return fill(Stores::Cached);
        }
        let begun = self.copies.borrow().begin(bytes);
        let outcome = fill(begun.stores);
        self.copies.borrow_mut().end(begun);
        outcome
    }

    /// For a sample that a model writes in place. If it is sent, [`Self::end_loan`] follows.
    #[inline]
    pub fn begin_loan(&self, bytes: usize) -> Fill {
        let trials = self.loans.borrow();
        // Private memory that outgrows the cache would only add to the traffic.
        match bytes >= SMALLEST_STREAMED && trials.round_bytes < OUTGROWING {
            true => trials.begin(bytes),
            false => Fill::default(),
        }
    }

    #[inline]
    pub fn end_loan(&self, loan: Fill) {
        if loan.bytes > 0 {
            self.loans.borrow_mut().end(loan);
        }
    }
}

impl Trials {
    fn begin(&self, bytes: usize) -> Fill {
        Fill {
            stores: self.stores(),
            bytes,
            began: self.is_trial().then(Instant::now),
        }
    }

    fn end(&mut self, fill: Fill) {
        self.record(
            fill.bytes,
            fill.began.map(|at| at.elapsed()).unwrap_or_default(),
        );
    }

    fn is_trial(&self) -> bool {
        (1..OUTGROWING).contains(&self.round_bytes) && self.round < 2 * TRIAL
    }

    fn stores(&self) -> Stores {
        match self.is_trial() {
            true if self.round < TRIAL => Stores::Cached,
            false if self.round_bytes < OUTGROWING => self.chosen,
            _ => Stores::Streaming,
        }
    }

    fn record(&mut self, bytes: usize, took: Duration) {
        (self.filled, self.took) = (self.filled + bytes, self.took + took);
        if self.filled < self.round_bytes {
            return;
        }
        if self.is_trial() {
            let cost = self.took.as_secs_f64() / self.filled as f64;
            self.costs[self.round / TRIAL][self.round % TRIAL] = cost;
            // The least, since an interruption only ever adds to a time.
            let least = |costs: [f64; TRIAL]| costs[1..].iter().copied().fold(f64::MAX, f64::min);
            let [cached, streaming] = self.costs.map(least);
            self.chosen = match streaming * MARGIN < cached {
                true => Stores::Streaming,
                false => Stores::Cached,
            };
        }
        (self.round, self.filled, self.took) = ((self.round + 1) % PERIOD, 0, Duration::ZERO);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streaming_copies_every_byte_at_any_alignment() {
        let from = Vec::from_iter((0..SHORTEST_STREAMED + 200).map(|i| (i % 251) as u8));
        for start in 0..70 {
            let (mut to, len) = (vec![255; from.len() + 70], SHORTEST_STREAMED + start * 2);
            Stores::Streaming.copy(&mut to[start..start + len], &from[3..3 + len]);
            assert_eq!(to[start..start + len], from[3..3 + len]);
            assert!(
                to[..start]
                    .iter()
                    .chain(&to[start + len..])
                    .all(|&byte| byte == 255)
            );
        }
    }

    /// The rounds of one period that stream, if a cached copy takes so long and a streamed one 40 µs.
    fn streamed_rounds(trials: &mut Trials, cached_micros: u64) -> usize {
        const RINGS: usize = 4;
        let mut streamed = 0;
        for _ in 0..PERIOD * RINGS {
            let streams = trials.stores() == Stores::Streaming;
            let took = Duration::from_micros(if streams { 40 } else { cached_micros });
            trials.record(trials.round_bytes / RINGS, took);
            streamed += usize::from(streams);
        }
        streamed / RINGS
    }

    #[test]
    fn the_choice_follows_cores_that_move_unless_the_slots_outgrow_the_cache() {
        let mut trials = Trials {
            round_bytes: OUTGROWING / 2,
            ..Trials::default()
        };
        let rounds = [120, 45, 120].map(|micros| streamed_rounds(&mut trials, micros));
        assert_eq!(rounds, [PERIOD - TRIAL, TRIAL, PERIOD - TRIAL]);
        trials.round_bytes = OUTGROWING;
        assert_eq!(streamed_rounds(&mut trials, 20), PERIOD);
    }
}
