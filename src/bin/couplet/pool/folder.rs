//! A member's folder, and the record in it of what was run there.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use couplet::{
    Error, Result,
    experiment::{Experiment, Kind},
};
use serde::{Deserialize, Serialize};

pub const EXPERIMENT: &str = "experiment.toml";
const RECORD: &str = "member.json";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    fingerprint: String,
    /// The seconds that it took, once it has finished.
    finished_in: Option<f64>,
}

pub struct Folder {
    pub dir: PathBuf,
    fingerprint: String,
    /// Whether the member restarts from a checkpoint in here.
    continues: bool,
    outputs: Vec<PathBuf>,
}

/// Makes the ensemble's folder, and keeps other commands out of it while the file is open.
pub fn lock(out: &Path) -> Result<File> {
    let failed = |cause| Error::io(format_args!("use the folder {}", out.display()), cause);
    fs::create_dir_all(out).map_err(failed)?;
    let file = File::create(out.join(".lock")).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(cause)) => Err(failed(cause)),
        Err(TryLockError::WouldBlock) => Err(Error::invalid(format!(
            "another `couplet pool` is at work in {}",
            out.display()
        ))),
    }
}

/// The files and folders that an experiment says it writes.
pub fn outputs(experiment: &Experiment) -> Vec<PathBuf> {
    let writers = experiment
        .components
        .iter()
        .filter(|it| it.kind != Kind::Data);
    let folders = [&experiment.run.logs, &experiment.run.checkpoint_dir];
    let paths = writers.flat_map(|section| &section.file);
    paths
        .chain(folders.into_iter().flatten())
        .map(|path| plain(path))
        .collect()
}

/// The one spelling of a path, which need not exist.
fn plain(path: &Path) -> PathBuf {
    numerics::paths::resolve(path).unwrap_or_else(|_| path.into())
}

/// Writes a file so that it is never seen in part.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let draft = path.with_extension("new");
        let mut file = File::create(&draft)?;
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(draft, path)
    };
    write().map_err(|cause| Error::io(format_args!("write {}", path.display()), cause))
}

impl Folder {
    pub fn new(dir: PathBuf, fingerprint: String, experiment: &Experiment) -> Self {
        let restart = experiment.run.restart.as_deref();
        Self {
            continues: experiment.run.restarts_from_latest()
                || restart.is_some_and(|restart| plain(restart).starts_with(plain(&dir))),
            outputs: outputs(experiment),
            dir,
            fingerprint,
        }
    }

    fn record(&self) -> Result<Option<Record>> {
        let path = self.dir.join(RECORD);
        let unread =
            |cause: &dyn std::fmt::Display| Error::io(format!("read {}", path.display()), cause);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|cause| unread(&cause))?,
        };
        let record: serde_json::Value = serde_json::from_slice(&bytes).map_err(|it| unread(&it))?;
        if let Some(version) = record["version"].as_u64().filter(|&it| it > VERSION) {
            let why = format!("its version is {version}, and this Couplet knows {VERSION}");
            return Err(unread(&why));
        }
        serde_json::from_value(record).map_err(|cause| unread(&cause))
    }

    /// How long this very experiment took, if it has finished here. Refuses somebody else's folder.
    pub fn finished(&self) -> Result<Option<f64>> {
        let Some(record) = self.record()? else {
            let mut entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
            // A command that was killed may have left the draft of its first record.
            return match entries.any(|entry| entry.file_name() != "member.new") {
                true => Err(Error::invalid(format!(
                    "{} holds files but is no member's folder. Move it, or choose another --out",
                    self.dir.display()
                ))),
                false => Ok(None),
            };
        };
        let same = record.fingerprint == self.fingerprint;
        Ok(record.finished_in.filter(|_| same))
    }

    /// Makes it ready for a run. Tells where the output of a different experiment has been moved.
    pub fn prepare(&self, experiment: &str) -> Result<Option<PathBuf>> {
        let failed = |cause| Error::io(format_args!("prepare {}", self.dir.display()), cause);
        let changed = (self.record()?).is_some_and(|it| it.fingerprint != self.fingerprint);
        let moved = (changed && !self.continues).then(|| self.move_aside());
        let moved = moved.transpose().map_err(failed)?;
        fs::create_dir_all(&self.dir).map_err(failed)?;
        self.write_record(None)?;
        let mut folders = self.outputs.iter().filter_map(|output| output.parent());
        folders.try_for_each(fs::create_dir_all).map_err(failed)?;
        fs::write(self.dir.join(EXPERIMENT), experiment).map_err(failed)?;
        Ok(moved)
    }

    fn move_aside(&self) -> io::Result<PathBuf> {
        let name = self.dir.file_name().unwrap_or_default();
        let shelf = self.dir.with_file_name(".replaced").join(name);
        fs::create_dir_all(&shelf)?;
        let mut places = (1..).map(|number: u64| shelf.join(number.to_string()));
        let place = places.find(|place| !place.exists()).unwrap_or_default();
        fs::rename(&self.dir, &place).map(|()| place)
    }

    pub fn finish(&self, seconds: f64) -> Result<()> {
        self.write_record(Some(seconds))
    }

    fn write_record(&self, finished_in: Option<f64>) -> Result<()> {
        let record = serde_json::json!(Record {
            version: VERSION,
            fingerprint: self.fingerprint.clone(),
            finished_in,
        });
        replace(&self.dir.join(RECORD), format!("{record:#}\n").as_bytes())
    }
}
