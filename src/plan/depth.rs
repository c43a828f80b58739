//! How many slots a ring needs, so that a schedule that works with unbounded buffers works here.
//!
//! Take the task that is furthest behind. Whoever it waits for is at most the *horizon* ahead of it,
//! because only a `linear` get looks ahead, by one period of its source, and a chain of waits passes
//! through each component once. No reader is more than its lag behind that task. A ring that holds
//! every wanted sample in that span is therefore never full when it matters.

use std::collections::HashMap;

use super::{Field, Stream};
use crate::time::{Demand, Filter, Schedule, Tick};

/// The sum, over components, of the longest period that each produces for a `linear` consumer.
pub(super) fn horizon(fields: &[Field]) -> Tick {
    let mut longest: HashMap<&str, Tick> = HashMap::new();
    for field in fields {
        let mut demands = field.streams.iter().flat_map(|stream| &stream.demands);
        if demands.any(|demand| demand.filter == Filter::Linear) {
            let entry = longest.entry(&field.component).or_default();
            *entry = field.sends.longest().max(*entry);
        }
    }
    longest.values().sum()
}

pub(super) fn depth(stream: &Stream, horizon: Tick) -> usize {
    let lag = stream.demands.iter().map(|demand| demand.lag).max();
    let span = (lag.unwrap_or(0) + horizon) as u128;
    let within = |schedule: Schedule| span.div_ceil(schedule.shortest() as u128) + 2;
    let linear = |demand: &Demand| u128::from(demand.filter == Filter::Linear);
    let needed = match stream.reduction() {
        Some(demand) => within(demand.gets),
        None => {
            let demands = stream.demands.iter();
            let every_send = demands.clone().map(|demand| {
                within(demand.sends) + linear(demand) + u128::from(demand.is_between_middles())
            });
            // Samples that no get needs take no slot, so rare gets of a frequent field need fewer.
            let every_get = demands.map(|demand| (within(demand.gets) + 1) << linear(demand));
            every_send.max().unwrap_or(1).min(every_get.sum())
        }
    };
    usize::try_from(needed).map_or(usize::MAX, |needed| needed.saturating_add(stream.slack))
}
