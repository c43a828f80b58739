//! The two passes, along x and along y, that make target rows from source rows.

use std::{cell::Cell, ops::Range};

use super::{
    blocks::LANES,
    pass_x::PassX,
    pass_y::{self, Columns, Sums},
    prefetch::Prefetcher,
    rows::{Reader, RowScratch},
};
use crate::{
    error::Result,
    regrid::{
        Direction,
        layout::Window,
        simd::{ROWS, WeightedRows},
        stages::{
            fill::Donors,
            finish::Sheet,
            line::{Channel, Line},
            writer::Writer,
        },
        transfer::Route,
        weights::axis::{Tap, Weights},
    },
};

type Group = [Line; LANES];

/// The memory in which one thread works. All transfers share it, so an idle one holds none.
#[derive(Default)]
pub(in crate::regrid) struct Scratch {
    pub scratch_rows: RowScratch,
    pub line: Line,
    columns: Columns,
    /// Rows after the pass along x, and which group of rows each holds.
    crossed: Vec<(Option<usize>, Group)>,
    /// The weights of a full line.
    ones: Vec<f64>,
}

impl Scratch {
    /// Lends this thread's scratch, ready for source rows of this width.
    pub fn with<R>(width: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        let mut scratch = SCRATCH.take().unwrap_or_default();
        scratch.scratch_rows.resize(width);
        scratch.line.resize(width);
        let result = work(&mut scratch);
        SCRATCH.set(Some(scratch));
        result
    }
}

/// The horizontal weights of a rectangle of target cells.
pub(in crate::regrid) struct Stencil {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
    x: PassX,
    /// The share of each column that the source covers.
    pub x_cover: Vec<f64>,
    /// Its taps are rows of the source or, if x goes first, places in `crossing`.
    pub y: Weights,
    /// The source rows in the order of their pass along x, if that goes first.
    crossing: Option<Vec<Tap>>,
    /// How many groups of crossed rows are needed at once.
    groups: usize,
    /// The source covers every column wholly.
    pub covered: bool,
}

impl Stencil {
    pub fn new(
        [columns, rows]: [Range<usize>; 2],
        [mut x, mut y]: [Weights; 2],
        window: &Window,
        x_first: bool,
    ) -> Self {
        x.taps
            .iter_mut()
            .for_each(|tap| tap.index = window.place(tap.index));
        x.sort();
        let (crossing, groups) = x_first.then(|| queue(&mut y)).unzip();
        let covered = x.cover.iter().all(|&cover| cover == 1.0);
        Self {
            columns,
            rows,
            x: PassX::new(&x, window.width()),
            x_cover: x.cover,
            y,
            crossing,
            groups: groups.unwrap_or(1),
            covered,
        }
    }

    /// Hands these of the stencil's rows, mixed from `levels`, to the writer.
    pub fn run(
        &self,
        reader: &Reader,
        levels: &[Tap],
        rows: Range<usize>,
        writer: &mut Writer,
    ) -> Result<()> {
        let (wide, narrow) = (reader.source.width, self.columns.len());
        Scratch::with(wide, |scratch| {
            if scratch.crossed.len() < self.groups {
                scratch.crossed.resize_with(self.groups, Default::default);
            }
            for (held, group) in &mut scratch.crossed[..self.groups] {
                *held = None;
                group.iter_mut().for_each(|line| line.resize(narrow));
            }
            scratch.line.resize(narrow);
            scratch.columns.resize(wide, reader.channels);
            scratch.ones.resize(scratch.ones.len().max(narrow), 1.0);
            match self.crossing {
                Some(_) => self.x_then_y(reader, levels, rows, scratch, writer),
                None => self.y_then_x(reader, levels, rows, scratch, writer),
            }
        })
    }

    /// The sums that the first pass makes, from the `first` on and before the `end`.
    fn sums(&self, first: usize, end: usize) -> (Sums<'_>, usize) {
        let sums = std::array::from_fn(|lane| {
            let at = (first + lane).min(end - 1);
            match &self.crossing {
                Some(crossing) => &crossing[at..=at],
                None => self.y.of(at),
            }
        });
        (sums, LANES.min(end - first))
    }

    /// What to fetch while the sums from `first` on are made: the source's rows for the next sums,
    /// and so many of the target's from `j` on.
    fn ahead(
        &self,
        reader: &Reader,
        levels: &[Tap],
        first: usize,
        (writer, j, count): (&Writer, usize, usize),
    ) -> Prefetcher {
        let end = self.crossing.as_ref().map_or(self.y.len(), Vec::len);
        let source = reader.plain_level(levels).and_then(|level| {
            let (level, next) = match first + LANES {
                next if next < end => (level, next),
                _ => (level + 1, 0),
            };
            pass_y::span(reader, level, self.sums(next, end).0)
        });
        let spans = [source, writer.span(j, count)].map(Option::unwrap_or_default);
        Prefetcher::new(spans, (reader.source.width + self.columns.len()) / LANES)
    }

    fn y_then_x(
        &self,
        reader: &Reader,
        levels: &[Tap],
        rows: Range<usize>,
        scratch: &mut Scratch,
        writer: &mut Writer,
    ) -> Result<()> {
        let Scratch {
            scratch_rows,
            columns,
            crossed,
            ..
        } = scratch;
        for first in rows.clone().step_by(LANES) {
            let group = first..rows.end.min(first + LANES);
            let ahead = &mut self.ahead(reader, levels, first, (writer, group.end, LANES));
            columns.sum(
                reader,
                levels,
                self.sums(first, rows.end),
                scratch_rows,
                ahead,
            );
            if columns.full
                && writer.write_columns(
                    group.clone(),
                    (&self.x, columns.get(Channel::Value)),
                    ahead,
                )
            {
                continue;
            }
            self.cross(reader, columns, &mut crossed[0].1, ahead);
            for (j, line) in group.zip(&mut crossed[0].1) {
                writer.write(j, line)?;
            }
        }
        Ok(())
    }

    fn x_then_y(
        &self,
        reader: &Reader,
        levels: &[Tap],
        rows: Range<usize>,
        scratch: &mut Scratch,
        writer: &mut Writer,
    ) -> Result<()> {
        let Scratch {
            scratch_rows,
            line: result,
            columns,
            crossed,
            ones,
        } = scratch;
        let end = self.crossing.as_ref().map_or(0, Vec::len);
        // The number of groups is a power of two.
        let seat = |group: usize| group & (self.groups - 1);
        for j in rows {
            let taps = self.y.of(j);
            for group in taps.iter().map(|tap| tap.index / LANES) {
                let (held, lines) = &mut crossed[seat(group)];
                if held.replace(group) != Some(group) {
                    let made = (
                        writer as &Writer,
                        j,
                        (LANES * self.y.len() / end).min(2 * LANES),
                    );
                    let ahead = &mut self.ahead(reader, levels, group * LANES, made);
                    columns.sum(
                        reader,
                        levels,
                        self.sums(group * LANES, end),
                        scratch_rows,
                        ahead,
                    );
                    self.cross(reader, columns, lines, ahead);
                }
            }
            let line = |index: usize| &crossed[seat(index / LANES)].1[index % LANES];
            let terms =
                |taps, channel| WeightedRows::new(taps, |index| row(line(index), channel, ones));
            result.full = !taps.is_empty() && taps.iter().all(|tap| line(tap.index).full);
            if (1..=ROWS).contains(&taps.len()) {
                let weights = (!result.full).then(|| terms(taps, Channel::Weight));
                if writer.write_terms(j, &terms(taps, Channel::Value), weights.as_ref()) {
                    continue;
                }
            }
            if taps.is_empty() {
                result.clear(reader.channels);
            }
            for &channel in reader.written(result.full) {
                for (turn, taps) in taps.chunks(ROWS).enumerate() {
                    terms(taps, channel).add(result.get_mut(channel), turn == 0);
                }
            }
            writer.write(j, result)?;
        }
        Ok(())
    }

    /// The pass along x, into lines.
    fn cross(
        &self,
        reader: &Reader,
        columns: &mut Columns,
        lines: &mut Group,
        ahead: &mut Prefetcher,
    ) {
        for &channel in reader.written(columns.full) {
            let rows = lines.each_mut().map(|line| line.get_mut(channel));
            self.x.blend(columns.get(channel), rows, ahead);
        }
        lines.iter_mut().for_each(|line| line.full = columns.full);
    }
}

/// The component of a vector that is wanted.
pub(in crate::regrid) struct Projection {
    pub wanted: Direction,
    /// The sine and cosine of the longitude of each of the tile's columns.
    pub longitudes: Vec<(f64, f64)>,
}

impl Sheet for Stencil {
    type Projection = Projection;
    type Donors = Donors;

    fn place(&self, route: &Route, k: usize, j: usize) -> usize {
        route.place(k, j)
    }

    fn cover(&self, j: usize) -> (&[f64], f64) {
        (&self.x_cover, self.y.cover[j])
    }

    fn is_covered(&self, _: usize) -> bool {
        self.covered
    }

    fn mask<'s>(&'s self, route: &'s Route, k: usize, j: usize) -> Option<&'s [bool]> {
        let mask = route
            .target
            .mask_row(route.tile.level(k), self.rows.start + j)?;
        Some(&mask[self.columns.clone()])
    }

    fn area(&self, route: &Route, j: usize) -> impl Fn(usize) -> f64 {
        let scale = route.target.row_scale(self.rows.start + j);
        let widths = &route.target.x_axis().measures()[self.columns.clone()];
        move |i| scale * widths[i]
    }

    fn project(
        &self,
        projection: &Projection,
        route: &Route,
        j: usize,
    ) -> impl Fn(usize, [f64; 3]) -> f64 {
        let (sin_lat, cos_lat) = route.target.y()[self.rows.start + j].to_radians().sin_cos();
        move |i, [x, y, z]| {
            let (sin_lon, cos_lon) = projection.longitudes[i];
            match projection.wanted {
                Direction::East => y * cos_lon - x * sin_lon,
                Direction::North => z * cos_lat - (x * cos_lon + y * sin_lon) * sin_lat,
            }
        }
    }

    fn donor<'s>(
        &'s self,
        donors: &'s Donors,
        route: &'s Route,
        j: usize,
    ) -> impl Fn(usize) -> Option<[f64; 5]> {
        let search = donors.search(route, self.rows.start + j);
        move |i| search.nearest(self.columns.start + i)
    }
}

/// A channel of a line, also the one that a full line leaves out.
fn row<'l>(line: &'l Line, channel: Channel, ones: &'l [f64]) -> &'l [f64] {
    if line.full && channel != Channel::Value {
        ones
    } else {
        line.get(channel)
    }
}

/// Lists source rows in the order of their use, and points the taps into that list. A row that is
/// used again after a break, as across a seam, is listed again. Also gives the number of groups
/// of the list that hold all the taps of any one target.
fn queue(y: &mut Weights) -> (Vec<Tap>, usize) {
    let (mut list, mut groups, mut start, mut recent) = (Vec::new(), 1, 0, 0);
    for &end in &y.ends {
        let taps = &mut y.taps[start..end];
        for tap in &mut *taps {
            let listed = (recent..list.len()).find(|&at| list[at] == tap.index);
            tap.index = listed.unwrap_or_else(|| {
                list.push(tap.index);
                list.len() - 1
            });
        }
        recent = taps.iter().map(|tap| tap.index).min().unwrap_or(list.len());
        groups = groups.max(list.len().div_ceil(LANES) - recent / LANES);
        start = end;
    }
    let whole = |index| Tap { index, weight: 1.0 };
    (
        list.into_iter().map(whole).collect(),
        groups.next_power_of_two(),
    )
}
