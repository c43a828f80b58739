//! What an id stands for once registration has ended, and the calls that exchange it.

use couplet::{Consumer, DType, Element, Producer, Result, Status, interop};

use crate::{
    stamps::{StampReader, StampedTime},
    trace::{Level, trace},
};

/// In the simplified interface, one id may be both sent and got.
#[derive(Default)]
pub struct VariableEnds {
    /// One for each way in which consumers read the variable.
    pub senders: Vec<StampedProducer>,
    pub getter: Option<StampedConsumer>,
}

pub struct StampedProducer {
    pub producer: Producer,
    pub stamps: StampReader,
}

pub struct StampedConsumer {
    pub consumer: Consumer,
    pub dtype: DType,
    pub stamps: StampReader,
}

impl StampedProducer {
    /// Sends if the stamp is due. Earlier due times that had no call are given up.
    pub fn send<T: Element>(&mut self, stamp: f64, values: &[T]) -> Result<()> {
        let producer = &mut self.producer;
        let next = producer.next_time()?;
        let time = read(&mut self.stamps, producer.name(), stamp, next)?;
        if time > next {
            interop::pass_sends(producer, time)?;
        }
        let status = producer.send(time, values)?;
        remark(status, producer.name(), stamp);
        Ok(())
    }
}

impl StampedConsumer {
    /// Like [`StampedProducer::send`].
    pub fn get<T: Element>(&mut self, stamp: f64, values: &mut [T]) -> Result<()> {
        let consumer = &mut self.consumer;
        // The experiment file may have made the variable optional.
        let next = consumer.is_connected().then(|| consumer.next_time());
        let next = next.transpose()?;
        let due = next.unwrap_or(0.0);
        let time = read(&mut self.stamps, consumer.name(), stamp, due)?;
        if next.is_some_and(|next| time > next) {
            interop::pass_gets(consumer, time)?;
        }
        let status = consumer.get(time, values)?;
        remark(status, consumer.name(), stamp);
        Ok(())
    }
}

/// The time that a stamp stands for.
fn read(stamps: &mut StampReader, name: &str, stamp: f64, next: f64) -> Result<f64> {
    let meaning = stamps.read(stamp, next);
    let StampedTime { time, missed } =
        meaning.map_err(|error| error.context(format_args!("{name:?}")))?;
    if let Some(due) = missed {
        let warning = format_args!(
            "warning: {name:?} is due at {due}, and the time stamp {stamp} is too far off to stand for \
             that. Calls between due times exchange nothing"
        );
        trace(Level::Critical, warning);
    }
    Ok(time)
}

fn remark(status: Status, name: &str, stamp: f64) {
    if !status.is_done() {
        trace(
            Level::Remark,
            format_args!("{name:?} is not due at {stamp}"),
        );
    }
}
