//! The files of a checkpoint. `port` fills and reads them, and `broker` decides when.
//!
//! A checkpoint is a folder. Each task writes its part into `RUN-TIME.partial`; whichever task
//! completes the set writes the manifest and renames the folder.

mod folder;
pub(crate) mod format;
mod stock;

pub(crate) use folder::{CheckpointWriter, Memo, OwnState, Published, failed};
pub(crate) use format::Manifest;
pub(crate) use stock::{check_writable, discard_unfinished, latest, prepare};
