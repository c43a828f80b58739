//! Along one axis, the polynomial that has the means of up to five cells.
//!
//! Its coordinate is 0 amid the middle cell, and grows by 1 across it. Along latitude, means are
//! weighted by the cosine.

use crate::grid::{Axis, Role, adjacency::step};

/// The cells on each side of the middle one.
pub(super) const REACH: usize = 2;
/// The cells of a stencil, and the terms of a quartic.
pub(super) const WIDTH: usize = 2 * REACH + 1;
/// The number of [`Extent`]s.
pub(super) const EXTENTS: usize = (REACH + 1) * (REACH + 1);

/// The nodes and weights of Gauss's rule with five points, from -1 to 1.
const GAUSS: [(f64, f64); 5] = [
    (-0.906_179_845_938_664, 0.236_926_885_056_189_1),
    (-0.538_469_310_105_683_1, 0.478_628_670_499_366_5),
    (0.0, 0.568_888_888_888_888_9),
    (0.538_469_310_105_683_1, 0.478_628_670_499_366_5),
    (0.906_179_845_938_664, 0.236_926_885_056_189_1),
];

/// For each power, what its coefficient takes of each cell of the stencil.
pub(super) type Fit = [[f64; WIDTH]; WIDTH];

/// How many cells below and above the middle one a polynomial is fitted to.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Extent([usize; 2]);

impl Extent {
    pub fn all() -> [Self; EXTENTS] {
        std::array::from_fn(|index| Self([index / (REACH + 1), index % (REACH + 1)]))
    }

    /// Among [`Extent::all`].
    pub fn index(self) -> usize {
        self.0[0] * (REACH + 1) + self.0[1]
    }

    /// The unbroken cells around the middle one, with at most one more on one side than on the
    /// other. A lopsided polynomial swings widely.
    #[inline]
    pub fn of(valid: [bool; WIDTH]) -> Self {
        let count = |near: bool, far: bool| usize::from(near) + usize::from(near & far);
        let (below, above) = (count(valid[1], valid[0]), count(valid[3], valid[4]));
        Self([below.min(above + 1), above.min(below + 1)])
    }

    /// Of a square stencil: that of the middle row, and that of each column.
    #[inline]
    pub fn of_square(has_data: impl Fn(usize) -> bool) -> (Self, [Self; WIDTH]) {
        let along = |first: usize, step: usize| {
            Self::of(std::array::from_fn(|at| has_data(first + at * step)))
        };
        (
            along(REACH * WIDTH, 1),
            std::array::from_fn(|column| along(column, WIDTH)),
        )
    }

    fn cells(self) -> std::ops::Range<usize> {
        REACH - self.0[0]..REACH + self.0[1] + 1
    }
}

/// The cells around one, by rising coordinate.
pub(super) fn stencil(axis: &Axis, cell: usize) -> [Option<usize>; WIDTH] {
    std::array::from_fn(|at| step(axis, cell, at as isize - REACH as isize))
}

/// The means of the powers of a cell's coordinate over a span.
pub(super) fn moments(axis: &Axis, cell: usize, [low, high]: [f64; 2]) -> [f64; WIDTH] {
    let [from, to] = axis.span(cell);
    let mut sums = [0.0; WIDTH];
    for (node, weight) in GAUSS {
        let at = (low + high) / 2.0 + node * (high - low) / 2.0;
        let mut term = match axis.role() {
            Role::Latitude => weight * libm::cos(at.to_radians()).abs(),
            _ => weight,
        };
        for sum in &mut sums {
            *sum += term;
            term *= (at - (from + to) / 2.0) / (to - from);
        }
    }
    sums.map(|sum| sum / sums[0])
}

/// The moments of the cells of a stencil.
pub(super) struct Neighbourhood([Option<[f64; WIDTH]>; WIDTH]);

impl Neighbourhood {
    pub fn new(axis: &Axis, cell: usize) -> Self {
        let cells = stencil(axis, cell);
        Self(std::array::from_fn(|at| {
            let rank = (axis.by_rank(cell) + at) as isize - REACH as isize;
            let laps = rank.div_euclid(axis.distinct() as isize) as f64;
            let shift = laps * axis.period().unwrap_or(0.0);
            let span = axis.span(cells[at]?).map(|edge| edge + shift);
            Some(moments(axis, cell, span))
        }))
    }

    /// Where there are no gaps.
    pub fn widest(&self) -> Extent {
        Extent::of(self.0.map(|cell| cell.is_some()))
    }

    /// By Gauss-Jordan elimination. It is flat if the extent passes an edge, or a cell has no width.
    pub fn fit(&self, extent: Extent) -> Fit {
        let flat = Fit::default();
        let count = extent.cells().count();
        // Each equation has the moments of a cell, then what it takes of each cell.
        let mut rows = [[[0.0; WIDTH]; 2]; WIDTH];
        for (row, at) in rows.iter_mut().zip(extent.cells()) {
            let Some(moments) = self.0[at] else {
                return flat;
            };
            (row[0], row[1][at]) = (moments, 1.0);
        }
        for power in 0..count {
            let size = |&row: &usize| rows[row][0][power].abs();
            let largest = (power..count).max_by(|a, b| size(a).total_cmp(&size(b)));
            rows.swap(power, largest.unwrap_or(power));
            let pivot = rows[power].map(|half| half.map(|it| it / rows[power][0][power]));
            for row in &mut rows[..count] {
                let factor = row[0][power];
                let pairs = row.as_flattened_mut().iter_mut().zip(pivot.as_flattened());
                pairs.for_each(|(own, other)| *own -= factor * other);
            }
            rows[power] = pivot;
        }
        let fit = rows.map(|row| row[1]);
        match fit.as_flattened().iter().all(|it| it.is_finite()) {
            true => fit,
            false => flat,
        }
    }
}
