//! The inner loop of the pass along y, over the columns that come from one part.

use std::ops::Range;

use fearless_simd::{dispatch, f64x8, prelude::*, u64x8};

use super::{
    blocks::{self, Block, Column, Float, LANES, Step, each_lane},
    prefetch::Prefetcher,
};
use crate::regrid::simd::MAX_FAST_MAGNITUDE;

/// Eight open cells of a mask.
const OPEN: u64 = u64::from_le_bytes([1; LANES]);

/// The weights of the valid terms. They are all 1, and not written, until a gap is found.
pub(in crate::regrid) struct Weights<'w> {
    pub columns: &'w mut [Column],
    pub written: bool,
}

pub(in crate::regrid) struct Stretch<'s> {
    /// Their indices are offsets in the part's data.
    pub steps: &'s [Step],
    /// With the same steps, as offsets in the mask.
    pub mask: Option<(&'s [bool], &'s [Step])>,
    pub sentinel: Option<f64>,
    /// The columns in a line: at least [`LANES`].
    pub places: Range<usize>,
}

impl Stretch<'_> {
    /// Sums the valid cells, and their weights. False if a sum is huge or not a number.
    pub fn sum<T: Float>(
        &self,
        cells: &[T],
        (values, weights): (&mut [Column], &mut Weights),
        ahead: &mut Prefetcher,
    ) -> bool {
        dispatch!(blocks::level(), simd => self.sum_with(simd, cells, values, weights, ahead))
    }

    #[inline(always)]
    fn sum_with<S: Simd, T: Float>(
        &self,
        simd: S,
        cells: &[T],
        values: &mut [Column],
        weights: &mut Weights,
        ahead: &mut Prefetcher,
    ) -> bool {
        let (len, mut gaps) = (self.places.len(), false);
        let sentinel = self.sentinel.map(|value| T::cast_f64(value).to_f64());
        for block in 0..len.div_ceil(LANES) {
            ahead.turn(simd);
            // The last block overlaps the one before.
            let x = (block * LANES).min(len - LANES);
            let (cells, place) = (&cells[x..], self.places.start + x);
            // Gaps come in runs, so after one the quick way is not tried.
            if !gaps && self.is_unmarked(simd, cells, x, sentinel) {
                let sums = self.all(simd, cells);
                if is_tame(sums) {
                    blocks::store_columns(simd, sums, &mut values[place..]);
                    continue;
                }
            }
            let (sums, shares) = self.valid(simd, cells, x, sentinel.unwrap_or(f64::NAN));
            if !is_tame(sums) {
                return false;
            }
            blocks::store_columns(simd, sums, &mut values[place..]);
            let mut least = shares[0];
            each_lane!(i => least = least.min(shares[i]));
            gaps = least.simd_lt(1.0).any_true();
            if gaps {
                if !std::mem::replace(&mut weights.written, true) {
                    weights.columns.as_flattened_mut().fill(1.0);
                }
                blocks::store_columns(simd, shares, &mut weights.columns[place..]);
            }
        }
        true
    }

    /// Whether neither the mask nor the sentinel makes a gap in a block.
    #[inline(always)]
    fn is_unmarked<S: Simd, T: Float>(
        &self,
        simd: S,
        cells: &[T],
        x: usize,
        sentinel: Option<f64>,
    ) -> bool {
        let mut open = OPEN;
        if let Some((mask, steps)) = self.mask {
            for step in steps {
                each_lane!(i => open &= word(&mask[x..], step.index[i]));
            }
        }
        let Some(sentinel) = sentinel else {
            return open == OPEN;
        };
        let mut found = S::splat_mask64x8(simd, false);
        for step in self.steps {
            each_lane!(i => found |= T::load(simd, eight(cells, step.index[i])).simd_eq(sentinel));
        }
        open == OPEN && found.all_false()
    }

    #[inline(always)]
    fn all<S: Simd, T: Float>(&self, simd: S, cells: &[T]) -> Block<S> {
        let mut sums = [f64x8::splat(simd, -0.0); LANES];
        for step in self.steps {
            each_lane!(i => sums[i] += T::load(simd, eight(cells, step.index[i])) * step.weight[i]);
        }
        sums
    }

    #[inline(always)]
    fn valid<S: Simd, T: Float>(
        &self,
        simd: S,
        cells: &[T],
        x: usize,
        sentinel: f64,
    ) -> (Block<S>, Block<S>) {
        let zero = f64x8::splat(simd, 0.0);
        let bytes: [u64; LANES] = std::array::from_fn(|i| 1 << (8 * i));
        let bytes = u64x8::simd_from(simd, bytes);
        let (mut sums, mut shares) = ([-zero; LANES], [zero; LANES]);
        for (k, step) in self.steps.iter().enumerate() {
            each_lane!(i => {
                let values = T::load(simd, eight(cells, step.index[i]));
                let mut valid = values.simd_eq(values) & values.simd_ne(sentinel);
                if let Some((mask, steps)) = self.mask {
                    valid &= (bytes & word(&mask[x..], steps[k].index[i])).simd_eq(bytes);
                }
                let weight = f64x8::splat(simd, step.weight[i]);
                sums[i] += valid.select(values, zero) * weight;
                shares[i] += valid.select(weight, zero);
            });
        }
        (sums, shares)
    }
}

#[inline(always)]
fn is_tame<S: Simd>(sums: Block<S>) -> bool {
    let mut squares = [sums[0] * sums[0], sums[1] * sums[1]];
    for i in 2..LANES {
        squares[i % 2] = sums[i].mul_add(sums[i], squares[i % 2]);
    }
    (squares[0] + squares[1])
        .simd_lt(MAX_FAST_MAGNITUDE * MAX_FAST_MAGNITUDE)
        .all_true()
}

#[inline(always)]
fn eight<T>(cells: &[T], from: u32) -> &[T; LANES] {
    let cells = &cells[from as usize..from as usize + LANES];
    cells.try_into().expect("the length is right")
}

#[inline(always)]
fn word(mask: &[bool], from: u32) -> u64 {
    u64::from_le_bytes(*eight(bytemuck::cast_slice(mask), from))
}
