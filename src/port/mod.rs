//! One field in one task: an outlet on the sending side, an inlet on the receiving side.
//!
//! Nothing here waits. A call that cannot go on says what it would wait for, and `broker` does so.

mod call;
mod inlet;
mod lease;
mod ledger;
mod outlet;
mod restore;
mod save;
mod timing;

pub use call::Status;
pub(crate) use call::{Label, OngoingCall, Patience, Stall};
pub(crate) use inlet::{BoardSeat, InSlot, Inlet, SmallSample, TileReader, TransferOrMerge};
pub(crate) use lease::{Lease, Port, Timed};
pub(crate) use ledger::Ledger;
pub(crate) use outlet::{Outlet, StreamWriter, sample_in, split};

pub(crate) use save::PartWriter;
pub use timing::{CallTimes, TaskTimes};
