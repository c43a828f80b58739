//! The handle of one task: what it knows of its run, its start, and the calls that concern no one field.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    Offer, Setup,
    all_gather::Inbox,
    discovery::Discovery,
    registration,
    scatter::Scatters,
    setup::Membership,
    task::{Phase, Task},
};
use crate::{
    error::{Result, refuse},
    experiment::{ComponentSection, Kind},
    plan::{Configured, Declarations},
    port::Patience,
    run::{own_cpus, shared::SharedValues, stopwatch},
    shm,
    time::Origin,
};

/// One task of a component: it declares its fields, starts, exchanges, and finishes.
///
/// It and its handles stay on the thread that made them. Dropping it without [`finish`](Self::finish)
/// fails the run, so that nobody takes a model that gave up for one that reached its end.
pub struct Component {
    pub(super) task: Rc<Task>,
    tasks: usize,
    pub(super) section: Option<ComponentSection>,
    pub(super) declarations: Declarations,
    shared: SharedValues,
    pub(super) scatters: Scatters,
    discovery: Discovery,
    inbox: Inbox,
}

impl Component {
    /// Joins the run that the environment describes, as `couplet run` sets it. [`Setup`] has the
    /// other ways.
    pub fn join(name: &str) -> Result<Self> {
        Setup::new(name).join()
    }

    pub(super) fn new(task: Task, member: Membership, section: Option<ComponentSection>) -> Self {
        let configured = section.as_ref().map(|section| Configured {
            produced: section.produce.keys().cloned().collect(),
            consumed: section.consume.keys().cloned().collect(),
        });
        let declarations = Declarations {
            component: member.component,
            rank: member.rank,
            terms: task.settings.terms.clone(),
            cpus: own_cpus(),
            spare_limit: crate::shm::spare_limit(),
            is_output: section
                .as_ref()
                .is_some_and(|it| matches!(it.kind, Kind::Archive | Kind::Analysis)),
            stateless: task.settings.stateless,
            configured: configured.unwrap_or_default(),
            ..Declarations::default()
        };
        Self {
            task: Rc::new(task),
            tasks: member.tasks,
            section,
            declarations,
            shared: SharedValues::default(),
            scatters: Scatters::default(),
            discovery: Discovery::default(),
            inbox: Inbox::default(),
        }
    }

    /// The component's name.
    pub fn name(&self) -> &str {
        &self.declarations.component
    }

    /// This task's rank in the component, from 0.
    pub fn rank(&self) -> usize {
        self.declarations.rank
    }

    /// The number of tasks in the component.
    pub fn tasks(&self) -> usize {
        self.tasks
    }

    /// A new MPI communicator of the component's tasks, in the order of their ranks, as its Fortran
    /// handle. A model that uses MPI takes it in place of `MPI_COMM_WORLD`, which under
    /// `couplet bridge` holds every component. All its tasks call this, after `MPI_Init`.
    pub fn mpi_comm(&self) -> Result<i32> {
        crate::mpi::component_communicator(self.rank(), self.tasks)
            .map_err(|error| error.context(format_args!("{} has no `mpi_comm`", self.task.name)))
    }

    /// The time of the first step: 0, or that of the checkpoint that the run continues from.
    pub fn start_time(&self) -> f64 {
        self.task.settings.start_time
    }

    /// The run's `duration`, if it has one.
    pub fn end_time(&self) -> Option<f64> {
        self.task.settings.terms.end
    }

    /// The date of time 0 and its calendar, if the run has a `start`.
    pub fn origin(&self) -> Option<Origin> {
        self.task.settings.terms.origin
    }

    /// Adds a fault of the model's own, such as a bad input file, to those that [`start`](Self::start)
    /// reports to every task.
    pub fn fault(&mut self, fault: impl Display) {
        self.declarations.faults.push(fault.to_string());
    }

    /// Has [`Self::start`] fail if another task of this component gives another `value` for `what`,
    /// such as the checksum of a file that each of them reads.
    pub fn agree(&mut self, what: &str, value: &str) {
        self.declarations.agreed.insert(what.into(), value.into());
    }

    /// Has the run's messages show model times as stamps without a unit, of which `first` is time 0.
    pub(crate) fn use_time_stamps(&mut self, first: f64) -> Result<()> {
        let segment = &self.task.run.segment;
        segment.post(&segment.progress.first_stamp, &first)
    }

    /// Gives `message` to all tasks of the components `among`, and returns all of theirs: by
    /// component in the order given, then by rank. It is for the few bytes that tasks must know of
    /// each other to make their declarations.
    ///
    /// All of those tasks make the same calls in the same order, before [`discover`](Self::discover)
    /// and [`start`](Self::start). If one goes on without, the run fails.
    pub fn all_gather(&mut self, among: &[&str], message: &[u8]) -> Result<Vec<Vec<u8>>> {
        let (task, own) = (&self.task, &self.declarations.component);
        task.expect(Phase::Declaring)?;
        self.inbox.all_gather(task, own, among, message)
    }

    /// How another component produces a field, for a task that takes fields as they come. It waits
    /// until the other tasks have called [`start`](Self::start), or this. If all that are left ask for
    /// fields that are not there, models are told so first, then analyses, then archives, each
    /// kind in the order of the names.
    pub fn discover(&mut self, field: &str, source: Option<&str>) -> Result<Option<Offer>> {
        self.task.expect(Phase::Declaring)?;
        registration::meet_job(&self.task)?;
        let found = (self.discovery).find(&self.task, &mut self.shared, field, source);
        // A host's first task passes on what it has just read.
        self.task.poll_network();
        found
    }

    /// Waits until every task of the run has made its declarations and is ready. If anything is wrong
    /// with them, every task gets the same error, which lists all faults.
    pub fn start(&mut self) -> Result<()> {
        self.task.expect(Phase::Declaring)?;
        self.task.phase.set(Phase::Over);
        let shared = std::mem::take(&mut self.shared);
        registration::register(&self.task, &mut self.declarations, shared)
            .inspect_err(|_| self.task.announce_failure())?;
        (self.scatters, self.discovery, self.inbox) = Default::default();
        (self.declarations.produces, self.declarations.consumes) = Default::default();
        shm::return_free_memory();
        stopwatch::start(self.task.own_seat(), self.start_time());
        self.task.phase.set(Phase::Running);
        tracing::info!("{} started", self.task.name);
        Ok(())
    }

    /// Waits until one of the `try_` calls that have returned [`WouldBlock`](crate::Status::WouldBlock)
    /// since the last wait is worth trying again. With none, it returns at once.
    pub fn wait(&mut self) -> Result<()> {
        let task = &self.task;
        task.expect(Phase::Running)?;
        let mut stalls = Vec::from_iter(
            task.outlets
                .borrow()
                .iter()
                .filter_map(|port| port.stall.take()),
        );
        stalls.extend(
            task.inlets
                .borrow()
                .iter()
                .filter_map(|port| port.stall.take()),
        );
        if stalls.is_empty() {
            return Ok(());
        }
        let _timed = task.time_call(stalls[0].label.verb(), &stalls[0].label.field);
        let waited = task.wait(&stalls, &mut None);
        waited.map_err(|(error, stall)| task.explain(&stall.label, stall.time, error))
    }

    /// Fails if the run has failed or was stopped, which a task that never waits does not hear of
    /// otherwise. If the task's [`interrupt`](Setup::interrupt) is wanted, this stops the run.
    pub fn poll(&mut self) -> Result<()> {
        let task = &self.task;
        if !task.forks.in_child() {
            task.poll_network();
        }
        match task.check_interrupt() {
            Err(error) => Err(task.give_up(error)),
            Ok(()) => task.run.failure().map_or(Ok(()), |first| Err(first.error)),
        }
    }

    /// The folder in which to save the model's own state, if `checkpoint_every` has a checkpoint fall
    /// at `time`. Ask before the calls at `time`, and once more at the end time.
    pub fn checkpoint_due(&mut self, time: f64) -> Result<Option<PathBuf>> {
        self.checkpointing(time, |task| {
            let (due, before) = match &mut *task.checkpoints.borrow_mut() {
                Some(checkpoints) if time.is_finite() => {
                    (checkpoints.due(time)?, checkpoints.before(time))
                }
                _ => return Ok(None),
            };
            // A task with no field makes no other call.
            task.attend(before, Patience::Try).map(|()| due)
        })
    }

    /// Saves this task's part of a checkpoint at `time`, after all its calls before that time and
    /// before any at it. It does not wait for the other tasks, all of which must do the same.
    ///
    /// The checkpoints of `checkpoint_every` need no call.
    pub fn checkpoint(&mut self, time: f64) -> Result<()> {
        self.checkpointing(time, |task| {
            task.skip_to(time);
            let time = match &mut *task.checkpoints.borrow_mut() {
                Some(checkpoints) => checkpoints.request(task, time)?,
                None => refuse!("the run has neither `checkpoint_every` nor a `checkpoint_dir`"),
            };
            task.attend(time, Patience::Wait)
        })
    }

    /// Has `save` called for each checkpoint, once all of the task's calls before its time are made.
    /// This is for a started task that serves whichever field is ready, and so has no moment to ask.
    pub(crate) fn on_checkpoint(&mut self, save: super::checkpoints::SaveState) {
        if let Some(checkpoints) = &mut *self.task.checkpoints.borrow_mut() {
            checkpoints.save_state = Some(save);
        }
    }

    fn checkpointing<T>(&self, time: f64, attempt: impl FnOnce(&Task) -> Result<T>) -> Result<T> {
        let task = &self.task;
        task.expect(Phase::Running)
            .and_then(|()| attempt(task))
            .map_err(|error| {
                let time = crate::show::seconds(time);
                task.remember(error.context(format_args!(
                    "{} cannot checkpoint at t = {time}",
                    task.name
                )))
            })
    }

    /// When the task's consumer of this name first has data, in a run that has started.
    pub(crate) fn first_time_with_data(&self, name: &str) -> Option<f64> {
        let inlets = self.task.inlets.borrow();
        let member = format!("{name}[");
        let demand = (inlets.iter().find(|port| port.label.field == name))
            .or_else(|| inlets.iter().find(|it| it.label.field.starts_with(&member)))?
            .lease()?
            .demand;
        Some(demand.gets.time(demand.first_with_data()))
    }

    /// The folder of the checkpoint that the run continues from, with the state that models saved.
    pub fn restart_dir(&self) -> Option<&Path> {
        self.task.settings.terms.restart.as_deref()
    }
}
