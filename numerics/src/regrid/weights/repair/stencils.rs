//! Corrections that give some targets other weights: those of `bicubic` and of weight files.

use std::ops::Range;

use super::{Mending, Results, SourceValues};

/// A place among the sources, and its weight.
type Term = (u32, f64);

struct Target {
    place: usize,
    /// Terms without negative weights, which give the coverage and the bounds.
    positive: Range<usize>,
    mean: Mean<Range<usize>>,
}

/// What a target's mean becomes.
pub(in crate::regrid::weights) enum Mean<T> {
    /// It stays the kernel's.
    Kept,
    /// That of the positive terms, over the cells that have data.
    Positive,
    /// The sum of these terms.
    Sum(T),
}

/// The targets to correct, with their terms.
#[derive(Default)]
pub(in crate::regrid::weights) struct Stencils {
    terms: Vec<Term>,
    targets: Vec<Target>,
}

impl Stencils {
    fn push(&mut self, terms: impl IntoIterator<Item = (usize, f64)>) -> Range<usize> {
        let start = self.terms.len();
        (self.terms).extend(terms.into_iter().map(|(at, weight)| (at as u32, weight)));
        start..self.terms.len()
    }

    pub fn add_target(
        &mut self,
        place: usize,
        positive: impl IntoIterator<Item = (usize, f64)>,
        mean: Mean<&[(usize, f64)]>,
    ) {
        let positive = self.push(positive);
        let mean = match mean {
            Mean::Kept => Mean::Kept,
            Mean::Positive => Mean::Positive,
            Mean::Sum(terms) => Mean::Sum(self.push(terms.iter().copied())),
        };
        self.targets.push(Target {
            place,
            positive,
            mean,
        });
    }

    /// If `bounded`, each mean is kept within the valid values of its positive terms.
    pub fn finish(self, bounded: bool) -> Mending {
        Box::new(move |field, results| self.apply(field, results, bounded))
    }

    fn apply(&self, field: &SourceValues, results: Results, bounded: bool) {
        for target in &self.targets {
            let (mut all, mut valid, mut total) = (0.0, 0.0, 0.0);
            let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
            for &(at, weight) in &self.terms[target.positive.clone()] {
                let (value, share) = (field.values[at as usize], field.weights[at as usize]);
                (all, valid) = (all + weight, valid + weight * share);
                total += weight * share * value;
                if share > 0.0 {
                    (low, high) = (low.min(value), high.max(value));
                }
            }
            let mean = match &target.mean {
                Mean::Kept => results.means[target.place],
                Mean::Positive => total / valid,
                Mean::Sum(terms) => (self.terms[terms.clone()].iter())
                    .map(|&(at, weight)| weight * field.values[at as usize])
                    .sum(),
            };
            (results.means[target.place], results.weights[target.place]) = match valid > 0.0 {
                false => (0.0, 0.0),
                true if bounded || matches!(target.mean, Mean::Positive) => {
                    (mean.max(low).min(high), valid / all)
                }
                true => (mean, valid / all),
            };
        }
    }
}
