//! The quadratic that passes through a cell's value and comes closest to those around it.

use crate::grid::sphere::Point;

/// x, y, x², xy and y².
const TERMS: usize = 5;
type Monomials = [f64; TERMS];

/// The cells do not settle a term of which less than this share is independent of the others.
const INDEPENDENT: f64 = 0.01;

pub(super) struct Fit {
    cell: usize,
    /// A point's products with these are its x and y, in which the cell is round and of unit size.
    axes: [Point; 2],
    /// What each other cell's excess over this one adds to the factors of the terms.
    others: Vec<(usize, Monomials)>,
}

fn terms(axes: [Point; 2], point: Point) -> Monomials {
    let [x, y] = axes.map(|axis| axis.dot(point));
    [x, y, x * x, x * y, y * y]
}

impl Fit {
    /// By weighted least squares, unless the cells `around` are too few or lie in a line.
    /// Without `curved`, it is a plane.
    pub fn new(
        (cell, ring): (usize, &[Point]),
        around: &[usize],
        centres: &[Point],
        curved: bool,
    ) -> Option<Self> {
        let (axes, used) = (axes(centres[cell], ring), if curved { TERMS } else { 2 });
        let mut normal = [[0.0; TERMS]; TERMS];
        let mut others = Vec::with_capacity(around.len());
        for &other in around {
            let terms = terms(axes, centres[other]);
            let square = terms[2] + terms[4];
            if square > 1e-6 && centres[other].dot(centres[cell]) > 0.0 {
                let weighted = terms.map(|term| term / (square * square));
                for (row, factor) in normal.iter_mut().zip(weighted) {
                    (row.iter_mut().zip(terms)).for_each(|(sum, term)| *sum += factor * term);
                }
                others.push((other, weighted));
            }
        }
        let inverse = invert(normal, used)?;
        for (_, weighted) in &mut others {
            *weighted = inverse.map(|row| dot(&row, weighted));
        }
        Some(Self { cell, axes, others })
    }

    /// The weight of each cell in the mean of the fit along an arc, by Simpson's rule.
    pub fn along(&self, from: Point, to: Point) -> impl Iterator<Item = (usize, f64)> {
        let [a, m, b] = [from, (from + to).unit(), to].map(|point| terms(self.axes, point));
        let mean: Monomials = std::array::from_fn(|i| (a[i] + 4.0 * m[i] + b[i]) / 6.0);
        let others = (self.others.iter()).map(move |(other, terms)| (*other, dot(terms, &mean)));
        let own = 1.0 - others.clone().map(|(_, weight)| weight).sum::<f64>();
        others.chain([(self.cell, own)])
    }
}

fn dot(a: &Monomials, b: &Monomials) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4]
}

/// Tangents in which the corners spread equally in all directions, however thin the cell is.
fn axes(centre: Point, ring: &[Point]) -> [Point; 2] {
    let spread = |a: Point, b: Point| {
        let products = ring.iter().map(|&corner| a.dot(corner) * b.dot(corner));
        products.sum::<f64>() / ring.len() as f64
    };
    let scaled = |axis: Point| axis * spread(axis, axis).sqrt().recip();
    let [lon, lat] = centre.degrees();
    let [east, north] = Point::frame(lon, lat, 0.0);
    let x = scaled(east);
    [x, scaled(north - x * spread(north, x))]
}

/// The inverse of the first rows and columns of a positive definite matrix, by Gauss and Jordan.
fn invert(mut matrix: [Monomials; TERMS], used: usize) -> Option<[Monomials; TERMS]> {
    // Monomials of one degree are measured together, as one that is all rounding must not count.
    let [x, y, xx, xy, yy] = std::array::from_fn(|i| matrix[i][i]);
    let mut inverse = [[0.0; TERMS]; TERMS];
    (0..used).for_each(|i| inverse[i][i] = 1.0);
    for i in 0..used {
        let pivot = matrix[i][i];
        let size = if i < 2 {
            (x + y) / 2.0
        } else {
            (xx + xy + yy) / 3.0
        };
        if pivot.is_nan() || pivot <= INDEPENDENT * size {
            return None;
        }
        [matrix[i], inverse[i]] = [matrix[i], inverse[i]].map(|row| row.map(|it| it / pivot));
        for row in (0..used).filter(|&row| row != i) {
            let factor = matrix[row][i];
            for column in 0..used {
                matrix[row][column] -= factor * matrix[i][column];
                inverse[row][column] -= factor * inverse[i][column];
            }
        }
    }
    Some(inverse)
}
