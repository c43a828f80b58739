//! Reads the `namcouple`, the file that configures a run of OASIS3-MCT.
//!
//! It serves `couplet check` and Couplet's OASIS library, and its API follows their needs.

mod entry;
mod explain;
mod lines;
mod model;
mod sections;
mod transformations;

pub use model::{
    Affine, Conserve, Entry, Fault, Faults, Interpolation, Namcouple, Normalization, Reduction,
    Side, Status,
};
