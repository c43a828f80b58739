//! Named arrays with attributes, before CF gives them a meaning: a NetCDF file, or a `Dataset` of
//! xarray.

#![allow(missing_docs, reason = "only the bindings use it")]

use std::{
    collections::{HashMap, hash_map::Entry},
    ops::Range,
};

use parking_lot::Mutex;

use super::{attributes::Attributes, packing::Packing};
use crate::{
    element::{DType, Element},
    error::{Error, Result, refuse},
    grid::Grid,
    with_dtype,
};

/// Where the values of a dataset's arrays are kept.
pub trait Storage: Send + Sync {
    /// Copies a box of a numeric array into `out`, in C order and in the array's own type, for
    /// which `out` is aligned. The box is not empty.
    fn read(&self, array: &Array, part: &[Range<usize>], out: &mut [u8]) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct Dimension {
    pub name: String,
    pub len: usize,
    pub unlimited: bool,
}

impl PartialEq for Dimension {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.name == other.name
    }
}

impl Dimension {
    pub fn fixed(name: &str, len: usize) -> Self {
        Self {
            name: name.into(),
            len,
            unlimited: false,
        }
    }

    pub fn checked_len(&self) -> Result<usize> {
        if self.len > LONGEST_AXIS {
            refuse!(
                "the dimension {:?} is longer than the limit of {LONGEST_AXIS}",
                self.name
            );
        }
        Ok(self.len)
    }
}

/// A NetCDF variable.
#[derive(Clone, Debug)]
pub struct Array {
    /// With its groups: `forecast/tas`.
    pub path: String,
    pub dimensions: Vec<Dimension>,
    /// `None` unless it holds numbers.
    pub dtype: Option<DType>,
    pub attributes: Attributes,
}

impl Array {
    /// Without its groups.
    pub fn name(&self) -> &str {
        &self.path[self.group().len()..]
    }

    /// Empty, or ending in a slash.
    fn group(&self) -> &str {
        &self.path[..self.path.rfind('/').map_or(0, |slash| slash + 1)]
    }

    /// The text of an attribute in lower case, or nothing.
    pub fn word(&self, attribute: &str) -> String {
        self.attributes.text(attribute).unwrap_or("").to_lowercase()
    }

    /// Whether this is its only dimension.
    pub fn lies_along(&self, dimension: &Dimension) -> bool {
        self.dimensions == std::slice::from_ref(dimension)
    }

    /// Whether it is named after its only dimension.
    pub fn is_coordinate(&self) -> bool {
        matches!(&self.dimensions[..], [only] if only.name == self.name())
    }

    /// The words of an attribute that lists variables.
    pub fn names_in(&self, attribute: &str) -> impl Iterator<Item = &str> {
        self.attributes
            .text(attribute)
            .unwrap_or("")
            .split_whitespace()
    }
}

/// Global attributes, and arrays with all their values, ready to be stored.
pub struct Contents {
    pub attributes: Attributes,
    pub arrays: Vec<(Array, Vec<f64>)>,
}

/// More points than any axis has. A small NetCDF-4 file can declare any number.
const LONGEST_AXIS: usize = 1 << 26;

pub struct Dataset {
    storage: Box<dyn Storage>,
    /// The path as the user gave it.
    pub shown: String,
    /// Whether it is a writer's partial file.
    pub unfinished: bool,
    pub arrays: Vec<Array>,
    indices: HashMap<String, usize>,
    pub attributes: Attributes,
    /// The meshes that were read, by the arrays that define each.
    meshes: Mutex<HashMap<Vec<String>, Grid>>,
}

impl Dataset {
    /// `shown` names it in messages.
    pub fn new(
        shown: String,
        arrays: Vec<Array>,
        attributes: Attributes,
        storage: Box<dyn Storage>,
    ) -> Self {
        let paths = arrays.iter().map(|array| array.path.clone());
        Self {
            storage,
            shown,
            unfinished: false,
            indices: paths.zip(0..).collect(),
            arrays,
            attributes,
            meshes: Mutex::default(),
        }
    }

    /// The array with this path.
    pub fn array(&self, path: &str) -> Option<&Array> {
        self.index(path).map(|index| &self.arrays[index])
    }

    /// The mesh that these arrays define. It is read once, however many variables lie on it.
    pub fn mesh(&self, arrays: &[&Array], read: impl FnOnce() -> Result<Grid>) -> Result<Grid> {
        Ok(
            match self
                .meshes
                .lock()
                .entry(arrays.iter().map(|it| it.path.clone()).collect())
            {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(entry) => entry.insert(read()?).clone(),
            },
        )
    }

    pub fn index(&self, path: &str) -> Option<usize> {
        self.indices.get(path.trim_start_matches('/')).copied()
    }

    /// The array that `name` means in the group of `array`: the nearest one, going outwards.
    pub fn find(&self, array: &Array, name: &str) -> Option<&Array> {
        let groups = array
            .path
            .rmatch_indices('/')
            .map(|(slash, _)| &array.path[..=slash]);
        let index = groups
            .chain([""])
            .find_map(|group| self.index(&format!("{group}{name}")));
        index.map(|index| &self.arrays[index])
    }

    /// The arrays that an attribute of `array` names, as far as they exist.
    pub fn named_by(&self, array: &Array, attribute: &str) -> Vec<&Array> {
        let names = array.names_in(attribute);
        names.filter_map(|name| self.find(array, name)).collect()
    }

    /// The other numeric arrays that `array` can see and that have only dimensions of it, the
    /// nearest first. Its coordinates are among them.
    pub fn within(&self, array: &Array) -> Vec<&Array> {
        let fits = |other: &&Array| {
            other.dtype.is_some()
                && other.dimensions.len() <= array.dimensions.len().min(3)
                && other
                    .dimensions
                    .iter()
                    .all(|dimension| array.dimensions.contains(dimension))
                && other.path != array.path
                && array.group().starts_with(other.group())
        };
        let mut arrays: Vec<_> = self.arrays.iter().filter(fits).collect();
        arrays.sort_by_key(|other| std::cmp::Reverse(other.group().len()));
        arrays
    }

    /// Reads a box of an array as it is stored. `T` has the size of its elements.
    pub fn read<T: Element>(
        &self,
        array: &Array,
        part: &[Range<usize>],
        out: &mut [T],
    ) -> Result<()> {
        let read = match array.dtype {
            None => Err(Error::invalid("it holds no numbers")),
            Some(_) if out.is_empty() => Ok(()),
            Some(_) => (self.storage).read(array, part, bytemuck::cast_slice_mut(out)),
        };
        read.map_err(|cause| Error::io(format_args!("read {:?}", array.path), cause))
    }

    /// All of a coordinate, unpacked, with NaN where it has a fill value.
    pub fn values(&self, array: &Array) -> Result<Vec<f64>> {
        let whole = array
            .dimensions
            .iter()
            .map(|dimension| Ok(0..dimension.checked_len()?));
        let whole: Vec<_> = whole.collect::<Result<_>>()?;
        let len = whole.iter().map(Range::len).fold(1, usize::saturating_mul);
        // A coordinate's valid range is often stale, and CF allows it no missing values.
        let packing = Packing::of(array.dtype, &array.attributes)?.without_range();
        let mut values =
            zeros(len).map_err(|error| error.context(format_args!("{:?}", array.path)))?;
        with_dtype!(packing.stored, S => {
            let mut stored = zeros::<S>(len)?;
            self.read(array, &whole, &mut stored)?;
            packing.unpack(&stored, &mut values)?;
        });
        Ok(values)
    }
}

/// So many zeros, or an error if the memory for them is not to be had.
pub(super) fn zeros<T: Element>(len: usize) -> Result<Vec<T>> {
    check_room(len, size_of::<T>())?;
    Ok(vec![T::default(); len])
}

/// Refuses work that will hold `count` items of `size` bytes, if the system would not grant that.
pub(super) fn check_room(count: usize, size: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    let granted = trial.try_reserve_exact(count.saturating_mul(size));
    std::hint::black_box(trial);
    granted.map_err(|_| out_of_memory(count, size))
}

fn out_of_memory(count: usize, size: usize) -> Error {
    let gigabytes = count as f64 * size as f64 / 1e9;
    Error::io(
        format_args!("hold {count} values"),
        format_args!("they need {gigabytes:.1} GB, and there is not so much memory"),
    )
}
