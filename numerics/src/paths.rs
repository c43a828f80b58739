//! Paths that users give: telling whether two are the same, and whether a folder can be written.

use std::{
    io,
    path::{Component, Path, PathBuf},
};

use rustix::fs::{Access, access};

/// The one spelling of a path, which need not exist: absolute, and without `.`, `..` or links.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

/// Fails unless files can be made in `dir`, once that is created. It changes nothing.
pub fn check_writable(dir: &Path) -> io::Result<()> {
    let dir = resolve(dir)?;
    // A link that leads nowhere is in the way too.
    let nearest = dir.ancestors().find(|dir| dir.symlink_metadata().is_ok());
    let inside = nearest.unwrap_or(&dir).join(".");
    Ok(access(inside, Access::WRITE_OK | Access::EXEC_OK)?)
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn every_spelling_of_a_path_resolves_alike_whether_or_not_it_exists() {
        let temporary = tempfile::tempdir().unwrap();
        let dir = temporary.path().canonicalize().unwrap();
        fs::create_dir_all(dir.join("a/b")).unwrap();
        symlink(dir.join("a/b"), dir.join("link")).unwrap();
        for spelling in ["a/./new/", "a/b/../new", "link/../new", "x/../link/../new"] {
            assert_eq!(resolve(&dir.join(spelling)).unwrap(), dir.join("a/new"));
        }
    }

    #[test]
    fn a_folder_is_writable_if_it_can_be_made() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("file"), "").unwrap();
        symlink("nowhere", dir.path().join("link")).unwrap();
        let writable = |path| check_writable(&dir.path().join(path)).is_ok();
        assert_eq!(
            ["", "new/newer", "file", "file/new", "link"].map(writable),
            [true, true, false, false, false]
        );
        assert!(!dir.path().join("new").exists());
    }
}
