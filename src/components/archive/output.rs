//! Hands each record to its file, and opens and finishes the files of a series as the run goes on.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::Path,
    rc::Rc,
};

use numerics::staged::Partial;

use super::{
    compress::{COPY_SUFFIX, Compressor},
    digests::{Digest, DigestLogs, SavedFiles},
    entry::usual_gap,
    file::ArchiveFile,
    former,
    plan::{ArchivePlan, FilePlan, PlannedVariable},
    restart::{self, OldFile},
};
use crate::{
    broker::Component,
    cf::{
        Stamp, Writer, dataset::Dataset, details::VariableDetails, partial_path, series::FileDate,
    },
    components::cadence::Cadence,
    element::Element,
    error::{ErrorKind, Result},
    memory::filled,
    show::notice,
};

/// A variable waits while so many files that it has passed are open. Each takes two descriptors, and
/// memory for its coordinates.
const MOST_OPEN: usize = 64;

/// An output that has been checked, and that nothing has been written to.
pub struct Draft {
    plan: ArchivePlan,
    compresses: bool,
    /// The files to continue.
    old: BTreeMap<FileDate, OldFile>,
    /// See [`Output::done`].
    done: BTreeSet<FileDate>,
}

impl Draft {
    pub fn new(
        plan: ArchivePlan,
        compresses: bool,
        inputs: &[&Path],
        component: &Component,
    ) -> Result<Self> {
        let with_time = |planned: &PlannedVariable| {
            let mut variable = planned.variable.clone();
            variable.time = Some(plan.time_axis(planned.axis, 1));
            variable
        };
        let variables = match plan.pattern {
            Some(_) => plan.variables.iter().map(with_time).collect(),
            None => plan.file(FileDate::default())?.variables,
        };
        Writer::check(&plan.path, &variables, inputs)?;
        if compresses {
            Dataset::check_can_deflate().map_err(|error| error.context("it cannot `compress`"))?;
        }
        let mut draft = Self {
            plan,
            compresses,
            old: BTreeMap::new(),
            done: BTreeSet::new(),
        };
        if let Some(checkpoint) = component.restart_dir() {
            draft.find_old(checkpoint, component.name())?;
        }
        Ok(draft)
    }

    /// Finds the files that were open at a checkpoint.
    fn find_old(&mut self, checkpoint: &Path, component: &str) -> Result<()> {
        let (start, origin) = (self.plan.start, self.plan.origin);
        let is_series = self.plan.pattern.is_some();
        for (date, saved) in SavedFiles::read(checkpoint, component, is_series)?.0 {
            let file = self.plan.file(date)?;
            if is_series && file.ends_before(start) {
                continue;
            }
            // The checkpoint's run had its partial file, and so has finished it if that is gone.
            if is_series
                && file.is_settled_at(start)
                && !restart::is_there(&partial_path(&file.path))?
            {
                self.done.insert(date);
                continue;
            }
            let old = restart::find(&file, saved.as_ref(), checkpoint, start, origin)?;
            self.old.extend(old.map(|old| (date, old)));
        }
        Ok(())
    }

    /// Starts writing, in a run that has started and may take `checkpoints`.
    pub fn open(self, component: &mut Component, checkpoints: Option<Cadence>) -> Result<Output> {
        let (is_series, plan) = (self.plan.pattern.is_some(), self.plan);
        for (&date, old) in &self.old {
            let first_data = |at: usize| component.first_time_with_data(&plan.variables[at].field);
            old.check_unbroken(&plan.file(date)?, plan.start, first_data)?;
        }
        let checkpoints = checkpoints.map(|cadence| {
            let logs = Rc::new(RefCell::new(DigestLogs::new(component.name(), is_series)));
            let shared = logs.clone();
            component.on_checkpoint(Box::new(move |time, folder| {
                shared.borrow_mut().save(time, folder)
            }));
            (cadence, logs)
        });
        let mut axis_starts = BTreeMap::new();
        for PlannedVariable { field, axis, .. } in &plan.variables {
            let first = axis_starts.entry(*axis).or_insert(f64::INFINITY);
            *first = first.min(component.first_time_with_data(field).unwrap_or(*first));
        }
        let progress = |planned: &PlannedVariable| VariableProgress {
            axis_start: axis_starts[&planned.axis] - planned.timing.gets.tolerance(),
            next_get: planned.timing.gets.since(plan.start),
            ended_at: None,
        };
        let claim =
            || Partial::claim(&plan.path, &[]).map_err(|it| it.context(plan.path.display()));
        let mut output = Output {
            compressor: self.compresses.then(Compressor::start).transpose()?,
            claim: is_series.then(claim).transpose()?,
            progress: plan.variables.iter().map(progress).collect(),
            plan,
            files: BTreeMap::new(),
            done: self.done,
            checkpoints,
            has_held_back: false,
        };
        output.compress_leftovers()?;
        for (date, old) in self.old {
            output.open_file(date, Some(old))?;
        }
        if !is_series && output.files.is_empty() {
            output.open_file(FileDate::default(), None)?;
        }
        (0..output.progress.len()).try_for_each(|variable| output.open_ahead(variable))?;
        output.secure().map(|()| output)
    }
}

/// How far one variable has come.
struct VariableProgress {
    /// The time from which on gets make records on its axis.
    axis_start: f64,
    next_get: i64,
    /// The time of the get that found its stream ended.
    ended_at: Option<f64>,
}

/// Variables are known here by their index in the archive's plan.
pub struct Output {
    plan: ArchivePlan,
    progress: Vec<VariableProgress>,
    /// Those that are open.
    files: BTreeMap<FileDate, ArchiveFile>,
    /// The files of a series that this run has finished, and those that had already the records that
    /// it gets for them.
    done: BTreeSet<FileDate>,
    /// When the run takes checkpoints, and what goes into them.
    checkpoints: Option<(Cadence, Rc<RefCell<DigestLogs>>)>,
    compressor: Option<Compressor>,
    /// Keeps other runs from a series, whichever of its files they are at.
    claim: Option<Partial>,
    has_held_back: bool,
}

impl Output {
    /// Whether a variable's next record must wait until the others have caught up.
    pub fn holds_back(&mut self, variable: usize) -> bool {
        if self.files.len() < MOST_OPEN {
            return false;
        }
        let timing = &self.plan.variables[variable].timing;
        let date = (self.plan).date_of_get(timing, self.progress[variable].next_get);
        // It has passed these, so they are open for others.
        let is_held = self.files.range(..date).count() >= MOST_OPEN;
        self.has_held_back |= is_held;
        is_held
    }

    /// Writes the record that was got at `time`.
    pub fn put<T: Element>(
        &mut self,
        variable: usize,
        time: f64,
        stamp: Stamp,
        values: &[T],
    ) -> Result<()> {
        let planned = &self.plan.variables[variable];
        let (gets, missing) = (planned.timing.gets, planned.variable.missing);
        let date = self.plan.date_of_get(&planned.timing, gets.until(time));
        if !self.done.contains(&date) && !self.files.contains_key(&date) {
            self.open_file(date, None)?;
        }
        if let Some(file) = self.files.get_mut(&date) {
            let place = file.place(variable).expect("the record's date chose it");
            file.writer.append(place, Some(stamp), values)?;
            file.writer.flush()?;
            // A restart cannot tell records after the end of a stream from the gap that it left.
            if let Some((_, logs)) = self
                .checkpoints
                .as_ref()
                .filter(|_| time < file.ends[place])
            {
                logs.borrow_mut().add(date, place, time, values, missing);
            }
        }
        self.pass(variable, time)?;
        // The task's next call may complete a checkpoint that vouches for this record.
        let next = gets.time(gets.until(time) + 1);
        match &self.checkpoints {
            Some((every, _)) if every.time(every.until(next)) > time + gets.tolerance() => {
                self.secure()
            }
            _ => Ok(()),
        }
    }

    /// Takes note of a get without data. If other variables on its axis have a record then, as when a
    /// restart has added this one, it gets one in which all is missing.
    pub fn skip<T: Element>(&mut self, variable: usize, time: f64, stamp: Stamp) -> Result<()> {
        if time < self.progress[variable].axis_start {
            return self.pass(variable, time);
        }
        let usual = if T::DTYPE.is_float() {
            f64::NAN
        } else {
            usual_gap::<T>()
        };
        let stored = &self.plan.variables[variable].variable;
        let gap = T::cast_f64(stored.missing.unwrap_or(usual));
        let record = filled(gap, stored.record_len(), "a record")?;
        self.put(variable, time, stamp, &record)
    }

    /// Ends a variable, whose next record would have been got at `time`.
    pub fn end(&mut self, variable: usize, time: f64) -> Result<()> {
        self.progress[variable].ended_at = Some(time);
        let early = self.early_end(variable);
        for file in self.files.values_mut() {
            (file.place(variable)).map_or(Ok(()), |place| file.end(place, early))?;
        }
        self.finish_whole_files()?;
        self.secure()
    }

    /// When a variable's stream ended, if that was before the run's end and a restart may follow.
    fn early_end(&self, variable: usize) -> Option<f64> {
        let tolerance = self.plan.variables[variable].timing.gets.tolerance();
        let is_early = |time: &f64| time + tolerance < self.plan.end.unwrap_or(f64::INFINITY);
        let ended_at = self.progress[variable].ended_at;
        ended_at.filter(|time| is_early(time) && self.checkpoints.is_some())
    }

    fn open_file(&mut self, date: FileDate, old: Option<OldFile>) -> Result<()> {
        let (plan, start) = (self.plan.file(date)?, self.plan.start);
        let (begun, digests) = match &old {
            Some(old) => (old.begun, old.digests.clone()),
            None => {
                let lacks_its_start = !plan.is_of_series || plan.begins_before(start);
                let begun = if lacks_its_start { start } else { 0.0 };
                (begun, vec![Digest::default(); plan.variables.len()])
            }
        };
        if let Some((_, logs)) = &self.checkpoints {
            logs.borrow_mut().begin(date, &plan, begun, digests);
        }
        let mut file = ArchiveFile::open(plan, begun, old)?;
        for (place, variable) in file.plan.indices.clone().into_iter().enumerate() {
            if self.progress[variable].ended_at.is_some() {
                file.end(place, self.early_end(variable))?;
            }
        }
        self.files.insert(date, file);
        Ok(())
    }

    /// Goes past a variable's get at `time`.
    fn pass(&mut self, variable: usize, time: f64) -> Result<()> {
        let timing = &self.plan.variables[variable].timing;
        let get = timing.gets.until(time);
        self.progress[variable].next_get = get + 1;
        match self.plan.date_of_get(timing, get) == self.plan.date_of_get(timing, get + 1) {
            true => Ok(()),
            false => self
                .finish_whole_files()
                .and_then(|()| self.open_ahead(variable)),
        }
    }

    /// Opens the file of a variable's next record now, if that is its last there and ends where it
    /// is got, as a monthly mean does. A checkpoint at that time then knows the file, and a restart
    /// can tell whether it was finished.
    fn open_ahead(&mut self, variable: usize) -> Result<()> {
        let (timing, progress) = (
            &self.plan.variables[variable].timing,
            &self.progress[variable],
        );
        let (get, time) = (progress.next_get, timing.gets.time(progress.next_get));
        let [date, next_date] = [get, get + 1].map(|get| self.plan.date_of_get(timing, get));
        let last_time = timing.last_time(self.plan.end.unwrap_or(f64::INFINITY));
        let is_wanted = self.checkpoints.is_some()
            && (progress.axis_start..=last_time).contains(&time)
            && timing.reads_only_before(get, time)
            && date != next_date;
        match is_wanted && !self.done.contains(&date) && !self.files.contains_key(&date) {
            true => self.open_file(date, None),
            false => Ok(()),
        }
    }

    /// Finishes each file of a series that no variable has more records for.
    fn finish_whole_files(&mut self) -> Result<()> {
        let is_whole = |FilePlan { indices, gets, .. }: &FilePlan| {
            let mut progress = indices.iter().map(|&it| &self.progress[it]).zip(gets);
            progress.all(|(it, gets)| it.ended_at.is_some() || it.next_get >= gets.end)
        };
        let whole =
            (self.files.iter()).filter(|(_, it)| it.plan.is_of_series && is_whole(&it.plan));
        let dates = Vec::from_iter(whole.map(|(&date, _)| date));
        dates.into_iter().try_for_each(|date| self.finish(date))
    }

    fn finish(&mut self, date: FileDate) -> Result<()> {
        let file = self.files.remove(&date).expect("it is open");
        if file.plan.is_of_series && file.is_empty() {
            return file.discard();
        }
        let path = file.plan.path.clone();
        (file.finish(self.compressor.is_some())).inspect_err(|_| say_kept(&path))?;
        self.done.insert(date);
        (self.compressor.as_mut()).map_or(Ok(()), |compressor| compressor.add(path))
    }

    /// Takes on the files that earlier jobs have finished and not compressed.
    fn compress_leftovers(&mut self) -> Result<()> {
        let (Some(pattern), Some(compressor)) = (&self.plan.pattern, &mut self.compressor) else {
            return Ok(());
        };
        for date in pattern.dates_on_disk(COPY_SUFFIX)? {
            let file = self.plan.file(date)?;
            if file.ends_before(self.plan.start) || self.done.contains(&date) {
                compressor.add(file.path)?;
            }
        }
        Ok(())
    }

    /// Puts all records on the disk if the run takes checkpoints.
    fn secure(&mut self) -> Result<()> {
        let files = self.files.values_mut();
        (files.filter(|_| self.checkpoints.is_some())).try_for_each(|file| file.writer.sync())
    }

    /// Moves aside what a longer run has left of the series, which would seem to go on from this one.
    fn set_later_files_aside(&self) -> Result<()> {
        let Some(pattern) = &self.plan.pattern else {
            return Ok(());
        };
        // Files that begin before a restart are those of the jobs before it.
        let start = self.plan.start;
        let is_later = |date: &FileDate| match start > 0.0 {
            true => *date > self.plan.date_at(start - 1e-3),
            false => *date >= self.plan.date_at(0.0),
        };
        for date in pattern.dates_on_disk("")?.into_iter().filter(is_later) {
            if !self.done.contains(&date) {
                former::keep_if_on(&self.plan.file(date)?.path, &self.plan.time_axis(0, 0))?;
            }
        }
        Ok(())
    }

    /// Ends the files as the run has ended. Gives the compressor, which may have work left.
    pub fn close(mut self, outcome: Result<()>) -> Result<Option<Compressor>> {
        let Err(error) = outcome else {
            while let Some(&date) = self.files.keys().next() {
                self.finish(date)?;
            }
            self.set_later_files_aside()?;
            return Ok(self.compressor.map(|it| it.holding(self.claim)));
        };
        for file in std::mem::take(&mut self.files).into_values() {
            let path = file.plan.path.clone();
            match error.kind() == ErrorKind::Stopped && !file.plan.is_of_series {
                true => file.cut_short(&error).inspect_err(|_| say_kept(&path))?,
                false => say_kept(&path),
            }
        }
        if error.kind() == ErrorKind::Deadlock && self.has_held_back {
            notice(format_args!(
                "a field had to wait with {MOST_OPEN} files open; give it an archive of its own"
            ));
        }
        Err(error)
    }
}

fn say_kept(path: &Path) {
    let partial = partial_path(path);
    notice(format_args!(
        "the records so far are kept in {}",
        partial.display()
    ));
}
