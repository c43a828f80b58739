//! What every method keeps to beside ragged gaps, also at borders, seams and poles.

use fastrand::Rng;

use super::{
    meshes::{as_polygons, at_centres, tilted},
    neighbours::{scattered, triangles},
    properties::with_seeds,
    scene::pick,
    *,
};
use crate::grid::{GridKind, sphere::Point};

/// A region whose steps may be uneven, and which may lie across the seam or reach a pole.
fn region(random: &mut Rng) -> Grid {
    let unevenness = pick(random, &[0.0, 0.0, 0.6]);
    let [west, south] = [[10.0, -20.0], [-21.0, 5.0], [100.0, 46.0]][random.usize(..3)];
    let [lon, lat] = [west, south].map(|first| {
        let even = steps(first, 6.0, 8);
        Vec::from_iter(even.iter().map(|at| at - 6.0 * unevenness * random.f64()))
    });
    Grid::lonlat(&lon, &lat).unwrap()
}

fn any_source(random: &mut Rng) -> Grid {
    let mut turned = || region(random).around_pole([30.0, 50.0]).unwrap();
    let (turned, polygons) = (turned(), as_polygons(&turned()));
    let [lon, lat] = turned.centres().unwrap();
    match random.u8(..10) {
        0 => named(pick(random, &["n4", "r14x8", "r12x9"])),
        1 => named("n5"),
        2 | 3 => region(random),
        4 => Grid::curvilinear(8, 8, lon, lat).unwrap(),
        5 => tilted(7),
        6 => polygons,
        7 => triangles(4),
        8 => Grid::points(lon, lat).unwrap(),
        _ => scattered(120, random.u64(..)),
    }
}

/// Cells some times finer than the source's, around one of its centres: often the first or the last.
fn window(random: &mut Rng, source: &Grid) -> Grid {
    let anywhere = random.usize(..source.len());
    let cell = pick(random, &[0, source.len() - 1, anywhere]);
    let size = (source.len() as f64).log2() - 5.0;
    let step = size * (1.2 + 1.5 * random.f64());
    let ([lon, lat], count) = (source.centre(cell), 12);
    let half = step * count as f64 / 2.0;
    let south = (lat - half).clamp(-90.0, 90.0 - 2.0 * half) + step / 2.0;
    let [lon, lat] = [lon - half, south].map(|first| steps(first, step, count));
    let rows = Grid::lonlat(&lon, &lat).unwrap();
    match random.u8(..3) {
        // The same cells, as polygons.
        0 => rows.around_pole([180.0, 90.0]).unwrap(),
        _ => rows,
    }
}

/// True on one side of a great circle that passes near a cell.
fn one_side(random: &mut Rng, grid: &Grid, near: Point) -> Vec<bool> {
    let mut any = || Point([0; 3].map(|_| random.f64() - 0.5));
    let normal = (near + any() * 0.3).cross(any());
    Vec::from_iter(
        at_centres(grid, |_, at| at.dot(normal))
            .iter()
            .map(|&it| it > 0.0),
    )
}

/// A coast, with islands and lakes of single cells.
fn sea(random: &mut Rng, grid: &Grid, near: Point) -> Vec<bool> {
    let shares = [
        [0.0, 1.0],
        [0.1, 0.9],
        [0.5, 0.5],
        [0.15, 0.3],
        [0.8, 1.0],
        [1.0, 1.0],
    ];
    let shares = pick(random, &shares);
    let sides = one_side(random, grid, near).into_iter();
    sides
        .map(|side| random.f64() < shares[usize::from(side)])
        .collect()
}

/// Whether each target cell overlaps one of the four corner cells of a rectilinear region.
fn on_corners(source: &Grid, target: &Grid) -> Vec<bool> {
    if !source.is_lonlat() || source.x_axis().is_closed() || !target.is_lonlat() {
        return vec![false; target.len()];
    }
    let corners = at_centres(source, |cell, _| f64::from([0, 7, 56, 63].contains(&cell)));
    let shares = regrid(source, target, &RegridOptions::default(), &corners);
    shares.iter().map(|&share| share > 0.0).collect()
}

#[test]
fn every_method_keeps_a_constant_and_its_coverage_and_overshoots_by_one_step_at_most() {
    use Method::*;
    with_seeds(100, |random| {
        let plain = any_source(random);
        let mut target = window(random, &plain);
        let middle = weights::links::centre(&target, target.len() / 2 + 6);
        let has_data = sea(random, &plain, middle);
        let source = match random.bool() {
            true => plain.with_mask(&has_data).unwrap(),
            false => plain,
        };
        if random.u8(..4) == 0 {
            target = target
                .clone()
                .with_mask(&sea(random, &target, middle))
                .unwrap();
        }
        let with_gaps = |value: &dyn Fn(usize) -> f64| {
            at_centres(
                &source,
                |cell, _| if has_data[cell] { value(cell) } else { NAN },
            )
        };
        let sides = [0; 6].map(|_| one_side(random, &source, middle));
        let fields = sides.map(|side| with_gaps(&|cell| f64::from(side[cell])));
        let (mut lower_coverage, on_corners) = (Vec::new(), on_corners(&source, &target));
        // A method of higher order follows the one that it builds on.
        for method in [
            Conservative,
            Conservative2,
            Largest,
            Bilinear,
            Bicubic,
            Nearest,
            Idw,
            Gaussian,
        ] {
            let needs_cells = matches!(method, Conservative | Conservative2 | Largest);
            if needs_cells && source.kind() == GridKind::Points {
                continue;
            }
            let what = format!("{method} from {source} to {target}");
            let options = options(|o| o.method = method);
            let mut regridder = Regridder::new(&source, &target, &options).unwrap();
            let mut coverage = vec![NAN; target.len()];
            let mut apply = |values: &[f64]| {
                let mut out = vec![NAN; target.len()];
                (regridder.apply_with(values, None, &mut out, Some(&mut coverage))).unwrap();
                out
            };
            let constant = apply(&with_gaps(&|_| 285.0));
            let found = fields.each_ref().map(|field| apply(field));
            let sum = apply(&with_gaps(&|cell| fields[0][cell] + 3.0 * fields[1][cell]));
            if !matches!(method, Conservative2 | Largest | Bicubic) {
                lower_coverage.clone_from(&coverage);
            }
            for cell in 0..target.len() {
                let (own, lower) = (coverage[cell], lower_coverage[cell]);
                assert!(
                    (own - lower).abs() < 1e-12,
                    "{what}: coverage {own}, not {lower}"
                );
                assert_eq!(constant[cell].is_nan(), lower == 0.0, "{what}");
                let overshoot = match method {
                    // There, the product of two straight lines goes further than their sum.
                    Conservative2 if on_corners[cell] => 1.5,
                    Conservative2 | Bicubic => 1.0,
                    _ => 0.0,
                };
                if lower > 0.0 {
                    assert!(
                        (constant[cell] - 285.0).abs() < 1e-9,
                        "{what}: {}",
                        constant[cell]
                    );
                    for value in found.iter().map(|it| it[cell]) {
                        assert!(
                            (value - 0.5).abs() < 0.5 + overshoot + 1e-9,
                            "{what}: {value}"
                        );
                    }
                    let linear = found[0][cell] + 3.0 * found[1][cell];
                    assert!(
                        method == Largest || (sum[cell] - linear).abs() < 1e-9,
                        "{what}"
                    );
                }
            }
        }
    });
}

#[test]
fn bicubic_keeps_a_constant_in_bays_at_a_border() {
    let sea = Vec::from_iter((0..400).map(|cell| [0, 200, 220, 240, 260].contains(&cell)));
    let [source, target] =
        [steps(0.0, 1.0, 20), steps(0.0, 0.25, 76)].map(|it| Grid::lonlat(&it, &it).unwrap());
    let options = options(|o| o.method = Method::Bicubic);
    let mut found = regrid(
        &source.with_mask(&sea).unwrap(),
        &target,
        &options,
        &[285.0; 400],
    );
    found.retain(|value| !value.is_nan());
    assert_close(&found, &[285.0; 92], 1e-12);
}
