//! The processes that the benchmark starts: waiting for them, and making sure that they end.

use std::{
    cell::Cell,
    fs::File,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use couplet::{Error, ErrorKind, Result};
use crossbeam::channel::Receiver;
use rustix::process::Signal;
use signal_hook::consts::SIGCHLD;

use crate::launcher::{self, ProcessGroup, excerpt};

/// The pause between two looks at something that gives no notice.
pub const PAUSE: Duration = Duration::from_millis(5);
/// The time that processes get to leave by themselves, and then again after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);

/// Ends every wait: at Ctrl-C, or when it has lasted too long.
pub struct Watch {
    signals: Receiver<i32>,
    stopped_by: Cell<Option<i32>>,
    pub timeout: Duration,
}

impl Watch {
    pub fn new(timeout: Duration) -> Result<Self> {
        Ok(Self {
            signals: launcher::listen()?.0,
            stopped_by: Cell::new(None),
            timeout,
        })
    }

    /// The signal that has asked the command to stop.
    pub fn stopped_by(&self) -> Option<i32> {
        let signal = self.signals.try_iter().find(|&signal| signal != SIGCHLD);
        self.stopped_by.set(self.stopped_by.get().or(signal));
        self.stopped_by.get()
    }

    /// Repeats `attempt`, which must pause briefly, until it has a result. `None` if it has none
    /// after the time-out and `extra`.
    pub fn until<T>(
        &self,
        extra: Duration,
        mut attempt: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut waited = Duration::ZERO;
        while waited < self.timeout + extra {
            if self.stopped_by().is_some() {
                return Err(Error::new(ErrorKind::Stopped, "the benchmark was stopped"));
            }
            let start = Instant::now();
            if let Some(result) = attempt()? {
                return Ok(Some(result));
            }
            // Time during which the command was suspended does not count.
            waited += start.elapsed().min(Duration::from_secs(1));
        }
        Ok(None)
    }
}

/// Processes with one log. They and all that they start end when this is dropped.
pub struct Processes {
    children: Vec<Child>,
    group: ProcessGroup,
    log: PathBuf,
}

impl Processes {
    /// Starts `copies` of a command.
    pub fn start(command: &mut Command, copies: usize, log: &Path) -> Result<Self> {
        let mut started = Self {
            children: Vec::new(),
            group: ProcessGroup::new()?,
            log: log.to_owned(),
        };
        let outputs = File::create(log).and_then(|out| Ok((out.try_clone()?, out)));
        let (out, err) =
            outputs.map_err(|cause| Error::io(format_args!("write {}", log.display()), cause))?;
        command.stdin(Stdio::null()).stdout(out).stderr(err);
        command.process_group(started.group.id());
        let program = command.get_program().to_owned();
        let refused = |cause: io::Error| Error::io(format_args!("start {program:?}"), cause);
        for _ in 0..copies {
            started.children.push(command.spawn().map_err(refused)?);
        }
        Ok(started)
    }

    /// How one of them has ended, if any has. A failure goes before a success.
    pub fn ending(&mut self) -> Option<ExitStatus> {
        let endings = (self.children.iter_mut()).filter_map(|child| child.try_wait().ok()?);
        endings.min_by_key(ExitStatus::success)
    }

    /// Waits for a single process to end. `None` at the time-out.
    pub fn finish(&mut self, watch: &Watch) -> Result<Option<ExitStatus>> {
        watch.until(Duration::ZERO, || {
            std::thread::sleep(PAUSE);
            Ok(self.ending())
        })
    }

    /// Gives them a moment to leave by themselves.
    pub fn let_leave(&mut self) {
        let start = Instant::now();
        let is_running = |child: &mut Child| matches!(child.try_wait(), Ok(None));
        while self.children.iter_mut().any(is_running) && start.elapsed() < GRACE {
            std::thread::sleep(PAUSE);
        }
    }

    /// The end of what they have printed, as a quotation that follows a sentence.
    pub fn last_words(&self) -> String {
        let quoted = excerpt::of_log(&self.log);
        quoted.map_or(", and printed nothing.".to_owned(), |text| {
            format!(":\n{text}")
        })
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // A launcher gives its ranks groups of their own, so it gets the time to stop them.
        self.group.signal(Signal::TERM);
        self.let_leave();
        for child in &mut self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
