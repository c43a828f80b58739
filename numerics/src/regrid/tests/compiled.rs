//! Kernels that are compiled for a pattern of gaps give what the stages do.

use fastrand::Rng;

use super::{
    properties::{with_each_narrower_level, with_seeds},
    scene::pick,
    *,
};
use crate::{
    Element, Nan,
    element::{Cells, CellsMut},
    grid::Tile,
    regrid::FieldAhead,
};

/// A global grid, perhaps from east to west, of polygons, or with continents and islands.
fn any_grid(random: &mut Rng, levels: usize) -> Grid {
    let most = pick(random, &[8, 40, 90]);
    let (nx, ny) = (random.usize(5..most), random.usize(4..10));
    let (dx, dy) = (360.0 / nx as f64, 180.0 / ny as f64);
    let lon = steps(360.0 * random.f64(), pick(random, &[dx, dx, dx, -dx]), nx);
    let mut grid = Grid::lonlat(&lon, &steps(dy / 2.0 - 90.0, dy, ny)).unwrap();
    if random.u8(..4) == 0 {
        grid = grid.around_pole([30.0, 60.0]).unwrap_or(grid);
    }
    grid = grid.with_levels(&steps(0.0, 1.0, levels)).unwrap();
    let (len, start) = (nx * ny * pick(random, &[1, 1, levels]), random.usize(..99));
    let sea = Vec::from_iter((0..len).map(|cell| (start + cell) % 61 > 20 && random.u8(..40) > 0));
    match random.u8(..3) {
        0 => grid,
        _ => grid.with_mask(&sea).unwrap(),
    }
}

/// Regrids each field a few times in a row, and compares the results with those of a first call.
fn check<S: Element, D: Element>(random: &mut Rng, cast: fn(f64) -> S) {
    let levels = pick(random, &[1, 1, 1, 3, 6, 9]);
    let (source, target) = (any_grid(random, levels), any_grid(random, levels));
    let options = options(|o| {
        let plain = [Method::Conservative, Method::Bilinear, Method::Nearest];
        let repaired = [Method::Conservative2, Method::Bicubic, Method::Largest];
        let methods = pick(random, &[plain, repaired]);
        o.method = pick(random, &methods);
        o.bounded = repaired[..2].contains(&o.method) && random.u8(..4) == 0;
        o.min_coverage = pick(random, &[0.0, 0.5]);
        (o.scale, o.offset) = pick(random, &[(None, None), (Some(-0.5), Some(7.0))]);
        o.fill = pick(random, &[Fill::None, Fill::None, Fill::Nearest]);
        o.missing = pick(random, &[None, Some(-1.0)]);
    });
    let sentinel = pick(random, &[NAN, NAN, -999.0]);
    let new = || {
        Regridder::new(&source, &target, &options)
            .unwrap()
            .with_source_missing(sentinel)
    };
    let apply = |regridder: &mut Regridder, values: &[S]| {
        let mut out = vec![D::default(); target.len()];
        regridder.apply(values, &mut out).ok()?;
        Some(Vec::from_iter(out.iter().map(|value| format!("{value:?}"))))
    };
    let fields = [1.0, NAN, sentinel, f64::INFINITY, 1e39].map(|odd| {
        let value = |cell| match random.u8(..60) {
            _ if source.is_masked(cell) => pick(random, &[NAN, f64::INFINITY, 5.0]),
            0 => odd,
            _ => 100.0 * random.f64(),
        };
        let values = Vec::from_iter((0..source.len()).map(value).map(cast));
        let expected = apply(&mut new(), &values);
        (values, expected)
    });
    let mut regridder = new();
    for field in [0, 1, 0, 3, 0, 2, 1, 0, 4, 0] {
        let (values, expected) = &fields[field];
        (0..3).for_each(|_| assert_eq!(&apply(&mut regridder, values), expected, "field {field}"));
    }
}

#[test]
fn gaps_that_stay_move_and_come_back_give_the_bits_of_a_first_call() {
    let any_types = |random: &mut Rng| match random.u8(..5) {
        0 => check::<f32, f32>(random, |value| value as f32),
        1 => check::<f32, f64>(random, |value| value as f32),
        2 => check::<f64, f32>(random, |value| value),
        3 => check::<f64, i16>(random, |value| value),
        _ => check::<f64, f64>(random, |value| value),
    };
    with_seeds(100, any_types);
    with_each_narrower_level(|| with_seeds(25, any_types));
}

/// Takes some fields of one kind through a few steps, with and without their sums made ahead. Gives how
/// often they were.
fn check_together<S: Element, D: Element>(random: &mut Rng, cast: fn(f64) -> S) -> usize {
    let (source, target) = (any_grid(random, 1), any_grid(random, 1));
    let options = options(|o| {
        o.weights = WeightTable::new(&source, &target, o.method, 1).ok();
        o.fill = pick(random, &[Fill::None, Fill::Nearest]);
        o.offset = pick(random, &[None, Some(7.0)]);
    });
    let ([_, ny, nx], threads) = (source.shape(), Threads::new(random.usize(1..3)));
    let cut = pick(random, &[ny, ny / 2]);
    let parts = [0..cut, cut..ny].map(|rows| Part {
        nan: pick(random, &[Nan::Missing, Nan::Missing, Nan::Error]),
        ..Part::plain(Tile::new(0..nx, rows))
    });
    let tile = Tile::whole(&target).halo(random.usize(..2), 0);
    let new = |_| Transfer::new(&source, &parts, &target, &tile, &options, &threads).unwrap();
    let count = random.usize(3..=Transfer::COMPANY);
    let mut transfers = Vec::from_iter((0..count).map(new));
    let (fixed_gap, mut batches) = (pick(random, &[usize::MAX, 1]), 0);
    for step in 0..8 {
        let mut field = |_| {
            let odd = pick(random, &[NAN, f64::INFINITY, 1e39]);
            let spoilt = (step > 3 && random.u8(..8) == 0).then(|| random.usize(..source.len()));
            let value = |cell| match cell {
                _ if source.is_masked(cell) || cell == fixed_gap && step < 7 => NAN,
                _ if Some(cell) == spoilt => odd,
                _ => 100.0 * random.f64(),
            };
            Vec::from_iter((0..source.len()).map(value).map(cast))
        };
        let fields = Vec::from_iter((0..count + 1).map(&mut field));
        let data_of = Vec::from_iter(fields.iter().map(|values| {
            let (south, north) = values.split_at(cut * nx);
            move |part: usize| PartData::plain(Cells::new([south, north][part]))
        }));
        let company = transfers
            .iter_mut()
            .zip(&data_of)
            .filter(|it| it.0.wants_company());
        let mut company =
            Vec::from_iter(company.map(|(transfer, data_of)| FieldAhead { transfer, data_of }));
        Transfer::sum_ahead(&mut company, &threads);
        batches += usize::from(company.iter().any(|it| !it.transfer.wants_company()));
        // The first field passes its sample by.
        transfers[0].forget_sums();
        let samples = [count].into_iter().chain(1..count);
        for (transfer, sample) in transfers.iter_mut().zip(samples) {
            let [found, expected] = [transfer, &mut new(0)].map(|transfer| {
                let mut out = vec![D::default(); tile.array_len(&target)];
                let output = TransferOutput::plain(CellsMut::new(&mut out));
                let outcome = transfer.apply(&data_of[sample], output, &threads);
                outcome.map(|()| Vec::from_iter(out.iter().map(|it| it.to_f64())))
            });
            match (found, expected) {
                (Ok(found), Ok(expected)) => assert_same_bits(&found, &expected),
                // Of several values that do not fit, any may be named.
                (Err(found), Err(expected)) => {
                    assert!(found == expected || expected.to_string().contains("not fit"));
                }
                outcomes => panic!("only one has failed: {outcomes:?}"),
            }
        }
    }
    batches
}

#[test]
fn fields_that_are_summed_together_get_the_bits_and_the_errors_of_a_first_call() {
    let batches = std::cell::Cell::new(0);
    let any_types = |random: &mut Rng| {
        let count = match random.u8(..3) {
            0 => check_together::<f32, f64>(random, |value| value as f32),
            1 => check_together::<f64, f32>(random, |value| value),
            _ => check_together::<f64, f64>(random, |value| value),
        };
        batches.set(batches.get() + count);
    };
    with_seeds(16, any_types);
    with_each_narrower_level(|| with_seeds(5, any_types));
    assert!(batches.get() > 40, "{batches:?}");
}

#[test]
fn an_infinity_reaches_only_the_cells_that_it_overlaps() {
    for [from, to] in [["r50x4", "r27x4"], ["r27x4", "r50x9"], ["r90x4", "r17x3"]] {
        let [source, target] = [from, to].map(named);
        for cell in 0..source.shape()[2] {
            let [infinite, one] = [f64::INFINITY, 1.0].map(|odd| {
                let mut values = vec![0.0; source.len()];
                values[cell] = odd;
                regrid(&source, &target, &RegridOptions::default(), &values)
            });
            let expected = one
                .iter()
                .map(|&it| if it > 0.0 { f64::INFINITY } else { 0.0 });
            assert_same_bits(&infinite, &Vec::from_iter(expected));
        }
    }
}

/// Weights between grids with rows have nearby terms where the processor picks them, and scattered ones in a
/// slot that lists its cells out of order.
#[test]
fn nearby_terms_give_the_bits_of_scattered_ones() {
    with_seeds(20, |random| {
        let [source, target] = pick(random, &[["r90x12", "r50x8"], ["r50x8", "r90x12"]]).map(named);
        let sea =
            Vec::from_iter((0..source.len()).map(|cell| cell % 61 > 9 && random.u8(..20) > 0));
        let source = source.with_mask(&sea).unwrap();
        let options = options(|o| o.weights = WeightTable::new(&source, &target, o.method, 1).ok());
        let mut cells = Vec::from_iter(0..source.len());
        if random.bool() {
            random.shuffle(&mut cells);
        }
        let value = |&cell: &usize| {
            if sea[cell] {
                random.f64()
            } else {
                f64::INFINITY
            }
        };
        let values = Vec::from_iter(cells.iter().map(value));
        let parts = [Part::plain(Tile::indices(&cells))];
        let three_calls = || {
            let (tile, threads) = (Tile::whole(&target), Threads::new(1));
            let mut transfer =
                Transfer::new(&source, &parts, &target, &tile, &options, &threads).unwrap();
            [(); 3].map(|()| {
                let mut out = vec![0.0_f64; target.len()];
                let output = TransferOutput::plain(CellsMut::new(&mut out));
                let data_of = |_| PartData::plain(Cells::new(&values));
                transfer.apply(&data_of, output, &threads).unwrap();
                assert!(out.iter().filter(|it| it.is_finite()).count() > out.len() / 2);
                format!("{out:?}")
            })
        };
        let widest = three_calls();
        assert!(widest.iter().all(|it| *it == widest[0]));
        with_each_narrower_level(|| assert_eq!(three_calls(), widest));
    });
}

#[test]
fn a_repair_leaves_the_cells_alone_that_a_listed_tile_skips() {
    let source = Grid::lonlat(&steps(0.0, 1.0, 16), &steps(0.0, 1.0, 4)).unwrap();
    let target = Grid::lonlat(&steps(0.5, 2.0, 8), &steps(0.5, 2.0, 2)).unwrap();
    let (parts, threads) = ([Part::plain(Tile::whole(&source))], Threads::new(1));
    let (tile, options) = (
        Tile::indices(&[0, 1, 2, 4, 5, 6, 7]),
        options(|o| o.method = Method::Largest),
    );
    let mut transfer = Transfer::new(&source, &parts, &target, &tile, &options, &threads).unwrap();
    // What lies under the skipped cell fits no `i16`.
    let values = Vec::from_iter((0..64).map(|cell| if cell % 16 / 2 == 3 { 1e20 } else { 5.0 }));
    for _ in 0..4 {
        let mut out = [0_i16; 7];
        let output = TransferOutput::plain(CellsMut::new(&mut out));
        (transfer.apply(&|_| PartData::plain(Cells::new(&values)), output, &threads)).unwrap();
        assert_eq!(out, [5; 7]);
    }
}
