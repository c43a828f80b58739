//! Regridding between rectilinear grids, one axis after the other.
//!
//! The source's rows are added up into *lines*, and each line goes through the pass along x. That pass
//! costs more, so it runs on the side with fewer rows: towards a finer grid each line is one source row,
//! and the pass along y comes last.

use std::sync::Arc;

use super::{
    along_x::{AlongX, Form, LINES, Windows, through_windows},
    along_y::{NARROW, SourceRows, combine_lines, combine_narrow_lines, sum_rows, turns_of},
    matrix::Matrix,
    prefetch::{LEAD, Prefetcher},
    results::Results,
    scratch::KernelScratch,
    shoreline::{self, Shoreline},
};
use crate::regrid::{
    simd::{Float, LANES, Plane},
    weights::axis::Weights,
};

/// Lines are made in groups of up to so many numbers, or else [`LINES`] at a time.
const GROUP: usize = 1024;

pub(super) struct Separable {
    x: Arc<AlongX>,
    /// The source rows of each line.
    lines: Weights,
    /// The lines of each target row, unless each line becomes one. After the pass along x a line is then
    /// kept as whole vectors, and a tap's index is its first vector.
    rows: Option<Weights>,
    /// The turns that one call gives to a [`Prefetcher`].
    pub turns: usize,
}

impl Separable {
    /// The index of a tap of `y` is the number of its row, among so many.
    pub fn new(x: Arc<AlongX>, y: Weights, source_rows: usize, x_first: bool) -> Self {
        let each = |count| Weights::select(0..count);
        let (lines, mut rows) = match (x_first, &x.form) {
            (true, _) => (each(source_rows), Some(y)),
            (false, Form::Windows(_)) => (y, None),
            (false, Form::Scattered(_)) => {
                let rows = each(y.len());
                (y, Some(rows))
            }
        };
        let taps = rows.iter_mut().flat_map(|rows| &mut rows.taps);
        taps.for_each(|tap| tap.index *= x.targets.div_ceil(LANES));
        let along_x = match &x.form {
            Form::Windows(windows) => lines.len().div_ceil(LINES) * windows.turns(),
            Form::Scattered(matrix) => lines.len().div_ceil(LANES) * matrix.turns(lines.len()),
        };
        let per_vector = (0..lines.len()).map(|line| turns_of(lines.of(line).len()));
        let turns = per_vector.sum::<usize>() * (x.sources / LANES)
            + along_x
            + rows.as_ref().map_or(0, Weights::len) * (x.targets / LANES).max(1);
        Self {
            x,
            lines,
            rows,
            turns,
        }
    }

    pub fn width(&self) -> usize {
        self.x.targets
    }

    /// Whether it reads nothing past the source's last cell. Otherwise it needs a padded [`Plane`].
    pub fn reads_in_place(&self) -> bool {
        self.x.sources >= LANES
    }

    /// Whether it reads its source at an even pace, in steps that fit the nearest cache.
    pub fn reads_gradually(&self) -> bool {
        let step = self.lines.taps.len() * self.x.sources * LINES / self.lines.len().max(1);
        self.rows.is_none() && step * size_of::<f64>() <= 5 * LEAD / 2
    }

    /// From the weight of each target, which is NaN if it has no data.
    pub fn shoreline(&self, weights: &[f64]) -> Shoreline {
        let together = if self.rows.is_some() { 1 } else { LINES };
        let rows = weights.len() / self.width();
        Shoreline::new(weights, shoreline::vectors(rows, self.width(), together))
    }

    /// The source's set is [by vector](super::along_y::by_vector).
    pub fn apply<T: Float, U: Float>(
        &self,
        source: SourceRows<T>,
        out: &mut Results<U>,
        scratch: &mut KernelScratch,
    ) {
        self.both_passes(source, out, scratch);
        if let SourceRows::Within(values, _) = source {
            map_in(values);
        }
    }

    fn both_passes<T: Float, U: Float>(
        &self,
        source: SourceRows<T>,
        out: &mut Results<U>,
        scratch: &mut KernelScratch,
    ) {
        let (ahead, lines) = (&mut scratch.prefetcher, &mut scratch.lines);
        if let (Form::Windows(windows), None) = (&self.x.form, &self.rows) {
            return self.through_windows(windows, source, out, &mut lines[0], ahead);
        }
        let pitch = self.width().next_multiple_of(LANES);
        let halfway = scratch.halfway.resize(self.lines.len() * pitch);
        match &self.x.form {
            Form::Windows(windows) => {
                let out = &mut Results::sums(halfway, pitch);
                self.through_windows(windows, source, out, &mut lines[0], ahead);
            }
            Form::Scattered(matrix) => {
                let transposed = &mut scratch.transposed;
                self.through_matrix(matrix, source, halfway, lines, transposed, ahead);
            }
        }
        let rows = self.rows.as_ref().expect("lines are not rows");
        if self.width() < NARROW {
            return combine_narrow_lines(rows, halfway, self.width(), out, ahead.turns(rows.len()));
        }
        for row in 0..rows.len() {
            combine_lines(rows.of(row), halfway, row, self.width(), out, ahead);
        }
    }

    /// Makes the lines from the `first` on.
    fn make_lines<T: Float>(
        &self,
        source: SourceRows<T>,
        first: usize,
        lines: std::slice::ChunksMut<f64>,
        ahead: &mut Prefetcher,
    ) {
        let per_vector = (first..first + lines.len()).map(|it| turns_of(self.lines.of(it).len()));
        let turns = ahead.turns(per_vector.sum::<usize>() * (self.x.sources / LANES));
        sum_rows(source, self.x.sources, &self.lines, first, lines, turns);
    }

    /// Makes the lines, and from each a row of `out`.
    fn through_windows<T: Float, U: Float>(
        &self,
        windows: &Windows,
        source: SourceRows<T>,
        out: &mut Results<U>,
        lines: &mut Plane,
        ahead: &mut Prefetcher,
    ) {
        let sources = self.x.sources;
        let pitch = (sources + windows.slack()).next_multiple_of(LANES);
        let step = LINES * (GROUP / (LINES * pitch)).max(1);
        let lines = lines.resize(step * pitch);
        for first in (0..self.lines.len()).step_by(step) {
            let lines = &mut lines[..pitch * step.min(self.lines.len() - first)];
            self.make_lines(source, first, lines.chunks_mut(pitch), ahead);
            for line in lines
                .chunks_mut(pitch)
                .filter(|_| !windows.repeated.is_empty())
            {
                for (at, &column) in (sources..).zip(&windows.repeated) {
                    line[at] = line[column];
                }
            }
            for (row, lines) in (first..).step_by(LINES).zip(lines.chunks(LINES * pitch)) {
                through_windows(
                    windows,
                    self.width(),
                    lines.chunks_exact(pitch),
                    row,
                    out,
                    ahead,
                );
            }
        }
    }

    /// Makes the lines, and takes [`LANES`] of them through a matrix at a time.
    fn through_matrix<T: Float>(
        &self,
        matrix: &Matrix,
        source: SourceRows<T>,
        halfway: &mut [f64],
        lines: &mut [Plane; LANES],
        transposed: &mut [Plane; 2],
        ahead: &mut Prefetcher,
    ) {
        let (width, pitch) = (self.width(), self.width().next_multiple_of(LANES));
        let (sources, room) = (self.x.sources, self.x.sources.max(LANES));
        for (group, rows) in halfway.chunks_mut(LANES * pitch).enumerate() {
            let count = rows.len() / pitch;
            for (number, line) in (group * LANES..).zip(&mut lines[..count]) {
                let only = line.resize(room).chunks_mut(room);
                self.make_lines(source, number, only, ahead);
                line.resize(sources);
            }
            // A row of less than a vector is watched with what follows it.
            let mut each = rows.chunks_mut(pitch).map(|row| {
                row[width..].fill(0.0);
                &mut row[..width]
            });
            let mut each = [(); LANES].map(|()| each.next().unwrap_or_default());
            let lines: [_; LANES] = std::array::from_fn(|line| lines[line.min(count - 1)].padded());
            matrix.multiply_many(&lines[..count], &mut each[..count], transposed, ahead);
        }
    }
}

/// Reads a value from each page, so that later calls find all pages mapped. The kernel's masked loads never cause
/// a page that is all land to be mapped, and are many times slower on one that is not. It is cheapest after the kernel.
fn map_in<T: Float>(values: &[T]) {
    const SMALLEST_PAGE: usize = 4096;
    let one_of_each = values.iter().step_by(SMALLEST_PAGE / size_of::<T>());
    for &value in one_of_each.chain(values.last()) {
        std::hint::black_box(value);
    }
}
