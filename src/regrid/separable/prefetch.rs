//! Fetching the next rows into the cache, a little at a time, while the kernel works on these.
//!
//! The processor does not foresee several streams within one page, and left to itself it would
//! leave memory idle during the pass along x.

use std::ops::Range;

use fearless_simd::Simd;

const CACHE_LINE: usize = 64;

/// Addresses that are only ever prefetched.
pub(in crate::regrid) type Span = Range<usize>;

pub(in crate::regrid) fn span<T>(values: &[T]) -> Span {
    let Range { start, end } = values.as_ptr_range();
    start.expose_provenance()..end.expose_provenance()
}

#[derive(Default)]
pub(in crate::regrid) struct Prefetcher {
    now: Span,
    then: Span,
    lines_per_turn: usize,
}

impl Prefetcher {
    /// Fetches both spans in about so many turns.
    pub fn new([now, then]: [Span; 2], turns: usize) -> Self {
        Self {
            lines_per_turn: (now.len() + then.len()).div_ceil(CACHE_LINE * turns.max(1)),
            now,
            then,
        }
    }

    #[inline(always)]
    pub fn turn<S: Simd>(&mut self, simd: S) {
        if self.now.is_empty() {
            self.now = std::mem::take(&mut self.then);
        }
        let start = self.now.start;
        self.now.start = self.now.end.min(start + self.lines_per_turn * CACHE_LINE);
        prefetch(simd, start..self.now.start);
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(in crate::regrid) fn prefetch<S: Simd>(simd: S, span: Span) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

    fearless_simd::kernel!(
        #[inline]
        fn lines(_sse: Sse2, span: Span) {
            let mut at = span.start;
            while at < span.end {
                _mm_prefetch::<_MM_HINT_T1>(std::ptr::with_exposed_provenance(at));
                at += CACHE_LINE;
            }
        }
    );
    if let Some(sse) = simd.level().as_sse2() {
        lines(sse, span);
    }
}

/// Stable Rust has no prefetch for other processors.
#[cfg(not(target_arch = "x86_64"))]
pub(in crate::regrid) fn prefetch<S: Simd>(_: S, _: Span) {}
