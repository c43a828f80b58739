//! loom models of the ring's two ends, and of sleeping and waking. They run the real code, and each
//! is run again with one ordering weakened, to show that it would notice.

mod world;

use std::{panic::catch_unwind, rc::Rc, sync::atomic::Ordering::Relaxed};

use loom::thread;
use world::{
    FOREVER, Model, ModelRing, NO_ACQUIRE, NO_ACQUIRE_FENCE, NO_FENCE, NO_RELEASE,
    NO_RELEASE_FENCE, SLOT_BYTES, SOUND, Shape, World,
};

use super::{
    ends::{Blocker, RingReader, RingWriter},
    ring::{CLOSED, SlotStamp},
    signal::sleep_on_any,
    streaming::Stores,
};

/// How loom and the models say what went wrong.
const RACE: &str = "Causality violation";
const LOST_WAKE_UP: &str = "deadlock; threads";
const UNTAGGED: &str = "the sample is not in the ring";
const TORN: &str = "the copy is torn";

/// Runs every interleaving with up to `preemptions`. The world is not one of loom's `Arc`s, whose
/// clean-up would abort the process after a failed model.
fn check(preemptions: usize, model: impl Fn(Rc<World>) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || model(Default::default()));
}

/// Asserts that a weakened model fails, and in the way that its flaw should make it.
#[track_caller]
fn assert_fails(model: fn(), symptom: &str) {
    assert_fails_by_any(model, &[symptom]);
}

#[track_caller]
fn assert_fails_by_any(model: fn(), symptoms: &[&str]) {
    let panic = catch_unwind(model).expect_err("the model did not notice its flaw");
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    let shows = |symptom: &&str| text.is_some_and(|text| text.contains(symptom));
    assert!(symptoms.iter().any(shows), "{text:?}");
}

fn content(sample: u64) -> [u8; SLOT_BYTES] {
    [100 + sample as u8; SLOT_BYTES]
}

fn wait<const FLAW: u8>(blocker: Blocker<'_, ModelRing<FLAW>>) {
    blocker.peer.wait::<FLAW>(blocker.needed);
}

/// Waits for a sample, and returns whether it came.
fn receive<const FLAW: u8>(reader: &mut RingReader<ModelRing<FLAW>>, sample: u64) -> bool {
    loop {
        match reader.find(sample..sample + 1) {
            Ok(absent) => return absent.is_none(),
            Err(blocker) => wait(blocker),
        }
    }
}

/// Claims a slot, growing the ring rather than waiting if it can.
fn claim<const FLAW: u8>(writer: &mut RingWriter<ModelRing<FLAW>>, shape: Shape) {
    loop {
        let may_grow = writer.depth() < shape.depth + shape.spares;
        match writer.claim(CLOSED) {
            Ok(()) => return,
            Err(_) if may_grow => writer.add_spare(),
            Err(blocker) => wait(blocker),
        }
    }
}

/// One writer sends `samples` and closes the ring; each reader takes them all.
fn ring<const FLAW: u8>(shape: Shape, readers: usize, samples: &'static [u64]) {
    // A second reader, growth or a look at the seal multiplies the interleavings.
    let is_large = readers > 1 || shape.spares > 0 || shape.has_seals;
    check(if is_large { 2 } else { 3 }, move |world| {
        for index in 0..readers {
            let mut reader = ModelRing::<FLAW>::reader(&world, shape, index);
            thread::spawn(move || {
                for &sample in samples {
                    assert!(receive(&mut reader, sample), "{UNTAGGED}");
                    assert_eq!(reader.slot(0, sample), content(sample));
                    reader.release(sample + 1);
                }
                assert!(readers > 1 || !receive(&mut reader, 99));
            });
        }
        let mut writer = ModelRing::<FLAW>::writer(&world, shape, readers);
        for &sample in samples {
            claim(&mut writer, shape);
            writer.slot_mut().unwrap().copy_from_slice(&content(sample));
            match shape.has_seals && sample > 0 {
                true => writer.publish_and_claim(sample),
                false => writer.publish(sample),
            }
            if sample == 2 {
                writer.warm();
            }
        }
        if readers == 1 {
            writer.close();
        }
    });
}

fn reused<const FLAW: u8>() {
    ring::<FLAW>(Shape::fixed(2), 1, &[0, 2, 3]);
}

/// The reader looks at the seal of the slot whose turn it is, and only then at the head.
fn small<const FLAW: u8>() {
    let shape = Shape {
        has_seals: true,
        ..Shape::fixed(2)
    };
    ring::<FLAW>(shape, 1, &[0, 2, 3]);
}

/// The reader looks at nothing but the seal. With one sample, nothing else orders anything.
fn watched<const FLAW: u8, const SAMPLES: usize>() {
    let shape = Shape {
        has_seals: true,
        ..Shape::fixed(1)
    };
    check(3, move |world| {
        let mut reader = ModelRing::<FLAW>::reader(&world, shape, 0);
        thread::spawn(move || {
            for sample in [0, 2].into_iter().take(SAMPLES) {
                if reader.watch(0, sample, 2) {
                    assert_eq!(reader.slot(0, sample), content(sample));
                }
                reader.release(sample + 1);
            }
        });
        let mut writer = ModelRing::<FLAW>::writer(&world, shape, 1);
        for sample in [0, 2].into_iter().take(SAMPLES) {
            claim(&mut writer, shape);
            writer.slot_mut().unwrap().copy_from_slice(&content(sample));
            writer.publish(sample);
        }
    });
}

/// The slots stop taking turns when the ring grows.
fn small_and_elastic<const FLAW: u8>() {
    let shape = Shape {
        spares: 1,
        has_seals: true,
        ..Shape::fixed(1)
    };
    ring::<FLAW>(shape, 1, &[0, 2, 3]);
}

fn elastic<const FLAW: u8>() {
    let shape = Shape {
        spares: 1,
        ..Shape::fixed(1)
    };
    ring::<FLAW>(shape, 1, &[0, 2, 3]);
}

/// A reader takes each of a sample's two pieces as soon as it is there.
fn pieces<const FLAW: u8>() {
    let shape = Shape {
        has_pieces: true,
        ..Shape::fixed(2)
    };
    check(3, move |world| {
        let reader = ModelRing::<FLAW>::reader(&world, shape, 0);
        thread::spawn(move || {
            let mut done = 0;
            while done < SLOT_BYTES {
                match reader.beginning(0, 5, done) {
                    Ok(filled) => {
                        let filled = filled.expect(UNTAGGED);
                        assert!(filled.len() > done && content(5).starts_with(filled));
                        done = filled.len();
                    }
                    Err(blocker) => wait(blocker),
                }
            }
        });
        let mut writer = ModelRing::<FLAW>::writer(&world, shape, 1);
        claim(&mut writer, shape);
        writer.publish_copy(5, &content(5), Stores::Cached);
    });
}

/// An observer copies a slot of two words while the writer fills it twice.
fn glimpse<const FLAW: u8>() {
    check(3, |world| {
        let shared = world.clone();
        thread::spawn(move || {
            let stamp = SlotStamp::<Model<FLAW>>(&shared.stamps[0]);
            for sample in 0..2 {
                stamp.erase(false);
                for word in &shared.observed {
                    word.store(100 + sample, Relaxed);
                }
                stamp.set(sample);
            }
        });
        thread::spawn(move || {
            let mut copy = [0; 2];
            let load = || copy = world.observed.each_ref().map(|word| word.load(Relaxed));
            if SlotStamp::<Model<FLAW>>(&world.stamps[0]).guard(0, load) {
                assert_eq!(copy, [100; 2], "{TORN}");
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
    reused::<SOUND>();
    // Without either, a reader may see a stale tag or an unfinished slot. loom stops at the first.
    assert_fails_by_any(reused::<NO_RELEASE>, &[UNTAGGED, RACE]);
    assert_fails_by_any(reused::<NO_ACQUIRE>, &[UNTAGGED, RACE]);
}

#[test]
fn a_reader_sees_a_small_sample_whole_as_soon_as_its_seal_shows() {
    small::<SOUND>();
    small_and_elastic::<SOUND>();
    watched::<SOUND, 2>();
    assert_fails(watched::<NO_RELEASE, 1>, RACE);
    assert_fails(watched::<NO_ACQUIRE_FENCE, 1>, RACE);
}

#[test]
fn a_reader_finds_each_sample_of_a_growing_ring_whole() {
    elastic::<SOUND>();
    assert_fails(elastic::<NO_RELEASE>, UNTAGGED);
    assert_fails(elastic::<NO_ACQUIRE>, UNTAGGED);
}

#[test]
fn the_writer_waits_for_the_slower_of_two_readers() {
    ring::<SOUND>(Shape::fixed(1), 2, &[0, 1]);
}

#[test]
fn a_reader_sees_each_piece_whole_while_the_next_is_written() {
    pieces::<SOUND>();
    assert_fails(pieces::<NO_FENCE>, LOST_WAKE_UP);
    assert_fails(pieces::<NO_RELEASE>, UNTAGGED);
}

#[test]
fn an_observer_never_takes_a_torn_copy_for_whole() {
    glimpse::<SOUND>();
    assert_fails(glimpse::<NO_RELEASE>, TORN);
    assert_fails(glimpse::<NO_ACQUIRE>, TORN);
    assert_fails(glimpse::<NO_RELEASE_FENCE>, TORN);
    assert_fails(glimpse::<NO_ACQUIRE_FENCE>, TORN);
}

#[test]
fn no_wake_up_is_lost() {
    two_sleepers::<SOUND>();
    either_of_two::<SOUND>();
    assert_fails(two_sleepers::<NO_FENCE>, LOST_WAKE_UP);
    assert_fails(either_of_two::<NO_FENCE>, LOST_WAKE_UP);
}
