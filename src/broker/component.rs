//! One task's membership of a run, from joining to finishing.

use std::{
    fmt::Display,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    rc::Rc,
};

use shm_layout::stage;

use super::{
    Consumer, Offer, Producer, Setup,
    all_gather::Inbox,
    discovery::Discovery,
    registration::{self, BarrierWait},
    scatter::Scatters,
    task::{Phase, Task},
};
use crate::{
    element::DType,
    error::{Error, Result, refuse},
    experiment::{ComponentSection, Consume, Kind, Produce, renaming_hint},
    flat::Packer,
    grid::{Grid, Tile},
    paths,
    plan::{Consumption, Declarations, MAX_FIELDS, Production, Since},
    port::{Label, Patience, Port},
    run::{
        budget::Budget,
        own_cpus,
        shared::{self, SharedValues},
        stages, stopwatch,
    },
    shm,
    show::notice,
    time::{self, Format, Lag, Origin, Period},
};

/// One task of a component: it declares its fields, starts, exchanges, and finishes.
///
/// It and its handles stay on the thread that made them. Dropping it without [`finish`](Self::finish)
/// fails the run, so that nobody takes a model that gave up for one that reached its end.
pub struct Component {
    task: Rc<Task>,
    tasks: usize,
    section: Option<ComponentSection>,
    declarations: Declarations,
    shared: SharedValues,
    scatters: Scatters,
    discovery: Discovery,
    inbox: Inbox,
}

impl Component {
    /// Joins the run that the environment describes, as `couplet run` sets it. [`Setup`] has the
    /// other ways.
    pub fn join(name: &str) -> Result<Self> {
        Setup::new(name).join()
    }

    pub(super) fn new(
        task: Task,
        component: String,
        [rank, tasks]: [usize; 2],
        section: Option<ComponentSection>,
    ) -> Self {
        let configured = section.as_ref().map(|section| {
            [
                section.produce.keys().cloned().collect(),
                section.consume.keys().cloned().collect(),
            ]
        });
        let declarations = Declarations {
            component,
            rank,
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
            tasks,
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

    /// Declares a field that this task sends. The experiment file's options override these. Faults in
    /// them come from [`start`](Self::start), together with those of all other tasks.
    pub fn produce(&mut self, name: &str, grid: &Grid, mut options: Produce) -> Result<Producer> {
        self.warn_of_built_in(name, &options.built_in_only());
        if let Some(configured) = self
            .section
            .as_ref()
            .and_then(|section| section.produce.get(name))
        {
            options.overlay(configured);
        }
        let (label, key) = self.admit(name, grid, true, options.timeout)?;
        let tile = options.tile.unwrap_or_else(|| Tile::whole(grid));
        // Fields share one copy of a list.
        let mut declared = self.declarations.produces.iter().rev().map(|it| &it.tile);
        let tile = declared
            .find(|known| **known == tile)
            .cloned()
            .unwrap_or(tile);
        let format = Format {
            dtype: options.dtype.unwrap_or(DType::F64),
            missing: options.missing.filter(|missing| !missing.is_nan()),
            fraction: options.fraction.unwrap_or(false),
        };
        let producer = Producer {
            task: self.task.clone(),
            port: Port::new(label),
            format,
            shape: tile.shape(grid),
            slot_shape: tile.packed_shape(grid),
        };
        self.task.outlets.borrow_mut().push(producer.port.clone());
        self.declarations.produces.push(Production {
            name: name.to_owned(),
            grid: key,
            tile,
            every: options.every,
            format,
            units: options.units,
            attributes: options.attributes.unwrap_or_default(),
            elastic: options.elastic.unwrap_or(false),
        });
        Ok(producer)
    }

    /// Declares a field that this task gets, on a grid of its own choice. Options and faults are
    /// treated as by [`produce`](Self::produce).
    pub fn consume(&mut self, name: &str, grid: &Grid, mut options: Consume) -> Result<Consumer> {
        self.warn_of_built_in(name, &options.built_in_only());
        if let Some(configured) = self
            .section
            .as_ref()
            .and_then(|section| section.consume.get(name))
        {
            options.overlay(configured);
        }
        let (label, key) = self.admit(name, grid, false, options.timeout)?;
        if options.method.is_some() && options.weights.is_some() {
            self.warn(name, format_args!("`method` does nothing beside `weights`"));
        }
        let weights = (self.store_weights(&options))
            .map_err(|error| error.context(format_args!("{name:?}")))?;
        let regrid = options.regrid();
        let tile = options.tile.unwrap_or_else(|| Tile::whole(grid));
        let (distinct, scatter) = self.scatters.of(&tile, grid);
        let consumer = Consumer {
            scatter,
            task: self.task.clone(),
            port: Port::new(label),
            shape: tile.shape(grid),
            dtype: options.dtype,
            missing: options.missing,
        };
        self.task.inlets.borrow_mut().push(consumer.port.clone());
        self.declarations.consumes.push(Consumption {
            name: name.to_owned(),
            grid: key,
            tile: distinct,
            every: options.every,
            lag: options.lag.unwrap_or(Lag::Seconds(0.0)),
            filter: options.time.unwrap_or_default(),
            field: options.field.unwrap_or_default(),
            source: options.source,
            units: options.units,
            slack: options.depth.unwrap_or(0),
            skip: options.skip.unwrap_or(false),
            optional: options.optional.unwrap_or(false),
            budget: options.budget.unwrap_or(false),
            vector: options.vector,
            weights,
            regrid,
            since: Since::default(),
        });
        Ok(consumer)
    }

    /// The key of the weights that the options name. One task reads the file for all.
    fn store_weights(&mut self, options: &Consume) -> Result<Option<u64>> {
        let Some(path) = &options.weights else {
            return Ok(None);
        };
        let (run, mut job) = (&self.task.run, Packer::default());
        let file = paths::metadata(path)
            .map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))?
            .map(|it| (it.dev(), it.ino(), it.len(), it.mtime(), it.mtime_nsec()));
        job.value(&(path.as_os_str(), file, format!("{:?}", options.bare)));
        let look = &mut BarrierWait::look_for_storer(&self.task);
        let key = shared::once(run, job.key("weight file"), look, || {
            let table = options.regrid_with_weights()?.weights;
            shared::store_weights(run, &table.expect("the options name a file"))
        })?;
        self.declarations.keys.insert(key);
        Ok(Some(key))
    }

    /// Warns of options in a model's code that only a built-in component takes.
    fn warn_of_built_in(&mut self, field: &str, options: &[(&str, bool, Kind)]) {
        let own = self
            .section
            .as_ref()
            .map_or(Kind::Model, |section| section.kind);
        for &(key, _, kind) in options
            .iter()
            .filter(|(_, set, _)| *set && own == Kind::Model)
        {
            let hint = renaming_hint(key, kind);
            self.warn(
                field,
                format_args!("`{key}` does nothing but for kind = \"{kind}\"{hint}"),
            );
        }
    }

    /// Says on stderr, and in the plan that `couplet check` prints, what looks like a mistake.
    pub(crate) fn warn(&mut self, field: &str, what: impl Display) {
        let warning = format!("{}'s {field:?}: {what}", self.name());
        if self.rank() == 0 {
            notice(format_args!("warning: {warning}"));
        }
        self.declarations.warnings.push(warning);
    }

    /// The label of a new declaration, and the key of its grid.
    fn admit(
        &mut self,
        name: &str,
        grid: &Grid,
        produces: bool,
        timeout: Option<Period>,
    ) -> Result<(Label, u64)> {
        const LONGEST_NAME: usize = 256;
        let (task, declared) = (&self.task, &mut self.declarations);
        let index = if produces {
            declared.produces.len()
        } else {
            declared.consumes.len()
        };
        let mut attempt = || {
            task.expect(Phase::Declaring)?;
            if !(1..=LONGEST_NAME).contains(&name.len()) {
                refuse!("a field's name has 1 to {LONGEST_NAME} bytes");
            }
            if index >= MAX_FIELDS {
                refuse!("a task can produce, and consume, at most {MAX_FIELDS} fields");
            }
            let timeout = timeout
                .map(time::wall_time)
                .transpose()?
                .or(task.settings.timeout);
            let key = shared::store_grid(&task.run, grid, &mut BarrierWait::look_for_storer(task))?;
            declared
                .keys
                .extend(grid.mesh().map(|mesh| mesh.key()).into_iter().chain([key]));
            declared.parts.extend(grid.is_part().then_some(key));
            Ok((
                Label {
                    field: name.to_owned(),
                    produces,
                    index,
                    timeout,
                },
                key,
            ))
        };
        attempt().map_err(|error| {
            task.remember(error.context(format_args!("{} cannot declare {name:.64?}", task.name)))
        })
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
    /// This is for bindings.
    #[doc(hidden)]
    pub fn use_time_stamps(&mut self, first: f64) -> Result<()> {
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
    /// fields that are not there, the first component by name is told so first.
    pub fn discover(&mut self, field: &str, source: Option<&str>) -> Result<Option<Offer>> {
        self.task.expect(Phase::Declaring)?;
        self.discovery
            .find(&self.task, &mut self.shared, field, source)
    }

    /// Waits until every task of the run has made its declarations and is ready. If anything is wrong
    /// with them, every task gets the same error, which lists all faults.
    pub fn start(&mut self) -> Result<()> {
        self.task.expect(Phase::Declaring)?;
        self.task.phase.set(Phase::Over);
        registration::register(
            &self.task,
            &self.declarations,
            std::mem::take(&mut self.shared),
        )?;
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
        let waited = task.wait(&stalls, &mut None);
        waited.map_err(|(error, stall)| task.explain(&stall.label, stall.time, error))
    }

    /// Fails if the run has failed or was stopped, which a task that never waits does not hear of
    /// otherwise. If the task's [`interrupt`](Setup::interrupt) is wanted, this stops the run.
    pub fn poll(&mut self) -> Result<()> {
        let task = &self.task;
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
            task.skipping
                .borrow()
                .iter()
                .filter_map(Port::lease)
                .for_each(|mut inlet| inlet.pass(time));
            let time = match &mut *task.checkpoints.borrow_mut() {
                Some(checkpoints) => checkpoints.request(task, time)?,
                None => refuse!("the run has neither `checkpoint_every` nor a `checkpoint_dir`"),
            };
            task.attend(time, Patience::Wait)
        })
    }

    /// Has `save` called for each checkpoint, once all of the task's calls before its time are made.
    /// This is for a started task that serves whichever field is ready, and so has no moment to ask.
    #[cfg(feature = "netcdf")]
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
    #[cfg(feature = "netcdf")]
    pub(crate) fn first_time_with_data(&self, name: &str) -> Option<f64> {
        let inlets = self.task.inlets.borrow();
        let demand = inlets
            .iter()
            .find(|port| port.label.field == name)?
            .lease()?
            .demand;
        Some(demand.gets.time(demand.first_with_data()))
    }

    /// The folder of the checkpoint that the run continues from, with the state that models saved.
    pub fn restart_dir(&self) -> Option<&Path> {
        self.task.settings.terms.restart.as_deref()
    }

    /// Ends the task's part in the run, without waiting for the others. What it sent stays readable.
    /// If the run has failed, so does this.
    ///
    /// The last task to finish gets the run's budgets, and outside `couplet run` it prints them.
    pub fn finish(self) -> Result<Vec<Budget>> {
        let finished = self.wind_up();
        finished.map_err(|error| {
            self.task
                .remember(error.context(format_args!("{} cannot finish", self.task.name)))
        })
    }

    fn wind_up(&self) -> Result<Vec<Budget>> {
        let (task, run) = (&self.task, &self.task.run);
        task.expect(Phase::Running)?;
        // Its consumers must hear of the failure, and not of streams that have ended.
        run.failure().map_or(Ok(()), |first| Err(first.error))?;
        if let Some(checkpoints) = &mut *task.checkpoints.borrow_mut() {
            checkpoints.conclude(task)?;
        }
        // All are leased first: a task that fails to finish must not seem to have ended any stream.
        let outlets: Vec<_> = task
            .outlets
            .borrow()
            .iter()
            .map(|port| task.lease(port))
            .collect::<Result<_>>()?;
        let inlets = task.inlets.borrow();
        let inlets = inlets
            .iter()
            .filter(|port| port.connected.get())
            .map(|port| task.lease(port));
        inlets
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .for_each(|mut inlet| inlet.close());
        outlets.into_iter().for_each(|mut outlet| outlet.close());
        post_accounts(task)?;

        stopwatch::end(task.own_seat());
        let budgets = stages::count_finished(run, task.seat)?;
        task.phase.set(Phase::Over);
        tracing::info!("{} finished", task.name);
        Ok(budgets)
    }

    /// Fails the run, giving the other tasks the reason.
    pub fn abandon(self, reason: impl Display) {
        if !self.task.forks.in_child() {
            self.task
                .run
                .blame(self.task.seat, format_args!("gave up: {reason}"));
        }
    }
}

impl Drop for Component {
    fn drop(&mut self) {
        let task = &self.task;
        if task.forks.in_child() {
            return;
        }
        task.phase.set(Phase::Over);
        if task.run.stage(task.seat) != stage::FINISHED {
            stopwatch::end(task.own_seat());
            let fate = match task.last_error.take() {
                _ if std::thread::panicking() => "panicked".to_owned(),
                Some(error) => format!("left without finishing; its last error was: {error}"),
                None => "left without finishing".to_owned(),
            };
            task.run.blame(task.seat, fate);
        }
        task.run.segment.leave();
    }
}

/// Posts the task's accounts, once it has closed its fields.
fn post_accounts(task: &Task) -> Result<()> {
    let mut accounts = Vec::new();
    for outlet in task.outlets.borrow().iter().filter_map(Port::lease) {
        accounts.extend(outlet.accounts());
    }
    for inlet in task.inlets.borrow().iter().filter_map(Port::lease) {
        accounts.extend(inlet.accounts());
    }
    let segment = &task.run.segment;
    match accounts.is_empty() {
        true => Ok(()),
        false => segment.post(&segment.seats[task.seat].accounts, &accounts),
    }
}
