//! Timing one case: every way takes short turns, in an order that flips with each round.

use std::time::{Duration, Instant};

use couplet::Result;

use super::{
    cases::{Banding, Payload},
    crew::{Crew, TurnReport},
    seating::Seating,
    usage::{HostUsage, OtherWork},
    ways::{Way, WayKind},
};

const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 31;
/// The limits of a turn's length in seconds. Where tasks share cores, it must outlast the scheduler's
/// slices.
const SHORTEST_TURN: f64 = 0.002;
const LONGEST_TURN: f64 = 0.02;
const CROWDED_TURN: f64 = 0.05;

/// How long a case is timed, once it is set up and its turns have their length.
#[derive(Clone, Copy)]
pub enum Effort {
    /// The fewest rounds, of one step each.
    Quick,
    About(Duration),
}

/// One way of one crew, and its turns.
pub struct Entrant {
    /// The crew's index. Its ways share a board, and so time the same flag.
    pub crew: usize,
    pub kind: WayKind,
    pub name: String,
    pub turns: Vec<TurnReport>,
}

pub struct Race {
    pub load: Payload,
    pub entrants: Vec<Entrant>,
    pub other_work: Option<OtherWork>,
}

/// What an entrant's turns consist of.
struct Runner {
    way: Way,
    steps: u64,
}

impl Race {
    pub fn run(
        crews: &mut [Crew<'_>],
        seating: &Seating,
        (load, layout): (Payload, Banding),
        effort: Effort,
    ) -> Result<Self> {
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
                runners.push(Runner { way, steps });
                let remark = crew
                    .program
                    .remark
                    .map_or(String::new(), |it| format!(", {it}"));
                entrants.push(Entrant {
                    crew: index,
                    kind: way.kind(),
                    name: format!("{}, {way}{remark}", crew.library),
                    turns: Vec::new(),
                });
            }
        }

        let usage =
            |crews: &[Crew<'_>]| HostUsage::now(crews.iter().map(|crew| crew.cpu_seconds).sum());
        let (before, start) = (usage(crews), Instant::now());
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
                let (Runner { way, steps }, entrant) = (&runners[index], &mut entrants[index]);
                entrant.turns.push(crews[entrant.crew].turn(*way, *steps)?);
            }
        }
        let after = usage(crews);
        let own = seating.usable_processors();
        Ok(Self {
            load,
            entrants,
            other_work: before
                .zip(after)
                .and_then(|(before, after)| after.other_work_since(&before, &own)),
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
