use std::{f64::consts::PI, ops::Range};

use super::*;

const TWO: [f64; 2] = [-45.0, 45.0];

fn steps(first: f64, step: f64, n: usize) -> Vec<f64> {
    (0..n).map(|i| first + step * i as f64).collect()
}

fn assert_covers_the_earth(grid: &Grid) {
    let area: f64 = (0..grid.len()).map(|i| grid.area(i)).sum();
    let share = area / (4.0 * PI * 6.37122e6 * 6.37122e6);
    assert!((share - 1.0).abs() < 1e-12, "{grid} covers {share}");
}

fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

#[test]
fn centres_on_the_poles_get_half_cells() {
    let grid = Grid::lonlat(&[0.0, 180.0], &[90.0, 0.0, -90.0]).unwrap();
    assert_eq!(
        grid.y_bounds(),
        [[90.0, 45.0], [45.0, -45.0], [-45.0, -90.0]]
    );
}

#[test]
fn only_an_edge_within_half_a_cell_goes_to_the_pole() {
    let grid = Grid::lonlat(&[0.0, 180.0], &steps(-88.0, 2.0, 88)).unwrap();
    assert_eq!(grid.y_bounds()[0], [-90.0, -87.0]);
    assert_eq!(grid.y_bounds()[87], [85.0, 87.0]);
}

#[test]
fn global_grids_cover_the_earth_once_however_their_longitudes_run() {
    let jumping = [steps(180.0, 1.0, 180), steps(0.0, 1.0, 180)].concat();
    let mut nearly_repeated = steps(20.0, 10.0, 37);
    nearly_repeated[36] += 4e-5;
    for lon in [
        jumping.iter().rev().copied().collect(),
        jumping,
        nearly_repeated,
        steps(-10.0, 10.0, 38),
        steps(360.0, -90.0, 5),
        steps(0.0, 360.003 / 4320.0, 4320),
    ] {
        assert_covers_the_earth(&Grid::lonlat(&lon, &TWO).unwrap());
    }
    for name in ["r1x1", "r4x3", "R36x18", "n1", " n16 "] {
        assert_covers_the_earth(&Grid::named(name).unwrap());
    }
}

#[test]
fn a_grid_that_falls_short_of_the_circle_stays_open() {
    let grid = Grid::lonlat(&steps(0.0, 10.0, 35), &TWO).unwrap();
    assert_eq!(
        (grid.x_bounds()[0][0], grid.x_bounds()[34][1]),
        (-5.0, 345.0)
    );
    let grid = Grid::lonlat(&[359.0, 1.0], &TWO).unwrap();
    assert_eq!(grid.x_bounds(), [[358.0, 360.0], [0.0, 2.0]]);
}

#[test]
fn bounds_may_be_edges_or_pairs_in_either_order_and_may_jump() {
    let inferred = Grid::lonlat(&steps(0.0, 90.0, 4), &TWO).unwrap();
    for bounds in [
        &[-45.0, 45.0, 135.0, 225.0, 315.0][..],
        &[315.0, 45.0, 135.0, 225.0, 315.0],
        &[45.0, -45.0, 135.0, 45.0, -135.0, 135.0, -45.0, -135.0],
    ] {
        let given = inferred.clone().with_x_bounds(bounds).unwrap();
        assert_eq!(given.difference(&inferred), None);
        assert_eq!(given.fingerprint(), inferred.fingerprint());
    }
}

#[test]
fn half_cells_at_both_ends_of_the_circle_are_not_repeats() {
    let bounds = [0.0, 90.0, 270.0, 360.0];
    let grid = Grid::lonlat_with_bounds(&[0.0, 180.0, 360.0], &TWO, Some(&bounds), None).unwrap();
    assert_covers_the_earth(&grid);
    assert_eq!(grid.area(0), grid.area(2));
}

#[test]
fn inferred_layers_stop_at_zero() {
    let grid = Grid::named("r2x2").unwrap();
    let depths = grid.clone().with_levels(&[0.0, 10.0, 30.0]).unwrap();
    assert_eq!(
        depths.level_bounds().unwrap(),
        [[0.0, 5.0], [5.0, 20.0], [20.0, 40.0]]
    );
    let pressures = grid.with_levels(&[500.0, 100.0]).unwrap();
    assert_eq!(
        pressures.level_bounds().unwrap(),
        [[700.0, 300.0], [300.0, 0.0]]
    );
}

#[test]
fn named_grids_have_the_coordinates_that_cdo_prints() {
    assert_eq!(Grid::named("r4x5").unwrap().y(), steps(-90.0, 45.0, 5));
    assert_eq!(Grid::named("r4x4").unwrap().y(), steps(-67.5, 45.0, 4));
    let grid = Grid::named("n4").unwrap();
    assert_eq!(grid.x(), steps(0.0, 22.5, 16));
    let printed = [
        73.7992136285632,
        52.8129431899943,
        31.704091745008,
        10.5698823125761,
    ];
    for (j, lat) in printed.into_iter().enumerate() {
        assert!((grid.y()[j] - lat).abs() < 1e-12 && (grid.y()[7 - j] + lat).abs() < 1e-12);
    }
}

#[test]
fn bad_grids_are_refused_with_the_cause() {
    let plane = || Grid::plane(&[0.0, 1.0, 2.0], &TWO).unwrap();
    assert_refused(Grid::lonlat(&[], &TWO), "0 points");
    assert_refused(Grid::lonlat(&[0.0], &TWO), "needs bounds");
    assert_refused(Grid::lonlat(&[0.0, f64::NAN], &TWO), "longitude 1 is NaN");
    assert_refused(
        Grid::lonlat(&[0.0, 20.0, 10.0], &TWO),
        "point 2 is 10 after 20",
    );
    assert_refused(Grid::lonlat(&TWO, &[0.0, 180.0]), "swapped");
    assert_refused(Grid::lonlat(&steps(0.0, 100.0, 5), &TWO), "more than once");
    assert_refused(Grid::plane(&[-1e308, 1e308], &TWO), "too wide");
    assert_refused(plane().with_x_bounds(&[0.0; 5]), "4 edges or 3 pairs");
    assert_refused(
        plane().with_x_bounds(&[5.0, 6.0, 7.0, 8.0]),
        "no cell around",
    );
    assert_refused(
        plane().with_x_bounds(&[-1.0, 1.0, 0.0, 2.0, 1.0, 3.0]),
        "overlap",
    );
    assert_refused(plane().with_x_period(0.0), "positive");
    assert_refused(plane().with_mask(&[true; 5]), "need 6");
    assert_refused(plane().with_level_bounds(&TWO), "no levels");
    assert_refused(Grid::named("r9999999x9999999"), "too large");
    assert_refused(Grid::named("n99999999999999999999999"), "n8000");
    assert_refused(Grid::named("r0x4"), "no cells");
    assert_refused(Grid::named("t63"), "r360x180");
}

#[test]
fn a_grid_survives_being_stored_or_sent() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let n = random.usize(3..30);
        let step = [360.0, -360.0, 360.01, 100.0][random.usize(..4)] / n as f64;
        let mut lon = steps(random.f64() * 360.0, step, n + random.usize(..3));
        if random.bool() {
            lon.iter_mut().for_each(|lon| *lon = lon.rem_euclid(360.0));
        }
        let lat = steps(89.0, -random.f64() * 40.0 - 1.0, 4);
        let mask: Vec<bool> = (0..lon.len() * 8).map(|_| random.bool()).collect();
        let grid = Grid::lonlat(&lon, &lat).unwrap().with_levels(&TWO).unwrap();
        let grid = grid.with_mask(&mask).unwrap();

        let stored = (grid.clone().with_x_bounds(grid.x_bounds().as_flattened()))
            .and_then(|g| g.with_y_bounds(grid.y_bounds().as_flattened()))
            .and_then(|g| g.with_level_bounds(grid.level_bounds().unwrap().as_flattened()));
        let sent: Grid = postcard::from_bytes(&postcard::to_stdvec(&grid).unwrap()).unwrap();
        for copy in [stored.unwrap(), sent] {
            assert_eq!(copy.difference(&grid), None, "{lon:?}");
            assert_eq!(copy.fingerprint(), grid.fingerprint());
            assert!((0..grid.len()).all(|i| copy.area(i) == grid.area(i)));
            assert!((0..grid.len()).all(|i| copy.is_masked(i) != mask[i]));
        }
    }
}

#[test]
fn the_fingerprint_is_the_hash_that_its_documentation_defines() {
    let mut bytes = vec![1];
    let x: [&[f64]; 3] = [&[0.0], &[-180.0, 180.0], &[360.0]];
    let y: [&[f64]; 3] = [&TWO, &[-90.0, 0.0, 0.0, 90.0], &[]];
    for list in [x, y, [&[][..]; 3]].concat() {
        bytes.extend((list.len() as u64).to_le_bytes());
        bytes.extend(list.iter().flat_map(|value| value.to_le_bytes()));
    }
    bytes.extend([2, 0, 0, 0, 0, 0, 0, 0, 1, 0]);
    let grid = Grid::named("r1x2")
        .unwrap()
        .with_mask(&[true, false])
        .unwrap();
    assert_eq!(grid.fingerprint(), xxhash_rust::xxh3::xxh3_64(&bytes));
}

#[test]
fn a_difference_is_put_in_words() {
    let grid = Grid::named("r2x2").unwrap();
    let words = |other: Result<Grid>| grid.difference(&other.unwrap()).unwrap();
    assert_eq!(
        words(Grid::named("n1")),
        "one is 2 x 2 lon-lat and the other 4 x 2 lon-lat"
    );
    let shifted = Grid::lonlat(&[1.0, 181.0], &TWO);
    assert_eq!(words(shifted), "longitude 0 is 0 in one and 1 in the other");
    assert_eq!(
        words(grid.clone().with_mask(&[false; 4])),
        "only one has a mask"
    );
}

#[test]
fn shares_hold_every_row_once() {
    let grid = Grid::named("r3x4").unwrap();
    for tasks in 1..9 {
        let tiles: Vec<Tile> = (0..tasks)
            .map(|rank| Tile::share(&grid, rank, tasks))
            .collect();
        assert_eq!(
            tiles.iter().flat_map(Tile::y).collect::<Vec<_>>(),
            [0, 1, 2, 3]
        );
        assert!(
            tiles
                .iter()
                .all(|tile| tile.y().len() <= 4usize.div_ceil(tasks))
        );
    }
    assert!(Tile::share(&grid, 0, 0).is_empty() && Tile::share(&grid, 5, 2).is_empty());
}

#[test]
fn runs_are_the_longest_stretches_of_a_cell_by_cell_walk() {
    let grid = Grid::named("r2x2")
        .unwrap()
        .with_levels(&steps(0.0, 1.0, 4))
        .unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..500 {
        let mut range = || random.choice([0..2, 0..2, 0..2, 0..1, 1..2, 1..1]).unwrap();
        let (x, y) = (range(), range());
        let levels = random
            .choice([&[0, 1, 2, 3][..], &[2, 3, 0], &[1], &[]])
            .unwrap();
        let (hx, hy) = (random.usize(..3) / 2, random.usize(..3) / 2);
        let tile = Tile::new(x.clone(), y.clone())
            .levels(levels.to_vec())
            .halo(hx, hy);
        let (mut walk, mut packed) = (Vec::<Run>::new(), 0);
        for (k, level) in levels.iter().enumerate() {
            for (j, i) in y.clone().flat_map(|j| x.clone().map(move |i| (j, i))) {
                let row = k * (y.len() + 2 * hy) + j - y.start + hy;
                let array = row * (x.len() + 2 * hx) + i - x.start + hx;
                let global = level * 4 + j * 2 + i;
                match walk.last_mut() {
                    Some(r) if r.array + r.len == array && r.global + r.len == global => r.len += 1,
                    _ => walk.push(Run {
                        array,
                        packed,
                        global,
                        len: 1,
                    }),
                }
                packed += 1;
            }
        }
        assert_eq!(tile.runs(&grid).collect::<Vec<_>>(), walk, "{tile}");
        assert_eq!(tile.cells(&grid), packed);
    }
}

#[test]
fn tiles_overlap_only_where_they_share_a_cell() {
    let tile = Tile::new(0..4, 0..4).levels([0, 2]).halo(1, 1);
    assert!(tile.overlaps(&Tile::new(3..5, 3..5), &Grid::named("r8x8").unwrap()));
    assert!(!tile.overlaps(&Tile::new(4..5, 0..4), &Grid::named("r8x8").unwrap()));
    assert!(!tile.overlaps(&Tile::new(2..2, 0..4), &Grid::named("r8x8").unwrap()));
    assert!(!tile.overlaps(
        &Tile::new(0..4, 0..4).levels([1]),
        &Grid::named("r8x8").unwrap()
    ));
}

#[test]
fn bad_tiles_are_refused_with_the_cause() {
    let grid = Grid::named("r4x2").unwrap();
    let whole = || Tile::whole(&grid);
    assert_refused(Tile::new(0..5, 0..2).check(&grid), "0..5 lies outside");
    assert_refused(
        Tile::new(0..4, Range { start: 2, end: 1 }).check(&grid),
        "backwards",
    );
    assert_refused(whole().levels([1]).check(&grid), "level 1 lies outside");
    assert_refused(whole().levels([0, 0]).check(&grid), "twice");
    assert_refused(whole().halo(usize::MAX, 0).check(&grid), "too large");
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(16),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_list_with_holes_and_repeats_is_found_in_every_layout(
        entries in proptest::collection::vec(0..16_usize, 0..20),
        sought in proptest::collection::btree_set(0..12_u32, 0..12),
        corners in [0..5_usize, 0..5, 0..4, 0..4],
    ) {
        let grid = Grid::indexed((3, 4)).unwrap().with_levels(&[1.0, 2.0]).unwrap();
        let entries = Vec::from_iter(entries.iter().map(|&at| if at < 12 { at } else { Tile::HOLE }));
        let tile = Tile::indices(&entries);
        let cells = (0..2).flat_map(|level| {
            let held = entries.iter().enumerate().filter(|(_, cell)| **cell != Tile::HOLE);
            let len = entries.len();
            held.map(move |(at, cell)| [level * len + at, level * 12 + cell])
        });
        let expected = cells.enumerate().map(|(packed, [array, global])| [array, packed, global]);
        let runs = tile.runs(&grid);
        let got = runs.flat_map(|r| (0..r.len).map(move |i| [r.array, r.packed, r.global].map(|at| at + i)));
        assert_eq!(Vec::from_iter(got), Vec::from_iter(expected));

        let mut list = tile.clone();
        if let Some((distinct, picks)) = tile.distinct() {
            let cells = distinct.cell_indices().unwrap();
            assert!(cells.is_sorted_by(|a, b| a < b));
            let picked = picks.iter().map(|pick| pick.map_or(Tile::HOLE, |at| cells[at]));
            assert_eq!(Vec::from_iter(picked), entries);
            list = distinct;
        }
        let ([x, right, y, top], sought) = (corners, Vec::from_iter(sought));
        for tile in [list, Tile::new(x..right.max(x), y..top.max(y))] {
            let mut found = Vec::new();
            tile.find(&grid, &sought, |at, offset| found.push((at, offset)));
            let offset = |cell: u32| tile.columns(&grid).position(|own| own == cell as usize);
            let expected = sought.iter().enumerate().filter_map(|(at, &c)| Some((at, offset(c)?)));
            assert_eq!(found, Vec::from_iter(expected));
        }
    }
}
