//! `bicubic` from a rectilinear source: Lagrange's cubic through four centres along each axis.
//!
//! Beside gaps the data is first extended into them in straight lines, so that the same weights
//! serve, and the slope does not jump at a coast.

use std::{cell::OnceCell, sync::Arc};

use super::taps::{Knot, Taps, position};
use crate::{
    grid::{
        Axis, Grid,
        adjacency::step,
        fit::{self, Degree, LeastSquares},
    },
    regrid::weights::{
        axis::row_of,
        cell_set::CellSet,
        links::{Shares, merge},
        repair::{
            Mending, Presence, Repair, Situation,
            stencils::{Mean, Stencils},
        },
        ruler::Ruler,
        swing::temper,
    },
};

/// The steps from one of the four cells around a target to the furthest of its sixteen, unless an
/// edge or a pole has shifted those.
const LAYERS: usize = 4;

/// One of the cells that a target is made from.
struct SourceCell {
    /// Among the sources of a situation.
    place: usize,
    column: Knot,
    row: Knot,
}

impl SourceCell {
    fn bilinear(&self) -> f64 {
        self.column.linear * self.row.linear
    }
}

/// A gap that the data is extended into.
struct Ghost {
    /// What it takes of cells with data and of earlier ghosts.
    direct: Shares,
    /// The same in terms of cells with data alone.
    resolved: OnceCell<Shares>,
}

/// The data of a situation, extended into its gaps.
struct Extension<'s> {
    states: &'s [Presence],
    /// By place among the sources.
    ghosts: Vec<Option<Box<Ghost>>>,
}

impl Extension<'_> {
    fn reaches(&self, place: usize) -> bool {
        self.states[place] != Presence::Gap || self.ghosts[place].is_some()
    }

    /// Visits what `weight` times a cell that it reaches takes of each cell with data.
    fn resolve(&self, place: usize, weight: f64, mut visit: impl FnMut(usize, f64)) {
        match &self.ghosts[place] {
            Some(ghost) => (self.terms(ghost).iter()).for_each(|&(at, it)| visit(at, weight * it)),
            None => visit(place, weight),
        }
    }

    fn terms<'g>(&self, ghost: &'g Ghost) -> &'g Shares {
        ghost.resolved.get_or_init(|| {
            let mut terms = Shares::new();
            for &(place, weight) in &ghost.direct {
                self.resolve(place, weight, |at, weight| terms.push((at, weight)));
            }
            merge(&mut terms);
            terms
        })
    }
}

/// Lists the weights of the nodes with data in a plane that has the value of `bilinear` where that
/// has its centre of gravity, and whose slope fits them all.
fn plane(nodes: &[SourceCell], states: &[Presence], shares: &mut Shares) {
    let valid = || {
        nodes
            .iter()
            .filter(|node| states[node.place] != Presence::Gap)
    };
    let total: f64 = valid().map(SourceCell::bilinear).sum();
    let mean = |of: fn(&SourceCell) -> f64| {
        valid()
            .map(|it| it.bilinear() / total * of(it))
            .sum::<f64>()
    };
    let (x, y) = (mean(|it| it.column.offset), mean(|it| it.row.offset));
    let terms = |node: &SourceCell| fit::terms([node.column.offset - x, node.row.offset - y]);
    let slope = LeastSquares::new(valid().map(|node| (1.0, terms(node))), Degree::Plane);
    let solution = slope.solve(fit::terms([-x, -y]), Degree::Plane);
    let taken = |node: &SourceCell| fit::dot(&terms(node)[..2], &solution);
    let rest = (1.0 - valid().map(taken).sum::<f64>()) / total;
    shares.extend(valid().map(|it| (it.place, taken(it) + rest * it.bilinear())));
    temper(shares, |bilinear| {
        bilinear.extend(valid().map(|it| (it.place, it.bilinear() / total)));
    });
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

impl Cubics {
    pub fn new(source: &Grid, target: &Grid, bounded: bool) -> Self {
        let poles = source.is_lonlat() && source.x_axis().is_closed();
        let all = |from: &Axis, to: &Axis, poles| Taps::along(from, to, 0..to.len(), poles);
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

    /// Visits the cells that a target is made from, each with its column and its row.
    fn product(&self, [x, y]: &[Taps; 2], mut visit: impl FnMut(usize, Knot, Knot)) {
        let nx = self.source.shape()[2];
        for &row in y.knots() {
            (x.knots().iter()).for_each(|&column| visit(row.cell * nx + column.cell, column, row));
        }
    }

    /// The cells around a pole, with their shares in its value.
    fn around_pole(&self, pole: usize) -> impl Iterator<Item = (usize, f64)> {
        let widths = self.source.x_axis().measures();
        let (first, circle) = (
            row_of(&self.source, pole) * widths.len(),
            widths.iter().sum::<f64>(),
        );
        ((first..).zip(widths.iter().map(move |width| width / circle))).filter(|it| it.1 > 0.0)
    }

    /// Whether `bilinear` takes a pole for one value, which is there if any cell around it has data.
    /// The separable kernel does; the sparse one counts each of those cells in the coverage.
    fn pole_is_one_value(&self) -> bool {
        self.known.is_some()
    }

    /// The cells around a pole by place in a situation, unless all are whole. One gap stands for all.
    fn gaps_around_pole(&self, pole: usize, situation: &Situation) -> Option<Shares> {
        let placed = (self.around_pole(pole)).map(|(cell, it)| (situation.sources.place(cell), it));
        let (gaps, mut cells): (Shares, Shares) =
            placed.partition(|&(place, _)| situation.states[place] == Presence::Gap);
        let gaps = gaps.into_iter().reduce(|all, gap| (all.0, all.1 + gap.1));
        if gaps.is_none()
            && cells
                .iter()
                .all(|it| situation.states[it.0] == Presence::Whole)
        {
            return None;
        }
        if self.pole_is_one_value() && !cells.is_empty() {
            let total: f64 = cells.iter().map(|cell| cell.1).sum();
            cells.iter_mut().for_each(|cell| cell.1 /= total);
        } else {
            cells.extend(gaps);
        }
        Some(cells)
    }

    pub fn row(&self, cell: usize, shares: &mut Shares) -> f64 {
        let taps = self.taps(cell);
        self.product(&taps, |cell, x, y| shares.push((cell, y.cubic * x.cubic)));
        if let Some((pole, _)) = taps[1].pole.filter(|_| !shares.is_empty()) {
            shares.extend(self.around_pole(pole).map(|(cell, _)| (cell, 0.0)));
        }
        merge(shares);
        1.0
    }

    /// Extends the data layer by layer. A gap takes the mean of the straight lines through the next
    /// two cells in each direction, or failing those, of the next cells.
    fn extension<'s>(&self, situation: &Situation<'s>) -> Extension<'s> {
        let (x, y) = (self.source.x_axis(), self.source.y_axis());
        let mut extension = Extension {
            states: situation.states,
            ghosts: situation.states.iter().map(|_| None).collect(),
        };
        let mut gaps = Vec::from_iter(situation.sources.cells().enumerate());
        let (mut layer, mut lines, mut next) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..LAYERS {
            gaps.retain(|&(place, _)| !extension.reaches(place));
            for &(place, cell) in &gaps {
                let (i, j) = (cell % x.len(), cell / x.len());
                for (axis, own, stride) in [(x, i, 1), (y, j, x.len())] {
                    let known_at = |steps| {
                        let other = cell - own * stride + step(axis, own, steps)? * stride;
                        (situation.sources.find(other)).filter(|&place| extension.reaches(place))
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
                    layer.push((place, terms.iter().map(|it| (it.0, it.1 / count)).collect()));
                }
                lines.clear();
                next.clear();
            }
            for (place, direct) in layer.drain(..) {
                let resolved = OnceCell::new();
                extension.ghosts[place] = Some(Box::new(Ghost { direct, resolved }));
            }
        }
        extension
    }
}

impl Repair for Cubics {
    fn is_needed_without_gaps(&self, _: bool) -> bool {
        self.bounded
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        let axes = [self.source.x_axis(), self.source.y_axis()];
        let mut used = axes.map(|axis| vec![false; axis.len()]);
        let mut at_pole = false;
        for &cell in targets {
            let taps = self.taps(cell);
            at_pole |= taps[1].pole.is_some();
            for (used, taps) in used.iter_mut().zip(&taps) {
                taps.knots().iter().for_each(|knot| used[knot.cell] = true);
            }
        }
        if at_pole {
            used[0].fill(true);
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

    fn correction(self: Arc<Self>, situation: &Situation) -> Mending {
        let (states, extension) = (situation.states, OnceCell::new());
        let poles = [const { OnceCell::new() }; 2];
        let (mut stencils, mut nodes, mut terms) = (Stencils::default(), Vec::new(), Shares::new());
        // Where each source is among the terms, if it is.
        let mut listed = vec![0; states.len()];
        for (place, cell) in situation.wanted() {
            let taps = self.taps(cell);
            nodes.clear();
            self.product(&taps, |cell, column, row| {
                let place = situation.sources.place(cell);
                nodes.push(SourceCell { place, column, row });
            });
            let is_whole = nodes
                .iter()
                .all(|node| states[node.place] == Presence::Whole);
            let pole = (taps[1].pole).filter(|_| !(is_whole && self.pole_is_one_value()));
            let pole = pole.and_then(|(pole, share)| {
                let known = &poles[pole - self.source.shape()[1]];
                let cells = known.get_or_init(|| self.gaps_around_pole(pole, situation));
                Some((&cells.as_ref()?[..], share))
            });
            let corners = nodes.iter().filter(|node| node.bilinear() > 0.0);
            if nodes.is_empty() || is_whole && !self.bounded && pole.is_none() {
                continue;
            }
            let mean = if is_whole && pole.is_none() {
                Mean::Kept
            } else if corners.clone().all(|it| states[it.place] == Presence::Gap) {
                Mean::Positive
            } else {
                let extension: &Extension = extension.get_or_init(|| self.extension(situation));
                terms.clear();
                if nodes.iter().all(|node| extension.reaches(node.place)) {
                    for node in &nodes {
                        let weight = node.row.cubic * node.column.cubic;
                        extension.resolve(node.place, weight, |at, weight| {
                            match terms.get_mut(listed[at]).filter(|term| term.0 == at) {
                                Some(term) => term.1 += weight,
                                None => {
                                    listed[at] = terms.len();
                                    terms.push((at, weight));
                                }
                            }
                        });
                    }
                    temper(&mut terms, |safer| plane(&nodes, states, safer));
                } else {
                    plane(&nodes, states, &mut terms);
                }
                Mean::Sum(&terms[..])
            };
            let (around, share) = pole.unwrap_or_default();
            let corners = corners.map(|node| (node.place, (1.0 - share) * node.bilinear()));
            let around = around.iter().map(|&(at, width)| (at, share * width));
            stencils.add_target(place, corners.chain(around), mean);
        }
        stencils.finish(self.bounded)
    }
}
