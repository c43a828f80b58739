//! Fetching a block's output and the next block's source into the cache, a little at a time, while a kernel runs.
//!
//! A kernel works within the cache, so left to itself the processor would leave memory idle.

use std::ops::Range;

use fearless_simd::Simd;

const CACHE_LINE: usize = 64;

#[derive(Default)]
pub(in crate::regrid) struct Prefetcher {
    /// Addresses that are only ever prefetched. The last range goes first.
    waiting: Vec<Range<usize>>,
    now: Range<usize>,
    bytes_per_turn: usize,
}

impl Prefetcher {
    pub fn clear(&mut self) {
        self.waiting.clear();
        (self.now, self.bytes_per_turn) = (0..0, 0);
    }

    pub fn add(&mut self, bytes: &[u8]) {
        let Range { start, end } = bytes.as_ptr_range();
        let first_line = start.expose_provenance() & !(CACHE_LINE - 1);
        (self.waiting).push(first_line..end.expose_provenance().next_multiple_of(CACHE_LINE));
    }

    /// Paces what was added, so that it takes about so many turns.
    pub(super) fn spread_over(&mut self, turns: usize) {
        let bytes = self.now.len() + self.waiting.iter().map(Range::len).sum::<usize>();
        self.bytes_per_turn = bytes.div_ceil(turns.max(1)).next_multiple_of(CACHE_LINE);
    }

    #[inline(always)]
    pub(super) fn turn<S: Simd>(&mut self, simd: S) {
        let mut left = self.bytes_per_turn;
        while self.now.end - self.now.start < left {
            left -= self.now.end - self.now.start;
            prefetch(simd, self.now.clone());
            let Some(next) = self.waiting.pop() else {
                return self.clear();
            };
            self.now = next;
        }
        prefetch(simd, self.now.start..self.now.start + left);
        self.now.start += left;
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch<S: Simd>(simd: S, addresses: Range<usize>) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

    fearless_simd::kernel!(
        #[inline]
        fn lines(_sse: Sse2, addresses: Range<usize>) {
            let mut at = addresses.start;
            while at < addresses.end {
                _mm_prefetch::<_MM_HINT_T1>(std::ptr::with_exposed_provenance(at));
                at += CACHE_LINE;
            }
        }
    );
    if let Some(sse) = simd.level().as_sse2() {
        lines(sse, addresses);
    }
}

/// Stable Rust has no prefetch for other processors.
#[cfg(not(target_arch = "x86_64"))]
fn prefetch<S: Simd>(_: S, _: Range<usize>) {}
