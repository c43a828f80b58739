//! `fill = "creep"`: layer by layer, a target cell without data takes the mean of those that share an
//! edge with it and have a value. Masked cells carry nothing, so it does not jump an isthmus.

use super::{axis::Weights, cell_set::CellSet, nearest::distinct, stored::StoredLinks};
use crate::{
    error::Result,
    grid::{COINCIDE, adjacency::Adjacency},
    regrid::{route::Route, threads::Threads},
};

/// The layer of a cell that is masked, or that nothing has reached.
const UNREACHED: u32 = u32::MAX;

/// What is known of the whole target while the ways of its levels are found.
pub(in crate::regrid) struct Terrain<'r> {
    route: &'r Route,
    links: StoredLinks,
    adjacency: Adjacency<'r>,
}

/// The way from the source to the holes of a tile, on one level.
pub(in crate::regrid) struct Creep {
    pub sources: CellSet,
    /// Each is a mean of places among the sources, or of earlier cells.
    cells: Weights,
    /// So many of the first have data of their own.
    seeds: usize,
    holes: CellSet,
    /// Which of the cells each hole is.
    numbers: Vec<u32>,
}

impl<'r> Terrain<'r> {
    pub fn new(route: &'r Route, threads: &Threads) -> Result<Self> {
        Ok(Self {
            route,
            links: StoredLinks::new(route, CellSet::new(distinct(&route.target)), threads)?,
            adjacency: Adjacency::new(&route.target),
        })
    }

    /// The cells of the source that a target takes, and their weights, none of them negative.
    fn taps(&self, cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let taps = self.links.of(cell).iter().filter(|tap| tap.weight > 0.0);
        taps.map(|tap| (tap.index, tap.weight))
    }

    fn beside(&self, cell: usize) -> impl Iterator<Item = usize> + use<> {
        let mut around = Vec::new();
        self.adjacency.around(cell, &mut around);
        let sharing = around.into_iter().filter(|it| it.shares_an_edge());
        sharing.map(|it| it.cell)
    }

    /// How many steps each cell lies from one with data.
    fn layers(&self, mask: Option<&[bool]>, is_valid: impl Fn(usize) -> bool) -> Vec<u32> {
        let ([_, ny, nx], least) = (self.route.target.shape(), self.route.options.min_coverage);
        let (mut layers, mut is_hole) = (vec![UNREACHED; ny * nx], vec![false; ny * nx]);
        for cell in (self.links.cells.cells()).filter(|&it| mask.is_none_or(|mask| mask[it])) {
            let weight = |all: bool| -> f64 {
                let taps = self.taps(cell).filter(|tap| all || is_valid(tap.0));
                taps.map(|tap| tap.1).sum()
            };
            let coverage = weight(false) / weight(true) * self.links.cover(cell);
            match coverage > 0.0 && coverage >= least * (1.0 - COINCIDE) {
                true => layers[cell] = 0,
                false => is_hole[cell] = true,
            }
        }
        let mut front = Vec::from_iter((0..ny * nx).filter(|&cell| is_hole[cell]));
        for layer in 1.. {
            front.retain(|&cell| self.beside(cell).any(|other| layers[other] < layer));
            if front.is_empty() {
                break;
            }
            front.iter().for_each(|&cell| layers[cell] = layer);
            let next = front.iter().flat_map(|&cell| self.beside(cell));
            let next = CellSet::new(next.filter(|&it| is_hole[it] && layers[it] == UNREACHED));
            front = next.cells().collect();
        }
        layers
    }

    /// For these cells of a level with this mask, on which those source cells are valid.
    pub fn creep(
        &self,
        cells: impl Iterator<Item = usize>,
        mask: Option<&[bool]>,
        is_valid: impl Fn(usize) -> bool,
    ) -> Creep {
        let layers = self.layers(mask, &is_valid);
        let parents = |cell: usize| {
            let layers = &layers;
            self.beside(cell)
                .filter(move |&it| layers[it] < layers[cell])
        };
        let cells = cells.map(|cell| self.route.target.twin(cell));
        let holes = CellSet::new(cells.filter(|&cell| (1..UNREACHED).contains(&layers[cell])));
        // The holes, and all that they descend from.
        let (mut needed, mut is_needed) =
            (Vec::from_iter(holes.cells()), vec![false; layers.len()]);
        needed.iter().for_each(|&cell| is_needed[cell] = true);
        let mut next = 0;
        while let Some(&cell) = needed.get(next) {
            needed.extend(parents(cell).filter(|&it| !std::mem::replace(&mut is_needed[it], true)));
            next += 1;
        }
        let order = |&cell: &usize| (layers[cell], cell);
        needed.sort_unstable_by_key(order);
        let number = |cell: usize| needed.partition_point(|it| order(it) < order(&cell));
        let seeds = needed.partition_point(|&cell| layers[cell] == 0);

        let taps = |cell| self.taps(cell).filter(|tap| is_valid(tap.0));
        let sources = CellSet::new(
            needed[..seeds]
                .iter()
                .flat_map(|&it| taps(it))
                .map(|it| it.0),
        );
        let mut cells = Weights::default();
        for &cell in &needed {
            let shares: Vec<_> = match layers[cell] {
                0 => taps(cell).map(|(it, w)| (sources.place(it), w)).collect(),
                _ => parents(cell).map(|it| (number(it), 1.0)).collect(),
            };
            cells.push_covering(&shares, 1.0);
        }
        Creep {
            sources,
            cells,
            seeds,
            numbers: holes.cells().map(|cell| number(cell) as u32).collect(),
            holes,
        }
    }
}

impl Creep {
    /// The mean in each of its cells, from the sums and the weights of the sources. It is NaN where
    /// gaps in the data leave nothing to take.
    pub fn means(&self, sums: &[f64], weights: &[f64]) -> Vec<f64> {
        let mut means: Vec<f64> = Vec::with_capacity(self.cells.len());
        for cell in 0..self.cells.len() {
            let (mut total, mut weight) = (0.0, 0.0);
            for tap in self.cells.of(cell) {
                let (sum, share) = match cell < self.seeds {
                    true => (sums[tap.index], weights[tap.index]),
                    false if means[tap.index].is_nan() => continue,
                    false => (means[tap.index], 1.0),
                };
                (total, weight) = (total + tap.weight * sum, weight + tap.weight * share);
            }
            means.push(total / weight);
        }
        means
    }

    /// Which of the means belongs to a target cell that repeats no other, if it is reached.
    pub fn number(&self, cell: usize) -> Option<usize> {
        Some(self.numbers[self.holes.find(cell)?] as usize)
    }
}
