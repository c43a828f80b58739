//! `fill = "creep"`.

use super::{
    meshes::{as_polygons, at_centres, tilted},
    runoff::map,
    *,
};

fn filled(source: &Grid, target: &Grid, fill: Fill, values: &[f64]) -> Vec<f64> {
    regrid(source, target, &options(|o| o.fill = fill), values)
}

#[test]
fn it_does_not_jump_an_isthmus_and_a_lake_takes_the_nearest() {
    let source = map(&["~####~##", "########"]);
    let target = map(&["~~~~#~#~", "########"]);
    let mut values = [0.0; 16];
    (values[0], values[5]) = (1.0, 9.0);
    let found = |fill| filled(&source, &target, fill, &values)[..8].to_vec();
    assert_close(
        &found(Fill::Nearest),
        &[1.0, 1.0, 1.0, 9.0, NAN, 9.0, NAN, 9.0],
        0.0,
    );
    assert_close(
        &found(Fill::Creep),
        &[1.0, 1.0, 1.0, 1.0, NAN, 9.0, NAN, 9.0],
        0.0,
    );
}

#[test]
fn each_layer_takes_the_mean_of_the_one_before_and_skips_gaps_that_move() {
    let (source, target) = (map(&["~#~", "###"]), map(&["~~~", "~~~"]));
    for (ends, expected) in [
        ([0.0, 6.0], [0.0, 3.0, 6.0, 0.0, 3.0, 6.0]),
        ([NAN, 6.0], [6.0; 6]),
    ] {
        let values = [ends[0], 99.0, ends[1], 99.0, 99.0, 99.0];
        assert_close(
            &filled(&source, &target, Fill::Creep, &values),
            &expected,
            1e-15,
        );
    }
}

#[test]
fn on_a_mesh_two_seas_keep_their_own_values() {
    let (source, target) = (named("r36x18"), as_polygons(&tilted(20)));
    let masked = |grid: Grid, open: fn(f64) -> bool| {
        let heights = at_centres(&grid, |_, p| p.0[2]);
        grid.with_mask(&Vec::from_iter(heights.into_iter().map(open)))
            .unwrap()
    };
    // The north has data only near its pole, so the south's is nearer to much of it.
    let source = masked(source, |z| !(-0.2..0.95).contains(&z));
    let target = masked(target, |z| !(-0.2..0.1).contains(&z));
    let sides = |grid: &Grid| {
        at_centres(grid, |cell, p| {
            if grid.is_masked(cell) {
                NAN
            } else {
                p.0[2].signum()
            }
        })
    };
    assert_close(
        &filled(&source, &target, Fill::Creep, &sides(&source)),
        &sides(&target),
        1e-15,
    );
    let nearest = filled(&source, &target, Fill::Nearest, &sides(&source));
    assert!(
        nearest
            .iter()
            .zip(sides(&target))
            .any(|(&a, b)| a * b < 0.0)
    );
}

#[test]
fn it_does_not_cross_the_outside_of_a_region_whose_longitudes_were_sorted() {
    let grid = |lon: &[f64], mask: &[bool]| {
        let bounds = Vec::from_iter(lon.iter().flat_map(|x| [x - 2.5, x + 2.5]));
        let grid = Grid::lonlat_with_bounds(lon, &[-1.0, 1.0], Some(&bounds), None).unwrap();
        grid.with_mask(&mask.repeat(2)).unwrap()
    };
    let lon = [0.0, 5.0, 345.0, 350.0, 355.0];
    let source = grid(&lon, &[true, false, true, true, true]);
    let values = [1.0, 0.0, 9.0, 9.0, 9.0].repeat(2);
    let found = filled(&source, &grid(&lon, &[true; 5]), Fill::Creep, &values);
    assert_eq!(found[1], 1.0);
}
