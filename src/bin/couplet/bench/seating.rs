//! Which processors the tasks of a case are bound to.

use rustix::thread::{CpuSet, sched_getaffinity};
use serde::Serialize;

use super::cases::Tasks;
use crate::launcher::placement::{Cpu, count_distinct, place};

/// How the tasks lie to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    SharedCache,
    OneSocket,
    AcrossSockets,
    /// Each has a core, and they are spread over the host as `couplet run` spreads them.
    Spread,
    /// Each has a hardware thread, but some are threads of one core.
    Threads,
    /// There are cores enough, but a quota names none to bind to.
    Unbound,
    /// Tasks outnumber processors.
    Crowded,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Seating {
    pub tasks: Tasks,
    pub placement: Placement,
    /// For each task, or none if they are not bound.
    pub processors: Vec<usize>,
    /// How many processors the command may keep busy.
    #[serde(skip)]
    available: usize,
}

impl Seating {
    /// For a pair, one for each distance between cores that the host has, from near to far.
    /// Otherwise there is just one.
    pub fn all(cpus: &[Cpu], available: usize, tasks: Tasks) -> Vec<Self> {
        let seating = |placement, processors| Self {
            tasks,
            placement,
            processors,
            available,
        };
        let (count, cores) = (tasks.count(), count_distinct(cpus, |cpu| cpu.core));
        if count == 2 && cores >= 2 {
            let distances = [
                Placement::SharedCache,
                Placement::OneSocket,
                Placement::AcrossSockets,
            ];
            let found = |distance| Some(seating(distance, pair(cpus, distance)?));
            return distances.into_iter().filter_map(found).collect();
        }
        let Some(places) = place(cpus, &vec![None; count]) else {
            let placement = if count > available {
                Placement::Crowded
            } else {
                Placement::Unbound
            };
            return vec![seating(placement, Vec::new())];
        };
        let placement = if count > cores {
            Placement::Threads
        } else {
            Placement::Spread
        };
        // With one processor each, no side gains by threads of its own.
        vec![seating(placement, places.iter().map(|it| it[0]).collect())]
    }

    pub fn is_crowded(&self) -> bool {
        self.placement == Placement::Crowded
    }

    /// The processors that the tasks may run on.
    pub fn usable_processors(&self) -> Vec<usize> {
        if !self.processors.is_empty() {
            return self.processors.clone();
        }
        let allowed = sched_getaffinity(None).unwrap_or_default();
        (0..CpuSet::MAX_CPU)
            .filter(|&id| allowed.is_set(id))
            .collect()
    }

    /// The tasks and where they are, as a heading.
    pub fn title(&self) -> String {
        let place = match self.placement {
            Placement::SharedCache => "on cores that share a cache",
            Placement::OneSocket => "on one socket, with a cache each",
            Placement::AcrossSockets => "on two sockets",
            Placement::Spread => "on a core each",
            Placement::Threads => "on hardware threads that share cores",
            Placement::Unbound => "not bound to cores",
            Placement::Crowded if self.available == 1 => "sharing 1 core",
            Placement::Crowded => &format!("sharing {} cores", self.available),
        };
        format!("{}, {place}", self.tasks)
    }
}

/// Two cores at this distance. They are the last such, since the first serve most interrupts.
fn pair(cpus: &[Cpu], distance: Placement) -> Option<Vec<usize>> {
    let between =
        |one: &Cpu, other: &Cpu| match (one.socket == other.socket, one.cache == other.cache) {
            (false, _) => Placement::AcrossSockets,
            (true, false) => Placement::OneSocket,
            (true, true) => Placement::SharedCache,
        };
    cpus.iter().rev().find_map(|last| {
        let mut others = cpus.iter().rev().filter(|other| other.core != last.core);
        let other = others.find(|other| between(last, other) == distance)?;
        Some(vec![other.id, last.id])
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use Placement::*;

    use super::*;
    use crate::launcher::placement::describe;

    /// Describes a host as Linux does under /sys, and reads that. Each core has two threads, and the
    /// second threads are numbered after all the first.
    fn host(sockets: usize, caches_each: usize, cores_each: usize) -> Vec<Cpu> {
        let (root, cores) = (
            tempfile::tempdir().unwrap(),
            sockets * caches_each * cores_each,
        );
        let write_and_read = |id: usize| {
            let core = id % cores;
            let (first, socket) = (core - core % cores_each, core / cores_each / caches_each);
            let (last, threads) = (first + cores_each - 1, format!("{core},{}", core + cores));
            let sharers = format!("{first}-{last},{}-{}", first + cores, last + cores);
            for (name, text) in [
                ("topology/thread_siblings_list", &threads),
                ("topology/physical_package_id", &socket.to_string()),
                ("cache/index2/shared_cpu_list", &threads),
                ("cache/index3/shared_cpu_list", &sharers),
                (&format!("node{socket}/cpulist"), &String::new()),
            ] {
                let path = root.path().join(format!("cpu{id}/{name}"));
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, format!("{text}\n")).unwrap();
            }
            describe(root.path(), id)
        };
        (0..2 * cores).map(write_and_read).collect()
    }

    fn seatings(cpus: &[Cpu], count: usize) -> Vec<(Placement, Vec<usize>)> {
        let all = Seating::all(cpus, cpus.len(), Tasks::split(count));
        all.into_iter()
            .map(|it| (it.placement, it.processors))
            .collect()
    }

    #[test]
    fn two_sockets_of_four_caches_have_three_distances_and_a_cpuset_may_have_fewer() {
        let cpus = host(2, 4, 8);
        let expected = [
            (SharedCache, vec![126, 127]),
            (OneSocket, vec![119, 127]),
            (AcrossSockets, vec![95, 127]),
        ];
        assert_eq!(seatings(&cpus, 2), expected);

        let within = |ids: &[usize]| seatings(&Vec::from_iter(ids.iter().map(|&id| cpus[id])), 2);
        assert_eq!(within(&[3, 8, 67]), [(OneSocket, vec![8, 67])]);
        let expected = [(SharedCache, vec![1, 2]), (AcrossSockets, vec![2, 40])];
        assert_eq!(within(&[1, 2, 40]), expected);
        assert_eq!(within(&[3, 67]), [(Threads, vec![3, 67])]);
        assert_eq!(within(&[3]), [(Crowded, vec![])]);
    }

    #[test]
    fn eight_sockets_of_one_cache_have_two_distances_and_many_tasks_use_them_all() {
        let cpus = host(8, 1, 10);
        let expected = [
            (SharedCache, vec![158, 159]),
            (AcrossSockets, vec![149, 159]),
        ];
        assert_eq!(seatings(&cpus, 2), expected);
        assert_eq!(
            seatings(&cpus, 8),
            [(Spread, (0..80).step_by(10).collect())]
        );
        assert_eq!(seatings(&cpus, 80), [(Spread, (0..80).collect())]);
        let (placement, mut processors) = seatings(&cpus, 160).remove(0);
        processors.sort();
        assert_eq!((placement, processors), (Threads, (0..160).collect()));
        assert_eq!(seatings(&cpus, 161), [(Crowded, vec![])]);
    }

    #[test]
    fn under_a_quota_nothing_is_bound() {
        let title = |count| Seating::all(&[], 4, Tasks::split(count))[0].title();
        assert_eq!(title(2), "2 tasks, not bound to cores");
        assert_eq!(title(8), "8 tasks, 5 × 3, sharing 4 cores");
    }
}
