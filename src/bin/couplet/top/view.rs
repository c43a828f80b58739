//! The figures that `top` shows, which are also its JSON.

use couplet::{
    Origin, Result,
    observe::{ComponentState, Observer, Stage, StreamState, TaskState, Usage},
};
use serde::Serialize;

use crate::run::{
    balance::{Load, bottleneck},
    figures::years_per_day,
};

#[derive(Serialize)]
pub struct RunView {
    pub run: String,
    pub elapsed: f64,
    /// The wall time that shares and speeds cover.
    pub window: f64,
    pub origin: Option<Origin>,
    pub start_time: Option<f64>,
    pub end_time: Option<f64>,
    pub crowded: bool,
    pub failure: Option<String>,
    pub bottleneck: Option<String>,
    pub components: Vec<ComponentRow>,
    pub streams: Vec<StreamState>,
}

#[derive(Serialize)]
pub struct ComponentRow {
    pub name: String,
    pub time: Option<f64>,
    pub years_per_day: Option<f64>,
    pub computing: f64,
    pub regridding: f64,
    pub waiting: f64,
    /// The component that most of that waiting was for.
    pub waits_for: Option<String>,
    /// The rank of the busiest task, and its share of computing and regridding.
    pub busiest: usize,
    pub busy: f64,
    pub tasks: Vec<TaskState>,
}

impl RunView {
    /// The run now, with shares and speeds since an `earlier` view of it, or else since its start.
    pub fn new(observer: &Observer, earlier: Option<&Self>) -> Result<Self> {
        let now = observer.snapshot()?;
        let earlier = earlier.filter(|it| it.start_time.is_some() && it.elapsed < now.elapsed);
        let window = now.elapsed - earlier.map_or(0.0, |it| it.elapsed);
        let (mut loads, mut components) = (Vec::new(), Vec::new());
        for component in now.components {
            let before = earlier.and_then(|it| it.row(&component.name));
            let load = load(&component, before);
            let [computing, regridding, waiting] = load.shares(window);
            let (time, since) = (component.time(), before.and_then(|row| row.time));
            let simulated = time
                .zip(since.or(now.start_time))
                .map(|(to, from)| to - from);
            components.push(ComponentRow {
                name: component.name,
                time,
                years_per_day: simulated.and_then(|it| years_per_day(it, window, now.origin)),
                computing,
                regridding,
                waiting,
                waits_for: load.awaits().map(String::from),
                busiest: load.busiest,
                busy: (load.busy / window.max(1e-9)).min(1.0),
                tasks: component.tasks,
            });
            loads.push(load);
        }
        Ok(Self {
            run: now.run,
            elapsed: now.elapsed,
            window,
            origin: now.origin,
            start_time: now.start_time,
            end_time: now.end_time,
            crowded: now.crowded,
            failure: now.failure,
            bottleneck: bottleneck(&loads).map(|load| load.name.clone()),
            components,
            streams: observer.streams()?,
        })
    }

    pub fn row(&self, component: &str) -> Option<&ComponentRow> {
        self.components.iter().find(|row| row.name == component)
    }

    /// The model time of the component that is furthest ahead.
    pub fn time(&self) -> Option<f64> {
        let times = self.components.iter().filter_map(|row| row.time);
        times.reduce(f64::max)
    }
}

fn load(component: &ComponentState, before: Option<&ComponentRow>) -> Load {
    let here = component
        .tasks
        .iter()
        .filter(|it| it.stage != Stage::Elsewhere);
    let mut usages = Vec::from_iter(here.map(|task| task.usage.clone()));
    for (usage, task) in usages
        .iter_mut()
        .zip(before.iter().flat_map(|row| &row.tasks))
    {
        subtract(usage, &task.usage);
    }
    Load::new(&component.name, usages.iter())
}

fn subtract(usage: &mut Usage, earlier: &Usage) {
    let less = |total: &mut f64, earlier: f64| *total = (*total - earlier).max(0.0);
    less(&mut usage.computing, earlier.computing);
    less(&mut usage.regridding, earlier.regridding);
    for (awaited, total) in &mut usage.waiting {
        less(total, earlier.waiting.get(awaited).copied().unwrap_or(0.0));
    }
}
