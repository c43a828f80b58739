//! Directions as unit vectors, so that the mean of 350° and 10° is north.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::units;

/// A mean of unit vectors that is shorter than this is rounding error, and points nowhere.
const SHORTEST: f64 = 1e-12;

/// The units in which directions are given.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compass {
    full_turn: f64,
}

impl Compass {
    /// Degrees, unless `units` are radians.
    pub fn of(units: Option<&str>) -> Self {
        let is_radians = |units| units::conversion(units, "radian") == Ok(units::Affine::IDENTITY);
        let is_radians = units.is_some_and(|it| it.trim() != "1" && is_radians(it));
        Self {
            full_turn: if is_radians { TAU } else { 360.0 },
        }
    }

    /// The unit vector of a direction.
    pub fn vector(self, angle: f64) -> [f64; 2] {
        let (sine, cosine) = (angle * (TAU / self.full_turn)).sin_cos();
        [cosine, sine]
    }

    /// The direction of a mean of unit vectors, from 0 up to a full turn. NaN if they cancel.
    pub fn angle(self, [cosine, sine]: [f64; 2]) -> f64 {
        if cosine.hypot(sine) < SHORTEST {
            return f64::NAN;
        }
        let angle = sine.atan2(cosine) * (self.full_turn / TAU);
        match angle < -SHORTEST * self.full_turn {
            true => angle + self.full_turn,
            false => angle.abs(),
        }
    }
}
