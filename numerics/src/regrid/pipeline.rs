//! The passes over a tile that one call takes, and their sharing among threads.

use std::{ops::Range, sync::OnceLock};

use parking_lot::Mutex;

use super::{
    board::{Round, SectionSums},
    bound::{BoundTile, Cut},
    conserve::{Section, Sections},
    plan::PreparedTransfer,
    route::Route,
    sample::{DataOfPart, TransferOutput},
    stages::{finish::Formula, integrals::Moments, read::SourceReader, store::Destination},
    threads::Threads,
    worker::{BlockMemory, Job, Pass, PassTotals, Scratch, Tally, WholeLevel},
};
use crate::error::Result;

/// What one field remembers between calls. It is empty until the first.
#[derive(Default)]
pub(super) struct Pipeline {
    memos: Vec<Mutex<BlockMemory>>,
    /// For each section of the target that `conserve` has had this task regrid.
    section_memos: Vec<OnceLock<Vec<Mutex<BlockMemory>>>>,
    /// The caller leaves out a result that is NaN, as a merge does. So not even a copy passes one on.
    pub leaves_nan_out: bool,
}

fn memos(route: &Route, tile: &BoundTile) -> Vec<Mutex<BlockMemory>> {
    let count = tile.len() * route.vertical.len();
    std::iter::repeat_with(Mutex::default).take(count).collect()
}

impl Pipeline {
    /// Fills the output. It is out of line, to keep a small copy quick.
    #[inline(never)]
    pub fn run(
        &mut self,
        prepared: &PreparedTransfer,
        data_of: DataOfPart,
        mut output: TransferOutput,
        threads: &Threads,
    ) -> Result<()> {
        let (route, plan) = (&prepared.route, prepared.plan(threads)?);
        let reader = SourceReader::new(
            route,
            &prepared.producers,
            &plan.reads,
            prepared.turned,
            data_of,
            prepared.passes_nan_on && !self.leaves_nan_out,
        )?;
        if self.memos.is_empty() {
            self.memos = memos(route, &plan.tile);
            let sections = plan.sections.as_ref().map_or(0, Sections::of_target);
            self.section_memos.resize_with(sections, OnceLock::new);
        }
        let (formula, level_count) = (Formula::new(&route.options), route.vertical.len());
        let needs_whole_levels = route.options.reads_everything();
        let step = if needs_whole_levels {
            plan.tile.levels_at_once()
        } else {
            level_count
        };
        // The integral is that of the values without scale and offset, so those take a second pass.
        let passes: &[_] = match (output.integral.is_some(), route.options.rescales()) {
            (false, _) => &[(Round::Delivered, Tally::Nothing)],
            (true, false) => &[(Round::Delivered, Tally::Integral)],
            (true, true) => &[
                (Round::Delivered, Tally::Nothing),
                (Round::Unscaled, Tally::Integral),
            ],
        };
        for &(round, tally) in passes {
            // The first pass takes the arrays.
            let (values, coverage) = (output.values.take(), output.coverage.take());
            let mut destination = Destination::new(values, coverage, route.options.missing);
            for first_level in (0..level_count).step_by(step) {
                let levels = first_level..level_count.min(first_level + step);
                let whole_levels = levels.clone().take_while(|_| needs_whole_levels);
                let whole_levels = Vec::from_iter(whole_levels.map(|_| WholeLevel::default()));
                let pass = Pass {
                    route,
                    plan,
                    reader: &reader,
                    formula: match round {
                        Round::Delivered => formula,
                        Round::Unscaled => formula.unscaled(),
                    },
                    tile: &plan.tile,
                    memos: &self.memos,
                    first_level,
                    whole_levels: &whole_levels,
                    corrections: &[],
                    tally,
                };
                let corrections = match &plan.sections {
                    Some(sections) => {
                        let sums =
                            |number| self.section_sums(pass, sections, number, levels.clone());
                        sections.corrections(
                            route,
                            levels.clone(),
                            output.board,
                            round,
                            threads,
                            sums,
                        )?
                    }
                    None => Vec::new(),
                };
                let pass = Pass {
                    corrections: &corrections,
                    ..pass
                };
                let totals = share_among_threads(&pass, levels, &mut destination, threads)?;
                if let Some(integral) = &mut output.integral {
                    integral.merge(&totals.integral);
                }
            }
        }
        (reader.nan_watch).map_or(Ok(()), |watch| watch.verdict(&route.source))
    }

    /// A section's sums on these levels of the tile, before any correction.
    fn section_sums(
        &self,
        pass: Pass,
        sections: &Sections,
        number: usize,
        levels: Range<usize>,
    ) -> Result<Vec<SectionSums>> {
        let moments = match sections.get(number, pass.route, pass.reader.producers)? {
            Section::Target(tile) => {
                let memos = self.section_memos[number].get_or_init(|| memos(pass.route, tile));
                let pass = Pass {
                    tile,
                    memos,
                    tally: Tally::Moments,
                    ..pass
                };
                let (mut nowhere, one_thread) = (Destination::default(), Threads::new(1));
                share_among_threads(&pass, levels, &mut nowhere, &one_thread)?.moments
            }
            Section::Source(footprints) => Vec::from_iter(levels.map(|k| {
                let mut moments = Moments::default();
                for footprint in footprints {
                    let integral =
                        Scratch::with(|scratch| pass.source_integral(footprint, k, scratch));
                    moments.add([integral, 0.0, 0.0]);
                }
                moments
            })),
        };
        Ok(moments.iter().map(Moments::values).collect())
    }
}

/// Runs a pass on these levels, which it cuts off the destination. Threads share out the levels, and
/// the blocks too if the levels are few.
fn share_among_threads(
    pass: &Pass,
    levels: Range<usize>,
    destination: &mut Destination,
    threads: &Threads,
) -> Result<PassTotals> {
    let (tile, level_len) = (pass.tile, pass.route.level_len);
    let effort = tile.effort * levels.len();
    let (shares, most_across) = (threads.shares(effort), tile.cuts.len() + 1);
    let height = levels
        .len()
        .div_ceil(shares)
        .next_multiple_of(tile.levels_at_once());
    let across = shares
        .div_ceil(levels.len().div_ceil(height))
        .min(most_across);
    let last = Cut {
        block: tile.len(),
        place: level_len,
    };
    let ends = (1..across)
        .map(|share| tile.cuts[share * most_across / across - 1])
        .chain([last]);
    // A pass that stores nothing may be over another tile than the array's.
    let stores = pass.tally != Tally::Moments;

    let mut jobs = Vec::new();
    for first in levels.clone().step_by(height) {
        let (levels, mut start) = (first..levels.end.min(first + height), 0);
        jobs.extend(ends.clone().map(|end| Job {
            levels: levels.clone(),
            blocks: std::mem::replace(&mut start, end.block)..end.block,
            destinations: Vec::with_capacity(levels.len()),
        }));
        let own = jobs.len() - across;
        for k in levels {
            for (job, end) in jobs[own..].iter_mut().zip(ends.clone()) {
                job.destinations.push(match stores {
                    true => destination.take_until(k * level_len + end.place),
                    false => Destination::default(),
                });
            }
        }
    }

    let start = || PassTotals {
        moments: vec![Moments::default(); if stores { 0 } else { levels.len() }],
        ..PassTotals::default()
    };
    let mut totals = start();
    let results = threads.map_owned(jobs, effort, |job| {
        let mut totals = start();
        Scratch::with(|scratch| pass.run_blocks(job, &mut totals, scratch)).map(|()| totals)
    })?;
    for found in results {
        let found = found?;
        totals.integral.merge(&found.integral);
        (totals.moments.iter_mut().zip(&found.moments)).for_each(|(sum, found)| sum.merge(found));
    }
    Ok(totals)
}
