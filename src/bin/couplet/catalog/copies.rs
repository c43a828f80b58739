//! Which data set a file is, and which copies of a data set are still whole.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
    time::UNIX_EPOCH,
};

use couplet::{Error, ErrorKind, Result};
use numerics::paths;
use serde::Serialize;

use super::store::Catalog;

/// A file as it was at one moment.
#[derive(Clone)]
pub struct Sighting {
    /// Absolute, without symbolic links.
    pub path: String,
    pub bytes: i64,
    /// Any change to the file changes this, since no program can set the time of a change.
    stamp: String,
    /// On a file system that counts whole seconds, that holds only once the second is over.
    settled: bool,
}

impl Sighting {
    pub fn of(path: &Path) -> Result<Self> {
        Self::attempt(path).map_err(|cause| unreadable(path.display(), cause))
    }

    fn attempt(path: &Path) -> io::Result<Self> {
        let path = fs::canonicalize(path)?.into_os_string().into_string();
        let path = path.map_err(|_| io::Error::other("its path is not UTF-8"))?;
        let it = fs::metadata(&path)?;
        if !it.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let (bytes, inode) = (it.len() as i64, it.ino());
        let times = [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        Ok(Self {
            path,
            bytes,
            stamp: format!("{bytes} {inode} {times:?}"),
            settled: it.ctime_nsec() != 0 || it.ctime() + 1 < now,
        })
    }

    /// What tells later that the file is still the same.
    pub fn stamp(&self) -> Option<&str> {
        self.settled.then_some(&self.stamp)
    }

    /// Refuses a file that is no longer as it was seen.
    pub fn confirm(&self) -> Result<()> {
        match Self::of(self.path.as_ref())?.stamp == self.stamp {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "{} changed while it was in use",
                self.path
            ))),
        }
    }

    /// Reads all of the file.
    pub fn checksum(&self) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        let read = File::open(&self.path).and_then(|file| hasher.update_reader(file).map(drop));
        read.map_err(|cause| unreadable(&self.path, cause))?;
        self.confirm().map(|()| hasher.finalize().to_string())
    }
}

pub fn unreadable(path: impl std::fmt::Display, cause: io::Error) -> Error {
    Error::io(format_args!("read {path}"), cause)
}

/// Enough of a checksum to tell data sets apart.
pub fn short(checksum: &str) -> &str {
    checksum.get(..12).unwrap_or(checksum)
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CopyState {
    Intact,
    Changed,
    Missing,
    Unreadable,
}

#[derive(Clone, Serialize)]
pub struct Replica {
    pub path: String,
    /// Where it was seen. It serves wherever its path leads to the same bytes.
    pub host: String,
    pub user: String,
    pub state: CopyState,
    /// The failure of the file system that leaves its state unknown.
    #[serde(skip)]
    fault: Option<Error>,
}

impl std::fmt::Display for Replica {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let remark = match self.state {
            CopyState::Intact => "",
            CopyState::Changed => " (changed)",
            CopyState::Missing => " (missing)",
            CopyState::Unreadable => " (unreadable)",
        };
        write!(f, "{}{remark}", self.path)
    }
}

#[derive(Clone, Serialize)]
pub struct DatasetEntry {
    #[serde(skip)]
    pub id: i64,
    pub checksum: String,
    pub bytes: i64,
    /// The first known comes first.
    pub copies: Vec<Replica>,
}

impl DatasetEntry {
    /// Fails if the file system did, since a copy that counts as unreadable may then be intact.
    pub fn check_all_were_read(&self) -> Result<()> {
        self.copies
            .iter()
            .find_map(|copy| copy.fault.clone())
            .map_or(Ok(()), Err)
    }

    pub fn intact(&self) -> impl Iterator<Item = &str> {
        let intact = (self.copies.iter()).filter(|copy| copy.state == CopyState::Intact);
        intact.map(|copy| copy.path.as_str())
    }
}

impl Catalog {
    /// The checksum of a file that has not been touched since the catalog read it.
    pub fn recall(&self, file: &Sighting) -> Result<Option<String>> {
        self.value(
            "SELECT checksum FROM copy JOIN dataset ON dataset.id = dataset
             WHERE path = ? AND stamp = ?",
            (&file.path, file.stamp()),
        )
    }

    pub fn id_of(&self, checksum: &str) -> Result<Option<i64>> {
        self.value("SELECT id FROM dataset WHERE checksum = ?", [checksum])
    }

    /// A data set, with the present state of each copy.
    pub fn dataset(&self, id: i64) -> Result<DatasetEntry> {
        let sql = "SELECT checksum, bytes FROM dataset WHERE id = ?";
        let found = self.rows(sql, [id], |row| <(String, i64)>::try_from(row))?;
        let (checksum, bytes) = found.into_iter().next().unwrap_or_default();
        let mut dataset = DatasetEntry {
            id,
            checksum,
            bytes,
            copies: Vec::new(),
        };
        // Hosts that share a file system know the same copy.
        let sql = "SELECT path, host, name, min(copy.id) AS rank FROM copy
                   JOIN resource ON resource.id = resource JOIN user ON user.id = user
                   WHERE dataset = ? GROUP BY path ORDER BY rank";
        for (path, host, user) in self.rows(sql, [id], |row| <(String, _, _)>::try_from(row))? {
            let state = self.state(&path, &dataset);
            dataset.copies.push(Replica {
                path,
                host,
                user,
                state: *state.as_ref().unwrap_or(&CopyState::Unreadable),
                fault: state.err(),
            });
        }
        Ok(dataset)
    }

    fn state(&self, path: &str, dataset: &DatasetEntry) -> Result<CopyState> {
        let opened =
            Sighting::attempt(path.as_ref()).and_then(|file| File::open(path).map(|_| file));
        let file = match paths::if_present(opened) {
            Ok(None) => return Ok(CopyState::Missing),
            Ok(Some(file)) if file.bytes != dataset.bytes => return Ok(CopyState::Changed),
            Ok(Some(file)) => file,
            // It is closed to this user, or is no regular file.
            Err(cause)
                if matches!(
                    cause.raw_os_error(),
                    None | Some(libc::EACCES | libc::EPERM)
                ) =>
            {
                return Ok(CopyState::Unreadable);
            }
            Err(cause) => return Err(unreadable(path, cause)),
        };
        let recalled = self.recall(&file)?;
        let touched = recalled.is_none();
        match recalled.map_or_else(|| file.checksum(), Ok) {
            Err(fault) if fault.kind() == ErrorKind::Io => Err(fault),
            Err(_) => Ok(CopyState::Changed),
            Ok(checksum) if checksum != dataset.checksum => Ok(CopyState::Changed),
            Ok(_) if touched => {
                // This only spares the next reading, and the catalog may be read-only.
                let sql = "UPDATE copy SET stamp = ? WHERE path = ? AND dataset = ?";
                let _ = self.write(|db| db.execute(sql, (file.stamp(), path, dataset.id)));
                Ok(CopyState::Intact)
            }
            Ok(_) => Ok(CopyState::Intact),
        }
    }
}
