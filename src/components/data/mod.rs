//! The `data` component: sends fields from NetCDF files.

mod feed;
mod records;
mod series;
mod track;

use std::collections::BTreeMap;

use super::{LEVEL_NAME, LEVEL_PREFIX, cadence::Cadence, noted, serve};
use crate::{
    broker::Component,
    cf::details::*,
    cf::{Attributes, Variable},
    error::{Result, refuse},
    experiment::{ComponentSection, Produce, Records},
    grid::{GridKind, Tile},
    units, with_dtype,
};
use feed::{Feed, Supply, TileSeries};
use series::{Files, ForcingSeries};
use track::Track;

pub fn run(component: &mut Component, section: &ComponentSection) -> Result<()> {
    let mut files = Files::default();
    let mut feeds = Vec::new();
    for (name, options) in &section.produce {
        let feed = declare(component, name, options, section, &mut files);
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
) -> Result<Box<dyn Supply>> {
    if let Some(checksum) = options.find.as_ref().and_then(|find| find.get("checksum")) {
        component.agree(&format!("the data found for {name:?}"), checksum);
    }
    let paths = options.file.as_ref().unwrap_or(&section.file);
    let origin = component.origin();
    let period = options
        .every
        .and_then(|every| Some(Cadence::new(every, origin).ok()?.seconds()));
    let values = ForcingSeries::open(
        paths,
        options.variable.as_deref().unwrap_or(name),
        period,
        files,
    )?;
    let variable = values.variable.clone();
    let has_rows = matches!(
        variable.grid.kind(),
        GridKind::Rotated | GridKind::Curvilinear
    );
    let grid = &match variable.grid.clone() {
        grid if has_rows && variable.follows_grid() => grid.with_angles_of_rows()?,
        grid => grid,
    };
    for doubt in doubts(&values, options) {
        component.warn(name, doubt);
    }
    let every = match options.every {
        Some(every) => every,
        None => values.spacing(origin)?,
    };
    let dtype = options.dtype.unwrap_or(variable.dtype);
    let tile = Tile::share(grid, component.rank(), component.tasks());
    let mut declared = Produce::new().every(every).dtype(dtype).tile(tile.clone());
    declared.units = variable.units().map(str::to_owned);
    declared.missing = variable.missing.filter(|_| !dtype.is_float());
    declared.fraction = Some(options.fraction_variable.is_some());
    declared.attributes = Some(description(&variable));
    let gaps = [declared.missing, options.missing.or(declared.missing)];
    let producer = component.produce(name, grid, declared)?;

    let cadence = Cadence::new(every, origin)?;
    let span = (component.start_time(), component.end_time());
    let track = |series: &ForcingSeries| {
        let in_order = options.records == Some(Records::InOrder);
        let cyclic = options.cyclic.unwrap_or(false);
        let track = Track::new(series, in_order, cyclic, cadence, origin)?;
        track.check_covers(span).map(|()| track)
    };
    let fraction = match (&options.fraction_variable, options.fraction) {
        (Some(name), None | Some(true)) => {
            let series = ForcingSeries::open(paths, name, period, files)?;
            if let Some(difference) = variable.grid_difference(&series.variable) {
                refuse!("its fraction {name:?} is on another grid: {difference}");
            }
            // Per cent is converted. Units such as "(0 - 1)" are just a remark.
            let scale = units::conversion(series.variable.units().unwrap_or("1"), "1");
            let source = TileSeries::new(track(&series)?, series, tile.clone());
            Some((source, scale.map_or(1.0, |conversion| conversion.scale)))
        }
        (None, None | Some(false)) => None,
        _ => refuse!("`fraction` is true if and only if there is a `fraction_variable`"),
    };
    let values = TileSeries::new(track(&values)?, values, tile);
    let last = span
        .1
        .map(|end| cadence.time(cadence.until(end)) + cadence.tolerance());
    Ok(with_dtype!(dtype, T => Box::new(Feed::<T>::new(producer, values, fraction, gaps, last))))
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
fn description(variable: &Variable) -> BTreeMap<String, String> {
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
    add(
        "",
        &variable
            .attributes
            .without(&["units", "ancillary_variables"]),
    );
    if variable.grid.levels().is_some() {
        add(
            LEVEL_PREFIX,
            &variable.level_attributes.without(&["formula_terms"]),
        );
        all.insert(LEVEL_NAME.into(), variable.level_name.clone());
    }
    all
}
