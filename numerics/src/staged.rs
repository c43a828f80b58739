//! The one way to write a file: under another name until it is whole and on the disk.
//!
//! Whatever fails and whenever, the name has either the former content or the new.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::paths;

/// What the name of an unfinished file or folder ends with.
pub const SUFFIX: &str = ".partial";

/// Where the output `path` lies until it is finished.
pub fn partial_path(path: &Path) -> PathBuf {
    paths::suffixed(path, SUFFIX)
}

/// Makes `bytes` the content of `target`.
pub fn write(target: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    write_with(target, |file| file.write_all(bytes.as_ref()))
}

/// Makes what `fill` writes the content of `target`. Two processes must not do so at once.
pub fn write_with(target: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let staged = partial_path(target);
    let outcome = File::create(&staged).and_then(|mut file| {
        keep_mode(&staged, target)?;
        fill(&mut file)?;
        file.sync_all()?;
        rename(&staged, target)
    });
    if outcome.is_err() {
        // A file that cannot be removed still has a name that says what it is.
        let _ = fs::remove_file(&staged);
    }
    outcome
}

/// Gives the finished file or folder `staged` the name `target`, and the mode of what had that name.
/// The files within a folder must be on the disk already.
pub fn publish(staged: &Path, target: &Path) -> io::Result<()> {
    sync(staged)?;
    keep_mode(staged, target)?;
    rename(staged, target)
}

/// Waits until a file, or the list of a folder's names, is on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    // Some file systems cannot sync a folder, and one may be writable but not readable.
    const CANNOT: [i32; 4] = [libc::EINVAL, libc::ENOSYS, libc::EOPNOTSUPP, libc::EACCES];
    let cannot = |error: &io::Error| error.raw_os_error().is_some_and(|it| CANNOT.contains(&it));
    match File::open(path).and_then(|file| file.sync_all()) {
        Err(error) if cannot(&error) && fs::metadata(path)?.is_dir() => Ok(()),
        outcome => outcome,
    }
}

/// Gives `staged` the permissions of `target`, if there is one.
pub fn keep_mode(staged: &Path, target: &Path) -> io::Result<()> {
    match paths::metadata(target)? {
        Some(former) if former.permissions() != fs::metadata(staged)?.permissions() => {
            fs::set_permissions(staged, former.permissions())
        }
        _ => Ok(()),
    }
}

/// Renames, and waits until the new name is on the disk.
#[expect(clippy::disallowed_methods, reason = "this is its one use")]
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync(&to.with_file_name("."))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_file_that_is_replaced_keeps_its_mode() {
        let dir = tempfile::tempdir().unwrap();
        let target = dir.path().join("out");
        write(&target, "first").unwrap();
        fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
        write(&target, "second").unwrap();
        assert_eq!(fs::read_to_string(&target).unwrap(), "second");
        assert_eq!(
            fs::metadata(&target).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }

    #[test]
    fn a_write_that_fails_leaves_the_former_file_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let target = dir.path().join("out");
        write(&target, "first").unwrap();
        let failure = write_with(&target, |file| {
            file.write_all(b"sec")?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_eq!(failure.unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(fs::read_to_string(&target).unwrap(), "first");
        assert_eq!(paths::list(dir.path()).unwrap(), [target]);
    }
}
