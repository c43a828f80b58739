//! Reading the experiment file from disk.

use std::{io::Read, path::Path};

use super::Experiment;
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
            Ok(text) => Self::parse(text, path),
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
