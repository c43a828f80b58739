//! Which cells of a mesh touch, found from the places of their corners.

use crate::grid::{
    Mesh,
    sphere::{Point, edges},
};

/// Corners this close, in radians, are one: several times the rounding of an `f32` longitude.
const SAME: f64 = 4e-6;
/// But never further apart than this share of the cell's shortest edge.
const SHARE: f64 = 0.05;
/// Corners are sorted along this direction, across which no usual grid has rows.
const SWEEP: Point = Point([0.48, 0.6, 0.64]);

pub(super) struct Neighbours {
    /// The vertex of each corner, cell after cell.
    vertices: Vec<usize>,
    /// Where each cell's corners start, and the last end.
    starts: Vec<usize>,
    /// The cells around each vertex.
    around: Vec<Vec<usize>>,
}

impl Neighbours {
    /// Cells without area, and those that repeat another, touch none.
    pub fn new(mesh: &Mesh) -> Self {
        let (mut corners, mut starts) = (Vec::new(), vec![0]);
        for (cell, &area) in mesh.areas().iter().enumerate() {
            let ring = if area > 0.0 { mesh.ring(cell) } else { &[] };
            let reach = edges(ring).fold(SAME, |reach, (a, b)| reach.min(SHARE * a.chord(b)));
            corners.extend(ring.iter().map(|point| (point, cell, reach)));
            starts.push(corners.len());
        }
        let mut order = Vec::from_iter(corners.iter().map(|it| it.0.dot(SWEEP)).zip(0..));
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut vertices, mut around) = (vec![usize::MAX; corners.len()], Vec::new());
        for (rank, &(start, first)) in order.iter().enumerate() {
            if vertices[first] != usize::MAX {
                continue;
            }
            let ((point, _, reach), mut cells) = (corners[first], Vec::new());
            for &(_, corner) in order[rank..].iter().take_while(|it| it.0 <= start + reach) {
                let (other, cell, _) = corners[corner];
                if vertices[corner] == usize::MAX && point.chord(*other) <= reach {
                    vertices[corner] = around.len();
                    cells.push(cell);
                }
            }
            around.push(cells);
        }
        Self {
            vertices,
            starts,
            around,
        }
    }

    fn corners(&self, cell: usize) -> &[usize] {
        &self.vertices[self.starts[cell]..self.starts[cell + 1]]
    }

    /// These cells and all that share a corner with one of them, in rising order.
    pub fn widen(&self, cells: &[usize]) -> Vec<usize> {
        let vertices = cells.iter().flat_map(|&cell| self.corners(cell));
        let mut wider = Vec::from_iter(vertices.flat_map(|&at| &self.around[at]).copied());
        wider.sort_unstable();
        wider.dedup();
        wider
    }

    /// The cell across each edge of this one, in the order of its ring.
    pub fn across(&self, cell: usize) -> impl Iterator<Item = Option<usize>> {
        let corners = self.corners(cell);
        (0..corners.len()).map(move |i| {
            let [from, to] = [i, (i + 1) % corners.len()].map(|i| &self.around[corners[i]]);
            (from.iter().copied()).find(|other| *other != cell && to.contains(other))
        })
    }
}
