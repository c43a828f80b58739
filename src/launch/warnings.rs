//! What a launcher should tell its user about a run that goes on nonetheless.

use std::sync::atomic::Ordering::Acquire;

use indexmap::IndexSet;
use numerics::internals::GridInternals;

use shm_layout::stage;

use super::{Purpose, Supervisor};
use crate::{
    cf::{
        Attributes,
        meaning::{Quantity, follows_grid},
    },
    error::Result,
    grid::{Grid, GridKind},
    plan::{Consumption, Declarations, Production},
    run::{Run, make_plan},
};

/// Hands out each of a run's warnings once.
pub struct Warnings<'a> {
    run: &'a Run,
    purpose: Purpose,
    has_told_of_plan: bool,
    has_told_of_checkpoints: bool,
}

impl<'a> Warnings<'a> {
    /// For the run of this supervisor.
    pub fn new(supervisor: &'a Supervisor, purpose: Purpose) -> Self {
        Self {
            run: &supervisor.run,
            purpose,
            has_told_of_plan: false,
            has_told_of_checkpoints: false,
        }
    }

    /// Those that have come up since the last call.
    pub fn take_new(&mut self) -> Vec<String> {
        let (mut warnings, segment) = (Vec::new(), &self.run.segment);
        // The tasks report a plan that has a fault, and shared memory that is damaged.
        if !self.has_told_of_plan && self.run.behind(stage::POSTED).is_empty() {
            self.has_told_of_plan = true;
            // A check's summary has the tasks' own warnings.
            warnings.extend(of_plan(self.run, self.purpose == Purpose::Run).unwrap_or_default());
        }
        if !self.has_told_of_checkpoints
            && let Ok(Some(warning)) = segment.fetch(&segment.progress.checkpoint_warning)
        {
            self.has_told_of_checkpoints = true;
            warnings.push(warning);
        }
        warnings
    }
}

/// The warnings about fields that are regridded against what their attributes say, after the
/// tasks' own if `with_own`. Every task must have posted its declarations.
fn of_plan(run: &Run, with_own: bool) -> Result<IndexSet<String>> {
    let seats = run.segment.seats[..run.seats()].iter();
    let tasks = seats.map(|seat| run.segment.read(seat.declarations.load(Acquire)));
    let mut tasks: Vec<Declarations> = tasks.collect::<Result<_>>()?;
    let own = tasks
        .iter()
        .filter(|_| with_own)
        .flat_map(|task| task.warnings.clone());
    let mut warnings = IndexSet::from_iter(own);

    tasks.retain(|task| task.rank == 0);
    let mut doubtful = Vec::new();
    for (consumer, wanted) in tasks
        .iter()
        .flat_map(|task| task.consumes.iter().map(move |it| (task, it)))
    {
        for (name, source) in wanted.sources().unwrap_or_default() {
            let producers = tasks
                .iter()
                .filter(|task| source.is_none_or(|it| it == task.component));
            let made = producers
                .flat_map(|task| &task.produces)
                .filter(|it| it.name == name);
            let made =
                made.filter(|it| it.grid != wanted.grid && doubt(it, wanted, None).is_some());
            doubtful.extend(made.map(|made| (&consumer.component, wanted, made)));
        }
    }
    // Only these few need the grids, which may be large.
    if !doubtful.is_empty() {
        let (_, _, grids) = make_plan(run)?;
        for (component, wanted, made) in doubtful {
            let (source, target) = (&grids[&made.grid], &grids[&wanted.grid]);
            let doubt =
                doubt(made, wanted, Some(source)).filter(|_| !source.has_columns_of(target));
            warnings.extend(doubt.map(|doubt| format!("{component}'s {:?}: {doubt}", wanted.name)));
        }
    }
    Ok(warnings)
}

/// What is doubtful about regridding a field as it is `wanted`, on its `source` grid if that is known.
fn doubt(made: &Production, wanted: &Consumption, source: Option<&Grid>) -> Option<String> {
    let texts = made
        .attributes
        .iter()
        .map(|(name, text)| (name.clone(), text.as_str().into()));
    let attributes =
        Attributes::from_iter(texts).with("units", made.units.as_deref().unwrap_or(""));
    let name = attributes.text("standard_name").unwrap_or("");
    let is_turned =
        source.is_none_or(|it| !matches!(it.kind(), GridKind::LonLat | GridKind::Plane));
    if follows_grid(name) && is_turned && wanted.vector.is_none() {
        return Some(format!(
            "as {name}, it points along the rows or columns of its producer's grid; `vector` turns it"
        ));
    }
    match Quantity::of(&attributes) {
        Quantity::Total => Some(
            "it is a total for each cell (area: sum), but is regridded like a mean; send it per \
             area, or regrid its file with `couplet regrid`, which keeps totals"
                .into(),
        ),
        quantity => {
            let method = Some(wanted.regrid.method);
            quantity.treatment("it", method, false, "the method ").note
        }
    }
}
