//! Weight files whose weights are partly negative, such as ESMF's of patch and of second order.
//!
//! Beside a gap, such a row falls back on the mean of the valid cells that have positive weights.

use super::{Mender, Repair, Situation, TargetCell, stencils::Mean};
use crate::regrid::weights::{cell_set::CellSet, stored::StoredLinks};

pub(in crate::regrid::weights) struct Signed {
    pub links: StoredLinks,
    pub bounded: bool,
}

impl Signed {
    fn is_signed(&self, cell: usize) -> bool {
        self.links.of(cell).iter().any(|tap| tap.weight < 0.0)
    }
}

impl Repair for Signed {
    fn is_needed_without_gaps(&self, _: &[usize], _: bool) -> bool {
        self.bounded
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        self.links.sources(targets.iter().copied())
    }

    fn mender<'s>(&'s self, situation: &'s Situation<'s>) -> Mender<'s> {
        let mut terms = Vec::new();
        Box::new(move |targets, stencils| {
            for &TargetCell { place, cell } in targets.iter().filter(|it| self.is_signed(it.cell)) {
                let taps = self.links.of(cell).iter();
                terms.clear();
                terms.extend(taps.map(|tap| (situation.sources.place(tap.index), tap.weight)));
                let mean = match terms.iter().all(|term| situation.is_whole(term.0)) {
                    true if self.bounded => Mean::Kept,
                    true => continue,
                    false => Mean::Positive,
                };
                let positive = terms.iter().copied().filter(|term| term.1 > 0.0);
                stencils.add_target(situation, place, positive, mean, self.bounded)?;
            }
            stencils.finish()
        })
    }
}
