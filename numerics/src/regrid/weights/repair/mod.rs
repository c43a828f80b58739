//! What corrects a kernel's results where a fixed weighted sum is not enough.
//!
//! Weights of higher order are partly negative, so their sum over the valid cells can be zero and
//! must not be a divisor. The targets whose stencil has a gap are made again, from a stored row of
//! weights that avoids it. Bounds and classes, which are not linear, are applied in the same way.

pub(super) mod abreast;
mod mending;
pub(super) mod signed;
pub(in crate::regrid) mod stencils;

use super::cell_set::CellSet;
use crate::error::Result;
pub(super) use mending::{ABREAST, NOWHERE};
pub(in crate::regrid) use mending::{Mending, Situation};
use stencils::Stencils;

/// Which neighbouring targets share a mending, which is made again as a whole if a gap among its sources moves.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::regrid) struct Grouping {
    /// A group takes its targets column by column from so many rows.
    pub height: usize,
    pub len: usize,
}

impl Grouping {
    /// Small groups, of which a moving edge crosses few.
    pub const FINE: Self = Self {
        height: 1,
        len: if cfg!(test) { 7 } else { 128 },
    };
    /// Large ones whose targets have the most sources in common, which [`Stencils`] gain from.
    pub const COMPACT: Self = Self {
        height: 4,
        len: 4 * Self::FINE.len,
    };
    pub const WHOLE_BLOCK: Self = Self {
        height: 1,
        len: usize::MAX,
    };

    /// For a repair that makes [`Stencils`].
    pub fn of_stencils(have_gaps_moved: bool) -> Self {
        if have_gaps_moved {
            Self::FINE
        } else {
            Self::COMPACT
        }
    }
}

/// An unmasked target cell, and its place among a kernel's results.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct TargetCell {
    pub place: usize,
    pub cell: usize,
}

/// Makes the mendings of one group of targets after another, and remembers what they have in common.
pub(in crate::regrid) type Mender<'s> =
    Box<dyn FnMut(&[TargetCell], &mut Stencils) -> Result<Mending> + 's>;

/// A method's mendings for the cells of a tile. What a cell gets depends on no other target
/// that is asked for, and a cell whose row of the kernel meets no gap is left alone, unless
/// [`Repair::is_needed_without_gaps`].
pub(in crate::regrid) trait Repair: Send + Sync {
    /// `masked` tells whether the target has a mask.
    fn is_needed_without_gaps(&self, targets: &[usize], masked: bool) -> bool;

    /// The source cells whose values and gaps count for the mendings of these targets. They include all that
    /// have a weight in the kernel, since the short way looks for a stray NaN among these alone.
    fn sources(&self, targets: &[usize]) -> CellSet;

    fn grouping(&self, have_gaps_moved: bool) -> Grouping {
        Grouping::of_stencils(have_gaps_moved)
    }

    fn mender<'s>(&'s self, situation: &'s Situation<'s>) -> Mender<'s>;
}
