//! Sums and extremes over all tasks of a field. They travel as small fields of their own.

use couplet::{Component, Consume, Consumer, Grid, Produce, Producer, Result, Tile};
use numerics::regrid::ExactSum;

use crate::{
    census::Party,
    files::{Log, Placement},
};

/// A sum travels as so many numbers, each of which is what rounding those before it left over.
/// That is 159 bits, so the rounded total does not depend on how the cells are dealt out.
pub const TERMS: usize = 3;

pub fn sum_in_terms(mut values: impl Iterator<Item = f64>) -> [f64; TERMS] {
    const BATCH: usize = 1024;
    let (mut sum, mut batch) = (ExactSum::default(), Vec::with_capacity(BATCH));
    while let Some(first) = values.next() {
        batch.clear();
        batch.extend(std::iter::once(first).chain(values.by_ref().take(BATCH - 1)));
        sum.add_all(&batch);
    }
    std::array::from_fn(|_| {
        let term = sum.value();
        sum.add(-term);
        term
    })
}

/// A table in which each task of a party fills one row at each exchange.
pub struct Table<'a> {
    pub name: String,
    pub party: &'a Party<'a>,
    pub width: usize,
}

impl Table<'_> {
    fn grid(&self) -> Result<Grid> {
        Grid::indexed((self.party.tasks(), self.width))
    }

    /// For the task in this place. `options` are those of the field that the table is about.
    pub fn writer(
        &self,
        task: &mut Component,
        place: usize,
        options: &Produce,
    ) -> Result<Producer> {
        let row = Tile::new(0..self.width, place..place + 1);
        task.produce(&self.name, &self.grid()?, options.clone().tile(row))
    }

    pub fn reader(&self, task: &mut Component) -> Result<TableReader> {
        let (grid, options) = (self.grid()?, Consume::new().optional(true).depth(1));
        Ok(TableReader {
            consumer: task.consume(&self.name, &grid, options)?,
            values: vec![0.0; grid.len()],
            width: self.width,
        })
    }
}

pub struct TableReader {
    consumer: Consumer,
    values: Vec<f64>,
    width: usize,
}

impl TableReader {
    /// Waits for all rows of the exchange at `time`.
    pub fn get(&mut self, time: i64) -> Result<()> {
        self.consumer.get(time as f64, &mut self.values).map(drop)
    }

    fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        self.values[column..].iter().step_by(self.width).copied()
    }

    /// The total of the sums whose terms start at `column`.
    pub fn total(&self, column: usize) -> f64 {
        sum_in_terms((column..column + TERMS).flat_map(|column| self.column(column)))[0]
    }
}

/// `CHECKIN` and `CHECKOUT`: the first task logs the extremes and the plain sum of each exchange.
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
        let width = Self::WIDTH * party.bundle;
        let table = Table { name, party, width };
        Ok(Self {
            variables: party.variables(),
            writer: table.writer(task, place, options)?,
            reader: (place == 0).then(|| table.reader(task)).transpose()?,
        })
    }

    pub fn log(&mut self, log: &Log, time: i64, at: &Placement, values: &[f64]) -> Result<()> {
        let (cells, mut row) = (&at.ownership.owned, Vec::new());
        for member in values.chunks(cells.len()) {
            let owned = member.iter().zip(cells).filter(|it| *it.1 != Tile::HOLE);
            let owned = owned.map(|it| *it.0);
            row.push(owned.clone().fold(f64::INFINITY, f64::min));
            row.push(owned.clone().fold(f64::NEG_INFINITY, f64::max));
            row.extend(sum_in_terms(owned));
        }
        let _ = self.writer.send(time as f64, &row)?;
        let Some(table) = &mut self.reader else {
            return Ok(());
        };
        table.get(time)?;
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
