//! The pass after a kernel whose weighted sums are not yet the result: beside gaps where weights are
//! partly negative, and for bounds and classes. It leaves means in place of the sums.

use std::sync::Arc;

use super::{
    BlockOnLevel,
    read::{Footprint, KernelInput, ReadScratch, SourceReader},
};
use crate::regrid::{
    kernels::KernelBlock,
    route::Route,
    shared::Shared,
    simd::Plane,
    tiles::{bits, patch::Patch, producers::Producers},
    weights::{
        cell_set::CellSet,
        repair::{Mending, Presence, Repair, Results, Situation, SourceValues},
    },
};

/// A method's repair, bound to one block.
pub(in crate::regrid) struct Repairer {
    repair: Arc<dyn Repair>,
    sources: CellSet,
    pub footprint: Footprint,
    /// The patterns that some field has now.
    patterns: Shared<Pattern>,
}

/// The correction for one pattern of gaps.
pub(in crate::regrid) struct Pattern {
    /// As in a coast.
    class: usize,
    valid: Vec<u8>,
    correction: Mending,
}

/// The memory in which a thread repairs.
#[derive(Default)]
pub(in crate::regrid) struct RepairScratch {
    input: KernelInput,
    weights: Plane,
    unused: Plane,
}

/// A block's correction on one level, with the data that it takes.
pub(in crate::regrid) struct Ready<'r> {
    pattern: &'r Pattern,
    scratch: &'r mut RepairScratch,
}

impl Repairer {
    pub fn new(
        repair: &Arc<dyn Repair>,
        route: &Route,
        block: &KernelBlock,
        producers: &Producers,
    ) -> Self {
        let sources = repair.sources(&Vec::from_iter(block.target.cells()));
        Self {
            repair: repair.clone(),
            footprint: Footprint::new(route, Patch::list(sources.cells()), producers),
            sources,
            patterns: Shared::new(),
        }
    }

    /// Whether a block needs it, whose kernel took this input.
    pub fn is_needed(&self, at: BlockOnLevel, input: &KernelInput) -> bool {
        let cells = at.route.vertical.of(at.k).len() * at.block.source.len();
        let masked = at.route.target.mask().is_some();
        cells > 0
            && (self.repair.is_needed_without_gaps(masked) || bits::count(&input.valid) < cells)
    }

    /// Reads its sources. `known` is the pattern that the field had last.
    pub fn read<'r>(
        &self,
        at: BlockOnLevel,
        reader: &SourceReader,
        known: &'r mut Option<Arc<Pattern>>,
        read: &mut ReadScratch,
        scratch: &'r mut RepairScratch,
    ) -> Ready<'r> {
        let (route, block, k, class) = (at.route, at.block, at.k, at.class);
        let (input, levels) = (&mut scratch.input, route.vertical.of(k));
        reader.read(&self.footprint, k, input, read);
        let weights = input.weights(levels, self.sources.len(), &mut scratch.weights);
        if levels.len() > 1 {
            for plane in &mut input.planes[..reader.components] {
                let cells = plane.iter_mut().zip(&*weights).filter(|it| *it.1 > 0.0);
                cells.for_each(|(sum, weight)| *sum /= weight);
            }
        }
        let fits = |pattern: &Pattern| pattern.class == class && pattern.valid == input.valid;
        let pattern = known.take().filter(|pattern| fits(pattern));
        let pattern = pattern.or_else(|| self.patterns.find(fits));
        let pattern = pattern.unwrap_or_else(|| {
            let state = |&weight: &f64| match weight {
                0.0 => Presence::Gap,
                1.0 => Presence::Whole,
                _ => Presence::Partial,
            };
            self.patterns.insert(Pattern {
                class,
                valid: input.valid.clone(),
                correction: self.repair.clone().correction(&Situation {
                    targets: &Vec::from_iter(block.target.cells()),
                    mask: route.target.mask_level(route.tile.level(k)),
                    sources: &self.sources,
                    states: &Vec::from_iter(weights.iter().map(state)),
                }),
            })
        });
        Ready {
            pattern: known.insert(pattern),
            scratch,
        }
    }
}

impl Ready<'_> {
    /// Corrects what the kernel made of the sources' weights.
    pub fn correct_weights(&mut self, weights: &mut [f64]) {
        let field = SourceValues {
            values: &self.scratch.input.planes[0],
            weights: &self.scratch.weights,
        };
        let means = self.scratch.unused.resize(weights.len());
        (self.pattern.correction)(&field, Results { means, weights });
    }

    /// Corrects the means of the value, or of one of a vector's Cartesian components.
    pub fn correct_means(&mut self, component: usize, means: &mut [f64]) {
        let field = SourceValues {
            values: &self.scratch.input.planes[component],
            weights: &self.scratch.weights,
        };
        let weights = self.scratch.unused.resize(means.len());
        (self.pattern.correction)(&field, Results { means, weights });
    }
}
