//! Counting tasks through the stages of a run. The last to reach a stage does that stage's work.

use std::sync::atomic::{
    AtomicU32,
    Ordering::{AcqRel, Acquire, Release},
};

use shm_layout::{barrier, stage};

use super::{
    Index, Run,
    budget::{self, Budget},
    index::publish_plan,
};
use crate::{checkpoint, error::Result, plan::Declarations, shm::Signal};

/// Moves a task on from [`stage::JOINED`] or [`stage::ASKING`].
pub(crate) fn arrive(run: &Run, seat: usize, stage: u32) {
    let segment = &run.segment;
    if segment.seats[seat].stage.swap(stage, AcqRel) == stage::JOINED {
        segment.progress.arrived.fetch_add(1, AcqRel);
    }
}

/// Notes that a task's declarations are posted. With the last, this makes the plan.
pub(crate) fn count_posted(run: &Run, seat: usize) -> Result<()> {
    let progress = &run.segment.progress;
    arrive(run, seat, stage::POSTED);
    if is_last(run, &progress.posted) {
        publish_plan(run).map_err(|error| run.fail(error, None).error)?;
        Signal::from(&progress.barriers).advance(barrier::PLANNED, &progress.bell);
    }
    Ok(())
}

/// Notes that a task is ready. With the last, the run starts.
pub(crate) fn count_ready(run: &Run, seat: usize) {
    let progress = &run.segment.progress;
    run.segment.seats[seat].stage.store(stage::READY, Release);
    if is_last(run, &progress.ready) {
        Signal::from(&progress.barriers).advance(barrier::STARTED, &progress.bell);
    }
}

/// Notes that a task has handed in its accounts and finished. With the last, this sums the budgets.
pub(crate) fn count_finished(run: &Run, seat: usize) -> Result<Vec<Budget>> {
    let (segment, progress) = (&run.segment, &run.segment.progress);
    let mut budgets = Vec::new();
    if is_last(run, &progress.finished)
        && let index @ Index { leads: true, .. } = segment.read(progress.plan.load(Acquire))?
    {
        let seats = segment.seats[..run.seats()].iter();
        let accounts = seats.map(|seat| Ok(segment.fetch(&seat.accounts)?.unwrap_or_default()));
        budgets = budget::settle(run, &index, &accounts.collect::<Result<Vec<_>>>()?)?;
        let Declarations { terms, .. } =
            segment.read(segment.seats[seat].declarations.load(Acquire))?;
        if let Some(dir) = &terms.checkpoint_dir {
            checkpoint::discard_unfinished(dir, &terms)?;
        }
    }
    segment.seats[seat].stage.store(stage::FINISHED, Release);
    Ok(budgets)
}

/// Counts this task, and returns whether that completes the count.
fn is_last(run: &Run, count: &AtomicU32) -> bool {
    let counted = count.fetch_add(1, AcqRel) as usize + 1;
    run.tasks() == Some(counted)
}
