//! The cases of one benchmark: those that the user chose and that the host can hold.

use bytesize::MIB;
use couplet::{Error, Result};

use super::{
    Args,
    cases::{Layout, Load, Tasks},
    machine::{Machine, check_room},
    seating::Seating,
};

/// The cases that the same running tasks go through.
pub struct Series {
    pub seating: Seating,
    pub cases: Vec<(Load, Layout)>,
}

pub struct Plan {
    pub series: Vec<Series>,
    /// Which cases are left out, and why.
    pub notes: Vec<String>,
}

impl Plan {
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
            for load in Load::chosen(&args.sizes, &args.fields, tasks) {
                match lay_out(load, tasks, libraries) {
                    Ok(layout) => cases.push((load, layout)),
                    Err(reason) => left_out.push((load, format!("{load} with {tasks}: {reason}"))),
                }
            }
            let seatings = Seating::all(&machine.cpus, machine.processors, tasks).into_iter();
            series.extend(
                seatings
                    .filter(|_| !cases.is_empty())
                    .map(|seating| Series {
                        seating,
                        cases: cases.clone(),
                    }),
            );
        }
        let is_timed = |load: Load| {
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

/// The layout of a case, if there is memory for all ways at once beside so many MPI libraries.
fn lay_out(load: Load, tasks: Tasks, libraries: u64) -> Result<Layout> {
    let layout = Layout::new(load, tasks);
    let layout = layout.ok_or_else(|| Error::invalid("there are more tasks than values"))?;
    // Each counts copies of the load, both ways. Couplet has two runs with rings of two slots, and a
    // library has a window and at most two jobs.
    let (rings, windows) = (8, 2 * libraries);
    let (arrays, views, floor) = (4 + 8 * libraries, 2, 2);
    // A process has its code and whole huge pages, and one of MPI has buffers in /dev/shm.
    let (processes, ranks) = (
        tasks.count() as u64 * (1 + 2 * libraries),
        tasks.count() as u64 * 2 * libraries,
    );
    let shared = (rings + windows) * load.total() + ranks * 4 * MIB;
    let private = (arrays + views + floor) * load.total() + processes * 16 * MIB;
    check_room(shared + private, shared)?;
    Ok(layout)
}
