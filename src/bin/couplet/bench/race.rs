//! Timing one case: every way takes short turns, in an order that flips with each round.

use std::time::{Duration, Instant};

use couplet::Result;
use rustix::time::ClockId;

use super::{
    cases::{Layout, Load},
    crew::{Crew, Turn},
    machine::Machine,
    seating::Seating,
    task::seconds,
    ways::{Kind, Way},
};

const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 31;
/// The limits of a turn's length in seconds. Where tasks share cores, it must outlast the scheduler's
/// slices.
const SHORTEST_TURN: f64 = 0.002;
const LONGEST_TURN: f64 = 0.02;
const CROWDED_TURN: f64 = 0.05;

/// How long a case is timed.
#[derive(Clone, Copy)]
pub enum Effort {
    /// The fewest rounds, of one step each.
    Quick,
    About(Duration),
}

/// One way of one crew, and its turns.
pub struct Entrant {
    pub kind: Kind,
    pub name: String,
    pub turns: Vec<Turn>,
}

pub struct Race {
    pub load: Load,
    pub entrants: Vec<Entrant>,
    /// How many of the tasks' processors other programs, or a virtual machine's host, kept busy.
    pub other_load: Option<f64>,
}

/// Who takes an entrant's turns, and how long they are.
struct Runner {
    crew: usize,
    way: Way,
    steps: u64,
}

impl Race {
    pub fn run(
        crews: &mut [Crew<'_>],
        seating: &Seating,
        (load, layout): (Load, Layout),
        effort: Effort,
    ) -> Result<Self> {
        let start = Instant::now();
        let budget = match effort {
            Effort::Quick => Duration::ZERO,
            Effort::About(budget) => budget,
        };
        let count: usize = crews.iter().map(|crew| crew.program.ways.len()).sum();
        let length = match seating.is_crowded() {
            true => CROWDED_TURN,
            false => (budget.as_secs_f64() / (MOST_ROUNDS * count) as f64)
                .clamp(SHORTEST_TURN, LONGEST_TURN),
        };

        let (mut entrants, mut runners) = (Vec::new(), Vec::new());
        for (index, crew) in crews.iter_mut().enumerate() {
            crew.open_case(layout)?;
            for way in crew.program.ways.clone() {
                let steps = match effort {
                    Effort::Quick => crew.turn(way, 1).map(|_| 1)?,
                    Effort::About(_) => steps_in(length, crew, way)?,
                };
                runners.push(Runner {
                    crew: index,
                    way,
                    steps,
                });
                let remark = crew
                    .program
                    .remark
                    .map_or(String::new(), |it| format!(", {it}"));
                entrants.push(Entrant {
                    kind: way.kind(),
                    name: format!("{}, {way}{remark}", crew.library),
                    turns: Vec::new(),
                });
            }
        }

        let before = Usage::now(crews, seating);
        for round in 0..MOST_ROUNDS {
            if round >= FEWEST_ROUNDS && start.elapsed() > budget {
                break;
            }
            for place in 0..count {
                let index = if round % 2 == 0 {
                    place
                } else {
                    count - 1 - place
                };
                let Runner { crew, way, steps } = runners[index];
                entrants[index].turns.push(crews[crew].turn(way, steps)?);
            }
        }
        let after = Usage::now(crews, seating);
        Ok(Self {
            load,
            entrants,
            other_load: before
                .zip(after)
                .map(|(before, after)| after.other_load_since(&before)),
        })
    }
}

/// How many steps take about `length` seconds. The first turn also touches all memory.
fn steps_in(length: f64, crew: &mut Crew<'_>, way: Way) -> Result<u64> {
    let mut steps = 1;
    loop {
        let mut step = 2.0 * crew.turn(way, steps)?.one_way;
        let is_enough = |step: f64| step * steps as f64 >= length / 4.0;
        // A turn that was held up would make all later ones too short, so it is taken again.
        if is_enough(step) && step < 2.0 * LONGEST_TURN {
            step = step.min(2.0 * crew.turn(way, steps)?.one_way);
        }
        if is_enough(step) {
            return Ok((length / step).ceil() as u64);
        }
        steps *= 4;
    }
}

/// What the tasks' processors have been doing up to a moment, in seconds.
struct Usage {
    at: Instant,
    processors: usize,
    /// Idle, or at work for the benchmark.
    explained: f64,
}

impl Usage {
    fn now(crews: &[Crew<'_>], seating: &Seating) -> Option<Self> {
        let processors = seating.usable_processors();
        let tasks: f64 = crews.iter().map(|crew| crew.cpu_seconds).sum();
        Some(Self {
            at: Instant::now(),
            processors: processors.len(),
            explained: Machine::idle_seconds(&processors)?
                + tasks
                + seconds(ClockId::ProcessCPUTime),
        })
    }

    fn other_load_since(&self, before: &Self) -> f64 {
        let explained = (self.explained - before.explained) / (self.at - before.at).as_secs_f64();
        (self.processors as f64 - explained).max(0.0)
    }
}
