//! The cells of a tile that a window reduces: all but the long stretches of masked ones.

use std::ops::Range;

use crate::grid::{Grid, Tile};

/// Spans begin and end on multiples of this, and so on cache lines of a slot.
const GROUP: usize = 8;
/// Fewer masked cells in a row are quicker to reduce than to leave out.
const SHORTEST_GAP: usize = 64;
/// So many cells stay in the nearest cache from one loop to the next.
pub(super) const BLOCK: usize = 1024;

/// Up to [`BLOCK`] cells that follow each other.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// Its offset among the tile's cells.
    pub cell: usize,
    /// Its offset in the window's arrays, which have the spans end to end.
    pub kept: usize,
    pub len: usize,
}

impl Span {
    pub fn cells(self) -> Range<usize> {
        self.cell..self.cell + self.len
    }

    pub fn kept(self) -> Range<usize> {
        self.kept..self.kept + self.len
    }

    /// The part of it among these cells of the tile, which must not all lie before or after it.
    pub fn within(self, cells: &Range<usize>) -> Self {
        let cell = self.cell.max(cells.start);
        Self {
            cell,
            kept: self.kept + cell - self.cell,
            len: self.cells().end.min(cells.end) - cell,
        }
    }
}

/// In the order of the tile's cells.
pub(super) fn of_tile(grid: &Grid, tile: &Tile) -> Vec<Span> {
    let (mut spans, mut kept) = (Vec::new(), 0);
    for stretch in needed(grid, tile) {
        for cell in stretch.clone().step_by(BLOCK) {
            let len = BLOCK.min(stretch.end - cell);
            spans.push(Span { cell, kept, len });
            kept += len;
        }
    }
    spans
}

/// Stretches of the tile that have all its unmasked cells.
fn needed(grid: &Grid, tile: &Tile) -> Vec<Range<usize>> {
    let cells = tile.cells(grid);
    let Some(mask) = grid.mask() else {
        return Vec::from_iter(std::iter::once(0..cells));
    };
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for run in tile.runs(grid) {
        let flags = (mask[run.global % mask.len()..].iter()).chain(mask.iter().cycle());
        let unmasked = (run.packed..run.packed + run.len).zip(flags);
        for (cell, _) in unmasked.filter(|(_, is_open)| **is_open) {
            let start = cell - cell % GROUP;
            let end = cells.min(start + GROUP);
            match stretches.last_mut() {
                Some(last) if start < last.end + SHORTEST_GAP => last.end = end,
                _ => stretches.push(start..end),
            }
        }
    }
    stretches
}
