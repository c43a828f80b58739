//! The samples that go to one other host, and the cursors of its readers here.

use std::sync::atomic::Ordering::Relaxed;

use super::{
    notes::{Interest, Note, crossings, write},
    plan::RelayPlan,
};
use crate::{
    error::Result,
    run::Run,
    shm::{Peer, Reader, Signal},
    time::Demand,
};

#[derive(Default)]
pub(super) struct Exports {
    /// By interest. Only this relay moves them, and it never does while it lends a slot.
    cursors: Vec<(Peer, Demand)>,
    rings: Vec<Export>,
}

struct Export {
    reader: Reader,
    head: Peer,
    /// By their place among the cursors.
    readers: Vec<usize>,
    /// The samples below this have been sent or passed over.
    next: u64,
    /// The sample that the letter being written announces.
    picked: Option<u64>,
    /// Whether the latest search came by a sample that was wanted and never sent.
    has_gap: bool,
    ended: bool,
}

impl Exports {
    /// Makes the producers respect the other host's readers. This must precede the run's start.
    pub fn new(run: &Run, planned: &RelayPlan, interests: &[Interest]) -> Result<Self> {
        let (arena, mut exports) = (&planned.arena, Self::default());
        for interest in interests {
            let at = planned.reader(interest.id);
            for (word, bits) in planned.reads(interest.id)?.iter().zip(&interest.reads) {
                word.store(*bits, Relaxed);
            }
            let cursor = arena.peer(at.cursor, at.seat)?;
            exports.cursors.push((cursor, interest.demand));
            exports.move_cursor(run, exports.cursors.len() - 1, interest.cursor);
        }
        for crossing in crossings(&planned.fields, interests) {
            let mut reader = Reader::new(arena, exports.cursors[crossing.readers[0]].0.clone());
            reader.add_ring(arena, crossing.at, crossing.seat)?;
            exports.rings.push(Export {
                reader,
                head: arena.peer(crossing.at.control, crossing.seat)?,
                readers: crossing.readers,
                next: 0,
                picked: None,
                has_gap: false,
                ended: false,
            });
        }
        Ok(exports)
    }

    pub fn move_cursor(&mut self, run: &Run, reader: usize, to: u64) {
        let (cursor, _) = &self.cursors[reader];
        cursor.signal().advance(to, &run.segment.progress.bell);
    }

    /// Announces each ring's next sample that the other host wants, or its end. Returns how many
    /// notes that took.
    pub fn announce(&mut self, letter: &mut Vec<u8>) -> u64 {
        let mut notes = 0;
        let rings = self.rings.iter_mut().enumerate();
        for (ring, export) in rings.filter(|(_, export)| !export.ended) {
            let (head, closed) = export.head.position();
            export.picked = export.pick(&self.cursors, head);
            let has_gap = std::mem::take(&mut export.has_gap);
            let note = match export.picked {
                Some(sample) => Note::Sample {
                    ring,
                    sample,
                    bytes: export.reader.slot(0, sample).len(),
                },
                None if closed => {
                    export.ended = true;
                    Note::End(ring)
                }
                None if has_gap => Note::Passed(ring, export.next),
                None => continue,
            };
            write(letter, &note);
            notes += 1;
        }
        notes
    }

    /// The slots of the samples that were announced last.
    pub fn announced(&self) -> impl Iterator<Item = &[u8]> {
        let rings = self.rings.iter();
        rings.filter_map(|export| Some(export.reader.slot(0, export.picked?)))
    }

    /// The heads, and the values at which there is more to announce.
    pub fn awaited(&self) -> impl Iterator<Item = (Signal<'_>, u64)> + Clone {
        let open = self.rings.iter().filter(|export| !export.ended);
        open.map(|export| (export.head.signal(), export.next + 1))
    }
}

impl Export {
    /// The next sample below `head` that a get on the other host may need. The cursor of that get's
    /// reader holds it in the ring.
    fn pick(&mut self, cursors: &[(Peer, Demand)], head: u64) -> Option<u64> {
        if self.next >= head {
            return None;
        }
        let readers = self.readers.iter().map(|&reader| &cursors[reader]);
        let readers = readers.map(|(cursor, demand)| (cursor.signal().get(), demand));
        let lowest = readers.clone().map(|(cursor, _)| cursor).min()?;
        let wanted = |&sample: &u64| {
            readers.clone().any(|(cursor, demand)| {
                cursor <= sample
                    && (demand.filter.is_reduction() || demand.destination(sample as i64).is_some())
            })
        };
        // A producer may pass due times, and a reduction has no sample that reaches back before time 0.
        let exists = |&sample: &u64| {
            let exists = matches!(self.reader.poll(sample..sample + 1), Ok(None));
            self.has_gap |= !exists;
            exists
        };
        let picked = (self.next.max(lowest)..head).filter(wanted).find(exists);
        self.next = picked.map_or(head, |sample| sample + 1);
        picked
    }
}
