//! How busy other programs, or a virtual machine's host, kept the processors during a case.

use std::{collections::BTreeMap, fs};

use rustix::{param::clock_ticks_per_second, time::ClockId};

use super::task::seconds;

/// Other work may take so much of one processor, and beyond that a share of those that are counted.
const TOLERATED_PROCESSORS: f64 = 0.25;
const TOLERATED_SHARE_OF_OWN: f64 = 0.02;
/// Linux moves other work away from the tasks, but it still takes caches and memory's bandwidth.
const TOLERATED_SHARE_OF_HOST: f64 = 0.1;

/// What the host has done up to a moment, in seconds.
pub struct HostUsage {
    at: f64,
    /// For each processor, by its id.
    idle: BTreeMap<usize, f64>,
    benchmark: f64,
}

#[derive(Clone, Copy)]
pub struct OtherWork {
    /// How many of the host's processors it kept busy.
    pub processors: f64,
    pub is_too_much: bool,
}

fn tick() -> f64 {
    1.0 / clock_ticks_per_second() as f64
}

impl HostUsage {
    /// `tasks` is the processor time of all tasks so far.
    pub fn now(tasks: f64) -> Option<Self> {
        // With many processors the reading takes a while.
        let start = seconds(ClockId::Monotonic);
        let text = fs::read_to_string("/proc/stat").ok()?;
        Some(Self {
            at: start.midpoint(seconds(ClockId::Monotonic)),
            idle: text.lines().filter_map(idle_time).collect(),
            benchmark: tasks + seconds(ClockId::ProcessCPUTime),
        })
    }

    /// `own` are the processors that the tasks may run on.
    pub fn other_work_since(&self, before: &Self, own: &[usize]) -> Option<OtherWork> {
        let window = self.at - before.at;
        let among = |ids: &[usize], tolerated_share: f64| {
            let idle = |id| Some(self.idle.get(id)? - before.idle.get(id)?);
            let idle = ids.iter().map(idle).sum::<Option<f64>>()?;
            let count = ids.len() as f64;
            let others = count - (idle + self.benchmark - before.benchmark) / window;
            // Each processor's figure is off by up to a tick, either way.
            let noise = 2.0 * tick() * count.sqrt() / window;
            Some(OtherWork {
                processors: others.max(0.0),
                is_too_much: others > TOLERATED_PROCESSORS + tolerated_share * count + noise,
            })
        };
        let all = Vec::from_iter(self.idle.keys().copied());
        let mut work = among(&all, TOLERATED_SHARE_OF_HOST)?;
        work.is_too_much |= among(own, TOLERATED_SHARE_OF_OWN)?.is_too_much;
        Some(work)
    }
}

/// A processor's id and its idle seconds, if this line of /proc/stat is about one.
fn idle_time(line: &str) -> Option<(usize, f64)> {
    let (id, figures) = line.strip_prefix("cpu")?.split_once(' ')?;
    // The fourth figure is idleness, and the fifth is idleness while a disk is awaited.
    let figures = figures.split(' ').skip(3).take(2);
    let ticks: Option<f64> = figures.map(|it| it.parse::<f64>().ok()).sum();
    Some((id.parse().ok()?, ticks? * tick()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tenth of a second on 256 processors. The tasks take half of each of the first, and other work
    /// takes the share `other` of each.
    fn found(tasks: usize, other: impl Fn(usize) -> f64) -> OtherWork {
        let idle_share = |id| if id < tasks { 0.5 } else { 1.0 } - other(id);
        let usage = |at: f64| HostUsage {
            at,
            idle: (0..256).map(|id| (id, at * idle_share(id))).collect(),
            benchmark: at * 0.5 * tasks as f64,
        };
        let own = Vec::from_iter(0..tasks);
        usage(0.2).other_work_since(&usage(0.1), &own).unwrap()
    }

    #[test]
    fn much_work_elsewhere_counts_and_so_does_a_little_beside_the_tasks() {
        let elsewhere = |count: usize| found(2, |id| f64::from(id >= 256 - count));
        assert!(elsewhere(240).is_too_much && !elsewhere(3).is_too_much);
        assert_eq!(elsewhere(240).processors.round(), 240.0);
        assert!(found(2, |id| if id < 2 { 0.4 } else { 0.0 }).is_too_much);
    }

    #[test]
    fn a_lost_tick_on_some_of_many_processors_is_not_work() {
        assert!(!found(256, |id| if id % 4 == 0 { 0.1 } else { 0.0 }).is_too_much);
        assert!(found(256, |_| 0.1).is_too_much);
    }

    #[test]
    fn only_the_lines_of_single_processors_are_read() {
        let lines = ["cpu  1 2 3 40 5 6", "cpu12 1 2 3 40 5 6", "ctxt 7"];
        assert_eq!(
            lines.map(idle_time),
            [None, Some((12, 45.0 * tick())), None]
        );
    }
}
