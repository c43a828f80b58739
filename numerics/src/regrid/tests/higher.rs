//! `conservative2`, `bicubic` and `bounded`.

use fastrand::Rng;

use super::{
    meshes::{as_polygons, at_centres, tilted},
    neighbours::{error_at_centres, scattered, smooth, triangles},
    properties::{any_scene, assert_same_result, flux_scene, integral, with_seeds},
    scene::{Scene, pick, tiling},
    *,
};
use crate::Quantity;
use crate::grid::{Tile, sphere::Point};

const HIGHER: [Method; 2] = [Method::Conservative2, Method::Bicubic];

fn by(method: Method) -> RegridOptions {
    options(|o| o.method = method)
}

/// The exact cell means of 2 + cos 3λ cos³φ + sin φ.
fn exact_means(grid: &Grid) -> Vec<f64> {
    let fourth = |y: f64| 3.0 * y / 8.0 + (2.0 * y).sin() / 4.0 + (4.0 * y).sin() / 32.0;
    let mean = |x: &[f64; 2], y: &[f64; 2]| {
        let ([a, b], [c, d]) = (x.map(f64::to_radians), y.map(f64::to_radians));
        let wave = ((3.0 * b).sin() - (3.0 * a).sin()) / (3.0 * (b - a));
        2.0 + wave * (fourth(d) - fourth(c)) / (d.sin() - c.sin()) + (c.sin() + d.sin()) / 2.0
    };
    let rows = grid.y_bounds().iter();
    Vec::from_iter(rows.flat_map(|y| grid.x_bounds().iter().map(move |x| mean(x, y))))
}

/// The means of a smooth field over a mesh's cells, by the midpoints of the edges of a fan.
fn polygon_means(grid: &Grid) -> Vec<f64> {
    let mean = |cell: usize| {
        let ring = grid.mesh().unwrap().ring(cell);
        let (mut total, mut area) = (0.0, 0.0);
        for pair in ring[1..].windows(2) {
            let [a, b, c] = [ring[0], pair[0], pair[1]];
            let size = crate::grid::sphere::area(&[a, b, c]);
            total += size
                * [a + b, b + c, c + a]
                    .map(|p| smooth(p.unit()))
                    .iter()
                    .sum::<f64>();
            area += 3.0 * size;
        }
        total / area
    };
    (0..grid.len()).map(mean).collect()
}

fn mean_error(found: &[f64], expected: &[f64]) -> f64 {
    let errors = found.iter().zip(expected).map(|(a, b)| (a - b).abs());
    errors.sum::<f64>() / found.len() as f64
}

#[track_caller]
fn assert_order([coarse, fine]: [f64; 2], least: f64) {
    let order = (coarse / fine).log2();
    assert!(order > least, "the order is {order}: {coarse}, then {fine}");
}

#[test]
fn conservative2_is_of_fifth_order_between_rectilinear_grids() {
    // A band whose edges are edges of the sources too, as a partly covered cell is kept to its mean.
    let target = Grid::lonlat(&steps(1.0, 2.0, 180), &steps(-59.0, 2.0, 60)).unwrap();
    let error = |name| {
        let source = named(name);
        let found = regrid(&source, &target, &by(HIGHER[0]), &exact_means(&source));
        mean_error(&found, &exact_means(&target))
    };
    assert_order(["r24x12", "r48x24"].map(error), 4.7);
}

#[test]
fn conservative2_is_of_second_order_from_meshes_and_higher_onto_them() {
    let target = tilted(27);
    let error = |source: Grid, values: Vec<f64>| {
        let found = regrid(&source, &target, &by(HIGHER[0]), &values);
        mean_error(&found, &polygon_means(&target))
    };
    let from_mesh = |n| error(triangles(n), polygon_means(&triangles(n)));
    assert_order([4, 8].map(from_mesh), 1.8);
    let from_rows = |name| {
        let source = named(name);
        let fine = named("r216x108");
        let values = regrid(
            &fine,
            &source,
            &by(Method::Conservative),
            &at_centres(&fine, |_, p| smooth(p)),
        );
        error(source, values)
    };
    assert_order(["r12x6", "r24x12"].map(from_rows), 2.7);
}

#[test]
fn bicubic_is_of_fourth_order_from_any_grid() {
    let target = scattered(150, 1);
    for sources in [
        ["n6", "n12"].map(named),
        [12, 24].map(tilted),
        [7, 14].map(triangles),
        [400, 1600].map(|count| scattered(count, 2)),
    ] {
        let error = |source| error_at_centres(source, &target, Method::Bicubic);
        assert_order(sources.each_ref().map(error), 3.4);
    }
}

#[test]
fn polynomials_come_out_exactly_on_an_uneven_regional_plane() {
    let plane = |edges: &[f64]| {
        let centres = Vec::from_iter(edges.windows(2).map(|it| (it[0] + it[1]) / 2.0));
        Grid::plane_with_bounds(&centres, &centres, Some(edges), Some(edges)).unwrap()
    };
    // Among cells that are far more uneven, a quartic would swing too far.
    let source = plane(&[0.0, 1.0, 2.25, 3.25, 4.4, 5.75, 7.0, 8.0]);
    let target = plane(&steps(0.0, 0.25, 33));
    let means = |grid: &Grid, power: i32| {
        let mixed = f64::from(power > 1);
        let mean = |[a, b]: [f64; 2]| (b.powi(power + 1) - a.powi(power + 1)) / (b - a);
        let line = Vec::from_iter(grid.x_bounds().iter().copied().map(mean));
        Vec::from_iter(
            line.iter()
                .flat_map(|y| line.iter().map(move |x| mixed * x * y + x - 2.0 * y)),
        )
    };
    let within = |low: f64, high: f64, values: Vec<f64>| {
        let inside = field(&target, |x, y| f64::from(x.min(y) > low && x.max(y) < high));
        Vec::from_iter(values.iter().zip(inside).map(|(a, b)| a * b))
    };
    // The order drops in the two cells along an edge, but a plane stays one.
    for (power, low, high) in [(4, 2.25, 5.75), (1, 0.0, 8.0)] {
        let found = regrid(&source, &target, &by(HIGHER[0]), &means(&source, power));
        assert_close(
            &within(low, high, found),
            &within(low, high, means(&target, power)),
            1e-6,
        );
    }
    let source = plane(&[0.0, 1.0, 1.5, 3.0, 4.0, 4.7, 6.0, 8.0]);
    let cubic = |x: f64, y: f64| x.powi(3) * (y.powi(3) - y) + 1.0;
    let parabola = |x: f64, y: f64| x * x * (y * y - y) + 1.0;
    // In the steps along an edge, a cubic through such uneven centres would swing too far.
    let fields: [(&dyn Fn(f64, f64) -> f64, _, _); 2] =
        [(&cubic, 1.25, 5.35), (&parabola, 0.5, 7.0)];
    for (value, low, high) in fields {
        let found = regrid(&source, &target, &by(HIGHER[1]), &field(&source, value));
        assert_close(
            &within(low, high, found),
            &within(low, high, field(&target, value)),
            1e-8,
        );
    }
}

#[test]
fn a_slope_keeps_straight_up_to_a_coast() {
    let source = Grid::plane(&steps(0.5, 1.0, 9), &steps(0.5, 1.0, 8)).unwrap();
    let target = Grid::plane(&steps(0.25, 0.5, 18), &steps(0.25, 0.5, 16)).unwrap();
    let slope = |x: f64, y: f64| 3.0 * x - y;
    let values = field(
        &source,
        |x, y| if x > 5.0 && y > 4.0 { NAN } else { slope(x, y) },
    );
    for (method, lower) in HIGHER
        .into_iter()
        .zip([Method::Conservative, Method::Bilinear])
    {
        let [found, coverage] = regrid_with(&source, &target, &by(method), &values, None);
        let [_, expected] = regrid_with(&source, &target, &by(lower), &values, None);
        assert_close(&coverage, &expected, 1e-15);
        // Past the last centres, `bicubic` holds their values.
        let held = |at: f64, last| {
            if method == Method::Bicubic {
                at.clamp(0.5, last)
            } else {
                at
            }
        };
        let mut expected = field(&target, |x, y| slope(held(x, 8.5), held(y, 7.5)));
        (expected.iter_mut().zip(coverage).filter(|it| it.1 == 0.0)).for_each(|it| *it.0 = NAN);
        assert_close(&found, &expected, 1e-12);
    }
}

/// Turns one side or both into a mesh, with the same levels and mask.
fn onto_meshes(scene: &mut Scene, random: &mut Rng) {
    let sides = random.u8(1..4);
    for (side, grid) in [(1, &mut scene.source), (2, &mut scene.target)] {
        let chosen = grid.is_lonlat() && sides & side > 0 && grid.len() < 700;
        // Some of the random cells are too large for polygons.
        let Some(Ok(mut mesh)) = chosen.then(|| grid.around_pole([30.0, 20.0 * f64::from(side)]))
        else {
            continue;
        };
        if let Some(levels) = grid.levels() {
            mesh = mesh.with_levels(levels).unwrap();
        }
        *grid = (grid.mask().into_iter())
            .try_fold(mesh, Grid::with_mask)
            .unwrap();
    }
}

#[test]
fn tilings_types_and_threads_change_no_bit_of_any_method() {
    let threads = [1, 3].map(Threads::new);
    with_seeds(100, |random| {
        let mut scene = any_scene(random);
        if random.u8(..3) == 0 {
            onto_meshes(&mut scene, random);
        }
        let (options, now) = (&mut scene.options, &scene.now);
        options.method = pick(
            random,
            &[HIGHER[0], HIGHER[0], HIGHER[1], HIGHER[1], Method::Largest],
        );
        options.bounded = random.u8(..3) == 0 && options.conserve == Conserve::None;
        options.fill = pick(random, &[options.fill, options.fill, Fill::Creep]);
        let blends = now.fraction.is_some() || scene.north.is_some();
        if options.is_for_classes()
            && (blends || options.check(&scene.source, &scene.target).is_err())
        {
            options.method = Method::Conservative;
        }
        options.quantity = match blends {
            true => Quantity::Mean,
            false => pick(
                random,
                &[Quantity::Mean, Quantity::Total, Quantity::Direction],
            ),
        };
        let settled = options.settled(&scene.source, &scene.target);
        match settled.and_then(|it| it.check(&scene.source, &scene.target).map(|()| it)) {
            Ok(settled) => *options = settled,
            Err(_) => options.quantity = Quantity::Mean,
        }
        let (produced, consumed) = (tiling(random, &scene.source), tiling(random, &scene.target));
        let threads = &threads[random.usize(..2)];
        let tiled = scene.exchange(random, &produced, &consumed, threads);
        assert_same_result(&tiled, &scene.whole(random));
    });
}

#[test]
fn conservative2_delivers_what_first_order_does_whatever_the_masks() {
    with_seeds(60, |random| {
        let mut scene = flux_scene(random);
        if random.u8(..3) == 0 {
            onto_meshes(&mut scene, random);
        }
        let first = scene.whole(random);
        (scene.options.method, scene.options.bounded) = (HIGHER[0], random.bool());
        let second = scene.whole(random);
        assert_close(&second.coverage, &first.coverage, 1e-13);
        let data = scene.data(&[Tile::whole(&scene.source)]);
        let (_, size) = integral(&scene.source, |cell| data[cell].map_or(0.0, |it| it.0));
        assert_close(&[second.integral], &[first.integral], 1e-13 * size);
    });
}

#[test]
fn conservative2_shares_out_totals_like_first_order_in_any_type_and_tiling() {
    with_seeds(60, |random| {
        let mut scene = flux_scene(random);
        if random.u8(..3) == 0 {
            onto_meshes(&mut scene, random);
        }
        (scene.options.quantity, scene.now.fraction, scene.later) = (Quantity::Total, None, None);
        // As it is settled for all totals.
        scene.options.normalize = Normalize::Cell;
        let target = scene.target.clone();
        // A cell that repeats another has no area.
        let sum = |values: &[f64]| integral(&target, |cell| values[cell] / target.area(cell)).0;
        let first = scene.whole(random);
        (scene.options.method, scene.options.bounded) = (HIGHER[0], random.bool());
        let second = scene.whole(random);
        let size = 1000.0 * scene.source.len() as f64;
        assert_close(&[sum(&second.values)], &[sum(&first.values)], 1e-12 * size);
        let (produced, consumed) = (tiling(random, &scene.source), tiling(random, &scene.target));
        let tiled = scene.exchange(random, &produced, &consumed, &Threads::new(1));
        assert_same_result(&tiled, &second);
    });
}

#[test]
fn bounded_makes_no_new_extremes_near_or_far() {
    let rows = named("r24x12");
    for source in [rows.clone(), as_polygons(&tilted(12))] {
        // A step in the north, a far higher one in the south, and some gaps.
        let values = at_centres(&source, |cell, Point([x, _, z])| match cell % 13 {
            0 => NAN,
            _ => f64::from(x > 0.3) * if z > 0.0 { 1.0 } else { 100.0 },
        });
        let target = named("r60x30");
        for (method, bounded) in HIGHER.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let options = options(|o| (o.method, o.bounded) = (method, bounded));
            let found = regrid(&source, &target, &options, &values);
            let outside = |values: &[f64], most| values.iter().any(|&it| it < 0.0 || it > most);
            assert_eq!(outside(&found, 100.0), !bounded, "{method} from {source}");
            assert_eq!(
                outside(&found[21 * 60..], 1.0),
                !bounded,
                "{method} from {source}"
            );
        }
    }
}

#[test]
fn a_fraction_drops_the_order() {
    let (source, target) = (named("n4"), named("r30x14"));
    let values = at_centres(&source, |_, p| smooth(p));
    let fraction = at_centres(&source, |cell, _| (cell % 3) as f64 / 2.0);
    for (method, lower) in HIGHER
        .into_iter()
        .zip([Method::Conservative, Method::Bilinear])
    {
        let [found, expected] = [method, lower]
            .map(|it| regrid_with(&source, &target, &by(it), &values, Some(&fraction)).concat());
        assert_same_bits(&found, &expected);
    }
}

#[test]
fn a_table_of_their_weights_gives_the_same() {
    let grids = [named("n4"), named("r22x10"), tilted(7)];
    for (from, to) in [(0, 1), (1, 2), (2, 0)] {
        let (source, target) = (&grids[from], &grids[to]);
        let values = at_centres(source, |_, p| smooth(p));
        for method in HIGHER {
            let table = WeightTable::new(source, target, method, 1).unwrap();
            let found = regrid(
                source,
                target,
                &options(|o| o.weights = Some(table)),
                &values,
            );
            assert_close(&found, &regrid(source, target, &by(method), &values), 1e-13);
        }
    }
    let classes = WeightTable::new(&grids[0], &grids[1], Method::Largest, 1);
    assert_refused(classes, "no weighted sum");
}
