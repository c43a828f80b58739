//! The rules that turn an axis's centres and bounds into cells: poles, seams and repeats.
//!
//! Until [`Axis::finish`], coordinates are mirrored so that the axis rises.

use super::{Axis, COINCIDE, Role};
use crate::error::{Result, refuse};

/// A gap up to this share of a cell's width comes from single-precision bounds, and is closed.
const ROUNDING: f64 = 1e-3;
/// The share of a cell's width by which a seam, a repeated column or an overlap may be off.
const SLACK: f64 = 0.1;

impl Axis {
    fn sign(&self) -> f64 {
        if self.descending { -1.0 } else { 1.0 }
    }

    /// Centre `i`, mirrored and unwound.
    fn rising(&self, i: usize) -> f64 {
        self.sign() * self.position(i)
    }

    /// What to add to a coordinate of cell `j` to compare it with one of cell `i`.
    fn shift(&self, i: usize, j: usize) -> f64 {
        let lap = if j <= i { self.period() } else { None };
        self.sign() * (self.turns[j] - self.turns[i]) + lap.unwrap_or(0.0)
    }

    fn width(&self, i: usize) -> f64 {
        self.bounds[i][1] - self.bounds[i][0]
    }

    /// By how much cell `j` starts after cell `i` ends, in widths of the smaller cell.
    fn gap(&self, i: usize, j: usize) -> f64 {
        let gap = self.bounds[j][0] + self.shift(i, j) - self.bounds[i][1];
        gap / self.width(i).min(self.width(j))
    }

    /// Ends cell `i` and starts cell `j` half way between `end` and `start`.
    fn join(&mut self, i: usize, j: usize, end: f64, start: f64) {
        let shift = self.shift(i, j);
        let edge = (end + (start + shift)) / 2.0;
        self.bounds[i][1] = edge;
        self.bounds[j][0] = edge - shift;
    }

    pub(super) fn infer_bounds(&mut self) -> Result<()> {
        let (role, n) = (self.role(), self.len());
        match (n, role) {
            (1, Role::Level) => return Ok(()),
            (1, _) => refuse!("the {} axis has one point, so it needs bounds", role.name()),
            _ => self.find_repeats()?,
        }
        let c: Vec<f64> = self.centres().iter().map(|c| self.sign() * c).collect();
        let last = self.distinct - 1;
        self.bounds = c.iter().map(|&c| [c, c]).collect();
        for i in 0..last {
            self.join(i, i + 1, c[i], c[i + 1]);
        }
        let first_half = (self.rising(1) - self.rising(0)) / 2.0;
        let last_half = (self.rising(n - 1) - self.rising(n - 2)) / 2.0;
        self.bounds[0][0] = c[0] - first_half;
        self.bounds[last][1] = c[last] + last_half;
        self.closed = self.period().is_some() && (self.distinct < n || self.gap(last, 0) <= SLACK);
        if self.closed {
            self.join(last, 0, c[last], c[0]);
        } else if role == Role::Latitude {
            if self.bounds[0][0] + 90.0 <= first_half * (1.0 + ROUNDING) {
                self.bounds[0][0] = -90.0;
            }
            if 90.0 - self.bounds[last][1] <= last_half * (1.0 + ROUNDING) {
                self.bounds[last][1] = 90.0;
            }
        } else if role == Role::Level {
            // Depths, heights and pressures do not cross zero.
            if c[0] >= 0.0 {
                self.bounds[0][0] = self.bounds[0][0].max(0.0);
            } else if c[last] <= 0.0 {
                self.bounds[last][1] = self.bounds[last][1].min(0.0);
            }
        }
        Ok(())
    }

    pub(super) fn take_bounds(&mut self, bounds: &[f64]) -> Result<()> {
        let (name, n) = (self.role().name(), self.len());
        let stride = if bounds.len() == n + 1 { 1 } else { 2 };
        self.bounds = (0..n)
            .map(|i| self.cell_around(i, bounds[i * stride], bounds[i * stride + 1]))
            .collect::<Result<_>>()?;
        if self.period().is_some() {
            if self.gap(n - 1, 0) < -SLACK {
                self.find_repeats()?;
            }
            self.closed = self.gap(self.distinct - 1, 0) <= SLACK;
        }
        for i in 0..self.distinct - usize::from(!self.closed) {
            let j = (i + 1) % self.distinct;
            let gap = self.gap(i, j);
            if gap < -SLACK && j == 0 {
                refuse!("the {name} cells go more than once round");
            } else if gap < -SLACK {
                refuse!("the bounds of {name} cells {i} and {j} overlap");
            } else if gap.abs() > COINCIDE && (gap < ROUNDING || j == 0) {
                self.join(i, j, self.bounds[i][1], self.bounds[j][0]);
            }
        }
        Ok(())
    }

    /// The cell between the bounds `a` and `b`, which must hold centre `i`.
    fn cell_around(&self, i: usize, a: f64, b: f64) -> Result<[f64; 2]> {
        let (name, sign) = (self.role().name(), self.sign());
        let centre = sign * self.centres()[i];
        let sorted = |[a, b]: [f64; 2]| [a.min(b), a.max(b)];
        let holds = |[low, high]: [f64; 2]| {
            let slack = SLACK * (high - low);
            low < high && low - slack <= centre && centre <= high + slack
        };
        let mut cell = sorted([sign * a, sign * b]);
        if self.role() == Role::Latitude {
            cell = cell.map(|lat| lat.clamp(-90.0, 90.0));
        }
        if let Some(period) = self.period() {
            // Bounds may jump at the seam by themselves, as in (359.5, 0.5).
            let swallows = |j: usize| {
                let other = centre + self.rising(j) - self.rising(i);
                cell[0] < other && other < cell[1] && cell[1] - cell[0] > period / 2.0
            };
            let mut neighbours = [i.wrapping_sub(1), i + 1].into_iter();
            if !holds(cell) || neighbours.any(|j| j < self.len() && swallows(j)) {
                cell = sorted(cell.map(|b| b - ((b - centre) / period).round() * period));
            }
        }
        if !holds(cell) {
            let centre = self.centres()[i];
            refuse!(
                "the bounds {a} and {b} of {name} {i} make no cell around its centre, {centre}"
            );
        }
        Ok(cell)
    }

    /// Finds the cells at the end that lie a whole period after the first ones.
    fn find_repeats(&mut self) -> Result<()> {
        let (Some(period), n @ 2..) = (self.period(), self.len()) else {
            return Ok(());
        };
        let slack = |i: usize| SLACK * (self.rising(i) - self.rising(i - 1)).min(period);
        let lapped = |i: usize, twin: usize| self.rising(i) - self.rising(twin) - period;
        let distinct = (1..n).find(|&i| lapped(i, 0) >= -slack(i)).unwrap_or(n);
        let stray = |&i: &usize| i >= 2 * distinct || lapped(i, i - distinct).abs() > slack(i);
        if let Some(i) = (distinct..n).find(stray) {
            refuse!(
                "the {} axis goes more than once round its period of {period}, at point {i} ({})",
                self.role().name(),
                self.centres()[i]
            );
        }
        self.distinct = distinct;
        Ok(())
    }

    /// Gives repeated cells their twins' bounds, measures the cells and undoes the mirroring.
    pub(super) fn finish(mut self) -> Result<Self> {
        let (role, sign) = (self.role(), self.sign());
        for i in self.distinct..self.len() {
            let twin = self.twin(i);
            self.bounds[i] = self.bounds[twin].map(|b| b + self.shift(i, twin));
        }
        let measure = |&[low, high]: &[f64; 2]| role.measure(low, high);
        self.measures = self.bounds.iter().map(measure).collect();
        if let Some(i) = self
            .measures
            .iter()
            .position(|m| !(m.is_normal() && *m > 0.0))
        {
            refuse!(
                "{} cell {i} is too thin or too wide to measure",
                role.name()
            );
        }
        for measure in self.measures.iter_mut().skip(self.distinct) {
            *measure = 0.0;
        }
        for cell in &mut self.bounds {
            *cell = cell.map(|b| sign * b + 0.0);
        }
        Ok(self)
    }
}
