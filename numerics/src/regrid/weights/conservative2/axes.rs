//! `conservative2` between rectilinear grids, where pieces and profiles are products of two axes'.

use std::{ops::Range, sync::OnceLock};

use super::{
    DonorPiece, DonorShapes, Stencil,
    polynomial::{self, EXTENTS, Extent, Neighbourhood, REACH, WIDTH},
    quartic::{rectangle_stencil, with_stencils},
};
use crate::{
    grid::{Axis, Grid, Role},
    regrid::{
        options::Method,
        weights::{
            axis::Weights,
            cell_set::CellSet,
            links::{Shares, merge},
            ruler::Ruler,
            swing::swing,
        },
    },
};

/// The most swing along a meridian in a cell at a pole. A quartic through even steps around the pole
/// has up to 0.267, and the product of the two is to stay within 1.
const MOST_AT_POLE: f64 = 0.478;

/// The overlap of a source and a target cell along an axis.
struct AxisOverlap {
    source: usize,
    target: usize,
    measure: f64,
    /// Less those of all the source cell's overlaps together.
    moments: [f64; WIDTH],
}

impl AxisOverlap {
    /// What its mean takes of each cell of the stencil.
    fn weights(&self, around: &Neighbourhood, extent: Extent) -> [f64; WIDTH] {
        let fit = around.fit(extent);
        std::array::from_fn(|at| {
            let terms = (1..WIDTH).map(|power| self.moments[power] * fit[power][at]);
            terms.sum::<f64>() + f64::from(at == REACH)
        })
    }
}

/// All overlaps along an axis.
struct AxisOverlaps {
    source: Axis,
    /// By source cell.
    all: Vec<AxisOverlap>,
    /// Where each source cell's begin.
    starts: Vec<usize>,
    /// Those of each target cell.
    into: Vec<Vec<usize>>,
    /// The weights of each for every extent. Only gaps and bounds need them.
    tables: OnceLock<Vec<[[f64; WIDTH]; EXTENTS]>>,
}

impl AxisOverlaps {
    fn new(source: &Axis, target: &Axis) -> Self {
        let (ruler, mut all) = (Ruler::new(source, target), Vec::new());
        for cell in 0..target.distinct() {
            ruler.overlaps(target.span(cell), |index, [from, to], sliver| {
                all.extend((to - from > sliver).then(|| AxisOverlap {
                    source: index,
                    target: cell,
                    measure: source.role().measure(from, to),
                    moments: polynomial::moments(source, index, [from, to]),
                }));
            });
        }
        all.sort_by_key(|overlap| overlap.source);
        for own in all.chunk_by_mut(|a, b| a.source == b.source) {
            let measure: f64 = own.iter().map(|it| it.measure).sum();
            for power in 0..WIDTH {
                let terms = own
                    .iter()
                    .map(|it| it.measure / measure * it.moments[power]);
                let mean: f64 = terms.sum();
                own.iter_mut().for_each(|it| it.moments[power] -= mean);
            }
            let cell = own[0].source;
            if source.role() == Role::Latitude && source.span(cell).map(f64::abs).contains(&90.0) {
                let around = Neighbourhood::new(source, cell);
                let swings = own
                    .iter()
                    .map(|it| swing(it.weights(&around, around.widest()).into_iter()));
                let kept = MOST_AT_POLE / swings.fold(MOST_AT_POLE, f64::max);
                (own.iter_mut().flat_map(|it| &mut it.moments)).for_each(|it| *it *= kept);
            }
        }
        let mut into = vec![Vec::new(); target.distinct()];
        (all.iter().enumerate()).for_each(|(at, overlap)| into[overlap.target].push(at));
        let start = |cell| all.partition_point(|overlap| overlap.source < cell);
        Self {
            source: source.clone(),
            starts: (0..=source.len()).map(start).collect(),
            all,
            into,
            tables: OnceLock::new(),
        }
    }

    fn of(&self, source: usize) -> Range<usize> {
        self.starts[source]..self.starts[source + 1]
    }

    fn tables(&self) -> &[[[f64; WIDTH]; EXTENTS]] {
        self.tables.get_or_init(|| {
            let table = |overlap: &AxisOverlap| {
                let around = Neighbourhood::new(&self.source, overlap.source);
                Extent::all().map(|extent| overlap.weights(&around, extent))
            };
            self.all.iter().map(table).collect()
        })
    }

    /// The source cells that these target cells overlap.
    fn donors(&self, targets: impl Iterator<Item = usize>) -> CellSet {
        let mut wanted = vec![false; self.into.len()];
        targets.for_each(|cell| wanted[cell] = true);
        let overlaps = self.all.iter().filter(|overlap| wanted[overlap.target]);
        CellSet::new(overlaps.map(|overlap| overlap.source))
    }
}

/// The weights of these cells of an axis, where there are no gaps.
pub(in crate::regrid::weights) fn weights(
    source: &Axis,
    target: &Axis,
    targets: Range<usize>,
) -> Weights {
    let overlaps = AxisOverlaps::new(source, target);
    let first_order =
        Weights::horizontal(source, target, Method::Conservative, targets.clone(), false);
    let (mut weights, mut shares) = (Weights::default(), Shares::new());
    for (cell, cover) in targets.zip(first_order.cover) {
        shares.clear();
        for overlap in overlaps.into[target.twin(cell)]
            .iter()
            .map(|&at| &overlaps.all[at])
        {
            let around = Neighbourhood::new(source, overlap.source);
            let terms = polynomial::stencil(source, overlap.source).into_iter();
            let terms = terms.zip(overlap.weights(&around, around.widest()));
            shares.extend(terms.filter_map(|(cell, w)| Some((cell?, w * overlap.measure))));
        }
        merge(&mut shares);
        weights.push_stencil(&shares, cover);
    }
    weights
}

/// The pieces and profiles of every source cell.
pub(in crate::regrid::weights) struct Axes {
    grids: [Grid; 2],
    overlaps: [AxisOverlaps; 2],
    /// Of the target's columns and rows. Only a table of weights needs them.
    weights: OnceLock<[Weights; 2]>,
}

impl Axes {
    pub fn new(source: &Grid, target: &Grid) -> Self {
        let axes = [Grid::x_axis, Grid::y_axis];
        Self {
            grids: [source.clone(), target.clone()],
            overlaps: axes.map(|axis| AxisOverlaps::new(axis(source), axis(target))),
            weights: OnceLock::new(),
        }
    }

    pub fn row(&self, cell: usize, shares: &mut Shares) -> f64 {
        let [source, target] = &self.grids;
        let [x, y] = self.weights.get_or_init(|| {
            [Grid::x_axis, Grid::y_axis]
                .map(|axis| weights(axis(source), axis(target), 0..axis(target).len()))
        });
        let (i, j) = (cell % x.len(), cell / x.len());
        for row in y.of(j) {
            let first = row.index * source.shape()[2];
            shares.extend((x.of(i).iter()).map(|x| (first + x.index, row.weight * x.weight)));
        }
        x.cover[i] * y.cover[j]
    }

    /// A donor's overlaps along x and along y.
    fn overlaps_of(&self, donor: usize) -> [Range<usize>; 2] {
        let [x, y] = &self.overlaps;
        [x.of(donor % x.source.len()), y.of(donor / x.source.len())]
    }
}

impl DonorShapes for Axes {
    const STENCIL: Stencil = Stencil::Square;

    fn donors(&self, targets: &CellSet) -> [CellSet; 2] {
        let ([x, y], nx) = (&self.overlaps, self.grids[1].shape()[2]);
        let columns = x.donors(targets.cells().map(|cell| cell % nx));
        let rows = y.donors(targets.cells().map(|cell| cell / nx));
        let wider = [(x, &columns), (y, &rows)].map(|(it, own)| with_stencils(&it.source, own));
        [[&columns, &rows], wider.each_ref()].map(|[i, j]| CellSet::rectangle(i, j, x.source.len()))
    }

    fn stencil(&self, donor: usize, visit: impl FnMut(Option<usize>)) {
        rectangle_stencil(&self.grids[0], donor, visit);
    }

    fn pieces(&self, donor: usize, mut visit: impl FnMut(DonorPiece)) {
        let ([x, y], [columns, rows]) = (&self.overlaps, self.overlaps_of(donor));
        let nx = self.grids[1].shape()[2];
        for row in &y.all[rows] {
            for column in &x.all[columns.clone()] {
                visit(DonorPiece {
                    target: row.target * nx + column.target,
                    area: row.measure * column.measure,
                    is_sliver: false,
                });
            }
        }
    }

    /// First along y in each column, with that column's gaps; then along x, with the donor's row's.
    fn excesses(&self, donor: usize, stencil: &[f64], pieces: &mut [f64]) {
        let (stencil, [x, y]) = (&stencil.as_chunks::<WIDTH>().0[..WIDTH], &self.overlaps);
        let across = Extent::of(stencil[REACH].map(|value| !value.is_nan())).index();
        let mut columns = [([0.0; WIDTH], 0); WIDTH];
        for (i, column) in columns.iter_mut().enumerate() {
            let (values, extent) = polynomial::column(stencil, i);
            *column = (values, extent.index());
        }
        let [along_x, along_y] = self.overlaps_of(donor);
        let (along_x, along_y) = (&x.tables()[along_x], &y.tables()[along_y]);
        let mut pieces = pieces.iter_mut();
        for row in along_y {
            let mut means = [0.0; WIDTH];
            for (mean, (values, extent)) in means.iter_mut().zip(&columns) {
                *mean = polynomial::dot(&row[*extent], values);
            }
            for (column, piece) in along_x.iter().zip(&mut pieces) {
                *piece = polynomial::dot(&column[across], &means);
            }
        }
    }

    fn add_weights(&self, donor: usize, has_data: &[bool], weights: &mut [f64]) {
        let (across, up) = Extent::of_square(|position| has_data[position]);
        let ([x, y], [along_x, along_y]) = (&self.overlaps, self.overlaps_of(donor));
        let mut pieces = weights.as_chunks_mut::<{ WIDTH * WIDTH }>().0.iter_mut();
        for row in &y.tables()[along_y] {
            let mut in_columns: [f64; WIDTH * WIDTH] =
                std::array::from_fn(|at| row[up[at % WIDTH].index()][at / WIDTH]);
            in_columns[Stencil::MIDDLE] = 0.0;
            for (column, piece) in x.tables()[along_x.clone()].iter().zip(&mut pieces) {
                for at in 0..WIDTH * WIDTH {
                    piece[at] += column[across.index()][at % WIDTH] * in_columns[at];
                }
            }
        }
    }
}
