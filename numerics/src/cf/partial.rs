//! The life of an output file: `NAME.partial` until it is whole, then `NAME`.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::fs::{Access, Advice, fadvise};

use crate::error::{Error, Result, refuse};

pub(super) const SUFFIX: &str = ".partial";

/// Where the output `path` lies until it is finished.
pub fn partial_path(path: &Path) -> PathBuf {
    suffixed(path, SUFFIX)
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Owns an unfinished output, and removes it when dropped unless told to keep it.
pub(super) struct Partial {
    target: PathBuf,
    pub path: PathBuf,
    /// Where the next version of `path` is built, so that `path` is readable at all times.
    pub next: PathBuf,
    pub keep: bool,
    /// The file at `path`, locked against a second writer.
    locked: File,
}

impl Partial {
    /// Refuses a `target` that cannot be written, or whose writing would replace one of `inputs`.
    /// Changes nothing, and gives the target, the partial file and its next version.
    pub fn check(target: &Path, inputs: &[&Path]) -> Result<[PathBuf; 3]> {
        // The NetCDF library would take a URL. An absolute path cannot look like one.
        let target = std::path::absolute(target).map_err(uncreatable)?;
        let path = partial_path(&target);
        let next = suffixed(&path, ".new");
        for found in [&target, &path, &next].into_iter().flat_map(fs::metadata) {
            if !found.is_file() {
                refuse!("the output is not a regular file");
            }
            let same = |input: &&&Path| {
                fs::metadata(input).is_ok_and(|it| identity(&it) == identity(&found))
            };
            if let Some(input) = inputs.iter().find(same) {
                refuse!(
                    "the output would replace the input {}; give it another name",
                    input.display()
                );
            }
        }
        let folder = target.parent().unwrap_or(&target).join(".");
        rustix::fs::access(folder, Access::WRITE_OK).map_err(|errno| uncreatable(errno.into()))?;
        match open_to_lock(&path, false) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            opened => check_free(&opened.map_err(uncreatable)?, &path)?,
        }
        Ok([target, path, next])
    }

    pub fn claim(target: &Path, inputs: &[&Path]) -> Result<Self> {
        let [target, path, next] = Self::check(target, inputs)?;
        let locked = open_to_lock(&path, true).map_err(uncreatable)?;
        check_free(&locked, &path)?;
        Ok(Self {
            target,
            path,
            next,
            keep: false,
            locked,
        })
    }

    /// Puts the next version in place of the present one.
    pub fn advance(&mut self) -> io::Result<()> {
        let next = open_to_lock(&self.next, false)?;
        if is_busy(&next)? {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        // The present one may be the only copy of its records.
        next.sync_data()?;
        fs::rename(&self.next, &self.path)?;
        self.locked = next;
        Ok(())
    }

    /// Has the kernel start to write the file out, and drop from its cache what it has written.
    pub fn start_writeback(&self) {
        let _ = fadvise(&self.locked, 0, None, Advice::DontNeed);
    }

    /// Waits until the partial file and its name are on the disk.
    pub fn sync(&self) -> io::Result<()> {
        self.locked.sync_data()?;
        // Not every file system can sync a folder.
        let _ = self.path.parent().map(|it| File::open(it)?.sync_all());
        Ok(())
    }

    /// Gives the file its name, once it is on the disk.
    pub fn publish(&mut self) -> io::Result<()> {
        self.locked.sync_data()?;
        fs::rename(&self.path, &self.target)?;
        self.keep = true;
        Ok(())
    }
}

fn uncreatable(error: io::Error) -> Error {
    Error::io("create the file", error)
}

fn identity(file: &fs::Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// NFS grants an exclusive lock only on a descriptor that is open for writing.
fn open_to_lock(path: &Path, create: bool) -> io::Result<File> {
    File::options().append(true).create(create).open(path)
}

/// Locks `file`, which was opened at `path`, unless another writer has it.
fn check_free(file: &File, path: &Path) -> Result<()> {
    let busy = is_busy(file).map_err(|error| Error::io("lock the file", error))?;
    // A writer lets go of a file when it has put the next version in its place.
    let [locked, named] = [file.metadata(), fs::metadata(path)].map(|it| Some(identity(&it.ok()?)));
    if busy || locked != named {
        refuse!("another process is writing this file");
    }
    Ok(())
}

/// Takes the lock if it is free. Some cluster file systems have no locks, and must work too.
fn is_busy(file: &File) -> io::Result<bool> {
    // The last is the kernel's own ENOTSUPP, which Cray's DVS lets out.
    const NO_LOCKS: [i32; 4] = [libc::ENOLCK, libc::ENOSYS, libc::EOPNOTSUPP, 524];
    match file.try_lock() {
        Ok(()) => Ok(false),
        Err(fs::TryLockError::WouldBlock) => Ok(true),
        Err(fs::TryLockError::Error(error)) => match error.raw_os_error() {
            Some(code) if NO_LOCKS.contains(&code) => Ok(false),
            _ => Err(error),
        },
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        // A file that cannot be removed still has a name that says what it is.
        let _ = fs::remove_file(&self.next);
        if !self.keep || self.locked.metadata().is_ok_and(|found| found.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use rustix::fs::{OFlags, fcntl_getfl};

    use super::*;

    #[test]
    fn each_version_is_locked_through_a_descriptor_that_nfs_would_accept() {
        let dir = tempfile::tempdir().unwrap();
        let target = dir.path().join("out.nc");
        let mut partial = Partial::claim(&target, &[]).unwrap();
        for _ in 0..2 {
            assert!(
                fcntl_getfl(&partial.locked)
                    .unwrap()
                    .contains(OFlags::WRONLY)
            );
            let refusal = Partial::check(&target, &[]).unwrap_err().to_string();
            assert_eq!(refusal, "another process is writing this file");
            fs::write(&partial.next, "").unwrap();
            partial.advance().unwrap();
        }
    }

    #[test]
    fn a_lock_that_fails_for_another_reason_is_not_taken_for_free() {
        let path_only = rustix::fs::open("/", OFlags::PATH, rustix::fs::Mode::empty());
        assert!(is_busy(&path_only.unwrap().into()).is_err());
    }
}
