//! From which grid to which tile a field goes, and with which options.

use super::{options::RegridOptions, weights::axis::Weights};
use crate::{
    error::Result,
    grid::{Grid, Tile},
};

/// Grids, a tile and options that have been checked to fit together.
pub(super) struct Route {
    pub source: Grid,
    pub target: Grid,
    pub tile: Tile,
    pub options: RegridOptions,
    /// The source's levels for each of the tile's.
    pub vertical: Weights,
    /// Each level of the target is one of the source's. That is asked of all and not just the tile's, since
    /// a copy can have other bits than a sum of one term.
    pub selects_levels: bool,
    /// The grids have the same cells on a level.
    pub same_columns: bool,
    /// The length of the caller's array, and of one level of it.
    pub array_len: usize,
    pub level_len: usize,
}

impl Route {
    pub fn new(source: &Grid, target: &Grid, tile: &Tile, options: &RegridOptions) -> Result<Self> {
        options.check(source, target)?;
        tile.check(target)?;
        let [levels, rows, columns] = tile.shape(target);
        let levels = (0..if tile.is_empty() { 0 } else { levels }).map(|k| tile.level(k));
        let all_levels = Weights::vertical(source, target, options.vertical, 0..target.shape()[0]);
        Ok(Self {
            source: source.clone(),
            target: target.clone(),
            selects_levels: all_levels.is_ok_and(|it| it.is_selection()),
            tile: tile.clone(),
            options: options.clone(),
            vertical: Weights::vertical(source, target, options.vertical, levels)?,
            same_columns: options.keeps_columns(source, target),
            array_len: tile.array_len(target),
            level_len: rows.saturating_mul(columns),
        })
    }

    /// The target's mask, if the cells that it shuts need no weights. The separable kernel has none to
    /// spare, and a mask for each level would leave few.
    pub fn skipping_mask(&self) -> Option<&[bool]> {
        let ([_, ny, nx], options) = (self.target.shape(), &self.options);
        let is_sparse = !self.same_columns && !options.is_separable(&self.source, &self.target);
        (self.target.mask()).filter(|mask| is_sparse && mask.len() == ny * nx)
    }

    /// The route between whole grids for their horizontal weights alone. Their levels need not fit.
    pub fn horizontal(source: &Grid, target: &Grid, options: &RegridOptions) -> Result<Self> {
        let (from, to) = (source.surface(), target.surface());
        Ok(Self {
            source: source.clone(),
            target: target.clone(),
            ..Self::new(&from, &to, &Tile::whole(&to), options)?
        })
    }
}
