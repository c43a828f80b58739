//! Overlaps of cells whose edges are great circles.

use crate::grid::{
    Mesh,
    sphere::{self, Point, cut, edges},
};

/// An overlap no wider than this, in radians, is only rounding.
pub(in crate::regrid) const SLIVER: f64 = 4e-15;
/// A point no further than this outside a cell, in radians, lies on its edge.
const ON_EDGE: f64 = 1e-12;

/// About the diameter of a cell.
pub(in crate::regrid) fn size(ring: &[Point]) -> f64 {
    let squares = ring.iter().map(|&p| (p - ring[0]).dot(p - ring[0]));
    squares.fold(0.0, f64::max).sqrt()
}

/// Visits convex polygons that add up to a cell, each with its sign.
fn convex_pieces(ring: &[Point], mut visit: impl FnMut(&[Point], f64)) {
    if ring.len() == 3 || sphere::right_turns(ring) == 0 {
        return visit(ring, 1.0);
    }
    for pair in ring[1..].windows(2) {
        match sphere::area(&[ring[0], pair[0], pair[1]]) {
            0.0 => (),
            0.0.. => visit(&[ring[0], pair[0], pair[1]], 1.0),
            _ => visit(&[ring[0], pair[1], pair[0]], -1.0),
        }
    }
}

impl Mesh {
    /// The first cell that has this point.
    pub(super) fn locate(&self, point: Point) -> Option<usize> {
        let has = |&cell: &usize| {
            let mut winding = 0.0;
            convex_pieces(self.ring(cell), |piece, sign| {
                let left =
                    |(a, b): (Point, Point)| a.normal(b).unit().dot(point - a) >= -ON_EDGE * sign;
                winding += if edges(piece).all(left) { sign } else { 0.0 };
            });
            winding > 0.0
        };
        let mut near = Vec::new();
        self.visit_near(&[point], ON_EDGE, |cell| near.push(cell));
        near.into_iter().filter(has).min()
    }

    /// Lists the cells that overlap a polygon, in rising order, with the areas that they share.
    pub(super) fn overlaps(
        &self,
        ring: &[Point],
        work: &mut [Vec<Point>; 2],
        found: &mut Vec<(usize, f64)>,
    ) {
        if ring.is_empty() {
            return;
        }
        self.visit_near(ring, 0.0, |cell| found.push((cell, 0.0)));
        let [kept, spare] = work;
        convex_pieces(ring, |piece, sign| {
            let sides: Vec<_> = edges(piece).map(|(a, b)| (a, a.normal(b))).collect();
            for (cell, area) in &mut *found {
                let other = self.ring(*cell);
                let parts =
                    |&(a, normal): &(Point, Point)| other.iter().all(|&p| normal.dot(p - a) <= 0.0);
                if sides.iter().any(parts) {
                    continue;
                }
                other.clone_into(kept);
                for &(a, normal) in &sides {
                    cut(kept, |p| normal.dot(p - a), spare);
                    std::mem::swap(kept, spare);
                }
                *area += sign * sphere::area(kept);
            }
        });
        let own = size(ring);
        found.retain(|&(cell, area)| {
            area > SLIVER * own || area > 0.0 && area > SLIVER * size(self.ring(cell))
        });
        found.sort_unstable_by_key(|&(cell, _)| cell);
    }
}
