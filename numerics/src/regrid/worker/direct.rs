//! The short way for a block whose gaps stay where they are: one kernel, compiled for those gaps, from
//! the producer's slot to the caller's array.

use std::ops::Range;

use super::{Pass, Scratch, Tally};
use crate::{
    element::{Cells, DType},
    error::Result,
    quantity::Quantity,
    regrid::{
        bound::Binding,
        kernels::{
            Compiled, KernelBlock, KernelScratch,
            along_y::SourceRows,
            results::{Conversion, Results},
        },
        simd::Float,
        stages::{BlockOnLevel, coast::Coast, store::Destination},
    },
};

/// A block's source cells, and the kernel that is compiled for the way in which they lie.
#[derive(Clone, Copy)]
struct Source<'s> {
    block: &'s KernelBlock,
    compiled: &'s Compiled,
    cells: Cells<'s>,
    /// The cells that have data, unless the others are 0.
    valid: Option<&'s [u8]>,
    /// The levels of the block that are still to be made, with this one.
    calls: usize,
}

/// What a field's last call found in a block.
#[derive(Clone, Copy)]
pub(super) enum LastCall {
    None,
    OtherCoast,
    SameCoast { wait: Option<u8> },
}

impl Pass<'_, '_> {
    /// Whether the results are just scaled means of one field, which is all that a kernel can make.
    pub(super) fn is_plain(&self) -> bool {
        let options = &self.route.options;
        let fixes_values = (options.weights.iter()).any(|table| !table.fixed_values().is_empty());
        self.reader.planes() == 1
            && !matches!(options.quantity, Quantity::Total | Quantity::Direction)
            && self.tally == Tally::Nothing
            && self.corrections.is_empty()
            && !(self.formula.whole_cell || fixes_values)
    }

    /// The [wait](super::Memo::wait) of a block that has gone through the stages, and needed no repair.
    pub(super) fn next_wait(
        &self,
        at: BlockOnLevel,
        binding: &Binding,
        coast: &Coast,
        last: LastCall,
    ) -> Option<u8> {
        let by_mask = self.reader.unmasked(&binding.footprint, at.k) == Some(&coast.valid);
        // A matrix for each level or field would not stay in the cache, as one that they share does.
        let is_shared =
            !at.block.is_sparse() || by_mask && binding.has_one_mask() || binding.coasts.len() == 1;
        (at.block.compiles() && coast.holes.is_empty() && is_shared).then(|| match last {
            LastCall::None if by_mask => 0,
            LastCall::SameCoast { wait: Some(wait) } => wait.saturating_sub(1),
            _ => at.block.patience(),
        })
    }

    /// Stores a block's results on the first of some levels of a [plain](Self::is_plain) pass, if its gaps are those
    /// that it has had for a while. If it gives false, the block must go through the stages.
    pub(super) fn store_directly(
        &self,
        index: usize,
        levels: Range<usize>,
        out: &mut Destination,
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let ((block, binding), mut memo) = (
            self.tile.block(index),
            self.memo(index, levels.start).lock(),
        );
        let Some(coast) = memo.coast.as_ref().filter(|_| memo.wait == Some(0)) else {
            return Ok(false);
        };
        let is_stored = self.run_compiled(block, binding, coast, levels, out, scratch)?;
        if !is_stored {
            memo.wait = Some(block.patience());
        }
        Ok(is_stored)
    }

    /// Gives false if the gaps have moved, or a result is not finite.
    fn run_compiled(
        &self,
        block: &KernelBlock,
        binding: &Binding,
        coast: &Coast,
        levels: Range<usize>,
        out: &mut Destination,
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let (reader, footprint, k) = (self.reader, &binding.footprint, levels.start);
        let (input, read) = (&mut scratch.inputs[0], &mut scratch.stages.read);
        let in_patch = || (coast.compiled_for_patch).get_or_init(|| coast.compile(block, &Some));
        // If only the mask makes gaps, there is no need to look for them: a new one reaches a sum as NaN.
        let by_mask = reader.unmasked(footprint, k) == Some(&coast.valid);
        let scattered = (by_mask && block.is_sparse()).then(|| reader.lend_span(footprint, k));
        let lent = (scattered.flatten().is_none() && block.reads_in_place())
            .then(|| reader.lend(footprint, k, input));
        let (cells, compiled, valid) = if let Some((cells, from)) = scattered.flatten() {
            let compiled = coast.compiled_for_slot.get_or_init(|| {
                let offsets = from.offsets_in_span(block.source.len());
                coast.compile(block, &|place| offsets[place])
            });
            (cells, compiled, None)
        } else if let Some(slot) = lent.flatten() {
            if !(by_mask && slot.sentinel.is_nan()) {
                reader.find_gaps(footprint, k, slot, &mut input.valid);
            }
            if input.valid != coast.valid {
                return Ok(false);
            }
            (slot.cells, in_patch(), Some(&coast.valid[..]))
        } else {
            if by_mask {
                reader.read_with_gaps(footprint, k, input, read);
            } else {
                reader.read(footprint, k, input, read);
                if input.valid != coast.valid {
                    return Ok(false);
                }
            }
            let cells = Cells::new(input.planes[0].padded());
            (cells, in_patch(), by_mask.then_some(&coast.valid[..]))
        };
        let source = Source {
            block,
            compiled,
            cells,
            calls: levels.len(),
            valid: valid.filter(|_| coast.has_gaps),
        };

        let conversion = Conversion {
            scale: self.formula.scale,
            offset: self.formula.offset,
            ..Conversion::NONE
        };
        let (start, placement) = (k * self.route.level_len, &binding.placement);
        let kernel = &mut scratch.kernel;
        if let Some(results) = out.results::<f64>(start, placement, conversion)? {
            return Ok(source.run(results, kernel));
        }
        if let Some(results) = out.results::<f32>(start, placement, conversion)? {
            return Ok(source.run(results, kernel));
        }
        let values = scratch.sums[0][0].resize(block.target.len());
        let results = Results {
            cells: &mut *values,
            pitch: block.target.width(),
            conversion,
        };
        let is_finite = source.run(results, kernel);
        if is_finite {
            out.store(start, placement, values, &mut scratch.stages.spare[0])?;
        }
        Ok(is_finite)
    }
}

impl Source<'_> {
    /// Gives whether all results are finite.
    fn run<U: Float>(self, out: Results<U>, scratch: &mut KernelScratch) -> bool {
        match self.cells.dtype {
            DType::F32 => self.run_typed::<f32, U>(out, scratch),
            _ => self.run_typed::<f64, U>(out, scratch),
        }
    }

    fn run_typed<T: Float, U: Float>(self, out: Results<U>, scratch: &mut KernelScratch) -> bool {
        let values = self.cells.typed::<T>();
        let rows = match self.valid {
            Some(valid) => SourceRows::Within(values, valid),
            None => SourceRows::Whole(values),
        };
        self.block
            .apply_compiled(self.compiled, rows, out, self.calls, scratch)
    }
}
