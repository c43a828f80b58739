//! What goes into a transfer, and what comes out.

use serde::{Deserialize, Serialize};

use super::{conserve::Board, sum::ExactSum};
use crate::{
    element::{Cells, CellsMut},
    grid::Tile,
};

/// One producer's tile. Its data is packed, without the halo. Parts must not overlap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub tile: Tile,
    /// A value that means "missing", besides NaN.
    pub missing: Option<f64>,
}

/// A part's data at one time.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub values: Cells<'a>,
    /// The share of each cell that the value holds for. A cell with 0 is valid and adds nothing,
    /// whatever its value; one with NaN is missing.
    pub fraction: Option<&'a [f64]>,
}

/// What a part gives to one call.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub sample: Sample<'a>,
    /// A second sample and its weight, to interpolate in time. A cell is missing if either is. The
    /// pieces of one call have the same weight.
    pub later: Option<(Sample<'a>, f64)>,
}

impl<'a> Piece<'a> {
    /// The piece that is these values alone.
    pub fn plain(values: Cells<'a>) -> Self {
        Self {
            sample: Sample {
                values,
                fraction: None,
            },
            later: None,
        }
    }

    /// The sample, and the later one if there is one.
    #[inline]
    pub fn samples(self) -> impl Iterator<Item = Sample<'a>> {
        std::iter::once(self.sample).chain(self.later.map(|(later, _)| later))
    }
}

/// Gives the piece of a part, by its number.
pub(super) type Pieces<'f, 'a> = &'f (dyn Fn(usize) -> Piece<'a> + Sync);

/// Where the results of a call go.
pub struct Output<'a> {
    /// The caller's array, with its halo.
    pub values: CellsMut<'a>,
    /// The share of each cell that had data, in an array of the same shape.
    pub coverage: Option<&'a mut [f64]>,
    /// Receives the area integral of what was delivered, without scale and offset, and before it
    /// is rounded to the output's type.
    pub integral: Option<&'a mut ExactSum>,
    /// Where the consumer's tasks share the sums that `conserve` needs.
    pub board: Option<&'a Board<'a>>,
}

/// A component of a vector pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    East,
    North,
}
