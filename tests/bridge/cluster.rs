//! An experiment whose hosts are all this machine, joined by MPI over TCP on loopback.

use std::{collections::BTreeMap, fs, process::Command};

use crate::{
    data::Folder,
    runs::{EXPERIMENT, Started},
};

pub const COUPLET: &str = env!("CARGO_BIN_EXE_couplet");

/// The section of a component that the puppet plays. `more` is TOML to follow.
pub fn puppet(name: &str, host: &str, tasks: usize, script: &str, more: &str) -> String {
    let program = std::env::current_exe().unwrap();
    let words = [program.to_str().unwrap(), "puppet"].into_iter();
    let command = Vec::from_iter(words.chain(script.split_whitespace()));
    format!("[component.{name}]\nhost = {host:?}\ntasks = {tasks}\ncommand = {command:?}\n{more}\n")
}

/// The start of an `mpirun` that stays on this machine.
pub const MPIRUN: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none \
    --mca pml ob1 --mca oob_tcp_if_include lo";

impl Folder {
    /// `mpirun`, ready for the programs that it is to start.
    pub fn mpirun(&self) -> Command {
        let mut words = MPIRUN.split_whitespace();
        let mut command = self.command(words.next().unwrap());
        command.args(words);
        command.args("--mca btl self,tcp --mca btl_tcp_if_include lo".split(' '));
        command
    }

    pub fn bridge(&self, hosts: usize) -> Started {
        let mut mpirun = self.mpirun();
        mpirun.args(["--output-filename", "said", "-n", &hosts.to_string()]);
        Started::new(mpirun.args([COUPLET, "bridge", EXPERIMENT]))
    }

    /// What one bridge has printed. In the output of `mpirun`, those of all are mixed.
    pub fn said_by(&self, rank: usize) -> String {
        let read = |stream| fs::read_to_string(self.path(&format!("said/1/rank.{rank}/{stream}")));
        read("stdout").unwrap() + &read("stderr").unwrap()
    }

    /// Runs the experiment to its end, and returns what the bridges said, one after another.
    #[track_caller]
    pub fn bridges(&self, hosts: usize) -> String {
        self.bridge(hosts).succeeds();
        (0..hosts).map(|rank| self.said_by(rank)).collect()
    }

    /// What each task has printed, by its log's name, in one folder.
    pub fn logs(&self, dir: &str) -> BTreeMap<String, String> {
        let entries = fs::read_dir(self.path(dir)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let read = |name: String| {
            let text = fs::read_to_string(self.path(&format!("{dir}/{name}")));
            let text = text.unwrap();
            // Word of a slow start depends on the machine's load.
            let lines = text.split_inclusive('\n');
            (
                name,
                lines.filter(|line| !line.contains("has waited")).collect(),
            )
        };
        let logs = names.filter(|name| name.ends_with(".log"));
        logs.map(read).collect()
    }

    /// Runs an experiment on one host and on these, and asserts that every task printed the same and
    /// that the budgets are the same. Returns what the bridges said.
    #[track_caller]
    pub fn runs_as_on_one_host(&self, hosts: &[&str], text: &str) -> String {
        let alone = self.experiment(text).couplet("run").succeeds();
        let split = self.bridges(hosts.len());
        let logs = hosts.iter();
        let logs = logs.flat_map(|host| self.logs(&format!("logs/{host}")));
        let expected = self.logs("logs");
        assert!(expected.values().any(|log| log.contains("Done")), "{text}");
        assert_eq!(BTreeMap::from_iter(logs), expected, "{text}");
        assert_eq!(budgets(&split), budgets(&alone), "{text}");
        self.has_left_no_shared_memory();
        split
    }

    pub fn run_name(&self) -> String {
        let experiment = couplet::experiment::Experiment::read(&self.path(EXPERIMENT));
        experiment.unwrap().run.name.unwrap()
    }

    #[track_caller]
    pub fn has_left_no_shared_memory(&self) {
        self.has_left_no_shared_memory_on("");
    }

    /// On the hosts whose names start so.
    #[track_caller]
    pub fn has_left_no_shared_memory_on(&self, host: &str) {
        let own = format!(".{}+{host}", self.run_name());
        for entry in fs::read_dir("/dev/shm").unwrap() {
            let name = entry.unwrap().file_name();
            assert!(!name.to_string_lossy().contains(&own), "{name:?} is left");
        }
    }
}

/// The lines of the printed budgets.
pub fn budgets(said: &str) -> Vec<&str> {
    let labels = [
        "Budget of",
        "carried in",
        "sent ",
        "received",
        "on no cell",
        "never read",
        "in flight",
        "residual",
    ];
    let is_figure = |line: &&str| labels.iter().any(|label| line.trim().starts_with(label));
    said.lines().filter(is_figure).collect()
}
