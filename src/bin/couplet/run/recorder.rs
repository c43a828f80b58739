//! Watching a run from its launcher, for the record.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use couplet::{
    Budget, Result,
    experiment::Experiment,
    observe::{ComponentState, Observer, Snapshot, StreamState},
};

use super::{
    balance::Load,
    record::{self, Map, Moment, RunRecord},
};
use crate::plot::MapImage;

/// When the timeline has this many moments, every other one goes.
const MOMENTS: usize = 240;
const MAPS: usize = 12;
const MAP_SIZE: [usize; 2] = [180, 90];
/// A run's end is not held up for maps of larger samples, nor for more once this time has passed.
const MAP_BYTES: u64 = 64 << 20;
const MAP_TIME: Duration = Duration::from_secs(1);

pub struct Recorder {
    observer: Observer,
    record: RunRecord,
    began: Instant,
    /// Between two moments, and the time of the next.
    interval: Duration,
    next: Instant,
    /// The figures of a failed run are those at its failure.
    frozen: bool,
}

impl Recorder {
    /// For an experiment that was launched at `began`, and whose run on this host is `live_run`.
    pub fn new(
        experiment: &Experiment,
        file: &Path,
        live_run: &str,
        began: Instant,
    ) -> Result<Self> {
        let run = experiment.run.name.clone().unwrap_or_default();
        let file = std::path::absolute(file).unwrap_or(file.into());
        Ok(Self {
            observer: Observer::open(live_run)?,
            record: RunRecord {
                version: record::VERSION,
                couplet: env!("CARGO_PKG_VERSION").to_owned(),
                run,
                experiment: file.display().to_string(),
                host: whoami::hostname().unwrap_or_default(),
                began: format!("{:.0}", jiff::Timestamp::now() - began.elapsed()),
                ..RunRecord::default()
            },
            began,
            interval: Duration::from_millis(50),
            next: Instant::now(),
            frozen: false,
        })
    }

    /// To be called often, with whether the run has failed.
    pub fn tick(&mut self, failed: bool) {
        if failed || Instant::now() >= self.next {
            self.look();
            self.next = Instant::now() + self.interval;
        }
    }

    fn look(&mut self) {
        if self.frozen {
            return;
        }
        // The tasks report shared memory that is damaged.
        let Ok(snapshot) = self.observer.snapshot() else {
            return;
        };
        self.frozen = snapshot.failure.is_some();
        if snapshot.start_time.is_some() {
            self.extend_timeline(&snapshot);
        }
        let record = &mut self.record;
        let tasks = snapshot.components.iter().flat_map(|it| &it.tasks);
        record.time = tasks.filter_map(|task| task.time).reduce(f64::max);
        (record.elapsed, record.crowded) = (snapshot.elapsed, snapshot.crowded);
        (record.origin, record.start_time) = (snapshot.origin, snapshot.start_time);
        record.failure = snapshot.failure;
        let component = |ComponentState { name, tasks, .. }| record::RecordedComponent {
            name,
            tasks: tasks.into_iter().map(|task| task.usage).collect(),
        };
        record.components = snapshot.components.into_iter().map(component).collect();
    }

    fn extend_timeline(&mut self, snapshot: &Snapshot) {
        let (timeline, components) = (&mut self.record.timeline, snapshot.components.iter());
        if timeline.len() >= MOMENTS {
            let odd = std::mem::take(timeline).into_iter().skip(1).step_by(2);
            timeline.extend(odd);
            self.interval = Duration::from_secs_f64(snapshot.elapsed) / timeline.len() as u32;
        }
        let usage = |it: &ComponentState| {
            Load::new(&it.name, it.tasks.iter().map(|task| &task.usage)).parts()
        };
        timeline.push(Moment {
            elapsed: snapshot.elapsed,
            times: components.clone().map(ComponentState::time).collect(),
            usage: components.map(usage).collect(),
        });
    }

    /// Notes why the run failed, unless it knows that itself. It may not, if the cause is on another host.
    pub fn fail(&mut self, cause: String) {
        self.look();
        self.record.failure.get_or_insert(cause);
        self.frozen = true;
    }

    /// The record, once no task is left.
    pub fn finish(mut self, budgets: &[Budget]) -> RunRecord {
        self.look();
        let streams = self.observer.streams().unwrap_or_default();
        RunRecord {
            seconds: self.began.elapsed().as_secs_f64(),
            maps: self.maps(&streams),
            streams: streams.into_iter().map(stream).collect(),
            budgets: budgets.iter().map(budget).collect(),
            ..self.record
        }
    }

    /// A field whose tiles stopped at different times has no map.
    fn maps(&self, streams: &[StreamState]) -> Vec<Map> {
        let began = Instant::now();
        let small = streams.iter().filter(|stream| stream.bytes <= MAP_BYTES);
        let fields = indexmap::IndexSet::<_>::from_iter(small.map(|it| (&it.field, &it.from)));
        let map = |(field, from): (&String, &String)| -> Result<Map> {
            let sample = self.observer.peek(field, Some(from), Duration::ZERO)?;
            let (grid, values) = sample.level(0)?;
            let raster = MapImage::new(&grid, values, MAP_SIZE)?;
            let note = crate::peek::caption(&sample, Some(0));
            Ok(Map::new(sample.field, note, sample.units, &raster))
        };
        let timely = fields
            .into_iter()
            .take_while(|_| began.elapsed() < MAP_TIME);
        timely.flat_map(map).take(MAPS).collect()
    }
}

fn stream(stream: StreamState) -> record::RecordedStream {
    record::RecordedStream {
        field: stream.field,
        from: stream.from,
        to: stream.to,
        every: stream.every,
        reduction: stream.reduction,
        bytes: stream.bytes,
        depth: stream.depth,
    }
}

fn budget(budget: &Budget) -> record::RecordedBudget {
    let figures = [
        ("carried in", budget.carried_in),
        ("sent", budget.sent),
        ("received", budget.received),
        ("on no cell", budget.lost),
        ("never read", budget.unread),
        ("in flight", budget.in_flight),
        ("residual", budget.residual()),
    ];
    record::RecordedBudget {
        field: budget.field.clone(),
        consumer: budget.consumer.clone(),
        units: budget.units.clone(),
        figures: figures.map(|(name, it)| (name.to_owned(), Some(it))).into(),
        relative_residual: Some(budget.relative_residual()),
    }
}
