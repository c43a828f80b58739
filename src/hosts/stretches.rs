//! The bytes of a slot that cross a link, and a walk through them that may pause anywhere.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    grid::{Grid, Tile},
    regrid::joined,
    time::Format,
};

/// The `needed` cells of a tile, which rise, without those that its grid masks. No result depends on those.
pub(crate) fn without_masked(
    needed: &[Range<usize>],
    grid: &Grid,
    tile: &Tile,
) -> Vec<Range<usize>> {
    /// Fewer masked cells in a row cross faster than a further stretch is packed.
    const SHORTEST_GAP: usize = 8;
    let Some(mask) = grid.mask() else {
        return needed.to_vec();
    };
    let mut open = Vec::<Range<usize>>::new();
    for run in tile.runs(grid) {
        let (start, end) = (run.packed, run.packed + run.len);
        let later = &needed[needed.partition_point(|it| it.end <= start)..];
        for range in later.iter().take_while(|it| it.start < end) {
            let (cells, first_new) = (range.start.max(start)..range.end.min(end), open.len());
            for cell in cells.filter(|cell| mask[(run.global + cell - start) % mask.len()]) {
                match open[first_new..].last_mut() {
                    Some(last) if cell - last.end < SHORTEST_GAP => last.end = cell + 1,
                    _ => open.push(cell..cell + 1),
                }
            }
        }
    }
    open
}

/// Rising ranges of a slot's bytes, none of which touches another.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stretches(Vec<Range<usize>>);

/// How far a walk has come.
#[derive(Clone, Copy, Default)]
pub(super) struct WalkPosition {
    stretch: usize,
    /// The bytes of that stretch that are behind it.
    within: usize,
    /// The same of all stretches.
    pub done: usize,
}

impl Stretches {
    /// Adds the values and fractions of some of a slot's `count` cells.
    pub fn add(&mut self, cells: &[Range<usize>], format: Format, count: usize) {
        let arrays = format.spans(count).into_iter();
        for array in arrays.filter(|array| !array.is_empty()) {
            let byte = |cell: usize| array.start + cell * (array.len() / count);
            (self.0).extend(cells.iter().map(|it| byte(it.start)..byte(it.end)));
        }
        self.0 = joined(std::mem::take(&mut self.0));
        self.0.shrink_to_fit();
    }

    /// The number of bytes.
    pub fn total(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    /// About the memory that they take in a slot, in whole pages.
    pub(super) fn resident(&self) -> usize {
        let (page, mut end, mut pages) = (rustix::param::page_size(), 0, 0);
        for stretch in &self.0 {
            let start = (stretch.start / page).max(end);
            end = stretch.end.div_ceil(page);
            pages += end - start;
        }
        pages * page
    }

    /// Whether all lie in a slot of so many bytes.
    pub(super) fn fit(&self, slot_bytes: usize) -> bool {
        (self.0.iter()).all(|it| it.start <= it.end && it.end <= slot_bytes)
    }

    /// The byte of the slot at which a walk that has not ended goes on.
    pub(super) fn next_byte(&self, place: &WalkPosition) -> usize {
        self.0[place.stretch].start + place.within
    }

    /// Walks `len` bytes on, which there must be. Each step is a range of the slot, and the same bytes
    /// counted from where this call began.
    pub(super) fn walk(
        &self,
        place: &mut WalkPosition,
        len: usize,
        mut step: impl FnMut(Range<usize>, Range<usize>),
    ) {
        let mut at = 0;
        while at < len {
            let stretch = &self.0[place.stretch];
            let start = stretch.start + place.within;
            let count = (stretch.end - start).min(len - at);
            step(start..start + count, at..at + count);
            at += count;
            place.within += count;
            if place.within == stretch.len() {
                (place.stretch, place.within) = (place.stretch + 1, 0);
            }
        }
        place.done += len;
    }
}
