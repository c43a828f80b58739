//! One experiment on several hosts.
//!
//! Every host has the whole run: the same seats, the same declarations, and so the same plan. Its
//! relay sits in the seats of all tasks that run elsewhere, and repeats what they do: it posts their
//! declarations, fills their rings and moves their cursors. A task cannot tell the difference.
//!
//! A producer's slot is freed by the cursors of its real consumers, wherever they are. A sample that
//! arrives therefore always finds a free slot, a relay never has to refuse a message, and rings have
//! the depth that they have on one host.

mod exports;
mod handle;
mod host;
mod imports;
mod notes;
mod plan;
mod relay;
mod seats;
mod standstill;
mod transport;

pub use handle::RelayHandle;
pub use host::Host;
pub use relay::{Relay, Traffic};
pub use transport::Transport;
