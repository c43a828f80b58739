//! The first half of a block's way: from the producers' slots to the kernel's sums.

use std::ops::Range;

use super::{Pass, Scratch};
use crate::{
    element::DType,
    regrid::{
        kernels::{KernelBlock, KernelScratch, along_y::SourceRows},
        simd::Float,
        stages::store::Destination,
        tiles::{bits, gather::SlotValues},
    },
};

impl Pass<'_, '_> {
    /// Runs a block's kernel on these levels, of which each has a destination.
    ///
    /// For each level it leaves the set of valid source cells in the scratch's `inputs`, and the sums in
    /// its `sums`. Those of the values go [in place](Destination::in_place) instead if they can.
    pub(super) fn sum_block(
        &self,
        index: usize,
        levels: Range<usize>,
        destinations: &mut [Destination],
        scratch: &mut Scratch,
    ) {
        let (inputs, kernel) = (&mut scratch.inputs[..levels.len()], &mut scratch.kernel);
        let (block, binding) = (self.tile.block(index), self.tile.binding(index));
        let planes = self.reader.planes();
        let (len, footprint) = (block.target.len(), &binding.footprint);
        let mut targets = Vec::with_capacity(levels.len() * planes);
        let sums = scratch.sums.iter_mut().zip(destinations);
        for (k, ([first, others @ ..], out)) in levels.clone().zip(sums) {
            let in_place = out.in_place(k * self.route.level_len, &binding.placement, len);
            targets.push(in_place.unwrap_or_else(|| first.resize(len)));
            targets.extend(others[..planes - 1].iter_mut().map(|it| it.resize(len)));
        }
        if block.reads_in_place()
            && let Some(slot) = self.reader.lend(footprint, levels.start, &mut inputs[0])
        {
            let (memo, valid) = (self.memo(index, levels.start).lock(), &mut inputs[0].valid);
            let expects_gaps = memo.coast.as_ref().is_some_and(|it| it.valid != *valid);
            let sum = match slot.cells.dtype {
                DType::F32 => sum_from_slot::<f32>,
                _ => sum_from_slot::<f64>,
            };
            // Unless gaps in the data are expected, the slot is searched for them only if a NaN has come
            // through to a sum.
            if expects_gaps
                || !slot.sentinel.is_nan()
                || !sum(block, slot, valid, targets[0], kernel)
            {
                self.reader.find_gaps(footprint, levels.start, slot, valid);
                sum(block, slot, valid, targets[0], kernel);
            }
            return;
        }
        for (k, input) in levels.zip(&mut *inputs) {
            (self.reader).read(footprint, k, input, &mut scratch.stages.read);
        }
        let sources = Vec::from_iter(inputs.iter().flat_map(|input| &input.planes[..planes]));
        block.apply(&sources, &mut targets, kernel);
    }
}

/// Runs the kernel straight on the `valid` cells of a producer's slot. Gives whether all sums are finite.
fn sum_from_slot<T: Float>(
    block: &KernelBlock,
    slot: SlotValues,
    valid: &[u8],
    sums: &mut [f64],
    scratch: &mut KernelScratch,
) -> bool {
    let values = slot.cells.typed::<T>();
    let rows = match bits::count(valid) == values.len() {
        true => SourceRows::Whole(values),
        false => SourceRows::Within(values, valid),
    };
    block.apply_in_place(rows, sums, scratch)
}
