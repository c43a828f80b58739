//! Writes a weight file.

use std::path::Path;

use super::scrip::scrip_contents;
use crate::{
    cf::{
        dataset::{Array, Contents},
        disk::{ClassicFile, ClassicFormat, ClassicHeader, unwritable},
        writer::check_name,
    },
    element::DType,
    error::Result,
    grid::Grid,
    regrid::{Method, WeightTable},
    staged::Partial,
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
    let path = path.as_ref();
    let write = || write_contents(path, &scrip_contents(table, method, grids)?, inputs);
    write().map_err(|error| error.context(path.display()))
}

/// Writes arrays of numbers as a file, which appears only when it is whole and must be none of the
/// `inputs`. An error does not name it.
pub fn write_contents(path: &Path, contents: &Contents, inputs: &[&Path]) -> Result<()> {
    let dtype = |array: &Array| array.dtype.unwrap_or(DType::F64);
    let sizes = (contents.arrays.iter()).map(|(array, values)| (dtype(array), values.len()));
    let mut header = ClassicHeader::new(ClassicFormat::to_hold(sizes));
    for (name, value) in contents.attributes.iter() {
        header.set_attribute(name, value)?;
    }
    for (array, _) in &contents.arrays {
        header.add_with_dimensions(
            &array.path,
            &array.dimensions,
            dtype(array),
            &array.attributes,
        )?;
    }
    check_name(path)?;
    let mut partial = Partial::claim(path, inputs)?;
    let file = ClassicFile::create(partial.begin_version()?, header, 0)?;
    for (array, values) in &contents.arrays {
        file.put_numbers(&array.path, &array.whole(), values)?;
    }
    (partial
        .advance(file.file())
        .and_then(|()| partial.publish()))
    .map_err(unwritable)
}
