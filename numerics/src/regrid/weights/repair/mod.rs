//! What corrects a kernel's results where a fixed weighted sum is not enough.
//!
//! Weights of higher order are partly negative, so their sum over the valid cells can be zero and
//! must not be a divisor. The targets whose stencil has a gap are made again, from a stencil that
//! avoids it. Bounds and classes, which are not linear, are applied in the same way.

pub(super) mod signed;
pub(super) mod stencils;

use std::sync::Arc;

use super::cell_set::CellSet;

/// How much data a source cell has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::regrid) enum Presence {
    Gap,
    /// Some of the levels that are mixed in it are missing.
    Partial,
    Whole,
}

/// Some target cells on one level, and the gaps that they meet.
pub(in crate::regrid) struct Situation<'s> {
    pub targets: &'s [usize],
    /// The mask of the whole target's level.
    pub mask: Option<&'s [bool]>,
    /// What [`Repair::sources`] gave for the targets.
    pub sources: &'s CellSet,
    pub states: &'s [Presence],
}

impl Situation<'_> {
    pub fn is_wanted(&self, target: usize) -> bool {
        self.mask.is_none_or(|mask| mask[target])
    }

    /// The unmasked targets, each after its place.
    pub fn wanted(&self) -> impl Iterator<Item = (usize, usize)> {
        let targets = self.targets.iter().copied().enumerate();
        targets.filter(|&(_, cell)| self.is_wanted(cell))
    }

    #[inline]
    pub fn state(&self, source: usize) -> Presence {
        self.states[self.sources.place(source)]
    }
}

/// A scalar, or one Cartesian component of a vector, in the sources of a [`Situation`].
pub(in crate::regrid) struct SourceValues<'f> {
    /// 0 in gaps.
    pub values: &'f [f64],
    /// The share of each cell that has data.
    pub weights: &'f [f64],
}

/// What the kernel gave for the targets of a [`Situation`].
pub(in crate::regrid) struct Results<'r> {
    pub means: &'r mut [f64],
    /// The share of each cell's weights that met data.
    pub weights: &'r mut [f64],
}

/// Corrects the results of any field in one [`Situation`].
pub(in crate::regrid) type Mending = Box<dyn Fn(&SourceValues, Results) + Send + Sync>;

/// A method's corrections for the cells of a tile. What a cell gets depends on no other target
/// that is asked for, and a cell whose row of the kernel meets no gap is left alone, unless
/// [`Repair::is_needed_without_gaps`].
pub(in crate::regrid) trait Repair: Send + Sync {
    /// `masked` tells whether the target has a mask.
    fn is_needed_without_gaps(&self, masked: bool) -> bool;

    /// The source cells that the corrections of these targets read.
    fn sources(&self, targets: &[usize]) -> CellSet;

    fn correction(self: Arc<Self>, situation: &Situation) -> Mending;
}
