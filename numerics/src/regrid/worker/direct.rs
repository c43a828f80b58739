//! The short way for a block whose gaps stay where they are: one kernel, compiled for those gaps, from
//! the producer's slot to the caller's array. A repair and `fill` follow, if the block needs them.

use std::{ops::Range, sync::Arc};

use super::{Pass, Regridded, Scratch, Tally};
use crate::{
    element::{Cells, DType},
    error::Result,
    quantity::Quantity,
    regrid::{
        bound::Binding,
        kernels::{
            Compiled, KernelBlock, KernelScratch,
            matrix::WORTH_TRANSPOSING,
            results::{Conversion, Results},
        },
        simd::{Float, LANES},
        stages::{
            BlockOnLevel,
            coast::{Coast, CompiledForSlot},
            read::{KernelInput, ReadScratch},
            store::Destination,
        },
        tiles::bits,
    },
};

/// A block's source cells, and the kernel that is compiled for the way in which they lie.
#[derive(Clone, Copy)]
struct Source<'s> {
    compiled: &'s Compiled,
    cells: Cells<'s>,
    /// The cells lie in a slot, and nothing has read them yet.
    is_cold: bool,
}

/// What a compiled kernel makes results from.
#[derive(Clone, Copy)]
enum Start<'s> {
    /// With the number of the block's levels that are still to be made, counting this one.
    Cells(Source<'s>, usize),
    Sums(&'s Compiled, &'s [f64]),
}

/// One level of one field, among those that go through a sparse kernel together.
#[derive(Clone, Copy)]
pub(super) struct Layer<'l, 'p, 'a> {
    pub pass: &'l Pass<'p, 'a>,
    pub k: usize,
}

/// What a field's last call found in a block.
#[derive(Clone, Copy)]
pub(super) enum LastCall {
    None,
    OtherCoast,
    SameCoast { wait: Option<u8> },
}

impl Pass<'_, '_> {
    /// Whether the results are just scaled means of one field, which is all that the short way can make.
    pub fn is_plain(&self) -> bool {
        let options = &self.route.options;
        let fixes_values = (options.weights.iter()).any(|table| !table.fixed_values().is_empty());
        self.reader.planes() == 1
            && !matches!(options.quantity, Quantity::Total | Quantity::Direction)
            && self.tally == Tally::Nothing
            && self.corrections.is_empty()
            && !(self.formula.whole_cell || fixes_values)
    }

    /// The [wait](super::BlockMemory::wait) of a block that has gone through the stages.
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
        (at.block.compiles() && is_shared).then(|| match last {
            LastCall::None if by_mask => 0,
            LastCall::SameCoast { wait: Some(wait) } => wait.saturating_sub(1),
            _ => at.block.patience(),
        })
    }

    /// Stores a block's results on as many of these levels as can take the short way, from the first on.
    /// It gives their number.
    pub(super) fn take_short_way(
        &self,
        index: usize,
        levels: Range<usize>,
        summed: Option<&[f64]>,
        destinations: &mut [Destination],
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let len = self.tile.block(index).target.len().next_multiple_of(LANES);
        let (mut together, mut summed) = (std::mem::take(&mut scratch.together), summed);
        let shares_loads = self.tile.block(index).shares_loads();
        if shares_loads && levels.len() >= WORTH_TRANSPOSING {
            let layers = Vec::from_iter(levels.clone().map(|k| Layer { pass: self, k }));
            let sums = together.resize(levels.len() * len);
            summed = sum_together(index, &layers, sums, scratch).then_some(sums);
        }
        // With more levels, sharing each weight among them in the stages gains more than compiling does.
        let most = if summed.is_some() || !shares_loads || levels.len() <= LANES / 2 {
            levels.len()
        } else {
            0
        };
        let mut done = 0;
        while done < most {
            let (rest, sums) = (
                levels.start + done..levels.end,
                summed.map(|it| &it[done * len..]),
            );
            if !self.store_directly(index, rest, sums, &mut destinations[done], scratch)? {
                break;
            }
            done += 1;
        }
        scratch.together = together;
        Ok(done)
    }

    /// Stores a block's results on the first of some levels of a [plain](Self::is_plain) pass, if its gaps are those
    /// that it has had for a while. If it gives false, the block must go through the stages.
    ///
    /// The `sums` are those that [`sum_together`] has made, if it has.
    fn store_directly(
        &self,
        index: usize,
        levels: Range<usize>,
        sums: Option<&[f64]>,
        out: &mut Destination,
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let (block, binding) = (self.tile.block(index), self.tile.binding(index));
        let k = levels.start;
        let memo = &mut *self.memo(index, k).lock();
        let Some(coast) = memo.coast.take_if(|_| memo.wait == Some(0)) else {
            return Ok(false);
        };
        let outcome = 'stored: {
            let (input, stages) = (&mut scratch.inputs[0], &mut scratch.stages);
            let start = match sums {
                Some(sums) => coast.any_compiled().map(|it| Start::Sums(it, sums)),
                None => (self.source(index, k, &coast, input, &mut stages.read))
                    .map(|source| Start::Cells(source, levels.len())),
            };
            let Some(start) = start else {
                break 'stored Ok(false);
            };
            if let Start::Cells(
                Source {
                    cells,
                    is_cold: true,
                    ..
                },
                _,
            ) = start
                && block.reads_gradually()
            {
                scratch.kernel.prefetcher.stay_close(cells.bytes);
            }
            let at = self.block_on_level(index, k);
            let repairer = (binding.repairer.as_ref()).filter(|it| it.is_needed(at, &coast.valid));
            // A repair works on means that are not scaled yet.
            let conversion = match repairer {
                Some(_) => Conversion::NONE,
                None => Conversion {
                    scale: self.formula.scale,
                    offset: self.formula.offset,
                    ..Conversion::NONE
                },
            };
            let (level, placement) = (k * self.route.level_len, &binding.placement);
            let (kernel, len) = (&mut scratch.kernel, block.target.len());
            if coast.holes.is_empty() && repairer.is_none() {
                if let Some(results) = out.results::<f64>(level, placement, conversion)? {
                    break 'stored Ok(start.run(block, results, kernel));
                }
                if let Some(results) = out.results::<f32>(level, placement, conversion)? {
                    break 'stored Ok(start.run(block, results, kernel));
                }
            }
            let in_place = out.in_place(level, placement, len);
            let is_in_place = in_place.is_some();
            let values = in_place.unwrap_or_else(|| scratch.sums[0][0].resize(len));
            let results = Results::converted(values, block.target.width(), conversion);
            if !start.run(block, results, kernel) {
                break 'stored Ok(false);
            }
            if let Some(repairer) = repairer {
                let (read, known) = (&mut stages.read, &mut memo.pattern);
                match repairer.prepare(at, self.reader, known, read, &mut scratch.repair) {
                    Ok(mut repair) => repair.correct_means(0, values),
                    Err(error) => break 'stored Err(error),
                }
                self.formula.rescale(values);
                coast.mark_missing_again(at, values);
            }
            if !coast.holes.is_empty() {
                let mut means = Regridded {
                    at,
                    memo,
                    values,
                    others: &mut [],
                    is_divided: true,
                };
                self.fill(&mut means, &coast, stages);
            }
            match is_in_place {
                true => Ok(true),
                false => (out.store(level, placement, &scratch.sums[0][0], &mut stages.spare[0]))
                    .map(|()| true),
            }
        };
        memo.coast = Some(coast);
        if outcome == Ok(false) {
            memo.wait = Some(block.patience());
        }
        outcome
    }

    /// A block's cells on a level, as a kernel that is compiled for this coast takes them. There are none
    /// if the gaps are seen to have moved. A new gap may instead reach a sum as NaN.
    fn source<'s>(
        &'s self,
        index: usize,
        k: usize,
        coast: &'s Coast,
        input: &'s mut KernelInput,
        read: &mut ReadScratch,
    ) -> Option<Source<'s>> {
        let (block, binding) = (self.tile.block(index), self.tile.binding(index));
        let reader = self.reader;
        let (footprint, unmasked) = (&binding.footprint, reader.unmasked(&binding.footprint, k));
        let by_mask = unmasked == Some(&coast.valid);
        // Other gaps would have to be shown to a watch for NaN.
        let may_have_others = footprint.has_one_mask() && reader.nan_watch.is_none();
        if let Some(unmasked) =
            unmasked.filter(|_| block.is_sparse() && (by_mask || may_have_others))
            && let Some((cells, from)) = reader.lend_span(footprint, k)
        {
            let compiled = coast.compiled_for_slot.get_or_init(|| {
                let offsets = from.offsets_in_span(block.source.len());
                let gaps = bits::members(unmasked).filter(|&place| !bits::has(&coast.valid, place));
                CompiledForSlot {
                    kernel: coast.compile(block, &|place| offsets[place]),
                    gaps: Vec::from_iter(gaps.filter_map(|place| Some(offsets[place]? as u32))),
                }
            });
            let are_gaps = match cells.dtype {
                DType::F32 => are_nan::<f32>(cells.typed(), &compiled.gaps),
                _ => are_nan::<f64>(cells.typed(), &compiled.gaps),
            };
            let compiled = &compiled.kernel;
            return are_gaps.then_some(Source {
                compiled,
                cells,
                is_cold: true,
            });
        }
        let lent = block
            .reads_in_place()
            .then(|| reader.lend(footprint, k, input));
        let is_cold = by_mask && lent.flatten().is_some_and(|slot| slot.sentinel.is_nan());
        let (cells, is_same) = if let Some(slot) = lent.flatten() {
            if !is_cold {
                reader.find_gaps(footprint, k, slot, &mut input.valid);
            }
            (slot.cells, input.valid == coast.valid)
        } else if by_mask {
            reader.read_with_gaps(footprint, k, input, read);
            (Cells::new(input.planes[0].padded()), true)
        } else {
            reader.read(footprint, k, input, read);
            (
                Cells::new(input.planes[0].padded()),
                input.valid == coast.valid,
            )
        };
        is_same.then(|| Source {
            compiled: (coast.compiled_for_patch).get_or_init(|| coast.compile(block, &Some)),
            cells,
            is_cold,
        })
    }
}

fn are_nan<T: Float>(values: &[T], offsets: &[u32]) -> bool {
    (offsets.iter()).fold(true, |all, &at| all & values[at as usize].to_f64().is_nan())
}

/// Runs a block's sparse kernel on up to [`LANES`] layers of [plain](Pass::is_plain) passes at once, if all would take the
/// short way with the same kernel. `sums` is cut into equal parts, one for each.
pub(super) fn sum_together(
    index: usize,
    layers: &[Layer],
    sums: &mut [f64],
    scratch: &mut Scratch,
) -> bool {
    let Some(coast) = layers[0].pass.memo(index, layers[0].k).lock().coast.clone() else {
        return false;
    };
    let has_settled_there = |layer: &Layer| {
        let memo = layer.pass.memo(index, layer.k).lock();
        memo.is_settled() && (memo.coast.as_ref()).is_some_and(|own| Arc::ptr_eq(own, &coast))
    };
    if !layers.iter().all(has_settled_there) {
        return false;
    }
    let mut sources: Vec<Source> = Vec::with_capacity(layers.len());
    for (layer, input) in layers.iter().zip(&mut scratch.inputs) {
        let source = (layer.pass).source(index, layer.k, &coast, input, &mut scratch.stages.read);
        let is_alike = |own: &Source| {
            let first = sources.first().unwrap_or(own);
            std::ptr::eq(own.compiled, first.compiled) && own.cells.dtype == first.cells.dtype
        };
        let Some(source) = source.filter(is_alike) else {
            return false;
        };
        sources.push(source);
    }
    let block = layers[0].pass.tile.block(index);
    match sources[0].cells.dtype {
        DType::F32 => sum_sources::<f32>(block, &sources, sums, &mut scratch.kernel),
        _ => sum_sources::<f64>(block, &sources, sums, &mut scratch.kernel),
    }
    true
}

fn sum_sources<T: Float>(
    block: &KernelBlock,
    sources: &[Source],
    sums: &mut [f64],
    scratch: &mut KernelScratch,
) {
    let (count, mut arrays) = (sources.len(), [&[][..]; LANES]);
    (arrays.iter_mut().zip(sources)).for_each(|(array, it)| *array = it.cells.typed::<T>());
    let mut each = sums.chunks_mut(sums.len() / count);
    let mut each = [(); LANES].map(|()| each.next().unwrap_or_default());
    block.sum_compiled(
        sources[0].compiled,
        &arrays[..count],
        &mut each[..count],
        1,
        scratch,
    );
}

impl<'s> Start<'s> {
    /// Gives whether all results are finite.
    fn run<U: Float>(
        self,
        block: &KernelBlock,
        out: Results<'s, U>,
        scratch: &mut KernelScratch,
    ) -> bool {
        match self {
            Self::Sums(compiled, sums) => {
                block.finish_compiled(compiled, sums, out, &mut scratch.prefetcher)
            }
            Self::Cells(
                Source {
                    compiled, cells, ..
                },
                calls,
            ) => match cells.dtype {
                DType::F32 => {
                    block.apply_compiled::<f32, U>(compiled, cells.typed(), out, calls, scratch)
                }
                _ => block.apply_compiled::<f64, U>(compiled, cells.typed(), out, calls, scratch),
            },
        }
    }
}
