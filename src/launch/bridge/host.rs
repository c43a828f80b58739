//! The hosts of an experiment, and what they settle before any task starts.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Transport,
    notes::{read, write},
    transport::{Backoff, letter_pieces, receive_letter},
};
use crate::{
    error::{Error, Result, refuse},
    experiment::Experiment,
    run::own_cpus,
    show,
    words::check_name,
};

/// One host's view of an experiment that spans several.
pub struct Host {
    number: usize,
    /// In the order in which the file first has them.
    names: IndexSet<String>,
    /// By host: whether it is this very machine.
    beside: Vec<bool>,
    experiment: Experiment,
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    /// A hash of the experiment file.
    text: u64,
    /// The same for all that share a kernel.
    machine: String,
    cpus: Vec<u16>,
}

impl Host {
    /// Reads the experiment file, and checks with the other hosts that they can run it together. If
    /// they cannot, all get the same error.
    pub fn meet(transport: &dyn Transport, file: &Path) -> Result<Self> {
        let layout = shm_layout::LAYOUT_VERSION;
        let release = format!("{} (layout {layout})", env!("CARGO_PKG_VERSION"));
        let releases = IndexSet::<_>::from_iter(gather(transport, &release)?);
        if releases.len() > 1 {
            refuse!(
                "the bridges are of different releases of Couplet: {}",
                show::list(releases)
            );
        }
        let unnamed = IndexSet::new();
        let (experiment, greeting) = agree(transport, &unnamed, greet(file))?;
        let greetings = gather(transport, &greeting)?;
        if let Some(rank) = (greetings.iter()).position(|other| other.text != greetings[0].text) {
            refuse!(
                "ranks 0 and {rank} have different copies of {}",
                file.display()
            );
        }
        let beside = |other: &Greeting| other.machine == greeting.machine;
        let mut host = Self {
            number: transport.host(),
            names: names(&experiment, transport.hosts())?,
            beside: greetings.iter().map(beside).collect(),
            experiment,
        };
        host.share_checkpoints(transport)?;

        let shares_cpus = host.others().any(|(other, beside)| {
            beside && (greetings[other].cpus.iter()).any(|cpu| greeting.cpus.contains(cpu))
        });
        let (name, run) = (&host.names[host.number], &mut host.experiment.run);
        run.name = Some(run_name(run.name.as_deref(), name));
        run.logs = Some(run.logs.take().unwrap_or_default().join(name));
        if shares_cpus {
            run.bind = Some(false);
        }
        Ok(host)
    }

    /// Passes an outcome on only if it is good on every host. Otherwise all get the same error.
    pub fn agree<T>(&self, transport: &dyn Transport, outcome: Result<T>) -> Result<T> {
        agree(transport, &self.names, outcome)
    }

    /// Its name in the experiment file.
    pub fn name(&self) -> &str {
        &self.names[self.number]
    }

    /// The name of the host with this number.
    pub fn name_of(&self, number: usize) -> &str {
        &self.names[number]
    }

    /// The run's `host_timeout`, if it has one.
    pub fn timeout(&self) -> Option<Duration> {
        // Reading the experiment file has checked it.
        crate::time::wall_time(self.experiment.run.host_timeout?).ok()
    }

    /// The whole experiment, with a run name and a folder of logs that are this host's own.
    pub fn experiment(&self) -> &Experiment {
        &self.experiment
    }

    /// The same, with only the components that this host starts.
    pub fn share(&self) -> Experiment {
        let mut share = self.experiment.clone();
        let components = &mut share.components;
        components.retain(|section| section.host.as_deref() == Some(self.name()));
        share
    }

    pub(super) fn number(&self) -> usize {
        self.number
    }

    /// The number of a component's host.
    pub(super) fn of(&self, component: &str) -> usize {
        let section = self.experiment.component(component);
        let number = section.and_then(|section| self.names.get_index_of(section.host.as_ref()?));
        number.expect("every component has a host")
    }

    /// The numbers of the other hosts, and whether each is this very machine.
    pub(super) fn others(&self) -> impl Iterator<Item = (usize, bool)> {
        let all = self.beside.iter().copied().enumerate();
        all.filter(|(number, _)| *number != self.number)
    }

    /// A checkpoint is one folder with the parts of all tasks, so every host must see the first's.
    fn share_checkpoints(&self, transport: &dyn Transport) -> Result<()> {
        let Some(dir) = &self.experiment.run.checkpoint_dir else {
            return Ok(());
        };
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let own = PathBuf::from(format!(".bridge-{}-{}", std::process::id(), now.as_nanos()));
        let mark = dir.join(&gather(transport, &own)?[0]);
        let made = match self.number {
            0 => fs::create_dir_all(dir).and_then(|()| fs::write(&mark, "")),
            _ => Ok(()),
        };
        let unwritable = |cause| Error::io(format_args!("write in {}", dir.display()), cause);
        self.agree(transport, made.map_err(unwritable))?;
        let unreadable = |cause| Error::io(format_args!("look in {}", dir.display()), cause);
        let seen = || match mark.try_exists().map_err(unreadable)? {
            true => Ok(()),
            false => refuse!(
                "{} is not the folder that host {} has under that name. Put `checkpoint_dir` on a \
                 file system that all hosts share",
                dir.display(),
                self.names[0]
            ),
        };
        let shared = self.agree(transport, seen());
        if self.number == 0 {
            // An empty file that stays behind does no harm.
            let _ = fs::remove_file(&mark);
        }
        shared
    }
}

fn run_name(run: Option<&str>, host: &str) -> String {
    format!("{}+{host}", run.unwrap_or_default())
}

fn greet(file: &Path) -> Result<(Experiment, Greeting)> {
    let experiment = Experiment::read(file)?;
    let content = |path: &Path| {
        fs::read(path).map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))
    };
    let machine = content("/proc/sys/kernel/random/boot_id".as_ref())?;
    let greeting = Greeting {
        text: xxhash_rust::xxh3::xxh3_64(&content(file)?),
        machine: String::from_utf8_lossy(&machine).into_owned(),
        cpus: own_cpus().allowed,
    };
    Ok((experiment, greeting))
}

/// The hosts that an experiment names, of which there must be one for each bridge.
fn names(experiment: &Experiment, bridges: usize) -> Result<IndexSet<String>> {
    let sections = experiment.components.iter();
    let homeless = sections.clone().filter(|section| section.host.is_none());
    let homeless = show::list(homeless.map(|section| &section.name));
    if !homeless.is_empty() {
        refuse!("under `couplet bridge` every component needs a `host`. Give one to {homeless}");
    }
    let names = IndexSet::from_iter(sections.filter_map(|section| section.host.clone()));
    for name in &names {
        check_name("host", name)?;
        check_name("run", &run_name(experiment.run.name.as_deref(), name))?;
    }
    if names.len() != bridges {
        refuse!(
            "each host needs one bridge, and the experiment has {count} ({}), not {bridges}. \
             Start it with `mpirun -n {count}`, from the MPI that Couplet was built with",
            show::list(&names),
            count = names.len()
        );
    }
    Ok(names)
}

/// The first error says where it comes from, unless every host has it.
fn agree<T>(transport: &dyn Transport, names: &IndexSet<String>, outcome: Result<T>) -> Result<T> {
    let errors = gather(transport, &outcome.as_ref().err().cloned())?;
    let mut failed = errors.iter().enumerate();
    let Some((host, error)) = failed.find_map(|(host, error)| Some((host, error.clone()?))) else {
        return outcome;
    };
    Err(match names.get_index(host) {
        _ if errors.iter().all(|other| *other == errors[0]) => error,
        Some(name) => error.context(format_args!("on host {name}")),
        None => error.context(format_args!("on rank {host}")),
    })
}

/// Every host's value, by number.
fn gather<T: Serialize + DeserializeOwned>(transport: &dyn Transport, own: &T) -> Result<Vec<T>> {
    let mut letters = vec![None; transport.hosts()];
    let mut letter = Vec::new();
    write(&mut letter, own);
    letters[transport.host()] = Some(letter.clone());
    let others = (0..transport.hosts()).filter(|&host| host != transport.host());
    let to = |host| letter_pieces(&letter).map(move |piece| (host, piece));
    let backoff = Backoff::idle();
    let mut collect = || {
        let awaited = letters.iter_mut().enumerate();
        for (host, letter) in awaited.filter(|(_, letter)| letter.is_none()) {
            *letter = receive_letter(transport, host);
        }
        backoff.pause();
        letters.iter().all(Option::is_some)
    };
    transport.send(&Vec::from_iter(others.flat_map(to)), &mut || _ = collect());
    while !collect() {}
    let letters = letters.iter().flatten();
    letters.map(|letter| read(&mut &letter[..])).collect()
}
