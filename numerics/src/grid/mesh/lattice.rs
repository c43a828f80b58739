//! How the centres of a curvilinear grid hang together across its borders.

use bytemuck::{Pod, Zeroable};

use crate::{
    flat::Flat,
    grid::{sphere::Point, tree::Tree},
};

/// Halos, and the rows that a fold repeats, are no wider than this.
const BORDER: usize = 4;
/// Centres closer than this share of their spacing are the same.
const SAME: f64 = 0.05;
/// A centre this close to where the next one is due, as a share of the step, is the next one.
const NEXT: f64 = 0.3;

/// A centre, and the cell that it stands for.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Node(Point, usize);

/// The centres, with one more on every side: the cell across a seam or a fold, or else a point
/// that continues the row and stands for the cell on the border. An absent cell's centre is NaN.
#[derive(Clone)]
pub(crate) struct Lattice {
    pub(super) shape: [usize; 2],
    pub(super) centres: Flat<Point>,
    /// The row below, the row above, and then the two ends of each row.
    pub(super) outside: Flat<Node>,
}

/// Where a node is kept: `Ok` with its cell, or `Err` with its place outside. Cells start at `[1, 1]`.
#[inline]
fn place([ny, nx]: [usize; 2], [x, y]: [usize; 2]) -> Result<usize, usize> {
    match (x, y) {
        (_, 0) => Err(x),
        _ if y > ny => Err(nx + 2 + x),
        _ if x == 0 || x > nx => Err(2 * (nx + 1 + y) + x.min(1)),
        _ => Ok((y - 1) * nx + x - 1),
    }
}

#[inline]
fn node(shape: [usize; 2], centres: &[Point], outside: &[Node], at: [usize; 2]) -> Node {
    match place(shape, at) {
        Ok(cell) => Node(centres[cell], cell),
        Err(at) => outside[at],
    }
}

fn is_absent(centre: Point) -> bool {
    centre.0[0].is_nan()
}

/// The cells near a border.
fn border([ny, nx]: [usize; 2], centres: &[Point]) -> impl Iterator<Item = usize> {
    let near = |at: usize, len: usize| at < BORDER || at + BORDER >= len;
    let rows = (0..ny).flat_map(move |y| {
        let inner = if near(y, ny) || nx <= 2 * BORDER {
            0..0
        } else {
            BORDER..nx - BORDER
        };
        (0..inner.start)
            .chain(inner.end..nx)
            .map(move |x| y * nx + x)
    });
    rows.filter(|&cell| !is_absent(centres[cell]))
}

fn border_tree(shape: [usize; 2], centres: &[Point]) -> Tree {
    Tree::new(border(shape, centres).map(|cell| (cell, centres[cell], 0.0)))
}

impl Lattice {
    pub fn new(nx: usize, ny: usize, centre: impl Fn(usize) -> Point) -> Self {
        Self::of([ny, nx], Vec::from_iter((0..nx * ny).map(centre)).into())
    }

    pub(super) fn of(shape: [usize; 2], centres: Flat<Point>) -> Self {
        let ([ny, nx], tree) = (shape, border_tree(shape, &centres));
        let mut outside = vec![Node::default(); 2 * (nx + 2 + ny)];
        // Sets the third of three nodes in a line. A row that is a single point ends there.
        let extend = |outside: &mut [Node], [inner, last, outer]: [[usize; 2]; 3], ends: bool| {
            let [Node(before, _), Node(point, cell)] =
                [inner, last].map(|at| node(shape, &centres, outside, at));
            let mut next = Node(point, cell);
            if !(ends || before == Point::default() || is_absent(before) || is_absent(point)) {
                let due = point * (2.0 * point.dot(before)) - before;
                let found = tree.nearest(due, NEXT * point.chord(before), |it| centres[it]);
                next = found.map_or(Node(due, cell), |other| Node(centres[other], other));
            }
            outside[place(shape, outer).expect_err("it lies outside")] = next;
        };
        for y in 1..=ny {
            extend(&mut outside, [2, 1, 0].map(|x| [x, y]), false);
            extend(&mut outside, [nx - 1, nx, nx + 1].map(|x| [x, y]), false);
        }
        for rows in [[2, 1, 0], [ny - 1, ny, ny + 1]] {
            let [first, second] = [1, nx.min(2)].map(|x| centres[(rows[1] - 1) * nx + x - 1]);
            let on_pole = first.chord(second) < 1e-12;
            (0..nx + 2).for_each(|x| extend(&mut outside, rows.map(|y| [x, y]), on_pole));
        }
        Self {
            shape,
            centres,
            outside: outside.into(),
        }
    }

    /// The four nodes around the corner that lies before column `x` and row `y`, in turn.
    pub fn around(&self, x: usize, y: usize) -> [(Point, usize); 4] {
        let (centres, outside) = (&self.centres[..], &self.outside[..]);
        [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1]].map(|at| {
            let Node(centre, cell) = node(self.shape, centres, outside, at);
            (centre, cell)
        })
    }

    /// The `(nx + 1) × (ny + 1)` corners, each amid four centres.
    pub fn corners(&self) -> impl Iterator<Item = Point> {
        let [ny, nx] = self.shape;
        (0..=ny).flat_map(move |y| {
            (0..=nx).map(move |x| {
                let [a, b, c, d] = self.around(x, y).map(|node| node.0);
                ((a + c) + (b + d)).unit()
            })
        })
    }

    /// Each cell that repeats an earlier one, with the first of its kind, in rising order.
    pub(super) fn twins(&self) -> Vec<[usize; 2]> {
        let (nx, tree) = (self.shape[1], border_tree(self.shape, &self.centres));
        let twin = |cell: usize| {
            let (x, y) = (cell % nx, cell / nx);
            let [(centre, _), (right, _), _, (above, _)] = self.around(x + 1, y + 1);
            let [_, (below, _), _, (left, _)] = self.around(x, y);
            let step =
                |next: Point, other| centre.chord(if is_absent(next) { other } else { next });
            let reach = SAME * step(right, left).min(step(above, below));
            let mut first = cell;
            tree.near(centre, reach, |other| {
                if self.centres[other].chord(centre) <= reach {
                    first = first.min(other);
                }
            });
            (reach > 1e-13 && first < cell).then_some([cell, first])
        };
        border(self.shape, &self.centres).filter_map(twin).collect()
    }
}
