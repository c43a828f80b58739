//! From the regridded channels of a row to its values: dividing, filling, correcting.

use super::line::{Channel, Line};
use crate::{
    grid::COINCIDE,
    regrid::{
        Conserve, ExactSum, RegridOptions, Vertical,
        separable::stencil::Stencil,
        simd::{WeightedRows, hide, kernel},
        transfer::Route,
        weights::axis::Tap,
    },
};

/// How the channels of a cell become its value.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct Rule {
    pub whole_cell: bool,
    /// What an unmasked cell without data gets.
    pub nothing: f64,
    pub min_coverage: f64,
    pub scale: f64,
    pub offset: f64,
}

impl Rule {
    pub fn new(options: &RegridOptions) -> Self {
        Self {
            whole_cell: options.whole_cell(),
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

    /// The value of a cell of which the source grid covers the share `cover`, or NaN.
    #[inline(always)]
    fn value(&self, sum: f64, weight: f64, valid: f64, cover: f64) -> f64 {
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
}

kernel! {
    /// Turns sums into values. `coverage` comes in as the cover of each cell.
    fn resolve[](rule: Rule, sums: &mut [f64], weights: &[f64], valid: &[f64], coverage: &mut [f64]) {
        for ((sum, coverage), (&weight, &valid)) in sums.iter_mut().zip(coverage).zip(weights.iter().zip(valid)) {
            *sum = rule.value(*sum, weight, valid, *coverage);
            // A sum without terms is -0.
            *coverage = *coverage * weight + 0.0;
        }
    }
}

/// What `conserve = "global"` adds to each value: a share of its magnitude, or else a constant.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct Correction {
    share: f64,
    constant: f64,
}

impl Correction {
    pub fn apply(self, values: &mut [f64]) {
        for value in values {
            *value += self.share * value.abs() + self.constant;
        }
    }
}

/// What a pass adds up.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::regrid) enum Count {
    Nothing,
    /// The integral, exactly, so that the tiling does not matter.
    Integral,
    /// All of a [`Tally`], over whole rows.
    ForCorrection,
}

/// Integrals over the cells that have a value.
#[derive(Default)]
pub(in crate::regrid) struct Tally {
    pub value: ExactSum,
    magnitude: ExactSum,
    area: ExactSum,
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.value.merge(&other.value);
        self.magnitude.merge(&other.magnitude);
        self.area.merge(&other.area);
    }

    /// The correction that makes the integral `wanted`, if one can.
    pub fn correction(&self, wanted: f64) -> Option<Correction> {
        let lack = wanted - self.value.value();
        let (share, constant) = match self.magnitude.value() {
            0.0 => (0.0, lack / self.area.value()),
            magnitude => (lack / magnitude, 0.0),
        };
        (share + constant)
            .is_finite()
            .then_some(Correction { share, constant })
    }
}

/// Target cells in rows, as a kernel makes them. `j` is a row, and `i` a cell of it.
pub(in crate::regrid) trait Sheet: Sync {
    /// What gives the wanted component of a vector.
    type Projection: Sync;
    /// The valid cells of one level of the source.
    type Donors: Sync;

    /// Where the caller's array has the row on the tile's level `k`.
    fn place(&self, route: &Route, k: usize, j: usize) -> usize;
    /// The share of each cell that the source covers, and a factor on all of them.
    fn cover(&self, j: usize) -> (&[f64], f64);
    /// Whether each of those shares is 1.
    fn is_covered(&self, j: usize) -> bool;
    fn mask<'s>(&'s self, route: &'s Route, k: usize, j: usize) -> Option<&'s [bool]>;
    fn area(&self, route: &Route, j: usize) -> impl Fn(usize) -> f64;
    fn project(
        &self,
        projection: &Self::Projection,
        route: &Route,
        j: usize,
    ) -> impl Fn(usize, [f64; 3]) -> f64;
    /// The channels of the valid source cell that is nearest to each cell.
    fn donor<'s>(
        &'s self,
        donors: &'s Self::Donors,
        route: &'s Route,
        j: usize,
    ) -> impl Fn(usize) -> Option<[f64; 5]>;
}

/// Everything that one pass over a stencil's rows does after regridding them.
pub(in crate::regrid) struct Finish<'f, S: Sheet = Stencil> {
    pub route: &'f Route,
    pub stencil: &'f S,
    pub rule: Rule,
    pub has_fraction: bool,
    pub projection: Option<&'f S::Projection>,
    pub donors: Option<&'f S::Donors>,
    pub correction: Option<Correction>,
    pub count: Count,
}

impl<S: Sheet> Clone for Finish<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Sheet> Copy for Finish<'_, S> {}

impl<'f, S: Sheet> Finish<'f, S> {
    pub fn new(
        route: &'f Route,
        stencil: &'f S,
        has_fraction: bool,
        projection: Option<&'f S::Projection>,
    ) -> Self {
        Self {
            route,
            stencil,
            rule: Rule::new(&route.options),
            has_fraction,
            projection,
            donors: None,
            correction: None,
            count: Count::Nothing,
        }
    }

    /// The share of row `j` on the tile's level `k` that the source's rows and levels cover.
    pub fn cover(&self, k: usize, j: usize) -> f64 {
        self.stencil.cover(j).1 * self.route.vertical.cover[k]
    }

    pub fn mask(&self, k: usize, j: usize) -> Option<&'f [bool]> {
        self.stencil.mask(self.route, k, j)
    }

    /// What a valid source cell with these channels adds to the source's integral.
    #[inline]
    pub fn amount(&self, [sum, weight, valid]: [f64; 3], area: f64) -> f64 {
        let amount = (sum * self.rule.scale + weight * self.rule.offset) * area;
        // Between two levels, a value holds for its whole cell even if one of them is missing.
        if self.route.options.vertical == Vertical::Linear {
            amount / valid
        } else {
            amount
        }
    }

    /// Leaves values, or NaN, in place of the line's sums, and the coverage in its spare row.
    pub fn resolve(&self, k: usize, j: usize, line: &mut Line) {
        let Self {
            route,
            stencil,
            rule,
            has_fraction,
            projection,
            donors,
            ..
        } = *self;
        let (cover, row_cover) = (stencil.cover(j).0, self.cover(k, j));
        if line.full {
            line.get_mut(Channel::Weight).fill(1.0);
        }
        let [values, weights, valid, y, z, coverage] = line.strips();
        let project = projection.map(|projection| stencil.project(projection, route, j));
        if let Some(project) = &project {
            for (i, x) in values.iter_mut().enumerate() {
                *x = project(i, [*x, y[i], z[i]]);
            }
        }
        WeightedRows::new(
            &[Tap {
                index: 0,
                weight: row_cover,
            }],
            |_| cover,
        )
        .write(coverage);
        resolve(
            rule,
            values,
            weights,
            if has_fraction { valid } else { weights },
            coverage,
        );

        let mask = self.mask(k, j);
        if let Some(mask) = mask {
            hide(values, mask, f64::NAN);
            hide(coverage, mask, 0.0);
        }

        let Some(donors) = donors else { return };
        let donor = stencil.donor(donors, route, j);
        for (i, value) in values.iter_mut().enumerate() {
            let present = if has_fraction { valid[i] } else { weights[i] } * (cover[i] * row_cover);
            if (present <= 0.0 || present < rule.min_coverage)
                && mask.is_none_or(|mask| mask[i])
                && let Some([x, weight, present, y, z]) = donor(i)
            {
                let sum = project.as_ref().map_or(x, |project| project(i, [x, y, z]));
                *value = Rule {
                    min_coverage: 0.0,
                    ..rule
                }
                .value(sum, weight, present, 1.0);
                (weights[i], valid[i]) = (weight, present);
            }
        }
    }

    /// Adds a finished row to the tally.
    pub fn tally(&self, j: usize, line: &mut Line, tally: &mut Tally) {
        let Self {
            route,
            stencil,
            rule,
            has_fraction,
            count,
            ..
        } = *self;
        let [values, weights, valid, .., coverage] = line.strips();
        let share = |i: usize| match route.options.conserve {
            _ if rule.whole_cell => 1.0,
            Conserve::None => coverage[i],
            Conserve::Global if has_fraction => weights[i] / valid[i],
            Conserve::Global => 1.0,
        };
        let area = stencil.area(route, j);
        let listed = route.listed.as_deref().filter(|_| count == Count::Integral);
        let cells = (0..values.len()).filter(|&i| {
            !values[i].is_nan() && listed.is_none_or(|listed| listed[j * values.len() + i])
        });
        let cells = cells.map(|i| (i, area(i))).filter(|&(_, area)| area > 0.0);
        let cells = cells.map(|(i, area)| (values[i], area * share(i)));
        if count == Count::Integral {
            return cells.for_each(|(value, area)| tally.value.add(value * area));
        }
        let mut row = [0.0; 3];
        for (value, area) in cells {
            row = [
                row[0] + value * area,
                row[1] + value.abs() * area,
                row[2] + area,
            ];
        }
        tally.value.add(row[0]);
        tally.magnitude.add(row[1]);
        tally.area.add(row[2]);
    }
}
