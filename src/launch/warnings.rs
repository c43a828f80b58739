//! What a launcher should tell its user about a run that goes on nonetheless.

use std::sync::atomic::Ordering::Acquire;

use indexmap::IndexSet;

use shm_layout::stage;

use super::{Purpose, Supervisor};
use crate::{
    error::Result,
    plan::Declarations,
    run::{Index, Run},
};

/// Hands out each of a run's warnings once.
pub struct Warnings<'a> {
    run: &'a Run,
    purpose: Purpose,
    has_told_of_tasks: bool,
    has_told_of_plan: bool,
    has_told_of_checkpoints: bool,
}

impl<'a> Warnings<'a> {
    /// For the run of this supervisor.
    pub fn new(supervisor: &'a Supervisor, purpose: Purpose) -> Self {
        Self {
            run: &supervisor.run,
            purpose,
            has_told_of_tasks: false,
            has_told_of_plan: false,
            has_told_of_checkpoints: false,
        }
    }

    /// Those that have come up since the last call.
    pub fn take_new(&mut self) -> Vec<String> {
        let (mut warnings, segment) = (Vec::new(), &self.run.segment);
        // A check's summary has these. The tasks report shared memory that is damaged.
        if self.purpose == Purpose::Run {
            if !self.has_told_of_tasks && self.run.behind(stage::POSTED).is_empty() {
                self.has_told_of_tasks = true;
                warnings.extend(of_tasks(self.run).unwrap_or_default());
            }
            if !self.has_told_of_plan
                && let Ok(Some(index)) = segment.fetch::<Index>(&segment.progress.plan)
            {
                self.has_told_of_plan = true;
                warnings.extend(index.warnings);
            }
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

/// The tasks' own warnings. Every task must have posted its declarations.
fn of_tasks(run: &Run) -> Result<IndexSet<String>> {
    let mut warnings = IndexSet::new();
    for seat in &run.segment.seats[..run.seats()] {
        let task: Declarations = run.segment.read(seat.declarations.load(Acquire))?;
        warnings.extend(task.warnings);
    }
    Ok(warnings)
}
