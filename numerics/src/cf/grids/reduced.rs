//! Reduced Gaussian grids, whose rows have fewer cells towards the poles.

use super::{
    cells::{self, BYTES_PER_CELL},
    signs::{degrees, positions},
};
use crate::{
    cf::dataset::{Array, Dataset, Surface},
    error::{Result, refuse},
    grid::Grid,
    memory::check_room,
};

/// From the latitude of each row and its number of cells, which start at 0°E.
pub(super) fn from_rows(dataset: &Dataset, latitudes: &Array, counts: &Array) -> Result<Surface> {
    let (latitudes, counts) = (
        degrees(dataset, latitudes, latitudes)?,
        dataset.values(counts)?,
    );
    if latitudes.len() != counts.len() || !counts.iter().all(|&count| count >= 4.0) {
        refuse!("its reduced Gaussian grid needs 4 or more cells for each of its latitudes");
    }
    let counts = Vec::from_iter(counts.iter().map(|&count| count as usize));
    polygons(&latitudes, &counts).map(Surface::from)
}

/// From the centre of each cell. They stay points unless they are whole rows that start at 0°E.
pub(super) fn from_points(dataset: &Dataset, pair: [&Array; 2]) -> Result<Surface> {
    let [lon, lat] = positions(dataset, pair)?;
    let rows = lat.chunk_by(|a, b| a == b).map(|row| (row[0], row.len()));
    let (latitudes, counts): (Vec<_>, Vec<_>) = rows.unzip();
    let is_due = |(lon, due): (&f64, f64)| (lon - due + 1e-3).rem_euclid(360.0) < 2e-3;
    let is_whole =
        counts.iter().all(|&count| count >= 4) && lon.iter().zip(longitudes(&counts)).all(is_due);
    match is_whole && dataset.named_by(pair[0], "bounds").is_empty() {
        true => polygons(&latitudes, &counts).map(Surface::from),
        false => cells::read(dataset, pair),
    }
}

fn longitudes(counts: &[usize]) -> impl Iterator<Item = f64> {
    (counts.iter()).flat_map(|&count| (0..count).map(move |i| 360.0 * i as f64 / count as f64))
}

/// Edges are great circles, so each cell also takes the corners that the neighbouring rows have on
/// its border. Then the cells tile the sphere without gaps or overlaps.
fn polygons(latitudes: &[f64], counts: &[usize]) -> Result<Grid> {
    let total = counts.iter().copied().fold(0, usize::saturating_add);
    check_room(total, 3 * BYTES_PER_CELL)?;
    let bands = Grid::lonlat(&[0.0, 180.0], latitudes)?;
    // The western edge of a cell. Equal fractions give equal bits, whatever the row.
    let edge = |i: i64, count: usize| 360.0 * ((2 * i - 1) as f64 / (2 * count) as f64);
    let mut rings = Vec::with_capacity(total);
    for (row, (&count, &[start, end])) in counts.iter().zip(bands.y_bounds()).enumerate() {
        for i in 0..count as i64 {
            let [west, east] = [i, i + 1].map(|i| edge(i, count));
            let border = |row: usize, lat: f64| {
                let other = counts.get(row).copied().unwrap_or(count);
                let from = (west / 360.0 * other as f64).floor() as i64;
                let between = (from..)
                    .map(|i| edge(i, other))
                    .skip_while(|&lon| lon <= west);
                let lons = [west]
                    .into_iter()
                    .chain(between.take_while(|&lon| lon < east));
                Vec::from_iter(lons.chain([east]).map(|lon| [lon, lat]))
            };
            let mut ring = border(row.wrapping_sub(1), start);
            ring.extend(border(row + 1, end).into_iter().rev());
            rings.push(ring);
        }
    }
    let width = rings.iter().map(Vec::len).max().unwrap_or(0);
    check_room(total.saturating_mul(width), BYTES_PER_CELL / 4)?;
    let [lons, lats] = [0, 1].map(|axis| {
        let padded = rings
            .iter()
            .flat_map(|ring| (0..width).map(move |i| ring[i.min(ring.len() - 1)][axis]));
        Vec::from_iter(padded)
    });
    let rows = latitudes.iter().zip(counts);
    let lat = Vec::from_iter(rows.flat_map(|(&lat, &count)| std::iter::repeat_n(lat, count)));
    Grid::unstructured(&Vec::from_iter(longitudes(counts)), &lat, &lons, &lats)
}
