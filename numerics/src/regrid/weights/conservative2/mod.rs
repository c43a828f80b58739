//! `conservative2`: each source cell has a profile with its own mean, fitted to the cells around it.
//!
//! The target's cells cut a source cell into pieces. A piece differs from the cell's value by its
//! mean of the profile, less the mean over all pieces that fall on unmasked targets. So whatever
//! the profile, the unmasked targets get from each source cell what first order gives them.

pub(super) mod axes;
pub(super) mod gradient;
pub(super) mod pieces;
mod polynomial;
pub(super) mod quartic;
mod tempered;

use std::{ops::Range, sync::Arc};

use super::{
    cell_set::CellSet,
    repair::{Mending, Presence, Repair, Results, Situation, SourceValues},
};
use crate::{
    grid::{Grid, fit::dot},
    regrid::route::Route,
};
use polynomial::{REACH, WIDTH};
use tempered::PieceWeights;

/// Stands for a place that there is not.
const NOWHERE: u32 = u32::MAX;

/// The overlap of a source cell with a target cell that repeats no other.
#[derive(Clone, Copy)]
pub(super) struct DonorPiece {
    pub target: usize,
    /// In any unit.
    pub area: f64,
    /// It takes its cell's value as it is.
    pub is_sliver: bool,
}

/// The cells that a profile is fitted to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stencil {
    /// 5 × 5, row by row, with the donor in the middle.
    Square,
    /// Those that touch the donor.
    Ring,
}

impl Stencil {
    const MIDDLE: usize = REACH * WIDTH + REACH;
    /// In a square, the donor and the cells beside it: in its row, and in its column.
    const LINES: [[usize; 3]; 2] = [
        [Self::MIDDLE - 1, Self::MIDDLE, Self::MIDDLE + 1],
        [Self::MIDDLE - WIDTH, Self::MIDDLE, Self::MIDDLE + WIDTH],
    ];

    /// Whether the cell at this position touches its donor.
    fn touches(self, position: usize) -> bool {
        let is_near = |at: usize| at.abs_diff(REACH) <= 1;
        self == Self::Ring || is_near(position % WIDTH) && is_near(position / WIDTH)
    }
}

/// The pieces and profiles of the source cells that a tile overlaps, its donors.
pub(super) trait DonorShapes: Send + Sync + 'static {
    const STENCIL: Stencil;

    /// The donors of these targets, and those with all the cells of their stencils.
    fn donors(&self, targets: &CellSet) -> [CellSet; 2];

    /// Visits the cells that a profile is fitted to, always in one order. Past an edge are `None`.
    fn stencil(&self, donor: usize, visit: impl FnMut(Option<usize>));

    /// Visits all pieces of a donor, always in one order.
    fn pieces(&self, donor: usize, visit: impl FnMut(DonorPiece));

    /// Gives by how much each piece exceeds its donor, from how much the cells of the stencil do.
    /// That is NaN in gaps and past an edge.
    fn excesses(&self, donor: usize, stencil: &[f64], pieces: &mut [f64]);

    /// The same as weights: adds to `weights`, piece after piece, what its excess takes of that of each
    /// other cell of the stencil.
    fn add_weights(&self, donor: usize, has_data: &[bool], weights: &mut [f64]);
}

/// Makes targets again from their pieces: beside gaps, beside masked targets, and within bounds.
pub(super) struct Conserving<S> {
    pub shapes: S,
    target: Grid,
    bounded: bool,
}

/// A donor of the targets that are made again.
struct Donor {
    cell: usize,
    place: usize,
    /// In [`Worklist::stencils`]. Empty if it gives all its pieces one value.
    stencil: Range<usize>,
    pieces: Range<usize>,
    /// In [`Worklist::weights`]. Empty unless its profile is tempered.
    weights: Range<usize>,
}

/// A [`DonorPiece`] in one situation.
struct PlacedPiece {
    /// Among the targets that are made again, or [`NOWHERE`].
    slot: u32,
    /// It is no sliver, and its target is unmasked.
    varies: bool,
    area: f64,
}

/// What is to be done in one situation.
#[derive(Default)]
struct Worklist {
    donors: Vec<Donor>,
    /// Places among the sources, or [`NOWHERE`].
    stencils: Vec<u32>,
    pieces: Vec<PlacedPiece>,
    /// As in [`PieceWeights`].
    weights: Vec<f64>,
    /// The place and the slot of each target.
    targets: Vec<(usize, u32)>,
    slots: usize,
}

/// What a target has received.
#[derive(Clone, Copy)]
struct Receipt {
    area: f64,
    valid_area: f64,
    amount: f64,
    range: [f64; 2],
}

impl<S: DonorShapes> Conserving<S> {
    pub fn new(route: &Route, shapes: S) -> Self {
        Self {
            shapes,
            target: route.target.clone(),
            bounded: route.options.bounded,
        }
    }

    fn distinct(&self, targets: &[usize]) -> CellSet {
        CellSet::new(targets.iter().map(|&cell| self.target.twin(cell)))
    }

    /// Whether the kernel's weights are right for all that a donor gives.
    fn is_plain(&self, donor: usize, situation: &Situation) -> bool {
        if self.bounded || situation.state(donor) != Presence::Whole {
            return false;
        }
        let (mut count, mut wanted) = (0, 0);
        self.shapes.pieces(donor, |piece| {
            count += usize::from(!piece.is_sliver);
            wanted += usize::from(!piece.is_sliver && situation.is_wanted(piece.target));
        });
        let mut plain = wanted == count;
        if count > 1 && plain {
            self.shapes.stencil(donor, |cell| {
                plain &= cell.is_none_or(|cell| situation.state(cell) == Presence::Whole);
            });
        }
        plain
    }

    fn worklist(&self, situation: &Situation) -> Worklist {
        let targets = self.distinct(&Vec::from_iter(situation.wanted().map(|it| it.1)));
        let [donors, _] = self.shapes.donors(&targets);
        let (mut list, mut slots) = (Worklist::default(), vec![NOWHERE; targets.len()]);
        let plain = Vec::from_iter(donors.cells().map(|it| self.is_plain(it, situation)));
        for (donor, _) in donors.cells().zip(&plain).filter(|it| !it.1) {
            self.shapes.pieces(donor, |piece| {
                if let Some(at) = targets
                    .find(piece.target)
                    .filter(|&at| slots[at] == NOWHERE)
                {
                    slots[at] = list.slots as u32;
                    list.slots += 1;
                }
            });
        }
        if list.slots == 0 {
            return list;
        }
        let slot = |cell: usize| targets.find(cell).map_or(NOWHERE, |at| slots[at]);
        let slotted = (situation.wanted()).map(|(at, cell)| (at, slot(self.target.twin(cell))));
        list.targets.extend(slotted.filter(|it| it.1 != NOWHERE));
        let (mut weights, mut has_data) = (PieceWeights::default(), Vec::new());
        for (cell, is_plain) in donors.cells().zip(plain) {
            let (first, start) = (list.pieces.len(), list.stencils.len());
            self.shapes.pieces(cell, |piece| {
                list.pieces.push(PlacedPiece {
                    slot: slot(piece.target),
                    varies: !piece.is_sliver && situation.is_wanted(piece.target),
                    area: piece.area,
                });
            });
            let (pieces, place) = (&list.pieces[first..], situation.sources.place(cell));
            if pieces.iter().all(|piece| piece.slot == NOWHERE) {
                list.pieces.truncate(first);
                continue;
            }
            let varying = pieces.iter().filter(|piece| piece.varies).count();
            if varying > 1 && situation.states[place] != Presence::Gap {
                self.shapes.stencil(cell, |cell| {
                    let place = cell.map(|cell| situation.sources.place(cell));
                    let valid = place.filter(|&place| situation.states[place] != Presence::Gap);
                    list.stencils.push(valid.map_or(NOWHERE, |at| at as u32));
                });
            }
            has_data.clear();
            has_data.extend(list.stencils[start..].iter().map(|&at| at != NOWHERE));
            // The kernel gives a plain donor's other pieces, so its profile has to stay.
            let may_swing = !(is_plain || self.bounded || has_data.is_empty());
            let first_weight = list.weights.len();
            if may_swing && weights.temper(&self.shapes, cell, pieces, &has_data) {
                list.weights.extend(&weights.all);
            }
            list.donors.push(Donor {
                weights: first_weight..list.weights.len(),
                cell,
                place,
                stencil: start..list.stencils.len(),
                pieces: first..list.pieces.len(),
            });
        }
        list
    }

    fn apply(&self, list: &Worklist, field: &SourceValues, results: Results) {
        let nothing = Receipt {
            area: 0.0,
            valid_area: 0.0,
            amount: 0.0,
            range: [f64::INFINITY, f64::NEG_INFINITY],
        };
        let mut receipts = vec![nothing; list.slots];
        let (mut stencil, mut buffer) = (Vec::new(), Vec::new());
        for donor in &list.donors {
            let (value, weight) = (field.values[donor.place], field.weights[donor.place]);
            let (pieces, mut range) = (&list.pieces[donor.pieces.clone()], [value; 2]);
            if buffer.len() < pieces.len() {
                buffer.resize(pieces.len(), 0.0);
            }
            let excesses = &mut buffer[..pieces.len()];
            if !donor.stencil.is_empty() && value.is_finite() {
                let places = &list.stencils[donor.stencil.clone()];
                let value_at = |&at: &u32| *field.values.get(at as usize).unwrap_or(&f64::NAN);
                stencil.clear();
                stencil.extend(places.iter().map(|at| value_at(at) - value));
                if donor.weights.is_empty() {
                    self.shapes.excesses(donor.cell, &stencil, excesses);
                    centre(pieces, excesses);
                } else {
                    (stencil.iter_mut().filter(|it| it.is_nan())).for_each(|gap| *gap = 0.0);
                    let rows = list.weights[donor.weights.clone()].chunks(stencil.len());
                    (excesses.iter_mut().zip(rows)).for_each(|(it, row)| *it = dot(row, &stencil));
                }
                if self.bounded {
                    for (_, at) in places
                        .iter()
                        .enumerate()
                        .filter(|it| S::STENCIL.touches(it.0))
                    {
                        range = [range[0].min(value_at(at)), range[1].max(value_at(at))];
                    }
                    bound(pieces, excesses, range.map(|end| end - value));
                }
            } else {
                excesses.fill(0.0);
            }
            for (piece, excess) in pieces.iter().zip(&*excesses) {
                let Some(receipt) = receipts.get_mut(piece.slot as usize) else {
                    continue;
                };
                receipt.area += piece.area;
                receipt.valid_area += piece.area * weight;
                receipt.amount += piece.area * weight * (value + excess);
                if self.bounded && weight > 0.0 {
                    let [low, high] = receipt.range;
                    receipt.range = [low.min(range[0]), high.max(range[1])];
                }
            }
        }
        for &(place, slot) in &list.targets {
            let receipt = receipts[slot as usize];
            let mean = receipt.amount / receipt.valid_area;
            results.weights[place] = receipt.valid_area / receipt.area;
            results.means[place] = match receipt.valid_area > 0.0 {
                false => 0.0,
                // Rounding alone could pass a bound.
                true if self.bounded => mean.max(receipt.range[0]).min(receipt.range[1]),
                true => mean,
            };
        }
    }
}

/// Makes the excesses of the pieces that vary add up to nothing, and the others 0.
fn centre(pieces: &[PlacedPiece], excesses: &mut [f64]) {
    let (mut total, mut area) = (0.0, 0.0);
    for (piece, excess) in pieces.iter().zip(&*excesses).filter(|it| it.0.varies) {
        (total, area) = (total + piece.area * excess, area + piece.area);
    }
    let mean = total / area;
    for (piece, excess) in pieces.iter().zip(excesses) {
        *excess = if piece.varies { *excess - mean } else { 0.0 };
    }
}

/// Clips excesses to a range that holds 0, and hands what that took back to the pieces, in
/// proportion to the room that each has left. There is always enough.
fn bound(pieces: &[PlacedPiece], excesses: &mut [f64], [low, high]: [f64; 2]) {
    let mut taken = 0.0;
    for (piece, excess) in pieces.iter().zip(&mut *excesses) {
        let clipped = excess.max(low).min(high);
        taken += piece.area * (*excess - clipped);
        *excess = clipped;
    }
    if taken == 0.0 {
        return;
    }
    let limit = if taken > 0.0 { high } else { low };
    let varying = pieces.iter().zip(&*excesses).filter(|it| it.0.varies);
    let room: f64 = varying.map(|(piece, it)| piece.area * (limit - it)).sum();
    let share = if room == 0.0 { 0.0 } else { taken / room };
    for (_, excess) in pieces.iter().zip(excesses).filter(|it| it.0.varies) {
        *excess += share.min(1.0) * (limit - *excess);
    }
}

impl<S: DonorShapes> Repair for Conserving<S> {
    fn is_needed_without_gaps(&self, masked: bool) -> bool {
        self.bounded || masked
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        let [_, all] = self.shapes.donors(&self.distinct(targets));
        all
    }

    fn correction(self: Arc<Self>, situation: &Situation) -> Mending {
        let list = self.worklist(situation);
        Box::new(move |field, results| self.apply(&list, field, results))
    }
}
