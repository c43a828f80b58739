//! Which way the components of a vector point on a curvilinear grid.
//!
//! CF's x component is positive towards increasing x, however the arrays are stored.

use super::{
    horizontal::locate,
    signs::{SIGNS, Signs},
};
use crate::{
    cf::dataset::{Array, Dataset, transposed},
    error::{Result, refuse},
    grid::{Grid, GridKind, sphere::Point},
};

/// How the x and y axes that a file states lie on the rows and columns of a curvilinear grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AxisDirections {
    /// Whether the arrays are stored as (x, y), so that x runs along the grid's columns.
    x_along_columns: bool,
    /// Whether x falls as its index rises, if the file has that axis.
    x_descends: Option<bool>,
    /// The same for y.
    y_descends: Option<bool>,
}

impl AxisDirections {
    /// Those of the array `name`, if it has any. Its grid is not read.
    pub fn stated(dataset: &Dataset, name: &str) -> Result<Option<Self>> {
        let Some(array) = dataset.array(name) else {
            return Ok(None);
        };
        let places = locate(dataset, array).places(array).unwrap_or_default();
        let found = dataset.unless_failed(Self::of(dataset, array, &places))?;
        Ok(Some(found).filter(|it| *it != Self::default()))
    }

    /// For an array whose horizontal dimensions are at these `places`, the slowest first.
    pub(in crate::cf) fn of(dataset: &Dataset, array: &Array, places: &[usize]) -> Result<Self> {
        let &[slow, fast] = places else {
            return Ok(Self::default());
        };
        let candidates = dataset.within(array);
        let axis = |signs: &Signs, place: usize| {
            candidates.iter().copied().find(|it| {
                it.is_coordinate()
                    && it.dtype.is_some()
                    && it.dimensions[0] == array.dimensions[place]
                    && signs.states_grid_axis(it)
            })
        };
        let axes = |x, y| [axis(&SIGNS[0], x), axis(&SIGNS[1], y)];
        let [usual, swapped] = [axes(fast, slow), axes(slow, fast)];
        let count = |axes: [Option<&Array>; 2]| axes.iter().flatten().count();
        let x_along_columns = count(swapped) > count(usual);
        let [x, y] = if x_along_columns { swapped } else { usual };
        // Most steps decide, since a nominal longitude may jump at the seam.
        let descends = |axis: &Array| {
            let values = dataset.values(axis)?;
            let falls = values.windows(2).filter(|pair| pair[1] < pair[0]).count();
            Ok(2 * falls >= values.len().max(1))
        };
        Ok(Self {
            x_along_columns,
            x_descends: x.map(descends).transpose()?,
            y_descends: y.map(descends).transpose()?,
        })
    }

    /// The same grid, on which a vector's first component points towards increasing x. If the file
    /// states no axis, that is along the rows. A rotated grid knows its axes itself.
    pub(in crate::cf) fn turn(self, grid: &Grid) -> Result<Grid> {
        let centres = match grid.centres() {
            Some(centres) if grid.kind() == GridKind::Curvilinear => centres,
            _ => return grid.clone().with_angles_of_rows(),
        };
        // Whether y would point to the right of x, if both rose with their indices.
        let is_mirrored = || Some(columns_run_left_of_rows(grid)? == self.x_along_columns);
        let is_reversed = match (self.x_descends, self.y_descends) {
            (Some(x), Some(y)) if is_mirrored().is_some_and(|it| it != (x != y)) => refuse!(
                "its y axis points to the right of its x axis, and models differ in which way a y \
                 component is positive then. If that is to the left of x, delete the `axis` and \
                 `standard_name` of the y coordinate; if not, also change the component's sign"
            ),
            (Some(x), _) => x,
            (None, Some(y)) => is_mirrored().is_some_and(|it| it != y),
            (None, None) => false,
        };
        let mut angles = match self.x_along_columns {
            true => angles_of_columns(grid, centres)?,
            false => angles_of_rows(grid.clone())?,
        };
        if is_reversed {
            angles
                .iter_mut()
                .for_each(|angle| *angle -= 180f64.copysign(*angle));
        }
        grid.clone().with_angles(&angles)
    }
}

fn angles_of_rows(grid: Grid) -> Result<Vec<f64>> {
    let turned = grid.with_angles_of_rows()?;
    Ok(turned.angles().unwrap_or_default().to_vec())
}

/// They are those of the rows of the same cells, stored the other way round.
fn angles_of_columns(grid: &Grid, centres: [&[f64]; 2]) -> Result<Vec<f64>> {
    let [_, ny, nx] = grid.shape();
    let [lon, lat] = centres.map(|list| transposed(list, &[ny, nx], &[1, 0]));
    let corners = grid.corners().unwrap_or_default();
    let [lons, lats] = corners.map(|list| transposed(list, &[ny, nx, 4], &[1, 0, 2]));
    let swapped = Grid::curvilinear_with_corners(ny, nx, &lon, &lat, &lons, &lats)?;
    Ok(transposed(&angles_of_rows(swapped)?, &[nx, ny], &[1, 0]))
}

/// Whether the next row lies to the left of a row in most cells, as north does of east. A grid of
/// one row or one column cannot tell.
fn columns_run_left_of_rows(grid: &Grid) -> Option<bool> {
    let [_, ny, nx] = grid.shape();
    let point = |cell: usize| {
        let [lon, lat] = grid.centre(cell);
        Point::at(lon, lat)
    };
    let rows = (0..ny - 1).step_by(ny.div_ceil(64));
    let cells = rows.flat_map(|y| {
        (0..nx - 1)
            .step_by(nx.div_ceil(64))
            .map(move |x| y * nx + x)
    });
    let votes = cells.map(|cell| [cell, cell + 1, cell + nx]);
    let votes = votes.filter(|cells| !cells.iter().any(|&cell| grid.is_masked(cell)));
    let votes = votes.map(|cells| {
        let [here, next_in_row, next_in_column] = cells.map(point);
        let turn = (next_in_row - here).cross(next_in_column - here).dot(here);
        i32::from(turn > 0.0) - i32::from(turn < 0.0)
    });
    let majority: i32 = votes.sum();
    (majority != 0).then_some(majority > 0)
}
