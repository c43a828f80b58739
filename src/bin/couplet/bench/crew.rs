//! The running tasks of one program, which sleep until they get an order.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    net::Shutdown,
    os::{
        fd::AsRawFd,
        unix::net::{UnixListener, UnixStream},
    },
    path::Path,
    process::Command,
    time::Duration,
};

use couplet::{Error, Result};
use rustix::fs::{MemfdFlags, memfd_create};

use super::{
    cases::Banding,
    processes::{PAUSE, Processes, Watch},
    seating::Seating,
    task::{board_bytes, word},
    ways::Way,
};
use crate::launcher::mishap;

/// How long a task's answer is awaited before a look at signals and at the processes.
const TICK: Duration = Duration::from_millis(100);
/// Setting a case up, or one step of it, may take a second for so many bytes beyond the time-out.
const SLOWEST_BYTES_PER_SECOND: u64 = 20 << 20;

/// What starts a crew.
pub struct Program {
    /// It is given the socket as a last argument.
    pub command: Command,
    /// How often the command is started: for each task, or once if it is a launcher.
    pub copies: usize,
    pub ways: Vec<Way>,
    /// What tells its ways from the same ones of another program, if anything.
    pub remark: Option<&'static str>,
    /// The subject of an error, and what to try then.
    pub description: String,
    pub advice: &'static str,
}

/// What the tasks report of a turn, in seconds.
#[derive(Clone, Copy)]
pub struct TurnReport {
    /// Half a step: all fields are filled, handed over and checked.
    pub one_way: f64,
    /// A flag's time between a pair's cores before the turn and after it, or 0.
    pub flags: [f64; 2],
}

pub struct Crew<'a> {
    pub program: Program,
    /// The library's own name for itself.
    pub library: String,
    /// The seconds that a task takes to fill and check 16 KiB.
    pub work_alone: f64,
    /// That of all tasks, up to the end of their last turn.
    pub cpu_seconds: f64,
    // The processes come before their lines, so that they end before those close.
    processes: Processes,
    lines: Vec<BufReader<UnixStream>>,
    listener: Option<UnixListener>,
    watch: &'a Watch,
    extra_time: Duration,
    has_failed: bool,
}

impl<'a> Crew<'a> {
    /// Starts the program, without waiting for it.
    pub fn start(mut program: Program, socket: &Path, watch: &'a Watch) -> Result<Self> {
        let listener = UnixListener::bind(socket)
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
            .map_err(|cause| Error::io(format_args!("listen on {}", socket.display()), cause))?;
        let log = socket.with_extension("log");
        let processes = Processes::start(program.command.arg(socket), program.copies, &log);
        let advise = |error| Error::invalid(format!("{error}\n{}", program.advice));
        Ok(Self {
            processes: processes.map_err(advise)?,
            program,
            library: String::new(),
            work_alone: 0.0,
            cpu_seconds: 0.0,
            lines: Vec::new(),
            listener: Some(listener),
            watch,
            extra_time: Duration::ZERO,
            has_failed: false,
        })
    }

    /// Waits for all tasks, and has them take their places.
    pub fn seat(&mut self, seating: &Seating) -> Result<()> {
        let tasks = seating.tasks.count();
        while self.lines.len() < tasks {
            let line = self.wait("starting its tasks", |crew| {
                let listener = crew.listener.as_ref().expect("a crew is seated once");
                let accepted = listener.accept().inspect_err(|_| std::thread::sleep(PAUSE));
                let (line, _) = accepted?;
                line.set_read_timeout(Some(TICK))?;
                Ok(BufReader::new(line))
            })?;
            self.lines.push(line);
        }
        self.listener = None;
        let crowded = u8::from(seating.is_crowded());
        let answers = self.order("initialising", |seat| {
            let cpu = seating.processors.get(seat).map_or(-1, |&cpu| cpu as isize);
            format!("seat {seat} {tasks} {cpu} {crowded}")
        })?;
        self.work_alone = numbers(&answers, 0)?.fold(f64::INFINITY, f64::min);
        let name = answers[0].split_whitespace().skip(1);
        let name = Vec::from_iter(name.filter(|&word| word != "Version:"));
        self.library = name.join(" ").replace(char::is_control, "");
        Ok(())
    }

    /// Has the tasks leave their case, and set this one up.
    pub fn open_case(&mut self, layout: Banding) -> Result<()> {
        // The file has no name, so nothing is left of it however the benchmark ends.
        let board = memfd_create("couplet-bench", MemfdFlags::CLOEXEC).map_err(io::Error::from);
        let board = (board.map(File::from))
            .and_then(|board| board.set_len(board_bytes(layout) as u64).map(|()| board))
            .map_err(|cause| Error::io("make the benchmark's shared memory", cause))?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), board.as_raw_fd());
        let Banding {
            columns,
            rows,
            fields,
            tasks,
        } = layout;
        let bytes = (8 * columns * rows * fields) as u64;
        self.extra_time = Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND);
        let ways = Vec::from_iter(self.program.ways.iter().map(Way::to_string)).join(" ");
        let order = format!(
            "case {columns} {rows} {fields} {} {path} {ways}",
            tasks.starters
        );
        self.order("setting the case up", |_| order.clone())
            .map(drop)
    }

    /// Times so many steps. A few before them wake the tasks and warm the caches.
    pub fn turn(&mut self, way: Way, steps: u64) -> Result<TurnReport> {
        let order = format!("turn {way} {} {steps}", 1 + steps / 10);
        let answers = self.order("exchanging", |_| order.clone())?;
        let start = numbers(&answers, 0)?.fold(f64::INFINITY, f64::min);
        let end = numbers(&answers, 1)?.fold(start, f64::max);
        self.cpu_seconds = numbers(&answers, 2)?.sum();
        Ok(TurnReport {
            one_way: (end - start) / (2 * steps) as f64,
            flags: [word(&answers[0], 3)?, word(&answers[0], 4)?],
        })
    }

    /// Tells the tasks that no more orders will come.
    pub fn dismiss(&self) {
        for line in &self.lines {
            let _ = line.get_ref().shutdown(Shutdown::Write);
        }
    }

    /// Gives each task its order, and collects their answers.
    fn order(&mut self, doing: &str, text: impl Fn(usize) -> String) -> Result<Vec<String>> {
        for (seat, line) in self.lines.iter().enumerate() {
            // A task that has gone is noticed below, when it does not answer.
            let _ = line.get_ref().write_all((text(seat) + "\n").as_bytes());
        }
        let answers = (0..self.lines.len()).map(|seat| {
            let mut answer = Vec::new();
            self.wait(doing, |crew| {
                crew.lines[seat].read_until(b'\n', &mut answer)?;
                match answer.ends_with(b"\n") {
                    true => Ok(String::from_utf8_lossy(&answer).into_owned()),
                    false => Err(io::ErrorKind::UnexpectedEof.into()),
                }
            })
        });
        answers.collect()
    }

    /// Repeats `attempt` while it would block, and while the processes live.
    fn wait<T>(
        &mut self,
        doing: &str,
        mut attempt: impl FnMut(&mut Self) -> io::Result<T>,
    ) -> Result<T> {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof, WouldBlock};
        let watch = self.watch;
        let outcome = watch.until(self.extra_time, || match attempt(self) {
            Ok(result) => Ok(Some(result)),
            Err(cause) if cause.kind() == WouldBlock && self.processes.ending().is_none() => {
                Ok(None)
            }
            Err(cause) if matches!(cause.kind(), WouldBlock | UnexpectedEof | ConnectionReset) => {
                // A launcher needs a moment to say what went wrong.
                self.processes.let_leave();
                let ending = self.processes.ending();
                let how = ending.map_or("lost a task".to_owned(), |status| {
                    mishap(status).unwrap_or("ended".to_owned())
                });
                Err(self.failure(&format!("{how} while {doing}")))
            }
            Err(cause) => Err(Error::io("talk to the benchmark's tasks", cause)),
        })?;
        let seconds = (watch.timeout + self.extra_time).as_secs();
        let late = format!("gave no answer for {seconds} s while {doing} (--timeout allows more)");
        outcome.ok_or_else(|| self.failure(&late))
    }

    fn failure(&mut self, what: &str) -> Error {
        self.has_failed = true;
        let (who, advice) = (&self.program.description, self.program.advice);
        Error::invalid(format!(
            "{who} {what}{}\n{advice}",
            self.processes.last_words()
        ))
    }
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        // Tasks that leave by themselves tidy up after their library.
        if self.listener.is_none() && !self.has_failed {
            self.dismiss();
            self.processes.let_leave();
        }
    }
}

/// The number at `index` of each answer.
fn numbers(answers: &[String], index: usize) -> Result<impl Iterator<Item = f64>> {
    let numbers: Result<Vec<f64>> = answers.iter().map(|line| word(line, index)).collect();
    Ok(numbers?.into_iter())
}
