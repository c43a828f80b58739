//! The quadratic that passes through a cell's value and comes closest to those around it.

use crate::grid::{
    fit::{Degree, LeastSquares, dot, terms},
    frame::Frame,
    sphere::Point,
};

const TERMS: usize = Degree::Parabola.terms();

pub(super) struct Quadratic {
    cell: usize,
    /// In which the cell is round and of unit size, however thin it is.
    frame: Frame,
    /// What each other cell's excess over this one adds to the factors of the terms.
    others: Vec<(usize, [f64; TERMS])>,
}

impl Quadratic {
    /// For a cell with the corners `ring`, unless the cells `around` do not settle the degree `least`.
    pub fn new(
        cell: usize,
        ring: &[Point],
        around: &[usize],
        centres: &[Point],
        least: Degree,
    ) -> Option<Self> {
        let frame = Frame::among(centres[cell], ring);
        let equation = |&other: &usize| {
            let offset @ [x, y] = frame.offset(centres[other]);
            let square = x * x + y * y;
            (square > 1e-6 && centres[other].dot(centres[cell]) > 0.0)
                .then(|| (other, (square * square).recip(), terms(offset)))
        };
        let equations = Vec::from_iter(around.iter().filter_map(equation));
        let places = equations.iter().map(|&(_, weight, terms)| (weight, terms));
        let fit = LeastSquares::new(places, Degree::Parabola);
        let others = equations.iter().map(|&(other, weight, terms)| {
            let solution = fit.solve(terms, Degree::Parabola);
            (other, std::array::from_fn(|i| weight * solution[i]))
        });
        (fit.degree >= least).then(|| Self {
            cell,
            frame,
            others: others.collect(),
        })
    }

    /// The weight of each cell in the mean of the fit along an arc, by Simpson's rule.
    pub fn along(&self, from: Point, to: Point) -> impl Iterator<Item = (usize, f64)> {
        let [a, m, b] = [from, (from + to).unit(), to].map(|it| terms(self.frame.offset(it)));
        let mean: [f64; TERMS] = std::array::from_fn(|i| (a[i] + 4.0 * m[i] + b[i]) / 6.0);
        let others = (self.others.iter()).map(move |(other, terms)| (*other, dot(terms, &mean)));
        let own = 1.0 - others.clone().map(|(_, weight)| weight).sum::<f64>();
        others.chain([(self.cell, own)])
    }
}
