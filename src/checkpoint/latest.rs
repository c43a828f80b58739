//! Finding the checkpoint that `restart = "latest"` stands for.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{Manifest, folder::PARTIAL, format::MANIFEST};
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
        let time = name.strip_prefix(title)?.strip_prefix('-')?;
        // A writer that was killed after the manifest has left a whole one under this name.
        let unnamed = time
            .strip_suffix(PARTIAL)
            .filter(|_| Manifest::read(&entry.path()).is_ok());
        let time: f64 = unnamed.unwrap_or(time).parse().ok()?;
        (time.is_finite() && time >= 0.0).then(|| (time, entry.path()))
    }));
    found.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let mut first_fault = None;
    for (index, (_, path)) in found.iter().enumerate() {
        match Manifest::read(path).and_then(|manifest| manifest.check_files(path)) {
            Ok(()) => {
                if let Some(fault) = first_fault {
                    notice(format_args!("{fault}. Going on from {}", path.display()));
                }
                let (before, own) = (&found[index + 1..], written(path));
                if let Some((_, newer)) = before.iter().find(|it| written(&it.1) > own) {
                    notice(format_args!(
                        "going on from {}, although {} was written later. If the former is of a run \
                         that you gave up, move it away",
                        path.display(),
                        newer.display()
                    ));
                }
                return Ok(Some(path.clone()));
            }
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    // Starting afresh would overwrite the output of a run whose checkpoints may yet be mended.
    first_fault.map_or(Ok(None), Err)
}

fn written(checkpoint: &Path) -> Option<SystemTime> {
    fs::metadata(checkpoint.join(MANIFEST))
        .ok()?
        .modified()
        .ok()
}
