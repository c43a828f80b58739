//! Puts a [`Schema`] and its records into a file: every call that writes NetCDF.

use std::{fs::File, io, ops::Range, os::unix::fs::FileExt, path::Path};

use netcdf::{FileMut, Options, types::NcVariableType};

use super::{
    attributes::{Attributes, Value},
    disk::{Character, cause, file_type},
    schema::{Auxiliary, Clock, Field, Names, Schema, Shape},
    time_axis::Stamp,
    variable::Values,
};
use crate::{
    element::{DType, Element},
    error::{Error, Result, refuse},
    with_dtype,
};

const CONVENTIONS: &str = "CF-1.9";
/// Bytes of the header that stay free, so that a late attribute does not move the data.
const ROOM: usize = 16 << 10;

pub(super) fn failure(error: netcdf::Error) -> Error {
    Error::io("write the file", cause(error))
}

impl Schema {
    /// Creates the file with its coordinates, but no records.
    pub fn create(&self, path: &Path) -> Result<FileMut> {
        // CDF-2 opens in more programs than CDF-5, but lacks five types and arrays of 4 GiB.
        let needs_cdf5 = |field: &Field| {
            let records = field
                .clock
                .and_then(|clock| self.clocks[clock].capacity)
                .unwrap_or(1);
            let bytes = field.shape.iter().product::<usize>() * field.dtype.size();
            !in_cdf2(field.dtype) || bytes.saturating_mul(records) >= u32::MAX as usize - 3
        };
        let cdf5 = self.fields.iter().any(needs_cdf5);
        let format = if cdf5 {
            Options::_64BIT_DATA
        } else {
            Options::_64BIT_OFFSET
        };
        let file = netcdf::create_with(path, format).map_err(failure)?;
        let mut definition = Definition { file, cdf5 };
        self.define(&mut definition)?;
        let mut file = definition.file;
        self.fill(&mut file).map_err(failure)?;
        Ok(file)
    }

    fn define(&self, definition: &mut Definition) -> Result<()> {
        definition.dimension(&self.pair_dimension, 2)?;
        for (_, len, name) in &self.dimensions {
            definition.dimension(name, *len)?;
        }
        let pairs = &*self.pair_dimension;
        for Clock {
            names,
            axis,
            capacity,
            ..
        } in &self.clocks
        {
            definition.dimension(&names.values, capacity.unwrap_or(0))?;
            let link = if axis.climatology {
                "climatology"
            } else {
                "bounds"
            };
            let attributes = [&axis.attributes, &Attributes::default()];
            definition.coordinate(names, &[&names.values], attributes, [link, pairs])?;
        }
        for (names, coordinate) in &self.coordinates {
            if coordinate.shape == Shape::Axis {
                definition.dimension(&names.values, coordinate.values.len())?;
            }
            let (along, last) = self.dimensions_of(names, coordinate);
            let along = Vec::from_iter(along.iter().map(String::as_str));
            let attributes = [&coordinate.attributes, &coordinate.bounds_attributes];
            definition.coordinate(names, &along, attributes, ["bounds", last])?;
        }
        let by_record = self.clocks.iter().flat_map(|clock| &clock.auxiliaries);
        for (name, auxiliary) in by_record.chain(&self.auxiliaries) {
            definition.auxiliary(name, auxiliary)?;
        }
        for field in &self.fields {
            let dimensions: Vec<_> = field.dimensions.iter().map(String::as_str).collect();
            definition.array(&field.name, &dimensions, field.dtype, &field.attributes)?;
        }
        let padded = self
            .attributes
            .clone()
            .with("Conventions", " ".repeat(ROOM));
        padded
            .iter()
            .try_for_each(|(name, value)| put_global(&mut definition.file, name, value))
    }

    fn fill(&self, file: &mut FileMut) -> netcdf::Result<()> {
        file.enddef()?;
        // The data stays where it is when the header shrinks.
        file.add_attribute("Conventions", CONVENTIONS)?;
        for (names, coordinate) in &self.coordinates {
            array(file, &names.values)?.put_values(&coordinate.values, ..)?;
            if let (Some(name), Some(bounds)) = (&names.bounds, &coordinate.bounds) {
                array(file, name)?.put_values(bounds, ..)?;
            }
        }
        for (name, auxiliary) in &self.auxiliaries {
            put_values(&mut array(file, name)?, &auxiliary.values, None)?;
        }
        for clock in &self.clocks {
            (0..clock.capacity.unwrap_or(0))
                .try_for_each(|record| clock.put(file, record, None))?;
        }
        Ok(())
    }
}

impl Clock {
    /// Writes a record's bounds and then its time, or NaN while it is not whole.
    pub fn put(
        &self,
        file: &mut FileMut,
        record: usize,
        stamp: Option<Stamp>,
    ) -> netcdf::Result<()> {
        let is_known = stamp.is_some() && record < self.axis.stamps.len();
        for (name, auxiliary) in self.auxiliaries.iter().filter(|_| is_known) {
            put_values(&mut array(file, name)?, &auxiliary.values, Some(record))?;
        }
        if let Some(name) = &self.names.bounds {
            let bounds = stamp
                .and_then(|stamp| stamp.bounds)
                .unwrap_or([f64::NAN; 2]);
            array(file, name)?.put_values(&bounds, (record, ..))?;
        }
        array(file, &self.names.values)?
            .put_value(stamp.map_or(f64::NAN, |stamp| stamp.time), record)
    }
}

/// Cuts the time axes of fixed length in a closed file down to the records that they got.
///
/// The NetCDF library cannot change a length, but the format lets it be changed in the header alone:
/// each array is found by its offset, and time is its slowest dimension. The rest stays as unused room.
pub(super) fn shorten(path: &Path, clocks: &[Clock]) -> Result<()> {
    // Only the dimension that grows can be empty.
    let needed = |clock: &Clock| clock.stamps.len().max(1);
    let mut too_long = (clocks.iter())
        .filter(|clock| clock.capacity.is_some_and(|room| room > needed(clock)))
        .peekable();
    if too_long.peek().is_none() {
        return Ok(());
    }
    let file = netcdf::open(path).map_err(failure)?;
    let names = Vec::from_iter(file.dimensions().map(|dimension| dimension.name()));
    let lengths = too_long.map(|clock| {
        let dimension = file.dimension(&clock.names.values).map(|it| it.name());
        let place = names
            .iter()
            .position(|name| Some(name) == dimension.as_ref());
        (place.expect("the axis was defined"), needed(clock))
    });
    let lengths = Vec::from_iter(lengths);
    drop(file);
    for (dimension, len) in lengths {
        set_length(path, dimension, len).map_err(|error| Error::io("write the file", error))?;
    }
    // This has the library write the header anew, with the size that each array has now.
    let mut file = netcdf::append(path).map_err(failure)?;
    (file.add_attribute("Conventions", CONVENTIONS)).map_err(failure)?;
    file.close().map_err(failure)
}

/// Overwrites the length of the dimension with this index in the header of a CDF-2 or CDF-5 file.
fn set_length(path: &Path, dimension: usize, len: usize) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let number = |at: u64, width: usize| {
        let mut bytes = [0; 8];
        (file.read_exact_at(&mut bytes[8 - width..], at)).map(|()| u64::from_be_bytes(bytes))
    };
    let width = if number(3, 1)? == 5 { 8 } else { 4 };
    // The magic number, the count of records, and the list's tag and count come first.
    let mut at = 8 + width as u64;
    for _ in 0..=dimension {
        at += width as u64;
        at += width as u64 + number(at, width)?.next_multiple_of(4);
    }
    file.write_all_at(&(len as u64).to_be_bytes()[8 - width..], at)
}

/// Writes all of `values`, or one record of them.
fn put_values(
    array: &mut netcdf::VariableMut,
    values: &Values,
    record: Option<usize>,
) -> netcdf::Result<()> {
    let mut extent = Vec::from_iter(array.dimensions().iter().map(|it| 0..it.len()));
    if let Some(record) = record {
        extent[0] = record..record + 1;
    }
    let len: usize = extent.iter().map(Range::len).product();
    let start = record.unwrap_or(0) * len;
    match values {
        Values::Numbers(numbers) => array.put_values(&numbers[start..][..len], &extent[..]),
        Values::Text(bytes) => {
            let characters = Vec::from_iter(bytes[start..][..len].iter().copied().map(Character));
            array.put_values(&characters, &extent[..])
        }
    }
}

pub(super) fn array<'f>(
    file: &'f mut FileMut,
    name: &str,
) -> netcdf::Result<netcdf::VariableMut<'f>> {
    file.variable_mut(name)
        .ok_or_else(|| netcdf::Error::NotFound(name.into()))
}

fn in_cdf2(dtype: DType) -> bool {
    dtype.is_float() || matches!(dtype, DType::I8 | DType::I16 | DType::I32)
}

fn undefinable(name: &str) -> impl Fn(netcdf::Error) -> Error {
    move |error| Error::invalid(format!("NetCDF cannot store {name:?}: {}", cause(error)))
}

pub(super) fn put_global(file: &mut FileMut, name: &str, value: &Value) -> Result<()> {
    if name.contains('/') {
        refuse!("NetCDF cannot store {name:?}: the name has a slash");
    }
    file.add_attribute(name, value.to_file(in_cdf2))
        .map(drop)
        .map_err(undefinable(name))
}

/// A file whose header is being written.
struct Definition {
    file: FileMut,
    cdf5: bool,
}

impl Definition {
    fn dimension(&mut self, name: &str, len: usize) -> Result<()> {
        self.file
            .add_dimension(name, len)
            .map(drop)
            .map_err(undefinable(name))
    }

    fn array(
        &mut self,
        name: &str,
        dimensions: &[&str],
        dtype: DType,
        attributes: &Attributes,
    ) -> Result<()> {
        self.typed_array(name, dimensions, file_type(dtype), attributes)
    }

    fn typed_array(
        &mut self,
        name: &str,
        dimensions: &[&str],
        stored: NcVariableType,
        attributes: &Attributes,
    ) -> Result<()> {
        let array = self.file.add_variable_with_type(name, dimensions, &stored);
        let mut array = array.map_err(undefinable(name))?;
        for (name, value) in attributes.iter() {
            let value = value.to_file(|dtype| self.cdf5 || in_cdf2(dtype));
            array
                .put_attribute(name, value)
                .map_err(undefinable(name))?;
        }
        Ok(())
    }

    /// `link` is the attribute that names its bounds, and `last` their further dimension.
    fn coordinate(
        &mut self,
        names: &Names,
        along: &[&str],
        [attributes, of_bounds]: [&Attributes; 2],
        [link, last]: [&str; 2],
    ) -> Result<()> {
        let attributes = attributes.descriptive();
        let Some(bounds) = &names.bounds else {
            return self.array(&names.values, along, DType::F64, &attributes);
        };
        self.array(
            &names.values,
            along,
            DType::F64,
            &attributes.with(link, &**bounds),
        )?;
        let pairs = [along, &[last]].concat();
        self.array(bounds, &pairs, DType::F64, of_bounds)
    }

    fn auxiliary(&mut self, name: &str, auxiliary: &Auxiliary) -> Result<()> {
        let along = Vec::from_iter(auxiliary.dimensions.iter().map(String::as_str));
        let attributes = auxiliary.attributes.clone();
        match auxiliary.values {
            Values::Numbers(_) => self.array(name, &along, DType::F64, &attributes),
            Values::Text(_) => self.typed_array(
                name,
                &along,
                NcVariableType::Char,
                &attributes.with("_Encoding", "utf-8"),
            ),
        }
    }
}

pub(super) fn extent(field: &Field, record: usize) -> Vec<Range<usize>> {
    let time = field.clock.map(|_| record..record + 1);
    time.into_iter()
        .chain(field.shape.iter().map(|&len| 0..len))
        .collect()
}

pub(super) fn put_record<T: Element>(
    file: &mut FileMut,
    field: &Field,
    record: usize,
    values: &[T],
) -> Result<()> {
    let mut array = array(file, &field.name).map_err(failure)?;
    let extent = extent(field, record);
    with_dtype!(T::DTYPE, S => array.put_values::<S, _>(bytemuck::cast_slice(values), &extent[..]))
        .map_err(failure)
}
