//! Where a ring lies in the arena. The plan decides that, and both ends of the ring follow it.

use serde::{Deserialize, Serialize};
use shm_layout::RingCounter;

/// The size of a huge page, in bytes.
pub(crate) const HUGE_PAGE: u64 = 2 << 20;

/// Offsets in the arena, and sizes, of one ring.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RingAt {
    /// The head, the count of filled pieces 8 bytes further on, and a tag for each slot. The two
    /// [`RingCounter`]s overlap, each with its words in the other's padding. So their values and the first tags
    /// share a cache line, and one miss brings a reader all of them.
    pub control: u64,
    /// Whether samples are large enough to be published in pieces.
    pub has_pieces: bool,
    /// A stamp for each slot.
    pub stamps: u64,
    pub slots: u64,
    pub slot_bytes: usize,
    /// Only for small slots: the offset of the seal in each, which is just behind the sample.
    pub seal: Option<usize>,
    pub depth: usize,
    /// Only for an elastic ring.
    pub spares: Option<SparesAt>,
}

impl RingAt {
    /// The bytes from `control` on, in a ring of so many slots.
    pub fn control_bytes(depth: usize) -> usize {
        size_of::<RingCounter>() + 8 + 8 * depth
    }

    /// The offset of the count of filled pieces, if there is one.
    pub(super) fn filled(&self) -> Option<u64> {
        self.has_pieces.then_some(self.control.saturating_add(8))
    }

    /// The offset of the tags.
    pub(super) fn tags(&self) -> u64 {
        self.control.saturating_add(Self::control_bytes(0) as u64)
    }
}

/// The slots that an elastic ring may add. They, their tags and their stamps lie in a hole of the data
/// file, and get their pages one by one.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct SparesAt {
    /// The word that counts those that have pages.
    pub in_use: u64,
    pub tags: u64,
    pub stamps: u64,
    pub slots: u64,
    /// How many there can be.
    pub limit: usize,
}
