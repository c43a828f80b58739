//! An experiment in a folder of its own, and the `couplet` command running on it under a watchdog.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

pub struct Trial {
    dir: TempDir,
    pub name: String,
}

impl Trial {
    /// Each component is a name, a number of tasks and the puppet's script. `more` is TOML to follow.
    pub fn new(components: &[(&str, usize, &str)], more: &str) -> Self {
        let dir = TempDir::with_prefix("trial").unwrap();
        let name = dir.path().file_name().unwrap().to_str().unwrap().to_owned();
        let mut text = format!("[run]\nname = {name:?}\nduration = 5\n");
        let puppet = std::env::current_exe().unwrap();
        for (component, tasks, script) in components {
            let command = Vec::from_iter(
                [puppet.to_str().unwrap()]
                    .into_iter()
                    .chain(script.split_whitespace()),
            );
            text += &format!("[component.{component}]\ntasks = {tasks}\ncommand = {command:?}\n");
        }
        fs::write(dir.path().join("x.toml"), text + more).unwrap();
        Self { dir, name }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Open MPI's launchers remove the folder that they share while another is about to use it.
    pub fn set_apart<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("OMPI_MCA_orte_tmpdir_base", self.dir.path())
    }

    /// Starts `couplet SUBCOMMAND x.toml FLAGS…` from another folder.
    pub fn start(&self, arguments: &[&str]) -> Launcher<'_> {
        let [out, err] = ["out", "err"]
            .map(|stream| File::create(self.path(&format!("{}.{stream}", arguments[0]))).unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_couplet"));
        command
            .arg(arguments[0])
            .arg(self.path("x.toml"))
            .args(&arguments[1..]);
        self.set_apart(&mut command);
        let child = command.stdout(out).stderr(err).spawn().unwrap();
        Launcher {
            trial: self,
            subcommand: arguments[0].to_owned(),
            child,
        }
    }

    /// Runs `couplet` to its end in the trial's folder. The word RUN stands for the run's name.
    pub fn couplet(&self, words: &str) -> Ending {
        let words = words
            .split(' ')
            .map(|word| if word == "RUN" { &self.name } else { word });
        let mut command = Command::new("timeout");
        command
            .args(["120", env!("CARGO_BIN_EXE_couplet")])
            .args(words);
        let output = self
            .set_apart(&mut command)
            .current_dir(&self.dir)
            .output()
            .unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        let code = output.status.code();
        Ending { code, out, err }
    }

    /// For a task that the test itself plays, in a run of these components.
    pub fn setup(&self, component: &str, components: &[&str]) -> couplet::Setup {
        let setup = couplet::Setup::new(component).run(&self.name);
        setup.components(components.iter().copied())
    }

    pub fn run(&self) -> Ending {
        self.start(&["run"]).end()
    }

    /// Waits until no process that wrote a `.pid` file is left.
    pub fn await_no_process(&self) {
        let files = fs::read_dir(self.dir.path())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let files =
            Vec::from_iter(files.filter(|path| path.extension().is_some_and(|end| end == "pid")));
        assert!(!files.is_empty());
        for pid in files.iter().map(|path| fs::read_to_string(path).unwrap()) {
            let state = || fs::read_to_string(format!("/proc/{pid}/stat"));
            wait_until("a task to go", || {
                state().map_or(true, |state| state.contains(") Z "))
            });
        }
    }

    pub fn has_shared_memory(&self) -> bool {
        let file = |suffix| {
            PathBuf::from(format!(
                "/dev/shm/couplet.{}.{}.{suffix}",
                geteuid().as_raw(),
                self.name
            ))
        };
        file("run").exists() || file("data").exists()
    }
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "hung, waiting for {what}"
        );
        sleep(Duration::from_millis(10));
    }
}

pub struct Launcher<'a> {
    trial: &'a Trial,
    subcommand: String,
    child: Child,
}

impl Launcher<'_> {
    /// Returns once a puppet has stalled.
    pub fn stalled(self) -> Self {
        wait_until("the stall", || self.trial.path("stalled").exists());
        self
    }

    pub fn signal(self, signal: Signal) -> Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    pub fn end(mut self) -> Ending {
        wait_until("the launcher", || self.child.try_wait().unwrap().is_some());
        let [out, err] =
            ["out", "err"].map(|stream| self.trial.read(&format!("{}.{stream}", self.subcommand)));
        Ending {
            code: self.child.wait().unwrap().code(),
            out,
            err,
        }
    }
}

impl Drop for Launcher<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

pub struct Ending {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ending {
    #[track_caller]
    pub fn expect(self, code: i32, parts: &[&str]) -> Self {
        let said = format!("{}{}", self.out, self.err);
        assert_eq!(self.code, Some(code), "{said}");
        parts
            .iter()
            .for_each(|part| assert!(said.contains(part), "no {part:?} in:\n{said}"));
        self
    }
}
