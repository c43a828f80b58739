//! All that the pipeline works out before it sees data. Fields with the same grids, tiles and options
//! share it, and its size follows the consumer's tile.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{
    conserve::Sections,
    kernels::{Block, Blocks},
    options::{Conserve, Fill},
    route::Route,
    shared::Shared,
    stages::{coast::Coast, creep::Creeping, read::Footprint, repair::Repairer},
    threads::Threads,
    tiles::{bits, placement::Placement, producers::Producers, stretch::Stretch},
};
use crate::{error::Result, grid::Tile, memory::check_room};

/// What a block needs beside its weights.
pub(super) struct Binding {
    pub footprint: Footprint,
    pub repairer: Option<Repairer>,
    pub placement: Placement,
    /// The target cells that are unmasked and in the tile: one set for all levels, or one for each
    /// of the tile's.
    unmasked: Vec<Vec<u8>>,
    /// The coasts that some field has now.
    pub coasts: Shared<Coast>,
}

impl Binding {
    pub fn unmasked(&self, k: usize) -> &[u8] {
        self.unmasked.get(k).unwrap_or(&self.unmasked[0])
    }
}

/// The blocks of a tile, bound to the producers' slots and to the caller's array.
pub(super) struct BoundTile {
    blocks: Arc<Blocks>,
    bindings: Vec<Binding>,
    /// Where threads can share out a level: each is a block, and a place in the array that parts the
    /// cells of the earlier blocks from those of the others.
    pub cuts: Vec<(usize, usize)>,
    /// For one level, as in [`Block::effort`].
    pub effort: usize,
    backward: AtomicBool,
}

impl BoundTile {
    pub fn new(
        route: &Route,
        tile: &Tile,
        producers: &Producers,
        threads: &Threads,
    ) -> Result<Self> {
        let (grid, tile) = (&route.target, Stretch::of_tile(tile, &route.target));
        let blocks = Blocks::shared(route, &tile, threads)?;
        // Towards a very coarse grid one block has much of the source, which a get holds as `f64`.
        let largest = blocks.all.iter().map(|block| block.source.len()).max();
        check_room(largest.unwrap_or(0), size_of::<f64>())?;
        let patches = Vec::from_iter(blocks.all.iter().map(|block| &block.target));
        let per_level = grid.mask().is_some_and(|mask| mask.len() == grid.len());
        let bind = |(block, placement): (&Block, Placement)| {
            let unmasked = |k| {
                let mut cells = placement.cells(block.target.len());
                let mask = grid.mask_level(route.tile.level(k));
                bits::intersect(&mut cells, &block.target.unmasked(mask));
                cells
            };
            let mut footprint = Footprint::new(route, block.source.clone(), producers);
            footprint.poles.clone_from(&block.poles);
            Binding {
                footprint,
                repairer: (blocks.repair.as_ref())
                    .map(|it| Repairer::new(it, route, block, producers)),
                unmasked: Vec::from_iter(
                    (0..if per_level { route.vertical.len() } else { 1 }).map(unmasked),
                ),
                placement,
                coasts: Shared::new(),
            }
        };
        let placements = Placement::all(&patches, &tile);
        let bindings = Vec::from_iter(blocks.all.iter().zip(placements).map(bind));
        let (mut cuts, mut end) = (Vec::<(usize, usize)>::new(), 0);
        for (block, extent) in bindings.iter().map(|it| it.placement.extent()).enumerate() {
            cuts.extend((block > 0).then_some((block, end)));
            cuts.truncate(cuts.partition_point(|&(_, place)| place <= extent.start));
            end = end.max(extent.end);
        }
        Ok(Self {
            effort: blocks.all.iter().map(Block::effort).sum(),
            blocks,
            bindings,
            cuts,
            backward: AtomicBool::new(false),
        })
    }

    /// Whether to take the blocks from the last to the first. Fields that share a sparse kernel take
    /// turns at that, so that each starts with the weights that are still in the cache.
    pub fn next_is_backward(&self) -> bool {
        self.blocks.all[0].levels_at_once() > 1 && self.backward.fetch_not(Relaxed)
    }

    pub fn len(&self) -> usize {
        self.bindings.len()
    }

    pub fn block(&self, index: usize) -> (&Block, &Binding) {
        (&self.blocks.all[index], &self.bindings[index])
    }
}

/// The plan of a tile that is not empty.
pub(super) struct Plan {
    pub tile: BoundTile,
    /// For `conserve`.
    pub sections: Option<Sections>,
    /// The numbers of the parts that a call may read, rising.
    pub reads: Vec<usize>,
    /// For each of the tile's levels, the first on which the same gaps make the same coast.
    pub classes: Vec<usize>,
    /// For each of the tile's levels, if values creep.
    pub creeping: Vec<Arc<Creeping>>,
    whole_source: OnceLock<Vec<Footprint>>,
}

impl Plan {
    pub fn new(route: &Route, producers: &Producers, threads: &Threads) -> Result<Self> {
        let tile = BoundTile::new(route, &route.tile, producers, threads)?;
        let conserves = route.options.conserve == Conserve::Global;
        let all = producers.fields.iter().flatten().copied();
        let on_all_levels =
            |number: usize| producers.parts[number].part.tile.level_indices().is_none();
        let classes = classes(route, all.clone().all(on_all_levels));
        let anywhere = all.filter(|_| route.options.reads_everything());
        let creeping = match (route.options.fill, conserves) {
            (Fill::None | Fill::Nearest, _) => Vec::new(),
            (Fill::Creep, false) => {
                Creeping::on_each_level(route, &route.tile, producers, threads)?
            }
            (Fill::Creep, true) => {
                Creeping::on_each_level(route, &Tile::whole(&route.target), producers, threads)?
            }
        };
        let repairers = tile.bindings.iter().flat_map(|it| &it.repairer);
        let footprints = tile.bindings.iter().map(|it| &it.footprint);
        let footprints = footprints.chain(repairers.map(|it| &it.footprint));
        let footprints = footprints.flat_map(Footprint::parts);
        let mut reads = Vec::from_iter(footprints.chain(anywhere));
        reads.sort_unstable();
        reads.dedup();
        Ok(Self {
            tile,
            sections: conserves.then(|| Sections::new(route)),
            reads,
            classes,
            creeping,
            whole_source: OnceLock::new(),
        })
    }

    pub fn whole_source(&self, route: &Route, producers: &Producers) -> &[Footprint] {
        self.whole_source
            .get_or_init(|| Footprint::distinct(route, producers, &Tile::whole(&route.source)))
    }
}

fn classes(route: &Route, produced_alike: bool) -> Vec<usize> {
    let Route {
        source,
        target,
        vertical,
        ..
    } = route;
    let one_mask =
        |grid: &crate::grid::Grid| grid.mask().is_none_or(|mask| mask.len() < grid.len());
    // Donors depend on cells outside a block's footprint too.
    let comparable =
        one_mask(target) && (!route.options.fills() || one_mask(source) && produced_alike);
    let weights = |k| {
        vertical
            .of(k)
            .iter()
            .map(|tap| tap.weight)
            .chain([vertical.cover[k]])
    };
    let class = |k| {
        (0..k)
            .take_while(|_| comparable)
            .find(|&first| weights(first).eq(weights(k)))
            .unwrap_or(k)
    };
    (0..vertical.len()).map(class).collect()
}
