//! `conservative2`: each source cell has a profile with its own mean, fitted to the cells around it.
//!
//! The target's cells cut a source cell into pieces. A piece differs from the cell's value by its
//! mean of the profile, less the mean over all pieces that fall on unmasked targets. So whatever
//! the profile, the unmasked targets get from each source cell what first order gives them.

pub(super) mod axes;
mod bounded;
mod donors;
pub(super) mod gradient;
pub(super) mod pieces;
mod polynomial;
mod profile;
pub(super) mod quartic;
mod rows;

use super::{
    axis::{Shares, merge},
    cell_set::CellSet,
    repair::{Grouping, Mender, Repair, Situation, TargetCell},
};
use crate::{memory::Growth, regrid::route::Route};
use donors::{DonorShapes, coverage};
use rows::Profiled;

/// Makes targets again from their pieces: beside gaps, beside masked targets, and within bounds.
pub(super) struct Conserving<S> {
    shapes: S,
    bounded: bool,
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
    fn grouping(&self, have_gaps_moved: bool) -> Grouping {
        match self.bounded {
            true => Grouping::WHOLE_BLOCK,
            false => Grouping::of_stencils(have_gaps_moved),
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
