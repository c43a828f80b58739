//! A get into an array that has holes, or that has a cell more than once.
//!
//! Regridding fills a scratch array that has each cell once, and that is then dealt out.

use std::{cell::Cell, collections::HashMap, rc::Rc};

use numerics::internals::TileInternals;

use crate::{
    element::CellsMut,
    error::Result,
    grid::{Grid, Tile},
    memory::grow,
    with_dtype,
};

/// Where the caller's array has the cells of a [distinct](Tile::distinct) tile.
pub(super) struct Scatter {
    /// On one level.
    stretches: Vec<Dealt>,
    levels: usize,
    /// The elements on a level, in the scratch array and in the caller's.
    distinct_per_level: usize,
    array_per_level: usize,
}

/// Cells that follow each other `from` a place in the scratch array, and go `to` one in the caller's.
struct Dealt {
    from: usize,
    to: usize,
    len: usize,
}

/// The distinct cells of a tile, and the way from them to its array unless it has just those.
type Distinct = (Tile, Option<Rc<Scatter>>);

/// By a tile and the levels of its grid, so that fields share them.
#[derive(Default)]
pub(super) struct Scatters(HashMap<(Tile, usize), Distinct>);

impl Scatters {
    pub fn of(&mut self, tile: &Tile, grid: &Grid) -> Distinct {
        let known = self.0.entry((tile.clone(), grid.shape()[0]));
        known.or_insert_with(|| Scatter::of(tile, grid)).clone()
    }
}

impl Scatter {
    fn of(tile: &Tile, grid: &Grid) -> Distinct {
        let Some((distinct, picks)) = tile.distinct() else {
            return (tile.clone(), None);
        };
        let ([levels, rows, columns], [halo_x, halo_y]) = (tile.shape(grid), tile.halo_widths());
        // A halo too large for this is a fault at the start.
        let mut place = halo_y.wrapping_mul(columns).wrapping_add(halo_x);
        let mut stretches = Vec::new();
        for stretch in picks.chunk_by(|a, b| a.is_some() && a.map(|a| a + 1) == *b) {
            let (to, len) = (place, stretch.len());
            stretches.extend(stretch[0].map(|from| Dealt { from, to, len }));
            place = place.wrapping_add(len);
        }
        let scatter = Self {
            stretches,
            levels,
            distinct_per_level: distinct.x().len(),
            array_per_level: rows.wrapping_mul(columns),
        };
        (distinct, Some(Rc::new(scatter)))
    }

    /// Has `fill` write the distinct cells, and copies them to the caller's arrays.
    pub fn deal_out(
        &self,
        mut values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
        fill: impl FnOnce(CellsMut<'_>, Option<&mut [f64]>) -> Result<()>,
    ) -> Result<()> {
        // All fields use one array, which therefore stays in the cache.
        thread_local!(static SCRATCH: Cell<Vec<f64>> = const { Cell::new(Vec::new()) });
        let (cells, dtype, mut scratch) = (
            self.levels * self.distinct_per_level,
            values.dtype,
            SCRATCH.take(),
        );
        let needed = cells * if coverage.is_some() { 2 } else { 1 };
        grow(&mut scratch, needed, "a tile")?;
        let (made, covered) = scratch[..needed].split_at_mut(cells);
        let bytes = &mut bytemuck::cast_slice_mut(made)[..cells * dtype.size()];
        fill(
            CellsMut { dtype, bytes },
            coverage.is_some().then_some(&mut *covered),
        )?;
        with_dtype!(dtype, T => self.copy::<T>(bytemuck::cast_slice(made), values.typed()));
        if let Some(coverage) = coverage {
            self.copy(covered, coverage);
        }
        SCRATCH.set(scratch);
        Ok(())
    }

    fn copy<T: Copy>(&self, cells: &[T], array: &mut [T]) {
        for level in 0..self.levels {
            let cells = &cells[level * self.distinct_per_level..];
            let array = &mut array[level * self.array_per_level..];
            for &Dealt { from, to, len } in &self.stretches {
                match len {
                    1 => array[to] = cells[from],
                    _ => array[to..to + len].copy_from_slice(&cells[from..from + len]),
                }
            }
        }
    }
}
