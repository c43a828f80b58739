//! A set of cells that numbers them in rising order.

use std::ops::Range;

/// Cells of one level. A cell's place is the number of smaller ones.
pub(in crate::regrid) struct CellSet {
    /// The first cell and the first place of each stretch of consecutive cells.
    stretches: Vec<(usize, usize)>,
    len: usize,
}

impl CellSet {
    /// From cells in any order, which may repeat.
    pub fn new(cells: impl IntoIterator<Item = usize>) -> Self {
        let mut cells = Vec::from_iter(cells);
        cells.sort_unstable();
        cells.dedup();
        let (mut stretches, mut len) = (Vec::new(), 0);
        for stretch in cells.chunk_by(|a, b| a + 1 == *b) {
            stretches.push((stretch[0], len));
            len += stretch.len();
        }
        Self { stretches, len }
    }

    /// Each of these columns in each of these rows, of a grid with `nx` columns.
    pub fn rectangle(columns: &Self, rows: &Self, nx: usize) -> Self {
        let (mut stretches, mut len, mut end) = (Vec::new(), 0, None);
        for first in rows.cells().map(|y| y * nx) {
            for own in columns.stretches() {
                if end != Some(first + own.start) {
                    stretches.push((first + own.start, len));
                }
                (len, end) = (len + own.len(), Some(first + own.end));
            }
        }
        Self { stretches, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn end_of(&self, stretch: usize) -> usize {
        self.stretches.get(stretch + 1).map_or(self.len, |it| it.1)
    }

    pub fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        let stretches = self.stretches.iter().enumerate();
        stretches.map(|(i, &(first, place))| first..first + self.end_of(i) - place)
    }

    pub fn cells(&self) -> impl Iterator<Item = usize> {
        self.stretches().flatten()
    }

    #[inline]
    pub fn find(&self, cell: usize) -> Option<usize> {
        if let [(first, _)] = self.stretches[..] {
            return Some(cell.wrapping_sub(first)).filter(|&place| place < self.len);
        }
        let stretch = (self.stretches.partition_point(|it| it.0 <= cell)).checked_sub(1)?;
        let (first, place) = self.stretches[stretch];
        Some(place + (cell - first)).filter(|&place| place < self.end_of(stretch))
    }

    /// Of a cell that is in the set.
    #[inline]
    pub fn place(&self, cell: usize) -> usize {
        self.find(cell).expect("the set was made to hold this cell")
    }
}
