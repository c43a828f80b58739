//! The files of a checkpoint. `port` fills and reads them, and `broker` decides when.
//!
//! A checkpoint is a folder. Each task writes its part into `RUN-TIME.partial`; whichever task
//! completes the set writes the manifest and renames the folder.

mod folder;
pub(crate) mod format;
mod latest;

pub(crate) use folder::{Folder, check_writable, discard_unfinished, failed, prepare};
pub(crate) use format::Manifest;
pub(crate) use latest::latest;
