//! Means and sums of samples that each have a weight, cell by cell.

use super::{Compass, WindowState, fraction};
use crate::{error::Result, memory::filled};

/// The samples so far. Only the valid values of a cell count, as in an [`OpenWindow`](super::OpenWindow).
pub struct Blend {
    /// For directions.
    compass: Option<Compass>,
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
    pub fn new(cells: usize, compass: Option<Compass>, has_fractions: bool) -> Result<Self> {
        let column = |is_used| filled(0.0, if is_used { cells } else { 0 }, "a weighted mean");
        Ok(Self {
            compass,
            totals: column(true)?,
            sines: column(compass.is_some())?,
            weights: column(true)?,
            parts: column(has_fractions)?,
        })
    }

    /// Adds a stretch of one sample to the cells from `at` on. NaN is a gap.
    pub fn add(&mut self, weight: f64, at: usize, values: &[f64], fractions: Option<&[f64]>) {
        if self.compass.is_some() || fractions.is_some() {
            for (index, &value) in values.iter().enumerate() {
                self.add_to_cell(at + index, weight, value, fractions.map(|all| all[index]));
            }
            return;
        }
        let cells = self.totals[at..].iter_mut().zip(&mut self.weights[at..]);
        for ((total, weights), &value) in cells.zip(values) {
            *total += if value.is_nan() { 0.0 } else { value * weight };
            *weights += if value.is_nan() { 0.0 } else { weight };
        }
    }

    pub(super) fn add_to_cell(&mut self, cell: usize, weight: f64, value: f64, part: Option<f64>) {
        let part = part.map_or(1.0, fraction::counted);
        // Where there is no ice, its temperature may be anything, and the sample counts.
        if part == 0.0 {
            self.weights[cell] += weight;
        }
        if part == 0.0 || part.is_nan() || value.is_nan() {
            return;
        }
        self.weights[cell] += weight;
        if let Some(parts) = self.parts.get_mut(cell) {
            *parts += weight * part;
        }
        match self.compass.map(|compass| compass.vector(value)) {
            None => self.totals[cell] += value * weight * part,
            Some([cosine, sine]) => {
                self.totals[cell] += cosine * weight * part;
                self.sines[cell] += sine * weight * part;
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
        let divisors = match self.parts.is_empty() {
            true => &self.weights,
            false => &self.parts,
        };
        for ((value, total), divisor) in values.iter_mut().zip(&self.totals).zip(divisors) {
            *value = total / divisor;
        }
        if let Some(compass) = self.compass {
            for ((value, sine), divisor) in values.iter_mut().zip(&self.sines).zip(divisors) {
                *value = compass.angle([*value, sine / divisor]);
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
