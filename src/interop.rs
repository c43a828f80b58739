//! What Couplet's own bindings need beyond the calls of a model.
//!
//! It serves the libraries for other languages and for other couplers' interfaces. Nothing here is
//! promised to programs, and it changes freely.

use std::{path::Path, time::Duration};

use numerics::cf::WeightColumn;

pub use crate::broker::{SlotLoan, ViewLoan};
pub use crate::port::{CallTimes, TaskTimes};
pub use crate::run::launchers::{ModelTask, model_task};
use crate::{
    Component, Consume, Consumer, DType, Producer, Result, Setup, Status, hosts::NetworkSource,
    port::Patience,
};

/// Messages between hosts.
pub mod mpi {
    pub use crate::broker::joins_by_mpi;
    pub use crate::mpi::{
        Backoff, Buffer, Carrier, Channel, Library, Message, Network, Pause, Pretence, Traffic,
        bridge,
    };
}

/// Gives up the sends that were due before `time`. A get that needs one of them fails.
pub fn pass_sends(producer: &mut Producer, time: f64) -> Result<()> {
    producer.pass(time)
}

/// Gives up the gets that were due before `time`. Unlike the option `skip`, it leaves the task's
/// other fields alone.
pub fn pass_gets(consumer: &mut Consumer, time: f64) -> Result<()> {
    consumer.pass(time)
}

/// For a binding that must copy an array to send it. Where a send at `time` would not be due, this
/// does all that it would. Otherwise the send is still to be made.
pub fn is_send_due(
    producer: &mut Producer,
    time: f64,
    has_fraction: bool,
    waits: bool,
) -> Result<bool> {
    producer.is_due(time, has_fraction, waits)
}

/// Like [`is_send_due`], for a get. With `Done` that is still to be made; any other status is its own.
pub fn is_get_due(consumer: &mut Consumer, time: f64, waits: bool) -> Result<Status> {
    consumer.is_due(time, waits)
}

/// Lends a slot of this element type if the send is due at `time`, and puts it in `loan`.
#[inline(always)]
pub fn lend_slot(
    producer: &mut Producer,
    time: f64,
    dtype: DType,
    waits: bool,
    loan: &mut Option<SlotLoan>,
) -> Result<Status> {
    producer.lend_slot(Patience::waiting_if(waits).at(time), dtype, loan)
}

/// Like [`lend_slot`], for a view.
#[inline(always)]
pub fn lend_view(
    consumer: &mut Consumer,
    time: f64,
    dtype: DType,
    waits: bool,
    loan: &mut Option<ViewLoan>,
) -> Result<Status> {
    consumer.lend_view(Patience::waiting_if(waits).at(time), dtype, loan)
}

/// Has the run's messages show model times as stamps without a unit, of which `first` is time 0.
pub fn use_time_stamps(component: &mut Component, first: f64) -> Result<()> {
    component.use_time_stamps(first)
}

/// The options of a get that multiplies by one column of a weight file, and does no more.
pub fn product_with(weights: &Path, column: WeightColumn) -> Consume {
    let mut options = Consume::new().weights(weights);
    options.bare = Some(column);
    options
}

/// Has the task use this network, and no other, if its run spans hosts. All ranks of the network must
/// join so. Its messages on [`mpi::Channel::Binding`] are left alone.
pub fn use_network(setup: Setup, network: mpi::Network) -> Setup {
    setup.network(None, NetworkSource::Given(Box::new(|_| Ok(network))))
}

/// For tests: the same for a task that pretends to be on the host with this number, and whose network is
/// opened at its first wait. Whenever `open` has to wait, it calls its argument, whose error ends the wait.
pub fn use_network_on(
    setup: Setup,
    host: usize,
    open: impl FnOnce(mpi::Pause) -> Result<mpi::Network> + 'static,
) -> Setup {
    setup.network(Some(host), NetworkSource::Given(Box::new(open)))
}

/// Waits, for `at_most`, until the send that is due at `time` has its slots without an elastic ring
/// having to grow. Returns whether it has, or is not due. Only a wait for `Duration::MAX` can be
/// taken for a deadlock.
#[inline]
pub fn wait_for_room(producer: &mut Producer, time: f64, at_most: Duration) -> Result<bool> {
    producer.wait_for_room(time, at_most)
}
