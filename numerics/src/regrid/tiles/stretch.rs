//! Cells that follow each other both in the grid and in an array.

use crate::grid::{Grid, Tile};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::regrid) struct Stretch {
    /// The first one's index `y * nx + x`, and its place in the array.
    pub cell: usize,
    pub place: usize,
    pub len: usize,
}

impl Stretch {
    /// Those of a tile, with their places in one level of the task's array.
    pub fn of_tile(tile: &Tile, grid: &Grid) -> Vec<Self> {
        let ([_, ny, nx], cells) = (grid.shape(), cells_per_level(tile, grid));
        let first_level = tile.runs(grid).take_while(|run| run.packed < cells);
        Vec::from_iter(first_level.map(|run| Self {
            cell: run.global % (ny * nx),
            place: run.array,
            len: run.len.min(cells - run.packed),
        }))
    }

    pub fn cells(&self) -> std::ops::Range<usize> {
        self.cell..self.cell + self.len
    }
}

pub(super) fn cells_per_level(tile: &Tile, grid: &Grid) -> usize {
    tile.cells(grid) / tile.shape(grid)[0].max(1)
}
