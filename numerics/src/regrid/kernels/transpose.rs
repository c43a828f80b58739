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

/// Half a [`Column`], or four cells of a row.
type Half = [f64; LANES / 2];

#[inline(always)]
fn transpose<S: Simd>(simd: S, square: [&Column; LANES], out: &mut [Column; LANES]) {
    // With vectors of four, quarters take a third of the shuffles, and fit the registers.
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(_) = simd.level() {
        for (down, across) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
            let half = |row: usize| square[4 * down + row].as_chunks().0[across];
            let quarter = transpose_quarter(simd, [half(0), half(1), half(2), half(3)]);
            for column in 0..4 {
                out[4 * across + column].as_chunks_mut().0[down] = quarter[column];
            }
        }
        return;
    }
    let mut vectors = [f64x8::splat(simd, 0.0); LANES];
    each_lane!(i => vectors[i] = (*square[i]).simd_into(simd));
    for _ in 0..3 {
        let before = vectors;
        for i in 0..LANES / 2 {
            (vectors[2 * i], vectors[2 * i + 1]) = simd.interleave_f64x8(before[i], before[i + 4]);
        }
    }
    each_lane!(i => out[i] = vectors[i].into());
}

#[inline(always)]
fn transpose_quarter<S: Simd>(simd: S, rows: [Half; 4]) -> [Half; 4] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return transpose_in_registers(avx2, rows);
    }
    let _ = simd;
    let column = |i: usize| [rows[0][i], rows[1][i], rows[2][i], rows[3][i]];
    [column(0), column(1), column(2), column(3)]
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn transpose_in_registers(_avx2: Avx2, rows: [Half; 4]) -> [Half; 4] {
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
    /// Fills the columns, whose number is a multiple of [`LANES`], from rows that are as long.
    pub(super) fn to_columns(simd; rows: [&[f64]; LANES], columns: &mut [Column]) {
        let squares = columns.as_chunks_mut::<LANES>().0;
        let mut vectors: [&[Column]; LANES] = [&[]; LANES];
        each_lane!(i => vectors[i] = &rows[i].as_chunks().0[..squares.len()]);
        for (at, out) in squares.iter_mut().enumerate() {
            let mut square = [&vectors[0][at]; LANES];
            each_lane!(i => square[i] = &vectors[i][at]);
            transpose(simd, square, out);
        }
    }
}

vectorized! {
    /// Fills each row as far as it goes. The number of columns is a multiple of [`LANES`].
    pub(super) fn to_rows(simd; columns: &[Column], rows: [&mut [f64]; LANES]) {
        for (at, [a, b, c, d, e, f, g, h]) in (0..).step_by(LANES).zip(columns.as_chunks().0) {
            let mut square = [[0.0; LANES]; LANES];
            transpose(simd, [a, b, c, d, e, f, g, h], &mut square);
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
