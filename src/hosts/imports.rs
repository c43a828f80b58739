//! The consumer's end of links: the mirrored rings that other hosts fill, and the cursors that go back.
//!
//! A mirrored ring has as many slots as the producer's own. A sample always finds a free one, since its
//! producer found one under cursors that were no further on.

use std::{
    collections::{HashMap, hash_map::Entry},
    ops::Range,
    rc::Rc,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Links,
    notes::garbled,
    packed::{COPIES, Keeping, NeededBytes, Unpacker},
    post::{Move, Owed, Post, read_entry},
    stretches::{Stretches, WalkPosition},
};
use crate::{
    error::Result,
    memory::check_limit,
    shm::{Mirror, MirroredRing, Peer, RingAt, RingReader, RingWriter},
    time::{Demand, Format},
};

/// One reader of a ring.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Interest {
    /// The offset of its cursor.
    pub cursor: u64,
    /// The value that this starts from.
    pub position: u64,
    pub demand: Demand,
}

/// What one task reads of one ring on another host.
#[derive(Serialize, Deserialize)]
pub(super) struct RingNeed {
    /// The offset of the ring's head.
    pub ring: u64,
    pub stretches: Stretches,
    pub readers: Vec<Interest>,
}

/// A ring whose slots have so many `cells`, and those that are `needed`. Only the `unmasked` ones among
/// those cross.
pub(crate) struct WantedRing<'a> {
    pub at: RingAt,
    pub format: Format,
    pub cells: usize,
    pub needed: &'a [Range<usize>],
    pub unmasked: &'a [Range<usize>],
}

/// Where a reader finds the samples of another host's ring.
pub(crate) struct ImportedRing {
    /// Among that reader's rings.
    pub index: usize,
    /// If the samples are packed.
    pub unpacker: Option<Unpacker>,
}

/// The rings that other hosts fill for one task. Each is known by the offset of its head in the arena.
#[derive(Default)]
pub(super) struct Imports {
    rings: HashMap<u64, Box<Import>>,
    /// Until the producers are told.
    setting_up: SettingUp,
}

#[derive(Default)]
struct SettingUp {
    /// What is needed of each ring that is not connected yet.
    wanted: HashMap<u64, NeededBytes>,
    /// One for all rings with the same needs.
    keepings: HashMap<NeededBytes, Arc<Keeping>>,
    /// For each connected ring: its producer's seat, its copy, and what that producer is to be told.
    needs: HashMap<u64, (usize, MirroredRing, RingNeed)>,
    /// About the memory that their slots will take.
    bytes: usize,
}

struct Import {
    writer: RingWriter,
    keeping: Arc<Keeping>,
    /// How much of the next sample has come.
    place: WalkPosition,
}

impl Imports {
    /// Notes that some cells of a ring are needed. All such calls precede the first [`Self::connect`].
    pub fn want(&mut self, ring: WantedRing) {
        let needed = self.setting_up.wanted.entry(ring.at.control).or_default();
        needed.crossing.add(ring.unmasked, ring.format, ring.cells);
        needed.spanned.add(ring.needed, ring.format, ring.cells);
        needed.slot_bytes = ring.at.slot_bytes;
    }

    /// Adds a wanted ring, of the producer in `seat`, to a reader that has this `demand`.
    pub fn connect(
        &mut self,
        mirror: &Mirror,
        at: RingAt,
        seat: usize,
        reader: &mut RingReader,
        demand: Demand,
    ) -> Result<ImportedRing> {
        let setting_up = &mut self.setting_up;
        let import = match self.rings.entry(at.control) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(setting_up.begin(mirror, at, seat)?),
        };
        let (_, ring, need) = (setting_up.needs.get_mut(&at.control)).expect("it has begun");
        let cursor = reader.cursor();
        need.readers.push(Interest {
            cursor: cursor.offset,
            position: 0,
            demand,
        });
        import.writer.add_reader(cursor.clone());
        let keeping = &import.keeping;
        Ok(ImportedRing {
            index: mirror.add_to(reader, *ring)?,
            unpacker: (keeping.is_packed).then(|| Unpacker::new(keeping.clone())),
        })
    }

    /// What to ask of each producer, by its seat.
    pub fn take_needs(&mut self) -> Result<HashMap<usize, Vec<RingNeed>>> {
        let setting_up = std::mem::take(&mut self.setting_up);
        check_limit(setting_up.bytes, COPIES)?;
        let mut needs = HashMap::<_, Vec<_>>::new();
        for (seat, _, mut need) in setting_up.needs.into_values() {
            let cursors = self.rings[&need.ring].writer.cursors();
            for (interest, cursor) in need.readers.iter_mut().zip(cursors) {
                interest.position = cursor.signal().get();
            }
            needs.entry(seat).or_default().push(need);
        }
        Ok(needs)
    }

    /// Repeats in the mirror the moves of a message.
    pub fn take(&mut self, mirror: &Mirror, mut message: &[u8]) -> Result<()> {
        while !message.is_empty() {
            let (offset, what) = read_entry(&mut message)?;
            if let Move::Cursor(value) = what {
                mirror.advance(&mirror.cursor(offset, 0)?, value);
                continue;
            }
            let import = self.rings.get_mut(&offset);
            let import = import.ok_or_else(|| garbled("nobody asked for its ring"))?;
            match what {
                Move::Sample(sample) => import.fill(sample, std::mem::take(&mut message))?,
                Move::Passed(next) => import.writer.pass(next),
                _ => import.writer.close(),
            }
        }
        Ok(())
    }
}

impl SettingUp {
    /// Gives a wanted ring its place in the mirror.
    fn begin(&mut self, mirror: &Mirror, at: RingAt, seat: usize) -> Result<Box<Import>> {
        let needed = (self.wanted.remove(&at.control)).expect("the ring was wanted");
        let new = |needed: &NeededBytes| Arc::new(Keeping::new(needed.clone()));
        let keeping = self.keepings.entry(needed).or_insert_with_key(new).clone();
        let ring = mirror.add_ring(at, seat, keeping.is_packed.then_some(keeping.total))?;
        let need = RingNeed {
            ring: at.control,
            stretches: keeping.needed.crossing.clone(),
            readers: Vec::new(),
        };
        self.needs.insert(at.control, (seat, ring, need));
        self.bytes += keeping.resident() * at.depth;
        Ok(Box::new(Import {
            writer: mirror.writer(ring)?,
            keeping,
            place: WalkPosition::default(),
        }))
    }
}

impl Import {
    fn fill(&mut self, sample: u64, bytes: &[u8]) -> Result<()> {
        let (keeping, crossing) = (&*self.keeping, &self.keeping.needed.crossing);
        if self.writer.claim(u64::MAX).is_err() {
            check_limit(keeping.resident(), COPIES)?;
            self.writer.grow(|_| Ok(()))?;
            (self.writer.claim(u64::MAX)).map_err(|_| garbled("its sample has no slot"))?;
        }
        if bytes.len() > keeping.total - self.place.done {
            return Err(garbled("its sample is too long"));
        }
        let slot = self.writer.slot_mut().expect("the slot was claimed");
        if keeping.is_packed {
            slot[self.place.done..][..bytes.len()].copy_from_slice(bytes);
            self.place.done += bytes.len();
        } else {
            crossing.walk(&mut self.place, bytes.len(), |to, from| {
                slot[to].copy_from_slice(&bytes[from])
            });
        }
        if self.place.done == keeping.total {
            self.place = WalkPosition::default();
            self.writer.publish(sample);
        } else if !keeping.is_packed {
            // A get that waits copies these while they are in the cache, and the rest is on its way.
            (self.writer).publish_beginning(sample, crossing.next_byte(&self.place));
        }
        Ok(())
    }
}

/// The cursors of one inlet that producers on other hosts follow.
pub(crate) struct Credits {
    post: Rc<Post>,
    cursors: Vec<Followed>,
}

struct Followed {
    cursor: Peer,
    /// Its value when it was last looked at.
    seen: u64,
    /// See [`crate::plan::Stream::credit_slack`].
    slack: u64,
    ranks: Vec<usize>,
}

impl Credits {
    pub fn new(links: &Links) -> Self {
        Self {
            post: links.post.clone(),
            cursors: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cursors.is_empty()
    }

    /// Has the tasks of these ranks told of a cursor's moves from now on.
    pub fn add(&mut self, cursor: Peer, slack: usize, ranks: Vec<usize>) {
        self.cursors.extend((!ranks.is_empty()).then(|| Followed {
            seen: cursor.signal().get(),
            cursor,
            slack: slack as u64,
            ranks,
        }));
    }

    /// Passes on the moves since the last call.
    #[inline(never)]
    pub fn report(&mut self) {
        for followed in &mut self.cursors {
            let value = followed.cursor.signal().get();
            let moved = Owed {
                cursor: followed.cursor.offset,
                told: std::mem::replace(&mut followed.seen, value),
                value,
            };
            for &rank in followed.ranks.iter().filter(|_| value != moved.told) {
                self.post.credit(rank, moved, followed.slack);
            }
        }
    }
}
