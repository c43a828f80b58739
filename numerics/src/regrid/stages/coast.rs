//! What follows for a block's target cells from where its source has gaps.
//!
//! It is worked out once for each pattern of gaps, whether they come from a mask, from NaN or from a
//! sentinel. So a land mask costs one comparison of bits for each get, and gaps are paid for only
//! when they move.

use std::sync::OnceLock;

use super::{
    BlockOnLevel,
    fill::Donors,
    finish::{Formula, POSITIVE, times_cover},
    read::KernelInput,
    repair::Ready,
};
use crate::regrid::{
    kernels::{Compiled, KernelBlock, KernelScratch, along_y::SourceRows},
    simd::Plane,
    tiles::bits,
};

/// A target cell's *weight* is the share of its weights that lies on valid source cells.
pub(in crate::regrid) struct Coast {
    /// The first of the tile's levels that is like those for which this holds.
    pub class: usize,
    /// As in [`KernelInput::valid`].
    pub valid: Vec<u8>,
    /// Whether any source cell is not among them.
    has_gaps: bool,
    /// The unmasked cells whose weight is above 0.
    pub reached: Vec<u8>,
    /// Those of them whose weight is not 1, with that weight.
    partial: Vec<(u32, f64)>,
    /// Those of them that have enough data for a value, unless all cells do.
    present: Option<Vec<u8>>,
    /// Those and the cells that the grid masks.
    present_or_masked: OnceLock<Vec<u8>>,
    /// The other unmasked cells, if they are to be filled. A fraction may leave more without a value.
    pub holes: Vec<usize>,
    /// For the holes, as long as only the masks make gaps.
    pub donors: OnceLock<Option<Donors>>,
    /// The block's kernel for these gaps, if they stay: for an array of the footprint's cells, and for
    /// the span of a slot that has them scattered.
    pub compiled_for_patch: OnceLock<Compiled>,
    pub compiled_for_slot: OnceLock<CompiledForSlot>,
}

/// A sparse kernel that reads the span of a slot.
pub(in crate::regrid) struct CompiledForSlot {
    pub kernel: Compiled,
    /// Where the span has the gaps that the mask does not explain. The kernel does not read them, so it
    /// would not notice that one has closed.
    pub gaps: Vec<u32>,
}

impl Coast {
    /// For a block whose kernel took this input.
    pub fn new(
        at: BlockOnLevel,
        input: &KernelInput,
        repair: Option<&mut Ready>,
        [sources, weights]: &mut [Plane; 2],
        scratch: &mut KernelScratch,
    ) -> Self {
        let (route, block, unmasked) = (at.route, at.block, at.unmasked);
        let (levels, len) = (route.vertical.of(at.k), block.target.len());
        let (mut reached, mut partial) = (unmasked.to_vec(), Vec::new());
        let weights = weights.resize(len);
        let has_gaps = bits::count(&input.valid) < levels.len() * block.source.len();
        // A target's weights add up to exactly 1, so this shortcut changes no bit.
        if route.options.bare || !has_gaps {
            weights.fill(1.0);
        } else {
            if levels.len() == 1 && block.reads_in_place() {
                block.apply_in_place(SourceRows::<f64>::Ones(&input.valid), weights, scratch);
            } else {
                input.weights(levels, block.source.len(), sources);
                block.apply(&[sources], &mut [weights], scratch);
            }
            if let Some(repair) = repair {
                repair.correct_weights(weights);
            }
            let cells = bits::keep_at_least(&mut reached, weights, POSITIVE);
            partial.reserve_exact(bits::count(&cells));
            bits::members(&cells).for_each(|i| partial.push((i as u32, weights[i])));
        }
        let (mut present, least) = (reached.clone(), Formula::new(&route.options).min_coverage);

        if (least > 0.0 || !at.cover().is_whole()) && !route.options.bare {
            times_cover(weights, at.cover());
            bits::keep_at_least(&mut present, weights, least.max(POSITIVE));
        }
        let holes = route.options.fills().then(|| {
            let holes = unmasked
                .iter()
                .zip(&present)
                .map(|(all, present)| all & !present);
            bits::members(&Vec::from_iter(holes)).collect()
        });
        Self {
            class: at.class,
            valid: input.valid.clone(),
            has_gaps,
            reached,
            partial,
            holes: holes.unwrap_or_default(),
            present: (bits::count(&present) < len).then_some(present),
            present_or_masked: OnceLock::new(),
            donors: OnceLock::new(),
            compiled_for_patch: OnceLock::new(),
            compiled_for_slot: OnceLock::new(),
        }
    }

    /// `place` tells where the array that will be read has a cell of the footprint, if it does.
    pub fn compile(&self, block: &KernelBlock, place: &dyn Fn(usize) -> Option<usize>) -> Compiled {
        let mut weights = vec![0.0; block.target.len()];
        self.weights(&mut weights);
        self.mark_missing(&mut weights);
        let levels = self.valid.chunks(block.source.len().div_ceil(8).max(1));
        let is_valid = |cell| levels.clone().any(|valid| bits::has(valid, cell));
        let valid = (self.has_gaps && levels.len() == 1).then_some(&self.valid[..]);
        block.compile(&weights, valid, &|cell| {
            place(cell).filter(|_| is_valid(cell))
        })
    }

    /// One of its compiled kernels. All finish sums alike.
    pub fn any_compiled(&self) -> Option<&Compiled> {
        let for_slot = self.compiled_for_slot.get().map(|it| &it.kernel);
        for_slot.or(self.compiled_for_patch.get())
    }

    /// Whether every cell has the weight 1.
    pub fn is_whole(&self) -> bool {
        self.present.is_none() && self.partial.is_empty()
    }

    /// Turns sums into means.
    pub fn divide(&self, sums: &mut [f64]) {
        for &(cell, weight) in &self.partial {
            sums[cell as usize] /= weight;
        }
    }

    /// Turns means into sums.
    pub fn multiply(&self, means: &mut [f64]) {
        for &(cell, weight) in &self.partial {
            means[cell as usize] *= weight;
        }
    }

    /// Writes NaN where a cell is masked or has too little data.
    pub fn mark_missing(&self, values: &mut [f64]) {
        if let Some(present) = &self.present {
            bits::replace_outside(present, values, f64::NAN);
        }
    }

    /// The same after a repair of values that were marked already. It has written to no cell that the grid masks.
    pub fn mark_missing_again(&self, at: BlockOnLevel, values: &mut [f64]) {
        let Some(present) = &self.present else { return };
        let kept = self.present_or_masked.get_or_init(|| {
            let mask = at.route.target.mask_level(at.route.tile.level(at.k));
            let unmasked = at.block.target.unmasked(mask);
            Vec::from_iter(
                present
                    .iter()
                    .zip(unmasked)
                    .map(|(present, unmasked)| present | !unmasked),
            )
        });
        bits::replace_outside(kept, values, f64::NAN);
    }

    /// Writes each cell's weight, and 0 for a masked one.
    pub fn weights(&self, out: &mut [f64]) {
        out.fill(1.0);
        if self.present.is_some() {
            bits::replace_outside(&self.reached, out, 0.0);
        }
        for &(cell, weight) in &self.partial {
            out[cell as usize] = weight;
        }
    }
}
