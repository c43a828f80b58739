//! `couplet._core`, the private extension module behind the Python package.
//!
//! It takes flat, C-ordered arrays and options as text. Shapes, masks and conversions are the business
//! of the Python files beside it, and all other checks that of the library.
//!
//! Every function that computes with floats begins with `Door::enter`.

mod analysis;
mod array;
mod bmi;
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
        analysis::{analyse, locate, reduce},
        bmi::{ModelSection, ModelSteps, date_in, months_in, seconds_in},
        dataset::{
            PyDataset, areas, columns, coordinates, follows_rows, has_angles, is_grid_name,
            is_mapping, valid_values,
        },
        grid::{PyGrid, PyTile},
        launch::{run_time, stop_run},
        loan::{PyBlock, PyLoan},
        peek::peek,
        pool::run_pool,
        regridder::{PyRegridder, missing_value},
        task::{PyTask, TaskFacts},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
