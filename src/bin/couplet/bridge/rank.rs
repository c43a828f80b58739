//! One bridge: the relay on the main thread, and beside it the launcher of this host's components.

use std::{path::Path, process::ExitCode, time::Duration};

use couplet::{
    Result,
    launch::{Host, Link, Purpose, Relay, Supervisor},
};
use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};
use rustix::{process::getppid, thread::sched_getaffinity};

use super::world::World;
use crate::catalog;

/// How long a host whose tasks are gone after a failure waits for the other bridges to answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// Everything is said before MPI ends, since `mpirun` kills all ranks once one has exited badly.
pub fn run(file: &Path) -> Result<ExitCode> {
    // A thread that unwinds would leave the other bridges waiting for ever.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
    let world = World::join()?;
    let (host, supervisor, relay) = match prepare(&world, file) {
        Ok(prepared) => prepared,
        Err(error) => {
            if world.host() == 0 {
                crate::tell(format_args!("error: {error}"));
            }
            return Ok(ExitCode::FAILURE);
        }
    };
    mention_binding(&host);
    let (relaying, relayed) = bounded(0);
    Ok(std::thread::scope(|scope| {
        let launcher = scope.spawn(|| launch(file, &host, supervisor, relayed));
        let sent = relay.run(&world);
        drop(relaying);
        let status = launcher.join().unwrap_or(ExitCode::FAILURE);
        if status == ExitCode::SUCCESS {
            crate::tell(format_args!("host {} sent {sent}", host.name()));
        }
        status
    }))
}

fn prepare(world: &World, file: &Path) -> Result<(Host, Supervisor, Relay)> {
    let host = Host::meet(world, file)?;
    let logs = host.experiment().run.logs.clone().unwrap_or_default();
    let opened = Supervisor::new(host.experiment(), file, &logs, Purpose::Run)
        .and_then(|supervisor| Ok((supervisor, Relay::open(&host)?)));
    let (supervisor, relay) = host.agree(world, opened)?;
    Ok((host, supervisor, relay))
}

/// `relayed` is closed when the relay has ended.
fn launch(file: &Path, host: &Host, supervisor: Supervisor, relayed: Receiver<()>) -> ExitCode {
    let mut share = host.share();
    let launched = catalog::Run::prepare(file, &mut share).and_then(|catalog| {
        Ok((
            crate::run::supervise(file, &share, &supervisor, || ())?,
            catalog,
        ))
    });
    let launched = launched.inspect_err(|error| {
        crate::tell(format_args!("error: {error}"));
        supervisor.stop(error.kind(), error);
    });
    drop(supervisor);
    if relayed.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
        crate::tell(format_args!(
            "error: host {} leaves without an answer from the other bridges",
            host.name()
        ));
        std::process::exit(1);
    }
    launched.map_or(ExitCode::FAILURE, |(status, catalog)| {
        if status == ExitCode::SUCCESS {
            catalog.record();
        }
        status
    })
}

/// `mpirun` binds a rank to one core or socket unless told otherwise, and tasks inherit that.
fn mention_binding(host: &Host) {
    let count = |pid| sched_getaffinity(pid).map_or(0, |cpus| cpus.count() as usize);
    let (own, offered) = (count(None), count(getppid()));
    let tasks: usize = (host.share().components.iter())
        .map(|section| section.tasks)
        .sum();
    if own < offered.min(tasks) {
        crate::tell(format_args!(
            "the {tasks} tasks of host {} are confined to {own} of {offered} processors; \
             `mpirun --bind-to none` gives them all",
            host.name()
        ));
    }
}
