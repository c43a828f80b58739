//! What corrects a kernel's results where a fixed weighted sum is not enough.
//!
//! Weights of higher order are partly negative, so their sum over the valid cells can be zero and
//! must not be a divisor. The targets whose stencil has a gap are made again, from a stored row of
//! weights that avoids it. Bounds and classes, which are not linear, are applied in the same way.

pub(super) mod abreast;
pub(super) mod signed;
pub(in crate::regrid) mod stencils;

use std::ops::Range;

use super::cell_set::CellSet;
use crate::{error::Result, regrid::simd::Plane};
use stencils::Stencils;

/// The targets, or the donors, that are worked out side by side.
pub(super) const ABREAST: usize = 4;
/// See [`Repair::group_len`].
pub(super) const GROUP_LEN: usize = if cfg!(test) { 7 } else { 128 };
/// Stands for a place that there is not.
pub(super) const NOWHERE: u32 = u32::MAX;

/// The gaps that some target cells meet on one level.
pub(in crate::regrid) struct Situation<'s> {
    /// The mask of the whole target's level.
    pub mask: Option<&'s [bool]>,
    /// What [`Repair::sources`] gave for the targets.
    pub sources: &'s CellSet,
    /// The share of each source that has data. It lies between 0 and 1 where levels are mixed, of
    /// which some are missing.
    pub shares: &'s [f64],
}

impl Situation<'_> {
    pub fn is_wanted(&self, target: usize) -> bool {
        self.mask.is_none_or(|mask| mask[target])
    }

    #[inline]
    pub fn has_data(&self, place: usize) -> bool {
        self.shares[place] > 0.0
    }

    #[inline]
    pub fn is_whole(&self, place: usize) -> bool {
        self.shares[place] == 1.0
    }
}

/// An unmasked target cell, and its place among a kernel's results.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct TargetCell {
    pub place: usize,
    pub cell: usize,
}

/// Writes over some targets' means, from a scalar or a vector's component in the sources. It takes
/// nothing of a gap, which may hold anything. The plane is spare memory.
type MendMeans = Box<dyn Fn(&[f64], &mut [f64], &mut Plane) + Send + Sync>;

/// Corrects the results of any field for a group of targets, in one [`Situation`].
pub(in crate::regrid) struct Mending {
    /// Places of targets, each with the share of its weights that meets data.
    pub coverage: Vec<(u32, f64)>,
    pub means: Option<MendMeans>,
    /// It holds whatever the gaps are outside these places among the sources.
    pub seen: Range<usize>,
}

impl Mending {
    pub fn new(coverage: Vec<(u32, f64)>, means: Option<MendMeans>) -> Self {
        Self {
            coverage,
            means,
            seen: 0..usize::MAX,
        }
    }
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

    /// The source cells whose values and gaps count for the mendings of these targets.
    fn sources(&self, targets: &[usize]) -> CellSet;

    /// How many neighbouring targets share a mending, which is made again as a whole if a gap
    /// among its sources moves.
    fn group_len(&self) -> usize {
        GROUP_LEN
    }

    fn mender<'s>(&'s self, situation: &'s Situation<'s>) -> Mender<'s>;
}
