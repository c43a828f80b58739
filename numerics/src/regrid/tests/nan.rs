//! Producers for which NaN is an error.

use super::*;
use crate::{
    Result,
    element::{Cells, CellsMut},
    grid::Tile,
    quantity::Nan,
};

const SENTINEL: f64 = -999.0;
/// The source's cell x = 41, y = 7.
const CELL: usize = 7 * 48 + 41;

fn refusing_nan(grid: &Grid) -> Part {
    Part {
        nan: Nan::Error,
        ..Part::plain(Tile::whole(grid))
    }
}

/// Runs a check with each way in which a source is read. It is given a function that makes a get
/// of the same field from the data of all cells.
fn with_each_way(source: &Grid, check: impl Fn(&mut dyn FnMut(PartData) -> Result<()>)) {
    let polygons = named("r12x6").around_pole([30.0, 60.0]).unwrap();
    let fills = options(|o| o.fill = Fill::Nearest);
    for (target, options) in [
        (named("r20x6"), RegridOptions::default()),
        (named("r50x30"), options(|o| o.method = Method::Bicubic)),
        (named("r50x30"), RegridOptions::default()),
        (polygons, RegridOptions::default()),
        (source.clone().without_mask(), fills),
    ] {
        for missing in [None, Some(SENTINEL)] {
            let (tile, threads) = (Tile::whole(&target), Threads::new(1));
            let parts = [Part {
                missing,
                ..refusing_nan(source)
            }];
            let mut transfer =
                Transfer::new(source, &parts, &target, &tile, &options, &threads).unwrap();
            let mut out = vec![0.0; target.len()];
            check(&mut |data| {
                let output = TransferOutput::plain(CellsMut::new(&mut out));
                transfer.apply(&|_| data, output, &threads)
            });
        }
    }
}

fn ones_but(value: f64) -> Vec<f64> {
    Vec::from_iter((0..48 * 12).map(|cell| if cell == CELL { value } else { 1.0 }))
}

fn sample<'a>(values: &'a [f64], fraction: Option<&'a [f64]>) -> PartData<'a> {
    let mut data = PartData::plain(Cells::new(values));
    data.sample.fraction = fraction;
    data
}

fn blend<'a>(now: &'a [f64], later: &'a [f64]) -> PartData<'a> {
    PartData {
        later: Some((sample(later, None).sample, 0.5)),
        ..sample(now, None)
    }
}

#[test]
fn a_nan_that_would_be_left_out_is_refused_with_its_cell() {
    let [ones, nan] = [1.0, NAN].map(ones_but);
    let narrow = Vec::from_iter(nan.iter().map(|&value| value as f32));
    with_each_way(&named("r48x12"), |get| {
        for faulty in [
            sample(&nan, None),
            PartData::plain(Cells::new(&narrow)),
            sample(&nan, Some(&ones)),
            sample(&ones, Some(&nan)),
            blend(&ones, &nan),
        ] {
            (0..3).for_each(|_| get(sample(&ones, None)).unwrap());
            (0..4).for_each(|_| assert_refused(get(faulty), "x = 41, y = 7 on level 0"));
        }
    });
}

#[test]
fn masked_cells_sentinels_and_fractions_of_zero_are_no_fault() {
    let [ones, mut nan, zero, sentinel] = [1.0, NAN, 0.0, SENTINEL].map(ones_but);
    with_each_way(&named("r48x12"), |get| {
        get(sample(&nan, Some(&zero))).unwrap();
        get(sample(&sentinel, None)).unwrap();
        get(blend(&ones, &sentinel)).unwrap();
    });
    let mask = Vec::from_iter(nan.iter().map(|value| !value.is_nan()));
    nan[CELL + 1] = SENTINEL;
    with_each_way(&named("r48x12").with_mask(&mask).unwrap(), |get| {
        (0..3).for_each(|_| get(sample(&nan, None)).unwrap());
    });
}

#[test]
fn between_equal_grids_a_nan_is_passed_on() {
    let (grid, nan, threads) = (named("r48x12"), ones_but(NAN), Threads::new(1));
    let (parts, tile) = ([refusing_nan(&grid)], Tile::whole(&grid));
    for scale in [None, Some(2.0)] {
        let options = options(|o| o.scale = scale);
        let mut transfer = Transfer::new(&grid, &parts, &grid, &tile, &options, &threads).unwrap();
        let mut out = vec![0.0; grid.len()];
        let output = TransferOutput::plain(CellsMut::new(&mut out));
        transfer
            .apply(&|_| sample(&nan, None), output, &threads)
            .unwrap();
        assert_same_bits(&out[CELL..][..2], &[NAN, scale.unwrap_or(1.0)]);
    }
}
