//! How two sets of tiles cover each other, for flux budgets and for checking an experiment.

use super::{
    Conserve, Method, Normalize, Output, Part, Piece, RegridOptions, Regridder, Threads, Transfer,
    Vertical,
    weights::{axis::Weights, runoff::Rivers},
};
use crate::{
    element::{Cells, CellsMut},
    error::Result,
    grid::{Grid, GridKind, Tile},
};

/// For each cell of the grid, whether it is unmasked and in one of the tiles.
fn wanted(grid: &Grid, tiles: &[Tile]) -> Result<Vec<bool>> {
    let mut wanted = vec![false; grid.len()];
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

/// For each cell of the source, the share of its area that falls on unmasked cells of these
/// tiles of the target, on any level that draws on the cell's.
pub(crate) fn reach(
    source: &Grid,
    target: &Grid,
    tiles: &[Tile],
    options: &RegridOptions,
) -> Result<Vec<f64>> {
    options.check(source, target)?;
    if !source.has_columns_of(target) {
        source.expect_coordinates("`budget`")?;
        target.expect_coordinates("`budget`")?;
    }
    if options.conserve == Conserve::Global {
        return Ok(vec![1.0; source.len()]);
    }
    let wanted = wanted(target, tiles)?;
    let vertical = Weights::vertical(source, target, options.vertical, 0..target.shape()[0])?;
    // The share is the regridding, the other way, of a field that is 1 on the wanted cells.
    let backwards = RegridOptions {
        method: covering(source, target),
        normalize: Normalize::Cell,
        missing: Some(0.0),
        ..Default::default()
    };
    let (from, to) = (target.surface(), source.surface());
    let mut regridder = Regridder::new(&from, &to, &backwards)?;
    let rivers = (options.is_runoff())
        .then(|| Rivers::new(source, target, options.spread, &Threads::new(1)))
        .transpose()?;
    let mut shares = vec![0.0; source.len()];
    for (level, shares) in shares.chunks_mut(to.len()).enumerate() {
        let mut ones = vec![0f32; from.len()];
        for (k, wanted) in wanted.chunks(from.len()).enumerate() {
            if vertical.of(k).iter().any(|tap| tap.index == level) {
                ones.iter_mut()
                    .zip(wanted)
                    .filter(|(_, wanted)| **wanted)
                    .for_each(|(one, _)| *one = 1.0);
            }
        }
        match &rivers {
            Some(rivers) => rivers.reach(target, |cell| ones[cell] > 0.0, shares),
            None => regridder.apply(&ones, shares)?,
        }
    }
    Ok(shares)
}

/// The share of the unmasked area of these tiles of the target on which no unmasked cell of the
/// parts falls.
pub(crate) fn uncovered(
    source: &Grid,
    parts: &[Part],
    target: &Grid,
    tiles: &[Tile],
) -> Result<f64> {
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
    let parts: Vec<Part> = parts
        .iter()
        .map(|part| Part {
            missing: None,
            ..part.clone()
        })
        .collect();
    let mut transfer = Transfer::new(
        source,
        &parts,
        target,
        &Tile::whole(target),
        &options,
        &Threads::new(1),
    )?;
    let (zeros, mut values, mut coverage) = (
        vec![0u8; source.len()],
        vec![0u8; target.len()],
        vec![0.0; target.len()],
    );
    let pieces = |part: usize| Piece::plain(Cells::new(&zeros[..parts[part].tile.cells(source)]));
    let out = Output {
        values: CellsMut::new(&mut values),
        coverage: Some(&mut coverage),
        integral: None,
    };
    transfer.apply(&pieces, out, &Threads::new(1))?;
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
