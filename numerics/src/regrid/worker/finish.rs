//! The second half of a block's way: from the kernel's sums to the caller's arrays.

use std::ops::Range;

use super::{Pass, PassTotals, Regridded, Scratch, StageScratch, Tally, direct::LastCall};
use crate::{
    error::Result,
    quantity::Quantity,
    regrid::{
        options::Conserve,
        stages::{
            BlockOnLevel,
            coast::Coast,
            finish::times_cover,
            integrals::{self, Integrand},
            store::Destination,
            totals, vector,
        },
        tiles::bits,
    },
};

impl Pass<'_, '_> {
    /// Makes results of what [`Pass::sum_block`] left for the same block and levels, and stores them.
    pub(super) fn finish_block(
        &self,
        index: usize,
        levels: Range<usize>,
        destinations: &mut [Destination],
        totals: &mut PassTotals,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (block, binding) = (self.tile.block(index), self.tile.binding(index));
        let planes = self.reader.planes();
        let (placement, stages) = (&binding.placement, &mut scratch.stages);
        let sums = scratch.inputs.iter().zip(&mut scratch.sums);
        for ((k, out), (input, [first, others @ ..])) in levels.zip(destinations).zip(sums) {
            let at = self.block_on_level(index, k);
            let memo = &mut *self.memo(index, k).lock();
            let repairer = binding
                .repairer
                .as_ref()
                .filter(|it| it.is_needed(at, &input.valid));
            let mut repair = repairer
                .map(|repairer| {
                    let (read, known) = (&mut stages.read, &mut memo.pattern);
                    repairer.prepare(at, self.reader, known, read, &mut scratch.repair)
                })
                .transpose()?;
            let fits = |coast: &Coast| coast.class == at.class && coast.valid == input.valid;
            let last = match &memo.coast {
                Some(coast) if fits(coast) => LastCall::SameCoast { wait: memo.wait },
                Some(_) => LastCall::OtherCoast,
                None => LastCall::None,
            };
            let coast = memo
                .coast
                .take()
                .filter(|_| matches!(last, LastCall::SameCoast { .. }));
            let coast = coast.unwrap_or_else(|| {
                binding.coasts.find(fits).unwrap_or_else(|| {
                    let (spare, kernel) = (&mut stages.spare, &mut scratch.kernel);
                    (binding.coasts).insert(Coast::new(at, input, repair.as_mut(), spare, kernel))
                })
            });
            memo.wait = self.next_wait(at, binding, &coast, last);
            let (start, wants_coverage) = (k * self.route.level_len, out.wants_coverage());
            let in_place = out.in_place(start, placement, block.target.len());
            let (is_stored, is_divided) = (in_place.is_some(), repair.is_some());
            let (values, others) = (in_place.unwrap_or(first), &mut others[..planes - 1]);
            if let Some(mut repair) = repair {
                let components =
                    std::iter::once(&mut *values).chain(others.iter_mut().map(|it| &mut **it));
                for (component, sums) in components.enumerate() {
                    coast.divide(sums);
                    repair.correct_means(component, sums);
                }
            }
            let regridded = Regridded {
                at,
                memo,
                values: &mut *values,
                others,
                is_divided,
            };
            self.make_values(regridded, &coast, wants_coverage, totals, stages);
            memo.coast = Some(coast);
            if self.route.options.quantity == Quantity::Total {
                totals::times_area(&block.target, &self.route.target, values);
            }
            if let Some(table) = &self.route.options.weights {
                put_fixed_values(table.fixed_values(), at, values);
            }
            if !is_stored {
                out.store(start, placement, first, &mut stages.spare[0])?;
            }
            out.store_coverage(start, placement, &stages.coverage);
        }
        Ok(())
    }

    /// Turns sums into values or NaN, and adds those to the totals. If the coverage is wanted, it is left
    /// in the scratch.
    fn make_values(
        &self,
        mut sums: Regridded,
        coast: &Coast,
        wants_coverage: bool,
        totals: &mut PassTotals,
        scratch: &mut StageScratch,
    ) {
        let (route, reader, formula) = (self.route, self.reader, self.formula);
        let (at, len, cover) = (sums.at, sums.values.len(), sums.at.cover());
        let conserves = route.options.conserve == Conserve::Global;
        let is_mean = !reader.has_fraction && !formula.whole_cell;
        let is_covered = is_mean && coast.is_whole() && cover.is_whole();
        let counts_coverage =
            self.tally == Tally::Integral && !(conserves || formula.whole_cell || is_covered);

        let (others, fraction) = sums.others.split_at_mut(reader.components - 1);
        let is_direction = route.options.quantity == Quantity::Direction;
        if is_direction {
            vector::find_bearings(&at.block.target, route, sums.values, others);
        } else if let Some(wanted) = reader.wanted {
            vector::from_cartesian(&at.block.target, &route.target, wanted, sums.values, others);
        }
        if !is_mean {
            coast.weights(scratch.valid.resize(len));
        }
        if let [fraction] = fraction {
            bits::replace_outside(at.unmasked, fraction, 0.0);
        }
        let weights: &[f64] = fraction.first().unwrap_or(&scratch.valid);
        match (sums.is_divided, is_mean) {
            (false, true) => coast.divide(sums.values),
            (true, false) => coast.multiply(sums.values),
            _ => (),
        }
        if is_mean {
            formula.rescale(sums.values);
            coast.mark_missing(sums.values);
        } else {
            formula.apply(sums.values, weights, &scratch.valid, cover);
            if !formula.nothing.is_nan() {
                bits::replace_outside(at.unmasked, sums.values, f64::NAN);
            }
        }
        if is_direction {
            vector::take_bearings(sums.values, &others[0], formula);
        }
        if wants_coverage || counts_coverage {
            match is_mean {
                true => coast.weights(scratch.coverage.resize(len)),
                false => scratch.coverage.resize(len).copy_from_slice(weights),
            }
            times_cover(&mut scratch.coverage, cover);
        }
        let mut without_value = Vec::new();
        if reader.has_fraction && route.options.fills() {
            let lacks = |&i: &usize| !formula.has_value(weights[i], scratch.valid[i], cover.of(i));
            without_value.extend(bits::members(at.unmasked).filter(lacks));
        }
        if !coast.holes.is_empty() {
            self.fill(&mut sums, coast, scratch);
        }
        without_value.retain(|&place| sums.values[place].is_nan());
        if !without_value.is_empty() {
            self.fill_beside_fraction(&mut sums, &without_value, scratch);
        }
        if let Some(&Some(correction)) = self.corrections.get(at.k - self.first_level) {
            integrals::correct(sums.values, correction);
        }
        if self.tally == Tally::Nothing {
            return;
        }

        let shares = match &mut sums.others[reader.components - 1..] {
            _ if counts_coverage => Some(&scratch.coverage[..]),
            // The fraction, regridded as a field of its own.
            [fraction] if !formula.whole_cell => {
                integrals::divide(fraction, &scratch.valid);
                Some(&fraction[..])
            }
            _ => None,
        };
        let integrand = Integrand {
            patch: &at.block.target,
            grid: &route.target,
            values: sums.values,
            shares,
        };
        match self.tally {
            Tally::Moments => totals.moments[at.k - self.first_level].add(integrand.moments()),
            _ => integrand.add_exactly(&mut totals.integral, &mut scratch.spare[0]),
        }
    }
}

/// Gives unmasked cells the values that a weight file has fixed for them. Those do not come from the
/// source, so they are not scaled and count in no integral.
fn put_fixed_values(fixed: &[f64], at: BlockOnLevel, values: &mut [f64]) {
    if fixed.is_empty() {
        return;
    }
    for place in bits::members(at.unmasked) {
        let value = fixed.get(at.block.target.cell(place));
        if let Some(&value) = value.filter(|value| !value.is_nan()) {
            values[place] = value;
        }
    }
}
