//! `CONSERV`: correcting a remapped field to the source's integral or mean.

use couplet::{Component, Produce, Producer, Result};
use couplet_namcouple::Conserve;
use session::totals::{TERMS, TableReader, TaskTable, sum_in_terms};

use crate::{
    census::Party,
    files::{CellsInFile, GridFiles},
};

/// A row has a task's unmasked area, and then its integral of each member of the bundle.
pub fn table(name: String, party: &Party) -> TaskTable {
    let (tasks, width) = (party.tasks(), TERMS * (1 + party.bundle));
    TaskTable { name, tasks, width }
}

/// Fills this task's row of the source's or of the target's table.
pub struct Integrator {
    unmasked: Vec<bool>,
    areas: Vec<f64>,
    row: Vec<f64>,
    writer: Producer,
}

impl Integrator {
    pub fn new(
        task: &mut Component,
        table: &TaskTable,
        grid: &str,
        at: &CellsInFile,
        place: usize,
        options: &Produce,
    ) -> Result<Self> {
        let areas = GridFiles(grid).areas(at);
        let (unmasked, areas) = areas.map_err(|error| error.context("CONSERV"))?;
        Ok(Self {
            row: sum_in_terms(areas.iter().copied()).into(),
            unmasked,
            areas,
            writer: table.writer(task, place, options)?,
        })
    }

    pub fn post(&mut self, time: i64, values: &[f64]) -> Result<()> {
        self.row.truncate(TERMS);
        for member in values.chunks(self.areas.len()) {
            // Masked cells may hold anything, even NaN.
            let counted = member.iter().zip(&self.areas).filter(|it| *it.1 != 0.0);
            self.row
                .extend(sum_in_terms(counted.map(|(value, area)| value * area)));
        }
        self.writer.send(time as f64, &self.row).map(drop)
    }
}

/// The target's part.
pub struct Corrector {
    pub method: Conserve,
    pub integrator: Integrator,
    /// The source's and the target's.
    pub tables: [TableReader; 2],
}

impl Corrector {
    /// Waits until all tasks of the target have remapped the field.
    pub fn correct(&mut self, time: i64, values: &mut [f64]) -> Result<()> {
        self.integrator.post(time, values)?;
        self.tables
            .iter_mut()
            .try_for_each(|table| table.get(time))?;
        let totals = |column| self.tables.each_ref().map(|table| table.total(column));
        let ([source_area, area], unmasked) = (totals(0), &self.integrator.unmasked);
        if source_area == 0.0 || area == 0.0 {
            refuse!("CONSERV needs unmasked cells with an area on both grids");
        }
        for (member, index) in values.chunks_mut(unmasked.len()).zip(1..) {
            let [mut wanted, integral] = totals(index * TERMS);
            if self.method.keeps_mean {
                wanted *= area / source_area;
            }
            let (scale, offset) = match self.method.multiplies {
                false => (1.0, (wanted - integral) / area),
                true if integral != 0.0 => (wanted / integral, 0.0),
                true if wanted == 0.0 => continue,
                true => refuse!("CONSERV cannot scale an integral of 0 to the source's {wanted:?}"),
            };
            let cells = member.iter_mut().zip(unmasked).filter(|it| *it.1);
            cells.for_each(|(value, _)| *value = *value * scale + offset);
        }
        Ok(())
    }
}
