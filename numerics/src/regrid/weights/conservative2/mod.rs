//! `conservative2`: each source cell has a profile with its own mean, fitted to the cells around it.
//!
//! The target's cells cut a source cell into pieces. A piece differs from the cell's value by its
//! mean of the profile, less the mean over all pieces that fall on unmasked targets. So whatever
//! the profile, the unmasked targets get from each source cell what first order gives them.

pub(super) mod axes;
mod bounded;
pub(super) mod gradient;
pub(super) mod pieces;
mod polynomial;
mod profile;
pub(super) mod quartic;
mod rows;

use super::{
    cell_set::CellSet,
    links::{Shares, merge},
    repair::{Mender, Repair, Situation, TargetCell},
};
use crate::{memory::Growth, regrid::route::Route};
use bounded::Factors;
use polynomial::{REACH, WIDTH};
use rows::Profiled;

/// The overlap of a source cell with a target cell that repeats no other.
#[derive(Clone, Copy)]
pub(super) struct DonorPiece {
    pub target: usize,
    /// In any unit.
    pub area: f64,
    /// It takes its cell's value as it is.
    pub is_sliver: bool,
}

/// The same overlap, as its target sees it.
pub(super) struct TargetPiece {
    pub donor: usize,
    /// The donor's, among the sources.
    pub place: usize,
    /// Among the donor's pieces.
    pub number: usize,
    pub area: f64,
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
    const CELLS: usize = WIDTH * WIDTH;
    const MIDDLE: usize = REACH * WIDTH + REACH;
    /// In a square, the donor and the cells beside it: in its row, and in its column.
    const LINES: [[usize; 3]; 2] = [
        [Self::MIDDLE - 1, Self::MIDDLE, Self::MIDDLE + 1],
        [Self::MIDDLE - WIDTH, Self::MIDDLE, Self::MIDDLE + WIDTH],
    ];

    /// Whether the cell at this position touches its donor.
    #[inline(always)]
    fn touches(self, position: usize) -> bool {
        const AROUND_MIDDLE: u32 = 0b00000_01110_01110_01110_00000;
        self == Self::Ring || AROUND_MIDDLE >> position & 1 == 1
    }
}

/// The pieces and profiles of the source cells that a tile overlaps, its donors. A target that repeats
/// another cell has that one's pieces.
pub(super) trait DonorShapes: Send + Sync + 'static {
    const STENCIL: Stencil;

    /// The donors of these targets, and if wanted all the cells of their stencils too.
    fn donors(&self, targets: &mut dyn Iterator<Item = usize>, with_stencils: bool) -> CellSet;

    /// Lists the places of the cells that a profile is fitted to, always in one order, with
    /// [`NOWHERE`](super::repair::NOWHERE) past an edge.
    fn stencil(&self, donor: usize, sources: &CellSet, places: &mut Vec<u32>);

    /// Visits all pieces of a donor, always in one order.
    fn pieces(&self, donor: usize, visit: impl FnMut(DonorPiece));

    /// Replaces the list by the pieces of a target, always in one order.
    fn pieces_of(&self, target: usize, sources: &CellSet, pieces: &mut Vec<TargetPiece>);

    /// Adds to `weights`, piece after piece, what its excess over the donor takes of that of each other
    /// cell of the stencil.
    fn add_weights(&self, donor: usize, has_data: &[bool], weights: &mut [f64]);

    /// Lists the kernel's weights of a target, and gives its cover.
    fn row(&self, target: usize, shares: &mut Shares) -> f64;

    /// Whether the kernel's weights swing too far in a donor, even without gaps.
    fn swings(&self, _donor: usize) -> bool {
        false
    }

    /// Whether they do in some donor of a target.
    fn swings_under(&self, _target: usize) -> bool {
        false
    }

    /// Those of a donor, if its weights without gaps are such products.
    fn factors(&self, _donor: usize) -> Option<Factors<'_>> {
        None
    }
}

/// Makes targets again from their pieces: beside gaps, beside masked targets, and within bounds.
pub(super) struct Conserving<S> {
    shapes: S,
    bounded: bool,
}

/// Returns the share of a target that has data. Leaves the pieces that have any, with their shares in
/// its mean in place of their areas.
fn coverage(pieces: &mut Vec<TargetPiece>, situation: &Situation) -> f64 {
    let (mut area, mut valid_area) = (0.0, 0.0);
    pieces.retain_mut(|piece| {
        area += piece.area;
        piece.area *= situation.shares[piece.place];
        valid_area += piece.area;
        piece.area > 0.0
    });
    pieces.iter_mut().for_each(|it| it.area /= valid_area);
    if valid_area > 0.0 {
        valid_area / area
    } else {
        0.0
    }
}

impl<S: DonorShapes> Conserving<S> {
    pub fn new(route: &Route, shapes: S) -> Self {
        Self {
            shapes,
            bounded: route.options.bounded,
        }
    }

    /// Lists the weights that a target has without gaps, and gives its cover.
    pub fn row(&self, cell: usize, shares: &mut Shares) -> f64 {
        let cover = self.shapes.row(cell, shares);
        if self.shapes.swings_under(cell) {
            let sources = self.sources(&[cell]);
            let (cells, mut pieces) = (Vec::from_iter(sources.cells()), Vec::new());
            let situation = Situation {
                mask: None,
                sources: &sources,
                shares: &vec![1.0; cells.len()],
            };
            self.shapes.pieces_of(cell, &sources, &mut pieces);
            let mut donors = Profiled::new(&self.shapes, &situation);
            shares.clear();
            for piece in &pieces {
                let terms = donors.terms(piece, piece.area, &mut Growth::unchecked());
                shares.extend((terms.into_iter().flatten()).map(|(at, it)| (cells[at], it)));
            }
            merge(shares);
        }
        cover
    }
}

impl<S: DonorShapes> Repair for Conserving<S> {
    fn is_needed_without_gaps(&self, targets: &[usize], masked: bool) -> bool {
        self.bounded || masked || targets.iter().any(|&it| self.shapes.swings_under(it))
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        (self.shapes).donors(&mut targets.iter().copied(), true)
    }

    /// Bounds work on whole donors, which groups would have in common.
    fn group_len(&self) -> usize {
        if self.bounded {
            usize::MAX
        } else {
            super::repair::GROUP_LEN
        }
    }

    fn mender<'s>(&'s self, situation: &'s Situation<'s>) -> Mender<'s> {
        if self.bounded {
            return Box::new(|targets, stencils| {
                bounded::mending(&self.shapes, targets, situation, &mut stencils.growth)
            });
        }
        let (mut donors, mut pieces) = (Profiled::new(&self.shapes, situation), Vec::new());
        Box::new(move |targets, stencils| {
            for &TargetCell { place, cell } in targets {
                self.shapes.pieces_of(cell, situation.sources, &mut pieces);
                if pieces.iter().all(|piece| donors.is_plain(piece)) {
                    continue;
                }
                stencils.cover(place, coverage(&mut pieces, situation));
                for piece in &pieces {
                    let terms = donors.terms(piece, piece.area, &mut stencils.growth)?;
                    stencils.add_terms(situation, terms);
                }
                if !pieces.is_empty() {
                    stencils.end_row(place)?;
                }
            }
            stencils.finish()
        })
    }
}
