//! The header of a file in a classic format, as the NetCDF User's Guide specifies it.

use std::{
    borrow::Cow,
    io::{self, Read},
};

use indexmap::IndexMap;
use unicode_normalization::UnicodeNormalization;

use super::{
    Listing,
    types::{ValueType, to_bytes, to_numbers, to_text},
    unreadable,
};
use crate::{
    cf::{
        attributes::{Attributes, Value},
        dataset::{Array, ArrayDimension},
    },
    element::DType,
    error::{Error, Result, refuse},
    memory::filled,
};

/// What the lists of a header start with.
const DIMENSIONS: u64 = 10;
const ARRAYS: u64 = 11;
const ATTRIBUTES: u64 = 12;

/// `NC_MAX_NAME`
const LONGEST_NAME: usize = 256;
/// The bytes of an array, or of one record of it, that need CDF-5.
const HUGE: u64 = u32::MAX as u64 - 3;

/// A classic format. Its number is the last byte of a file's magic number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cf) enum ClassicFormat {
    Cdf1 = 1,
    /// It has offsets of 64 bits.
    Cdf2 = 2,
    /// It also has counts of 64 bits, and five more types.
    Cdf5 = 5,
}

impl ClassicFormat {
    /// That of a file which starts with these four bytes.
    pub(super) fn of(magic: &[u8]) -> Option<Self> {
        let mut all = [Self::Cdf1, Self::Cdf2, Self::Cdf5].into_iter();
        all.find(|version| magic == version.magic())
    }

    /// The format for arrays of these types and numbers of values, each in one record if it has
    /// records. CDF-2 opens in more programs than CDF-5.
    pub fn to_hold(mut arrays: impl Iterator<Item = (DType, usize)>) -> Self {
        let needs_cdf5 = |(dtype, len): (DType, usize)| {
            ValueType::Number(dtype).needs_cdf5() || len.saturating_mul(dtype.size()) as u64 >= HUGE
        };
        match arrays.any(needs_cdf5) {
            true => Self::Cdf5,
            false => Self::Cdf2,
        }
    }

    fn magic(self) -> [u8; 4] {
        [b'C', b'D', b'F', self as u8]
    }

    fn count_bytes(self) -> usize {
        if self == Self::Cdf5 { 8 } else { 4 }
    }

    fn offset_bytes(self) -> usize {
        if self == Self::Cdf1 { 4 } else { 8 }
    }
}

/// Whatever a file holds takes a multiple of four bytes.
pub(super) fn padded(bytes: u64) -> u64 {
    bytes.saturating_add(3) & !3
}

#[derive(Clone)]
struct StoredAttribute {
    name: String,
    value_type: ValueType,
    /// As in the file, so that a header which is written back has lost nothing.
    bytes: Vec<u8>,
}

impl StoredAttribute {
    /// Numbers of a type that this `version` lacks become `f64`.
    fn new(name: &str, value: &Value, version: ClassicFormat) -> Result<Self> {
        let (value_type, mut bytes) = match value {
            Value::Text(text) => (ValueType::Character, text.clone().into_bytes()),
            Value::Numbers(dtype, numbers) => {
                let lacks =
                    version != ClassicFormat::Cdf5 && ValueType::Number(*dtype).needs_cdf5();
                let dtype = if lacks { DType::F64 } else { *dtype };
                (ValueType::Number(dtype), to_bytes(dtype, numbers))
            }
        };
        value_type.swap_bytes(&mut bytes);
        Ok(Self {
            name: checked_name(name)?,
            value_type,
            bytes,
        })
    }

    fn decode(&self) -> (String, Value) {
        let mut bytes = self.bytes.clone();
        self.value_type.swap_bytes(&mut bytes);
        let value = match self.value_type {
            ValueType::Number(dtype) => Value::Numbers(dtype, to_numbers(dtype, &bytes)),
            ValueType::Character => Value::Text(to_text(&bytes)),
        };
        (self.name.clone(), value)
    }

    /// Adds it to a list, in place of any namesake.
    fn put_into(self, list: &mut Vec<Self>) {
        match list.iter_mut().find(|known| known.name == self.name) {
            Some(known) => *known = self,
            None => list.push(self),
        }
    }
}

#[derive(Clone)]
pub(super) struct StoredArray {
    /// Their indices in the header.
    dimensions: Vec<usize>,
    attributes: Vec<StoredAttribute>,
    pub value_type: ValueType,
    /// The offset of its values, or of their first record. It is 0 until the array has a place.
    pub begin: u64,
}

impl StoredArray {
    /// What stands for a value that was never written. It is big-endian.
    pub fn fill_value(&self) -> Vec<u8> {
        let own = self.attributes.iter().find(|it| {
            it.name == "_FillValue"
                && it.value_type == self.value_type
                && it.bytes.len() == self.value_type.size()
        });
        own.map_or_else(|| self.value_type.default_fill(), |it| it.bytes.clone())
    }
}

#[derive(Clone)]
pub(in crate::cf) struct ClassicHeader {
    version: ClassicFormat,
    /// The length of the unlimited dimension.
    pub(super) records: usize,
    /// The unlimited one has the length 0 here.
    dimensions: Vec<ArrayDimension>,
    attributes: Vec<StoredAttribute>,
    pub(super) arrays: IndexMap<String, StoredArray>,
}

/// A name in the form in which NetCDF stores and seeks it.
fn normalized(name: &str) -> Cow<'_, str> {
    match name.is_ascii() {
        true => name.into(),
        false => name.nfc().collect(),
    }
}

fn checked_name(name: &str) -> Result<String> {
    let stored = normalized(name);
    let may_lead = |it: char| it.is_ascii_alphanumeric() || it == '_' || !it.is_ascii();
    let fault = if stored.contains('/') {
        "has a slash"
    } else if stored.contains(|it: char| it.is_ascii_control()) {
        "has a control character"
    } else if !stored.starts_with(may_lead) {
        "must start with a letter, a digit or an underscore"
    } else if stored.ends_with(' ') {
        "ends with a blank"
    } else if stored.len() > LONGEST_NAME {
        "is longer than 256 bytes"
    } else {
        return Ok(stored.into());
    };
    refuse!("NetCDF cannot store {name:?}: the name {fault}")
}

impl ClassicHeader {
    pub fn new(version: ClassicFormat) -> Self {
        Self {
            version,
            records: 0,
            dimensions: Vec::new(),
            attributes: Vec::new(),
            arrays: IndexMap::new(),
        }
    }

    fn dimension_index(&self, name: &str) -> Option<usize> {
        let name = normalized(name);
        self.dimensions.iter().position(|it| it.name == name)
    }

    fn has_dimension(&self, name: &str) -> bool {
        self.dimension_index(name).is_some()
    }

    pub fn add_dimension(&mut self, dimension: &ArrayDimension) -> Result<()> {
        let ArrayDimension { name, len, .. } = dimension;
        // That is what the length 0 means in a file.
        let unlimited = dimension.unlimited || *len == 0;
        if self.has_dimension(name) {
            refuse!("NetCDF cannot store {name:?}: two dimensions have this name");
        }
        if unlimited && self.dimensions.iter().any(|it| it.unlimited) {
            refuse!("NetCDF cannot store {name:?}: only one dimension can be empty or grow");
        }
        self.dimensions.push(ArrayDimension {
            name: checked_name(name)?,
            len: if unlimited { 0 } else { *len },
            unlimited,
        });
        Ok(())
    }

    /// Cuts down a dimension that is the first of all its arrays. What they lose stays as unused room.
    /// Only the unlimited dimension can be empty, so at a length of 0 they go altogether.
    pub fn shorten(&mut self, dimension: &str, len: usize) {
        let index = self.dimension_index(dimension).expect("it was added");
        let known = &mut self.dimensions[index].len;
        *known = len.max(1).min(*known);
        (self.arrays).retain(|_, array| len > 0 || !array.dimensions.contains(&index));
    }

    /// Adds an array along dimensions that the header has.
    pub fn add_array(
        &mut self,
        name: &str,
        along: &[&str],
        value_type: ValueType,
        attributes: &Attributes,
    ) -> Result<()> {
        let index = |name: &&str| self.dimension_index(name).expect("it was added");
        let mut array = StoredArray {
            dimensions: along.iter().map(index).collect(),
            attributes: Vec::new(),
            value_type,
            begin: 0,
        };
        for (name, value) in attributes.iter() {
            StoredAttribute::new(name, value, self.version)?.put_into(&mut array.attributes);
        }
        let needs_cdf5 = value_type.needs_cdf5() || self.slab_bytes(&array) >= HUGE;
        let fault = if needs_cdf5 && self.version != ClassicFormat::Cdf5 {
            "its type or its size needs the format CDF-5"
        } else if !self.grows_at_most_first(&array) {
            "only its first dimension can be empty or grow"
        } else if self.arrays.contains_key(&*normalized(name)) {
            "two variables have this name"
        } else {
            self.arrays.insert(checked_name(name)?, array);
            return Ok(());
        };
        refuse!("NetCDF cannot store {name:?}: {fault}")
    }

    /// Adds an array of numbers, and those of its dimensions that the header lacks.
    pub fn add_with_dimensions(
        &mut self,
        name: &str,
        along: &[ArrayDimension],
        dtype: DType,
        attributes: &Attributes,
    ) -> Result<()> {
        for dimension in along {
            if !self.has_dimension(&dimension.name) {
                self.add_dimension(dimension)?;
            }
        }
        let along = Vec::from_iter(along.iter().map(|it| &*it.name));
        self.add_array(name, &along, ValueType::Number(dtype), attributes)
    }

    /// Adds or replaces a global attribute, in a type that every format has.
    pub fn set_attribute(&mut self, name: &str, value: &Value) -> Result<()> {
        StoredAttribute::new(name, value, ClassicFormat::Cdf1)?.put_into(&mut self.attributes);
        Ok(())
    }

    pub(super) fn array(&self, name: &str) -> Result<&StoredArray> {
        let found = (self.arrays.get(name)).or_else(|| self.arrays.get(&*normalized(name)));
        found.ok_or_else(|| Error::invalid(format!("it lacks the variable {name}")))
    }

    fn grows_at_most_first(&self, array: &StoredArray) -> bool {
        let mut later = array.dimensions.iter().skip(1);
        later.all(|&index| !self.dimensions[index].unlimited)
    }

    /// Whether an array lies along the unlimited dimension.
    pub(super) fn has_records(&self, array: &StoredArray) -> bool {
        (array.dimensions.first()).is_some_and(|&index| self.dimensions[index].unlimited)
    }

    /// The lengths of an array's dimensions, with 0 for the unlimited one.
    pub(super) fn lengths(&self, array: &StoredArray) -> Vec<usize> {
        (array.dimensions.iter().map(|&it| self.dimensions[it].len)).collect()
    }

    /// The bytes of an array that lie together: those of one record, or else all.
    pub(super) fn slab_bytes(&self, array: &StoredArray) -> u64 {
        let lengths = array.dimensions.iter().map(|&it| self.dimensions[it].len);
        (lengths.map(|len| len.max(1) as u64))
            .fold(array.value_type.size() as u64, u64::saturating_mul)
    }

    /// The bytes from one record to the next.
    pub(super) fn record_bytes(&self) -> u64 {
        let with_records = self.arrays.values().filter(|it| self.has_records(it));
        let slabs = Vec::from_iter(with_records.map(|it| self.slab_bytes(it)));
        match slabs[..] {
            [only] => only,
            _ => slabs.into_iter().map(padded).fold(0, u64::saturating_add),
        }
    }

    /// The length that the file must have.
    pub(super) fn end_of_data(&self) -> u64 {
        let record_bytes = self.record_bytes();
        let end = |array: &StoredArray| {
            let before_last = match self.has_records(array) {
                true => (self.records.checked_sub(1)? as u64).saturating_mul(record_bytes),
                false => 0,
            };
            let last = array.begin.saturating_add(before_last);
            Some(last.saturating_add(self.slab_bytes(array)))
        };
        self.arrays.values().filter_map(end).max().unwrap_or(0)
    }

    pub(super) fn listing(&self) -> Listing {
        let mut dimensions = self.dimensions.clone();
        (dimensions.iter_mut().filter(|it| it.unlimited)).for_each(|it| it.len = self.records);
        let decode = |list: &[StoredAttribute]| list.iter().map(StoredAttribute::decode).collect();
        let array = |(name, stored): (&String, &StoredArray)| Array {
            path: name.clone(),
            dimensions: (stored.dimensions.iter().map(|&it| dimensions[it].clone())).collect(),
            dtype: stored.value_type.dtype(),
            attributes: decode(&stored.attributes),
        };
        Listing {
            arrays: self.arrays.iter().map(array).collect(),
            attributes: decode(&self.attributes),
            dimensions,
        }
    }

    /// The header's start, which ends with the number of records.
    pub(super) fn encode_start(&self) -> Result<Vec<u8>> {
        let mut encoder = Encoder {
            version: self.version,
            bytes: self.version.magic().into(),
        };
        encoder.count(self.records).map(|()| encoder.bytes)
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        let (version, bytes) = (self.version, self.encode_start()?);
        let mut encoder = Encoder { version, bytes };
        encoder.list(DIMENSIONS, self.dimensions.len())?;
        for dimension in &self.dimensions {
            encoder.name(&dimension.name)?;
            encoder.count(dimension.len)?;
        }
        encoder.attributes(&self.attributes)?;
        encoder.list(ARRAYS, self.arrays.len())?;
        for (name, array) in &self.arrays {
            encoder.name(name)?;
            encoder.count(array.dimensions.len())?;
            (array.dimensions.iter()).try_for_each(|&index| encoder.count(index))?;
            encoder.attributes(&array.attributes)?;
            encoder.integer(array.value_type.code() as u64, 4)?;
            let most = u64::MAX >> (64 - 8 * version.count_bytes());
            encoder.count(padded(self.slab_bytes(array)).min(most) as usize)?;
            // An offset has a sign.
            if version == ClassicFormat::Cdf1 && array.begin > i32::MAX as u64 {
                return Err(too_large());
            }
            encoder.integer(array.begin, version.offset_bytes())?;
        }
        Ok(encoder.bytes)
    }

    /// Reads what follows the magic number in a file of this `length`.
    pub(super) fn decode(input: impl Read, version: ClassicFormat, length: u64) -> Result<Self> {
        let mut decoder = Decoder {
            input,
            version,
            length,
            position: version.magic().len() as u64,
        };
        let mut header = Self::new(version);
        header.records = decoder.count()?;
        for _ in 0..decoder.list(DIMENSIONS)? {
            let (name, len) = (decoder.name()?, decoder.count()?);
            header.dimensions.push(ArrayDimension {
                name,
                len,
                unlimited: len == 0,
            });
        }
        header.attributes = decoder.attributes()?;
        for _ in 0..decoder.list(ARRAYS)? {
            let (name, rank) = (decoder.name()?, decoder.count()?);
            let dimensions = (0..rank).map(|_| match decoder.count()? {
                index if index < header.dimensions.len() => Ok(index),
                _ => Err(damaged()),
            });
            let mut array = StoredArray {
                dimensions: dimensions.collect::<Result<_>>()?,
                attributes: decoder.attributes()?,
                value_type: decoder.value_type()?,
                begin: 0,
            };
            // Its size, which follows from its shape.
            decoder.count()?;
            array.begin = decoder.integer(version.offset_bytes())?;
            if !header.grows_at_most_first(&array) || header.arrays.insert(name, array).is_some() {
                return Err(damaged());
            }
        }
        if !header.is_laid_out_after(decoder.position) {
            return Err(damaged());
        }
        // A writer that streams cannot go back to count its records, and sets every bit instead.
        if header.records as u64 == u64::MAX >> (64 - 8 * version.count_bytes()) {
            header.records = 1;
            let after_first = length.checked_sub(header.end_of_data());
            let more = after_first.and_then(|bytes| bytes.checked_div(header.record_bytes()));
            header.records = more.map_or(0, |more| more as usize + 1);
        }
        Ok(header)
    }

    /// Whether the arrays follow this offset and each other, with those that have records last.
    fn is_laid_out_after(&self, mut end: u64) -> bool {
        let (with_records, fixed): (Vec<_>, Vec<_>) =
            self.arrays.values().partition(|it| self.has_records(it));
        fixed.into_iter().chain(with_records).all(|array| {
            let next = array.begin.saturating_add(self.slab_bytes(array));
            array.begin >= std::mem::replace(&mut end, next)
        })
    }
}

fn too_large() -> Error {
    Error::invalid("the file has grown too large for its format; `nccopy -k cdf5` converts it")
}

fn damaged() -> Error {
    Error::invalid("the header of the file is damaged")
}

struct Encoder {
    version: ClassicFormat,
    bytes: Vec<u8>,
}

impl Encoder {
    fn integer(&mut self, value: u64, width: usize) -> Result<()> {
        let bytes = value.to_be_bytes();
        let (lost, kept) = bytes.split_at(8 - width);
        self.bytes.extend(kept);
        match lost.iter().all(|&byte| byte == 0) {
            true => Ok(()),
            false => Err(too_large()),
        }
    }

    fn count(&mut self, count: usize) -> Result<()> {
        self.integer(count as u64, self.version.count_bytes())
    }

    fn list(&mut self, tag: u64, len: usize) -> Result<()> {
        self.integer(if len == 0 { 0 } else { tag }, 4)?;
        self.count(len)
    }

    fn values(&mut self, bytes: &[u8], value_type: ValueType) -> Result<()> {
        self.count(bytes.len() / value_type.size())?;
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        Ok(())
    }

    fn name(&mut self, name: &str) -> Result<()> {
        self.values(name.as_bytes(), ValueType::Character)
    }

    fn attributes(&mut self, attributes: &[StoredAttribute]) -> Result<()> {
        self.list(ATTRIBUTES, attributes.len())?;
        attributes.iter().try_for_each(|attribute| {
            self.name(&attribute.name)?;
            self.integer(attribute.value_type.code() as u64, 4)?;
            self.values(&attribute.bytes, attribute.value_type)
        })
    }
}

struct Decoder<R> {
    input: R,
    version: ClassicFormat,
    /// Of the file.
    length: u64,
    position: u64,
}

impl<R: Read> Decoder<R> {
    /// Reads so many bytes, and passes their padding.
    fn bytes(&mut self, len: usize) -> Result<Vec<u8>> {
        let (length, with_padding) = (self.length, padded(len as u64));
        self.position = self.position.saturating_add(with_padding);
        if self.position > length {
            refuse!("the file is truncated: it ends within its header, after {length} bytes");
        }
        let mut bytes = filled(0, with_padding as usize, "the file's header")?;
        self.input
            .read_exact(&mut bytes)
            .map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => unreadable("it was truncated while it was open"),
                _ => unreadable(error),
            })?;
        bytes.truncate(len);
        Ok(bytes)
    }

    fn integer(&mut self, width: usize) -> Result<u64> {
        let bytes = self.bytes(width)?.into_iter();
        Ok(bytes.fold(0, |value, byte| value << 8 | u64::from(byte)))
    }

    fn count(&mut self) -> Result<usize> {
        Ok(self.integer(self.version.count_bytes())? as usize)
    }

    /// Passes a list's tag and gives its length.
    fn list(&mut self, tag: u64) -> Result<usize> {
        match (self.integer(4)?, self.count()?) {
            (found, len) if found == tag || (found, len) == (0, 0) => Ok(len),
            _ => Err(damaged()),
        }
    }

    fn name(&mut self) -> Result<String> {
        let len @ 1..=LONGEST_NAME = self.count()? else {
            return Err(damaged());
        };
        let mut name = String::from_utf8(self.bytes(len)?).map_err(|_| damaged())?;
        // Some writers count a zero byte at the end.
        name.truncate(name.find('\0').unwrap_or(len));
        Ok(name)
    }

    fn value_type(&mut self) -> Result<ValueType> {
        ValueType::from_code(self.integer(4)? as i32).ok_or_else(damaged)
    }

    fn attributes(&mut self) -> Result<Vec<StoredAttribute>> {
        let mut attributes = Vec::new();
        for _ in 0..self.list(ATTRIBUTES)? {
            let (name, value_type, count) = (self.name()?, self.value_type()?, self.count()?);
            attributes.push(StoredAttribute {
                name,
                value_type,
                bytes: self.bytes(count.saturating_mul(value_type.size()))?,
            });
        }
        Ok(attributes)
    }
}
