//! The integrals over both whole grids that `conserve` needs.
//!
//! Each grid is cut into *sections* that depend on it alone. The tasks of a consumer post each
//! section's sums on a *board* in shared memory, and each works out whichever it does not find there.
//! Nothing is claimed or awaited, so a task that is ahead may do them all.

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use xxhash_rust::xxh3::xxh3_64;

use super::{
    plan::BoundTile,
    route::Route,
    stages::{integrals::Moments, read::Footprint},
    threads::Threads,
    tiles::producers::Producers,
};
use crate::{
    error::Result,
    grid::{Grid, Tile},
};

/// The cells that a section has, roughly.
const SECTION_CELLS: usize = if cfg!(test) { 48 } else { 8192 };
/// The gets whose sums a board holds at once. A task that is further behind works out its own.
const GETS: usize = 4;
/// A get with a budget and a scale corrects twice: the values with the scale, and those without.
const ROUNDS: usize = 2;

/// A section's sums on one level. See [`Moments`]; the source has only the first.
pub(super) type Sums = [f64; 3];
/// The sums, and a checksum of them and of what they are the sums of.
type Entry = [AtomicU64; 4];

fn sections(grid: &Grid) -> impl Iterator<Item = Tile> {
    let [_, ny, nx] = grid.shape();
    let width = if nx > 2 * SECTION_CELLS {
        SECTION_CELLS
    } else {
        nx.max(1)
    };
    // The separable kernel takes eight rows at once.
    let height = SECTION_CELLS.div_ceil(width).next_multiple_of(8);
    let cut = |len: usize, step| (0..len).step_by(step).map(move |at| at..len.min(at + step));
    cut(ny, height).flat_map(move |y| cut(nx, width).map(move |x| Tile::new(x, y.clone())))
}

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

    /// The moments of the whole target and of the whole source, on each of these levels of the tile.
    /// `work_out` gives a section's sums on those levels, by its number.
    pub fn add_up(
        &self,
        (route, levels): (&Route, Range<usize>),
        (board, round): (Option<&Board>, usize),
        threads: &Threads,
        work_out: impl Fn(usize) -> Result<Vec<Sums>> + Sync,
    ) -> Result<Vec<[Moments; 2]>> {
        let sums_of = |&number: &usize| {
            let Some(board) = board else {
                return work_out(number);
            };
            let places = levels.clone().map(|k| {
                let row = route.tile.level(k) * ROUNDS + round;
                row * self.len() + number
            });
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
        let [rank, tasks] = board.map_or([0, 1], |board| board.task);
        let mut order = Vec::from_iter(0..self.len());
        let (target, source) = order.split_at_mut(self.target.len());
        for side in [target, source] {
            side.rotate_left(rank % tasks * side.len() / tasks);
        }
        let effort = self.len() * SECTION_CELLS * levels.len();
        let mut totals = vec![<[Moments; 2]>::default(); levels.len()];
        for (number, sums) in order.iter().zip(threads.map(&order, effort, sums_of)?) {
            let side = usize::from(*number >= self.target.len());
            totals
                .iter_mut()
                .zip(sums?)
                .for_each(|(total, sums)| total[side].add(sums));
        }
        Ok(totals)
    }
}

/// One get's view of the memory in which tasks that regrid the same data alike post their sums.
///
/// Any task may overwrite any entry at any time. The checksum tells a reader that an entry is torn or
/// is of another get, so no ordering is needed.
pub struct Board<'b> {
    pub words: &'b [AtomicU64],
    /// The number of the get.
    pub get: u64,
    /// This task's rank among those that share the board, and how many they are.
    pub task: [usize; 2],
}

impl Board<'_> {
    /// The size of a board between these grids.
    pub fn words(source: &Grid, target: &Grid) -> usize {
        let sections = sections(source).count() + sections(target).count();
        let each = GETS * ROUNDS * size_of::<Entry>() / size_of::<AtomicU64>();
        sections
            .saturating_mul(target.shape()[0])
            .saturating_mul(each)
    }

    fn entry(&self, place: usize) -> Option<&Entry> {
        let entries = self.words.as_chunks().0;
        entries.get(place * GETS + self.get as usize % GETS)
    }

    fn checksum(&self, place: usize, [a, b, c]: [u64; 3]) -> u64 {
        xxh3_64(bytemuck::cast_slice(&[self.get, place as u64, a, b, c]))
    }

    fn read(&self, place: usize) -> Option<Sums> {
        let [sums @ .., checksum] = self.entry(place)?.each_ref().map(|word| word.load(Relaxed));
        (checksum == self.checksum(place, sums)).then(|| sums.map(f64::from_bits))
    }

    fn post(&self, place: usize, sums: Sums) {
        let sums = sums.map(f64::to_bits);
        let words = sums.into_iter().chain([self.checksum(place, sums)]);
        for (word, value) in self.entry(place).into_iter().flatten().zip(words) {
            word.store(value, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        element::{Cells, CellsMut},
        regrid::{Conserve, Output, Part, Piece, RegridOptions, Transfer},
    };

    fn zeros(count: usize) -> Vec<AtomicU64> {
        Vec::from_iter((0..count).map(|_| AtomicU64::new(0)))
    }

    #[test]
    fn an_entry_that_is_empty_torn_or_of_another_get_is_not_read() {
        let words = zeros(64);
        let at = |get| Board {
            words: &words,
            get,
            task: [0, 1],
        };
        assert_eq!(at(0).read(0), None);
        at(0).post(0, [1.0, 2.0, 3.0]);
        assert_eq!(at(0).read(0), Some([1.0, 2.0, 3.0]));
        assert_eq!(at(GETS as u64).read(0), None);
        words[1].store(7.0_f64.to_bits(), Relaxed);
        assert_eq!(at(0).read(0), None);
    }

    #[test]
    fn a_task_takes_the_sums_that_another_has_posted_for_the_same_get() {
        let masked = |name: &str| {
            let grid = Grid::named(name).unwrap();
            let mask = Vec::from_iter((0..grid.len()).map(|cell| cell % 7 != 0));
            grid.with_mask(&mask).unwrap()
        };
        let (source, target) = (masked("r24x20"), masked("r10x18"));
        let words = zeros(Board::words(&source, &target));
        let options = RegridOptions {
            conserve: Conserve::Global,
            ..RegridOptions::default()
        };
        let (parts, threads) = (
            [Part {
                tile: Tile::whole(&source),
                missing: None,
            }],
            Threads::new(1),
        );
        let southern_row = |values: &[f64], get| {
            let (tile, mut row) = (Tile::new(0..10, 0..1), [0.0_f64; 10]);
            let board = Board {
                words: &words,
                get,
                task: [1, 2],
            };
            let out = Output {
                values: CellsMut::new(&mut row),
                coverage: None,
                integral: None,
                board: Some(&board),
            };
            let mut transfer =
                Transfer::new(&source, &parts, &target, &tile, &options, &threads).unwrap();
            transfer
                .apply(&|_| Piece::plain(Cells::new(values)), out, &threads)
                .unwrap();
            row[1]
        };
        let mut values = Vec::from_iter((0..source.len()).map(|cell| cell as f64));
        let first = southern_row(&values, 0);
        // The far north matters to the row through the correction alone.
        values[24 * 18..].fill(1e6);
        assert_eq!(southern_row(&values, 0), first);
        assert_ne!(southern_row(&values, 1), first);
    }
}
