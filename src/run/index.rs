//! The plan in shared memory: made from the tasks' declarations, stored as records, and read back.

use std::sync::atomic::Ordering::Acquire;

use serde::{Deserialize, Serialize};

use super::Run;
use crate::{
    checkpoint,
    error::{Error, ErrorKind, Result},
    grid::Grid,
    plan::{Configuration, Cpus, Declarations, Grids, Plan},
    show,
};

/// Where the pieces of the plan lie in the data file, so that a task reads only those it needs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Index {
    pub arena: std::ops::Range<u64>,
    pub fields: Vec<u64>,
    pub budgets: Vec<u64>,
    /// By seat.
    pub tasks: Vec<u64>,
    /// By seat: where its wait list lies in the arena.
    pub awaited: Vec<u64>,
    /// By seat: where the stopwatches of its waits lie in the arena.
    pub waits: Vec<u64>,
    /// Only for a run that takes checkpoints.
    pub configuration: Option<u64>,
    /// Whether this host sums the budgets and tidies the checkpoints. Of several, the first does.
    pub leads: bool,
    /// Whether every task has a core to spin on.
    pub spin: bool,
    pub cores_per_task: usize,
}

/// Indices come from shared memory, so they are not trusted.
pub(crate) fn item<T>(items: &[T], index: usize) -> Result<&T> {
    let damaged = || Error::new(ErrorKind::Memory, "the run's plan is damaged");
    items.get(index).ok_or_else(damaged)
}

/// The grid with this key, read from the run unless it is among `grids`.
pub(crate) fn read_grid(run: &Run, grids: &mut Grids, key: u64) -> Result<Grid> {
    if let Some(grid) = grids.get(&key) {
        return Ok(grid.clone());
    }
    let lacking = || Error::new(ErrorKind::Memory, "the run's shared memory lacks a grid");
    let grid: Grid = run.segment.grid(key)?.ok_or_else(lacking)?;
    grids.insert(key, grid.clone());
    Ok(grid)
}

/// The plan, and what it was made from. Every task must have posted.
pub(crate) fn make_plan(run: &Run) -> Result<(Plan, Vec<Declarations>, Grids)> {
    let seats = &run.segment.seats[..run.seats()];
    let tasks = seats
        .iter()
        .map(|seat| run.segment.read(seat.declarations.load(Acquire)));
    let mut tasks: Vec<Declarations> = tasks.collect::<Result<_>>()?;
    let mut grids = Grids::new();
    for task in &tasks {
        let produced = task.produces.iter().map(|field| field.grid);
        for key in produced.chain(task.consumes.iter().map(|field| field.grid)) {
            read_grid(run, &mut grids, key)?;
        }
    }
    let mut plan = Plan::new(&tasks, &grids)?;
    if let Some(restart) = &tasks[0].terms.restart {
        let saved = checkpoint::Manifest::read(restart)?;
        if saved
            .configuration
            .date_consumers(saved.time, &plan, &mut tasks, &grids)
        {
            plan = Plan::new(&tasks, &grids)?;
        }
    }
    Ok((plan, tasks, grids))
}

pub(super) fn publish_plan(run: &Run) -> Result<()> {
    let (plan, tasks, grids) = make_plan(run)?;
    let (segment, terms) = (&run.segment, &tasks[0].terms);
    let configuration = || Configuration::new(&plan, &tasks, &grids);
    if let Some(restart) = &terms.restart {
        checkpoint::Manifest::read(restart)?.verify(restart, &configuration())?;
    }
    if let Some(dir) = &terms.checkpoint_dir {
        checkpoint::check_writable(dir)?;
    }
    // The slots of another host's tasks have no pages, until a bridge reserves those that it fills.
    let elsewhere = plan
        .tasks
        .iter()
        .zip(&tasks)
        .filter(|(_, task)| task.elsewhere);
    let unused: u64 = elsewhere
        .map(|(task, _)| task.slots.end - task.slots.start)
        .sum();
    let mapped = plan.arena_bytes + plan.spare_bytes;
    let start = segment.allot_arena(mapped, plan.arena_bytes - unused)?;
    if run
        .charter
        .supervision
        .as_ref()
        .is_some_and(|supervision| supervision.only_check)
    {
        return Err(Error::new(
            ErrorKind::Stopped,
            "the run is only being checked",
        ));
    }
    let leads = !tasks[0].elsewhere;
    if let Some(dir) = terms.checkpoint_dir.as_ref().filter(|_| leads) {
        checkpoint::prepare(dir, terms)?;
    }
    segment.reserve(start..start + plan.control_bytes)?;
    let cores = Cpus::shared_by(&tasks);
    let near = tasks.iter().filter(|task| !task.cpus.allowed.is_empty());
    let bridge = tasks.iter().any(|task| task.elsewhere);
    let processes = (near.count() + usize::from(bridge)).max(1);
    let index = Index {
        arena: start..start + mapped,
        fields: plan
            .fields
            .iter()
            .map(|field| segment.append(field))
            .collect::<Result<_>>()?,
        budgets: plan
            .budgets
            .iter()
            .map(|budget| segment.append(budget))
            .collect::<Result<_>>()?,
        tasks: plan
            .tasks
            .iter()
            .map(|task| segment.append(task))
            .collect::<Result<_>>()?,
        awaited: plan.tasks.iter().map(|task| task.awaited).collect(),
        waits: plan.tasks.iter().map(|task| task.waits).collect(),
        configuration: (terms.checkpoint_dir.as_ref())
            .map(|_| segment.append(&configuration()))
            .transpose()?,
        leads,
        spin: processes <= cores,
        cores_per_task: (cores / processes).max(1),
    };
    let (fields, memory) = (plan.fields.len(), show::bytes(plan.arena_bytes));
    tracing::info!(
        "planned {fields} fields for {} tasks on {cores} cores, in {memory}",
        tasks.len()
    );
    segment.post(&segment.progress.plan, &index)
}
