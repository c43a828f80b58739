//! `nearest`, `idw` and `gaussian`: the source centres nearest to a point, weighted by distance.

use rstar::{RTree, primitives::GeomWithData};

use crate::grid::{COINCIDE, EARTH_RADIUS, Grid, sphere::Point};

/// The number of centres that `idw` and `gaussian` take by default.
pub(super) const NEIGHBOURS: usize = 4;
/// Centres closer than this, in radians, are the same place.
pub(super) const SAME_PLACE: f64 = 1e-12;
/// About so many centres tell the spacing of a grid.
const SAMPLES: usize = 256;

/// A cell's centre in space.
pub(in crate::regrid) fn centre(grid: &Grid, cell: usize) -> Point {
    let [x, y] = grid.centre(cell);
    if grid.is_spherical() {
        Point::at(x, y)
    } else {
        Point([x, y, 0.0])
    }
}

/// The angle that a chord of the unit sphere spans.
pub(super) fn arc(chord: f64) -> f64 {
    2.0 * libm::asin((chord / 2.0).min(1.0))
}

/// Kilometres on the Earth as an angle.
pub(super) fn radians(km: f64) -> f64 {
    km * 1e3 / EARTH_RADIUS
}

/// The cells of a level that repeat no other.
pub(super) fn distinct(grid: &Grid) -> impl Iterator<Item = usize> {
    let [_, ny, nx] = grid.shape();
    (0..ny * nx).filter(|&cell| grid.twin(cell) == cell)
}

/// Those of them that are unmasked on some level.
pub(super) fn unmasked(grid: &Grid) -> impl Iterator<Item = usize> {
    let [levels, ny, nx] = grid.shape();
    distinct(grid).filter(move |cell| (0..levels).any(|k| !grid.is_masked(k * ny * nx + cell)))
}

/// Some centres of a grid, found by where they are.
#[derive(Default)]
pub(in crate::regrid) struct Centres(RTree<GeomWithData<[f64; 3], usize>>);

impl Centres {
    pub fn new(grid: &Grid, cells: impl Iterator<Item = usize>) -> Self {
        let entries = cells.map(|cell| GeomWithData::new(centre(grid, cell).0, cell));
        Self(RTree::bulk_load(entries.collect()))
    }

    /// Lists the `count` nearest cells and their chords. Of equally near ones, the first win.
    pub fn closest(&self, point: Point, count: usize, found: &mut Vec<(usize, f64)>) {
        found.clear();
        let mut tie = 0;
        for (entry, square) in self.0.nearest_neighbor_iter_with_distance_2(point.0) {
            let chord = square.sqrt();
            if found
                .get(tie)
                .is_some_and(|(_, near)| chord > near * (1.0 + COINCIDE) + SAME_PLACE)
            {
                if found.len() >= count {
                    break;
                }
                tie = found.len();
            }
            found.push((entry.data, chord));
        }
        found[tie..].sort_unstable_by_key(|&(cell, _)| cell);
        found.truncate(count);
    }

    pub fn nearest(&self, point: Point) -> Option<usize> {
        let mut found = Vec::new();
        self.closest(point, 1, &mut found);
        found.first().map(|&(cell, _)| cell)
    }

    /// The cells within a chord of a point, with their centres.
    pub fn within(&self, point: Point, chord: f64) -> impl Iterator<Item = (usize, Point)> {
        let near = self.0.locate_within_distance(point.0, chord * chord);
        near.map(|entry| (entry.data, Point(*entry.geom())))
    }

    /// The mean angle between a centre and the next, from a sample of the `cells` that it holds.
    pub fn spacing(&self, grid: &Grid, cells: impl Iterator<Item = usize>) -> f64 {
        let (mut sum, mut count, mut found) = (0.0, 0.0, Vec::new());
        for cell in cells.step_by((self.0.size() / SAMPLES) | 1) {
            self.closest(centre(grid, cell), 2, &mut found);
            sum += found.last().map_or(0.0, |&(_, chord)| arc(chord));
            count += 1.0;
        }
        (sum / count).max(SAME_PLACE)
    }
}

/// Turns the chords to some cells into their inverse distances, or keeps only the one at the point.
pub(super) fn inverse_distances(found: &mut Vec<(usize, f64)>) {
    if let Some(&(cell, _)) = found.iter().find(|&&(_, chord)| chord < SAME_PLACE) {
        found.clear();
        return found.push((cell, 1.0));
    }
    found.sort_unstable_by_key(|&(cell, _)| cell);
    found
        .iter_mut()
        .for_each(|(_, chord)| *chord = 2.0 / arc(*chord));
}

/// Turns the chords to some cells into the heights of a bell whose standard deviation is `sigma`.
pub(super) fn gaussian(found: &mut [(usize, f64)], sigma: f64) {
    // Heights are relative to the nearest cell's, since far from all cells each would underflow.
    let nearest = arc(found.iter().map(|it| it.1).fold(f64::INFINITY, f64::min));
    found.sort_unstable_by_key(|&(cell, _)| cell);
    for (_, chord) in found {
        let distance = arc(*chord);
        *chord = libm::exp((nearest - distance) / sigma * (nearest + distance) / sigma / 2.0);
    }
}
