//! Putting a checkpoint's folder together, and making the whole appear at once.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::format::{DATA, INDEX, MANIFEST, Manifest, PartIndex, SavedTile, write_json};
use crate::{
    error::{Error, Result},
    plan::{Configuration, Declarations},
    show::{self, notice},
};

const PARTIAL: &str = ".partial";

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

    /// Writes the index of this task's part, and publishes the checkpoint if it was the last of `tasks`.
    pub fn hand_in(
        &self,
        time: f64,
        tiles: Vec<SavedTile>,
        tasks: usize,
        configuration: impl FnOnce() -> Result<Configuration>,
    ) -> Result<()> {
        let staging = self.staging(time)?;
        let part = PartIndex {
            component: self.component.clone(),
            time: show::number(time),
            tiles,
        };
        let hand_in = || -> io::Result<bool> {
            let draft = staging.join(self.stem.clone() + ".draft");
            write_json(&File::create(&draft)?, &part)?;
            fs::rename(draft, staging.join(self.stem.clone() + INDEX))?;
            let names = fs::read_dir(&staging)?
                .flatten()
                .map(|entry| entry.file_name());
            let parts = names
                .filter(|name| name.to_string_lossy().ends_with(INDEX))
                .count();
            // Two tasks may both see the full set. The one that creates this file goes on.
            Ok(parts == tasks && File::create_new(staging.join(DRAFT)).is_ok())
        };
        match hand_in() {
            Ok(true) => {}
            // Another task has seen this part and published the folder.
            Err(_) if !staging.exists() && self.path(time, "").exists() => return Ok(()),
            outcome => return outcome.map(drop).map_err(failed(&staging)),
        }
        publish(self, part.time, configuration()?).map_err(failed(&staging))?;
        tracing::info!("saved the checkpoint {}", self.path(time, "").display());
        Ok(())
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

/// Makes the folder for a run's checkpoints, and clears it of those that an earlier run left undone.
pub(crate) fn prepare(dir: &Path, run: &str) -> Result<()> {
    fs::create_dir_all(dir).map_err(failed(dir))?;
    remove_unfinished(dir, run).map(drop)
}

/// At the end of a run: removes the checkpoints that only some tasks took, and says so.
pub(crate) fn discard_unfinished(dir: &Path, run: &str) -> Result<()> {
    let times = remove_unfinished(dir, run)?;
    if !times.is_empty() {
        let times = show::list(times.into_iter().map(show::seconds));
        notice(format_args!(
            "there is no checkpoint at t = {times}, because not every task took it"
        ));
    }
    Ok(())
}

fn remove_unfinished(dir: &Path, run: &str) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    for entry in fs::read_dir(dir).map_err(failed(dir))?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let time = name
            .strip_prefix(run)
            .and_then(|rest| rest.strip_prefix('-')?.strip_suffix(PARTIAL));
        if let Some(time) = time
            .and_then(|time| time.parse::<f64>().ok())
            .filter(|time| *time >= 0.0)
        {
            fs::remove_dir_all(entry.path()).map_err(failed(&entry.path()))?;
            times.push(time);
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

/// The manifest, until it is whole. A folder never loses this file before it has lost its name.
const DRAFT: &str = "manifest.draft";

fn publish(folder: &Folder, time: f64, configuration: Configuration) -> io::Result<()> {
    let [staging, whole, old] = [PARTIAL, "", ".old"].map(|suffix| folder.path(time, suffix));
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(&staging)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name() != DRAFT {
            File::open(entry.path())?.sync_all()?;
            files.insert(
                entry.file_name().to_string_lossy().into_owned(),
                entry.metadata()?.len(),
            );
        }
    }
    write_json(
        &File::create(staging.join(MANIFEST))?,
        &Manifest {
            time,
            configuration,
            files,
        },
    )?;
    File::open(&staging)?.sync_all()?;
    // An earlier run's checkpoint of this time stays whole until the new one has taken its name.
    if whole.exists() {
        let _ = fs::remove_dir_all(&old);
        fs::rename(&whole, &old)?;
    }
    fs::rename(&staging, &whole)?;
    File::open(&folder.dir)?.sync_all()?;
    let _ = fs::remove_dir_all(&old);
    fs::remove_file(whole.join(DRAFT))
}
