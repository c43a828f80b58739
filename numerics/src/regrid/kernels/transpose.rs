//! Turning four or eight rows into columns and back.
//!
//! A column is one vector. So a weight is applied to all rows at once, and no kernel needs a gather
//! instruction.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{f64x4, f64x8, prelude::*};

use crate::regrid::simd::{Float, LANES, prefetch, vectorized};

/// Scattered squares are prefetched so far ahead, since no earlier block has fetched those of the first.
const SQUARES_AHEAD: usize = 16;

/// One cell of each of so many rows.
pub(super) trait Column: bytemuck::Pod {
    const ROWS: usize;

    fn plus_times<S: Simd>(self, simd: S, other: Self, weight: f64) -> Self;
}

macro_rules! column {
    ($rows:literal, $vector:ident) => {
        impl Column for [f64; $rows] {
            const ROWS: usize = $rows;

            #[inline(always)]
            fn plus_times<S: Simd>(self, simd: S, other: Self, weight: f64) -> Self {
                ($vector::simd_from(simd, self) + $vector::simd_from(simd, other) * weight).into()
            }
        }
    };
}
column!(4, f64x4);
column!(8, f64x8);

/// Repeats a statement for each lane, which keeps a square in registers.
macro_rules! each_lane {
    ($lane:ident => $body:expr) => {
        each_lane!(@ $lane, $body, 0 1 2 3 4 5 6 7)
    };
    (@ $lane:ident, $body:expr, $($number:literal)*) => {
        $({
            let $lane: usize = $number;
            $body;
        })*
    };
}
pub(super) use each_lane;

/// A vector from each row, or their columns one after the other. Only the first [`Column::ROWS`] count.
type Square = [[f64; LANES]; LANES];

#[inline(always)]
fn transpose<S: Simd, C: Column, const TO_COLUMNS: bool>(simd: S, square: &Square) -> Square {
    let mut out = [[0.0; LANES]; LANES];
    // With vectors of four, quarters take a third of the shuffles, and fit the registers.
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(avx2) = simd.level() {
        let from = square.as_flattened().as_chunks::<4>().0;
        let to = out.as_flattened_mut().as_chunks_mut::<4>().0;
        each_lane!(@ quarter, if quarter < C::ROWS / 2 {
            let (down, across) = (quarter / 2, quarter % 2);
            let (in_rows, in_columns) = ([8 * down + across, 2], [C::ROWS * across + down, C::ROWS / 4]);
            let ([a, step], [b, stride]) = if TO_COLUMNS { (in_rows, in_columns) } else { (in_columns, in_rows) };
            let turned = transpose_quarter(avx2, [from[a], from[a + step], from[a + 2 * step], from[a + 3 * step]]);
            each_lane!(@ i, to[b + i * stride] = turned[i], 0 1 2 3);
        }, 0 1 2 3);
        return out;
    }
    let (mut vectors, half) = ([f64x8::splat(simd, 0.0); LANES], C::ROWS / 2);
    each_lane!(i => vectors[i] = square[i].simd_into(simd));
    for _ in 0..C::ROWS.ilog2() {
        let old = vectors;
        each_lane!(@ i, if i < half && TO_COLUMNS {
            (vectors[2 * i], vectors[2 * i + 1]) = simd.interleave_f64x8(old[i], old[i + half]);
        } else if i < half {
            (vectors[i], vectors[i + half]) = simd.deinterleave_f64x8(old[2 * i], old[2 * i + 1]);
        }, 0 1 2 3);
    }
    each_lane!(i => out[i] = vectors[i].into());
    out
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn transpose_quarter(_avx2: Avx2, rows: [[f64; 4]; 4]) -> [[f64; 4]; 4] {
        use std::arch::x86_64::*;
        let [a, b, c, d]: [__m256d; 4] = bytemuck::cast(rows);
        let even = [_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d)];
        let odd = [_mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)];
        bytemuck::cast([
            _mm256_permute2f128_pd::<0x20>(even[0], even[1]),
            _mm256_permute2f128_pd::<0x20>(odd[0], odd[1]),
            _mm256_permute2f128_pd::<0x31>(even[0], even[1]),
            _mm256_permute2f128_pd::<0x31>(odd[0], odd[1]),
        ])
    }
);

vectorized! {
    /// Fills the columns, whose number is a multiple of [`LANES`], from rows of one length. Each square
    /// comes from the cells from its start on, or else from those after the last square's.
    pub(super) fn to_columns<T: Float, C: Column>(
        simd; rows: [&[T]; LANES], starts: Option<&[u32]>, columns: &mut [C],
    ) {
        let (mut rows, len) = (rows, rows[0].len());
        each_lane!(i => rows[i] = &rows[i][..len]);
        for (number, out) in columns.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            if let Some(&later) = starts.and_then(|starts| starts.get(number + SQUARES_AHEAD)) {
                let last = (later as usize + LANES - 1) * size_of::<T>();
                each_lane!(i => if i < C::ROWS { prefetch(simd, rows[i].as_ptr().addr() + last) });
            }
            let at = starts.map_or(number * LANES, |starts| starts[number] as usize);
            let mut square = [[0.0; LANES]; LANES];
            each_lane!(i => if i < C::ROWS {
                let cells = rows[i][at..].first_chunk().expect("a square lies within the rows");
                square[i] = T::load(simd, cells).into();
            });
            let (square, out) = (transpose::<S, C, true>(simd, &square), cast_slice_mut(out));
            each_lane!(i => if i < C::ROWS { out[i] = square[i] });
        }
    }
}

vectorized! {
    /// Fills each row as far as it goes, apart from the squares that are unwanted. The number of columns is a
    /// multiple of [`LANES`].
    pub(super) fn to_rows<C: Column>(simd; columns: &[C], is_unwanted: &[bool], rows: [&mut [f64]; LANES]) {
        for (at, columns) in (0..).step_by(LANES).zip(columns.as_chunks::<LANES>().0) {
            if is_unwanted.get(at / LANES) == Some(&true) {
                continue;
            }
            let (mut square, vectors) = ([[0.0; LANES]; LANES], cast_slice(columns));
            each_lane!(i => if i < C::ROWS { square[i] = vectors[i] });
            let square = transpose::<S, C, false>(simd, &square);
            each_lane!(i => if i >= C::ROWS {
            } else if let Some(whole) = rows[i].get_mut(at..at + LANES) {
                whole.copy_from_slice(&square[i]);
            } else if at < rows[i].len() {
                store_end(square[i], &mut rows[i][at..]);
            });
        }
    }
}

#[cold]
#[inline(never)]
fn store_end(values: [f64; LANES], end: &mut [f64]) {
    end.copy_from_slice(&values[..end.len()]);
}
