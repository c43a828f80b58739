//! The operations and dimensions by name, and what their results are called.

use std::str::FromStr;

use serde::Deserialize;

use crate::{
    error::{Error, Result, refuse},
    grid::{Grid, GridKind},
    quantity::Quantity,
    units,
    words::{unknown, words},
};

words! {
    /// What is computed.
    pub enum Operation as "operation" {
        /// The greatest value, and its place.
        MaxElement = "max_element",
        /// The least value, and its place.
        MinElement = "min_element",
        /// The unweighted mean along a dimension.
        DimAvg = "dim_avg",
        /// The greatest value along a dimension.
        DimMax = "dim_max",
        /// The least value along a dimension.
        DimMin = "dim_min",
        /// The median along a dimension.
        DimMedian = "dim_median",
        /// The mean of each level, weighted by the areas of its cells.
        AreaMean = "area_mean",
        /// The relative vorticity of a wind.
        Vorticity = "vorticity",
        /// The horizontal divergence of a wind.
        Divergence = "divergence",
        /// The field whose Laplacian is a wind's vorticity.
        StreamFunction = "stream_function",
        /// The field whose Laplacian is a wind's divergence.
        VelocityPotential = "velocity_potential",
    }
}

impl Operation {
    /// Whether it takes the two components of a vector, and not one field.
    pub fn takes_vector(self) -> bool {
        self.is_derivative() || matches!(self, Self::StreamFunction | Self::VelocityPotential)
    }

    fn is_derivative(self) -> bool {
        matches!(self, Self::Vorticity | Self::Divergence)
    }

    /// Whether it works along a dimension.
    pub fn takes_dimension(self) -> bool {
        self != Self::AreaMean && self.method().is_some()
    }

    /// Whether it finds one element.
    pub fn finds_element(self) -> bool {
        matches!(self, Self::MaxElement | Self::MinElement)
    }

    /// Refuses a number of fields, or a dimension, that does not suit it.
    pub fn check(self, fields: usize, has_dimension: bool) -> Result<()> {
        match (self.takes_vector(), fields) {
            (true, 2) | (false, 1) => (),
            (true, _) => refuse!("{self} takes two fields, the components u and v, not {fields}"),
            (false, _) => refuse!("{self} takes one field, not {fields}"),
        }
        match (self.takes_dimension(), has_dimension) {
            (true, false) => refuse!("{self} needs a `dim` to work along"),
            (false, true) => refuse!("{self} takes no `dim`"),
            _ => Ok(()),
        }
    }

    /// CF's word in `cell_methods`.
    fn method(self) -> Option<&'static str> {
        match self {
            Self::DimAvg | Self::AreaMean => Some("mean"),
            Self::DimMax => Some("maximum"),
            Self::DimMin => Some("minimum"),
            Self::DimMedian => Some("median"),
            _ => None,
        }
    }

    /// The result's `long_name`, `standard_name` and `cell_methods`, given the names of the fields
    /// and of the dimension, and the attributes of the first field.
    pub fn describe<'a>(
        self,
        fields: &[String],
        dimension: Option<&str>,
        attribute: impl Fn(&str) -> Option<&'a str>,
    ) -> Vec<(&'static str, String)> {
        let (fields, along) = (fields.join(" and "), dimension.unwrap_or("area"));
        let long_name = match self.method() {
            Some(method) => format!("{method} of {fields} over {along}"),
            None => format!("{} of {fields}", self.to_string().replace('_', " ")),
        };
        let standard_name = attribute("standard_name").filter(|_| !self.takes_vector());
        let own = self.method().map(|method| format!("{along}: {method}"));
        let methods = Vec::from_iter(attribute("cell_methods").into_iter().chain(own.as_deref()));
        let all = [
            ("long_name", long_name),
            ("standard_name", standard_name.unwrap_or("").into()),
            ("cell_methods", methods.join(" ")),
        ];
        Vec::from_iter(all.into_iter().filter(|(_, text)| !text.is_empty()))
    }

    /// The units of the result on the sphere, and the factor that takes it to them.
    pub(super) fn units(self, of_fields: Option<&str>) -> (Option<String>, f64) {
        if !self.takes_vector() {
            return (of_fields.map(str::to_owned), 1.0);
        }
        let (of_speed, metres) = match self.is_derivative() {
            true => ("s-1", "m-1"),
            false => ("m2 s-1", "m"),
        };
        let given = of_fields.unwrap_or("m s-1");
        match units::conversion(given, "m s-1") {
            Ok(conversion) => (Some(of_speed.into()), conversion.scale),
            Err(_) => (Some(format!("({given}) {metres}")), 1.0),
        }
    }
}

/// Refuses an operation that would mix classes, or directions other than in a mean over time.
/// `as_numbers` is how the caller's users say that the field is a mean.
pub fn check_quantity(
    operation: Operation,
    dimension: Option<Dimension>,
    quantity: Quantity,
    as_numbers: &str,
) -> Result<()> {
    use Operation::{AreaMean, DimAvg, DimMax, DimMedian, DimMin};
    let what = match (quantity, operation) {
        (Quantity::Direction, DimAvg) if dimension == Some(Dimension::Time) => return Ok(()),
        (Quantity::Direction, DimAvg | AreaMean | DimMedian | DimMax | DimMin) => "directions",
        (Quantity::Class, DimAvg | AreaMean | DimMedian) => "classes",
        _ => return Ok(()),
    };
    refuse!("it holds {what}, which {operation} takes for plain numbers; if so, say {as_numbers}")
}

/// A dimension of a series of fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum Dimension {
    /// `time`
    Time,
    /// `level`
    Level,
    /// Across the rows: `lat` or `y`.
    Y,
    /// Along the rows: `lon`, `x`, or on an unstructured grid `cell`.
    X,
}

impl Dimension {
    /// In the order of storage.
    pub const ALL: [Self; 4] = [Self::Time, Self::Level, Self::Y, Self::X];

    /// Its usual name on this grid.
    pub fn name(self, grid: &Grid) -> &'static str {
        match (self, grid.kind()) {
            (Self::Time, _) => "time",
            (Self::Level, _) => "level",
            (Self::Y, GridKind::LonLat) => "lat",
            (Self::X, GridKind::LonLat) => "lon",
            (Self::X, GridKind::Unstructured | GridKind::Points) => "cell",
            (Self::Y, _) => "y",
            (Self::X, _) => "x",
        }
    }
}

impl FromStr for Dimension {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "time" => Ok(Self::Time),
            "level" | "lev" => Ok(Self::Level),
            "lat" | "latitude" | "y" => Ok(Self::Y),
            "lon" | "longitude" | "x" | "cell" => Ok(Self::X),
            _ => {
                let known = ["time", "level", "lat", "lon", "y", "x", "cell"];
                Err(unknown("dimension", text, &known))
            }
        }
    }
}

impl TryFrom<String> for Dimension {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
