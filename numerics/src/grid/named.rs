//! Global grids known by the names that CDO gives them.

use std::f64::consts::PI;

use super::{Grid, check_size};
use crate::error::{Result, refuse};

/// The finest Gaussian grid. Finding its latitudes takes time that grows with the square of this.
const MAX_GAUSSIAN: usize = 8000;

enum GridName {
    Regular {
        nx: usize,
        ny: usize,
    },
    Gaussian(usize),
    /// With the width of its cells in degrees.
    Global(f64),
    Scalar,
}

fn parse(name: &str) -> Option<GridName> {
    let number = |digits: &str| {
        let plain = !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit());
        plain.then(|| digits.parse().unwrap_or(usize::MAX))
    };
    let name = name.trim().to_lowercase();
    if name == "scalar" {
        return Some(GridName::Scalar);
    }
    if let Some(width) = name.strip_prefix("global_") {
        let plain = width.bytes().all(|b| b.is_ascii_digit() || b == b'.');
        return width.parse().ok().filter(|_| plain).map(GridName::Global);
    }
    if let Some(rows) = name.strip_prefix('n') {
        return number(rows).map(GridName::Gaussian);
    }
    let (nx, ny) = name.strip_prefix('r')?.split_once('x')?;
    Some(GridName::Regular {
        nx: number(nx)?,
        ny: number(ny)?,
    })
}

impl Grid {
    /// A global grid by name, with the coordinates that CDO gives it. Longitudes start at 0,
    /// unless said otherwise.
    ///
    /// - `r360x180` is regular, from south to north. An odd number of rows has centres on the poles.
    /// - `n48` is Gaussian, from north to south, with 48 rows between a pole and the equator.
    /// - `global_0.5` has cells of so many degrees, whose edges start at 180°W and the south pole.
    /// - `scalar` is one number, with no place.
    pub fn named(name: &str) -> Result<Self> {
        let (nx, lat) = match parse(name) {
            Some(GridName::Scalar) => return Self::indexed(1),
            Some(GridName::Global(width)) => return global(name, width),
            Some(GridName::Regular {
                nx: nx @ 1..,
                ny: ny @ 1..,
            }) => {
                check_size(1, ny, nx)?;
                (nx, regular_latitudes(ny))
            }
            Some(GridName::Gaussian(n @ 1..=MAX_GAUSSIAN)) => (4 * n, gaussian_latitudes(n)),
            Some(GridName::Gaussian(_)) => {
                refuse!("there is no grid {name:?}: Gaussian grids go from n1 to n{MAX_GAUSSIAN}")
            }
            Some(GridName::Regular { .. }) => refuse!("the grid {name:?} has no cells"),
            None => refuse!("{name:?} is no grid name; write one like r360x180 or n48"),
        };
        let lon: Vec<f64> = (0..nx).map(|i| i as f64 * 360.0 / nx as f64).collect();
        let lon_bounds = (nx == 1).then_some(&[-180.0, 180.0][..]);
        let lat_bounds = (lat.len() == 1).then_some(&[-90.0, 90.0][..]);
        Self::lonlat_with_bounds(&lon, &lat, lon_bounds, lat_bounds)
    }

    /// Whether `text` has the form of a name for [`Grid::named`], and so is not a file's path.
    pub fn is_name(text: &str) -> bool {
        parse(text).is_some()
    }
}

fn global(name: &str, width: f64) -> Result<Grid> {
    let rows = (180.0 / width).round();
    if !(rows >= 2.0 && (rows * width / 180.0 - 1.0).abs() < 1e-3) {
        refuse!("there is no grid {name:?}: its cells must divide 180° into 2 or more rows");
    }
    check_size(1, rows as usize, (2.0 * rows) as usize)?;
    let centres = |count: f64| {
        Vec::from_iter((0..count as usize).map(|i| ((2 * i + 1) as f64 - count) * 90.0 / rows))
    };
    Grid::lonlat(&centres(2.0 * rows), &centres(rows))
}

fn regular_latitudes(ny: usize) -> Vec<f64> {
    let steps = (ny - ny % 2).max(1) as f64;
    let from_equator = |j| (2 * j + 1) as f64 - ny as f64;
    (0..ny).map(|j| from_equator(j) * 90.0 / steps).collect()
}

/// The latitudes whose sines are the roots of the Legendre polynomial of degree `2n`.
fn gaussian_latitudes(n: usize) -> Vec<f64> {
    let degree = 2.0 * n as f64;
    let root = |k: usize| {
        let mut x = (PI * (k as f64 + 0.75) / (degree + 0.5)).cos();
        // From this start, Newton's method is at the limit of precision after four steps.
        for _ in 0..5 {
            let (mut below, mut value) = (1.0, x);
            for m in (2..=2 * n).map(|m| m as f64) {
                (below, value) = (value, ((2.0 * m - 1.0) * x * value - (m - 1.0) * below) / m);
            }
            x -= value * (1.0 - x * x) / (degree * (below - x * value));
        }
        x.asin().to_degrees()
    };
    let north: Vec<f64> = (0..n).map(root).collect();
    let south = north.iter().rev().map(|lat| -lat);
    north.iter().copied().chain(south).collect()
}
