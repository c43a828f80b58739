//! Area integrals over a block: exact ones for a budget, and those that `conserve` needs.

use fearless_simd::{f64x8, prelude::*};

use crate::{
    grid::Grid,
    regrid::{
        simd::{Float, LANES, Plane, vectorized},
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

/// One row of an integrand. A cell's area is `factor` times its measure.
#[derive(Clone, Copy)]
struct IntegrandRow<'r> {
    values: &'r [f64],
    factor: f64,
    measures: &'r [f64],
    shares: Option<&'r [f64]>,
}

impl Integrand<'_> {
    fn rows(&self) -> impl Iterator<Item = IntegrandRow<'_>> {
        let (width, areas) = (self.patch.width(), self.patch.areas(self.grid));
        areas
            .enumerate()
            .map(move |(j, (factor, measures))| IntegrandRow {
                values: &self.values[j * width..][..width],
                factor,
                measures,
                shares: self.shares.map(|shares| &shares[j * width..][..width]),
            })
    }

    /// Adds each cell's term exactly, so that the tiling does not matter.
    pub fn add_exactly(&self, sum: &mut ExactSum, scratch: &mut Plane) {
        let all = scratch.resize(self.values.len());
        for (row, out) in self.rows().zip(all.chunks_mut(self.patch.width())) {
            terms(row, out);
        }
        sum.add_all(all);
    }

    /// The integrals of the values, of their magnitudes and of 1. They are rounded, so the patch must
    /// not depend on the tiling.
    pub fn moments(&self) -> [f64; 3] {
        let mut lanes = [[0.0; LANES]; 3];
        self.rows().for_each(|row| add_moments(row, &mut lanes));
        lanes.map(|lanes| lanes.iter().sum())
    }
}

/// A value times an area, and that area; or zeros, if the value is NaN or there is no area.
#[inline(always)]
fn term(value: f64, area: f64) -> (f64, f64) {
    let counts = !value.is_nan() & (area != 0.0);
    (
        if counts { value * area } else { 0.0 },
        if counts { area } else { 0.0 },
    )
}

vectorized! {
    fn terms(row: IntegrandRow, out: &mut [f64]) {
        let cells = out.iter_mut().zip(row.values).zip(row.measures);
        match row.shares {
            Some(shares) => for (((out, &value), measure), share) in cells.zip(shares) {
                *out = term(value, row.factor * measure * share).0;
            },
            None => for ((out, &value), measure) in cells {
                *out = term(value, row.factor * measure).0;
            },
        }
    }
}

vectorized! {
    fn add_moments(simd; row: IntegrandRow, lanes: &mut [[f64; LANES]; 3]) {
        let (zero, whole) = (f64x8::splat(simd, 0.0), row.values.len() / LANES * LANES);
        let (mut sums, shares) = ([zero; 3], row.shares.map(|shares| shares.as_chunks().0));
        for (i, (values, measures)) in row.values.as_chunks().0.iter().zip(row.measures.as_chunks().0).enumerate() {
            let (values, mut areas) = (f64::load(simd, values), f64::load(simd, measures) * row.factor);
            if let Some(shares) = shares {
                areas *= f64::load(simd, &shares[i]);
            }
            let counts = values.simd_eq(values) & !areas.simd_eq(zero);
            let terms = counts.select(values * areas, zero);
            sums = [sums[0] + terms, sums[1] + terms.abs(), sums[2] + counts.select(areas, zero)];
        }
        for moment in 0..3 {
            lanes[moment] = (f64::load(simd, &lanes[moment]) + sums[moment]).into();
        }
        for i in whole..row.values.len() {
            let share = row.shares.map_or(1.0, |shares| shares[i]);
            let (term, area) = term(row.values[i], row.factor * row.measures[i] * share);
            for (lanes, moment) in lanes.iter_mut().zip([term, term.abs(), area]) {
                lanes[i - whole] += moment;
            }
        }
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

    pub fn values(&self) -> [f64; 3] {
        self.0.each_ref().map(ExactSum::value)
    }

    /// The correction that makes the integral `wanted`, if one can.
    pub fn correction(&self, wanted: f64) -> Option<GlobalCorrection> {
        let [integral, magnitude, area] = self.values();
        let (share, constant) = match magnitude {
            0.0 => (0.0, (wanted - integral) / area),
            _ => ((wanted - integral) / magnitude, 0.0),
        };
        (share + constant)
            .is_finite()
            .then_some(GlobalCorrection { share, constant })
    }
}

/// What `conserve = "global"` adds to each value: a share of its magnitude, or else a constant.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct GlobalCorrection {
    share: f64,
    constant: f64,
}

vectorized! {
    pub(in crate::regrid) fn correct(values: &mut [f64], correction: GlobalCorrection) {
        for value in values {
            *value += correction.share * value.abs() + correction.constant;
        }
    }
}

vectorized! {
    /// Divides each value by the same one of `by`, where that is above 0.
    pub(in crate::regrid) fn divide(values: &mut [f64], by: &[f64]) {
        for (value, &by) in values.iter_mut().zip(by) {
            *value /= if by > 0.0 { by } else { 1.0 };
        }
    }
}
