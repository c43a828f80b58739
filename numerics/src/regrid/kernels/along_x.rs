//! The separable kernel's pass along x: from a line of source columns to a row of target columns.
//!
//! A target's taps are neighbours in the line. So one load brings two of them, and nothing is transposed.

use fearless_simd::{f64x8, prelude::*, u64x8};

use super::{
    matrix::Matrix,
    places::{PlaceGroup, Places},
};
use crate::regrid::{
    simd::{CacheLine, LANES},
    weights::axis::Tap,
};

/// The weight after a target's last tap. No tap has it, though one may have `0.0`.
const NO_TAP: f64 = -0.0;
/// If no target has more taps than this, all get equally many, and the loop over them is unrolled.
pub(super) const UNROLLED: usize = 4;
/// AVX-512 picks any of so many neighbouring columns with one instruction.
pub(super) const NEAR: usize = 2 * LANES;

pub(super) struct AlongX {
    pub sources: usize,
    pub targets: usize,
    pub form: Form,
}

pub(super) enum Form {
    Windows(Windows),
    /// For fewer targets than fill a vector, and for taps that are seldom neighbours in rising order. It
    /// takes [`LANES`] lines at once.
    Scattered(Matrix),
}

/// The weights of each [vector](vector_starts) of targets.
pub(super) struct Windows {
    /// Where the line has each target's first tap.
    firsts: Places<u32>,
    /// Where each vector's weights begin, and where the last's end.
    starts: Vec<usize>,
    /// One for each tap.
    weights: Vec<CacheLine>,
    /// For each vector, whether all its taps are among the [`NEAR`] columns from its first on.
    is_near: Vec<bool>,
    /// The most taps of a target.
    pub most_taps: usize,
    /// The columns that are repeated after the line's own, for taps that lie across the seam.
    pub repeated: Vec<usize>,
}

/// The first column of each vector of a row. The last overlaps the one before.
#[inline(always)]
pub(super) fn vector_starts(width: usize) -> impl Iterator<Item = usize> {
    let last = width.saturating_sub(LANES);
    (0..width.div_ceil(LANES)).map(move |vector| last.min(vector * LANES))
}

impl AlongX {
    /// From the taps of each target. `place` tells which of the `sources` has a tap's index.
    pub fn new(taps: &[&[Tap]], sources: usize, place: &dyn Fn(usize) -> usize) -> Self {
        let mut repeated = Vec::new();
        let firsts = Vec::from_iter(taps.iter().map(|taps| {
            let places = Vec::from_iter(taps.iter().map(|tap| place(tap.index)));
            if places.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
                return places.first().copied().unwrap_or(0);
            }
            let first = sources + repeated.len();
            repeated.extend(places);
            first
        }));
        let form = match taps.len() >= LANES && repeated.len() <= sources.max(taps.len()) / 2 {
            true => Form::Windows(Windows::new(taps, &firsts, repeated)),
            false => Form::Scattered(Matrix::new(taps, sources, place)),
        };
        Self {
            sources,
            targets: taps.len(),
            form,
        }
    }
}

impl Windows {
    fn new(taps: &[&[Tap]], firsts: &[usize], repeated: Vec<usize>) -> Self {
        let most = |taps: &[&[Tap]]| taps.iter().fold(1, |most, taps| most.max(taps.len()));
        let (most_taps, mut starts, mut weights) = (most(taps), vec![0], Vec::new());
        for own in vector_starts(taps.len()).map(|at| &taps[at..at + LANES]) {
            let count = match most_taps {
                ..=UNROLLED => most_taps,
                _ => most(own),
            };
            let weight =
                |lane: usize, tap: usize| own[lane].get(tap).map_or(NO_TAP, |it| it.weight);
            weights.extend(
                (0..count).map(|tap| CacheLine(std::array::from_fn(|lane| weight(lane, tap)))),
            );
            starts.push(weights.len());
        }
        let group = |at: usize| std::array::from_fn(|lane| firsts[at + lane] as u32);
        let is_near = |at: usize| {
            let fits = |i: usize| {
                firsts[i] >= firsts[at] && firsts[i] + taps[i].len() <= firsts[at] + NEAR
            };
            (at..at + LANES).all(fits)
        };
        Self {
            is_near: vector_starts(taps.len()).map(is_near).collect(),
            firsts: Places::new(vector_starts(taps.len()).map(group).collect()),
            starts,
            weights,
            most_taps,
            repeated,
        }
    }

    /// Gives the sums of each of a row's so many vectors, by its number. `TAPS` is
    /// [`Self::most_taps`], which is at most [`UNROLLED`]. The line is that and [`NEAR`] longer than its
    /// columns and the repeated ones.
    #[inline(always)]
    pub fn unrolled<S: Simd, const TAPS: usize>(
        &self,
        simd: S,
        line: &[f64],
        vectors: usize,
    ) -> impl Fn(usize) -> f64x8<S> {
        let weights = &self.weights.as_chunks::<TAPS>().0[..vectors];
        let (is_near, firsts) = (&self.is_near[..vectors], self.firsts.groups(0..vectors));
        #[inline(always)]
        move |vector| {
            sum(
                simd,
                line,
                firsts.get(vector),
                is_near[vector],
                &weights[vector],
            )
        }
    }

    /// Like [`Self::unrolled`], for more taps.
    #[inline(always)]
    pub fn looped<S: Simd>(
        &self,
        simd: S,
        line: &[f64],
        vectors: usize,
    ) -> impl Fn(usize) -> f64x8<S> {
        let (starts, weights) = (&self.starts[..=vectors], &self.weights[..]);
        let (is_near, firsts) = (&self.is_near[..vectors], self.firsts.groups(0..vectors));
        #[inline(always)]
        move |vector| {
            sum(
                simd,
                line,
                firsts.get(vector),
                is_near[vector],
                &weights[starts[vector]..starts[vector + 1]],
            )
        }
    }
}

#[inline(always)]
fn sum<S: Simd>(
    simd: S,
    line: &[f64],
    firsts: PlaceGroup<u32>,
    is_near: bool,
    weights: &[CacheLine],
) -> f64x8<S> {
    let ((pairs, last), mut sums) = (weights.as_chunks::<2>(), f64x8::splat(simd, 0.0));
    if is_near && let Some(pick) = picker(simd, firsts, line) {
        for (tap, weights) in weights.iter().enumerate() {
            sums += term(pick(tap), weights);
        }
        return sums;
    }
    for (number, weights) in pairs.iter().enumerate() {
        let values = two_taps(simd, firsts, &line[2 * number..]);
        sums += term(values[0], &weights[0]);
        sums += term(values[1], &weights[1]);
    }
    if let [weights] = last {
        sums += term(two_taps(simd, firsts, &line[2 * pairs.len()..])[0], weights);
    }
    sums
}

/// What lies after a target's last tap may be infinite, so a weight of 0 would not clear it.
#[inline(always)]
fn term<S: Simd>(values: f64x8<S>, weights: &CacheLine) -> f64x8<S> {
    let weights = f64x8::simd_from(values.simd, weights.0);
    let is_past = weights.bitcast::<u64x8<S>>().simd_eq(NO_TAP.to_bits());
    is_past.select(f64x8::splat(values.simd, 0.0), values * weights)
}

/// The values at the places, and those after them.
#[inline(always)]
fn two_taps<S: Simd>(simd: S, firsts: PlaceGroup<u32>, line: &[f64]) -> [f64x8<S>; 2] {
    let pair = |lane| *firsts.read(lane, line);
    let low = unzip(simd, [pair(0), pair(1), pair(2), pair(3)]);
    let high = unzip(simd, [pair(4), pair(5), pair(6), pair(7)]);
    let half = |values: [f64; 4]| fearless_simd::f64x4::simd_from(simd, values);
    [
        half(low[0]).combine(half(high[0])),
        half(low[1]).combine(half(high[1])),
    ]
}

#[inline(always)]
fn unzip<S: Simd>(simd: S, pairs: [[f64; 2]; 4]) -> [[f64; 4]; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return unzip_in_registers(avx2, pairs);
    }
    let (_, [a, b, c, d]) = (simd, pairs);
    [[a[0], b[0], c[0], d[0]], [a[1], b[1], c[1], d[1]]]
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn unzip_in_registers(_avx2: Avx2, pairs: [[f64; 2]; 4]) -> [[f64; 4]; 2] {
        use std::arch::x86_64::*;
        let [a, b, c, d]: [__m128d; 4] = bytemuck::cast(pairs);
        let (even, odd) = (_mm256_set_m128d(c, a), _mm256_set_m128d(d, b));
        bytemuck::cast([_mm256_unpacklo_pd(even, odd), _mm256_unpackhi_pd(even, odd)])
    }
);

/// What gives each target's value for a tap, of a vector that is near, where that is quicker.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn picker<S: Simd>(
    simd: S,
    firsts: PlaceGroup<u32>,
    line: &[f64],
) -> Option<impl Fn(usize) -> f64x8<S>> {
    fearless_simd::kernel!(
        #[inline]
        fn pick(
            avx512: Avx512,
            near: [f64; NEAR],
            firsts: [u32; LANES],
            shift: i64,
        ) -> [f64; LANES] {
            use std::arch::x86_64::*;
            let (low, high) = near.split_at(LANES);
            let low = f64x8::from_slice(avx512, low).into();
            let high = f64x8::from_slice(avx512, high).into();
            let firsts = _mm512_cvtepu32_epi64(bytemuck::cast(firsts));
            let places = _mm512_add_epi64(firsts, _mm512_set1_epi64(shift));
            f64x8::simd_from(avx512, _mm512_permutex2var_pd(low, places, high)).into()
        }
    );
    let (avx512, near) = (simd.level().as_avx512()?, *firsts.read(0, line));
    let (first, firsts) = (firsts.place(0) as i64, firsts.places());
    Some(
        #[inline(always)]
        move |tap| pick(avx512, near, firsts, tap as i64 - first).simd_into(simd),
    )
}

#[cfg(not(target_arch = "x86_64"))]
fn picker<S: Simd>(_: S, _: PlaceGroup<u32>, _: &[f64]) -> Option<fn(usize) -> f64x8<S>> {
    None
}
