//! The small grids on which summaries of a field lie.

use super::{Axis, CellLayout, Grid, GridKind};
use crate::error::{Result, refuse};

impl Axis {
    /// One cell that spans them all.
    fn collapsed(&self) -> Result<Self> {
        if self.len() == 1 {
            return Ok(self.clone());
        }
        let low = self.span(self.by_rank(0))[0];
        let high = self.span(self.by_rank(self.distinct() - 1))[1];
        Self::new(self.role(), &[low.midpoint(high)], Some(&[low, high]))
    }

    fn only(&self, i: usize) -> Result<Self> {
        let bounds = self.bounds().get(i).map(|bounds| &bounds[..]);
        Self::new(self.role(), &[self.centres()[i]], bounds)
    }
}

impl Grid {
    /// The grid with one cell along each of the chosen dimensions: levels, rows, columns.
    ///
    /// Without axes, what is left of the rows or columns is the points in their middles, and of
    /// both the whole sphere.
    pub(crate) fn collapsed(&self, [level, y, x]: [bool; 3]) -> Result<Self> {
        let shrink = |axis: &Axis, chosen| match chosen {
            true => axis.collapsed(),
            false => Ok(axis.clone()),
        };
        let [_, ny, nx] = self.shape();
        let points = |count: usize, first: usize, step: usize| {
            let places = (0..count).map(|i| self.centre(first + i * step).into());
            let (lon, lat): (Vec<_>, Vec<_>) = places.unzip();
            Self::points(&lon, &lat)
        };
        let columns = match &self.0.columns {
            CellLayout::Axes([xs, ys]) => Self::from_axes(shrink(xs, x)?, shrink(ys, y)?)?,
            CellLayout::Mesh(_) if x && (y || ny == 1) => Self::named("r1x1")?,
            CellLayout::Mesh(_) if x => points(ny, nx / 2, nx)?,
            CellLayout::Mesh(_) if y && ny > 1 => points(nx, ny / 2 * nx, 1)?,
            CellLayout::Mesh(_) => self.surface(),
        };
        columns.edit(|grid| {
            grid.levels = (self.level_axis().map(|axis| shrink(axis, level))).transpose()?;
            Ok(())
        })
    }

    /// The grid that has only the cell with these indices of level, row and column. Of a grid that
    /// is not rectilinear, that is its centre.
    pub fn cell(&self, index: [usize; 3]) -> Result<Self> {
        if index.iter().zip(self.shape()).any(|(&i, len)| i >= len) {
            refuse!("the grid {self} has no cell {index:?}");
        }
        let [level, y, x] = index;
        let columns = match &self.0.columns {
            CellLayout::Axes([xs, ys]) => Self::from_axes(xs.only(x)?, ys.only(y)?)?,
            CellLayout::Mesh(_) if !self.has_coordinates() => Self::indexed(1)?,
            CellLayout::Mesh(_) => {
                let [lon, lat] = self.centre(y * self.shape()[2] + x);
                Self::points(&[lon], &[lat])?
            }
        };
        columns.edit(|grid| {
            grid.levels = self.level_axis().map(|axis| axis.only(level)).transpose()?;
            Ok(())
        })
    }

    /// The area of each cell of one level: in m² on the sphere, in the axes' own units on a plane,
    /// and zero for a cell that repeats another.
    pub fn areas(&self) -> Vec<f64> {
        let [_, ny, nx] = self.shape();
        (0..ny * nx).map(|cell| self.area(cell)).collect()
    }

    /// The cells of one level, with the mask unless that differs between levels.
    #[must_use]
    pub(crate) fn columns(&self) -> Self {
        let mask = self.mask_level(0).filter(|first| {
            self.mask()
                .is_some_and(|all| all.chunks(first.len()).all(|it| it == *first))
        });
        (mask.and_then(|mask| self.surface().with_mask(mask).ok()))
            .unwrap_or_else(|| self.surface())
    }

    /// Whether CF's `standard_name` of a vector's first component says that it follows the rows of
    /// this grid, as `x_wind` does, where these need not run east.
    pub fn has_rows_along(&self, standard_name: &str) -> bool {
        matches!(self.kind(), GridKind::Rotated | GridKind::Curvilinear)
            && (standard_name.contains("grid_eastward")
                || standard_name.split('_').any(|word| word == "x"))
    }
}
