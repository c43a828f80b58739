//! How a task keeps the samples of another host's ring: in the shape of the producer's slots, or packed.
//!
//! Scattered needs would touch a page of every slot for a few cells. Such samples stay as they crossed,
//! and a get spreads them out in a *blank*: memory of a slot's shape that all like rings share.

use std::sync::Arc;

use memmap2::{Advice, MmapMut};
use parking_lot::Mutex;
use shm_layout::LINE;

use super::stretches::{Stretches, WalkPosition};
use crate::{
    error::{Error, ErrorKind, Result},
    memory::check_limit,
};

/// What messages call the memory that is meant here.
pub(super) const COPIES: &str = "the samples of other hosts";

/// Samples stay packed if that saves this factor in memory. Spreading them out costs a get one more copy.
const WORTH_PACKING: usize = 4;

/// Which bytes of a producer's slot a task needs.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct NeededBytes {
    /// Those that cross.
    pub crossing: Stretches,
    /// The same with the masked cells between.
    pub spanned: Stretches,
    pub slot_bytes: usize,
}

/// What the rings with the same needs share.
pub(super) struct Keeping {
    pub needed: NeededBytes,
    /// The number of bytes that cross.
    pub total: usize,
    pub is_packed: bool,
    /// Only the bytes that cross are ever written in one.
    free_blanks: Mutex<Vec<MmapMut>>,
}

impl Keeping {
    pub fn new(needed: NeededBytes) -> Self {
        let total = needed.crossing.total();
        let unpacked = needed.spanned.resident().min(needed.slot_bytes);
        Self {
            is_packed: (1..=unpacked / WORTH_PACKING).contains(&total.next_multiple_of(LINE)),
            total,
            needed,
            free_blanks: Mutex::default(),
        }
    }

    /// About the memory that one sample takes.
    pub fn resident(&self) -> usize {
        match self.is_packed {
            true => self.total,
            false => self.needed.spanned.resident(),
        }
    }

    fn new_blank(&self) -> Result<MmapMut> {
        check_limit(self.needed.spanned.resident(), COPIES)?;
        let blank = MmapMut::map_anon(self.needed.slot_bytes).map_err(|cause| {
            let message = format!("cannot map memory for {COPIES}: {cause}. Check `ulimit -v`");
            Error::new(ErrorKind::Memory, message)
        })?;
        // A kernel without huge pages knows no such advice.
        let _ = blank.advise(Advice::NoHugePage);
        Ok(blank)
    }
}

/// Gives one get the packed samples of a ring in the shape of the producer's slots.
pub(crate) struct Unpacker {
    keeping: Arc<Keeping>,
    /// By the parity of the sample, since a get reads one or two in a row.
    blanks: [Option<MmapMut>; 2],
}

impl Unpacker {
    pub(super) fn new(keeping: Arc<Keeping>) -> Self {
        let blanks = [None, None];
        Self { keeping, blanks }
    }

    /// Spreads out a sample from its slot in the mirror.
    pub fn unpack(&mut self, sample: u64, packed: &[u8]) -> Result<()> {
        let (keeping, place) = (&self.keeping, &mut self.blanks[sample as usize % 2]);
        let free = place.take().or_else(|| keeping.free_blanks.lock().pop());
        let blank = place.insert(free.map_or_else(|| keeping.new_blank(), Ok)?);
        let start = &mut WalkPosition::default();
        (keeping.needed.crossing).walk(start, keeping.total, |to, from| {
            blank[to].copy_from_slice(&packed[from])
        });
        Ok(())
    }

    /// A sample that has been unpacked.
    pub fn slot(&self, sample: u64) -> &[u8] {
        (self.blanks[sample as usize % 2].as_deref()).expect("the sample was unpacked")
    }

    /// Lets other gets have the blanks.
    pub fn release(&mut self) {
        let blanks = self.blanks.iter_mut().filter_map(Option::take);
        self.keeping.free_blanks.lock().extend(blanks);
    }
}
