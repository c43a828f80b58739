//! Regridding between grids: weights and kernels, on plain slices.

mod budget;
mod conserve;
mod copy;
mod cores;
mod kernels;
mod merge;
mod options;
mod pipeline;
mod plan;
mod regridder;
mod route;
mod sample;
mod shared;
mod stages;
mod sum;
#[cfg(test)]
mod tests;
mod threads;
mod tiles;
mod transfer;
mod weights;
mod worker;

use crate::simd;
pub use budget::{reach, uncovered};
pub use conserve::Board;
pub use cores::{on_task_cores, task_core_count};
pub use merge::{Contributor, Merge};
pub use options::{Conserve, Fill, Method, Normalize, RegridOptions, Vertical};
pub use regridder::Regridder;
pub use sample::{Direction, Output, Part, Piece, Sample};
pub use stages::convert::widen;
pub use sum::ExactSum;
pub use threads::Threads;
pub use transfer::Transfer;
pub use weights::table::End;
pub use weights::table::WeightTable;
