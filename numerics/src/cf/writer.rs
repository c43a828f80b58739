//! Writes a file record by record.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use netcdf::FileMut;

use super::{
    attributes::{Attributes, Value},
    dataset::Dataset,
    file::File,
    partial::Partial,
    reader::Reader,
    schema::{Field, Schema},
    store::{extent, failure, put_global, put_record, shorten},
    time_axis::Stamp,
    variable::Variable,
};
use crate::{
    element::Element,
    error::{Error, ErrorKind, Result, refuse},
    grid::Tile,
    memory::filled,
    with_dtype,
};

/// After so many bytes a flush starts the disk, so that little is left for the end to wait for.
const WRITEBACK_BYTES: usize = 32 << 20;

/// An output file in the making.
///
/// It lies at [`partial_path`](super::partial_path) until [`Writer::finish`] renames it, so
/// nothing before that harms an older file of the same name. Dropping the writer removes it,
/// unless [`Writer::keep_partial`] was called. Variables are known by their index among those that
/// the writer was given.
pub struct Writer {
    // Declared first, so that it is closed before `partial` is removed.
    file: FileMut,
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
            let mut writer = Self::start(path, Schema::new(variables, attributes)?, inputs, false)?;
            writer.advance()?;
            Ok(writer)
        };
        start().map_err(|error: Error| error.context(path.display()))
    }

    /// Finds what [`Writer::create`] would refuse, as far as that can be without changing the disk.
    pub fn check(path: &Path, variables: &[Variable], inputs: &[&Path]) -> Result<()> {
        let schema = Schema::new(variables, &Attributes::default());
        let checked = schema.and(Partial::check(path, inputs)).map(drop);
        checked.map_err(|error| error.context(path.display()))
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
            let mut writer = Self::start(path, schema, inputs, true)?;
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

    fn start(path: &Path, schema: Schema, inputs: &[&Path], keep: bool) -> Result<Self> {
        let mut partial = Partial::claim(path, inputs)?;
        partial.keep = keep;
        let file = schema.create(&partial.next)?;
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
        let grid = &reader.variable().grid;
        let mut values = filled(T::default(), grid.len(), "a record")?;
        stamps.iter().enumerate().try_for_each(|(record, &stamp)| {
            reader.read(record, &Tile::whole(grid), &mut values)?;
            self.put(index, Some(stamp), &values)
        })
    }

    /// Makes the file that was just built the partial file.
    fn advance(&mut self) -> Result<()> {
        self.file.sync().map_err(failure)?;
        self.partial
            .advance()
            .map_err(|error| Error::io("write the file", error))
    }

    /// Leaves the partial file behind if the writer is dropped unfinished.
    pub fn keep_partial(&mut self) {
        self.partial.keep = true;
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
            let before = writer.whole_records(clock);
            writer.schema.fields[variable].ended = true;
            writer.put_times(clock, before..writer.whole_records(clock))
        })
    }

    /// Hands everything to the operating system. The partial file can then be read up to its last
    /// whole record, even if this process is killed.
    pub fn flush(&mut self) -> Result<()> {
        self.guarded(|writer| writer.file.sync().map_err(failure))?;
        if self.cached >= WRITEBACK_BYTES {
            self.partial.start_writeback();
            self.cached = 0;
        }
        Ok(())
    }

    /// Like [`Writer::flush`], and waits until it is all on the disk.
    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        let failed = |error| Error::io("write the file", error);
        self.guarded(|writer| writer.partial.sync().map_err(failed))
    }

    /// Adds or replaces a global attribute. Beyond 16 KiB in all, this moves the file's data.
    pub fn set_attribute(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        let value = value.into();
        self.guarded(|writer| {
            writer.file.redef().map_err(failure)?;
            let outcome = put_global(&mut writer.file, name, &value);
            writer.file.enddef().map_err(failure)?;
            outcome.map(|()| writer.schema.attributes.set(name, value))
        })
    }

    /// Completes the file and gives it its name. A variable that has fewer records than others
    /// on its axis is missing in the rest. Nothing is copied, whatever the file's size.
    pub fn finish(mut self) -> Result<()> {
        self.guarded(Self::complete)?;
        let Self {
            file,
            schema,
            mut partial,
            shown,
            ..
        } = self;
        let closed = file.close().map_err(failure);
        closed
            .and_then(|()| shorten(&partial.path, &schema.clocks))
            .and_then(|()| {
                partial
                    .publish()
                    .map_err(|error| Error::io("finish the file", error))
            })
            .map_err(|error| error.context(shown.display()))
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
        let unwritten = |field: &&Field| field.clock.is_none() && field.records == 0;
        if let Some(field) = self.schema.fields.iter().find(unwritten) {
            refuse!("the variable {:?} was never written", field.name);
        }
        (0..self.schema.clocks.len()).try_for_each(|clock| {
            self.put_times(
                clock,
                self.whole_records(clock)..self.schema.clocks[clock].stamps.len(),
            )
        })
    }

    fn put<T: Element>(&mut self, index: usize, stamp: Option<Stamp>, values: &[T]) -> Result<()> {
        let Some(field) = self.schema.fields.get(index) else {
            refuse!("there is no variable with the index {index}");
        };
        let Field {
            name,
            dtype,
            records: record,
            clock,
            ..
        } = field;
        let len = field.shape.iter().product::<usize>();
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
        let is_nan = |value: &T| value.to_f64().is_nan();
        match field
            .missing
            .filter(|missing| !missing.is_nan() && values.iter().any(is_nan))
        {
            Some(missing) => {
                let stored = |value| {
                    if is_nan(value) {
                        T::cast_f64(missing)
                    } else {
                        *value
                    }
                };
                put_record(
                    &mut self.file,
                    field,
                    record,
                    &values.iter().map(stored).collect::<Vec<_>>(),
                )?;
            }
            None => put_record(&mut self.file, field, record, values)?,
        }
        self.schema.fields[index].records += 1;
        self.cached += size_of_val(values);
        match clock {
            Some(clock) => self.put_times(clock, record..self.whole_records(clock)),
            None => Ok(()),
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
        let clock = &mut self.schema.clocks[index];
        clock.stamps.push(stamp);
        clock.put(&mut self.file, record, None).map_err(failure)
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

    fn put_times(&mut self, clock: usize, mut records: Range<usize>) -> Result<()> {
        let clock = &self.schema.clocks[clock];
        records
            .try_for_each(|record| clock.put(&mut self.file, record, Some(clock.stamps[record])))
            .map_err(failure)
    }

    /// Copies the partial file into one whose time axes have the schema's capacities.
    fn rebuild(&mut self) -> Result<()> {
        self.file.sync().map_err(failure)?;
        let old =
            Dataset::open(&self.partial.path).map_err(|error| Error::io("read it back", error))?;
        self.file = self.schema.create(&self.partial.next)?;
        for index in 0..self.schema.clocks.len() {
            let (clock, whole) = (&self.schema.clocks[index], self.whole_records(index));
            for (record, &stamp) in clock.stamps.iter().enumerate() {
                clock
                    .put(&mut self.file, record, (record < whole).then_some(stamp))
                    .map_err(failure)?;
            }
        }
        // The fields are the last arrays to be defined.
        for (field, array) in self.schema.fields.iter().rev().zip(old.arrays.iter().rev()) {
            with_dtype!(field.dtype, T => {
                let mut values = filled(T::default(), field.shape.iter().product(), "a record")?;
                for record in 0..field.records {
                    old.read(array, &extent(field, record), &mut values)?;
                    put_record(&mut self.file, field, record, &values)?;
                }
            });
        }
        self.advance()
    }
}
