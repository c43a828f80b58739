//! The integral that `conserve` makes the target's equal.

use super::{Pass, Scratch, StageScratch};
use crate::regrid::{
    options::Vertical,
    stages::{
        integrals::{self, Integrand},
        read::Footprint,
    },
};

impl Pass<'_, '_> {
    /// The source's integral over a footprint, for the tile's level `k`.
    pub fn source_integral(&self, footprint: &Footprint, k: usize, scratch: &mut Scratch) -> f64 {
        let (route, reader, formula) = (self.route, self.reader, self.formula);
        let (input, StageScratch { read, valid, .. }) =
            (&mut scratch.inputs[0], &mut scratch.stages);
        let (patch, levels) = (&footprint.patch, route.vertical.of(k));
        reader.read(footprint, k, input, read);
        // Between two levels, a value holds for its whole cell even if one of them is missing.
        let between = route.options.vertical == Vertical::Linear && levels.len() > 1;
        let has_offset = formula.offset != 0.0;
        if between || has_offset && !reader.has_fraction {
            input.weights(levels, patch.len(), valid);
        }
        let [values, weights, ..] = &mut input.planes;
        if has_offset && !reader.has_fraction {
            weights.resize(patch.len()).copy_from_slice(valid);
        }
        let integral = |values: &mut [f64]| {
            if between {
                integrals::divide(values, valid);
            }
            let grid = &route.source;
            Integrand {
                patch,
                grid,
                values,
                shares: None,
            }
            .moments()[0]
        };
        let offsets = if has_offset {
            formula.offset * integral(weights)
        } else {
            0.0
        };
        (formula.scale * integral(values) + offsets) * route.vertical.cover[k]
    }
}
