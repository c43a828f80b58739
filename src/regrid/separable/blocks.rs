//! Blocks of eight by eight cells, in vectors.
//!
//! Both passes make eight sums at once, each of whole vectors, and then transpose them. The pass
//! along y so turns rows into columns, and the pass along x turns them back: neither needs a gather.

use fearless_simd::{Level, f32x8, f64x8, prelude::*};

use crate::{element::Element, regrid::weights::axis::Tap};

pub(in crate::regrid) const LANES: usize = 8;

/// One column of [`LANES`] rows.
pub(in crate::regrid) type Column = [f64; LANES];
pub(in crate::regrid) type Block<S> = [f64x8<S>; LANES];

/// One more term for each of eight sums.
pub(in crate::regrid) struct Step {
    pub index: [u32; LANES],
    pub weight: [f64; LANES],
}

impl Step {
    /// The steps of these sums. One that has run out of terms gets the weight 0, and the `spare`
    /// index, or else its last again.
    pub fn all(
        sums: [&[Tap]; LANES],
        place: impl Fn(usize) -> usize,
        spare: Option<usize>,
    ) -> impl Iterator<Item = Self> {
        let longest = sums.iter().map(|taps| taps.len()).max().unwrap_or(0);
        (0..longest).map(move |k| {
            let (mut index, mut weight) = ([0; LANES], [0.0; LANES]);
            for (lane, taps) in sums.iter().enumerate() {
                let (at, share) = match taps.get(k) {
                    Some(tap) => (tap.index, tap.weight),
                    None => (spare.unwrap_or_else(|| taps[taps.len() - 1].index), 0.0),
                };
                (index[lane], weight[lane]) = (place(at) as u32, share);
            }
            Self { index, weight }
        })
    }
}

/// The widest vectors that the processor has.
pub(in crate::regrid) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = crate::regrid::simd::NARROW.get() {
        return level;
    }
    Level::new()
}

/// Repeats a statement for each lane, which keeps a block in registers.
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
pub(in crate::regrid) use each_lane;

/// A type that the passes read and write in place.
pub(in crate::regrid) trait Float: Element {
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> f64x8<S>;
    fn narrow<S: Simd>(simd: S, values: f64x8<S>) -> [Self; LANES];
}

impl Float for f64 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &Column) -> f64x8<S> {
        (*values).simd_into(simd)
    }

    #[inline(always)]
    fn narrow<S: Simd>(_: S, values: f64x8<S>) -> Column {
        values.into()
    }
}

impl Float for f32 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f32; LANES]) -> f64x8<S> {
        let values = f32x8::simd_from(simd, *values);
        simd.widen_f32x16(values.combine(values)).0
    }

    #[inline(always)]
    fn narrow<S: Simd>(simd: S, values: f64x8<S>) -> [f32; LANES] {
        simd.narrow_f64x8(values, values).split().0.into()
    }
}

/// Writes as many of the values as `row` has room for from `at` on.
#[inline(always)]
pub(in crate::regrid) fn store<S: Simd, D: Float>(
    simd: S,
    values: f64x8<S>,
    row: &mut [D],
    at: usize,
) {
    let values = D::narrow(simd, values);
    if let Some(whole) = row.get_mut(at..at + LANES) {
        whole.copy_from_slice(&values);
    } else if at < row.len() {
        store_end(values, &mut row[at..]);
    }
}

#[cold]
#[inline(never)]
fn store_end<D: Copy>(values: [D; LANES], end: &mut [D]) {
    end.copy_from_slice(&values[..end.len()]);
}

#[inline(always)]
pub(in crate::regrid) fn transpose<S: Simd>(simd: S, mut block: Block<S>) -> Block<S> {
    #[cfg(target_arch = "x86_64")]
    if let Level::Avx2(avx2) = simd.level() {
        let mut columns = [[0.0; LANES]; LANES];
        each_lane!(i => columns[i] = block[i].into());
        let columns = transpose_in_quarters(avx2, columns);
        each_lane!(i => block[i] = columns[i].simd_into(simd));
        return block;
    }
    for _ in 0..3 {
        let before = block;
        for i in 0..LANES / 2 {
            (block[2 * i], block[2 * i + 1]) = simd.interleave_f64x8(before[i], before[i + 4]);
        }
    }
    block
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// With vectors of four, this takes a third of the shuffles.
    #[inline]
    fn transpose_in_quarters(_avx2: Avx2, block: [Column; LANES]) -> [Column; LANES] {
        use std::arch::x86_64::*;
        let rows: [[__m256d; 2]; LANES] = bytemuck::cast(block);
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

/// Stores eight rows as the first eight columns.
#[inline(always)]
pub(in crate::regrid) fn store_columns<S: Simd>(simd: S, rows: Block<S>, columns: &mut [Column]) {
    let (block, columns) = (transpose(simd, rows), &mut columns[..LANES]);
    each_lane!(i => columns[i] = block[i].into());
}
