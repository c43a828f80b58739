//! Heartbeats between bridges. They have a thread of their own, so a relay that is busy is not silent.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use mpi::{
    Tag,
    request::{Request, StaticScope},
    topology::SimpleCommunicator,
    traits::{Communicator, Destination, Source},
};
use parking_lot::Mutex;

const TAG: Tag = 1;
const PERIOD: Duration = Duration::from_millis(100);
/// The same while a bridge waits for the others to leave.
const PERIOD_AT_END: Duration = Duration::from_millis(5);
/// What a beat says: whether it is its sender's last.
static BEATS: [u8; 2] = [0, 1];

/// What the threads of a bridge share.
pub struct Pulse {
    /// Held during each call of MPI, which takes one thread at a time.
    pub mpi: Mutex<()>,
    /// By host: for how long nothing has come from it. `None` for this one, and one that has left.
    pub silences: Mutex<Vec<Option<Duration>>>,
    /// Asks [`Self::beat`] to end.
    pub is_leaving: AtomicBool,
}

impl Pulse {
    pub fn new(own: usize, hosts: usize) -> Self {
        let silences = (0..hosts).map(|host| (host != own).then_some(Duration::ZERO));
        Self {
            mpi: Mutex::new(()),
            silences: Mutex::new(silences.collect()),
            is_leaving: AtomicBool::new(false),
        }
    }

    /// Notes that something has come from a host.
    pub fn hear(&self, host: usize) {
        if let Some(silence) = &mut self.silences.lock()[host] {
            *silence = Duration::ZERO;
        }
    }

    /// Sends and takes beats until every bridge has sent its last, so that MPI is left with none.
    pub fn beat(&self) {
        let ranks = SimpleCommunicator::world();
        let silences = self.silences.lock().clone();
        let others = (0..silences.len()).filter(|&host| silences[host].is_some());
        // Each host that is still owed a beat, with the one that is on its way and whether it is the last.
        let mut owed = Vec::from_iter(others.map(|host| (host as i32, None, false)));
        while !owed.is_empty() || self.silences.lock().iter().any(Option::is_some) {
            let (is_last, calling) = (self.is_leaving.load(Relaxed), self.mpi.lock());
            owed.retain_mut(|(host, sending, was_last)| {
                *sending = sending.take().and_then(|beat| Request::test(beat).err());
                if sending.is_none() && !*was_last {
                    let (to, beat) = (ranks.process_at_rank(*host), &BEATS[usize::from(is_last)]);
                    *sending = Some(to.immediate_send_with_tag(StaticScope, beat, TAG));
                    *was_last = is_last;
                }
                sending.is_some()
            });
            // Open MPI looks for a message before it polls the network, so only a second look finds it.
            let look = || ranks.any_process().immediate_matched_probe_with_tag(TAG);
            while let Some((message, status)) = look().or_else(look) {
                let host = status.source_rank() as usize;
                match message.matched_receive::<u8>().0 {
                    0 => self.hear(host),
                    _ => self.silences.lock()[host] = None,
                }
            }
            drop(calling);
            std::thread::park_timeout(if is_last { PERIOD_AT_END } else { PERIOD });
        }
    }
}
