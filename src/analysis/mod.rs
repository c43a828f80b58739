//! Reductions of fields, and the vorticity and divergence of winds, on plain slices.
//!
//! NaN stands for missing data, in and out. No result depends on the number of threads.
//!
//! ```
//! use couplet::{Grid, analysis::{Analysis, Operation}};
//!
//! let grid = Grid::named("r360x181")?;
//! let row = |lat: &f64| [40.0 * lat.to_radians().cos(); 360];
//! let u: Vec<f64> = grid.y().iter().flat_map(row).collect();
//! let v = vec![0.0; grid.len()];
//!
//! let vorticity = Analysis::new(Operation::Vorticity, &grid, None, 1)?;
//! let mut zeta = vec![0.0; vorticity.grid().len()];
//! vorticity.apply(&[&u, &v], &mut zeta)?;
//! assert!((zeta[120 * 360] - 6.278e-6).abs() < 1e-9); // At 30°N.
//! # Ok::<(), couplet::Error>(())
//! ```

mod area;
mod border;
mod differences;
mod fit;
mod fluxes;
mod neighbours;
mod operation;
mod poisson;
mod prepared;
mod reduce;

use std::ops::{Add, Mul, Sub};

use crate::{element::Element, error::Result, regrid::Threads};
pub use operation::{Dimension, Operation};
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
    (out, unit): (&mut [T], usize),
    work: impl Fn(usize, &mut [T]) + Sync,
) -> Result<()> {
    let units = (out.len() / unit).div_ceil(threads.shares(cells)).max(1);
    let stretches = out.chunks_mut(units * unit).enumerate().collect();
    let done = threads.map_owned(stretches, cells, |(k, out)| work(k * units, out));
    done.map(drop)
}
