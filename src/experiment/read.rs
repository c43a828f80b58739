//! Reading the experiment file from disk.

use std::{io::Read, path::Path};

use super::{Experiment, RunSection, sections::LATEST};
use crate::{
    error::{Error, Result, refuse},
    show,
};

impl Experiment {
    /// Reads and checks an experiment file.
    pub fn read(path: &Path) -> Result<Self> {
        const LARGEST: u64 = 16 << 20;
        let failed = |cause| Error::io(format_args!("read {}", path.display()), cause);
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path).map_err(failed)?;
        file.take(LARGEST + 1)
            .read_to_end(&mut bytes)
            .map_err(failed)?;
        if bytes.len() as u64 > LARGEST {
            refuse!(
                "{} is no experiment file: it is larger than {}",
                path.display(),
                show::bytes(LARGEST)
            );
        }
        match std::str::from_utf8(&bytes) {
            Ok(text) => {
                let mut experiment = Self::parse(text, path)?;
                experiment.run.prefer_folder_named_latest(&experiment.dir);
                Ok(experiment)
            }
            Err(error) => {
                let line = bytes[..error.valid_up_to()]
                    .split(|&byte| byte == b'\n')
                    .count();
                refuse!(
                    "{}, line {line}: this is not UTF-8 text; save the file as UTF-8",
                    path.display()
                )
            }
        }
    }
}

impl RunSection {
    /// Lets `restart = "latest"` mean the folder of that name in `dir`, if there is one. Users may
    /// keep such a link to their newest checkpoint.
    pub(crate) fn prefer_folder_named_latest(&mut self, dir: &Path) {
        let folder = Path::new(".").join(dir).join(LATEST);
        if self.restarts_from_latest() && (folder.is_symlink() || folder.is_dir()) {
            self.restart = Some(folder);
        }
    }
}
