//! The files of a run, under OASIS's names and in its layouts.
//!
//! No task gathers a field. Each reads its own cells, and writes them while it holds the run's lock.

mod cells;
mod grids;
mod history;
mod lock;
mod log;
mod restart;

pub use cells::{CellsInFile, InputFile, is_there};
pub use grids::{GridFiles, GridPiece};
pub use history::{History, read_record};
pub use lock::RunLock;
pub use log::{Log, tell};
pub use restart::{Members, Restart, SavedWindow};
