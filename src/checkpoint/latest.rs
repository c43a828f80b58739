//! Finding the checkpoint that `restart = "latest"` stands for.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::Manifest;
use crate::{
    error::{Error, Result},
    show::notice,
};

/// The whole checkpoint of the run `title` in `dir` that has the latest time, if there is one.
pub(crate) fn latest(dir: &Path, title: &str) -> Result<Option<PathBuf>> {
    let entries = match fs::read_dir(dir) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
    };
    let entries =
        entries.map_err(|cause| Error::io(format_args!("list {}", dir.display()), cause))?;
    let mut found = Vec::from_iter(entries.iter().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let time: f64 = name.strip_prefix(title)?.strip_prefix('-')?.parse().ok()?;
        (time.is_finite() && time >= 0.0).then(|| (time, entry.path()))
    }));
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut first_fault = None;
    for (_, path) in found {
        match Manifest::read(&path).and_then(|manifest| manifest.check_files(&path)) {
            Ok(()) => {
                if let Some(fault) = first_fault {
                    notice(format_args!("{fault}. Going on from {}", path.display()));
                }
                return Ok(Some(path));
            }
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    // Starting afresh would overwrite the output of a run whose checkpoints may yet be mended.
    first_fault.map_or(Ok(None), Err)
}
