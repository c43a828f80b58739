//! Making whole grids of the parts that tasks have declared their fields on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use numerics::internals::GridInternals;

use super::{
    Run,
    shared::{self, Look, SharedValues},
};
use crate::{
    error::{Error, Result},
    flat::Packer,
    grid::Grid,
    plan::Declarations,
};

/// The parts that a component gives for one field: each one's rank and key.
pub(crate) type Parts = BTreeSet<(usize, u64)>;

/// The key of the grid that these parts make. One process assembles it for all.
pub(crate) fn assemble(run: &Run, component: &str, parts: &Parts, look: Look<'_>) -> Result<u64> {
    let mut job = Packer::default();
    job.value(&(component, parts));
    shared::once(run, job.key("assembly"), look, || {
        let whole = {
            let mut shared = SharedValues::default();
            let named =
                |&(rank, key): &_| Ok((format!("{component}[{rank}]"), shared.grid(run, key)?));
            Grid::assemble(&parts.iter().map(named).collect::<Result<Vec<_>>>()?)?
        };
        shared::store_grid(run, &whole, &mut shared::watch(run))
    })
}

/// Says which field's parts an error is about.
pub(crate) fn explain(error: &Error, field: &str) -> Error {
    let context = format_args!("the parts of the grid of {field:?} make no whole");
    error.clone().context(context)
}

/// A field of a component. A name may be consumed more than once, so its uses in a task are counted.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct FieldKey {
    name: String,
    is_produced: bool,
    component: String,
    earlier_uses: usize,
}

/// The keys of a task's fields and of their grids, those that it produces first.
fn fields_of(task: &Declarations) -> Vec<(FieldKey, u64)> {
    let produced = task.produces.iter().map(|it| (true, &it.name, it.grid));
    let consumed = task.consumes.iter().map(|it| (false, &it.name, it.grid));
    let mut uses = HashMap::<_, usize>::new();
    let key = |(is_produced, name, grid): (bool, &String, u64)| {
        let count = uses.entry((is_produced, name.clone())).or_default();
        let key = FieldKey {
            name: name.clone(),
            is_produced,
            component: task.component.clone(),
            earlier_uses: *count,
        };
        *count += 1;
        (key, grid)
    };
    produced.chain(consumed).map(key).collect()
}

/// Puts whole grids in the place of parts. A field whose parts make none becomes a fault.
pub(super) fn replace_parts(run: &Run, tasks: &mut [Declarations]) {
    let mut fields = BTreeMap::<FieldKey, Parts>::new();
    for task in tasks.iter().filter(|task| !task.parts.is_empty()) {
        for (field, grid) in fields_of(task) {
            if task.parts.contains(&grid) {
                fields.entry(field).or_default().insert((task.rank, grid));
            }
        }
    }
    // The first field by name stands for all that have the same parts.
    let (mut outcomes, mut wholes) = (HashMap::new(), HashMap::new());
    for (field, parts) in &fields {
        let whole = outcomes
            .entry((&field.component, parts))
            .or_insert_with(|| {
                let whole = assemble(run, &field.component, parts, &mut shared::watch(run));
                whole.map_err(|error| explain(&error, &field.name).to_string())
            });
        wholes.insert(field, whole.clone());
    }
    for task in tasks.iter_mut().filter(|task| !task.parts.is_empty()) {
        let mut fields = fields_of(task).into_iter();
        let mut replace = |grid: &mut u64| {
            let (field, _) = fields.next().expect("there is a key for each field");
            match wholes.get(&field).filter(|_| task.parts.contains(grid)) {
                None => {}
                Some(Ok(whole)) => *grid = *whole,
                Some(Err(fault)) => {
                    task.faults.push(fault.clone());
                    // Its consumers are then not told that nobody produces it.
                    task.configured
                        .produced
                        .extend(field.is_produced.then_some(field.name));
                    return false;
                }
            }
            true
        };
        task.produces.retain_mut(|it| replace(&mut it.grid));
        task.consumes.retain_mut(|it| replace(&mut it.grid));
    }
}
