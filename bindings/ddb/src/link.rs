//! What an id stands for once registration has ended, and the calls that exchange it.

use couplet::{Consumer, DType, Element, Producer, Result, Status, interop};

use crate::{
    stamps::{Meaning, Stamps},
    trace::{Level, trace},
};

/// In the simplified interface, one id may be both sent and got.
#[derive(Default)]
pub struct Link {
    /// One for each way in which consumers read the variable.
    pub senders: Vec<Sender>,
    pub getter: Option<Getter>,
}

pub struct Sender {
    pub producer: Producer,
    pub stamps: Stamps,
}

pub struct Getter {
    pub consumer: Consumer,
    pub dtype: DType,
    pub stamps: Stamps,
}

impl Sender {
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

impl Getter {
    /// Like [`Sender::send`].
    pub fn get<T: Element>(&mut self, stamp: f64, values: &mut [T]) -> Result<()> {
        let consumer = &mut self.consumer;
        // The experiment file may have made the variable optional.
        let next = consumer.is_connected().then(|| consumer.next_time());
        let next = next.transpose()?;
        let time = read(
            &mut self.stamps,
            consumer.name(),
            stamp,
            next.unwrap_or(0.0),
        )?;
        if next.is_some_and(|next| time > next) {
            interop::pass_gets(consumer, time)?;
        }
        let status = consumer.get(time, values)?;
        remark(status, consumer.name(), stamp);
        Ok(())
    }
}

/// The time that a stamp stands for.
fn read(stamps: &mut Stamps, name: &str, stamp: f64, next: f64) -> Result<f64> {
    let meaning = stamps.read(stamp, next);
    let Meaning { time, missed } =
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
