//! One rank's bridge: it starts its task, waits for it, and says how that ended.

use std::{
    fmt::Display,
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Child, ExitCode, ExitStatus},
    time::{Duration, Instant},
};

use couplet::{
    Error, Result,
    experiment::Experiment,
    interop::TaskTimes,
    interop::mpi::{
        Library,
        bridge::{self, Listener, Notice, Receipt},
    },
    launch::{self, command::task_environment},
    observe::{Observer, Stage},
};
use crossbeam::channel::{Receiver, select, unbounded};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use signal_hook::consts::{SIGCHLD, SIGUSR1};

use super::{BEFORE_KILL, BEFORE_TERM, ListedTask, RETICENCE, sweeper::Sweeper, tasks};
use crate::{
    catalog,
    launcher::{self, Ending, spawn},
    run::{conclude, record::RunRecord, recorder::Recorder},
};

/// Between two looks at the run for its record. The other ranks only look for its failure.
const RECORDING_TICK: Duration = Duration::from_millis(50);
const TICK: Duration = Duration::from_millis(500);

const LEFT_IN_MPI: &str = "finished, but exited without ending MPI, which ends the whole job. A model \
    that starts MPI must call MPI_Finalize. Any other must not leave by `_exit`, as a process of \
    Python's multiprocessing does";
/// For the record, when the first rank knows no more than that the job was ended.
const ENDED_BY_LAUNCHER: &str = "the job's launcher ended it, as it does when a rank has failed or it \
    is told to stop. The job's output has the cause";

struct Bridge<'a> {
    experiment: &'a Experiment,
    file: &'a Path,
    task: ListedTask<'a>,
    /// Whether it is the job's rank 0, which speaks for the whole run.
    is_first: bool,
    began: Instant,
    /// This host's run, once the task has a seat in it.
    run: Option<HostRun>,
    /// The signal with which the launcher is ending the job.
    stopped_by: Option<i32>,
    /// The cause of the failure, once this bridge has printed it.
    told_cause: Option<String>,
    /// Whether the task has begun to use MPI, and has not come to its end.
    is_in_mpi: bool,
    /// When the bridge first saw that the run had failed or stopped, and when it then sent SIGTERM.
    failed_at: Option<Instant>,
    terminated_at: Option<Instant>,
}

struct HostRun {
    name: String,
    observer: Observer,
    recorder: Option<Recorder>,
    _sweeper: Option<Sweeper>,
}

pub fn serve(mut experiment: Experiment, file: &Path, job_rank: usize) -> Result<ExitCode> {
    let is_first = job_rank == 0;
    let catalog = is_first.then(|| catalog::RunRecording::prepare(file, &mut experiment));
    let catalog = catalog.transpose()?;
    let mention_former_files = is_first.then(|| crate::component::watch_former_files(&experiment));
    let mut bridge = Bridge {
        experiment: &experiment,
        file,
        task: (tasks(&experiment).nth(job_rank)).expect("the job has a rank for each task"),
        is_first,
        began: Instant::now(),
        run: None,
        stopped_by: None,
        told_cause: None,
        is_in_mpi: false,
        failed_at: None,
        terminated_at: None,
    };
    if is_first {
        RunRecord::remove(&experiment);
    }
    let (signals, handle) = launcher::listen()?;
    (handle.add_signal(SIGUSR1)).map_err(|cause| Error::io("listen for signals", cause))?;
    let listener = Listener::new()?;
    let child = bridge.start_task(listener.name())?;
    let (sender, notices) = unbounded();
    std::thread::spawn(move || listener.notices().try_for_each(|it| sender.send(it)));
    let status = bridge.attend(child, &signals, &notices)?;
    let ending = bridge.judge(status, &signals);
    mention_former_files.into_iter().for_each(|tell| tell());
    if let Ending::Failed(_) = ending {
        let _ = launch::clean();
    }
    let recorded = bridge
        .run
        .as_mut()
        .and_then(|run| Some((run.recorder.take()?, &run.observer)));
    let status = match (recorded, ending) {
        (Some((mut recorder, observer)), ending) => {
            if let Ending::Failed(_) = ending {
                recorder.fail(bridge.told_cause.unwrap_or(ENDED_BY_LAUNCHER.into()));
            }
            conclude(&experiment, recorder, observer.budgets()?, ending)?
        }
        (None, Ending::Failed(status)) => status,
        (None, Ending::Finished | Ending::Stopped) => ExitCode::SUCCESS,
    };
    // The files of a run that `couplet bench` times are about to go.
    let is_real = std::env::var_os(TaskTimes::VARIABLE).is_none();
    if let Some(catalog) = catalog.filter(|_| status == ExitCode::SUCCESS && is_real) {
        catalog.record();
    }
    Ok(status)
}

impl Bridge<'_> {
    /// The task keeps the launcher's variables, descriptors and process group, and so is the rank.
    fn start_task(&self, socket: &str) -> Result<Child> {
        let (experiment, ListedTask { section, rank }) = (self.experiment, self.task);
        let absolute = |path: &Path| {
            std::path::absolute(path)
                .map_err(|cause| Error::io(format_args!("find {}", path.display()), cause))
        };
        let run = experiment.run.name.as_deref().unwrap_or_default();
        let variables =
            task_environment(experiment, &absolute(self.file)?, run, section, Some(rank));
        let (name, log) = (self.task.name(), self.task.log(experiment));
        let mut command = spawn::command(experiment, section, &name, variables, Some(&log))?;
        command.env(bridge::VARIABLE, socket);
        // A task in Python has no other way to the shim that was installed with this command.
        let shim = Library::path()?;
        if shim.components().count() > 1 && !section.env.contains_key(Library::VARIABLE) {
            command.env(Library::VARIABLE, absolute(&shim)?);
        }
        #[expect(unsafe_code, reason = "both must hold before the program starts")]
        // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(|| {
                // Launchers pass the request to stop on to the whole group, and it is meant for the bridge.
                libc::signal(SIGUSR1, libc::SIG_IGN);
                Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
            });
        }
        spawn::start(&mut command, &name)
    }

    /// Serves notices and signals until the task's process has ended.
    fn attend(
        &mut self,
        mut child: Child,
        signals: &Receiver<i32>,
        notices: &Receiver<(Notice, Receipt)>,
    ) -> Result<ExitStatus> {
        let tick = if self.is_first { RECORDING_TICK } else { TICK };
        let lost = |cause: io::Error| Error::io("wait for the task", cause);
        loop {
            if let Some(status) = child.try_wait().map_err(lost)? {
                return Ok(status);
            }
            select! {
                recv(notices) -> notice => match notice {
                    Ok((Notice::Seated(run), _receipt)) => self.open_run(run)?,
                    Ok((Notice::Failed(cause), _receipt)) => self.tell_cause(cause, self.culprit()),
                    Ok((Notice::UsesMpi(is_used), _receipt)) => self.is_in_mpi = is_used,
                    Err(_) => std::thread::sleep(tick),
                },
                recv(signals) -> signal => match signal {
                    Ok(SIGCHLD) | Err(_) => {}
                    Ok(SIGUSR1) => self.request_stop(),
                    Ok(signal) => {
                        self.stopped_by = Some(signal);
                        let _ = kill_process(Pid::from_child(&child), Signal::TERM);
                    }
                },
                default(tick) => {}
            }
            if let Some(recorder) = self.run.as_mut().and_then(|run| run.recorder.as_mut()) {
                recorder.tick(false);
            }
            self.end_straggler(&mut child);
        }
    }

    /// Ends a task that outlasts its run.
    fn end_straggler(&mut self, child: &mut Child) {
        let Some(observer) = self.run.as_ref().map(|run| &run.observer) else {
            return;
        };
        let Some(failure) = launch::command::failure(observer) else {
            return;
        };
        let is_stop = observer.stopped_on_request();
        let patience = if is_stop {
            bridge::GRACE_AFTER_STOP + BEFORE_TERM
        } else {
            BEFORE_TERM
        };
        let patience = patience + Duration::from_secs((!self.is_first).into());
        match self.terminated_at {
            None if self.failed_at.get_or_insert_with(Instant::now).elapsed() >= patience => {
                if !is_stop && self.stopped_by.is_none() {
                    self.tell_cause(failure, self.culprit());
                }
                self.terminated_at = Some(Instant::now());
                let _ = kill_process(Pid::from_child(child), Signal::TERM);
            }
            Some(at) if at.elapsed() >= BEFORE_KILL => drop(child.kill()),
            _ => {}
        }
    }

    /// A later run of the same process is the program's own business.
    fn open_run(&mut self, name: String) -> Result<()> {
        if self.run.is_none() {
            let recorder = || Recorder::new(self.experiment, self.file, &name, self.began);
            self.run = Some(HostRun {
                observer: Observer::open(&name)?,
                recorder: self.is_first.then(recorder).transpose()?,
                _sweeper: Sweeper::start(&name),
                name,
            });
        }
        Ok(())
    }

    fn request_stop(&self) {
        match &self.run {
            _ if !self.is_first => {}
            Some(run) => launcher::tell_of_stop(launch::stop(&run.name)),
            None => launcher::tell_of_stop(Err(Error::invalid("the run has not started"))),
        }
    }

    /// The log of the task that this host's run blames for its failure.
    fn culprit(&self) -> Option<PathBuf> {
        let name = launch::command::culprit(&self.run.as_ref()?.observer)?;
        let task = tasks(self.experiment).find(|task| task.name() == name)?;
        Some(task.log(self.experiment))
    }

    fn tell_cause(&mut self, cause: impl Display, culprit: Option<PathBuf>) {
        if self.told_cause.is_none() {
            self.told_cause = Some(cause.to_string());
            launcher::tell_failure(cause, culprit.as_deref());
            crate::component::mention_partial_files(self.experiment);
        }
    }

    /// Tells the cause of a failure, unless another rank will.
    fn judge(&mut self, status: ExitStatus, signals: &Receiver<i32>) -> Ending {
        let observer = self.run.as_ref().map(|run| &run.observer);
        let is_stop = observer.is_some_and(Observer::stopped_on_request);
        // A stop makes the task's calls fail, so any status is in order then, but no crash.
        let was_asked_to_end = self.terminated_at.is_some() || self.stopped_by.is_some();
        if is_stop && (status.signal().is_none() || was_asked_to_end) {
            return Ending::Stopped;
        }
        let snapshot = observer.and_then(|observer| observer.snapshot().ok());
        let stage = (snapshot.iter().flat_map(|it| &it.components))
            .find(|component| component.name == self.task.section.name)
            .and_then(|component| component.tasks.get(self.task.rank))
            .map_or(Stage::Absent, |task| task.stage);
        let fate = launch::command::fate(stage, launcher::mishap(status).as_deref());
        let Some(fate) = fate.or(self.is_in_mpi.then(|| LEFT_IN_MPI.into())) else {
            return Ending::Finished;
        };
        // A task that leaves because the run has failed is not the cause, and one that the launcher
        // has killed is not either. The launcher's signal may reach the task before it does the bridge.
        let (failure, culprit) = (
            snapshot.and_then(|it| it.failure).filter(|_| !is_stop),
            self.culprit(),
        );
        let is_culprit = failure.is_none() || culprit == Some(self.task.log(self.experiment));
        let patience = if is_culprit {
            RECORDING_TICK
        } else {
            RETICENCE
        };
        let deadline = Instant::now() + patience;
        while self.stopped_by.is_none()
            && self.told_cause.is_none()
            && let Ok(signal) = signals.recv_deadline(deadline)
        {
            self.stopped_by = Some(signal).filter(|signal| ![SIGCHLD, SIGUSR1].contains(signal));
        }
        if let Some(signal) = self.stopped_by {
            return Ending::Failed(ExitCode::from(128 + signal as u8));
        }
        match failure {
            Some(failure) if !is_culprit || status.code().is_some() => {
                self.tell_cause(failure, culprit);
            }
            _ => {
                let cause = format!("{} {fate}", self.task.name());
                self.tell_cause(cause, Some(self.task.log(self.experiment)));
            }
        }
        Ending::Failed(ExitCode::FAILURE)
    }
}
