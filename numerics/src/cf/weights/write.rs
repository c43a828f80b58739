//! Writes a weight file.

use std::path::Path;

use super::scrip::scrip_contents;
use crate::{
    cf::{
        dataset::Contents,
        disk::file_type,
        partial::Partial,
        store::{self, failure},
    },
    element::DType,
    error::{Error, Result},
    grid::Grid,
    regrid::{Method, WeightTable},
};

/// Writes the weights that `method` gave between a source and a target as a SCRIP file, which
/// appears only when it is whole and must be none of the `inputs`.
pub fn write_weights(
    path: impl AsRef<Path>,
    table: &WeightTable,
    method: Method,
    grids: [&Grid; 2],
    inputs: &[&Path],
) -> Result<()> {
    let write = || {
        let contents = scrip_contents(table, method, grids)?;
        let mut partial = Partial::claim(path.as_ref(), inputs)?;
        put(&partial.path, &contents).map_err(failure)?;
        partial
            .publish()
            .map_err(|cause| Error::io("write the file", cause))
    };
    write().map_err(|error| error.context(path.as_ref().display()))
}

fn put(path: &Path, contents: &Contents) -> netcdf::Result<()> {
    let mut file = netcdf::create_with(path, netcdf::Options::_64BIT_OFFSET)?;
    for (name, value) in contents.attributes.iter() {
        file.add_attribute(name, value.to_file(|_| true))?;
    }
    for (array, _) in &contents.arrays {
        for dimension in &array.dimensions {
            if file.dimension(&dimension.name).is_none() {
                file.add_dimension(&dimension.name, dimension.len)?;
            }
        }
        let along = Vec::from_iter(array.dimensions.iter().map(|it| &*it.name));
        let stored = file_type(array.dtype.unwrap_or(DType::F64));
        let mut variable = file.add_variable_with_type(&array.path, &along, &stored)?;
        for (name, value) in array.attributes.iter() {
            variable.put_attribute(name, value.to_file(|_| true))?;
        }
    }
    file.enddef()?;
    for (array, values) in &contents.arrays {
        store::array(&mut file, &array.path)?.put_values(values, ..)?;
    }
    file.close()
}
