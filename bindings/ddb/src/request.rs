//! What a task asks to produce or consume, with the checks of the Broker's own arguments.

use std::{ffi::c_int, ops::Range, sync::Arc};

use couplet::{DType, Result};
use serde::{Deserialize, Serialize};

use crate::{
    geometry::{Geometry, Ticks},
    refuse,
};

/// The Broker's type codes are the indices of this list.
const DATA_TYPES: [DType; 10] = DType::ALL;

/// What metaregistration and registration both say of a variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BrokerVariable {
    pub name: String,
    pub dtype: DType,
    pub dims: c_int,
    pub frequency: f64,
}

impl BrokerVariable {
    pub fn new(name: String, data_type: c_int, dims: c_int, frequency: f64) -> Result<Self> {
        if name.is_empty() {
            refuse!("the variable's name is empty");
        }
        let Some(&dtype) = DATA_TYPES.get(data_type as usize) else {
            refuse!("{name:?} has dataType {data_type}; it must be 0 to 9");
        };
        if !(1..=3).contains(&dims) {
            refuse!("{name:?} has numDims {dims}; it must be 1 to 3");
        }
        if !(frequency > 0.0 && frequency.is_finite()) {
            refuse!("{name:?} has frequency {frequency}; it must be positive and finite");
        }
        Ok(Self {
            name,
            dtype,
            dims,
            frequency,
        })
    }
}

/// Refuses values of the arguments that the Broker kept for future development.
pub fn check_reserved(coord_type: c_int, var_type: c_int) -> Result<()> {
    match (coord_type, var_type) {
        (0, 0 | 1) => Ok(()),
        (0, _) => refuse!("varType is {var_type}; it must be 0 or 1"),
        _ => refuse!("coordType is {coord_type}; it must be 0"),
    }
}

/// The first index along an axis, from 1, and the number of points.
pub type IndexSpan = [c_int; 2];

/// The part of a grid that a task names. The levels count only for a variable of three dimensions.
#[derive(Clone)]
pub struct Region {
    pub lon: IndexSpan,
    pub lat: IndexSpan,
    pub levels: Levels,
}

#[derive(Clone)]
pub enum Levels {
    Span(IndexSpan),
    Values(Vec<f64>),
}

/// One task's production or consumption. All tasks learn of it, but for its ticks.
#[derive(Clone, Serialize, Deserialize)]
pub struct FieldRequest {
    /// What `MCLSendData` or `MCLGetData` calls it.
    pub id: usize,
    pub variable: BrokerVariable,
    pub produces: bool,
    /// `None` if the call had no moduli.
    pub geometry: Option<Geometry>,
    pub sentinel: Option<f64>,
    #[serde(skip)]
    pub ticks: Arc<Ticks>,
    pub x: Range<usize>,
    pub y: Range<usize>,
    pub levels: Option<Vec<f64>>,
}

impl FieldRequest {
    pub fn new(
        id: usize,
        variable: BrokerVariable,
        produces: bool,
        ticks: &Arc<Ticks>,
        geometry: Option<Geometry>,
        window: Region,
    ) -> Result<Self> {
        let name = variable.name.clone();
        let attempt = || {
            geometry.map(|geometry| geometry.grid(ticks)).transpose()?;
            let tick = |value| match ticks.level(value) {
                Some(index) => Ok(ticks.vert[index]),
                None if !produces && value.is_finite() => Ok(value),
                None => refuse!("the level {value} is not among the model's vertTicks"),
            };
            let levels = match window.levels {
                _ if variable.dims < 3 => None,
                Levels::Span(span) => Some(ticks.vert[within("Vert", span, &ticks.vert)?].to_vec()),
                Levels::Values(values) => {
                    Some(values.into_iter().map(tick).collect::<Result<_>>()?)
                }
            };
            Ok(Self {
                id,
                variable,
                produces,
                geometry,
                sentinel: None,
                x: within("Lon", window.lon, &ticks.lon)?,
                y: within("Lat", window.lat, &ticks.lat)?,
                ticks: ticks.clone(),
                levels,
            })
        };
        attempt().map_err(|error: couplet::Error| error.context(format_args!("{name:?}")))
    }

    /// Whether two requests on the same ticks share a cell.
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
        let levels = self.levels.as_ref().zip(other.levels.as_ref());
        meet(&self.x, &other.x)
            && meet(&self.y, &other.y)
            && levels.is_none_or(|(ours, theirs)| ours.iter().any(|level| theirs.contains(level)))
    }
}

fn within(axis: &str, [first, count]: IndexSpan, ticks: &[f64]) -> Result<Range<usize>> {
    let (start, end) = (
        i64::from(first) - 1,
        i64::from(first) - 1 + i64::from(count),
    );
    match count {
        0 => Ok(0..0),
        1.. if start >= 0 && end <= ticks.len() as i64 => Ok(start as usize..end as usize),
        _ => refuse!(
            "{}0 = {first} and num{axis} = {count} do not lie within the ticks 1 to {}",
            axis.to_lowercase(),
            ticks.len()
        ),
    }
}
