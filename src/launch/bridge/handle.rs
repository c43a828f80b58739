//! What another thread can do for a host's run while its relay waits for a link that is down.

use std::sync::Arc;

use crate::{error::Error, run::Run};

/// A second hold on a [`Relay`](super::Relay)'s run. Nothing in it uses the transport.
pub struct RelayHandle(pub(super) Arc<Run>);

impl RelayHandle {
    /// The run's first failure.
    pub fn failure(&self) -> Option<Error> {
        self.0.failure().map(|failure| failure.error)
    }

    /// Fails the run unless it has failed already, and returns the first failure.
    pub fn fail(&self, error: Error) -> Error {
        self.0.fail(error, None).error
    }

    /// After a failure: removes the run's names, so that its memory goes with its last process however
    /// that ends, and gives up the other hosts' seats, so that the launcher does not wait for them.
    pub fn abandon(&self) {
        self.0.segment.unlink();
        self.0.segment.leave();
    }
}
