//! `couplet run`

pub mod balance;
pub mod figures;
mod parent;
pub mod record;
pub mod recorder;
pub mod summary;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use couplet::{
    Budget, ErrorKind, Result,
    experiment::Experiment,
    launch::{Purpose, Supervisor},
};
use parent::Parent;
use recorder::Recorder;

use crate::{
    catalog,
    launcher::{self, Ending},
};

/// Starts every task of an experiment, and stops them all if one fails.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  couplet run observed.toml")]
pub struct Args {
    /// The experiment file
    #[arg(value_name = "EXPERIMENT.toml")]
    file: PathBuf,
    /// For `couplet.launch` in Python
    #[arg(long, hide = true)]
    embedded: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    run_for(
        &args.file,
        args.embedded.then(Parent::on_stdin).transpose()?,
    )
}

/// Runs an experiment to its end, and tells the user how that went.
pub fn run_file(file: &Path) -> Result<ExitCode> {
    run_for(file, None)
}

fn run_for(file: &Path, mut parent: Option<Parent>) -> Result<ExitCode> {
    let mut experiment = Experiment::read(file)?;
    let catalog = catalog::RunRecording::prepare(file, &mut experiment)?;
    let logs = experiment.run.logs.clone().unwrap_or_default();
    let supervisor = Supervisor::new(&experiment, file, &logs, Purpose::Run)?;
    let name = experiment.run.name.as_deref().unwrap_or_default();
    let announce = || parent.iter_mut().for_each(|parent| parent.announce(name));
    let status = supervise(file, &experiment, &supervisor, announce)?;
    if let (Some(parent), Some((error, _))) = (&mut parent, supervisor.failure())
        && error.kind() == ErrorKind::Stopped
    {
        parent.say("stopped");
    }
    drop(supervisor);
    if status == ExitCode::SUCCESS {
        catalog.record();
    }
    Ok(status)
}

/// Launches an experiment's components in a run that exists. `under_way` is called once the
/// launcher listens for signals.
fn supervise(
    file: &Path,
    experiment: &Experiment,
    supervisor: &Supervisor,
    under_way: impl FnOnce(),
) -> Result<ExitCode> {
    let name = experiment.run.name.as_deref().unwrap_or_default();
    record::RunRecord::remove(experiment);
    let mut recorder = Recorder::new(experiment, file, name, Instant::now())?;
    let mut under_way = Some(under_way);
    let watch = |failed| {
        under_way.take().into_iter().for_each(|call| call());
        recorder.tick(failed);
    };
    let mention_former_files = crate::component::watch_former_files(experiment);
    let ending = launcher::launch_watched(experiment, supervisor, Purpose::Run, watch)?;
    mention_former_files();
    if let Ending::Failed(_) = ending {
        launcher::report(supervisor);
        crate::component::mention_partial_files(experiment);
    }
    conclude(experiment, recorder, supervisor.budgets()?, ending)
}

/// Writes the record of a run that has ended, and unless it failed prints its budgets and summary.
pub fn conclude(
    experiment: &Experiment,
    recorder: Recorder,
    budgets: Vec<Budget>,
    ending: Ending,
) -> Result<ExitCode> {
    let logs = experiment.run.logs.clone().unwrap_or_default();
    let mut record = recorder.finish(&budgets);
    let stop = record
        .failure
        .take_if(|_| matches!(ending, Ending::Stopped));
    // The run's results are whole without its record.
    let saved = record.write(&logs).inspect_err(|error| {
        crate::tell(format_args!("warning: the run leaves no record: {error}"));
    });
    if let Ending::Failed(status) = ending {
        return Ok(status);
    }
    for budget in budgets {
        crate::show(budget)?;
    }
    let tasks: usize = record.components.iter().map(|it| it.tasks.len()).sum();
    let (name, took, logs) = (&record.run, record.seconds, logs.display());
    let ended = stop.map_or(format!("{name} finished"), |stop| {
        format!("{stop}\n{name} stopped")
    });
    crate::tell(format_args!(
        "\n{ended} in {took:.1} s; tasks: {tasks}; logs: {logs}\n{}",
        summary::text(&record)
    ));
    if saved.is_ok() {
        crate::tell(format_args!(
            "For a timeline and maps: couplet report {logs}"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
