//! The producer's end of links: each sample that a task on another host wants goes there as it is published.

use std::rc::Rc;

use super::{
    Links,
    imports::{Interest, RingNeed},
    notes::garbled,
    post::{Move, Post},
    stretches::{Stretches, WalkPosition},
};
use crate::{
    error::Result,
    shm::{Arena, Peer, Readiness, RingAt, RingReader},
    time::Demand,
};

/// A sample crosses in messages of so many bytes. Each is packed and unpacked while it is in the
/// cache, and while the one before it is on its way.
const MESSAGE_BYTES: usize = 256 * 1024;

/// The links of one outlet.
pub(crate) struct Exports {
    post: Rc<Post>,
    links: Vec<Export>,
}

/// From one ring to one task.
struct Export {
    rank: usize,
    reader: RingReader,
    head: Peer,
    stretches: Stretches,
    total: usize,
    /// That task's cursors, in the mirror, and which samples each is for.
    readers: Box<[(Peer, Demand)]>,
    /// The samples below this have been sent or passed over.
    next: u64,
    has_ended: bool,
    /// Whether the ring has samples as they are sent, for other hosts alone.
    may_send_ahead: bool,
}

impl Exports {
    pub fn new(links: &Links) -> Self {
        Self {
            post: links.post.clone(),
            links: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Links a ring of the task in `seat` to all who need it. Returns the cursors that its writer must respect.
    pub fn add(
        &mut self,
        links: &Links,
        arena: &Arena,
        at: RingAt,
        seat: usize,
        is_read_here: bool,
    ) -> Result<Vec<Peer>> {
        let mut cursors = Vec::new();
        for (consumer, need) in links.needs_of(at) {
            let RingNeed {
                stretches, readers, ..
            } = need;
            let head = arena.peer(at.control, seat)?;
            // It reads only while the writer, which is this task, is idle. So it needs no cursor.
            let mut reader = RingReader::new(arena, head.clone());
            reader.add_ring(arena, at, seat)?;
            if !stretches.fit(at.slot_bytes) {
                return Err(garbled("it needs cells beyond a tile"));
            }
            let follow = |interest: Interest| {
                let cursor = links.mirror.cursor(interest.cursor, consumer.seat)?;
                links.mirror.advance(&cursor, interest.position);
                cursors.push(cursor.clone());
                Ok((cursor, interest.demand))
            };
            let is_unfiltered = readers.iter().all(|it| !it.demand.filter.is_reduction());
            self.links.push(Export {
                may_send_ahead: is_unfiltered && !is_read_here,
                rank: consumer.rank,
                reader,
                head,
                total: stretches.total(),
                stretches,
                readers: readers.into_iter().map(follow).collect::<Result<_>>()?,
                next: 0,
                has_ended: false,
            });
        }
        self.links.shrink_to_fit();
        Ok(cursors)
    }

    /// Sends a sample from the caller's array before it is copied into its slot, where it would
    /// only wait for its credit. This does nothing if a task on this host reads that ring too.
    #[inline(never)]
    pub fn send_ahead(&mut self, sample: u64, bytes: &[u8]) {
        let links = self.links.iter_mut();
        for link in links.filter(|link| link.may_send_ahead && link.is_wanted(sample)) {
            link.send(&self.post, sample, bytes);
            link.next = sample + 1;
        }
    }

    /// Passes on what the outlet has done since the last call: samples, gaps and its end.
    #[inline(never)]
    pub fn forward(&mut self) {
        (self.links.iter_mut()).for_each(|link| link.forward(&self.post));
    }
}

impl Export {
    fn forward(&mut self, post: &Post) {
        let (position, ring) = (self.head.position(), self.head.offset);
        let (head, is_closed) = (position.value, position.is_closed);
        let cursors = self.readers.iter().map(|(it, _)| it.signal().get());
        let mut has_gap = false;
        for sample in self.next.max(cursors.min().unwrap_or(head))..head {
            if self.is_wanted(sample) {
                // A producer may pass due times, and no reduction reaches back before time 0.
                has_gap = !matches!(self.reader.poll(sample..sample + 1), Readiness::Ready);
                if !has_gap {
                    self.send(post, sample, self.reader.slot(0, sample));
                }
            }
        }
        self.next = head;
        if has_gap {
            post.send(self.rank, ring, Move::Passed(head), 0, |_| ());
        }
        if is_closed && !std::mem::replace(&mut self.has_ended, true) {
            post.send(self.rank, ring, Move::End, 0, |_| ());
        }
    }

    /// Whether a get may yet need the sample.
    fn is_wanted(&self, sample: u64) -> bool {
        self.readers.iter().any(|(cursor, demand)| {
            cursor.signal().get() <= sample
                && (demand.filter.is_reduction() || demand.destination(sample as i64).is_some())
        })
    }

    fn send(&self, post: &Post, sample: u64, slot: &[u8]) {
        let mut place = WalkPosition::default();
        loop {
            let len = MESSAGE_BYTES.min(self.total - place.done);
            post.send(
                self.rank,
                self.head.offset,
                Move::Sample(sample),
                len,
                |out| {
                    (self.stretches).walk(&mut place, len, |from, to| {
                        out[to].copy_from_slice(&slot[from])
                    })
                },
            );
            if place.done == self.total {
                return;
            }
        }
    }
}
