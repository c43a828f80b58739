//! `largest`: the value that holds for the most area of a target cell, for fields of classes.

use std::sync::Arc;

use super::{
    cell_set::CellSet,
    repair::{Mending, Presence, Repair, Situation},
    stored::StoredLinks,
};
use crate::grid::COINCIDE;

/// The overlaps of each target cell.
pub(super) struct Largest(pub StoredLinks);

/// The value with the most area; of those with as much, the lowest.
fn winner(areas: &mut [(f64, f64)]) -> f64 {
    areas.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut best = (0.0, 0.0);
    for class in areas.chunk_by(|a, b| a.0 == b.0) {
        let area: f64 = class.iter().map(|&(_, area)| area).sum();
        if area > best.1 * (1.0 + COINCIDE) {
            best = (class[0].0, area);
        }
    }
    best.0
}

impl Repair for Largest {
    fn is_needed_without_gaps(&self, _: bool) -> bool {
        true
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        self.0.sources(targets.iter().copied())
    }

    fn correction(self: Arc<Self>, situation: &Situation) -> Mending {
        let mut overlaps = Vec::new();
        for (place, cell) in situation.wanted() {
            for tap in self.0.of(cell) {
                let source = situation.sources.place(tap.index);
                if situation.states[source] != Presence::Gap {
                    overlaps.push((place as u32, source as u32, tap.weight));
                }
            }
        }
        Box::new(move |field, results| {
            let mut areas = Vec::new();
            for target in overlaps.chunk_by(|a, b| a.0 == b.0) {
                areas.clear();
                areas.extend(
                    (target.iter()).map(|&(_, at, area)| (field.values[at as usize], area)),
                );
                results.means[target[0].0 as usize] = winner(&mut areas);
            }
        })
    }
}
