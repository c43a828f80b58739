//! The lock under which the tasks of a run take turns to write.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use couplet::{Error, Result};

/// A file in shared memory, where locks work whatever the file system of the run's folder.
pub struct RunLock {
    file: File,
    path: PathBuf,
}

impl RunLock {
    /// `id` is the same in all tasks of a run, and in no other run.
    pub fn open(id: &str) -> Result<Self> {
        let path = PathBuf::from(format!("/dev/shm/couplet-oasis-{id}.lock"));
        let file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path);
        let file = file.map_err(|cause| Error::io(format_args!("open {path:?}"), cause))?;
        Ok(Self { file, path })
    }

    /// Once all tasks have opened the file, this leaves nothing to clean up however they end.
    pub fn unlink(&self) {
        let _ = std::fs::remove_file(&self.path);
    }

    pub fn holding<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let failed = |cause| Error::io("take turns with the other tasks", cause);
        self.file.lock().map_err(failed)?;
        let outcome = work();
        self.file.unlock().map_err(failed)?;
        outcome
    }

    /// Runs `report` unless another task has, and returns only when one has. The first task to fail
    /// thus gets its message out before any of them ends the job.
    pub fn report_once(&self, report: impl FnOnce()) {
        let _ = self.file.lock();
        if self.file.metadata().map_or(0, |file| file.len()) == 0 {
            report();
            let _: io::Result<()> = (&self.file).write_all(b"reported");
        }
        let _ = self.file.unlock();
    }
}
