//! MPI as the transport between hosts. Every call is non-blocking.

use std::sync::Arc;

use couplet::{Error, Result, launch::command::Transport};
use mpi::{
    Tag, Threading,
    environment::Universe,
    request::{LocalScope, Request, scope},
    topology::{Process, SimpleCommunicator},
    traits::{Communicator, Destination, Equivalence, Source},
};

use super::pulse::Pulse;

/// That of the relays' messages.
const TAG: Tag = 0;

/// All bridges. Dropping it waits for the others to drop theirs.
pub struct AllBridges {
    pub pulse: Arc<Pulse>,
    own: usize,
    hosts: usize,
    ranks: SimpleCommunicator,
    _universe: Universe,
}

impl AllBridges {
    pub fn join() -> Result<Self> {
        let started = mpi::initialize_with_threading(Threading::Serialized);
        let (universe, threading) =
            started.ok_or_else(|| Error::io("start MPI", "it is in use"))?;
        if threading < Threading::Serialized {
            return Err(Error::io("start MPI", "it lacks MPI_THREAD_SERIALIZED"));
        }
        let ranks = universe.world();
        let (own, hosts) = (ranks.rank() as usize, ranks.size() as usize);
        Ok(Self {
            pulse: Arc::new(Pulse::new(own, hosts)),
            own,
            hosts,
            ranks,
            _universe: universe,
        })
    }

    /// Makes calls of MPI that concern one host.
    fn call<T>(&self, host: usize, calls: impl FnOnce(Process<'_>) -> T) -> T {
        let _calling = self.pulse.mpi.lock();
        calls(self.ranks.process_at_rank(host as i32))
    }

    fn complete<'a>(
        &self,
        mut request: Request<'a, [u8], &LocalScope<'a>>,
        meanwhile: &mut dyn FnMut(),
    ) {
        let test = |request: Request<'a, [u8], _>| {
            let _calling = self.pulse.mpi.lock();
            request.test()
        };
        while let Err(pending) = test(request) {
            request = pending;
            meanwhile();
        }
    }
}

impl Transport for AllBridges {
    fn host(&self) -> usize {
        self.own
    }

    fn hosts(&self) -> usize {
        self.hosts
    }

    fn send(&self, messages: &[(usize, &[u8])], meanwhile: &mut dyn FnMut()) {
        scope(|scope| {
            let started = Vec::from_iter(messages.iter().map(|&(to, bytes)| {
                self.call(to, |to| to.immediate_send_with_tag(scope, bytes, TAG))
            }));
            for request in started {
                self.complete(request, meanwhile);
            }
        });
    }

    fn arrival(&self, from: usize) -> Option<usize> {
        self.call(from, |from| {
            // Open MPI looks for a message before it polls the network, so only a second look finds it.
            let look = || from.immediate_probe_with_tag(TAG);
            let status = look().or_else(look)?;
            Some(status.count(u8::equivalent_datatype()) as usize)
        })
    }

    fn receive(&self, from: usize, buffers: Vec<&mut [u8]>, meanwhile: &mut dyn FnMut()) {
        scope(|scope| {
            let started = Vec::from_iter(buffers.into_iter().map(|bytes| {
                self.call(from, |from| {
                    from.immediate_receive_into_with_tag(scope, bytes, TAG)
                })
            }));
            for request in started {
                self.complete(request, meanwhile);
                // Beats may be queued behind a large sample.
                self.pulse.hear(from);
            }
        });
    }
}
