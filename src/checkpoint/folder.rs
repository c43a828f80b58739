//! Putting a checkpoint's folder together, and making the whole appear at once.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::format::{
    DATA, INDEX, MANIFEST, Manifest, PartIndex, SavedTile, VERSION, read_json, write_json,
};
use crate::{
    error::{Error, Result},
    paths,
    plan::{Configuration, Declarations, Terms},
    show::{self, notice},
};

pub(super) const PARTIAL: &str = ".partial";

/// Where a task's parts go.
pub(crate) struct Folder {
    dir: PathBuf,
    run: String,
    component: String,
    /// The start of its files' names.
    stem: String,
}

impl Folder {
    pub fn new(dir: PathBuf, run: &str, task: &Declarations) -> Self {
        Self {
            dir,
            run: run.to_owned(),
            component: task.component.clone(),
            stem: format!("{}.{}", task.component, task.rank),
        }
    }

    fn path(&self, time: f64, suffix: &str) -> PathBuf {
        self.dir
            .join(format!("{}-{}{suffix}", self.run, show::number(time)))
    }

    /// The folder in which the checkpoint at `time` is put together, created if need be.
    pub fn staging(&self, time: f64) -> Result<PathBuf> {
        let path = self.path(time, PARTIAL);
        fs::create_dir_all(&path).map_err(failed(&path))?;
        Ok(path)
    }

    /// The file for this task's arrays in the checkpoint at `time`.
    pub fn data_file(&self, time: f64) -> Result<PathBuf> {
        Ok(self.staging(time)?.join(self.stem.clone() + DATA))
    }

    /// Writes the index of this task's part, and publishes the checkpoint if it was the last of
    /// `tasks`. Returns whether it was.
    pub fn hand_in(
        &self,
        time: f64,
        tiles: Vec<SavedTile>,
        tasks: usize,
        configuration: impl FnOnce() -> Result<Configuration>,
    ) -> Result<bool> {
        let staging = self.staging(time)?;
        let part = PartIndex {
            component: self.component.clone(),
            time: show::number(time),
            tiles,
        };
        let hand_in = || -> io::Result<bool> {
            write_json(&staging.join(self.stem.clone() + INDEX), &part)?;
            let names = fs::read_dir(&staging)?
                .flatten()
                .map(|entry| entry.file_name());
            let parts = names
                .filter(|name| name.to_string_lossy().ends_with(INDEX))
                .count();
            // Two tasks may both see the full set. The one that creates this file goes on.
            Ok(parts == tasks && File::create_new(staging.join(CLAIM)).is_ok())
        };
        match hand_in() {
            // The claim was made in a folder that another task had just published and cleared of its own.
            Ok(true) if !staging.exists() => {
                let _ = fs::remove_file(self.path(time, "").join(CLAIM));
                return Ok(false);
            }
            Ok(true) => {}
            // Another task has seen this part and published the folder.
            Err(_) if !staging.exists() && self.path(time, "").exists() => return Ok(false),
            outcome => return outcome.map_err(failed(&staging)),
        }
        publish(self, part.time, configuration()?).map_err(failed(&staging))?;
        tracing::info!("saved the checkpoint {}", self.path(time, "").display());
        Ok(true)
    }
}

/// Makes the error for a checkpoint that cannot be written.
pub(crate) fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        Error::io(
            format_args!("write the checkpoint {}", path.display()),
            cause,
        )
    }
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

/// Deals with the run's `.partial` folders, and returns the times of those that it removes. One whose
/// writer was killed after the manifest is whole: it gets its name, unless the run restarts from it.
fn clear_unfinished(dir: &Path, terms: &Terms) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    for entry in fs::read_dir(dir).map_err(failed(dir))?.flatten() {
        let (path, name) = (entry.path(), entry.file_name());
        let time = name.to_str().and_then(|name| {
            let time = name.strip_prefix(&terms.title)?.strip_prefix('-')?;
            time.strip_suffix(PARTIAL)?.parse::<f64>().ok()
        });
        let Some(time) = time.filter(|time| *time >= 0.0) else {
            continue;
        };
        if terms.restart.as_ref() == Some(&path) {
            continue;
        }
        let whole = path.with_extension("");
        if read_json::<Manifest>(&path, MANIFEST).is_ok() && !whole.exists() {
            fs::rename(&path, &whole).map_err(failed(&path))?;
            let _ = fs::remove_file(whole.join(CLAIM));
        } else {
            fs::remove_dir_all(&path).map_err(failed(&path))?;
            times.push(time);
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

/// The task that creates this empty file publishes the folder, which keeps it until it is renamed.
const CLAIM: &str = "manifest.claim";

/// Puts everything in a folder on the disk, and returns the length of each file by its relative path.
fn sync_and_list(dir: &Path) -> io::Result<BTreeMap<String, u64>> {
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(dir) {
        // Its own error would not show the cause.
        let entry =
            entry.map_err(|error| error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))?;
        let kind = entry.file_type();
        if kind.is_file() || kind.is_dir() {
            File::open(entry.path())?.sync_all()?;
        }
        let name = entry.path().strip_prefix(dir).ok().and_then(Path::to_str);
        if let Some(name) = name.filter(|name| kind.is_file() && *name != CLAIM) {
            files.insert(name.to_owned(), entry.metadata()?.len());
        }
    }
    Ok(files)
}

fn publish(folder: &Folder, time: f64, configuration: Configuration) -> io::Result<()> {
    let [staging, whole, old] = [PARTIAL, "", ".old"].map(|suffix| folder.path(time, suffix));
    let manifest = Manifest {
        version: VERSION,
        time,
        configuration,
        files: sync_and_list(&staging)?,
    };
    write_json(&staging.join(MANIFEST), &manifest)?;
    File::open(&staging)?.sync_all()?;
    // An earlier run's checkpoint of this time stays whole until the new one has taken its name.
    if whole.exists() {
        let _ = fs::remove_dir_all(&old);
        fs::rename(&whole, &old)?;
    }
    fs::rename(&staging, &whole)?;
    File::open(&folder.dir)?.sync_all()?;
    let _ = fs::remove_dir_all(&old);
    fs::remove_file(whole.join(CLAIM))
}
