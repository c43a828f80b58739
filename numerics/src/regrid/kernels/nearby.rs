//! A sparse matrix in which neighbouring targets have neighbouring sources, as they do between grids that
//! have rows. It needs AVX-512.
//!
//! That picks eight sources out of two vectors with one instruction, where scattered ones take eight loads. The
//! weights then set the pace, since they come from far caches. So they are stored without any padding.

use std::sync::Arc;

use fearless_simd::{f64x8, prelude::*, u64x8};

use super::{
    along_y::store,
    prefetch::{Prefetcher, Turns},
    results::{Finisher, Finishing, Results},
    shoreline::vector_starts,
};
use crate::regrid::{
    simd::{Float, LANES, prefetch, vectorized},
    tiles::bits::inside,
    weights::axis::Tap,
};

/// AVX-512 picks any of so many neighbouring cells with one instruction.
pub(super) const NEAR: usize = 2 * LANES;
/// The bits of a place among those.
const PICK_BITS: usize = NEAR.ilog2() as usize;
/// Terms must have so many taps on average. Emptier ones are slower than scattered ones.
const FEWEST_TAPS: usize = if cfg!(test) { 4 } else { 5 };
/// So many bytes ahead, weights are prefetched.
const LEAD: usize = 2048;
/// So many vectors of targets get their turns from the prefetcher at a time.
const VECTORS_AT_ONCE: usize = 64;

/// The next tap of each of [`LANES`] targets, or of some of them.
///
/// From the lowest bit on, it has a bit for each lane that has a tap, the first of [`NEAR`] cells that have all
/// its sources, and which of those cells each lane takes. One load so gives every lane its pick.
#[derive(Clone, Copy)]
struct NearbyTerm(u64);

impl NearbyTerm {
    /// From the place that each lane reads, if any. There is none if those lie far apart.
    fn new(places: [Option<usize>; LANES], last_start: usize) -> Option<Self> {
        let start = last_start.min(places.into_iter().flatten().min()?);
        let mut bits = u64::from(u32::try_from(start << LANES).ok()?);
        for (lane, place) in places.into_iter().enumerate() {
            let Some(place) = place else { continue };
            let pick = Some(place - start).filter(|&pick| pick < NEAR)?;
            bits |= (pick as u64) << Self::pick_shift(lane) | 1 << lane;
        }
        Some(Self(bits))
    }

    #[inline(always)]
    fn pick_shift(lane: usize) -> u64 {
        u64::from(u32::BITS) + (lane * PICK_BITS) as u64
    }

    #[inline(always)]
    fn start(self) -> usize {
        (self.0 as u32 >> LANES) as usize
    }

    #[inline(always)]
    fn lanes(self) -> u8 {
        self.0 as u8
    }

    fn place(self, lane: usize) -> Option<usize> {
        let pick = (self.0 >> Self::pick_shift(lane)) as usize % NEAR;
        (self.lanes() >> lane & 1 == 1).then_some(self.start() + pick)
    }

    /// The value of each lane's source, or 0. `pick` is the [`picker`].
    #[inline(always)]
    fn read<S: Simd, T: Float>(
        self,
        simd: S,
        pick: &impl Fn([f64; NEAR], u64x8<S>) -> f64x8<S>,
        source: &[T],
    ) -> f64x8<S> {
        let cells = window::<T, NEAR>(source, self.start()).as_chunks().0;
        let near: [[f64; LANES]; 2] = [
            T::load(simd, &cells[0]).into(),
            T::load(simd, &cells[1]).into(),
        ];
        let shifts = u64x8::simd_from(simd, std::array::from_fn(Self::pick_shift));
        let picks = u64x8::splat(simd, self.0) >> shifts;
        inside(simd, self.lanes(), pick(bytemuck::cast(near), picks))
    }
}

/// The `N` values from `start` on. A loop that has seen that there are so many at all checks this with one comparison.
#[inline(always)]
fn window<T, const N: usize>(values: &[T], start: usize) -> &[T; N] {
    assert!(values.len() >= N && start <= values.len() - N);
    values[start..].first_chunk().expect("they are there")
}

/// Deals the taps of a vector's targets out to terms whose sources lie within [`NEAR`] cells. Each target's
/// stay in their order.
fn nearby_terms(mut rest: [&[Tap]; LANES]) -> impl Iterator<Item = [Option<&Tap>; LANES]> {
    std::iter::from_fn(move || {
        let next = rest.iter().filter_map(|taps| taps.first());
        let end = next.map(|tap| tap.index).min()? + NEAR;
        Some(rest.each_mut().map(|taps| match taps.first()?.index < end {
            true => taps.split_off_first(),
            false => None,
        }))
    })
}

/// Its targets keep their order, so it stores whole vectors of finished results.
pub(super) struct NearbyMatrix {
    targets: usize,
    /// How many terms each [vector](vector_starts) of targets has.
    counts: Vec<u16>,
    terms: Vec<NearbyTerm>,
    /// Those of the lanes that each term has, and then a vector of zeros.
    weights: Arc<[f64]>,
}

impl NearbyMatrix {
    /// From the taps of each target. `place` tells where an array has a tap's index. There is none if the
    /// processor cannot pick, or if the terms would be too empty.
    pub fn new(taps: &[&[Tap]], place: &dyn Fn(usize) -> usize) -> Option<Self> {
        let count: usize = taps.iter().map(|taps| taps.len()).sum();
        can_pick().then(|| Self::of_at_most(count.div_ceil(FEWEST_TAPS), taps, place))?
    }

    fn of_at_most(
        most_terms: usize,
        taps: &[&[Tap]],
        place: &dyn Fn(usize) -> usize,
    ) -> Option<Self> {
        let greatest = taps.iter().copied().flatten().map(|tap| tap.index).max()?;
        let last_start = (place(greatest) + 1).checked_sub(NEAR)?;
        let (mut counts, mut terms, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for first in vector_starts(taps.len()) {
            let own =
                std::array::from_fn(|lane| taps.get(first + lane).copied().unwrap_or_default());
            let before = terms.len();
            for term in nearby_terms(own) {
                let places = term.map(|tap| Some(place(tap?.index)));
                terms.push(
                    NearbyTerm::new(places, last_start).filter(|_| terms.len() < most_terms)?,
                );
                weights.extend(term.into_iter().flatten().map(|tap| tap.weight));
            }
            counts.push(u16::try_from(terms.len() - before).ok()?);
        }
        weights.extend([0.0; LANES]);
        terms.shrink_to_fit();
        Some(Self {
            targets: taps.len(),
            counts,
            terms,
            weights: weights.into(),
        })
    }

    /// The taps of each target, with the places of their sources.
    pub fn taps(&self) -> Vec<Vec<Tap>> {
        let mut all = vec![Vec::new(); self.targets];
        let (mut terms, mut weights) = (self.terms.iter(), self.weights.iter());
        for (first, &count) in vector_starts(self.targets).zip(&self.counts) {
            // The last vector overlaps the one before.
            all[first..].iter_mut().take(LANES).for_each(Vec::clear);
            for term in terms.by_ref().take(count.into()) {
                let places = (0..LANES).filter_map(|lane| Some((lane, term.place(lane)?)));
                for ((lane, index), &weight) in places.zip(&mut weights) {
                    all[first + lane].push(Tap { index, weight });
                }
            }
        }
        all
    }

    /// Like [`Matrix::without_gaps`](super::matrix::Matrix::without_gaps). There is none if that array has
    /// the sources far apart.
    pub fn without_gaps(
        &self,
        target_weights: &[f64],
        place: &dyn Fn(usize) -> Option<usize>,
    ) -> Option<Self> {
        let mut all = self.taps();
        for (taps, weight) in all.iter_mut().zip(target_weights) {
            taps.retain_mut(|tap| {
                let found = place(tap.index).filter(|_| !weight.is_nan());
                found.map(|place| tap.index = place).is_some()
            });
        }
        let all = Vec::from_iter(all.iter().map(Vec::as_slice));
        let mut matrix = Self::of_at_most(2 * self.terms.len(), &all, &|place| place)?;
        let bits = bytemuck::cast_slice::<f64, u64>;
        if bits(&matrix.weights) == bits(&self.weights) {
            matrix.weights = self.weights.clone();
        }
        Some(matrix)
    }

    /// Each gives the prefetcher a turn.
    pub fn terms(&self) -> usize {
        self.terms.len()
    }

    pub fn multiply<T: Float, U: Float>(
        &self,
        source: &[T],
        out: &mut Results<U>,
        ahead: &mut Prefetcher,
    ) {
        let progress = &mut Progress {
            terms: &self.terms,
            weights: &self.weights,
            next_weight: 0,
        };
        let mut run = |counts: &[u16], results: &mut [[U; LANES]]| {
            let turns = ahead.turns(counts.iter().map(|&count| usize::from(count)).sum());
            multiply(progress, counts, source, results, &mut out.finishing, turns);
        };
        let cells = &mut out.cells[..self.targets];
        let (whole, last) = self.counts.split_at(self.targets / LANES);
        let results = cells.as_chunks_mut().0.chunks_mut(VECTORS_AT_ONCE);
        (whole.chunks(VECTORS_AT_ONCE).zip(results))
            .for_each(|(counts, results)| run(counts, results));
        if !last.is_empty() {
            let mut results = [[U::default(); LANES]];
            run(last, &mut results);
            store(results[0], &mut cells[self.targets.saturating_sub(LANES)..]);
        }
    }
}

/// How far a product has come in a matrix.
struct Progress<'m> {
    terms: &'m [NearbyTerm],
    weights: &'m [f64],
    next_weight: usize,
}

vectorized! {
    /// Makes the next vectors of results, one for each count.
    fn multiply<T: Float, U: Float>(
        simd; progress: &mut Progress, counts: &[u16], source: &[T], results: &mut [[U; LANES]],
        finishing: &mut Finishing, turns: Turns,
    ) {
        let (pick, spread) = picker(simd).zip(spreader(simd)).expect("the matrix is for this processor");
        let Progress { mut terms, weights, mut next_weight } = *progress;
        let (mut finisher, mut turns) = (Finisher::new(simd, finishing), turns);
        let (needs, results) = (finishing.next_needs(counts.len()), &mut results[..counts.len()]);
        assert!(weights.len() >= LANES && source.len() >= NEAR);
        for at in 0..counts.len() {
            let mut sums = f64x8::splat(simd, 0.0);
            prefetch(simd, terms.as_ptr().addr() + LEAD / 4);
            for term in terms.split_off(..counts[at].into()).expect("they are stored") {
                turns.take(simd, 1);
                let packed = window(weights, next_weight);
                prefetch(simd, packed.as_ptr().addr() + LEAD);
                next_weight += term.lanes().count_ones() as usize;
                sums += term.read(simd, &pick, source) * spread(*packed, term.lanes());
            }
            results[at] = finisher.results(needs[at], sums);
        }
        (progress.terms, progress.next_weight) = (terms, next_weight);
        finisher.end(finishing);
    }
}

/// What deals the first numbers of a vector out to the lanes of a mask, and gives the others 0.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn spreader<S: Simd>(simd: S) -> Option<impl Fn([f64; LANES], u8) -> f64x8<S>> {
    fearless_simd::kernel!(
        #[inline]
        fn spread(avx512: Avx512, packed: [f64; LANES], lanes: u8) -> [f64; LANES] {
            let packed = f64x8::simd_from(avx512, packed).into();
            let spread = std::arch::x86_64::_mm512_maskz_expand_pd(lanes, packed);
            f64x8::simd_from(avx512, spread).into()
        }
    );
    let avx512 = simd.level().as_avx512()?;
    Some(
        #[inline(always)]
        move |packed, lanes| spread(avx512, packed, lanes).simd_into(simd),
    )
}

#[cfg(not(target_arch = "x86_64"))]
fn spreader<S: Simd>(_: S) -> Option<fn([f64; LANES], u8) -> f64x8<S>> {
    None
}

/// What picks a vector out of [`NEAR`] cells, where that takes one instruction. It heeds only the lowest
/// [bits](PICK_BITS) of a place.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn picker<S: Simd>(simd: S) -> Option<impl Fn([f64; NEAR], u64x8<S>) -> f64x8<S>> {
    fearless_simd::kernel!(
        #[inline]
        fn pick(avx512: Avx512, near: [f64; NEAR], places: [u64; LANES]) -> [f64; LANES] {
            let (low, high) = near.split_at(LANES);
            let low = f64x8::from_slice(avx512, low).into();
            let high = f64x8::from_slice(avx512, high).into();
            let places = u64x8::simd_from(avx512, places).into();
            let picked = std::arch::x86_64::_mm512_permutex2var_pd(low, places, high);
            f64x8::simd_from(avx512, picked).into()
        }
    );
    let avx512 = simd.level().as_avx512()?;
    Some(
        #[inline(always)]
        move |near, places: u64x8<S>| pick(avx512, near, places.into()).simd_into(simd),
    )
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn picker<S: Simd>(_: S) -> Option<fn([f64; NEAR], u64x8<S>) -> f64x8<S>> {
    None
}

vectorized! {
    /// Whether this processor has a [`picker`].
    fn can_pick(simd;) -> bool {
        picker(simd).is_some()
    }
}
