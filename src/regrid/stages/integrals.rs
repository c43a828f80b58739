//! Area integrals over a block: exact ones for a budget, and those that `conserve` needs.

use crate::{
    grid::Grid,
    regrid::{
        simd::{LANES, Plane, vectorized},
        sum::ExactSum,
        tiles::patch::Patch,
    },
};

/// The values of a patch, which are NaN where they do not count, and the share of each cell for
/// which they hold, unless that is 1.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct Integrand<'i> {
    pub patch: &'i Patch,
    pub grid: &'i Grid,
    pub values: &'i [f64],
    pub shares: Option<&'i [f64]>,
}

impl Integrand<'_> {
    /// The area that each value holds for: 0 where it is NaN.
    fn areas<'a>(&self, areas: &'a mut Plane) -> &'a mut [f64] {
        let (areas, width) = (areas.resize(self.values.len()), self.patch.width());
        for ((at, out), (factor, measures)) in (0..)
            .step_by(width)
            .zip(areas.chunks_mut(width))
            .zip(self.patch.areas(self.grid))
        {
            let shares = self.shares.map(|shares| &shares[at..]);
            row_areas(out, &self.values[at..], (factor, measures), shares);
        }
        areas
    }

    /// Adds each cell's term exactly, so that the tiling does not matter.
    pub fn add_exactly(&self, sum: &mut ExactSum, scratch: &mut Plane) {
        let terms = self.areas(scratch);
        times_values(terms, self.values);
        sum.add_all(terms);
    }

    /// The integrals of the values, of their magnitudes and of 1. They are rounded, so the patch must
    /// not depend on the tiling.
    pub fn moments(&self, scratch: &mut Plane) -> [f64; 3] {
        moments(self.values, self.areas(scratch))
    }
}

vectorized! {
    fn row_areas(out: &mut [f64], values: &[f64], areas: (f64, &[f64]), shares: Option<&[f64]>) {
        let (factor, measures) = areas;
        let cells = out.iter_mut().zip(values).zip(measures);
        match shares {
            Some(shares) => for (((out, value), measure), share) in cells.zip(shares) {
                *out = if value.is_nan() { 0.0 } else { factor * measure * share };
            },
            None => for ((out, value), measure) in cells {
                *out = if value.is_nan() { 0.0 } else { factor * measure };
            },
        }
    }
}

vectorized! {
    fn times_values(areas: &mut [f64], values: &[f64]) {
        for (area, &value) in areas.iter_mut().zip(values) {
            *area = if *area == 0.0 { 0.0 } else { value * *area };
        }
    }
}

vectorized! {
    fn moments(simd; values: &[f64], areas: &[f64]) -> [f64; 3] {
        use fearless_simd::{f64x8, prelude::*};
        let zero = f64x8::splat(simd, 0.0);
        let ((values, last_values), (areas, last_areas)) = (values.as_chunks::<LANES>(), areas.as_chunks::<LANES>());
        let mut last = [[0.0; LANES]; 2];
        last[0][..last_values.len()].copy_from_slice(last_values);
        last[1][..last_areas.len()].copy_from_slice(last_areas);
        let mut sums = [zero; 3];
        for (values, areas) in [(values, areas), (&last[..1], &last[1..])] {
            for (&values, &areas) in values.iter().zip(areas) {
                let (values, areas) = (f64x8::simd_from(simd, values), f64x8::simd_from(simd, areas));
                let terms = areas.simd_eq(0.0).select(zero, values * areas);
                sums = [sums[0] + terms, sums[1] + terms.abs(), sums[2] + areas];
            }
        }
        let lanes: [[f64; LANES]; 3] = [sums[0].into(), sums[1].into(), sums[2].into()];
        lanes.map(|lanes| lanes.iter().sum())
    }
}

/// The sums of [`Integrand::moments`] over the blocks of a level.
#[derive(Clone, Default)]
pub(in crate::regrid) struct Moments([ExactSum; 3]);

impl Moments {
    pub fn add(&mut self, moments: [f64; 3]) {
        self.0
            .iter_mut()
            .zip(moments)
            .for_each(|(sum, term)| sum.add(term));
    }

    pub fn merge(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(sum, other)| sum.merge(other));
    }

    /// The correction that makes the integral `wanted`, if one can.
    pub fn correction(&self, wanted: f64) -> Option<Correction> {
        let [integral, magnitude, area] = self.0.each_ref().map(ExactSum::value);
        let (share, constant) = match magnitude {
            0.0 => (0.0, (wanted - integral) / area),
            _ => ((wanted - integral) / magnitude, 0.0),
        };
        (share + constant)
            .is_finite()
            .then_some(Correction { share, constant })
    }
}

/// What `conserve = "global"` adds to each value: a share of its magnitude, or else a constant.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct Correction {
    share: f64,
    constant: f64,
}

vectorized! {
    pub(in crate::regrid) fn correct(values: &mut [f64], correction: Correction) {
        for value in values {
            *value += correction.share * value.abs() + correction.constant;
        }
    }
}

vectorized! {
    /// Divides each value by the same one of `by`, where that is above 0.
    pub(in crate::regrid) fn divide(values: &mut [f64], by: &[f64]) {
        for (value, &by) in values.iter_mut().zip(by) {
            *value = if by > 0.0 { *value / by } else { *value };
        }
    }
}
