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
        later: Some(crate::regrid::LaterSample {
            sample: sample(later, None).sample,
            weight: 0.5,
        }),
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

/// Whether a NaN in `CELL` is refused. That must be the same in a first get and a later one, with and
/// without the coverage, for both types of float, and from one tile or two.
fn is_refused(source: &Grid, target: &Grid, options: &RegridOptions) -> bool {
    let (tile, threads, mut verdicts) = (Tile::whole(target), Threads::new(1), Vec::new());
    let [ones, nan] = [1.0, NAN].map(ones_but);
    let [narrow_ones, narrow_nan] =
        [&ones, &nan].map(|it| Vec::from_iter(it.iter().map(|&it| it as f32)));
    let samples = [
        [Cells::new(&ones), Cells::new(&nan)],
        [Cells::new(&narrow_ones), Cells::new(&narrow_nan)],
    ];
    for edges in [&[0, 12][..], &[0, 7, 12]] {
        let parts = Vec::from_iter(edges.windows(2).map(|rows| Part {
            nan: Nan::Error,
            ..Part::plain(Tile::new(0..48, rows[0]..rows[1]))
        }));
        for ([sound, faulty], wants_coverage) in
            samples.iter().flat_map(|it| [(it, false), (it, true)])
        {
            for sound_gets in [0, 3] {
                let mut transfer =
                    Transfer::new(source, &parts, target, &tile, options, &threads).unwrap();
                let mut get = |cells: &Cells| {
                    let [mut values, mut coverage] = [(); 2].map(|()| vec![0.0; target.len()]);
                    let mut output = TransferOutput::plain(CellsMut::new(&mut values));
                    output.coverage = wants_coverage.then_some(&mut coverage[..]);
                    let data_of = |part: usize| {
                        PartData::plain(cells.slice(48 * edges[part]..48 * edges[part + 1]))
                    };
                    transfer.apply(&data_of, output, &threads)
                };
                (0..sound_gets).for_each(|_| get(sound).unwrap());
                verdicts.extend((0..4).map(|_| get(faulty)));
            }
        }
    }
    assert!(verdicts.iter().all(|it| *it == verdicts[0]), "{verdicts:?}");
    (verdicts[0].clone())
        .map_err(|error| assert_refused::<()>(Err(error), "x = 41, y = 7"))
        .is_err()
}

#[test]
fn on_every_path_a_nan_counts_only_if_it_reaches_a_value() {
    let source = named("r48x12");
    let all_but = |grid: &Grid, is_masked: &dyn Fn(f64, f64) -> bool| {
        let centres = (0..grid.len()).map(|cell| grid.centre(cell));
        let open = centres.map(|[lon, lat]| !is_masked(lon.rem_euclid(360.0), lat));
        grid.clone().with_mask(&Vec::from_iter(open)).unwrap()
    };
    // The NaN lies at 307.5°E, 22.5°N.
    let inland = |lon: f64, lat: f64| (lon - 307.5).abs() < 45.0 || lat > 60.0;
    let elsewhere = |lon: f64, _| lon < 90.0;
    for target in [
        named("r50x30"),
        named("r24x12").around_pole([30.0, 60.0]).unwrap(),
    ] {
        for method in [
            Method::Conservative,
            Method::Bilinear,
            Method::Bicubic,
            Method::Conservative2,
        ] {
            let options = options(|o| o.method = method);
            assert!(
                !is_refused(&source, &all_but(&target, &inland), &options),
                "{method}"
            );
            if method != Method::Bilinear {
                assert!(
                    is_refused(&source, &all_but(&target, &elsewhere), &options),
                    "{method}"
                );
            }
        }
    }

    // It lies between the cells that have weights.
    assert!(!is_refused(
        &source,
        &named("r12x6"),
        &options(|o| o.method = Method::Nearest)
    ));

    // The mask leaves the one cell that it is in too little for a value. Then it is that cell's donor.
    let beside = |lon: f64, lat: f64| {
        (lon - 300.0).abs() < 16.0 && (0.0..30.0).contains(&lat) && (lon, lat) != (307.5, 22.5)
    };
    let (coastal, coarse) = (all_but(&source, &beside), named("r12x6"));
    assert!(is_refused(&coastal, &coarse, &options(|_| ())));
    assert!(!is_refused(
        &coastal,
        &coarse,
        &options(|o| o.min_coverage = 0.5)
    ));
    let filled = options(|o| (o.min_coverage, o.fill) = (0.5, Fill::Nearest));
    assert!(is_refused(&coastal, &coarse, &filled));

    let conserved = options(|o| o.conserve = Conserve::Global);
    assert!(is_refused(&source, &all_but(&coarse, &inland), &conserved));
}

#[test]
fn a_confined_fill_takes_a_nan_that_makes_no_new_hole() {
    let grid = Grid::lonlat(&steps(0.0, 10.0, 8), &[-5.0, 5.0]).unwrap();
    let masked_at = |grid: &Grid, cell| {
        let mask = Vec::from_iter((0..grid.len()).map(|it| it != cell));
        grid.clone().with_mask(&mask).unwrap()
    };
    let (source, target) = (masked_at(&grid, 0), masked_at(&grid, 5));
    let (parts, threads) = ([refusing_nan(&source)], Threads::new(1));
    let (tile, options) = (Tile::new(0..8, 0..1), options(|o| o.fill = Fill::Nearest));
    let mut transfer = Transfer::new(&source, &parts, &target, &tile, &options, &threads).unwrap();
    transfer.confine(&threads).unwrap();
    let (mut values, mut out) = ([1.0; 16], [0.0; 8]);
    values[5] = NAN;
    let output = TransferOutput::plain(CellsMut::new(&mut out));
    transfer
        .apply(&|_| sample(&values, None), output, &threads)
        .unwrap();
    assert_same_bits(&out, &values[..8]);
}

/// A later get takes the short way, whose kernel leaves out the cells that have too little for a value.
#[test]
fn a_repaired_method_refuses_the_same_nan_in_a_later_get_as_in_the_first() {
    let source = Grid::lonlat(&steps(0.0, 1.0, 16), &steps(0.0, 1.0, 4)).unwrap();
    let target = Grid::lonlat(&steps(1.5, 4.0, 4), &steps(0.5, 2.0, 2)).unwrap();
    let lake = 15;
    let mask = Vec::from_iter((0..source.len()).map(|cell| cell % 16 < 4 || cell == lake));
    let source = source.with_mask(&mask).unwrap();
    let (parts, threads) = ([refusing_nan(&source)], Threads::new(1));
    for method in [Method::Largest, Method::Conservative2] {
        let options = options(|o| (o.method, o.min_coverage) = (method, 0.5));
        for clean_gets in [0, 3] {
            let tile = Tile::whole(&target);
            let mut transfer =
                Transfer::new(&source, &parts, &target, &tile, &options, &threads).unwrap();
            let mut get = |in_lake| {
                let (mut values, mut out) = ([1.0; 64], [0.0; 8]);
                values[lake] = in_lake;
                let output = TransferOutput::plain(CellsMut::new(&mut out));
                transfer.apply(&|_| sample(&values, None), output, &threads)
            };
            (0..clean_gets).for_each(|_| get(1.0).unwrap());
            assert!(get(NAN).is_err(), "{method} after {clean_gets} gets");
        }
    }
}
