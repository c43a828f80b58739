//! Small fields whose results are worked out by hand.

use super::*;

fn ring() -> (Grid, [f64; 8]) {
    let grid = Grid::lonlat(&steps(45.0, 90.0, 4), &[-45.0, 45.0]).unwrap();
    (grid, [1.0, 2.0, 3.0, 4.0, 1.0, 2.0, 3.0, 4.0])
}

fn bilinear() -> RegridOptions {
    options(|o| o.method = Method::Bilinear)
}

fn pole() -> Grid {
    Grid::lonlat_with_bounds(&steps(0.0, 90.0, 4), &[90.0], None, Some(&[88.0, 90.0])).unwrap()
}

/// Two equal cells to one: the value and the coverage.
fn two_to_one(options: &RegridOptions, values: [f64; 2], fraction: Option<&[f64]>) -> Vec<f64> {
    regrid_with(&named("r2x1"), &named("r1x1"), options, &values, fraction).concat()
}

fn column(levels: &[f64]) -> Grid {
    named("r1x1").with_levels(levels).unwrap()
}

#[test]
fn bilinear_runs_across_the_seam() {
    let (ring, values) = ring();
    let target = Grid::lonlat(&[0.0, 337.5], &[-45.0, 45.0]).unwrap();
    assert_eq!(
        regrid(&ring, &target, &bilinear(), &values),
        [2.5, 3.25, 2.5, 3.25]
    );
}

#[test]
fn centres_on_the_poles_weigh_as_half_cells() {
    let mean = regrid(
        &named("r1x3"),
        &named("r1x1"),
        &options(|_| ()),
        &[0.0, 0.0, 1.0],
    );
    assert_close(&mean, &[0.1464466], 1e-7);
}

#[test]
fn bilinear_gives_the_pole_the_mean_of_the_last_row() {
    let (ring, values) = ring();
    assert_close(
        &regrid(&ring, &pole(), &bilinear(), &values),
        &[2.5; 4],
        1e-15,
    );
}

#[test]
fn latitudes_may_descend() {
    let source = Grid::lonlat(&[0.0, 180.0], &[45.0, -45.0]).unwrap();
    let target = Grid::lonlat(&[0.0, 180.0], &[-22.5, 22.5]).unwrap();
    let out = regrid(&source, &target, &bilinear(), &[10.0, 10.0, 20.0, 20.0]);
    assert_eq!(out, [17.5, 17.5, 12.5, 12.5]);
}

#[test]
fn a_repeated_column_counts_once() {
    let source = Grid::lonlat(&steps(0.0, 90.0, 5), &[-45.0, 45.0]).unwrap();
    let values = [1.0, 2.0, 3.0, 4.0, 1.0].repeat(2);
    let out = regrid_with(&source, &named("r1x1"), &options(|_| ()), &values, None);
    assert_close(&out.concat(), &[2.5, 1.0], 1e-15);
}

#[test]
fn the_gaps_may_change_from_call_to_call() {
    let mut regridder = Regridder::new(&named("r2x1"), &named("r1x1"), &options(|_| ())).unwrap();
    for (values, mean) in [
        ([2.0, 4.0], 3.0),
        ([2.0, NAN], 2.0),
        ([NAN, NAN], NAN),
        ([2.0, 4.0], 3.0),
    ] {
        let mut out = [0.0];
        regridder.apply(&values, &mut out).unwrap();
        assert_close(&out, &[mean], 0.0);
    }
}

#[test]
fn a_gap_is_left_out_of_both_passes_at_once() {
    let out = regrid(
        &named("r2x2"),
        &named("r1x1"),
        &options(|_| ()),
        &[1.0, NAN, 3.0, 5.0],
    );
    assert_eq!(out, [3.0]);
}

#[test]
fn a_coast_is_averaged_over_its_sea_or_its_whole_cell() {
    let coast = |options| two_to_one(&options, [10.0, NAN], None);
    assert_eq!(coast(options(|_| ())), [10.0, 0.5]);
    assert_eq!(
        coast(options(|o| o.normalize = Normalize::Cell)),
        [5.0, 0.5]
    );
    assert_eq!(coast(options(|o| o.min_coverage = 0.5)), [10.0, 0.5]);
    assert_close(&coast(options(|o| o.min_coverage = 0.6)), &[NAN, 0.5], 0.0);
}

#[test]
fn rounding_turns_no_land_into_sea() {
    let mut random = fastrand::Rng::with_seed(3);
    let coarse: Vec<f64> = (0..5000)
        .map(|_| if random.bool() { 1.0 } else { NAN })
        .collect();
    // Each coarse cell is three by three fine ones, and its first column is centred on theirs.
    let fine: Vec<f64> = (0..45000)
        .map(|i| coarse[i / 900 * 100 + (i + 1) % 300 / 3])
        .collect();
    let out = regrid(
        &named("r300x150"),
        &named("r100x50"),
        &options(|_| ()),
        &fine,
    );
    assert_close(&out, &coarse, 0.0);
}

#[test]
fn outside_the_source_is_missing_by_every_method() {
    let source = Grid::lonlat(&steps(0.5, 1.0, 10), &steps(0.5, 1.0, 10)).unwrap();
    let target = Grid::lonlat(&steps(-177.5, 5.0, 72), &steps(-87.5, 5.0, 36)).unwrap();
    let inside = |degrees| (0.0..10.0).contains(&degrees);
    let expected = field(&target, |lon, lat| {
        if inside(lon) && inside(lat) {
            280.0
        } else {
            NAN
        }
    });
    for method in [Method::Conservative, Method::Bilinear, Method::Nearest] {
        for normalize in [Normalize::Valid, Normalize::Cell] {
            let options = options(|o| (o.method, o.normalize) = (method, normalize));
            assert_close(
                &regrid(&source, &target, &options, &[280.0; 100]),
                &expected,
                1e-12,
            );
        }
    }
}

#[test]
fn a_flow_across_the_pole_keeps_its_speed_and_direction() {
    let source = named("r180x90");
    let flow = |grid| {
        let east = field(grid, |lon, _| -lon.to_radians().sin());
        [east, field(grid, |lon, _| -lon.to_radians().cos())]
    };
    let (target, [u, v]) = (pole(), flow(&source));
    let (mut east, mut north) = ([0.0; 4], [0.0; 4]);
    let mut regridder = Regridder::new(&source, &target, &bilinear()).unwrap();
    regridder
        .apply_vector([&u, &v], [&mut east, &mut north])
        .unwrap();
    assert_close(&[east, north].concat(), &flow(&target).concat(), 1e-3);
}

#[test]
fn nearest_breaks_a_tie_to_the_lowest_index() {
    let (ring, values) = ring();
    let target = Grid::lonlat(&[0.0, 90.0, 200.0, 280.0], &[-80.0, 0.0]).unwrap();
    let out = regrid(
        &ring,
        &target,
        &options(|o| o.method = Method::Nearest),
        &values,
    );
    assert_eq!(out, [1.0, 1.0, 3.0, 4.0].repeat(2));
}

#[test]
fn a_plane_wraps_in_y_only_if_it_has_a_period() {
    let source = Grid::plane(&[0.0, 1.0], &[1.0, 3.0]).unwrap();
    let target = Grid::plane(&[0.0, 1.0], &[0.0, 2.0]).unwrap();
    let mean = |source| regrid(source, &target, &options(|_| ()), &[1.0, 1.0, 5.0, 5.0]);
    assert_eq!(mean(&source), [1.0, 1.0, 3.0, 3.0]);
    assert_eq!(mean(&source.clone().with_y_period(4.0).unwrap()), [3.0; 4]);
}

#[test]
fn a_fraction_weighs_its_values() {
    let (valid, cell) = (options(|_| ()), options(|o| o.normalize = Normalize::Cell));
    assert_eq!(
        two_to_one(&valid, [8.0, 4.0], Some(&[0.25, 0.75])),
        [5.0, 0.5]
    );
    assert_eq!(
        two_to_one(&cell, [8.0, 4.0], Some(&[0.25, 0.75])),
        [2.5, 0.5]
    );
    assert_eq!(
        two_to_one(&valid, [8.0, 4.0], Some(&[0.5, NAN])),
        [8.0, 0.25]
    );
    assert_close(
        &two_to_one(&valid, [NAN, 4.0], Some(&[0.0, 0.0])),
        &[NAN, 0.0],
        0.0,
    );
    assert_eq!(two_to_one(&cell, [NAN, NAN], Some(&[0.0, 0.0])), [0.0, 0.0]);
}

#[test]
fn an_offset_applies_only_where_there_is_data() {
    let options =
        options(|o| (o.normalize, o.scale, o.offset) = (Normalize::Cell, Some(2.0), Some(6.0)));
    assert_eq!(two_to_one(&options, [10.0, NAN], None), [13.0, 0.5]);
}

#[test]
fn fill_reaches_across_the_seam_and_spares_masked_cells() {
    let source = named("r6x1");
    let target = source
        .clone()
        .with_mask(&[true, true, true, true, false, true])
        .unwrap();
    let fill = options(|o| o.fill = Fill::Nearest);
    let out = regrid(&source, &target, &fill, &[1.0, NAN, 3.0, NAN, NAN, NAN]);
    assert_close(&out, &[1.0, 1.0, 3.0, 3.0, NAN, 1.0], 0.0);
}

#[test]
fn conserve_hands_on_what_fell_on_land_and_keeps_zeros() {
    let source = named("r4x1");
    let target = source
        .clone()
        .with_mask(&[true, true, true, false])
        .unwrap();
    let conserve = options(|o| o.conserve = Conserve::Global);
    let corrected = |values: [f64; 4]| regrid(&source, &target, &conserve, &values);
    assert_close(
        &corrected([0.0, 1.0, 3.0, 4.0]),
        &[0.0, 2.0, 6.0, NAN],
        1e-14,
    );
    assert_close(
        &corrected([0.0, 0.0, 0.0, 6.0]),
        &[2.0, 2.0, 2.0, NAN],
        1e-14,
    );
}

#[test]
fn levels_are_picked_or_interpolated_but_not_extrapolated() {
    let (source, values) = (column(&[1000.0, 850.1, 500.0]), [1.0, 2.0, 9.0]);
    let picked = column(&[500.0, f64::from(850.1f32)]);
    assert_eq!(
        regrid(&source, &picked, &options(|_| ()), &values),
        [9.0, 2.0]
    );
    let linear = options(|o| o.vertical = Vertical::Linear);
    let out = regrid(
        &source,
        &column(&[400.0, 550.0, 1000.0, 1010.0]),
        &linear,
        &values,
    );
    assert_close(&out, &[NAN, 9.0 - 7.0 * 50.0 / 350.1, 1.0, NAN], 1e-14);
}

#[test]
fn layers_are_averaged_by_their_thickness() {
    let source = column(&[5.0, 20.0])
        .with_level_bounds(&[0.0, 10.0, 30.0])
        .unwrap();
    let target = column(&[10.0, 40.0])
        .with_level_bounds(&[0.0, 20.0, 60.0])
        .unwrap();
    let layers = options(|o| o.vertical = Vertical::Conservative);
    let out = regrid_with(&source, &target, &layers, &[1.0, 4.0], None);
    assert_eq!(out, [[2.5, 4.0], [1.0, 0.25]]);
}

#[test]
fn what_cannot_be_regridded_is_refused_with_the_cause() {
    let (grid, default) = (named("r2x2"), options(|_| ()));
    let plane = Grid::plane(&[0.0, 1.0], &[0.0, 1.0]).unwrap();
    let wrapped = |period| plane.clone().with_x_period(period).unwrap();
    let levels = column(&[1.0, 2.0]);
    let huge = Grid::plane(&[0.0, 1e18], &[0.0, 1.0]).unwrap();
    assert_refused(Regridder::new(&wrapped(2.0), &huge, &default), "1e18 wide");
    assert_refused(
        Regridder::new(&grid, &plane, &default),
        "sphere and a plane",
    );
    assert_refused(
        Regridder::new(&wrapped(2.0), &wrapped(3.0), &default),
        "period of x",
    );
    assert_refused(Regridder::new(&grid, &levels, &default), "levels to both");
    assert_refused(
        Regridder::new(&levels, &column(&[1.2]), &default),
        "no level 1.2",
    );
    let layers = options(|o| o.vertical = Vertical::Conservative);
    assert_refused(
        Regridder::new(&levels, &column(&[1.2]), &layers),
        "level bounds",
    );
    assert_refused(
        Regridder::new(&grid, &grid, &options(|o| o.min_coverage = NAN)),
        "min_coverage",
    );
    assert_refused(
        Regridder::new(&grid, &grid, &options(|o| o.scale = Some(NAN))),
        "scale",
    );
    for target in [&grid, &named("r4x1")] {
        let mut regridder = Regridder::new(&grid, target, &default).unwrap();
        let (values, mut out) = ([0.0; 4], [0.0; 4]);
        assert_refused(
            regridder.apply(&values[1..], &mut out),
            "3 values for 4 cells",
        );
        assert_refused(regridder.apply(&values, &mut out[1..]), "needs 4");
        assert_refused(
            regridder.apply_with(&values, Some(&[1.0]), &mut out, None),
            "fraction",
        );
        assert_refused(
            regridder.apply_with(&values, None, &mut out, Some(&mut [])),
            "coverage",
        );
    }
}

#[test]
fn a_table_of_weights_wraps_with_the_period_of_the_target() {
    let source = Grid::plane(&steps(0.5, 1.0, 4), &[0.5, 1.5]).unwrap();
    let target = Grid::plane(&steps(-1.5, 1.0, 4), &[0.5, 1.5]).unwrap();
    let target = target.with_x_period(4.0).unwrap();
    let table = WeightTable::new(&source, &target, Method::Nearest, 1).unwrap();
    let options = options(|o| o.weights = Some(table));
    let found = regrid(&source, &target, &options, &steps(0.0, 1.0, 8));
    assert_eq!(found[..4], [2.0, 3.0, 0.0, 1.0]);
}
