//! The names of a user's runs, and the lock under which runs are created, joined and removed.

use std::{
    ffi::OsStr,
    fmt::Display,
    fs::{self, File, OpenOptions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use shm_layout::Preamble;

use super::lock::{Lock, is_locked};
use crate::error::{Error, ErrorKind, Result};

/// Where `shm_open` keeps its names.
pub(super) const SHM: &str = "/dev/shm";
/// The lock is held for moments, so this much waiting means that its holder does not run.
const PATIENCE: Duration = Duration::from_secs(60);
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
        let path = Path::new(SHM).join(prefix() + "lock");
        let lock = Lock::new(|| open_private(&path, Open::Either))?;
        let failed =
            |cause: &dyn Display| Error::io(format_args!("lock {}", path.display()), cause);
        let began = Instant::now();
        while !lock.try_acquire(0).map_err(|cause| failed(&cause))? {
            if began.elapsed() > PATIENCE {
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
        if is_locked(&segment, None).map_err(failed)? {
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
        }
        fs::remove_file(&path).map_err(failed)
    }

    /// Removes every run that no process belongs to, and returns their names.
    pub fn reclaim(&self) -> Result<Vec<String>> {
        let mut runs = names()?;
        // An entry that is refused is not ours to remove, and is no reason to stop.
        runs.retain(|run| self.is_live(run) == Ok(false));
        Ok(runs)
    }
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
