//! Weight files, as SCRIP, CDO, OASIS, YAC and ESMF write them.

pub(super) mod column;
pub(super) mod links;
mod options;
pub(super) mod read;
pub(super) mod scrip;
pub(super) mod write;

/// The most cells that a file's 32-bit addresses count.
const MAX_CELLS: usize = i32::MAX as usize;
