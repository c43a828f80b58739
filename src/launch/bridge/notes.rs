//! What relays tell each other. A letter is a series of notes, followed by the samples they announce.

use serde::{Deserialize, Serialize};

use super::standstill::Standstill;
use crate::{
    error::{Error, ErrorKind, Result},
    plan::{Declarations, Field, ReaderId},
    run::{budget::Account, messages::Message},
    shm::RingAt,
    time::Demand,
};

#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    /// About one of the sender's seats.
    Seat(usize, News),
    /// A grid, a mesh or a table of weights that later declarations name by this key.
    Record(u64, Vec<u8>),
    /// All of the sender's tasks are ready, and these are their readers of the receiver's fields.
    Ready(Vec<Interest>),
    /// One of those readers, by its place in that list, has moved its cursor.
    Cursor(usize, u64),
    /// A sample follows the letter. Rings are numbered as by [`crossings`].
    Sample {
        ring: usize,
        sample: u64,
        bytes: usize,
    },
    /// A ring's producer has come to this sample without some that were wanted.
    Passed(usize, u64),
    /// A ring has no more samples.
    End(usize),
    /// The sender has come to a standstill, or has left it.
    Standstill(Option<Standstill>),
    /// The sender's last note, with the reason if the run has failed.
    Farewell(Option<Error>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum News {
    Joined,
    Traded(Message),
    /// With its [`shm_layout::Seat::searched`].
    Asking(u32),
    Posted(Box<Declarations>),
    /// The model time of its latest exchange.
    Time(f64),
    /// With its share of the budgets.
    Finished(Vec<(usize, Account)>),
}

/// A reader of a field that another host produces.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Interest {
    pub id: ReaderId,
    pub demand: Demand,
    /// A bit for each part that it reads.
    pub reads: Vec<u64>,
    pub cursor: u64,
}

/// A ring that is read on another host than its producer's.
pub(super) struct Crossing {
    pub at: RingAt,
    /// The producer's.
    pub seat: usize,
    /// Its readers there, by their place among the interests.
    pub readers: Vec<usize>,
}

/// The rings that these readers read, in an order on which both hosts agree.
pub(super) fn crossings(fields: &[Field], interests: &[Interest]) -> Vec<Crossing> {
    let mut rings = indexmap::IndexMap::new();
    for (reader, Interest { id, reads, .. }) in interests.iter().enumerate() {
        let field = &fields[id.field];
        let stream = &field.streams[id.stream];
        let is_read = |part: &usize| reads[part / 64] >> (part % 64) & 1 == 1;
        for part in (0..field.parts.len()).filter(is_read) {
            let ring = rings.entry((id.field, id.stream, part));
            let ring = ring.or_insert_with(|| Crossing {
                at: stream.rings[part],
                seat: field.parts[part].0,
                readers: Vec::new(),
            });
            ring.readers.push(reader);
        }
    }
    rings.into_values().collect()
}

/// Adds to a letter.
pub(super) fn write(letter: &mut Vec<u8>, content: &impl Serialize) {
    postcard::to_io(content, letter).expect("a vector takes any note");
}

/// Takes from the front of a letter.
pub(super) fn read<T: serde::de::DeserializeOwned>(letter: &mut &[u8]) -> Result<T> {
    let (content, rest) = postcard::take_from_bytes(letter).map_err(garbled)?;
    *letter = rest;
    Ok(content)
}

pub(super) fn garbled(cause: impl std::fmt::Display) -> Error {
    let message = format!("a message from another bridge makes no sense: {cause}");
    Error::new(ErrorKind::Io, message)
}
