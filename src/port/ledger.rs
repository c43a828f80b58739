//! A producer's side of one budget: what it sent, and where that was bound.

use crate::{
    element::{Element, is_missing},
    error::Result,
    grid::{Grid, Tile},
    plan::BudgetPlan,
    regrid,
    run::budget::Account,
    shm::Peer,
    time::Demand,
};

pub(crate) struct Ledger {
    pub budget: usize,
    /// Names the budget in checkpoints.
    pub key: String,
    pub demand: Demand,
    pub account: Account,
    /// For each cell of the tile, its area and the part of that which falls on the consumer's cells.
    areas: Vec<[f64; 2]>,
    /// One of the consumer's cursors.
    cursor: Peer,
}

impl Ledger {
    pub fn new(
        budget: usize,
        plan: &BudgetPlan,
        (grid, tile): (&Grid, &Tile),
        consumer: (&Grid, &[Tile]),
        cursor: Peer,
    ) -> Result<Self> {
        let reach = regrid::reach((grid, tile), consumer, &plan.regrid)?;
        let cells = tile
            .runs(grid)
            .flat_map(|run| run.global..run.global + run.len);
        let areas = cells
            .zip(reach)
            .map(|(cell, reach)| match grid.is_masked(cell) {
                true => [0.0; 2],
                false => [grid.area(cell), grid.area(cell) * reach],
            });
        Ok(Self {
            budget,
            key: plan.key.clone(),
            demand: plan.demand,
            account: Account::default(),
            areas: areas.collect(),
            cursor,
        })
    }

    /// Enters a stretch of a sample, which starts at the tile's cell `at`.
    pub fn enter<T: Element>(
        &mut self,
        sample: i64,
        at: usize,
        values: &[T],
        fractions: Option<&[f64]>,
        missing: Option<f64>,
    ) {
        let Account {
            sent,
            lost,
            unread,
            in_flight,
            ..
        } = &mut self.account;
        let bound = match self.demand.destination(sample) {
            Some(destination) => in_flight.entry(destination).or_default(),
            None => unread,
        };
        for (cell, (&value, &[area, reached])) in values.iter().zip(&self.areas[at..]).enumerate() {
            let fraction = fractions.map_or(1.0, |fractions| fractions[cell]);
            if area == 0.0 || fraction == 0.0 || fraction.is_nan() || is_missing(value, missing) {
                continue;
            }
            let value = value.to_f64() * fraction;
            sent.add(value * area);
            bound.add(value * reached);
            if reached != area {
                lost.add(value * (area - reached));
            }
        }
    }

    /// Forgets what has arrived, and lumps together what never will. A checkpoint may still need the
    /// entries from `keep` on.
    pub fn tidy(&mut self, keep: u64) {
        let (position, finished) = self.cursor.position();
        let entries = &mut self.account.in_flight;
        while let Some(first) = entries
            .first_entry()
            .filter(|first| *first.key() < position.min(keep))
        {
            first.remove();
        }
        while finished && entries.keys().nth(1).is_some_and(|&second| second < keep) {
            let (_, first) = entries.pop_first().expect("there are two");
            entries
                .values_mut()
                .take(1)
                .for_each(|second| second.merge(&first));
        }
    }
}
