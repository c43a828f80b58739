//! Filling a block's holes from their donors.

use super::{Pass, Regridded, StageScratch};
use crate::regrid::stages::{coast::Coast, fill::Candidates, finish::Formula, vector};

impl Pass<'_, '_> {
    /// Gives each hole the value of its donor; and beside a fraction, the donor's weights.
    pub(super) fn fill(&self, it: &mut Regridded, coast: &Coast, scratch: &mut StageScratch) {
        let Self {
            route,
            reader,
            plan,
            producers,
            ..
        } = *self;
        let StageScratch {
            read,
            donors: input,
            valid,
            spare: [weights, _],
            ..
        } = scratch;
        let (k, level) = (it.k, &self.whole_levels[it.k - self.first_level]);
        let choose =
            |among: &Candidates| among.donors(route, producers, &it.block.target, &coast.holes);
        let by_masks = coast.donors.get_or_init(|| {
            choose(
                level
                    .unmasked
                    .get_or_init(|| Candidates::unmasked(route, k, producers)),
            )
        });
        let Some(mut donors) = by_masks.as_ref() else {
            return;
        };
        let (levels, count) = (route.vertical.of(k), coast.holes.len());
        reader.read(&donors.footprint, k, input, read);
        if input.weights(levels, count, weights).contains(&0.0) {
            let source = (reader, plan.whole_source(route, producers));
            let among = level
                .valid
                .get_or_init(|| Candidates::valid((route, k), source, input, read));
            let known = it.memo.donors.take().filter(|known| known.0 == among.hash);
            let known = it
                .memo
                .donors
                .insert(known.unwrap_or_else(|| Box::new((among.hash, choose(among)))));
            let Some(by_data) = &known.1 else { return };
            donors = by_data;
            reader.read(&donors.footprint, k, input, read);
            input.weights(levels, count, weights);
        }
        if let Some(creeping) = plan.creeping.get(k) {
            let crept = level
                .crept
                .get_or_init(|| creeping.read((route, k), reader, read));
            let holes = donors.holes.cells().map(|cell| route.target.twin(cell));
            creeping.replace_donors(crept, holes, input, weights);
        }

        let [values, others @ ..] = &mut input.planes;
        let (others, fractions) = others[..reader.planes() - 1].split_at(reader.components - 1);
        if let Some(wanted) = reader.wanted {
            vector::from_cartesian((&donors.holes, &route.target), wanted, values, others);
        }
        let formula = Formula {
            min_coverage: 0.0,
            ..self.formula
        };
        formula.apply(
            values,
            [fractions.first().unwrap_or(weights), weights],
            (None, 1.0),
        );
        for (&hole, &value) in coast.holes.iter().zip(&**values) {
            it.values[hole] = value;
        }
        if let ([fractions], Some(regridded)) = (fractions, it.others.last_mut()) {
            for (i, &hole) in coast.holes.iter().enumerate() {
                (regridded[hole], valid[hole]) = (fractions[i], weights[i]);
            }
        }
    }
}
