//! The limits on memory that Slurm, systemd and containers set through cgroups.
//!
//! An allocation past such a limit succeeds, and the process is killed when it writes the pages. So
//! the room has to be asked for beforehand. A file that cannot be read refuses nothing.

use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::{error::Result, show};

/// The files are read again once so many bytes have been asked for, and so many must be free then.
const STRIDE: u64 = 8 << 20;
/// Version 1 writes "no limit" as a number above this.
const UNLIMITED: u64 = 1 << 62;

/// What one version of cgroups calls things.
struct Version {
    file_system: &'static str,
    /// In `/proc/self/cgroup`, where version 2 names none.
    controller: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The entries of `memory.stat` that the kernel frees before it kills. Shared memory is in none.
    reclaimable: &'static [&'static str],
    swap_limit: &'static str,
    swap_usage: &'static str,
    /// Whether those two figures include the memory.
    swap_includes_memory: bool,
}

const VERSIONS: [Version; 2] = [
    Version {
        file_system: "cgroup",
        controller: "memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        reclaimable: &["total_active_file", "total_inactive_file"],
        swap_limit: "memory.memsw.limit_in_bytes",
        swap_usage: "memory.memsw.usage_in_bytes",
        swap_includes_memory: true,
    },
    Version {
        file_system: "cgroup2",
        controller: "",
        limit: "memory.max",
        usage: "memory.current",
        reclaimable: &["active_file", "inactive_file", "slab_reclaimable"],
        swap_limit: "memory.swap.max",
        swap_usage: "memory.swap.current",
        swap_includes_memory: false,
    },
];

impl Version {
    /// The folders of the process's cgroup and of all above it that are mounted.
    fn folders(&self, root: &Path, memberships: &str, mounts: &str) -> Option<Vec<PathBuf>> {
        let names_it = |list: &str| list.split(',').any(|name| name == self.controller);
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            names_it(controllers).then_some(Path::new(path))
        })?;
        mounts.lines().find_map(|line| {
            let (mount, source) = line.split_once(" - ")?;
            let [mount, source] = [mount, source].map(|it| Vec::from_iter(it.split(' ')));
            let (&[_, _, _, top, place, ..], &[kind, _, options]) = (&mount[..], &source[..])
            else {
                return None;
            };
            let fits =
                kind == self.file_system && (self.controller.is_empty() || names_it(options));
            let below = own.strip_prefix(top).ok().filter(|_| fits)?;
            let place = root.join(place.trim_start_matches('/'));
            Some(below.ancestors().map(|it| place.join(it)).collect())
        })
    }
}

/// A cgroup that has a limit.
struct Cgroup {
    folder: PathBuf,
    version: &'static Version,
}

impl Cgroup {
    fn number(&self, file: &str) -> Option<u64> {
        let text = fs::read_to_string(self.folder.join(file)).ok()?;
        text.trim().parse().ok()
    }

    fn limit(&self) -> Option<u64> {
        self.number(self.version.limit).filter(|&it| it < UNLIMITED)
    }

    /// How much it may still swap out, if that is limited.
    fn swap_room(&self, memory_room: u64) -> Option<u64> {
        let limit = self.number(self.version.swap_limit)?;
        let room = limit.saturating_sub(self.number(self.version.swap_usage)?);
        Some(match self.version.swap_includes_memory {
            true => room.saturating_sub(memory_room),
            false => room,
        })
    }

    /// The bytes that are left, if they are fewer than `needed`. The host's `meminfo` tells of swap.
    fn room_below(&self, needed: u64, meminfo: &Path) -> Option<u64> {
        let (limit, usage) = (self.limit()?, self.number(self.version.usage)?);
        if limit.saturating_sub(usage) >= needed {
            return None;
        }
        let statistics = fs::read_to_string(self.folder.join("memory.stat")).ok()?;
        let reclaimable = (statistics.lines().filter_map(|line| line.split_once(' ')))
            .filter(|(name, _)| self.version.reclaimable.contains(name))
            .filter_map(|(_, bytes)| bytes.parse::<u64>().ok());
        let may_swap = self.swap_room(limit.saturating_sub(usage));
        let swap = free_swap(meminfo)
            .unwrap_or(0)
            .min(may_swap.unwrap_or(u64::MAX));
        let room = limit.saturating_sub(usage.saturating_sub(reclaimable.sum())) + swap;
        (room < needed).then_some(room)
    }
}

fn free_swap(meminfo: &Path) -> Option<u64> {
    let text = fs::read_to_string(meminfo).ok()?;
    let kibibytes = text.split_once("SwapFree:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// The cgroups that limit a process's memory.
pub(super) struct Limits {
    cgroups: Vec<Cgroup>,
    meminfo: PathBuf,
    /// The bytes that were asked for since the files last showed room.
    unchecked: AtomicU64,
}

impl Limits {
    /// From the `proc` and `sys` below `root`.
    pub fn find(root: &Path) -> Self {
        let [memberships, mounts] = ["proc/self/cgroup", "proc/self/mountinfo"].map(|file| {
            String::from_utf8_lossy(&fs::read(root.join(file)).unwrap_or_default()).into_owned()
        });
        let cgroups = VERSIONS.iter().flat_map(|version| {
            let folders = version.folders(root, &memberships, &mounts);
            (folders.into_iter().flatten()).map(move |folder| Cgroup { folder, version })
        });
        Self {
            cgroups: cgroups.filter(|it| it.limit().is_some()).collect(),
            meminfo: root.join("proc/meminfo"),
            unchecked: AtomicU64::new(0),
        }
    }

    /// Refuses `bytes` more for `what`, if they do not fit.
    pub fn check(&self, bytes: u64, what: impl Display) -> Result<()> {
        let counted = bytes.min(STRIDE);
        if self.cgroups.is_empty() || self.unchecked.fetch_add(counted, Relaxed) + counted < STRIDE
        {
            return Ok(());
        }
        for cgroup in &self.cgroups {
            if let Some(room) = cgroup.room_below(bytes.max(STRIDE), &self.meminfo) {
                let remedy = format!(
                    "Only {} is left of the limit in {}. Ask for more (in Slurm, with `--mem`), or \
                     use a coarser grid",
                    show::bytes(room),
                    cgroup.folder.join(cgroup.version.limit).display()
                );
                return Err(super::lacking(bytes, what, &remedy));
            }
        }
        self.unchecked.store(0, Relaxed);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// A root folder with these files, in which `{N}` stands for N MiB in bytes.
    fn system(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let pieces = text.split(['{', '}']).enumerate();
            let text = String::from_iter(pieces.map(|(place, piece)| match place % 2 {
                0 => piece.to_owned(),
                _ => (piece.parse::<u64>().unwrap() * MIB).to_string(),
            }));
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text + "\n").unwrap();
        }
        root
    }

    #[track_caller]
    fn assert_room(root: &Path, mebibytes: u64, limit: &str) {
        let limits = Limits::find(root);
        limits.check(mebibytes * MIB, "a ring").unwrap();
        let error = limits.check(mebibytes * MIB + 1, "a ring").unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), crate::ErrorKind::Memory);
        let left = format!("Only {} is left", show::bytes(mebibytes * MIB));
        for words in ["no memory for a ring", &left, limit] {
            assert!(message.contains(words), "{message}");
        }
    }

    fn slurm_job() -> tempfile::TempDir {
        system(&[
            ("proc/self/cgroup", "0::/job/step/task"),
            (
                "proc/self/mountinfo",
                "20 1 0:5 / /proc rw - proc proc rw\n\
                 30 1 0:9 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate",
            ),
            ("cg/job/step/task/memory.max", "max"),
            ("cg/job/step/task/memory.current", "{50}"),
            ("cg/job/step/memory.max", "{800}"),
            ("cg/job/step/memory.current", "{100}"),
            ("cg/job/step/memory.stat", "anon {100}"),
            ("cg/job/memory.max", "{1000}"),
            ("cg/job/memory.current", "{990}"),
            (
                "cg/job/memory.stat",
                "anon {390}\nfile {600}\nshmem {400}\ninactive_file {150}\nactive_file {50}",
            ),
        ])
    }

    #[test]
    fn the_tightest_of_nested_limits_holds_and_cached_files_are_room() {
        assert_room(slurm_job().path(), 210, "cg/job/memory.max");
    }

    #[test]
    fn swap_is_room_as_far_as_the_host_has_it_and_the_cgroup_may_use_it() {
        let root = slurm_job();
        let write = |name, text: &str| fs::write(root.path().join(name), text).unwrap();
        write("proc/meminfo", "SwapTotal: 204800 kB\nSwapFree:  102400 kB");
        assert_room(root.path(), 310, "cg/job/memory.max");
        write("cg/job/memory.swap.max", &(40 * MIB).to_string());
        write("cg/job/memory.swap.current", &(10 * MIB).to_string());
        assert_room(root.path(), 240, "cg/job/memory.max");
    }

    #[test]
    fn version_1_is_found_beside_version_2_and_where_only_a_branch_is_mounted() {
        let root = system(&[
            ("proc/self/cgroup", "5:cpu:/\n4:memory:/box/job/step\n0::/"),
            (
                "proc/self/mountinfo",
                "31 1 0:7 / /cg/cpu rw - cgroup cgroup rw,cpu\n\
                 32 1 0:8 /box /cg/memory rw - cgroup cgroup rw,memory\n\
                 33 1 0:9 / /cg/unified rw - cgroup2 cgroup2 rw",
            ),
            ("cg/memory/memory.limit_in_bytes", "9223372036854771712"),
            ("cg/memory/job/memory.limit_in_bytes", "{500}"),
            ("cg/memory/job/memory.usage_in_bytes", "{450}"),
            (
                "cg/memory/job/memory.stat",
                "inactive_file {1}\ntotal_cache {300}\ntotal_inactive_file {70}",
            ),
        ]);
        assert_eq!(Limits::find(root.path()).cgroups.len(), 1);
        assert_room(root.path(), 120, "job/memory.limit_in_bytes");
    }

    #[test]
    fn small_requests_are_checked_only_once_they_add_up() {
        let root = slurm_job();
        let limits = Limits::find(root.path());
        fs::write(root.path().join("cg/job/memory.stat"), "inactive_file 0").unwrap();
        fs::write(root.path().join("cg/job/memory.max"), "1000").unwrap();
        let granted = (0..100).take_while(|_| limits.check(MIB, "a slot").is_ok());
        assert_eq!(granted.count(), 7);
        assert!(limits.check(1, "a slot").is_err());
    }

    #[test]
    fn without_cgroups_nothing_is_refused() {
        let limits = Limits::find(system(&[]).path());
        limits.check(u64::MAX, "a ring").unwrap();
    }
}
