//! `largest`: the value that holds for the most area of a target cell, for fields of classes.

use fearless_simd::{f64x4, prelude::*};

use super::{
    cell_set::CellSet,
    repair::{
        ABREAST, Grouping, Mender, Mending, Repair, Situation, TargetCell,
        abreast::{Abreast, ListedRows, Term, gather},
    },
    stored::StoredLinks,
};
use crate::{grid::COINCIDE, regrid::simd::vectorized};

/// Up to so many overlaps are each compared with all the others. More are sorted.
const FEW: usize = if cfg!(test) { 6 } else { 48 };

/// The overlaps of each target cell.
pub(super) struct Largest(pub StoredLinks);

/// In one lane, the value with the most area; of those with as much, the lowest.
fn winner_by_sorting(terms: &[Term], lane: usize, values: &[f64]) -> f64 {
    let overlap = |it: &Term| (values[it.places[lane] as usize] + 0.0, it.weights[lane]);
    let mut classes = Vec::from_iter(terms.iter().map(overlap));
    classes.sort_by(|a, b| a.0.total_cmp(&b.0));
    classes.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
        next.0 == kept.0
    });
    let enough = classes.iter().fold(0.0, |most, it| it.1.max(most)) * (1.0 - COINCIDE);
    (classes.iter().find(|it| it.1 >= enough)).map_or(0.0, |it| it.0)
}

vectorized! {
    fn winners(simd; overlaps: &Abreast, values: &[f64], means: &mut [f64]) {
        let zero = f64x4::splat(simd, 0.0);
        let (mut classes, mut areas) = ([zero; FEW], [zero; FEW]);
        for (targets, terms) in overlaps.slices() {
            if terms.len() > FEW {
                let winner = |lane| winner_by_sorting(terms, lane, values);
                targets.store(std::array::from_fn::<_, ABREAST, _>(winner), means);
                continue;
            }
            let (classes, areas) = (&mut classes[..terms.len()], &mut areas[..terms.len()]);
            for (class, term) in classes.iter_mut().zip(terms) {
                *class = gather(simd, values, &term.places);
            }
            let mut most = zero;
            for (area, &class) in areas.iter_mut().zip(&*classes) {
                let mut sum = zero;
                for (&other, term) in classes.iter().zip(terms) {
                    sum += other.simd_eq(class).select(f64x4::simd_from(simd, term.weights), zero);
                }
                (*area, most) = (sum, most.max(sum));
            }
            let (enough, mut lowest) = (most * (1.0 - COINCIDE), f64x4::splat(simd, f64::INFINITY));
            for (area, &class) in areas.iter().zip(&*classes) {
                lowest = area.simd_ge(enough).select(lowest.min(class), lowest);
            }
            // This makes one class of -0 and 0.
            targets.store((lowest + zero).into(), means);
        }
    }
}

impl Repair for Largest {
    fn is_needed_without_gaps(&self, _: &[usize], _: bool) -> bool {
        true
    }

    fn sources(&self, targets: &[usize]) -> CellSet {
        self.0.sources(targets.iter().copied())
    }

    fn grouping(&self, _: bool) -> Grouping {
        Grouping::FINE
    }

    fn mender<'s>(&'s self, situation: &'s Situation<'s>) -> Mender<'s> {
        let mut rows = ListedRows::default();
        Box::new(move |targets, stencils| {
            for &TargetCell { place, cell } in targets {
                let (taps, start) = (self.0.of(cell), rows.terms.len());
                stencils.growth.add(taps.len() + 1, 64)?;
                for tap in taps {
                    let source = situation.sources.place(tap.index);
                    if situation.has_data(source) {
                        rows.terms.push((source as u32, tap.weight));
                    }
                }
                rows.end_row(place, start);
            }
            let overlaps = rows.abreast();
            let means = move |values: &[f64], means: &mut [f64], _: &mut _| {
                winners(&overlaps, values, means)
            };
            Ok(Mending::new(Vec::new(), Some(Box::new(means))))
        })
    }
}
