//! The part of a grid that one task holds.

use std::{fmt, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Grid,
    list::{CellList, HOLE, follows, gallop},
};
use crate::{
    error::{Result, refuse},
    flat::{Packer, Unpacker},
};

/// A rectangle or a list of cells on some or all levels, and the halo around it in the task's array.
///
/// Indices start at 0. A tile may be empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tile {
    x: Range<usize>,
    y: Range<usize>,
    levels: Option<Arc<[usize]>>,
    halo: [usize; 2],
    list: Option<Arc<CellList>>,
}

/// A stretch of a tile's cells that is contiguous in all three of its layouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// Where it starts in the task's array, which has the halo.
    pub array: usize,
    /// Where it starts among the tile's cells alone.
    pub packed: usize,
    /// Where it starts in the whole grid.
    pub global: usize,
    /// The number of cells.
    pub len: usize,
}

impl Tile {
    /// In a [list](Tile::indices), an element of the array that is no cell, such as one of a halo.
    pub const HOLE: usize = HOLE;

    /// These columns and rows, on all levels.
    pub fn new(x: Range<usize>, y: Range<usize>) -> Self {
        Self {
            x,
            y,
            levels: None,
            halo: [0, 0],
            list: None,
        }
    }

    /// The cells with these indices `y * nx + x`, on all levels. The array holds them in this
    /// order, as one row.
    ///
    /// An element at a [`Tile::HOLE`] is neither read nor written. A consumer's list may have a cell
    /// more than once, and gets it in each place.
    pub fn indices(cells: &[usize]) -> Self {
        Self::new(0..0, 0..0).listing(CellList::new(cells.to_vec()))
    }

    /// The same levels of these cells, without a halo.
    fn listing(&self, list: CellList) -> Self {
        Self {
            x: 0..list.entries.len(),
            list: Some(Arc::new(list)),
            ..self.moved(0..0, 0..1)
        }
    }

    /// The same cells in the same order, in an array without halo and holes.
    pub(crate) fn packed(&self) -> Self {
        match self.list.as_ref().filter(|list| list.facts.holes > 0) {
            Some(list) => {
                let cells = list.entries.iter().copied().filter(|&cell| cell != HOLE);
                self.listing(CellList::new(cells.collect()))
            }
            None => self.clone().halo(0, 0),
        }
    }

    /// Of a list with holes or repeats: the tile that has each of its cells once, rising, and
    /// where that has each entry.
    pub(crate) fn distinct(&self) -> Option<(Self, Vec<Option<usize>>)> {
        let list = self.list.as_ref()?;
        if list.facts.holes == 0 && list.facts.repeated.is_none() {
            return None;
        }
        let (mut cells, mut picks) = (Vec::new(), vec![None; list.entries.len()]);
        for &[first, position, len] in list.stretches.iter() {
            // The cells from `first` to the last so far are all there, in a row.
            let end = cells.last().map_or(first, |last| first.max(last + 1));
            let at = cells.len() - (end - first);
            cells.extend(end..first + len);
            (0..len).for_each(|i| picks[position + i] = Some(at + i));
        }
        Some((self.listing(CellList::new(cells)), picks))
    }

    /// The whole grid; of a [part](Grid::part), its cells.
    pub fn whole(grid: &Grid) -> Self {
        Self::share(grid, 0, 1)
    }

    /// The band of rows that falls to `rank` when `tasks` tasks split the grid evenly. Of an
    /// unstructured grid or of points, it is a stretch of the one row.
    ///
    /// Some bands are empty if the tasks outnumber the rows, as is that of a rank past the last.
    /// A task's share of its own [part](Grid::part) is all of it.
    pub fn share(grid: &Grid, rank: usize, tasks: usize) -> Self {
        if let Some(part) = &grid.0.part {
            return part.tile.clone();
        }
        let [_, ny, nx] = grid.shape();
        let share = |len: usize| {
            let start = |rank: usize| {
                (rank.min(tasks) as u128 * len as u128).div_ceil(tasks.max(1) as u128) as usize
            };
            start(rank)..start(rank.saturating_add(1))
        };
        match grid.is_one_row() {
            true => Self::new(share(nx), 0..1),
            false => Self::new(0..nx, share(ny)),
        }
    }

    /// The same tile on only these levels of the grid, which the array holds in this order.
    #[must_use]
    pub fn levels(mut self, indices: impl IntoIterator<Item = usize>) -> Self {
        // No grid has more, and `check` says so; an endless range must not fill the memory first.
        let indices = indices.into_iter().take(super::axis::MAX_POINTS + 1);
        self.levels = Some(indices.collect());
        self
    }

    /// The same columns on every level.
    pub(crate) fn on_all_levels(mut self) -> Self {
        self.levels = None;
        self
    }

    /// The same tile in an array with `x` extra columns and `y` extra rows on each side.
    /// A send skips them, and a get leaves them alone.
    #[must_use]
    pub fn halo(mut self, x: usize, y: usize) -> Self {
        self.halo = [x, y];
        self
    }

    /// The cells of a tile that [lists](Tile::indices) them, with its holes.
    pub fn cell_indices(&self) -> Option<&[usize]> {
        self.list.as_ref().map(|list| &list.entries[..])
    }

    /// The columns; of a list, `0..len`.
    pub fn x(&self) -> Range<usize> {
        self.x.clone()
    }

    /// The rows; of a list, `0..1`.
    pub fn y(&self) -> Range<usize> {
        self.y.clone()
    }

    /// The levels, or `None` for all of them.
    pub fn level_indices(&self) -> Option<&[usize]> {
        self.levels.as_deref()
    }

    /// The halo's width in x and in y.
    pub fn halo_widths(&self) -> [usize; 2] {
        self.halo
    }

    /// The grid's index of the tile's `k`th level.
    pub(crate) fn level(&self, k: usize) -> usize {
        self.levels.as_ref().map_or(k, |levels| levels[k])
    }

    fn level_count(&self, grid: &Grid) -> usize {
        self.levels.as_ref().map_or(grid.shape()[0], |l| l.len())
    }

    /// Whether the tile has no cells.
    pub fn is_empty(&self) -> bool {
        self.width() == 0 || self.y.is_empty() || self.level_indices() == Some(&[])
    }

    /// The cells in a row.
    fn width(&self) -> usize {
        self.x.len() - self.list.as_ref().map_or(0, |list| list.facts.holes)
    }

    /// The levels, rows and columns of the task's array, with the halo.
    pub fn shape(&self, grid: &Grid) -> [usize; 3] {
        let padded = |len: usize, halo: usize| len.saturating_add(halo.saturating_mul(2));
        let [x, y] = self.halo;
        [
            self.level_count(grid),
            padded(self.y.len(), y),
            padded(self.x.len(), x),
        ]
    }

    /// The length of the task's array, with the halo.
    pub fn array_len(&self, grid: &Grid) -> usize {
        self.shape(grid).into_iter().fold(1, usize::saturating_mul)
    }

    /// The [`shape`](Self::shape) without the halo and holes.
    pub(crate) fn packed_shape(&self, grid: &Grid) -> [usize; 3] {
        [self.level_count(grid), self.y.len(), self.width()]
    }

    /// The number of cells, without the halo and holes.
    pub fn cells(&self, grid: &Grid) -> usize {
        let level = self.width().saturating_mul(self.y.len());
        level.saturating_mul(self.level_count(grid))
    }

    /// Checks that the tile lies within the grid, has no cell twice, and that its array can exist.
    pub fn check(&self, grid: &Grid) -> Result<()> {
        let [levels, ny, nx] = grid.shape();
        if let Some(CellList { facts, .. }) = self.list.as_deref() {
            if let Some(cell) = facts.highest.filter(|&cell| cell >= ny * nx) {
                refuse!(
                    "the tile's cell {cell} lies outside the grid's 0..{}",
                    ny * nx
                );
            }
            if let Some(cell) = facts.repeated {
                refuse!("the tile has cell {cell} twice");
            }
        }
        let ranges = [("x", &self.x, nx), ("y", &self.y, ny)];
        for (name, range, len) in ranges.into_iter().filter(|_| self.list.is_none()) {
            if range.start > range.end {
                refuse!("the tile's {name} range {range:?} runs backwards");
            }
            if range.end > len && !range.is_empty() {
                refuse!("the tile's {name} range {range:?} lies outside the grid's 0..{len}");
            }
        }
        if let Some(indices) = self.level_indices() {
            let mut seen = vec![false; levels];
            for &level in indices {
                match seen.get_mut(level) {
                    None => refuse!("the tile's level {level} lies outside the grid's 0..{levels}"),
                    Some(true) => refuse!("the tile has level {level} twice"),
                    Some(seen) => *seen = true,
                }
            }
        }
        if self.array_len(grid) > isize::MAX as usize / size_of::<f64>() {
            refuse!(
                "the tile's halo of {} x {} is too large",
                self.halo[0],
                self.halo[1]
            );
        }
        Ok(())
    }

    /// Whether a cell belongs to both tiles. Halos do not count.
    pub fn overlaps(&self, other: &Self, grid: &Grid) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
        let within = |list: &CellList, tile: &Self| {
            let cells = list
                .stretches
                .iter()
                .flat_map(|&[cell, _, len]| cell..cell + len);
            let rising = Vec::from_iter(cells.filter_map(|cell| u32::try_from(cell).ok()));
            let mut found = false;
            tile.find(grid, &rising, |_, _| found = true);
            found
        };
        let levels = match (self.level_indices(), other.level_indices()) {
            (Some(a), Some(b)) => a.iter().any(|level| b.contains(level)),
            (Some(some), None) | (None, Some(some)) => !some.is_empty(),
            (None, None) => true,
        };
        levels
            && match (&self.list, &other.list) {
                (Some(list), _) => within(list, other),
                (_, Some(list)) => within(list, self),
                _ => meet(&self.x, &other.x) && meet(&self.y, &other.y),
            }
    }

    /// Visits those of the `rising` cells `y * nx + x` that the tile has: each one's position there,
    /// and among the tile's cells on a level. It skips over the others by binary search.
    pub(crate) fn find(&self, grid: &Grid, rising: &[u32], mut visit: impl FnMut(usize, usize)) {
        if let Some(list) = &self.list {
            return list.find(rising, visit);
        }
        let (nx, mut at) = (grid.shape()[2], 0);
        while let Some(&cell) = rising.get(at).filter(|_| !self.x.is_empty()) {
            let (x, y) = (cell as usize % nx, cell as usize / nx);
            let row = self.y.start.max(y + usize::from(x >= self.x.end));
            if row >= self.y.end {
                return;
            }
            let first = row * nx + self.x.start;
            at += gallop(&rising[at..], |&cell| (cell as usize) < first);
            while let Some(x) = rising.get(at).map(|&cell| cell as usize - first)
                && x < self.x.len()
            {
                visit(at, (row - self.y.start) * self.x.len() + x);
                at += 1;
            }
        }
    }

    /// The index `y * nx + x` of each of the tile's cells on a level, in order.
    #[cfg(test)]
    pub(crate) fn columns(&self, grid: &Grid) -> impl Iterator<Item = usize> + use<'_> {
        let (nx, list) = (grid.shape()[2], self.cell_indices());
        self.y().flat_map(move |y| {
            self.x()
                .map(move |x| list.map_or(y * nx + x, |list| list[x]))
        })
    }

    /// The rectangle around a list, and where a level of it has each of the list's cells.
    pub(crate) fn around_list(&self, grid: &Grid) -> Option<(Self, Vec<usize>)> {
        let (cells, nx) = (self.cell_indices()?, grid.shape()[2]);
        let span = |of: &dyn Fn(&usize) -> usize| {
            let all = cells.iter().map(of);
            all.clone().min().unwrap_or(0)..all.max().map_or(0, |last| last + 1)
        };
        let (x, y) = (span(&|cell| cell % nx), span(&|cell| cell / nx));
        let pick = |cell: &usize| (cell / nx - y.start) * x.len() + cell % nx - x.start;
        let picks = cells.iter().map(pick).collect();
        Some((self.moved(x, y), picks))
    }

    /// The same levels of these columns and rows, without a halo.
    pub(crate) fn moved(&self, x: Range<usize>, y: Range<usize>) -> Self {
        Self {
            levels: self.levels.clone(),
            ..Self::new(x, y)
        }
    }

    /// The tile's cells in order, in stretches that are as long as they can be.
    /// A tile must pass [`Tile::check`] for these to mean anything.
    pub fn runs(&self, grid: &Grid) -> impl Iterator<Item = Run> + use<'_> {
        let [_, ny, nx] = grid.shape();
        let [levels, array_rows, array_columns] = self.shape(grid);
        let levels = if self.is_empty() { 0 } else { levels };
        let (width, height, [halo_x, halo_y]) = (self.x.len(), self.y.len(), self.halo);
        let rows_join = width == nx && halo_x == 0;
        let levels_join = rows_join && height == ny && halo_y == 0;
        // Wrapping, so that a tile that fails its check gives nonsense and no panic.
        let index = |level: usize, rows: usize, y: usize, columns: usize, x: usize| {
            let row = level.wrapping_mul(rows).wrapping_add(y);
            row.wrapping_mul(columns).wrapping_add(x)
        };
        let (mut k, mut row, mut at, mut packed) = (0, 0, 0, 0);
        std::iter::from_fn(move || {
            if k >= levels {
                return None;
            }
            if let Some(cells) = self.cell_indices() {
                while cells[at] == HOLE {
                    (k, at) = (k + (at + 1) / width, (at + 1) % width);
                }
                if k >= levels {
                    return None;
                }
                let joined = |pair: &&[usize]| follows(pair[0], pair[1]);
                let run = Run {
                    array: index(
                        k,
                        array_rows,
                        halo_y,
                        array_columns,
                        halo_x.wrapping_add(at),
                    ),
                    packed,
                    global: index(self.level(k), ny, 0, nx, cells[at]),
                    len: 1 + cells[at..].windows(2).take_while(joined).count(),
                };
                (k, at) = (k + (at + run.len) / width, (at + run.len) % width);
                packed += run.len;
                return Some(run);
            }
            let mut run = Run {
                array: index(
                    k,
                    array_rows,
                    halo_y.wrapping_add(row),
                    array_columns,
                    halo_x,
                ),
                packed: index(k, height, row, width, 0),
                global: index(self.level(k), ny, self.y.start + row, nx, self.x.start),
                len: width,
            };
            row += 1;
            if rows_join || row == height {
                let first = k;
                (k, row) = (k + 1, 0);
                while levels_join
                    && k < levels
                    && self.level(k).wrapping_sub(1) == self.level(k - 1)
                {
                    k += 1;
                }
                if rows_join {
                    run.len = index(k - first, height, 0, width, 0);
                }
            }
            Some(run)
        })
    }
}

/// The form in which a run shares a tile.
impl Tile {
    /// Takes it apart.
    pub(crate) fn pack(&self, packer: &mut Packer) {
        packer.value(&(
            &self.x,
            &self.y,
            &self.levels,
            self.halo,
            self.list.is_some(),
        ));
        self.list.iter().for_each(|list| list.pack(packer));
    }

    /// Reads in place what `pack` gave.
    pub(crate) fn unpack(packed: &mut impl Unpacker) -> Result<Self> {
        let (x, y, levels, halo, is_list): (_, _, _, _, bool) = packed.value()?;
        let list = is_list
            .then(|| CellList::unpack(packed))
            .transpose()?
            .map(Arc::new);
        Ok(Self {
            x,
            y,
            levels,
            halo,
            list,
        })
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = |&cell: &usize| match cell {
            HOLE => "hole".to_owned(),
            cell => cell.to_string(),
        };
        match self.cell_indices() {
            Some([first, .., last]) if self.x.len() > 4 => {
                let (first, last) = (entry(first), entry(last));
                write!(f, "{} cells [{first}, …, {last}]", self.width())?
            }
            Some(cells) => {
                let cells = Vec::from_iter(cells.iter().map(entry));
                write!(f, "cells [{}]", cells.join(", "))?
            }
            None => write!(f, "x {:?}, y {:?}", self.x, self.y)?,
        }
        if let Some(levels) = &self.levels {
            write!(f, ", levels {levels:?}")?;
        }
        match self.halo {
            [0, 0] => Ok(()),
            [x, y] => write!(f, ", halo {x} x {y}"),
        }
    }
}
