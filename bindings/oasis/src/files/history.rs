//! Files with one record for each time: those of `EXPOUT` and `OUTPUT`, and those of `INPUT`.

use std::io::ErrorKind::NotFound;

use couplet::{Error, Result};

use super::{
    cells::{Input, Output, Placement, failure},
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
            if let Some(cause) = std::fs::remove_file(path)
                .err()
                .filter(|it| it.kind() != NotFound)
            {
                return Err(Error::io(format_args!("replace {path}"), cause));
            }
        }
        Ok(Self { files, records: 0 })
    }

    pub fn append(
        &mut self,
        lock: &RunLock,
        time: i64,
        at: &Placement,
        values: &[f64],
    ) -> Result<()> {
        let ([ny, nx], record) = (at.shape, self.records);
        let members = values.chunks(at.ownership.cells.len());
        for ((name, path), values) in self.files.iter().zip(members) {
            let append = |file: &mut Output| {
                file.define("time", &[("time", 0)], 0_i32)?;
                file.define(name, &[("time", 0), ("ny", ny), ("nx", nx)], 0.0_f64)?;
                let mut times = file.variable("time")?;
                // The first task to come this far begins the record.
                if times.len() <= record {
                    times.put_value(time as i32, record).map_err(failure)?;
                    let (zeros, whole) = (vec![0.0_f64; ny * nx], (record, .., ..));
                    file.variable(name)?
                        .put_values(&zeros, whole)
                        .map_err(failure)?;
                }
                file.put(name, Some(record), at, values)
            };
            lock.holding(|| Output::edit(path, append))?;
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
    at: &Placement,
) -> Result<Vec<f64>> {
    let file = Input::open(path)?;
    let Some(record) = file.all("time")?.iter().position(|&it| it == time as f64) else {
        refuse!("{path} has no record whose time is {time}");
    };
    let members = variables
        .iter()
        .map(|name| file.cells(name, Some(record), at));
    Ok(members.collect::<Result<Vec<_>>>()?.concat())
}
