//! Refusing NaN from producers for which it is a fault and no gap.
//!
//! Nothing here runs until a footprint has gaps that its mask does not explain.

use parking_lot::Mutex;

use crate::{
    element::{Cells, DType, stored_sentinel},
    error::Result,
    grid::Grid,
    quantity::blown_up,
    regrid::{
        sample::{PartData, PartSample},
        simd::{Float, vectorized},
        tiles::{gather::FromPart, producers::SizedPart},
    },
    time::fraction::counted,
    with_dtype,
};

/// The search for such a NaN during one call.
#[derive(Default)]
pub(in crate::regrid) struct NanWatch {
    /// The lowest of the source's cells that has been found to have one.
    first: Mutex<Option<usize>>,
}

impl NanWatch {
    /// Looks through the cells that a footprint has from one part, on one level. For a place in the
    /// footprint, `gap` gives the source's cell if that has no data though it should.
    pub fn search(
        &self,
        from: &FromPart,
        part: &SizedPart,
        data: PartData,
        level: usize,
        gap: impl Fn(usize) -> Option<usize>,
    ) {
        let Some(start) = part.level_start(level) else {
            return;
        };
        let has_any = |cells: Cells| {
            from.ranges.iter().any(|range| {
                let cells = cells.slice(start + range.start as usize..start + range.end as usize);
                match cells.dtype {
                    DType::F32 => has_nan::<f32>(cells.typed()),
                    DType::F64 => has_nan::<f64>(cells.typed()),
                    _ => false,
                }
            })
        };
        for sample in data.samples().filter(|sample| sample.arrays().any(has_any)) {
            let faults = (from.offsets_and_places())
                .filter_map(|(offset, place)| Some((offset, gap(place)?)))
                .filter(|(offset, _)| is_fault(sample, start + offset, part.sentinel()));
            if let Some(cell) = faults.map(|(_, cell)| cell).min() {
                let mut first = self.first.lock();
                *first = Some(first.map_or(cell, |first| first.min(cell)));
            }
        }
    }

    /// Fails if one has been found.
    pub fn verdict(&self, source: &Grid) -> Result<()> {
        (self.first.lock()).map_or(Ok(()), |cell| Err(blown_up(source, cell)))
    }
}

/// Whether the value at an index, or its fraction, is a NaN that counts.
fn is_fault(sample: PartSample, at: usize, sentinel: Option<f64>) -> bool {
    fn read<T: crate::Element>(values: Cells, at: usize) -> f64 {
        values.typed::<T>()[at].to_f64()
    }
    let value = with_dtype!(sample.values.dtype, T => read::<T>(sample.values, at));
    let fraction = sample.fraction.map_or(1.0, |all| counted(all[at]));
    (value.is_nan() || fraction.is_nan())
        && fraction != 0.0
        && value != stored_sentinel(sentinel, sample.values.dtype)
}

vectorized! {
    fn has_nan<T: Float>(values: &[T]) -> bool {
        values.iter().fold(0, |found, value| found | u32::from(value.to_f64().is_nan())) != 0
    }
}
