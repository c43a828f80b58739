//! The pass along y, from rows to columns of [`LANES`] sums.
//!
//! Plain floating-point rows of one band are summed straight from the parts. Any others come as
//! lines. The bits are the same.

use fearless_simd::{dispatch, f64x8, prelude::*};

use super::{
    blocks::{self, Column, LANES, Step, each_lane},
    pass_x::SPARE,
    pass_y_loop::{Stretch, Weights},
    prefetch::{self, Prefetcher, Span},
    rows::{Reader, RowScratch},
};
use crate::{
    element::DType,
    regrid::{
        stages::line::{Buffer, Channel, Line},
        weights::axis::Tap,
    },
};

/// The taps of each lane's sum. Lanes that are not needed repeat the last that is.
pub(in crate::regrid) type Sums<'t> = [&'t [Tap]; LANES];

/// The result of the pass, and the memory that it works in.
#[derive(Default)]
pub(in crate::regrid) struct Columns {
    channels: [Buffer; 5],
    width: usize,
    /// There are no gaps and no huge values, and only `Value` is written.
    pub full: bool,
    steps: [Vec<Step>; 2],
    lines: [Line; LANES],
}

impl Columns {
    pub fn resize(&mut self, width: usize, channels: &[Channel]) {
        self.width = width;
        for &channel in channels {
            self.channels[channel as usize].reserve(LANES * (width + LANES));
        }
    }

    /// With the [`SPARE`] column.
    pub fn get(&mut self, channel: Channel) -> &[Column] {
        let columns = &mut of(&mut self.channels[channel as usize])[..=self.width];
        columns[self.width] = SPARE;
        columns
    }

    /// Makes `count` sums of rows, each mixed from these levels.
    pub fn sum(
        &mut self,
        reader: &Reader,
        levels: &[Tap],
        (sums, count): (Sums, usize),
        scratch_rows: &mut RowScratch,
        ahead: &mut Prefetcher,
    ) {
        if let Some(level) = reader.plain_level(levels)
            && self.sum_parts(reader, level, sums, ahead)
        {
            return;
        }
        let lines = &mut self.lines[..count];
        for (taps, line) in sums.iter().zip(&mut *lines) {
            line.resize(self.width);
            reader.sum(levels, taps, line, scratch_rows);
        }
        self.full = lines.iter().all(|line| line.full);
        for line in lines.iter_mut().filter(|line| line.full && !self.full) {
            line.get_mut(Channel::Weight).fill(1.0);
        }
        for &channel in reader.written(self.full) {
            let rows = std::array::from_fn(|i| lines[i.min(count - 1)].padded(channel));
            let columns = of(&mut self.channels[channel as usize]);
            dispatch!(blocks::level(), simd => turn_rows(simd, rows, columns, ahead));
        }
    }

    /// False if these sums take lines.
    fn sum_parts(
        &mut self,
        reader: &Reader,
        level: usize,
        sums: Sums,
        ahead: &mut Prefetcher,
    ) -> bool {
        let Some([low, high]) = band_rows(reader, sums) else {
            return false;
        };
        let segments = || reader.source.own.row(level, low);
        let widths = segments().map(|(segment, ..)| segment.places.len());
        if widths.filter(|&width| width >= LANES).sum::<usize>() < self.width {
            return false;
        }
        let nx = reader.grid.shape()[2];
        let mask = reader.grid.mask_level(level);
        let mask = mask.map(|mask| &mask[low * nx..(high + 1) * nx]);
        let mask = mask.filter(|mask| bytemuck::cast_slice::<bool, u8>(mask).contains(&0));
        let [values, weights, ..] = self.channels.each_mut().map(of);
        let mut weights = Weights {
            columns: &mut weights[..self.width],
            written: false,
        };
        for (segment, held, offset) in segments() {
            let strides = [Some(held.tile.x().len()), mask.map(|_| nx)];
            for (steps, stride) in self.steps.iter_mut().zip(strides) {
                steps.clear();
                if let Some(stride) = stride {
                    steps.extend(Step::all(sums, |y| (y - low) * stride, None));
                }
            }
            let stretch = Stretch {
                steps: &self.steps[0],
                mask: mask.map(|mask| (&mask[segment.x..], &self.steps[1][..])),
                sentinel: held.missing,
                places: segment.places.clone(),
            };
            let (cells, out) = (reader.values(held), (&mut *values, &mut weights));
            let tame = match cells.dtype {
                DType::F32 => stretch.sum::<f32>(&cells.typed()[offset..], out, ahead),
                _ => stretch.sum::<f64>(&cells.typed()[offset..], out, ahead),
            };
            if !tame {
                return false;
            }
        }
        self.full = !weights.written;
        true
    }
}

fn of(buffer: &mut Buffer) -> &mut [Column] {
    buffer.get_mut().as_chunks_mut().0
}

/// The lowest and the highest row of these sums, if each has taps and all lie in one band.
fn band_rows(reader: &Reader, sums: Sums) -> Option<[usize; 2]> {
    let (mut low, mut high) = (usize::MAX, 0);
    for taps in sums {
        taps.first()?;
        for tap in taps {
            (low, high) = (low.min(tap.index), high.max(tap.index));
        }
    }
    let band = reader.source.own.rows_like(low);
    (high < band.end && high < reader.grid.shape()[1]).then_some([low, high])
}

/// The memory that these sums will read, if that is most of one stretch.
pub(in crate::regrid) fn span(reader: &Reader, level: usize, sums: Sums) -> Option<Span> {
    let [low, high] = band_rows(reader, sums)?;
    let (_, held, _) = reader.source.own.row(level, low).next()?;
    let (x, taps) = (held.tile.x(), sums.iter().map(|taps| taps.len()));
    if high - low >= taps.sum() || 4 * reader.source.width < 3 * x.len() {
        return None;
    }
    let cells = reader.values(held);
    let (start, size) = (held.offset(level, low, x.start)?, cells.dtype.size());
    let end = start + (high + 1 - low) * x.len();
    cells
        .bytes
        .get(start * size..end * size)
        .map(prefetch::span)
}

#[inline(always)]
fn turn_rows<S: Simd>(
    simd: S,
    rows: [&[Column]; LANES],
    columns: &mut [Column],
    ahead: &mut Prefetcher,
) {
    for (at, columns) in columns.chunks_mut(LANES).take(rows[0].len()).enumerate() {
        ahead.turn(simd);
        let mut block = [f64x8::splat(simd, 0.0); LANES];
        each_lane!(i => block[i] = rows[i][at].simd_into(simd));
        blocks::store_columns(simd, block, columns);
    }
}
