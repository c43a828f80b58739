//! Who speaks for a cell, in interfaces whose tasks may overlap. Couplet's producers may not.

use std::ops::Range;

use couplet::{Grid, Tile};

/// A task's cells, and those of them for which it speaks: where tasks overlap, the higher rank does.
pub struct Ownership {
    /// The cell of each element of the task's arrays.
    pub cells: Vec<usize>,
    /// The same, with [`Tile::HOLE`] for those that a higher rank or a later element has too.
    pub owned: Vec<usize>,
    /// Whether it has any of those.
    pub has_holes: bool,
}

impl Ownership {
    /// `higher` are the stretches of cells that the tasks of higher ranks have.
    pub fn new<'a>(cells: Vec<usize>, higher: impl Iterator<Item = &'a Range<usize>>) -> Self {
        let start = cells.iter().copied().min().unwrap_or(0);
        let end = cells.iter().max().map_or(0, |last| last + 1);
        let mut taken = vec![false; end - start];
        for stretch in higher {
            let [from, to] = [stretch.start, stretch.end].map(|it| it.clamp(start, end) - start);
            taken[from..to].fill(true);
        }
        let mut owned = cells.clone();
        for cell in owned.iter_mut().rev() {
            if std::mem::replace(&mut taken[*cell - start], true) {
                *cell = Tile::HOLE;
            }
        }
        let has_holes = owned.contains(&Tile::HOLE);
        Self {
            cells,
            owned,
            has_holes,
        }
    }
}

/// Whether each of so many cells is in one of the stretches.
pub fn cover<'a>(stretches: impl Iterator<Item = &'a Range<usize>>, size: usize) -> bool {
    let mut stretches = Vec::from_iter(stretches);
    stretches.sort_unstable_by_key(|it| it.start);
    let extend = |end: usize, next: &Range<usize>| (next.start <= end).then(|| end.max(next.end));
    stretches.into_iter().try_fold(0, extend) == Some(size)
}

/// The tile of these cells: a rectangle if they form one, since that is the quickest to copy.
pub fn tile(cells: &[usize], grid: &Grid) -> Tile {
    let nx = grid.shape()[2];
    if let (Some(&first), Some(&last)) = (cells.first(), cells.last())
        && first.max(last) != Tile::HOLE
    {
        let (x, y) = (first % nx..last % nx + 1, first / nx..last / nx + 1);
        let rectangle = y.clone().flat_map(|y| x.clone().map(move |x| y * nx + x));
        if rectangle.eq(cells.iter().copied()) {
            return Tile::new(x, y);
        }
    }
    Tile::indices(cells)
}

#[test]
fn a_cell_belongs_to_the_higher_rank_and_then_to_the_later_element() {
    let ownership = Ownership::new(vec![5, 3, 4, 3, 9], [0..3, 4..5, 10..12].iter());
    assert_eq!(ownership.owned, [5, Tile::HOLE, Tile::HOLE, 3, 9]);
}
