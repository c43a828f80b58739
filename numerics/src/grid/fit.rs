//! Fitting a polynomial in two coordinates to the values around a point, by weighted least squares.
//!
//! The polynomial is 0 at the origin, so it is fitted to how much each value exceeds the one there.

/// The terms of a cubic besides the constant.
const TERMS: usize = 9;
/// A term is fitted only if this share of it is not explained by the terms before it.
const INDEPENDENT: f64 = 0.02;

/// A number for each of x, y, x², xy, y², x³, x²y, xy² and y³.
pub(crate) type Monomials = [f64; TERMS];

/// The terms at a place.
#[inline]
pub(crate) fn terms([x, y]: [f64; 2]) -> Monomials {
    let (xx, yy) = (x * x, y * y);
    [x, y, xx, x * y, yy, xx * x, xx * y, x * yy, yy * y]
}

#[inline]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The highest power in a polynomial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Degree {
    Constant,
    Plane,
    Parabola,
    Cubic,
}

impl Degree {
    /// How many of the [`Monomials`] it has.
    pub const fn terms(self) -> usize {
        [0, 2, 5, TERMS][self as usize]
    }
}

/// Where a lower triangle that is stored row by row has an entry.
const fn entry(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// The normal equations of a fit, ready to be solved.
pub(crate) struct LeastSquares {
    /// Their Cholesky factor, with the reciprocals of its diagonal.
    lower: [f64; entry(TERMS, 0)],
    /// The highest that the places settle. It drops where they are few, or lie nearly in a line.
    pub degree: Degree,
}

impl LeastSquares {
    /// From the weight and the terms of each place.
    #[inline]
    pub fn new(places: impl Iterator<Item = (f64, Monomials)>, wanted: Degree) -> Self {
        let mut fit = Self {
            lower: [0.0; entry(TERMS, 0)],
            degree: Degree::Constant,
        };
        for (weight, terms) in places {
            for i in 0..TERMS {
                if i < wanted.terms() {
                    (0..=i).for_each(|j| fit.lower[entry(i, j)] += weight * terms[i] * terms[j]);
                }
            }
        }
        for degree in [Degree::Plane, Degree::Parabola, Degree::Cubic] {
            if degree > wanted || !fit.factorise(fit.degree.terms()..degree.terms()) {
                break;
            }
            fit.degree = degree;
        }
        fit
    }

    /// Goes on through the terms of one degree, and tells whether all of them are settled.
    fn factorise(&mut self, rows: std::ops::Range<usize>) -> bool {
        let lower = &mut self.lower;
        // A term that is nearly 0 at every place is judged against the others of its degree.
        let mean = rows.clone().map(|i| lower[entry(i, i)]).sum::<f64>() / rows.len() as f64;
        for (i, j) in rows.flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let known = dot(&lower[entry(i, 0)..][..j], &lower[entry(j, 0)..]);
            let rest = lower[entry(i, j)] - known;
            lower[entry(i, j)] = match j < i {
                true => rest * lower[entry(j, j)],
                false if rest > INDEPENDENT * mean => rest.sqrt().recip(),
                false => return false,
            };
        }
        true
    }

    /// Solves the equations up to a degree. Given the terms at a point, the result's product with a
    /// place's terms and weight is what the polynomial takes of that place at the point.
    #[inline]
    pub fn solve(&self, mut x: Monomials, degree: Degree) -> Monomials {
        let (lower, count) = (&self.lower, self.degree.min(degree).terms());
        x[count..].fill(0.0);
        for i in 0..count {
            x[i] = (x[i] - dot(&x[..i], &lower[entry(i, 0)..])) * lower[entry(i, i)];
        }
        for i in (0..count).rev() {
            let known: f64 = (i + 1..count).map(|k| lower[entry(k, i)] * x[k]).sum();
            x[i] = (x[i] - known) * lower[entry(i, i)];
        }
        x
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_polynomial_is_found_again_unless_the_places_leave_it_open() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut place =
            |height: f64| terms([1.0, height].map(|it| it * (4.0 * random.f64() - 2.0)));
        let places = Vec::from_iter((0..30).map(|at| (1.0 + f64::from(at % 3), place(1.0))));
        let fit = LeastSquares::new(places.iter().copied(), Degree::Cubic);
        for degree in [Degree::Plane, Degree::Parabola, Degree::Cubic] {
            let (factors, point) = (&place(1.0)[..degree.terms()], place(1.0));
            let solution = fit.solve(point, degree);
            let taken =
                |(weight, at): &(f64, Monomials)| weight * dot(at, &solution) * dot(at, factors);
            let found: f64 = places.iter().map(taken).sum();
            assert!((found - dot(&point, factors)).abs() < 1e-11, "{degree:?}");
        }
        let mut degree = |count, height| {
            LeastSquares::new((0..count).map(|_| (1.0, place(height))), Degree::Cubic).degree
        };
        assert_eq!(degree(4, 1.0), Degree::Plane);
        assert_eq!(degree(30, 0.01), Degree::Constant);
    }
}
