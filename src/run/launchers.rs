//! What launchers tell a task through its environment.

use crate::error::{Error, Result};

pub(crate) const RUN: &str = "COUPLET_RUN";
pub(crate) const COMPONENTS: &str = "COUPLET_COMPONENTS";
pub(crate) const COMPONENT: &str = "COUPLET_COMPONENT";
pub(crate) const RANK: &str = "COUPLET_RANK";
pub(crate) const TASKS: &str = "COUPLET_TASKS";
pub(crate) const EXPERIMENT: &str = "COUPLET_EXPERIMENT";
pub(crate) const FIRST_TASK: &str = "COUPLET_FIRST_TASK";
pub(crate) const MODEL_TASKS: &str = "COUPLET_MODEL_TASKS";
/// Set by a supervisor alone.
pub(crate) const TOKEN: &str = "COUPLET_TOKEN";

/// A variable that is set and not empty.
pub(crate) fn text(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(crate) fn number(name: &str) -> Result<Option<usize>> {
    let parse = |value: String| {
        let wrong = |_| Error::invalid(format!("{name} must be a whole number, not {value:?}"));
        value.trim().parse().map_err(wrong)
    };
    text(name).map(parse).transpose()
}

/// The rank and the number of tasks that `mpirun` or `srun` gave this program.
pub(crate) fn foreign_rank() -> Result<Option<(usize, usize)>> {
    let programs = text("OMPI_APP_CTX_NUM_PROCS").unwrap_or_default();
    Ok(world_rank()?.map(|(rank, size)| within_program(rank, &programs).unwrap_or((rank, size))))
}

/// A process's place among the tasks of all models of its run. Built-in components do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelTask {
    /// From 0: in the order of the experiment file, or else the world rank of `mpirun` or `srun`.
    pub id: usize,
    /// The number of tasks.
    pub count: usize,
    /// Whether `couplet run` started the process.
    pub supervised: bool,
}

/// This process's place. Without a launcher it is the only task.
pub fn model_task() -> Result<ModelTask> {
    let supervised = text(TOKEN).is_some();
    let (mut id, mut count) = world_rank()?.unwrap_or((0, 1));
    if supervised {
        id = number(FIRST_TASK)?.unwrap_or(0) + number(RANK)?.unwrap_or(id);
        count = number(MODEL_TASKS)?.unwrap_or(count);
    }
    Ok(ModelTask {
        id,
        count,
        supervised,
    })
}

/// The rank among all programs that `mpirun` or `srun` started together, and their number of tasks.
fn world_rank() -> Result<Option<(usize, usize)>> {
    // A batch script has SLURM_PROCID too, but only a step of `srun` has the step's size.
    let launchers = [
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ];
    for (rank, size) in launchers {
        if let (Some(rank), Some(size)) = (number(rank)?, number(size)?) {
            return Ok(Some((rank, size)));
        }
    }
    Ok(None)
}

/// Open MPI lists the sizes of the programs in `mpirun -n 2 a : -n 3 b`, whose ranks run on.
fn within_program(mut rank: usize, sizes: &str) -> Option<(usize, usize)> {
    for size in sizes.split_whitespace() {
        let size: usize = size.parse().ok()?;
        if rank < size {
            return Some((rank, size));
        }
        rank -= size;
    }
    None
}

/// Sends traces to stderr if `COUPLET_LOG` asks for them and the program has no subscriber.
pub(crate) fn start_tracing() -> Result<()> {
    let Some(level) = text("COUPLET_LOG") else {
        return Ok(());
    };
    let level: tracing::level_filters::LevelFilter = level.parse().map_err(|_| {
        let message =
            format!("COUPLET_LOG must be off, error, warn, info, debug or trace, not {level:?}");
        Error::invalid(message)
    })?;
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false);
    let _ = subscriber.with_writer(std::io::stderr).try_init();
    Ok(())
}
