//! The passes over a tile that one call takes, and their sharing among threads.

use std::{ops::Range, sync::OnceLock};

use parking_lot::Mutex;

use super::{
    conserve::{Board, Section, Sections, Sums},
    plan::{BoundTile, Plan},
    route::Route,
    sample::Output,
    stages::{finish::Formula, integrals::Moments, read::Reader, store::Destination},
    sum::ExactSum,
    threads::Threads,
    tiles::producers::Producers,
    worker::{Count, Memo, Pass, Scratch, Totals, WholeLevel},
};
use crate::error::Result;

/// One field's use of a plan.
pub(super) struct Pipeline {
    memos: Vec<Mutex<Memo>>,
    /// For each section of the target that `conserve` has had this task regrid.
    section_memos: Vec<OnceLock<Vec<Mutex<Memo>>>>,
}

fn memos(route: &Route, tile: &BoundTile) -> Vec<Mutex<Memo>> {
    let count = tile.len() * route.vertical.len();
    std::iter::repeat_with(Mutex::default).take(count).collect()
}

impl Pipeline {
    pub fn new(route: &Route, plan: &Plan) -> Self {
        let sections = plan.sections.as_ref().map_or(0, Sections::of_target);
        Self {
            memos: memos(route, &plan.tile),
            section_memos: Vec::from_iter((0..sections).map(|_| OnceLock::new())),
        }
    }

    /// Fills the output. The values are left alone unless it `writes`.
    pub fn run(
        &self,
        (route, plan, producers): (&Route, &Plan, &Producers),
        reader: &Reader,
        (out, writes): (Output, bool),
        threads: &Threads,
    ) -> Result<()> {
        let mut destination = Destination::new(
            writes.then_some(out.values),
            out.coverage,
            route.options.missing,
        );
        let mut pass = Pass {
            route,
            plan,
            producers,
            reader,
            formula: Formula::new(&route.options),
            tile: &plan.tile,
            memos: &self.memos,
            first_level: 0,
            whole_levels: &[],
            count: Count::Nothing,
        };
        let Some(integral) = out.integral else {
            return self.deliver(
                pass,
                destination,
                &mut ExactSum::default(),
                out.board,
                threads,
            );
        };
        // The integral is that of the values without scale and offset.
        if route.options.rescales() {
            self.deliver(
                pass,
                std::mem::take(&mut destination),
                integral,
                out.board,
                threads,
            )?;
            pass.formula = pass.formula.unscaled();
        }
        pass.count = Count::Integral;
        self.deliver(pass, destination, integral, out.board, threads)
    }

    fn deliver(
        &self,
        pass: Pass,
        mut destination: Destination,
        integral: &mut ExactSum,
        board: Option<&Board>,
        threads: &Threads,
    ) -> Result<()> {
        let (all, needs_whole_levels) = (
            pass.route.vertical.len(),
            pass.route.options.reads_everything(),
        );
        let step = if needs_whole_levels {
            pass.tile.block(0).0.levels_at_once()
        } else {
            all
        };
        for first_level in (0..all).step_by(step) {
            let levels = first_level..all.min(first_level + step);
            let mut whole_levels = Vec::new();
            whole_levels.resize_with(
                if needs_whole_levels { levels.len() } else { 0 },
                WholeLevel::default,
            );
            let pass = Pass {
                first_level,
                ..pass
            };
            if let Some(sections) = &pass.plan.sections {
                let trial = Pass {
                    whole_levels: &whole_levels,
                    count: Count::Moments,
                    ..pass
                };
                // The second of a get's two corrections is that of the values without the scale.
                let round =
                    usize::from(pass.count == Count::Integral && pass.route.options.rescales());
                let work_out =
                    |number| self.section_sums(&trial, (sections, number), levels.clone());
                let totals = sections.add_up(
                    (pass.route, levels.clone()),
                    (board, round),
                    threads,
                    work_out,
                )?;
                for (level, [target, source]) in whole_levels.iter_mut().zip(totals) {
                    level.correction = target.correction(source.values()[0]);
                }
            }
            let pass = Pass {
                whole_levels: &whole_levels,
                ..pass
            };
            integral.merge(&share_out(&pass, levels, &mut destination, threads)?.integral);
        }
        Ok(())
    }

    /// A section's sums on these levels of the tile, before any correction.
    fn section_sums(
        &self,
        pass: &Pass,
        (sections, number): (&Sections, usize),
        levels: Range<usize>,
    ) -> Result<Vec<Sums>> {
        let moments = match sections.get(number, pass.route, pass.producers)? {
            Section::Target(tile) => {
                let memos = self.section_memos[number].get_or_init(|| memos(pass.route, tile));
                let pass = Pass {
                    tile,
                    memos,
                    ..*pass
                };
                share_out(&pass, levels, &mut Destination::default(), &Threads::new(1))?.moments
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
fn share_out(
    pass: &Pass,
    levels: Range<usize>,
    destination: &mut Destination,
    threads: &Threads,
) -> Result<Totals> {
    let (tile, level_len) = (pass.tile, pass.route.level_len);
    let (effort, step) = (tile.effort * levels.len(), tile.block(0).0.levels_at_once());
    let shares = threads.shares(effort);
    let height = levels.len().div_ceil(shares).next_multiple_of(step);
    let across = shares
        .div_ceil(levels.len().div_ceil(height))
        .min(tile.cuts.len() + 1);
    let cuts = (1..across).map(|share| tile.cuts[share * (tile.cuts.len() + 1) / across - 1]);
    // A pass that stores nothing may be over another tile than the array's.
    let stores = pass.count != Count::Moments;

    let mut jobs = Vec::new();
    for first in levels.clone().step_by(height) {
        let (levels, mut start) = (first..levels.end.min(first + height), 0);
        for (end, _) in cuts.clone().chain([(tile.len(), 0)]) {
            jobs.push((
                (levels.clone(), start..end),
                Vec::with_capacity(levels.len()),
            ));
            start = end;
        }
        let own = jobs.len() - across;
        for k in levels {
            let ends = cuts.clone().map(|(_, place)| place).chain([level_len]);
            for ((_, destinations), end) in jobs[own..].iter_mut().zip(ends) {
                destinations.push(match stores {
                    true => destination.take_until(k * level_len + end),
                    false => Destination::default(),
                });
            }
        }
    }

    let counted = if stores { 0 } else { levels.len() };
    let start = || Totals {
        moments: vec![Moments::default(); counted],
        ..Totals::default()
    };
    let mut totals = start();
    let results = threads.map_owned(jobs, effort, |(work, mut destinations)| {
        let mut totals = start();
        Scratch::with(|scratch| pass.run(work, &mut destinations, &mut totals, scratch))
            .map(|()| totals)
    })?;
    for found in results {
        let found = found?;
        totals.integral.merge(&found.integral);
        (totals.moments.iter_mut().zip(&found.moments)).for_each(|(sum, found)| sum.merge(found));
    }
    Ok(totals)
}
