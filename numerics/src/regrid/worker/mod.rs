//! One block's way through the stages, on one thread. It has two halves:
//!
//! ```text
//! sums:    read, blend two times, weigh by the fraction, turn to Cartesian, mix levels -> kernel
//! finish:  repair -> turn back -> divide by the weight, scale -> fill -> conserve -> convert, store
//! ```
//!
//! A block that needs only the kernel, the division, a repair and the scale takes a [short way](direct) instead.

mod ahead;
mod direct;
mod fill;
mod finish;
mod nan;
mod source_integral;
pub(super) mod summed;
mod sums;

use std::{
    cell::Cell,
    ops::Range,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

use self::summed::Summed;
use super::{
    bound::BoundTile,
    kernels::KernelScratch,
    plan::TilePlan,
    route::Route,
    simd::{LANES, Plane},
    stages::{
        BlockOnLevel,
        coast::Coast,
        creep::Crept,
        fill::{Candidates, Donors},
        finish::Formula,
        integrals::{GlobalCorrection, Moments},
        read::{KernelInput, PLANES, ReadScratch, SourceReader},
        repair::{GapPattern, RepairScratch},
        store::Destination,
    },
    sum::ExactSum,
};
use crate::error::Result;

/// What a field remembers of one block on one level, from one call to the next.
#[derive(Default)]
pub(super) struct BlockMemory {
    coast: Option<Arc<Coast>>,
    /// For how many more calls the coast must stay, before the block takes the short way. It is `None`
    /// if the block cannot take it with this coast.
    wait: Option<u8>,
    /// The coast that the masks make, if no other may be filled.
    only_coast: Option<Arc<Coast>>,
    pattern: Option<Arc<GapPattern>>,
    /// The donors when gaps in the data rule out the coast's own, with the hash of their candidates.
    donors: Option<Box<(u128, Option<Donors>)>>,
    /// The same for the cells that a fraction leaves without a value.
    donors_beside_fraction: Option<Box<(u128, Option<Donors>)>>,
}

impl BlockMemory {
    /// From here on, only the holes of its present coast are filled, and only from their present donors.
    pub fn confine(&mut self) {
        self.only_coast.clone_from(&self.coast);
    }

    /// Those donors, if it is confined and has any.
    pub fn fixed_donors(&self) -> Option<&Donors> {
        self.only_coast.as_ref()?.donors.get()?.as_ref()
    }

    /// Whether the block takes the short way, unless its gaps move.
    pub fn is_settled(&self) -> bool {
        self.wait == Some(0)
    }
}

/// What all blocks of a level share during one call.
#[derive(Default)]
pub(super) struct WholeLevel {
    unmasked: OnceLock<Candidates>,
    valid: OnceLock<Candidates>,
    with_fraction: OnceLock<Candidates>,
    crept: OnceLock<Crept>,
}

/// What a pass adds up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tally {
    Nothing,
    Integral,
    Moments,
}

#[derive(Default)]
pub(super) struct PassTotals {
    pub integral: ExactSum,
    /// For each of the pass's levels.
    pub moments: Vec<Moments>,
}

/// One pass over some levels of a tile.
#[derive(Clone, Copy)]
pub(super) struct Pass<'p, 'a> {
    pub route: &'p Route,
    pub plan: &'p TilePlan,

    pub reader: &'p SourceReader<'p, 'a>,
    pub formula: Formula,
    pub tile: &'p BoundTile,
    /// For each of the tile's levels, one for each block.
    pub memos: &'p [Mutex<BlockMemory>],
    /// The first level of the pass, and one for each from there if `fill` or `conserve` needs them.
    pub first_level: usize,
    pub whole_levels: &'p [WholeLevel],
    /// What `conserve` adds on each level from the first, once that is known.
    pub corrections: &'p [Option<GlobalCorrection>],
    pub tally: Tally,
    /// The kernel's sums, if they were made with those of other fields.
    pub summed: Option<&'p Summed>,
}

/// The share of a pass that one thread does at a time.
pub(super) struct PassShare<'o> {
    pub levels: Range<usize>,
    pub blocks: Range<usize>,
    /// One for each of the levels.
    pub destinations: Vec<Destination<'o>>,
}

/// The memory in which a thread works. All fields share it, so an idle one holds none.
#[derive(Default)]
pub(super) struct Scratch {
    inputs: [KernelInput; LANES],
    /// The kernel's results for each input.
    sums: [[Plane; PLANES]; LANES],
    /// Those of the levels that go through a compiled kernel together.
    together: Plane,
    kernel: KernelScratch,
    repair: RepairScratch,
    stages: StageScratch,
}

#[derive(Default)]
struct StageScratch {
    read: ReadScratch,
    donors: KernelInput,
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
    at: BlockOnLevel<'r>,
    memo: &'r mut BlockMemory,
    /// The sums of the value, or of a vector's x.
    values: &'r mut [f64],
    /// Those of the input's other planes.
    others: &'r mut [Plane],
    /// A repair has left means in place of the sums.
    is_divided: bool,
}

impl Pass<'_, '_> {
    /// Takes each of the job's blocks through both halves, and meanwhile prefetches the next.
    pub fn run_blocks(
        &self,
        job: PassShare,
        totals: &mut PassTotals,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let PassShare {
            levels,
            blocks,
            mut destinations,
        } = job;
        let step = self.tile.levels_at_once();
        let backward = self.summed.is_none() && self.tile.next_is_backward();
        let is_plain = self.is_plain() && !destinations[0].wants_coverage();
        let batch = |first: usize| first..levels.end.min(first + step);
        let in_turn = |index| match backward {
            true => blocks.start + blocks.end - 1 - index,
            false => index,
        };
        let on_batch = |first| blocks.clone().map(move |index| (first, in_turn(index)));
        let mut all = levels.clone().step_by(step).flat_map(on_batch).peekable();
        while let Some((first, index)) = all.next() {
            scratch.kernel.prefetcher.clear();
            let summed = |index| self.summed.filter(|_| is_plain)?.of_block(index);
            let next = all.peek().copied();
            let is_summed = next.is_some_and(|(_, index)| summed(index).is_some());
            // The output of such blocks is wanted before their own work could have fetched it.
            let writes_early = is_summed || is_plain && self.tile.block(index).stores_gradually();
            let fetch_output = |(first, index), scratch: &mut Scratch| {
                for (k, out) in batch(first).zip(&destinations[first - levels.start..]) {
                    self.prefetch_output(index, k, out, scratch);
                }
            };
            if !writes_early {
                fetch_output((first, index), scratch);
            }
            if let Some((first, index)) = next {
                for k in batch(first).filter(|_| !is_summed) {
                    self.prefetch_source(index, k, scratch);
                }
                if writes_early {
                    fetch_output((first, index), scratch);
                }
            }
            let destinations = &mut destinations[first - levels.start..];
            let mut rest = batch(first);
            if is_plain {
                rest.start +=
                    self.take_short_way(index, rest.clone(), summed(index), destinations, scratch)?;
            }
            if !rest.is_empty() {
                let destinations = &mut destinations[rest.start - first..];
                self.sum_block(index, rest.clone(), destinations, scratch);
                self.finish_block(index, rest, destinations, totals, scratch)?;
            }
        }
        Ok(())
    }

    /// Asks for the source cells of a block on a level.
    pub fn prefetch_source(&self, index: usize, k: usize, scratch: &mut Scratch) {
        let binding = self.tile.binding(index);
        // That of a repair has the kernel's, if it is the larger.
        let of_repair = binding.repairer.as_ref().map(|it| &it.footprint);
        let larger = of_repair.filter(|it| it.patch.len() > binding.footprint.patch.len());
        let footprint = larger.unwrap_or(&binding.footprint);
        (self.reader).prefetch(footprint, k, &mut scratch.kernel.prefetcher);
    }

    fn prefetch_output(&self, index: usize, k: usize, out: &Destination, scratch: &mut Scratch) {
        let (block, binding) = (self.tile.block(index), self.tile.binding(index));
        let bytes = out.bytes(k * self.route.level_len, &binding.placement);
        // A list may spread a block's cells over the whole array.
        if bytes.len() <= 2 * size_of::<f64>() * block.target.len() {
            scratch.kernel.prefetcher.add(bytes);
        }
    }

    fn block_on_level(&self, index: usize, k: usize) -> BlockOnLevel<'_> {
        let (block, binding) = (self.tile.block(index), self.tile.binding(index));
        BlockOnLevel {
            route: self.route,
            block,
            k,
            class: self.plan.classes[k],
            unmasked: binding.unmasked(k),
        }
    }

    fn memo(&self, block: usize, k: usize) -> &Mutex<BlockMemory> {
        &self.memos[k * self.tile.len() + block]
    }
}
