//! The loops over one block of a window of floats.
//!
//! A total is [`EMPTY`] until its cell has a valid sample. Most cells have either all samples or none,
//! as over land, and so need no count. The others are *odd*, and [`mend`] deals with them.

use crate::{
    element::{Element, stored_sentinel},
    simd::{Float, vectorized},
    time::{Filter, fraction},
};

/// A NaN that no arithmetic on valid samples gives. Checkpoints hold it too.
pub(super) const EMPTY: f64 = f64::from_bits(0x7ff8_0000_0000_0001);

#[inline(always)]
pub(super) fn is_empty(total: f64) -> bool {
    total.to_bits() == EMPTY.to_bits()
}

/// Some cells of one sample.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a, T> {
    pub values: &'a [T],
    /// It marks a gap, as NaN does.
    pub sentinel: f64,
}

impl<T: Float> Terms<'_, T> {
    /// Each value, and whether it is valid.
    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = (f64, bool)> {
        let values = self.values.iter().map(|value| value.to_f64());
        values.map(move |value| (value, !value.is_nan() & (value != self.sentinel)))
    }
}

/// What a loop has come across. It counts, since the compiler does not vectorise a loop with two flags.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    odd: u64,
    nan: u64,
}

impl Found {
    #[inline(always)]
    fn note(&mut self, value: f64, is_odd: bool) {
        self.odd += u64::from(is_odd);
        self.nan += u64::from(value.is_nan());
    }

    pub fn has_odd_cells(self) -> bool {
        self.odd > 0
    }

    pub fn has_nan(self) -> bool {
        self.nan > 0
    }
}

/// Evaluates `$body` with `$combine` as the filter's way to take a value into a total. So each filter
/// gets a loop of its own.
macro_rules! with_filter {
    ($filter:expr, $combine:ident => $body:expr) => {
        match $filter {
            Filter::Min => {
                let $combine = |total: f64, value: f64| if value < total { value } else { total };
                $body
            }
            Filter::Max => {
                let $combine = |total: f64, value: f64| if value > total { value } else { total };
                $body
            }
            _ => {
                let $combine = |total: f64, value: f64| total + value;
                $body
            }
        }
    };
}

vectorized! {
    /// Takes a window's first sample.
    pub(super) fn begin<T: Float>(terms: Terms<T>, totals: &mut [f64]) -> Found {
        let mut found = Found::default();
        for (total, (value, is_valid)) in totals.iter_mut().zip(terms.iter()) {
            found.note(value, false);
            *total = if is_valid { value } else { EMPTY };
        }
        found
    }
}

vectorized! {
    /// Takes a later sample into all cells but the odd ones.
    pub(super) fn fold<T: Float>(filter: Filter, terms: Terms<T>, totals: &mut [f64]) -> Found {
        let mut found = Found::default();
        with_filter!(filter, combine => for (total, (value, is_valid)) in totals.iter_mut().zip(terms.iter()) {
            found.note(value, is_valid == is_empty(*total));
            *total = if is_valid & !is_empty(*total) { combine(*total, value) } else { *total };
        });
        found
    }
}

vectorized! {
    /// Completes [`fold`] in the odd cells: those that lack this sample, or all the `earlier` ones.
    pub(super) fn mend<T: Float>(terms: Terms<T>, earlier: f64, totals: &mut [f64], missed: &mut [f64]) {
        for ((total, missed), (value, is_valid)) in totals.iter_mut().zip(missed).zip(terms.iter()) {
            let (begins, lacks) = (is_valid & is_empty(*total), !is_valid & !is_empty(*total));
            *missed += if begins { earlier } else { f64::from(u8::from(lacks)) };
            *total = if begins { value } else { *total };
        }
    }
}

vectorized! {
    /// [`fold`] and [`finish`] in one pass, for cells that have missed nothing, with this as the last of so
    /// many `samples`. If it finds odd cells, the results are of no use.
    pub(super) fn fold_last<T: Float>(
        filter: Filter, terms: Terms<T>, samples: f64, totals: &[f64], results: &mut [f64],
    ) -> Found {
        #[inline(always)]
        fn each<T: Float>(
            terms: Terms<T>, totals: &[f64], results: &mut [f64], result: impl Fn(f64, f64) -> f64,
        ) -> Found {
            let mut found = Found::default();
            for ((out, &total), (value, is_valid)) in results.iter_mut().zip(totals).zip(terms.iter()) {
                found.note(value, is_valid == is_empty(total));
                let result = result(total, value);
                *out = if is_valid { result } else { f64::NAN };
            }
            found
        }
        let is_power_of_two = samples.to_bits() << 12 == 0;
        match filter {
            // The inverse is exact, and multiplying is quicker.
            Filter::Mean if is_power_of_two => {
                let inverse = 1.0 / samples;
                each(terms, totals, results, |total, value| (total + value) * inverse)
            }
            Filter::Mean => each(terms, totals, results, |total, value| (total + value) / samples),
            _ => with_filter!(filter, combine => each(terms, totals, results, combine)),
        }
    }
}

/// Calls `each` with every cell and the number of its valid samples. Without `missed` that is `samples`.
#[inline(always)]
pub(super) fn with_counts<C>(
    cells: impl Iterator<Item = C>,
    samples: f64,
    missed: Option<&[f64]>,
    mut each: impl FnMut(C, f64),
) {
    match missed {
        None => cells.for_each(|cell| each(cell, samples)),
        Some(missed) => (cells.zip(missed)).for_each(|(cell, missed)| each(cell, samples - missed)),
    }
}

vectorized! {
    /// Gives the results of a window without fractions.
    pub(super) fn finish(filter: Filter, totals: &[f64], samples: f64, missed: Option<&[f64]>, results: &mut [f64]) {
        with_counts(results.iter_mut().zip(totals), samples, missed, #[inline(always)] |(out, &total), count| {
            let result = if filter == Filter::Mean { total / count } else { total };
            *out = if is_empty(total) { f64::NAN } else { result };
        });
    }
}

vectorized! {
    /// Makes the terms of a sample with fractions, with NaN for its gaps, and adds the fractions of its
    /// valid cells to `parts`.
    pub(super) fn weigh<T: Element>(
        filter: Filter, values: &[T], missing: Option<f64>, fractions: &[f64], parts: &mut [f64], terms: &mut [f64],
    ) {
        let sentinel = stored_sentinel(missing, T::DTYPE);
        // The term that leaves a total as it is, even in the sign of a zero.
        let (nothing, is_weighed) = match filter {
            Filter::Min => (f64::INFINITY, false),
            Filter::Max => (f64::NEG_INFINITY, false),
            _ => (-0.0, true),
        };
        for ((term, part), (value, &given)) in terms.iter_mut().zip(parts).zip(values.iter().zip(fractions)) {
            let (value, fraction) = (value.to_f64(), fraction::counted(given));
            let is_valid = !value.is_nan() & (value != sentinel) & !fraction.is_nan();
            let weighed = value * if is_weighed { fraction } else { 1.0 };
            *part += if is_valid { fraction } else { 0.0 };
            // Where there is no ice, its temperature may be anything, and the sample counts.
            let weighed = if is_valid { weighed } else { f64::NAN };
            *term = if fraction == 0.0 { nothing } else { weighed };
        }
    }
}

vectorized! {
    /// Gives the results of a window with fractions, and turns the sums of those into their means.
    pub(super) fn finish_weighed(
        filter: Filter, totals: &[f64], samples: f64, missed: Option<&[f64]>, parts: &mut [f64], results: &mut [f64],
    ) {
        let (is_mean, is_sum) = (filter == Filter::Mean, filter == Filter::Sum);
        let cells = results.iter_mut().zip(totals).zip(parts);
        with_counts(cells, samples, missed, #[inline(always)] |((out, &total), part), count| {
            let mean_part = *part / if is_empty(total) { 0.0 } else { count };
            // Readers multiply by the mean fraction again.
            let result = total / if is_mean { *part } else if is_sum { mean_part } else { 1.0 };
            *out = if is_empty(total) | (*part == 0.0) { f64::NAN } else { result };
            *part = mean_part;
        });
    }
}
