//! Giving up on a host that has fallen silent. Nothing here calls MPI, which may never return then.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use couplet::{
    Error, ErrorKind,
    launch::command::{Host, RelayHandle},
};

use super::pulse::Pulse;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(50);
/// `mpirun` answers the death of one bridge by sending the others SIGTERM, and soon after SIGKILL. A
/// host that has been silent for this long at a signal is named as the likely cause.
const SUSPICIOUS: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Watchdog {
    /// Set once the hosts have met.
    pub host: OnceLock<Host>,
    /// Set once this host's run exists.
    pub relay: OnceLock<RelayHandle>,
    /// While it is set, the launcher reports failures and the process must not end.
    pub is_launching: AtomicBool,
}

impl Watchdog {
    /// Returns once all other bridges have left. If one falls silent instead, this fails the run, waits
    /// for the launcher to stop its tasks, and ends the process.
    pub fn watch(&self, pulse: &Pulse) {
        let (mut is_abandoned, mut has_named, mut ticked) = (false, false, Instant::now());
        let error = loop {
            std::thread::park_timeout(TICK);
            // A job that was suspended as a whole must not take that time for silence.
            let passed = std::mem::replace(&mut ticked, Instant::now())
                .elapsed()
                .min(4 * TICK);
            let longest = {
                let mut silences = pulse.silences.lock();
                silences.iter_mut().flatten().for_each(|it| *it += passed);
                let hosts = silences.iter().zip(0..);
                hosts
                    .filter_map(|(silence, host)| Some(((*silence)?, host)))
                    .max()
            };
            let Some((silence, host)) = longest else {
                return;
            };
            let timeout = self.host.get().and_then(Host::timeout);
            let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
            if silence >= timeout {
                let message = format!(
                    "{} has been silent for {} s: its bridge, its machine or the network is down. \
                     `host_timeout` under [run] sets how long to wait",
                    self.name(host),
                    timeout.as_secs_f64()
                );
                break Error::new(ErrorKind::Timeout, message);
            }
            let Some((relay, failure)) = self.relay.get().and_then(|it| Some((it, it.failure()?)))
            else {
                continue;
            };
            if !std::mem::replace(&mut is_abandoned, true) {
                relay.abandon();
            }
            if failure.kind() == ErrorKind::Stopped && silence >= SUSPICIOUS && !has_named {
                has_named = true;
                let name = self.name(host);
                crate::tell(format_args!(
                    "error: {name} has fallen silent; its bridge may have been killed"
                ));
            }
        };
        let first = self.relay.get().map(|relay| {
            let first = relay.fail(error.clone());
            relay.abandon();
            first
        });
        if !(self.is_launching.load(SeqCst) && first.as_ref() == Some(&error)) {
            crate::tell(format_args!("error: {error}"));
        }
        while self.is_launching.load(SeqCst) {
            std::thread::sleep(TICK);
        }
        std::process::exit(1);
    }

    fn name(&self, number: usize) -> String {
        match self.host.get() {
            Some(host) => format!("host {}", host.name_of(number)),
            None => format!("rank {number}"),
        }
    }
}
