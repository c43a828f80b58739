//! Means and sums of samples that each have a weight, cell by cell.

use std::borrow::Cow;

use super::{WindowState, fraction};
use crate::{
    error::Result,
    memory::filled,
    quantity::{Circle, mark_cancelled},
};

/// The samples so far. Only the valid values of a cell count, as in an [`OpenWindow`](super::OpenWindow).
pub struct Blend {
    /// For directions.
    circle: Option<Circle>,
    /// The sum of value × weight × fraction. For directions, the values are their cosines.
    totals: Vec<f64>,
    /// The same of the sines of directions; otherwise empty.
    sines: Vec<f64>,
    /// The sum of the weights.
    weights: Vec<f64>,
    /// The sum of weight × fraction; empty without fractions.
    parts: Vec<f64>,
}

impl Blend {
    /// An empty blend over so many cells.
    pub fn new(cells: usize, circle: Option<Circle>, has_fractions: bool) -> Result<Self> {
        let column = |is_used| filled(0.0, if is_used { cells } else { 0 }, "a weighted mean");
        Ok(Self {
            circle,
            totals: column(true)?,
            sines: column(circle.is_some())?,
            weights: column(true)?,
            parts: column(has_fractions)?,
        })
    }

    /// Whether its samples bring fractions.
    pub fn has_fractions(&self) -> bool {
        !self.parts.is_empty()
    }

    /// Adds a stretch of one sample to the cells from `at` on. NaN is a gap.
    pub fn add(&mut self, weight: f64, at: usize, values: &[f64], fractions: Option<&[f64]>) {
        if self.circle.is_some() || fractions.is_some() {
            return self.add_each(weight, at, values, fractions);
        }
        let cells = self.totals[at..].iter_mut().zip(&mut self.weights[at..]);
        for ((total, weights), &value) in cells.zip(values) {
            *total += if value.is_nan() { 0.0 } else { value * weight };
            *weights += if value.is_nan() { 0.0 } else { weight };
        }
    }

    fn add_each(&mut self, weight: f64, at: usize, values: &[f64], fractions: Option<&[f64]>) {
        let (mut terms, mut sines) = (Cow::Borrowed(values), Vec::new());
        if let Some(circle) = self.circle {
            sines = values.to_vec();
            circle.to_sines(&mut sines);
            circle.to_cosines(terms.to_mut());
        }
        for (index, &term) in terms.iter().enumerate() {
            let cell = at + index;
            let part = fractions.map_or(1.0, |all| fraction::counted(all[index]));
            // Where there is no ice, its temperature may be anything, and the sample counts.
            if part == 0.0 {
                self.weights[cell] += weight;
            } else if !part.is_nan() && !term.is_nan() {
                self.weights[cell] += weight;
                self.totals[cell] += term * weight * part;
                if let Some(parts) = self.parts.get_mut(cell) {
                    *parts += weight * part;
                }
                if let Some(sine) = sines.get(index) {
                    self.sines[cell] += sine * weight * part;
                }
            }
        }
    }

    /// Writes the weighted means and the mean fractions, and starts anew.
    pub fn close_mean(&mut self, values: &mut [f64], fractions: &mut [f64]) {
        self.write_means(values, fractions);
        self.clear();
    }

    /// Writes the sums of value × weight and the mean fractions, and starts anew.
    pub fn close_sum(&mut self, values: &mut [f64], fractions: &mut [f64]) {
        self.write_means(values, fractions);
        for (cell, value) in values.iter_mut().enumerate().filter(|it| !it.1.is_nan()) {
            // Readers multiply by the mean fraction again.
            *value = self.totals[cell] / fractions.get(cell).unwrap_or(&1.0);
        }
        self.clear();
    }

    fn write_means(&self, values: &mut [f64], fractions: &mut [f64]) {
        for ((fraction, part), weight) in fractions.iter_mut().zip(&self.parts).zip(&self.weights) {
            *fraction = part / weight;
        }
        let divisors = match self.has_fractions() {
            true => &self.parts,
            false => &self.weights,
        };
        let means = |sums: &[f64], out: &mut [f64]| {
            for ((mean, sum), divisor) in out.iter_mut().zip(sums).zip(divisors) {
                *mean = sum / divisor;
            }
        };
        match self.circle {
            None => means(&self.totals, values),
            Some(circle) => {
                let mut cosines = self.totals.clone();
                means(&self.totals, &mut cosines);
                means(&self.sines, values);
                mark_cancelled(values, &cosines);
                circle.to_angles(values, &cosines);
            }
        }
    }

    /// Forgets the samples so far.
    pub(super) fn clear(&mut self) {
        for column in [
            &mut self.totals,
            &mut self.sines,
            &mut self.weights,
            &mut self.parts,
        ] {
            column.fill(0.0);
        }
    }

    /// All that it holds.
    pub(super) fn state(&self) -> WindowState {
        WindowState {
            totals: self.totals.clone(),
            integers: Vec::new(),
            sines: self.sines.clone(),
            counts: self.weights.clone(),
            parts: self.parts.clone(),
        }
    }

    /// Goes on from a state of its own shape.
    pub(super) fn resume(&mut self, state: WindowState) {
        (self.totals, self.sines) = (state.totals, state.sines);
        (self.weights, self.parts) = (state.counts, state.parts);
    }
}
