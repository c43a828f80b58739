//! The kinds of number that a field can hold, and the arithmetic of directions.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, FRAC_PI_8, PI, SQRT_2, TAU};

use serde::{Deserialize, Serialize};

use crate::{error::Error, grid::Grid, simd::vectorized, words::words};

words! {
    /// What a field's values are, which decides how they may be combined.
    pub enum Quantity as "quantity" {
        /// A value that holds throughout the cell, such as a temperature or a flux.
        Mean = "mean",
        /// An amount in the whole cell, such as its population. It is shared out by area.
        Total = "total",
        /// The code of a class, such as a soil type. It is picked, and never averaged.
        Class = "class",
        /// A bearing, clockwise from north. It is combined as a unit vector.
        Direction = "direction",
        /// A difference, such as a warming. It takes no offset between units.
        Difference = "difference",
    }
}

words! {
    /// What a NaN in a sent field is.
    pub enum Nan as "nan" {
        /// A fault of the model. Whatever would leave it out fails instead.
        Error = "error",
        /// A cell without data.
        Missing = "missing",
    }
}

/// The error for a NaN that would be left out under [`Nan::Error`], in the cell at
/// `(level * ny + y) * nx + x` of its producer's grid.
#[cold]
pub fn blown_up(grid: &Grid, cell: usize) -> Error {
    let [_, ny, nx] = grid.shape();
    let (x, y, level) = (cell % nx, cell / nx % ny, cell / (ny * nx));
    Error::invalid(format!(
        "the producer's cell x = {x}, y = {y} on level {level} (counted from 0) is NaN, which would \
         be left out unnoticed. If NaN marks cells without data, give the producer nan = \"missing\""
    ))
}

/// The full turn in the units of a direction.
///
/// Its functions are polynomials, since those of the system's library are several times slower and
/// differ between hosts in their last bits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Circle(f64);

impl Default for Circle {
    fn default() -> Self {
        Self(360.0)
    }
}

impl Circle {
    /// Degrees, unless the units say otherwise.
    pub fn of(units: Option<&str>) -> Self {
        units.and_then(Self::named).unwrap_or_default()
    }

    /// The circle of these units, if they are an angle's.
    pub(crate) fn named(units: &str) -> Option<Self> {
        let units = units.to_lowercase().replace([' ', '_'], "");
        let unit = ["true", "t"].iter().find_map(|it| units.strip_suffix(it));
        match unit.unwrap_or(&units) {
            "deg" | "degree" | "degrees" | "arcdegree" | "°" => Some(Self::default()),
            "rad" | "radian" | "radians" => Some(Self(TAU)),
            _ => None,
        }
    }

    /// Replaces each angle by its sine.
    pub fn to_sines(self, angles: &mut [f64]) {
        sines(angles, self.0, 0.25);
    }

    /// Replaces each angle by its cosine.
    pub fn to_cosines(self, angles: &mut [f64]) {
        sines(angles, self.0, 0.0);
    }

    /// Replaces each sine by its angle, from 0 to less than a turn. A sine and its cosine may have
    /// any positive factor in common, and two zeros give 0.
    pub fn to_angles(self, sines: &mut [f64], cosines: &[f64]) {
        angles(sines, cosines, self.0);
    }
}

vectorized! {
    /// Opposite directions leave only rounding errors, which point nowhere.
    pub(crate) fn mark_cancelled(east: &mut [f64], north: &[f64]) {
        for (east, north) in east.iter_mut().zip(north) {
            *east = if east.abs() + north.abs() < 1e-13 { f64::NAN } else { *east };
        }
    }
}

/// The terms of the power series, which leave errors below 1e-17 where they are used.
const TERMS: usize = 11;

/// The coefficients of x, x³, x⁵, … in the sine and in the arc tangent.
const SERIES: ([f64; TERMS], [f64; TERMS]) = {
    let (mut sine, mut arc_tangent, mut k) = ([1.0; TERMS], [1.0; TERMS], 1);
    while k < TERMS {
        sine[k] = -sine[k - 1] / (2 * k * (2 * k + 1)) as f64;
        arc_tangent[k] = if k % 2 == 0 { 1.0 } else { -1.0 } / (2 * k + 1) as f64;
        k += 1;
    }
    (sine, arc_tangent)
};

#[inline(always)]
fn odd_series(coefficients: &[f64; TERMS], x: f64) -> f64 {
    let (square, [lower @ .., highest]) = (x * x, coefficients);
    x * (lower.iter().rev()).fold(*highest, |sum, coefficient| sum * square + coefficient)
}

vectorized! {
    /// Replaces each angle by the sine wave that peaks at `peak` of a turn.
    fn sines(angles: &mut [f64], turn: f64, peak: f64) {
        /// Adding this rounds a number to a whole one, on any instruction set.
        const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
        let per_turn = 1.0 / turn;
        for angle in angles {
            let turns = *angle * per_turn - peak;
            let from_peak = (turns - (turns + ROUNDER - ROUNDER)).abs();
            *angle = odd_series(&SERIES.0, TAU * (0.25 - from_peak));
        }
    }
}

vectorized! {
    fn angles(sines: &mut [f64], cosines: &[f64], turn: f64) {
        let per_radian = turn / TAU;
        for (sine, &cosine) in sines.iter_mut().zip(cosines) {
            let is_steep = sine.abs() > cosine.abs();
            let (short, long) = if is_steep { (cosine.abs(), sine.abs()) } else { (sine.abs(), cosine.abs()) };
            // The series starts from the nearest of 0°, 22.5° and 45°.
            let (start, tangent) = if short > 0.2 * long { (FRAC_PI_8, SQRT_2 - 1.0) } else { (0.0, 0.0) };
            let (start, tangent) = if short > 0.668 * long { (FRAC_PI_4, 1.0) } else { (start, tangent) };
            let rest = (short - tangent * long) / (long + tangent * short + f64::MIN_POSITIVE);
            let mut angle = start + odd_series(&SERIES.1, rest);
            angle = if is_steep { FRAC_PI_2 - angle } else { angle };
            angle = if cosine < 0.0 { PI - angle } else { angle } * per_radian;
            angle = if *sine < 0.0 { turn - angle } else { angle };
            // What rounding leaves just short of north is north.
            *sine = if angle >= turn * (1.0 - 1e-14) { 0.0 } else { angle };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sines_cosines_and_angles_are_those_of_the_standard_library() {
        let degrees = Vec::from_iter((-5000..5000).map(|step| f64::from(step) * 0.125));
        let radians = Vec::from_iter(degrees.iter().map(|it| it.to_radians()));
        for (units, given) in [("Degree true", &degrees), ("rad", &radians)] {
            let circle = Circle::named(units).unwrap();
            let (mut sines, mut cosines) = (given.clone(), given.clone());
            circle.to_sines(&mut sines);
            circle.to_cosines(&mut cosines);
            let mut angles = sines.clone();
            circle.to_angles(&mut angles, &cosines);
            for (at, radians) in radians.iter().enumerate() {
                assert!((sines[at] - radians.sin()).abs() < 4e-15, "{radians}");
                assert!((cosines[at] - radians.cos()).abs() < 4e-15, "{radians}");
                let error = angles[at] / circle.0 - degrees[at].rem_euclid(360.0) / 360.0;
                assert!(error.abs() < 1e-15, "{radians}");
            }
        }
    }

    #[test]
    fn gaps_stay_gaps_and_no_length_gives_north() {
        let mut sines = [f64::NAN, 1.0, 0.0];
        Circle::default().to_angles(&mut sines, &[1.0, f64::NAN, 0.0]);
        assert!(sines[0].is_nan() && sines[1].is_nan() && sines[2] == 0.0);
        Circle::default().to_cosines(&mut sines);
        assert!(sines[0].is_nan());
        assert_eq!(Circle::named("degrees_east"), None);
    }
}
