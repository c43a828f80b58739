//! Storing the separable kernel's rows, a vector at a time, as sea, coast or land.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::{
    along_x::vector_starts,
    matrix::MAX_TARGETS,
    prefetch::Prefetcher,
    results::{Finisher, Results},
};
use crate::regrid::simd::{CacheLine, Float, LANES};

/// What a vector of targets needs.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// All have the weight 1.
    Sea,
    Coast,
    /// None has data.
    Land,
}

/// The kinds of the widest row, without a shoreline.
static OPEN_SEA: [Kind; MAX_TARGETS / LANES] = [Kind::Sea; _];

pub(super) struct Shoreline {
    /// For each [vector](vector_starts) of each row.
    kinds: Vec<Kind>,
    /// The weights of the vectors on a coast, in order.
    weights: Vec<CacheLine>,
}

impl Shoreline {
    /// From the weight of each target, which is NaN if it has no data.
    pub fn new(weights: &[f64], width: usize) -> Self {
        let (mut kinds, mut on_coast) = (Vec::new(), Vec::new());
        for row in weights.chunks(width) {
            for at in vector_starts(width) {
                let own: [f64; LANES] = std::array::from_fn(|lane| row[(at + lane).min(width - 1)]);
                let kind = match own {
                    _ if own == [1.0; LANES] => Kind::Sea,
                    _ if own.iter().all(|weight| weight.is_nan()) => Kind::Land,
                    _ => Kind::Coast,
                };
                kinds.push(kind);
                on_coast.extend((kind == Kind::Coast).then_some(CacheLine(own)));
            }
        }
        Self {
            kinds,
            weights: on_coast,
        }
    }

    /// The shoreline of so many lines that these rows are made from, in which land is what no row needs.
    /// `uses` has the number of each row with that of each of its lines.
    pub fn needed(
        &self,
        lines: usize,
        width: usize,
        uses: impl Iterator<Item = (usize, usize)>,
    ) -> Self {
        let vectors = width.div_ceil(LANES);
        let mut kinds = vec![Kind::Land; lines * vectors];
        for (row, line) in uses {
            let pairs = kinds[line * vectors..][..vectors]
                .iter_mut()
                .zip(&self.kinds[row * vectors..]);
            pairs
                .filter(|(_, of_row)| **of_row != Kind::Land)
                .for_each(|(of_line, _)| *of_line = Kind::Sea);
        }
        Self {
            kinds,
            weights: Vec::new(),
        }
    }
}

/// Stores one row after the other, and leaves out the sums that land does not need.
pub(super) struct RowWriter<'w, S: Simd, U> {
    cells: &'w mut [U],
    pitch: usize,
    width: usize,
    /// What is left of the shoreline, if there is one.
    kinds: &'w [Kind],
    weights: std::slice::Iter<'w, CacheLine>,
    finisher: Finisher<S>,
}

impl<'w, S: Simd, U: Float> RowWriter<'w, S, U> {
    #[inline(always)]
    pub fn new(
        simd: S,
        out: Results<'w, U>,
        width: usize,
        shoreline: Option<&'w Shoreline>,
    ) -> Self {
        Self {
            cells: out.cells,
            pitch: out.pitch,
            width,
            kinds: shoreline.map_or(&[], |it| &it.kinds),
            weights: shoreline.map_or(&[][..], |it| &it.weights).iter(),
            finisher: Finisher::new(simd, out.conversion),
        }
    }

    /// `sums` is given some vectors that follow each other, and their first column. It cuts its arrays to
    /// their number, so that the loop checks no bounds, and returns what sums each of them. Each gives
    /// the prefetcher as many turns as its `effort`.
    #[inline(always)]
    pub fn write<F: Fn(usize) -> f64x8<S>>(
        &mut self,
        simd: S,
        row: usize,
        ahead: &mut Prefetcher,
        effort: usize,
        sums: impl Fn(Range<usize>, usize) -> F,
    ) {
        let (width, count) = (self.width, self.width.div_ceil(LANES));
        let kinds = self.kinds.split_off(..count).unwrap_or(&OPEN_SEA);
        let (row, mut short) = (
            &mut self.cells[row * self.pitch..][..width],
            [U::default(); LANES],
        );
        let cells = if width < LANES { &mut short } else { &mut *row };
        let (mut turns, mut first, mut column) = (ahead.turns(simd, count * effort), 0, 0);
        // The whole vectors, and then any last one that overlaps them.
        while first < count {
            let out = cells[column..].as_chunks_mut::<LANES>().0;
            let (kinds, sum) = (
                &kinds[first..][..out.len()],
                sums(first..first + out.len(), column),
            );
            for vector in 0..out.len() {
                turns.take(simd, effort);
                out[vector] = match kinds[vector] {
                    Kind::Sea => self.finisher.whole(sum(vector)),
                    Kind::Land => self.finisher.missing(),
                    Kind::Coast => {
                        let weights = self.weights.next().expect("each coast has weights");
                        self.finisher.divided(sum(vector), weights)
                    }
                };
            }
            (first, column) = (first + out.len(), width.saturating_sub(LANES));
        }
        if width < LANES {
            row.copy_from_slice(&short[..width]);
        }
    }

    #[inline(always)]
    pub fn all_finite(&self) -> bool {
        self.finisher.all_finite()
    }
}
