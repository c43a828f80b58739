//! The pass along x, from columns of [`LANES`] rows back to rows.

use fearless_simd::{dispatch, f64x8, prelude::*};

use super::{
    blocks::{self, Column, Float, LANES, Step, each_lane},
    prefetch::Prefetcher,
};
use crate::regrid::weights::axis::Weights;

/// The column after the last. Its product with the weight 0 changes no bit of a sum.
pub(in crate::regrid) const SPARE: Column = [-0.0; LANES];

/// The weights along x, for [`LANES`] targets at a time.
pub(in crate::regrid) struct PassX {
    steps: Vec<Step>,
    /// The number of steps for each block of targets.
    counts: Vec<usize>,
}

impl PassX {
    /// The taps are places in a line of this width.
    pub fn new(weights: &Weights, width: usize) -> Self {
        let (mut steps, mut counts) = (Vec::new(), Vec::new());
        for first in (0..weights.len()).step_by(LANES) {
            let sums = std::array::from_fn(|i| weights.of((first + i).min(weights.len() - 1)));
            let before = steps.len();
            steps.extend(Step::all(sums, |place| place, Some(width)));
            counts.push(steps.len() - before);
        }
        Self { steps, counts }
    }

    /// Makes the target's rows from the source's columns and [`SPARE`]. An empty row is left out.
    pub fn blend<D: Float>(
        &self,
        columns: &[Column],
        rows: [&mut [D]; LANES],
        ahead: &mut Prefetcher,
    ) {
        dispatch!(blocks::level(), simd => self.blend_with(simd, columns, rows, ahead));
    }

    #[inline(always)]
    fn blend_with<S: Simd, D: Float>(
        &self,
        simd: S,
        columns: &[Column],
        rows: [&mut [D]; LANES],
        ahead: &mut Prefetcher,
    ) {
        let mut rest = &self.steps[..];
        for (block, &count) in self.counts.iter().enumerate() {
            ahead.turn(simd);
            let steps;
            (steps, rest) = rest.split_at(count);
            let mut sums = [f64x8::splat(simd, -0.0); LANES];
            for step in steps {
                each_lane!(i => {
                    let column = f64x8::simd_from(simd, columns[step.index[i] as usize]);
                    sums[i] += column * step.weight[i];
                });
            }
            let sums = blocks::transpose(simd, sums);
            each_lane!(i => blocks::store(simd, sums[i], rows[i], block * LANES));
        }
    }
}
