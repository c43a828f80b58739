//! What the models run on: loom's atomics, of which one ordering may be weakened, and a small ring.

use std::{
    cell::UnsafeCell,
    ops::Range,
    ptr::NonNull,
    rc::Rc,
    sync::atomic::Ordering::{self, Acquire, Relaxed, Release},
    time::Duration,
};

use loom::sync::{
    Condvar, Mutex,
    atomic::{AtomicU32, AtomicU64},
};

use crate::shm::{
    atomics::Atomics,
    ends::{RingMemory, RingReader, RingWriter},
    huge::Access,
    ring::{HasSpares, RingWords, SlotSeal, SlotStamp, Spares},
    signal::Signal,
};

const PIECE_BYTES: usize = 8;
pub const SLOT_BYTES: usize = 2 * PIECE_BYTES;

pub const SOUND: u8 = 0;
pub const NO_RELEASE: u8 = 1;
pub const NO_ACQUIRE: u8 = 2;
pub const NO_FENCE: u8 = 3;
pub const NO_RELEASE_FENCE: u8 = 4;
pub const NO_ACQUIRE_FENCE: u8 = 5;

/// The model's futex never times out, so a lost wake-up is a deadlock, which loom reports.
pub const FOREVER: Duration = Duration::MAX;

pub struct Model<const FLAW: u8>;

#[derive(Default)]
pub struct Futex {
    word: AtomicU32,
    queue: Mutex<()>,
    woken: Condvar,
}

impl<const FLAW: u8> Model<FLAW> {
    fn weaken(order: Ordering) -> Ordering {
        match (FLAW, order) {
            (NO_RELEASE, Release) | (NO_ACQUIRE, Acquire) => Relaxed,
            _ => order,
        }
    }
}

impl<const FLAW: u8> Atomics for Model<FLAW> {
    type U64 = AtomicU64;
    type Futex = Futex;

    fn load(word: &AtomicU64, order: Ordering) -> u64 {
        word.load(Self::weaken(order))
    }

    fn store(word: &AtomicU64, value: u64, order: Ordering) {
        word.store(value, Self::weaken(order));
    }

    fn fence(order: Ordering) {
        loom::sync::atomic::fence(match (FLAW, order) {
            (NO_FENCE, _) => Ordering::AcqRel,
            (NO_RELEASE_FENCE, Release) | (NO_ACQUIRE_FENCE, Acquire) => return,
            _ => order,
        });
    }

    fn futex_load(futex: &Futex, order: Ordering) -> u32 {
        futex.word.load(order)
    }

    fn futex_or(futex: &Futex, bits: u32, order: Ordering) -> u32 {
        futex.word.fetch_or(bits, order)
    }

    fn futex_add(futex: &Futex, amount: u32, order: Ordering) {
        futex.word.fetch_add(amount, order);
    }

    fn futex_swap(futex: &Futex, value: u32, order: Ordering) -> u32 {
        futex.word.swap(value, order)
    }

    fn sleep(futex: &Futex, expected: u32, _: Duration) {
        let queue = futex.queue.lock().unwrap();
        if futex.word.load(Relaxed) == expected {
            drop(futex.woken.wait(queue));
        }
    }

    fn wake_all(futex: &Futex) {
        drop(futex.queue.lock());
        futex.woken.notify_all();
    }
}

#[derive(Default)]
pub struct Counter(AtomicU64, Futex);

impl Counter {
    pub fn signal<const FLAW: u8>(&self) -> Signal<'_, Model<FLAW>> {
        Signal {
            value: &self.0,
            sleepers: &self.1,
        }
    }

    pub fn wait<const FLAW: u8>(&self, needed: u64) {
        while self.signal::<FLAW>().get() < needed {
            self.signal::<FLAW>().sleep(needed, FOREVER);
        }
    }
}

#[derive(Default)]
pub struct World {
    pub head: Rc<Counter>,
    filled: Rc<Counter>,
    pub cursors: [Rc<Counter>; 2],
    pub bell: Rc<Futex>,
    spares_in_use: AtomicU64,
    tags: [AtomicU64; 2],
    pub stamps: [AtomicU64; 2],
    seals: [AtomicU64; 2],
    slots: [UnsafeCell<[u64; 2]>; 2],
    /// By slot and piece. Each loan is an access, and loom fails the model if two are not ordered.
    loans: [[loom::cell::UnsafeCell<()>; 2]; 2],
    /// A slot as an observer reads it.
    pub observed: [AtomicU64; 2],
}

/// A ring has two slots at most, spare ones included.
#[derive(Clone, Copy)]
pub struct Shape {
    pub depth: usize,
    pub spares: usize,
    pub has_pieces: bool,
    pub has_seals: bool,
}

impl Shape {
    pub fn fixed(depth: usize) -> Self {
        Self {
            depth,
            spares: 0,
            has_pieces: false,
            has_seals: false,
        }
    }
}

pub struct ModelRing<const FLAW: u8>(Rc<World>, Shape);

impl<const FLAW: u8> ModelRing<FLAW> {
    pub fn writer(world: &Rc<World>, shape: Shape, readers: usize) -> RingWriter<Self> {
        let mut writer = RingWriter::over(Self(world.clone(), shape), world.bell.clone());
        for cursor in &world.cursors[..readers] {
            writer.add_reader(cursor.clone());
        }
        writer
    }

    pub fn reader(world: &Rc<World>, shape: Shape, index: usize) -> RingReader<Self> {
        let mut reader = RingReader::through(world.cursors[index].clone(), world.bell.clone());
        reader.add(Self(world.clone(), shape));
        reader
    }
}

impl<const FLAW: u8> HasSpares<Model<FLAW>> for ModelRing<FLAW> {
    fn spares(&self) -> Option<Spares<'_, Model<FLAW>>> {
        let Self(world, shape) = self;
        (shape.spares > 0).then(|| Spares {
            in_use: &world.spares_in_use,
            tags: &world.tags[shape.depth..],
        })
    }
}

#[expect(unsafe_code, reason = "the promise that the ends rely on")]
// SAFETY: each slot is an array of words in a cell, which the `Rc` keeps.
unsafe impl<const FLAW: u8> RingMemory for ModelRing<FLAW> {
    type Atomics = Model<FLAW>;
    type Counter = Rc<Counter>;
    type Bell = Rc<Futex>;

    fn signal(counter: &Rc<Counter>) -> Signal<'_, Model<FLAW>> {
        counter.signal()
    }

    fn ring(&self) -> RingWords<'_, Model<FLAW>> {
        let Self(world, shape) = self;
        RingWords {
            head: world.head.signal(),
            tags: &world.tags[..shape.depth],
            filled: self.filled().map(Self::signal),
            spares: self,
        }
    }

    fn head(&self) -> &Rc<Counter> {
        &self.0.head
    }

    fn filled(&self) -> Option<&Rc<Counter>> {
        self.1.has_pieces.then_some(&self.0.filled)
    }

    fn stamp(&self, slot: usize) -> SlotStamp<'_, Model<FLAW>> {
        SlotStamp(&self.0.stamps[slot])
    }

    fn has_seals(&self) -> bool {
        self.1.has_seals
    }

    fn seal(&self, slot: usize) -> SlotSeal<'_, Model<FLAW>> {
        SlotSeal(&self.0.seals[slot])
    }

    fn prefetch(&self, _: usize) {}

    fn prefetch_to_fill(&self, _: usize) {}

    fn prefetch_to_advance(_: &Self::Counter) {}

    fn sample_bytes(&self) -> usize {
        SLOT_BYTES
    }

    fn piece_bytes(&self) -> usize {
        PIECE_BYTES
    }

    fn stretch(&self, slot: usize, bytes: Range<usize>, access: Access) -> NonNull<[u8]> {
        let pieces = bytes.start / PIECE_BYTES..bytes.end.div_ceil(PIECE_BYTES);
        for piece in &self.0.loans[slot][pieces] {
            match access {
                Access::Read => piece.with(|_| ()),
                Access::Write => piece.with_mut(|_| ()),
            }
        }
        let start = self.0.slots[slot].get().cast::<u8>();
        let start = NonNull::new(start.wrapping_add(bytes.start)).unwrap();
        NonNull::slice_from_raw_parts(start, bytes.len())
    }
}
