//! A sparse matrix in sliced ELLPACK form, and its product with one array or with eight.

use std::{cmp::Reverse, ops::Range};

use fearless_simd::{f64x8, prelude::*};

use super::{
    places::{Place, Places},
    prefetch::Prefetcher,
    results::{Finisher, Results},
    transpose::{Column, each_lane, to_columns, to_rows},
};
use crate::regrid::{
    simd::{CacheLine, Float, LANES, Plane, vectorized},
    weights::axis::Tap,
};

/// The most targets of one matrix.
pub(super) const MAX_TARGETS: usize = 1 << 14;
/// For fewer arrays than this, transposing them costs more than it gains.
const WORTH_TRANSPOSING: usize = 3;

/// With several arrays, the sums of more targets than this would not fit the registers of AVX2.
const HALF: usize = LANES / 2;
/// The turns that a slice gives to the prefetcher with one array, and a term with several.
const TURNS: usize = 4;
/// With one array, so many slices ask for their turns together, which keeps branches out of the loop.
const SLICES_AT_ONCE: usize = 16;

/// The place of each weight's source, in the narrowest type that holds them.
enum AnyPlaces {
    Near(Places<u16>),
    Far(Places<u32>),
}

macro_rules! with_places {
    ($matrix:expr, $places:ident => $body:expr) => {
        match &$matrix.places {
            AnyPlaces::Near($places) => $body,
            AnyPlaces::Far($places) => $body,
        }
    };
}

/// Targets whose sums run side by side. The last of too few is repeated.
struct Slice {
    targets: [u16; LANES],
    /// The most that one of them has.
    terms: u32,
}

/// Targets are sorted by their number of terms, which wastes the fewest and keeps branches predictable.
pub(in crate::regrid) struct Matrix {
    sources: usize,
    targets: usize,
    slices: Vec<Slice>,
    /// A target that has run out of terms has the weight 0.
    places: AnyPlaces,
    weights: Vec<CacheLine>,
    /// For the first slices, what their sums are divided by.
    divisors: Vec<CacheLine>,
    /// The targets that are in no slice, since they have no data.
    missing: Vec<u16>,
}

impl Matrix {
    /// From the taps of each target. `place` tells which of the `sources` has a tap's index. It is for
    /// [padded](Plane::padded) arrays: a target that has run out of terms reads the 0 after the last source.
    pub fn new(taps: &[&[Tap]], sources: usize, place: &dyn Fn(usize) -> usize) -> Self {
        Self::sliced(taps, &vec![1.0; taps.len()], place, sources, sources)
    }

    /// The matrix for one pattern of gaps. `place` tells where an array has one of this matrix's sources,
    /// unless that is a gap. Each target is divided by its weight, which is NaN if it has no data.
    pub(super) fn without_gaps(
        &self,
        weights: &[f64],
        place: &dyn Fn(usize) -> Option<usize>,
    ) -> Self {
        let (mut kept, mut ranges) = (Vec::new(), vec![0..0; self.targets]);
        for (slice, terms) in self.slices() {
            for (lane, target) in slice.targets.map(usize::from).into_iter().enumerate() {
                let start = kept.len();
                for term in terms.clone().filter(|_| !weights[target].is_nan()) {
                    let source = with_places!(self, places => places.groups(term..term + 1).get(0).place(lane));
                    let weight = self.weights[term].0[lane];
                    let index = (source < self.sources).then(|| place(source)).flatten();
                    kept.extend(index.map(|index| Tap { index, weight }));
                }
                ranges[target] = start..kept.len();
            }
        }
        let taps = Vec::from_iter(ranges.into_iter().map(|range| &kept[range]));
        // Any cell with data can be multiplied by 0. If it is infinite, the product says so.
        let spare = kept.first().map_or(0, |tap| tap.index);
        Self::sliced(&taps, weights, &|place| place, self.sources, spare)
    }

    /// A target that has run out of terms reads the `spare` place.
    fn sliced(
        taps: &[&[Tap]],
        divisors: &[f64],
        place: &dyn Fn(usize) -> usize,
        sources: usize,
        spare: usize,
    ) -> Self {
        let (missing, mut order): (Vec<u16>, Vec<u16>) =
            (0..taps.len() as u16).partition(|&target| divisors[usize::from(target)].is_nan());
        let is_whole = |&target: &u16| divisors[usize::from(target)] == 1.0;
        order.sort_by_key(|target| (is_whole(target), Reverse(taps[usize::from(*target)].len())));
        let (partial, whole) = order.split_at(order.partition_point(|target| !is_whole(target)));
        let (mut slices, mut places, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for group in partial.chunks(LANES).chain(whole.chunks(LANES)) {
            let targets: [u16; LANES] =
                std::array::from_fn(|lane| group[lane.min(group.len() - 1)]);
            let taps = targets.map(|target| taps[usize::from(target)]);
            for term in (0..taps[0].len()).map(|term| taps.map(|taps| taps.get(term))) {
                places.push(term.map(|tap| tap.map_or(spare, |tap| place(tap.index)) as u32));
                weights.push(CacheLine(term.map(|tap| tap.map_or(0.0, |tap| tap.weight))));
            }
            let terms = taps[0].len() as u32;
            slices.push(Slice { targets, terms });
        }
        weights.shrink_to_fit();
        let divided = slices[..partial.len().div_ceil(LANES)].iter();
        let is_near = (places.as_flattened().iter()).all(|&place| u16::try_from(place).is_ok());
        Self {
            sources,
            targets: taps.len(),
            divisors: Vec::from_iter(
                divided.map(|it| CacheLine(it.targets.map(|i| divisors[usize::from(i)]))),
            ),
            slices,
            places: match is_near {
                true => AnyPlaces::Near(Places::new(Vec::from_iter(
                    places.iter().map(|group| group.map(|place| place as u16)),
                ))),
                false => AnyPlaces::Far(Places::new(places)),
            },
            weights,
            missing,
        }
    }

    /// Each slice, with the numbers of its terms.
    #[inline(always)]
    fn slices(&self) -> impl Iterator<Item = (&Slice, Range<usize>)> {
        self.slices.iter().scan(0, |end, slice| {
            let start = std::mem::replace(end, *end + slice.terms as usize);
            Some((slice, start..*end))
        })
    }

    pub fn terms(&self) -> usize {
        self.weights.len() * LANES
    }

    /// The turns that the products with so many arrays give to a [`Prefetcher`].
    pub(super) fn turns(&self, arrays: usize) -> usize {
        match arrays {
            ..WORTH_TRANSPOSING => TURNS * self.slices.len() * arrays,
            _ => TURNS * self.weights.len() * self.targets.min(LANES).div_ceil(HALF) / 2,
        }
    }

    /// The product with one array. It gives whether all results are finite.
    pub fn multiply<T: Float, U: Float>(
        &self,
        source: &[T],
        out: Results<U>,
        ahead: &mut Prefetcher,
    ) -> bool {
        with_places!(self, places => multiply_one(self, places, source, out, ahead))
    }

    /// The sums for up to [`LANES`] arrays, of a matrix that is not for a pattern of gaps.
    pub(super) fn multiply_many(
        &self,
        sources: &[&Plane],
        targets: &mut [&mut [f64]],
        [columns, sums]: &mut [Plane; 2],
        ahead: &mut Prefetcher,
    ) {
        if sources.len() < WORTH_TRANSPOSING {
            for (source, target) in sources.iter().zip(targets) {
                self.multiply(source.padded(), Results::sums(target, 0), ahead);
            }
            return;
        }
        let columns = columns.resize((self.sources + 1).next_multiple_of(LANES) * LANES);
        let sums = sums.resize(self.targets.next_multiple_of(LANES) * LANES);
        let (columns, sums) = (columns.as_chunks_mut().0, sums.as_chunks_mut().0);
        let rows = std::array::from_fn(|lane| sources[lane.min(sources.len() - 1)].padded());
        to_columns(rows, columns);
        with_places!(self, places => multiply_columns(self, places, columns, sums, ahead));
        let mut targets = targets.iter_mut().map(|it| &mut **it);
        to_rows(
            sums,
            [(); LANES].map(|()| targets.next().unwrap_or_default()),
        );
    }
}

vectorized! {
    fn multiply_one<P: Place, T: Float, U: Float>(
        simd; matrix: &Matrix, places: &Places<P>, source: &[T], out: Results<U>,
        ahead: &mut Prefetcher,
    ) -> bool {
        let (mut finisher, mut divisors) = (Finisher::new(simd, out.conversion), matrix.divisors.iter());
        let mut turns = ahead.turns(simd, 0);
        for (number, (slice, terms)) in matrix.slices().enumerate() {
            if number % SLICES_AT_ONCE == 0 {
                turns = ahead.turns(simd, TURNS * SLICES_AT_ONCE.min(matrix.slices.len() - number));
            }
            turns.take(simd, TURNS);
            let mut sums = f64x8::splat(simd, 0.0);
            let (groups, weights) = (places.groups(terms.clone()), &matrix.weights[terms]);
            for (term, weights) in weights.iter().enumerate() {
                let group = groups.get(term);
                let mut values = [T::default(); LANES];
                each_lane!(lane => [values[lane]] = *group.read(lane, source));
                sums += T::load(simd, &values) * f64x8::simd_from(simd, weights.0);
            }
            let results: [U; LANES] = match divisors.next() {
                Some(divisors) => finisher.divided(sums, divisors),
                None => finisher.whole(sums),
            };
            each_lane!(lane => out.cells[usize::from(slice.targets[lane])] = results[lane]);
        }
        let [missing, ..] = finisher.missing::<U>();
        for &target in &matrix.missing {
            out.cells[usize::from(target)] = missing;
        }
        finisher.all_finite()
    }
}

vectorized! {
    fn multiply_columns<P: Place>(
        simd; matrix: &Matrix, places: &Places<P>, sources: &[Column], out: &mut [Column],
        ahead: &mut Prefetcher,
    ) {
        for (slice, terms) in matrix.slices() {
            let halves = if matrix.targets > HALF { 2 } else { 1 };
            let mut turns = ahead.turns(simd, TURNS * terms.len() * halves / 2);
            for first in (0..halves).map(|half| half * HALF) {
                let mut sums = [f64x8::splat(simd, 0.0); HALF];
                let (groups, weights) = (places.groups(terms.clone()), &matrix.weights[terms.clone()]);
                for (term, weights) in weights.iter().enumerate() {
                    let group = groups.get(term);
                    turns.take(simd, TURNS / 2);
                    for (i, sums) in sums.iter_mut().enumerate() {
                        let [column] = *group.read(first + i, sources);
                        *sums += f64x8::simd_from(simd, column) * weights.0[first + i];
                    }
                }
                for i in 0..HALF {
                    out[usize::from(slice.targets[first + i])] = sums[i].into();
                }
            }
        }
    }
}
