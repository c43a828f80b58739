//! Making whole grids of the parts that tasks have declared their fields on.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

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

/// Puts whole grids in the place of parts. A field whose parts make none becomes a fault.
pub(super) fn replace_parts(run: &Run, tasks: &mut [Declarations]) {
    // By component, whether the field is produced, and its name.
    let mut fields: IndexMap<(String, bool, String), Parts> = IndexMap::new();
    for task in &*tasks {
        let produced = task.produces.iter().map(|it| (true, &it.name, it.grid));
        let consumed = task.consumes.iter().map(|it| (false, &it.name, it.grid));
        for (side, name, key) in produced
            .chain(consumed)
            .filter(|it| task.parts.contains(&it.2))
        {
            let parts = fields.entry((task.component.clone(), side, name.clone()));
            parts.or_default().insert((task.rank, key));
        }
    }
    // The first field by name stands for all that have the same parts.
    fields.sort_by(|a, _, b, _| (&a.2, a.1).cmp(&(&b.2, b.1)));
    let (mut outcomes, mut wholes) = (HashMap::new(), HashMap::new());
    for ((component, side, name), parts) in &fields {
        let whole = outcomes.entry((component, parts)).or_insert_with(|| {
            let whole = assemble(run, component, parts, &mut shared::watch(run));
            whole.map_err(|error| explain(&error, name).to_string())
        });
        wholes.insert((component.clone(), *side, name.clone()), whole.clone());
    }
    for task in tasks {
        let mut replace = |side: bool, name: &String, grid: &mut u64| {
            let whole = wholes.get(&(task.component.clone(), side, name.clone()));
            match whole.filter(|_| task.parts.contains(grid)) {
                None => {}
                Some(Ok(whole)) => *grid = *whole,
                Some(Err(fault)) => {
                    task.faults.push(fault.clone());
                    // Its consumers are then not told that nobody produces it.
                    task.configured[0].extend(side.then(|| name.clone()));
                    return false;
                }
            }
            true
        };
        task.produces
            .retain_mut(|it| replace(true, &it.name, &mut it.grid));
        task.consumes
            .retain_mut(|it| replace(false, &it.name, &mut it.grid));
    }
}
