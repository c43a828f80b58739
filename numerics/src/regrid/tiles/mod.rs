//! Where cells lie: in the grid, in the producers' slots, in scratch and in the caller's array.

pub(super) mod bits;
pub(super) mod gather;
pub(super) mod patch;
pub(super) mod placement;
pub(super) mod producers;
pub(super) mod stretch;
