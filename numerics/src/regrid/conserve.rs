//! The integrals over both whole grids that `conserve` needs.

use std::{ops::Range, sync::OnceLock};

use super::{
    board::{Board, Round, SECTION_CELLS, SectionSums, sections},
    bound::BoundTile,
    route::Route,
    stages::{
        integrals::{GlobalCorrection, Moments},
        read::Footprint,
    },
    threads::Threads,
    tiles::producers::Producers,
};
use crate::{error::Result, grid::Tile};

/// The sections of both grids. One gets its weights or footprints when this task first works on it.
pub(super) struct Sections {
    target: Vec<(Tile, OnceLock<Result<BoundTile>>)>,
    source: Vec<(Tile, OnceLock<Vec<Footprint>>)>,
}

/// One of the [`Sections`], ready to be summed.
pub(super) enum Section<'s> {
    Target(&'s BoundTile),
    Source(&'s [Footprint]),
}

impl Sections {
    pub fn new(route: &Route) -> Self {
        Self {
            target: Vec::from_iter(sections(&route.target).map(|it| (it, OnceLock::new()))),
            source: Vec::from_iter(sections(&route.source).map(|it| (it, OnceLock::new()))),
        }
    }

    /// How many the target has. They are numbered first.
    pub fn of_target(&self) -> usize {
        self.target.len()
    }

    fn len(&self) -> usize {
        self.target.len() + self.source.len()
    }

    pub fn get(&self, number: usize, route: &Route, producers: &Producers) -> Result<Section<'_>> {
        if let Some((tile, bound)) = self.target.get(number) {
            let bind = || BoundTile::new(route, tile, producers, &Threads::new(1));
            let bound = bound.get_or_init(bind).as_ref();
            return bound.map(Section::Target).map_err(Clone::clone);
        }
        let (tile, footprints) = &self.source[number - self.target.len()];
        Ok(Section::Source(footprints.get_or_init(|| {
            Footprint::distinct(route, producers, tile)
        })))
    }

    /// The correction for each of these levels of the tile, which gives the whole target the integral of
    /// the whole source. `work_out` gives a section's sums on those levels, by its number.
    pub fn corrections(
        &self,
        route: &Route,
        levels: Range<usize>,
        board: Option<Board>,
        round: Round,
        threads: &Threads,
        work_out: impl Fn(usize) -> Result<Vec<SectionSums>> + Sync,
    ) -> Result<Vec<Option<GlobalCorrection>>> {
        let sums_of = |&number: &usize| {
            let Some(board) = board else {
                return work_out(number);
            };
            let places = levels
                .clone()
                .map(|k| round.place(route.tile.level(k), number, self.len()));
            if let Some(posted) = places.clone().map(|place| board.read(place)).collect() {
                return Ok(posted);
            }
            let sums = work_out(number)?;
            places
                .zip(&sums)
                .for_each(|(place, &sums)| board.post(place, sums));
            Ok(sums)
        };
        // Each task starts on its own share of each grid.

        let mut order = Vec::from_iter(0..self.len());
        let (target, source) = order.split_at_mut(self.target.len());
        if let Some(Board {
            rank, task_count, ..
        }) = board
        {
            for side in [target, source] {
                side.rotate_left(rank % task_count * side.len() / task_count);
            }
        }
        let effort = self.len() * SECTION_CELLS * levels.len();
        let [mut targets, mut sources] = [(); 2].map(|()| vec![Moments::default(); levels.len()]);
        for (&number, sums) in order.iter().zip(threads.map(&order, effort, sums_of)?) {
            let side = if number < self.target.len() {
                &mut targets
            } else {
                &mut sources
            };
            (side.iter_mut().zip(sums?)).for_each(|(total, sums)| total.add(sums));
        }
        let correction =
            |(target, source): (&Moments, &Moments)| target.correction(source.values()[0]);
        Ok(targets.iter().zip(&sources).map(correction).collect())
    }
}
