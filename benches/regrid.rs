//! The regridder beside a CSR product of the same weights (`csr`), beside reading the source and
//! writing the target once (`memory`; `land` with a fixed mask, `moving` with gaps that move, and
//! `sparse` with the weights as a table), and on two threads beside one (`threads`, `short`).
//!
//! `cargo bench --bench regrid -- FILTER` prints criterion's times for Couplet. The peers take a turn
//! in each of its samples, and the ratios follow. With `BENCH_REPORT` set, the raw times go to that
//! file as lines of JSON. Under `cargo test` the large fields are small.

use std::{
    collections::BTreeMap,
    env,
    fs::File,
    hint::black_box,
    io::Write,
    iter::Sum,
    ops::Mul,
    thread,
    time::{Duration, Instant},
};

use couplet::{Element, Grid, RegridOptions, Regridder, WeightTable};
use criterion::{Criterion, SamplingMode};

const SAMPLES: usize = 15;
/// The bytes of a large source and its target together: more than a core's caches hold.
const LARGE: usize = 256 << 20;

/// Those of a job of some hundred microseconds.
const SHORT: usize = 4 << 20;

const PAIRS: [[&str; 2]; 4] = [
    ["r1440x720", "r360x180"],
    ["r360x180", "r1440x720"],
    ["n48", "r360x180"],
    ["r360x180", "n48"],
];

trait Real: Element + Mul<Output = Self> + Sum + Into<f64> {
    const TOLERANCE: f64;
    fn nearest(value: f64) -> Self;
}

impl Real for f64 {
    const TOLERANCE: f64 = 1e-12;
    fn nearest(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    const TOLERANCE: f64 = 4e-6;
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

/// A sparse matrix with 32-bit indices, no zeros, and weights of the field's own type.
struct Csr<T> {
    ends: Vec<u32>,
    columns: Vec<u32>,
    weights: Vec<T>,
    width: usize,
}

/// For each target cell of an axis, the source cells that it overlaps and their shares of it.
fn overlaps(
    source: &[[f64; 2]],
    target: &[[f64; 2]],
    measure: fn(f64) -> f64,
) -> Vec<Vec<(usize, f64)>> {
    let sorted = |&[a, b]: &[f64; 2]| (a.min(b), a.max(b));
    let row = |(low, high): (f64, f64)| {
        let cells = source.iter().map(sorted).enumerate();
        let laps =
            cells.flat_map(|(i, (a, b))| [-360.0, 0.0, 360.0].map(|lap| (i, a + lap, b + lap)));
        laps.map(|(i, a, b)| (i, a.max(low), b.min(high)))
            .filter(|(_, a, b)| b - a > 1e-9)
            .map(|(i, a, b)| {
                (
                    i,
                    (measure(b) - measure(a)) / (measure(high) - measure(low)),
                )
            })
            .collect()
    };
    target.iter().map(sorted).map(row).collect()
}

impl<T: Real> Csr<T> {
    fn conservative(source: &Grid, target: &Grid) -> Self {
        let along_x = overlaps(source.x_bounds(), target.x_bounds(), |lon| lon);
        let along_y = overlaps(source.y_bounds(), target.y_bounds(), |lat| {
            lat.to_radians().sin()
        });
        let (mut ends, mut columns, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for rows in &along_y {
            for cells in &along_x {
                for (y, y_share) in rows {
                    for (x, x_share) in cells {
                        columns.push((y * source.x().len() + x) as u32);
                        weights.push(T::nearest(y_share * x_share));
                    }
                }
                ends.push(columns.len() as u32);
            }
        }
        Self {
            ends,
            columns,
            weights,
            width: source.len(),
        }
    }

    #[expect(unsafe_code, reason = "the peer must not pay for bounds checks")]
    #[inline(never)]
    fn apply(&self, source: &[T], target: &mut [T]) {
        assert_eq!(source.len(), self.width);
        let mut start = 0;
        for (out, &end) in target.iter_mut().zip(&self.ends) {
            // SAFETY: no end passes the number of entries, and no column the source's length.
            let term = |k| unsafe {
                *self.weights.get_unchecked(k)
                    * *source.get_unchecked(*self.columns.get_unchecked(k) as usize)
            };
            *out = (start..end as usize).map(term).sum();
            start = end as usize;
        }
    }
}

/// Reads all of the source and writes all of the target.
fn stream<T: Real>(source: &[T], target: &mut [T]) {
    let words: &[u32] = bytemuck::cast_slice(source);
    fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => {
        target.fill(T::nearest(f64::from(words.iter().fold(0, |a, b| a ^ b))))
    });
}

fn stream_on_two_threads<T: Real>(source: &[T], target: &mut [T]) {
    let (first, second) = source.split_at(source.len() / 2);
    let (front, back) = target.split_at_mut(target.len() / 2);
    thread::scope(|scope| {
        scope.spawn(|| stream(first, front));
        stream(second, back);
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Contest {
    Csr,
    Memory,
    Land,
    Moving,
    Sparse,
    Threads,
}

/// The arrays that all sides of a contest share, and what they regrid them with.
struct Scene<T> {
    /// Calls take these in turn.
    sources: Vec<Vec<T>>,
    target: Vec<T>,
    mask: Option<Vec<bool>>,
    calls: usize,
    csr: Csr<T>,
    one_thread: Regridder,
    two_threads: Regridder,
}

type Side<T> = (&'static str, fn(&mut Scene<T>));

impl<T: Real> Scene<T> {
    fn new(contest: Contest, [from, to]: [&str; 2], bytes: usize) -> couplet::Result<Self> {
        let (mut source, mut target) = (Grid::named(from)?, Grid::named(to)?);
        let csr = Csr::conservative(&source, &target);
        if contest != Contest::Csr {
            let count = bytes.div_ceil((source.len() + target.len()) * size_of::<T>());
            let levels: Vec<f64> = (0..count.max(2)).map(|level| level as f64).collect();
            (source, target) = (source.with_levels(&levels)?, target.with_levels(&levels)?);
        }
        let mut random = fastrand::Rng::with_seed(1);
        let values = (0..source.len()).map(|_| T::nearest(280.0 + random.f64()));
        let mut sources = vec![values.collect::<Vec<T>>()];
        if contest == Contest::Moving {
            sources.push(sources[0].clone());
            // A gap on three tenths of every row, which differs by row, by level and by call.
            let nx = source.x().len();
            for (call, values) in sources.iter_mut().enumerate() {
                for (y, row) in values.chunks_mut(nx).enumerate() {
                    let west = (y + 7 * (y / source.y().len()) + 31 * call) % (nx / 2);
                    row[west..][..nx * 3 / 10].fill(T::nearest(f64::NAN));
                }
            }
        }
        if contest == Contest::Land {
            // Three tenths of the cells, in a dozen continents.
            let is_sea = |x: &f64, y: &f64| {
                (3.0 * x.to_radians()).sin() * (8.0 * y.to_radians()).cos() < 0.27
            };
            let rows = source.y().iter();
            let mask = Vec::from_iter(rows.flat_map(|y| source.x().iter().map(|x| is_sea(x, y))));
            source = source.with_mask(&mask)?;
        }
        let mut options = RegridOptions::default();
        if contest == Contest::Sparse {
            options.weights = Some(WeightTable::new(&source, &target, options.method, 1)?);
        }
        let regridder = || Regridder::new(&source, &target, &options);
        Ok(Self {
            sources,
            target: vec![T::default(); target.len()],
            mask: source.mask().map(Vec::from),
            calls: 0,
            csr,
            one_thread: regridder()?.with_threads(1),
            two_threads: regridder()?.with_threads(2),
        })
    }

    /// Couplet, then its peer, then what else bears on the verdict.
    fn sides(contest: Contest) -> Vec<Side<T>> {
        let one_thread = |s: &mut Self| {
            let source = &s.sources[s.calls % s.sources.len()];
            s.one_thread.apply(source, &mut s.target).unwrap();
        };
        let two_threads = |s: &mut Self| s.two_threads.apply(&s.sources[0], &mut s.target).unwrap();
        match contest {
            Contest::Csr => vec![
                ("Couplet", one_thread),
                ("CSR", |s| s.csr.apply(&s.sources[0], &mut s.target)),
            ],
            Contest::Memory | Contest::Land | Contest::Moving | Contest::Sparse => vec![
                ("Couplet", one_thread),
                ("read and write", |s| {
                    stream(&s.sources[s.calls % s.sources.len()], &mut s.target);
                }),
            ],
            Contest::Threads => vec![
                ("Couplet", two_threads),
                ("one thread", one_thread),
                ("memory limit", |s| {
                    stream_on_two_threads(&s.sources[0], &mut s.target);
                }),
            ],
        }
    }

    fn time(&mut self, side: fn(&mut Self), calls: u64) -> Duration {
        let start = Instant::now();
        for _ in 0..calls {
            self.calls += 1;
            side(black_box(self));
        }
        start.elapsed()
    }

    /// Compares the last level of a side's result with the CSR product's mean over the valid cells.
    fn check(&mut self, side: fn(&mut Self)) {
        // From the second call on, the kernel is compiled for the land.
        self.time(side, 2);
        let source = &self.sources[self.calls % self.sources.len()];
        let mut level = source[source.len() - self.csr.width..].to_vec();
        for (value, _) in level
            .iter_mut()
            .zip(self.mask.iter().flatten())
            .filter(|(_, open)| !**open)
        {
            *value = T::nearest(f64::NAN);
        }
        let product = |term: fn(f64) -> f64| {
            let valid = |value: f64| if value.is_nan() { 0.0 } else { term(value) };
            let terms: Vec<T> = level.iter().map(|&v| T::nearest(valid(v.into()))).collect();
            let mut sums = vec![T::default(); self.csr.ends.len()];
            self.csr.apply(&terms, &mut sums);
            sums
        };
        let (sums, shares) = (product(|value| value), product(|_| 1.0));
        let results = &self.target[self.target.len() - sums.len()..];
        for ((&result, sum), share) in results.iter().zip(sums).zip(shares) {
            let (result, mean): (f64, f64) = (result.into(), sum.into() / share.into());
            assert!(
                (result / mean - 1.0).abs() < T::TOLERANCE || result.is_nan() && mean.is_nan(),
                "{result} is not {mean}"
            );
        }
    }
}

/// The seconds that a call took in each sample, by side. It is empty if the filter skips the name.
fn run<T: Real>(
    criterion: &mut Criterion,
    name: &str,
    contest: Contest,
    pair: [&str; 2],
    bytes: usize,
) -> BTreeMap<&'static str, Vec<f64>> {
    let sides = Scene::<T>::sides(contest);
    let mut scene = None;
    let mut times: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    let (group, id) = name.split_once('/').unwrap();
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function(id, |bencher| {
        let scene = scene.get_or_insert_with(|| {
            let mut scene = Scene::new(contest, pair, bytes).unwrap();
            scene.check(sides[0].1);
            scene
        });
        bencher.iter_custom(|calls| {
            let mut took = Duration::ZERO;
            for &(name, side) in sides.iter().rev() {
                // Small fields are timed in the cache, from which the other side has pushed them.
                scene.time(side, u64::from(contest == Contest::Csr));
                took = scene.time(side, calls);
                let each = took.as_secs_f64() / calls as f64;
                times.entry(name).or_default().push(each);
            }
            took
        });
    });
    group.finish();
    // The rest were criterion's warm-up.
    for samples in times.values_mut() {
        samples.drain(..samples.len().saturating_sub(SAMPLES));
    }
    times
}

fn print_ratios(times: &BTreeMap<&str, Vec<f64>>) {
    for (side, theirs) in times.iter().filter(|(side, _)| **side != "Couplet") {
        let pairs = theirs.iter().zip(&times["Couplet"]);
        let mut ratios: Vec<f64> = pairs.map(|(theirs, ours)| theirs / ours).collect();
        ratios.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quartile| ratios[ratios.len() * quartile / 4]);
        println!("{side} / Couplet: {median:.2} (quartiles {low:.2} to {high:.2})\n");
    }
}

fn main() -> std::io::Result<()> {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(300))
        .sample_size(SAMPLES)
        .nresamples(2000)
        .configure_from_args();
    let mut report = env::var_os("BENCH_REPORT").map(File::create).transpose()?;
    let (pairs, bytes) = match env::args().any(|argument| argument == "--bench") {
        true => (&PAIRS[..], LARGE),
        false => (&[["n8", "r60x30"], ["r60x30", "n8"]][..], 0),
    };
    for (kind, contest, bytes) in [
        ("csr", Contest::Csr, bytes),
        ("memory", Contest::Memory, bytes),
        ("land", Contest::Land, bytes),
        ("moving", Contest::Moving, bytes),
        ("sparse", Contest::Sparse, bytes),
        ("threads", Contest::Threads, bytes),
        ("short", Contest::Threads, bytes.min(SHORT)),
    ] {
        // Two levels of the larger grids would be no short job.
        for &[from, to] in pairs
            .iter()
            .filter(|pair| kind != "short" || !pair.contains(&"r1440x720"))
        {
            for (dtype, run) in ["f64", "f32"].into_iter().zip([run::<f64>, run::<f32>]) {
                let name = format!("{kind}/{from} to {to}, {dtype}");
                let times = run(&mut criterion, &name, contest, [from, to], bytes);
                print_ratios(&times);
                if let Some(file) = report.as_mut().filter(|_| !times.is_empty()) {
                    writeln!(
                        file,
                        "{}",
                        serde_json::json!({"name": name, "times": times})
                    )?;
                }
            }
        }
    }
    criterion.final_summary();
    Ok(())
}
