//! Finding the nearest valid source cell, for `fill = "nearest"`.

use super::line::{Channel, Line};
use crate::{
    grid::{Axis, COINCIDE, Grid},
    regrid::{
        transfer::Route,
        weights::axis::{Ruler, first_rank},
    },
};

/// The valid cells of one level of the source, row by row and by rising coordinate.
#[derive(Default)]
pub(in crate::regrid) struct Donors {
    /// Where each row ends.
    ends: Vec<usize>,
    /// The rank of each cell's column.
    ranks: Vec<u32>,
    /// Each cell's channels.
    values: Vec<f64>,
    channels: &'static [Channel],
    /// The source's columns and rows, by rank.
    marks: [Vec<Mark>; 2],
}

/// A coordinate, with what a distance on the sphere needs of it.
#[derive(Clone, Copy)]
struct Mark {
    at: f64,
    /// The sine and cosine of half of it.
    half: (f64, f64),
    /// Of a latitude, how much steps along x count there.
    stretch: f64,
}

impl Mark {
    fn new(at: f64, grid: &Grid) -> Self {
        let half = (at / 2.0).to_radians().sin_cos();
        let stretch = match grid.is_lonlat() {
            true if at.abs() == 90.0 => 0.0,
            true => (half.1 - half.0) * (half.1 + half.0),
            false => 1.0,
        };
        Self { at, half, stretch }
    }
}

impl Donors {
    /// Starts a level.
    pub fn clear(&mut self, grid: &Grid, channels: &'static [Channel]) {
        let [_, ny, nx] = grid.shape();
        self.channels = channels;
        for (marks, axis) in self.marks.iter_mut().zip([grid.x_axis(), grid.y_axis()]) {
            let mark = |rank| Mark::new(axis.position(axis.by_rank(rank)), grid);
            marks.clear();
            marks.extend((0..axis.distinct()).map(mark));
        }
        self.ends.clear();
        self.ranks.clear();
        self.values.clear();
        self.ranks.reserve_exact(ny * nx);
        self.values.reserve_exact(ny * nx * channels.len());
    }

    /// Adds the next row, in which the channel `valid` tells where there is data.
    pub fn push(&mut self, columns: &Axis, line: &Line, valid: Channel) {
        let valid = line.get(valid);
        for rank in 0..columns.distinct() {
            let x = columns.by_rank(rank);
            if valid[x] > 0.0 {
                self.ranks.push(rank as u32);
                self.values
                    .extend(self.channels.iter().map(|&channel| line.get(channel)[x]));
            }
        }
        self.ends.push(self.ranks.len());
    }

    /// Prepares to look around the cells of one row of the target.
    pub fn search<'s>(&'s self, route: &'s Route, row: usize) -> Search<'s> {
        let (source, target) = (&route.source, &route.target);
        let rows = Ruler::new(source.y_axis(), target.y_axis());
        let y = rows.wrapped(target.y_axis().position(row), rows.centre(0));
        Search {
            donors: self,
            route,
            columns: Ruler::new(source.x_axis(), target.x_axis()),
            above: first_rank(source.y_axis(), |rank| rows.centre(rank) >= y),
            rows,
            y: Mark::new(y, source),
        }
    }
}

/// A search around the cells of one row of the target.
pub(in crate::regrid) struct Search<'s> {
    donors: &'s Donors,
    route: &'s Route,
    columns: Ruler<'s>,
    rows: Ruler<'s>,
    y: Mark,
    /// The rank of the first source row at or above `y`.
    above: usize,
}

impl Search<'_> {
    /// What a step along one axis adds to a measure that grows with distance: its haversine on
    /// the sphere, and its square on a plane.
    fn apart(&self, a: Mark, b: Mark, ruler: &Ruler) -> f64 {
        let chord = if self.route.source.is_lonlat() {
            a.half.0 * b.half.1 - a.half.1 * b.half.0
        } else {
            let step = (a.at - b.at).abs();
            ruler.period.map_or(step, |period| step.min(period - step))
        };
        chord * chord
    }

    /// The channels of the valid source cell that is nearest to this column of the target.
    pub fn nearest(&self, column: usize) -> Option<[f64; 5]> {
        let (donors, source) = (self.donors, &self.route.source);
        if donors.ranks.is_empty() {
            return None;
        }
        let x = self.columns.wrapped(
            self.route.target.x_axis().position(column),
            self.columns.centre(0),
        );
        let ([columns, rows], x) = (&donors.marks, Mark::new(x, source));
        let right = columns.partition_point(|column| column.at < x.at);
        let count = donors.ends.len();
        let laps = usize::from(self.rows.period.is_some());
        // The distance, the index in the grid, and the index among the donors.
        let mut best = (f64::INFINITY, (usize::MAX, 0), 0);
        let mut look = |rank: usize| {
            let least = self.apart(rows[rank], self.y, &self.rows);
            if least > best.0 * (1.0 + COINCIDE) {
                return false;
            }
            let (start, end) = (
                rank.checked_sub(1).map_or(0, |r| donors.ends[r]),
                donors.ends[rank],
            );
            if start == end {
                return true;
            }
            let stretch = rows[rank].stretch * self.y.stretch;
            let next = start + donors.ranks[start..end].partition_point(|&r| (r as usize) < right);
            // A row's ends are the neighbours across the seam, and win the ties at a pole.
            for donor in [start, next.max(start + 1) - 1, next.min(end - 1), end - 1] {
                let column = donors.ranks[donor] as usize;
                let distance = least + stretch * self.apart(columns[column], x, &self.columns);
                if distance > best.0 * (1.0 + COINCIDE) {
                    continue;
                }
                let index = (
                    source.y_axis().by_rank(rank),
                    source.x_axis().by_rank(column),
                );
                if distance < best.0 * (1.0 - COINCIDE) || index < best.1 {
                    best = (distance, index, donor);
                }
            }
            true
        };
        // Outward in both directions, until a row is further off than the best cell.
        (self.above..count)
            .chain(0..self.above * laps)
            .all(&mut look);
        (0..self.above)
            .rev()
            .chain((self.above..count * laps).rev())
            .all(&mut look);

        let mut cell = [0.0; 5];
        let values = &donors.values[best.2 * donors.channels.len()..];
        donors
            .channels
            .iter()
            .zip(values)
            .for_each(|(&channel, &value)| cell[channel as usize] = value);
        if !donors.channels.contains(&Channel::Valid) {
            cell[Channel::Valid as usize] = cell[Channel::Weight as usize];
        }
        Some(cell)
    }
}
