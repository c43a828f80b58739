//! The plan as a relay needs it: every field, with all its rings and readers.

use std::sync::atomic::{AtomicU64, Ordering::Acquire};

use crate::{
    error::Result,
    plan::{Field, ReaderAt, ReaderId},
    run::{Index, Run},
    shm::{Arena, Ref},
};

/// The plan, which is the same on every host.
pub(super) struct RelayPlan {
    pub index: Index,
    pub arena: Arena,
    pub fields: Vec<Field>,
}

impl RelayPlan {
    pub fn read(run: &Run) -> Result<Self> {
        let segment = &run.segment;
        let index: Index = segment.read(segment.progress.plan.load(Acquire))?;
        Ok(Self {
            arena: segment.arena(index.arena.clone())?,
            fields: index.all_fields(run)?,
            index,
        })
    }

    pub fn reader(&self, id: ReaderId) -> ReaderAt {
        self.fields[id.field].streams[id.stream].readers[id.reader]
    }

    /// A reader's bit for each part.
    pub fn reads(&self, id: ReaderId) -> Result<Ref<[AtomicU64]>> {
        let parts = self.fields[id.field].parts.len();
        self.arena.slice(self.reader(id).reads, parts.div_ceil(64))
    }
}
