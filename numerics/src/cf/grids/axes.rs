//! Reads the grids that two axes span.

use super::signs::{in_radians, metres};
use crate::{
    cf::{
        dataset::{Array, Dataset, Surface},
        dimensions::bounds,
    },
    error::{Result, refuse},
    grid::Grid,
    memory::check_room,
};

/// A step between longitudes that is so many times the next widest lies outside the region.
const JUMP: f64 = 2.5;

pub(super) fn lonlat(dataset: &Dataset, axes: [&Array; 2]) -> Result<Surface> {
    let in_degrees = |axis: &Array, mut angles: Vec<f64>| {
        if in_radians(axis) {
            angles.iter_mut().for_each(|it| *it = it.to_degrees());
        }
        angles
    };
    let centres = |axis| Ok(in_degrees(axis, dataset.values(axis)?));
    let edges = |axis| Ok(bounds(dataset, axis)?.map(|it| in_degrees(axis, it)));
    let [lon, lat]: [Result<_>; 2] = axes.map(centres);
    let (lon, lat) = (lon?, lat?);
    let build = |lon_bounds: Option<Vec<f64>>, lat_bounds: Option<Vec<f64>>| {
        let lon_bounds = lon_bounds.or_else(|| split_region(&lon));
        Grid::lonlat_with_bounds(&lon, &lat, lon_bounds.as_deref(), lat_bounds.as_deref())
    };
    let [lon_bounds, lat_bounds]: [Result<_>; 2] = axes.map(edges);
    let stated = lon_bounds.and_then(|lon_bounds| build(lon_bounds, lat_bounds?));
    Surface::or_inferred(stated.map(|grid| noting_gaps(grid, axes)), || {
        build(None, None).map(Surface::from)
    })
}

/// The bounds of a region that lies across the seam and whose longitudes were sorted, as in 0, 5,
/// 345, 350, 355. Midpoints would stretch the cells beside the jump round the globe.
fn split_region(lon: &[f64]) -> Option<Vec<f64>> {
    if lon.len() < 3 || !(lon.is_sorted() || lon.iter().rev().is_sorted()) {
        return None;
    }
    let step = |i: usize| (lon[i] - lon[i - 1]).abs();
    let jump = (1..lon.len()).max_by(|&a, &b| step(a).total_cmp(&step(b)))?;
    let seam = 360.0 - (lon[lon.len() - 1] - lon[0]).abs();
    let others = (1..lon.len()).filter(|&i| i != jump).map(step);
    if step(jump) < JUMP * others.fold(seam, f64::max) {
        return None;
    }
    let joined = Grid::lonlat(&[&lon[jump..], &lon[..jump]].concat(), &[-45.0, 45.0]).ok()?;
    let mut bounds = joined.x_bounds().to_vec();
    bounds.rotate_right(jump);
    Some(bounds.into_flattened())
}

/// Notes the axes on which no cell touches the next. Thinning or coarsening a dataset leaves such bounds.
fn noting_gaps(grid: Grid, axes: [&Array; 2]) -> Surface {
    let are_apart = |pair: &[[f64; 2]]| {
        let [a, b] = [pair[0], pair[1]].map(|[from, to]| [from.min(to), from.max(to)]);
        (b[0] - a[1]).max(a[0] - b[1]) > 0.1 * (a[1] - a[0])
    };
    let found = [grid.x_bounds(), grid.y_bounds()]
        .map(|bounds| bounds.len() > 2 && bounds.windows(2).all(are_apart));
    let notes = axes.iter().zip(found).filter(|it| it.1).map(|(axis, _)| {
        format!(
            "the bounds of {:?} leave a gap between all its cells, and no value is taken to hold \
             there. If they are left over from a finer grid, drop them",
            axis.path
        )
    });
    Surface {
        notes: notes.collect(),
        ..grid.into()
    }
}

pub(super) fn plane(dataset: &Dataset, [x, y]: [&Array; 2]) -> Result<Surface> {
    let (x_bounds, y_bounds) = (bounds(dataset, x)?, bounds(dataset, y)?);
    let (xs, ys) = (dataset.values(x)?, dataset.values(y)?);
    let mut grid = Grid::plane_with_bounds(&xs, &ys, x_bounds.as_deref(), y_bounds.as_deref())?;
    if let [period] = x.attributes.numbers("modulo")[..] {
        grid = grid.with_x_period(period)?;
    }
    if let [period] = y.attributes.numbers("modulo")[..] {
        grid = grid.with_y_period(period)?;
    }
    Ok(noting_gaps(grid.with_units([x, y].map(metres)), [x, y]))
}

pub(super) fn rotated(dataset: &Dataset, axes: [&Array; 2], mapping: &Array) -> Result<Surface> {
    let number = |name| mapping.attributes.numbers(name).first().copied();
    let pole = ["grid_north_pole_longitude", "grid_north_pole_latitude"];
    let [Some(lon), Some(lat)] = pole.map(number) else {
        refuse!(
            "the rotated pole {:?} needs both {} and {}",
            mapping.path,
            pole[0],
            pole[1]
        );
    };
    if let Some(turn) = number("north_pole_grid_longitude").filter(|&turn| turn != 0.0) {
        refuse!("the rotated pole has north_pole_grid_longitude = {turn}; only 0 is supported");
    }
    let mut surface = lonlat(dataset, axes)?;
    check_room(surface.grid.len(), super::cells::BYTES_PER_CELL)?;
    surface.grid = surface.grid.around_pole([lon, lat])?;
    Ok(surface)
}
