//! Finding cells by where they are: a k-d tree of bounding balls, in flat arrays.
//!
//! A ball around a point of the sphere holds a cap of it. Each leaf has a few neighbouring cells.
//! Leaf `i` is node `2i`, and the node that parts leaves `i - 1` and `i` is `2i - 1`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::sphere::Point;
use crate::{
    error::Result,
    flat::{Flat, Packer, Unpacker},
};

/// The cells of a leaf, one for each bit of a byte.
const LEAF: usize = 8;
/// Covers the rounding of single precision, as a share of a coordinate or of a radius.
const ROUNDING: f32 = 4.0 * f32::EPSILON;

/// A cell, and a ball that holds it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CellBall {
    ball: Ball,
    cell: u32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Ball {
    centre: [f32; 3],
    radius: f32,
}

impl Ball {
    fn new(centre: [f32; 3], radius: f32) -> Self {
        let size: f32 = centre.iter().map(|at| at.abs()).sum();
        let radius = radius + ROUNDING * (size + radius);
        Self { centre, radius }
    }

    #[inline]
    fn square_to(&self, point: Point) -> f64 {
        let step = Point(self.centre.map(f64::from)) - point;
        step.dot(step)
    }

    #[inline]
    fn is_reached_by(&self, probe: &impl Probe) -> bool {
        probe.reaches(Point(self.centre.map(f64::from)), f64::from(self.radius))
    }
}

/// What a search looks for.
pub trait Probe {
    /// Whether anything of interest may lie in a ball.
    fn reaches(&self, centre: Point, radius: f64) -> bool;

    /// The point whose surroundings are best searched first, if the order matters.
    fn origin(&self) -> Option<Point>;

    /// Takes a cell whose ball it reaches.
    fn visit(&mut self, cell: usize);
}

/// Looks within a chord of a point. Each visit gives the chord from then on.
struct Around<V> {
    point: Point,
    chord: f64,
    is_selective: bool,
    visit: V,
}

impl<V: FnMut(usize) -> f64> Probe for Around<V> {
    #[inline]
    fn reaches(&self, centre: Point, radius: f64) -> bool {
        let (step, reach) = (centre - self.point, self.chord + radius);
        step.dot(step) <= reach * reach
    }

    #[inline]
    fn origin(&self) -> Option<Point> {
        (self.is_selective || self.chord.is_infinite()).then_some(self.point)
    }

    #[inline]
    fn visit(&mut self, cell: usize) {
        self.chord = (self.visit)(cell);
    }
}

/// Some cells, found by where they are.
#[derive(Clone, Default)]
pub struct Tree {
    /// Leaf by leaf.
    entries: Flat<CellBall>,
    nodes: Flat<Ball>,
}

/// Some of a tree's cells. By node: for a leaf a bit for each cell, and else whether it has any.
#[derive(Default)]
pub struct Selection(Vec<u8>);

/// The node over these leaves, and its two halves unless it is a leaf.
#[inline]
fn split(leaves: Range<usize>) -> (usize, Option<[Range<usize>; 2]>) {
    match leaves.start + leaves.len() / 2 {
        middle if middle == leaves.start => (2 * middle, None),
        middle => (
            2 * middle - 1,
            Some([leaves.start..middle, middle..leaves.end]),
        ),
    }
}

fn build(entries: &mut [CellBall], leaves: Range<usize>, nodes: &mut [Ball]) {
    let (mut low, mut high) = ([f32::MAX; 3], [f32::MIN; 3]);
    for CellBall { ball, .. } in &*entries {
        for axis in 0..3 {
            let at = ball.centre[axis];
            low[axis] = if at < low[axis] { at } else { low[axis] };
            high[axis] = if at > high[axis] { at } else { high[axis] };
        }
    }
    let centre = [0, 1, 2].map(|axis| low[axis].midpoint(high[axis]));
    let furthest = |furthest: f32, CellBall { ball, .. }: &CellBall| {
        let [x, y, z] = [0, 1, 2].map(|axis| ball.centre[axis] - centre[axis]);
        let far = (x * x + y * y + z * z).sqrt() + ball.radius;
        if far > furthest { far } else { furthest }
    };
    let (node, halves) = split(leaves);
    nodes[node] = Ball::new(centre, entries.iter().fold(0.0, furthest));
    if let Some([first, second]) = halves {
        let width = |axis: usize| high[axis] - low[axis];
        let axis = (0..3).fold(
            0,
            |best, it| if width(it) > width(best) { it } else { best },
        );
        let middle = first.len() * LEAF;
        entries.select_nth_unstable_by(middle, |a, b| {
            a.ball.centre[axis].total_cmp(&b.ball.centre[axis])
        });
        let (before, after) = entries.split_at_mut(middle);
        build(before, first, nodes);
        build(after, second, nodes);
    }
}

impl Tree {
    /// From cells, each with its centre and the longest chord from there to any point of it.
    pub fn new(cells: impl Iterator<Item = (usize, Point, f64)>) -> Self {
        let mut entries = Vec::from_iter(cells.map(|(cell, centre, reach)| CellBall {
            ball: Ball::new(centre.0.map(|at| at as f32), reach as f32),
            cell: cell as u32,
        }));
        let leaves = entries.len().div_ceil(LEAF);
        let mut nodes = vec![Ball::default(); 2 * leaves];
        if leaves > 0 {
            build(&mut entries, 0..leaves, &mut nodes);
        }
        Self {
            entries: entries.into(),
            nodes: nodes.into(),
        }
    }

    pub(crate) fn pack(&self, packer: &mut Packer) {
        packer.array(&self.entries);
        packer.array(&self.nodes);
    }

    pub(crate) fn unpack(packed: &mut impl Unpacker) -> Result<Self> {
        Ok(Self {
            entries: packed.array()?,
            nodes: packed.array()?,
        })
    }

    /// Visits every cell that may come within `chord` of a point, in no special order.
    pub fn near(&self, point: Point, chord: f64, mut visit: impl FnMut(usize)) {
        self.search(None, point, chord, |cell| {
            visit(cell);
            chord
        });
    }

    /// The cell whose `centre` is nearest to a point, if one lies within `chord`. In a tie, the first.
    pub fn nearest(
        &self,
        point: Point,
        chord: f64,
        centre: impl Fn(usize) -> Point,
    ) -> Option<usize> {
        let mut best = (chord, None);
        self.search(None, point, chord, |cell| {
            let found = (centre(cell).chord(point), Some(cell));
            best = if found < best { found } else { best };
            best.0
        });
        best.1
    }

    /// The same among the selected cells, nearer ones rather first. Each visit returns the chord
    /// that is still of interest.
    pub fn search(
        &self,
        among: Option<&Selection>,
        point: Point,
        chord: f64,
        visit: impl FnMut(usize) -> f64,
    ) {
        let mut probe = Around {
            point,
            chord,
            is_selective: among.is_some(),
            visit,
        };
        self.probe(among, &mut probe);
    }

    /// Visits each selected cell that a probe reaches.
    pub fn probe(&self, among: Option<&Selection>, probe: &mut impl Probe) {
        let mut search = Descent {
            entries: &self.entries,
            nodes: &self.nodes,
            among: among.map(|selection| &selection.0[..]),
            probe,
        };
        if !search.nodes.is_empty() {
            search.descend(0..search.nodes.len() / 2);
        }
    }

    /// The cells that are `wanted`, for a [search](Tree::search) among them.
    pub fn select(&self, wanted: impl Fn(usize) -> bool) -> Selection {
        fn any(leaves: Range<usize>, nodes: &mut [u8]) -> u8 {
            let (node, halves) = split(leaves);
            if let Some([first, second]) = halves {
                nodes[node] = any(first, nodes) | any(second, nodes);
            }
            nodes[node]
        }
        let mut nodes = vec![0; self.nodes.len()];
        for (leaf, entries) in nodes.iter_mut().step_by(2).zip(self.entries.chunks(LEAF)) {
            for (bit, entry) in entries.iter().enumerate() {
                *leaf |= u8::from(wanted(entry.cell as usize)) << bit;
            }
        }
        if !nodes.is_empty() {
            any(0..nodes.len() / 2, &mut nodes);
        }
        Selection(nodes)
    }
}

struct Descent<'t, P> {
    entries: &'t [CellBall],
    nodes: &'t [Ball],
    among: Option<&'t [u8]>,
    probe: &'t mut P,
}

impl<P: Probe> Descent<'_, P> {
    fn descend(&mut self, leaves: Range<usize>) {
        let (node, halves) = split(leaves.clone());
        let selected = self.among.map_or(u8::MAX, |among| among[node]);
        if selected == 0 || !self.nodes[node].is_reached_by(self.probe) {
            return;
        }
        let Some(mut halves) = halves else {
            let entries = self.entries[leaves.start * LEAF..].iter().take(LEAF);
            for (bit, entry) in entries.enumerate() {
                if selected >> bit & 1 == 1 && entry.ball.is_reached_by(self.probe) {
                    self.probe.visit(entry.cell as usize);
                }
            }
            return;
        };
        if let Some(point) = self.probe.origin() {
            let square = |half: &Range<usize>| self.nodes[split(half.clone()).0].square_to(point);
            if square(&halves[1]) < square(&halves[0]) {
                halves.swap(0, 1);
            }
        }
        halves.into_iter().for_each(|half| self.descend(half));
    }
}
