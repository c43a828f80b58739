//! The separable kernel's pass along y: weighted sums of whole rows, with the gaps left out.

use fearless_simd::{f64x8, prelude::*};

use super::prefetch::Prefetcher;
use crate::regrid::{
    simd::{Float, LANES, SLACK},
    tiles::bits::inside,
    weights::axis::Tap,
};

/// The columns that are summed at a time.
pub(super) const STRIP: usize = SLACK;
const VECTORS: usize = STRIP / LANES;
/// The turns that each tap of each strip gives to the prefetcher.
pub(super) const TURNS: usize = 2;

/// The rows of a block's source, one after the other.
#[derive(Clone, Copy)]
pub(in crate::regrid) enum SourceRows<'r, T> {
    Whole(&'r [T]),
    /// The cells outside a set count as 0.
    Within(&'r [T], &'r [u8]),
    /// The cells of a set count as 1, and the others as 0.
    Ones(&'r [u8]),
}

/// The members of a set among [`STRIP`] cells from `at` on, a byte for each vector.
#[inline(always)]
fn members(set: &[u8], at: usize) -> [u8; VECTORS] {
    let first = at / 8;
    let word = match set.get(first..first + 8) {
        Some(bytes) => u64::from_le_bytes(bytes.try_into().expect("there are eight")),
        None => last_word(&set[first..]),
    };
    ((word >> (at % 8)) as u32).to_le_bytes()
}

#[cold]
fn last_word(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[inline(always)]
fn strip<T>(values: &[T], at: usize) -> &[[T; LANES]] {
    values[at..][..STRIP].as_chunks().0
}

/// Makes `line` the weighted sum of rows. A tap's index is where its row starts. The line has at least
/// [`STRIP`] columns.
#[inline(always)]
pub(super) fn sum_rows<S: Simd, T: Float>(
    simd: S,
    rows: SourceRows<T>,
    taps: &[Tap],
    line: &mut [f64],
    ahead: &mut Prefetcher,
) {
    let mut turns = ahead.turns(simd, taps.len() * line.len().div_ceil(STRIP) * TURNS);
    // The choice among the kinds of rows stays outside the loops.
    macro_rules! sum_strips {
        (|$at:ident, $weight:ident| $(let $name:pat = $value:expr;)* $(if $is_land:expr;)? |$vector:ident| $term:expr) => {
            for number in 0..line.len().div_ceil(STRIP) {
                // The last strip overlaps the one before.
                let column = (number * STRIP).min(line.len() - STRIP);
                let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
                for tap in taps {
                    turns.take(simd, TURNS);
                    let ($at, $weight) = (tap.index + column, f64x8::splat(simd, tap.weight));
                    $(let $name = $value;)*
                    $(if $is_land { continue; })?
                    for $vector in 0..VECTORS {
                        sums[$vector] += $term;
                    }
                }
                let out = line[column..][..STRIP].as_chunks_mut().0;
                for vector in 0..VECTORS {
                    out[vector] = sums[vector].into();
                }
            }
        };
    }
    match rows {
        SourceRows::Whole(values) => sum_strips!(|at, weight|
            let values = strip(values, at);
            |i| T::load(simd, &values[i]) * weight
        ),
        SourceRows::Within(values, set) => sum_strips!(|at, weight|
            let values = strip(values, at);
            let members = members(set, at);
            if members == [0; VECTORS];
            |i| inside(simd, members[i], T::load(simd, &values[i]) * weight)
        ),
        SourceRows::Ones(set) => sum_strips!(|at, weight|
            let members = members(set, at);
            |i| inside(simd, members[i], weight)
        ),
    }
}
