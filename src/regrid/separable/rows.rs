//! Weighted sums of source rows, read straight from the parts.

use crate::{
    element::{Cells, DType, Element},
    error::Result,
    grid::Grid,
    regrid::{
        Direction, Piece, Sample,
        layout::{Held, Layout, Needs, Segment},
        simd::{ROWS, WeightedRows, hide},
        stages::{
            convert::Spot,
            line::{self, Channel, Line},
        },
        transfer::Pieces,
        weights::axis::Tap,
    },
};

/// The parts of a field, or of a vector pair, that a transfer reads.
pub(in crate::regrid) struct Source {
    pub own: Layout,
    vector: Option<Partner>,
    /// The length of a line.
    pub width: usize,
}

/// The other component of a vector pair.
struct Partner {
    layout: Layout,
    /// The direction of the transfer's own component.
    wanted: Direction,
    /// The sine and cosine of the longitude of each column of a line.
    longitudes: Vec<(f64, f64)>,
}

impl Source {
    pub fn new(
        grid: &Grid,
        needs: &Needs,
        own: Vec<Held>,
        vector: Option<(Direction, Vec<Held>)>,
    ) -> Self {
        let layout = |parts: Vec<Held>| {
            Layout::new(
                parts.into_iter().flat_map(|part| part.rectangles(grid)),
                needs,
            )
        };
        let longitude = |x: usize| grid.x()[x].to_radians().sin_cos();
        Self {
            own: layout(own),
            vector: vector.map(|(wanted, parts)| Partner {
                layout: layout(parts),
                wanted,
                longitudes: needs.window.columns().map(longitude).collect(),
            }),
            width: needs.window.width(),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Held> {
        let partner = self.vector.iter().flat_map(|partner| &partner.layout.held);
        self.own.held.iter().chain(partner)
    }

    /// Checks the pieces of one call, and finds out what they need.
    pub fn open<'r, 'a>(
        &'r self,
        grid: &'r Grid,
        pieces: Pieces<'r, 'a>,
    ) -> Result<Reader<'r, 'a>> {
        let Found {
            fraction,
            later,
            floats,
        } = inspect(self.parts(), pieces)?;
        let plain = floats && !later && self.vector.is_none();
        let channels = line::channels(fraction, self.vector.is_some());
        Ok(Reader {
            source: self,
            grid,
            pieces,
            channels,
            plain: plain && !fraction,
        })
    }
}

/// What the pieces of one call have.
pub(in crate::regrid) struct Found {
    pub fraction: bool,
    pub later: bool,
    /// All values are floating-point.
    floats: bool,
}

/// Checks the pieces of these parts.
pub(in crate::regrid) fn inspect<'h>(
    parts: impl Iterator<Item = &'h Held>,
    pieces: Pieces,
) -> Result<Found> {
    let mut found = Found {
        fraction: false,
        later: false,
        floats: true,
    };
    for held in parts {
        let piece = pieces(held.number);
        held.check(&piece)?;
        found.fraction |= piece.sample.fraction.is_some();
        found.fraction |= piece
            .later
            .is_some_and(|(later, _)| later.fraction.is_some());
        found.later |= piece.later.is_some();
        found.floats &= piece.sample.values.dtype.is_float();
    }
    Ok(found)
}

/// The lines in which a [`Reader`] works.
#[derive(Default)]
pub(in crate::regrid) struct RowScratch {
    /// A row between levels.
    mixed: Line,
    /// A row on one level.
    pub row: Line,
    pub partner: Line,
    pub later: Line,
    /// The last sum had gaps, so the next one probably has.
    gaps: bool,
}

impl RowScratch {
    pub fn resize(&mut self, width: usize) {
        for line in [
            &mut self.mixed,
            &mut self.row,
            &mut self.partner,
            &mut self.later,
        ] {
            line.resize(width);
        }
    }
}

/// A [`Source`] with the data of one call.
pub(in crate::regrid) struct Reader<'r, 'a> {
    pub source: &'r Source,
    pub grid: &'r Grid,
    pieces: Pieces<'r, 'a>,
    pub channels: &'static [Channel],
    /// Every piece is floating-point values alone.
    plain: bool,
}

/// The same columns of up to [`ROWS`] rows of one part.
struct Strip<'s> {
    level: usize,
    rows: &'s [Tap],
    segment: &'s Segment,
    held: &'s Held,
    /// Where the part's data has the first of the rows.
    offset: usize,
    values: Cells<'s>,
}

impl<'s> Strip<'s> {
    fn terms<T: Element>(&self) -> WeightedRows<'s, T> {
        let (values, stride) = (self.values.typed(), self.held.tile.x().len());
        let first = self.rows[0].index;
        WeightedRows::new(self.rows, |y| {
            &values[self.offset + y * stride - first * stride..][..self.segment.places.len()]
        })
    }

    /// The masks of the rows, if any of their cells is closed.
    fn masks<'g>(&self, grid: &'g Grid) -> Option<[&'g [bool]; ROWS]> {
        let mut masks = [&[][..]; ROWS];
        for (mask, row) in masks.iter_mut().zip(self.rows) {
            *mask = &grid.mask_row(self.level, row.index)?[self.segment.x..]
                [..self.segment.places.len()];
        }
        masks
            .iter()
            .any(|mask| bytemuck::cast_slice::<bool, u8>(mask).contains(&0))
            .then_some(masks)
    }

    /// Adds the rows as if they had no gaps. False if they may have.
    fn add<T: Element>(&self, grid: &Grid, line: &mut Line, fresh: bool) -> bool {
        let terms = self.terms::<T>();
        self.masks(grid).is_none()
            && terms.add(
                &mut line.get_mut(Channel::Value)[self.segment.places.clone()],
                fresh,
            )
            && !self
                .held
                .missing
                .is_some_and(|sentinel| terms.hold(T::cast_f64(sentinel)))
    }

    fn add_valid<T: Element>(&self, grid: &Grid, line: &mut Line) {
        let sentinel = T::cast_f64(self.held.missing.unwrap_or(f64::NAN));
        let [sum, total, ..] = line
            .strips()
            .map(|strip| &mut strip[self.segment.places.clone()]);
        self.terms()
            .add_valid(self.masks(grid), sentinel, sum, total);
    }
}

impl Reader<'_, '_> {
    pub fn has_fraction(&self) -> bool {
        self.channels.contains(&Channel::Valid)
    }

    /// The channel that tells where there is data.
    pub fn valid(&self) -> Channel {
        if self.has_fraction() {
            Channel::Valid
        } else {
            Channel::Weight
        }
    }

    /// The channels that a line has.
    pub fn written(&self, full: bool) -> &'static [Channel] {
        if full {
            &[Channel::Value]
        } else {
            self.channels
        }
    }

    /// The level, if rows mixed from these are just floating-point values in the parts.
    pub fn plain_level(&self, levels: &[Tap]) -> Option<usize> {
        match levels {
            [level] if self.plain => Some(level.index),
            _ => None,
        }
    }

    pub fn values(&self, held: &Held) -> Cells<'_> {
        (self.pieces)(held.number).sample.values
    }

    /// Makes `line` the weighted sum of these rows, each mixed from these levels.
    ///
    /// There are three ways, from the fastest to the most general, and they give the same bits.
    pub fn sum(
        &self,
        levels: &[Tap],
        rows: &[Tap],
        line: &mut Line,
        scratch_rows: &mut RowScratch,
    ) {
        let ny = self.grid.y().len();
        let direct = !rows.is_empty() && rows.iter().all(|row| row.index < ny);
        let Some(level) = self.plain_level(levels).filter(|_| direct) else {
            return self.sum_decoded(levels, rows, line, scratch_rows);
        };
        line.full = !scratch_rows.gaps
            && self.each_strip(level, rows, true, |strip, fresh| match strip.values.dtype {
                DType::F32 => strip.add::<f32>(self.grid, line, fresh),
                _ => strip.add::<f64>(self.grid, line, fresh),
            });
        if !line.full {
            line.clear(self.channels);
            self.each_strip(level, rows, false, |strip, _| {
                match strip.values.dtype {
                    DType::F32 => strip.add_valid::<f32>(self.grid, line),
                    _ => strip.add_valid::<f64>(self.grid, line),
                }
                true
            });
            scratch_rows.gaps = line.get(Channel::Weight).iter().any(|&weight| weight < 1.0);
        }
    }

    /// Visits the strips of these rows in order, saying whether they are the first for their
    /// columns. Stops with false if a visit does, or at a row with holes if they must be `whole`.
    fn each_strip(
        &self,
        level: usize,
        rows: &[Tap],
        whole: bool,
        mut visit: impl FnMut(&Strip, bool) -> bool,
    ) -> bool {
        let (layout, mut rest) = (&self.source.own, rows);
        while let Some(first) = rest.first() {
            let (band, fresh) = (layout.rows_like(first.index), rest.len() == rows.len());
            let count = rest
                .iter()
                .take(ROWS)
                .take_while(|row| band.contains(&row.index))
                .count();
            let (rows, mut columns) = (&rest[..count], 0);
            for (segment, held, offset) in layout.row(level, first.index) {
                columns += segment.places.len();
                let values = self.values(held);
                if !visit(
                    &Strip {
                        level,
                        rows,
                        segment,
                        held,
                        offset,
                        values,
                    },
                    fresh,
                ) {
                    return false;
                }
            }
            if whole && columns < self.source.width {
                return false;
            }
            rest = &rest[count..];
        }
        true
    }

    fn sum_decoded(
        &self,
        levels: &[Tap],
        rows: &[Tap],
        line: &mut Line,
        scratch_rows: &mut RowScratch,
    ) {
        line.clear(self.channels);
        for row in rows {
            if let [level] = levels {
                self.decode(level.index, row.index, scratch_rows);
                line.add(row.weight, &scratch_rows.row, self.channels);
                continue;
            }
            scratch_rows.mixed.clear(self.channels);
            for level in levels {
                self.decode(level.index, row.index, scratch_rows);
                scratch_rows
                    .mixed
                    .add(level.weight, &scratch_rows.row, self.channels);
            }
            line.add(row.weight, &scratch_rows.mixed, self.channels);
        }
    }

    /// Puts the channels of one row, or of a pole, into `scratch_rows.row`.
    fn decode(&self, level: usize, index: usize, scratch_rows: &mut RowScratch) {
        let y = row_of(self.grid, index);
        self.decode_field(
            &self.source.own,
            level,
            y,
            &mut scratch_rows.row,
            &mut scratch_rows.later,
        );
        if let Some(partner) = &self.source.vector {
            self.decode_field(
                &partner.layout,
                level,
                y,
                &mut scratch_rows.partner,
                &mut scratch_rows.later,
            );
            partner.to_cartesian(
                self.grid.y()[y],
                &mut scratch_rows.row,
                &scratch_rows.partner,
            );
        }
        if y != index {
            // A pole is the mean of the valid cells of the row next to it.
            let widths = self.grid.x_axis().measures();
            let total = |row: &[f64]| {
                row.iter()
                    .zip(widths)
                    .filter(|(_, w)| **w > 0.0)
                    .map(|(v, w)| v * w)
                    .sum::<f64>()
            };
            let valid = total(scratch_rows.row.get(Channel::Valid));
            for &channel in self.channels {
                let row = scratch_rows.row.get_mut(channel);
                row.fill(if valid > 0.0 { total(row) / valid } else { 0.0 });
            }
        }
    }

    /// Puts the value, weight and validity of one row of one field into `line`.
    fn decode_field(
        &self,
        layout: &Layout,
        level: usize,
        y: usize,
        line: &mut Line,
        later: &mut Line,
    ) {
        let [values, weights, ..] = line.strips();
        values.fill(f64::NAN);
        for (segment, held, offset) in layout.row(level, y) {
            let (piece, places) = ((self.pieces)(held.number), &segment.places);
            let (values, weights) = (&mut values[places.clone()], &mut weights[places.clone()]);
            read(
                piece,
                Spot::From(offset),
                held.missing,
                [&mut *values, weights],
                later,
            );
            if let Some(mask) = self.grid.mask_row(level, y) {
                hide(values, &mask[segment.x..], f64::NAN);
            }
        }
        mark_gaps(line);
    }
}

/// Reads a piece's values times their fractions, and the fractions, both interpolated in time.
pub(in crate::regrid) fn read(
    piece: Piece,
    spot: Spot,
    sentinel: Option<f64>,
    [values, weights]: [&mut [f64]; 2],
    later: &mut Line,
) {
    weigh(piece.sample, spot, sentinel, values, weights);
    if let Some((sample, share)) = piece.later {
        let [next_values, next_weights, ..] = later.strips().map(|s| &mut s[..values.len()]);
        weigh(sample, spot, sentinel, next_values, next_weights);
        for (now, next) in [(values, next_values), (weights, next_weights)] {
            for (now, next) in now.iter_mut().zip(next) {
                *now = (1.0 - share) * *now + share * *next;
            }
        }
    }
}

/// Makes the channels of a line in which NaN marks the gaps.
pub(in crate::regrid) fn mark_gaps(line: &mut Line) {
    let [values, weights, valid, ..] = line.strips();
    for ((value, weight), valid) in values.iter_mut().zip(weights).zip(valid) {
        (*value, *weight, *valid) = if value.is_nan() {
            (0.0, 0.0, 0.0)
        } else {
            (*value, *weight, 1.0)
        };
    }
}

/// The row that a tap reads: its own, or the one next to the pole that it stands for.
pub(in crate::regrid) fn row_of(grid: &Grid, index: usize) -> usize {
    let rows = grid.y_axis();
    match index.checked_sub(rows.len()) {
        None => index,
        Some(pole) => rows.by_rank(pole * (rows.len() - 1)),
    }
}

/// Reads value times fraction, which is NaN for a missing cell, and the fraction.
fn weigh(
    sample: Sample,
    spot: Spot,
    sentinel: Option<f64>,
    values: &mut [f64],
    weights: &mut [f64],
) {
    spot.widen(sample.values, sentinel, values);
    let Some(fraction) = sample.fraction else {
        return weights.fill(1.0);
    };
    spot.widen(Cells::new(fraction), None, weights);
    for (value, &fraction) in values.iter_mut().zip(&*weights) {
        *value = if fraction == 0.0 {
            0.0
        } else {
            *value * fraction
        };
    }
}

impl Partner {
    fn to_cartesian(&self, latitude: f64, own: &mut Line, other: &Line) {
        let (sin_lat, cos_lat) = latitude.to_radians().sin_cos();
        to_cartesian(self.wanted, own, other, |i, east, north| {
            let (sin_lon, cos_lon) = self.longitudes[i];
            [
                -east * sin_lon - north * sin_lat * cos_lon,
                east * cos_lon - north * sin_lat * sin_lon,
                north * cos_lat,
            ]
        });
    }
}

/// Turns a row of the wanted component into Cartesian ones, which `turn` makes of the two in a
/// cell. The pair has the wanted one's fraction, and is missing where either is.
pub(in crate::regrid) fn to_cartesian(
    wanted: Direction,
    own: &mut Line,
    other: &Line,
    turn: impl Fn(usize, f64, f64) -> [f64; 3],
) {
    let [x, weight, valid, y, z, _] = own.strips();
    let [values, weights, valids] =
        [Channel::Value, Channel::Weight, Channel::Valid].map(|c| other.get(c));
    for i in 0..x.len() {
        if valids[i] == 0.0 || valid[i] == 0.0 {
            (x[i], y[i], z[i], weight[i], valid[i]) = (0.0, 0.0, 0.0, 0.0, 0.0);
            continue;
        }
        let other = if weights[i] == 0.0 {
            0.0
        } else {
            values[i] * (weight[i] / weights[i])
        };
        let (east, north) = match wanted {
            Direction::East => (x[i], other),
            Direction::North => (other, x[i]),
        };
        [x[i], y[i], z[i]] = turn(i, east, north);
    }
}
