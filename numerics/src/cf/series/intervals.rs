//! The stretches of time that records stand for, and the holes between them.

use super::Coverage;
use crate::cf::{Attributes, Stamp, meaning::cell_methods};

/// Bounds that differ by this share of a record's length are the same.
pub const SLACK: f64 = 1e-3;

/// The last method that `cell_methods` gives over time, whose dimension is named `axis`.
pub fn method_over_time(attributes: &Attributes, axis: &str) -> Option<String> {
    let is_time = |name: &str| name.contains("time") || name.eq_ignore_ascii_case(axis);
    cell_methods(attributes, is_time).pop()
}

/// The start and end of each record, if their bounds follow each other. Those of running totals
/// and of climatologies overlap, and give none.
///
/// A record that ends a little early, as one of January does on the 31st, lasts until the next.
pub fn intervals(stamps: &[Stamp]) -> Option<Vec<[f64; 2]>> {
    let ordered = |stamp: &Stamp| stamp.bounds.map(|[a, b]| [a.min(b), a.max(b)]);
    let mut all = stamps.iter().map(ordered).collect::<Option<Vec<_>>>()?;
    // A model may write its initial state as a first record without length.
    let mut lasting = all.iter().skip(usize::from(all.len() > 1));
    let follows = |pair: &[[f64; 2]]| pair[0][1] - pair[1][0] <= SLACK * (pair[0][1] - pair[0][0]);
    if all.is_empty() || !lasting.all(|[start, end]| end > start) || !all.windows(2).all(follows) {
        return None;
    }
    let (holes, mut shortfall) = (records_before_holes(stamps), 0.0);
    for record in 0..all.len() {
        match all.get(record + 1).map(|next| next[0]) {
            Some(_) if holes.binary_search(&record).is_ok() => all[record][1] += shortfall,
            Some(next) => (shortfall, all[record][1]) = ((next - all[record][1]).max(0.0), next),
            None => all[record][1] += shortfall,
        }
    }
    Some(all)
}

/// The index of each of these parts of a series, which are in order, that lacks a record after it:
/// its bounds do not meet the next part's, and another record would fit into the step to that.
pub fn before_holes(parts: &[Coverage]) -> Vec<usize> {
    let between = |pair: &[Coverage]| pair[1].first - pair[0].last;
    let mut steps = Vec::from_iter(parts.windows(2).map(between));
    steps.sort_by(f64::total_cmp);
    let own_step = |part: &Coverage| {
        part.step
            .or(Some(part.until - part.since).filter(|it| *it > 0.0))
    };
    let is_hole = |pair: &[Coverage]| {
        let usual = pair.iter().filter_map(own_step).reduce(f64::max);
        // The last digits allow for rounding.
        let longest = 1.500_001 * usual.unwrap_or(steps[(steps.len() - 1) / 2]);
        pair[0].until < pair[1].since && between(pair) > longest
    };
    let pairs = parts.windows(2).enumerate();
    pairs.filter(|it| is_hole(it.1)).map(|it| it.0).collect()
}

/// [`before_holes`] for single records.
pub fn records_before_holes(stamps: &[Stamp]) -> Vec<usize> {
    before_holes(&Vec::from_iter(stamps.chunks(1).map(Coverage::of)))
}
