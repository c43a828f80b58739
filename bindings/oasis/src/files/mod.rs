//! The files of a run, under OASIS's names and in its layouts.
//!
//! No task gathers a field. Each reads its own cells, and writes them while it holds the run's lock.

mod cells;
mod folder;
mod grids;
mod history;
mod lock;
mod log;
mod restart;
mod staging;

pub use cells::{CellsInFile, InputFile, first_there};
pub use folder::FolderClaim;
pub use grids::{GridFiles, GridPiece};
pub use history::{History, read_record};
pub use lock::RunLock;
pub use log::{Log, tell};
pub use restart::{Members, Restart, SavedWindow};
pub use staging::{end_leg, publish_grids};
