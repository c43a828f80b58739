//! Reductions of fields, and the vorticity and divergence of winds, on plain slices.

mod area;
mod border;
mod differences;
mod fluxes;
mod operation;
mod poisson;
mod prepared;
mod quadratic;
mod reduce;

use std::ops::{Add, Mul, Sub};

use crate::{element::Element, error::Result, regrid::Threads};
pub use operation::{Dimension, Operation, check_quantity};
pub use prepared::{Analysis, Extreme};
pub use reduce::{Running, locate, reduce};

/// The element types that are analysed: `f32` and `f64`.
pub trait Real: Element + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}

impl Real for f32 {}
impl Real for f64 {}

/// Shares `out` among threads in stretches of whole units, and tells `work` the index of each
/// stretch's first unit. Together it is like reading so many cells.
fn share<T: Send>(
    threads: &Threads,
    cells: usize,
    out: &mut [T],
    unit: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) -> Result<()> {
    let units = (out.len() / unit).div_ceil(threads.shares(cells)).max(1);
    let stretches = out.chunks_mut(units * unit).enumerate().collect();
    let done = threads.map_owned(stretches, cells, |(k, out)| work(k * units, out));
    done.map(drop)
}
