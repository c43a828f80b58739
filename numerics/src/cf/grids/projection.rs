//! Reads the grids that have an x, a y and a `grid_mapping`.

use super::{
    axes,
    cells::{self, Positions},
    mapping::{self, Mapped},
    signs::{in_radians, metres},
};
use crate::{
    cf::dataset::{Array, Dataset, Surface},
    error::{Error, Result, refuse},
    grid::{
        Drawing, EARTH_RADIUS, Grid, Raster,
        crs::{Crs, Definition},
        sphere::Point,
    },
};

/// Listed places so near to the projection's, in metres, are of the same cells. They may be on another
/// datum, or have few decimals.
const NEAR: f64 = 1e3;

/// The system of a mapping, and the metres in one unit of x and of y if they say.
pub(super) fn system(pair: [&Array; 2], mapping: &Array) -> Result<(Mapped, [Option<f64>; 2])> {
    let height = mapping.attributes.numbers("perspective_point_height");
    let unit = |axis: &Array| match (height.first(), metres(axis)) {
        // A satellite's axes are scanning angles, which PROJ takes times its height.
        (Some(&height), _) if in_radians(axis) => Ok(Some(height)),
        (_, None) if !["", "unknown"].contains(&axis.word("units").trim()) => {
            refuse!(
                "{:?} has the units {:?}, which are no length",
                axis.path,
                axis.word("units")
            )
        }
        (_, unit) => Ok(unit),
    };
    let read = || {
        let units = [unit(pair[0])?, unit(pair[1])?];
        Ok((mapping::read(mapping, units)?, units))
    };
    read().map_err(|error: Error| error.context(format_args!("the projection {:?}", mapping.path)))
}

/// The values of x and y in a unit of `wanted` metres, from their own `units`.
pub(super) fn lengths(
    dataset: &Dataset,
    pair: [&Array; 2],
    units: [Option<f64>; 2],
    wanted: f64,
) -> Result<Positions> {
    let read = |axis: usize| {
        let factor = units[axis]
            .map(|own| own / wanted)
            .filter(|it| (it - 1.0).abs() > 1e-12);
        let values = dataset.values(pair[axis])?.into_iter();
        Ok::<_, Error>(Vec::from_iter(values.map(|it| it * factor.unwrap_or(1.0))))
    };
    Ok([read(0)?, read(1)?])
}

/// The raster that x and y span, or the cells that they list.
pub(super) fn read(dataset: &Dataset, pair: [&Array; 2], mapping: &Array) -> Result<Surface> {
    let (Mapped { crs, note }, units) = system(pair, mapping)?;
    let mut surface = if pair[0].dimensions == pair[1].dimensions {
        let [x, y] = lengths(dataset, pair, units, crs.unit())?;
        let mut surface = cells::grid(&pair[0].shape(), crs.places([&x, &y])?, None)?;
        surface.grid = (surface.grid).drawn_as(Drawing::Centres(crs, [x.into(), y.into()]))?;
        surface
    } else {
        let plane = axes::plane(dataset, pair)?;
        Surface {
            grid: raster(&plane.grid, units, crs, mapping)?,
            ..plane
        }
    };
    surface.notes.extend(note);
    Ok(surface)
}

/// The raster on a plane whose axes are in units of so many metres.
fn raster(plane: &Grid, units: [Option<f64>; 2], crs: Crs, mapping: &Array) -> Result<Grid> {
    let measured = plane.clone().with_units(units);
    let mut centred = Definition::parse(&crs.spellings().definition)?;
    let origin = ["false_easting", "false_northing"].map(|name| {
        mapping
            .attributes
            .numbers(name)
            .first()
            .copied()
            .unwrap_or(0.0)
    });
    let is_converted = |axis: usize| {
        let stated = centred.number(["x_0", "y_0"][axis]).unwrap_or(0.0);
        units[axis].is_some_and(|unit| unit != 1.0 && origin[axis] * unit == stated)
    };
    if origin == [0.0; 2] || crs.unit() != 1.0 || !(0..2).all(is_converted) {
        return measured.placed_by(crs);
    }
    // Released checkpoints know such a grid by the bits that come of taking off the false origin
    // before the unit is converted.
    let moved = |list: &[f64], axis: usize| Vec::from_iter(list.iter().map(|it| it - origin[axis]));
    let bounds = [
        moved(plane.x_bounds().as_flattened(), 0),
        moved(plane.y_bounds().as_flattened(), 1),
    ];
    let moved = Grid::plane_with_bounds(
        &moved(plane.x(), 0),
        &moved(plane.y(), 1),
        Some(&bounds[0]),
        Some(&bounds[1]),
    )?;
    centred.set("x_0", 0);
    centred.set("y_0", 0);
    let cells = moved.with_units(units).with_crs(&centred.to_string())?;
    cells.drawn_as(Drawing::Raster(Raster::listed(&measured, crs)?))
}

/// Gives cells whose longitudes and latitudes a file lists its x, y and system too, or notes why they
/// do not fit. The listed places are believed, since they are what plots show.
pub(super) fn add_to(
    mut listed: Surface,
    dataset: &Dataset,
    pair: [&Array; 2],
    mapping: &Array,
) -> Surface {
    let added = system(pair, mapping).and_then(|(Mapped { crs, note }, units)| {
        let grid = drawn(&listed.grid, dataset, pair, units, crs);
        let about = |error: Error| error.context(format_args!("the projection {:?}", mapping.path));
        Ok((grid.map_err(about)?, note))
    });
    match added {
        Ok((grid, note)) => {
            listed.grid = grid;
            listed.notes.extend(note);
        }
        Err(cause) => listed.notes.push(format!(
            "the grid has its listed longitudes and latitudes, but no x, y or crs, because of {cause}"
        )),
    }
    listed
}

/// The same grid with these x and y, which must put its cells where it has them.
fn drawn(
    grid: &Grid,
    dataset: &Dataset,
    pair: [&Array; 2],
    units: [Option<f64>; 2],
    crs: Crs,
) -> Result<Grid> {
    let [x, y] = lengths(dataset, pair, units, crs.unit())?;
    let is_raster = pair[0].dimensions != pair[1].dimensions;
    let at = |cell: usize| match is_raster {
        true => Some([x[cell % x.len()], *y.get(cell / x.len())?]),
        false => Some([*x.get(cell)?, *y.get(cell)?]),
    };
    let step =
        (x.get(1).filter(|_| is_raster)).map_or(0.0, |next| (next - x[0]).abs() * crs.unit());
    let is_near = |cell: usize| {
        let ([lon, lat], own) = (grid.centre(cell), at(cell).map(|it| crs.inverse(it)));
        let chord = own.map(|own| Point::at(lon, lat).chord(Point::at(own[0], own[1])));
        chord.is_some_and(|it| it * EARTH_RADIUS <= NEAR.max(step / 3.0))
    };
    if !grid
        .unmasked_columns()
        .step_by((grid.len() / 1000) | 1)
        .all(is_near)
    {
        refuse!("it puts cells over {NEAR} m from their listed places");
    }
    let drawing = match is_raster {
        true => {
            let plane = axes::plane(dataset, pair)?.grid.with_units(units);
            Drawing::Raster(Raster::listed(&plane, crs)?)
        }
        false => Drawing::Centres(crs, [x.into(), y.into()]),
    };
    grid.drawn_as(drawing)
}
