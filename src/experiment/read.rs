//! Reading the experiment file from disk.

use std::path::Path;

use numerics::{paths, text};

use super::{Experiment, RunSection, sections::LATEST};
use crate::error::{Error, Result, refuse};

impl Experiment {
    /// Reads and checks an experiment file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        if let Some(line) = illegible_line(&text) {
            refuse!("{}, line {line}: {}", path.display(), text::NOT_UTF8);
        }
        let mut experiment = Self::parse(&text, path)?;
        experiment.run.prefer_folder_named_latest(&experiment.dir)?;
        Ok(experiment)
    }
}

/// The first line with bytes that are not text, other than in a comment.
fn illegible_line(text: &str) -> Option<usize> {
    let is_illegible = |text: &str| text.contains(text::ILLEGIBLE);
    // Only the parser knows where comments are, and it reports faults of syntax itself.
    if !is_illegible(text) || !is_illegible(&text.parse::<toml::Table>().ok()?.to_string()) {
        return None;
    }
    let before_comment = |line: &str| line.split('#').take(1).any(is_illegible);
    let index = (text.lines().position(before_comment)).or(text.lines().position(is_illegible));
    index.map(|index| index + 1)
}

impl RunSection {
    /// Lets `restart = "latest"` mean the folder of that name in `dir`, if there is one. Users may
    /// keep such a link to their newest checkpoint.
    pub(crate) fn prefer_folder_named_latest(&mut self, dir: &Path) -> Result<()> {
        if self.restarts_from_latest() {
            let folder = Path::new(".").join(dir).join(LATEST);
            let found = paths::if_present(folder.symlink_metadata())
                .map_err(|cause| Error::io(format_args!("look for {}", folder.display()), cause))?;
            if found.is_some_and(|it| it.is_symlink() || it.is_dir()) {
                self.restart = Some(folder);
            }
        }
        Ok(())
    }
}
