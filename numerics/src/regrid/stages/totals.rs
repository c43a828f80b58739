//! Totals go through the other stages as amounts per area.

use crate::{
    grid::Grid,
    regrid::{
        simd::{Plane, vectorized},
        tiles::patch::Patch,
    },
};

/// Divides each of a patch's amounts by its cell's area. A cell without area gets 0.
pub(super) fn per_area(patch: &Patch, grid: &Grid, amounts: &mut [f64], spare: &mut Plane) {
    let inverses = spare.resize(patch.width());
    let rows = amounts.chunks_mut(patch.width().max(1));
    for (row, (amounts, (factor, measures))) in rows.zip(patch.areas(grid)).enumerate() {
        if row == 0 {
            invert(measures, inverses);
        }
        multiply(amounts, inverse(factor), inverses);
    }
}

/// Multiplies each of a patch's values by its cell's area, or by that of the cell that it repeats.
pub(in crate::regrid) fn times_area(patch: &Patch, grid: &Grid, values: &mut [f64]) {
    let (width, mut has_repeats) = (patch.width().max(1), None);
    let rows = values.chunks_mut(width).zip(patch.areas(grid));
    for (row, (values, (factor, measures))) in rows.enumerate() {
        if factor > 0.0 && !*has_repeats.get_or_insert_with(|| measures.contains(&0.0)) {
            multiply(values, factor, measures);
            continue;
        }
        for (place, value) in (row * width..).zip(values) {
            *value *= grid.area(grid.twin(patch.cell(place)));
        }
    }
}

#[inline(always)]
fn inverse(measure: f64) -> f64 {
    if measure > 0.0 { 1.0 / measure } else { 0.0 }
}

vectorized! {
    fn invert(measures: &[f64], inverses: &mut [f64]) {
        inverses.iter_mut().zip(measures).for_each(|(out, &measure)| *out = inverse(measure));
    }
}

vectorized! {
    fn multiply(values: &mut [f64], of_row: f64, of_columns: &[f64]) {
        values.iter_mut().zip(of_columns).for_each(|(value, own)| *value *= of_row * own);
    }
}
