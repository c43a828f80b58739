//! Reading a file with the NetCDF library that the program is linked with.

use std::{ops::Range, path::Path};

use netcdf::types::NcVariableType;

use super::types::{cause, file_type};
use crate::{
    cf::{
        attributes::Attributes,
        dataset::{Array, Dataset, Dimension, Storage},
    },
    element::DType,
    error::{Error, Result, refuse},
    with_dtype,
};

/// The inner error is the library's.
pub(super) fn open(path: &Path, shown: String) -> Result<Result<Dataset, String>> {
    Ok(netcdf::open(path).map_err(cause).map(|file| {
        let mut arrays = Vec::new();
        match file.root() {
            Some(root) => list(&root, "", &mut arrays),
            None => arrays.extend(file.variables().map(|variable| Array::new("", variable))),
        }
        let attributes = Attributes::from_file(file.attributes());
        Dataset::new(shown, arrays, attributes, Box::new(file))
    }))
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
