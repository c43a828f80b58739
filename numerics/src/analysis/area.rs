//! Means over the valid cells of each level, weighted by their areas.

use super::Real;
use crate::{error::Result, grid::Grid, regrid::Threads};

/// The cells that are summed by one thread. It is fixed, and so is the order of the sums.
const BLOCK: usize = 1 << 13;

pub(super) struct Areas(Vec<f64>);

impl Areas {
    pub fn new(grid: &Grid) -> Self {
        let [_, ny, nx] = grid.shape();
        Self((0..ny * nx).map(|cell| grid.area(cell)).collect())
    }

    pub fn means<T: Real>(&self, values: &[T], out: &mut [T], threads: &Threads) -> Result<()> {
        let levels = values.chunks(self.0.len());
        let blocks = levels.flat_map(|level| level.chunks(BLOCK).zip(self.0.chunks(BLOCK)));
        let add = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a + c, b + d];
        let sums = threads.map(&Vec::from_iter(blocks), values.len(), |(values, areas)| {
            let terms = values
                .iter()
                .zip(*areas)
                .map(|(value, &area)| match value.to_f64() {
                    value if area > 0.0 && !value.is_nan() => [value * area, area],
                    _ => [0.0; 2],
                });
            terms.fold([0.0; 2], add)
        })?;
        let levels = sums.chunks(self.0.len().div_ceil(BLOCK));
        for (out, sums) in out.iter_mut().zip(levels) {
            let [total, area] = sums.iter().copied().fold([0.0; 2], add);
            *out = T::cast_f64(total / area);
        }
        Ok(())
    }
}
