//! Reading and writing some cells of a NetCDF variable.

use std::{ops::Range, path::Path, rc::Rc};

use couplet::{Error, Result, Tile};
use netcdf::{Extent, FileMut, NcTypeDescriptor, Options, Variable, VariableMut};
use session::overlaps::Ownership;

/// Where a task's arrays lie in a file's variables.
#[derive(Clone)]
pub struct Placement {
    /// The rows and columns of the grid.
    pub shape: [usize; 2],
    pub ownership: Rc<Ownership>,
}

impl Placement {
    pub fn size(&self) -> usize {
        self.shape[0] * self.shape[1]
    }
}

/// Whether there is a file of this name. A failure to find out is an error.
pub fn is_there(path: &str) -> Result<bool> {
    let found = numerics::paths::metadata(Path::new(path));
    Ok(found
        .map_err(|cause| Error::io(format_args!("look for {path}"), cause))?
        .is_some())
}

pub fn failure(cause: netcdf::Error) -> Error {
    Error::new(couplet::ErrorKind::Io, cause.to_string())
}

/// The smallest box of a variable that holds some cells.
struct Slab {
    extents: Vec<Extent>,
    /// The cells in the box.
    cells: Range<usize>,
}

impl Slab {
    /// Of a `record` along the variable's first dimension, or else of the whole variable. Either
    /// must have `size` cells.
    fn new(
        variable: &Variable,
        record: Option<usize>,
        size: usize,
        cells: &[usize],
    ) -> Result<Self> {
        let dimensions = variable.dimensions().iter().skip(record.iter().len());
        let lens = Vec::from_iter(dimensions.map(|it| it.len()));
        let found = lens
            .iter()
            .fold(1, |all: usize, &len| all.saturating_mul(len));
        if found != size {
            refuse!(
                "{} has {found} cells, but the grid has {size}",
                variable.name()
            );
        }
        let cells = cells.iter().copied().filter(|&cell| cell != Tile::HOLE);
        let (first, last) = (cells.clone().min().unwrap_or(0), cells.max().unwrap_or(0));
        let mut ranges = Vec::from_iter(lens.iter().map(|&len| 0..len));
        let mut cells = 0..size;
        if let Some(slowest) = ranges.iter_mut().find(|range| range.len() > 1) {
            let stride = size / slowest.len();
            *slowest = first / stride..last / stride + 1;
            cells = slowest.start * stride..slowest.end * stride;
        }
        let ranges = record.map(|at| at..at + 1).into_iter().chain(ranges);
        let extents = ranges.map(Extent::from).collect();
        Ok(Self { extents, cells })
    }

    fn read(&self, variable: &Variable) -> Result<Vec<f64>> {
        variable.get_values(&self.extents[..]).map_err(failure)
    }
}

/// A file that is open to be read. Its errors name it.
pub struct Input {
    file: netcdf::File,
    path: String,
}

impl Input {
    pub fn open(path: &str) -> Result<Self> {
        // The NetCDF library would take some names for addresses on a network.
        let local = std::fs::canonicalize(path);
        let local = local.map_err(|cause| Error::io(format_args!("read {path}"), cause))?;
        let file = netcdf::open(local);
        let file = file.map_err(|cause| Error::io(format_args!("read {path}"), cause))?;
        let path = path.to_owned();
        Ok(Self { file, path })
    }

    pub fn open_if_there(path: &str) -> Result<Option<Self>> {
        is_there(path)?.then(|| Self::open(path)).transpose()
    }

    pub fn has(&self, name: &str) -> bool {
        self.file.variable(name).is_some()
    }

    pub fn dimension(&self, name: &str) -> Result<usize> {
        match self.file.dimension_len(name) {
            Some(len) => Ok(len),
            None => refuse!("{} lacks the dimension {name}", self.path),
        }
    }

    fn with<T>(&self, name: &str, read: impl FnOnce(&Variable) -> Result<T>) -> Result<T> {
        match self.file.variable(name) {
            Some(variable) => read(&variable).map_err(|error| error.context(&self.path)),
            None => refuse!("{} lacks the variable {name}", self.path),
        }
    }

    pub fn shape(&self, name: &str) -> Result<Vec<usize>> {
        self.with(name, |it| {
            Ok(it.dimensions().iter().map(|it| it.len()).collect())
        })
    }

    pub fn all(&self, name: &str) -> Result<Vec<f64>> {
        self.with(name, |it| it.get_values(..).map_err(failure))
    }

    /// The task's array, from a variable or from one record of it.
    pub fn cells(&self, name: &str, record: Option<usize>, at: &Placement) -> Result<Vec<f64>> {
        self.with(name, |variable| {
            let cells = &at.ownership.cells;
            let slab = Slab::new(variable, record, at.size(), cells)?;
            let values = slab.read(variable)?;
            Ok(cells
                .iter()
                .map(|cell| values[cell - slab.cells.start])
                .collect())
        })
    }
}

/// A file that is open to be changed.
pub struct Output(FileMut);

impl Output {
    /// Opens or creates the file for `change`. The caller holds the run's lock.
    pub fn edit(path: &str, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let attempt = || {
            let local = Path::new(".").join(path);
            let file = match is_there(path)? {
                true => netcdf::append(local),
                false => netcdf::create_with(local, Options::_64BIT_OFFSET)
                    .and_then(|mut file| file.enddef().map(|()| file)),
            };
            let mut output = Self(file.map_err(failure)?);
            change(&mut output)?;
            output.0.close().map_err(failure)
        };
        attempt().map_err(|cause| Error::io(format_args!("write {path}"), cause))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.variable(name).is_some()
    }

    pub fn variable(&mut self, name: &str) -> Result<VariableMut<'_>> {
        let lost = || Error::invalid(format!("it lacks the variable {name}"));
        self.0.variable_mut(name).ok_or_else(lost)
    }

    /// Adds a variable full of `blank`, unless it is there. A length of 0 makes a dimension unlimited.
    pub fn define<T: NcTypeDescriptor + Copy>(
        &mut self,
        name: &str,
        dimensions: &[(&str, usize)],
        blank: T,
    ) -> Result<()> {
        if self.has(name) {
            return Ok(());
        }
        self.0.redef().map_err(failure)?;
        for &(dimension, len) in dimensions {
            match self.0.dimension_len(dimension) {
                None => _ = self.0.add_dimension(dimension, len).map_err(failure)?,
                Some(found) if found == len || len == 0 => {}
                Some(found) => refuse!("its dimension {dimension} is {found}, not {len}"),
            }
        }
        let names = Vec::from_iter(dimensions.iter().map(|it| it.0));
        self.0.add_variable::<T>(name, &names).map_err(failure)?;
        self.0.enddef().map_err(failure)?;
        match dimensions.iter().map(|it| it.1).product() {
            0 => Ok(()),
            len => (self.variable(name)?.put_values(&vec![blank; len], ..)).map_err(failure),
        }
    }

    /// Writes the cells that the task owns into a variable or one record of it, and keeps the rest.
    pub fn put(
        &mut self,
        name: &str,
        record: Option<usize>,
        at: &Placement,
        values: &[f64],
    ) -> Result<()> {
        let (mut variable, cells) = (self.variable(name)?, &at.ownership.owned);
        let slab = Slab::new(&variable, record, at.size(), cells)?;
        let mut merged = slab.read(&variable)?;
        for (&cell, &value) in cells.iter().zip(values).filter(|it| *it.0 != Tile::HOLE) {
            merged[cell - slab.cells.start] = value;
        }
        variable
            .put_values(&merged, &slab.extents[..])
            .map_err(failure)
    }
}
