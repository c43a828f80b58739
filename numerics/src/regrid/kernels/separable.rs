//! Regridding between rectilinear grids, one axis after the other.
//!
//! The source's rows are added up into *lines*, and each line goes through the pass along x. That pass
//! costs more, so it runs on the side with fewer rows: towards a finer grid each line is one source row,
//! and the pass along y comes last.

use std::sync::Arc;

use fearless_simd::{f64x8, prelude::*};

use super::{
    along_x::{AlongX, Form, NEAR, UNROLLED},
    along_y::{STRIP, SourceRows, TURNS, sum_rows},
    matrix::Matrix,
    prefetch::Prefetcher,
    results::Results,
    scratch::KernelScratch,
    shoreline::{RowWriter, Shoreline},
};
use crate::regrid::{
    simd::{Float, LANES, Plane, vectorized},
    weights::axis::{Tap, Weights},
};

pub(super) struct Separable {
    x: Arc<AlongX>,
    /// The source rows of each line. The index of a tap is where its row starts.
    lines: Weights,
    /// The lines of each target row, unless each line becomes one. After the pass along x a line is then
    /// kept as whole vectors, the last with the columns that it shares. A tap's index is its first vector.
    rows: Option<Weights>,
}

/// A pattern of gaps, as the separable kernel takes it.
pub(in crate::regrid) struct GapPattern {
    rows: Shoreline,
    /// Which vectors of the lines are needed, if the pass along y follows.
    lines: Option<Shoreline>,
}

impl Separable {
    /// The index of a tap of `y` is the number of its row, among so many.
    pub fn new(x: Arc<AlongX>, y: Weights, source_rows: usize, x_first: bool) -> Self {
        let each = |count| Weights::select(0..count);
        let (mut lines, mut rows) = match (x_first, &x.form) {
            (true, _) => (each(source_rows), Some(y)),
            (false, Form::Windows(_)) => (y, None),
            (false, Form::Scattered(_)) => {
                let rows = each(y.len());
                (y, Some(rows))
            }
        };
        lines.taps.iter_mut().for_each(|tap| tap.index *= x.sources);
        let taps = rows.iter_mut().flat_map(|rows| &mut rows.taps);
        taps.for_each(|tap| tap.index *= x.targets.div_ceil(LANES));
        Self { x, lines, rows }
    }

    pub fn width(&self) -> usize {
        self.x.targets
    }

    /// Whether it reads nothing past the source's last cell. Otherwise it needs a padded [`Plane`].
    pub fn reads_in_place(&self) -> bool {
        self.x.sources >= STRIP
    }

    /// The turns that one call gives to a [`Prefetcher`].
    pub fn turns(&self) -> usize {
        let (lines, vectors) = (self.lines.len(), self.x.targets.div_ceil(LANES));
        let along_x = match &self.x.form {
            Form::Windows(windows) => lines * vectors * windows.most_taps.min(UNROLLED),
            Form::Scattered(matrix) => lines.div_ceil(LANES) * matrix.turns(lines),
        };
        self.lines.taps.len() * self.x.sources.div_ceil(STRIP) * TURNS
            + along_x
            + self.rows.as_ref().map_or(0, Weights::len) * vectors
    }

    /// From the weight of each target, which is NaN if it has no data.
    pub fn course(&self, weights: &[f64]) -> GapPattern {
        let (rows, width) = (Shoreline::new(weights, self.width()), self.width());
        let uses = self.rows.as_ref().map(|rows| {
            let pitch = width.div_ceil(LANES);
            (0..rows.len())
                .flat_map(move |row| rows.of(row).iter().map(move |tap| (row, tap.index / pitch)))
        });
        let lines = uses.map(|uses| rows.needed(self.lines.len(), width, uses));
        GapPattern { rows, lines }
    }

    /// Gives whether all results are finite. Without a course, all cells count as having the weight 1.
    pub fn apply<T: Float, U: Float>(
        &self,
        source: SourceRows<T>,
        course: Option<&GapPattern>,
        out: Results<U>,
        scratch: &mut KernelScratch,
    ) -> bool {
        let shoreline = course.map(|it| &it.rows);
        let (x, ahead) = (&*self.x, &mut scratch.prefetcher);
        let (line, pitch) = (&mut scratch.lines[0], x.targets.next_multiple_of(LANES));
        if let (Form::Windows(_), None) = (&x.form, &self.rows) {
            return lines_along_x(self, source, shoreline, out, line, ahead);
        }
        let halfway = scratch.halfway.resize(self.lines.len() * pitch);
        match &x.form {
            Form::Windows(_) => {
                let out = Results::sums(halfway, pitch);
                let needed = course.and_then(|it| it.lines.as_ref());
                lines_along_x(self, source, needed, out, line, ahead);
            }
            Form::Scattered(matrix) => {
                let (lines, transposed) = (&mut scratch.lines, &mut scratch.transposed);
                self.lines_through(matrix, source, halfway, lines, transposed, ahead);
            }
        }
        let rows = self.rows.as_ref().expect("lines are not rows");
        rows_along_y(rows, halfway, x.targets, shoreline, out, ahead)
    }

    /// Makes the lines, and takes [`LANES`] of them through a matrix at a time.
    fn lines_through<T: Float>(
        &self,
        matrix: &Matrix,
        source: SourceRows<T>,
        halfway: &mut [f64],
        lines: &mut [Plane; LANES],
        transposed: &mut [Plane; 2],
        ahead: &mut Prefetcher,
    ) {
        let (width, pitch) = (self.width(), self.width().next_multiple_of(LANES));
        for (group, rows) in halfway.chunks_mut(LANES * pitch).enumerate() {
            let count = rows.len() / pitch;
            make_lines(self, source, group * LANES, &mut lines[..count], ahead);
            let mut each = rows.chunks_mut(pitch).map(|row| &mut row[..width]);
            let mut each = [(); LANES].map(|()| each.next().unwrap_or_default());
            matrix.multiply_many(
                &lines.each_ref()[..count],
                &mut each[..count],
                transposed,
                ahead,
            );
            for row in rows.chunks_mut(pitch) {
                let last: [f64; LANES] = match row[..width].last_chunk() {
                    Some(last) => *last,
                    None => std::array::from_fn(|lane| row[lane.min(width - 1)]),
                };
                row[pitch - LANES..].copy_from_slice(&last);
            }
        }
    }
}

vectorized! {
    /// Makes the lines from the `first` on.
    fn make_lines<T: Float>(
        simd; kernel: &Separable, source: SourceRows<T>, first: usize, lines: &mut [Plane],
        ahead: &mut Prefetcher,
    ) {
        for (number, line) in (first..).zip(lines) {
            let columns = line.resize(kernel.x.sources.max(STRIP));
            sum_rows(simd, source, kernel.lines.of(number), columns, ahead);
            line.resize(kernel.x.sources);
        }
    }
}

/// Repeats an expression for each small number of taps, so that the compiler unrolls the loop over them.
macro_rules! unrolled {
    ($count:expr, $name:ident => $body:expr, _ => $other:expr) => {
        unrolled!(@ $count, $name, $body, $other, 1 2 3 UNROLLED)
    };
    (@ $count:expr, $name:ident, $body:expr, $other:expr, $($small:tt)*) => {
        match $count {
            $($small => {
                const $name: usize = $small;
                $body
            })*
            _ => $other,
        }
    };
}

vectorized! {
    /// Makes each line, and from it a row of `out`.
    fn lines_along_x<T: Float, U: Float>(
        simd; kernel: &Separable, source: SourceRows<T>,
        shoreline: Option<&Shoreline>, out: Results<U>, line: &mut Plane, ahead: &mut Prefetcher,
    ) -> bool {
        let (Form::Windows(windows), sources) = (&kernel.x.form, kernel.x.sources) else {
            unreachable!("scattered taps go through their matrix");
        };
        let line = line.resize(sources.max(STRIP) + windows.repeated.len() + windows.most_taps + NEAR);
        let width = if kernel.rows.is_some() { out.pitch } else { kernel.x.targets };
        let mut writer = RowWriter::new(simd, out, width, shoreline);
        let vectors = writer.vectors();
        for row in 0..kernel.lines.len() {
            sum_rows(simd, source, kernel.lines.of(row), &mut line[..sources.max(STRIP)], ahead);
            for (at, &column) in (sources..).zip(&windows.repeated) {
                line[at] = line[column];
            }
            let line = &*line;
            unrolled!(windows.most_taps,
                TAPS => writer.write(simd, row, ahead, TAPS, windows.unrolled::<S, TAPS>(simd, line, vectors)),
                _ => writer.write(simd, row, ahead, UNROLLED, windows.looped(simd, line, vectors))
            );
        }
        writer.all_finite()
    }
}

/// The weighted sum of one vector from each of some lines.
#[inline(always)]
fn sum_vectors<S: Simd>(simd: S, taps: &[Tap], vector: impl Fn(usize) -> [f64; LANES]) -> f64x8<S> {
    let mut sums = f64x8::splat(simd, 0.0);
    for (number, tap) in taps.iter().enumerate() {
        sums += f64x8::simd_from(simd, vector(number)) * tap.weight;
    }
    sums
}

vectorized! {
    /// Makes each row of `out` from the lines that have been through the pass along x.
    fn rows_along_y<U: Float>(
        simd; rows: &Weights, halfway: &[f64], width: usize, shoreline: Option<&Shoreline>,
        out: Results<U>, ahead: &mut Prefetcher,
    ) -> bool {
        let mut writer = RowWriter::new(simd, out, width, shoreline);
        let (vectors, halfway) = (writer.vectors(), halfway.as_chunks::<LANES>().0);
        for row in 0..rows.len() {
            let taps = rows.of(row);
            unrolled!(taps.len(),
                TAPS => {
                    let taps: [Tap; TAPS] = taps.try_into().expect("there are so many");
                    let mut lines = [&[][..]; TAPS];
                    for number in 0..TAPS {
                        lines[number] = &halfway[taps[number].index..][..vectors];
                    }
                    writer.write(simd, row, ahead, 1, #[inline(always)] |vector| {
                        sum_vectors(simd, &taps, |number| lines[number][vector])
                    })
                },
                _ => writer.write(simd, row, ahead, 1, #[inline(always)] |vector| {
                    sum_vectors(simd, taps, |number| halfway[taps[number].index + vector])
                })
            );
        }
        writer.all_finite()
    }
}
