//! The dimensions, coordinates and variables of an output file.
//!
//! Outputs are in a classic format, in which a record that was flushed stays readable whatever
//! becomes of the writer. Such a file can grow along one dimension only, so any further time axis
//! has a fixed capacity. The writer builds the file anew to raise it, and lowers it in place at the end.

use std::{collections::HashSet, sync::Arc};

use super::{
    attributes::{Attributes, Value},
    packing::held,
    time_axis::{Stamp, TimeAxis},
    variable::{Kind, Variable},
};
use crate::{
    element::DType,
    error::{Result, refuse},
    grid::{Grid, GridKind},
};

/// The name, the standard name and the units.
const LONGITUDE: [&str; 3] = ["lon", "longitude", "degrees_east"];
const LATITUDE: [&str; 3] = ["lat", "latitude", "degrees_north"];

/// An array of `f64` that is known from the start.
#[derive(PartialEq)]
pub(super) struct Coordinate {
    /// As asked for; another array may have taken it.
    wanted: String,
    pub attributes: Attributes,
    pub values: Vec<f64>,
    pub bounds: Option<Vec<f64>>,
    pub shape: Shape,
}

#[derive(PartialEq)]
pub(super) enum Shape {
    Axis,
    Scalar,
    Along(String),
    /// A value for each cell along these dimensions, and the dimension of its corners.
    Cells(Vec<String>, Option<String>),
}

/// The names of a coordinate and of its bounds in the file.
pub(super) struct Names {
    pub values: String,
    pub bounds: Option<String>,
}

pub(super) struct Clock {
    pub names: Names,
    pub axis: Arc<TimeAxis>,
    /// `None` for the one that grows.
    pub capacity: Option<usize>,
    /// Of the records that some variable has begun.
    pub stamps: Vec<Stamp>,
}

pub(super) struct Field {
    pub name: String,
    pub dtype: DType,
    pub missing: Option<f64>,
    /// Without time.
    pub shape: Vec<usize>,
    pub clock: Option<usize>,
    pub records: usize,
    /// Whether it is to get no more records.
    pub ended: bool,
    pub dimensions: Vec<String>,
    pub attributes: Attributes,
}

#[derive(Default)]
pub(super) struct Schema {
    pub attributes: Attributes,
    pub clocks: Vec<Clock>,
    pub fields: Vec<Field>,
    pub coordinates: Vec<(Names, Coordinate)>,
    taken: HashSet<String>,
    pub pair_dimension: String,
    /// The dimensions that have no coordinate: the name that was asked for, the length, the name.
    pub dimensions: Vec<(&'static str, usize, String)>,
}

impl Schema {
    pub fn new(variables: &[Variable], attributes: &Attributes) -> Result<Self> {
        let mut schema = Self {
            attributes: attributes.descriptive(),
            ..Self::default()
        };
        let names: Vec<_> = variables.iter().map(Variable::stored_name).collect();
        if let Some(name) = names
            .iter()
            .find(|&name| !schema.taken.insert(name.clone()))
        {
            refuse!("two variables are named {name:?}");
        }
        schema.pair_dimension = schema.unique("bnds");
        for (variable, name) in variables.iter().zip(names) {
            schema.add_field(variable, name)?;
        }
        // The longest axis is the one that grows, and the first of those that are equally long.
        if let Some(clock) = schema
            .clocks
            .iter_mut()
            .rev()
            .max_by_key(|clock| clock.capacity)
        {
            clock.capacity = None;
        }
        Ok(schema)
    }

    fn unique(&mut self, wanted: &str) -> String {
        let (mut name, mut count) = (wanted.to_owned(), 1);
        while !self.taken.insert(name.clone()) {
            count += 1;
            name = format!("{wanted}_{count}");
        }
        name
    }

    fn names(&mut self, wanted: &str, bounded: bool) -> Names {
        let values = self.unique(wanted);
        let bounds = bounded.then(|| self.unique(&format!("{values}_bnds")));
        Names { values, bounds }
    }

    /// Gives the name of the coordinate, which is shared if it is already there.
    fn add_coordinate(&mut self, new: Coordinate) -> String {
        if let Some((names, _)) = self.coordinates.iter().find(|(_, known)| *known == new) {
            return names.values.clone();
        }
        let names = self.names(&new.wanted, new.bounds.is_some());
        let name = names.values.clone();
        self.coordinates.push((names, new));
        name
    }

    fn add_dimension(&mut self, wanted: &'static str, len: usize) -> String {
        if let Some((.., name)) = self
            .dimensions
            .iter()
            .find(|it| (it.0, it.1) == (wanted, len))
        {
            return name.clone();
        }
        let name = self.unique(wanted);
        self.dimensions.push((wanted, len, name.clone()));
        name
    }

    /// Adds the longitude and the latitude of each cell, and gives their names.
    fn add_centres(
        &mut self,
        centres: [&[f64]; 2],
        corners: Option<[&[f64]; 2]>,
        along: &[String],
    ) -> Vec<String> {
        let vertices =
            corners.map(|[lons, _]| self.add_dimension("vertices", lons.len() / centres[0].len()));
        let add = |(i, [short, long, units]): (usize, [&str; 3])| {
            let attributes = Attributes::default()
                .with("standard_name", long)
                .with("units", units);
            self.add_coordinate(Coordinate {
                bounds: corners.map(|corners| corners[i].to_vec()),
                shape: Shape::Cells(along.to_vec(), vertices.clone()),
                ..axis(short, attributes, centres[i], None)
            })
        };
        [LONGITUDE, LATITUDE]
            .into_iter()
            .enumerate()
            .map(add)
            .collect()
    }

    fn add_clock(&mut self, axis: &Arc<TimeAxis>) -> usize {
        let same = |clock: &Clock| Arc::ptr_eq(&clock.axis, axis) || clock.axis == *axis;
        self.clocks.iter().position(same).unwrap_or_else(|| {
            let names = self.names(&axis.name, axis.bounded);
            let capacity = Some(axis.stamps.len().max(1));
            self.clocks.push(Clock {
                names,
                axis: axis.clone(),
                capacity,
                stamps: Vec::new(),
            });
            self.clocks.len() - 1
        })
    }

    fn add_field(&mut self, variable: &Variable, name: String) -> Result<()> {
        let (dtype, mut attributes) = (variable.dtype, variable.attributes.descriptive());
        let missing = variable.missing.or(dtype.is_float().then_some(f64::NAN));
        if let Some(missing) = missing {
            if held(missing, dtype).is_none() {
                refuse!("the missing value {missing:e} of {name:?} does not fit in {dtype}");
            }
            attributes.set("_FillValue", Value::Numbers(dtype, vec![missing]));
        }
        let clock = variable.time.as_ref().map(|axis| self.add_clock(axis));
        let axes = axes(variable)?;
        let mut shape: Vec<_> = axes.iter().map(|axis| axis.values.len()).collect();
        let mut dimensions: Vec<_> = axes
            .into_iter()
            .map(|axis| self.add_coordinate(axis))
            .collect();

        let mut scalars = Vec::new();
        if let Some([lon, lat]) = variable.grid.pole() {
            let pole = Attributes::default()
                .with("grid_mapping_name", "rotated_latitude_longitude")
                .with("grid_north_pole_longitude", lon)
                .with("grid_north_pole_latitude", lat);
            let pole = Coordinate {
                shape: Shape::Scalar,
                ..axis("rotated_pole", pole, &[0.0], None)
            };
            attributes.set("grid_mapping", self.add_coordinate(pole));
        } else if let Some(centres) = variable.grid.centres() {
            let cells = match (variable.grid.kind(), variable.grid.shape()) {
                (GridKind::Curvilinear, [_, ny, nx]) => vec![("y", ny), ("x", nx)],
                (_, [.., nx]) => vec![("cell", nx)],
            };
            shape.extend(cells.iter().map(|&(_, len)| len));
            let along: Vec<_> = cells
                .into_iter()
                .map(|(name, len)| self.add_dimension(name, len))
                .collect();
            scalars = self.add_centres(centres, variable.grid.corners(), &along);
            dimensions.extend(along);
        }
        for companion in &variable.companions {
            let shape = match companion.kind {
                Kind::PerLevel
                    if variable.grid.levels().map(<[f64]>::len) != Some(companion.values.len()) =>
                {
                    continue;
                }
                Kind::PerLevel => Shape::Along(dimensions[0].clone()),
                Kind::ScalarCoordinate | Kind::ScalarTerm => Shape::Scalar,
            };
            let coordinate = axis(
                &companion.name,
                companion.attributes.clone(),
                &companion.values,
                None,
            );
            let name = self.add_coordinate(Coordinate {
                shape,
                ..coordinate
            });
            scalars.extend((companion.kind == Kind::ScalarCoordinate).then_some(name));
        }
        if !scalars.is_empty() {
            attributes.set("coordinates", scalars.join(" "));
        }
        if let Some(clock) = clock {
            dimensions.insert(0, self.clocks[clock].names.values.clone());
        }
        self.fields.push(Field {
            name,
            dtype,
            missing,
            shape,
            clock,
            records: 0,
            ended: false,
            dimensions,
            attributes,
        });
        Ok(())
    }
}

fn axis(
    name: &str,
    attributes: Attributes,
    values: &[f64],
    bounds: Option<&[[f64; 2]]>,
) -> Coordinate {
    Coordinate {
        wanted: name.into(),
        attributes,
        values: values.to_vec(),
        bounds: bounds.map(|bounds| bounds.as_flattened().to_vec()),
        shape: Shape::Axis,
    }
}

/// The level axis if there is one, then y and x if the grid has axes.
fn axes(variable: &Variable) -> Result<Vec<Coordinate>> {
    let grid = &variable.grid;
    let mut axes = Vec::new();
    if let Some(levels) = grid.levels() {
        // Bounds that were only inferred would claim layers that the data may not have.
        let inferred = Grid::named("r1x1")?.with_levels(levels)?;
        let bounds = grid
            .level_bounds()
            .filter(|&bounds| Some(bounds) != inferred.level_bounds());
        axes.push(axis(
            &variable.level_name,
            variable.level_attributes.clone(),
            levels,
            bounds,
        ));
    }
    for (letter, [short, long, units], values, bounds, period) in [
        ("Y", LATITUDE, grid.y(), grid.y_bounds(), grid.y_period()),
        ("X", LONGITUDE, grid.x(), grid.x_bounds(), grid.x_period()),
    ] {
        if values.is_empty() {
            break;
        }
        let (mut name, mut attributes) = (letter.to_lowercase(), Attributes::default());
        if grid.is_lonlat() {
            name = short.into();
            attributes = attributes.with("standard_name", long).with("units", units);
        } else if grid.pole().is_some() {
            name = format!("r{short}");
            attributes = attributes
                .with("standard_name", format!("grid_{long}"))
                .with("units", "degrees");
        }
        if let Some(period) = period {
            attributes.set("modulo", period);
        }
        axes.push(axis(
            &name,
            attributes.with("axis", letter),
            values,
            Some(bounds),
        ));
    }
    Ok(axes)
}
