//! `couplet._core`, the private extension module behind the Python package.
//!
//! It takes flat, C-ordered arrays and options as text. Shapes, masks and conversions are the business
//! of the Python files beside it, and all other checks that of the library.
//!
//! Every function that computes with floats begins with `Door::enter`.

mod analysis;
mod array;
mod dataset;
mod error;
mod grid;
mod launch;
mod loan;
mod peek;
mod pool;
mod regridder;
mod shared;
mod task;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        grid::{Grid, Tile},
        loan::Loan,
        regridder::{Regridder, missing_value},
        task::{Task, TaskFacts},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::analysis::export(module)?;
        crate::dataset::export(module)?;
        crate::launch::export(module)?;
        crate::peek::export(module)?;
        crate::pool::export(module)
    }
}
