//! The one way to write a file: under another name until it is whole and on the disk.
//!
//! Whatever fails and whenever, the name has either the former content or the new.

mod partial;

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, Write},
    os::{
        fd::IntoRawFd,
        unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown},
    },
    path::{Path, PathBuf},
};

use crate::paths::{self, if_present};
pub use partial::Partial;

const OWNER_ONLY: u32 = 0o600;

/// What the name of an unfinished file or folder ends with.
pub const SUFFIX: &str = ".partial";

/// Where the output `path` lies until it is finished.
pub fn partial_path(path: &Path) -> PathBuf {
    paths::suffixed(path, SUFFIX)
}

/// The file that writing to `path` means: the one that it is a link to, if it is a link. That file
/// need not exist. A link in /proc stands for an open file, and is not followed.
pub fn destination(path: &Path) -> io::Result<PathBuf> {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if !if_present(path.symlink_metadata())?.is_some_and(|found| found.is_symlink()) {
            return Ok(path);
        }
        let folder = path.with_file_name(".").canonicalize()?;
        if folder.starts_with("/proc") {
            return Ok(folder.join(path.file_name().unwrap_or_default()));
        }
        path = folder.join(path.read_link()?);
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

/// Makes `bytes` the content of `target`.
pub fn write(target: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    write_with(target, |file| file.write_all(bytes.as_ref()))
}

/// Makes what `fill` writes the content of `target`. Two processes must not do so at once.
///
/// A link stays, and its [`destination`] is replaced. A pipe, a device or /dev/stdout cannot be
/// replaced, and gets the content as it comes.
pub fn write_with(target: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let target = destination(target)?;
    if target.starts_with("/proc") || paths::metadata(&target)?.is_some_and(|it| !it.is_file()) {
        let mut stream = File::options().append(true).open(target)?;
        return fill(&mut stream).and_then(|()| close(stream));
    }
    let staged = partial_path(&target);
    let outcome = create(&staged, &target).and_then(|mut file| {
        fill(&mut file)?;
        file.sync_all()?;
        keep_mode(&staged, &target)?;
        rename(&staged, &target)
    });
    if outcome.is_err() {
        // A file that cannot be removed still has a name that says what it is.
        let _ = fs::remove_file(&staged);
    }
    outcome
}

/// Makes `staged` an empty file to write and read, which nobody else can read who cannot read `target`.
pub fn create(staged: &Path, target: &Path) -> io::Result<File> {
    let former = paths::metadata(target)?;
    // Whoever has an older file of this name open would see what is written.
    if_present(fs::remove_file(staged))?;
    let file = (File::options().read(true).write(true).create_new(true))
        .mode(former.as_ref().map_or(0o666, |_| OWNER_ONLY))
        .open(staged)?;
    if let Some(former) = former {
        set_access(staged, &former, former.mode() | OWNER_ONLY)?;
    }
    Ok(file)
}

/// Closes a file that is not synced. That is when a network's file system reports failed writes.
#[expect(unsafe_code, reason = "std drops this error")]
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is owned, and nothing uses it again.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Gives the finished file or folder `staged` the name `target`, and the mode of what had that name.
/// The files within a folder must be on the disk already. A link is replaced; see [`destination`].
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

/// Gives `staged` the permissions and the group of `target`, if there is one.
pub fn keep_mode(staged: &Path, target: &Path) -> io::Result<()> {
    paths::metadata(target)?.map_or(Ok(()), |former| set_access(staged, &former, former.mode()))
}

/// Gives a file this `mode` and the group of the `former` one, as far as its file system has those.
fn set_access(path: &Path, former: &Metadata, mut mode: u32) -> io::Result<()> {
    const REFUSALS: [i32; 5] = {
        use libc::*;
        [EPERM, EACCES, EINVAL, ENOSYS, EOPNOTSUPP]
    };
    let is_granted = |outcome: io::Result<()>| match outcome {
        Err(error)
            if error
                .raw_os_error()
                .is_some_and(|it| REFUSALS.contains(&it)) =>
        {
            Ok(false)
        }
        outcome => outcome.map(|()| true),
    };
    let present = fs::metadata(path)?;
    if present.gid() != former.gid() && !is_granted(chown(path, None, Some(former.gid())))? {
        // Another group may do only what everybody could.
        mode &= !0o070 | (mode & 0o007) << 3;
    }
    if present.mode() != mode {
        is_granted(fs::set_permissions(
            path,
            Permissions::from_mode(mode & 0o7777),
        ))?;
    }
    Ok(())
}

/// The first of `NAME.kept-1`, `NAME.kept-2` and so on that is free.
pub fn next_kept_path(path: &Path) -> io::Result<PathBuf> {
    let mut count = 1;
    loop {
        let kept = paths::suffixed(path, &format!(".kept-{count}"));
        if if_present(kept.symlink_metadata())?.is_none() {
            return Ok(kept);
        }
        count += 1;
    }
}

/// Moves a file out of the way, to its [`next_kept_path`].
pub fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let kept = next_kept_path(path)?;
    rename(path, &kept).map(|()| kept)
}

/// Renames, and waits until the new name is on the disk.
#[expect(clippy::disallowed_methods, reason = "this is its one use")]
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync(&to.with_file_name("."))
}

#[cfg(test)]
mod tests {
    use std::os::{fd::AsRawFd, unix::fs::symlink};

    use super::*;

    #[test]
    fn a_link_stays_and_leads_to_the_new_content() {
        let dir = tempfile::tempdir().unwrap();
        let link = dir.path().join("link");
        fs::create_dir(dir.path().join("far")).unwrap();
        symlink("far/out", &link).unwrap();
        for content in ["first", "second"] {
            write(&link, content).unwrap();
            assert_eq!(
                fs::read_to_string(dir.path().join("far/out")).unwrap(),
                content
            );
        }
        assert_eq!(link.read_link().unwrap(), Path::new("far/out"));
    }

    #[test]
    fn an_open_file_is_written_on_as_a_shell_would() {
        let dir = tempfile::tempdir().unwrap();
        let log = dir.path().join("log");
        let mut open = File::create(&log).unwrap();
        open.write_all(b"before, ").unwrap();
        write(format!("/dev/fd/{}", open.as_raw_fd()).as_ref(), "after").unwrap();
        assert_eq!(fs::read_to_string(&log).unwrap(), "before, after");
    }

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
