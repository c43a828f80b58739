//! The archive's file: its time axes, its continuation after a restart, and how it ends.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{entry::Entry, timing::Timing};
use crate::{
    broker::Component,
    cf::{Attributes, File, Stamp, TimeAxis, Value, Variable, Writer, partial_path},
    components::cadence::{Cadence, show},
    element::{DType, Element},
    error::{Error, ErrorKind, Result, refuse},
    time::Origin,
};

/// The global attribute of a file that ends before its run would have.
const CUT_SHORT: &str = "cut_short";
/// The global attribute of a file that was begun at a restart: the time of that.
const BEGUN_AT: &str = "begun_at_restart";

/// The global attribute, in a run with checkpoints, that has for each variable the time at which its
/// producer stopped sending, or infinity. It tells a restart that later records are not lost.
const ENDED_AT: &str = "streams_ended_at";

/// An output that has been checked, and that nothing has been written to.
pub struct Draft {
    path: PathBuf,
    variables: Vec<Variable>,
    /// By variable.
    timings: Vec<Timing>,
    /// The time of the first get that belongs in the file.
    begun: f64,
    /// See [`ENDED_AT`].
    ends: Vec<f64>,
    /// The file to continue, and for each variable the time of the last record to keep.
    old: Option<(File, Vec<f64>)>,
}

impl Draft {
    pub fn new(
        path: &Path,
        entries: &[Entry],
        inputs: &[&Path],
        component: &Component,
    ) -> Result<Self> {
        let (origin, start) = (component.origin(), component.start_time());
        let axes = time_axes(entries, origin, component.end_time());
        let (mut variables, mut timings) = (Vec::new(), Vec::new());
        for entry in entries {
            let axis = axes
                .iter()
                .find(|(timing, _)| timing.agrees_with(&entry.timing));
            for mut variable in entry.variables.iter().cloned() {
                variable.time = axis.map(|(_, axis)| axis.clone());
                variables.push(variable);
                timings.push(entry.timing);
            }
        }
        Writer::check(path, &variables, inputs)?;
        let ends = vec![f64::INFINITY; variables.len()];
        let mut draft = Self {
            path: path.into(),
            ends,
            variables,
            timings,
            begun: start,
            old: None,
        };
        if component.restart_dir().is_none() {
            return Ok(draft);
        }
        let mut misfits = Vec::new();
        for old in [partial_path(path), path.into()]
            .iter()
            .filter(|old| old.exists())
        {
            match draft.take_up(old, start, origin) {
                Ok(()) => return Ok(draft),
                Err(misfit) => misfits.push(format!("cannot continue {}: {misfit}", old.display())),
            }
        }
        if !misfits.is_empty() {
            refuse!(
                "{}. To begin a new file at the restart, give it another name",
                misfits.join("; ")
            );
        }
        Ok(draft)
    }

    /// Continues `old` if it has every record that was got before `start`.
    fn take_up(&mut self, old: &Path, start: f64, origin: Option<Origin>) -> Result<()> {
        let old = File::open(old)?;
        let number = |name, index: usize| match old.attributes().get(name)? {
            Value::Numbers(_, times) => times.get(index).copied(),
            _ => None,
        };
        let begun = number(BEGUN_AT, 0).unwrap_or(0.0);
        if begun > start {
            refuse!("it begins after the restart, at {}", show(begun, origin));
        }
        let (mut lasts, mut ends) = (Vec::new(), Vec::new());
        for (variable, timing) in self.variables.iter().zip(&self.timings) {
            let reader = old.predecessor(variable)?;
            let mut stamps = reader.variable().time.iter().flat_map(|axis| &axis.stamps);
            let mut last = f64::NEG_INFINITY;
            let end = number(ENDED_AT, ends.len()).filter(|end| *end < start);
            for get in timing.with_data(timing.gets.since(begun)..timing.gets.since(start)) {
                match stamps.next().filter(|stamp| timing.matches(get, **stamp)) {
                    Some(stamp) => last = stamp.time,
                    None if end.is_some_and(|end| get >= timing.gets.since(end)) => break,
                    None => refuse!(
                        "{:?} lacks the record that was due at {}, before the restart at {}",
                        variable.name,
                        show(timing.gets.time(get), origin),
                        show(start, origin)
                    ),
                }
            }
            lasts.push(last);
            ends.push(end.unwrap_or(f64::INFINITY));
        }
        (self.begun, self.ends, self.old) = (begun, ends, Some((old, lasts)));
        Ok(())
    }

    /// Starts writing. The arguments are those of the run.
    pub fn open(self, checkpoints: Option<Cadence>, end: Option<f64>) -> Result<Output> {
        let Self {
            path,
            variables,
            timings,
            begun,
            ends,
            old,
        } = self;
        let source = concat!("Couplet ", env!("CARGO_PKG_VERSION"));
        let mut attributes = Attributes::default().with("source", source);
        if begun > 0.0 {
            attributes.set(BEGUN_AT, begun);
        }
        let mut writer = match old {
            Some((old, lasts)) => {
                let keep = |variable: usize, stamp: Stamp| stamp.time <= lasts[variable];
                Writer::resume(&path, &variables, &attributes, &[], &old, keep)?
            }
            None => {
                if begun > 0.0 {
                    tell(format_args!(
                        "there is no {} to continue, so it begins at the restart, {}",
                        path.display(),
                        show(begun, None)
                    ));
                }
                Writer::create(&path, &variables, &attributes, &[])?
            }
        };
        writer.keep_partial();
        let mut output = Output {
            writer,
            path,
            timings,
            checkpoints,
            ends,
            end: end.unwrap_or(f64::INFINITY),
        };
        output.note_ends()?;
        output.secure().map(|()| output)
    }
}

/// One axis for each set of stamps. The one with the most records is the first, and is `time`.
fn time_axes(
    entries: &[Entry],
    origin: Option<Origin>,
    end: Option<f64>,
) -> Vec<(Timing, Arc<TimeAxis>)> {
    /// Beyond this, an axis grows as it goes.
    const LONGEST_GUESS: usize = 1 << 20;
    let mut timings: Vec<Timing> = Vec::new();
    for Entry { timing, .. } in entries {
        if !timings.iter().any(|known| known.agrees_with(timing)) {
            timings.push(*timing);
        }
    }
    timings.sort_by(|a, b| {
        (a.gets.seconds().total_cmp(&b.gets.seconds())).then(a.reduces.cmp(&b.reduces))
    });
    let records = |timing: &Timing| {
        let gets = end.map_or(0, |end| timing.gets.until(end).saturating_add(1));
        timing.with_data(0..gets).count().min(LONGEST_GUESS)
    };
    let most = timings.iter().map(records).max().unwrap_or(0);
    let axis = |(index, timing): (usize, Timing)| {
        let (name, records) = match index {
            0 => ("time".to_owned(), most),
            _ => (format!("time_{}", index + 1), records(&timing)),
        };
        let mut axis = TimeAxis::new(&name, origin, timing.reduces);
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

pub struct Output {
    writer: Writer,
    path: PathBuf,
    timings: Vec<Timing>,
    checkpoints: Option<Cadence>,
    /// Of the run.
    end: f64,
    /// See [`ENDED_AT`].
    ends: Vec<f64>,
}

impl Output {
    /// Writes the record that was got at `time`.
    pub fn put<T: Element>(
        &mut self,
        variable: usize,
        time: f64,
        stamp: Stamp,
        values: &[T],
    ) -> Result<()> {
        self.writer.append(variable, Some(stamp), values)?;

        // The task's next call may complete a checkpoint that vouches for this record.
        let gets = self.timings[variable].gets;
        let next = gets.time(gets.until(time) + 1);

        match self.checkpoints {
            Some(it) if it.time(it.until(next)) > time + gets.tolerance() => self.secure(),
            _ => self.writer.flush(),
        }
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

    /// Gives the file its name, unless the run failed. Returns how the run ended.
    pub fn close(mut self, outcome: Result<()>) -> Result<()> {
        let closed = match &outcome {
            Ok(()) => self.writer.finish(),
            Err(stop) if stop.kind() == ErrorKind::Stopped => {
                let marked = self.writer.set_attribute(CUT_SHORT, stop.to_string());
                marked.and_then(|()| self.writer.finish())
            }
            Err(failure) => Err(failure.clone()),
        };
        let say_kept = |_: &Error| {
            let partial = partial_path(&self.path);
            tell(format_args!(
                "the records so far are kept in {}",
                partial.display()
            ));
        };
        closed.inspect_err(say_kept).and(outcome)
    }
}

fn tell(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "couplet: {message}");
}
