//! CF NetCDF files: reading a variable record by record and tile by tile, and writing files that
//! appear only when they are whole.
//!
//! The NetCDF library serves one call at a time. Keep all calls on one thread: on any other, some
//! of its versions print harmless HDF5 diagnostics.
//!
//! ```
//! use couplet::{DType, Grid, Tile, cf};
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("depth.nc");
//!
//! let mut depth = cf::Variable::new("depth", Grid::named("r2x2")?, DType::F32);
//! depth.attributes.set("units", "m");
//! let mut writer = cf::Writer::create(&path, &[depth], &cf::Attributes::default(), &[])?;
//! writer.append(0, None, &[1.0f32, 2.0, 3.0, 4.0])?;
//! writer.finish()?;
//!
//! let reader = cf::File::open(&path)?.reader("depth")?;
//! let mut north = [0.0f64; 2];
//! reader.read(0, &Tile::new(0..2, 1..2), &mut north)?;
//! assert_eq!(north, [3.0, 4.0]);
//! # Ok::<(), couplet::Error>(())
//! ```

mod attributes;
mod conventions;
#[doc(hidden)]
pub mod dataset;
mod describe;
mod dimensions;
mod disk;
mod file;
mod grids;
#[doc(hidden)]
pub mod meaning;
mod packing;
#[cfg(feature = "netcdf")]
mod partial;
mod reader;
mod schema;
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
#[doc(hidden)]
pub use grids::arrange::Arrangement;
#[doc(hidden)]
pub use packing::valid_values;
#[cfg(feature = "netcdf")]
pub use partial::partial_path;
pub use reader::Reader;
#[doc(hidden)]
pub use schema::grid_contents;
#[doc(hidden)]
pub use template::{described, grid_of_weights};
pub use template::{grid, template};
pub use time_axis::{Stamp, TimeAxis};
#[doc(hidden)]
pub use variable::Faults;
pub use variable::Variable;
pub use weights::read::read_weights;
#[doc(hidden)]
pub use weights::read::weights_in;
#[doc(hidden)]
pub use weights::scrip::scrip_contents;
#[cfg(feature = "netcdf")]
pub use weights::write::write_weights;
#[cfg(feature = "netcdf")]
pub use writer::Writer;
