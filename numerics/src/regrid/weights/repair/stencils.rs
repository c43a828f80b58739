//! Mendings that give some targets rows of weights of their own, and that keep means within bounds.
//!
//! Neighbouring targets have most sources in common. So [`LANES`] rows form a *bundle* with one list of
//! sources, and each value is loaded once for all of them. The weights come from far caches, so the zeros at
//! either end of a source's vector of weights are not stored. A row's sum runs over its sources in rising order.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::mending::{Mending, Situation};
use crate::{
    error::Result,
    memory::Growth,
    regrid::{
        simd::{LANES, prefetch, vectorized},
        tiles::bits::inside,
    },
};

/// So many bytes ahead, weights are prefetched.
const LEAD: usize = 2048;

/// What a target's mean becomes.
pub(in crate::regrid::weights) enum Mean<'t> {
    /// It stays the kernel's.
    Kept,
    /// That of the positive terms, over the cells that have data.
    Positive,
    /// The sum of these terms, each a place among the sources and its weight.
    Sum(&'t [(usize, f64)]),
}

#[derive(Clone, Copy)]
struct Bundle {
    /// A lane without a row has the target of the first.
    targets: [u32; LANES],
    terms: u32,
}

/// One source of a bundle.
#[derive(Clone, Copy)]
struct Term {
    place: u32,
    /// A bit for each row that takes it.
    lanes: u8,
    /// How far its vector of weights starts after that of the term before: from -6 to 8.
    step: i8,
}

/// A target whose mean stays within the values of some sources.
#[derive(Clone, Copy)]
struct Bound {
    target: u32,
    sources: u32,
}

/// The terms of one bundle follow those of the one before, and so do the places of bounds.
#[derive(Clone, Default)]
struct StoredRows {
    bundles: Vec<Bundle>,
    terms: Vec<Term>,
    /// The terms' vectors overlap. A term's `lanes` tell its own weights from its neighbours'.
    weights: Vec<f64>,
    bounds: Vec<Bound>,
    bounding_places: Vec<u32>,
}

/// The memory in which mendings are made.
#[derive(Default)]
pub(in crate::regrid) struct Stencils {
    rows: StoredRows,
    coverage: Vec<(u32, f64)>,
    /// The targets of the open bundle.
    open: Vec<u32>,
    /// What they take of each source. It is 0 outside `taken`.
    sums: Vec<[f64; LANES]>,
    /// Where the last term's vector of weights starts.
    last_vector: usize,
    /// A bit for each source, and the words that have any.
    taken: Vec<u64>,
    words: Range<usize>,
    pub growth: Growth,
}

impl Stencils {
    /// Starts on the mendings of a situation.
    pub fn begin(&mut self, situation: &Situation) -> Result<()> {
        // An error may have cut the last mending short.
        if !(self.words.is_empty() && self.coverage.is_empty()) {
            *self = Self::default();
        }
        self.growth = Growth::default();
        self.words = Range {
            start: usize::MAX,
            end: 0,
        };
        // This covers what a method notes of each source too.
        self.growth
            .add(situation.shares.len(), size_of::<[f64; LANES]>() + 24)
    }

    /// Adds to what the next row takes of a source that has data.
    #[inline]
    pub(in crate::regrid::weights) fn add_terms(
        &mut self,
        situation: &Situation,
        terms: impl Iterator<Item = (usize, f64)>,
    ) {
        if self.sums.len() < situation.shares.len() {
            self.sums.resize(situation.shares.len(), [0.0; LANES]);
            self.taken.resize(self.sums.len().div_ceil(64), 0);
        }
        let (sums, taken) = (&mut self.sums[..], &mut self.taken[..]);
        let (lane, mut words) = (self.open.len() % LANES, self.words.clone());
        terms.for_each(|(place, weight)| {
            sums[place][lane] += weight;
            taken[place / 64] |= 1 << (place % 64);
            words = words.start.min(place / 64)..words.end.max(place / 64 + 1);
        });
        self.words = words;
    }

    /// Gives the terms since the last row to the target at this place.
    pub(in crate::regrid::weights) fn end_row(&mut self, target: usize) -> Result<()> {
        self.open.push(target as u32);
        match self.open.len() {
            LANES => self.close_bundle(),
            _ => Ok(()),
        }
    }

    fn close_bundle(&mut self) -> Result<()> {
        let (before, rows) = (self.rows.terms.len(), &mut self.rows);
        let taken = self.words.clone().map(|word| self.taken[word].count_ones());
        let most = taken.sum::<u32>() as usize;
        (self.growth).add(most, 2 * (size_of::<Term>() + size_of::<[f64; LANES]>()))?;
        // The first vector may start before its first weight, and the last one end after its last.
        let mut end = rows.weights.len().max(LANES);
        rows.weights.resize(end + (most + 1) * LANES, 0.0);
        for word in self.words.clone() {
            let mut bits = std::mem::take(&mut self.taken[word]);
            while bits != 0 {
                let place = 64 * word + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let weights = std::mem::take(&mut self.sums[place]);
                let lanes =
                    (weights.iter()).rfold(0, |lanes, &it| lanes << 1 | u8::from(it != 0.0));
                if lanes == 0 {
                    continue;
                }
                let (first, mut padded) = (lanes.trailing_zeros() as usize, [0.0; 2 * LANES]);
                padded[..LANES].copy_from_slice(&weights);
                rows.weights[end..][..LANES].copy_from_slice(&padded[first..][..LANES]);
                let vector = end - first;
                rows.terms.push(Term {
                    place: place as u32,
                    lanes,
                    step: vector.wrapping_sub(self.last_vector) as i8,
                });
                (self.last_vector, end) = (vector, vector + LANES - lanes.leading_zeros() as usize);
            }
        }
        rows.weights.truncate(end);
        rows.bundles.push(Bundle {
            targets: std::array::from_fn(|lane| *self.open.get(lane).unwrap_or(&self.open[0])),
            terms: (rows.terms.len() - before) as u32,
        });
        self.open.clear();
        (self.words.start, self.words.end) = (usize::MAX, 0);
        Ok(())
    }

    /// Sets the share of a target's weights that meets data.
    pub(in crate::regrid::weights) fn cover(&mut self, target: usize, share: f64) {
        self.coverage.push((target as u32, share));
    }

    /// Corrects a target. Its `positive` terms give its coverage, and if it is `bounded` the valid
    /// values within which its mean stays.
    pub(in crate::regrid::weights) fn add_target(
        &mut self,
        situation: &Situation,
        target: usize,
        positive: impl Iterator<Item = (usize, f64)> + Clone,
        mean: Mean,
        bounded: bool,
    ) -> Result<()> {
        let shared = |(place, weight): (usize, f64)| (place, weight * situation.shares[place]);
        let all: f64 = positive.clone().map(|term| term.1).sum();
        let terms = positive.filter(|term| situation.has_data(term.0));
        let valid: f64 = terms.clone().map(|term| shared(term).1).sum();
        self.cover(target, if valid > 0.0 { valid / all } else { 0.0 });
        if valid <= 0.0 {
            return Ok(());
        }
        // Rounding alone could carry a mean of positive terms past them.
        if bounded || matches!(mean, Mean::Positive) {
            let (before, rows) = (self.rows.bounding_places.len(), &mut self.rows);
            (rows.bounding_places).extend(terms.clone().map(|term| term.0 as u32));
            let sources = rows.bounding_places.len() - before;
            rows.bounds.push(Bound {
                target: target as u32,
                sources: sources as u32,
            });
            self.growth.add(sources + 4, size_of::<u32>())?;
        }
        match mean {
            Mean::Kept => return Ok(()),
            Mean::Positive => {
                let terms = terms.map(shared);
                self.add_terms(situation, terms.map(|(at, it)| (at, it / valid)));
            }
            Mean::Sum(terms) => self.add_terms(situation, terms.iter().copied()),
        }
        self.end_row(target)
    }

    /// The mending of the targets since the last.
    pub(in crate::regrid::weights) fn finish(&mut self) -> Result<Mending> {
        if !self.open.is_empty() {
            self.close_bundle()?;
        }
        self.growth.add(self.coverage.len() + 16, 16)?;
        self.rows.weights.extend([0.0; LANES]);
        self.last_vector = 0;
        let (rows, coverage) = (self.rows.clone(), self.coverage.drain(..).collect());
        self.rows.bundles.clear();
        self.rows.terms.clear();
        self.rows.weights.clear();
        self.rows.bounds.clear();
        self.rows.bounding_places.clear();
        let mut mending = Mending::new(coverage, None);
        if !(rows.bundles.is_empty() && rows.bounds.is_empty()) {
            mending.means = Some(Box::new(move |values, means, _| {
                apply(&rows, values, means)
            }));
        }
        Ok(mending)
    }
}

vectorized! {
    fn apply(simd; rows: &StoredRows, values: &[f64], means: &mut [f64]) {
        let (mut terms, mut vector) = (&rows.terms[..], 0_usize);
        for bundle in &rows.bundles {
            let mut sums = f64x8::splat(simd, 0.0);
            for line in 0..4 {
                prefetch(simd, terms.as_ptr().addr() + LEAD / 4 + 64 * line);
            }
            for term in terms.split_off(..bundle.terms as usize).expect("they are stored") {
                vector = vector.wrapping_add_signed(term.step.into());
                let weights = &rows.weights[vector..][..LANES];
                prefetch(simd, weights.as_ptr().addr() + LEAD);
                let products = f64x8::from_slice(simd, weights) * values[term.place as usize];
                sums += inside(simd, term.lanes, products);
            }
            // The first lane comes last, since those without a row have its target.
            let sums: [f64; LANES] = sums.into();
            for lane in (0..LANES).rev() {
                means[bundle.targets[lane] as usize] = sums[lane];
            }
        }
        let mut own = 0..0;
        for bound in &rows.bounds {
            own = own.end..own.end + bound.sources as usize;
            let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
            for &place in &rows.bounding_places[own.clone()] {
                let value = values[place as usize];
                low = if value < low { value } else { low };
                high = if value > high { value } else { high };
            }
            let mean = &mut means[bound.target as usize];
            let raised = if *mean > low { *mean } else { low };
            *mean = if raised < high { raised } else { high };
        }
    }
}
