//! Where the sea is, from NOAA's ETOPO5 relief (public domain).
//!
//! `land.png` has one bit for each half degree, from 0°E and 90°N. `land.py` makes it.

use std::io::Cursor;

use couplet::{Grid, RegridOptions, Regridder, Result};

/// For each cell of `grid`, whether it is mostly sea.
pub fn sea_mask(grid: &Grid) -> Result<Vec<bool>> {
    let lon = Vec::from_iter((0..720).map(|i| 0.25 + 0.5 * f64::from(i)));
    let lat = Vec::from_iter((0..360).map(|j| 89.75 - 0.5 * f64::from(j)));
    let fine = Grid::lonlat(&lon, &lat)?;

    let mut bits = vec![0; fine.len() / 8];
    png::Decoder::new(Cursor::new(include_bytes!("land.png")))
        .read_info()
        .and_then(|mut image| image.next_frame(&mut bits))
        .expect("the image is part of the program");
    let sea = Vec::from_iter((0..fine.len()).map(|i| bits[i / 8] >> (7 - i % 8) & 1));

    let mut share = vec![0.0; grid.len()];
    Regridder::new(&fine, grid, &RegridOptions::default())?.apply(&sea, &mut share)?;
    // A cell that is half land counts as land, which keeps Panama closed.
    Ok(share.iter().map(|&share| share > 0.6).collect())
}
