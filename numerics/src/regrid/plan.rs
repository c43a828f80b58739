//! All that a transfer works out before it sees data. Its size follows the consumer's tile.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{
    bound::BoundTile,
    conserve::Sections,
    copy::Copies,
    options::{Conserve, Fill},
    route::Route,
    sample::{Direction, Part},
    shared::WeakCache,
    stages::{creep::Creeping, read::Footprint},
    threads::Threads,
    tiles::producers::Producers,
};
use crate::{error::Result, grid::Tile, quantity::Quantity};

/// The sums of larger tiles would leave the cache before their fields' gets.
const MOST_SUMMED_AHEAD: usize = 1 << 16;
/// Those of a larger block, for all fields at once, would not fit the cache, and might not fit the memory.
const MOST_SOURCES_AHEAD: usize = 1 << 15;

/// Which component of a vector is wanted, and how its parts are numbered.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct VectorComponent {
    pub wanted: Direction,
    /// So many parts are of the eastward component. The northward's follow them.
    pub eastward_parts: usize,
}

/// What fields with the same grids, tiles and options share.
pub(super) struct PreparedTransfer {
    pub route: Route,
    pub producers: Producers,
    vector: Option<VectorComponent>,
    /// The component that is wanted, if the vector must be turned.
    pub turned: Option<Direction>,
    /// Each cell is made from one source cell alone, so a NaN shows in the result and is not left out.
    pub passes_nan_on: bool,
    /// For equal grids.
    pub copies: Option<Copies>,
    /// Beside `copies`, it is made by the first call that asks for more than they give.
    plan: OnceLock<Result<TilePlan>>,
}

impl PreparedTransfer {
    /// The one that another field uses, or a new one.
    pub fn shared(
        route: Route,
        parts: &[&Part],
        vector: Option<VectorComponent>,
        threads: &Threads,
    ) -> Result<Arc<Self>> {
        static IN_USE: WeakCache<PreparedTransfer> = WeakCache::new();
        let fits = |other @ Self { route: known, .. }: &Self| {
            (other.vector, &known.options, &known.tile) == (vector, &route.options, &route.tile)
                // The two zeros are equal, but a reader can tell them apart.
                && known.options.missing.map(f64::to_bits) == route.options.missing.map(f64::to_bits)
                && (other.producers.parts.iter().map(|it| &it.part)).eq(parts.iter().copied())
                && (&known.source, &known.target) == (&route.source, &route.target)
        };
        match IN_USE.find(fits) {
            Some(known) => Ok(known),
            None => Ok(IN_USE.insert(Self::new(route, parts, vector, threads)?)),
        }
    }

    fn new(
        route: Route,
        parts: &[&Part],
        vector: Option<VectorComponent>,
        threads: &Threads,
    ) -> Result<Self> {
        let (source, options) = (&route.source, &route.options);
        let keeps_values = route.same_columns && !options.reads_everything();
        // On a plane, or if no value moves, east stays east.
        let stays =
            !source.is_spherical() || keeps_values && source.angles() == route.target.angles();
        let (wanted, is_empty) = (vector.map(|it| it.wanted), route.tile.is_empty());
        let turned = wanted.filter(|_| !stays && !is_empty);
        let eastward = vector.map_or(parts.len(), |it| it.eastward_parts);
        let (east, north) = (0..eastward, eastward..parts.len());
        let fields = match wanted {
            _ if turned.is_some() => vec![east, north],
            Some(Direction::North) => vec![north],
            Some(Direction::East) | None => vec![east],
        };
        let passes_nan_on = keeps_values && turned.is_none() && route.selects_levels;
        let copied = passes_nan_on && !options.rescales();
        // Where directions from several places meet, they are vectors with all three planes.
        let meet = source.is_spherical() && !route.same_columns && !options.picks();
        let is_direction = options.quantity == Quantity::Direction;
        let turned = turned.or((is_direction && meet).then_some(Direction::North));
        let producers = Producers::new(&route, parts, fields)?;
        let prepared = Self {
            copies: (copied || is_empty).then(|| Copies::new(&route, &producers)),
            route,
            producers,
            vector,
            turned,
            passes_nan_on,
            plan: OnceLock::new(),
        };
        if prepared.copies.is_none() {
            prepared.plan(threads)?;
        }
        Ok(prepared)
    }

    pub fn plan(&self, threads: &Threads) -> Result<&TilePlan> {
        let plan = self.plan.get_or_init(|| {
            self.route.check_room()?;
            TilePlan::new(&self.route, &self.producers, threads)
        });
        plan.as_ref().map_err(Clone::clone)
    }

    /// Whether a call asks for this part.
    pub fn reads(&self, part: usize) -> bool {
        match (&self.copies, self.plan.get()) {
            (Some(copies), _) => copies.reads(part),
            (None, Some(Ok(plan))) => plan.reads.binary_search(&part).is_ok(),
            (None, _) => unreachable!("without copies, the plan is made at once"),
        }
    }

    pub fn built_plan(&self) -> Option<&TilePlan> {
        self.plan.get()?.as_ref().ok()
    }

    /// See [`Transfer::needs`](super::Transfer::needs).
    pub fn needs(&self, part: usize) -> Vec<Range<usize>> {
        let on_a_level = match (&self.copies, self.built_plan()) {
            _ if !self.reads(part) => return Vec::new(),
            (Some(copies), _) => return joined(copies.elements(part).collect()),
            (None, Some(plan)) if !self.route.options.reads_everything() => {
                Vec::from_iter(plan.tile.footprints().flat_map(|it| it.offsets(part)))
            }
            _ => Vec::from_iter(std::iter::once(
                0..self.producers.parts[part].cells_per_level,
            )),
        };
        self.elements(part, on_a_level)
    }

    /// The elements of a part that have these offsets on the levels that are used.
    pub fn elements(&self, part: usize, offsets: Vec<Range<usize>>) -> Vec<Range<usize>> {
        let (route, sized, on_a_level) =
            (&self.route, &self.producers.parts[part], joined(offsets));
        let used = route.vertical.used(route.source.shape()[0]);
        let levels = (0..used.len()).filter(|&level| used[level]);
        let starts = levels.filter_map(|level| sized.level_start(level));
        let from = |start| {
            on_a_level
                .iter()
                .map(move |it| start + it.start..start + it.end)
        };
        joined(starts.flat_map(from).collect())
    }
}

/// The same numbers, as rising ranges that do not touch.
pub fn joined(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|it| it.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = kept.end.max(if touches { next.end } else { 0 });
        touches
    });
    ranges
}

/// What the pipeline needs for a tile, which is not empty.
pub(super) struct TilePlan {
    pub tile: BoundTile,
    /// For `conserve`.
    pub sections: Option<Sections>,
    /// The numbers of the parts that a call may read, rising.
    pub reads: Vec<usize>,
    /// For each of the tile's levels, the first on which the same gaps make the same coast.
    pub classes: Vec<usize>,
    /// For each of the tile's levels, if values creep.
    pub creeping: Vec<Arc<Creeping>>,
    /// Whether it pays to run the kernel on several fields at once.
    pub sums_ahead: bool,
    whole_source: OnceLock<Vec<Footprint>>,
}

impl TilePlan {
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
        let mut reads =
            Vec::from_iter(tile.footprints().flat_map(Footprint::parts).chain(anywhere));
        reads.sort_unstable();
        reads.dedup();
        let cells = route.tile.cells(&route.target);
        let sharing = (0..tile.len()).filter(|&index| tile.block(index).shares_loads());
        Ok(Self {
            sums_ahead: 2 * sharing.count() > tile.len()
                && route.vertical.len() == 1
                && !conserves
                && cells <= MOST_SUMMED_AHEAD
                && tile.largest_source <= MOST_SOURCES_AHEAD
                && tile.effort >= 2 * cells,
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
    let (source, target, vertical) = (&route.source, &route.target, &route.vertical);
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
