//! A task's private copies of the counters and rings that lie on other hosts.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use shm_layout::{LINE, RingCounter};

use crate::{
    error::Result,
    shm::{Arena, Peer, RingAt, RingReader, RingWriter, SparesAt, mapping::damaged},
};

/// Memory that no other process has, of which only the pages that are touched exist.
///
/// It is as large as the arena, so copies of any of the arena's parts fit. Slots fill it from the
/// bottom and counters from the top, so that many counters share a page.
pub(crate) struct Mirror {
    memory: Arena,
    free_start: Cell<u64>,
    free_end: Cell<u64>,
    /// Where each cursor's copy lies, by the cursor's offset in the arena.
    cursors: RefCell<HashMap<u64, u64>>,
}

/// The copy of a ring of the task in `seat`.
#[derive(Clone, Copy)]
pub(crate) struct MirroredRing {
    copy: RingAt,
    original: RingAt,
    seat: usize,
}

impl Mirror {
    pub fn new(arena: &Arena) -> Result<Self> {
        let memory = arena.private_twin()?;
        Ok(Self {
            free_start: Cell::new(0),
            free_end: Cell::new(memory.mapping.extent().1 as u64),
            cursors: RefCell::default(),
            memory,
        })
    }

    /// The copy of the cursor at `offset` in the arena, which the task in `seat` advances.
    pub fn cursor(&self, offset: u64, seat: usize) -> Result<Peer> {
        let known = self.cursors.borrow().get(&offset).copied();
        let place = known.map_or_else(|| self.take_from_top(size_of::<RingCounter>()), Ok)?;
        if known.is_none() {
            self.cursors.borrow_mut().insert(offset, place);
        }
        let mut cursor = self.memory.peer(place, seat)?;
        cursor.offset = offset;
        Ok(cursor)
    }

    /// Repeats a move of a cursor on another host.
    pub fn advance(&self, cursor: &Peer, to: u64) {
        (cursor.signal()).advance(to, &self.memory.registration.progress.bell);
    }

    /// Makes room for a ring. With `packed_bytes` its slots hold only so many bytes, and come whole.
    pub fn add_ring(
        &self,
        original: RingAt,
        seat: usize,
        packed_bytes: Option<usize>,
    ) -> Result<MirroredRing> {
        let shape = packed_bytes.map_or(original, |bytes| RingAt {
            slot_bytes: bytes.next_multiple_of(LINE),
            has_pieces: false,
            seal: None,
            ..original
        });
        let spares = shape.spares.map(|SparesAt { limit, .. }| {
            Result::Ok(SparesAt {
                in_use: self.take_from_top(8)?,
                tags: self.take_from_bottom(8 * limit)?,
                stamps: self.take_from_bottom(8 * limit)?,
                slots: self.take_from_bottom(shape.slot_bytes * limit)?,
                limit,
            })
        });
        let copy = RingAt {
            control: self.take_from_top(RingAt::control_bytes(shape.depth))?,
            stamps: self.take_from_top(8 * shape.depth)?,
            slots: self.take_from_bottom(shape.slot_bytes * shape.depth)?,
            spares: spares.transpose()?,
            ..shape
        };
        Ok(MirroredRing {
            copy,
            original,
            seat,
        })
    }

    pub fn writer(&self, ring: MirroredRing) -> Result<RingWriter> {
        RingWriter::new(&self.memory, ring.copy, ring.seat).map(RingWriter::frugal)
    }

    /// Adds the ring to those of a reader, and returns its index there.
    pub fn add_to(&self, reader: &mut RingReader, ring: MirroredRing) -> Result<usize> {
        reader.add_copy_of(ring.original, &self.memory, ring.copy, ring.seat)
    }

    fn take_from_bottom(&self, bytes: usize) -> Result<u64> {
        let start = self.free_start.get();
        self.free_start.set(start + self.whole_lines(bytes)?);
        Ok(start)
    }

    fn take_from_top(&self, bytes: usize) -> Result<u64> {
        let start = self.free_end.get() - self.whole_lines(bytes)?;
        self.free_end.set(start);
        Ok(start)
    }

    /// So many bytes rounded up to cache lines, if they are free.
    fn whole_lines(&self, bytes: usize) -> Result<u64> {
        Some(bytes.next_multiple_of(LINE) as u64)
            .filter(|&bytes| bytes <= self.free_end.get() - self.free_start.get())
            .ok_or_else(|| damaged("other hosts name more than the arena holds"))
    }
}
