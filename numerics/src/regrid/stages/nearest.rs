//! Finding the nearest of some source cells. Of equally near ones, that with the lowest index wins.

use crate::{
    grid::{Axis, COINCIDE, Grid},
    regrid::{
        route::Route,
        tiles::bits,
        weights::{
            links::{Centres, centre},
            ruler::{Ruler, first_rank},
        },
    },
};

pub(super) enum Nearest {
    Rectilinear(CellsByRow),
    Mesh(Centres),
}

impl Nearest {
    /// Among this set of the cells of a level.
    pub fn new(grid: &Grid, cells: &[u8]) -> Self {
        if grid.mesh().is_some() {
            let distinct = bits::members(cells).filter(|&cell| grid.twin(cell) == cell);
            return Self::Mesh(Centres::new(grid, distinct));
        }
        let (columns, rows) = (grid.x_axis(), grid.y_axis());
        let (mut starts, mut ranks) = (vec![0], Vec::new());
        for first in (0..rows.distinct()).map(|rank| rows.by_rank(rank) * columns.len()) {
            let is_candidate = |&rank: &usize| bits::has(cells, first + columns.by_rank(rank));
            ranks.extend(
                (0..columns.distinct())
                    .filter(is_candidate)
                    .map(|rank| rank as u32),
            );
            starts.push(ranks.len());
        }
        let coordinates = |axis: &Axis| {
            let coordinate = |rank| AxisPosition::new(axis.position(axis.by_rank(rank)), grid);
            (0..axis.distinct()).map(coordinate).collect()
        };
        Self::Rectilinear(CellsByRow {
            starts,
            ranks,
            coordinates: [columns, rows].map(coordinates),
        })
    }

    /// The source cell that is nearest to a cell of the target.
    pub fn find(&self, route: &Route, cell: usize) -> Option<usize> {
        match self {
            Self::Rectilinear(rows) => rows.find(route, cell),
            Self::Mesh(centres) => centres.nearest(centre(&route.target, cell)),
        }
    }
}

/// Cells of a rectilinear grid, row by row. A *rank* counts along an axis by rising coordinate.
pub(super) struct CellsByRow {
    /// Where each row starts among `ranks`, and the last ends.
    starts: Vec<usize>,
    /// The rank of each cell's column.
    ranks: Vec<u32>,
    /// Of the columns and of the rows, by rank.
    coordinates: [Vec<AxisPosition>; 2],
}

/// A coordinate, with what a distance on the sphere needs of it.
#[derive(Clone, Copy)]
struct AxisPosition {
    at: f64,
    /// The sine and cosine of half of it.
    half: (f64, f64),
    /// Of a latitude, how much steps along x count there.
    stretch: f64,
}

impl AxisPosition {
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

impl CellsByRow {
    fn find(&self, Route { source, target, .. }: &Route, cell: usize) -> Option<usize> {
        if self.ranks.is_empty() {
            return None;
        }
        // A plane may take its period from the target.
        let other = if source.is_spherical() {
            source
        } else {
            target
        };
        let along_x = Ruler::new(source.x_axis(), other.x_axis());
        let along_y = Ruler::new(source.y_axis(), other.y_axis());
        let [x, y] = target.centre(cell);
        let [x, y] = [(x, &along_x), (y, &along_y)]
            .map(|(at, ruler)| AxisPosition::new(ruler.wrapped(at, ruler.centre(0)), source));
        // What a step along one axis adds to a measure that grows with distance: its haversine on
        // the sphere, and its square on a plane.
        let is_lonlat = source.is_lonlat();
        let apart = |a: AxisPosition, b: AxisPosition, ruler: &Ruler| {
            let step = (a.at - b.at).abs();
            let chord = match is_lonlat {
                true => a.half.0 * b.half.1 - a.half.1 * b.half.0,
                false => ruler.period.map_or(step, |period| step.min(period - step)),
            };
            chord * chord
        };
        let [columns, rows] = &self.coordinates;
        let right = columns.partition_point(|column| column.at < x.at);
        let above = first_rank(source.y_axis(), |rank| rows[rank].at >= y.at);
        let (mut least_distance, mut best) = (f64::INFINITY, usize::MAX);
        let mut look = |rank: usize| {
            let to_row = apart(rows[rank], y, &along_y);
            if to_row > least_distance * (1.0 + COINCIDE) {
                return false;
            }
            let row = &self.ranks[self.starts[rank]..self.starts[rank + 1]];
            let Some(last) = row.len().checked_sub(1) else {
                return true;
            };
            let next = row.partition_point(|&column| (column as usize) < right);
            // A row's ends are the neighbours across the seam, and win the ties at a pole.
            for column in [0, next.max(1) - 1, next.min(last), last].map(|i| row[i] as usize) {
                let distance =
                    to_row + rows[rank].stretch * y.stretch * apart(columns[column], x, &along_x);
                if distance > least_distance * (1.0 + COINCIDE) {
                    continue;
                }
                let cell = source.y_axis().by_rank(rank) * source.x_axis().len()
                    + source.x_axis().by_rank(column);
                if distance < least_distance * (1.0 - COINCIDE) || cell < best {
                    (least_distance, best) = (distance, cell);
                }
            }
            true
        };
        // Outward in both directions, until a row is further off than the best cell.
        let (count, laps) = (rows.len(), usize::from(along_y.period.is_some()));
        (above..count).chain(0..above * laps).all(&mut look);
        (0..above)
            .rev()
            .chain((above..count * laps).rev())
            .all(&mut look);
        Some(best)
    }
}
