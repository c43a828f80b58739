//! Plans made from declarations alone, without a run.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::grid::Tile;
use crate::time::{Filter, Lag, Need};

/// The key of the one grid that these tests use.
const GRID: u64 = 1;

pub(crate) fn grids() -> Grids {
    [(GRID, Grid::named("r4x4").unwrap())].into_iter().collect()
}

pub(crate) fn produces(name: &str, rows: Range<usize>, every: u32) -> Production {
    Production {
        member: None,
        name: name.into(),
        grid: GRID,
        tile: Tile::new(0..4, rows),
        every: Some(f64::from(every).into()),
        format: Format {
            dtype: DType::F64,
            missing: None,
            fraction: false,
        },
        units: None,
        attributes: Default::default(),
        nan: Nan::Error,
        span: Span::default(),
        elastic: false,
    }
}

pub(crate) fn consumes(name: &str, every: u32, lag: u32, filter: Filter) -> Consumption {
    Consumption {
        member: None,
        name: name.into(),
        grid: GRID,
        tile: Tile::new(0..4, 0..4),
        every: Some(f64::from(every).into()),
        lag: Lag::Seconds(lag.into()),
        filter,
        names_time: true,
        field: Vec::new(),
        source: None,
        units: None,
        slack: 0,
        skip: false,
        optional: false,
        budget: false,
        vector: None,
        declines_vector: false,
        quantity: None,
        names_method: false,
        weights: None,
        regrid: RegridOptions::default(),
        since: Since::default(),
    }
}

pub(crate) fn task(
    (component, rank): (&str, usize),
    produces: impl Into<Vec<Production>>,
    consumes: impl Into<Vec<Consumption>>,
) -> Declarations {
    Declarations {
        component: component.into(),
        rank,
        produces: produces.into(),
        consumes: consumes.into(),
        ..Declarations::default()
    }
}

fn plan(tasks: &[Declarations]) -> Result<Plan> {
    Plan::new(tasks, &grids())
}

fn faults(tasks: &[Declarations]) -> String {
    plan(tasks).err().expect("there is a fault").to_string()
}

#[test]
fn consumers_share_a_stream_unless_they_reduce_differently() {
    let wishes = [
        consumes("sst", 10, 0, Filter::Instant),
        consumes("sst", 15, 0, Filter::Hold),
        consumes("sst", 20, 0, Filter::Mean),
        consumes("sst", 20, 0, Filter::Mean),
        consumes("sst", 20, 0, Filter::Max),
    ];
    let tasks = [
        task(("sea", 0), [produces("sst", 0..1, 10)], []),
        task(("sea", 1), [produces("sst", 1..4, 10)], []),
        task(("air", 0), [], wishes),
    ];
    let plan = plan(&tasks).unwrap();
    let streams = &plan.fields[0].streams;
    let shape = |stream: &Stream| (stream.readers.len(), stream.rings.len());
    assert_eq!(
        Vec::from_iter(streams.iter().map(shape)),
        [(2, 2), (2, 2), (1, 2)]
    );
}

#[test]
fn a_ring_holds_the_lag_and_two_more_and_the_depth_asked_for() {
    for (lag, slack, depth) in [(0, 0, 2), (30, 0, 5), (30, 4, 9)] {
        let wanted = Consumption {
            slack,
            ..consumes("sst", 10, lag, Filter::Instant)
        };
        let tasks = [
            task(("sea", 0), [produces("sst", 0..4, 10)], []),
            task(("air", 0), [], [wanted]),
        ];
        assert_eq!(
            plan(&tasks).unwrap().fields[0].streams[0].rings[0].depth,
            depth
        );
    }
}

#[test]
fn all_faults_are_listed_once_and_in_one_order_whoever_came_first() {
    let misspelt = || [consumes("heatflux", 10, 0, Filter::Instant)];
    let mut tasks = [
        task(("air", 0), [produces("heat_flux", 0..3, 10)], []),
        task(("air", 1), [produces("heat_flux", 2..4, 10)], []),
        task(("sea", 0), [], misspelt()),
        task(("sea", 1), [], misspelt()),
        task(
            ("ice", 0),
            [],
            [consumes("heat_flux", 15, 0, Filter::Instant)],
        ),
    ];
    let message = faults(&tasks);
    for part in [
        "3 faults",
        "overlap: air[0]",
        "Did you mean \"heat_flux\"",
        "not a multiple",
    ] {
        assert!(message.contains(part), "no {part:?} in: {message}");
    }
    tasks.reverse();
    assert_eq!(faults(&tasks), message);
}

/// A producer's period, and for each consumer its period and lag in those, and its filter.
fn schedules() -> impl Strategy<Value = (u32, Vec<(u32, u32, Filter)>)> {
    let filters = [Filter::Instant, Filter::Mean, Filter::Hold, Filter::Linear];
    let consumer = (1..6_u32, 0..8_u32, prop::sample::select(filters.to_vec()));
    (1..5_u32, prop::collection::vec(consumer, 1..4))
}

fn planned((period, consumers): (u32, Vec<(u32, u32, Filter)>)) -> Plan {
    let wishes = consumers.iter().map(|&(every, lag, filter)| {
        // These two also work between the producer's samples.
        let unit = if matches!(filter, Filter::Hold | Filter::Linear) {
            1
        } else {
            period
        };
        consumes("sst", every * unit, lag * unit, filter)
    });
    let tasks = [
        task(("sea", 0), [produces("sst", 0..1, period)], []),
        task(("air", 0), [], Vec::from_iter(wishes)),
        task(("sea", 1), [produces("sst", 1..4, period)], []),
    ];
    plan(&tasks).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::with_cases(128)
    })]

    #[test]
    fn slots_lie_apart_and_within_their_producers_share_of_the_arena(case in schedules()) {
        let plan = planned(case);
        let (field, mut spans) = (&plan.fields[0], Vec::new());
        for stream in &field.streams {
            for (ring, (seat, _)) in stream.rings.iter().zip(field.parts.iter()) {
                let span = ring.slots..ring.slots + (ring.depth * ring.slot_bytes) as u64;
                let own = &plan.tasks[*seat].slots;
                prop_assert!(plan.control_bytes <= own.start && own.end <= plan.arena_bytes);
                prop_assert!(own.start <= span.start && span.end <= own.end);
                spans.push(span);
            }
        }
        spans.sort_by_key(|span| span.start);
        prop_assert!(spans.windows(2).all(|pair| pair[0].end <= pair[1].start));
    }

    /// Just after any send, the samples that are sent and that some get from then on needs fit.
    #[test]
    fn a_ring_holds_every_sample_that_is_still_needed(case in schedules()) {
        for stream in &planned(case).fields[0].streams {
            for sent in 0..60 {
                let mut needed = std::collections::BTreeSet::new();
                for demand in &stream.demands {
                    let first = demand.gets.ceil(demand.sends.tick(sent));
                    for get in first..first + 60 {
                        match (demand.need(get), stream.reduction()) {
                            (Need::Nothing, _) => {}
                            (_, Some(_)) => needed.extend((*demand.window(get).end() <= sent).then_some(get as u64)),
                            (Need::One(sample), _) => needed.extend([sample].into_iter().filter(|&it| it <= sent as u64)),
                            (Need::Between(sample, _), _) => needed.extend([sample, sample + 1].into_iter().filter(|&it| it <= sent as u64)),
                        }
                    }
                }
                prop_assert!(needed.len() <= stream.rings[0].depth);
            }
        }
    }
}

#[test]
fn cells_that_nobody_produces_are_warned_of_only_where_a_fill_hides_them() {
    let warnings = |fill, unmasked_rows: usize| {
        let mut wanted = consumes("sst", 1, 0, Filter::Instant);
        wanted.regrid.fill = fill;
        let tasks = [
            task(("sea", 0), [produces("sst", 0..1, 1)], []),
            task(("sea", 1), [produces("sst", 1..2, 1)], []),
            task(("air", 0), [], [wanted]),
        ];
        let mask = Vec::from_iter((0..16).map(|cell| cell / 4 < unmasked_rows));
        let grids = Grids::from([(GRID, grids()[&GRID].clone().with_mask(&mask).unwrap())]);
        unproduced::warnings(&Plan::new(&tasks, &grids).unwrap(), &tasks, &grids).concat()
    };
    use crate::regrid::Fill;
    let warning = warnings(Fill::Nearest, 3);
    let expected = "no task of sea produces 4 of the 12 unmasked cells of \"sst\", and `fill` hides that from air";
    assert!(warning.starts_with(expected), "{warning}");
    assert_eq!(warnings(Fill::Nearest, 2) + &warnings(Fill::None, 3), "");
}

#[test]
fn units_that_only_the_consumer_states_are_warned_of() {
    let warnings = |own: Option<&str>, wanted: Option<&str>| {
        let (mut sent, mut got) = (
            produces("sst", 0..4, 1),
            consumes("sst", 1, 0, Filter::Instant),
        );
        (sent.units, got.units) = (own.map(Into::into), wanted.map(Into::into));
        let tasks = [task(("sea", 0), [sent], []), task(("air", 0), [], [got])];
        Plan::new(&tasks, &grids())
            .unwrap()
            .warnings(&tasks, &grids())
            .concat()
    };
    let warning = warnings(None, Some("K"));
    assert!(warning.contains("from sea: it has no `units`"), "{warning}");
    assert_eq!(
        warnings(Some("degC"), Some("K")) + &warnings(Some("K"), None) + &warnings(None, None),
        ""
    );
}
