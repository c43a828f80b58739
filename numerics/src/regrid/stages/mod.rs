//! The passes before and after the kernels. Each is a short loop over one block, and one that the
//! options do not ask for costs nothing.

pub(super) mod coast;
pub(super) mod convert;
pub(super) mod creep;
pub(super) mod fill;
pub(super) mod finish;
pub(super) mod in_place;
pub(super) mod integrals;
pub(super) mod nearest;
pub(super) mod read;
pub(super) mod repair;
pub(super) mod store;
pub(super) mod vector;
