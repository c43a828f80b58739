//! The profiles that would [swing](super::super::swing) too far beside gaps and masked targets.

use super::{DonorShapes, PlacedPiece, Stencil};
use crate::regrid::weights::swing::{MOST_SWING, share_kept, swing};

/// The swing of a piece whose excess over its donor takes so much of each other cell's.
pub(super) fn swing_of_piece(weights: &[f64]) -> f64 {
    swing(weights.iter().copied()) + (weights.iter().sum::<f64>() - 1.0).max(0.0)
}

/// The weights of a donor's pieces, each piece with one for every cell of the stencil.
#[derive(Default)]
pub(super) struct PieceWeights {
    pub all: Vec<f64>,
    /// For each cell of the stencil, the mean over the pieces.
    means: Vec<f64>,
}

impl PieceWeights {
    /// Makes the weights of the pieces that vary add up to nothing, and the others 0. Returns the
    /// largest swing.
    fn centre(&mut self, pieces: &[PlacedPiece]) -> f64 {
        let width = self.all.len() / pieces.len();
        let area: f64 = pieces.iter().filter(|it| it.varies).map(|it| it.area).sum();
        self.means.clear();
        self.means.resize(width, 0.0);
        for (piece, row) in pieces.iter().zip(self.all.chunks(width)) {
            let share = if piece.varies { piece.area / area } else { 0.0 };
            (self.means.iter_mut().zip(row)).for_each(|(mean, it)| *mean += share * it);
        }
        let mut most: f64 = 0.0;
        for (piece, row) in pieces.iter().zip(self.all.chunks_mut(width)) {
            if piece.varies {
                (row.iter_mut().zip(&self.means)).for_each(|(it, mean)| *it -= mean);
                most = most.max(swing_of_piece(row));
            } else {
                row.fill(0.0);
            }
        }
        most
    }

    /// Whether a donor's own profile swings too far, where `has_data` tells the cells of its stencil
    /// from gaps. If so, this becomes its blend with the sum of a profile along each axis, which keeps
    /// a slope straight. If that swings too far as well, or there are no axes, it is flattened.
    pub fn temper<S: DonorShapes>(
        &mut self,
        shapes: &S,
        donor: usize,
        pieces: &[PlacedPiece],
        has_data: &[bool],
    ) -> bool {
        self.all.clear();
        self.all.resize(pieces.len() * has_data.len(), 0.0);
        shapes.add_weights(donor, has_data, &mut self.all);
        let own = self.centre(pieces);
        if own <= MOST_SWING {
            return false;
        }
        let mut safer = Self::default();
        safer.all.resize(self.all.len(), 0.0);
        if S::STENCIL == Stencil::Square {
            for line in Stencil::LINES {
                let on_line = (0..has_data.len()).map(|at| has_data[at] && line.contains(&at));
                shapes.add_weights(donor, &Vec::from_iter(on_line), &mut safer.all);
            }
        }
        let theirs = safer.centre(pieces);
        let kept = share_kept(own, theirs, MOST_SWING);
        let taken = (1.0 - kept) * MOST_SWING / theirs.max(MOST_SWING);
        (self.all.iter_mut().zip(safer.all)).for_each(|(own, it)| *own = kept * *own + taken * it);
        true
    }
}
