//! From the producers' tiles of a field to one consumer's tile.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{
    copy::Copies,
    options::RegridOptions,
    pipeline::Pipeline,
    plan::Plan,
    route::Route,
    sample::{Direction, Output, Part, Piece, Pieces},
    shared::Shared,
    stages::read::Reader,
    threads::Threads,
    tiles::producers::Producers,
};
use crate::{
    error::{Result, refuse},
    grid::{Grid, Tile},
};

/// The component of a vector pair that is wanted, and how many of the parts are eastward.
type Pair = Option<(Direction, usize)>;

/// What fields with the same grids, tiles and options share.
struct Link {
    route: Route,
    producers: Producers,
    pair: Pair,
    /// The component that is wanted, if the pair must be turned.
    turned: Option<Direction>,
    /// For equal grids.
    copies: Option<Copies>,
    /// Beside `copies`, it is made by the first call that asks for more than they give.
    plan: OnceLock<Result<Plan>>,
}

impl Link {
    fn new(route: Route, parts: &[&Part], pair: Pair, threads: &Threads) -> Result<Self> {
        let Route {
            source,
            target,
            tile,
            options,
            ..
        } = &route;
        // On a plane, or if no value moves, east stays east.
        let stays =
            route.same_columns && source.angles() == target.angles() && !options.reads_everything();
        let turns = source.is_spherical() && !stays && !tile.is_empty();
        let (wanted, eastward) = pair.unwrap_or((Direction::East, parts.len()));
        let mut fields = vec![0..eastward, eastward..parts.len()];
        let turned = pair.filter(|_| turns).map(|_| wanted);
        if turned.is_none() {
            fields.remove(1 - wanted as usize);
        }
        let copied = turned.is_none()
            && route.same_columns
            && route.vertical.is_selection()
            && !options.rescales()
            && !options.reads_everything();
        let producers = Producers::new(&route, parts, fields)?;
        let copies = (copied || tile.is_empty()).then(|| Copies::new(&route, &producers));
        let link = Self {
            route,
            producers,
            pair,
            turned,
            copies,
            plan: OnceLock::new(),
        };
        if link.copies.is_none() {
            link.plan(threads)?;
        }
        Ok(link)
    }

    fn plan(&self, threads: &Threads) -> Result<&Plan> {
        let plan = self.plan.get_or_init(|| {
            self.route.check_room()?;
            Plan::new(&self.route, &self.producers, threads)
        });
        plan.as_ref().map_err(Clone::clone)
    }
}

/// The way from the parts of a field to one tile of a grid.
pub struct Transfer {
    link: Arc<Link>,
    /// Made by the first call that needs it.
    pipeline: Option<Box<Pipeline>>,
}

impl Transfer {
    pub fn new(
        source: &Grid,
        parts: &[Part],
        target: &Grid,
        tile: &Tile,
        options: &RegridOptions,
        threads: &Threads,
    ) -> Result<Self> {
        let route = Route::new(source, target, tile, options)?;
        Self::shared(route, &Vec::from_iter(parts), None, threads)
    }

    /// One component of a vector pair. Parts are numbered through `east`, then `north`.
    #[expect(clippy::too_many_arguments, reason = "those of `new`, and the pair")]
    pub fn vector(
        source: &Grid,
        east: &[Part],
        north: &[Part],
        wanted: Direction,
        target: &Grid,
        tile: &Tile,
        options: &RegridOptions,
        threads: &Threads,
    ) -> Result<Self> {
        options.check_vector()?;
        source.expect_coordinates("`vector`")?;
        target.expect_coordinates("`vector`")?;
        let route = Route::new(source, target, tile, options)?;
        let parts = Vec::from_iter(east.iter().chain(north));
        Self::shared(route, &parts, Some((wanted, east.len())), threads)
    }

    fn shared(route: Route, parts: &[&Part], pair: Pair, threads: &Threads) -> Result<Self> {
        static IN_USE: Shared<Link> = Shared::new();
        let fits = |link @ Link { route: known, .. }: &Link| {
            (link.pair, &known.options, &known.tile) == (pair, &route.options, &route.tile)
                && (link.producers.parts.iter().map(|it| &it.part)).eq(parts.iter().copied())
                && (&known.source, &known.target) == (&route.source, &route.target)
        };
        let link = match IN_USE.find(fits) {
            Some(link) => link,
            None => IN_USE.insert(Link::new(route, parts, pair, threads)?),
        };
        Ok(Self {
            link,
            pipeline: None,
        })
    }

    /// Whether [`Transfer::apply`] asks for this part.
    pub fn reads(&self, part: usize) -> bool {
        match (&self.link.copies, self.link.plan.get()) {
            (Some(copies), _) => copies.reads(part),
            (None, Some(Ok(plan))) => plan.reads.binary_search(&part).is_ok(),
            (None, _) => unreachable!("without copies, a link is made with its plan"),
        }
    }

    /// The part and the range of its elements that the output would be, given the same element
    /// type and a piece without a fraction or a later sample.
    #[inline]
    pub fn unchanged(&self) -> Option<(usize, Range<usize>)> {
        self.link.copies.as_ref()?.unchanged.clone()
    }

    /// Fills the tile's cells of the output. After an error they are unspecified.
    #[inline]
    pub fn apply<'a>(
        &mut self,
        pieces: &(dyn Fn(usize) -> Piece<'a> + Sync),
        mut out: Output<'_>,
        threads: &Threads,
    ) -> Result<()> {
        let Link {
            route,
            producers,
            copies,
            ..
        } = &*self.link;
        let len = route.array_len;
        if out.values.bytes.len() != len * out.values.dtype.size() {
            refuse!(
                "the target has {} values, but needs {len}",
                out.values.len()
            );
        }
        if let Some(coverage) = out.coverage.as_ref().filter(|c| c.len() != len) {
            refuse!(
                "the coverage has {} values, but needs {len}",
                coverage.len()
            );
        }
        if route.options.missing.is_some() {
            route.options.check_output(out.values.dtype)?;
        }
        let copied = match copies {
            Some(copies) => copies.apply(route, (&producers.parts, pieces), &mut out.values)?,
            None => false,
        };
        if copied && (out.coverage.is_none() && out.integral.is_none() || route.tile.is_empty()) {
            return Ok(());
        }
        self.regrid(pieces, out, !copied, threads)
    }

    /// Out of line, to keep a small copy quick. The values are left alone unless it `writes`.
    #[inline(never)]
    fn regrid(
        &mut self,
        pieces: Pieces,
        out: Output,
        writes: bool,
        threads: &Threads,
    ) -> Result<()> {
        let (link, plan) = (&*self.link, self.link.plan(threads)?);
        let reader = Reader::new(
            &link.route,
            (&link.producers.parts, &plan.reads),
            link.turned,
            pieces,
        )?;
        let pipeline = self
            .pipeline
            .get_or_insert_with(|| Box::new(Pipeline::new(&link.route, plan)));
        pipeline.run(
            (&link.route, plan, &link.producers),
            &reader,
            (out, writes),
            threads,
        )
    }
}
