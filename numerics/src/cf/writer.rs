//! Writes a file record by record.

use std::path::{Path, PathBuf};

use super::{
    attributes::{Attributes, Value},
    dataset::zeros,
    details::{FileDetails, ReaderDetails, VariableDetails},
    disk::{ClassicFile, unwritable},
    file::File,
    reader::Reader,
    schema::{OutputField, Schema},
    time_axis::Stamp,
    variable::Variable,
};
use crate::{
    element::Element,
    error::{Error, ErrorKind, Result, refuse},
    memory::filled,
    staged::Partial,
    with_dtype,
};

/// The endings of names that promise a format other than NetCDF.
const OTHER_FORMATS: &str = "zarr grb grib grb1 grb2 grib1 grib2 h5 hdf hdf4 hdf5 he5 tif tiff png \
    csv tsv txt json cdl npy npz mat parquet xlsx gz bz2 xz zst zip";

/// Refuses to write NetCDF under a name that promises another format.
pub fn check_name(path: &Path) -> Result<()> {
    let ending = path.extension().unwrap_or_default();
    if let Some(other) = OTHER_FORMATS
        .split(' ')
        .find(|it| ending.eq_ignore_ascii_case(it))
    {
        refuse!("only NetCDF is written, and .{other} is another format; end the name with .nc");
    }
    Ok(())
}

/// After so many bytes a flush starts the disk, so that little is left for the end to wait for.
const WRITEBACK_BYTES: usize = 32 << 20;

/// An output file in the making.
///
/// It lies at [`partial_path`](super::partial_path) until [`Writer::finish`] renames it, so
/// nothing before that harms an older file of the same name. Dropping the writer removes it,
/// unless [`Writer::keep_partial`] was called. Variables are known by their index among those that
/// the writer was given. If the path is a link, all of this happens where the link leads.
pub struct Writer {
    file: ClassicFile,
    schema: Schema,
    partial: Partial,
    shown: PathBuf,
    /// The failure of the disk that left the file short of something.
    broken: Option<Error>,
    /// The bytes of records since the disk was last started.
    cached: usize,
}

impl Writer {
    /// Starts a file with these variables and global attributes. Refuses a `path` that is one of
    /// `inputs` under any name, or that another writer holds.
    pub fn create(
        path: &Path,
        variables: &[Variable],
        attributes: &Attributes,
        inputs: &[&Path],
    ) -> Result<Self> {
        let start = || {
            let mut writer = Self::start(path, Schema::new(variables, attributes)?, inputs)?;
            writer.advance()?;
            Ok(writer)
        };
        start().map_err(|error: Error| error.context(path.display()))
    }

    /// Finds what [`Writer::create`] would refuse, as far as that can be without changing the disk.
    pub fn check(path: &Path, variables: &[Variable], inputs: &[&Path]) -> Result<()> {
        let check = || {
            check_name(path)?;
            Schema::new(variables, &Attributes::default())?.header()?;
            Partial::check(path, inputs)
        };
        check().map_err(|error| error.context(path.display()))
    }

    /// Like [`Writer::create`], but each variable starts with its records from `old`, up to the
    /// first for which `keep(variable's index, stamp)` is false. Variables without time start empty.
    ///
    /// `old` may be `path` or its partial file, and stays whole until its records are in the new
    /// partial file, which is kept after a failure. Its variables must have the same grids, types,
    /// units and time units.
    pub fn resume(
        path: &Path,
        variables: &[Variable],
        attributes: &Attributes,
        inputs: &[&Path],
        old: &File,
        keep: impl Fn(usize, Stamp) -> bool,
    ) -> Result<Self> {
        let start = || {
            let mut schema = Schema::new(variables, attributes)?;
            let mut kept = Vec::new();
            for (index, (variable, field)) in variables.iter().zip(&schema.fields).enumerate() {
                let Some(clock) = field.clock else { continue };
                if old.has_left_out(variable) {
                    continue;
                }
                let reader = old.predecessor(variable)?;
                let stamps = reader
                    .variable()
                    .time
                    .iter()
                    .flat_map(|time| time.stamps.iter().copied());
                let stamps: Vec<_> = stamps
                    .take_while(|&it| !it.time.is_nan() && keep(index, it))
                    .collect();
                // As it would have doubled, so that the file gets the bytes of an unbroken one.
                if let Some(capacity) = &mut schema.clocks[clock].capacity {
                    *capacity *= stamps.len().div_ceil(*capacity).next_power_of_two();
                }
                kept.push((index, reader, stamps));
            }
            let mut writer = Self::start(path, schema, inputs)?;
            writer.keep_partial();
            for (index, reader, stamps) in kept {
                with_dtype!(variables[index].dtype, T => writer.take_over::<T>(index, &reader, &stamps))?;
            }
            writer.advance()?;
            Ok(writer)
        };
        start().map_err(|error: Error| {
            error.context(format_args!("cannot continue {}", path.display()))
        })
    }

    fn start(path: &Path, schema: Schema, inputs: &[&Path]) -> Result<Self> {
        check_name(path)?;
        let partial = Partial::claim(path, inputs)?;
        let file = schema.create(partial.begin_version()?)?;
        Ok(Self {
            file,
            schema,
            partial,
            shown: path.into(),
            broken: None,
            cached: 0,
        })
    }

    fn take_over<T: Element>(
        &mut self,
        index: usize,
        reader: &Reader,
        stamps: &[Stamp],
    ) -> Result<()> {
        let mut values = filled(T::default(), reader.variable().record_len(), "a record")?;
        stamps.iter().enumerate().try_for_each(|(record, &stamp)| {
            reader.read_record(record, &mut values)?;
            self.put(index, Some(stamp), &values)
        })
    }

    /// Makes the file that was just built the partial file.
    fn advance(&mut self) -> Result<()> {
        self.partial.advance(self.file.file()).map_err(unwritable)
    }

    /// Leaves the partial file behind if the writer is dropped unfinished.
    pub fn keep_partial(&mut self) {
        self.partial.keep();
    }

    /// How many records a variable has so far.
    pub fn records(&self, variable: usize) -> usize {
        self.schema
            .fields
            .get(variable)
            .map_or(0, |field| field.records)
    }

    /// Writes a variable's next record, `[level][y][x]`, in the variable's own type. NaN is
    /// stored as its missing value. `stamp` is `None` if the variable has no time axis.
    ///
    /// Variables that share an axis may run ahead of each other, but their stamps must agree.
    pub fn append<T: Element>(
        &mut self,
        variable: usize,
        stamp: Option<Stamp>,
        values: &[T],
    ) -> Result<()> {
        self.guarded(|writer| writer.put(variable, stamp, values))
    }

    /// Says that a variable gets no more records, so that those of others on its axis are whole
    /// without it.
    pub fn end(&mut self, variable: usize) -> Result<()> {
        self.guarded(|writer| {
            let Some(clock) = writer.schema.fields.get(variable).and_then(|it| it.clock) else {
                refuse!("no variable with the index {variable} has a time axis");
            };
            writer.schema.fields[variable].ended = true;
            writer.put_times(clock, writer.whole_records(clock))
        })
    }

    /// Hands everything to the operating system. The partial file can then be read up to its last
    /// whole record, even if this process is killed.
    pub fn flush(&mut self) -> Result<()> {
        // Nothing is buffered, so only an earlier failure is left to report.
        self.guarded(|_| Ok(()))?;
        if self.cached >= WRITEBACK_BYTES {
            self.partial.start_writeback();
            self.cached = 0;
        }
        Ok(())
    }

    /// Like [`Writer::flush`], and waits until it is all on the disk.
    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        self.guarded(|writer| writer.partial.sync().map_err(unwritable))
    }

    /// Adds or replaces a global attribute. Beyond 16 KiB in all, this moves the file's data.
    pub fn set_attribute(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        let value = value.into();
        self.guarded(|writer| {
            (writer.file).change_header(|header| header.set_attribute(name, &value))?;
            writer.schema.attributes.set(name, value);
            Ok(())
        })
    }

    /// Completes the file and gives it its name. A variable that has fewer records than others
    /// on its axis is missing in the rest. A further time axis without a record is left out with its
    /// variables, since only one can be empty. Nothing is copied, whatever the file's size.
    pub fn finish(self) -> Result<()> {
        finish_after(self, |_| Ok(()))
    }

    fn guarded(&mut self, action: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outcome = self.broken.clone().map_or_else(|| action(self), Err);
        self.broken = outcome
            .clone()
            .err()
            .filter(|error| error.kind() == ErrorKind::Io);
        outcome.map_err(|error| error.context(self.shown.display()))
    }

    fn complete(&mut self) -> Result<()> {
        let unwritten = |field: &&OutputField| field.clock.is_none() && field.records == 0;
        if let Some(field) = self.schema.fields.iter().find(unwritten) {
            refuse!("the variable {:?} was never written", field.name);
        }
        for clock in 0..self.schema.clocks.len() {
            self.put_times(clock, self.schema.clocks[clock].stamps.len())?;
        }
        self.file.change_header(|header| {
            for clock in self.schema.clocks.iter().filter(|it| it.capacity.is_some()) {
                header.shorten(&clock.names.values, clock.stamps.len());
            }
            Ok(())
        })?;
        self.partial.sync().map_err(unwritable)
    }

    fn put<T: Element>(&mut self, index: usize, stamp: Option<Stamp>, values: &[T]) -> Result<()> {
        let Some(field) = self.schema.fields.get(index) else {
            refuse!("there is no variable with the index {index}");
        };
        let OutputField {
            name,
            dtype,
            records: record,
            clock,
            ..
        } = field;
        let len = field.len();
        if (T::DTYPE, values.len()) != (*dtype, len) {
            refuse!(
                "a record of {name:?} is {len} values of {dtype}, not {} of {}",
                values.len(),
                T::DTYPE
            );
        }
        let (record, clock) = (*record, *clock);
        match (clock, stamp) {
            (Some(clock), Some(stamp)) => self.begin(clock, record, stamp)?,
            (None, None) if record == 0 => {}
            (None, _) => refuse!("{name:?} has no time axis, so it takes one record and no stamp"),
            (Some(_), None) => refuse!("a record of {name:?} needs a stamp"),
        }
        let field = &self.schema.fields[index];
        let part = self.file.extent(&field.name, clock.map(|_| record))?;
        let put = |values: &[T]| {
            self.file
                .put(&field.name, &part, bytemuck::cast_slice(values))
        };
        let is_nan = |value: &T| value.to_f64().is_nan();
        match field
            .missing
            .filter(|it| !it.is_nan() && values.iter().any(is_nan))
        {
            Some(missing) => {
                let stored = |value| {
                    if is_nan(value) {
                        T::cast_f64(missing)
                    } else {
                        *value
                    }
                };
                put(&Vec::from_iter(values.iter().map(stored)))?;
            }
            None => put(values)?,
        }
        self.schema.fields[index].records += 1;
        self.cached += size_of_val(values);
        let Some(clock) = clock else { return Ok(()) };
        // Fields mostly come in order, so the next one tells at once that a record is not whole.
        let (earlier, later) = self.schema.fields.split_at(index);
        let whole = self.schema.clocks[clock].whole;
        let is_awaited =
            |it: &OutputField| it.clock == Some(clock) && !it.ended && it.records <= whole;
        match later.iter().chain(earlier).any(is_awaited) {
            true => Ok(()),
            false => self.put_times(clock, self.whole_records(clock)),
        }
    }

    /// Makes room for a record, unless another variable has begun it.
    fn begin(&mut self, index: usize, record: usize, stamp: Stamp) -> Result<()> {
        let clock = &mut self.schema.clocks[index];
        let name = &clock.names.values;
        if stamp.bounds.is_some() != clock.names.bounds.is_some() {
            refuse!("a stamp must have bounds if and only if its time axis, {name:?}, has them");
        }
        if let Some(&known) = clock.stamps.get(record) {
            let bits = |it: Stamp| {
                (
                    it.time.to_bits(),
                    it.bounds.map(|bounds| bounds.map(f64::to_bits)),
                )
            };
            if bits(known) != bits(stamp) {
                refuse!("record {record} of the time axis {name:?} has {known:?}, not {stamp:?}");
            }
            return Ok(());
        }
        if clock.capacity == Some(record) {
            clock.capacity = Some(2 * record);
            self.rebuild()?;
        }
        self.schema.clocks[index].stamps.push(stamp);
        Ok(())
    }

    fn whole_records(&self, clock: usize) -> usize {
        let members = self
            .schema
            .fields
            .iter()
            .filter(|field| field.clock == Some(clock));
        let going = members
            .filter(|field| !field.ended)
            .map(|field| field.records);
        going
            .min()
            .unwrap_or(self.schema.clocks[clock].stamps.len())
    }

    /// Makes the first `records` of a time axis whole.
    fn put_times(&mut self, clock: usize, records: usize) -> Result<()> {
        for record in self.schema.clocks[clock].whole..records {
            self.schema.put_time(&mut self.file, clock, record)?;
            self.schema.clocks[clock].whole = record + 1;
        }
        Ok(())
    }

    /// Copies the partial file into one whose time axes have the schema's capacities.
    fn rebuild(&mut self) -> Result<()> {
        let mut new = self.schema.create(self.partial.begin_version()?)?;
        for field in &self.schema.fields {
            let mut bytes = zeros::<u8>(field.len() * field.dtype.size())?;
            for record in 0..field.records {
                let part = new.extent(&field.name, field.clock.map(|_| record))?;
                (self.file.get(&field.name, &part, &mut bytes))
                    .map_err(|cause| Error::io("read it back", cause))?;
                new.put(&field.name, &part, &bytes)?;
            }
        }
        for (index, clock) in self.schema.clocks.iter().enumerate() {
            (0..clock.whole)
                .try_for_each(|record| self.schema.put_time(&mut new, index, record))?;
        }
        self.file = new;
        self.advance()
    }
}

/// Like [`Writer::finish`]. When the file is whole and on the disk, `make_way` gets the path that it
/// is about to take, while no other writer can.
pub fn finish_after(mut writer: Writer, make_way: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    writer.guarded(Writer::complete)?;
    let unfinished = |cause| Error::io("finish the file", cause);
    make_way(writer.partial.target())
        .and_then(|()| writer.partial.publish().map_err(unfinished))
        .map_err(|error| error.context(writer.shown.display()))
}
