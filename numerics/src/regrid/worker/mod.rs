//! One block's way through the stages, on one thread:
//!
//! ```text
//! read, blend two times, weigh by the fraction, turn to Cartesian, mix levels
//!   -> kernel -> repair -> turn back -> divide by the weight, scale -> fill -> conserve
//!   -> convert, store
//! ```

mod fill;
mod source_integral;

use std::{
    cell::Cell,
    ops::Range,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

use super::{
    kernels::{Block, KernelScratch},
    options::Conserve,
    plan::{Binding, BoundTile, Plan},
    route::Route,
    simd::{LANES, Plane},
    stages::{
        coast::Coast,
        creep::Crept,
        fill::{Candidates, Donors},
        finish::{Formula, times_cover},
        in_place::apply_in_place,
        integrals::{self, Correction, Integrand, Moments},
        read::{Input, PLANES, ReadScratch, Reader},
        repair::{Pattern, RepairScratch},
        store::Destination,
        vector,
    },
    sum::ExactSum,
    tiles::{bits, producers::Producers},
};
use crate::error::Result;

/// What a field remembers of one block on one level, from one call to the next.
#[derive(Default)]
pub(super) struct Memo {
    coast: Option<Arc<Coast>>,
    pattern: Option<Arc<Pattern>>,
    /// The donors when gaps in the data rule out the coast's own, with the hash of their candidates.
    donors: Option<Box<(u128, Option<Donors>)>>,
}

/// What all blocks of a level share during one call.
#[derive(Default)]
pub(super) struct WholeLevel {
    unmasked: OnceLock<Candidates>,
    valid: OnceLock<Candidates>,
    crept: OnceLock<Crept>,
    pub correction: Option<Correction>,
}

/// What a pass adds up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Count {
    Nothing,
    Integral,
    Moments,
}

#[derive(Default)]
pub(super) struct Totals {
    pub integral: ExactSum,
    /// For each of the pass's levels.
    pub moments: Vec<Moments>,
}

/// One pass over some levels of a tile.
#[derive(Clone, Copy)]
pub(super) struct Pass<'p, 'a> {
    pub route: &'p Route,
    pub plan: &'p Plan,
    pub producers: &'p Producers,
    pub reader: &'p Reader<'p, 'a>,
    pub formula: Formula,
    pub tile: &'p BoundTile,
    /// For each of the tile's levels, one for each block.
    pub memos: &'p [Mutex<Memo>],
    /// The first level of the pass, and one for each from there if `fill` or `conserve` needs them.
    pub first_level: usize,
    pub whole_levels: &'p [WholeLevel],
    pub count: Count,
}

/// The memory in which a thread works. All fields share it, so an idle one holds none.
#[derive(Default)]
pub(super) struct Scratch {
    inputs: [Input; LANES],
    /// The kernel's results for each input.
    sums: [[Plane; PLANES]; LANES],
    kernel: KernelScratch,
    repair: RepairScratch,
    stages: StageScratch,
}

#[derive(Default)]
struct StageScratch {
    read: ReadScratch,
    donors: Input,
    valid: Plane,
    coverage: Plane,
    spare: [Plane; 2],
}

impl Scratch {
    pub fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        let mut scratch = SCRATCH.take().unwrap_or_default();
        let result = work(&mut scratch);
        SCRATCH.set(Some(scratch));
        result
    }
}

/// A block on one level, after the kernel.
struct Regridded<'r> {
    block: &'r Block,
    binding: &'r Binding,
    k: usize,
    memo: &'r mut Memo,
    /// The sums of the value, or of a vector's x.
    values: &'r mut [f64],
    /// Those of the input's other planes.
    others: &'r mut [Plane],
    /// A repair has left means in place of the sums.
    is_divided: bool,
}

impl Pass<'_, '_> {
    /// Does these blocks on these levels, for each of which there is a destination.
    pub fn run(
        &self,
        (levels, blocks): (Range<usize>, Range<usize>),
        destinations: &mut [Destination],
        totals: &mut Totals,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let step = self.tile.block(0).0.levels_at_once();
        let batch = |first: usize| first..levels.end.min(first + step);
        let backward = self.tile.next_is_backward();
        let turned = |it| {
            if backward {
                blocks.start + blocks.end - 1 - it
            } else {
                it
            }
        };
        let all = levels
            .clone()
            .step_by(step)
            .flat_map(|first| blocks.clone().map(move |it| (first, turned(it))));
        let mut all = all.peekable();
        while let Some((first, index)) = all.next() {
            let ahead = &mut scratch.kernel.prefetcher;
            ahead.clear();
            if let Some(&(first, index)) = all.peek() {
                let footprint = &self.tile.block(index).1.footprint;
                batch(first).for_each(|k| self.reader.prefetch(footprint, k, ahead));
            }
            let (block, binding) = self.tile.block(index);
            for k in batch(first) {
                let bytes = destinations[k - levels.start]
                    .bytes(k * self.route.level_len, &binding.placement);
                // A list may spread a block's cells over the whole array.
                if bytes.len() <= 2 * size_of::<f64>() * block.target.len() {
                    ahead.add(bytes);
                }
            }
            self.block(
                index,
                batch(first),
                &mut destinations[first - levels.start..],
                totals,
                scratch,
            )?;
        }
        Ok(())
    }

    fn block(
        &self,
        index: usize,
        levels: Range<usize>,
        destinations: &mut [Destination],
        totals: &mut Totals,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch {
            inputs,
            sums,
            kernel,
            repair,
            stages,
        } = scratch;
        let ((block, binding), planes) = (self.tile.block(index), self.reader.planes());
        let (len, placement, count) = (block.target.len(), &binding.placement, levels.len());
        let mut targets = Vec::with_capacity(count * planes);
        for ((k, [first, others @ ..]), out) in
            levels.clone().zip(&mut *sums).zip(&mut *destinations)
        {
            let in_place = out.in_place(k * self.route.level_len, placement, len);
            targets.push(in_place.unwrap_or_else(|| first.resize(len)));
            targets.extend(
                others[..planes - 1]
                    .iter_mut()
                    .map(|plane| plane.resize(len)),
            );
        }
        let lent = block.reads_in_place().then(|| {
            self.reader
                .lend(&binding.footprint, levels.start, &mut inputs[0])
        });
        if let Some(lent) = lent.flatten() {
            let memo = self.memos[levels.start * self.tile.len() + index].lock();
            let expects_gaps = memo
                .coast
                .as_ref()
                .is_some_and(|it| it.valid != inputs[0].valid);
            apply_in_place(
                block,
                (lent, &mut inputs[0].valid),
                expects_gaps,
                targets[0],
                kernel,
            );
        } else {
            for (k, input) in levels.clone().zip(&mut *inputs) {
                self.reader
                    .read(&binding.footprint, k, input, &mut stages.read);
            }
            let sources =
                Vec::from_iter(inputs[..count].iter().flat_map(|it| &it.planes[..planes]));
            block.apply(&sources, &mut targets, kernel);
        }

        for (((k, input), [first, others @ ..]), out) in
            levels.zip(&*inputs).zip(sums).zip(destinations)
        {
            let (start, wants_coverage) = (k * self.route.level_len, out.wants_coverage());
            let memo = &mut *self.memos[k * self.tile.len() + index].lock();
            let class = self.plan.classes[k];
            let repairer = binding.repairer.as_ref();
            let mut repair =
                (repairer.filter(|it| it.is_needed(self.route, k, block, input))).map(|it| {
                    let reader = (self.reader, &mut stages.read);
                    it.read(
                        (self.route, block),
                        reader,
                        [k, class],
                        &mut memo.pattern,
                        repair,
                    )
                });
            let fits = |coast: &Coast| coast.class == class && coast.valid == input.valid;
            let coast = memo
                .coast
                .take()
                .filter(|coast| fits(coast))
                .unwrap_or_else(|| {
                    memo.donors = None;
                    binding.coasts.find(fits).unwrap_or_else(|| {
                        let targets = (block, binding.unmasked(k));
                        binding.coasts.insert(Coast::new(
                            (self.route, class),
                            targets,
                            (input, repair.as_mut()),
                            &mut stages.spare,
                            kernel,
                        ))
                    })
                });
            let in_place = out.in_place(start, placement, len);
            let is_stored = in_place.is_some();
            let (values, others) = (in_place.unwrap_or(first), &mut others[..planes - 1]);
            let is_divided = repair.is_some();
            if let Some(mut repair) = repair {
                let components =
                    std::iter::once(&mut *values).chain(others.iter_mut().map(|it| &mut **it));
                for (component, sums) in components.enumerate() {
                    coast.divide(sums);
                    repair.correct_means(component, sums);
                }
            }
            let regridded = Regridded {
                block,
                binding,
                k,
                memo,
                values,
                others,
                is_divided,
            };
            self.finish(regridded, &coast, wants_coverage, totals, stages);
            memo.coast = Some(coast);
            if !is_stored {
                out.store(start, placement, first, &mut stages.spare[0])?;
            }
            out.store_coverage(start, placement, &stages.coverage);
        }
        Ok(())
    }

    /// Turns sums into values, or NaN. If the coverage is wanted, it is left in the scratch.
    fn finish(
        &self,
        mut it: Regridded,
        coast: &Coast,
        wants_coverage: bool,
        totals: &mut Totals,
        scratch: &mut StageScratch,
    ) {
        let Self {
            route,
            reader,
            formula,
            ..
        } = *self;
        let (block, len) = (it.block, it.values.len());
        let cover = (block.cover.as_deref(), route.vertical.cover[it.k]);
        let conserves = route.options.conserve == Conserve::Global;
        let is_mean = !reader.has_fraction && !formula.whole_cell;
        let is_covered = is_mean && coast.is_whole() && cover == (None, 1.0);
        let counts_coverage =
            self.count == Count::Integral && !(conserves || formula.whole_cell || is_covered);

        let (others, fraction) = it.others.split_at_mut(reader.components - 1);
        if let Some(wanted) = reader.wanted {
            vector::from_cartesian((&block.target, &route.target), wanted, it.values, others);
        }
        if !is_mean {
            coast.weights(scratch.valid.resize(len));
        }
        if let [fraction] = fraction {
            bits::replace_outside(it.binding.unmasked(it.k), fraction, 0.0);
        }
        let weights: &[f64] = fraction.first().unwrap_or(&scratch.valid);
        match (it.is_divided, is_mean) {
            (false, true) => coast.divide(it.values),
            (true, false) => coast.multiply(it.values),
            _ => (),
        }
        if is_mean {
            formula.rescale(it.values);
            coast.mark_missing(it.values);
        } else {
            formula.apply(it.values, [weights, &scratch.valid], cover);
            if !formula.nothing.is_nan() {
                bits::replace_outside(it.binding.unmasked(it.k), it.values, f64::NAN);
            }
        }
        if wants_coverage || counts_coverage {
            match is_mean {
                true => coast.weights(scratch.coverage.resize(len)),
                false => scratch.coverage.resize(len).copy_from_slice(weights),
            }
            times_cover(&mut scratch.coverage, cover.0, cover.1);
        }
        if !coast.holes.is_empty() {
            self.fill(&mut it, coast, scratch);
        }
        let whole_level = self.whole_levels.get(it.k - self.first_level);
        if let Some(correction) = whole_level.and_then(|level| level.correction) {
            integrals::correct(it.values, correction);
        }
        if self.count == Count::Nothing {
            return;
        }

        let shares = match &mut it.others[reader.components - 1..] {
            _ if counts_coverage => Some(&scratch.coverage[..]),
            // The fraction, regridded as a field of its own.
            [fraction] if !formula.whole_cell => {
                integrals::divide(fraction, &scratch.valid);
                Some(&fraction[..])
            }
            _ => None,
        };
        let integrand = Integrand {
            patch: &block.target,
            grid: &route.target,
            values: it.values,
            shares,
        };
        match self.count {
            Count::Moments => totals.moments[it.k - self.first_level].add(integrand.moments()),
            _ => integrand.add_exactly(&mut totals.integral, &mut scratch.spare[0]),
        }
    }
}
