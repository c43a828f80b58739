//! How two sets of tiles cover each other, for flux budgets and for checking an experiment.

use super::{
    options::{Conserve, Method, Normalize, RegridOptions, Vertical},
    sample::{Part, PartData, TransferOutput},
    threads::Threads,
    transfer::Transfer,
    weights::{axis::Weights, runoff::Rivers},
};
use crate::{
    element::{Cells, CellsMut},
    error::Result,
    grid::{Grid, GridKind, Tile},
    memory::filled,
};

const WHAT: &str = "working out how two grids cover each other";

/// For each cell of the grid, whether it is unmasked and in one of the tiles.
fn wanted(grid: &Grid, tiles: &[Tile]) -> Result<Vec<bool>> {
    let mut wanted = filled(false, grid.len(), WHAT)?;
    for tile in tiles {
        tile.check(grid)?;
        for cell in tile
            .runs(grid)
            .flat_map(|run| run.global..run.global + run.len)
        {
            wanted[cell] = !grid.is_masked(cell);
        }
    }
    Ok(wanted)
}

/// The method that tells what two grids have in common.
fn covering(source: &Grid, target: &Grid) -> Method {
    match [source.kind(), target.kind()].contains(&GridKind::Points) {
        true => Method::Nearest,
        false => Method::Conservative,
    }
}

/// For each cell of a producer's tile, in the order of a slot, the share of its area that falls on
/// unmasked cells of the consumer's tiles.
pub fn reach(
    source: &Grid,
    own: &Tile,
    target: &Grid,
    tiles: &[Tile],
    options: &RegridOptions,
) -> Result<Vec<f64>> {
    options.check(source, target)?;
    if !source.has_columns_of(target) {
        source.expect_coordinates("`budget`")?;
        target.expect_coordinates("`budget`")?;
    }
    if own.is_empty() {
        return Ok(Vec::new());
    }
    // The shares of the tile's columns, on each level of the target.
    let (to, columns) = (target.on_columns_of(source)?, own.packed().on_all_levels());
    let shares = if options.conserve == Conserve::Global {
        reach_with_conserve(columns.cells(&source.surface()), target, tiles)?
    } else if options.is_runoff() {
        reach_of_runoff(source, &columns, target, tiles, options)?
    } else {
        regrid_ones_back(target, tiles, &to, &columns)?
    };
    let ([levels, rows, width], depth) = (own.packed_shape(source), target.shape()[0]);
    let vertical = Weights::vertical(source, target, options.vertical, 0..depth)?;
    let mut reached = filled(0.0, levels * rows * width, WHAT)?;
    for (k, reached) in reached.chunks_mut(rows * width).enumerate() {
        // A budget takes no vertical regridding, so at most one level draws on this one.
        let draws = |&level: &usize| vertical.of(level).iter().any(|it| it.index == own.level(k));
        if let Some(level) = (0..depth).find(draws) {
            reached.copy_from_slice(&shares[level * rows * width..][..rows * width]);
        }
    }
    Ok(reached)
}

/// Regrids a field that is 1 on the unmasked cells of some tiles, and 0 elsewhere, to one tile.
fn regrid_ones_back(from: &Grid, tiles: &[Tile], to: &Grid, tile: &Tile) -> Result<Vec<f64>> {
    let options = RegridOptions {
        method: covering(from, to),
        normalize: Normalize::Cell,
        missing: Some(0.0),
        ..Default::default()
    };
    let (parts, threads) = (
        Vec::from_iter(tiles.iter().cloned().map(Part::plain)),
        Threads::new(1),
    );
    let largest = tiles.iter().map(|tile| tile.cells(from)).max();
    let ones = filled(1_u8, largest.unwrap_or(0), WHAT)?;
    let data_of = |part: usize| PartData::plain(Cells::new(&ones[..tiles[part].cells(from)]));
    let mut shares = filled(0.0, tile.cells(to), WHAT)?;
    let out = TransferOutput::plain(CellsMut::new(&mut shares));
    Transfer::new(from, &parts, to, tile, &options, &threads)?.apply(&data_of, out, &threads)?;
    Ok(shares)
}

/// `conserve` brings over the whole of each level that a tile takes, unless the level is all masked.
fn reach_with_conserve(columns: usize, target: &Grid, tiles: &[Tile]) -> Result<Vec<f64>> {
    let mut shares = filled(0.0, columns * target.shape()[0], WHAT)?;
    for (level, shares) in shares.chunks_mut(columns).enumerate() {
        let takes = |tile: &Tile| {
            !tile.is_empty() && tile.level_indices().is_none_or(|all| all.contains(&level))
        };
        let has_cells = target
            .mask_level(level)
            .is_none_or(|mask| mask.contains(&true));
        shares.fill(f64::from(has_cells && tiles.iter().any(takes)));
    }
    Ok(shares)
}

/// Water may go far, so this follows all rivers.
fn reach_of_runoff(
    source: &Grid,
    columns: &Tile,
    target: &Grid,
    tiles: &[Tile],
    options: &RegridOptions,
) -> Result<Vec<f64>> {
    let rivers = Rivers::new(source, target, options.spread, &Threads::new(1))?;
    let surface = source.surface();
    let (mut level, mut shares) = (filled(0.0, surface.len(), WHAT)?, Vec::new());
    for wanted in wanted(target, tiles)?.chunks(target.surface().len()) {
        rivers.reach(target, |cell| wanted[cell], &mut level);
        shares.extend(
            columns
                .runs(&surface)
                .flat_map(|run| &level[run.global..][..run.len]),
        );
    }
    Ok(shares)
}

/// The share of the unmasked area of these tiles of the target on which no unmasked cell of the
/// parts falls.
pub fn uncovered(source: &Grid, parts: &[Part], target: &Grid, tiles: &[Tile]) -> Result<f64> {
    // Only a table of weights says how such grids lie on each other.
    if !(source.has_coordinates() && target.has_coordinates() || source.has_columns_of(target)) {
        return Ok(0.0);
    }
    let wanted = wanted(target, tiles)?;
    let options = RegridOptions {
        method: covering(source, target),
        vertical: Vertical::Linear,
        ..Default::default()
    };
    let parts = Vec::from_iter(parts.iter().map(|part| Part::plain(part.tile.clone())));
    let (whole, threads) = (Tile::whole(target), Threads::new(1));
    let mut transfer = Transfer::new(source, &parts, target, &whole, &options, &threads)?;
    let zeros = filled(0u8, source.len(), WHAT)?;
    let mut coverage = filled(0.0, target.len(), WHAT)?;
    let data_of =
        |part: usize| PartData::plain(Cells::new(&zeros[..parts[part].tile.cells(source)]));
    let out = TransferOutput {
        coverage: Some(&mut coverage),
        ..TransferOutput::default()
    };
    transfer.apply(&data_of, out, &threads)?;
    let (mut bare, mut all) = (0.0, 0.0);
    for cell in (0..target.len()).filter(|&cell| wanted[cell]) {
        let area = if target.kind() == GridKind::Points {
            1.0
        } else {
            target.area(cell)
        };
        bare += area * (1.0 - coverage[cell]).max(0.0);
        all += area;
    }
    Ok(if all > 0.0 { bare / all } else { 0.0 })
}
