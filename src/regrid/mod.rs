//! Regridding between grids: weights and kernels, on plain slices.
//!
//! ```
//! use couplet::{Grid, RegridOptions, Regridder};
//!
//! let (source, target) = (Grid::named("r2x2")?, Grid::named("r1x1")?);
//! let mut regridder = Regridder::new(&source, &target, &RegridOptions::default())?;
//! let mut mean = [0.0];
//! regridder.apply(&[1.0, f64::NAN, 3.0, 5.0], &mut mean)?;
//! assert_eq!(mean, [3.0]);
//! # Ok::<(), couplet::Error>(())
//! ```
//!
//! Results are the same bits for any tiling, thread count and instruction set.

mod budget;
mod conserve;
mod copy;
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
pub(crate) use budget::{reach, uncovered};
pub(crate) use conserve::Board;
pub(crate) use merge::{Contributor, Merge};
pub use options::{Conserve, Fill, Method, Normalize, RegridOptions, Vertical};
pub use regridder::Regridder;
pub(crate) use sample::{Direction, Output, Part, Piece, Sample};
pub(crate) use stages::convert::widen;
#[doc(hidden)]
pub use sum::ExactSum;
pub(crate) use threads::Threads;
pub(crate) use transfer::Transfer;
pub(crate) use weights::table::End;
pub use weights::table::WeightTable;
