//! The budgets that consumers ask for.

use indexmap::IndexMap;
use numerics::internals::GridInternals;

use super::{BudgetPlan, Consumption, Declared, InletPlan, Plan, faults::Faults, tilings::Tilings};
use crate::{
    error::{Result, refuse},
    grid::Grid,
    regrid::Vertical,
    units,
};

/// A consumption, by seat and index, and its plan.
type Member<'a> = ((usize, usize), &'a Consumption, InletPlan);

pub(super) fn open(plan: &mut Plan, input: &Declared<'_>, faults: &mut Faults) {
    let mut groups: IndexMap<_, Vec<Member<'_>>> = IndexMap::new();
    for &(seat, task) in &input.order {
        for (index, wanted) in task
            .consumes
            .iter()
            .enumerate()
            .filter(|(_, wanted)| wanted.budget)
        {
            if let Some(inlet) = plan.tasks[seat].inlets[index].clone() {
                let key = (&task.component, &wanted.name, wanted.grid, &wanted.source);
                groups
                    .entry(key)
                    .or_default()
                    .push(((seat, index), wanted, inlet));
            }
        }
    }
    for ((consumer, name, grid, _), members) in groups {
        let (target, inlet) = (&input.grids[&grid], &members[0].2);
        let context = format_args!("{consumer} wants a budget of {name:?}");
        let Some(tiling) = faults.take(context, check(&members, target, &mut plan.tilings)) else {
            continue;
        };
        let first = plan.budgets.len();
        for (number, source) in inlet.sources.iter().enumerate() {
            let (budget, demand) = (
                plan.budgets.len(),
                source.demand.since(members[0].1.since.budget),
            );
            for id in &source.readers {
                plan.fields[id.field].budgets.push((budget, *id));
            }
            for ((seat, index), ..) in &members {
                if let Some(inlet) = &mut plan.tasks[*seat].inlets[*index] {
                    inlet.sources[number].budget = Some((budget, demand));
                }
            }
            let field = &plan.fields[source.readers[0].field];
            let mut key = format!("{consumer} on {}", target.likeness());
            if field.name != *name {
                key += &format!(" as {name}");
            }
            let part_of = (first..budget).find_map(|earlier| {
                let factor = factor(field.units.as_ref(), plan.budgets[earlier].units.as_ref())?;
                Some((earlier, factor))
            });
            plan.budgets.push(BudgetPlan {
                name: name.clone(),
                consumer: consumer.clone(),
                key,
                part_of,
                units: field.units.clone(),
                demand,
                grid,
                tiling,
                regrid: source.regrid.clone(),
            });
        }
    }
}

/// What converts an integral between these units. Nothing does if their zeros differ.
fn factor(from: Option<&String>, to: Option<&String>) -> Option<f64> {
    let Some((from, to)) = from.zip(to) else {
        return (from == to).then_some(1.0);
    };
    let conversion = units::conversion(from, to).ok()?;
    (conversion.offset == 0.0).then_some(conversion.scale)
}

/// Returns the number of the consumer's tiling.
fn check(members: &[Member<'_>], grid: &Grid, tilings: &mut Tilings) -> Result<usize> {
    let first = &members[0].2.sources;
    (first.iter()).try_for_each(|source| source.demand.check_budget())?;
    for (_, wanted, inlet) in members {
        if wanted.skip || wanted.vector.is_some() || wanted.regrid.vertical != Vertical::None {
            refuse!("it cannot be kept with `skip`, `vector` or `vertical`");
        }
        let [ours, theirs] =
            [&inlet.sources, first].map(|all| all.iter().map(|it| (it.demand, &it.regrid)));
        if !ours.eq(theirs) {
            refuse!("its tasks must consume the field with the same options");
        }
    }
    let tiles = members
        .iter()
        .map(|((seat, _), wanted, _)| (*seat, wanted.tile.clone()));
    let checked = tilings.add(grid, tiles.collect());
    if let Some(pair) = checked.overlaps.first() {
        let [a, b] = pair.map(|at| &checked.tiling[at].1);
        refuse!("its tiles overlap ({a}; {b}), so cells would count twice");
    }
    Ok(checked.number)
}
