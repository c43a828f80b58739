//! The memory that a route's weights and their first use take, so that too much is refused in time.
//!
//! The figures are bytes at the peak, from measurements on data with few gaps. The sparse kernel's own
//! weights and the repairs count only with their least, since they check their room as they go.

use crate::{
    error::Result,
    grid::{Grid, Mesh},
    memory::check_bytes,
    regrid::{
        options::{Conserve, Fill, Method},
        route::Route,
    },
};

/// The bytes for a tile of so many cells on a level, under which lie so many of the source's.
fn bytes(route: &Route, cells: f64, under: f64) -> f64 {
    let (options, is_from_mesh) = (&route.options, route.source.mesh().is_some());
    let [source, target] = [&route.source, &route.target].map(|it| it.level_len() as f64);
    let overlaps_of = |cells: f64, under: f64| (cells.sqrt() + under.sqrt()).powi(2);
    let overlaps = overlaps_of(cells, under);
    let is_separable = options.is_separable(&route.source, &route.target);
    let kernel = if is_separable { cells } else { 32.0 * cells };
    let method = match options.method {
        _ if route.same_columns => 8.0 * cells,
        _ if options.weights.is_some() => 0.0,
        Method::Conservative if !is_separable => 40.0 * overlaps,
        Method::Conservative2 if !is_separable => 300.0 * overlaps + 550.0 * under,
        Method::Conservative2 => 24.0 * cells + 32.0 * under,
        Method::Largest => 96.0 * overlaps + 32.0 * (cells + under),
        Method::Bicubic if is_from_mesh => {
            100.0 * cells + 1100.0 * under.max(cells).min(source).min(4.0 * cells)
        }
        Method::Bicubic => 8.0 * cells,
        Method::Idw | Method::Gaussian if !is_from_mesh => 72.0 * source,
        Method::Runoff => 72.0 * source + 170.0 * target,
        Method::Conservative | Method::Bilinear | Method::Nearest => 0.0,
        Method::Idw | Method::Gaussian => 0.0,
    };
    let bounds = match options.method {
        _ if !options.bounded || route.same_columns => 0.0,
        Method::Conservative2 => 120.0 * overlaps + 72.0 * under,
        Method::Bicubic => 48.0 * cells,
        _ => 0.0,
    };
    let fill = match options.fill {
        Fill::Creep => 40.0 * target + 30.0 * overlaps_of(target, under * target / cells.max(1.0)),
        Fill::Nearest => 24.0 * cells + 64.0 * cells.min(65536.0),
        Fill::None => 0.0,
    };
    kernel + method + bounds + fill
}

/// The area of a level, in any unit that two grids between which a field can go have in common.
fn area(grid: &Grid) -> f64 {
    if grid.mesh().is_some() {
        return (0..grid.level_len()).map(|cell| grid.area(cell)).sum();
    }
    let rows: f64 = (0..grid.shape()[1]).map(|y| grid.row_scale(y)).sum();
    rows * grid.x_axis().measures().iter().sum::<f64>()
}

impl Route {
    /// Refuses a route whose weights would not fit in memory.
    pub fn check_room(&self) -> Result<()> {
        let (source, whole) = (self.source.level_len(), self.target.level_len());
        let cells = match self.options.conserve {
            Conserve::None => self.tile.cells(&self.target) / self.vertical.len().max(1),
            Conserve::Global => whole,
        };
        let meshes = [&self.source, &self.target]
            .map(Grid::mesh)
            .into_iter()
            .flatten();
        let shapes = meshes.map(Mesh::bytes_to_come).sum::<usize>() as f64;
        let check = |bytes: f64| {
            let what = format_args!("regridding from {} to {}", self.source, self.target);
            check_bytes((bytes + shapes) as usize, what)
        };
        let share = source as f64 * cells as f64 / whole as f64;
        // The areas take a pass over the cells, and matter only if the whole source is too much.
        check(bytes(self, cells as f64, share)).or_else(|_| {
            check(bytes(self, cells as f64, 0.0))?;
            let covered = (area(&self.target) / area(&self.source)).min(1.0);
            check(bytes(self, cells as f64, share * covered))
        })
    }
}
