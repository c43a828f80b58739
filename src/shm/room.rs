//! How much room elastic rings may take.

use rustix::{
    fs::fstatvfs,
    process::{Resource, getrlimit},
};

use super::segment::Segment;
use crate::{
    error::{Error, ErrorKind, Result},
    show::bytes,
};

/// The most bytes of spare slots that this process's `ulimit -v` and `-f` can bear, if it has either.
/// Slots that are never used count against both.
pub(crate) fn spare_limit() -> Option<u64> {
    let limits = [Resource::As, Resource::Fsize].map(|resource| getrlimit(resource).current);
    limits.into_iter().flatten().min().map(|limit| limit / 16)
}

impl Segment {
    /// Refuses to give a growing ring the last tenth of the file system, which the run's records and
    /// other runs need.
    pub fn check_room_to_grow(&self, needed: u64) -> Result<()> {
        let Ok(space) = fstatvfs(&self.data) else {
            return Ok(());
        };
        // A tmpfs without a limit reports no blocks.
        let [free, size] = [space.f_bavail, space.f_blocks].map(|blocks| blocks * space.f_frsize);
        if size == 0 || free >= needed + size / 10 {
            return Ok(());
        }
        let (dir, free, size) = (self.data_dir.display(), bytes(free), bytes(size));
        let message = format!("its ring cannot grow, since {dir} has only {free} of {size} free");
        Err(Error::new(ErrorKind::Memory, message))
    }
}
