//! Sums, means and extremes over a window of samples, cell by cell.

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use super::{Filter, fraction};
use crate::{
    element::{Cells, CellsMut, DType, Element, is_missing},
    error::{Result, refuse},
    simd::{Float, vectorized},
    with_dtype,
};

/// How the samples of a stream are stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Format {
    /// The type of the values.
    pub dtype: DType,
    /// The value that marks a missing cell, besides NaN.
    pub missing: Option<f64>,
    /// Whether an `f64` fraction for each cell follows the values.
    pub fraction: bool,
}

impl Format {
    /// The format of these samples after a filter. Integers stay exact, except in a mean.
    pub fn after(self, filter: Filter) -> Self {
        let (dtype, missing) = match filter {
            _ if !filter.is_reduction() => return self,
            _ if self.dtype.is_float() || self.fraction => (DType::F64, None),
            Filter::Mean => (DType::F64, None),
            // A sum may well equal the producer's sentinel.
            Filter::Sum if self.dtype == DType::U64 => {
                (DType::U64, self.missing.and(Some(u64::MAX as f64)))
            }
            Filter::Sum => (DType::I64, self.missing.and(Some(i64::MIN as f64))),
            _ => return self,
        };
        Self {
            dtype,
            missing,
            ..self
        }
    }

    /// Where the values of `cells` cells and their fractions lie in a slot.
    #[inline]
    pub fn spans(self, cells: usize) -> [std::ops::Range<usize>; 2] {
        let values = cells * self.dtype.size();
        let fractions = values.next_multiple_of(shm_layout::LINE);
        match self.fraction {
            true => [0..values, fractions..fractions + cells * 8],
            false => [0..values, values..values],
        }
    }
}

/// The state of one open window. Of `floats` and `integers`, one is empty.
pub struct OpenWindow {
    filter: Filter,
    source: Format,
    floats: Vec<f64>,
    integers: Vec<i128>,
    /// A cell has had `common` plus its count of valid samples. While floats have no gaps, only the
    /// former changes. Counts are `f64`, which keeps the loops in one lane width. Plain floats have none
    /// until their first gap.
    counts: Vec<f64>,
    common: f64,
    /// Whether any of `counts` may differ from 0.
    uneven: bool,
    /// The totals are left from the last window, and the next sample replaces them.
    stale: bool,
    fractions: Vec<f64>,
}

impl OpenWindow {
    /// An empty window over so many cells.
    pub fn new(filter: Filter, source: Format, cells: usize) -> Self {
        let exact = !source.dtype.is_float() && !source.fraction;
        let cells_if = |wanted: bool| if wanted { cells } else { 0 };
        let mut window = Self {
            filter,
            source,
            floats: vec![0.0; cells_if(!exact)],
            integers: vec![0; cells_if(exact)],
            counts: vec![0.0; cells_if(exact || source.fraction)],
            common: 0.0,
            uneven: false,
            stale: false,
            fractions: vec![0.0; cells_if(source.fraction)],
        };
        window.clear();
        window
    }

    /// What a window's total is before its first sample.
    fn start(&self) -> (f64, i128) {
        match self.filter {
            Filter::Min => (f64::INFINITY, i128::MAX),
            Filter::Max => (f64::NEG_INFINITY, i128::MIN),
            // Adding to -0 changes no bit, so a window of one sample returns that sample.
            _ => (-0.0, 0),
        }
    }

    fn is_plain_float(&self) -> bool {
        self.source.dtype.is_float() && !self.source.fraction
    }

    fn clear(&mut self) {
        let (float, integer) = self.start();
        (self.common, self.stale) = (0.0, self.is_plain_float());
        if !self.stale {
            self.floats.fill(float);
        }
        if std::mem::take(&mut self.uneven) {
            self.counts.fill(0.0);
        }
        self.integers.fill(integer);
        self.fractions.fill(0.0);
    }

    /// Folds a stretch of one sample into the cells from `at` on. A sample's stretches come in order,
    /// and have all cells.
    pub fn add(&mut self, at: usize, values: Cells, fractions: Option<&[f64]>) {
        if !self.is_plain_float() {
            self.uneven = true;
            return with_dtype!(values.dtype, T => self.add_each::<T>(at, values.typed(), fractions));
        }
        let sentinel = self.source.missing.unwrap_or(f64::NAN);
        match values.dtype {
            DType::F32 => self.add_floats(at, values.typed(), sentinel as f32),
            _ => self.add_floats(at, values.typed(), sentinel),
        }
        if at + values.len() == self.floats.len() {
            (self.common, self.stale) = (self.common + 1.0, false);
        }
    }

    fn add_floats<T: Float>(&mut self, at: usize, values: &[T], sentinel: T) {
        /// So many values are still in the cache when their gaps are counted.
        const AT_ONCE: usize = 1024;
        let start = self.stale.then_some(self.start().0);
        for (at, values) in (at..).step_by(AT_ONCE).zip(values.chunks(AT_ONCE)) {
            let cells = at..at + values.len();
            if fold_floats(
                self.filter,
                start,
                values,
                sentinel,
                &mut self.floats[cells.clone()],
            ) {
                self.uneven = true;
                self.counts.resize(self.floats.len(), 0.0);
                count_gaps(values, sentinel, &mut self.counts[cells]);
            }
        }
    }

    fn add_each<T: Element>(&mut self, at: usize, values: &[T], fractions: Option<&[f64]>) {
        let (missing, counts) = (self.source.missing, &mut self.counts[at..]);
        if let Some(fractions) = fractions {
            let cells = (self.floats[at..].iter_mut().zip(counts)).zip(&mut self.fractions[at..]);
            for (((total, count), part), (&value, &fraction)) in
                cells.zip(values.iter().zip(fractions))
            {
                let fraction = fraction::counted(fraction);
                // Where there is no ice, its temperature may be anything, and the sample counts.
                if fraction == 0.0 {
                    *count += 1.0;
                } else if !fraction.is_nan() && !is_missing(value, missing) {
                    *count += 1.0;
                    *part += fraction;
                    *total = match self.filter {
                        Filter::Min => total.min(value.to_f64()),
                        Filter::Max => total.max(value.to_f64()),
                        _ => *total + value.to_f64() * fraction,
                    };
                }
            }
            return;
        }
        for ((total, count), &value) in self.integers[at..].iter_mut().zip(counts).zip(values) {
            if !is_missing(value, missing) {
                *count += 1.0;
                *total = match self.filter {
                    Filter::Min => value.to_i128().min(*total),
                    Filter::Max => value.to_i128().max(*total),
                    _ => *total + value.to_i128(),
                };
            }
        }
    }

    /// Writes the result, in the format that [`Format::after`] gives, and starts a new window.
    pub fn close(&mut self, mut values: CellsMut<'_>, fractions: &mut [f64]) -> Result<()> {
        let format = self.source.after(self.filter);
        if self.is_plain_float() {
            let counts = self.uneven.then_some(&self.counts[..]);
            close_floats(
                &self.floats,
                self.common,
                counts,
                self.filter == Filter::Mean,
                values.typed(),
            );
        } else if format.dtype.is_float() {
            self.close_float(values.typed(), fractions);
        } else {
            with_dtype!(format.dtype, T => self.close_exact::<T>(values.typed(), format.missing))?;
        }
        self.clear();
        Ok(())
    }

    fn close_float(&self, values: &mut [f64], fractions: &mut [f64]) {
        for (cell, (value, &count)) in values.iter_mut().zip(&self.counts).enumerate() {
            let total =
                (self.floats.get(cell).copied()).unwrap_or_else(|| self.integers[cell] as f64);
            let part = self.fractions.get(cell).copied();
            if let Some(part) = part {
                fractions[cell] = part / count;
            }
            // Readers multiply by the mean fraction again.
            *value = match (self.filter, part) {
                _ if count == 0.0 || part == Some(0.0) => f64::NAN,
                (Filter::Mean, _) => total / part.unwrap_or(count),
                (Filter::Sum, Some(part)) => total / (part / count),
                _ => total,
            };
        }
    }

    fn close_exact<T: Element>(&self, values: &mut [T], missing: Option<f64>) -> Result<()> {
        for ((value, &total), &count) in values.iter_mut().zip(&self.integers).zip(&self.counts) {
            *value = T::cast_i128(total);
            if count == 0.0 {
                *value = T::cast_f64(missing.unwrap_or_default());
            } else if value.to_i128() != total || is_missing(*value, missing) {
                refuse!("a window's sum of {total} does not fit {}", T::DTYPE);
            }
        }
        Ok(())
    }

    /// The whole state, as arrays that are empty or have one item for each cell.
    pub fn columns(&mut self) -> [&mut [u8]; 4] {
        let (start, common) = (self.start().0, std::mem::take(&mut self.common));
        if std::mem::take(&mut self.stale) {
            self.floats.fill(start);
        }
        self.counts
            .resize(self.floats.len().max(self.integers.len()), 0.0);
        self.counts.iter_mut().for_each(|count| *count += common);
        self.uneven = true;
        [
            bytemuck::cast_slice_mut(&mut self.floats),
            bytemuck::cast_slice_mut(&mut self.integers),
            bytemuck::cast_slice_mut(&mut self.counts),
            bytemuck::cast_slice_mut(&mut self.fractions),
        ]
    }
}

vectorized! {
    /// Folds the valid values into the totals, or into `start` if there is one. True if any
    /// value was not valid.
    fn fold_floats<T: Float>(
        simd; filter: Filter, start: Option<f64>, values: &[T], sentinel: T, totals: &mut [f64],
    ) -> bool {
        let (sentinel, mut uneven) = (sentinel.to_f64(), false);
        let (values, last_values) = values.as_chunks();
        let (totals, last_totals) = totals.as_chunks_mut();
        for (totals, values) in totals.iter_mut().zip(values) {
            let values = T::load(simd, values);
            let old = match start {
                Some(start) => f64x8::splat(simd, start),
                None => f64::load(simd, totals),
            };
            let new = match filter {
                Filter::Min => values.simd_lt(old).select(values, old),
                Filter::Max => values.simd_gt(old).select(values, old),
                _ => old + values,
            };
            let valid = values.simd_eq(values) & !values.simd_eq(sentinel);
            *totals = valid.select(new, old).into();
            uneven |= valid.any_false();
        }
        for (total, value) in last_totals.iter_mut().zip(last_values) {
            let (old, value) = (start.unwrap_or(*total), value.to_f64());
            let valid = !value.is_nan() && value != sentinel;
            *total = match filter {
                Filter::Min if valid && value < old => value,
                Filter::Max if valid && value > old => value,
                Filter::Mean | Filter::Sum if valid => old + value,
                _ => old,
            };
            uneven |= !valid;
        }
        uneven
    }
}

vectorized! {
    /// Takes 1 off the count of each cell whose value is not valid.
    fn count_gaps<T: Float>(values: &[T], sentinel: T, counts: &mut [f64]) {
        for (count, value) in counts.iter_mut().zip(values) {
            let value = value.to_f64();
            *count -= if value.is_nan() | (value == sentinel.to_f64()) { 1.0 } else { 0.0 };
        }
    }
}

vectorized! {
    fn close_floats(totals: &[f64], common: f64, counts: Option<&[f64]>, is_mean: bool, out: &mut [f64]) {
        let result = |total: f64, count: f64| match is_mean {
            _ if count == 0.0 => f64::NAN,
            true => total / count,
            false => total,
        };
        let cells = out.iter_mut().zip(totals);
        match counts {
            Some(counts) => for ((out, &total), count) in cells.zip(counts) {
                *out = result(total, common + count);
            },
            None => for (out, &total) in cells {
                *out = result(total, common);
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window<T: Element>(filter: Filter, missing: Option<f64>, fraction: bool) -> OpenWindow {
        let dtype = T::DTYPE;
        OpenWindow::new(
            filter,
            Format {
                dtype,
                missing,
                fraction,
            },
            2,
        )
    }

    fn close<T: Element>(mut window: OpenWindow) -> Result<([T; 2], [f64; 2])> {
        let (mut values, mut fractions) = ([T::default(); 2], [0.0; 2]);
        window.close(CellsMut::new(&mut values), &mut fractions)?;
        Ok((values, fractions))
    }

    #[test]
    fn reductions_take_the_valid_samples_of_each_cell() {
        let expected = [
            (Filter::Mean, 2.5),
            (Filter::Sum, 5.0),
            (Filter::Min, 1.0),
            (Filter::Max, 4.0),
        ];
        for (filter, expected) in expected {
            let mut window = window::<f32>(filter, Some(1e20), false);
            for sample in [[1.0, 1e20], [f32::NAN, f32::NAN], [1e20, 1e20], [4.0, 1e20]] {
                window.add(0, Cells::new(&sample), None);
            }
            let ([first, second], _) = close::<f64>(window).unwrap();
            assert!(
                first == expected && second.is_nan(),
                "{filter}: {first}, {second}"
            );
        }
    }

    #[test]
    fn a_window_forgets_the_gaps_of_the_last_and_survives_a_checkpoint() {
        let format = Format {
            dtype: DType::F64,
            missing: Some(-9.0),
            fraction: false,
        };
        let (mut window, mut means) = (OpenWindow::new(Filter::Mean, format, 19), [0.0; 19]);
        for gaps in [&[0, 9, 18][..], &[], &[3]] {
            for value in [1.0, 2.0, 9.0] {
                let mut sample = [value; 19];
                gaps.iter()
                    .filter(|_| value == 9.0)
                    .for_each(|&cell| sample[cell] = -9.0);
                window.add(0, Cells::new(&sample[..10]), None);
                window.add(10, Cells::new(&sample[10..]), None);
                if value == 2.0 && gaps == [3] {
                    let mut restored = OpenWindow::new(Filter::Mean, format, 19);
                    for (to, from) in restored.columns().into_iter().zip(window.columns()) {
                        to.copy_from_slice(from);
                    }
                    window = restored;
                }
            }
            window.close(CellsMut::new(&mut means), &mut []).unwrap();
            assert_eq!(
                means,
                std::array::from_fn(|i| if gaps.contains(&i) { 1.5 } else { 4.0 })
            );
        }
    }

    #[test]
    fn integer_sums_are_exact_or_an_error() {
        let mut exact = window::<i64>(Filter::Sum, None, false);
        exact.add(0, Cells::new(&[(1_i64 << 60) + 1, i64::MAX]), None);
        exact.add(0, Cells::new(&[2_i64, -1]), None);
        assert_eq!(
            close::<i64>(exact).unwrap().0,
            [(1_i64 << 60) + 3, i64::MAX - 1]
        );

        let mut over = window::<u64>(Filter::Sum, None, false);
        over.add(0, Cells::new(&[u64::MAX, 0]), None);
        over.add(0, Cells::new(&[1_u64, 0]), None);
        let error = close::<u64>(over).unwrap_err().to_string();
        assert!(
            error.contains("18446744073709551616 does not fit u64"),
            "{error}"
        );
    }

    #[test]
    fn a_mean_is_weighted_by_the_fraction_and_carries_its_time_mean() {
        let mut window = window::<f64>(Filter::Mean, None, true);
        window.add(0, Cells::new(&[10.0, f64::NAN]), Some(&[0.25, 0.0]));
        window.add(0, Cells::new(&[20.0, 8.0]), Some(&[0.75, 0.5]));
        assert_eq!(close(window), Ok(([17.5, 8.0], [0.5, 0.25])));
    }
}
