//! When each of a task's fields is saved.
//!
//! A field is saved for time T once its sends before T are made, and before it makes another. Fields
//! get there one by one, since a task may serve whichever is ready, so several checkpoints can be open.

use std::{collections::VecDeque, path::PathBuf};

use super::task::Task;
use crate::{
    checkpoint::Folder,
    error::{Result, refuse},
    plan::Declarations,
    port::{PartWriter, Port, Timed},
    show::{self, notice, seconds},
    time::{Filter, Schedule},
};

pub(super) struct Checkpoints {
    folder: Folder,
    schedule: Option<Schedule>,
    /// The number of the first scheduled checkpoint that is not open yet.
    next: i64,
    /// The number of the first one that the model has not asked about.
    unasked: i64,
    /// Whether the model asks, and so has state of its own.
    asks: bool,
    /// The time of the latest checkpoint, or the start.
    latest: f64,
    end: f64,
    /// Times this close count as the same.
    tolerance: f64,
    /// Oldest first.
    open: VecDeque<PartWriter>,
    /// By outlet: for how many of the open checkpoints it is saved.
    saved: Vec<usize>,
}

impl Checkpoints {
    pub fn new(task: &Task, declarations: &Declarations) -> Option<Self> {
        let (settings, schedule) = (&task.settings, task.settings.checkpoints);
        let dir = settings.terms.checkpoint_dir.clone()?;
        let tolerances = schedules(task)
            .into_iter()
            .chain(schedule)
            .map(|schedule| schedule.tolerance());
        let start = settings.start_time;
        let next = schedule.map_or(0, |schedule| {
            (schedule.due_at(start)).map_or(schedule.first_from(start), |number| number + 1)
        });
        Some(Self {
            folder: Folder::new(dir, &settings.terms.title, declarations),
            schedule,
            next,
            unasked: next,
            asks: false,
            latest: start,
            end: settings.terms.end.unwrap_or(f64::INFINITY),
            tolerance: tolerances.reduce(f64::min).unwrap_or(0.0),
            open: VecDeque::new(),
            saved: vec![0; declarations.produces.len()],
        })
    }

    /// The time of the first scheduled checkpoint that is not open yet.
    fn upcoming(&self) -> f64 {
        let time = self.schedule.map(|schedule| schedule.time(self.next));
        time.filter(|time| *time <= self.end + self.tolerance)
            .unwrap_or(f64::INFINITY)
    }

    /// The folder of the checkpoint that is scheduled at `time` and still to be taken.
    pub fn due(&mut self, time: f64) -> Result<Option<PathBuf>> {
        self.asks = true;
        let scheduled = self.schedule.and_then(|schedule| {
            let number = schedule.due_at(time)?;
            Some((number, schedule.time(number)))
        });
        let exactly =
            |at: f64| (at - time).abs() <= self.tolerance && at <= self.end + self.tolerance;
        match scheduled.filter(|&(_, at)| exactly(at)) {
            Some((number, at)) if number >= self.next => {
                self.unasked = number + 1;
                self.folder.staging(at).map(Some)
            }
            Some((number, _)) if number >= self.unasked => refuse!(
                "a call at or after that time came first, so the checkpoint lacks the model's state. \
                 Ask before all calls at a time"
            ),
            _ => Ok(None),
        }
    }

    /// The latest time that is earlier than `time`, and not beyond the end.
    pub fn before(&self, time: f64) -> f64 {
        time.min(self.end) - 2.0 * self.tolerance
    }

    fn open_until(&mut self, time: f64) {
        while self.upcoming().is_finite() && self.upcoming() <= time + self.tolerance {
            self.begin(self.upcoming());
            self.next += 1;
        }
    }

    fn begin(&mut self, time: f64) {
        self.latest = time;
        self.open.push_back(PartWriter::new(time));
    }

    /// Saves what can be saved of the checkpoints up to `time`. Returns the time from which on a call
    /// must come here again.
    pub fn attend(&mut self, task: &Task, time: f64) -> Result<f64> {
        self.open_until(time);
        for (port, saved) in task.outlets.borrow().iter().zip(&mut self.saved) {
            let Some(mut outlet) = port.lease() else {
                continue;
            };
            while let Some(part) = self
                .open
                .get_mut(*saved)
                .filter(|part| has_reached(&mut *outlet, part.time))
            {
                part.add(&self.folder, &port.label.field, &mut outlet)?;
                *saved += 1;
            }
        }
        while let Some(time) = self.open.front().map(|part| part.time) {
            let inlets = task.inlets.borrow();
            let mut inlets = inlets
                .iter()
                .filter(|port| port.connected.get())
                .map(Port::lease);
            if self.saved.contains(&0)
                || !inlets
                    .all(|inlet| inlet.is_some_and(|mut inlet| has_reached(&mut *inlet, time)))
            {
                return Ok(f64::NEG_INFINITY);
            }
            self.saved.iter_mut().for_each(|saved| *saved -= 1);
            let configuration = || {
                let record = task.wired().index.configuration.unwrap_or_default();
                task.run.segment.read(record)
            };
            self.open.pop_front().into_iter().try_for_each(|part| {
                part.complete(&self.folder, task.run.seats(), configuration)
            })?;
        }
        Ok(self.upcoming() - self.tolerance)
    }

    /// Opens a checkpoint that the model asks for, and returns its exact time.
    pub fn request(&mut self, task: &Task, time: f64) -> Result<f64> {
        if !(time.is_finite() && time >= self.latest - self.tolerance) {
            refuse!(
                "the time must be finite, and not before t = {}",
                seconds(self.latest)
            );
        }
        for port in task.outlets.borrow().iter() {
            let mut outlet = task.lease(port)?;
            check_position(&mut *outlet, &port.label.field, time)?;
            let mut demands = outlet.streams.iter().flat_map(|output| &output.demands);
            if let Some(demand) = demands.find(|demand| {
                demand.filter == Filter::Linear && demand.sends.due_at(time).is_none()
            }) {
                let (field, period) = (&port.label.field, demand.sends.period());
                refuse!(
                    "{field:?} is interpolated in time, so checkpoints must fall on its period of {period}"
                );
            }
        }
        for port in task
            .inlets
            .borrow()
            .iter()
            .filter(|port| port.connected.get())
        {
            check_position(&mut *task.lease(port)?, &port.label.field, time)?;
        }
        // All tasks must arrive at one name for the folder, whatever their sums of steps have lost.
        let mut snapped = schedules(task)
            .into_iter()
            .filter_map(|s| Some(s.time(s.due_at(time)?)));
        let time = show::number(
            snapped
                .find(|at| (at - time).abs() <= self.tolerance)
                .unwrap_or(time),
        );
        self.open_until(time);
        if time > self.latest + self.tolerance {
            self.begin(time);
        }
        Ok(time)
    }

    /// Takes the scheduled checkpoints that a finishing task has no more to add to.
    pub fn conclude(&mut self, task: &Task) -> Result<()> {
        let mut reached = self.end;
        let mut stop_at = |state: &mut dyn Timed| {
            reached = reached.min(
                state
                    .timeline()
                    .map_or(reached, |timeline| timeline.next_time()),
            );
        };
        for mut outlet in task.outlets.borrow().iter().filter_map(Port::lease) {
            stop_at(&mut *outlet);
        }
        // An inlet has nothing to save, so only a model's own state can tie it to its time.
        let stateless = !self.asks && self.end.is_finite();
        for mut inlet in task.inlets.borrow().iter().filter_map(Port::lease) {
            if stateless || inlet.timeline.may_skip() {
                inlet.close();
            }
            stop_at(&mut *inlet);
        }
        self.attend(
            task,
            if reached.is_finite() {
                reached
            } else {
                self.latest
            },
        )?;
        if self.end.is_finite() && self.upcoming().is_finite() {
            let (name, time) = (&task.name, seconds(self.upcoming()));
            notice(format_args!(
                "{name} has finished early, so there will be no checkpoint from t = {time} on"
            ));
        }
        Ok(())
    }
}

/// The schedules of the task's own calls.
fn schedules(task: &Task) -> Vec<Schedule> {
    let (outlets, inlets) = (task.outlets.borrow(), task.inlets.borrow());
    let sends = outlets
        .iter()
        .filter_map(Port::lease)
        .map(|outlet| outlet.timeline.schedule());
    sends
        .chain(
            inlets
                .iter()
                .filter_map(Port::lease)
                .map(|inlet| inlet.timeline.schedule()),
        )
        .collect()
}

fn has_reached(state: &mut impl Timed, time: f64) -> bool {
    state
        .timeline()
        .is_none_or(|timeline| timeline.calls_before(time) <= 0)
}

fn check_position(state: &mut impl Timed, field: &str, time: f64) -> Result<()> {
    let Some(timeline) = state.timeline() else {
        return Ok(());
    };
    match timeline.calls_before(time) {
        0 => Ok(()),
        ..0 => refuse!("{field:?} has had a call at or after that time already"),
        1.. => refuse!(
            "{field:?} is still due at t = {}",
            seconds(timeline.next_time())
        ),
    }
}
