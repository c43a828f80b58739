//! loom models of the ring and of sleeping and waking. They run the real protocol code, and each is
//! run again with one ordering weakened, to show that it would notice.

use std::{
    panic::catch_unwind,
    sync::atomic::Ordering::{self, Acquire, Relaxed, Release},
    time::Duration,
};

use loom::{
    cell::UnsafeCell,
    sync::{
        Condvar, Mutex,
        atomic::{AtomicU32, AtomicU64},
    },
    thread,
};

use super::{
    atomics::Atomics,
    ring::{CLOSED, PIECES, Ring, Slots, Stamp},
    signal::{Signal, sleep_on_any},
};

const SOUND: u8 = 0;
const NO_RELEASE: u8 = 1;
const NO_ACQUIRE: u8 = 2;
const NO_FENCE: u8 = 3;
const NO_RELEASE_FENCE: u8 = 4;
const NO_ACQUIRE_FENCE: u8 = 5;

/// The model's futex never times out, so a lost wake-up is a deadlock, which loom reports.
const FOREVER: Duration = Duration::MAX;

struct Model<const FLAW: u8>;

#[derive(Default)]
struct Futex {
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
struct Counter(AtomicU64, Futex);

impl Counter {
    fn signal<const FLAW: u8>(&self) -> Signal<'_, Model<FLAW>> {
        Signal {
            value: &self.0,
            sleepers: &self.1,
        }
    }

    fn wait<const FLAW: u8>(&self, needed: u64) {
        while self.signal::<FLAW>().get() < needed {
            self.signal::<FLAW>().sleep(needed, FOREVER);
        }
    }
}

#[derive(Default)]
struct World {
    head: Counter,
    filled: Counter,
    cursors: [Counter; 2],
    tags: [AtomicU64; 2],
    stamp: AtomicU64,
    /// Only the accesses count: loom fails the model if two are not ordered.
    slots: [UnsafeCell<()>; 2],
    contents: [AtomicU64; 2],
    bell: Futex,
}

/// Runs every interleaving with up to `preemptions`. The world is not one of loom's `Arc`s, whose
/// clean-up would abort the process after a failed model.
fn check(preemptions: usize, model: impl Fn(std::rc::Rc<World>) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || model(Default::default()));
}

/// One writer sends `samples` through `depth` slots and closes the ring; each reader takes them all.
fn ring<const FLAW: u8>(depth: usize, readers: usize, samples: &'static [u64]) {
    fn view<const FLAW: u8>(world: &World, depth: usize) -> Ring<'_, Model<FLAW>> {
        Ring {
            head: world.head.signal(),
            tags: &world.tags[..depth],
            filled: None,
        }
    }
    check(4 - readers, move |world| {
        for reader in 0..readers {
            let world = world.clone();
            thread::spawn(move || {
                let ring = view::<FLAW>(&world, depth);
                let cursor = world.cursors[reader].signal::<FLAW>();
                for &sample in samples {
                    world.head.wait::<FLAW>(sample + 1);
                    let slot = ring.find(sample, 0).expect("the sample is in the ring");
                    world.slots[slot].with(|_| ());
                    assert_eq!(world.contents[slot].load(Relaxed), 100 + sample);
                    cursor.advance(sample + 1, &world.bell);
                }
                if readers == 1 {
                    world.head.wait::<FLAW>(CLOSED);
                    assert_eq!(ring.find(99, 0), None);
                }
            });
        }
        let ring = view::<FLAW>(&world, depth);
        let mut slots = Slots::new(depth, true);
        for &sample in samples {
            let slot = loop {
                let cursors = world.cursors[..readers].iter();
                match slots.claim(cursors.map(Counter::signal::<FLAW>), CLOSED) {
                    Ok(slot) => break slot,
                    Err(full) => world.cursors[full.reader].wait::<FLAW>(full.needed),
                }
            };
            world.slots[slot].with_mut(|_| ());
            world.contents[slot].store(100 + sample, Relaxed);
            slots.publish(&ring, sample, &world.bell);
            let cursors = world.cursors[..readers].iter();
            if sample == 2
                && let Some(slot) = slots.claim_early(cursors.map(Counter::signal::<FLAW>))
            {
                world.slots[slot].with_mut(|_| ());
            }
        }
        if readers == 1 {
            slots.close(&ring, &world.bell);
        }
    });
}

/// A reader takes each of a sample's two pieces as soon as it is there.
fn pieces<const FLAW: u8>() {
    fn view<const FLAW: u8>(world: &World) -> Ring<'_, Model<FLAW>> {
        Ring {
            head: world.head.signal(),
            tags: &world.tags,
            filled: Some(world.filled.signal()),
        }
    }
    check(3, |world| {
        let shared = world.clone();
        thread::spawn(move || {
            for piece in 0..2 {
                shared.filled.wait::<FLAW>(5 * PIECES + piece + 1);
                assert_eq!(view::<FLAW>(&shared).find(5, 0), Some(0));
                shared.slots[piece as usize].with(|_| ());
            }
        });
        let (ring, mut slots) = (view::<FLAW>(&world), Slots::new(2, true));
        assert_eq!(
            slots.claim::<Model<FLAW>>(std::iter::empty(), CLOSED),
            Ok(0)
        );
        world.slots[0].with_mut(|_| ());
        slots.publish_pieces(&ring, 5, 1, &world.bell);
        world.slots[1].with_mut(|_| ());
        slots.publish(&ring, 5, &world.bell);
    });
}

/// An observer copies a slot of two words while the writer fills it twice.
fn glimpse<const FLAW: u8>() {
    check(3, |world| {
        let shared = world.clone();
        thread::spawn(move || {
            let stamp = Stamp::<Model<FLAW>>(&shared.stamp);
            for sample in 0..2 {
                stamp.erase(false);
                for word in &shared.contents {
                    word.store(100 + sample, Relaxed);
                }
                stamp.set(sample);
            }
        });
        thread::spawn(move || {
            let mut copy = [0; 2];
            let load = || copy = world.contents.each_ref().map(|word| word.load(Relaxed));
            if Stamp::<Model<FLAW>>(&world.stamp).guard(0, load) {
                assert_eq!(copy, [100; 2]);
            }
        });
    });
}

fn two_sleepers<const FLAW: u8>() {
    check(3, |world| {
        for needed in [1, 2] {
            let world = world.clone();
            thread::spawn(move || world.head.wait::<FLAW>(needed));
        }
        world.head.signal::<FLAW>().advance(1, &world.bell);
        world.head.signal::<FLAW>().advance(2, &world.bell);
    });
}

fn either_of_two<const FLAW: u8>() {
    check(3, |world| {
        for (counter, value) in [(0, 1), (1, 2)] {
            let world = world.clone();
            thread::spawn(move || {
                let signal = world.cursors[counter].signal::<FLAW>();
                signal.advance(value, &world.bell);
            });
        }
        let awaited = world.cursors.iter().map(|c| (c.signal::<FLAW>(), 2));
        while awaited
            .clone()
            .all(|(signal, needed)| signal.get() < needed)
        {
            sleep_on_any(awaited.clone(), &world.bell, FOREVER);
        }
    });
}

#[test]
fn a_reader_sees_each_sample_whole_while_slots_are_reused() {
    ring::<SOUND>(2, 1, &[0, 2, 3]);
}

#[test]
fn the_writer_waits_for_the_slower_of_two_readers() {
    ring::<SOUND>(1, 2, &[0, 1]);
}

#[test]
fn a_reader_sees_each_piece_whole_while_the_next_is_written() {
    pieces::<SOUND>();
    assert!(catch_unwind(pieces::<NO_RELEASE>).is_err());
}

#[test]
fn an_observer_never_takes_a_torn_copy_for_whole() {
    glimpse::<SOUND>();
    assert!(catch_unwind(glimpse::<NO_RELEASE>).is_err());
    assert!(catch_unwind(glimpse::<NO_ACQUIRE>).is_err());
    assert!(catch_unwind(glimpse::<NO_RELEASE_FENCE>).is_err());
    assert!(catch_unwind(glimpse::<NO_ACQUIRE_FENCE>).is_err());
}

#[test]
fn no_wake_up_is_lost() {
    two_sleepers::<SOUND>();
    either_of_two::<SOUND>();
}

#[test]
fn the_ring_model_fails_without_release_or_acquire() {
    assert!(catch_unwind(|| ring::<NO_RELEASE>(2, 1, &[0, 2, 3])).is_err());
    assert!(catch_unwind(|| ring::<NO_ACQUIRE>(2, 1, &[0, 2, 3])).is_err());
}

#[test]
fn the_wake_up_models_fail_with_a_weaker_fence() {
    assert!(catch_unwind(two_sleepers::<NO_FENCE>).is_err());
    assert!(catch_unwind(either_of_two::<NO_FENCE>).is_err());
}
