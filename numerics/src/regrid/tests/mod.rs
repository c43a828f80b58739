mod cases;
mod cdo;
mod classes;
mod compiled;
mod creep;
mod gaps;
mod higher;
mod meshes;
mod nan;
mod neighbours;
mod properties;
mod reference;
mod runoff;
mod scene;
mod signed;
mod transfers;

use super::*;
use crate::grid::Grid;

const NAN: f64 = f64::NAN;

fn options(change: impl FnOnce(&mut RegridOptions)) -> RegridOptions {
    let mut options = RegridOptions::default();
    change(&mut options);
    options
}

fn named(name: &str) -> Grid {
    Grid::named(name).unwrap()
}

fn steps(first: f64, step: f64, n: usize) -> Vec<f64> {
    (0..n).map(|i| first + step * i as f64).collect()
}

/// A field from the longitude and latitude, or x and y, of each cell.
fn field(grid: &Grid, value: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let [_, ny, nx] = grid.shape();
    (0..grid.len())
        .map(|i| value(grid.x()[i % nx], grid.y()[i / nx % ny]))
        .collect()
}

/// The values and the coverage.
fn regrid_with(
    source: &Grid,
    target: &Grid,
    options: &RegridOptions,
    values: &[f64],
    fraction: Option<&[f64]>,
) -> [Vec<f64>; 2] {
    let [mut out, mut coverage] = [0, 1].map(|_| vec![-1.0; target.len()]);
    let mut regridder = Regridder::new(source, target, options).unwrap();
    regridder
        .apply_with(values, fraction, &mut out, Some(&mut coverage))
        .unwrap();
    [out, coverage]
}

fn regrid(source: &Grid, target: &Grid, options: &RegridOptions, values: &[f64]) -> Vec<f64> {
    let mut out = vec![-1.0; target.len()];
    Regridder::new(source, target, options)
        .unwrap()
        .apply(values, &mut out)
        .unwrap();
    out
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (i, (a, b)) in found.iter().zip(expected).enumerate() {
        let close = (a - b).abs() <= tolerance || a.is_nan() && b.is_nan();
        assert!(close, "cell {i} is {a}, not {b}");
    }
}

#[track_caller]
fn assert_refused<T>(result: crate::Result<T>, words: &str) {
    let message = result.err().expect("it was accepted").to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

#[track_caller]
fn assert_same_bits(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (i, (a, b)) in found.iter().zip(expected).enumerate() {
        let same = a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        assert!(same, "cell {i} is {a:?}, not {b:?}");
    }
}
