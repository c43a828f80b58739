//! Running a kernel straight on a producer's slot, when no stage comes before it.

use crate::{
    element::DType,
    regrid::{
        kernels::{Block, KernelScratch, pass_y::Rows},
        simd::{Float, vectorized},
        tiles::{bits, gather::Lent},
    },
};

/// Makes a block's sums, and narrows the set of `valid` cells from the unmasked ones to those that
/// have data. Unless gaps in the data are expected, the source is searched for them only if a NaN has
/// come through to a sum.
pub(in crate::regrid) fn apply_in_place(
    block: &Block,
    (lent, valid): (Lent, &mut [u8]),
    expects_gaps: bool,
    sums: &mut [f64],
    scratch: &mut KernelScratch,
) {
    let Lent { cells, sentinel } = lent;
    let searches = expects_gaps || !sentinel.is_nan();
    match cells.dtype {
        DType::F32 => apply::<f32>(
            block,
            (cells.typed(), sentinel, valid),
            searches,
            sums,
            scratch,
        ),
        _ => apply::<f64>(
            block,
            (cells.typed(), sentinel, valid),
            searches,
            sums,
            scratch,
        ),
    }
}

fn apply<T: Float>(
    block: &Block,
    (values, sentinel, valid): (&[T], f64, &mut [u8]),
    searches: bool,
    sums: &mut [f64],
    scratch: &mut KernelScratch,
) {
    if searches {
        bits::keep_valid(valid, values, sentinel);
    }
    let rows = match bits::count(valid) == values.len() {
        true => Rows::Whole(values),
        false => Rows::Within(values, valid),
    };
    block.apply_in_place(rows, sums, scratch);
    if !searches && has_nan(sums) {
        apply(block, (values, sentinel, valid), true, sums, scratch);
    }
}

vectorized! {
    fn has_nan(values: &[f64]) -> bool {
        values.iter().fold(0, |found, value| found | u64::from(value.is_nan())) != 0
    }
}
