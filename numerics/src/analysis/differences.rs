//! The divergence on a rectilinear grid, by differences over three points.
//!
//! On the sphere it is `(∂a/∂λ / cos φ + ∂b/∂φ − b tan φ) / R`. Towards a pole the first and the
//! last term grow without bound and cancel, so the differences in longitude are made exact for the
//! wave that crosses the pole, `cos λ`. That keeps the second order in every row.

use super::{Real, share};
use crate::{
    error::{Result, refuse},
    grid::{Axis, EARTH_RADIUS, Grid, Role},
    regrid::Threads,
    simd::vectorized,
};

/// A row this close to a pole, in degrees, lies on it.
const ON_POLE: f64 = 1e-4;

/// The derivative at a point, from the differences between two others and itself.
#[derive(Clone, Copy)]
struct Derivative {
    others: [usize; 2],
    weights: [f64; 2],
}

impl Derivative {
    /// Centred, but for the ends of an axis that does not close.
    fn at(axis: &Axis, index: usize) -> Self {
        let (n, i) = (axis.distinct(), axis.twin(index));
        let others = match (i, axis.is_closed()) {
            (0, false) => [1, 2],
            (_, false) if i == n - 1 => [n - 2, n - 3],
            _ => [(i + n - 1) % n, (i + 1) % n],
        };
        let [p, q] = others.map(|other| {
            let step = axis.position(other) - axis.position(i);
            let lap = axis
                .period()
                .filter(|_| axis.is_closed() && other.abs_diff(i) > 1);
            step - lap.map_or(0.0, |lap| lap.copysign(step))
        });
        let parabola = |p: f64, q: f64| q / (p * (q - p));
        let half_sine = |degrees: f64| (degrees / 2.0).to_radians().sin();
        let weight = |p: f64, q: f64| match axis.role() {
            Role::Longitude => half_sine(q) / (2.0 * half_sine(p) * half_sine(q - p)),
            Role::Latitude => parabola(p.to_radians(), q.to_radians()),
            _ => parabola(p, q),
        };
        Self {
            others,
            weights: [weight(p, q), weight(q, p)],
        }
    }
}

struct RowMetric {
    /// Of `b`, across the rows.
    slope: Derivative,
    /// The factor of the slope of `a` along the row.
    along: f64,
    /// The factor of `b` itself.
    metric: f64,
}

/// A row that lies on a pole.
struct Pole {
    row: usize,
    /// The next two rows.
    others: [usize; 2],
    /// What turns the mean of `b` on the next row into its flux out of the cap, over the cap's area.
    cap: f64,
    /// How far the pole is beyond the next row, in steps from the row after that.
    reach: f64,
}

pub(super) struct Differences {
    columns: Vec<Derivative>,
    /// The columns from 1 up to this one have a neighbour on either side in memory.
    last_inner: usize,
    rows: Vec<RowMetric>,
    poles: Vec<Pole>,
    /// The share of the circle that each column has, if they close it.
    circle: Option<Vec<f64>>,
}

impl Differences {
    /// For the divergence of `(a, sign × b)`.
    pub fn new(grid: &Grid, sign: f64) -> Result<Self> {
        let (x, y) = (grid.x_axis(), grid.y_axis());
        if x.distinct().min(y.distinct()) < 3 {
            refuse!("derivatives need three points or more on each axis, and the grid is {grid}");
        }
        let row = |j: usize| {
            let (radius, (sin, cos)) = match grid.is_lonlat() {
                true => (EARTH_RADIUS, y.centres()[j].to_radians().sin_cos()),
                false => (1.0, (0.0, 1.0)),
            };
            let mut slope = Derivative::at(y, j);
            slope.weights = slope.weights.map(|weight| sign * weight / radius);
            RowMetric {
                slope,
                along: 1.0 / (radius * cos),
                metric: -sign * sin / (radius * cos),
            }
        };
        let rows = Vec::from_iter((0..y.len()).map(row));
        let from_pole = |j: usize| 90.0 - y.centres()[j].abs();
        let pole = |row: usize| {
            let others = rows[row].slope.others;
            let [lat, next, after] = [row, others[0], others[1]].map(|j| y.centres()[j]);
            Pole {
                row,
                others,
                cap: sign / (EARTH_RADIUS * ((next - lat) / 2.0).to_radians().tan()),
                reach: (lat - next) / (next - after),
            }
        };
        let ends = [0, y.len() - 1].into_iter();
        let ends = ends.filter(|&j| grid.is_lonlat() && from_pole(j) < ON_POLE);
        let total: f64 = x.measures().iter().sum();
        Ok(Self {
            columns: (0..x.len()).map(|i| Derivative::at(x, i)).collect(),
            last_inner: x.distinct() - 2,
            poles: ends.map(pole).collect(),
            circle: (x.is_closed()).then(|| x.measures().iter().map(|it| it / total).collect()),
            rows,
        })
    }

    pub fn apply<T: Real>(
        &self,
        [a, b]: [&[T]; 2],
        out: &mut [T],
        threads: &Threads,
    ) -> Result<()> {
        let (nx, ny, inner) = (self.columns.len(), self.rows.len(), self.last_inner);
        let sides = [0, 1].map(|side| {
            Vec::from_iter(self.columns.iter().map(|it| T::cast_f64(it.weights[side])))
        });
        share(threads, out.len(), out, nx, |first, out| {
            for (line, out) in (first..).zip(out.chunks_exact_mut(nx)) {
                let (level, row) = (line - line % ny, &self.rows[line % ny]);
                let ([p, q], [wp, wq]) = (row.slope.others, row.slope.weights);
                let a = &a[line * nx..][..nx];
                let b = [line, level + p, level + q].map(|line| &b[line * nx..][..nx]);
                let factors = [row.along, row.metric, wp, wq].map(T::cast_f64);
                let weights = [&sides[0][1..], &sides[1][1..]];
                let middles = b.map(|b| &b[1..]);
                stretch(
                    factors,
                    weights,
                    [&a[1..], a, &a[2..]],
                    middles,
                    &mut out[1..=inner],
                );
                for i in std::iter::once(0).chain(inner + 1..nx) {
                    let [left, right] = self.columns[i].others;
                    let (weights, a) = ([sides[0][i], sides[1][i]], [a[i], a[left], a[right]]);
                    out[i] = cell(factors, weights, a, b.map(|b| b[i]));
                }
            }
        })?;
        for (level, out) in out.chunks_exact_mut(nx * ny).enumerate() {
            let winds = [a, b].map(|wind| &wind[level * nx * ny..]);
            (self.poles.iter()).for_each(|pole| self.cover(pole, winds, out));
        }
        Ok(())
    }

    /// Gives a pole the flux out of its cap, or in a sector the value that the next rows lead to.
    fn cover<T: Real>(&self, pole: &Pole, [a, b]: [&[T]; 2], out: &mut [T]) {
        let nx = self.columns.len();
        let [next, after] = pole.others.map(|row| row * nx);
        let of_cap = self.circle.as_ref().map(|shares| {
            let terms = shares.iter().zip(&b[next..]).filter(|term| *term.0 > 0.0);
            pole.cap * terms.map(|(share, b)| share * b.to_f64()).sum::<f64>()
        });
        for (i, at) in (pole.row * nx..).take(nx).enumerate() {
            let [next, after] = [next, after].map(|row| out[row + i].to_f64());
            out[at] = T::cast_f64(match (a[at] + b[at]).to_f64().is_nan() {
                true => f64::NAN,
                false => of_cap.unwrap_or(next + pole.reach * (next - after)),
            });
        }
    }
}

/// The cell's own values come first in `a` and `b`. Taking differences first spares `f32` its digits.
#[inline(always)]
fn cell<T: Real>([along, metric, wp, wq]: [T; 4], weights: [T; 2], a: [T; 3], b: [T; 3]) -> T {
    let slope = weights[0] * (a[1] - a[0]) + weights[1] * (a[2] - a[0]);
    (along * slope + metric * b[0]) + (wp * (b[1] - b[0]) + wq * (b[2] - b[0]))
}

vectorized! {
    fn stretch<T: Real>(
        factors: [T; 4],
        weights: [&[T]; 2],
        a: [&[T]; 3],
        b: [&[T]; 3],
        out: &mut [T],
    ) {
        // Equal lengths let the compiler drop the checks and vectorise.
        let n = out.len();
        let (w0, w1) = (&weights[0][..n], &weights[1][..n]);
        let (a0, a1, a2) = (&a[0][..n], &a[1][..n], &a[2][..n]);
        let (b0, b1, b2) = (&b[0][..n], &b[1][..n], &b[2][..n]);
        for i in 0..n {
            out[i] = cell(
                factors,
                [w0[i], w1[i]],
                [a0[i], a1[i], a2[i]],
                [b0[i], b1[i], b2[i]],
            );
        }
    }
}
