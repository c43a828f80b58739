//! Turning eight rows into columns and back.
//!
//! A column of eight rows is one vector. So a weight is applied to all eight at once, and no kernel
//! needs a gather instruction.

use fearless_simd::{f64x8, prelude::*};

use crate::regrid::simd::{LANES, vectorized};

/// One column of [`LANES`] rows.
pub(super) type Column = [f64; LANES];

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

#[inline(always)]
pub(super) fn transpose<S: Simd>(simd: S, square: [Column; LANES]) -> [Column; LANES] {
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(avx2) = simd.level() {
        return transpose_in_quarters(avx2, square);
    }
    let (mut vectors, mut turned) = ([f64x8::splat(simd, 0.0); LANES], square);
    each_lane!(i => vectors[i] = square[i].simd_into(simd));
    for _ in 0..3 {
        let before = vectors;
        for i in 0..LANES / 2 {
            (vectors[2 * i], vectors[2 * i + 1]) = simd.interleave_f64x8(before[i], before[i + 4]);
        }
    }
    each_lane!(i => turned[i] = vectors[i].into());
    turned
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// With vectors of four, this takes a third of the shuffles.
    #[inline]
    fn transpose_in_quarters(_avx2: Avx2, square: [Column; LANES]) -> [Column; LANES] {
        use std::arch::x86_64::*;
        let rows: [[__m256d; 2]; LANES] = bytemuck::cast(square);
        let mut columns = rows;
        for (down, across) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let [a, b, c, d] = [0, 1, 2, 3].map(|i| rows[4 * down + i][across]);
            let even = [_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d)];
            let odd = [_mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)];
            for (i, [left, right]) in [even, odd].into_iter().enumerate() {
                columns[4 * across + i][down] = _mm256_permute2f128_pd::<0x20>(left, right);
                columns[4 * across + i + 2][down] = _mm256_permute2f128_pd::<0x31>(left, right);
            }
        }
        bytemuck::cast(columns)
    }
);

vectorized! {
    /// Fills the columns, whose number is a multiple of [`LANES`], from rows that are as long.
    pub(super) fn to_columns(simd; rows: [&[f64]; LANES], columns: &mut [Column]) {
        let squares = columns.as_chunks_mut::<LANES>().0;
        let mut vectors: [&[Column]; LANES] = [&[]; LANES];
        each_lane!(i => vectors[i] = &rows[i].as_chunks().0[..squares.len()]);
        for (at, out) in squares.iter_mut().enumerate() {
            let mut square = [[0.0; LANES]; LANES];
            each_lane!(i => square[i] = vectors[i][at]);
            *out = transpose(simd, square);
        }
    }
}

vectorized! {
    /// Fills each row as far as it goes. The number of columns is a multiple of [`LANES`].
    pub(super) fn to_rows(simd; columns: &[Column], rows: [&mut [f64]; LANES]) {
        for (at, square) in (0..).step_by(LANES).zip(columns.as_chunks().0) {
            let square = transpose(simd, *square);
            each_lane!(i => if let Some(whole) = rows[i].get_mut(at..at + LANES) {
                whole.copy_from_slice(&square[i]);
            } else if at < rows[i].len() {
                store_end(square[i], &mut rows[i][at..]);
            });
        }
    }
}

#[cold]
#[inline(never)]
fn store_end(values: Column, end: &mut [f64]) {
    end.copy_from_slice(&values[..end.len()]);
}
