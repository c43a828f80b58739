//! CF NetCDF files: reading a variable record by record and tile by tile, and writing files that
//! appear only when they are whole.

mod attributes;
mod conventions;
pub mod dataset;
mod describe;
mod dimensions;
mod disk;
mod file;
mod grids;
pub mod meaning;
mod packing;
#[cfg(feature = "netcdf")]
mod partial;
mod reader;
mod schema;
pub mod series;
#[cfg(feature = "netcdf")]
mod store;
mod template;
mod time_axis;
mod variable;
mod weights;
#[cfg(feature = "netcdf")]
mod writer;

pub use attributes::{Attributes, Value};
pub use file::File;
pub use grids::arrange::Arrangement;
pub use packing::valid_values;
#[cfg(feature = "netcdf")]
pub use partial::partial_path;
pub use reader::Reader;
pub use schema::grid_contents;
pub use template::{described, grid_of_weights};
pub use template::{grid, template};
pub use time_axis::{Stamp, TimeAxis};
pub use variable::Faults;
pub use variable::Variable;
pub use weights::column::WeightColumn;
pub use weights::read::read_weights;
pub use weights::read::weights_in;
pub use weights::scrip::scrip_contents;
#[cfg(feature = "netcdf")]
pub use weights::write::write_weights;
#[cfg(feature = "netcdf")]
pub use writer::Writer;
