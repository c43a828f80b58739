//! Messages of any length from one process to another, through a ring of words.
//!
//! A message is a tag, a length in bytes, and the bytes padded to whole words. A long one passes in
//! pieces, while the receiver takes it out. Neither end ever blocks: each says what it awaits. Words
//! are stored before `written` is advanced and loaded before `read` is, as in the ring of samples, so
//! a sender that is killed leaves whole messages and at most the start of one more.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use shm_layout::pool::{PIPE_WORDS, Pipe};

use super::{Ref, Signal, nameless};
use crate::error::Result;

const WORD: usize = size_of::<u64>();
const HEADER: usize = 2;
/// Words are published at least this often, and handed back no more often.
const PIECE: usize = PIPE_WORDS / 8;

/// Both ends of a new pipe, to be parted by a fork. `bell` wakes whoever sleeps on several pipes.
pub(crate) fn pipe(bell: &Ref<AtomicU32>) -> Result<(Sender, Receiver)> {
    let end = PipeEnd {
        pipe: nameless()?,
        bell: bell.clone(),
        position: 0,
        other: 0,
    };
    let sender = Sender {
        end: end.clone(),
        sent: None,
    };
    let receiver = Receiver {
        end,
        released: 0,
        header: None,
        body: Vec::new(),
    };
    Ok((sender, receiver))
}

#[derive(Clone)]
struct PipeEnd {
    pipe: Ref<Pipe>,
    bell: Ref<AtomicU32>,
    /// The words that this end has passed.
    position: u64,
    /// The other end's counter when it was last looked at.
    other: u64,
}

impl PipeEnd {
    fn written(&self) -> Signal<'_> {
        Signal::from(&self.pipe.written.0)
    }

    fn read(&self) -> Signal<'_> {
        Signal::from(&self.pipe.read.0)
    }

    /// Passes up to `count` words, stopping at the end of the ring.
    fn pass(&mut self, count: usize) -> &[AtomicU64] {
        let first = self.position as usize % PIPE_WORDS;
        let words = &self.pipe.words[first..PIPE_WORDS.min(first + count)];
        self.position += words.len() as u64;
        words
    }
}

pub(crate) struct Sender {
    end: PipeEnd,
    /// The bytes that are out, of a message that has been begun.
    sent: Option<usize>,
}

impl Sender {
    /// The free words. It looks at the receiver only if it knows of fewer than `wanted`.
    fn room(&mut self, wanted: usize) -> usize {
        let room = |end: &PipeEnd| PIPE_WORDS - (end.position - end.other) as usize;
        if room(&self.end) < wanted {
            self.end.other = self.end.read().get();
        }
        room(&self.end)
    }

    /// Whether one call would send all of a message of so many bytes.
    pub fn fits(&mut self, len: usize) -> bool {
        let words = HEADER + len.div_ceil(WORD);
        self.room(words) >= words
    }

    /// Sends as much as there is room for. Until that is all, call again with the same message.
    pub fn send(&mut self, tag: u64, body: &[u8]) -> bool {
        if self.sent.is_none() {
            if self.room(HEADER) < HEADER {
                return false;
            }
            for word in [tag, body.len() as u64] {
                self.end.pass(1)[0].store(word, Relaxed);
            }
        }
        let mut sent = self.sent.take().unwrap_or(0);
        loop {
            let wanted = (body.len() - sent).div_ceil(WORD).min(PIECE);
            let count = wanted.min(self.room(wanted));
            let words = self.end.pass(count);
            let piece = &body[sent..body.len().min(sent + words.len() * WORD)];
            let (whole, rest) = piece.as_chunks::<WORD>();
            for (word, bytes) in words.iter().zip(whole) {
                word.store(u64::from_le_bytes(*bytes), Relaxed);
            }
            if let Some(last) = words.get(whole.len()) {
                let bytes = rest.iter().rev();
                last.store(bytes.fold(0, |word, &b| word << 8 | u64::from(b)), Relaxed);
            }
            sent += piece.len();
            (self.end.written()).advance(self.end.position, &self.end.bell);
            if sent == body.len() {
                return true;
            }
            if count == 0 {
                self.sent = Some(sent);
                return false;
            }
        }
    }

    /// What lets an unfinished message go on.
    pub fn awaited(&self) -> (Signal<'_>, u64) {
        (self.end.read(), self.end.other + 1)
    }
}

pub(crate) struct Receiver {
    end: PipeEnd,
    /// The value of `read`.
    released: u64,
    /// The tag and length of a message that has been begun.
    header: Option<(u64, usize)>,
    body: Vec<u8>,
}

impl Receiver {
    /// Takes note of what has been sent, and tells whether any of it is new.
    pub fn look(&mut self) -> bool {
        self.end.other = self.end.written().get();
        self.end.other > self.end.position
    }

    /// The next message, if all of it had been sent at the last [`Self::look`].
    pub fn receive(&mut self) -> Option<(u64, &[u8])> {
        let known = |end: &PipeEnd| (end.other - end.position) as usize;
        if self.header.is_none() && known(&self.end) >= HEADER {
            let [tag, len] = [(); HEADER].map(|()| self.end.pass(1)[0].load(Relaxed));
            self.header = Some((tag, len as usize));
            self.body.clear();
        }
        let (tag, len) = self.header?;
        loop {
            let wanted = len.saturating_sub(self.body.len()).div_ceil(WORD);
            let count = wanted.min(PIECE).min(known(&self.end));
            let (words, filled) = (self.end.pass(count), self.body.len());
            self.body.resize(filled + words.len() * WORD, 0);
            for (bytes, word) in self.body[filled..].as_chunks_mut().0.iter_mut().zip(words) {
                *bytes = word.load(Relaxed).to_le_bytes();
            }
            // Less than a piece is ever held back, so a sender that waits for room will get some.
            if self.end.position - self.released >= PIECE as u64 {
                self.released = self.end.position;
                self.end.read().advance(self.released, &self.end.bell);
            }
            if self.body.len() >= len {
                self.header = None;
                return Some((tag, &self.body[..len]));
            }
            if count == 0 {
                return None;
            }
        }
    }

    /// What makes the next [`Self::look`] find more.
    pub fn awaited(&self) -> (Signal<'_>, u64) {
        (self.end.written(), self.end.other + 1)
    }
}
