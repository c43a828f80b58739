//! The state that a component and all of its handles share.

use std::{
    cell::{Cell, OnceCell, RefCell, RefMut},
    rc::Rc,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use shm_layout::Seat;

use super::{checkpoints::Checkpoints, spin::Spinner};
use crate::{
    error::{Error, ErrorKind, Result, refuse},
    hosts::{Hosting, Job, NetworkSource},
    plan::Terms,
    port::{CallTimes, Inlet, Label, Lease, Outlet, Patience, Port, TaskTimes, Timed},
    regrid::Threads,
    run::{Index, Run, stopwatch::Meter},
    shm::{Arena, Forks, StoreChoice},
    time::Schedule,
};

pub(super) type Interrupt = Box<dyn Fn() -> bool>;

pub(super) struct Settings {
    pub terms: Terms,
    pub start_time: f64,
    pub checkpoints: Option<Schedule>,
    pub timeout: Option<Duration>,
    pub registration_timeout: Option<Duration>,
    pub threads: Option<usize>,
    pub stateless: bool,
    pub interrupt: Option<Interrupt>,
    /// See [`Seat::turn`].
    pub turn: u32,
    pub hosting: Hosting,
    /// Only under `couplet bench`.
    pub times: Option<RefCell<TaskTimes>>,
    /// Until it is used.
    pub network: Cell<Option<NetworkSource>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Declaring,
    Running,
    /// Finished, or failed.
    Over,
}

/// What a task has once there is a plan.
pub(super) struct Wired {
    pub index: Index,
    pub arena: Arena,
    pub threads: Threads,
    pub meter: Meter,
}

pub(super) struct Task {
    pub run: Arc<Run>,
    pub seat: usize,
    /// "ocean[2]"
    pub name: String,
    pub settings: Settings,
    pub phase: Cell<Phase>,
    pub forks: Forks,
    /// From its first wait on, if it has a network.
    pub job: OnceCell<Job>,
    pub wired: OnceCell<Wired>,
    pub spinner: Spinner,
    /// Whether its slots are small enough to be fetched into the cache while it spins.
    pub warms: Cell<bool>,
    pub stores: StoreChoice,
    pub outlets: RefCell<Vec<Rc<Port<Outlet>>>>,
    pub inlets: RefCell<Vec<Rc<Port<Inlet>>>>,
    /// The inlets that may pass due times, with those of a bundle together.
    pub skipping: RefCell<Vec<Vec<Rc<Port<Inlet>>>>>,
    pub checkpoints: RefCell<Option<Checkpoints>>,
    /// A call at or after this time concerns the task's other fields too.
    pub attention: Cell<f64>,
    /// The likely reason, should the task now leave without finishing.
    pub last_error: Cell<Option<Error>>,
}

impl Task {
    pub fn new(run: Run, seat: usize, name: String, settings: Settings) -> Self {
        Self {
            run: Arc::new(run),
            job: OnceCell::new(),
            seat,
            name,
            settings,
            phase: Cell::new(Phase::Declaring),
            forks: Forks::now(),
            wired: OnceCell::new(),
            spinner: Spinner::default(),
            warms: Cell::new(false),
            stores: StoreChoice::default(),
            outlets: RefCell::default(),
            inlets: RefCell::default(),
            skipping: RefCell::default(),
            checkpoints: RefCell::default(),
            attention: Cell::new(f64::NEG_INFINITY),
            last_error: Cell::new(None),
        }
    }

    /// Refuses a call that does not belong in the task's present phase.
    #[inline]
    pub fn expect(&self, phase: Phase) -> Result<()> {
        match self.is_in(phase) {
            true => Ok(()),
            false => Err(self.out_of_phase()),
        }
    }

    /// Whether a call at `time` is in its phase, and concerns nothing but its own field.
    #[inline]
    pub fn is_usual(&self, time: f64) -> bool {
        self.is_in(Phase::Running) && time < self.attention.get() && self.settings.times.is_none()
    }

    #[inline]
    pub fn is_in(&self, phase: Phase) -> bool {
        self.phase.get() == phase && !self.forks.in_child()
    }

    #[cold]
    fn out_of_phase(&self) -> Error {
        Error::invalid(match self.phase.get() {
            _ if self.forks.in_child() => "a forked child cannot act for its parent's task",
            Phase::Declaring => "the run has not started; call `start` first",
            Phase::Running => "the run has started already",
            Phase::Over => match self.run.failure() {
                Some(failure) => return failure.error,
                None => "the task has finished",
            },
        })
    }

    #[inline]
    pub fn own_seat(&self) -> &Seat {
        &self.run.segment.seats[self.seat]
    }

    #[inline]
    pub fn wired(&self) -> &Wired {
        self.wired.get().expect("a running task is wired")
    }

    /// The task's job, if that has spread the run over several hosts.
    pub fn job_across_hosts(&self) -> Option<&Job> {
        self.job.get().filter(|job| job.host().is_some())
    }

    /// Moves the messages between hosts, if there are any.
    pub fn poll_network(&self) {
        self.job.get().map(Job::catch_up);
    }

    #[inline]
    pub fn lease<S>(&self, port: &Rc<Port<S>>) -> Result<Lease<S>> {
        self.expect(Phase::Running)?;
        match port.lease() {
            Some(lease) => Ok(lease),
            None => refuse!(
                "the memory that {:?} lent is still in use",
                port.label.field
            ),
        }
    }

    /// Opens a call at `time`.
    #[inline(always)]
    pub fn enter<S: Timed>(
        &self,
        port: &Rc<Port<S>>,
        time: f64,
        patience: Patience,
    ) -> Result<Entered<S>> {
        let mut state = self.lease(port)?;
        let Some(timeline) = state.timeline() else {
            refuse!("the field is closed");
        };
        let is_due = timeline.is_due(time)?;
        let time = if is_due { timeline.next_time() } else { time };
        if time >= self.attention.get() {
            drop(state);
            self.attend(time, patience)?;
            state = self.lease(port)?;
        }
        Ok(Entered { state, is_due })
    }

    /// Lets skipping consumers go of what lies before `time`, and takes the checkpoints up to it. Across
    /// hosts every call comes here, and polls.
    pub fn attend(&self, time: f64, patience: Patience) -> Result<()> {
        let polls = self.job_across_hosts().map(Job::keep_up).is_some();
        // A poll may be for a time that the task has not come to yet.
        if patience == Patience::Wait {
            self.skip_to(time);
        }
        let mut next = f64::INFINITY;
        if let Some(checkpoints) = &mut *self.checkpoints.borrow_mut() {
            next = checkpoints
                .attend(self, time)
                .map_err(|error| self.give_up(error))?;
        }
        self.attention
            .set(if self.skipping.borrow().is_empty() && !polls {
                next
            } else {
                f64::NEG_INFINITY
            });
        Ok(())
    }

    /// Has the skipping consumers give up their gets before `time`, unless they are in use.
    pub fn skip_to(&self, time: f64) {
        for members in self.skipping.borrow().iter() {
            // A view of a bundle holds its first member, and the others must keep in step with that.
            (members.iter().map_while(Port::lease)).for_each(|mut inlet| inlet.pass(time));
        }
    }

    /// Under `couplet bench`, counts the time until the result is dropped. A call within a call is
    /// not counted again.
    #[inline(always)]
    pub fn time_call(&self, verb: &str, field: &str) -> Option<TimedCall<'_>> {
        TimedCall::begin(self, self.settings.times.as_ref()?, verb, field)
    }

    /// Notes an exchange, for progress reports and messages.
    #[inline(always)]
    pub fn exchanged(&self, label: &Label, time: f64) {
        self.own_seat().time.store(time.to_bits(), Relaxed);
        if tracing::level_filters::LevelFilter::current() == tracing::Level::TRACE {
            self.trace(label, time);
        }
    }

    #[cold]
    fn trace(&self, label: &Label, time: f64) {
        tracing::trace!(
            "{}: {} {:?} at t = {time} s",
            self.name,
            label.verb(),
            label.field
        );
    }

    /// Says who could not do what, and when.
    #[cold]
    pub fn explain(&self, label: &Label, time: f64, error: Error) -> Error {
        self.explain_call(label.verb(), &label.field, time, error)
    }

    pub fn explain_call(&self, verb: &str, field: &str, time: f64, error: Error) -> Error {
        let (task, time) = (&self.name, self.run.show_time(time));
        self.remember(error.context(format_args!("{task} cannot {verb} {field:?} at {time}")))
    }

    pub fn remember(&self, error: Error) -> Error {
        tracing::debug!("{error}");
        self.announce_failure();
        self.last_error.set(Some(error.clone()));
        error
    }

    /// Fails the run with an error of this task's that it cannot go on from. Returns the run's first.
    pub fn give_up(&self, error: Error) -> Error {
        self.fail_run(error.context(&self.name))
    }

    /// The same for a call that was left half done. It returns the error as it came, for that call to explain.
    #[cold]
    pub fn give_up_call(&self, label: &Label, time: f64, error: Error) -> Error {
        self.fail_run(self.explain(label, time, error.clone()));
        error
    }

    fn fail_run(&self, error: Error) -> Error {
        self.phase.set(Phase::Over);
        let first = self.run.fail(error, None).error;
        self.announce_failure();
        first
    }

    /// Tells the other hosts if the run has failed. The program may be long in making another call.
    pub fn announce_failure(&self) {
        if let Some(job) = self.job.get().filter(|_| !self.forks.in_child()) {
            job.announce_failure();
        }
    }

    /// Fails if the program wants a wait given up.
    pub fn check_interrupt(&self) -> Result<()> {
        match &self.settings.interrupt {
            Some(wanted) if wanted() => Err(Error::new(ErrorKind::Stopped, "it was interrupted")),
            _ => Ok(()),
        }
    }
}

/// A port's state during a call.
pub(super) struct Entered<S> {
    pub state: Lease<S>,
    pub is_due: bool,
}

pub(super) struct TimedCall<'a> {
    times: RefMut<'a, CallTimes>,
    meter: &'a Meter,
    began: Instant,
    waited_before: f64,
}

impl<'a> TimedCall<'a> {
    #[cold]
    fn begin(task: &'a Task, all: &'a RefCell<TaskTimes>, verb: &str, field: &str) -> Option<Self> {
        let meter = &task.wired.get()?.meter;
        Some(Self {
            times: RefMut::map(all.try_borrow_mut().ok()?, |all| all.of(verb, field)),
            meter,
            began: Instant::now(),
            waited_before: meter.seconds(),
        })
    }
}

impl Drop for TimedCall<'_> {
    #[cold]
    fn drop(&mut self) {
        self.times.seconds += self.began.elapsed().as_secs_f64();
        self.times.waiting += self.meter.seconds() - self.waited_before;
    }
}
