//! An experiment whose hosts are all this machine, joined by MPI over loopback or shared memory.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command, sync::OnceLock};

use crate::{
    data::Folder,
    runs::{EXPERIMENT, Started, wait_until},
};

pub const COUPLET: &str = env!("CARGO_BIN_EXE_couplet");

/// The section of a component that the puppet plays, on a named host unless `host` is empty. `more`
/// is TOML to follow.
pub fn puppet(name: &str, host: &str, tasks: usize, script: &str, more: &str) -> String {
    let program = std::env::current_exe().unwrap();
    let words = [program.to_str().unwrap(), "puppet"].into_iter();
    let command = Vec::from_iter(words.chain(script.split_whitespace()));
    let host = match host {
        "" => String::new(),
        _ => format!("host = {host:?}\n"),
    };
    format!("[component.{name}]\n{host}tasks = {tasks}\ncommand = {command:?}\n{more}\n")
}

#[derive(Clone, Copy, Debug)]
pub enum Mpi {
    /// Over TCP on loopback.
    Open,
    /// Over shared memory.
    Mpich,
}

impl Mpi {
    pub const BOTH: [Self; 2] = [Self::Open, Self::Mpich];

    /// The shim, as `make install-mpi` builds it for this library.
    pub fn shim(self) -> &'static PathBuf {
        static SHIMS: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
        SHIMS[self as usize].get_or_init(|| {
            let suffix = ["openmpi", "mpich"][self as usize];
            let prefix = format!("{}/shim-{suffix}", env!("CARGO_TARGET_TMPDIR"));
            let mut make = Command::new("make");
            make.current_dir(env!("CARGO_MANIFEST_DIR"));
            make.args(["-f", "bindings/install.mk", "install-mpi"]);
            make.args([format!("MPICC=mpicc.{suffix}"), format!("PREFIX={prefix}")]);
            Started::new(make.arg("MPICFLAGS=-std=c11 -Wall -Wextra -Wpedantic -Werror"))
                .succeeds();
            PathBuf::from(prefix).join("lib/libcouplet-mpi.so")
        })
    }

    /// The start of an `mpirun` that stays on this machine.
    fn launcher(self) -> &'static str {
        match self {
            Self::Open => {
                "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 \
                 --mca oob_tcp_if_include lo --mca btl self,tcp --mca btl_tcp_if_include lo"
            }
            Self::Mpich => "env UCX_TLS=sm,self mpirun.mpich -iface lo",
        }
    }
}

/// How a job is started.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub mpi: Mpi,
    /// The value of `COUPLET_HOSTS`.
    pub hosts: &'static str,
}

/// Only the experiment's `host` keys set its tasks apart.
pub const BY_NAME: Job = Job {
    mpi: Mpi::Open,
    hosts: "",
};

impl Folder {
    /// `mpirun`, ready for the programs that it is to start.
    pub fn mpirun(&self, job: Job) -> Command {
        let mut words = job.mpi.launcher().split_whitespace();
        let mut command = self.command(words.next().unwrap());
        command.args(words).env("COUPLET_HOSTS", job.hosts);
        command.env("COUPLET_MPI_LIBRARY", job.mpi.shim());
        // Open MPI's launchers remove the folder that they share while another is about to use it.
        command.env("OMPI_MCA_orte_tmpdir_base", self.path(""));
        command
    }

    fn read_experiment(&self) -> couplet::experiment::Experiment {
        couplet::experiment::Experiment::read(&self.path(EXPERIMENT)).unwrap()
    }

    pub fn tasks(&self) -> usize {
        let components = self.read_experiment().components;
        components.iter().map(|section| section.tasks).sum()
    }

    pub fn run_name(&self) -> String {
        self.read_experiment().run.name.unwrap()
    }

    pub fn bridge_with(&self, job: Job, ranks: usize) -> Started {
        let mut mpirun = self.mpirun(job);
        Started::new(mpirun.args(["-n", &ranks.to_string(), COUPLET, "bridge", EXPERIMENT]))
    }

    pub fn bridge(&self, job: Job) -> Started {
        self.bridge_with(job, self.tasks())
    }

    /// What each task has printed, by its log's name.
    pub fn logs(&self) -> BTreeMap<String, String> {
        let entries = fs::read_dir(self.path("logs")).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let read = |name: String| {
            let text = fs::read_to_string(self.path(&format!("logs/{name}"))).unwrap();
            // Word of a slow start depends on the machine's load.
            let lines = text.split_inclusive('\n');
            let lines = lines.filter(|line| !line.contains("has waited"));
            (name, lines.collect())
        };
        let logs = names.filter(|name| name.ends_with(".log"));
        logs.map(read).collect()
    }

    /// Runs an experiment under `couplet run` and then with `start`, and asserts that every task printed
    /// the same and that the budgets are the same.
    #[track_caller]
    pub fn compare_with_one_host(&self, text: &str, start: impl FnOnce() -> Started) {
        let alone = self.experiment(text).couplet("run").succeeds();
        let expected = self.logs();
        assert!(expected.values().any(|log| log.contains("Done")), "{text}");
        fs::remove_dir_all(self.path("logs")).unwrap();
        let split = start().succeeds();
        assert_eq!(self.logs(), expected, "{text}");
        assert_eq!(budgets(&split), budgets(&alone), "{text}");
        self.frees_its_shared_memory();
    }

    #[track_caller]
    pub fn runs_as_on_one_host(&self, job: Job, text: &str) {
        self.compare_with_one_host(text, || self.bridge(job));
    }

    /// After a job was killed, that takes a moment.
    #[track_caller]
    pub fn frees_its_shared_memory(&self) {
        let own = ['+', '.'].map(|next| format!(".{}{next}", self.run_name()));
        wait_until("the run's shared memory to go", || {
            let mut names = fs::read_dir("/dev/shm")
                .unwrap()
                .map(|it| it.unwrap().file_name());
            !names.any(|name| own.iter().any(|own| name.to_string_lossy().contains(own)))
        });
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
