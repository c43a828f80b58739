//! Between equal grids there is nothing to weigh: cells are copied, and converted if need be.

use std::ops::Range;

use super::{
    layout::Held,
    stages::{
        convert::{self, NO_INTEGER},
        finish::Rule,
    },
    transfer::{Pieces, Route, Sample},
};
use crate::{
    element::{Cells, CellsMut},
    error::Result,
};

/// Cells are converted through a buffer of this length.
const BATCH: usize = 256;

/// The first cell of a block on one level.
struct Origin {
    /// In the part's data.
    from: usize,
    /// In the output.
    to: usize,
    /// The level in the source and in the target.
    levels: [usize; 2],
}

impl Origin {
    /// One for each of the tile's levels for whose source level there is a `from`.
    fn all(
        route: &Route,
        from: impl Fn(usize) -> Option<usize>,
        to: impl Fn(usize) -> usize,
    ) -> Vec<Self> {
        let origin = |k: usize| {
            let level = route.vertical.of(k)[0].index;
            Some(Self {
                from: from(level)?,
                to: to(k),
                levels: [level, route.tile.level(k)],
            })
        };
        (0..route.vertical.len()).filter_map(origin).collect()
    }
}

/// The cells that one part gives: from each origin, `rows` stretches of `len` cells.
struct Block {
    part: Held,
    origins: Vec<Origin>,
    rows: usize,
    len: usize,
    /// From one stretch to the next, in the part's data and in the output.
    strides: [usize; 2],
    /// The first cell, and the length of a row, in the grid.
    corner: [usize; 2],
    /// In place of rows, if either tile is a list.
    listed: Vec<Stretch>,
}

/// Cells that follow each other, counted from an origin.
#[derive(Clone, Copy)]
struct Stretch {
    from: usize,
    to: usize,
    /// The first in the grid. If there is a mask, the others follow it there too.
    cell: usize,
    len: usize,
}

/// The copies that fill one tile.
pub(super) struct Copies {
    blocks: Vec<Block>,
    /// Every cell of the tile is in some block.
    complete: bool,
    masked: bool,
}

impl Block {
    fn new(route: &Route, part: &Held) -> Option<Self> {
        let meet = |a: Range<usize>, b: Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        let (x, y) = (
            meet(part.tile.x(), route.tile.x()),
            meet(part.tile.y(), route.tile.y()),
        );
        if x.is_empty() || y.is_empty() {
            return None;
        }
        let (row, column) = (
            y.start - route.tile.y().start,
            x.start - route.tile.x().start,
        );
        let from = |level| part.offset(level, y.start, x.start);
        let origins = Origin::all(route, from, |k| route.place(k, row) + column);
        let nx = route.source.shape()[2];
        (!origins.is_empty()).then(|| Self {
            part: part.clone(),
            origins,
            rows: y.len(),
            len: x.len(),
            strides: [part.tile.x().len(), route.shape[2]],
            corner: [y.start * nx + x.start, nx],
            listed: Vec::new(),
        })
    }

    /// `places` has where the output has each cell of the grid, from its first.
    fn listed(route: &Route, part: &Held, places: &[Option<usize>], masked: bool) -> Option<Self> {
        let cells = part.tile.columns(&route.source).enumerate();
        let cells = cells.filter_map(|(from, cell)| {
            Some(Stretch {
                from,
                to: places[cell]?,
                cell,
                len: 1,
            })
        });
        let mut listed: Vec<Stretch> = cells.collect();
        listed.dedup_by(
            |next,
             Stretch {
                 from,
                 to,
                 cell,
                 len,
             }| {
                let follows = (next.from, next.to) == (*from + *len, *to + *len)
                    && (!masked || next.cell == *cell + *len);
                *len += usize::from(follows);
                follows
            },
        );
        listed.shrink_to_fit();
        let origins = Origin::all(
            route,
            |level| part.level_start(level),
            |k| route.place(k, 0),
        );
        (!origins.is_empty() && !listed.is_empty()).then(|| Self {
            part: part.clone(),
            origins,
            rows: 0,
            len: 0,
            strides: [1; 2],
            corner: [0; 2],
            listed,
        })
    }

    #[inline]
    fn stretches(&self) -> impl Iterator<Item = Stretch> {
        let rows = (0..self.rows).map(|row| Stretch {
            from: row * self.strides[0],
            to: row * self.strides[1],
            cell: self.corner[0] + row * self.corner[1],
            len: self.len,
        });
        rows.chain(self.listed.iter().copied())
    }

    /// Joins rows, then levels, that follow each other on both sides.
    fn join(&mut self) {
        if let [Stretch { from, to, len, .. }] = self.listed[..] {
            self.origins
                .iter_mut()
                .for_each(|at| (at.from, at.to) = (at.from + from, at.to + to));
            (self.rows, self.len, self.listed) = (1, len, Vec::new());
        }
        if self.rows == 1 || self.strides == [self.len; 2] {
            let len = self.len * self.rows;
            (self.len, self.rows) = (len, 1);
            if self
                .origins
                .is_sorted_by(|a, b| a.from + len == b.from && a.to + len == b.to)
            {
                self.len *= self.origins.len();
                self.origins.truncate(1);
                self.origins.shrink_to_fit();
            }
        }
    }
}

impl Copies {
    pub fn new(route: &Route, parts: &[Held]) -> Self {
        let masked = route.source.mask().is_some() || route.target.mask().is_some();
        let is_list = |tile: &crate::Tile| tile.cell_indices().is_some();
        let places = std::cell::LazyCell::new(|| {
            let ([_, ny, nx], width) = (route.target.shape(), route.tile.x().len());
            let mut places = vec![None; ny * nx];
            for (at, cell) in route.tile.columns(&route.target).enumerate() {
                places[cell] = Some(at / width * route.shape[2] + at % width);
            }
            places
        });
        let block = |part: &Held| match is_list(&part.tile) || is_list(&route.tile) {
            _ if route.tile.is_empty() => None,
            true => Block::listed(route, part, &places, masked),
            false => Block::new(route, part),
        };
        let mut blocks: Vec<Block> = parts.iter().filter_map(block).collect();
        if !masked {
            blocks.iter_mut().for_each(Block::join);
        }
        let cells: usize = blocks
            .iter()
            .map(|b| b.origins.len() * b.stretches().map(|s| s.len).sum::<usize>())
            .sum();
        Self {
            blocks,
            complete: cells == route.tile.cells(&route.target),
            masked,
        }
    }

    /// The parts that are read.
    pub fn parts(&self) -> impl Iterator<Item = &Held> {
        self.blocks.iter().map(|block| &block.part)
    }

    /// The part and the stretch of it that are the whole output, if there are such.
    pub fn unchanged(&self, route: &Route) -> Option<(usize, Range<usize>)> {
        let [block] = &self.blocks[..] else {
            return None;
        };
        let marks_alike = block.part.missing.is_none() && route.options.missing.is_none();
        let from = block.origins[0].from;
        (marks_alike && !self.masked && block.len == route.array_len)
            .then_some((block.part.number, from..from + block.len))
    }

    /// Fills the output. False if a piece's values must be weighed; then it is left unfinished.
    #[inline]
    pub fn apply(&self, route: &Route, pieces: Pieces, out: &mut CellsMut) -> Result<bool> {
        let missing = route.options.missing;
        if !self.complete {
            for run in route.tile.runs(&route.target) {
                convert::blank(out, run.array..run.array + run.len, missing)?;
            }
        }
        for block in &self.blocks {
            let piece = pieces(block.part.number);
            let has_fraction = piece.sample.fraction.is_some();
            if has_fraction && Rule::new(&route.options).whole_cell || piece.later.is_some() {
                return Ok(false);
            }
            block.part.check(&piece)?;
            let values = piece.sample.values;
            let verbatim = values.dtype == out.dtype
                && !self.masked
                && !has_fraction
                && convert::marks_alike(out.dtype, block.part.missing, missing);
            if !verbatim {
                convert_block(route, block, piece.sample, out)?;
                continue;
            }
            let size = values.dtype.size();
            for origin in &block.origins {
                for Stretch { from, to, len, .. } in block.stretches() {
                    let [from, to, len] =
                        [origin.from + from, origin.to + to, len].map(|n| n * size);
                    out.bytes[to..to + len].copy_from_slice(&values.bytes[from..from + len]);
                }
            }
        }
        Ok(true)
    }
}

#[inline(never)]
fn convert_block(route: &Route, block: &Block, sample: Sample, out: &mut CellsMut) -> Result<()> {
    if sample.values.dtype.is_float() || out.dtype.is_float() {
        convert_through(
            route,
            block,
            sample,
            out,
            f64::NAN,
            convert::widen,
            convert::narrow,
        )
    } else {
        let (widen, narrow) = (convert::widen_exactly, convert::narrow_exactly);
        convert_through(route, block, sample, out, NO_INTEGER, widen, narrow)
    }
}

/// Converts through numbers of type `N`, of which `gap` stands for "missing".
fn convert_through<N: Copy>(
    route: &Route,
    block: &Block,
    sample: Sample,
    out: &mut CellsMut,
    gap: N,
    widen: fn(Cells, usize, Option<f64>, &mut [N]),
    narrow: fn(&[N], &mut CellsMut, usize, Option<f64>) -> Result<()>,
) -> Result<()> {
    let mut buffer = [gap; BATCH];
    let least = Rule::new(&route.options).min_coverage;

    for origin in &block.origins {
        for Stretch {
            from,
            to,
            cell,
            len,
        } in block.stretches()
        {
            let grids = [&route.source, &route.target];
            let masks = [0, 1].map(|side| grids[side].mask_level(origin.levels[side]));
            for done in (0..len).step_by(BATCH) {
                let batch = &mut buffer[..BATCH.min(len - done)];
                let from = origin.from + from + done;
                widen(sample.values, from, block.part.missing, batch);
                if let Some(fraction) = sample.fraction {
                    for (number, &share) in batch.iter_mut().zip(&fraction[from..]) {
                        let present = share > 0.0 && share >= least;
                        *number = if present { *number } else { gap };
                    }
                }
                for mask in masks.iter().flatten() {
                    for (number, &open) in batch.iter_mut().zip(&mask[cell + done..]) {
                        *number = if open { *number } else { gap };
                    }
                }
                let to = origin.to + to + done;
                narrow(batch, out, to, route.options.missing)?;
            }
        }
    }
    Ok(())
}
