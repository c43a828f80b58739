//! A sparse matrix in sliced ELLPACK form, and its product with one array or with eight.

use std::cmp::Reverse;

use fearless_simd::{f64x4, f64x8, prelude::*};

use super::{
    prefetch::Prefetcher,
    transpose::{Column, each_lane, to_columns, to_rows, transpose_quarter},
};
use crate::regrid::{
    simd::{LANES, Plane, vectorized},
    weights::axis::Tap,
};

/// The targets whose sums run side by side.
const ABREAST: usize = 4;
/// The targets of a pair of slices.
pub(super) const PAIRED: usize = 2 * ABREAST;
/// The most targets of one matrix.
pub(super) const MAX_TARGETS: usize = 1 << 14;
/// So many slices take about as long as a turn of the pass along y.
const SLICES_PER_TURN: usize = 2;
/// With one array, a pair of slices is quickly done, so a turn takes so many.
const PAIRS_PER_TURN: usize = 2;
/// For fewer arrays than this, transposing them costs more than it gains.
const WORTH_TRANSPOSING: usize = 3;

/// The place of each weight's source, in the narrowest type that holds them.
enum Places {
    Near(Vec<[u16; ABREAST]>),
    Far(Vec<[u32; ABREAST]>),
}

trait SourcePlace: Copy + Into<u32> {}
impl<P: Copy + Into<u32>> SourcePlace for P {}

/// Which targets share a slice.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grouping {
    /// Those with about as many terms, which wastes the fewest. The slices come in pairs that have
    /// equally many. The longest come first, while the output is still being prefetched.
    ByTerms,
    /// Neighbours, whose sums can go straight into rows.
    ByPlace,
}

/// Some targets, and the most terms that one of them has.
struct Slice {
    targets: [u16; ABREAST],
    terms: u32,
}

pub(super) struct Matrix {
    pub sources: usize,
    pub targets: usize,
    grouping: Grouping,
    slices: Vec<Slice>,
    /// A target that has run out of terms has the weight 0, and the place after the last source.
    places: Places,
    weights: Vec<[f64; ABREAST]>,
}

impl Matrix {
    /// From the taps of each target. `place` tells which of the `sources` has a tap's index.
    pub fn new(
        taps: &[&[Tap]],
        sources: usize,
        place: &dyn Fn(usize) -> usize,
        grouping: Grouping,
    ) -> Self {
        let mut order: Vec<u16> = (0..taps.len() as u16).collect();
        let together = match grouping {
            Grouping::ByTerms => {
                order.sort_by_key(|&target| Reverse(taps[usize::from(target)].len()));
                PAIRED
            }
            Grouping::ByPlace => ABREAST,
        };
        let (mut slices, mut places, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for first in (0..order.len()).step_by(together) {
            // The last group overlaps the one before.
            let group = &order[first.min(order.len().saturating_sub(together))..];
            let target = |i: usize| group[i.min(group.len() - 1)];
            let terms = (0..together).fold(0, |most, i| most.max(taps[target(i) as usize].len()));
            for start in (0..together).step_by(ABREAST) {
                let targets: [u16; ABREAST] = std::array::from_fn(|i| target(start + i));
                let taps = targets.map(|target| taps[usize::from(target)]);
                for term in (0..terms).map(|term| taps.map(|taps| taps.get(term))) {
                    places.push(term.map(|tap| tap.map_or(sources, |tap| place(tap.index)) as u32));
                    weights.push(term.map(|tap| tap.map_or(0.0, |tap| tap.weight)));
                }
                let terms = terms as u32;
                slices.push(Slice { targets, terms });
            }
        }
        weights.shrink_to_fit();
        Self {
            sources,
            targets: taps.len(),
            grouping,
            slices,
            places: match u16::try_from(sources) {
                Ok(_) => Places::Near(places.iter().map(|four| four.map(|p| p as u16)).collect()),
                Err(_) => Places::Far(places),
            },
            weights,
        }
    }

    pub fn terms(&self) -> usize {
        self.weights.len() * ABREAST
    }

    /// The turns that one product gives to a [`Prefetcher`].
    pub fn turns(&self) -> usize {
        self.slices.len().div_ceil(SLICES_PER_TURN)
    }

    /// The products with up to [`LANES`] arrays, of a matrix that is grouped by terms.
    pub fn apply(
        &self,
        sources: &[&Plane],
        targets: &mut [&mut [f64]],
        transposed: &mut [Plane; 2],
        ahead: &mut Prefetcher,
    ) {
        if sources.len() >= WORTH_TRANSPOSING {
            ahead.spread_over(self.turns());
            let rows = std::array::from_fn(|i| sources[i.min(sources.len() - 1)].padded());
            to_columns(rows, self.columns(transposed, LANES));
            return self.apply_to_columns(
                transposed,
                &mut targets.iter_mut().map(|it| &mut **it),
                ahead,
            );
        }
        let (pairs, weights) = (self.slices.as_chunks().0, &self.weights);
        ahead.spread_over(pairs.len().div_ceil(PAIRS_PER_TURN) * sources.len());
        for (source, out) in sources.iter().map(|it| it.padded()).zip(targets) {
            match &self.places {
                Places::Near(places) => multiply_one(pairs, places, weights, source, out, ahead),
                Places::Far(places) => multiply_one(pairs, places, weights, source, out, ahead),
            }
        }
    }

    /// Where to put the sources for [`Matrix::apply_to_columns`], rounded up to a multiple.
    pub fn columns<'t>(&self, transposed: &'t mut [Plane; 2], multiple: usize) -> &'t mut [Column] {
        let len = self.sources.next_multiple_of(multiple);
        &mut transposed[0].resize((len + 1) * LANES).as_chunks_mut().0[..len]
    }

    /// Makes up to [`LANES`] rows of targets from the sources in [`Matrix::columns`].
    pub fn apply_to_columns(
        &self,
        [sources, targets]: &mut [Plane; 2],
        rows: &mut dyn Iterator<Item = &mut [f64]>,
        ahead: &mut Prefetcher,
    ) {
        let sources = sources.as_chunks_mut().0;
        sources[self.sources] = [0.0; LANES];
        let rows: [_; LANES] = std::array::from_fn(|_| rows.next().unwrap_or_default());
        if let (Grouping::ByPlace, Places::Near(places)) = (self.grouping, &self.places)
            && self.targets >= ABREAST
            && !rows[LANES - 1].is_empty()
        {
            return multiply_into_rows(self, places, sources, rows, ahead);
        }
        let targets = targets.resize(self.targets.next_multiple_of(LANES) * LANES);
        let targets = targets.as_chunks_mut().0;
        match &self.places {
            Places::Near(places) => multiply_columns(self, places, sources, targets, ahead),
            Places::Far(places) => multiply_columns(self, places, sources, targets, ahead),
        }
        to_rows(targets, rows);
    }
}

/// One term for each of a slice's targets.
#[inline(always)]
fn term<S: Simd, P: SourcePlace>(
    simd: S,
    places: &[P; ABREAST],
    weights: [f64; ABREAST],
    sources: &[f64],
) -> f64x4<S> {
    let source = |lane: usize| sources[places[lane].into() as usize];
    let sources = [source(0), source(1), source(2), source(3)];
    f64x4::simd_from(simd, sources) * f64x4::simd_from(simd, weights)
}

vectorized! {
    fn multiply_one<P: SourcePlace>(
        simd; pairs: &[[Slice; 2]], places: &[[P; ABREAST]], weights: &[[f64; ABREAST]],
        sources: &[f64], out: &mut [f64], ahead: &mut Prefetcher,
    ) {
        let (mut places, mut weights) = (places, &weights[..places.len()]);
        for (number, pair) in pairs.iter().enumerate() {
            if number % PAIRS_PER_TURN == 0 {
                ahead.turn(simd);
            }
            let (terms, mut sums) = (pair[0].terms as usize, [f64x4::splat(simd, 0.0); 2]);
            let (own_places, own_weights);
            (own_places, places) = places.split_at(2 * terms);
            (own_weights, weights) = weights.split_at(2 * terms);
            for i in 0..terms {
                sums[0] += term(simd, &own_places[i], own_weights[i], sources);
                sums[1] += term(simd, &own_places[terms + i], own_weights[terms + i], sources);
            }
            for half in 0..2 {
                for lane in 0..ABREAST {
                    out[usize::from(pair[half].targets[lane])] = sums[half][lane];
                }
            }
        }
    }
}

/// The sums of a slice's targets, in each of [`LANES`] arrays.
#[inline(always)]
fn sum_columns<S: Simd, P: SourcePlace>(
    simd: S,
    places: &[[P; ABREAST]],
    weights: &[[f64; ABREAST]],
    sources: &[Column],
) -> [Column; ABREAST] {
    let mut sums = [f64x8::splat(simd, 0.0); ABREAST];
    for term in 0..places.len() {
        for lane in 0..ABREAST {
            let source = f64x8::simd_from(simd, sources[places[term][lane].into() as usize]);
            sums[lane] += source * weights[term][lane];
        }
    }
    [
        sums[0].into(),
        sums[1].into(),
        sums[2].into(),
        sums[3].into(),
    ]
}

vectorized! {
    fn multiply_columns<P: SourcePlace>(
        simd; matrix: &Matrix, places: &[[P; ABREAST]], sources: &[Column], out: &mut [Column],
        ahead: &mut Prefetcher,
    ) {
        let (weights, mut own) = (&matrix.weights[..places.len()], 0..0);
        for (number, slice) in matrix.slices.iter().enumerate() {
            if number % SLICES_PER_TURN == 0 {
                ahead.turn(simd);
            }
            own = own.end..own.end + slice.terms as usize;
            let sums = sum_columns(simd, &places[own.clone()], &weights[own.clone()], sources);
            for lane in 0..ABREAST {
                out[usize::from(slice.targets[lane])] = sums[lane];
            }
        }
    }
}

vectorized! {
    /// For slices of neighbours. Their sums are transposed while they are still in registers.
    fn multiply_into_rows(
        simd; matrix: &Matrix, places: &[[u16; ABREAST]], sources: &[Column],
        rows: [&mut [f64]; LANES], ahead: &mut Prefetcher,
    ) {
        // With one length for all rows, one check of bounds serves them all.
        let mut rows = rows;
        each_lane!(i => rows[i] = &mut std::mem::take(&mut rows[i])[..matrix.targets]);
        let (weights, mut own) = (&matrix.weights[..places.len()], 0..0);
        for (number, slice) in matrix.slices.iter().enumerate() {
            if number % SLICES_PER_TURN == 0 {
                ahead.turn(simd);
            }
            own = own.end..own.end + slice.terms as usize;
            let sums = sum_columns(simd, &places[own.clone()], &weights[own.clone()], sources);
            let at = usize::from(slice.targets[0]);
            for half in 0..2 {
                let of = |target: usize| sums[target].as_chunks().0[half];
                let quarter = transpose_quarter(simd, [of(0), of(1), of(2), of(3)]);
                for row in 0..4 {
                    rows[4 * half + row][at..at + ABREAST].copy_from_slice(&quarter[row]);
                }
            }
        }
    }
}
