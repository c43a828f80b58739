//! The folder that holds a run's checkpoints: finding the latest, and clearing away unfinished ones.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use numerics::staged;

use super::{
    Manifest,
    folder::{CLAIM, failed},
    format::{MANIFEST, unless_faulty, unreadable},
};
use crate::{
    error::{Error, ErrorKind, Result},
    paths::{self, if_present},
    plan::Terms,
    show::{self, notice},
};

/// A folder that is named like a checkpoint of the run.
struct Candidate {
    time: f64,
    path: PathBuf,
    /// Whether it still has the name under which it was put together.
    is_staged: bool,
}

/// Those of the run `title` in `dir`, the latest first.
fn candidates(dir: &Path, title: &str) -> Result<Vec<Candidate>> {
    let listed = if_present(paths::list(dir))
        .map_err(|cause| Error::io(format_args!("list {}", dir.display()), cause))?;
    let mut found = Vec::from_iter(listed.unwrap_or_default().into_iter().filter_map(|path| {
        let name = path.file_name()?.to_str()?;
        let time = name.strip_prefix(title)?.strip_prefix('-')?;
        let staged = time.strip_suffix(staged::SUFFIX);
        let (is_staged, time) = (staged.is_some(), staged.unwrap_or(time).parse().ok()?);
        (0.0..f64::INFINITY).contains(&time).then_some(Candidate {
            time,
            path,
            is_staged,
        })
    }));
    found.sort_by(|a, b| b.time.total_cmp(&a.time));
    Ok(found)
}

/// The whole checkpoint of the run `title` in `dir` that has the latest time, if there is one. One
/// that is damaged is passed over, and one that cannot be read is an error.
pub(crate) fn latest(dir: &Path, title: &str) -> Result<Option<PathBuf>> {
    let (mut first_fault, mut found) = (None, candidates(dir, title)?.into_iter());
    while let Some(Candidate {
        path, is_staged, ..
    }) = found.next()
    {
        // A writer that was killed after the manifest has left a whole one under its staged name.
        if is_staged && unless_faulty(Manifest::read(&path))?.is_none() {
            continue;
        }
        match Manifest::read(&path).and_then(|manifest| manifest.check_lengths(&path)) {
            Ok(()) => {
                if let Some(fault) = first_fault {
                    notice(format_args!("{fault}. Going on from {}", path.display()));
                }
                mention_newer(&path, found)?;
                return Ok(Some(path));
            }
            Err(failure) if failure.kind() == ErrorKind::Io => return Err(failure),
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    // Starting afresh would overwrite the output of a run whose checkpoints may yet be mended.
    first_fault.map_or(Ok(None), Err)
}

/// Says so if a checkpoint of an earlier model time was written after the `chosen` one.
fn mention_newer(chosen: &Path, earlier: impl Iterator<Item = Candidate>) -> Result<()> {
    let own = written(chosen)?;
    for Candidate { path, .. } in earlier {
        if written(&path)? > own {
            notice(format_args!(
                "going on from {}, although {} was written later. If the former is of a run that \
                 you gave up, move it away",
                chosen.display(),
                path.display()
            ));
            break;
        }
    }
    Ok(())
}

fn written(checkpoint: &Path) -> Result<Option<SystemTime>> {
    let path = checkpoint.join(MANIFEST);
    if_present(fs::metadata(&path).and_then(|it| it.modified())).map_err(unreadable(&path))
}

/// Refuses a folder in which no checkpoint could be written.
pub(crate) fn check_writable(dir: &Path) -> Result<()> {
    paths::check_writable(dir).map_err(|cause| {
        Error::io(
            format_args!("write checkpoints in {}", dir.display()),
            cause,
        )
    })
}

/// Makes the folder for a run's checkpoints, and clears it of those that an earlier run left undone.
pub(crate) fn prepare(dir: &Path, terms: &Terms) -> Result<()> {
    fs::create_dir_all(dir).map_err(failed(dir))?;
    clear_unfinished(dir, terms).map(drop)
}

/// At the end of a run: removes the checkpoints that only some tasks took, and says so.
pub(crate) fn discard_unfinished(dir: &Path, terms: &Terms) -> Result<()> {
    let times = clear_unfinished(dir, terms)?;
    if !times.is_empty() {
        let times = show::list(times.into_iter().map(show::seconds));
        notice(format_args!(
            "there is no checkpoint at t = {times}, because not every task took it"
        ));
    }
    Ok(())
}

/// Deals with the run's staged folders, and returns the times of those that it removes. One whose
/// writer was killed after the manifest is whole: it gets its name, unless the run restarts from it.
fn clear_unfinished(dir: &Path, terms: &Terms) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    let unfinished = candidates(dir, &terms.title)?.into_iter().rev();
    for Candidate { time, path, .. } in unfinished.filter(|it| it.is_staged) {
        if terms.restart.as_ref() == Some(&path) {
            continue;
        }
        let whole = path.with_extension("");
        let has_manifest = unless_faulty(Manifest::read(&path))?.is_some();
        if has_manifest && !whole.try_exists().map_err(failed(&whole))? {
            if_present(fs::remove_file(path.join(CLAIM))).map_err(failed(&path))?;
            staged::rename(&path, &whole).map_err(failed(&path))?;
        } else {
            fs::remove_dir_all(&path).map_err(failed(&path))?;
            times.push(time);
        }
    }
    Ok(times)
}
