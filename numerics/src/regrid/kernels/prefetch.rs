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

/// Some turns of a [`Prefetcher`], for a loop in which each may cost only two instructions.
pub(super) struct Turns {
    address: usize,
    stride: usize,
}

impl Prefetcher {
    pub fn clear(&mut self) {
        self.waiting.clear();
        (self.now, self.bytes_per_turn) = (0..0, 0);
    }

    pub fn add(&mut self, bytes: &[u8]) {
        let Range { start, end } = bytes.as_ptr_range();
        let first_line = start.expose_provenance() & !(CACHE_LINE - 1);
        (self.waiting).push(first_line..end.expose_provenance());
    }

    /// Paces what was added, so that it takes about so many turns.
    pub(super) fn spread_over(&mut self, turns: usize) {
        let lines = |range: &Range<usize>| range.len().next_multiple_of(CACHE_LINE);
        let bytes = self.now.len() + self.waiting.iter().map(lines).sum::<usize>();
        self.bytes_per_turn = bytes.div_ceil(turns.max(1));
    }

    /// Fetches lines until the rest of so many turns' bytes is within one range, and at most a line a turn.
    /// Gives about the bytes that this leaves to each turn.
    #[inline(never)]
    fn fetch_excess<S: Simd>(&mut self, simd: S, count: usize) -> usize {
        let mut bytes = self.bytes_per_turn * count;
        while bytes > self.now.len() {
            (self.now.clone().step_by(CACHE_LINE)).for_each(|address| prefetch(simd, address));
            bytes = bytes.saturating_sub(self.now.len().next_multiple_of(CACHE_LINE));
            let Some(next) = self.waiting.pop() else {
                self.clear();
                return 0;
            };
            self.now = next;
        }
        let stride = (bytes as u32).checked_div(count as u32).unwrap_or(0) as usize;
        let stride = stride.min(CACHE_LINE);
        for _ in 0..(bytes - stride * count) / CACHE_LINE {
            prefetch(simd, self.now.start);
            self.now.start += CACHE_LINE;
        }
        stride
    }

    /// Hands out so many turns. Each fetches at most a line, and all from one range, so what does not fit
    /// that is fetched now.
    #[inline(always)]
    pub(super) fn turns<S: Simd>(&mut self, simd: S, count: usize) -> Turns {
        let mut stride = self.bytes_per_turn;
        if stride > CACHE_LINE || stride * count > self.now.len() {
            stride = self.fetch_excess(simd, count);
        }
        let address = self.now.start;
        self.now.start += stride * count;
        // A prefetch of an address that is not mapped takes a walk through the page tables.
        let address = if stride > 0 {
            address
        } else {
            std::ptr::from_ref(self).expose_provenance()
        };
        Turns { address, stride }
    }
}

impl Turns {
    #[inline(always)]
    pub fn take<S: Simd>(&mut self, simd: S, count: usize) {
        for _ in 0..count {
            prefetch(simd, self.address);
            self.address += self.stride;
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch<S: Simd>(simd: S, address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

    fearless_simd::kernel!(
        #[inline]
        fn line(_sse: Sse2, address: usize) {
            _mm_prefetch::<_MM_HINT_T0>(std::ptr::with_exposed_provenance(address));
        }
    );
    if let Some(sse) = simd.level().as_sse2() {
        line(sse, address);
    }
}

/// Stable Rust has no prefetch for other processors.
#[cfg(not(target_arch = "x86_64"))]
fn prefetch<S: Simd>(_: S, _: usize) {}
