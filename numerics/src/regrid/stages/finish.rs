//! From a target cell's sums to its value and its coverage.

use crate::{
    grid::COINCIDE,
    regrid::{options::RegridOptions, simd::vectorized},
};

/// The options that decide a cell's value.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct Formula {
    pub whole_cell: bool,
    /// What an unmasked cell without data gets.
    pub nothing: f64,
    pub min_coverage: f64,
    pub scale: f64,
    pub offset: f64,
}

impl Formula {
    pub fn new(options: &RegridOptions) -> Self {
        Self {
            whole_cell: options.whole_cell() && !options.bare,
            nothing: if options.is_runoff() { 0.0 } else { f64::NAN },
            min_coverage: options.min_coverage * (1.0 - COINCIDE),
            scale: options.scale.unwrap_or(1.0),
            // Adding -0 changes no bit.
            offset: options
                .offset
                .filter(|&offset| offset != 0.0)
                .unwrap_or(-0.0),
        }
    }

    pub fn unscaled(self) -> Self {
        Self {
            scale: 1.0,
            offset: -0.0,
            ..self
        }
    }

    /// The value of a cell, or NaN. `valid` is the share of its weights that lies on valid cells,
    /// `weight` the same times their fractions, and `cover` the share that the source grid covers.
    #[inline(always)]
    pub fn value(&self, sum: f64, weight: f64, valid: f64, cover: f64) -> f64 {
        let coverage = weight * cover;
        let (value, present) = if self.whole_cell {
            (
                sum * cover * self.scale + self.offset * coverage,
                valid * cover,
            )
        } else {
            (sum / weight * self.scale + self.offset, coverage)
        };
        if (present > 0.0) & (coverage >= self.min_coverage) {
            value
        } else {
            self.nothing
        }
    }

    /// [`Formula::value`] for each of the sums. The cover is the cell's times the level's.
    pub fn apply(
        self,
        sums: &mut [f64],
        [weights, valid]: [&[f64]; 2],
        cover: (Option<&[f64]>, f64),
    ) {
        apply(self, sums, weights, valid, cover.0, cover.1);
    }

    /// Applies the scale and the offset to means.
    pub fn rescale(self, means: &mut [f64]) {
        if (self.scale, self.offset) != (1.0, 0.0) {
            rescale(means, self.scale, self.offset);
        }
    }
}

vectorized! {
    fn apply(
        formula: Formula, sums: &mut [f64], weights: &[f64], valid: &[f64], cover: Option<&[f64]>,
        level_cover: f64,
    ) {
        let cells = sums.iter_mut().zip(weights.iter().zip(valid));
        match cover {
            Some(cover) => for ((sum, (&weight, &valid)), cover) in cells.zip(cover) {
                *sum = formula.value(*sum, weight, valid, cover * level_cover);
            },
            None if formula.whole_cell => for (sum, (&weight, &valid)) in cells {
                *sum = formula.value(*sum, weight, valid, level_cover);
            },
            None => for (sum, (&weight, &valid)) in cells {
                *sum = formula.value(*sum, weight, valid, level_cover);
            },
        }
    }
}

vectorized! {
    fn rescale(values: &mut [f64], scale: f64, offset: f64) {
        values.iter_mut().for_each(|value| *value = *value * scale + offset);
    }
}

vectorized! {
    /// Turns weights into coverage.
    pub(in crate::regrid) fn times_cover(weights: &mut [f64], cover: Option<&[f64]>, level_cover: f64) {
        match cover {
            Some(cover) => for (weight, cover) in weights.iter_mut().zip(cover) {
                *weight *= cover * level_cover;
            },
            None if level_cover == 1.0 => (),
            None => weights.iter_mut().for_each(|weight| *weight *= level_cover),
        }
    }
}
