//! Storing the separable kernel's rows, a vector at a time, as sea, coast or land.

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
enum VectorNeed {
    /// All have the weight 1.
    Sea,
    Coast,
    /// None has data.
    Land,
}

/// The kinds of the widest row, without a shoreline.
static OPEN_SEA: [VectorNeed; MAX_TARGETS / LANES] = [VectorNeed::Sea; _];

pub(super) struct Shoreline {
    /// For each [vector](vector_starts) of each row.
    kinds: Vec<VectorNeed>,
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
                    _ if own == [1.0; LANES] => VectorNeed::Sea,
                    _ if own.iter().all(|weight| weight.is_nan()) => VectorNeed::Land,
                    _ => VectorNeed::Coast,
                };
                kinds.push(kind);
                on_coast.extend((kind == VectorNeed::Coast).then_some(CacheLine(own)));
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
        let mut kinds = vec![VectorNeed::Land; lines * vectors];
        for (row, line) in uses {
            let pairs = kinds[line * vectors..][..vectors]
                .iter_mut()
                .zip(&self.kinds[row * vectors..]);
            pairs
                .filter(|(_, of_row)| **of_row != VectorNeed::Land)
                .for_each(|(of_line, _)| *of_line = VectorNeed::Sea);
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
    kinds: &'w [VectorNeed],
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

    /// The vectors of a row.
    #[inline(always)]
    pub fn vectors(&self) -> usize {
        self.width.div_ceil(LANES)
    }

    /// `sum` gives the sums of a vector, by its number. Each gives the prefetcher as many turns as its
    /// `effort`. The loop checks no bounds of arrays that have been cut to the [vectors](Self::vectors).
    #[inline(always)]
    pub fn write(
        &mut self,
        simd: S,
        row: usize,
        ahead: &mut Prefetcher,
        effort: usize,
        sum: impl Fn(usize) -> f64x8<S>,
    ) {
        let (width, count) = (self.width, self.vectors());
        let kinds = &self.kinds.split_off(..count).unwrap_or(&OPEN_SEA)[..count];
        let (row, mut short) = (
            &mut self.cells[row * self.pitch..][..width],
            [U::default(); LANES],
        );
        let cells = if width < LANES { &mut short } else { &mut *row };
        let (mut turns, last) = (ahead.turns(simd, count * effort), cells.len() - LANES);
        for (vector, kind) in kinds.iter().enumerate() {
            turns.take(simd, effort);
            let results = match kind {
                VectorNeed::Sea => self.finisher.whole(sum(vector)),
                VectorNeed::Land => self.finisher.missing(),
                VectorNeed::Coast => {
                    let weights = self.weights.next().expect("each coast has weights");
                    self.finisher.divided(sum(vector), weights)
                }
            };
            let at = last.min(vector * LANES);
            cells[at..at + LANES].copy_from_slice(&results);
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
