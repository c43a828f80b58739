//! The cases of one benchmark: those that the user chose and that the host can hold.

use std::time::Duration;

use bytesize::MIB;
use couplet::{Error, Result};

use super::{
    Args,
    cases::{Banding, Payload, Tasks},
    machine::{Machine, check_room},
    seating::Seating,
};

/// The time for all rounds. The rest of the minute goes to starting tasks and setting cases up.
const ALL_ROUNDS: Duration = Duration::from_secs(40);
const SHORTEST_CASE: Duration = Duration::from_millis(500);
const LONGEST_CASE: Duration = Duration::from_secs(6);

/// The cases that the same running tasks go through.
pub struct CrewCases {
    pub seating: Seating,
    pub cases: Vec<(Payload, Banding)>,
}

pub struct Agenda {
    pub series: Vec<CrewCases>,
    /// Which cases are left out, and why.
    pub notes: Vec<String>,
}

impl Agenda {
    /// A size that the user named must be possible with some number of tasks. Any other case that
    /// is not possible is left out.
    pub fn new(args: &Args, machine: &Machine, libraries: u64) -> Result<Self> {
        let mut counts = match &args.tasks[..] {
            [] => Tasks::up_to(machine.room_for_tasks()),
            chosen => chosen.to_vec(),
        };
        counts.sort_by_key(|tasks| (tasks.count(), tasks.starters));
        counts.dedup();
        let (mut series, mut left_out) = (Vec::new(), Vec::new());
        for tasks in counts {
            let mut cases = Vec::new();
            for load in Payload::chosen(&args.sizes, &args.fields, tasks) {
                match lay_out(load, tasks, libraries) {
                    Ok(layout) => cases.push((load, layout)),
                    Err(reason) => left_out.push((load, format!("{load} with {tasks}: {reason}"))),
                }
            }
            let seatings = Seating::all(&machine.cpus, machine.processors, tasks).into_iter();
            series.extend(
                seatings
                    .filter(|_| !cases.is_empty())
                    .map(|seating| CrewCases {
                        seating,
                        cases: cases.clone(),
                    }),
            );
        }
        let is_timed = |load: Payload| {
            series
                .iter()
                .flat_map(|it| &it.cases)
                .any(|case| case.0 == load)
        };
        let is_needed = |load| series.is_empty() || (!args.sizes.is_empty() && !is_timed(load));
        if let Some((_, reason)) = left_out.iter().find(|(load, _)| is_needed(*load)) {
            return Err(Error::invalid(format!(
                "cannot time {reason}. Choose other --sizes, --fields or --tasks"
            )));
        }
        let notes = left_out
            .iter()
            .map(|(_, reason)| format!("Left out: {reason}."));
        Ok(Self {
            notes: notes.collect(),
            series,
        })
    }

    pub fn count(&self) -> usize {
        self.series.iter().map(|series| series.cases.len()).sum()
    }
}

/// The time for the rounds of one of a series' cases. Every series gets the same, so that a pair's many
/// cases do not crowd out the few with many tasks.
pub fn time_of_case(series: usize, cases: usize) -> Duration {
    (ALL_ROUNDS / (series * cases) as u32).clamp(SHORTEST_CASE, LONGEST_CASE)
}

/// The layout of a case, if there is memory for all ways at once beside so many MPI libraries.
fn lay_out(load: Payload, tasks: Tasks, libraries: u64) -> Result<Banding> {
    let layout = Banding::new(load, tasks);
    let layout = layout.ok_or_else(|| Error::invalid("there are more tasks than values"))?;
    // Each counts copies of the load, both ways. Couplet has two runs with rings of two slots, and a
    // library has a window and at most three jobs.
    let (rings, windows, jobs) = (8, 2 * libraries, 3 * libraries);
    let (arrays, views, floor) = (4 + 4 * jobs, 2, 2);
    // A process has its code and whole huge pages. In /dev/shm, one of MPI has buffers, and a window
    // has each task's part in whole huge pages.
    let tasks = tasks.count() as u64;
    let processes = tasks * (1 + jobs);
    let shared = (rings + windows) * load.total() + tasks * (jobs + libraries) * 4 * MIB;
    let private = (arrays + views + floor) * load.total() + processes * 16 * MIB;
    check_room(shared + private, shared)?;
    Ok(layout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_and_large_hosts_take_as_long_and_many_tasks_get_their_share() {
        // Two cores have one series. 256 have three of a pair, and four of more tasks.
        for cases in [&[10][..], &[10, 10, 10, 2, 2, 2, 2]] {
            let of_series = |&count: &usize| time_of_case(cases.len(), count) * count as u32;
            for time in cases.iter().map(of_series) {
                assert_eq!((time.as_secs_f64() * cases.len() as f64).round(), 40.0);
            }
        }
    }
}
