//! Datasets that are files, read with the NetCDF library.

mod classic;
mod types;

use std::{fs, ops::Range, path::Path};

use netcdf::types::NcVariableType;

use super::{
    attributes::Attributes,
    dataset::{Array, Dataset, Dimension, Storage},
    partial,
};
use crate::{
    element::DType,
    error::{Error, Result, refuse},
    with_dtype,
};
pub(super) use types::{Character, cause, file_type};

impl Dataset {
    /// Opens a file in any NetCDF format. Refuses one that is truncated.
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display().to_string();
        let unfinished = shown.ends_with(partial::SUFFIX);
        let unreadable = |error| Error::io("open the file", error);
        // The library would fetch a URL. A canonical path cannot look like one.
        let path = fs::canonicalize(path).map_err(unreadable)?;
        let metadata = fs::metadata(&path).map_err(unreadable)?;
        if !metadata.is_file() {
            refuse!("this is not a regular file");
        }
        classic::check_whole(fs::File::open(&path).map_err(unreadable)?, metadata.len())?;
        let file = netcdf::open(&path).map_err(|error| {
            let cause = cause(error);
            Error::invalid(format!(
                "this is not NetCDF, or it is damaged or truncated ({cause})"
            ))
        })?;
        let mut arrays = Vec::new();
        match file.root() {
            Some(root) => list(&root, "", &mut arrays),
            None => arrays.extend(file.variables().map(|variable| Array::new("", variable))),
        }
        let attributes = Attributes::from_file(file.attributes());
        let mut dataset = Self::new(shown, arrays, attributes, Box::new(file));
        dataset.unfinished = unfinished;
        Ok(dataset)
    }
}

impl Storage for netcdf::File {
    fn read(&self, array: &Array, part: &[Range<usize>], out: &mut [u8]) -> Result<()> {
        let (Some(dtype), Some(variable)) = (array.dtype, self.variable(&array.path)) else {
            refuse!("it holds no numbers");
        };
        with_dtype!(dtype, S => variable.get_values_into::<S, _>(bytemuck::cast_slice_mut(out), part))
            .map_err(|error| Error::invalid(cause(error)))
    }

    fn texts(&self, array: &Array) -> Result<Vec<String>> {
        let (Some(variable), shape) = (self.variable(&array.path), array.shape()) else {
            refuse!("it holds no text");
        };
        let string = |mut element: usize| {
            let mut index = vec![0; shape.len()];
            for (index, len) in index.iter_mut().zip(&shape).rev() {
                (*index, element) = (element % len, element / len);
            }
            variable.get_string(&index[..])
        };
        let rows = |bytes: Vec<u8>| {
            let rows = bytes.chunks(shape.last().map_or(1, |&len| len.max(1)));
            rows.map(|row| String::from_utf8_lossy(row).into())
                .collect()
        };
        let texts = match variable.vartype() {
            NcVariableType::String => (0..array.size()).map(string).collect(),
            NcVariableType::Char => variable.get_raw_values(..).map(rows),
            _ => refuse!("it holds neither numbers nor text"),
        };
        texts.map_err(|error| Error::invalid(cause(error)))
    }
}

impl Array {
    fn new(group: &str, variable: netcdf::Variable) -> Self {
        let dimension = |found: &netcdf::Dimension| Dimension {
            name: found.name(),
            len: found.len(),
            unlimited: found.is_unlimited(),
        };
        Self {
            path: format!("{group}{}", variable.name()),
            dimensions: variable.dimensions().iter().map(dimension).collect(),
            dtype: DType::ALL
                .into_iter()
                .find(|&dtype| file_type(dtype) == variable.vartype()),
            attributes: Attributes::from_file(variable.attributes()),
        }
    }
}

fn list(group: &netcdf::Group, path: &str, arrays: &mut Vec<Array>) {
    arrays.extend(group.variables().map(|variable| Array::new(path, variable)));
    for inner in group.groups() {
        list(&inner, &format!("{path}{}/", inner.name()), arrays);
    }
}
