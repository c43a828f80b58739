//! Which cells of a grid a task has, and in what order.

use std::ops::Range;

use couplet::{Grid, Result, Tile};
use serde::{Deserialize, Serialize};

/// OASIS counts cells in 4-byte integers.
const MAX_CELLS: i64 = i32::MAX as i64;

/// What a task gives to `oasis_def_partition`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Partition {
    /// Stretches of cells, counted from 0, in the order of the task's arrays. None is empty.
    stretches: Vec<Range<usize>>,
    /// `ig_size`
    pub grid_size: Option<usize>,
}

impl Partition {
    /// From `ig_paral`, whose first number is the kind of partition.
    pub fn new(description: &[i32], grid_size: i32) -> Result<Self> {
        let at = |index: i64| match description.get(index as usize) {
            Some(&number) if number >= 0 => Ok(i64::from(number)),
            Some(number) => refuse!("ig_paral({}) is {number}, which is negative", index + 1),
            None => refuse!("ig_paral ends before element {}", index + 1),
        };
        let mut partition = Self {
            stretches: Vec::new(),
            grid_size: usize::try_from(grid_size).ok().filter(|&size| size > 0),
        };
        match at(0)? {
            0 => partition.push(0, at(2)?)?,
            1 => partition.push(at(1)?, at(2)?)?,
            2 => {
                let (offset, nx, ny, row) = (at(1)?, at(2)?, at(3)?, at(4)?);
                if nx > row {
                    refuse!("the box has {nx} columns, but the grid has only {row}");
                }
                (0..ny * nx.min(1)).try_for_each(|y| partition.push(offset + y * row, nx))?;
            }
            3 => (1..=at(1)?).try_for_each(|k| partition.push(at(2 * k)?, at(2 * k + 1)?))?,
            4 => (0..at(1)?).try_for_each(|k| partition.push(at(2 + k)? - 1, 1))?,
            kind => refuse!(
                "ig_paral(1) is {kind}, not 0 (serial), 1 (apple), 2 (box), 3 (orange) or 4 (points)"
            ),
        }
        Ok(partition)
    }

    fn push(&mut self, start: i64, len: i64) -> Result<()> {
        let limit = self.grid_size.map_or(MAX_CELLS, |size| size as i64);
        if len > 0 && (start < 0 || start + len > limit) {
            let cell = if start < 0 { 0 } else { start + len };
            refuse!("it has cell {cell}, but cells count from 1 to {limit}");
        }
        let (start, end) = (start as usize, (start + len) as usize);
        match self.stretches.last_mut() {
            _ if len == 0 => {}
            Some(last) if last.end == start => last.end = end,
            _ => self.stretches.push(start..end),
        }
        Ok(())
    }

    pub fn cells(&self) -> impl Iterator<Item = usize> + '_ {
        self.stretches.iter().cloned().flatten()
    }

    pub fn len(&self) -> usize {
        self.stretches.iter().map(Range::len).sum()
    }

    /// One past its highest cell.
    pub fn end(&self) -> usize {
        self.stretches.iter().map(|it| it.end).max().unwrap_or(0)
    }
}

/// A task's cells, and those of them for which it speaks: where tasks overlap, the higher rank does.
pub struct Ownership {
    /// The cell of each element of the task's arrays.
    pub cells: Vec<usize>,
    /// The same, with [`Tile::HOLE`] for those that a higher rank or a later element has too.
    pub owned: Vec<usize>,
    pub has_holes: bool,
}

impl Ownership {
    pub fn new<'a>(own: &Partition, higher: impl Iterator<Item = &'a Partition>) -> Self {
        let cells = Vec::from_iter(own.cells());
        let (start, end) = (cells.iter().copied().min().unwrap_or(0), own.end());
        let mut taken = vec![false; end - start];
        for stretch in higher.flat_map(|other| &other.stretches) {
            let [from, to] = [stretch.start, stretch.end].map(|it| it.clamp(start, end) - start);
            taken[from..to].fill(true);
        }
        let mut owned = cells.clone();
        for cell in owned.iter_mut().rev() {
            if std::mem::replace(&mut taken[*cell - start], true) {
                *cell = Tile::HOLE;
            }
        }
        let has_holes = owned.contains(&Tile::HOLE);
        Self {
            cells,
            owned,
            has_holes,
        }
    }
}

/// Whether each of so many cells is in one of the partitions.
pub fn cover<'a>(partitions: impl Iterator<Item = &'a Partition>, size: usize) -> bool {
    let mut stretches = Vec::from_iter(partitions.flat_map(|it| &it.stretches));
    stretches.sort_unstable_by_key(|it| it.start);
    let extend = |end: usize, next: &Range<usize>| (next.start <= end).then(|| end.max(next.end));
    stretches.into_iter().try_fold(0, extend) == Some(size)
}

/// The tile of these cells: a rectangle if they form one, since that is the quickest to copy.
pub fn tile(cells: &[usize], grid: &Grid) -> Tile {
    let nx = grid.shape()[2];
    if let (Some(&first), Some(&last)) = (cells.first(), cells.last())
        && first.max(last) != Tile::HOLE
    {
        let (x, y) = (first % nx..last % nx + 1, first / nx..last / nx + 1);
        let rectangle = y.clone().flat_map(|y| x.clone().map(move |x| y * nx + x));
        if rectangle.eq(cells.iter().copied()) {
            return Tile::new(x, y);
        }
    }
    Tile::indices(cells)
}
