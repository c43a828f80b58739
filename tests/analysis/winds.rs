//! Vorticity, divergence and their inverses, against winds that are known in closed form.

use couplet::{
    Grid,
    analysis::{
        Analysis,
        Operation::{self, AreaMean, Divergence, StreamFunction, VelocityPotential, Vorticity},
        Real,
    },
    grid::EARTH_RADIUS,
};

use crate::{
    data::assert_close,
    shapes::{cubed_sphere, curvilinear, flow, middles, places, triangles},
};

fn on_threads<T: Real>(
    operation: Operation,
    grid: &Grid,
    fields: &[&[T]],
    threads: usize,
) -> Vec<T> {
    let analysis = Analysis::new(operation, grid, None, threads).unwrap();
    let mut out = vec![T::default(); analysis.grid().len()];
    analysis.apply(fields, &mut out).unwrap();
    out
}

fn compute(operation: Operation, grid: &Grid, fields: &[&[f64]]) -> Vec<f64> {
    on_threads(operation, grid, fields, 1)
}

/// NaN counts as the greatest.
fn greatest(values: impl IntoIterator<Item = f64>) -> f64 {
    values
        .into_iter()
        .map(f64::abs)
        .max_by(f64::total_cmp)
        .unwrap()
}

/// The greatest error in any cell, over the greatest value.
fn error(found: &[f64], exact: &[f64]) -> f64 {
    greatest(found.iter().zip(exact).map(|(a, b)| a - b)) / greatest(exact.iter().copied())
}

/// From `grid(n)` to `grid(2n)` the greatest error must fall 3.5 times: for the vorticity of a
/// tilted solid-body rotation, and for the vorticity and divergence of one with waves on it.
#[track_caller]
fn assert_second_order(n: usize, grid: impl Fn(usize) -> Grid) {
    let [coarse, fine] = [n, 2 * n].map(|n| {
        let grid = grid(n);
        let (solid, wavy) = (flow(&grid, 0.0), flow(&grid, 30.0));
        let [u, v] = [[solid.u, wavy.u].concat(), [solid.v, wavy.v].concat()];
        let deep = grid.clone().with_levels(&[1.0, 2.0]).unwrap();
        let [zeta, delta] = [Vorticity, Divergence].map(|it| compute(it, &deep, &[&u, &v]));
        let ((of_solid, of_wavy), (none, delta)) =
            (zeta.split_at(grid.len()), delta.split_at(grid.len()));
        let errors = [
            error(of_solid, &solid.vorticity),
            error(of_wavy, &wavy.vorticity),
            error(delta, &wavy.divergence),
        ];
        (errors, greatest(none.to_vec()) / greatest(solid.vorticity))
    });
    for (coarse, fine) in coarse.0.into_iter().zip(fine.0) {
        assert!(
            fine < 0.05 && coarse >= 3.5 * fine,
            "{coarse} falls to {fine}"
        );
    }
    assert!(
        fine.1 < 1e-12 || coarse.1 >= 3.5 * fine.1,
        "{coarse:?} falls to {fine:?}"
    );
}

fn regular(n: usize) -> Grid {
    Grid::named(&format!("r{}x{n}", 2 * n)).unwrap()
}

fn with_poles(n: usize) -> Grid {
    Grid::named(&format!("r{}x{}", 2 * n, n + 1)).unwrap()
}

fn gaussian(n: usize) -> Grid {
    Grid::named(&format!("n{}", n / 2)).unwrap()
}

/// From east to west, with the first column repeated at the end.
fn backwards(n: usize) -> Grid {
    let lon = Vec::from_iter((0..=2 * n).map(|i| 200.0 - 180.0 * i as f64 / n as f64));
    Grid::lonlat(&lon, &middles(n, -90.0, 90.0)).unwrap()
}

#[test]
fn global_rectilinear_grids_are_of_second_order_up_to_the_poles() {
    for grid in [regular, with_poles, gaussian, backwards] {
        assert_second_order(24, grid);
    }
}

#[test]
fn regional_and_uneven_grids_are_of_second_order_up_to_their_borders() {
    let across_seam = |n| Vec::from_iter(middles(n, 330.0, 400.0).iter().map(|lon| lon % 360.0));
    assert_second_order(24, |n| {
        Grid::lonlat(&across_seam(n), &middles(n, 70.0, 10.0)).unwrap()
    });
    assert_second_order(24, |n| {
        let lat = Vec::from_iter((0..=n).map(|j| 30.0 + 60.0 * j as f64 / n as f64));
        Grid::lonlat(&across_seam(n), &lat).unwrap()
    });
    assert_second_order(32, |n| {
        let bend = |it: f64| it + 8.0 * (2.0 * it.to_radians()).sin();
        let [lon, lat] = [middles(2 * n, 0.0, 360.0), middles(n, -90.0, 90.0)];
        let [lon, lat] = [lon, lat].map(|axis| Vec::from_iter(axis.into_iter().map(bend)));
        Grid::lonlat(&lon, &lat).unwrap()
    });
}

#[test]
fn a_cubed_sphere_is_of_second_order_along_its_seams_too() {
    assert_second_order(8, cubed_sphere);
}

#[test]
fn triangles_are_of_second_order() {
    assert_second_order(6, triangles);
}

#[test]
fn a_curvilinear_band_with_a_halo_is_of_second_order() {
    assert_second_order(12, |n| {
        let band = Grid::lonlat(backwards(2 * n).x(), &middles(n, -40.0, 40.0));
        curvilinear(&band.unwrap())
    });
}

#[test]
fn cells_that_meet_at_a_pole_are_no_obstacle() {
    for grid in [regular(16), with_poles(16)].map(|grid| curvilinear(&grid)) {
        let flow = flow(&grid, 0.0);
        // A cell's result is its mean, and the centre of a wedge is not its centroid.
        let error = error(
            &compute(Vorticity, &grid, &[&flow.u, &flow.v]),
            &flow.vorticity,
        );
        assert!(error < 0.08, "{error}");
    }
}

#[test]
fn a_rotated_region_with_winds_along_its_rows_is_of_second_order() {
    assert_second_order(16, |n| {
        let axis = middles(n, -25.0, 25.0);
        let grid = Grid::rotated(&axis, &axis, -162.0, 10.0).unwrap();
        grid.with_angles_of_rows().unwrap()
    });
}

#[test]
fn what_leaves_one_cell_of_a_mesh_enters_the_next() {
    let (grid, mut random) = (cubed_sphere(5), fastrand::Rng::with_seed(1));
    let [u, v] = [(); 2].map(|()| Vec::from_iter((0..grid.len()).map(|_| random.f64())));
    for operation in [Vorticity, Divergence] {
        let result = compute(operation, &grid, &[&u, &v]);
        let mean = compute(AreaMean, &grid, &[&result])[0];
        assert!(mean.abs() < 1e-14 * greatest(result), "{mean}");
    }
}

#[test]
fn a_zonal_jet_has_the_metric_term_in_either_order_of_latitudes() {
    for sign in [1.0, -1.0] {
        let lat = Vec::from_iter((-90..=90).map(|lat| sign * f64::from(lat)));
        let grid = Grid::lonlat(&middles(8, 0.0, 360.0), &lat).unwrap();
        let u = Vec::from_iter(
            places(&grid)
                .iter()
                .map(|it| 40.0 * it.1.to_radians().cos() as f32),
        );
        let wind = [&u[..], &vec![0.0; grid.len()]];
        let at_30 = 8 * lat.iter().position(|&lat| lat == 30.0).unwrap();
        assert!((on_threads(Vorticity, &grid, &wind, 1)[at_30] - 6.278e-6).abs() < 1e-9);
        assert!(
            on_threads(Divergence, &grid, &wind, 1)
                .iter()
                .all(|&it| it == 0.0)
        );
    }
}

#[test]
fn a_plane_has_no_metric_terms_and_may_wrap() {
    let grid = Grid::plane(&[0.0, 1.0, 3.0, 7.0], &[5.0, 4.0, 0.0]).unwrap();
    let (u, v): (Vec<_>, Vec<_>) = (places(&grid).iter())
        .map(|(x, y)| (x * y, x * x - y))
        .unzip();
    let (zeta, delta): (Vec<_>, Vec<_>) = places(&grid).iter().map(|(x, y)| (x, y - 1.0)).unzip();
    assert_close(&compute(Vorticity, &grid, &[&u, &v]), &zeta, 1e-13);
    assert_close(&compute(Divergence, &grid, &[&u, &v]), &delta, 1e-13);

    let torus = Grid::plane(&[0.0, 1.0, 2.0], &[0.0, 1.0, 2.0]).unwrap();
    let torus = torus
        .with_x_period(3.0)
        .unwrap()
        .with_y_period(3.0)
        .unwrap();
    let spike = [2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let expected = [0.0, -1.0, 1.0, -1.0, 0.0, 0.0, 1.0, 0.0, 0.0];
    assert_eq!(compute(Divergence, &torus, &[&spike, &spike]), expected);
}

#[test]
fn a_gap_or_a_mask_spoils_only_the_cells_that_touch_it() {
    for (grid, gap, spoiled) in [(regular(24), 500, 5), (cubed_sphere(8), 27, 9)] {
        let mut flow = flow(&grid, 0.0);
        let mask = Vec::from_iter((0..grid.len()).map(|cell| cell != gap));
        let masked = compute(
            Vorticity,
            &grid.clone().with_mask(&mask).unwrap(),
            &[&flow.u, &flow.v],
        );
        (flow.u[gap], flow.v[gap]) = (f64::NAN, f64::NAN);
        let found = compute(Vorticity, &grid, &[&flow.u, &flow.v]);
        assert_close(&masked, &found, 0.0);
        assert_eq!(found.iter().filter(|it| it.is_nan()).count(), spoiled);
        let pairs = found.into_iter().zip(flow.vorticity);
        let (found, exact): (Vec<_>, Vec<_>) = pairs.filter(|it| !it.0.is_nan()).unzip();
        let error = error(&found, &exact);
        assert!(error < 0.02, "{error}");
    }
}

#[test]
fn the_stream_function_and_the_potential_are_of_second_order() {
    for grid in [regular, with_poles, gaussian, backwards] {
        let [coarse, fine] = [24, 48].map(|n| {
            let (grid, flow) = (grid(n), flow(&grid(n), 30.0));
            [
                (StreamFunction, &flow.stream),
                (VelocityPotential, &flow.potential),
            ]
            .map(|(it, exact)| error(&compute(it, &grid, &[&flow.u, &flow.v]), exact))
        });
        for (coarse, fine) in coarse.into_iter().zip(fine) {
            assert!(
                fine < 0.01 && coarse >= 3.5 * fine,
                "{coarse} falls to {fine}"
            );
        }
    }
}

/// The errors of ψ and χ for a wind made of both, of which χ is zero on the border of the region.
fn regional_errors(n: usize, lon: [f64; 2], lat: [f64; 2]) -> [f64; 2] {
    let grid = Grid::lonlat(&middles(n, lon[0], lon[1]), &middles(n, lat[0], lat[1])).unwrap();
    let sin = |degrees: f64| degrees.to_radians().sin();
    let cos = |degrees: f64| degrees.to_radians().cos();
    let psi = |x: f64, y: f64| 1e8 * (cos(y) * (sin(x) + cos(y) * cos(2.0 * x)) - 2.0 * sin(y));
    let chi = |x: f64, y: f64| {
        let along = match lon[1] - lon[0] {
            360.0 => 1.0 + cos(y) * sin(x),
            width => sin(180.0 * (x - lon[0]) / width),
        };
        let borders = lat.iter().filter(|edge| edge.abs() < 90.0);
        1e8 * along * borders.map(|&edge| sin(y) - sin(edge)).product::<f64>()
    };
    let gradient = |f: &dyn Fn(f64, f64) -> f64, x: f64, y: f64| {
        let (h, metres) = (1e-3, 2e-3_f64.to_radians() * EARTH_RADIUS);
        let rises = [
            (f(x + h, y) - f(x - h, y)) / cos(y),
            f(x, y + h) - f(x, y - h),
        ];
        rises.map(|rise| rise / metres)
    };
    let places = places(&grid);
    let wind = |&(x, y): &(f64, f64)| {
        let (psi, chi) = (gradient(&psi, x, y), gradient(&chi, x, y));
        (chi[0] - psi[1], chi[1] + psi[0])
    };
    let (u, v): (Vec<_>, Vec<_>) = places.iter().map(wind).unzip();
    let (mut psi, chi): (Vec<_>, Vec<_>) =
        places.iter().map(|&(x, y)| (psi(x, y), chi(x, y))).unzip();
    let mean = compute(AreaMean, &grid, &[&psi])[0];
    psi.iter_mut().for_each(|value| *value -= mean);
    [(StreamFunction, psi), (VelocityPotential, chi)]
        .map(|(operation, exact)| error(&compute(operation, &grid, &[&u, &v]), &exact))
}

#[test]
fn in_a_region_the_stream_function_and_the_potential_add_up_to_the_wind() {
    for (lon, lat) in [
        ([-30.0, 40.0], [20.0, 70.0]),
        ([200.0, 100.0], [30.0, -40.0]),
        ([0.0, 360.0], [-30.0, 45.0]),
        ([0.0, 360.0], [40.0, 90.0]),
    ] {
        let [coarse, fine] = [24, 48].map(|n| regional_errors(n, lon, lat));
        for (coarse, fine) in coarse.into_iter().zip(fine) {
            assert!(
                fine < 0.01 && coarse >= 3.3 * fine,
                "{lon:?} {lat:?}: {coarse} falls to {fine}"
            );
        }
    }
}

#[test]
fn the_laplacian_of_the_stream_function_is_the_vorticity_of_any_wind() {
    let mut random = fastrand::Rng::with_seed(2);
    for (nx, ny) in [(12, 8), (15, 10), (3, 4)] {
        let grid = Grid::named(&format!("r{nx}x{ny}")).unwrap();
        let [u, v] = [(); 2].map(|()| Vec::from_iter((0..grid.len()).map(|_| random.f64())));
        let (dx, dy) = (grid.x()[1].to_radians(), (180.0 / ny as f64).to_radians());
        for (inverse, forward) in [(StreamFunction, Vorticity), (VelocityPotential, Divergence)] {
            let (psi, zeta) = (
                compute(inverse, &grid, &[&u, &v]),
                compute(forward, &grid, &[&u, &v]),
            );
            let mean = compute(AreaMean, &grid, &[&zeta])[0];
            let laplacian = |cell: usize| {
                let (j, i, lat) = (cell / nx, cell % nx, grid.y()[cell / nx].to_radians());
                let rise = |j: usize, i: usize| psi[j.min(ny - 1) * nx + i % nx] - psi[cell];
                let along = (rise(j, i + 1) + rise(j, i + nx - 1)) * dy / (dx * dx * lat.cos());
                let (north, south) = (lat + dy / 2.0, lat - dy / 2.0);
                let across = north.cos() * rise(j + 1, i) + south.cos() * rise(j.max(1) - 1, i);
                mean + (along + across / dy) / (north.sin() - south.sin()) / EARTH_RADIUS.powi(2)
            };
            assert!(error(&Vec::from_iter((0..grid.len()).map(laplacian)), &zeta) < 1e-12);
            assert!(compute(AreaMean, &grid, &[&psi])[0].abs() < 1e-13 * greatest(psi));
        }
    }
}

#[test]
fn threads_change_no_bit() {
    let levels = [1.0, 2.0, 3.0, 4.0, 5.0];
    for (operation, grid) in [
        (Vorticity, with_poles(170)),
        (VelocityPotential, regular(48)),
        (Divergence, cubed_sphere(17)),
    ] {
        let (flow, grid) = (flow(&grid, 30.0), grid.with_levels(&levels).unwrap());
        let stack = |field: &[f64]| {
            levels
                .map(|k| Vec::from_iter(field.iter().map(|it| k * it)))
                .concat()
        };
        let [u, v] = [stack(&flow.u), stack(&flow.v)];
        let [one, three] = [1, 3].map(|threads| on_threads(operation, &grid, &[&u, &v], threads));
        assert!(one == three, "{operation}");
    }
}

#[test]
fn a_grid_or_a_wind_that_does_not_suit_is_refused_with_the_reason() {
    let (lon, lat) = (middles(8, 0.0, 360.0), middles(6, -90.0, 90.0));
    let uneven = [0.0, 80.0, 180.0, 270.0];
    for (operation, grid, reason) in [
        (Vorticity, Grid::points(&[0.0], &[0.0]), "without corners"),
        (Divergence, Grid::named("r8x2"), "three points"),
        (
            StreamFunction,
            Grid::lonlat(&lon, &lat[4..]),
            "three points",
        ),
        (StreamFunction, Ok(cubed_sphere(2)), "a lon-lat grid"),
        (
            VelocityPotential,
            Grid::lonlat(&uneven, &lat),
            "evenly spaced",
        ),
    ] {
        let error = Analysis::new(operation, &grid.unwrap(), None, 1)
            .err()
            .unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
    let analysis = Analysis::new(StreamFunction, &regular(4), None, 1).unwrap();
    let (calm, mut out) = ([0.0; 32], [0.0; 32]);
    for (fields, room, reason) in [
        (&[&calm[..]][..], 32, "two fields"),
        (&[&calm, &calm[1..]], 32, "has 31 values"),
        (&[&calm, &calm], 30, "not 30"),
        (&[&calm, &[f64::NAN; 32]], 32, "some are missing"),
    ] {
        let error = analysis.apply(fields, &mut out[..room]).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn cells_touch_although_each_has_its_corners_rounded_otherwise() {
    let (exact, mut random) = (cubed_sphere(6), fastrand::Rng::with_seed(1));
    let [lon, lat] = exact.centres().unwrap();
    let [lons, lats] = (exact.corners().unwrap())
        .map(|list| Vec::from_iter(list.iter().map(|it| it + 0.002 * (random.f64() - 0.5))));
    let rounded = Grid::unstructured(lon, lat, &lons, &lats).unwrap();
    let flow = flow(&exact, 0.0);
    let [found, expected] = [rounded, exact].map(|it| compute(Vorticity, &it, &[&flow.u, &flow.v]));
    assert!(error(&found, &expected) < 1e-3);
}
