//! What a variable's attributes say about how its values may be combined.

mod components;
#[cfg(test)]
mod tests;
mod treatment;

use std::fmt;

use super::attributes::Attributes;
use crate::{
    analysis::Operation,
    error::Result,
    grid::Grid,
    quantity::{Circle, Quantity},
    units::{self, Affine, Measures},
};
use components::follows_grid;
pub use components::relabel;
pub(super) use components::second_component;
pub use treatment::{Request, Spelling, Treatment, needs_mask, turns_unasked};

/// The attribute that holds a quantity which a user has stated. It overrides all others.
pub const QUANTITY_ATTRIBUTE: &str = "couplet_quantity";

/// What a variable's values are. A run, the command and Python all [treat](Self::treat) it by this.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Meaning {
    /// The quantity in force.
    pub quantity: Quantity,
    /// What says so, unless it is the default.
    reason: Option<&'static str>,
    circle: Circle,
    /// Whether some of its numbers are flags, though it is measured.
    has_flags: bool,
    /// Whether it is a mean whose units are a mass or a volume over time.
    is_flow: bool,
    /// Whether its name says that it is a vector's component along an axis of its grid.
    is_along_grid: bool,
    /// What its name says that a bare `1e-6` or `ppm` is a ratio of.
    ratio: Option<Measures>,
}

/// The attribute by which a result stays a difference, a class or a direction, as its field is.
pub fn kept_quantity(operation: Operation, quantity: Quantity) -> Option<(&'static str, String)> {
    use Quantity::{Class, Difference, Direction};
    let is_kept = matches!(quantity, Class | Difference | Direction) && !operation.takes_vector();
    is_kept.then(|| (QUANTITY_ATTRIBUTE, quantity.to_string()))
}

/// The methods that `cell_methods` gives along any dimension that `is_wanted`, in lower case.
pub fn cell_methods(attributes: &Attributes, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let text = attributes.text("cell_methods").unwrap_or("").to_lowercase();
    // Remarks in brackets have colons of their own.
    let plain = text
        .split('(')
        .map(|piece| piece.rsplit(')').next().unwrap_or(""));
    let plain = Vec::from_iter(plain).join(" ").replace(':', ": ");
    let (mut methods, mut wanted) = (Vec::new(), false);
    for word in plain.split_whitespace() {
        match word.strip_suffix(':') {
            Some(name) => wanted |= is_wanted(name),
            None if std::mem::take(&mut wanted) => methods.push(word.into()),
            None => (),
        }
    }
    methods
}

impl Meaning {
    /// From the attributes as they are stored.
    pub fn of(attributes: &Attributes) -> Self {
        use Quantity::{Class, Difference, Direction, Total};
        let word = |name| attributes.text(name).unwrap_or("").to_lowercase();
        let (name, units) = (word("standard_name"), attributes.text("units"));
        let has_flags = ["flag_values", "flag_masks", "flag_meanings"]
            .iter()
            .any(|it| attributes.get(it).is_some());
        let is_packed = (attributes.numbers("scale_factor").iter()).any(|&it| it != 1.0);
        let is_measured =
            is_packed || name.ends_with("_fraction") || units.is_some_and(units::is_measure);
        let is_angle = units.and_then(Circle::named).is_some();
        let is_flow =
            |per_second| units.is_some_and(|it| units::conversion(it, per_second).is_ok());
        let mean = Self {
            circle: Circle::of(units),
            has_flags: has_flags && is_measured,
            is_flow: is_flow("kg s-1") || is_flow("m3 s-1"),
            is_along_grid: follows_grid(&name),
            ratio: units::ratio_in(&name),
            ..Self::default()
        };

        let (metadata, methods) = (word("units_metadata"), word("cell_methods"));
        let may_be_difference = !metadata.contains("on_scale");
        let is_spread = [": standard_deviation", ": range"]
            .iter()
            .any(|it| methods.contains(it));
        let by_name = "its standard_name";
        let evidence = [
            (has_flags && !is_measured, Class, "its flags"),
            (names_class(&name) && !is_measured, Class, by_name),
            (name == "cell_area", Total, by_name),
            (is_summed(attributes), Total, "its cell_methods"),
            (
                metadata.contains("difference"),
                Difference,
                "its units_metadata",
            ),
            (
                may_be_difference && names_difference(&name),
                Difference,
                by_name,
            ),
            (
                may_be_difference && is_spread,
                Difference,
                "its cell_methods",
            ),
            (is_angle && names_direction(&name), Direction, by_name),
        ];
        let found = evidence.into_iter().find(|(holds, ..)| *holds);
        let inferred = found.map_or(mean, |(_, quantity, reason)| mean.because(quantity, reason));
        inferred.stated(word(QUANTITY_ATTRIBUTE).parse().ok())
    }

    /// The same, with the user's option `quantity` over what the attributes say.
    #[must_use]
    pub fn stated(self, quantity: Option<Quantity>) -> Self {
        quantity.map_or(self, |quantity| Self {
            has_flags: false,
            ..self.because(quantity, "the option `quantity`")
        })
    }

    fn because(self, quantity: Quantity, reason: &'static str) -> Self {
        Self {
            quantity,
            reason: Some(reason),
            is_flow: false,
            ..self
        }
    }

    /// What gives the quantity, such as "its cell_methods", unless it is only the default.
    pub fn reason(self) -> Option<&'static str> {
        self.reason
    }

    /// Has attributes give this quantity when they are read again.
    pub fn write_to(self, attributes: &mut Attributes) {
        let read = Self::of(attributes);
        if read.quantity != self.quantity || read.is_flow && self.reason.is_some() {
            attributes.set(QUANTITY_ATTRIBUTE, self.quantity.to_string());
        }
    }

    /// Whether it is a vector's component along an axis of `grid`, which need not run east or north.
    pub fn follows(self, grid: &Grid) -> bool {
        self.is_along_grid && components::is_turned(grid)
    }

    /// The same, for a user who has said that it is to be taken as a scalar.
    #[must_use]
    pub fn unpaired(self) -> Self {
        Self {
            is_along_grid: false,
            ..self
        }
    }

    /// The map from its values in the units `from` to those in the units `to`.
    pub fn conversion(self, from: &str, to: &str) -> Result<Affine> {
        let mut conversion = units::conversion_of_ratio(from, to, self.ratio)?;
        if self.quantity == Quantity::Difference {
            conversion.offset = 0.0;
        }
        Ok(conversion)
    }
}

/// The rest of a sentence that starts with the variable's name: "holds classes (by its flags)".
impl fmt::Display for Meaning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.quantity {
            Quantity::Mean => "is a mean over each cell",
            Quantity::Total => "is a total for each cell",
            Quantity::Class => "holds classes",
            Quantity::Direction => "is a direction",
            Quantity::Difference => "is a difference",
        })?;
        (self.reason).map_or(Ok(()), |reason| write!(f, " (by {reason})"))
    }
}

fn names_class(standard_name: &str) -> bool {
    ["_type", "_flag", "_classification", "land_cover_lccs"]
        .iter()
        .any(|end| standard_name.ends_with(end))
        || ["land_cover", "region"].contains(&standard_name)
}

fn names_difference(standard_name: &str) -> bool {
    let signs = "standard_error _anomaly difference change_over_time _depression";
    signs.split(' ').any(|sign| standard_name.contains(sign))
}

fn names_direction(standard_name: &str) -> bool {
    standard_name.ends_with("_direction")
        || standard_name.starts_with("direction_of_")
        || standard_name.contains("_from_direction_")
}

/// Whether the values are sums over their cells. CMIP marks some amounts per square metre so too.
fn is_summed(attributes: &Attributes) -> bool {
    let is_horizontal =
        |name: &str| ["area", "lat", "lon", "latitude", "longitude", "x", "y"].contains(&name);
    let units = attributes.text("units").unwrap_or("").to_lowercase();
    let units = units.replace(['^', '*', ' '], "");
    let is_per_area = ["m-2", "/m2", "m-3", "/m3"]
        .iter()
        .any(|it| units.contains(it));
    !is_per_area && cell_methods(attributes, is_horizontal).contains(&"sum".into())
}

/// Whether levels with these attributes only number surfaces that a formula places, as hybrid and
/// sigma levels do.
pub(super) fn is_parametric(level: &Attributes) -> bool {
    let word = |name| level.text(name).unwrap_or("").to_lowercase();
    let names = word("standard_name") + " " + &word("long_name");
    level.get("formula_terms").is_some()
        || names.contains("hybrid")
        || word("standard_name").contains("_coordinate")
}
