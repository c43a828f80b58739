//! Files with one record for each time: those of `EXPOUT` and `OUTPUT`, and those of `INPUT`.

use couplet::{DType, Error, Result};
use numerics::{cf::dataset::Dimension, paths::if_present};

use super::{
    cells::{CellsInFile, InputFile, OutputFile},
    lock::RunLock,
};

/// The files into which a field is written, one for each member of its bundle.
pub struct History {
    /// Each variable, and its file.
    files: Vec<(String, String)>,
    records: usize,
}

impl History {
    /// Removes the files of an earlier run, so it must be called before any task exchanges.
    pub fn new(variables: &[String], component: &str, entry: usize) -> Result<Self> {
        let file = |name: &String| (name.clone(), format!("{name}_{component}_{entry:02}.nc"));
        let files = Vec::from_iter(variables.iter().map(file));
        for (_, path) in &files {
            let removed = if_present(std::fs::remove_file(path));
            removed.map_err(|cause| Error::io(format_args!("replace {path}"), cause))?;
        }
        Ok(Self { files, records: 0 })
    }

    pub fn append(
        &mut self,
        lock: &RunLock,
        time: i64,
        at: &CellsInFile,
        values: &[f64],
    ) -> Result<()> {
        let ([ny, nx], record) = (at.shape, self.records);
        let members = values.chunks(at.ownership.cells.len());
        for ((name, path), values) in self.files.iter().zip(members) {
            let append = |file: &mut OutputFile| {
                let (rows, columns) = (Dimension::fixed("ny", ny), Dimension::fixed("nx", nx));
                let along = [Dimension::unlimited("time"), rows, columns];
                file.define("time", &along[..1], DType::I32, 0.0)?;
                file.define(name, &along, DType::F64, 0.0)?;
                // The first task to come this far begins the record.
                if file.array("time")?.shape() <= vec![record] {
                    let whole = [record..record + 1, 0..ny, 0..nx];
                    file.0.write("time", &whole[..1], &[time as f64])?;
                    file.0.write(name, &whole, &vec![0.0; ny * nx])?;
                }
                file.put(name, Some(record), at, values)
            };
            lock.holding(|| OutputFile::edit(path, append))?;
        }
        self.records += 1;
        Ok(())
    }
}

/// The task's array of these variables, one after the other, from the record of `time`.
pub fn read_record(
    path: &str,
    variables: &[String],
    time: i64,
    at: &CellsInFile,
) -> Result<Vec<f64>> {
    let file = InputFile::open(path)?;
    let Some(record) = file.all("time")?.iter().position(|&it| it == time as f64) else {
        refuse!("{path} has no record whose time is {time}");
    };
    let members = variables
        .iter()
        .map(|name| file.cells(name, Some(record), at));
    Ok(members.collect::<Result<Vec<_>>>()?.concat())
}
