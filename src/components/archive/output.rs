//! The archive's file: its time axes, its records, and how it ends.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use super::{
    digests::{Digest, DigestLog},
    entry::{ArchivedField, usual_gap},
    former::{self, CUT_SHORT, Completeness},
    restart::{self, BEGUN_AT, ENDED_AT, OldFile},
    timing::RecordTiming,
};
use crate::{
    broker::Component,
    cf::{
        Attributes, Stamp, TimeAxis, Value, Variable, Writer, finish_after, partial_path,
        series::show_time,
    },
    components::{ARCHIVE_SOURCE, cadence::Cadence},
    element::{DType, Element},
    error::{Error, ErrorKind, Result},
    memory::filled,
    show::notice,
    time::Origin,
};

/// An output that has been checked, and that nothing has been written to.
pub struct Draft {
    path: PathBuf,
    variables: Vec<Variable>,
    /// By variable, as is `fields`, which has the names of their consumers.
    timings: Vec<RecordTiming>,
    fields: Vec<String>,
    /// The file to continue.
    old: Option<OldFile>,
}

impl Draft {
    pub fn new(
        path: &Path,
        entries: &[ArchivedField],
        inputs: &[&Path],
        component: &Component,
    ) -> Result<Self> {
        let axes = time_axes(entries, component.origin(), component.end_time());
        let (mut variables, mut timings, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        for entry in entries {
            let axis = axes
                .iter()
                .find(|(timing, _)| timing.agrees_with(&entry.timing));
            for mut variable in entry.variables.iter().cloned() {
                variable.time = axis.map(|(_, axis)| axis.clone());
                variables.push(variable);
                timings.push(entry.timing);
                fields.push(entry.name.clone());
            }
        }
        Writer::check(path, &variables, inputs)?;
        let path = &numerics::staged::destination(path)
            .map_err(|cause| Error::io(format_args!("create {}", path.display()), cause))?;
        Ok(Self {
            old: restart::find(path, &variables, &timings, component)?,
            path: path.into(),
            variables,
            timings,
            fields,
        })
    }

    /// Starts writing, in a run that has started and may take `checkpoints`.
    pub fn open(
        self,
        component: &mut Component,
        checkpoints: Option<Cadence>,
    ) -> Result<ArchiveFile> {
        let begun = (self.old.as_ref()).map_or(component.start_time(), |old| old.begun);
        let mut writer = self.writer(begun)?;
        writer.keep_partial();
        let count = self.variables.len();
        let (ends, digests, former_records) = match self.old {
            Some(old) => (old.ends, old.digests, old.named_records),
            None => (
                vec![f64::INFINITY; count],
                vec![Digest::default(); count],
                None,
            ),
        };
        let checkpoints = checkpoints.map(|cadence| {
            let names = self.variables.iter().map(|it| it.name.clone()).collect();
            let log = Rc::new(RefCell::new(DigestLog::new(
                component.name(),
                begun,
                names,
                digests,
            )));
            let shared = log.clone();
            component.on_checkpoint(Box::new(move |time, folder| {
                shared.borrow_mut().save(time, folder)
            }));
            (cadence, log)
        });
        // By the index of each axis's first variable.
        let mut firsts = vec![f64::INFINITY; count];
        let axis_of = |timing: &RecordTiming| {
            self.timings
                .iter()
                .take_while(|it| !it.agrees_with(timing))
                .count()
        };
        for (timing, field) in self.timings.iter().zip(&self.fields) {
            let first = &mut firsts[axis_of(timing)];
            *first = first.min(
                component
                    .first_time_with_data(field)
                    .unwrap_or(f64::INFINITY),
            );
        }
        let axis_start = |timing: &RecordTiming| firsts[axis_of(timing)] - timing.gets.tolerance();
        let mut output = ArchiveFile {
            axis_starts: self.timings.iter().map(axis_start).collect(),
            cells: self.variables.iter().map(|it| it.grid.len()).collect(),
            writer,
            path: self.path,
            missing: self.variables.iter().map(|it| it.missing).collect(),
            timings: self.timings,
            checkpoints,
            ends,
            former_records,
            end: component.end_time().unwrap_or(f64::INFINITY),
        };
        output.note_ends()?;
        output.secure().map(|()| output)
    }

    fn writer(&self, begun: f64) -> Result<Writer> {
        let Self {
            path, variables, ..
        } = self;
        let source = [ARCHIVE_SOURCE, env!("CARGO_PKG_VERSION")].concat();
        let mut attributes = Attributes::default().with("source", source);
        if begun > 0.0 {
            attributes.set(BEGUN_AT, begun);
        }
        let Some(old) = &self.old else {
            if begun > 0.0 {
                notice(format_args!(
                    "there is no {} to continue, so it begins at the restart, {}",
                    path.display(),
                    show_time(begun, None)
                ));
            }
            return Writer::create(path, variables, &attributes, &[]);
        };
        if old.spares_finished {
            former::keep(path, "may be another run's")?;
        }
        let keep = |variable: usize, stamp: Stamp| stamp.time <= old.lasts[variable];
        Writer::resume(path, variables, &attributes, &[], &old.file, keep)
    }
}

/// One axis for each set of stamps. The one with the most records is the first, and is `time`.
fn time_axes(
    entries: &[ArchivedField],
    origin: Option<Origin>,
    end: Option<f64>,
) -> Vec<(RecordTiming, Arc<TimeAxis>)> {
    /// Beyond this, an axis grows as it goes.
    const LONGEST_GUESS: usize = 1 << 20;
    let mut timings: Vec<RecordTiming> = Vec::new();
    for ArchivedField { timing, .. } in entries {
        if !timings.iter().any(|known| known.agrees_with(timing)) {
            timings.push(*timing);
        }
    }
    timings.sort_by(|a, b| {
        (a.gets.seconds().total_cmp(&b.gets.seconds())).then(a.reduces.cmp(&b.reduces))
    });
    let records = |timing: &RecordTiming| {
        let gets = end.map_or(0, |end| {
            timing.gets.until(timing.last_time(end)).saturating_add(1)
        });
        timing.with_data(0..gets).count().min(LONGEST_GUESS)
    };
    let most = timings.iter().map(records).max().unwrap_or(0);
    let axis = |(index, timing): (usize, RecordTiming)| {
        let (name, records) = match index {
            0 => ("time".to_owned(), most),
            _ => (format!("time_{}", index + 1), records(&timing)),
        };
        let mut axis = TimeAxis::new(&name, origin, timing.reduces || timing.spans_step);
        axis.stamps = vec![
            Stamp {
                time: 0.0,
                bounds: None
            };
            records
        ];
        (timing, Arc::new(axis))
    };
    timings.into_iter().enumerate().map(axis).collect()
}

pub struct ArchiveFile {
    writer: Writer,
    path: PathBuf,
    /// By variable, as are the next three.
    timings: Vec<RecordTiming>,
    /// The time from which on gets make records on its axis.
    axis_starts: Vec<f64>,
    cells: Vec<usize>,
    missing: Vec<Option<f64>>,
    /// When the run takes checkpoints, and what goes into them.
    checkpoints: Option<(Cadence, Rc<RefCell<DigestLog>>)>,
    /// Of the run.
    end: f64,
    /// See [`ENDED_AT`].
    ends: Vec<f64>,
    /// By variable: how many records the file of the output's name has, if this run continues that.
    former_records: Option<Vec<usize>>,
}

impl ArchiveFile {
    /// Writes the record that was got at `time`.
    pub fn put<T: Element>(
        &mut self,
        variable: usize,
        time: f64,
        stamp: Stamp,
        values: &[T],
    ) -> Result<()> {
        self.writer.append(variable, Some(stamp), values)?;
        let Some((checkpoints, digests)) = &self.checkpoints else {
            return self.writer.flush();
        };
        // A restart cannot tell records after the end of a stream from the gap that it left.
        if time < self.ends[variable] {
            (digests.borrow_mut()).add(variable, time, values, self.missing[variable]);
        }
        // The task's next call may complete a checkpoint that vouches for this record.
        let gets = self.timings[variable].gets;
        let next = gets.time(gets.until(time) + 1);
        match checkpoints.time(checkpoints.until(next)) > time + gets.tolerance() {
            true => self.writer.sync(),
            false => self.writer.flush(),
        }
    }

    /// Takes note of a get without data. If other variables on its axis have a record then, as when a
    /// restart has added this one, it gets one in which all is missing.
    pub fn skip<T: Element>(&mut self, variable: usize, time: f64, stamp: Stamp) -> Result<()> {
        if time < self.axis_starts[variable] {
            return Ok(());
        }
        let usual = if T::DTYPE.is_float() {
            f64::NAN
        } else {
            usual_gap::<T>()
        };
        let gap = T::cast_f64(self.missing[variable].unwrap_or(usual));
        self.put(
            variable,
            time,
            stamp,
            &filled(gap, self.cells[variable], "a record")?,
        )
    }

    /// Ends a variable, whose next record would have been got at `time`.
    pub fn end(&mut self, variable: usize, time: f64) -> Result<()> {
        self.writer.end(variable)?;
        let early = time + self.timings[variable].gets.tolerance() < self.end;
        if early && self.checkpoints.is_some() {
            self.ends[variable] = time.min(self.ends[variable]);
            self.note_ends()?;
        }
        self.secure()
    }

    fn note_ends(&mut self) -> Result<()> {
        if self.ends.iter().all(|end| end.is_infinite()) {
            return Ok(());
        }
        self.writer
            .set_attribute(ENDED_AT, Value::Numbers(DType::F64, self.ends.clone()))
    }

    /// Flushes all records, and puts them on the disk if the run takes checkpoints.
    fn secure(&mut self) -> Result<()> {
        match self.checkpoints {
            Some(_) => self.writer.sync(),
            None => self.writer.flush(),
        }
    }

    /// Whether every stream that goes on has come as far as in the file that is continued.
    fn has_overtaken_former(&self) -> bool {
        let has_overtaken = |(variable, &former): (usize, &usize)| {
            self.writer.records(variable) >= former || self.ends[variable].is_finite()
        };
        (self.former_records.as_ref()).is_some_and(|it| it.iter().enumerate().all(has_overtaken))
    }

    /// Gives the file its name, unless the run failed. Returns how the run ended.
    pub fn close(mut self, outcome: Result<()>) -> Result<()> {
        let finish = |writer, completeness| {
            finish_after(writer, |path| former::make_way(path, completeness))
        };
        let closed = match &outcome {
            Ok(()) => finish(self.writer, Completeness::Finished),
            Err(stop) if stop.kind() == ErrorKind::Stopped => {
                let completeness = match self.has_overtaken_former() {
                    true => Completeness::Overtook,
                    false => Completeness::CutShort,
                };
                let marked = self.writer.set_attribute(CUT_SHORT, stop.to_string());
                marked.and_then(|()| finish(self.writer, completeness))
            }
            Err(failure) => Err(failure.clone()),
        };
        let say_kept = |_: &Error| {
            let partial = partial_path(&self.path);
            notice(format_args!(
                "the records so far are kept in {}",
                partial.display()
            ));
        };
        closed.inspect_err(say_kept).and(outcome)
    }
}
