//! Turns an array and its coordinates into a [`Variable`].

use std::sync::Arc;

use super::{
    attributes::Attributes,
    dataset::{Array, Dataset, Dimension},
    grids::{
        horizontal::{self, Along, Horizontal},
        mesh,
    },
    packing::Packing,
    time_axis::{Stamp, TimeAxis},
    variable::{Companion, Kind, Variable},
};
use crate::{
    error::{Error, Result, refuse},
    grid::Grid,
    units,
};

/// The places of a variable's axes among its array's dimensions. Any other has length 1.
pub(super) struct Order {
    pub time: Option<usize>,
    pub level: Option<usize>,
    pub y: Option<usize>,
    pub x: usize,
}

/// The attributes that name a coordinate's bounds: CF's two, and Ferret's.
pub(super) const BOUNDS: [&str; 3] = ["bounds", "climatology", "edges"];

pub(super) const NO_AXES: &str = "a longitude and a latitude axis (coordinates with the units \
    degrees_east and degrees_north)";

pub(super) fn describe(
    dataset: &Dataset,
    array: &Array,
    packing: &Packing,
) -> Result<(Variable, Order)> {
    let (grid, (x, y)) = surface(dataset, array)?;
    let mut variable = Variable::new(&array.path, grid, packing.dtype);
    variable.missing = packing.missing;
    variable.attributes = array.attributes.descriptive();

    let rest = (0..array.dimensions.len()).filter(|place| *place != x && Some(*place) != y);
    let mut rest: Vec<_> = rest.map(|place| Line::new(dataset, array, place)).collect();
    let mut take = |meaning| {
        let found = (0..rest.len()).filter(|&i| rest[i].meaning == Some(meaning));
        found
            .max_by_key(|&i| rest[i].dimension.len)
            .map(|i| rest.remove(i))
    };
    let (mut time, mut level) = (take(Meaning::Time), take(Meaning::Level));
    let mut scalars = dataset.named_by(array, "coordinates");
    scalars.retain(|scalar| scalar.dimensions.is_empty());
    for line in rest.into_iter().rev() {
        match line.dimension {
            Dimension { len: 1, .. } => scalars.extend(line.coordinate),
            _ if level.is_none() => level = Some(line),
            _ if time.is_none() => time = Some(line),
            Dimension { name, .. } => refuse!(
                "it has the dimension {name:?} beside time, level, latitude and longitude; \
                 pick one index of it first, as with `ncks -d {name},0`"
            ),
        }
    }
    add_companions(dataset, &mut variable, scalars, Kind::ScalarCoordinate)?;
    if let Some(level) = &level {
        add_levels(dataset, array, level, &mut variable)?;
    }
    if let Some(time) = &time {
        variable.time = Some(Arc::new(time_axis(dataset, time)?));
    }
    let [time, level] = [time, level].map(|line| line.map(|line| line.place));
    Ok((variable, Order { time, level, y, x }))
}

/// The horizontal grid, and the places of x and y among the array's dimensions.
fn surface(dataset: &Dataset, array: &Array) -> Result<(Grid, (usize, Option<usize>))> {
    let place = |dimension: &Dimension| array.dimensions.iter().position(|it| it == dimension);
    let along = |dimension: Option<&Dimension>| {
        let lacks = || Error::invalid("it lacks the dimension of its mesh");
        dimension.and_then(place).ok_or_else(lacks)
    };
    match horizontal::locate(dataset, array) {
        Horizontal::LonLat(axes) => Ok((
            lonlat(dataset, axes.map(|axis| axis.coordinate))?,
            places(axes),
        )),
        Horizontal::Plane(axes) => Ok((
            plane(dataset, axes.map(|axis| axis.coordinate))?,
            places(axes),
        )),
        Horizontal::Rotated(axes, pole) => {
            let grid = || mesh::rotated(dataset, axes.map(|axis| axis.coordinate), pole);
            let [x, y] = axes.map(|axis| axis.coordinate);
            Ok((dataset.mesh(&[x, y, pole], grid)?, places(axes)))
        }
        Horizontal::Cells(coordinates) => {
            let mut dimensions = coordinates[0].dimensions.iter().rev();
            let places = (along(dimensions.next())?, dimensions.next().and_then(place));
            Ok((
                dataset.mesh(&coordinates, || mesh::cells(dataset, coordinates))?,
                places,
            ))
        }
        Horizontal::Faces {
            table: (table, faces),
            nodes,
            centres,
        } => {
            let grid = || mesh::faces(dataset, table, faces, nodes, centres);
            Ok((
                dataset.mesh(&[table, nodes[0]], grid)?,
                (along(table.dimensions.get(faces))?, None),
            ))
        }
        Horizontal::Unusable(kind) => refuse!("it lies on {kind}"),
        Horizontal::Absent => refuse!("it lacks {NO_AXES}"),
    }
}

fn places([x, y]: [Along; 2]) -> (usize, Option<usize>) {
    (x.dimension, Some(y.dimension))
}

pub(super) fn lonlat(dataset: &Dataset, [lon, lat]: [&Array; 2]) -> Result<Grid> {
    let read = |axis: &Array| -> Result<_> {
        let (mut centres, mut bounds) = (dataset.values(axis)?, bounds(dataset, axis)?);
        if horizontal::in_radians(axis) {
            for angle in centres.iter_mut().chain(bounds.iter_mut().flatten()) {
                *angle = angle.to_degrees();
            }
        }
        Ok((centres, bounds))
    };
    let ((lon, lon_bounds), (lat, lat_bounds)) = (read(lon)?, read(lat)?);
    Grid::lonlat_with_bounds(&lon, &lat, lon_bounds.as_deref(), lat_bounds.as_deref())
}

fn plane(dataset: &Dataset, [x, y]: [&Array; 2]) -> Result<Grid> {
    let (x_bounds, y_bounds) = (bounds(dataset, x)?, bounds(dataset, y)?);
    let (xs, ys) = (dataset.values(x)?, dataset.values(y)?);
    let mut grid = Grid::plane_with_bounds(&xs, &ys, x_bounds.as_deref(), y_bounds.as_deref())?;
    if let [period] = x.attributes.numbers("modulo")[..] {
        grid = grid.with_x_period(period)?;
    }
    if let [period] = y.attributes.numbers("modulo")[..] {
        grid = grid.with_y_period(period)?;
    }
    Ok(grid)
}

/// The two bounds of each point, one pair after the other. Bounds that are named but absent are
/// common, since tools that cut files leave the attribute behind.
fn bounds(dataset: &Dataset, coordinate: &Array) -> Result<Option<Vec<f64>>> {
    let mut named = BOUNDS
        .iter()
        .flat_map(|name| dataset.named_by(coordinate, name));
    let Some(array) = named.next() else {
        return Ok(None);
    };
    let n = coordinate.dimensions[0].len;
    let pair: fn(usize, usize) -> [usize; 2] = match &array.dimensions[..] {
        [edges] if edges.len == n + 1 => |i, _| [i, i + 1],
        [along, two] if coordinate.lies_along(along) && two.len == 2 => |i, _| [2 * i, 2 * i + 1],
        [two, along] if coordinate.lies_along(along) && two.len == 2 => |i, n| [i, n + i],
        _ => refuse!(
            "the bounds {:?} are neither {n} pairs nor {} edges, as {:?} needs",
            array.path,
            n + 1,
            coordinate.path
        ),
    };
    let values = dataset.values(array)?;
    Ok(Some(
        (0..n).flat_map(|i| pair(i, n)).map(|i| values[i]).collect(),
    ))
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Time,
    Level,
}

/// A dimension that is not horizontal.
struct Line<'a> {
    place: usize,
    dimension: &'a Dimension,
    coordinate: Option<&'a Array>,
    meaning: Option<Meaning>,
}

fn has_units_of(array: &Array, unit: &str) -> bool {
    array
        .attributes
        .text("units")
        .is_some_and(|units| units::conversion(units, unit).is_ok())
}

fn stated_meaning(array: &Array) -> Option<Meaning> {
    let axis = array.word("axis");
    if axis == "t"
        || array.word("units").contains(" since ")
        || array.word("standard_name") == "time"
    {
        Some(Meaning::Time)
    } else if axis == "z" || !array.word("positive").is_empty() || has_units_of(array, "Pa") {
        Some(Meaning::Level)
    } else {
        None
    }
}

impl<'a> Line<'a> {
    fn new(dataset: &'a Dataset, array: &'a Array, place: usize) -> Self {
        let dimension = &array.dimensions[place];
        let named_time = dimension.name.to_lowercase().contains("time");
        let mut along = dataset.within(array);
        along.retain(|other| other.lies_along(dimension));
        let stands_in = |other: &&&Array| match stated_meaning(other) {
            Some(Meaning::Level) => !named_time && !dimension.unlimited,
            meaning => meaning.is_some(),
        };
        let own = along.iter().find(|other| other.is_coordinate());
        let coordinate = own.or_else(|| along.iter().find(stands_in)).copied();
        let like_time =
            named_time || dimension.unlimited || coordinate.is_some_and(|it| has_units_of(it, "s"));
        let meaning = coordinate
            .and_then(stated_meaning)
            .or(like_time.then_some(Meaning::Time));
        Self {
            place,
            dimension,
            coordinate,
            meaning,
        }
    }

    fn name(&self) -> String {
        self.coordinate
            .map_or(&*self.dimension.name, Array::name)
            .into()
    }

    fn attributes(&self) -> Attributes {
        self.coordinate
            .map(|it| it.attributes.descriptive())
            .unwrap_or_default()
    }

    /// The points and their bounds. Without a coordinate, points count from 0.
    fn points(&self, dataset: &Dataset) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
        match self.coordinate {
            Some(coordinate) => Ok((dataset.values(coordinate)?, bounds(dataset, coordinate)?)),
            None => Ok((
                (0..self.dimension.checked_len()?)
                    .map(|i| i as f64)
                    .collect(),
                None,
            )),
        }
    }
}

fn add_levels(
    dataset: &Dataset,
    array: &Array,
    line: &Line,
    variable: &mut Variable,
) -> Result<()> {
    let (levels, bounds) = line.points(dataset)?;
    variable.grid = variable.grid.clone().with_levels(&levels)?;
    if let Some(bounds) = bounds {
        variable.grid = variable.grid.clone().with_level_bounds(&bounds)?;
    }
    variable.level_name = line.name();
    variable.level_attributes = line.attributes();

    let mut per_level = dataset.within(array);
    per_level
        .retain(|other| other.lies_along(line.dimension) && other.name() != variable.level_name);
    add_companions(dataset, variable, per_level, Kind::PerLevel)?;
    let mut terms = line
        .coordinate
        .map_or(Vec::new(), |it| dataset.named_by(it, "formula_terms"));
    terms.retain(|term| term.dimensions.is_empty());
    add_companions(dataset, variable, terms, Kind::ScalarTerm)
}

fn add_companions(
    dataset: &Dataset,
    variable: &mut Variable,
    arrays: Vec<&Array>,
    kind: Kind,
) -> Result<()> {
    for array in arrays.into_iter().filter(|array| array.dtype.is_some()) {
        variable.companions.push(Companion {
            name: array.name().into(),
            attributes: array.attributes.descriptive(),
            values: dataset.values(array)?,
            kind,
        });
    }
    Ok(())
}

fn time_axis(dataset: &Dataset, line: &Line) -> Result<TimeAxis> {
    let (mut times, bounds) = line.points(dataset)?;
    if dataset.unfinished {
        // A writer gives a record its time last.
        times.truncate(times.iter().take_while(|time| !time.is_nan()).count());
    }
    let stamp = |(i, time): (usize, f64)| Stamp {
        time,
        bounds: bounds
            .as_ref()
            .map(|bounds| [bounds[2 * i], bounds[2 * i + 1]]),
    };
    Ok(TimeAxis {
        name: line.name(),
        attributes: line.attributes(),
        bounded: bounds.is_some(),
        climatology: line
            .coordinate
            .is_some_and(|it| !dataset.named_by(it, "climatology").is_empty()),
        stamps: times.into_iter().enumerate().map(stamp).collect(),
    })
}
