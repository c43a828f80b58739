//! The source centres around a point: the nearest ones, and the four to interpolate between.

use rstar::{RTree, primitives::GeomWithData};

use crate::grid::{COINCIDE, Grid, Lattice, sphere::Point};

/// The number of centres that inverse-distance weighting takes.
const NEIGHBOURS: usize = 4;
/// Centres closer than this, in radians, are the same place.
const SAME_PLACE: f64 = 1e-12;

/// A cell's centre in space.
pub(in crate::regrid) fn centre(grid: &Grid, cell: usize) -> Point {
    let [x, y] = grid.centre(cell);
    if grid.is_spherical() {
        Point::at(x, y)
    } else {
        Point([x, y, 0.0])
    }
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
    fn closest(&self, point: Point, count: usize, found: &mut Vec<(usize, f64)>) {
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

    /// Lists the nearest cells with the inverse of their distances, or the one at the point.
    pub(in crate::regrid) fn inverse_distances(&self, point: Point, found: &mut Vec<(usize, f64)>) {
        self.closest(point, NEIGHBOURS, found);
        if let Some(&(cell, _)) = found.iter().find(|&&(_, chord)| chord < SAME_PLACE) {
            found.clear();
            return found.push((cell, 1.0));
        }
        found.sort_unstable_by_key(|&(cell, _)| cell);
        found
            .iter_mut()
            .for_each(|(_, chord)| *chord = (*chord / 2.0).min(1.0).asin().recip());
    }
}

/// The bilinear weights of the four centres around a point in the cell at `[x, y]`.
pub(in crate::regrid) fn bilinear(
    lattice: &Lattice,
    [x, y]: [usize; 2],
    point: Point,
) -> Option<[(usize, f64); 4]> {
    [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]]
        .into_iter()
        .find_map(|[x, y]| {
            let nodes = lattice.around(x, y);
            let [s, t] = unmap(nodes.map(|(node, _)| node), point)?;
            let weights = [(1.0 - s) * (1.0 - t), s * (1.0 - t), s * t, (1.0 - s) * t];
            Some(std::array::from_fn(|i| (nodes[i].1, weights[i])))
        })
}

/// Where in the unit square the blend of four corners lies over `point`, by Newton's method.
fn unmap(corners: [Point; 4], point: Point) -> Option<[f64; 2]> {
    let [a, b, c, d] = corners.map(|corner| corner - point);
    let (along, across, twist) = (b - a, d - a, (c - d) - (b - a));
    let det = |u: Point, v: Point| point.dot(u.cross(v));
    let (mut s, mut t) = (0.5, 0.5);
    for _ in 0..30 {
        let miss = a + along * s + across * t + twist * (s * t);
        let (by_s, by_t) = (along + twist * t, across + twist * s);
        let step = [det(miss, by_t), det(by_s, miss)].map(|it| it / det(by_s, by_t));
        (s, t) = (s - step[0], t - step[1]);
        if step[0].abs() + step[1].abs() < COINCIDE {
            let inside = |share: f64| match share {
                _ if share.abs() <= COINCIDE => Some(0.0),
                _ if (share - 1.0).abs() <= COINCIDE => Some(1.0),
                _ => (0.0..1.0).contains(&share).then_some(share),
            };
            return Some([inside(s)?, inside(t)?]);
        }
    }
    None
}
