//! Where the source's cells lie: in which part, and where in a line.

use std::ops::Range;

use super::{Part, Piece};
use crate::{
    error::{Result, refuse},
    grid::{Grid, Tile},
};

/// The source's columns that a line holds, in rising order.
pub(super) struct Window(Vec<Range<usize>>);

impl Window {
    /// The shortest stretch that has every used column. It may run across the seam.
    pub fn around(used: &[bool]) -> Self {
        let columns = || (0..used.len()).filter(|&x| used[x]);
        let Some((first, last)) = columns().next().zip(columns().next_back()) else {
            return Self(Vec::new());
        };
        let widest_gap = columns().zip(columns().skip(1)).max_by_key(|(a, b)| b - a);
        Self(match widest_gap {
            Some((a, b)) if b - a > first + used.len() - last => vec![first..a + 1, b..last + 1],
            _ => std::iter::once(first..last + 1).collect(),
        })
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.0.iter().cloned().flatten()
    }

    /// Where a line holds this column.
    pub fn place(&self, x: usize) -> usize {
        self.0
            .iter()
            .map(|run| x.clamp(run.start, run.end) - run.start)
            .sum()
    }
}

/// A part that is read.
#[derive(Clone)]
pub(super) struct Held {
    /// The number by which the caller knows it.
    pub number: usize,
    pub tile: Tile,
    pub missing: Option<f64>,
    cells: usize,
    /// The cells on each level of the part's data, and where on a level `tile` starts.
    plane: usize,
    start: usize,
}

impl Held {
    pub fn new(number: usize, part: &Part, grid: &Grid) -> Self {
        let missing = part.missing.filter(|sentinel| !sentinel.is_nan());
        Self {
            number,
            tile: part.tile.clone(),
            missing,
            cells: part.tile.cells(grid),
            plane: part.tile.x().len() * part.tile.y().len(),
            start: 0,
        }
    }

    /// The part itself or, of a list, each stretch of a row that it has.
    pub fn rectangles(self, grid: &Grid) -> Vec<Self> {
        let (Some(cells), nx) = (self.tile.cell_indices(), grid.shape()[2]) else {
            return vec![self];
        };
        let stretches = cells.chunk_by(|a, b| a + 1 == *b && b % nx > 0);
        let rectangles = stretches.scan(0, |end, stretch| {
            let (x, y) = (stretch[0] % nx, stretch[0] / nx);
            let start = std::mem::replace(end, *end + stretch.len());
            Some(Self {
                tile: self.tile.moved(x..x + stretch.len(), y..y + 1),
                start,
                ..self
            })
        });
        rectangles.collect()
    }

    /// Whether the part has one of the levels that are true.
    pub fn has_any(&self, levels: &[bool]) -> bool {
        match self.tile.level_indices() {
            Some(held) => held.iter().any(|&level| levels[level]),
            None => levels.contains(&true),
        }
    }

    /// Where the part's data has the first of its cells on this level, if it has the level.
    #[inline]
    pub fn level_start(&self, level: usize) -> Option<usize> {
        let k = match self.tile.level_indices() {
            Some(levels) => levels.iter().position(|&held| held == level)?,
            None => level,
        };
        Some(k * self.plane + self.start)
    }

    /// Where the data of a rectangle has this cell, if it has the level.
    pub fn offset(&self, level: usize, y: usize, x: usize) -> Option<usize> {
        let (columns, rows) = (self.tile.x(), self.tile.y());
        Some(self.level_start(level)? + (y - rows.start) * columns.len() + x - columns.start)
    }

    /// Checks that a piece has a value, and any fraction, for each cell of the part.
    #[inline]
    pub fn check(&self, piece: &Piece) -> Result<()> {
        for sample in std::iter::once(&piece.sample).chain(piece.later.as_ref().map(|l| &l.0)) {
            let (values, cells) = (sample.values, self.cells);
            if values.bytes.len() != cells * values.dtype.size() {
                refuse!("the source has {} values for {cells} cells", values.len());
            }
            if let Some(fraction) = sample.fraction.filter(|fraction| fraction.len() != cells) {
                refuse!(
                    "the fraction has {} values for {cells} cells",
                    fraction.len()
                );
            }
        }
        Ok(())
    }
}

/// The columns of a line that come from one part.
pub(super) struct Segment {
    /// An index into [`Layout::held`].
    pub held: usize,
    /// The first column in the grid.
    pub x: usize,
    /// The columns in a line.
    pub places: Range<usize>,
}

/// The cells of the source that a transfer uses.
pub(super) struct Needs {
    pub window: Window,
    pub rows: Vec<bool>,
    pub levels: Vec<bool>,
}

/// The parts of one field, in bands of rows that are divided among parts in the same way.
pub(super) struct Layout {
    pub held: Vec<Held>,
    /// The rows at which a band ends and the next begins.
    cuts: Vec<usize>,
    bands: Vec<Vec<Segment>>,
}

impl Layout {
    pub fn new(parts: impl Iterator<Item = Held>, needs: &Needs) -> Self {
        let overlaps = |tile: &Tile| {
            let (x, runs) = (tile.x(), needs.window.0.iter());
            let overlaps = runs.map(move |run| run.start.max(x.start)..run.end.min(x.end));
            overlaps.filter(|overlap| !overlap.is_empty())
        };
        let needed = |part: &Held| {
            overlaps(&part.tile).next().is_some()
                && part.tile.y().any(|y| needs.rows[y])
                && part.has_any(&needs.levels)
        };
        let held: Vec<Held> = parts.filter(needed).collect();
        let mut cuts: Vec<usize> = held
            .iter()
            .flat_map(|h| [h.tile.y().start, h.tile.y().end])
            .collect();
        cuts.sort_unstable();
        cuts.dedup();
        let bands = (0..=cuts.len()).map(|_| Vec::new()).collect();
        let mut layout = Self { held, cuts, bands };
        for (held, part) in layout.held.iter().enumerate() {
            for band in layout.band(part.tile.y().start)..layout.band(part.tile.y().end) {
                layout.bands[band].extend(overlaps(&part.tile).map(|columns| {
                    let at = needs.window.place(columns.start);
                    Segment {
                        held,
                        x: columns.start,
                        places: at..at + columns.len(),
                    }
                }));
            }
        }
        layout
    }

    /// The rows that are divided among parts as this one is.
    pub fn rows_like(&self, y: usize) -> Range<usize> {
        let (before, after) = self.cuts.split_at(self.band(y));
        *before.last().unwrap_or(&0)..*after.first().unwrap_or(&usize::MAX)
    }

    fn band(&self, y: usize) -> usize {
        self.cuts.partition_point(|&cut| cut <= y)
    }

    /// The segments of a row, each with its part and its offset in that part's data.
    pub fn row(&self, level: usize, y: usize) -> impl Iterator<Item = (&Segment, &Held, usize)> {
        self.bands[self.band(y)].iter().filter_map(move |segment| {
            let held = &self.held[segment.held];
            Some((segment, held, held.offset(level, y, segment.x)?))
        })
    }
}
