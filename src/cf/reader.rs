//! Reads the values of one variable.

use std::{ops::Range, sync::Arc};

use super::{
    dataset::{Array, Dataset},
    describe::{Order, describe},
    packing::Packing,
    variable::Variable,
};
use crate::{
    element::Element,
    error::{Error, Result, refuse},
    grid::Tile,
    with_dtype,
};

/// One variable of a [`File`](super::File), which it keeps open.
pub struct Reader {
    dataset: Arc<Dataset>,
    index: usize,
    packing: Packing,
    order: Order,
    variable: Variable,
}

fn about(dataset: &Dataset, array: &Array, error: Error) -> Error {
    error.context(format_args!("{}: variable {:?}", dataset.shown, array.path))
}

impl Reader {
    pub(super) fn new(dataset: Arc<Dataset>, index: usize) -> Result<Self> {
        let array = &dataset.arrays[index];
        let about = |error| about(&dataset, array, error);
        let packing = Packing::of(array.dtype, &array.attributes).map_err(about)?;
        let (variable, order) = describe(&dataset, array, &packing).map_err(about)?;
        Ok(Self {
            dataset,
            index,
            packing,
            order,
            variable,
        })
    }

    /// The variable's grid, type, attributes and times.
    pub fn variable(&self) -> &Variable {
        &self.variable
    }

    /// The file's names for the dimensions of its times, levels, rows and columns.
    pub fn dimensions(&self) -> [Option<&str>; 4] {
        let Order { time, level, y, x } = self.order;
        [time, level, y, Some(x)].map(|place| Some(&*self.array().dimensions[place?].name))
    }

    /// Reads one tile of one record into the task's array, `[level][y][x]`, and no more of the
    /// file. A halo is left alone.
    ///
    /// Missing cells become NaN, or [`Variable::missing`] if `T` is an integer. A value that an
    /// integer `T` cannot hold is an error.
    pub fn read<T: Element>(&self, record: usize, tile: &Tile, out: &mut [T]) -> Result<()> {
        self.read_tile(record, tile, out)
            .map_err(|error| about(&self.dataset, self.array(), error))
    }

    fn array(&self) -> &Array {
        &self.dataset.arrays[self.index]
    }

    fn read_tile<T: Element>(&self, record: usize, tile: &Tile, out: &mut [T]) -> Result<()> {
        let (grid, records) = (&self.variable.grid, self.variable.records());
        tile.check(grid)?;
        if record >= records {
            refuse!("it has {records} records, so none has the index {record}");
        }
        if out.len() != tile.array_len(grid) {
            refuse!(
                "the tile needs an array of {} values, not {}",
                tile.array_len(grid),
                out.len()
            );
        }
        if tile.is_empty() {
            return Ok(());
        }
        if out.len() != tile.cells(grid) {
            let mut cells = vec![T::default(); tile.cells(grid)];
            self.read_tile(record, &tile.packed(), &mut cells)?;
            for run in tile.runs(grid) {
                out[run.array..][..run.len].copy_from_slice(&cells[run.packed..][..run.len]);
            }
            return Ok(());
        }
        if let Some((around, picks)) = tile.around_list(grid) {
            let mut all = vec![T::default(); around.cells(grid)];
            self.read_tile(record, &around, &mut all)?;
            let planes = all.chunks(around.x().len() * around.y().len());
            for (out, all) in out.chunks_mut(picks.len()).zip(planes) {
                out.iter_mut()
                    .zip(&picks)
                    .for_each(|(out, &pick)| *out = all[pick]);
            }
            return Ok(());
        }
        let Some(levels) = tile.level_indices() else {
            return self.read_box(record, [0..grid.shape()[0], tile.y(), tile.x()], out);
        };
        let planes = out.chunks_mut(tile.y().len() * tile.x().len());
        planes.zip(levels).try_for_each(|(plane, &level)| {
            self.read_box(record, [level..level + 1, tile.y(), tile.x()], plane)
        })
    }

    /// `cells` are levels, rows and columns.
    fn read_box<T: Element>(
        &self,
        record: usize,
        cells: [Range<usize>; 3],
        out: &mut [T],
    ) -> Result<()> {
        let Order { time, level, y, x } = self.order;
        let places = [level, y, Some(x)];
        let mut part: Vec<_> = self.array().dimensions.iter().map(|_| 0..1).collect();
        let ranges = cells
            .iter()
            .cloned()
            .chain(std::iter::once(record..record + 1));
        for (place, range) in places.into_iter().chain([time]).zip(ranges) {
            if let Some(place) = place {
                part[place] = range;
            }
        }
        if places.into_iter().flatten().is_sorted() {
            return self.read_in_file_order(&part, out);
        }
        let mut transposed = vec![T::default(); out.len()];
        self.read_in_file_order(&part, &mut transposed)?;
        let stride = |place: usize| part[place + 1..].iter().map(Range::len).product();
        let [level_stride, y_stride, x_stride] = places.map(|place| place.map_or(0, stride));
        let [_, ny, nx] = cells.map(|range| range.len());
        for (row, out) in out.chunks_mut(nx).enumerate() {
            let start = row / ny * level_stride + row % ny * y_stride;
            for (column, out) in out.iter_mut().enumerate() {
                *out = transposed[start + column * x_stride];
            }
        }
        Ok(())
    }

    fn read_in_file_order<T: Element>(&self, part: &[Range<usize>], out: &mut [T]) -> Result<()> {
        if self.packing.is_plain(T::DTYPE) {
            self.dataset.read(self.array(), part, out)?;
            self.packing.mark(out);
            return Ok(());
        }
        with_dtype!(self.packing.stored, S => {
            let mut stored = vec![S::default(); out.len()];
            self.dataset.read(self.array(), part, &mut stored)?;
            self.packing.unpack(&stored, out)
        })
    }
}
