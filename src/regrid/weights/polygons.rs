//! Overlaps of cells whose edges are great circles.

use rstar::{
    AABB, Envelope, RTree,
    primitives::{GeomWithData, Rectangle},
};

use crate::grid::{
    Mesh,
    sphere::{self, Point, edges},
};

/// An overlap no wider than this, in radians, is only rounding.
pub(in crate::regrid) const SLIVER: f64 = 4e-15;
/// A point no further than this outside a cell, in radians, lies on its edge.
const ON_EDGE: f64 = 1e-12;

pub(in crate::regrid) type Extent = AABB<[f64; 3]>;

/// A box in space around a cell.
pub(in crate::regrid) fn extent(ring: &[Point]) -> Extent {
    let Some(&first) = ring.first() else {
        return Extent::new_empty();
    };
    let middle = ring[1..].iter().fold(first, |sum, &p| sum + p).unit();
    let (mut low, mut high, mut flatness) = (first.0, first.0, 1f64);
    for corner in ring {
        for axis in 0..3 {
            low[axis] = low[axis].min(corner.0[axis]);
            high[axis] = high[axis].max(corner.0[axis]);
        }
        flatness = flatness.min(corner.dot(middle));
    }
    let bulge = Point([1.0 - flatness + ON_EDGE; 3]);
    Extent::from_corners((Point(low) - bulge).0, (Point(high) + bulge).0)
}

/// About the diameter of a cell.
pub(in crate::regrid) fn size(ring: &[Point]) -> f64 {
    let squares = ring.iter().map(|&p| (p - ring[0]).dot(p - ring[0]));
    squares.fold(0.0, f64::max).sqrt()
}

/// Writes the part of a polygon where `side` is not negative. Along a chord, `side` is linear.
#[inline]
pub(in crate::regrid) fn cut(ring: &[Point], side: impl Fn(Point) -> f64, kept: &mut Vec<Point>) {
    kept.clear();
    let Some(&(mut a)) = ring.last() else { return };
    let mut from = side(a);
    for &b in ring {
        let to = side(b);
        if from * to < 0.0 {
            kept.push((a + (b - a) * (from / (from - to))).unit());
        }
        if to >= 0.0 {
            kept.push(b);
        }
        (a, from) = (b, to);
    }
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

/// The cells of a mesh, found by where they are.
pub(in crate::regrid) struct Polygons<'m> {
    mesh: &'m Mesh,
    tree: RTree<GeomWithData<Rectangle<[f64; 3]>, usize>>,
}

impl<'m> Polygons<'m> {
    /// Those that count, and that may reach into one of these boxes.
    pub fn new(mesh: &'m Mesh, wanted: impl Iterator<Item = Extent>) -> Self {
        let wanted = wanted.fold(Extent::new_empty(), |all, one| all.merged(&one));
        let cells = (0..mesh.areas().len()).filter(|&cell| mesh.areas()[cell] > 0.0);
        let boxes = cells.map(|cell| (extent(mesh.ring(cell)), cell));
        let near = boxes.filter(|(extent, _)| extent.intersects(&wanted));
        let entries = near.map(|(extent, cell)| GeomWithData::new(extent.into(), cell));
        Self {
            mesh,
            tree: RTree::bulk_load(entries.collect()),
        }
    }

    /// A box around all of them.
    pub fn envelope(&self) -> Extent {
        self.tree.root().envelope()
    }

    /// Those that may reach into a box, in any order.
    pub fn near(&self, extent: Extent) -> impl Iterator<Item = usize> {
        let near = self.tree.locate_in_envelope_intersecting(extent);
        near.map(|entry| entry.data)
    }

    /// The first cell that has this point.
    pub fn locate(&self, point: Point) -> Option<usize> {
        let has = |&cell: &usize| {
            let mut winding = 0.0;
            convex_pieces(self.mesh.ring(cell), |piece, sign| {
                let left =
                    |(a, b): (Point, Point)| a.normal(b).unit().dot(point - a) >= -ON_EDGE * sign;
                winding += if edges(piece).all(left) { sign } else { 0.0 };
            });
            winding > 0.0
        };
        let near = self
            .tree
            .locate_in_envelope_intersecting(Extent::from_point(point.0));
        near.map(|entry| entry.data).filter(has).min()
    }

    /// Lists the cells that overlap a polygon, in rising order, with the areas that they share.
    pub fn overlaps(
        &self,
        ring: &[Point],
        work: &mut [Vec<Point>; 2],
        found: &mut Vec<(usize, f64)>,
    ) {
        if ring.is_empty() {
            return;
        }
        let near = self.tree.locate_in_envelope_intersecting(extent(ring));
        found.extend(near.map(|entry| (entry.data, 0.0)));
        let [kept, spare] = work;
        convex_pieces(ring, |piece, sign| {
            let sides: Vec<_> = edges(piece).map(|(a, b)| (a, a.normal(b))).collect();
            for (cell, area) in &mut *found {
                let other = self.mesh.ring(*cell);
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
            area > SLIVER * own || area > 0.0 && area > SLIVER * size(self.mesh.ring(cell))
        });
        found.sort_unstable_by_key(|&(cell, _)| cell);
    }
}
