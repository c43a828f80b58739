//! The budgets that consumers ask for.

use indexmap::IndexMap;

use super::{BudgetPlan, Consumption, InletPlan, Input, Plan, faults::Faults, fields::overlaps};
use crate::{
    error::{Result, refuse},
    regrid::Vertical,
    time::Filter,
};

/// A consumption, by seat and index, and its plan.
type Member<'a> = ((usize, usize), &'a Consumption, InletPlan);

pub(super) fn open(plan: &mut Plan, input: &Input<'_>, faults: &mut Faults) {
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
        faults.take(
            format_args!("{consumer} wants a budget of {name:?}"),
            check(&members, &input.grids[&grid]),
        );
        let (budget, first) = (plan.budgets.len(), &members[0].2);
        for id in &first.readers {
            plan.fields[id.field].budgets.push((budget, *id));
        }
        for ((seat, index), ..) in &members {
            if let Some(inlet) = &mut plan.tasks[*seat].inlets[*index] {
                inlet.budget = Some(budget);
            }
        }
        plan.budgets.push(BudgetPlan {
            name: name.clone(),
            consumer: consumer.clone(),
            units: plan.fields[first.readers[0].field].units.clone(),
            demand: first.demand,
            grid,
            tiles: members
                .iter()
                .map(|(_, wanted, _)| wanted.tile.clone())
                .collect(),
            regrid: first.regrid.clone(),
        });
    }
}

fn check(members: &[Member<'_>], grid: &crate::Grid) -> Result<()> {
    let first = &members[0].2;
    let filter = first.demand.filter;
    if !matches!(filter, Filter::Instant | Filter::Mean | Filter::Sum) {
        refuse!("time = \"{filter}\" keeps no integral; use \"instant\", \"mean\" or \"sum\"");
    }
    if first.demand.sends.fixed().is_none() {
        refuse!("the producer's period must be fixed, not in months");
    }
    for (_, wanted, inlet) in members {
        if wanted.skip || wanted.vector.is_some() || wanted.regrid.vertical != Vertical::None {
            refuse!("it cannot be kept with `skip`, `vector` or `vertical`");
        }
        if (inlet.demand, &inlet.regrid) != (first.demand, &first.regrid) {
            refuse!("its tasks must consume the field with the same options");
        }
    }
    let tiles: Vec<_> = members
        .iter()
        .map(|(_, wanted, _)| ((), wanted.tile.clone()))
        .collect();
    if let Some([a, b]) = overlaps(&tiles, grid).next() {
        refuse!(
            "its tiles overlap ({}; {}), so cells would count twice",
            a.1,
            b.1
        );
    }
    Ok(())
}
