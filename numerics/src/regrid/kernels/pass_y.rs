//! The separable kernel's pass along y: weighted sums of whole rows.

use fearless_simd::{f64x8, prelude::*};

use super::{
    prefetch::Prefetcher,
    transpose::{Column, each_lane, transpose},
};
use crate::regrid::{
    simd::{Float, LANES, SLACK, vectorized},
    tiles::bits::inside,
    weights::axis::{Tap, Weights},
};

/// The columns that are summed at a time.
pub(super) const STRIP: usize = SLACK;
const VECTORS: usize = STRIP / LANES;

/// The rows of a block's source, one after the other. A tap's index is where its row starts.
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

/// The weighted sum of [`STRIP`] columns from `at` on.
#[inline(always)]
fn sum_strip<S: Simd, T: Float>(
    simd: S,
    rows: SourceRows<T>,
    at: usize,
    taps: &[Tap],
) -> [Column; VECTORS] {
    let zero = f64x8::splat(simd, 0.0);
    let mut sums = [zero; VECTORS];
    macro_rules! strip {
        ($values:ident, $tap:ident) => {
            $values[at + $tap.index..at + $tap.index + STRIP]
                .as_chunks::<LANES>()
                .0
        };
    }
    match rows {
        SourceRows::Whole(values) => {
            for tap in taps {
                let strip = strip!(values, tap);
                for i in 0..VECTORS {
                    sums[i] += T::load(simd, &strip[i]) * tap.weight;
                }
            }
        }
        SourceRows::Within(values, set) => {
            for tap in taps {
                let (strip, members) = (strip!(values, tap), members(set, at + tap.index));
                for i in 0..VECTORS {
                    sums[i] += inside(simd, members[i], T::load(simd, &strip[i]) * tap.weight);
                }
            }
        }
        SourceRows::Ones(set) => {
            for tap in taps {
                let (weight, members) =
                    (f64x8::splat(simd, tap.weight), members(set, at + tap.index));
                for i in 0..VECTORS {
                    sums[i] += inside(simd, members[i], weight);
                }
            }
        }
    }
    [
        sums[0].into(),
        sums[1].into(),
        sums[2].into(),
        sums[3].into(),
    ]
}

vectorized! {
    /// Makes [`LANES`] target rows, and leaves them transposed. There are at least [`STRIP`] columns.
    pub(super) fn sum_into_columns<T: Float>(
        simd; rows: SourceRows<T>, taps: [&[Tap]; LANES], columns: &mut [Column], ahead: &mut Prefetcher,
    ) {
        #[repr(align(64))]
        struct Aligned([[Column; VECTORS]; LANES]);
        let Aligned(strips) = &mut Aligned([[[0.0; LANES]; VECTORS]; LANES]);
        for strip in 0..columns.len().div_ceil(STRIP) {
            // The last strip overlaps the one before.
            let at = (strip * STRIP).min(columns.len() - STRIP);
            for (strip, taps) in strips.iter_mut().zip(&taps) {
                ahead.turn(simd);
                *strip = sum_strip(simd, rows, at, taps);
            }
            for (i, out) in columns[at..at + STRIP].as_chunks_mut().0.iter_mut().enumerate() {
                let mut square = [&strips[0][i]; LANES];
                each_lane!(lane => square[lane] = &strips[lane][i]);
                transpose(simd, square, out);
            }
        }
    }
}

vectorized! {
    /// Makes all target rows.
    pub(super) fn sum_into_rows(simd; rows: &[f64], y: &Weights, out: &mut [f64], ahead: &mut Prefetcher) {
        let (width, rows) = (out.len() / y.len(), SourceRows::Whole(rows));
        for (row, out) in out.chunks_mut(width).enumerate() {
            let taps = y.of(row);
            let Some(last) = width.checked_sub(STRIP) else {
                out.copy_from_slice(&sum_strip(simd, rows, 0, taps).as_flattened()[..width]);
                continue;
            };
            // The first and the last strip overlap their neighbours, so that no other is stored
            // across cache lines.
            let (mut at, mut next) = (0, STRIP - out.as_ptr().addr() / size_of::<f64>() % LANES);
            loop {
                ahead.turn(simd);
                out[at..at + STRIP].copy_from_slice(sum_strip(simd, rows, at, taps).as_flattened());
                if at == last {
                    break;
                }
                (at, next) = (next.min(last), next + STRIP);
            }
        }
    }
}
