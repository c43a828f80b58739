//! The process group of a run's tasks, which cannot outlive the launcher.
//!
//! Its leader is a guard that reads a pipe from the launcher. When the pipe closes, however the
//! launcher ended, the guard kills the group: the tasks, and whatever they started.

use std::{
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitCode, Stdio},
    sync::Arc,
};

use couplet::{Error, Result};
use rustix::process::{
    Pid, Signal, getpgrp, getpid, kill_current_process_group, kill_process_group,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub struct ProcessGroup {
    /// It is not reaped before the end, so the group's id cannot pass to another process.
    guard: Child,
}

impl ProcessGroup {
    pub fn new() -> Result<Self> {
        let start = || -> io::Result<Self> {
            let mut command = Command::new(std::env::current_exe()?);
            command
                .arg("guard")
                .process_group(0)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped());
            let mut group = Self {
                guard: command.stderr(Stdio::null()).spawn()?,
            };
            // It writes a byte once the signals that stop the tasks cannot stop it.
            group
                .guard
                .stdout
                .take()
                .map_or(Ok(()), |mut ready| ready.read_exact(&mut [0]))?;
            Ok(group)
        };
        start().map_err(|cause| Error::io("start the run's guard process", cause))
    }

    pub fn id(&self) -> i32 {
        self.guard.id() as i32
    }

    pub fn signal(&self, signal: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.guard), signal);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.guard.wait();
    }
}

/// The guard's whole life.
pub fn guard() -> Result<ExitCode> {
    if getpgrp() != getpid() || std::io::IsTerminal::is_terminal(&io::stdin()) {
        return Err(Error::invalid("`guard` is for `couplet run` alone"));
    }
    let failed = |cause| Error::io("guard the run", cause);
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default()).map_err(failed)?;
    }
    io::stdout().write_all(b"\n").map_err(failed)?;
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    kill_current_process_group(Signal::KILL).map_err(|cause| failed(cause.into()))?;
    Ok(ExitCode::SUCCESS)
}
