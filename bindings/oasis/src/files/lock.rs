//! The lock under which the tasks of a run take turns to write, and what they note under it.

use std::{
    ffi::OsStr,
    fs::File,
    io::Write,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, OpenOptionsExt},
    },
    path::PathBuf,
};

use couplet::{Error, Result};

/// Something that a task has done, and that the others must know of.
#[derive(PartialEq)]
pub(super) enum Event {
    /// It has said why the run fails.
    Reported,
    /// It has begun the partial copy of the file with this absolute path.
    Staged(PathBuf),
    /// It has put all such copies in place.
    Published,
    /// It has come to the end of the leg.
    Finished,
}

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
            .read(true)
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

    /// Appends an event and a zero byte to the file. The caller holds the lock.
    pub(super) fn record(&self, event: &Event) -> Result<()> {
        let bytes: &[u8] = match event {
            Event::Reported => b"reported",
            Event::Published => b"published",
            Event::Finished => b"finished",
            Event::Staged(path) => path.as_os_str().as_bytes(),
        };
        let written = (&self.file).write_all(&[bytes, b"\0"].concat());
        written.map_err(|cause| Error::io(format_args!("write {:?}", self.path), cause))
    }

    /// All events so far, in order. The caller holds the lock.
    pub(super) fn events(&self) -> Result<Vec<Event>> {
        let failed = |cause| Error::io(format_args!("read {:?}", self.path), cause);
        let mut bytes = vec![0; self.file.metadata().map_err(failed)?.len() as usize];
        self.file.read_exact_at(&mut bytes, 0).map_err(failed)?;
        let event = |bytes: &[u8]| match bytes {
            b"reported" => Event::Reported,
            b"published" => Event::Published,
            b"finished" => Event::Finished,
            path => Event::Staged(OsStr::from_bytes(path).into()),
        };
        let records = bytes.split(|&byte| byte == 0).filter(|it| !it.is_empty());
        Ok(records.map(event).collect())
    }

    /// Runs `report` unless another task has, and returns only when one has. The first task to fail
    /// thus gets its message out before any of them ends the job.
    pub fn report_once(&self, report: impl FnOnce()) {
        let _ = self.file.lock();
        if !self.events().is_ok_and(|it| it.contains(&Event::Reported)) {
            report();
            let _ = self.record(&Event::Reported);
        }
        let _ = self.file.unlock();
    }
}
