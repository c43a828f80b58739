//! What carries bytes between hosts, and how to wait for it.

use std::time::{Duration, Instant};

/// The longest message. MPI counts in 32 bits, and a sample may be far larger.
const PIECE: usize = 16 << 20;

/// Carries messages between the hosts of an experiment, which are numbered from 0. Those from one
/// host to another arrive in order. None is longer than 16 MiB.
pub trait Transport {
    /// The number of this host.
    fn host(&self) -> usize;

    /// How many hosts there are.
    fn hosts(&self) -> usize;

    /// Starts sending all messages, each to its host, and calls `meanwhile` until they are gone.
    /// `meanwhile` may receive.
    fn send(&self, messages: &[(usize, &[u8])], meanwhile: &mut dyn FnMut());

    /// The length of the next message from a host, if it has begun to arrive.
    fn arrival(&self, from: usize) -> Option<usize>;

    /// Receives the next messages from a host, which fill these buffers exactly, and calls
    /// `meanwhile` until they are there.
    fn receive(&self, from: usize, buffers: Vec<&mut [u8]>, meanwhile: &mut dyn FnMut());
}

/// The messages of a letter. The receiver does not know its length, so the last is a short one.
pub(super) fn letter_pieces(letter: &[u8]) -> impl Iterator<Item = &[u8]> {
    let whole = letter.chunks_exact(PIECE);
    let rest = whole.remainder();
    whole.chain([rest])
}

/// The messages of a sample.
pub(super) fn sample_pieces(sample: &[u8]) -> impl Iterator<Item = &[u8]> {
    sample.chunks(PIECE)
}

/// The next letter from a host, if it has begun to arrive.
pub(super) fn receive_letter(transport: &dyn Transport, from: usize) -> Option<Vec<u8>> {
    let (mut letter, mut len) = (Vec::new(), transport.arrival(from)?);
    loop {
        let (start, backoff) = (letter.len(), Backoff::carrying(len));
        letter.resize(start + len, 0);
        transport.receive(from, vec![&mut letter[start..]], &mut || backoff.pause());
        if len < PIECE {
            return Some(letter);
        }
        len = loop {
            match transport.arrival(from) {
                Some(len) => break len,
                None => backoff.pause(),
            }
        };
    }
}

/// Receives a sample that a letter has announced.
pub(super) fn receive_sample(transport: &dyn Transport, from: usize, sample: &mut [u8]) {
    let backoff = Backoff::carrying(sample.len());
    let pieces = sample.chunks_mut(PIECE).collect();
    transport.receive(from, pieces, &mut || backoff.pause());
}

/// One wait. MPI has nothing to sleep on, so a relay polls: eagerly at first, then between naps that
/// grow with the wait.
pub(super) struct Backoff {
    began: Instant,
    eager: Duration,
}

impl Backoff {
    const EAGER: Duration = Duration::from_micros(200);
    const LONGEST_NAP: Duration = Duration::from_millis(2);

    pub fn idle() -> Self {
        Self::carrying(0)
    }

    /// Some networks move data only while both ends poll. This allows for one of 100 MB/s.
    pub fn carrying(bytes: usize) -> Self {
        Self {
            began: Instant::now(),
            eager: Self::EAGER + Duration::from_nanos(10 * bytes as u64),
        }
    }

    pub fn pause(&self) {
        self.pause_with(std::thread::sleep);
    }

    /// A nap adds at most an eighth to the wait.
    pub fn pause_with(&self, nap: impl FnOnce(Duration)) {
        match self.began.elapsed() {
            waited if waited < self.eager => std::thread::yield_now(),
            waited => nap((waited / 8).min(Self::LONGEST_NAP)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_letter_ends_with_a_short_piece_even_if_it_fills_the_one_before() {
        let lengths = |len| Vec::from_iter(letter_pieces(&vec![0; len]).map(<[u8]>::len));
        assert_eq!(lengths(5), [5]);
        assert_eq!(lengths(PIECE), [PIECE, 0]);
        assert_eq!(lengths(2 * PIECE + 1), [PIECE, PIECE, 1]);
    }
}
