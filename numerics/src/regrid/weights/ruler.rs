//! Looking up places and spans along an axis, also across its seam.

use crate::grid::{Axis, COINCIDE, adjacency::is_outside};

/// The first rank for which `reached` holds, or the number of distinct cells.
pub(in crate::regrid) fn first_rank(axis: &Axis, reached: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, axis.distinct());
    while low < high {
        let middle = (low + high) / 2;
        (low, high) = if reached(middle) {
            (low, middle)
        } else {
            (middle + 1, high)
        };
    }
    low
}

/// A source axis, on which to look up a target's coordinates.
pub(in crate::regrid) struct Ruler<'a> {
    pub axis: &'a Axis,
    pub period: Option<f64>,
    /// The lowest and the highest edge.
    extent: [f64; 2],
}

impl<'a> Ruler<'a> {
    pub fn new(axis: &'a Axis, target: &Axis) -> Self {
        let last = axis.by_rank(axis.distinct() - 1);
        let extent = [axis.span(axis.by_rank(0))[0], axis.span(last)[1]];
        let fits = |period: &f64| extent[1] - extent[0] <= period * (1.0 + COINCIDE);
        let period = axis.period().or(target.period().filter(fits));
        Self {
            axis,
            period,
            extent,
        }
    }

    pub fn centre(&self, rank: usize) -> f64 {
        self.axis.position(self.axis.by_rank(rank))
    }

    fn span(&self, rank: usize) -> [f64; 2] {
        self.axis.span(self.axis.by_rank(rank))
    }

    /// The same place as `at`, within one period from `start`.
    pub fn wrapped(&self, at: f64, start: f64) -> f64 {
        self.period
            .map_or(at, |period| at - ((at - start) / period).floor() * period)
    }

    /// Visits each cell that overlaps a span: its index, the overlap, and the width up to which
    /// an overlap is only rounding.
    pub fn overlaps(&self, [low, high]: [f64; 2], mut visit: impl FnMut(usize, [f64; 2], f64)) {
        let rounding = 4.0 * f64::EPSILON * low.abs().max(high.abs());
        let period = self.period.unwrap_or(0.0);
        let lap = |at: f64| {
            self.period
                .map_or(0.0, |p| ((at - self.extent[0]) / p).floor())
        };
        let laps = (lap(high) - lap(low)) as usize;
        for shift in (0..=laps).map(|k| (lap(low) + k as f64) * period) {
            let (low, high) = (low - shift, high - shift);
            for rank in first_rank(self.axis, |rank| self.span(rank)[1] > low)..self.axis.distinct()
            {
                let [from, to] = self.span(rank);
                if from >= high {
                    break;
                }
                let sliver = (COINCIDE * (to - from).min(high - low)).max(rounding);
                visit(
                    self.axis.by_rank(rank),
                    [from.max(low), to.min(high)],
                    sliver,
                );
            }
        }
    }

    /// The centres on both sides of `at` and their shares, of which one may be zero. Past the last
    /// centre, the last cell holds up to its edge; past that there is nothing.
    pub fn around(&self, at: f64, poles: bool) -> Option<[(usize, f64); 2]> {
        let (axis, last) = (self.axis, self.axis.distinct() - 1);
        let slack = |rank| COINCIDE * (self.span(rank)[1] - self.span(rank)[0]);
        let (start, end) = (self.extent[0] - slack(0), self.extent[1] + slack(last));
        let at = self.wrapped(at, start);
        if !(start..=end).contains(&at) && !axis.is_closed() {
            return None;
        }
        let cell = |rank| (axis.by_rank(rank), self.centre(rank));
        let lapped = |rank, laps: f64| {
            (
                cell(rank).0,
                cell(rank).1 + laps * self.period.unwrap_or(0.0),
            )
        };
        let ((low, from), (high, to)) = match first_rank(axis, |rank| self.centre(rank) > at) {
            0 if axis.is_closed() => (lapped(last, -1.0), cell(0)),
            0 if poles && self.extent[0] == -90.0 => ((axis.len(), -90.0), cell(0)),
            0 => (cell(0), cell(0)),
            next if next <= last && is_outside(axis, next) => {
                let holds = |&rank: &usize| (self.span(rank)[0]..=self.span(rank)[1]).contains(&at);
                let rank = [next - 1, next].into_iter().find(holds)?;
                (cell(rank), cell(rank))
            }
            next if next <= last => (cell(next - 1), cell(next)),
            _ if axis.is_closed() => (cell(last), lapped(0, 1.0)),
            _ if poles && self.extent[1] == 90.0 => (cell(last), (axis.len() + 1, 90.0)),
            _ => (cell(last), cell(last)),
        };
        let share = match (at - from) / (to - from) {
            share if to <= from || share <= COINCIDE => 0.0,
            share if share >= 1.0 - COINCIDE => 1.0,
            share => share,
        };
        Some([(low, 1.0 - share), (high, share)])
    }

    pub fn nearest(&self, at: f64) -> Option<(usize, f64)> {
        let [(low, _), (high, share)] = self.around(at, false)?;
        let tie = (share - 0.5).abs() <= COINCIDE;
        let nearer = if share < 0.5 { low } else { high };
        Some((if tie { low.min(high) } else { nearer }, 1.0))
    }
}
