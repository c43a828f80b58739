//! The names of a user's runs, and the lock under which runs are created, joined and removed.

use std::{
    ffi::OsStr,
    fmt::Display,
    fs::{self, File, OpenOptions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rustix::fs::{FlockOperation, flock};
use shm_layout::Preamble;

use super::{
    lock::{Lock, has_members},
    mapping::occupy_standard_descriptors,
};
use crate::error::{Error, ErrorKind, Result};

/// Where `shm_open` keeps its names.
pub(super) const SHM: &str = "/dev/shm";
/// The lock is held for moments, so this much waiting means that its holder does not run.
const PATIENCE: Duration = Duration::from_secs(60);
/// The same for a process on its way out, which must not be held up. The next run cleans up for it.
const PATIENCE_TO_LEAVE: Duration = Duration::from_secs(3);
/// Ends the name of the folder that a run has to itself in `COUPLET_SHM_DIR`.
const OWN_FOLDER: &str = ".d";
/// The shortest and the longest pause between tries.
const PAUSES: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(100)];

fn uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

fn prefix() -> String {
    format!("couplet.{}.", uid())
}

/// The name of a run's registration segment within [`SHM`].
pub(super) fn segment_name(run: &str) -> String {
    format!("{}{run}.run", prefix())
}

pub(super) fn segment_path(run: &str) -> PathBuf {
    Path::new(SHM).join(segment_name(run))
}

pub(super) fn data_path(dir: &Path, run: &str) -> PathBuf {
    dir.join(format!("{}{run}.data", prefix()))
}

pub(super) enum Open {
    Existing,
    New,
    Either,
}

/// Opens a plain file that only this user can reach.
pub(super) fn open_private(path: &Path, how: Open) -> Result<File> {
    let refused = |why: &str| {
        let message = format!("{} {why}, so Couplet will not use it", path.display());
        Error::new(ErrorKind::Registration, message)
    };
    let vet = |found: fs::Metadata| match () {
        () if found.is_symlink() => Err(refused("is a symbolic link")),
        () if !found.is_file() => Err(refused("is not a plain file")),
        () if found.uid() != uid() => Err(refused("belongs to another user")),
        () if found.mode() & 0o077 != 0 => Err(refused("is open to other users")),
        () => Ok(()),
    };
    let failed = |cause| Error::io(format_args!("open {}", path.display()), cause);
    occupy_standard_descriptors();
    let opened = OpenOptions::new()
        .read(true)
        .write(true)
        .create(matches!(how, Open::Either))
        .create_new(matches!(how, Open::New))
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW)
        .open(path);
    match opened {
        Ok(file) => vet(file.metadata().map_err(failed)?).map(|()| file),
        Err(cause) => {
            fs::symlink_metadata(path).map_or(Ok(()), vet)?;
            Err(failed(cause))
        }
    }
}

/// This user's runs, locked against this user's other processes.
pub(crate) struct Directory {
    _lock: Lock,
}

impl Directory {
    /// Waits for the lock. Its file is never deleted, or two processes could lock different ones.
    pub fn lock() -> Result<Self> {
        Self::lock_within(PATIENCE)
    }

    pub fn lock_to_leave() -> Result<Self> {
        Self::lock_within(PATIENCE_TO_LEAVE)
    }

    fn lock_within(patience: Duration) -> Result<Self> {
        let path = Path::new(SHM).join(prefix() + "lock");
        let lock = Lock::new(|| open_private(&path, Open::Either))?;
        let failed =
            |cause: &dyn Display| Error::io(format_args!("lock {}", path.display()), cause);
        let began = Instant::now();
        while !lock.try_acquire(0).map_err(|cause| failed(&cause))? {
            if began.elapsed() > patience {
                return Err(failed(
                    &"another of your processes holds it, and may be stopped",
                ));
            }
            std::thread::sleep((began.elapsed() / 4).clamp(PAUSES[0], PAUSES[1]));
        }
        Ok(Self { _lock: lock })
    }

    /// Whether a process still belongs to the run. If none does, removes what is left of it.
    pub fn is_live(&self, run: &str) -> Result<bool> {
        let path = segment_path(run);
        if fs::symlink_metadata(&path).is_err() {
            return Ok(false);
        }
        let segment = open_private(&path, Open::Existing)?;
        let failed = |cause| Error::io(format_args!("reclaim {}", path.display()), cause);
        if has_members(&segment).map_err(failed)? {
            return Ok(true);
        }
        self.remove(run).map(|()| false)
    }

    /// Takes a run's files away. Processes that have them open keep their memory.
    pub fn remove(&self, run: &str) -> Result<()> {
        let path = segment_path(run);
        let failed = |cause| Error::io(format_args!("reclaim {}", path.display()), cause);
        // The data file goes first, because only the segment knows where it is.
        if let Some(dir) = data_dir(&open_private(&path, Open::Existing)?) {
            match fs::remove_file(data_path(&dir, run)) {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(failed(cause)),
                _ => {}
            }
            if is_own_folder(&dir) {
                let _ = fs::remove_dir(dir);
            }
        }
        fs::remove_file(&path).map_err(failed)
    }

    /// Removes every run that no process belongs to, and returns their names. In `shm_dir` that
    /// includes the data files of runs whose segments went with another `/dev/shm`.
    pub fn reclaim(&self, shm_dir: Option<&Path>) -> Result<Vec<String>> {
        let mut runs = names()?;
        // An entry that is refused is not ours to remove, and is no reason to stop.
        runs.retain(|run| self.is_live(run) == Ok(false));
        runs.extend(shm_dir.into_iter().flat_map(remove_unused_data));
        Ok(runs)
    }
}

/// Creates a run's data file, and returns its folder too. In `shm_dir` that is a new one, since jobs
/// that each have a private `/dev/shm` may use the same run name.
pub(super) fn create_data_file(shm_dir: Option<&Path>, run: &str) -> Result<(PathBuf, File)> {
    let Some(shm_dir) = shm_dir else {
        let path = data_path(SHM.as_ref(), run);
        // Its segment may have been removed by hand.
        let _ = fs::remove_file(&path);
        return Ok((SHM.into(), open_private(&path, Open::New)?));
    };
    let failed = |cause| Error::io(format_args!("keep rings in {}", shm_dir.display()), cause);
    let parent = shm_dir.canonicalize().map_err(failed)?;
    loop {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let unique = format!("{}-{}", std::process::id(), now.as_nanos());
        let dir = parent.join(prefix() + &unique + OWN_FOLDER);
        (fs::DirBuilder::new().mode(0o700).create(&dir)).map_err(failed)?;
        let path = data_path(&dir, run);
        let created = open_private(&path, Open::New).inspect(mark_in_use);
        // Until it was marked, another job may have taken it for a leftover.
        if dir.exists() && (created.is_err() || path.exists()) {
            return created.map(|file| (dir, file));
        }
    }
}

/// Keeps other jobs from removing a data file while it is open or mapped. Where the file system has no
/// locks, they remove nothing.
pub(super) fn mark_in_use(data: &File) {
    let _ = rustix::io::retry_on_intr(|| flock(data, FlockOperation::LockShared));
}

fn is_own_folder(dir: &Path) -> bool {
    let name = dir.file_name().and_then(OsStr::to_str).unwrap_or_default();
    name.starts_with(&prefix()) && name.ends_with(OWN_FOLDER)
}

/// Removes this user's data files in `shm_dir` that nobody has open, and returns their runs' names.
fn remove_unused_data(shm_dir: &Path) -> Vec<String> {
    let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
    let is_ours = |entry: &fs::DirEntry| {
        is_own_folder(&entry.path())
            && entry
                .metadata()
                .is_ok_and(|it| it.is_dir() && it.uid() == uid())
    };
    let remove = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let run = name.strip_prefix(&prefix())?.strip_suffix(".data")?;
        let file = open_private(&entry.path(), Open::Existing).ok()?;
        file.try_lock().ok()?;
        fs::remove_file(entry.path()).ok().map(|()| run.to_owned())
    };
    let mut runs = Vec::new();
    for folder in entries(shm_dir).filter(is_ours) {
        runs.extend(entries(&folder.path()).filter_map(remove));
        let _ = fs::remove_dir(folder.path());
    }
    runs
}

/// The names of this user's runs, live or not, in order.
pub(super) fn names() -> Result<Vec<String>> {
    let entries = fs::read_dir(SHM).map_err(|cause| Error::io("list /dev/shm", cause))?;
    let prefix = prefix();
    let mut runs: Vec<String> = entries
        .filter_map(|entry| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            Some(name.strip_prefix(&prefix)?.strip_suffix(".run")?.to_owned())
        })
        .collect();
    runs.sort();
    Ok(runs)
}

/// The folder of a run's data file, read from a segment of any layout version.
pub(super) fn data_dir(segment: &File) -> Option<PathBuf> {
    let mut preamble = [0; size_of::<Preamble>()];
    segment.read_exact_at(&mut preamble, 0).ok()?;
    let (len, bytes) = preamble[std::mem::offset_of!(Preamble, data_dir)..].split_first_chunk()?;
    let dir = Path::new(OsStr::from_bytes(
        bytes.get(..u32::from_ne_bytes(*len) as usize)?,
    ));
    dir.is_absolute().then(|| dir.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_that_share_a_folder_and_a_run_name_remove_only_what_nobody_uses() {
        let shared = tempfile::tempdir().unwrap();
        let [(killed, first), (live, _second)] =
            [(); 2].map(|()| create_data_file(Some(shared.path()), "x").unwrap());
        assert!(remove_unused_data(shared.path()).is_empty());
        // Not by closing it: a child that another test has just spawned may still share it.
        first.unlock().unwrap();
        assert_eq!(remove_unused_data(shared.path()), ["x"]);
        assert!(!killed.exists() && data_path(&live, "x").exists());
    }
}
