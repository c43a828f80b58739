//! `CHECKIN` and `CHECKOUT`.

use couplet::{Component, Produce, Producer, Result, Tile};
use session::totals::{TERMS, TableReader, TaskTable, sum_in_terms};

use crate::{
    census::Party,
    files::{CellsInFile, Log},
};

/// The first task logs the extremes and the plain sum of each exchange.
pub struct Check {
    variables: Vec<String>,
    writer: Producer,
    reader: Option<TableReader>,
}

impl Check {
    /// The minimum, the maximum and the sum.
    const WIDTH: usize = 2 + TERMS;

    pub fn new(
        task: &mut Component,
        name: String,
        party: &Party,
        place: usize,
        options: &Produce,
    ) -> Result<Self> {
        let (tasks, width) = (party.tasks(), Self::WIDTH * party.bundle);
        let table = TaskTable { name, tasks, width };
        Ok(Self {
            variables: party.variables(),
            writer: table.writer(task, place, options)?,
            reader: (place == 0).then(|| table.reader(task)).transpose()?,
        })
    }

    /// The core knows the exchange at `time` by a time that is `delay` earlier.
    pub fn log(
        &mut self,
        log: &Log,
        time: i64,
        delay: i64,
        at: &CellsInFile,
        values: &[f64],
    ) -> Result<()> {
        let (cells, mut row) = (&at.ownership.owned, Vec::new());
        for member in values.chunks(cells.len()) {
            let owned = member.iter().zip(cells).filter(|it| *it.1 != Tile::HOLE);
            let owned = owned.map(|it| *it.0);
            row.push(owned.clone().fold(f64::INFINITY, f64::min));
            row.push(owned.clone().fold(f64::NEG_INFINITY, f64::max));
            row.extend(sum_in_terms(owned));
        }
        let _ = self.writer.send((time - delay) as f64, &row)?;
        let Some(table) = &mut self.reader else {
            return Ok(());
        };
        table.get(time - delay)?;
        for (name, first) in self.variables.iter().zip((0..).step_by(Self::WIDTH)) {
            let min = table.column(first).fold(f64::INFINITY, f64::min);
            let max = table.column(first + 1).fold(f64::NEG_INFINITY, f64::max);
            let sum = table.total(first + 2);
            log.write(format_args!(
                "diags: {name} t = {time} min {min:?} max {max:?} sum {sum:?}"
            ));
        }
        Ok(())
    }
}
