//! The `analysis` component: each field that it produces is one operation on others.

mod stage;

use std::{collections::BTreeMap, path::Path};

use numerics::{analysis::check_quantity, cf::meaning::kept_quantity};

use super::{LEVEL_PREFIX, Turn, cadence::Cadence, discover, noted, serve};
use crate::{
    analysis::{Analysis, Operation},
    broker::{Component, Offer},
    cf,
    element::DType,
    error::{Result, refuse},
    experiment::{ComponentSection, Consume, Produce},
    grid::{Grid, GridKind},
    regrid::task_core_count,
    time::Filter,
    units,
};
use stage::AnalysisStage;

type TakeTurn = Box<dyn FnMut() -> Result<Turn>>;

pub fn run(component: &mut Component, section: &ComponentSection, dir: &Path) -> Result<()> {
    let target = section.grid.as_ref().map(|grid| cf::grid(grid, dir));
    let target = target.and_then(|target| noted(component, target));
    let (mut steps, mut stranded) = (Vec::new(), None);
    for (name, options) in &section.produce {
        let (names, mut inputs) = (options.var.as_deref().unwrap_or_default(), Vec::new());
        for field in names {
            let wishes = section.consume.get(field).cloned().unwrap_or_default();
            let offer = discover(component, field, &wishes)?;
            inputs.extend(offer.map(|offer| AnalysedField { offer, wishes }));
        }
        if inputs.len() < names.len() {
            stand_in(component, name, names, &inputs)?;
            stranded = Some(name);
            continue;
        }
        let step = declare(component, name, options, &inputs, target.as_ref(), section);
        let step = step.map_err(|error| error.context(format_args!("cannot compute {name:?}")));
        steps.extend(noted(component, step));
    }
    component.start()?;
    if let Some(name) = stranded {
        refuse!(
            "cannot compute {name:?}: its fields come from a component that waits for this one"
        );
    }
    serve(component, steps, |step| step())
}

/// Declares enough for the run to say which of `fields` nobody produces, and nothing else.
fn stand_in(
    component: &mut Component,
    name: &str,
    fields: &[String],
    found: &[AnalysedField],
) -> Result<()> {
    let bare = Grid::named("r1x1")?;
    let grid = found.first().map_or(&bare, |it| &it.offer.grid);
    for field in fields {
        component.consume(field, grid, Consume::new())?;
    }
    component
        .produce(name, &bare, Produce::new().every(1))
        .map(drop)
}

/// A field to analyse, with its options in the experiment file.
struct AnalysedField {
    offer: Offer,
    wishes: Consume,
}

impl AnalysedField {
    /// Those in which it is got.
    fn units(&self) -> Option<&str> {
        let offered = self.offer.units.as_deref().filter(|_| !self.is_rescaled());
        self.wishes.units.as_deref().or(offered)
    }

    fn is_rescaled(&self) -> bool {
        self.wishes.scale.or(self.wishes.offset).is_some()
    }

    /// Its units, if they are those of a speed other than metres a second.
    fn other_speed(&self) -> Option<&str> {
        let differs = |own: &&str| units::conversion(own, "m s-1").is_ok_and(|it| it.scale != 1.0);
        self.offer.units.as_deref().filter(differs)
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.offer.attributes.get(name).map(String::as_str)
    }
}

fn declare(
    component: &mut Component,
    name: &str,
    options: &Produce,
    inputs: &[AnalysedField],
    target: Option<&Grid>,
    section: &ComponentSection,
) -> Result<TakeTurn> {
    let (operation, first) = (options.operation.unwrap_or_default(), &inputs[0]);
    let names = options.var.as_deref().unwrap_or_default();
    let is_bundle = |it: &AnalysedField| it.offer.bundle.is_some() || it.wishes.bundle.is_some();
    if options.bundle.is_some() || inputs.iter().any(is_bundle) {
        refuse!("an analysis takes no bundle. Name one member in `var`, as in \"tracers[no3]\"");
    }
    let mut periods = (inputs.iter().map(|it| it.wishes.every))
        .chain([options.every])
        .flatten();
    let Some(every) = periods.next().or(first.offer.every) else {
        refuse!("the producer of {:?} gives no `every`", names[0]);
    };
    if let Some(other) = periods.find(|&other| other != every) {
        refuse!("it and its fields must have one `every`, not {every} and {other}");
    }
    if operation.takes_vector()
        && inputs.iter().all(|it| it.wishes.units.is_none())
        && inputs.iter().any(AnalysedField::is_rescaled)
        && let Some(units) = inputs.iter().find_map(AnalysedField::other_speed)
    {
        refuse!(
            "its wind is in {units:?}, and a `scale` or `offset` may or may not be meant to convert \
             that. Give the `units` to get it in, which are applied first"
        );
    }
    let mut units = inputs.iter().filter_map(|it| it.wishes.units.as_deref());
    let wanted = units.next().or(first.units());
    if let Some(other) = units.find(|&other| Some(other) != wanted) {
        refuse!("its fields must be got in the same `units`, and one has {other:?}");
    }

    let quantity = first.offer.meaning().stated(first.wishes.quantity).quantity;
    check_quantity(
        operation,
        options.dim,
        quantity,
        "quantity = \"mean\" where it is consumed",
    )?;

    let grid = grid_for(first, target)?;
    let threads = section.threads.unwrap_or_else(task_core_count);
    let frame = frame(operation, first, &grid, target.is_some())?;
    let analysis = Analysis::new(operation, &frame, options.dim, threads)?.with_units(wanted);

    let mut wishes = Consume::new().every(every);
    wishes.units = wanted.map(str::to_owned);
    wishes.time = inputs.iter().find_map(|it| it.wishes.time);
    wishes.lag = inputs.iter().find_map(|it| it.wishes.lag);
    if let ([u, v], [_, second], Some(_)) = (names, inputs, target)
        && first.offer.grid == second.offer.grid
        && grid.kind() != GridKind::Plane
    {
        wishes.vector = Some([u.clone(), v.clone()]);
    }
    let consume = |field: &String| component.consume(field, &grid, wishes.clone());
    let consumers = names.iter().map(consume).collect::<Result<_>>()?;

    let single = inputs.iter().all(|it| it.offer.dtype == DType::F32);
    let dtype = (options.dtype).unwrap_or(if single { DType::F32 } else { DType::F64 });
    let along = options.dim.map(|dim| dim.name(&grid));
    let mut attributes = first.offer.attributes.clone();
    attributes.retain(|key, _| key.starts_with(LEVEL_PREFIX) && analysis.grid().levels().is_some());
    let mut described = operation.describe(names, along, |key| first.attribute(key));
    described.extend(kept_quantity(operation, quantity));
    attributes.extend(described.into_iter().map(|(key, text)| (key.into(), text)));
    let mut result = Produce::new()
        .every(every)
        .dtype(dtype)
        .attributes(attributes);
    result.units = analysis.units().map(str::to_owned);
    let takes_each_sample =
        first.offer.every == Some(every) && wishes.time.unwrap_or_default() == Filter::Instant;
    result.span = takes_each_sample.then_some(first.offer.span);
    let producer = component.produce(name, analysis.grid(), result)?;
    let mut places = Vec::new();
    for (part, units) in place_parts(operation, first, &grid) {
        let long_name = ("long_name".into(), format!("{part} of {name}"));
        let mut place = Produce::new()
            .every(every)
            .attributes(BTreeMap::from([long_name]));
        place.units = units.map(str::to_owned);
        places.push(component.produce(&format!("{name}_{part}"), analysis.grid(), place)?);
    }

    let tolerance = Cadence::new(every, component.origin())?.tolerance();
    let end = component
        .end_time()
        .map_or(f64::INFINITY, |end| end + tolerance);
    Ok(match dtype {
        DType::F32 => AnalysisStage::<f32>::step(analysis, consumers, producer, places, end),
        _ => AnalysisStage::<f64>::step(analysis, consumers, producer, places, end),
    })
}

/// The grid on which the fields are got. Masked cells come as missing ones.
fn grid_for(first: &AnalysedField, target: Option<&Grid>) -> Result<Grid> {
    let own = cf::Variable::new("", first.offer.grid.clone().without_mask(), DType::F64);
    Ok(match target {
        Some(target) => own.on_columns_of(target)?.grid,
        None => own.grid,
    })
}

/// The same grid, with the directions of a vector whose name says that it follows the rows.
fn frame(
    operation: Operation,
    first: &AnalysedField,
    grid: &Grid,
    regridded: bool,
) -> Result<Grid> {
    let (own, name) = (&first.offer.grid, first.attribute("standard_name"));
    let turned = own.angles().is_none() && name.is_some_and(|name| own.has_rows_along(name));
    match (operation.takes_vector() && turned, regridded) {
        (false, _) => Ok(grid.clone()),
        (true, false) => grid.clone().with_angles_of_rows(),
        (true, true) => refuse!("its wind follows the rows of its own grid, so it takes no `grid`"),
    }
}

/// The coordinates of an element that is found, with their units.
fn place_parts<'a>(
    operation: Operation,
    first: &'a AnalysedField,
    grid: &Grid,
) -> Vec<(&'static str, Option<&'a str>)> {
    let mut parts = match grid.kind() {
        _ if !operation.finds_element() => return Vec::new(),
        GridKind::Plane => vec![("x", None), ("y", None)],
        _ => vec![("lon", Some("degrees")), ("lat", Some("degrees"))],
    };
    let units = first.attribute(&format!("{LEVEL_PREFIX}units"));
    parts.extend(grid.levels().map(|_| ("level", units)));
    parts
}
