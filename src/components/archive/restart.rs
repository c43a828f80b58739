//! Which file an archive continues at a restart: `NAME.partial`, `NAME`, or neither.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    digests::{Digest, SavedDigests},
    timing::Timing,
};
use crate::{
    broker::Component,
    cf::{File, Reader, Value, Variable, partial_path},
    components::cadence::show,
    element::Element,
    error::{Error, Result, refuse},
    grid::Tile,
    memory::filled,
    show::notice,
    time::rounding,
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
    /// Whether a finished file has the output's name, and nothing shows that this run may replace it.
    pub spares_finished: bool,
}

/// The file to continue, if the run restarts and there is any.
pub fn find(
    path: &Path,
    variables: &[Variable],
    timings: &[Timing],
    component: &Component,
) -> Result<Option<OldFile>> {
    let Some(checkpoint) = component.restart_dir() else {
        return Ok(None);
    };
    let saved = SavedDigests::read(checkpoint, component.name())?;
    let names = Vec::from_iter(variables.iter().map(|variable| variable.name.clone()));
    let partial = partial_path(path);
    let (mut fitting, mut misfits) = ([None, None], Vec::new());
    for (found, path) in fitting.iter_mut().zip([&*partial, path]) {
        if !path.exists() {
            continue;
        }
        let mut misfit = |why: &dyn std::fmt::Display| {
            misfits.push(format!("cannot continue {}: {why}", path.display()));
        };
        match (OldFile::open(path, variables, timings, component), &saved) {
            (Err(error), _) => misfit(&error),
            (Ok(old), Some(saved))
                if *saved == SavedDigests::new(old.begun, &names, &old.digests) =>
            {
                return Ok(Some(old));
            }
            (Ok(old), Some(_)) if old.begun < component.start_time() => misfit(&format_args!(
                "its records are not those of the run that wrote {}",
                checkpoint.display()
            )),
            // It begins at the restart and so keeps no record, or the checkpoint cannot tell.
            (Ok(old), _) => *found = Some(old),
        }
    }
    match fitting {
        [Some(unfinished), Some(finished)] if unfinished.begun == component.start_time() => {
            Ok(Some(finished))
        }
        [Some(a), Some(b)] if (a.begun, &a.digests) != (b.begun, &b.digests) => refuse!(
            "{} and {} differ before the restart, and {} does not record which of them its run \
             wrote. Move the other one away",
            partial.display(),
            path.display(),
            checkpoint.display()
        ),
        [_, Some(finished)] => Ok(Some(finished)),
        [Some(unfinished), None] => Ok(Some(OldFile {
            spares_finished: path.exists(),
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
    fn open(
        path: &Path,
        variables: &[Variable],
        timings: &[Timing],
        component: &Component,
    ) -> Result<Self> {
        let (start, origin) = (component.start_time(), component.origin());
        let file = File::open(path)?;
        let number = |name, index: usize| match file.attributes().get(name)? {
            Value::Numbers(_, times) => times.get(index).copied(),
            _ => None,
        };
        let begun = number(BEGUN_AT, 0).unwrap_or(0.0);
        if begun > start + rounding(start) {
            refuse!("it begins after the restart, at {}", show(begun, origin));
        }
        let (mut lasts, mut ends, mut digests) = (Vec::new(), Vec::new(), Vec::new());
        for (variable, timing) in variables.iter().zip(timings) {
            let reader = file.predecessor(variable)?;
            let stamps = reader.variable().time.iter().flat_map(|axis| &axis.stamps);
            let mut stamps = stamps.peekable();
            let end = number(ENDED_AT, ends.len()).filter(|end| *end < start);
            let (mut last, mut sent) = (f64::NEG_INFINITY, 0);
            for get in timing.with_data(timing.gets.since(begun)..timing.gets.since(start)) {
                let ended = end.is_some_and(|end| get >= timing.gets.since(end));
                match stamps.next_if(|stamp| timing.matches(get, **stamp)) {
                    Some(stamp) => (last, sent) = (stamp.time, sent + usize::from(!ended)),
                    None if ended => break,
                    // It was added to the run at the restart at which the file began.
                    None if sent == 0 && timing.reaches_before(get, begun) => {}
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
            digests.push(with_dtype!(variable.dtype, T => digest::<T>(&reader, sent))?);
        }
        Ok(Self {
            file,
            begun,
            lasts,
            ends,
            digests,
            spares_finished: false,
        })
    }
}

fn digest<T: Element>(reader: &Reader, records: usize) -> Result<Digest> {
    let Variable { grid, missing, .. } = reader.variable();
    let mut values = filled(T::default(), grid.len(), "a record")?;
    (0..records).try_fold(Digest::default(), |digest, record| {
        reader.read(record, &Tile::whole(grid), &mut values)?;
        Ok(digest.with(&values, *missing))
    })
}

/// Gives a finished file a free name beside its own.
pub fn move_aside(path: &Path) -> Result<()> {
    let named = |count: u32| {
        let mut name = path.as_os_str().to_owned();
        name.push(format!(".kept-{count}"));
        PathBuf::from(name)
    };
    let free = (1..).map(named).find(|name| !name.exists());
    let kept = free.expect("a folder has finitely many files");
    fs::rename(path, &kept)
        .map_err(|cause| Error::io(format_args!("move {} aside", path.display()), cause))?;
    notice(format_args!(
        "{} may be another run's, so it is kept as {}",
        path.display(),
        kept.display()
    ));
    Ok(())
}
