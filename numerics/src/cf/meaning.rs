//! What a variable's attributes say about how its values may be combined.

use super::attributes::Attributes;
use crate::{regrid::Method, units};

/// The kind of number in a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Quantity {
    /// A value that holds throughout the cell, such as a temperature or a flux.
    #[default]
    Mean,
    /// An amount in the whole cell, such as its area or its population.
    Total,
    /// The code of a class, such as a soil type.
    Class,
    /// A mean among which some numbers are flags.
    Flagged,
}

/// How to regrid a quantity.
pub struct Treatment {
    /// The method, unless the weights come from a file. If it is `largest` without having been
    /// chosen, and the grids or the other options rule that out, `nearest` stands in.
    pub method: Method,
    /// Whether to divide by the source's areas, regrid with `normalize = cell`, and multiply by
    /// the target's.
    pub by_area: bool,
    /// What is doubtful about it.
    pub note: Option<String>,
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

impl Quantity {
    /// From the attributes as they are stored.
    pub fn of(attributes: &Attributes) -> Self {
        let word = |name| attributes.text(name).unwrap_or("").to_lowercase();
        let (name, units) = (word("standard_name"), word("units"));
        let has_flags = ["flag_values", "flag_masks", "flag_meanings"]
            .iter()
            .any(|it| attributes.get(it).is_some());
        let is_measured = attributes
            .numbers("scale_factor")
            .iter()
            .any(|&it| it != 1.0)
            || name.ends_with("_fraction")
            || attributes.text("units").is_some_and(units::is_measure);
        let names_class = ["_type", "_flag", "_classification", "land_cover_lccs"]
            .iter()
            .any(|end| name.ends_with(end))
            || ["land_cover", "region"].contains(&&*name);
        let is_horizontal =
            |name: &str| ["area", "lat", "lon", "latitude", "longitude", "x", "y"].contains(&name);
        let is_summed = cell_methods(attributes, is_horizontal)
            .iter()
            .any(|it| it == "sum");
        // CMIP marks some amounts per square metre as sums too.
        let compact = units.replace(['^', '*', ' '], "");
        let is_per_area = ["m-2", "/m2", "m-3", "/m3"]
            .iter()
            .any(|it| compact.contains(it));
        match (has_flags, is_measured) {
            (true, true) => Self::Flagged,
            (_, false) if has_flags || names_class => Self::Class,
            _ if name == "cell_area" || is_summed && !is_per_area => Self::Total,
            _ => Self::Mean,
        }
    }

    /// How to regrid the variable `name`, given the method that was `chosen` or whether weights
    /// come from a file. `option` is how the caller's users spell a method, up to its name.
    pub fn treatment(
        self,
        name: &str,
        chosen: Option<Method>,
        from_file: bool,
        option: &str,
    ) -> Treatment {
        let method = chosen.unwrap_or(match self {
            Self::Class if !from_file => Method::Largest,
            _ => Method::default(),
        });
        let by_area = self == Self::Total
            && !from_file
            && matches!(
                method,
                Method::Conservative | Method::Conservative2 | Method::Runoff
            );
        let picks = !from_file && matches!(method, Method::Nearest | Method::Largest);
        let note = match self {
            Self::Total if !by_area => Some(format!(
                "{name} is a total for each cell (area: sum), but is regridded like a mean; \
                 {option}conservative keeps totals"
            )),
            Self::Class if !picks => Some(format!(
                "{name} holds classes, which are averaged; {option}largest keeps them"
            )),
            Self::Flagged if !picks => Some(format!(
                "{name} has flags among its values, and those in its valid range are averaged \
                 with the rest; {option}nearest keeps them apart"
            )),
            _ => None,
        };
        Treatment {
            method,
            by_area,
            note,
        }
    }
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

/// For a `standard_name` that says that a vector's component follows the grid's first axis, such as
/// `x_wind`, that of the other component.
pub(super) fn second_component(first: &str) -> Option<String> {
    let words = first
        .split('_')
        .map(|word| if word == "x" { "y" } else { word });
    let second = Vec::from_iter(words)
        .join("_")
        .replace("grid_eastward", "grid_northward");
    (second != first && !first.starts_with("projection_")).then_some(second)
}

/// Whether a `standard_name` says that a vector's component follows either axis of its grid.
pub fn follows_grid(standard_name: &str) -> bool {
    let has_axis = standard_name
        .split('_')
        .any(|word| word == "x" || word == "y");
    has_axis && standard_name.contains('_') && !standard_name.starts_with("projection_")
        || ["grid_eastward", "grid_northward"]
            .iter()
            .any(|it| standard_name.contains(it))
}
