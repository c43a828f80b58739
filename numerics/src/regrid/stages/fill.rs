//! `fill = "nearest"`: a target cell without data, a *hole*, takes the nearest valid source cell, its
//! *donor*.
//!
//! Donors are first chosen by the masks alone. While all of those have data they are the nearest, and
//! nothing else is read. Only if one has none is the whole level searched for gaps.

use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_128;

use super::{
    nearest::Nearest,
    read::{Footprint, KernelInput, ReadScratch, SourceReader},
};
use crate::regrid::{
    route::Route,
    tiles::{bits, patch::Patch, producers::Producers, stretch::Stretch},
};

/// The holes of a block, and a donor for each.
pub(in crate::regrid) struct Donors {
    pub holes: Patch,
    pub footprint: Footprint,
}

/// The source cells that can be donors on one level.
pub(in crate::regrid) struct Candidates {
    cells: Vec<u8>,
    /// Tells sets of cells apart.
    pub hash: u128,
    nearest: OnceLock<Nearest>,
}

impl Candidates {
    fn new(cells: Vec<u8>) -> Self {
        Self {
            hash: xxh3_128(&cells),
            cells,
            nearest: OnceLock::new(),
        }
    }

    pub fn has(&self, cell: usize) -> bool {
        bits::has(&self.cells, cell)
    }

    /// The cells that are unmasked and produced, for the tile's level `k`.
    pub fn unmasked(route: &Route, k: usize, producers: &Producers) -> Self {
        let (grid, [_, ny, nx]) = (&route.source, route.source.shape());
        let mut cells = vec![0; (ny * nx).div_ceil(8)];
        for level in route.vertical.of(k).iter().map(|tap| tap.index) {
            let mut unmasked = grid
                .mask_level(level)
                .map_or_else(|| bits::all(ny * nx), bits::pack);
            for numbers in &producers.fields {
                let parts = numbers.iter().map(|&number| &producers.parts[number]);
                let parts = parts.filter(|it| it.level_start(level).is_some());
                if parts.clone().map(|it| it.cells_per_level).sum::<usize>() == ny * nx {
                    continue;
                }
                let mut produced = vec![0; cells.len()];
                for stretch in parts.flat_map(|it| Stretch::of_tile(&it.part.tile, grid)) {
                    stretch
                        .cells()
                        .for_each(|cell| bits::set(&mut produced, cell, true));
                }
                bits::intersect(&mut unmasked, &produced);
            }
            cells.iter_mut().zip(unmasked).for_each(|(a, b)| *a |= b);
        }
        Self::new(cells)
    }

    /// The cells that have data in this call, for the tile's level `k`.
    pub fn valid(
        reader: &SourceReader,
        whole_source: &[Footprint],
        k: usize,
        input: &mut KernelInput,
        scratch: &mut ReadScratch,
    ) -> Self {
        let [_, ny, nx] = reader.route.source.shape();
        let mut cells = vec![0; (ny * nx).div_ceil(8)];
        for footprint in whole_source {
            reader.read(footprint, k, input, scratch);
            let stretches = footprint.patch.stretches();
            for valid in input.valid.chunks(footprint.patch.len().div_ceil(8)) {
                for &Stretch { cell, place, len } in &stretches {
                    bits::insert_from(&mut cells, cell, valid, place..place + len);
                }
            }
        }
        Self::new(cells)
    }

    /// The donors for these places of a block's targets, unless there is no candidate.
    pub fn donors(
        &self,
        route: &Route,
        producers: &Producers,
        targets: &Patch,
        holes: &[usize],
    ) -> Option<Donors> {
        let nearest = self
            .nearest
            .get_or_init(|| Nearest::new(&route.source, &self.cells));
        let holes = Patch::list(holes.iter().map(|&place| targets.cell(place)));
        let donors = holes.cells().map(|cell| nearest.find(route, cell));
        let donors = Patch::list(donors.collect::<Option<Vec<_>>>()?.into_iter());
        Some(Donors {
            holes,
            footprint: Footprint::new(route, donors, producers),
        })
    }
}
