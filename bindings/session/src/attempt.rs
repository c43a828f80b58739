//! Sends and gets whose form is known only when the program runs.

use couplet::{Consumer, Element, Producer, Result, Status};

/// When a send or a get is made, and what it does if it cannot be made at once.
#[derive(Clone, Copy)]
pub struct Attempt {
    /// The model time.
    pub time: f64,
    /// Whether it waits, rather than report that it would have to.
    pub waits: bool,
}

impl Attempt {
    /// Sends a field if it is due.
    #[inline(always)]
    pub fn send<T: Element>(
        self,
        producer: &mut Producer,
        values: &[T],
        fraction: Option<&[f64]>,
    ) -> Result<Status> {
        match (fraction, self.waits) {
            (None, true) => producer.send(self.time, values),
            (None, false) => producer.try_send(self.time, values),
            (Some(part), true) => producer.send_with_fraction(self.time, values, part),
            (Some(part), false) => producer.try_send_with_fraction(self.time, values, part),
        }
    }

    /// Gets a field if it is due.
    #[inline(always)]
    pub fn get<T: Element>(
        self,
        consumer: &mut Consumer,
        values: &mut [T],
        coverage: Option<&mut [f64]>,
    ) -> Result<Status> {
        match (coverage, self.waits) {
            (None, true) => consumer.get(self.time, values),
            (None, false) => consumer.try_get(self.time, values),
            (Some(part), true) => consumer.get_with_coverage(self.time, values, part),
            (Some(part), false) => consumer.try_get_with_coverage(self.time, values, part),
        }
    }
}
