//! Where the tasks of a consumer share the sums that `conserve` needs.
//!
//! Each grid is cut into *sections* that depend on it alone. The tasks post each section's sums on a
//! *board* in shared memory, and each works out whichever it does not find there. Nothing is claimed or
//! awaited, so a task that is ahead may do them all.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use xxhash_rust::xxh3::xxh3_64;

use crate::grid::{Grid, Tile};

/// The cells that a section has, roughly.
pub(super) const SECTION_CELLS: usize = if cfg!(test) { 48 } else { 8192 };
/// The gets whose sums a board holds at once. A task that is further behind works out its own.
const GETS: usize = 4;
const ROUNDS: usize = 2;

/// A get with a budget and a scale corrects twice: the values that it delivers, and those without the
/// scale.
#[derive(Clone, Copy)]
pub(super) enum Round {
    Delivered,
    Unscaled,
}

impl Round {
    /// Where a board has this round's sums on a level of the target, for one of so many sections.
    pub fn place(self, level: usize, section: usize, section_count: usize) -> usize {
        (level * ROUNDS + self as usize) * section_count + section
    }
}

/// A section's sums on one level. They are its moments; the source has only the first.
pub(super) type SectionSums = [f64; 3];
/// The sums, and a checksum of them and of what they are the sums of.
type BoardEntry = [AtomicU64; 4];

pub(super) fn sections(grid: &Grid) -> impl Iterator<Item = Tile> {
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

/// One get's view of the memory in which tasks that regrid the same data alike post their sums.
///
/// Any task may overwrite any entry at any time. The checksum tells a reader that an entry is torn or
/// is of another get, so no ordering is needed.
#[derive(Clone, Copy)]
pub struct Board<'b> {
    /// As many as [`Board::words`] gives.
    pub words: &'b [AtomicU64],
    /// The number of the get.
    pub get: u64,
    /// This task's rank among those that share the board.
    pub rank: usize,
    /// How many tasks share it.
    pub task_count: usize,
}

impl Board<'_> {
    /// The size of a board between these grids.
    pub fn words(source: &Grid, target: &Grid) -> usize {
        let sections = sections(source).count() + sections(target).count();
        let each = GETS * ROUNDS * size_of::<BoardEntry>() / size_of::<AtomicU64>();
        sections
            .saturating_mul(target.shape()[0])
            .saturating_mul(each)
    }

    fn entry(&self, place: usize) -> Option<&BoardEntry> {
        let entries = self.words.as_chunks().0;
        entries.get(place * GETS + self.get as usize % GETS)
    }

    fn checksum(&self, place: usize, [a, b, c]: [u64; 3]) -> u64 {
        xxh3_64(bytemuck::cast_slice(&[self.get, place as u64, a, b, c]))
    }

    pub(super) fn read(&self, place: usize) -> Option<SectionSums> {
        let [sums @ .., checksum] = self.entry(place)?.each_ref().map(|word| word.load(Relaxed));
        (checksum == self.checksum(place, sums)).then(|| sums.map(f64::from_bits))
    }

    pub(super) fn post(&self, place: usize, sums: SectionSums) {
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

    #[test]
    fn an_entry_that_is_empty_torn_or_of_another_get_is_not_read() {
        let words = [const { AtomicU64::new(0) }; 64];
        let at = |get| Board {
            words: &words,
            get,
            rank: 0,
            task_count: 1,
        };
        assert_eq!(at(0).read(0), None);
        at(0).post(0, [1.0, 2.0, 3.0]);
        assert_eq!(at(0).read(0), Some([1.0, 2.0, 3.0]));
        assert_eq!(at(GETS as u64).read(0), None);
        words[1].store(7.0_f64.to_bits(), Relaxed);
        assert_eq!(at(0).read(0), None);
    }
}
