//! Reads the `namcouple`, the file that configures a run of OASIS3-MCT.
//!
//! It serves `couplet check` and Couplet's OASIS library, and its API follows their needs.

mod entry;
mod explain;
mod lines;
mod method;
mod model;
mod sections;
mod transformations;

pub use method::{Divisor, Fill, GridType, Method, Normalization, Order, Sharing};
pub use model::{
    Affine, Conserve, Correction, Entry, Fault, Faults, Namcouple, Reduction, Side, Status,
};
