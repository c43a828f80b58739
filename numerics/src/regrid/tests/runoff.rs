//! Rivers that reach the sea.

use super::{
    meshes::{as_polygons, tilted, total},
    properties::{assert_same_result, flux_scene, integral, with_seeds},
    scene::{pick, tiling},
    *,
};
use crate::grid::Tile;

fn runoff(spread: Option<f64>) -> RegridOptions {
    options(|o| (o.method, o.spread) = (Method::Runoff, spread))
}

/// Cells of area 1, which are water where a row has `~`.
pub fn map(rows: &[&str]) -> Grid {
    let plane = Grid::plane(
        &steps(0.5, 1.0, rows[0].len()),
        &steps(0.5, 1.0, rows.len()),
    );
    let mask = Vec::from_iter(rows.concat().chars().map(|cell| cell == '~'));
    plane.unwrap().with_mask(&mask).unwrap()
}

#[test]
fn a_total_goes_to_the_nearest_water_and_the_rest_of_the_sea_gets_0() {
    let land = Grid::plane(&[1.0, 3.0], &[0.5, 1.5]).unwrap();
    let sea = map(&["##~~", "####"]);
    let found = regrid(&land, &sea, &runoff(None), &[1.0, NAN, 3.0, 0.0]);
    assert_close(&found[..5], &[NAN, NAN, 8.0, 0.0, NAN], 1e-14);
}

#[test]
fn it_spreads_through_water_and_neither_over_land_nor_between_corners() {
    let sea = map(&["~~#~", "~#~~", "~###"]);
    let mut river = [0.0; 12];
    river[1] = 6.0;
    let land = sea.clone().without_mask();
    let spread = |far| regrid(&land, &sea, &runoff(Some(far)), &river);
    let expected = |a, b| [a, a, NAN, 0.0, a, NAN, 0.0, 0.0, b, NAN, NAN, NAN];
    assert_close(&spread(2.3), &expected(2.0, 0.0), 1e-14);
    assert_close(&spread(9.0), &expected(1.5, 1.5), 1e-14);
}

#[test]
fn the_nearest_water_may_lie_across_the_seam() {
    let sea = map(&["###~#~", "######"]).with_x_period(6.0).unwrap();
    let mut river = [0.0; 12];
    river[0] = 1.0;
    let found = regrid(&sea.clone().without_mask(), &sea, &runoff(None), &river);
    assert_close(&found[3..6], &[0.0, NAN, 1.0], 1e-14);
}

#[test]
fn on_a_mesh_a_plume_has_the_radius_asked_for() {
    let (land, sea) = (named("r36x18"), as_polygons(&tilted(40)));
    let mut river = vec![0.0; land.len()];
    river[9 * 36 + 20] = 1.0;
    let found = regrid(&land, &sea, &runoff(Some(2500.0)), &river);
    assert_close(&[total(&sea, &found)], &[total(&land, &river)], 1e-15);
    let wet = Vec::from_iter(found.iter().map(|&value| f64::from(value > 0.0)));
    let radius = (total(&sea, &wet) / std::f64::consts::PI).sqrt() * 6371.0;
    assert!((2200.0..2600.0).contains(&radius), "{radius}");
}

#[test]
fn all_of_it_arrives_whatever_the_masks_and_tiles() {
    with_seeds(60, |random| {
        let mut scene = flux_scene(random);
        let is_open = |cell| !scene.target.is_masked(cell) && scene.target.area(cell) > 0.0;
        if !(0..scene.target.len()).any(is_open) {
            return;
        }
        let far = if scene.source.is_lonlat() { 3e3 } else { 30.0 };
        scene.options = runoff(pick(random, &[None, Some(far)]));
        let (source, target) = (&scene.source, &scene.target);
        let (produced, consumed) = (tiling(random, source), tiling(random, target));
        let found = scene.exchange(random, &produced, &consumed, &Threads::new(2));
        assert_same_result(&found, &scene.whole(random));
        let data = scene.data(&produced);
        let (sent, size) = integral(source, |cell| data[cell].map_or(0.0, |datum| datum.0));
        let (received, _) = integral(target, |cell| found.values[cell]);
        assert_close(&[received, found.integral], &[sent; 2], 1e-13 * size);
        let shares = reach(
            source,
            &Tile::whole(source),
            target,
            &[Tile::whole(target)],
            &scene.options,
        )
        .unwrap();
        let reached = |cell: usize| data[cell].map_or(0.0, |datum| datum.0) * shares[cell];
        assert_close(&[integral(source, reached).0], &[sent], 1e-13 * size);
    });
}

#[test]
fn what_runoff_cannot_do_is_refused() {
    let (land, points) = (named("r4x2"), Grid::points(&[0.0], &[0.0]).unwrap());
    let dry = land.clone().with_mask(&[false; 8]).unwrap();
    let filled = options(|o| (o.method, o.fill) = (Method::Runoff, Fill::Nearest));
    for (target, options, words) in [
        (&dry, runoff(None), "nowhere to go"),
        (&points, runoff(None), "no area"),
        (&land, runoff(Some(-1.0)), "from 0 up"),
        (&land, runoff(Some(NAN)), "from 0 up"),
        (&land, filled, "neither fill"),
    ] {
        assert_refused(Regridder::new(&land, target, &options), words);
    }
}
