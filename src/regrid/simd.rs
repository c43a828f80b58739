//! The inner loops, each compiled for several instruction sets and chosen at run time.
//!
//! They are plain loops that the compiler vectorises. It neither reorders a sum nor fuses a
//! product into one, so every instruction set gives the same bits.

use super::weights::axis::Tap;
use crate::element::Element;

/// The most rows that one loop reads.
pub(super) const ROWS: usize = 4;
/// Any mean of values smaller than this fits an `f32`.
pub(super) const MAX_FAST_MAGNITUDE: f64 = 1e38;
const SIGN: u64 = 1 << 63;

#[cfg(test)]
thread_local! {
    /// Makes this thread use these vectors for blocks, and the baseline for plain loops.
    pub(super) static NARROW: std::cell::Cell<Option<fearless_simd::Level>> =
        const { std::cell::Cell::new(None) };
}

/// Declares a function that runs with the widest vectors that the processor has.
/// NEON is part of the baseline on AArch64.
macro_rules! kernel {
    ($(#[$meta:meta])* $vis:vis fn $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),* $(,)?)
        $(-> $result:ty)? $body:block) => {
        $(#[$meta])*
        $vis fn $name<$($generics)*>($($argument: $type),*) $(-> $result)? {
            #[cfg(test)]
            if $crate::regrid::simd::NARROW.get().is_some() {
                return $body;
            }
            #[multiversion::multiversion(targets(
                "x86_64+avx512f+avx512vl+avx512bw+avx512dq",
                "x86_64+avx2"
            ))]
            fn widest<$($generics)*>($($argument: $type),*) $(-> $result)? $body
            widest($($argument),*)
        }
    };
}
pub(super) use kernel;

/// Evaluates an expression with a constant for a count from 1 to [`ROWS`].
macro_rules! with_count {
    ($count:expr, $name:ident => $body:expr) => {
        match $count {
            1 => with_count!(@ 1, $name, $body),
            2 => with_count!(@ 2, $name, $body),
            3 => with_count!(@ 3, $name, $body),
            _ => with_count!(@ 4, $name, $body),
        }
    };
    (@ $count:literal, $name:ident, $body:expr) => {{
        const $name: usize = $count;
        $body
    }};
}

pub(super) use with_count;

/// Up to [`ROWS`] rows, each with its weight.
#[derive(Clone, Copy)]
pub(super) struct WeightedRows<'a, T> {
    pub rows: [&'a [T]; ROWS],
    pub weights: [f64; ROWS],
    pub count: usize,
}

impl<'a, T: Element> WeightedRows<'a, T> {
    #[inline(always)]
    pub fn new(taps: &[Tap], row: impl Fn(usize) -> &'a [T]) -> Self {
        let mut terms = Self {
            rows: [&[]; ROWS],
            weights: [0.0; ROWS],
            count: taps.len(),
        };
        for (k, tap) in taps.iter().enumerate() {
            (terms.rows[k], terms.weights[k]) = (row(tap.index), tap.weight);
        }
        terms
    }

    /// Whether a row has this value.
    pub fn hold(&self, value: T) -> bool {
        self.rows[..self.count].iter().any(|row| holds(row, value))
    }

    /// Adds the terms to `sum`, or replaces it if `fresh`. False if a sum is NaN or huge.
    pub fn add(&self, sum: &mut [f64], fresh: bool) -> bool {
        with_count!(self.count, K => add::<T, K>(first(self.rows), first(self.weights), sum, fresh))
    }

    /// Adds the valid terms to `sum`, and their weights to `total`.
    pub fn add_valid(
        &self,
        masks: Option<[&[bool]; ROWS]>,
        sentinel: T,
        sum: &mut [f64],
        total: &mut [f64],
    ) {
        with_count!(self.count, K => {
            let (rows, weights) = (first(self.rows), first(self.weights));
            add_valid::<T, K>(rows, weights, masks.map(first), sentinel, sum, total);
        })
    }
}

pub(super) fn first<T: Copy, const K: usize>(items: [T; ROWS]) -> [T; K] {
    std::array::from_fn(|k| items[k])
}

/// Cuts rows to a known length, which frees the loops of bounds checks.
#[inline(always)]
pub(super) fn cut<T, const K: usize>(mut rows: [&[T]; K], len: usize) -> [&[T]; K] {
    for row in &mut rows {
        *row = &row[..len];
    }
    rows
}

/// `start` plus the terms of column `i`, in order. A sum starts from -0, which changes nothing.
#[inline(always)]
pub(super) fn column<T: Element, const K: usize>(
    start: f64,
    rows: &[&[T]; K],
    weights: &[f64; K],
    i: usize,
) -> f64 {
    let mut sum = start;
    for k in 0..K {
        sum += weights[k] * rows[k][i].to_f64();
    }
    sum
}

/// Has the [`SIGN`] bit for NaN and for a magnitude from [`MAX_FAST_MAGNITUDE`] up.
#[inline(always)]
fn slow_path_bits(value: f64) -> u64 {
    (value.to_bits() & !SIGN) + (SIGN - MAX_FAST_MAGNITUDE.to_bits())
}

kernel! {
    fn holds[T: Element](row: &[T], value: T) -> bool {
        row.iter().fold(false, |found, cell| found | (*cell == value))
    }
}

kernel! {
    fn add[T: Element, const K: usize](
        rows: [&[T]; K], weights: [f64; K], sum: &mut [f64], fresh: bool,
    ) -> bool {
        let (len, mut wild) = (sum.len(), 0);
        let rows = cut(rows, len);
        let mut i = 0;
        while i < len {
            sum[i] = column(if fresh { -0.0 } else { sum[i] }, &rows, &weights, i);
            wild |= slow_path_bits(sum[i]);
            i += 1;
        }
        wild & SIGN == 0
    }
}

kernel! {
    fn add_valid[T: Element, const K: usize](
        rows: [&[T]; K], weights: [f64; K], masks: Option<[&[bool]; K]>, sentinel: T,
        sum: &mut [f64], total: &mut [f64],
    ) {
        let (len, sentinel) = (sum.len(), sentinel.to_f64());
        let (rows, total) = (cut(rows, len), &mut total[..len]);
        macro_rules! add_where {
            (|$k:ident, $i:ident| $open:expr) => {
                for $i in 0..len {
                    let (mut values, mut shares) = (sum[$i], total[$i]);
                    for $k in 0..K {
                        let value = rows[$k][$i].to_f64();
                        let valid = $open & !value.is_nan() & (value != sentinel);
                        values += weights[$k] * if valid { value } else { 0.0 };
                        shares += if valid { weights[$k] } else { 0.0 };
                    }
                    (sum[$i], total[$i]) = (values, shares);
                }
            };
        }
        if let Some(masks) = masks {
            let masks = cut(masks, len);
            add_where!(|k, i| masks[k][i]);
        } else {
            add_where!(|k, i| true);
        }
    }
}

kernel! {
    /// Writes `with` over the values that a mask closes.
    pub(super) fn hide[T: Element](values: &mut [T], mask: &[bool], with: T) {
        for (value, &open) in values.iter_mut().zip(mask) {
            *value = if open { *value } else { with };
        }
    }
}

kernel! {
    /// Whether no value is NaN or huge.
    pub(super) fn is_tame[](values: &[f64]) -> bool {
        values.iter().fold(0, |wild, &value| wild | slow_path_bits(value)) & SIGN == 0
    }
}

kernel! {
    /// Turns NaN into 0, with the weight 0. Any other value gets the weight 1.
    pub(super) fn part_gaps[](values: &mut [f64], weights: &mut [f64]) {
        for (value, weight) in values.iter_mut().zip(weights) {
            *weight = if value.is_nan() { 0.0 } else { 1.0 };
            *value = if value.is_nan() { 0.0 } else { *value };
        }
    }
}

kernel! {
    pub(super) fn interleave[](rows: [&[f64]; ROWS], columns: &mut [[f64; ROWS]]) {
        let [a, b, c, d] = cut(rows, columns.len());
        let mut i = 0;
        while i < columns.len() {
            columns[i] = [a[i], b[i], c[i], d[i]];
            i += 1;
        }
    }
}
