//! Files that several tasks fill in turn, and that get their names only when all have done so.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use couplet::{Error, Result};
use numerics::{
    cf::Editor,
    paths::{self, if_present},
    staged,
};

use super::{
    cells::OutputFile,
    lock::{Event, RunLock},
};

/// A file of this suffix stands beside each restart file while a leg's are being put in place.
const UNSETTLED: &str = ".replacing";

fn resolved(path: &str) -> Result<PathBuf> {
    let target = staged::destination(Path::new(path)).and_then(|target| {
        let folder = target.with_file_name(".").canonicalize()?;
        Ok(folder.join(target.file_name().unwrap_or_default()))
    });
    target.map_err(|cause| Error::io(format_args!("look for {path}"), cause))
}

/// Opens a new partial file with what `target` has, if that is there.
fn begin(target: &Path) -> Result<Editor> {
    let partial = staged::partial_path(target);
    let copy = || -> io::Result<bool> {
        let mut copy = staged::create(&partial, target)?;
        let former = if_present(File::open(target))?;
        let copied = former
            .map(|mut it| io::copy(&mut it, &mut copy))
            .transpose()?;
        staged::close(copy).map(|()| copied.is_some())
    };
    match copy().map_err(|cause| Error::io("copy it", cause))? {
        true => Editor::open(&partial),
        false => Editor::create(&partial),
    }
}

/// Changes the run's partial copy of a file, which [`publish_grids`] or [`end_leg`] puts in place.
pub fn edit_staged(
    lock: &RunLock,
    path: &str,
    change: impl FnOnce(&mut OutputFile) -> Result<()>,
) -> Result<()> {
    let target = resolved(path)?;
    let edited = lock.holding(|| {
        let editor = if staged_files(lock)?.contains(&target) {
            Editor::open(&staged::partial_path(&target))?
        } else {
            lock.record(&Event::Staged(target.clone()))?;
            begin(&target)?
        };
        OutputFile::complete(editor, change)
    });
    edited.map_err(|cause| Error::io(format_args!("write {path}"), cause))
}

/// Changes a file at once, through a copy, so that it is readable whenever the job ends.
pub fn edit_copy(
    lock: &RunLock,
    path: &str,
    change: impl FnOnce(&mut OutputFile) -> Result<()>,
) -> Result<()> {
    let target = resolved(path)?;
    let edited = lock
        .holding(|| OutputFile::complete(begin(&target)?, change).and_then(|()| publish(&target)));
    edited.map_err(|cause| Error::io(format_args!("write {path}"), cause))
}

fn staged_files(lock: &RunLock) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for event in lock.events()? {
        match event {
            Event::Staged(file) => files.push(file),
            Event::Published => files.clear(),
            Event::Reported | Event::Finished => {}
        }
    }
    Ok(files)
}

fn not_in_place(target: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::io(format_args!("put {} in place", target.display()), cause)
}

fn publish(target: &Path) -> Result<()> {
    staged::publish(&staged::partial_path(target), target).map_err(not_in_place(target))
}

/// For one task, once all have written their parts of the grids.
pub fn publish_grids(lock: &RunLock) -> Result<()> {
    lock.holding(|| {
        staged_files(lock)?.iter().try_for_each(|it| publish(it))?;
        lock.record(&Event::Published)
    })
}

/// For a task that has ended well. The last of all the `tasks` puts the restart files in place.
pub fn end_leg(lock: &RunLock, tasks: usize) -> Result<()> {
    lock.holding(|| {
        lock.record(&Event::Finished)?;
        if lock
            .events()?
            .iter()
            .filter(|it| **it == Event::Finished)
            .count()
            < tasks
        {
            return Ok(());
        }
        let files = staged_files(lock)?;
        let for_each = |step: &dyn Fn(&Path) -> io::Result<()>| {
            files
                .iter()
                .try_for_each(|it| step(it).map_err(not_in_place(it)))
        };
        for_each(&|file| staged::sync(&staged::partial_path(file)))?;
        for_each(&|file| staged::write(&paths::suffixed(file, UNSETTLED), ""))?;
        files.iter().try_for_each(|it| publish(it))?;
        for_each(&|file| fs::remove_file(paths::suffixed(file, UNSETTLED)))
    })
}

/// Refuses a restart file that may be of another leg than its fellows.
pub fn check_settled(path: &str) -> Result<()> {
    let failed = |cause| Error::io(format_args!("look for {path}"), cause);
    let target = staged::destination(Path::new(path)).map_err(failed)?;
    if paths::metadata(&paths::suffixed(&target, UNSETTLED))
        .map_err(failed)?
        .is_some()
    {
        refuse!(
            "the last leg was complete, but stopped while it put {path} and its other restart \
             files in place. Rename each NAME.partial to NAME, remove each NAME{UNSETTLED}, and \
             go on with the next leg"
        );
    }
    Ok(())
}
