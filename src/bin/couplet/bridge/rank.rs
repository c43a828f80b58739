//! One bridge: the relay on the main thread, and beside it the launcher of this host's components,
//! the heartbeats and the watchdog.

use std::{path::Path, process::ExitCode, sync::atomic::Ordering::SeqCst};

use couplet::{
    Result,
    launch::{
        Purpose, Supervisor,
        command::{Host, Relay, Transport},
    },
};
use rustix::{process::getppid, thread::sched_getaffinity};

use super::{watchdog::Watchdog, world::AllBridges};
use crate::catalog;

/// Everything is said before MPI ends, since `mpirun` kills all ranks once one has exited badly.
pub fn run(file: &Path) -> Result<ExitCode> {
    // A thread that unwinds would leave the other bridges waiting for ever.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
    let (world, watchdog) = (AllBridges::join()?, Watchdog::default());
    let pulse = &*world.pulse;
    Ok(std::thread::scope(|scope| {
        let beating = scope.spawn(|| pulse.beat());
        let watching = scope.spawn(|| watchdog.watch(pulse));
        let status = serve(&world, &watchdog, file).unwrap_or_else(|error| {
            if world.host() == 0 {
                crate::tell(format_args!("error: {error}"));
            }
            ExitCode::FAILURE
        });
        pulse.is_leaving.store(true, SeqCst);
        beating.thread().unpark();
        let _ = beating.join();
        watching.thread().unpark();
        status
    }))
}

/// An error is one that all hosts have, from before any task was started.
fn serve(world: &AllBridges, watchdog: &Watchdog, file: &Path) -> Result<ExitCode> {
    let host = Host::meet(world, file)?;
    let host = watchdog.host.get_or_init(|| host);
    let logs = host.experiment().run.logs.clone().unwrap_or_default();
    let opened =
        Supervisor::new(host.experiment(), file, &logs, Purpose::Run).and_then(|supervisor| {
            let relay = Relay::open(host)?;
            watchdog.relay.get_or_init(|| relay.handle());
            Ok((supervisor, relay))
        });
    let (supervisor, relay) = host.agree(world, opened)?;
    mention_binding(host);
    watchdog.is_launching.store(true, SeqCst);
    Ok(std::thread::scope(|scope| {
        let launcher = scope.spawn(|| {
            let status = launch(file, host, supervisor);
            watchdog.is_launching.store(false, SeqCst);
            status
        });
        let sent = relay.run(world);
        let status = launcher.join().unwrap_or(ExitCode::FAILURE);
        if status == ExitCode::SUCCESS {
            crate::tell(format_args!("host {} sent {sent}", host.name()));
        }
        status
    }))
}

fn launch(file: &Path, host: &Host, supervisor: Supervisor) -> ExitCode {
    let mut share = host.share();
    let launched = catalog::RunRecording::prepare(file, &mut share).and_then(|catalog| {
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
