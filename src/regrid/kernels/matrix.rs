//! A sparse matrix in sliced ELLPACK form, and its product with one array or with eight.

use fearless_simd::{f64x8, prelude::*};

use super::{
    prefetch::Prefetcher,
    transpose::{Column, to_columns, to_rows},
};
use crate::regrid::{
    simd::{LANES, Plane, vectorized},
    weights::axis::Tap,
};

/// The targets whose sums run side by side.
pub(super) const ABREAST: usize = 4;
/// The most targets of one matrix.
pub(super) const MAX_TARGETS: usize = 1 << 14;
/// So many slices take about as long as a turn of the pass along y.
const SLICES_PER_TURN: usize = 2;
/// For fewer arrays than this, transposing them costs more than it gains.
const WORTH_TRANSPOSING: usize = 3;

/// The place of each weight's source, in the narrowest type that holds them.
enum Places {
    Near(Vec<[u16; ABREAST]>),
    Far(Vec<[u32; ABREAST]>),
}

trait Place: Copy + Into<u32> {}
impl<P: Copy + Into<u32>> Place for P {}

/// Targets with about as many terms, and the most of those.
struct Slice {
    targets: [u16; ABREAST],
    terms: u32,
}

pub(super) struct Matrix {
    pub sources: usize,
    pub targets: usize,
    slices: Vec<Slice>,
    /// A target that has run out of terms has the weight 0, and the place after the last source.
    places: Places,
    weights: Vec<[f64; ABREAST]>,
}

impl Matrix {
    /// From the taps of each target. `place` tells which of the `sources` has a tap's index.
    pub fn new(taps: &[&[Tap]], sources: usize, place: &dyn Fn(usize) -> usize) -> Self {
        let mut order: Vec<u16> = (0..taps.len() as u16).collect();
        order.sort_by_key(|&target| taps[usize::from(target)].len());
        let (mut slices, mut places, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for slice in order.chunks(ABREAST) {
            let targets: [u16; ABREAST] = std::array::from_fn(|i| slice[i.min(slice.len() - 1)]);
            let taps = targets.map(|target| taps[usize::from(target)]);
            let terms = taps[ABREAST - 1].len();
            for term in (0..terms).map(|term| taps.map(|taps| taps.get(term))) {
                places.push(term.map(|tap| tap.map_or(sources, |tap| place(tap.index)) as u32));
                weights.push(term.map(|tap| tap.map_or(0.0, |tap| tap.weight)));
            }
            let terms = terms as u32;
            slices.push(Slice { targets, terms });
        }
        weights.shrink_to_fit();
        Self {
            sources,
            targets: taps.len(),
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

    /// The products with up to [`LANES`] arrays.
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
        ahead.spread_over(self.turns() * sources.len());
        for (source, target) in sources.iter().map(|it| it.padded()).zip(targets) {
            match &self.places {
                Places::Near(places) => multiply_one(self, places, source, target, ahead),
                Places::Far(places) => multiply_one(self, places, source, target, ahead),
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
        let targets = targets.resize(self.targets.next_multiple_of(LANES) * LANES);
        let targets = targets.as_chunks_mut().0;
        match &self.places {
            Places::Near(places) => multiply_columns(self, places, sources, targets, ahead),
            Places::Far(places) => multiply_columns(self, places, sources, targets, ahead),
        }
        to_rows(
            targets,
            std::array::from_fn(|_| rows.next().unwrap_or_default()),
        );
    }
}

vectorized! {
    fn multiply_one<P: Place>(
        simd; matrix: &Matrix, places: &[[P; ABREAST]], sources: &[f64], out: &mut [f64],
        ahead: &mut Prefetcher,
    ) {
        let mut terms = places.iter().zip(&matrix.weights);
        for (number, slice) in matrix.slices.iter().enumerate() {
            if number % SLICES_PER_TURN == 0 {
                ahead.turn(simd);
            }
            let mut sums = [0.0; ABREAST];
            for (places, weights) in terms.by_ref().take(slice.terms as usize) {
                for lane in 0..ABREAST {
                    sums[lane] += weights[lane] * sources[places[lane].into() as usize];
                }
            }
            for lane in 0..ABREAST {
                out[usize::from(slice.targets[lane])] = sums[lane];
            }
        }
    }
}

vectorized! {
    fn multiply_columns<P: Place>(
        simd; matrix: &Matrix, places: &[[P; ABREAST]], sources: &[Column], out: &mut [Column],
        ahead: &mut Prefetcher,
    ) {
        let mut terms = places.iter().zip(&matrix.weights);
        for (number, slice) in matrix.slices.iter().enumerate() {
            if number % SLICES_PER_TURN == 0 {
                ahead.turn(simd);
            }
            let mut sums = [f64x8::splat(simd, 0.0); ABREAST];
            for (places, weights) in terms.by_ref().take(slice.terms as usize) {
                for lane in 0..ABREAST {
                    let source = f64x8::simd_from(simd, sources[places[lane].into() as usize]);
                    sums[lane] += source * weights[lane];
                }
            }
            for lane in 0..ABREAST {
                out[usize::from(slice.targets[lane])] = sums[lane].into();
            }
        }
    }
}
