//! One consumer's reduction of a producer's samples: a plain window, or what months, directions,
//! `scale` and `offset` need beyond that.

use super::{Blend, Demand, Filter, Folding, Format, OpenWindow};
use crate::{
    element::{Cells, CellsMut, Element, is_missing},
    error::Result,
    with_dtype,
};

/// The open window of a [`Demand`].
pub struct Reduction {
    /// It has no cells if the samples are `weighted`.
    plain: OpenWindow,
    weighted: Option<Box<Weighted>>,
    folding: Folding,
}

/// A mean of months or of directions.
struct Weighted {
    demand: Demand,
    source: Format,
    blend: Blend,
    cells: usize,
    /// That of the sample that is being added.
    weight: f64,
}

impl Reduction {
    /// An empty window over so many cells.
    pub fn new(demand: &Demand, source: Format, cells: usize) -> Result<Self> {
        let (folding, mut weighted) = (demand.folding, None);
        let filter = match (folding, demand.filter) {
            (Folding::Reversed, Filter::Min) => Filter::Max,
            (Folding::Reversed, Filter::Max) => Filter::Min,
            (_, filter) => filter,
        };
        let compass = match folding {
            Folding::Circular(compass) => Some(compass),
            _ => None,
        };
        if compass.is_some() || demand.weighs_months() {
            weighted = Some(Box::new(Weighted {
                demand: *demand,
                source,
                blend: Blend::new(cells, compass, source.fraction)?,
                cells,
                weight: 1.0,
            }));
        }
        Ok(Self {
            plain: OpenWindow::new(filter, source, if weighted.is_some() { 0 } else { cells }),
            weighted,
            folding,
        })
    }

    /// Says which of the producer's samples is added next.
    #[inline]
    pub fn begin(&mut self, sample: i64) {
        if let Some(weighted) = &mut self.weighted {
            weighted.weight = weighted.demand.steps_of_send(sample);
        }
    }

    /// As [`OpenWindow::add`].
    #[inline]
    pub fn add(&mut self, at: usize, values: Cells, fractions: Option<&[f64]>) {
        match &mut self.weighted {
            None => self.plain.add(at, values, fractions),
            Some(weighted) => {
                with_dtype!(values.dtype, T => weighted.add::<T>(at, values.typed(), fractions));
            }
        }
    }

    /// As [`OpenWindow::close`].
    #[inline]
    pub fn close(&mut self, mut values: CellsMut<'_>, fractions: &mut [f64]) -> Result<()> {
        match (&mut self.weighted, self.folding) {
            (Some(weighted), _) => weighted.blend.close_mean(values.typed(), fractions),
            (None, Folding::Shifted(shift)) => {
                let (counts, sums) = (counts(&mut self.plain), values.typed::<f64>());
                self.plain.close(CellsMut::new(sums), fractions)?;
                (sums.iter_mut().zip(counts)).for_each(|(sum, n)| *sum += (n - 1.0) * shift);
            }
            (None, _) => self.plain.close(values, fractions)?,
        }
        Ok(())
    }

    /// As [`OpenWindow::columns`].
    pub fn columns(&mut self) -> [&mut [u8]; 4] {
        match &mut self.weighted {
            Some(weighted) => weighted.blend.columns(),
            None => self.plain.columns(),
        }
    }

    /// Continues a plain window, as checkpoints of versions 1 and 2 have for every reduction. `fill`
    /// fills its columns, and `next` is the first sample that it lacks.
    ///
    /// Its samples count as so many of their mean value, at their mean length.
    pub fn restore_plain(
        &mut self,
        next: i64,
        fill: impl FnOnce(&mut [&mut [u8]]) -> Result<()>,
    ) -> Result<()> {
        let Some(weighted) = &mut self.weighted else {
            return fill(&mut self.plain.columns());
        };
        let (demand, source, cells) = (weighted.demand, weighted.source, weighted.cells);
        let mut plain = OpenWindow::new(Filter::Mean, source, cells);
        fill(&mut plain.columns())?;
        let counts = counts(&mut plain);
        let (mut means, mut fractions) = (vec![0.0; cells], vec![1.0; cells]);
        plain.close(CellsMut::new(&mut means), &mut fractions)?;
        let first = (demand.destination(next)).map_or(next, |it| *demand.window(it as i64).start());
        let steps: f64 = (first..next).map(|it| demand.steps_of_send(it)).sum();
        let length = steps / (next - first).max(1) as f64;
        for (cell, count) in counts.into_iter().enumerate() {
            let fraction = Some(fractions[cell]);
            (weighted.blend).add_to_cell(cell, count * length, means[cell], fraction);
        }
        Ok(())
    }
}

impl Weighted {
    fn add<T: Element>(&mut self, at: usize, values: &[T], fractions: Option<&[f64]>) {
        const AT_ONCE: usize = 512;
        let mut numbers = [0.0; AT_ONCE];
        for (start, values) in (0..).step_by(AT_ONCE).zip(values.chunks(AT_ONCE)) {
            for (number, &value) in numbers.iter_mut().zip(values) {
                *number = match is_missing(value, self.source.missing) {
                    true => f64::NAN,
                    false => value.to_f64(),
                };
            }
            let (numbers, fractions) = (&numbers[..values.len()], fractions.map(|it| &it[start..]));
            self.blend.add(self.weight, at + start, numbers, fractions);
        }
    }
}

/// The number of valid samples that each cell has had.
fn counts(window: &mut OpenWindow) -> Vec<f64> {
    let [_, _, counts, _] = window.columns();
    let counts = counts.as_chunks().0.iter();
    counts.map(|&bytes| f64::from_ne_bytes(bytes)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        element::DType,
        time::{Calendar, Clock, Compass, Lag, Mixing, Origin, Period, Sampled, Span},
    };

    const NUMBERS: Sampled = Sampled {
        span: Span::Instant,
        mixing: Mixing::Numbers,
        dtype: DType::F64,
        scale: None,
        offset: None,
    };
    const FORMAT: Format = Format {
        dtype: DType::F64,
        missing: Some(-9.0),
        fraction: false,
    };

    /// A window over two cells, from January to March.
    fn quarter(filter: Filter, sampled: Sampled) -> Reduction {
        let origin = Origin::new("2001-01-01".parse().unwrap(), Calendar::NoLeap).ok();
        let clock = Clock::fitting(&[Period::Months(1)]).unwrap();
        let [sends, gets] = [1, 3].map(|it| clock.schedule(Period::Months(it), origin).unwrap());
        let demand = Demand::of(sends, gets, Lag::Step, Some(filter), &sampled).unwrap();
        Reduction::new(&demand, FORMAT, 2).unwrap()
    }

    fn result(mut window: Reduction, first: i64, samples: &[[f64; 2]]) -> [f64; 2] {
        for (number, sample) in (first..).zip(samples) {
            window.begin(number);
            window.add(0, Cells::new(sample), None);
        }
        let mut result = [0.0; 2];
        window.close(CellsMut::new(&mut result), &mut []).unwrap();
        result
    }

    #[test]
    fn valid_months_weigh_by_their_days() {
        let samples = [[0.0, -9.0], [90.0, 59.0], [0.0, 0.0]];
        let means = result(quarter(Filter::Mean, NUMBERS), 0, &samples);
        assert_eq!(means, [28.0, 28.0]);
    }

    #[test]
    fn a_plain_window_goes_on_at_the_mean_length_of_its_samples() {
        let mut plain = OpenWindow::new(Filter::Mean, FORMAT, 2);
        plain.add(0, Cells::new(&[0.0, -9.0]), None);
        plain.add(0, Cells::new(&[180.0, 121.0]), None);
        let mut window = quarter(Filter::Mean, NUMBERS);
        let copy = |columns: &mut [&mut [u8]]| {
            (columns.iter_mut().zip(plain.columns())).for_each(|(to, it)| to.copy_from_slice(it));
            Ok(())
        };
        window.restore_plain(2, copy).unwrap();
        assert_eq!(result(window, 2, &[[0.0; 2]]), [59.0, 59.0]);
    }

    #[test]
    fn a_mean_of_directions_crosses_north_and_is_missing_where_they_cancel() {
        let mixing = Mixing::Directions(Compass::of(Some("degree")));
        let window = quarter(Filter::Mean, Sampled { mixing, ..NUMBERS });
        let [north, none] = result(window, 0, &[[350.0, 90.0], [0.0, -9.0], [10.0, 270.0]]);
        assert!(north < 1e-9 && none.is_nan(), "{north}, {none}");
    }

    #[test]
    fn scale_and_offset_count_before_the_reduction() {
        let (scale, offset) = (Some(-2.0), Some(10.0));
        let sampled = Sampled {
            scale,
            offset,
            ..NUMBERS
        };
        let got = |filter| {
            let samples = [[1.0, 1.0], [2.0, -9.0], [3.0, 4.0]];
            result(quarter(filter, sampled), 0, &samples).map(|it| -2.0 * it + 10.0)
        };
        assert_eq!(got(Filter::Max), [8.0, 8.0]);
        assert_eq!(got(Filter::Min), [4.0, 2.0]);
        assert_eq!(got(Filter::Sum), [18.0, 10.0]);
    }
}
