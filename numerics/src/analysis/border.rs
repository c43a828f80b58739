//! The circulation along the border of a lon-lat region.
//!
//! A cell's vorticity is the circulation around it over its area. Without the part along the border,
//! what is left is the Laplacian of a stream function that needs no values beyond the region.

use super::Real;
use crate::grid::{EARTH_RADIUS, Grid};

/// An edge this close to a pole, in degrees, has no length.
const ON_POLE: f64 = 1e-3;

pub(super) fn is_pole(lat: f64) -> bool {
    lat.abs() >= 90.0 - ON_POLE
}

/// One cell's edge on the border.
struct BorderEdge {
    /// The component that runs along it: 0 for northward, 1 for eastward.
    component: usize,
    /// The cell, and the next one inwards. The wind on the edge is extrapolated from the two.
    cells: [usize; 2],
    /// Of the wind in those cells, in the first one's vorticity.
    weights: [f64; 2],
}

/// Empty for the globe.
pub(super) struct Border(Vec<BorderEdge>);

impl Border {
    /// For evenly spaced longitudes, and two points or more on each axis.
    pub fn new(grid: &Grid) -> Self {
        let (x, lat, bounds) = (grid.x_axis(), grid.y(), grid.y_bounds());
        let (nx, ny, areas) = (x.len(), lat.len(), grid.y_axis().measures());
        let mut edges = Vec::new();
        let mut add = |component, cells, factor: f64, reach: f64| {
            edges.push(BorderEdge {
                component,
                cells,
                weights: [1.0 + reach, -reach].map(|share| share * factor / EARTH_RADIUS),
            })
        };
        for (row, inner, edge) in [(0, 1, bounds[0][0]), (ny - 1, ny - 2, bounds[ny - 1][1])] {
            let outward = lat[row] - lat[inner];
            let factor = -outward.signum() * edge.to_radians().cos() / areas[row];
            for i in (0..nx).filter(|_| !is_pole(edge)) {
                let cells = [row * nx + i, inner * nx + i];
                add(1, cells, factor, (edge - lat[row]) / outward);
            }
        }
        let eastward = (x.position(nx - 1) - x.position(0)) / (nx - 1) as f64;
        for (column, inner, outward) in [(0, 1, -eastward), (nx - 1, nx - 2, eastward)] {
            for j in (0..ny).filter(|_| !x.is_closed()) {
                let height = (bounds[j][1] - bounds[j][0]).abs();
                let cells = [j * nx + column, j * nx + inner];
                add(0, cells, height / (outward * areas[j]), 0.5);
            }
        }
        Self(edges)
    }

    /// Takes the circulation along the border out of one level's vorticity. `wind` is `[v, u]`.
    pub fn take_out<T: Real>(&self, wind: [&[T]; 2], vorticity: &mut [T]) {
        for edge in &self.0 {
            let [outer, inner] = edge.cells.map(|cell| wind[edge.component][cell].to_f64());
            let along = edge.weights[0] * outer + edge.weights[1] * inner;
            let cell = &mut vorticity[edge.cells[0]];
            *cell = T::cast_f64(cell.to_f64() - along);
        }
    }
}
