//! The host: its description and its free memory.

use std::{fs, path::PathBuf};

use couplet::{Error, ErrorKind, Result};
use serde::Serialize;

use super::cases::size;
use crate::launcher::placement::{Cpu, count_distinct, usable};

pub const SHM: &str = "/dev/shm";

/// The counts are of what the command may use. Under a cgroup's quota only `processors` is known.
#[derive(Serialize)]
pub struct Machine {
    pub host: String,
    pub model: String,
    pub processors: usize,
    pub cores: usize,
    pub caches: usize,
    pub numa_nodes: usize,
    pub sockets: usize,
    pub is_virtual: bool,
    pub memory_bytes: u64,
    pub kernel: String,
    pub private_huge_pages: String,
    pub shared_huge_pages: String,
    pub load_at_start: String,
    #[serde(skip)]
    pub cpus: Vec<Cpu>,
}

/// A file of the kernel's, or nothing if this kernel has none.
fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// What follows the colon on the first line that starts with `key`.
fn entry(file: &str, key: &str) -> Option<String> {
    let text = read(file);
    let line = text.lines().find(|line| line.starts_with(key))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

fn memory(key: &str) -> Option<u64> {
    let kibibytes: u64 = entry("/proc/meminfo", key)?
        .strip_suffix(" kB")?
        .parse()
        .ok()?;
    Some(kibibytes << 10)
}

impl Machine {
    pub fn describe() -> Self {
        let cpus = usable();
        let huge_pages = |name: &str| {
            let choices = read(&format!("/sys/kernel/mm/transparent_hugepage/{name}"));
            choices
                .split(['[', ']'])
                .nth(1)
                .unwrap_or("not offered")
                .to_owned()
        };
        let flags = entry("/proc/cpuinfo", "flags").unwrap_or_default();
        Self {
            host: whoami::hostname().unwrap_or_default(),
            model: entry("/proc/cpuinfo", "model name")
                .unwrap_or(std::env::consts::ARCH.to_owned()),
            processors: std::thread::available_parallelism().map_or(1, usize::from),
            cores: count_distinct(&cpus, |cpu| cpu.core),
            caches: count_distinct(&cpus, |cpu| cpu.cache),
            numa_nodes: count_distinct(&cpus, |cpu| cpu.node),
            sockets: count_distinct(&cpus, |cpu| cpu.socket),
            is_virtual: flags.split(' ').any(|flag| flag == "hypervisor"),
            memory_bytes: memory("MemTotal").unwrap_or(0),
            kernel: read("/proc/sys/kernel/osrelease").trim().to_owned(),
            private_huge_pages: huge_pages("enabled"),
            shared_huge_pages: huge_pages("shmem_enabled"),
            load_at_start: read("/proc/loadavg")
                .split(' ')
                .next()
                .unwrap_or_default()
                .to_owned(),
            cpus,
        }
    }

    /// How many tasks can have a core each.
    pub fn room_for_tasks(&self) -> usize {
        if self.cpus.is_empty() {
            self.processors
        } else {
            self.cores
        }
    }

    /// The processors, in one line.
    pub fn summary(&self) -> String {
        let some = |count: usize, what: &str| {
            format!("{count} {what}{}", if count == 1 { "" } else { "s" })
        };
        let parts = match self.cpus.is_empty() {
            true => vec![format!("a quota of {}", some(self.processors, "processor"))],
            false => vec![
                some(self.cores, "core"),
                some(self.processors, "hardware thread"),
                some(self.caches, "last-level cache"),
                some(self.numa_nodes, "NUMA node"),
                some(self.sockets, "socket"),
            ],
        };
        let nature = if self.is_virtual { ", virtual" } else { "" };
        format!("{}{nature}: {}", self.model, parts.join(", "))
    }
}

/// Refuses a case that takes `bytes` of memory, of which `shared` are in files, unless a quarter of
/// what is free would stay so.
pub fn check_room(bytes: u64, shared: u64) -> Result<()> {
    let fits = |needed: u64, free: Option<u64>, place: &str| match free {
        Some(free) if needed > free / 4 * 3 => {
            let message = format!(
                "it needs about {} of {place}, and {} are free",
                size(needed),
                size(free)
            );
            Err(Error::new(ErrorKind::Memory, message))
        }
        _ => Ok(()),
    };
    fits(bytes, memory("MemAvailable"), "memory")?;
    // MPI's files are always in the first.
    let chosen = std::env::var_os("COUPLET_SHM_DIR").map(PathBuf::from);
    for dir in [PathBuf::from(SHM)].into_iter().chain(chosen) {
        let free = rustix::fs::statvfs(&dir)
            .ok()
            .map(|it| it.f_bavail * it.f_frsize);
        fits(shared, free, &dir.display().to_string())?;
    }
    numerics::memory::check_limit(bytes as usize, "this case")
}
