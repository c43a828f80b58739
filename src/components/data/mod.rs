//! The `data` component: sends fields from NetCDF files.

mod dating;
mod feed;
mod members;
mod records;
mod series;
mod tiles;
mod track;

use std::collections::BTreeMap;

use numerics::Quantity;

use super::{LEVEL_NAME, LEVEL_PREFIX, cadence::Cadence, noted, serve};
use crate::{
    broker::Component,
    cf::details::*,
    cf::{Attributes, MemberSearch, Variable, meaning::Meaning},
    element::{DType, stored_sentinel},
    error::{Result, refuse},
    experiment::{ComponentSection, Produce, Records},
    grid::GridKind,
    time::{Mixing, Span},
    units, with_dtype,
};
use feed::{Feed, Fractions, Sources, Supply, TileSeries};
use series::{Files, ForcingSeries};
use tiles::Dealer;
use track::{Sends, Track};

pub fn run(component: &mut Component, section: &ComponentSection) -> Result<()> {
    let mut files = Files::default();
    let mut dealer = Dealer::new(component.rank(), component.tasks());
    let mut feeds = Vec::new();
    for (name, options) in &section.produce {
        let feed = declare(component, name, options, section, &mut files, &mut dealer);
        let feed = feed.map_err(|error| error.context(format_args!("cannot send {name:?}")));
        feeds.extend(noted(component, feed));
    }
    component.start()?;
    serve(component, feeds, |feed| feed.turn(&mut files))
}

fn declare(
    component: &mut Component,
    name: &str,
    options: &Produce,
    section: &ComponentSection,
    files: &mut Files,
    dealer: &mut Dealer,
) -> Result<Box<dyn Supply>> {
    if let Some(checksum) = options.find.as_ref().and_then(|find| find.get("checksum")) {
        component.agree(&format!("the data found for {name:?}"), checksum);
    }
    let paths = options.file.as_ref().unwrap_or(&section.file);
    let origin = component.origin();
    let period = options
        .every
        .and_then(|every| Some(Cadence::new(every, origin).ok()?.seconds()));
    let mut stated = options.attributes.clone().unwrap_or_default();
    stated.extend(options.units.clone().map(|units| ("units".into(), units)));
    let stored_name = options.variable.as_deref().unwrap_or(name);
    let search = match options.bundle {
        Some(_) => MemberSearch::Wanted,
        None => MemberSearch::Evident,
    };
    let mut values = ForcingSeries::open(paths, stored_name, search, &stated, period, files)?;
    let variable = values.variable.clone();
    let bundle = (options.bundle.clone()).or_else(|| members::stored(&variable));
    if let Some(bundle) = &bundle {
        values.members = members::pick(&variable, bundle)?;
    }
    let meaning = meaning(&variable, &stated);
    let has_rows = matches!(
        variable.grid.kind(),
        GridKind::Rotated | GridKind::Curvilinear
    );
    let grid = &match has_rows && meaning.follows(&variable.grid) {
        true => variable.grid_along_axes()?,
        false => variable.grid.clone(),
    };
    for doubt in doubts(&values, options) {
        component.warn(name, doubt);
    }
    let every = match options.every {
        Some(every) => every,
        None => values.spacing(origin)?,
    };
    let sends = Sends {
        cadence: Cadence::new(every, origin)?,
        origin,
        start: component.start_time(),
        end: component.end_time(),
    };
    let mixing = Mixing::of(meaning.stated(options.quantity).quantity, variable.units());
    let track = Track::new(&values, options, mixing, sends);
    let span = track.as_ref().map_or(Span::Instant, Track::span);
    let splits_sums =
        || values.spacing(origin) != Ok(every) || track.as_ref().is_ok_and(Track::splits_sums);
    let dtype = options.dtype.unwrap_or_else(|| match variable.dtype {
        dtype if span == Span::Sum && !dtype.is_float() && splits_sums() => DType::F64,
        dtype => dtype,
    });
    let tile = dealer.tile(grid, values.chunk);
    let mut declared = Produce::new().every(every).dtype(dtype).tile(tile.clone());
    declared.units = variable.units().map(str::to_owned);
    declared.missing = variable.missing.filter(|_| !dtype.is_float());
    declared.fraction = Some(options.fraction_variable.is_some());
    declared.attributes = Some(description(&variable, meaning));
    declared.span = Some(span);
    declared.bundle = bundle;
    let further = options.missing.filter(|_| dtype.is_float());
    let as_read = further.map(|it| stored_sentinel(Some(it), variable.dtype));
    let gaps = [
        declared.missing.or(as_read),
        options.missing.or(declared.missing),
    ];
    let producer = component.produce(name, grid, declared)?;

    let fractions = match (&options.fraction_variable, options.fraction) {
        (Some(name), None | Some(true)) => {
            let search = MemberSearch::Named(variable.member_dimension().map(String::from));
            let mut series =
                ForcingSeries::open(paths, name, search, &BTreeMap::new(), period, files)?;
            // One without the dimension of the members holds for them all.
            series.members = match series.variable.member_dimension() {
                Some(_) => values.members.clone(),
                None => vec![0; values.members.len()],
            };
            if let Some(difference) = variable.grid_difference(&series.variable) {
                refuse!("its fraction {name:?} is on another grid: {difference}");
            }
            // Per cent is converted. Units such as "(0 - 1)" are just a remark.
            let scale = units::conversion(series.variable.units().unwrap_or("1"), "1");
            let scale = scale.map_or(1.0, |conversion| conversion.scale);
            let own = (!series.has_times_of(&values))
                .then(|| Track::new(&series, options, Mixing::Numbers, sends));
            Some(Fractions {
                track: own.transpose()?,
                source: TileSeries::new(series, tile.clone(), None, scale),
            })
        }
        (None, None | Some(false)) => None,
        _ => refuse!("`fraction` is true if and only if there is a `fraction_variable`"),
    };
    let sources = Sources {
        track: track?,
        values: TileSeries::new(values, tile, options.missing, 1.0),
        fractions,
        mixing,
        gaps,
    };
    Ok(with_dtype!(dtype, T => Box::new(Feed::<T>::new(producer, sources))))
}

/// What a variable's values are, once it has the `stated` attributes.
fn meaning(variable: &Variable, stated: &BTreeMap<String, String>) -> Meaning {
    let own = variable.meaning();
    if stated.is_empty() {
        return own;
    }
    // Unpacking takes away the `scale_factor`, which shows that a variable with flags is measured.
    let mut flags = vec!["flag_values", "flag_masks", "flag_meanings"];
    flags.retain(|&name| own.quantity != Quantity::Class && !stated.contains_key(name));
    Meaning::of(&variable.attributes.without(&flags))
}

/// What was assumed about a series.
fn doubts(series: &ForcingSeries, options: &Produce) -> Vec<String> {
    let variable = &series.variable;
    let mut doubts = variable.notes().to_vec();
    if let Some(fault) = &variable.faults().layers {
        doubts.push(format!(
            "its layers are inferred from its levels, since {fault}"
        ));
    }
    if series.is_constant() {
        let date = series.times.as_ref().ok().and_then(|times| times.origin);
        doubts.extend(date.filter(|_| options.cyclic != Some(true)).map(|it| {
            format!(
                "its only record, of {}, is sent at all times; list more files, or say \
                 cyclic = true if that is meant",
                it.date()
            )
        }));
    } else if options.records != Some(Records::InOrder) {
        doubts.extend(series.doubts.iter().cloned());
    }
    doubts
}

/// The text attributes of a variable and of its levels.
fn description(variable: &Variable, meaning: Meaning) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    let mut add = |prefix: &str, attributes: &Attributes| {
        for (name, _) in attributes.iter() {
            all.extend(
                attributes
                    .text(name)
                    .map(|text| (format!("{prefix}{name}"), text.into())),
            );
        }
    };
    let mut own = variable.attributes.without(&["ancillary_variables"]);
    // Numbers, such as `flag_values`, do not travel, so they must not be all that gives the quantity.
    let numeric = own.iter().map(|(name, _)| name);
    own = own.without(&Vec::from_iter(
        numeric.filter(|name| own.text(name).is_none()),
    ));
    meaning.write_to(&mut own);
    add("", &own.without(&["units"]));
    if variable.grid.levels().is_some() {
        add(
            LEVEL_PREFIX,
            &variable.level_attributes.without(&["formula_terms"]),
        );
        all.insert(LEVEL_NAME.into(), variable.level_name.clone());
    }
    all
}
