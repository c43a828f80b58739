//! Tiles, and the rest of a field's declaration.

use std::{
    ffi::{c_char, c_int},
    mem::MaybeUninit,
};

use couplet::{Error, Result, Tile};
use session::pointers::optional;

use crate::{
    arguments::{output, pairs, text},
    grid::couplet_grid,
    status::call,
};

/// The part of a grid that a task holds. Indices start at 0. Members that are not needed are 0.
#[repr(C)]
#[derive(Default)]
pub struct couplet_tile {
    /// The first column.
    pub x: usize,
    /// The number of columns.
    pub nx: usize,
    /// The first row.
    pub y: usize,
    /// The number of rows.
    pub ny: usize,
    /// Extra columns on each side in the task's array, which a send skips and a get leaves alone.
    pub halo_x: usize,
    /// Extra rows on each side.
    pub halo_y: usize,
    /// The indices of the levels that the array holds, in its order; NULL for all.
    pub levels: *const usize,
    /// The number of `levels`.
    pub level_count: usize,
    /// In place of a rectangle, the indices `y * nx + x` of the cells that the array holds, in its
    /// order; `nx` is then their number. An element at COUPLET_HOLE is neither read nor written, and a
    /// consumer may have a cell more than once.
    pub cells: *const usize,
}

impl couplet_tile {
    /// # Safety
    ///
    /// The contract holds for the members.
    unsafe fn read(&self) -> Result<Tile> {
        let span = |first: usize, len| first..first.saturating_add(len);
        // SAFETY: the contract.
        let tile = match unsafe { optional("cells", self.cells, self.nx) }? {
            Some(cells) => Tile::indices(cells),
            None => Tile::new(span(self.x, self.nx), span(self.y, self.ny)),
        };
        let tile = tile.halo(self.halo_x, self.halo_y);
        // SAFETY: the contract.
        match unsafe { optional("levels", self.levels, self.level_count) }? {
            Some(levels) => Ok(tile.levels(levels.iter().copied())),
            None if self.level_count == 0 => Ok(tile),
            None => Err(Error::invalid(
                "the tile has a `level_count` but no `levels`",
            )),
        }
    }
}

/// A field's name, tile and options.
///
/// # Safety
///
/// The contract holds for the arguments.
pub(crate) unsafe fn declaration<'a, O: Default>(
    name: *const c_char,
    tile: Option<&couplet_tile>,
    options: *const *const c_char,
    set: fn(&mut O, &str, &str) -> Result<()>,
) -> Result<(&'a str, Option<Tile>, O)> {
    // SAFETY: the contract.
    let (name, tile, options) = unsafe {
        (
            text("name", name)?,
            tile.map(|tile| tile.read()),
            pairs(options),
        )
    };
    let attempt = || {
        let mut all = O::default();
        options?
            .into_iter()
            .try_for_each(|(key, value)| set(&mut all, key, value))?;
        Ok((name, tile.transpose()?, all))
    };
    attempt().map_err(|error: Error| error.context(format_args!("cannot declare {name:?}")))
}

/// The band of rows that falls to `rank` when `tasks` tasks split the grid evenly. It may be empty.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_tile_share(
    grid: couplet_grid,
    rank: usize,
    tasks: usize,
    tile: Option<&mut MaybeUninit<couplet_tile>>,
) -> c_int {
    call(|| {
        let tile = output("tile", tile, couplet_tile::default())?;
        let share = Tile::share(&grid.get()?, rank, tasks);
        if share.cell_indices().is_some() {
            return Err(Error::invalid(
                "a part of a grid brings its own tile; declare with NULL",
            ));
        }
        (tile.x, tile.nx) = (share.x().start, share.x().len());
        (tile.y, tile.ny) = (share.y().start, share.y().len());
        Ok(())
    })
}
