//! Copying into a slot with ordinary stores or with non-temporal ones, whichever is faster here.
//!
//! An ordinary store must first take its cache line back from the reader's core. Between cores that
//! share no cache, as most pairs on a server, that takes several times as long as streaming to memory.
//! Between cores that share one, streaming loses, since the reader must then go to memory. A virtual
//! machine does not tell which case holds, and its cores move, so a writer times both now and then.

use std::time::{Duration, Instant};

/// Smaller slots are always copied with ordinary stores.
pub(super) const SMALLEST_STREAMED: usize = 32 * 1024;
/// Shorter stretches do not repay the fence that must follow them.
const SHORTEST_STREAMED: usize = 4096;
/// The sends that try one kind of store. The first finds the cache as the other kind left it.
const TRIAL: usize = 4;
/// The sends from one pair of trials to the next.
const PERIOD: usize = 256;
/// Streaming must be this much faster for the writer, to make up for what it costs the reader.
const MARGIN: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stores {
    Cached,
    Streaming,
}

impl Stores {
    /// When it returns, a release store publishes the bytes whichever way they went.
    #[inline]
    pub fn copy(self, to: &mut [u8], from: &[u8]) {
        match self {
            Self::Streaming if from.len() >= SHORTEST_STREAMED => stream(to, from),
            _ => to.copy_from_slice(from),
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn stream(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    const LINE: usize = 64;
    assert_eq!(to.len(), from.len());
    let skip = (to.as_ptr().addr().wrapping_neg() % LINE).min(to.len());
    let ((head, to), (first, from)) = (to.split_at_mut(skip), from.split_at(skip));
    let ((lines, tail), (sources, last)) = (to.as_chunks_mut::<LINE>(), from.as_chunks::<LINE>());
    head.copy_from_slice(first);
    tail.copy_from_slice(last);
    for (line, source) in lines.iter_mut().zip(sources) {
        let (to, [a, b, c, d]): (*mut __m128i, [__m128i; 4]) =
            (line.as_mut_ptr().cast(), bytemuck::cast(*source));
        // SAFETY: `to` is a writable and aligned line, which nothing touches before the fence below.
        unsafe {
            _mm_stream_si128(to, a);
            _mm_stream_si128(to.add(1), b);
            _mm_stream_si128(to.add(2), c);
            _mm_stream_si128(to.add(3), d);
        }
    }
    // SAFETY: every x86-64 processor has the instruction. No release store orders those above.
    unsafe { _mm_sfence() };
}

#[cfg(not(target_arch = "x86_64"))]
fn stream(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

/// Which stores a writer uses for its next copy.
pub(super) struct StoreChoice {
    /// The sends since the trials began, unless the slots are too small for any.
    sends: Option<usize>,
    /// Those of the trial with cached stores, then those with streaming ones.
    times: [Duration; 2 * TRIAL],
    chosen: Stores,
}

impl StoreChoice {
    pub fn new(slot_bytes: usize) -> Self {
        Self {
            sends: (cfg!(target_arch = "x86_64") && slot_bytes >= SMALLEST_STREAMED).then_some(0),
            times: Default::default(),
            chosen: Stores::Cached,
        }
    }

    #[inline]
    pub fn is_streaming(&self) -> bool {
        match self.sends {
            Some(sends) if sends < 2 * TRIAL => sends >= TRIAL,
            _ => self.chosen == Stores::Streaming,
        }
    }

    /// The stores for a copy that starts now, and that time if the copy is a trial.
    #[inline]
    pub fn begin(&self) -> (Stores, Option<Instant>) {
        let stores = if self.is_streaming() {
            Stores::Streaming
        } else {
            Stores::Cached
        };
        (
            stores,
            self.sends
                .filter(|&sends| sends < 2 * TRIAL)
                .map(|_| Instant::now()),
        )
    }

    #[inline]
    pub fn end(&mut self, started: Option<Instant>) {
        self.record(started.map(|at| at.elapsed()));
    }

    #[inline]
    fn record(&mut self, trial: Option<Duration>) {
        let Some(sends) = self.sends else { return };
        self.sends = Some((sends + 1) % PERIOD);
        let Some(took) = trial else { return };
        self.times[sends] = took;
        if sends + 1 == 2 * TRIAL {
            // The least time, since an interruption only ever adds to one.
            let least = |first: usize| {
                self.times[first + 1..first + TRIAL]
                    .iter()
                    .min()
                    .copied()
                    .unwrap_or_default()
            };
            let streams = least(TRIAL).mul_f64(MARGIN) < least(0);
            self.chosen = if streams {
                Stores::Streaming
            } else {
                Stores::Cached
            };
        }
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

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn the_choice_follows_cores_that_move() {
        let mut choice = StoreChoice::new(SMALLEST_STREAMED);
        for (cached_micros, streams) in [(120, true), (50, false), (120, true)] {
            let mut streamed = 0;
            for _ in 0..PERIOD {
                let (stores, started) = choice.begin();
                let micros = if stores == Stores::Cached {
                    cached_micros
                } else {
                    40
                };
                choice.record(started.map(|_| Duration::from_micros(micros)));
                streamed += usize::from(stores == Stores::Streaming);
            }
            assert_eq!(streamed, if streams { PERIOD - TRIAL } else { TRIAL });
        }
    }
}
