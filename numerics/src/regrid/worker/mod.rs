//! One block's way through the stages, on one thread. It has two halves:
//!
//! ```text
//! sums:    read, blend two times, weigh by the fraction, turn to Cartesian, mix levels -> kernel
//! finish:  repair -> turn back -> divide by the weight, scale -> fill -> conserve -> convert, store
//! ```
//!
//! A block that needs only the kernel, the division and the scale takes a [short way](direct) instead.

mod direct;
mod fill;
mod finish;
mod source_integral;
mod sums;

use std::{
    cell::Cell,
    ops::Range,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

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
        repair::{Pattern, RepairScratch},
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
}

/// The share of a pass that one thread does at a time.
pub(super) struct Job<'o> {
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
        job: Job,
        totals: &mut PassTotals,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Job {
            levels,
            blocks,
            mut destinations,
        } = job;
        let (step, backward) = (self.tile.levels_at_once(), self.tile.next_is_backward());
        let is_plain = self.is_plain() && !destinations[0].wants_coverage();
        let batch = |first: usize| first..levels.end.min(first + step);
        let in_turn = |index| match backward {
            true => blocks.start + blocks.end - 1 - index,
            false => index,
        };
        let on_batch = |first| blocks.clone().map(move |index| (first, in_turn(index)));
        let mut all = levels.clone().step_by(step).flat_map(on_batch).peekable();
        while let Some((first, index)) = all.next() {
            let ahead = &mut scratch.kernel.prefetcher;
            ahead.clear();
            if let Some(&(first, index)) = all.peek() {
                let footprint = &self.tile.block(index).1.footprint;
                batch(first).for_each(|k| self.reader.prefetch(footprint, k, ahead));
            }
            let (block, binding) = self.tile.block(index);
            let destinations = &mut destinations[first - levels.start..];
            for (k, out) in batch(first).zip(&*destinations) {
                let bytes = out.bytes(k * self.route.level_len, &binding.placement);
                // A list may spread a block's cells over the whole array.
                if bytes.len() <= 2 * size_of::<f64>() * block.target.len() {
                    ahead.add(bytes);
                }
            }
            let mut rest = batch(first);
            // With more levels, sharing each weight among them gains more than compiling does.
            if is_plain && rest.len() <= LANES / 2 {
                for out in &mut destinations[..rest.len()] {
                    if !self.store_directly(index, rest.clone(), out, scratch)? {
                        break;
                    }
                    rest.start += 1;
                }
            }
            if !rest.is_empty() {
                let destinations = &mut destinations[rest.start - first..];
                self.sum_block(index, rest.clone(), destinations, scratch);
                self.finish_block(index, rest, destinations, totals, scratch)?;
            }
        }
        Ok(())
    }

    fn memo(&self, block: usize, k: usize) -> &Mutex<BlockMemory> {
        &self.memos[k * self.tile.len() + block]
    }
}
