//! Equal grids, element types, and what a transfer tells its caller.

use std::sync::atomic::AtomicU64;

use super::*;
use crate::{
    element::{Cells, CellsMut, Element},
    error::Result,
    grid::Tile,
};

/// Takes three cells to the same grid.
fn copied<S: Element, D: Element>(
    values: [S; 3],
    sentinel: f64,
    missing: Option<f64>,
) -> Result<[D; 3]> {
    let (grid, mut out) = (named("r3x1"), [D::default(); 3]);
    let regridder = Regridder::new(&grid, &grid, &options(|o| o.missing = missing))?;
    regridder
        .with_source_missing(sentinel)
        .apply(&values, &mut out)?;
    Ok(out)
}

fn bands(grid: &Grid, tasks: usize) -> Vec<Part> {
    let part = |rank| Part::plain(Tile::share(grid, rank, tasks));
    (0..tasks).map(part).collect()
}

#[test]
fn equal_grids_copy_every_bit_even_if_one_spells_out_its_edges() {
    let source = Grid::lonlat(&[0.1, 0.2, 0.3], &[0.0, 1.0]).unwrap();
    let target = source
        .clone()
        .with_x_bounds(&[0.05, 0.15, 0.25, 0.35])
        .unwrap();
    let values = [
        -0.0,
        f64::from_bits(0x7ff8_0000_0000_0123),
        f64::INFINITY,
        5e-324,
        0.1,
        f64::MAX,
    ];
    let out = regrid(&source, &target, &options(|_| ()), &values);
    assert_eq!(
        bytemuck::cast_slice::<f64, u64>(&out),
        values.map(f64::to_bits)
    );
}

#[test]
fn integers_stay_exact_between_types() {
    let big = (1 << 62) + 1;
    assert_eq!(
        copied([big, -1, 0i64], -1.0, None),
        Ok([big as u64, u64::MAX, 0])
    );
    assert_eq!(copied([big, 9, 0i64], 9.0, Some(9.0)), Ok([big, 9, 0]));
    assert_eq!(
        copied([u64::MAX - 1, 9, 0], 9.0, Some(1.0)),
        Ok([u64::MAX - 1, 1, 0])
    );
    assert_eq!(copied([127u16, 9, 0], 9.0, None), Ok([127, i8::MIN, 0]));
}

#[test]
fn floats_round_to_the_nearest_integer_and_gaps_become_missing() {
    assert_eq!(copied([2.5, -1.6, NAN], NAN, None), Ok([3, -2, i32::MIN]));
    assert_eq!(
        copied([255.4, -0.4, 1e20f32], 1e20, Some(7.0)),
        Ok([255u8, 0, 7])
    );
    assert_eq!(
        copied([1.0, NAN, -9.0], -9.0, Some(-9.0)),
        Ok([1.0, -9.0, -9.0])
    );
}

#[test]
fn what_does_not_fit_the_output_is_named() {
    assert_refused(
        copied::<_, u8>([0.0, 255.5, 0.0], NAN, None),
        "255.5 does not fit u8",
    );
    assert_refused(
        copied::<_, u64>([0, -1, 0], NAN, None),
        "-1 does not fit u64",
    );
    assert_refused(
        copied::<_, i64>([2f64.powi(63); 3], NAN, None),
        "does not fit i64",
    );
    assert_refused(
        copied::<_, f32>([1e39; 3], NAN, None),
        "1e39 does not fit f32",
    );
    assert_refused(
        copied::<_, i16>([0i16; 3], NAN, Some(1e20)),
        "missing = 1e20 does not fit i16",
    );
    assert_refused(copied::<_, i16>([0i16; 3], NAN, Some(0.5)), "missing = 0.5");
    for (from, to) in [("r1x2", "r1x1"), ("r1x2", "r1x4")] {
        let mut regridder = Regridder::new(&named(from), &named(to), &options(|_| ())).unwrap();
        let mut out = vec![0f32; named(to).len()];
        assert_refused(
            regridder.apply(&[1e39; 2], &mut out),
            "1e39 does not fit f32",
        );
    }
}

#[test]
fn single_precision_outputs_are_the_rounded_results_with_gaps_marked() {
    let mut random = fastrand::Rng::with_seed(4);
    for (from, to, gaps) in [
        ("r40x24", "n4", 0.0),
        ("r40x24", "n4", 0.8),
        ("n4", "r40x24", 0.0),
        ("n4", "r40x24", 0.3),
    ] {
        let (source, target, marked) =
            (named(from), named(to), options(|o| o.missing = Some(1e20)));
        let value = |_| {
            if random.f64() < gaps {
                NAN
            } else {
                random.f64()
            }
        };
        let values: Vec<f64> = (0..source.len()).map(value).collect();
        let [exact, _] = regrid_with(&source, &target, &options(|_| ()), &values, None);
        let expected: Vec<f32> = exact
            .iter()
            .map(|&v| if v.is_nan() { 1e20 } else { v as f32 })
            .collect();
        let mut found = vec![0f32; target.len()];
        Regridder::new(&source, &target, &marked)
            .unwrap()
            .apply(&values, &mut found)
            .unwrap();
        assert_eq!(found, expected);
    }
}

#[test]
fn an_infinity_stays_in_the_cells_that_it_overlaps() {
    let target = Grid::lonlat_with_bounds(
        &[0.0, 135.0, 270.0],
        &[0.0],
        Some(&[-45.0, 45.0, 225.0, 315.0]),
        Some(&[-90.0, 90.0]),
    );
    let out = regrid(
        &named("r4x1"),
        &target.unwrap(),
        &options(|_| ()),
        &[1.0, f64::INFINITY, 2.0, 3.0],
    );
    assert_eq!(out, [1.0, f64::INFINITY, 3.0]);
}

#[test]
fn only_the_parts_under_a_tile_are_read() {
    let (source, target) = (named("r8x4"), named("r4x2"));
    let part = |i: usize| Part::plain(Tile::new(i % 8..i % 8 + 1, i / 8 * 2..i / 8 * 2 + 2));
    let parts: Vec<Part> = (0..16).map(part).collect();
    let read = |target: &Grid, tile: Tile, options: RegridOptions| {
        let transfer =
            Transfer::new(&source, &parts, target, &tile, &options, &Threads::new(1)).unwrap();
        (0..16)
            .filter(|&part| transfer.reads(part))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        read(&target, Tile::new(0..1, 1..2), options(|_| ())),
        [8, 9, 15]
    );
    assert_eq!(
        read(&source, Tile::new(2..3, 1..3), options(|_| ())),
        [2, 10]
    );
    let fill = || options(|o| o.fill = Fill::Nearest);
    assert_eq!(read(&target, Tile::new(0..1, 1..2), fill()).len(), 16);
    assert_eq!(read(&target, Tile::new(0..0, 1..2), fill()).len(), 0);
}

#[test]
fn a_tile_is_unchanged_only_if_it_is_one_stretch_of_one_part() {
    let grid = named("r4x4").with_levels(&[1.0, 2.0]).unwrap();
    let unchanged = |tasks, tile: Tile, missing| {
        let options = options(|o| o.missing = missing);
        Transfer::new(
            &grid,
            &bands(&grid, tasks),
            &grid,
            &tile,
            &options,
            &Threads::new(1),
        )
        .unwrap()
        .unchanged()
    };
    assert_eq!(unchanged(2, Tile::new(0..4, 2..4), None), Some((1, 0..16)));
    assert_eq!(
        unchanged(2, Tile::new(1..3, 3..4).levels([1]), None),
        Some((1, 13..15))
    );
    assert_eq!(unchanged(1, Tile::new(0..4, 2..4), None), None);
    assert_eq!(unchanged(2, Tile::whole(&grid), None), None);
    assert_eq!(unchanged(1, Tile::whole(&grid).levels([1, 0]), None), None);
    assert_eq!(unchanged(1, Tile::whole(&grid).halo(0, 1), None), None);
    assert_eq!(unchanged(1, Tile::whole(&grid), Some(-9.0)), None);
}

#[test]
fn the_uncovered_share_leaves_out_masked_targets() {
    let source = named("r1x2");
    let south = &bands(&source, 2)[..1];
    let share = |target: Grid| uncovered(&source, south, &target, &[Tile::whole(&target)]).unwrap();
    assert_close(&[share(named("r5x3"))], &[0.5], 1e-15);
    assert_eq!(
        share(
            named("r1x4")
                .with_mask(&[true, true, false, false])
                .unwrap()
        ),
        0.0
    );
}

#[test]
fn a_tile_whose_levels_need_no_interpolation_gets_the_bits_of_the_whole() {
    let flat = Grid::named("r4x2").unwrap();
    let source = flat.clone().with_levels(&[10.0, 30.0]).unwrap();
    let scene = super::scene::Scene {
        target: flat.with_levels(&[10.0, 20.0]).unwrap(),
        options: options(|o| {
            (o.vertical, o.quantity) = (Vertical::Linear, crate::Quantity::Direction)
        }),
        now: super::scene::Field {
            values: vec![-10.0; source.len()],
            fraction: None,
        },
        source,
        later: None,
        north: None,
    };
    let (random, whole) = (&mut fastrand::Rng::with_seed(0), Tile::whole(&scene.source));
    let by_level = [0, 1].map(|level| whole.clone().levels([level]));
    let tiled = scene.exchange(random, &[whole], &by_level, &Threads::new(1));
    assert_close(&tiled.values, &[350.0; 16], 1e-12);
    assert_same_bits(&tiled.values, &scene.whole(random).values);
}

#[test]
fn a_level_that_nobody_wants_reaches_nothing() {
    let source = named("r1x1").with_levels(&[1.0, 2.0]).unwrap();
    let target = named("r2x1").with_levels(&[2.0]).unwrap();
    let shares = reach(
        &source,
        &Tile::whole(&source),
        &target,
        &[Tile::new(0..1, 0..1)],
        &options(|_| ()),
    );
    assert_eq!(shares, Ok(vec![0.0, 0.5]));
}

#[test]
fn conserve_brings_over_only_the_levels_that_are_taken() {
    let source = named("r2x1").with_levels(&[1.0, 2.0, 3.0, 4.0]).unwrap();
    let target = named("r1x1").with_levels(&[2.0, 3.0, 4.0]).unwrap();
    let target = target.with_mask(&[true, true, false]).unwrap();
    let shares = reach(
        &source,
        &Tile::whole(&source),
        &target,
        &[Tile::whole(&target).levels([1, 2])],
        &options(|o| o.conserve = Conserve::Global),
    );
    assert_eq!(shares, Ok(vec![0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0]));
}

#[test]
fn a_bare_product_spreads_nan_counts_masked_cells_as_zero_and_divides_nothing() {
    let links = vec![(0, 0, 0.5), (0, 1, 0.25), (1, 0, -1.0), (1, 2, 1.0)];
    let table = WeightTable::from_links(
        "w".into(),
        [3, 3].map(GridOutline::at_least),
        links,
        |_, _| 1.0,
    );
    let bare = options(|o| (o.weights, o.bare) = (Some(table.unwrap()), true));
    let grid = named("r3x1");
    let values = [8.0, NAN, 3.0];
    assert_same_bits(&regrid(&grid, &grid, &bare, &values), &[NAN, -5.0, 0.0]);
    let masked = grid.clone().with_mask(&[true, false, true]).unwrap();
    assert_eq!(regrid(&masked, &grid, &bare, &values), [4.0, -5.0, 0.0]);
}

#[test]
fn a_fraction_that_rounds_outside_0_to_1_counts_as_0_or_1() {
    let (source, target) = (named("r2x1"), named("r1x1"));
    let regrid = |values: [f64; 2], fractions: [f64; 2]| {
        regrid_with(
            &source,
            &target,
            &options(|_| ()),
            &values,
            Some(&fractions),
        )
    };
    for rounding in [4e-16, f64::from(f32::EPSILON) * 4.0] {
        let [mean, coverage] = regrid([271.0, 275.0], [-rounding, 1.5 * rounding]);
        assert_close(&mean, &[275.0], 1e-12);
        assert_eq!(coverage, [0.75 * rounding]);
        let exact = regrid([NAN, 275.0], [-rounding, 1.0 + rounding]);
        assert_eq!(exact, [[275.0], [0.5]]);
    }
}

#[test]
fn a_stray_fraction_is_refused_with_its_cell_unless_that_has_no_value() {
    let source = named("r2x2").with_mask(&[false, true, true, true]).unwrap();
    let whole_cell = options(|o| o.normalize = Normalize::Cell);
    let regridder = Regridder::new(&source, &named("r1x1"), &whole_cell).unwrap();
    let (mut regridder, mut out) = (regridder.with_source_missing(-9.0), [0.0_f64]);
    let values = [1.0, -9.0, 8.0, NAN];
    for stray in [-0.01, 1.01, f64::INFINITY] {
        let mut apply = |fractions: [f64; 4]| {
            (regridder.apply_with(&values, Some(&fractions), &mut out, None)).map(|()| out[0])
        };
        assert_eq!(apply([stray, stray, 0.5, stray]), Ok(1.0));
        assert!(apply([stray, stray, NAN, stray]).unwrap().is_nan());
        assert_refused(
            apply([0.0, 0.0, stray, 0.0]),
            "cell x = 0, y = 1 on level 0",
        );
    }
}

#[test]
fn a_task_takes_the_sums_that_another_has_posted_for_the_same_get() {
    let masked = |name: &str| {
        let grid = Grid::named(name).unwrap();
        let mask = Vec::from_iter((0..grid.len()).map(|cell| cell % 7 != 0));
        grid.with_mask(&mask).unwrap()
    };
    let (source, target) = (masked("r24x20"), masked("r10x18"));
    let words = Vec::from_iter((0..Board::words(&source, &target)).map(|_| AtomicU64::new(0)));
    let options = options(|o| o.conserve = Conserve::Global);
    let (parts, threads) = (bands(&source, 1), Threads::new(1));
    let southern_row = |values: &[f64], get| {
        let (tile, mut row) = (Tile::new(0..10, 0..1), [0.0_f64; 10]);
        let board = Board {
            words: &words,
            get,
            rank: 1,
            task_count: 2,
        };
        let out = TransferOutput {
            board: Some(board),
            ..TransferOutput::plain(CellsMut::new(&mut row))
        };
        let mut transfer =
            Transfer::new(&source, &parts, &target, &tile, &options, &threads).unwrap();
        transfer
            .apply(&|_| PartData::plain(Cells::new(values)), out, &threads)
            .unwrap();
        row[1]
    };
    let mut values = Vec::from_iter((0..source.len()).map(|cell| cell as f64));
    let first = southern_row(&values, 0);
    // The far north matters to the row through the correction alone.
    values[24 * 18..].fill(1e6);
    assert_eq!(southern_row(&values, 0), first);
    assert_ne!(southern_row(&values, 1), first);
}

#[test]
fn a_tile_needs_only_the_cells_under_it() {
    let [source, target] = ["r8x4", "r4x2"].map(named);
    let (parts, threads) = ([Part::plain(Tile::whole(&source))], Threads::new(1));
    let needs = |target: &Grid, options: RegridOptions| {
        let tile = Tile::new(1..2, 0..1);
        let transfer = Transfer::new(&source, &parts, target, &tile, &options, &threads);
        Vec::from_iter(transfer.unwrap().needs(0).into_iter().flatten())
    };
    assert_eq!(needs(&target, options(|_| ())), [1, 2, 3, 9, 10, 11]);
    assert_eq!(needs(&source, options(|_| ())), [1]);
    assert_eq!(
        needs(&target, options(|o| o.fill = Fill::Nearest)).len(),
        32
    );
}

#[test]
fn a_confined_transfer_needs_only_its_donors_and_refuses_other_holes() {
    let mask = Vec::from_iter((0..8).map(|x| x != 0 && x != 1 && x != 7));
    let grid = Grid::lonlat(&steps(0.0, 10.0, 8), &[-5.0, 5.0]).unwrap();
    let source = grid.clone().with_mask(&mask.repeat(2)).unwrap();
    let (parts, threads) = ([Part::plain(Tile::whole(&source))], Threads::new(1));
    let (tile, options) = (Tile::new(0..1, 0..1), options(|o| o.fill = Fill::Nearest));
    let mut transfer = Transfer::new(&source, &parts, &grid, &tile, &options, &threads).unwrap();
    transfer.confine(&threads).unwrap();
    assert_eq!(transfer.needs(0), [0..1, 2..3]);
    let mut apply = |donor: f64| {
        let (mut values, mut out) = ([1.0; 16], [0.0]);
        values[2] = donor;
        let data_of = |_| PartData::plain(Cells::new(&values));
        let output = TransferOutput::plain(CellsMut::new(&mut out));
        transfer.apply(&data_of, output, &threads).map(|()| out)
    };
    assert_refused(apply(NAN), "the masks do not have");
    assert_eq!(apply(5.0), Ok([5.0]));
}
