//! What a consumer may ask of regridding.

pub(super) mod choices;
mod settle;
pub(super) mod table;

use serde::{Deserialize, Serialize};

pub use self::choices::{Conserve, Fill, Method, Normalize, Vertical};
use self::table::WeightTable;
use super::{
    stages::convert,
    weights::{axis::Weights, cells::is_sea},
};
use crate::{
    element::DType,
    error::{Result, refuse},
    grid::{Axis, COINCIDE, Grid, GridKind, plane::CellUse},
    quantity::{Circle, Quantity},
    units::Affine,
    with_dtype,
};

/// The most centres that `idw` and `gaussian` take.
const MAX_NEIGHBOURS: usize = 256;

/// How to regrid. Start from the default and set what differs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RegridOptions {
    /// How source cells are weighted.
    pub method: Method,
    /// What the values are. Classes take `largest` or `nearest` in place of the default method.
    pub quantity: Quantity,
    /// Weights to use in place of `method`.
    pub weights: Option<WeightTable>,
    /// What a cell that has data in only a part of it receives.
    pub normalize: Normalize,
    /// Cells with a smaller coverage, from 0 to 1, are missing.
    pub min_coverage: f64,
    /// What an unmasked cell without data receives.
    pub fill: Fill,
    /// Whether the result is corrected to keep the source's integral.
    pub conserve: Conserve,
    /// How the target's levels are made from the source's.
    pub vertical: Vertical,
    /// The value written where there is no data. By default NaN, the least value of a signed
    /// integer type or the greatest of an unsigned one.
    pub missing: Option<f64>,
    /// A factor on each valid source value.
    pub scale: Option<f64>,
    /// Added to each valid source value, after `scale`.
    pub offset: Option<f64>,
    /// How many of the nearest unmasked centres `idw` and `gaussian` take. By default 4, which for
    /// `idw` may be masked ones.
    pub neighbours: Option<usize>,
    /// A distance in km. `runoff` shares each total among the cells so near through water; by
    /// default it does not. For `gaussian` it is the standard deviation; by default, the source's
    /// spacing.
    pub spread: Option<f64>,
    /// For other couplers' interfaces: the result is the bare product with `weights`. A masked source
    /// cell or one that no tile holds counts as 0, a NaN spreads, nothing is divided, and a cell without
    /// links gets 0.
    pub(crate) bare: bool,
    /// Whether weights that are partly negative are kept from making new extremes: no value then
    /// lies outside the range of the source cells around it. `conservative2` still conserves.
    pub bounded: bool,
    /// Of `weights`, only the positive ones count. See [`Self::beside_fraction`].
    pub(crate) positive: bool,
    /// The units of a direction.
    pub(crate) circle: Circle,
}

/// All that the horizontal weights between two grids depend on. Fields with equal recipes share them.
#[derive(Clone, PartialEq)]
pub(super) struct Recipe {
    grids: [Grid; 2],
    options: RegridOptions,
}

impl RegridOptions {
    pub(crate) fn set_bare(&mut self, bare: bool) {
        self.bare = bare;
    }

    /// The same options, with a conversion of units before their own `scale` and `offset`.
    pub(crate) fn after(mut self, conversion: Affine) -> Self {
        if conversion != Affine::IDENTITY {
            let both = conversion.then(Affine {
                scale: self.scale.unwrap_or(1.0),
                offset: self.offset.unwrap_or(0.0),
            });
            (self.scale, self.offset) = (Some(both.scale), Some(both.offset));
        }
        self
    }

    /// Refuses the numbers that are wrong whatever the grids and the other options.
    pub(crate) fn check_numbers(&self) -> Result<()> {
        if !(0.0..=1.0).contains(&self.min_coverage) {
            refuse!(
                "min_coverage is {}; it must lie between 0 and 1",
                self.min_coverage
            );
        }
        for (name, number) in [("scale", self.scale), ("offset", self.offset)] {
            if let Some(number) = number.filter(|number| !number.is_finite()) {
                refuse!("{name} is {number}; it must be finite");
            }
        }
        if let Some(km) = self.spread.filter(|km| !(0.0..f64::INFINITY).contains(km)) {
            refuse!("spread is {km}; it must be a distance in km, from 0 up");
        }
        Ok(())
    }

    /// Finds every reason for which a field cannot go from `source` to `target`.
    pub(crate) fn check(&self, source: &Grid, target: &Grid) -> Result<()> {
        self.check_numbers()?;
        let placed = self.check_coordinates(source, target)?;
        if placed && source.is_spherical() != target.is_spherical() {
            refuse!("cannot regrid between the sphere and a plane, from {source} to {target}");
        }
        if source.mesh().or(target.mesh()).is_none() {
            let target = target.in_units_of(source)?;
            check_periods(source.x_axis(), target.x_axis())?;
            check_periods(source.y_axis(), target.y_axis())?;
        }
        self.check_parameters()?;
        self.check_method(source, target)?;
        Weights::vertical(source, target, self.vertical, 0..target.shape()[0]).map(drop)
    }

    /// Refuses the options that the method would ignore, and those out of range.
    fn check_parameters(&self) -> Result<()> {
        use Method::{Gaussian, Idw, Runoff};
        let method = self.weights.is_none().then_some(self.method);
        let chosen = method.map_or("a weight file".into(), |it| format!("method = \"{it}\""));
        if let Some(count) = self.neighbours {
            if !matches!(method, Some(Idw | Gaussian)) {
                refuse!("neighbours is for method = \"idw\" or \"gaussian\", not for {chosen}");
            }
            if !(1..=MAX_NEIGHBOURS).contains(&count) {
                refuse!("neighbours is {count}; it must lie between 1 and {MAX_NEIGHBOURS}");
            }
        }
        if self.spread.is_some() && !matches!(method, Some(Runoff | Gaussian)) {
            refuse!("spread is for method = \"runoff\" or \"gaussian\", not for {chosen}");
        }
        if self.bounded && self.is_runoff() {
            refuse!("{chosen} gathers the water of many cells in one, so it cannot be bounded");
        }
        if self.bounded && self.conserve != Conserve::None {
            refuse!(
                "conserve = \"{}\" would pass the bounds that bounded keeps; method = \
                 \"conservative2\" conserves within them",
                self.conserve
            );
        }
        if self.is_for_classes() {
            for (mixes, option) in [
                (self.normalize != Normalize::Valid, "normalize"),
                (self.conserve != Conserve::None, "conserve"),
                (self.vertical != Vertical::None, "vertical"),
                (self.fill == Fill::Creep, "fill = \"creep\""),
            ] {
                if mixes {
                    refuse!("{chosen} is for classes, which {option} would blend; leave it out");
                }
            }
        }
        if self.is_runoff() && (self.fill != Fill::None || self.min_coverage > 0.0) {
            refuse!(
                "{chosen} gives 0 to the cells that no water reaches, so it takes neither fill \
                 nor min_coverage"
            );
        }
        Ok(())
    }

    /// Whether both grids have coordinates. If not, this refuses whatever needs them.
    fn check_coordinates(&self, source: &Grid, target: &Grid) -> Result<bool> {
        for grid in [source, target] {
            if self.weights.is_none() && !self.keeps_columns(source, target) {
                let (method, way) = (self.method, "without `weights`");
                grid.expect_coordinates(format_args!(
                    "from {source} to {target} {way}, method = \"{method}\""
                ))?;
            }
            if self.fill != Fill::None {
                grid.expect_coordinates("`fill`")?;
            }
            if self.conserve != Conserve::None {
                grid.expect_coordinates("`conserve`")?;
            }
        }
        Ok(source.has_coordinates() && target.has_coordinates())
    }

    fn check_method(&self, source: &Grid, target: &Grid) -> Result<()> {
        let points = [source, target]
            .into_iter()
            .find(|grid| grid.kind() == GridKind::Points);
        if let Some(points) = points.filter(|_| self.conserve != Conserve::None) {
            refuse!("{points} have no area, so there is nothing to conserve");
        }
        if self.fill == Fill::Creep && target.kind() == GridKind::Points {
            refuse!("{target} have no neighbours to creep through; set fill = \"nearest\"");
        }
        let [_, ny, nx] = target.shape();
        match (&self.weights, self.method, points) {
            (Some(weights), ..) => weights.check(source, target),
            _ if self.keeps_columns(source, target) => Ok(()),
            (_, Method::Conservative | Method::Conservative2 | Method::Largest, Some(points)) => {
                refuse!(
                    "{points} have no cells to regrid conservatively; give their corners, or set \
                 method = \"idw\" or \"nearest\""
                )
            }
            (_, method @ (Method::Bilinear | Method::Bicubic | Method::Conservative2), _)
                if source.has_intricate_cells() =>
            {
                refuse!(
                    "method = \"{method}\" needs a mesh, and {source} have long rings, holes or \
                     several parts; set method = \"conservative\", \"nearest\" or \"idw\""
                )
            }
            (_, Method::Runoff, Some(points)) => {
                refuse!("{points} have no area, so runoff has no total there; give their corners")
            }
            (_, Method::Runoff, _) if !(0..ny * nx).any(|cell| is_sea(target, cell)) => {
                refuse!("runoff has nowhere to go: no cell of {target} is unmasked on every level")
            }
            (_, method @ (Method::Idw | Method::Gaussian), _) if !source.is_spherical() => {
                refuse!("method = \"{method}\" works on the sphere, not on a plane")
            }
            _ => Ok(()),
        }
    }

    /// Finds the further reasons for which a component of a vector pair cannot.
    pub(crate) fn check_vector(&self) -> Result<()> {
        if self.is_for_classes() {
            refuse!("method = \"largest\" is for classes, which make no vector");
        }
        if !matches!(self.quantity, Quantity::Mean | Quantity::Difference) {
            refuse!("quantity = \"{}\" makes no vector", self.quantity);
        }
        if self.offset.is_some_and(|offset| offset != 0.0) {
            refuse!("a vector takes no offset, which would depend on its direction");
        }
        if self.conserve != Conserve::None {
            refuse!("a vector cannot have conserve = \"{}\"", self.conserve);
        }
        Ok(())
    }

    /// What an output of this type receives where there is no data.
    pub fn missing_value<T: crate::Element>(&self) -> Result<T> {
        convert::missing_value(self.missing)
    }

    /// Checks that `missing` fits an output of this type.
    pub(crate) fn check_output(&self, dtype: DType) -> Result<()> {
        with_dtype!(dtype, T => convert::missing_value::<T>(self.missing).map(drop))
    }

    /// Whether totals move to other cells. Unmasked cells without data then get 0.
    pub(crate) fn is_runoff(&self) -> bool {
        self.method == Method::Runoff && self.weights.is_none()
    }

    pub(super) fn has_negative_weights(&self) -> bool {
        match &self.weights {
            Some(table) => table.is_signed() && !self.bare,
            None => matches!(self.method, Method::Conservative2 | Method::Bicubic),
        }
    }

    /// The options for a field that comes with a fraction. The regridded fraction is a divisor, so
    /// no weight may be negative.
    pub(crate) fn beside_fraction(&self) -> Result<Self> {
        if self.is_for_classes() {
            refuse!("method = \"largest\" is for classes, which take no fraction");
        }
        if self.quantity == Quantity::Total {
            refuse!("totals are amounts in whole cells, so they take no fraction");
        }
        Ok(Self {
            method: match self.method {
                Method::Conservative2 => Method::Conservative,
                Method::Bicubic => Method::Bilinear,
                method => method,
            },
            positive: self.weights.is_some() && self.has_negative_weights(),
            ..self.clone()
        })
    }

    /// Whether values are names, which must not be blended.
    pub(crate) fn is_for_classes(&self) -> bool {
        self.method == Method::Largest && self.weights.is_none()
    }

    /// Whether a value is the mean over the whole cell, so that nothing is divided by the coverage.
    pub(super) fn whole_cell(&self) -> bool {
        self.normalize == Normalize::Cell || self.is_runoff()
    }

    /// Whether the nearest centres are sought among the source's unmasked cells.
    pub(crate) fn skips_masked_cells(&self) -> bool {
        self.weights.is_none() && (self.method == Method::Gaussian || self.neighbours.is_some())
    }

    /// Whether each cell of a level is made from the same cell of the source.
    pub(crate) fn keeps_columns(&self, source: &Grid, target: &Grid) -> bool {
        self.weights.is_none()
            && !(self.is_runoff() || self.skips_masked_cells())
            && source.has_columns_of(target)
    }

    /// Whether the weights are the product of those along x and those along y.
    pub(super) fn is_separable(&self, source: &Grid, target: &Grid) -> bool {
        let factors = match self.method {
            Method::Conservative
            | Method::Conservative2
            | Method::Largest
            | Method::Bilinear
            | Method::Bicubic
            | Method::Nearest => self.weights.is_none(),
            Method::Idw | Method::Gaussian | Method::Runoff => self.keeps_columns(source, target),
        };
        factors && source.mesh().or(target.mesh()).is_none()
    }

    /// The grids between which a scalar's weights are made: planes in one unit, and two rasters on
    /// one map as grids on its plane, where the weights are separable.
    pub(super) fn meeting(&self, source: &Grid, target: &Grid) -> Result<[Grid; 2]> {
        let cell_use = match self.method {
            // North is another way in each cell of a map.
            _ if self.quantity == Quantity::Direction => None,
            _ if self.weights.is_some() || source.has_columns_of(target) => None,
            Method::Conservative | Method::Conservative2 if self.quantity == Quantity::Total => {
                Some(CellUse::Share)
            }
            Method::Conservative | Method::Conservative2 | Method::Largest => Some(CellUse::Weight),
            Method::Bilinear | Method::Bicubic | Method::Nearest => Some(CellUse::Centre),
            Method::Idw | Method::Gaussian | Method::Runoff => None,
        };
        match cell_use.and_then(|it| Grid::on_one_plane([source, target], it)) {
            Some(planes) => Ok(planes),
            None => Ok([source.clone(), target.in_units_of(source)?]),
        }
    }

    pub(super) fn recipe(&self, source: &Grid, target: &Grid) -> Recipe {
        let grid = |grid: &Grid, masked: bool| match masked && grid.mask().is_some() {
            true => grid.clone(),
            false => grid.surface(),
        };
        Recipe {
            grids: [
                grid(source, self.is_runoff() || self.skips_masked_cells()),
                grid(target, self.is_runoff()),
            ],
            options: Self {
                method: self.method,
                weights: self.weights.clone(),
                neighbours: self.neighbours,
                spread: self.spread,
                bare: self.bare,
                bounded: self.bounded && self.has_negative_weights(),
                positive: self.positive,
                ..Self::default()
            },
        }
    }

    pub(super) fn rescales(&self) -> bool {
        self.scale.is_some_and(|scale| scale != 1.0) || self.offset.is_some_and(|o| o != 0.0)
    }

    pub(super) fn fills(&self) -> bool {
        self.fill != Fill::None
    }

    /// Whether a cell may depend on any cell of the source.
    pub(super) fn reads_everything(&self) -> bool {
        self.fills() || self.conserve != Conserve::None
    }
}

fn check_periods(source: &Axis, target: &Axis) -> Result<()> {
    let name = source.role().name();
    let (period, other) = match (source.period(), target.period()) {
        (Some(from), Some(to)) if from != to => {
            refuse!("the period of {name} is {from} on the source and {to} on the target")
        }
        (Some(period), None) => (period, target),
        (None, Some(period)) => (period, source),
        _ => return Ok(()),
    };
    if let Some(width) = other
        .measures()
        .iter()
        .find(|&&w| w > period * (1.0 + COINCIDE))
    {
        refuse!(
            "a cell is {width:?} wide in {name}, more than the other grid's period of {period}"
        );
    }
    Ok(())
}
