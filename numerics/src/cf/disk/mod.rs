//! Datasets that are files, read with the NetCDF library.

mod classic;
#[cfg(feature = "netcdf")]
mod linked;
#[cfg(any(test, not(feature = "netcdf")))]
#[expect(unsafe_code, reason = "calls a C library")]
mod loaded;
#[cfg(feature = "netcdf")]
mod types;

use std::{fs, path::Path};

use super::dataset::Dataset;
use crate::error::{Error, Result, refuse};
#[cfg(feature = "netcdf")]
use linked::open;
#[cfg(not(feature = "netcdf"))]
use loaded::open;
#[cfg(feature = "netcdf")]
pub(super) use types::{Character, cause, file_type};

impl Dataset {
    /// Opens a file in any NetCDF format. Refuses one that is truncated.
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display().to_string();
        let unreadable = |error| Error::io("open the file", error);
        // The library would fetch a URL. A canonical path cannot look like one.
        let path = fs::canonicalize(path).map_err(unreadable)?;
        let metadata = fs::metadata(&path).map_err(unreadable)?;
        if !metadata.is_file() {
            refuse!("this is not a regular file");
        }
        classic::check_whole(fs::File::open(&path).map_err(unreadable)?, metadata.len())?;
        let dataset = open(&path, shown)?.map_err(|cause| {
            Error::invalid(format!(
                "this is not NetCDF, or it is damaged or truncated ({cause})"
            ))
        })?;
        #[cfg(feature = "netcdf")]
        let dataset = {
            let mut dataset = dataset;
            dataset.unfinished = dataset.shown.ends_with(super::partial::SUFFIX);
            dataset
        };
        Ok(dataset)
    }
}
