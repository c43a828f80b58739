//! The producers' side of the plan: tasks' productions gathered into fields.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::{
    Declarations, Declared, Field, Grids, Plan, Production, faults::Faults, meaning,
    tilings::Tilings,
};
use crate::{
    Nan,
    cf::meaning::Meaning,
    error::Error,
    show,
    time::{Format, Schedule, Tick},
};

/// More than this is surely a mistake of units, and would fill a disk.
const MAX_CHECKPOINTS_PER_SEND: Tick = 100;

/// For each name, its producing components and their fields; `None` for one with a fault.
pub(super) type Offered<'a> = BTreeMap<&'a str, Vec<(&'a str, Option<usize>)>>;

/// One task's production.
struct Contribution<'a> {
    seat: usize,
    index: usize,
    task: &'a Declarations,
    production: &'a Production,
}

pub(super) fn gather<'a>(
    plan: &mut Plan,
    input: &Declared<'a>,
    faults: &mut Faults,
) -> Offered<'a> {
    let mut groups: IndexMap<(&str, &str), Vec<Contribution<'_>>> = IndexMap::new();
    for &(seat, task) in &input.order {
        plan.tasks[seat].outlets = vec![(0, 0); task.produces.len()];
        for (index, production) in task.produces.iter().enumerate() {
            let group = groups.entry((&task.component, &production.name));
            group.or_default().push(Contribution {
                seat,
                index,
                task,
                production,
            });
        }
    }
    let mut offered = Offered::new();
    for ((component, name), pieces) in groups {
        let index = field(&pieces, input, &mut plan.tilings, faults).map(|field| {
            for (part, piece) in pieces.iter().enumerate() {
                plan.tasks[piece.seat].outlets[piece.index] = (plan.fields.len(), part);
            }
            plan.fields.push(field);
            plan.fields.len() - 1
        });
        offered.entry(name).or_default().push((component, index));
    }
    // A task with faults of its own may not have come to declare its fields.
    for &(_, task) in (input.order.iter()).filter(|(_, task)| !task.faults.is_empty()) {
        for name in &task.configured.produced {
            let producers = offered.entry(name).or_default();
            if producers.iter().all(|(other, _)| *other != task.component) {
                producers.push((&task.component, None));
            }
        }
    }
    let shortest = plan
        .fields
        .iter()
        .map(|field| field.sends)
        .min_by_key(Schedule::shortest);
    if let Some((sends, checkpoints)) = shortest.zip(input.timing.checkpoints)
        && sends.shortest() > checkpoints.longest() * MAX_CHECKPOINTS_PER_SEND
    {
        faults.add(format_args!(
            "checkpoint_every = {} is far shorter than the shortest period of a field, {}",
            checkpoints.period(),
            sends.period()
        ));
    }
    offered
}

fn field(
    pieces: &[Contribution<'_>],
    input: &Declared<'_>,
    tilings: &mut Tilings,
    faults: &mut Faults,
) -> Option<Field> {
    let Contribution {
        task,
        production: first,
        ..
    } = pieces[0];
    let name = &first.name;
    let disagreement = |piece: &Contribution<'_>| {
        let what = disagreement(first, piece.production, input.grids)?;
        Some(format!(
            "{task} and {} produce {name:?}, but disagree on {what}",
            piece.task
        ))
    };
    if let Some(fault) = pieces.iter().find_map(disagreement) {
        faults.add(fault);
    }
    let meaning = common_meaning(pieces, faults);
    let has_gaps = pieces.iter().any(|it| it.production.nan == Nan::Missing);
    let (mut parts, mut owners) = (Vec::new(), Vec::new());
    for Contribution {
        seat,
        task,
        production,
        ..
    } in pieces
    {
        let fits = production.tile.check(&input.grids[&production.grid]);
        if faults
            .take(format_args!("{task} produces {name:?}"), fits)
            .is_some()
        {
            parts.push((*seat, production.tile.clone()));
            owners.push(task);
        }
    }
    let checked = tilings.add(&input.grids[&first.grid], parts);
    let overlaps = show::list(checked.overlaps.iter().map(|pair| {
        let [a, b] = pair.map(|part| format!("{} ({})", owners[part], checked.tiling[part].1));
        format!("{a} with {b}")
    }));
    if !overlaps.is_empty() {
        faults.add(format_args!("tiles of {name:?} overlap: {overlaps}"));
    }
    let context = format!("{} produces {name:?}", task.component);
    let Format { dtype, missing, .. } = first.format;
    if let Some(missing) = missing.filter(|missing| !dtype.is_float() && missing.fract() != 0.0) {
        faults.add(format_args!(
            "{context}: missing = {missing} is not a value of {dtype}"
        ));
    }
    let every = first
        .every
        .ok_or_else(|| Error::invalid("it needs a period, `every`"));
    let sends = faults.take(
        context,
        every.and_then(|every| input.timing.schedule(every)),
    )?;
    (owners.len() == pieces.len()).then(|| Field {
        name: name.clone(),
        component: task.component.clone(),
        grid: first.grid,
        sends,
        format: first.format,
        units: first.units.clone(),
        meaning,
        span: first.span,
        nan: if has_gaps { Nan::Missing } else { Nan::Error },
        elastic: pieces.iter().any(|piece| piece.production.elastic),
        tiling: checked.number,
        parts: checked.tiling,
        streams: Vec::new(),
        budgets: Vec::new(),
    })
}

/// What the attributes say, whichever tasks give them. Lists a fault if two tasks say otherwise.
fn common_meaning(pieces: &[Contribution<'_>], faults: &mut Faults) -> Meaning {
    let of = |it: &Production| meaning(it.units.as_deref(), &it.attributes);
    let mut whole = pieces[0].production.clone();
    let mut speaker = None;
    let mut distinct = Vec::from_iter(pieces);
    distinct.dedup_by(|a, b| a.production.attributes == b.production.attributes);
    for piece in distinct {
        whole.complete_from(piece.production);
        let own = of(piece.production);
        if own.reason().is_none() {
            continue;
        }
        let (first, quantity) = *speaker.get_or_insert((piece.task, own.quantity));
        if let Some(what) = differ("quantity", Some(quantity), Some(own.quantity)) {
            let (task, name) = (piece.task, &whole.name);
            faults.add(format_args!(
                "{first} and {task} produce {name:?}, but disagree on {what}"
            ));
            break;
        }
    }
    of(&whole)
}

/// How two grids differ, if they do.
pub(super) fn grid_difference(a: u64, b: u64, grids: &Grids) -> Option<String> {
    let difference = (a != b).then(|| grids[&a].difference(&grids[&b]))??;
    Some(format!("the grid ({difference})"))
}

/// "the WHAT (A and B)", if the two differ.
pub(super) fn differ<T: PartialEq + ToString>(
    what: &str,
    a: Option<T>,
    b: Option<T>,
) -> Option<String> {
    let shown = |value: Option<T>| value.map_or("none".into(), |value| value.to_string());
    (a != b).then(|| format!("the {what} ({} and {})", shown(a), shown(b)))
}

fn disagreement(a: &Production, b: &Production, grids: &Grids) -> Option<String> {
    grid_difference(a.grid, b.grid, grids)
        .or_else(|| differ("period", a.every, b.every))
        .or_else(|| differ("element type", Some(a.format.dtype), Some(b.format.dtype)))
        .or_else(|| differ("missing value", a.format.missing, b.format.missing))
        .or_else(|| differ("fraction", Some(a.format.fraction), Some(b.format.fraction)))
        .or_else(|| differ("units", a.units.as_ref(), b.units.as_ref()))
}
