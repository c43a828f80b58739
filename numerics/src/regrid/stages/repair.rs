//! The pass after a kernel whose weighted sums are not yet the result: beside gaps where weights are
//! partly negative, and for bounds and classes. It leaves means in place of the sums.
//!
//! A block's targets form groups of neighbours, each with its mending. Where gaps have moved, the
//! groups that read none of the changed cells keep theirs.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{
    BlockOnLevel,
    read::{Footprint, KernelInput, ReadScratch, SourceReader},
};
use crate::{
    element::DType,
    error::Result,
    regrid::{
        kernels::KernelBlock,
        route::Route,
        shared::WeakCache,
        simd::Plane,
        tiles::{bits, patch::Patch, producers::Producers},
        weights::{
            cell_set::CellSet,
            repair::{Grouping, Mending, Repair, Situation, TargetCell, stencils::Stencils},
        },
    },
};

/// A method's repair, bound to one block.
pub(in crate::regrid) struct Repairer {
    repair: Arc<dyn Repair>,
    is_needed_without_gaps: bool,
    sources: CellSet,
    pub footprint: Footprint,
    /// The patterns that some field has now.
    patterns: WeakCache<GapPattern>,
    /// For each group, the bytes of a set of sources that have its own. Only gaps that move need them.
    reaches: OnceLock<Vec<Vec<Range<u32>>>>,
}

/// The mendings for one pattern of gaps.
pub(in crate::regrid) struct GapPattern {
    /// As in a coast.
    class: usize,
    valid: Vec<u8>,
    grouping: Grouping,
    /// For each group.
    mendings: Vec<Arc<Mending>>,
}

/// The memory in which a thread repairs.
#[derive(Default)]
pub(in crate::regrid) struct RepairScratch {
    input: KernelInput,
    spare: Plane,
    stencils: Stencils,
}

/// A block's mendings on one level, with the data that they take.
pub(in crate::regrid) struct Ready<'r> {
    pattern: &'r GapPattern,
    /// The values as they lie in a slot. Otherwise they are in the scratch.
    lent: Option<&'r [f64]>,
    scratch: &'r mut RepairScratch,
}

impl Repairer {
    pub fn new(
        repair: &Arc<dyn Repair>,
        route: &Route,
        block: &KernelBlock,
        producers: &Producers,
    ) -> Self {
        let targets = Vec::from_iter(block.target.cells());
        let (sources, masked) = (repair.sources(&targets), route.target.mask().is_some());
        Self {
            repair: repair.clone(),
            is_needed_without_gaps: repair.is_needed_without_gaps(&targets, masked),
            footprint: Footprint::new(route, Patch::list(sources.cells()), producers),
            sources,
            patterns: WeakCache::new(),
            reaches: OnceLock::new(),
        }
    }

    /// Whether a block needs it, whose kernel's input has these `valid` cells.
    pub fn is_needed(&self, at: BlockOnLevel, valid: &[u8]) -> bool {
        let cells = at.route.vertical.of(at.k).len() * at.block.source.len();
        cells > 0 && (self.is_needed_without_gaps || bits::count(valid) < cells)
    }

    /// Reads its sources, and finds the mendings for their gaps. `known` is the pattern that the
    /// field had last.
    pub fn prepare<'r, 'a: 'r>(
        &self,
        at: BlockOnLevel,
        reader: &SourceReader<'_, 'a>,
        known: &'r mut Option<Arc<GapPattern>>,
        read: &mut ReadScratch,
        scratch: &'r mut RepairScratch,
    ) -> Result<Ready<'r>> {
        let (input, levels) = (&mut scratch.input, at.route.vertical.of(at.k));
        let slot = reader.lend(&self.footprint, at.k, input);
        let lent = slot.filter(|it| it.cells.dtype == DType::F64).map(|slot| {
            reader.find_gaps(&self.footprint, at.k, slot, &mut input.valid);
            slot.cells.typed()
        });
        if lent.is_none() {
            reader.read(&self.footprint, at.k, input, read);
        }
        if levels.len() > 1 {
            let shares = input.weights(levels, self.sources.len(), &mut scratch.spare);
            for plane in &mut input.planes[..reader.components] {
                let cells = plane.iter_mut().zip(&*shares).filter(|it| *it.1 > 0.0);
                cells.for_each(|(sum, share)| *sum /= share);
            }
        }
        let fits = |it: &GapPattern| it.class == at.class && it.valid == input.valid;
        let pattern = match known.take() {
            Some(pattern) if fits(&pattern) => pattern,
            earlier => {
                // The next move keeps groups only from a pattern that has the same grouping.
                let grouping = self.repair.grouping(earlier.is_some());
                match self.patterns.find(|it| it.grouping == grouping && fits(it)) {
                    Some(pattern) => pattern,
                    None => (self.patterns).insert(self.pattern(
                        at,
                        earlier.as_deref(),
                        grouping,
                        scratch,
                    )?),
                }
            }
        };
        Ok(Ready {
            pattern: known.insert(pattern),
            lent,
            scratch,
        })
    }

    /// For the gaps of the scratch's input. `earlier` is one of the same level.
    fn pattern(
        &self,
        at: BlockOnLevel,
        earlier: Option<&GapPattern>,
        grouping: Grouping,
        scratch: &mut RepairScratch,
    ) -> Result<GapPattern> {
        let (route, input, stencils) = (at.route, &scratch.input, &mut scratch.stencils);
        let levels = route.vertical.of(at.k);
        let situation = Situation {
            mask: route.target.mask_level(route.tile.level(at.k)),
            sources: &self.sources,
            shares: input.weights(levels, self.sources.len(), &mut scratch.spare),
        };
        stencils.begin(&situation)?;
        let earlier = earlier.filter(|it| it.grouping == grouping);
        let (cells, len) = (by_columns(&at.block.target, grouping.height), grouping.len);
        let mut changed = vec![0_u8; self.sources.len().div_ceil(8)];
        let level_len = changed.len().max(1);
        let old = earlier.iter().flat_map(|it| it.valid.chunks(level_len));
        for (old, new) in old.zip(input.valid.chunks(level_len)) {
            for (changed, (old, new)) in changed.iter_mut().zip(old.iter().zip(new)) {
                *changed |= old ^ new;
            }
        }
        let kept = |group: usize| {
            let mending = &earlier.filter(|it| it.mendings.len() > 1)?.mendings[group];
            let reach = |cells| self.reach(cells);
            let reaches = (self.reaches).get_or_init(|| cells.chunks(len).map(reach).collect());
            let (first, end) = (mending.seen.start / 8, mending.seen.end.div_ceil(8));
            let is_same = |bytes: &Range<u32>| {
                let bytes = first.max(bytes.start as usize)..end.min(bytes.end as usize);
                (changed.get(bytes))
                    .is_none_or(|bytes| bytes.iter().fold(0, |any, it| any | it) == 0)
            };
            reaches[group].iter().all(is_same).then(|| mending.clone())
        };
        let (mut mend, mut targets) = (self.repair.mender(&situation), Vec::new());
        let mending = |(group, cells): (usize, &[TargetCell])| {
            if let Some(mending) = kept(group) {
                return Ok(mending);
            }
            targets.clear();
            targets.extend(cells.iter().filter(|it| situation.is_wanted(it.cell)));
            mend(&targets, stencils).map(Arc::new)
        };
        Ok(GapPattern {
            class: at.class,
            valid: input.valid.clone(),
            grouping,
            mendings: (cells.chunks(len).enumerate().map(mending)).collect::<Result<_>>()?,
        })
    }

    /// The bytes of a set of sources that have those of these targets.
    fn reach(&self, targets: &[TargetCell]) -> Vec<Range<u32>> {
        let targets = &Vec::from_iter(targets.iter().map(|it| it.cell));
        let bytes = |cells: Range<usize>| {
            let first = self.sources.place(cells.start);
            (first / 8) as u32..(first + cells.len()).div_ceil(8) as u32
        };
        self.repair
            .sources(targets)
            .stretches()
            .map(bytes)
            .collect()
    }
}

/// A patch's cells in bands of so many rows, each band column by column.
fn by_columns(patch: &Patch, height: usize) -> Vec<TargetCell> {
    let (mut cells, width) = (Vec::with_capacity(patch.len()), patch.width());
    (patch.cells().enumerate()).for_each(|(place, cell)| cells.push(TargetCell { place, cell }));
    if height == 1 {
        return cells;
    }
    let mut ordered = Vec::with_capacity(cells.len());
    for band in cells.chunks((height * width).max(1)) {
        for column in 0..width {
            ordered.extend(band[column..].iter().step_by(width));
        }
    }
    ordered
}

impl Ready<'_> {
    /// Corrects what the kernel made of the sources' weights.
    pub fn correct_weights(&mut self, weights: &mut [f64]) {
        for &(place, share) in self.pattern.mendings.iter().flat_map(|it| &it.coverage) {
            weights[place as usize] = share;
        }
    }

    /// Corrects the means of the value, or of one of a vector's Cartesian components.
    pub fn correct_means(&mut self, component: usize, means: &mut [f64]) {
        let values = self.lent.unwrap_or(&self.scratch.input.planes[component]);
        for correct in self.pattern.mendings.iter().flat_map(|it| &it.means) {
            correct(values, means, &mut self.scratch.spare);
        }
    }
}
