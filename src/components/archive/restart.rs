//! Which file an archive continues at a restart: `NAME.partial`, `NAME`, or neither.

use std::path::Path;

use super::{
    digests::{Digest, SavedDigests},
    plan::FilePlan,
};
use crate::{
    cf::{File, Reader, Value, details::*, partial_path, series::show_time},
    element::Element,
    error::{Error, ErrorKind, Result, refuse},
    memory::filled,
    paths,
    time::{Origin, rounding},
    with_dtype,
};

/// The global attribute of a file that was begun at a restart: the time of that.
pub const BEGUN_AT: &str = "begun_at_restart";

/// The global attribute, in a run with checkpoints, that has for each variable the time at which its
/// producer stopped sending, or infinity. It tells a restart that later records are not lost.
pub const ENDED_AT: &str = "streams_ended_at";

/// A file that has every record that was got before the restart.
pub struct OldFile {
    pub file: File,
    /// The time of the first get that belongs in it.
    pub begun: f64,
    /// By variable: the time of the last record to keep.
    pub lasts: Vec<f64>,
    /// See [`ENDED_AT`].
    pub ends: Vec<f64>,
    /// By variable: of the records to keep.
    pub digests: Vec<Digest>,
    /// If it has the output's name: the number of records of each variable, also after the restart.
    pub named_records: Option<Vec<usize>>,
    /// Whether a finished file has the output's name, and nothing shows that this run may replace it.
    pub spares_finished: bool,
}

pub fn is_there(path: &Path) -> Result<bool> {
    let unknown = |cause| Error::io(format_args!("look for {}", path.display()), cause);
    Ok(paths::metadata(path).map_err(unknown)?.is_some())
}

/// The file to continue at a restart from `checkpoint`, which is at `start`, if there is any.
pub fn find(
    plan: &FilePlan,
    saved: Option<&SavedDigests>,
    checkpoint: &Path,
    start: f64,
    origin: Option<Origin>,
) -> Result<Option<OldFile>> {
    let (path, names) = (&*plan.path, plan.names());
    let partial = partial_path(path);
    let (mut fitting, mut misfits) = ([None, None], Vec::new());
    for (found, path) in fitting.iter_mut().zip([&*partial, path]) {
        if !is_there(path)? {
            continue;
        }
        let mut misfit = |why: &dyn std::fmt::Display| {
            misfits.push(format!("cannot continue {}: {why}", path.display()));
        };
        let mut opened = OldFile::open(path, plan, start, origin);
        if let (Ok(old), true) = (&mut opened, path == partial) {
            old.named_records = None;
        }
        match (opened, saved) {
            (Err(error), _) if error.kind() == ErrorKind::Invalid => misfit(&error),
            (Err(failure), _) => return Err(failure),
            (Ok(old), Some(saved))
                if *saved == SavedDigests::new(old.begun, &names, &old.digests) =>
            {
                return Ok(Some(old));
            }
            (Ok(old), Some(_)) if old.begun < start => misfit(&format_args!(
                "its records are not those of the run that wrote {}",
                checkpoint.display()
            )),
            // It begins at the restart and so keeps no record, or the checkpoint cannot tell.
            (Ok(old), _) => *found = Some(old),
        }
    }
    match fitting {
        [Some(unfinished), Some(finished)] if unfinished.begun == start => Ok(Some(finished)),
        [Some(a), Some(b)] if (a.begun, &a.digests) != (b.begun, &b.digests) => refuse!(
            "{} and {} differ before the restart, and {} does not record which of them its run \
             wrote. Move the other one away",
            partial.display(),
            path.display(),
            checkpoint.display()
        ),
        [_, Some(finished)] => Ok(Some(finished)),
        [Some(unfinished), None] => Ok(Some(OldFile {
            spares_finished: is_there(path)?,
            ..unfinished
        })),
        [None, None] if misfits.is_empty() => Ok(None),
        [None, None] => refuse!(
            "{}. To begin a new file at the restart, give it another name",
            misfits.join("; ")
        ),
    }
}

impl OldFile {
    /// Refuses to go on with a variable whose consumer is new at the restart, and so cannot make its next
    /// record. `first_data` gives the time at which a variable, by its index in the archive, first has data.
    pub fn check_unbroken(
        &self,
        plan: &FilePlan,
        start: f64,
        first_data: impl Fn(usize) -> Option<f64>,
    ) -> Result<()> {
        for (place, timing) in plan.timings.iter().enumerate() {
            let next = timing.gets.since(start);
            let Some(first) = first_data(plan.indices[place]).map(|it| timing.gets.since(it))
            else {
                continue;
            };
            // In a series, one without a record may have been added before this file began.
            let is_due = (self.lasts[place].is_finite() || !plan.is_of_series)
                && self.ends[place].is_infinite()
                && !timing.reaches_before(next, self.begun);
            if is_due && first > next && !timing.reaches_before(first, start) {
                refuse!(
                    "cannot continue {}: {:?} now has another `field`, `time` or `lag`, so its next \
                     record cannot be made. To begin a new file at the restart, give it another name",
                    plan.path.display(),
                    plan.variables[place].name
                );
            }
        }
        Ok(())
    }

    fn open(path: &Path, plan: &FilePlan, start: f64, origin: Option<Origin>) -> Result<Self> {
        let file = File::open(path)?;
        let number = |name, index: usize| match file.attributes().get(name)? {
            Value::Numbers(_, times) => times.get(index).copied(),
            _ => None,
        };
        let begun = number(BEGUN_AT, 0).unwrap_or(0.0);
        if begun > start + rounding(start) {
            refuse!(
                "it begins after the restart, at {}",
                show_time(begun, origin)
            );
        }
        let (mut lasts, mut ends, mut digests) = (Vec::new(), Vec::new(), Vec::new());
        let mut records = Vec::new();
        for ((variable, timing), gets) in plan.variables.iter().zip(&plan.timings).zip(&plan.gets) {
            let reader = (!file.has_left_out(variable)).then(|| file.predecessor(variable));
            let reader = reader.transpose()?;
            let axis = reader.iter().flat_map(|it| &it.variable().time);
            let stamps = axis.flat_map(|axis| &axis.stamps);
            records.push(stamps.clone().filter(|it| !it.time.is_nan()).count());
            let mut stamps = stamps.peekable();
            let end = number(ENDED_AT, ends.len()).filter(|end| *end < start);
            let (mut last, mut sent) = (f64::NEG_INFINITY, 0);
            for get in
                timing.gets.since(begun).max(gets.start)..timing.gets.since(start).min(gets.end)
            {
                let ended = end.is_some_and(|end| get >= timing.gets.since(end));
                match stamps.next_if(|stamp| timing.matches(get, **stamp)) {
                    Some(stamp) => (last, sent) = (stamp.time, sent + usize::from(!ended)),
                    None if ended => break,
                    // It was added to the run at the restart at which the file began.
                    None if sent == 0 && timing.reaches_before(get, begun) => {}
                    // It may have been added before this file. If not, its digest will differ.
                    None if sent == 0 && plan.is_of_series => {}
                    None => refuse!(
                        "{:?} lacks the record that was due at {}, before the restart at {}",
                        variable.name,
                        show_time(timing.gets.time(get), origin),
                        show_time(start, origin)
                    ),
                }
            }
            lasts.push(last);
            ends.push(end.unwrap_or(f64::INFINITY));
            digests.push(match &reader {
                Some(reader) => with_dtype!(variable.dtype, T => digest::<T>(reader, sent))?,
                None => Digest::default(),
            });
        }
        Ok(Self {
            file,
            begun,
            lasts,
            ends,
            digests,
            named_records: Some(records),
            spares_finished: false,
        })
    }
}

fn digest<T: Element>(reader: &Reader, records: usize) -> Result<Digest> {
    let variable = reader.variable();
    let mut values = filled(T::default(), variable.record_len(), "a record")?;
    (0..records).try_fold(Digest::default(), |digest, record| {
        reader.read_record(record, &mut values)?;
        Ok(digest.with(&values, variable.missing))
    })
}
