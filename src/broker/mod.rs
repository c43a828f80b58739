//! What a model calls: joining a run, declaring fields, `send`, `get`, and the waits in them.

mod all_gather;
mod bundles;
mod checkpoints;
mod component;
mod consumer;
mod deadlock;
mod declaring;
mod discovery;
mod external;
mod finishing;
mod producer;
mod registration;
mod scatter;
mod setup;
mod spin;
mod task;
mod wait;
mod wiring;

pub use component::Component;
pub use consumer::{Consumer, View, ViewLoan};
pub use discovery::Offer;
pub use producer::{Producer, Slot, SlotLoan};
pub use setup::{Setup, joins_by_mpi};
