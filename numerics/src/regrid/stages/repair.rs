//! The pass after a kernel whose weighted sums are not yet the result: beside gaps where weights are
//! partly negative, and for bounds and classes. It leaves means in place of the sums.

use std::sync::Arc;

use super::read::{Footprint, Input, ReadScratch, Reader};
use crate::regrid::{
    kernels::Block,
    route::Route,
    shared::Shared,
    simd::Plane,
    tiles::{bits, patch::Patch, producers::Producers},
    weights::{
        cell_set::CellSet,
        repair::{Correction, Field, Repair, Results, Situation, State},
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
    correction: Correction,
}

/// The memory in which a thread repairs.
#[derive(Default)]
pub(in crate::regrid) struct RepairScratch {
    input: Input,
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
        block: &Block,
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

    /// Whether the block needs it on the tile's level `k`, where the kernel took this input.
    pub fn is_needed(&self, route: &Route, k: usize, block: &Block, input: &Input) -> bool {
        let cells = route.vertical.of(k).len() * block.source.len();
        let masked = route.target.mask().is_some();
        cells > 0
            && (self.repair.is_needed_without_gaps(masked) || bits::count(&input.valid) < cells)
    }

    /// Reads its sources on the tile's level `k`, which is of this class. `known` is the pattern that
    /// the field had last.
    pub fn read<'r>(
        &self,
        (route, block): (&Route, &Block),
        (reader, read): (&Reader, &mut ReadScratch),
        [k, class]: [usize; 2],
        known: &'r mut Option<Arc<Pattern>>,
        scratch: &'r mut RepairScratch,
    ) -> Ready<'r> {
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
                0.0 => State::Gap,
                1.0 => State::Whole,
                _ => State::Partial,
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
        let field = Field {
            values: &self.scratch.input.planes[0],
            weights: &self.scratch.weights,
        };
        let means = self.scratch.unused.resize(weights.len());
        (self.pattern.correction)(&field, Results { means, weights });
    }

    /// Corrects the means of the value, or of one of a vector's Cartesian components.
    pub fn correct_means(&mut self, component: usize, means: &mut [f64]) {
        let field = Field {
            values: &self.scratch.input.planes[component],
            weights: &self.scratch.weights,
        };
        let weights = self.scratch.unused.resize(means.len());
        (self.pattern.correction)(&field, Results { means, weights });
    }
}
