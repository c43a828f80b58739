//! The passes before and after the kernels. Each is a short loop over one block, and one that the
//! options do not ask for costs nothing.

pub(super) mod coast;
pub(super) mod convert;
pub(super) mod creep;
pub(super) mod fill;
pub(super) mod finish;
pub(super) mod integrals;
pub(super) mod nan;
pub(super) mod nearest;
pub(super) mod read;
pub(super) mod repair;
pub(super) mod store;
pub(super) mod totals;
pub(super) mod vector;

use super::{kernels::KernelBlock, route::Route};

/// One block on one level of the tile.
#[derive(Clone, Copy)]
pub(super) struct BlockOnLevel<'b> {
    pub route: &'b Route,
    pub block: &'b KernelBlock,
    /// The level, counted among the tile's.
    pub k: usize,
    /// The first of the tile's levels on which the same gaps make the same coast.
    pub class: usize,
    /// The set of the block's targets that are unmasked and in the tile.
    pub unmasked: &'b [u8],
}

impl<'b> BlockOnLevel<'b> {
    pub fn cover(self) -> finish::Cover<'b> {
        finish::Cover {
            of_cells: self.block.cover.as_deref(),
            of_level: self.route.vertical.cover[self.k],
        }
    }
}
