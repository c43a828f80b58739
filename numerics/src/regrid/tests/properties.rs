//! What holds for random grids, tilings, masks and options.

use fastrand::Rng;
use fearless_simd::Level;

use super::{
    scene::{Field, Received, Scene, grid, pick, tiling},
    *,
};
use crate::grid::Tile;

/// Runs a check with each seed, and says with which one it failed. `make soak` multiplies their count.
pub fn with_seeds(count: u64, check: impl Fn(&mut Rng)) {
    struct Seed(u64);
    impl Drop for Seed {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("with seed {}", self.0);
            }
        }
    }
    let factor = std::env::var("SEEDS_FACTOR").map_or(1, |it| it.parse().unwrap());
    for seed in (0..count * factor).map(Seed) {
        check(&mut Rng::with_seed(seed.0));
    }
}

/// Like [`with_seeds`], for a check that returns `None` if its scene does not suit it. At least a tenth
/// must, so that it cannot pass by checking nothing.
fn with_suitable_seeds(count: u64, check: impl Fn(&mut Rng) -> Option<()>) {
    let suited = std::cell::Cell::new(0);
    with_seeds(count, |random| {
        suited.update(|n| n + u64::from(check(random).is_some()))
    });
    assert!(suited.get() >= count / 10, "{suited:?} of {count} suited");
}

/// Runs a check with the instruction sets that are narrower than the widest that there may be.
pub fn with_each_narrower_level(mut check: impl FnMut()) {
    let levels = [Level::baseline()].into_iter();
    #[cfg(target_arch = "x86_64")]
    let levels = levels.chain(Level::new().as_avx2().map(Level::Avx2));
    for level in levels {
        simd::NARROW.set(Some(level));
        check();
        simd::NARROW.set(None);
    }
}

/// A scene with any options at all.
pub fn any_scene(random: &mut Rng) -> Scene {
    let mut scene = Scene::random(random);
    match random.u8(..6) {
        0 => scene.pair(random),
        1 => scene.options.conserve = Conserve::Global,
        _ => (),
    }
    scene
}

/// A scene with one level, whose result has the source's integral wherever it lands.
pub fn flux_scene(random: &mut Rng) -> Scene {
    let mut scene = std::iter::repeat_with(|| Scene::random(random))
        .find(|s| s.source.levels().is_none())
        .unwrap();
    scene.options = options(|o| o.normalize = scene.options.normalize);
    scene
}

/// The integral of `value` over a grid, and that of its magnitude.
pub fn integral(grid: &Grid, value: impl Fn(usize) -> f64) -> (f64, f64) {
    let terms = (0..grid.len())
        .map(|cell| value(cell) * grid.area(cell))
        .filter(|term| !term.is_nan());
    terms.fold((0.0, 0.0), |(sum, size), term| {
        (sum + term, size + term.abs())
    })
}

pub fn assert_same_result(a: &Received, b: &Received) {
    assert_same_bits(&a.values, &b.values);
    assert_same_bits(&a.coverage, &b.coverage);
    assert_same_bits(&[a.integral], &[b.integral]);
}

#[test]
fn results_equal_a_dense_reference() {
    with_seeds(600, |random| {
        let scene = Scene::random(random);
        let (mut produced, consumed) =
            (tiling(random, &scene.source), tiling(random, &scene.target));
        produced.retain(|_| random.u8(..12) > 0);
        let found = scene.exchange(random, &produced, &consumed, &Threads::new(1));
        let [values, coverage] = reference::regrid(
            &scene.source,
            &scene.data(&produced),
            &scene.target,
            &scene.options,
        );
        assert_close(&found.coverage, &coverage, 1e-11);
        assert_close(&found.values, &values, 1e-7);
    });
}

#[test]
fn tilings_types_and_threads_change_no_bit() {
    let threads = [1, 2, 3].map(Threads::new);
    with_seeds(500, |random| {
        let scene = any_scene(random);
        let (produced, consumed) = (tiling(random, &scene.source), tiling(random, &scene.target));
        let threads = &threads[random.usize(..3)];
        assert_same_result(
            &scene.exchange(random, &produced, &consumed, threads),
            &scene.whole(random),
        );
    });
}

#[test]
fn on_meshes_too_tilings_and_threads_change_no_bit() {
    let threads = [1, 2, 3].map(Threads::new);
    with_suitable_seeds(120, |random| {
        let mut scene = any_scene(random);
        let (sides, same) = (random.u8(1..4), scene.source.has_columns_of(&scene.target));
        for (side, grid) in [(1, &mut scene.source), (2, &mut scene.target)] {
            let columns = match grid.is_lonlat() && (same || sides & side > 0) {
                true => grid.around_pole([30.0, 60.0]),
                false => Ok(grid.clone()),
            };
            // Some of the random cells are too large for polygons.
            let mut mesh = columns.ok()?;
            if let Some(levels) = grid.levels() {
                mesh = mesh.with_levels(levels).unwrap();
            }
            *grid = grid
                .mask()
                .into_iter()
                .try_fold(mesh, Grid::with_mask)
                .unwrap();
        }
        let (produced, consumed) = (tiling(random, &scene.source), tiling(random, &scene.target));
        let threads = &threads[random.usize(..3)];
        let tiled = scene.exchange(random, &produced, &consumed, threads);
        assert_same_result(&tiled, &scene.whole(random));
        tiled.values.iter().find(|value| !value.is_nan()).map(drop)
    });
}

#[test]
fn the_sparse_kernel_gives_what_the_separable_one_does() {
    with_suitable_seeds(150, |random| {
        let mut scene = any_scene(random);
        let (source, target) = (&scene.source, &scene.target);
        // Beside a gap a pole's mean differs, and so does a fill across a plane's seam.
        if !source.is_lonlat()
            || scene.options.method == Method::Bilinear
            || source.has_columns_of(target)
        {
            return None;
        }
        let table = WeightTable::new(source, target, scene.options.method, 1).unwrap();
        let separable = scene.whole(random);
        scene.options.weights = Some(table);
        let sparse = scene.whole(random);
        assert_close(&sparse.coverage, &separable.coverage, 1e-11);
        assert_close(&sparse.values, &separable.values, 1e-7);
        Some(())
    });
}

#[test]
fn the_instruction_set_changes_no_bit() {
    with_seeds(150, |random| {
        let scene = any_scene(random);
        let widest = scene.whole(random);
        with_each_narrower_level(|| assert_same_result(&widest, &scene.whole(random)));
    });
}

#[test]
fn a_mask_and_nan_in_the_same_cells_give_the_same_bits() {
    with_seeds(200, |random| {
        let masked = any_scene(random);
        let mut gappy = masked.clone();
        gappy.source = masked.source.clone().without_mask();
        let north = gappy.north.as_mut().map(|north| &mut north.0);
        for Field { values, fraction } in north.into_iter().chain([&mut gappy.now]) {
            for numbers in fraction.iter_mut().chain([values]) {
                (0..numbers.len())
                    .filter(|&i| masked.source.is_masked(i))
                    .for_each(|i| numbers[i] = NAN);
            }
        }
        assert_same_result(&masked.whole(random), &gappy.whole(random));
    });
}

#[test]
fn conservative_regridding_keeps_the_integral() {
    with_seeds(300, |random| {
        let mut scene = flux_scene(random);
        scene.target = grid(random, scene.source.is_lonlat(), true);
        let data = scene.data(&[Tile::whole(&scene.source)]);
        let (sent, size) = integral(&scene.source, |cell| {
            data[cell].map_or(0.0, |datum| datum.0)
        });
        let found = scene.whole(random);
        let (received, _) = integral(&scene.target, |cell| match scene.options.normalize {
            Normalize::Valid => found.values[cell] * found.coverage[cell],
            Normalize::Cell => found.values[cell],
        });
        assert_close(&[received, found.integral], &[sent; 2], 1e-13 * size);
    });
}

#[test]
fn what_is_delivered_is_what_reaches_the_consumers() {
    with_seeds(300, |random| {
        let mut scene = flux_scene(random);
        (scene.options.scale, scene.options.offset) = (Some(3.0), Some(1.0));
        let (produced, mut consumed) =
            (tiling(random, &scene.source), tiling(random, &scene.target));
        consumed.retain(|_| random.u8(..4) > 0);
        let shares = reach(
            &scene.source,
            &Tile::whole(&scene.source),
            &scene.target,
            &consumed,
            &scene.options,
        )
        .unwrap();
        for tile in &produced {
            let own = reach(
                &scene.source,
                tile,
                &scene.target,
                &consumed,
                &scene.options,
            );
            let expected = tile
                .runs(&scene.source)
                .flat_map(|run| &shares[run.global..][..run.len]);
            assert!(own.unwrap().iter().eq(expected));
        }
        let data = scene.data(&produced);
        let sent = |cell: usize| data[cell].map_or(0.0, |datum| datum.0);
        let (reached, _) = integral(&scene.source, |cell| sent(cell) * shares[cell]);
        let found = scene.exchange(random, &produced, &consumed, &Threads::new(1));
        assert_close(
            &[found.integral],
            &[reached],
            1e-13 * integral(&scene.source, sent).1,
        );
    });
}

#[test]
fn conserve_gives_any_method_the_integral_of_the_source() {
    with_suitable_seeds(300, |random| {
        let mut scene = flux_scene(random);
        scene.now.fraction = None;
        scene.later = None;
        scene.options.conserve = Conserve::Global;
        scene.options.method = pick(
            random,
            &[Method::Conservative, Method::Bilinear, Method::Nearest],
        );
        scene.options.fill = pick(random, &[Fill::None, Fill::Nearest]);
        (scene.options.scale, scene.options.offset) = (Some(2.0), Some(5.0));
        let found = scene.whole(random);
        let (applied, applied_size) = integral(&scene.target, |cell| found.values[cell]);
        (applied_size > 0.0).then(|| {
            let data = scene.data(&[Tile::whole(&scene.source)]);
            let sent = |cell: usize| data[cell].map_or(NAN, |datum| datum.0);
            let (scaled, size) = integral(&scene.source, |cell| 2.0 * sent(cell) + 5.0);
            let expected = [scaled, integral(&scene.source, sent).0];
            assert_close(
                &[applied, found.integral],
                &expected,
                1e-13 * size.max(applied_size),
            );
        })
    });
}

#[test]
fn conserve_counts_a_value_with_its_regridded_fraction() {
    let (source, target) = (named("r12x6"), named("n2"));
    let ice = field(&source, |lon, lat| {
        (lat.abs() / 90.0 - lon / 999.0).max(0.0)
    });
    let flux = field(&source, |lon, lat| lon - lat);
    let bilinear = options(|o| o.method = Method::Bilinear);
    let conserve = RegridOptions {
        conserve: Conserve::Global,
        ..bilinear.clone()
    };
    let [values, _] = regrid_with(&source, &target, &conserve, &flux, Some(&ice));
    let regridded = regrid(&source, &target, &bilinear, &ice);
    let (sent, size) = integral(&source, |cell| flux[cell] * ice[cell]);
    let (applied, _) = integral(&target, |cell| values[cell] * regridded[cell]);
    assert_close(&[applied], &[sent], 1e-13 * size);
}

#[test]
fn a_rotation_about_a_tilted_axis_is_regridded_as_well_at_the_poles_as_elsewhere() {
    let flow = |grid: &Grid| {
        let (sin, cos) = (
            |degrees: f64| degrees.to_radians().sin(),
            |degrees: f64| degrees.to_radians().cos(),
        );
        let east = field(grid, |lon, lat| 0.6 * cos(lat) - 0.8 * sin(lat) * cos(lon));
        [east, field(grid, |lon, _| 0.8 * sin(lon))]
    };
    let (source, target) = (named("n24"), named("r50x61"));
    let ([u, v], expected) = (flow(&source), flow(&target).concat());
    for (method, tolerance) in [(Method::Bilinear, 2e-3), (Method::Conservative, 4e-2)] {
        let [mut east, mut north] = [0, 1].map(|_| vec![0.0; target.len()]);
        let mut regridder =
            Regridder::new(&source, &target, &options(|o| o.method = method)).unwrap();
        regridder
            .apply_vector([&u, &v], [&mut east, &mut north])
            .unwrap();
        assert_close(&[east, north].concat(), &expected, tolerance);
    }
}

#[test]
fn an_exact_sum_is_the_rounded_sum_of_integers_in_any_order() {
    with_seeds(300, |random| {
        let unit = pick(
            random,
            &[f64::from_bits(1), 2f64.powi(-70), 1.0, 2f64.powi(890)],
        );
        let term = |_| i128::from(random.i64(-1 << 53..1 << 53)) << random.u8(..65);
        let mut terms: Vec<i128> = (0..40).map(term).collect();
        let expected = terms.iter().sum::<i128>() as f64 * unit;
        random.shuffle(&mut terms);
        let mut sums = [ExactSum::default(), ExactSum::default()];
        terms
            .iter()
            .for_each(|&term| sums[random.usize(..2)].add(term as f64 * unit));
        let mut sent: ExactSum =
            postcard::from_bytes(&postcard::to_stdvec(&sums[0]).unwrap()).unwrap();
        sent.merge(&sums[1]);
        assert_eq!(sent.value(), expected);
    });
}

#[test]
fn an_exact_sum_survives_cancellation_ties_and_infinities() {
    let (max, infinity, tiny) = (f64::MAX, f64::INFINITY, f64::from_bits(1));
    for (terms, expected) in [
        (&[][..], 0.0),
        (&[max, max, -tiny, -max, -max], -tiny),
        (&[1.0, f64::EPSILON / 2.0], 1.0),
        (&[1.0, f64::EPSILON / 2.0, tiny], 1.0 + f64::EPSILON),
        (&[max, max], infinity),
        (&[-infinity, 1.0], -infinity),
        (&[infinity, -infinity], NAN),
        (&[NAN], NAN),
    ] {
        let mut sum = ExactSum::default();
        terms.iter().for_each(|&term| sum.add(term));
        assert_same_bits(&[sum.value()], &[expected]);
    }
}

#[test]
fn a_fraction_of_one_changes_no_bit() {
    with_seeds(300, |random| {
        let mut grid = || named(&format!("r{}x{}", random.usize(7..50), random.usize(2..30)));
        let (mut source, target) = (grid(), grid());
        if random.u8(..4) == 0 {
            let mask = Vec::from_iter((0..source.len()).map(|_| random.u8(..100) > 0));
            source = source.with_mask(&mask).unwrap();
        }
        let odd = pick(random, &[NAN, -999.0, -0.0, 0.0, 1e300, f64::INFINITY]);
        let share = pick(random, &[0.0, 0.005, 0.3, 0.98]);
        let mut value = || Some(random.f64() - 0.5).filter(|_| random.f64() >= share);
        let values = Vec::from_iter((0..source.len()).map(|_| value().unwrap_or(odd)));

        let method = pick(random, &[Method::Conservative, Method::Bilinear]);
        let mut regridder = Regridder::new(&source, &target, &options(|o| o.method = method))
            .unwrap()
            .with_source_missing(pick(random, &[NAN, -999.0]));
        let [mut direct, mut decoded] = [0, 1].map(|_| vec![-1.0; target.len()]);
        regridder.apply(&values, &mut direct).unwrap();
        let whole = vec![1.0; values.len()];
        let fraction = Some(&whole[..]);
        regridder
            .apply_with(&values, fraction, &mut decoded, None)
            .unwrap();
        assert_same_bits(&direct, &decoded);
    });
}

#[test]
fn an_exact_sum_of_many_terms_at_once_is_that_of_one_by_one() {
    with_seeds(200, |random| {
        let spread = pick(random, &[1, 20, 30, 60, 70, 100, 110, 200]);
        let size = random.i32(-1080..1020);
        let mut term = || (random.f64() - 0.4) * 2f64.powf(f64::from(size - random.i32(0..spread)));
        let mut terms = Vec::from_iter(std::iter::repeat_with(&mut term).take(1500));
        terms[700] = pick(random, &[0.0, 0.0, 0.0, 1.0, NAN, f64::INFINITY]);
        let mut sum = ExactSum::default();
        sum.add_all(&terms);
        terms.iter().for_each(|&term| sum.add(-term));
        assert_same_bits(&[sum.value()], &[terms[700] - terms[700]]);
    });
}

#[test]
fn gaps_that_move_and_come_back_give_the_bits_of_a_first_call() {
    with_seeds(60, |random| {
        let Scene {
            source,
            target,
            mut options,
            now,
            ..
        } = Scene::random(random);
        options.conserve = pick(random, &[Conserve::None, Conserve::Global]);
        let mut fields = [now.values.clone(), now.values, vec![1.5; source.len()]];
        fields[1][random.usize(..source.len())] = NAN;
        let expected = Vec::from_iter(
            fields
                .iter()
                .map(|it| regrid(&source, &target, &options, it)),
        );
        // Both share what was worked out for each pattern of gaps.
        let mut regridders = [0, 1].map(|_| Regridder::new(&source, &target, &options).unwrap());
        for _ in 0..8 {
            let (field, mut found) = (random.usize(..3), vec![0.0; target.len()]);
            regridders[random.usize(..2)]
                .apply(&fields[field], &mut found)
                .unwrap();
            assert_same_bits(&found, &expected[field]);
        }
    });
}
