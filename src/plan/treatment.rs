//! How a field is regridded for one consumer, given what it means.

use numerics::internals::{GridInternals, RegridOptionsInternals};

use super::{Consumption, Field, Grids};
use crate::{
    Quantity,
    cf::meaning::{Meaning, Request, Spelling, Treatment},
    error::{Result, refuse},
    grid::{Grid, GridKind},
    regrid::{Fill, RegridOptions},
    time::Filter,
};

/// The options for a `field` with this `meaning`, which the consumer `merges` with others or not.
pub(super) fn treatment(
    field: &Field,
    meaning: Meaning,
    wanted: &Consumption,
    merges: bool,
    grids: &Grids,
) -> Result<Treatment> {
    let (source, target) = (&grids[&field.grid], &grids[&wanted.grid]);
    if meaning.follows(source) && !source.has_columns_of(target) {
        check_turning(source, wanted)?;
    }
    let options = converting(field, meaning, wanted)?;
    let request = Request {
        names_method: wanted.names_method,
        is_paired: wanted.vector.is_some(),
        has_fraction: field.format.fraction,
        does_arithmetic: match meaning.quantity {
            Quantity::Total => merges || wanted.budget,
            _ => wanted.filter == Filter::Linear,
        },
        ..Request::new(&options, Spelling::Option)
    };
    let is_code = matches!(meaning.quantity, Quantity::Class | Quantity::Direction);
    let obstacle = match meaning.quantity {
        _ if is_code && merges => Some("a list of sources"),
        _ if is_code && wanted.budget => Some("a `budget`"),
        Quantity::Total if merges && options.fill != Fill::None => {
            Some("`fill` beside a list of sources")
        }
        _ => None,
    };
    if let Some(obstacle) = obstacle {
        refuse!(
            "it {meaning}, which rules out {obstacle}; with quantity = \"mean\" it is taken for a mean"
        );
    }
    // Whether a component is turned has been settled above.
    let mut treatment = meaning.unpaired().treat(&request, source, target)?;
    if merges
        && meaning.quantity == Quantity::Total
        && treatment.options.quantity != Quantity::Total
    {
        refuse!(
            "it {meaning}, and those of a list of sources are added up only on cells and by a \
             conservative method; with quantity = \"mean\" they are averaged"
        );
    }
    if let (None, Some(units)) = (&field.units, &wanted.units) {
        treatment.notes.push(format!(
            "has no `units`, so its values are taken to be in {units:?} already. State the producer's, \
             in its code or in the experiment file"
        ));
    }
    Ok(treatment)
}

/// Refuses to regrid a component along a turned grid in a way that leaves it pointing nowhere known.
/// Pairing it unasked would turn it twice in a model that turns it itself.
fn check_turning(source: &Grid, wanted: &Consumption) -> Result<()> {
    let has_rows = matches!(source.kind(), GridKind::Rotated | GridKind::Curvilinear);
    match wanted.vector {
        None if !wanted.declines_vector => refuse!(
            "by its standard_name it points along its producer's grid, not east or north. To have \
             it turned, name both components in `vector`; to regrid it as it is, set vector = false"
        ),
        Some(_) if has_rows && source.angles().is_none() => refuse!(
            "by its standard_name it points along its producer's grid, which has no angles for \
             `vector` to turn it by. Give that grid the angles of its rows; or, if it does point \
             east or north, give it a standard_name that says so"
        ),
        _ => Ok(()),
    }
}

/// The consumer's options as it named them, but for the method that a fraction needs.
pub(super) fn named(field: &Field, wanted: &Consumption) -> Result<RegridOptions> {
    match field.format.fraction {
        true => wanted.regrid.beside_fraction(),
        false => Ok(wanted.regrid.clone()),
    }
}

/// The consumer's options, with the conversion of units before its own scale and offset.
fn converting(field: &Field, meaning: Meaning, wanted: &Consumption) -> Result<RegridOptions> {
    let options = named(field, wanted)?;
    let Some((from, to)) = field.units.as_ref().zip(wanted.units.as_ref()) else {
        return Ok(options);
    };
    let conversion = meaning.conversion(from, to)?;
    if conversion.offset != 0.0 && wanted.filter == Filter::Sum {
        refuse!("a sum cannot be converted from {from:?} to {to:?}, whose zeros differ");
    }
    Ok(options.after(conversion))
}
