//! Where a ring lies in the arena. The plan decides that, and both ends of the ring follow it.

use serde::{Deserialize, Serialize};

/// The size of a huge page, in bytes.
pub(crate) const HUGE_PAGE: u64 = 2 << 20;

/// Offsets in the arena, and sizes, of one ring.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RingAt {
    /// The head, followed by a tag for each slot.
    pub control: u64,
    /// The count of filled pieces, if samples are large enough to be published in pieces.
    pub filled: Option<u64>,
    pub stamps: StampsAt,
    pub slots: u64,
    pub slot_bytes: usize,
    pub depth: usize,
    /// Only for an elastic ring.
    pub spares: Option<SparesAt>,
}

/// Where the planned slots have their stamps.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum StampsAt {
    /// Side by side at this offset, where only observers look.
    Apart(u64),
    /// In each slot, behind a sample of so many bytes. Readers look there too.
    InSlots(usize),
}

impl RingAt {
    /// The offset of the first planned slot's stamp, and the bytes from one to the next.
    pub(super) fn stamps(&self) -> (u64, usize) {
        match self.stamps {
            StampsAt::Apart(first) => (first, 8),
            StampsAt::InSlots(at) => (self.slots.saturating_add(at as u64), self.slot_bytes),
        }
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
