//! An experiment gives on several hosts what it gives on one.

use crate::{
    cluster::{budgets, puppet},
    data::Folder,
};

/// The demo with coarse grids and an exact archive, its atmosphere on one host and the rest on another.
fn demo(run: &str) -> String {
    let text = include_str!("../../src/bin/couplet/demo/experiment.toml");
    let (_, text) = text.split_once("[run]").unwrap();
    let edits = [
        ("duration = \"25mo\"", run),
        ("\"n32\"", "\"n8\""),
        ("r360x180", "r48x24"),
        ("\"f32\"", "\"f64\""),
        (
            "[component.atmosphere]",
            "[component.atmosphere]\nhost = 'air'",
        ),
        ("[component.ocean]", "[component.ocean]\nhost = 'sea'"),
        ("[component.archive]", "[component.archive]\nhost = 'sea'"),
    ];
    edits.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "the demo has no {old:?}");
        text.replace(old, new)
    })
}

#[track_caller]
fn assert_same_archive(a: &Folder, b: &Folder) {
    for name in ["time", "air_temperature", "sst", "ice_albedo", "ice_cover"] {
        let bits = |folder: &Folder| {
            let file = netcdf::open(folder.path("demo.nc")).unwrap();
            let values = file.variable(name).unwrap().get_values::<f64, _>(..);
            Vec::from_iter(values.unwrap().into_iter().map(f64::to_bits))
        };
        assert!(bits(a).len() >= 2 && bits(a) == bits(b), "{name} differs");
    }
}

pub fn the_split_demo_gives_the_same_bits_and_budgets() {
    let (alone, split, text) = (
        Folder::default(),
        Folder::default(),
        demo("duration = '2mo'"),
    );
    let expected = alone.experiment(&text).couplet("run").succeeds();
    let said = split.experiment(&text).bridges(2);
    assert_same_archive(&split, &alone);
    assert!(expected.contains("Budget of heat_release"), "{expected}");
    assert_eq!(budgets(&said), budgets(&expected));
    split.has_left_no_shared_memory();
}

pub fn a_checkpoint_passes_between_one_host_and_two_in_the_middle_of_a_day() {
    let until = |end: &str| demo(&format!("duration = '{end}'\ncheckpoint_every = '501h'"));
    let (whole, broken) = (Folder::default(), Folder::default());
    whole.runs(&until("2mo"));

    broken.runs(&until("501h"));
    let restart = |hours: u32| {
        format!(
            "restart = 'checkpoints/{}-{}'\n",
            broken.run_name(),
            hours * 3600
        )
    };
    let said = broken
        .experiment(&(restart(501) + &until("1002h")))
        .bridges(2);
    assert!(said.contains("carried in"), "{said}");
    broken.runs(&(restart(1002) + &until("2mo")));
    assert_same_archive(&broken, &whole);
}

pub fn only_what_a_remote_consumer_wants_crosses_and_each_sample_once() {
    let folder = Folder::default();
    let text = [
        "duration = 24\n".to_owned(),
        puppet("air", "a", 2, "send:rain send:wind send:heat send:dust", ""),
        puppet("land", "a", 1, "get:rain get:dust", ""),
        puppet(
            "sea",
            "b",
            3,
            "grid:r64x32 get:rain get:wind",
            "consume.rain = { every = 6, time = 'mean' }\nconsume.wind.every = 8",
        ),
        puppet(
            "ice",
            "b",
            1,
            "get:wind rows:4 get:heat",
            "consume.wind.every = 12\nconsume.heat.every = 24",
        ),
    ];
    let said = folder.runs_as_on_one_host(&["a", "b"], &text.concat());
    // Both tiles of the means at 6, 12, 18 and 24 and of the wind at 0, 8, 12, 16 and 24, and the
    // southern tile of the heat at 0 and 24. A tile is 32 x 8 doubles.
    assert!(said.contains("host a sent 20 samples, 40.0 KiB"), "{said}");
    assert!(said.contains("host b sent 0 samples"), "{said}");
}

pub fn discovery_sources_vectors_and_optional_fields_reach_across_hosts() {
    let pair = "vector = ['u', 'v']";
    let text = [
        "duration = 4\n".to_owned(),
        puppet("air", "a", 2, "send:u send:t find:nothing find:echo", ""),
        puppet("ice", "c", 1, "grid:r12x6 send:t grid:r32x16 send:v", ""),
        puppet("relay", "b", 2, "find:v grid:n4 send:echo", ""),
        puppet(
            "sea",
            "b",
            2,
            "grid:n4 get:u get:v get:t get:snow",
            &format!(
                "consume = {{ u = {{ {pair} }}, v = {{ {pair} }}, t.source = 'ice', snow.optional = true }}"
            ),
        ),
    ];
    let folder = Folder::default();
    folder.runs_as_on_one_host(&["a", "c", "b"], &text.concat());
    let log = &folder.logs("logs/a")["air.1.log"];
    assert!(log.starts_with("there is no nothing\necho is on"), "{log}");
}

pub fn grids_in_parts_cross_and_give_the_bits_of_the_whole() {
    let logs = |given: &str| {
        let ocean = format!("grid:r12x6 mesh:{given} send:sst get:heat");
        let text = [
            "duration = 1\n".to_owned(),
            puppet("ocean", "a", 3, &ocean, "consume.heat.budget = true"),
            puppet("air", "b", 2, "grid:n4 send:heat get:sst", ""),
            puppet("watcher", "b", 1, "find:sst", ""),
        ];
        let folder = Folder::default();
        match given {
            "part" => drop(folder.runs_as_on_one_host(&["a", "b"], &text.concat())),
            _ => folder.runs(&text.concat()),
        }
        folder.logs("logs")
    };
    assert_eq!(logs("part"), logs("whole"));
}

pub fn either_side_may_finish_early() {
    let text = [
        "duration = 40\n".to_owned(),
        puppet(
            "brief",
            "a",
            1,
            "send:spark get:wind leave",
            "consume.wind.budget = true",
        ),
        puppet(
            "long",
            "b",
            2,
            "send:wind get:spark",
            "consume.spark.budget = true",
        ),
    ];
    let folder = Folder::default();
    folder.runs_as_on_one_host(&["a", "b"], &text.concat());
    assert!(folder.logs("logs/b")["long.0.log"].ends_with("spark at 3: ended\n"));
}

/// Four components on these hosts, each with a field that all the others get with random options. Their
/// scripts end with `more`.
fn random_experiment(seed: u64, hosts: [&str; 4], more: &str) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let periods = [(); 4].map(|()| rng.usize(1..=3));
    let mut text = "duration = 60\n".to_owned();
    for (own, host) in hosts.into_iter().enumerate() {
        let grid = rng.choice(["r32x16", "n4", "r12x6"]).unwrap();
        let format = rng.choice([
            "fraction = true",
            "dtype = 'i16', missing = 3",
            "dtype = 'f64'",
        ]);
        let mut script = format!("grid:{grid} send:f{own}");
        let mut options = format!(
            "produce.f{own} = {{ every = {}, {} }}\n",
            periods[own],
            format.unwrap()
        );
        for (other, period) in periods
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != own)
        {
            let filters = ["instant", "mean", "sum", "min", "max", "hold", "linear"];
            let time = rng.choice(filters).unwrap();
            let every = match time {
                "hold" | "linear" => rng.usize(1..=7),
                _ => period * rng.usize(1..=3),
            };
            // What flows back lags by more than all that interpolates can look ahead.
            let lag = period * rng.usize(0..3) + if other > own { 12 } else { 0 };
            let budget = filters[..3].contains(&time);
            script += &format!(" get:f{other}");
            options += &format!(
                "consume.f{other} = {{ every = {every}, lag = {lag}, time = '{time}', budget = {budget} }}\n"
            );
        }
        text += &puppet(
            &format!("m{own}"),
            host,
            rng.usize(1..=3),
            &format!("{script} {more}"),
            &options,
        );
    }
    text
}

pub fn random_schedules_on_three_hosts_give_the_same_bits() {
    for seed in 0..3 {
        let text = random_experiment(seed, ["a", "b", "c", "a"], "");
        Folder::default().runs_as_on_one_host(&["a", "b", "c"], &text);
    }
}

pub fn tasks_that_dawdle_on_two_hosts_are_never_taken_for_a_deadlock() {
    let text = random_experiment(3, ["a", "b", "a", "b"], "dawdle");
    Folder::default().runs_as_on_one_host(&["a", "b"], &text);
}

pub fn an_elastic_ring_grows_on_both_hosts() {
    let text = [
        "duration = 24\n".to_owned(),
        puppet(
            "air",
            "a",
            2,
            "burst:12 send:wind get:sst",
            "produce.wind.elastic = true",
        ),
        puppet(
            "sea",
            "b",
            1,
            "burst:12 send:sst get:wind",
            "produce.sst.elastic = true",
        ),
    ];
    Folder::default().runs_as_on_one_host(&["a", "b"], &text.concat());
}

pub fn samples_of_several_messages_cross_in_both_directions_at_once() {
    let text = [
        "duration = 2\n".to_owned(),
        puppet("east", "a", 1, "grid:r3000x1500 send:x get:y", ""),
        puppet("west", "b", 1, "grid:r3000x1500 send:y get:x", ""),
    ];
    Folder::default().runs_as_on_one_host(&["a", "b"], &text.concat());
}

/// Needs 9 GB of shared memory, and as much again.
pub fn a_sample_beyond_two_gibibytes_crosses() {
    let text = [
        "duration = 0\n".to_owned(),
        puppet("east", "a", 1, "grid:r24000x12000 send:x", ""),
        puppet("west", "b", 1, "grid:r24000x12000 get:x", ""),
    ];
    let said = Folder::default().runs_as_on_one_host(&["a", "b"], &text.concat());
    assert!(said.contains("host a sent 1 samples, 2.1 GiB"), "{said}");
}

pub fn a_file_is_read_on_one_host_and_archived_on_another() {
    let folder = Folder::default();
    let coads = crate::data::data("coads_climatology.cdf");
    let text = format!(
        "duration = '2d'\n\
         [component.coads]\nhost = 'a'\nkind = 'data'\nfile = '{coads}'\ntasks = 2\n\
         produce.SST = {{ every = '1d', records = 'in_order' }}\n\
         [component.out]\nhost = 'b'\nkind = 'archive'\nfile = 'out.nc'\ntasks = 2\n\
         consume.SST = {{}}"
    );
    folder.experiment(&text).bridges(2);
    let expected = &folder.values(&coads, "SST")[..3 * 180 * 90];
    crate::data::assert_close(&folder.values("out.nc", "SST"), expected, 0.0);
}
