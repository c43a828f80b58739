//! `bicubic` from a rectilinear source: Lagrange's cubic through four centres along each axis.
//!
//! Beside gaps the data is first extended into them in straight lines, so that the same weights
//! serve, and the slope does not jump at a coast.

use std::{ops::Range, sync::Arc};

use crate::{
    grid::{Axis, Grid},
    regrid::weights::{
        adjacency::step,
        axis::Weights,
        cell_set::CellSet,
        links::{Shares, merge},
        repair::{
            Correction, Repair, Situation, State,
            stencils::{Mean, Stencils},
        },
        ruler::Ruler,
    },
};

/// The steps from one of the four cells around a target to the furthest of its sixteen.
const LAYERS: usize = 4;

/// What a coordinate takes of the cells along an axis.
#[derive(Clone, Copy, Default)]
struct Taps {
    cubic: [(usize, f64); 4],
    count: usize,
    linear: [(usize, f64); 2],
}

/// The coordinate of a cell's centre by its rank, which may lie in another lap of a closed axis.
fn position(axis: &Axis, rank: isize) -> f64 {
    let len = axis.distinct() as isize;
    let lap = rank.div_euclid(len) as f64 * axis.period().unwrap_or(0.0);
    axis.position(axis.by_rank(rank.rem_euclid(len) as usize)) + lap
}

impl Taps {
    /// Near an edge the four centres move inwards. Past the last, its value holds; but with `poles`,
    /// the parabola through the last three goes on to a pole. Outside there are none.
    fn new(axis: &Axis, ruler: &Ruler, at: f64, poles: bool) -> Self {
        let Some(linear @ [(low, _), (high, share)]) = ruler.around(at, false) else {
            return Self::default();
        };
        let (rank, len) = (axis.by_rank(low) as isize, axis.distinct() as isize);
        let to_pole = (ruler.around(at, poles).iter().flatten()).any(|it| it.0 >= axis.len());
        let (first, count, at) = if to_pole {
            (rank - 1, len.min(3), at)
        } else if low == high || share == 0.0 || share == 1.0 {
            (rank + share as isize, 1, at)
        } else {
            let (from, to) = (position(axis, rank), position(axis, rank + 1));
            let count = if axis.is_closed() { 4 } else { len.min(4) };
            (rank - 1, count, from + share * (to - from))
        };
        let first = match axis.is_closed() {
            true => first,
            false => first.clamp(0, len - count),
        };
        let mut cubic = [(0, 0.0); 4];
        for (tap, rank) in cubic.iter_mut().zip(first..first + count) {
            let others = (first..first + count).filter(|&other| other != rank);
            let own = position(axis, rank);
            let factors = others
                .map(|it| position(axis, it))
                .map(|x| (at - x) / (own - x));
            *tap = (
                axis.by_rank(rank.rem_euclid(len) as usize),
                factors.product(),
            );
        }
        Self {
            cubic,
            count: count as usize,
            linear,
        }
    }

    fn cubic(&self) -> &[(usize, f64)] {
        &self.cubic[..self.count]
    }
}

fn along(source: &Axis, target: &Axis, targets: Range<usize>, poles: bool) -> Vec<Taps> {
    let ruler = Ruler::new(source, target);
    let taps = |cell| Taps::new(source, &ruler, target.position(target.twin(cell)), poles);
    targets.map(taps).collect()
}

/// The weights of these cells of an axis.
pub(in crate::regrid::weights) fn weights(
    source: &Axis,
    target: &Axis,
    targets: Range<usize>,
    poles: bool,
) -> Weights {
    let mut weights = Weights::default();
    for taps in along(source, target, targets, poles) {
        let mut shares = taps.cubic().to_vec();
        merge(&mut shares);
        weights.push_stencil(&shares, 1.0);
    }
    weights
}

/// The way to the sixteen cells around any target.
pub(in crate::regrid::weights) struct Cubics {
    source: Grid,
    target: Grid,
    poles: bool,
    /// Of a rectilinear target's columns and rows.
    known: Option<[Vec<Taps>; 2]>,
    bounded: bool,
}

/// The gaps that get a value, in order, each with its terms.
type Ghosts = Vec<(usize, Shares)>;

impl Cubics {
    pub fn new(source: &Grid, target: &Grid, bounded: bool) -> Self {
        let poles = source.is_lonlat() && source.x_axis().is_closed();
        let all = |from: &Axis, to: &Axis, poles| along(from, to, 0..to.len(), poles);
        Self {
            known: target.mesh().is_none().then(|| {
                [
                    all(source.x_axis(), target.x_axis(), false),
                    all(source.y_axis(), target.y_axis(), poles),
                ]
            }),
            source: source.clone(),
            target: target.clone(),
            poles,
            bounded,
        }
    }

    fn taps(&self, cell: usize) -> [Taps; 2] {
        if let Some([x, y]) = &self.known {
            return [x[cell % x.len()], y[cell / x.len()]];
        }
        let [x, y] = self.target.centre(self.target.twin(cell));
        let taps = |axis: &Axis, at, poles| Taps::new(axis, &Ruler::new(axis, axis), at, poles);
        [
            taps(self.source.x_axis(), x, false),
            taps(self.source.y_axis(), y, self.poles),
        ]
    }

    fn product<'t>(
        &self,
        x: &'t [(usize, f64)],
        y: &'t [(usize, f64)],
    ) -> impl Iterator<Item = (usize, f64)> + use<'t> {
        let nx = self.source.shape()[2];
        (y.iter()).flat_map(move |&(j, up)| x.iter().map(move |&(i, it)| (j * nx + i, up * it)))
    }

    pub fn row(&self, cell: usize, shares: &mut Shares) -> f64 {
        let [x, y] = self.taps(cell);
        shares.extend(self.product(x.cubic(), y.cubic()));
        merge(shares);
        1.0
    }

    /// Extends the data layer by layer. A gap takes the mean of the straight lines through the next
    /// two cells in each direction, or failing those, of the next cells.
    fn ghosts(&self, situation: &Situation) -> Ghosts {
        let (x, y) = (self.source.x_axis(), self.source.y_axis());
        let mut known = Vec::from_iter(situation.states.iter().map(|&it| it != State::Gap));
        let mut gaps = Vec::from_iter(situation.sources.cells().enumerate());
        let (mut ghosts, mut lines, mut next) = (Ghosts::new(), Vec::new(), Vec::new());
        for _ in 0..LAYERS {
            gaps.retain(|&(place, _)| !known[place]);
            let done = ghosts.len();
            for &(place, cell) in &gaps {
                let (i, j) = (cell % x.len(), cell / x.len());
                for (axis, own, stride) in [(x, i, 1), (y, j, x.len())] {
                    let known_at = |steps| {
                        let other = cell - own * stride + step(axis, own, steps)? * stride;
                        situation.sources.find(other).filter(|&place| known[place])
                    };
                    for way in [-1, 1] {
                        let Some(near) = known_at(way) else { continue };
                        next.push((near, 1.0));
                        if let Some(far) = known_at(2 * way) {
                            let rank = axis.by_rank(own) as isize;
                            let [a, b, c] = [0, 1, 2].map(|n| position(axis, rank + n * way));
                            let ratio = (a - b) / (b - c);
                            lines.extend([(near, 1.0 + ratio), (far, -ratio)]);
                        }
                    }
                }
                let (terms, count) = match lines.len() {
                    0 => (&next, next.len() as f64),
                    len => (&lines, len as f64 / 2.0),
                };
                if !terms.is_empty() {
                    ghosts.push((place, terms.iter().map(|it| (it.0, it.1 / count)).collect()));
                }
                lines.clear();
                next.clear();
            }
            ghosts[done..]
                .iter()
                .for_each(|ghost| known[ghost.0] = true);
        }
        ghosts
    }
}

impl Repair for Cubics {
    fn is_needed_without_gaps(&self, _: bool) -> bool {
        self.bounded
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        let axes = [self.source.x_axis(), self.source.y_axis()];
        let mut used = axes.map(|axis| vec![false; axis.len()]);
        for &cell in targets {
            for (used, taps) in used.iter_mut().zip(self.taps(cell)) {
                taps.cubic().iter().for_each(|tap| used[tap.0] = true);
            }
        }
        // Each layer of the extension looks two cells further.
        let reach = 2 * LAYERS as isize;
        let [columns, rows] = [0, 1].map(|at| {
            let used = (0..axes[at].len()).filter(|&cell| used[at][cell]);
            let around = |cell| (-reach..=reach).filter_map(move |n| step(axes[at], cell, n));
            CellSet::new(used.flat_map(around))
        });
        CellSet::rectangle(&columns, &rows, axes[0].len())
    }

    fn correction(self: Arc<Self>, situation: &Situation) -> Correction {
        let (mut stencils, mut terms) = (Stencils::default(), Shares::new());
        let (states, mut needed) = (situation.states, vec![false; situation.states.len()]);
        let placed = |(cell, weight): (usize, f64)| (situation.sources.place(cell), weight);
        for (place, cell) in situation.wanted() {
            let [x, y] = self.taps(cell);
            terms.clear();
            terms.extend(self.product(x.cubic(), y.cubic()).map(placed));
            let corners = || {
                let corners = self.product(&x.linear, &y.linear);
                corners.filter(|corner| corner.1 > 0.0).map(placed)
            };
            let mean = if terms.iter().all(|term| states[term.0] == State::Whole) {
                if !self.bounded || terms.is_empty() {
                    continue;
                }
                Mean::Kept
            } else if corners().all(|corner| states[corner.0] == State::Gap) {
                Mean::Positive
            } else {
                terms.iter().for_each(|term| needed[term.0] = true);
                Mean::Sum(&terms[..])
            };
            stencils.add_target(place, corners(), mean);
        }
        if needed.contains(&true) {
            let ghosts = self.ghosts(situation);
            for (place, terms) in ghosts.iter().rev() {
                if needed[*place] {
                    terms.iter().for_each(|term| needed[term.0] = true);
                }
            }
            let ghosts = ghosts.iter().filter(|ghost| needed[ghost.0]);
            ghosts.for_each(|(place, terms)| stencils.add_ghost(*place, terms));
        }
        stencils.finish(self.bounded)
    }
}
