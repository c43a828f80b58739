//! How a variable is regridded, given what it means and what its user asks for.

use super::Meaning;
use crate::{
    error::{Result, refuse},
    grid::{Grid, GridKind},
    quantity::Quantity,
    regrid::{Conserve, Fill, Method, RegridOptions},
};

/// How the user gives options, and so how notes name them.
#[derive(Clone, Copy)]
pub enum Spelling {
    /// `--method nearest`
    Flag,
    /// `method = "nearest"`
    Option,
}

impl Spelling {
    fn method(self, method: Method) -> String {
        match self {
            Self::Flag => format!("--method {method}"),
            Self::Option => format!("method = \"{method}\""),
        }
    }
}

/// What a user asks of the regridding of one variable.
pub struct Request<'a> {
    /// The options. Their `quantity` does not count; [`Meaning::stated`] takes the user's.
    pub options: &'a RegridOptions,
    /// How notes name options.
    pub spelling: Spelling,
    /// Whether the user chose the method, which then holds whatever the quantity.
    pub names_method: bool,
    /// Whether it is one of a vector's two components.
    pub is_paired: bool,
    /// Whether each value holds for a fraction of its cell.
    pub has_fraction: bool,
    /// Whether the values are also interpolated in time, merged, or added up in a budget.
    pub does_arithmetic: bool,
}

impl<'a> Request<'a> {
    /// For a plain variable alone, whose method is only the default.
    pub fn new(options: &'a RegridOptions, spelling: Spelling) -> Self {
        Self {
            options,
            spelling,
            names_method: false,
            is_paired: false,
            has_fraction: false,
            does_arithmetic: false,
        }
    }
}

/// How a variable is regridded.
pub struct Treatment {
    /// The options for a regridder or a transfer.
    pub options: RegridOptions,
    /// What the user may not have meant. Each is the rest of a sentence that starts with the
    /// variable's name.
    pub notes: Vec<String>,
}

impl Meaning {
    /// How the variable goes from `source` to `target`, unless no way is right.
    pub fn treat(self, request: &Request, source: &Grid, target: &Grid) -> Result<Treatment> {
        let asked = request.options;
        let meaning = self.under(asked);
        let (quantity, moves) = (meaning.quantity, !asked.keeps_columns(source, target));
        let is_overridden = quantity == Quantity::Class && request.names_method && !asked.picks();
        let mut options = asked.clone();
        options.circle = self.circle;
        options.quantity = match is_overridden || request.is_paired {
            true => Quantity::Mean,
            false => quantity,
        };
        let settled = match request.does_arithmetic {
            true => options.settled_for_arithmetic(source, target),
            false => options.settled(source, target),
        };
        let options = settled.map_err(|error| error.context(format_args!("it {meaning}")))?;

        let obstacle = match (quantity, options.quantity) {
            (Quantity::Class | Quantity::Direction, _) if request.is_paired => Some("vector"),
            (_, Quantity::Total) if request.has_fraction => Some("fraction"),
            (_, Quantity::Class) if request.has_fraction && moves && !request.names_method => {
                Some("fraction")
            }
            _ => None,
        };
        if let Some(option) = obstacle {
            refuse!(
                "it {meaning}, so it takes no `{option}`; with quantity = \"mean\" it is regridded \
                 like a mean"
            );
        }
        let mut notes = meaning.notes(request, &options, source, moves);
        notes.extend(note_on_levels(&options, source, target));
        Ok(Treatment { options, notes })
    }

    /// The meaning under these options. `runoff` moves water, so that a flow is a total; elsewhere
    /// such units prove nothing, since a stream function has them too.
    #[must_use]
    pub fn under(self, options: &RegridOptions) -> Self {
        match self.is_flow && options.is_runoff() {
            true => self.because(Quantity::Total, "its units, under runoff"),
            false => self,
        }
    }

    /// Whether the values are codes that regridding leaves whole, given the method that the user named.
    pub fn keeps_codes(self, method: Option<Method>, has_weights: bool) -> bool {
        match method {
            _ if has_weights => false,
            None | Some(Method::Nearest) => self.quantity == Quantity::Class,
            Some(method) => method == Method::Largest,
        }
    }

    fn notes(
        self,
        request: &Request,
        settled: &RegridOptions,
        source: &Grid,
        moves: bool,
    ) -> Vec<String> {
        let (asked, method) = (request.options, |it| request.spelling.method(it));
        let is_mean = settled.quantity == Quantity::Mean;
        let blends = moves && !settled.picks();
        let mut notes = Vec::from_iter(match self.quantity {
            Quantity::Total if moves && request.is_paired => Some(format!(
                "{self}, but as a vector's component it is regridded like a mean"
            )),
            Quantity::Total if moves && is_mean => Some(format!(
                "{self}, but is regridded like a mean; {} keeps totals",
                method(Method::Conservative)
            )),
            Quantity::Class if blends => Some(format!(
                "{self}, which are averaged; {} keeps them",
                method(Method::Largest)
            )),
            Quantity::Direction if blends && is_mean => {
                Some(format!("{self}, which runoff adds up like water"))
            }
            _ if asked.conserve != settled.conserve => {
                Some(format!("{self}, so there is nothing to conserve"))
            }
            _ if self.has_flags && blends => Some(format!(
                "has flags among its values, and those in its valid range are averaged with the \
                 rest; {} keeps them apart",
                method(Method::Nearest)
            )),
            _ => None,
        });
        let is_turned = request.is_paired && source.angles().is_some();
        if moves && self.follows(source) && !is_turned {
            let remedy = match request.spelling {
                Spelling::Flag => "--vector U,V turns",
                Spelling::Option => "a Dataset or `vector` turns",
            };
            notes.push(format!(
                "still points along the source grid, not east or north; {remedy} two components \
                 that share a rotated or curvilinear grid"
            ));
        }
        notes
    }
}

/// Levels in other units, such as hPa for Pa, would leave nothing but missing cells.
fn note_on_levels(options: &RegridOptions, source: &Grid, target: &Grid) -> Option<String> {
    let range = |grid: &Grid| {
        let levels = grid.levels()?;
        Some(match levels {
            [first, .., last] => format!("{first} to {last}"),
            _ => levels.first()?.to_string(),
        })
    };
    let (own, wanted) = (range(source)?, range(target)?);
    options.reaches_no_level(source, target).then(|| {
        format!(
            "has the levels {own}, and all of the target's ({wanted}) lie outside them, so every \
             value is missing. Are they in the same units?"
        )
    })
}

/// Whether a file's two components along `source` are paired and turned without the user's asking.
/// A run never does so, since a model may turn them itself.
pub fn turns_unasked(options: &RegridOptions, source: &Grid, target: &Grid) -> bool {
    matches!(source.kind(), GridKind::Rotated | GridKind::Curvilinear)
        && !source.has_columns_of(target)
        && options.conserve == Conserve::None
        && options.offset.is_none_or(|offset| offset == 0.0)
}

/// Whether a mask on the source gives another result than the same gaps would. A file has no mask, so
/// the gaps that never move then stand in for one.
pub fn needs_mask(options: &RegridOptions) -> bool {
    options.fill == Fill::Creep || options.skips_masked_cells()
}
