//! What the other subcommands tell the catalog.

use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use couplet::{
    Error, Grid, Result,
    experiment::{Experiment, Kind},
};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};
use tempfile::NamedTempFile;

use super::{
    copies::Sighting,
    inputs::{self, Choices},
    store::{self, Catalog, Here},
};

/// Notes that this process made `outputs` from `inputs`, if a catalog is configured.
///
/// Call it once, when the outputs are in place. A fault of the catalog is only a warning.
pub fn record(inputs: &[&Path], outputs: &[&Path]) {
    if store::configured().is_some() {
        let method = Method {
            inputs: inputs.iter().map(|path| Sighting::of(path)).collect(),
            outputs: outputs.iter().map(PathBuf::from).collect(),
            run: None,
            experiment: None,
        };
        method.record();
    }
}

/// An experiment's dealings with the catalog. Keep it until all tasks have ended.
#[must_use]
pub struct Run {
    method: Option<Method>,
    /// The tasks read the launcher's choices from it.
    _choices: Option<NamedTempFile>,
}

impl Run {
    /// Puts in place the files that each `find` stands for, for the launcher and all of its tasks.
    ///
    /// Call it right after [`Experiment::read`] of `file`. It fails only if a `find` does.
    pub fn prepare(file: &Path, experiment: &mut Experiment) -> Result<Self> {
        let choices = Choices::make(experiment, |_| true)?;
        choices.apply(experiment);
        let needed = experiment.components.iter().any(|it| choices.concern(it));
        let saved = needed.then(|| {
            let mut saved = NamedTempFile::with_prefix("couplet-found-")?;
            saved.write_all(&serde_json::to_vec(&choices)?)?;
            Ok::<_, std::io::Error>(saved)
        });
        let saved = saved.transpose();
        let saved = saved.map_err(|cause| Error::io("note what the catalog found", cause))?;
        for section in &mut experiment.components {
            if let Some(saved) = saved.as_ref().filter(|_| choices.concern(section)) {
                let path = saved.path().to_string_lossy();
                section.env.insert(inputs::CHOICES.into(), path.into());
            }
        }
        // Files may be edited during a long run, so they are looked at now.
        let method = store::configured().map(|_| Method {
            inputs: read_by(experiment).map(|it| Sighting::of(&it)).collect(),
            outputs: inputs::outputs(experiment).cloned().collect(),
            run: experiment.run.name.clone(),
            experiment: std::fs::read_to_string(file).ok(),
        });
        Ok(Self {
            method,
            _choices: saved,
        })
    }

    /// Notes what the run read and what its archives wrote, as [`record`] does.
    ///
    /// Call it when the run has finished without a failure.
    pub fn record(self) {
        if let Some(method) = self.method {
            // Large archives take long to read, and the launcher no longer listens for these.
            for signal in [SIGINT, SIGTERM] {
                let _ = flag::register_conditional_default(signal, Arc::new(true.into()));
            }
            method.record();
        }
    }
}

/// The files that an experiment names for reading, and the archives that a restart continues.
fn read_by(experiment: &Experiment) -> impl Iterator<Item = PathBuf> {
    let mut paths = indexmap::IndexSet::new();
    for section in &experiment.components {
        for field in section.produce.values() {
            if section.kind == Kind::Data {
                paths.extend(field.file.as_ref().unwrap_or(&section.file).clone());
            }
        }
        paths.extend(section.consume.values().flat_map(|it| it.weights.clone()));
        let grid = section.grid.iter().filter(|grid| !Grid::is_name(grid));
        let grid = grid.map(|grid| experiment.dir.join(grid));
        paths.extend(grid.filter(|path| !matches!(numerics::cf::described(path), Ok(Some(_)))));
    }
    let continued = |path: &&PathBuf| {
        experiment.run.restart.is_some()
            && path.exists()
            && !couplet::cf::partial_path(path).exists()
    };
    paths.extend(inputs::outputs(experiment).filter(continued).cloned());
    paths.into_iter()
}

/// One execution of a command.
struct Method {
    inputs: Vec<Result<Sighting>>,
    outputs: Vec<PathBuf>,
    run: Option<String>,
    experiment: Option<String>,
}

impl Method {
    fn record(self) {
        if let Err(fault) = self.insert() {
            crate::tell(format_args!("warning: not recorded: {fault}"));
        }
    }

    fn insert(self) -> Result<()> {
        let catalog = Catalog::open_or_create()?;
        let outputs = self.outputs.iter().map(|path| Sighting::of(path)).collect();
        let mut links = Vec::new();
        for (role, files) in [("input", self.inputs), ("output", outputs)] {
            let files = files.into_iter().filter_map(warning);
            let entries = catalog.examine(files.collect())?.into_iter();
            links.extend(entries.filter_map(warning).map(|entry| (role, entry)));
        }
        let words = std::env::args_os().skip(1);
        let command =
            serde_json::Value::from_iter(words.map(|it| it.to_string_lossy().into_owned()));
        let folder = std::env::current_dir().unwrap_or_default();
        catalog.write(|db| {
            let here = Here::enter(db)?;
            db.execute(
                "INSERT INTO method VALUES
                 (NULL, ?, ?, ?, ?, ?, strftime('%Y-%m-%dT%H:%M:%SZ', 'now'), ?, ?)",
                (
                    command.to_string(),
                    folder.to_string_lossy(),
                    env!("CARGO_PKG_VERSION"),
                    self.run,
                    self.experiment,
                    here.resource,
                    here.user,
                ),
            )?;
            let method = db.last_insert_rowid();
            for (role, entry) in links {
                let (dataset, _) = entry.insert(db, here)?;
                let sql = "INSERT OR IGNORE INTO link VALUES (?, ?, ?, ?)";
                db.execute(sql, (method, role, dataset, entry.file.path))?;
            }
            Ok(())
        })
    }
}

fn warning<T>(outcome: Result<T>) -> Option<T> {
    let warn = |fault| crate::tell(format_args!("warning: left out of the catalog: {fault}"));
    outcome.map_err(warn).ok()
}
