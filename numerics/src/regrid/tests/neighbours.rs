//! Methods that weigh the centres around a target: `idw`, `gaussian`, and `bilinear` from meshes.

use super::{
    meshes::{as_polygons, at_centres, tilted},
    *,
};
use crate::grid::{EARTH_RADIUS, sphere::Point};

/// Points at random, all over the sphere.
pub fn scattered(count: usize, seed: u64) -> Grid {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut point = |_| {
        let z = 2.0 * random.f64() - 1.0;
        (360.0 * random.f64(), z.asin().to_degrees())
    };
    let (lon, lat): (Vec<f64>, Vec<f64>) = (0..count).map(&mut point).unzip();
    Grid::points(&lon, &lat).unwrap()
}

/// An octahedron with each face cut into `n × n` triangles.
pub fn triangles(n: usize) -> Grid {
    let mut lists: [Vec<f64>; 4] = Default::default();
    for face in 0..8 {
        let sign = |axis: usize| if face >> axis & 1 == 0 { 1.0 } else { -1.0 };
        let node = |[i, j]: [usize; 2]| {
            let parts = [i, j, n - i - j];
            Point(std::array::from_fn(|axis| sign(axis) * parts[axis] as f64)).unit()
        };
        for (i, j) in (0..n).flat_map(|i| (0..n - i).map(move |j| (i, j))) {
            let thirds = [[i, j], [i + 1, j + 1]].into_iter();
            for third in thirds.filter(|[i, j]| i + j <= n) {
                let [a, b, c] = [[i + 1, j], [i, j + 1], third].map(node);
                for (list, point) in [(0, (a + b + c).unit()), (2, a), (2, b), (2, c)] {
                    let [lon, lat] = point.degrees();
                    lists[list].push(lon);
                    lists[list + 1].push(lat);
                }
            }
        }
    }
    Grid::unstructured(&lists[0], &lists[1], &lists[2], &lists[3]).unwrap()
}

pub fn smooth(Point([x, y, z]): Point) -> f64 {
    x * y + z + (2.0 * x).sin()
}

/// The median error of regridding a smooth field's values at the centres.
pub fn error_at_centres(source: &Grid, target: &Grid, method: Method) -> f64 {
    let [values, expected] = [source, target].map(|grid| at_centres(grid, |_, p| smooth(p)));
    let found = regrid(source, target, &options(|o| o.method = method), &values);
    let mut errors = Vec::from_iter(found.iter().zip(expected).map(|(a, b)| (a - b).abs()));
    errors.sort_by(f64::total_cmp);
    errors[errors.len() / 2]
}

#[test]
fn bilinear_is_of_second_order_from_polygons_and_points() {
    let target = scattered(400, 1);
    for sources in [
        [5, 10].map(triangles),
        [12, 24].map(|n| as_polygons(&tilted(n))),
        [400, 1600].map(|count| scattered(count, 2)),
    ] {
        let [coarse, fine] =
            (sources.each_ref()).map(|source| error_at_centres(source, &target, Method::Bilinear));
        let order = (coarse / fine).log2();
        assert!((1.6..2.5).contains(&order), "{}: {order}", sources[0]);
    }
}

#[test]
fn points_in_rows_are_interpolated_bilinearly_and_the_nearest_holds_outside() {
    let lon = [0.0, 0.01, 0.02, 0.0, 0.01, 0.02];
    let source = Grid::points(&lon, &[-0.005, -0.005, -0.005, 0.005, 0.005, 0.005]).unwrap();
    let target = Grid::points(&[0.0025, 0.01, 0.01, 5.0], &[0.0025, 0.0, 0.005, 1.0]).unwrap();
    let bilinear = options(|o| o.method = Method::Bilinear);
    let found = regrid(&source, &target, &bilinear, &[0., 0., 0., 0., 16., 7.]);
    assert_close(&found, &[3.0, 8.0, 16.0, 7.0], 1e-6);
}

#[test]
fn neighbours_are_counted_among_unmasked_cells() {
    let source = Grid::points(&[1.0, 2.0, -4.0, 9.0], &[0.0; 4]).unwrap();
    let source = source.with_mask(&[false, true, true, true]).unwrap();
    let target = Grid::points(&[0.0], &[0.0]).unwrap();
    let degree = EARTH_RADIUS.to_radians() / 1e3;
    let far = (-1.5f64).exp();
    for (method, count, spread, expected) in [
        (Method::Idw, 1, None, 3.0),
        (Method::Idw, 2, None, 4.0),
        (
            Method::Gaussian,
            2,
            Some(2.0 * degree),
            (3.0 + 6.0 * far) / (1.0 + far),
        ),
        (Method::Gaussian, 3, Some(1e-3), 3.0),
    ] {
        let options =
            options(|o| (o.method, o.neighbours, o.spread) = (method, Some(count), spread));
        let found = regrid(&source, &target, &options, &[100.0, 3.0, 6.0, 50.0]);
        assert_close(&found, &[expected], 1e-12);
    }
}

#[test]
fn a_gaussian_is_as_wide_as_the_spacing_even_between_equal_grids() {
    let ring = Grid::points(&steps(0.0, 90.0, 4), &[0.0; 4]).unwrap();
    let gaussian = options(|o| o.method = Method::Gaussian);
    let bell = [0.0, -0.5, -2.0, -0.5].map(f64::exp);
    let found = regrid(&ring, &ring, &gaussian, &[bell.iter().sum(), 0.0, 0.0, 0.0]);
    assert_close(&found, &bell, 1e-7);
}

#[test]
fn neighbours_is_refused_where_it_means_nothing() {
    let grid = named("r4x2");
    for (method, count, words) in [
        (Method::Bilinear, 4, "not for method = \"bilinear\""),
        (Method::Idw, 0, "between 1 and 256"),
        (Method::Gaussian, 1000, "between 1 and 256"),
    ] {
        let options = options(|o| (o.method, o.neighbours) = (method, Some(count)));
        assert_refused(Regridder::new(&grid, &grid, &options), words);
    }
}
