//! `bicubic` from a mesh or from points. Each centre has a cubic that passes through its own value
//! and fits those around it by least squares. A target blends the cubics by its bilinear weights.

use std::{collections::HashMap, sync::Arc};

use crate::{
    error::Result,
    grid::{Grid, GridKind, sphere::Point},
    regrid::{
        route::Route,
        threads::Threads,
        weights::{
            adjacency::Adjacency,
            cell_set::CellSet,
            frame::Frame,
            links::{EFFORT, Shares, merge},
            nearest::{Centres, centre, distinct},
            repair::{
                Correction, Repair, Situation, State,
                stencils::{Mean, Stencils},
            },
            stored::StoredLinks,
        },
    },
};

/// The terms of a cubic besides the constant.
const TERMS: usize = 9;
/// For a plane, a parabola and a cubic: the terms, and the fewest neighbours that they are fitted to.
const DEGREES: [(usize, usize); 3] = [(2, 2), (5, 7), (TERMS, 14)];
/// The most neighbours that a cubic is fitted to.
const NEIGHBOURS: usize = 24;
/// A term is fitted only if this share of it is not explained by the terms before it.
const INDEPENDENT: f64 = 0.02;
/// The cosine of the furthest that a neighbour may lie.
const FURTHEST: f64 = 0.3;
/// Added to a squared distance, so that two centres that nearly coincide do not rule a fit. The
/// mean for a centre's neighbours is 2.
const SOFT: f64 = 0.2;
/// Beyond this squared distance, as across a hole among points, a cubic is not used.
const TRUSTED: f64 = 6.0;

fn terms([x, y]: [f64; 2]) -> [f64; TERMS] {
    let (xx, yy) = (x * x, y * y);
    [x, y, xx, x * y, yy, xx * x, xx * y, x * yy, yy * y]
}

/// A cell near a centre. Single precision halves the memory, and moves it by nothing that counts.
struct Neighbour {
    cell: u32,
    offset: [f32; 2],
}

impl Neighbour {
    fn square(&self) -> f64 {
        let [x, y] = self.offset.map(f64::from);
        x * x + y * y
    }

    /// Its weight in the fit, and the terms there.
    fn equation(&self) -> (f64, [f64; TERMS]) {
        let square = self.square() + SOFT;
        (
            (square * square * square).recip(),
            terms(self.offset.map(f64::from)),
        )
    }
}

/// The Cholesky factor of the normal equations of as many terms as can be fitted.
struct Factor {
    lower: [f64; TERMS * (TERMS + 1) / 2],
    terms: usize,
}

/// Where the factor has an entry.
const fn entry(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

impl Factor {
    fn new<'n>(neighbours: impl Iterator<Item = &'n Neighbour>, degree: usize) -> Self {
        let (mut lower, mut count) = ([0.0; entry(TERMS, 0)], 0);
        for (weight, terms) in neighbours.map(Neighbour::equation) {
            for i in 0..TERMS {
                (0..=i).for_each(|j| lower[entry(i, j)] += weight * terms[i] * terms[j]);
            }
            count += 1;
        }
        // A term that is nearly 0 at every neighbour is judged against the others of its degree.
        let mut start = 0;
        for (end, _) in DEGREES.into_iter().take(degree).filter(|it| count >= it.1) {
            let mean = (start..end).map(|i| lower[entry(i, i)]).sum::<f64>() / (end - start) as f64;
            for i in start..end {
                for j in 0..=i {
                    let known: f64 = (0..j)
                        .map(|k| lower[entry(i, k)] * lower[entry(j, k)])
                        .sum();
                    let rest = lower[entry(i, j)] - known;
                    lower[entry(i, j)] = match j < i {
                        true => rest / lower[entry(j, j)],
                        false if rest > INDEPENDENT * mean => rest.sqrt(),
                        false => {
                            return Self {
                                lower,
                                terms: start,
                            };
                        }
                    };
                }
            }
            start = end;
        }
        Self {
            lower,
            terms: start,
        }
    }

    fn solve(&self, mut x: [f64; TERMS]) -> [f64; TERMS] {
        let (lower, n) = (&self.lower, self.terms);
        x[n..].fill(0.0);
        for i in 0..n {
            let known: f64 = (0..i).map(|k| lower[entry(i, k)] * x[k]).sum();
            x[i] = (x[i] - known) / lower[entry(i, i)];
        }
        for i in (0..n).rev() {
            let known: f64 = (i + 1..n).map(|k| lower[entry(k, i)] * x[k]).sum();
            x[i] = (x[i] - known) / lower[entry(i, i)];
        }
        x
    }
}

/// A centre with a cubic.
struct Node {
    frame: Frame,
    neighbours: Box<[Neighbour]>,
    /// Where there are no gaps.
    factor: Factor,
}

impl Node {
    fn new(origin: Point, mut around: Vec<(usize, Point)>) -> Self {
        around.retain(|it| it.1.dot(origin) > FURTHEST);
        let frame = Frame::among(origin, &Vec::from_iter(around.iter().map(|it| it.1)));
        let mut neighbours = Vec::from_iter(around.iter().map(|&(cell, centre)| Neighbour {
            cell: cell as u32,
            offset: frame.offset(centre).map(|it| it as f32),
        }));
        if neighbours.len() > NEIGHBOURS {
            neighbours.sort_by(|a, b| a.square().total_cmp(&b.square()));
            neighbours.truncate(NEIGHBOURS);
        }
        Self {
            frame,
            factor: Factor::new(neighbours.iter(), DEGREES.len()),
            neighbours: neighbours.into(),
        }
    }

    fn cells(&self) -> impl Iterator<Item = usize> {
        self.neighbours.iter().map(|it| it.cell as usize)
    }

    /// Lists what `share` times the polynomial's value at a point takes of the valid cells.
    fn shares(
        &self,
        (cell, share): (usize, f64),
        point: Point,
        (factor, valid): (&Factor, impl Fn(usize) -> bool),
        shares: &mut Shares,
    ) {
        let (solution, mut rest) = (factor.solve(terms(self.frame.offset(point))), share);
        for other in self.neighbours.iter().filter(|it| valid(it.cell as usize)) {
            let (weight, terms) = other.equation();
            let taken = share * weight * (0..TERMS).map(|i| terms[i] * solution[i]).sum::<f64>();
            shares.push((other.cell as usize, taken));
            rest -= taken;
        }
        shares.push((cell, rest));
    }
}

/// The cubics that the cells of a tile blend.
pub(in crate::regrid::weights) struct Fitted {
    target: Grid,
    bilinear: StoredLinks,
    cells: CellSet,
    nodes: Vec<Node>,
    bounded: bool,
}

/// The nodes of some cells of a mesh, from the two rings of cells around each.
fn among_cells(grid: &Grid, cells: &[usize], threads: &Threads) -> Result<Vec<Node>> {
    let adjacency = Adjacency::new(grid);
    let touching = |cells: &[usize]| {
        threads.map(cells, cells.len() * EFFORT, |&cell| {
            let mut around = Vec::new();
            adjacency.around(cell, &mut around);
            Vec::from_iter(around.iter().map(|it| it.cell))
        })
    };
    let (own, inner) = (CellSet::new(cells.iter().copied()), touching(cells)?);
    let others =
        CellSet::new((inner.iter().flatten().copied()).filter(|&it| own.find(it).is_none()));
    let outer = touching(&Vec::from_iter(others.cells()))?;
    let ring = |cell: usize| match own.find(cell) {
        Some(place) => &inner[place],
        None => &outer[others.place(cell)],
    };
    let all = CellSet::new(
        own.cells()
            .chain(others.cells())
            .chain(outer.iter().flatten().copied()),
    );
    let centres = Vec::from_iter(all.cells().map(|cell| centre(grid, cell)));
    threads.map(cells, cells.len() * EFFORT, |&cell| {
        let second = ring(cell).iter().flat_map(|&other| ring(other));
        let mut around = Vec::from_iter(second.chain(ring(cell)).copied().filter(|&it| it != cell));
        around.sort_unstable();
        around.dedup();
        let placed = |cell: usize| (cell, centres[all.place(cell)]);
        Node::new(placed(cell).1, around.into_iter().map(placed).collect())
    })
}

/// The nodes of some points, from the nearest others.
fn among_points(grid: &Grid, cells: &[usize], threads: &Threads) -> Result<Vec<Node>> {
    let centres = Centres::new(grid, distinct(grid));
    threads.map(cells, cells.len() * EFFORT, |&cell| {
        let (origin, mut found) = (centre(grid, cell), Vec::new());
        centres.closest(origin, NEIGHBOURS + 1, &mut found);
        let others = found.iter().filter(|it| it.0 != cell);
        Node::new(
            origin,
            others.map(|it| (it.0, centre(grid, it.0))).collect(),
        )
    })
}

impl Fitted {
    pub fn new(route: &Route, bilinear: StoredLinks, threads: &Threads) -> Result<Self> {
        let cells = bilinear.sources(bilinear.cells.cells());
        let list = Vec::from_iter(cells.cells());
        Ok(Self {
            nodes: match route.source.kind() {
                GridKind::Points => among_points(&route.source, &list, threads)?,
                _ => among_cells(&route.source, &list, threads)?,
            },
            target: route.target.clone(),
            bilinear,
            cells,
            bounded: route.options.bounded,
        })
    }

    fn node(&self, cell: usize) -> &Node {
        &self.nodes[self.cells.place(cell)]
    }

    /// The centre of a target, unless its bilinear weights must do: on a source's centre, and past the
    /// last centres or far from one, where a cubic would swing away.
    fn point(&self, cell: usize) -> Option<Point> {
        let (taps, point) = (
            self.bilinear.of(cell),
            centre(&self.target, self.target.twin(cell)),
        );
        let mut offsets = taps
            .iter()
            .map(|tap| self.node(tap.index).frame.offset(point));
        (taps.len() > 1 && offsets.all(|[x, y]| x * x + y * y < TRUSTED)).then_some(point)
    }

    pub fn row(&self, cell: usize, shares: &mut Shares) -> f64 {
        let point = self.point(cell);
        for tap in self.bilinear.of(cell) {
            let (node, own) = (self.node(tap.index), (tap.index, tap.weight));
            match point {
                Some(point) => node.shares(own, point, (&node.factor, |_| true), shares),
                None => shares.push(own),
            }
        }
        merge(shares);
        1.0
    }
}

impl Repair for Fitted {
    fn is_needed_without_gaps(&self, _: bool) -> bool {
        self.bounded
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        let nodes = self.bilinear.sources(targets.iter().copied());
        CellSet::new((nodes.cells()).flat_map(|cell| self.node(cell).cells().chain([cell])))
    }

    fn correction(self: Arc<Self>, situation: &Situation) -> Correction {
        let (mut stencils, mut terms) = (Stencils::default(), Shares::new());
        let is_valid = |cell: usize| situation.state(cell) != State::Gap;
        let is_whole = |cell: usize| situation.state(cell) == State::Whole;
        // For each node that has been met: whether all around it is whole, and its fit beside gaps.
        let mut met: HashMap<usize, (bool, Option<Box<Factor>>)> = HashMap::new();
        for (place, cell) in situation.wanted() {
            let (taps, point, mut plain) = (self.bilinear.of(cell), self.point(cell), true);
            for tap in taps {
                let (whole, _) = met.entry(tap.index).or_insert_with(|| {
                    let node = self.node(tap.index);
                    let valid = node
                        .neighbours
                        .iter()
                        .filter(|it| is_valid(it.cell as usize));
                    let refit = is_valid(tap.index) && !node.cells().all(is_valid);
                    (
                        node.cells().all(is_whole),
                        refit.then(|| Factor::new(valid, 2).into()),
                    )
                });
                plain &= is_whole(tap.index) && (*whole || point.is_none());
            }
            let valid = || taps.iter().filter(|tap| is_valid(tap.index));
            let mean = match (plain, valid().next().and(point)) {
                (true, _) if !self.bounded => continue,
                (true, _) => Mean::Kept,
                (false, None) => Mean::Positive,
                (false, Some(point)) => {
                    terms.clear();
                    let total: f64 = valid().map(|tap| tap.weight).sum();
                    for tap in valid() {
                        let (node, own) = (self.node(tap.index), (tap.index, tap.weight / total));
                        let factor = met[&tap.index].1.as_deref().unwrap_or(&node.factor);
                        node.shares(own, point, (factor, is_valid), &mut terms);
                    }
                    merge(&mut terms);
                    (terms.iter_mut()).for_each(|term| term.0 = situation.sources.place(term.0));
                    Mean::Sum(&terms[..])
                }
            };
            let corners = taps
                .iter()
                .map(|it| (situation.sources.place(it.index), it.weight));
            stencils.add_target(place, corners, mean);
        }
        stencils.finish(self.bounded)
    }
}
