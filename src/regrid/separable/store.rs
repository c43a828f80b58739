//! The last sum of a row, written straight into the caller's array.

use fearless_simd::{dispatch, f64x8, prelude::*};

use super::{
    blocks::{self, Float, LANES},
    prefetch,
};
use crate::regrid::simd::{MAX_FAST_MAGNITUDE, WeightedRows, column, cut, first, with_count};

/// How many bytes ahead of its stores a row fetches the caller's array.
const DISTANCE: usize = 8192;

impl WeightedRows<'_, f64> {
    /// Writes the sum of the terms.
    pub fn write<D: Float>(&self, out: &mut [D]) {
        with_count!(self.count, K => {
            let (rows, weights) = (first(self.rows), first(self.weights));
            dispatch!(blocks::level(), simd => write::<_, D, K>(simd, rows, weights, out))
        })
    }

    /// Writes the sum of the terms over that of `totals`, or `missing` where that is below `least`.
    /// False if a result may not fit the type.
    pub fn write_mean<D: Float>(
        &self,
        totals: &Self,
        least: f64,
        missing: D,
        out: &mut [D],
    ) -> bool {
        let limits = [least, missing.to_f64()];
        out.len() >= LANES
            && with_count!(self.count, K => {
                let (rows, weights) = ([first(self.rows), first(totals.rows)], first(self.weights));
                dispatch!(blocks::level(), simd => write_mean::<_, D, K>(simd, rows, weights, limits, out))
            })
    }
}

/// Repeats a statement for vectors that cover a row of at least [`LANES`]. The first and the last
/// overlap their neighbours, so that no other is stored across two cache lines.
macro_rules! each_vector {
    ($simd:ident, $at:ident in $out:expr => $body:block) => {
        let (last, size) = ($out.len() - LANES, size_of_val(&$out[0]));
        let (mut $at, mut next) = (0, LANES - $out.as_ptr().addr() / size % LANES);
        let ahead = prefetch::span($out).start + DISTANCE;
        while $at < last {
            prefetch::prefetch($simd, ahead + $at * size..ahead + $at * size + 1);
            $body($at, next) = (next, next + LANES);
        }
        $at = last;
        $body
    };
}

#[inline(always)]
fn sum<S: Simd, const K: usize>(
    simd: S,
    rows: &[&[f64]; K],
    weights: &[f64; K],
    at: usize,
) -> f64x8<S> {
    let mut sum = f64x8::from_slice(simd, &rows[0][at..at + LANES]) * weights[0];
    for k in 1..K {
        sum += f64x8::from_slice(simd, &rows[k][at..at + LANES]) * weights[k];
    }
    sum
}

#[inline(always)]
fn write<S: Simd, D: Float, const K: usize>(
    simd: S,
    rows: [&[f64]; K],
    weights: [f64; K],
    out: &mut [D],
) {
    let rows = cut(rows, out.len());
    if out.len() < LANES {
        for (i, out) in out.iter_mut().enumerate() {
            *out = D::cast_f64(column(-0.0, &rows, &weights, i));
        }
        return;
    }
    each_vector!(simd, at in out => {
        out[at..at + LANES].copy_from_slice(&D::narrow(simd, sum(simd, &rows, &weights, at)));
    });
}

#[inline(always)]
fn write_mean<S: Simd, D: Float, const K: usize>(
    simd: S,
    rows: [[&[f64]; K]; 2],
    weights: [f64; K],
    [least, missing]: [f64; 2],
    out: &mut [D],
) -> bool {
    let (sums, totals) = (cut(rows[0], out.len()), cut(rows[1], out.len()));
    let (missing, mut tame) = (f64x8::splat(simd, missing), S::splat_mask64x8(simd, true));
    each_vector!(simd, at in out => {
        let (mut mean, total) = (sum(simd, &sums, &weights, at), sum(simd, &totals, &weights, at));
        let present = total.simd_ge(least);
        // Away from the edges of gaps there is nothing to divide by.
        if (present & total.simd_ne(1.0)).any_true() {
            // Or the compiler would divide always, and select afterwards.
            std::hint::black_box(());
            mean /= total;
        }
        tame &= !present | mean.abs().simd_lt(MAX_FAST_MAGNITUDE);
        out[at..at + LANES].copy_from_slice(&D::narrow(simd, present.select(mean, missing)));
    });
    tame.all_true()
}
