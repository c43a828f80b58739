//! Weight files whose weights are partly negative, such as ESMF's of patch and of second order.
//!
//! Beside a gap, such a row falls back on the mean of the valid cells that have positive weights.

use std::sync::Arc;

use super::{
    Mending, Presence, Repair, Situation,
    stencils::{Mean, Stencils},
};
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
    fn is_needed_without_gaps(&self, _: bool) -> bool {
        self.bounded
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        let signed = targets.iter().copied().filter(|&cell| self.is_signed(cell));
        self.links.sources(signed)
    }

    fn correction(self: Arc<Self>, situation: &Situation) -> Mending {
        let mut stencils = Stencils::default();
        for (place, cell) in situation.wanted().filter(|it| self.is_signed(it.1)) {
            let taps = self.links.of(cell).iter();
            let mean = match (taps.clone()).all(|tap| situation.state(tap.index) == Presence::Whole)
            {
                true if self.bounded => Mean::Kept,
                true => continue,
                false => Mean::Positive,
            };
            let positive = taps.filter(|tap| tap.weight > 0.0);
            let terms = positive.map(|tap| (situation.sources.place(tap.index), tap.weight));
            stencils.add_target(place, terms, mean);
        }
        stencils.finish(self.bounded)
    }
}
