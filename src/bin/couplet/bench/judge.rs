//! From turns to medians, ratios and verdicts.

use serde::Serialize;

use super::{
    cases::Payload,
    crew::TurnReport,
    race::{Entrant, Race},
    seating::{Placement, Seating},
    ways::WayKind,
};

/// A flag that crosses faster than this, in seconds, may have stayed within one last-level cache.
pub const NEAR: f64 = 120e-9;
/// With fewer turns of any way, the fastest may be missing.
const FEWEST_TURNS: usize = 3;
/// Times that differ by less than this share are even.
const MARGIN: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Quartiles {
    pub lower: f64,
    pub median: f64,
    pub upper: f64,
}

/// The value below which this share of some values lies. There must be one.
fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (
        sorted[place.floor() as usize],
        sorted[place.ceil() as usize],
    );
    below + (above - below) * place.fract()
}

impl Quartiles {
    fn of(values: &[f64]) -> Self {
        let [lower, median, upper] = [0.25, 0.5, 0.75].map(|share| quantile(values, share));
        Self {
            lower,
            median,
            upper,
        }
    }
}

/// One way's time for half a step.
#[derive(Serialize)]
pub struct Timing {
    pub kind: WayKind,
    pub name: String,
    pub seconds: Quartiles,
    pub turns: Vec<f64>,
    /// The round of each turn, in ascending order.
    pub rounds: Vec<usize>,
}

impl Timing {
    /// A peer's time over this one, in the rounds that both have. `None` if those are too few.
    fn times_as_fast_as(&self, peer: &Self) -> Option<Quartiles> {
        let ratios = self
            .rounds
            .iter()
            .zip(&self.turns)
            .filter_map(|(round, ours)| {
                Some(peer.turns[peer.rounds.binary_search(round).ok()?] / ours)
            });
        let ratios = Vec::from_iter(ratios);
        (ratios.len() >= FEWEST_TURNS).then(|| Quartiles::of(&ratios))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Faster,
    Even,
    Slower,
    /// The quartiles lie on both sides of 1, or the cores moved in nearly every turn.
    Unclear,
    TooBusy,
}

/// One of Couplet's ways beside the fastest way of a kind.
#[derive(Serialize)]
pub struct Comparison {
    pub couplet: WayKind,
    pub peer: WayKind,
    /// The peer's time over Couplet's, round by round.
    pub times_as_fast: Quartiles,
    pub verdict: Verdict,
}

#[derive(Serialize)]
pub struct CaseFinding {
    #[serde(flatten)]
    pub load: Payload,
    pub other_load: Option<f64>,
    pub timings: Vec<Timing>,
    pub comparisons: Vec<Comparison>,
}

impl CaseFinding {
    /// From the turns that `counts` accepts. `None` if any way or comparison has too few of them.
    fn new(
        race: &Race,
        counts: impl Fn(&TurnReport) -> bool,
        doubt: Option<Verdict>,
    ) -> Option<Self> {
        let timing = |entrant: &Entrant| {
            let mut rounds = Vec::from_iter(0..entrant.turns.len());
            rounds.retain(|&round| counts(&entrant.turns[round]));
            let turns = Vec::from_iter(rounds.iter().map(|&round| entrant.turns[round].one_way));
            (turns.len() >= FEWEST_TURNS).then(|| Timing {
                kind: entrant.kind,
                name: entrant.name.clone(),
                seconds: Quartiles::of(&turns),
                turns,
                rounds,
            })
        };
        let mut row = Self {
            load: race.load,
            other_load: race.other_work.map(|work| work.processors),
            timings: race.entrants.iter().map(timing).collect::<Option<_>>()?,
            comparisons: Vec::new(),
        };
        let contests: &[[WayKind; 2]] = match row.fastest(WayKind::Sends) {
            Some(_) => &[
                [WayKind::InPlace, WayKind::Sends],
                [WayKind::Copying, WayKind::Sends],
                [WayKind::InPlace, WayKind::Window],
            ],
            None => &[
                [WayKind::InPlace, WayKind::Floor],
                [WayKind::Copying, WayKind::Floor],
            ],
        };
        let compare = |&[couplet, peer]: &[WayKind; 2]| {
            let ratio = row.fastest(couplet)?.times_as_fast_as(row.fastest(peer)?)?;
            Some(Comparison {
                couplet,
                peer,
                times_as_fast: ratio,
                verdict: doubt.unwrap_or(match ratio {
                    _ if (ratio.median - 1.0).abs() < MARGIN => Verdict::Even,
                    _ if ratio.lower > 1.0 => Verdict::Faster,
                    _ if ratio.upper < 1.0 => Verdict::Slower,
                    _ => Verdict::Unclear,
                }),
            })
        };
        let contests = contests
            .iter()
            .filter(|[_, peer]| row.fastest(*peer).is_some());
        row.comparisons = contests.map(compare).collect::<Option<_>>()?;
        Some(row)
    }

    pub fn fastest(&self, kind: WayKind) -> Option<&Timing> {
        let timings = self.timings.iter().filter(|timing| timing.kind == kind);
        timings.min_by(|one, other| one.seconds.median.total_cmp(&other.seconds.median))
    }

    pub fn is_too_busy(&self) -> bool {
        self.comparisons
            .iter()
            .any(|it| it.verdict == Verdict::TooBusy)
    }
}

/// Which turns a section has, if the host moved a pair's cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    Near,
    Far,
    /// Those of the cases that had too few turns of either kind.
    Moving,
}

/// The results of one seating.
#[derive(Serialize)]
pub struct SeatingFindings {
    #[serde(flatten)]
    pub seating: Seating,
    pub distance: Option<Distance>,
    /// The time of a bare flag between a pair's cores.
    pub flag_seconds: Option<f64>,
    /// Whether that time agrees with what the kernel says of the cores.
    pub is_confirmed: Option<bool>,
    pub rows: Vec<CaseFinding>,
}

impl SeatingFindings {
    /// One section, or one for each distance that the flags' times show. `nearer` is that time for the
    /// last pair that should be closer than this one.
    pub fn all(seating: &Seating, races: &[Race], nearer: Option<f64>) -> Vec<Self> {
        let doubt = |race: &Race| race.other_work?.is_too_much.then_some(Verdict::TooBusy);
        let flags = flags_of(races.iter().flat_map(|race| &race.entrants));
        // On a busy host a slow flag means only that a task was kept waiting.
        let is_quiet = races.iter().filter_map(doubt).count() * 2 <= races.len();
        let border = border(races).filter(|_| is_quiet);
        let is_at = |distance, flag: f64| match (distance, border) {
            (Some(Distance::Near), Some(border)) => flag < border,
            (Some(Distance::Far), Some(border)) => flag >= border,
            _ => true,
        };
        let section = |distance: Option<Distance>, rows: Vec<CaseFinding>| {
            let flags = Vec::from_iter(flags.iter().copied().filter(|&flag| is_at(distance, flag)));
            let flag_seconds = (!flags.is_empty()).then(|| quantile(&flags, 0.5));
            let is_confirmed =
                flag_seconds
                    .filter(|_| is_quiet)
                    .and_then(|flag| match seating.placement {
                        Placement::SharedCache => Some(flag < NEAR),
                        Placement::OneSocket | Placement::AcrossSockets => {
                            nearer.map(|nearer| flag > 1.2 * nearer)
                        }
                        _ => None,
                    });
            Self {
                seating: seating.clone(),
                distance,
                flag_seconds,
                is_confirmed,
                rows,
            }
        };

        let distances = match border {
            Some(_) => vec![Some(Distance::Near), Some(Distance::Far)],
            None => vec![None],
        };
        let mut sections = Vec::from_iter(distances.into_iter().map(|distance| {
            let stayed = |turn: &TurnReport| turn.flags.iter().all(|&flag| is_at(distance, flag));
            let rows = races
                .iter()
                .filter_map(|race| CaseFinding::new(race, stayed, doubt(race)));
            section(distance, rows.collect())
        }));
        let is_judged = |race: &Race| {
            sections
                .iter()
                .flat_map(|it| &it.rows)
                .any(|row| row.load == race.load)
        };
        let rest = races.iter().filter(|race| !is_judged(race));
        let rest = rest.filter_map(|race| {
            CaseFinding::new(race, |_| true, doubt(race).or(Some(Verdict::Unclear)))
        });
        let rest = section(Some(Distance::Moving), rest.collect());
        sections.push(rest);
        sections.retain(|section| !section.rows.is_empty());
        sections
    }
}

/// The times that these entrants' flags took, in ascending order.
fn flags_of<'a>(entrants: impl IntoIterator<Item = &'a Entrant>) -> Vec<f64> {
    let turns = entrants.into_iter().flat_map(|entrant| &entrant.turns);
    let mut flags = Vec::from_iter(turns.flat_map(|turn| turn.flags).filter(|&flag| flag > 0.0));
    flags.sort_by(f64::total_cmp);
    flags
}

/// The time that tells near cores from far ones, if one board's flag has shown both for some turns.
/// Boards differ even between cores that stay put, since a flag's time depends on its address.
fn border(races: &[Race]) -> Option<f64> {
    let boards = races
        .iter()
        .flat_map(|race| race.entrants.chunk_by(|one, next| one.crew == next.crew));
    let borders = Vec::from_iter(boards.map(flags_of).filter_map(|flags| {
        // A turn has two flags.
        let outliers = 2 * FEWEST_TURNS - 1;
        let (&fast, &slow) = (flags.get(outliers)?, flags.iter().nth_back(outliers)?);
        (slow > 2.0 * fast && slow > NEAR).then(|| (fast * slow).sqrt())
    }));
    (!borders.is_empty()).then(|| quantile(&borders, 0.5))
}

#[cfg(test)]
mod tests {
    use super::{
        super::{cases::Tasks, usage::OtherWork},
        *,
    };
    use crate::launcher::placement::Cpu;

    const FAR: f64 = 300e-9;
    const CLOSE: f64 = 40e-9;

    /// Eight rounds. In place always takes 2 and copying 8; MPI's sends take 6 or `sends`.
    fn race(flag: impl Fn(usize) -> f64, sends: impl Fn(usize) -> f64) -> Race {
        let entrant = |kind, name: &str, time: &dyn Fn(usize) -> f64| Entrant {
            crew: usize::from(kind == WayKind::Sends),
            kind,
            name: name.to_owned(),
            turns: Vec::from_iter((0..8).map(|round| TurnReport {
                one_way: time(round),
                flags: [flag(round); 2],
            })),
        };
        Race {
            load: Payload {
                fields: 1,
                bytes: 64,
            },
            entrants: vec![
                entrant(WayKind::InPlace, "", &|_| 2.0),
                entrant(WayKind::Copying, "", &|_| 8.0),
                entrant(WayKind::Sends, "steady", &|_| 6.0),
                entrant(WayKind::Sends, "other", &sends),
            ],
            other_work: None,
        }
    }

    fn judge(race: Race, socket: usize, nearer: Option<f64>) -> Vec<SeatingFindings> {
        let cpu = |id, socket| Cpu {
            id,
            core: id,
            cache: socket,
            node: socket,
            socket,
        };
        let seating = Seating::all(&[cpu(0, 0), cpu(1, socket)], 2, Tasks::split(2)).remove(0);
        SeatingFindings::all(&seating, &[race], nearer)
    }

    fn outcome(section: &SeatingFindings) -> Vec<(f64, Verdict)> {
        let comparisons = section.rows[0].comparisons.iter();
        comparisons
            .map(|it| (it.times_as_fast.median, it.verdict))
            .collect()
    }

    #[test]
    fn quartiles_lie_between_the_values() {
        let Quartiles {
            lower,
            median,
            upper,
        } = Quartiles::of(&[4.0, 1.0, 100.0, 2.0]);
        assert_eq!([lower, median, upper], [1.75, 3.0, 28.0]);
    }

    #[test]
    fn mpi_gets_its_fastest_way_and_a_loss_is_called_one() {
        let judged =
            |sends: &dyn Fn(usize) -> f64| outcome(&judge(race(|_| CLOSE, sends), 0, None)[0]);
        assert_eq!(
            judged(&|_| 4.0),
            [(2.0, Verdict::Faster), (0.5, Verdict::Slower)]
        );
        assert_eq!(
            judged(&|_| 9.0),
            [(3.0, Verdict::Faster), (0.75, Verdict::Slower)]
        );
        assert_eq!(judged(&|_| 2.0)[0], (1.0, Verdict::Even));
        assert_eq!(
            judged(&|round| [1.0, 5.0][round % 2])[0],
            (1.5, Verdict::Unclear)
        );
    }

    #[test]
    fn a_busy_machine_gets_no_verdict() {
        let mut race = race(|round| [CLOSE, 1e-3][round % 2], |_| 4.0);
        race.other_work = Some(OtherWork {
            processors: 0.6,
            is_too_much: true,
        });
        let sections = judge(race, 0, None);
        assert_eq!((sections.len(), sections[0].is_confirmed), (1, None));
        assert_eq!(
            outcome(&sections[0]),
            [(2.0, Verdict::TooBusy), (0.5, Verdict::TooBusy)]
        );
    }

    #[test]
    fn turns_are_told_apart_when_the_cores_move() {
        let moved = race(
            |round| [CLOSE, FAR][round / 4],
            |round| [1.0, 4.0][round / 4],
        );
        let sections = judge(moved, 0, None);
        let found = sections.iter().map(|it| {
            (
                it.distance.unwrap(),
                it.is_confirmed.unwrap(),
                outcome(it)[0].0,
            )
        });
        assert_eq!(
            Vec::from_iter(found),
            [(Distance::Near, true, 0.5), (Distance::Far, false, 2.0)]
        );

        let mut restless = race(|_| CLOSE, |_| 4.0);
        restless.entrants[3]
            .turns
            .iter_mut()
            .for_each(|turn| turn.flags[1] = FAR);
        let sections = judge(restless, 0, None);
        assert_eq!(
            (sections.len(), sections[0].distance),
            (1, Some(Distance::Moving))
        );
        assert_eq!(outcome(&sections[0])[0], (2.0, Verdict::Unclear));
    }

    #[test]
    fn boards_that_differ_but_do_not_change_are_not_told_apart() {
        let mut steady = race(|_| CLOSE, |_| 4.0);
        for entrant in &mut steady.entrants[2..] {
            entrant
                .turns
                .iter_mut()
                .for_each(|turn| turn.flags = [FAR; 2]);
        }
        steady.entrants[0].turns[0].flags = [FAR; 2];
        let sections = judge(steady, 1, None);
        assert_eq!((sections.len(), sections[0].distance), (1, None));
    }

    #[test]
    fn after_a_split_turns_are_paired_by_round_and_the_title_has_the_placement() {
        let time = |round| (1 + round) as f64 / 4.0;
        let mut moved = race(|round| [CLOSE, FAR][round / 4], |round| 2.0 * time(round));
        for (round, turn) in moved.entrants[0].turns.iter_mut().enumerate() {
            turn.one_way = time(round);
        }
        moved.entrants[0].turns[0].flags[0] = FAR;
        let near = judge(moved, 1, None).remove(0);
        assert_eq!(outcome(&near)[0], (2.0, Verdict::Faster));
        assert_eq!(
            near.title(),
            "2 tasks, on two sockets (while the cores were near)"
        );
    }

    #[test]
    fn two_sockets_must_be_further_apart_than_one() {
        let is_confirmed = |flag| judge(race(|_| flag, |_| 4.0), 1, Some(CLOSE))[0].is_confirmed;
        assert_eq!([FAR, CLOSE].map(is_confirmed), [Some(true), Some(false)]);
    }
}
