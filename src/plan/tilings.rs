//! How a component deals a grid out to its tasks. Many fields share one way, which is checked and
//! stored once.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexSet;
use numerics::internals::TileInternals;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::grid::{Grid, Tile};

/// The most cells that a bitmap is made for.
const MAX_BITS: usize = 1 << 33;
/// So many overlaps are enough to show what is wrong.
const LISTED: usize = 100;

/// Seats, each with a tile that has no halo and no holes.
pub(crate) type Tiling = Arc<[(usize, Tile)]>;

/// A tiling, and the first pairs of its tiles that share a cell.
#[derive(Clone)]
pub(super) struct Checked {
    pub number: usize,
    pub tiling: Tiling,
    pub overlaps: Vec<[usize; 2]>,
}

#[derive(Default)]
pub(crate) struct Tilings {
    pub all: IndexSet<Tiling>,
    /// By the shape of the grid, and the tiles as they were declared.
    checked: HashMap<([usize; 3], Tiling), Checked>,
}

impl Tilings {
    /// Each tile must have passed [`Tile::check`].
    pub(super) fn add(&mut self, grid: &Grid, declared: Vec<(usize, Tile)>) -> Checked {
        let entry = self.checked.entry((grid.shape(), declared.into()));
        let checked = entry.or_insert_with_key(|(_, declared)| {
            let tiling = Tiling::from_iter(declared.iter().map(|(seat, it)| (*seat, it.packed())));
            Checked {
                overlaps: overlaps(&tiling, grid).take(LISTED).collect(),
                number: self.all.insert_full(tiling.clone()).0,
                tiling,
            }
        });
        checked.clone()
    }
}

/// The pairs of tiles that share a cell, by position.
pub(super) fn overlaps<T>(tiles: &[(T, Tile)], grid: &Grid) -> impl Iterator<Item = [usize; 2]> {
    let has_lists = tiles.iter().any(|(_, tile)| tile.cell_indices().is_some());
    // Two rectangles are quickly compared. Lists are, only if one meets a cell that is taken.
    let suspects = match has_lists && grid.len() <= MAX_BITS {
        true => meet_earlier(tiles.iter().map(|(_, tile)| tile), grid),
        false => Vec::from_iter(0..tiles.len()),
    };
    let pairs = suspects
        .into_iter()
        .flat_map(|b| (0..b).map(move |a| [a, b]));
    pairs.filter(|&[a, b]| tiles[a].1.overlaps(&tiles[b].1, grid))
}

/// The positions of the tiles that have a cell of an earlier one.
fn meet_earlier<'t>(tiles: impl Iterator<Item = &'t Tile>, grid: &Grid) -> Vec<usize> {
    let mut taken = vec![0_u64; grid.len().div_ceil(64)];
    let meets = |(_, tile): &(usize, &Tile)| {
        let mut met = 0;
        // A tile that does not fit this grid has a fault of its own.
        for run in tile.check(grid).iter().flat_map(|()| tile.runs(grid)) {
            let (mut cell, end) = (run.global, run.global + run.len);
            while cell < end {
                let count = (64 - cell % 64).min(end - cell);
                let bits = u64::MAX >> (64 - count) << (cell % 64);
                met |= taken[cell / 64] & bits;
                taken[cell / 64] |= bits;
                cell += count;
            }
        }
        met != 0
    };
    tiles.enumerate().filter(meets).map(|(at, _)| at).collect()
}

/// A declaration whose tile is left out when it is serialised alone.
pub(super) trait Tiled {
    fn tile(&self) -> &Tile;

    fn set_tile(&mut self, tile: Tile);
}

/// What stands for the tile until it is put back.
pub(super) fn no_tile() -> Tile {
    Tile::new(0..0, 0..0)
}

/// Serialises declarations with each of their tiles once.
pub(super) fn serialize<T: Tiled + Serialize, S: Serializer>(
    all: &[T],
    to: S,
) -> Result<S::Ok, S::Error> {
    let mut tiles = IndexSet::new();
    let numbered = Vec::from_iter(all.iter().map(|it| (tiles.insert_full(it.tile()).0, it)));
    (tiles, numbered).serialize(to)
}

pub(super) fn deserialize<'de, T: Tiled + Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    let (tiles, numbered): (Vec<Tile>, Vec<(usize, T)>) = Deserialize::deserialize(from)?;
    let whole = |(number, mut declared): (usize, T)| {
        let tile = tiles
            .get(number)
            .ok_or_else(|| D::Error::custom("a tile is unknown"))?;
        declared.set_tile(tile.clone());
        Ok(declared)
    };
    numbered.into_iter().map(whole).collect()
}
