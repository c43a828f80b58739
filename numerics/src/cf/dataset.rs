//! Named arrays with attributes, before CF gives them a meaning: a NetCDF file, or a `Dataset` of
//! xarray.

#![allow(missing_docs, reason = "only the bindings use it")]

use std::{
    collections::{HashMap, hash_map::Entry},
    ops::Range,
    sync::OnceLock,
};

use parking_lot::Mutex;

use super::{attributes::Attributes, packing::Packing};
use crate::{
    element::{DType, Element},
    error::{Error, ErrorKind, Result, refuse},
    grid::Grid,
    memory::{self, check_room},
    with_dtype,
};

/// Where the values of a dataset's arrays are kept.
pub trait Storage: Send + Sync {
    /// Copies a box of a numeric array into `out`, in C order and in the array's own type, for
    /// which `out` is aligned. The box is not empty.
    fn read(&self, array: &Array, part: &[Range<usize>], out: &mut [u8]) -> Result<()>;

    /// All strings of an array of strings, or of characters along its last dimension.
    fn texts(&self, _: &Array) -> Result<Vec<String>> {
        refuse!("it holds no text")
    }
}

#[derive(Clone, Debug)]
pub struct ArrayDimension {
    pub name: String,
    pub len: usize,
    pub unlimited: bool,
}

impl PartialEq for ArrayDimension {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.name == other.name
    }
}

impl ArrayDimension {
    pub fn fixed(name: &str, len: usize) -> Self {
        Self {
            name: name.into(),
            len,
            unlimited: false,
        }
    }

    /// One that grows, and is empty so far.
    pub fn unlimited(name: &str) -> Self {
        Self {
            unlimited: true,
            ..Self::fixed(name, 0)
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
    pub dimensions: Vec<ArrayDimension>,
    /// `None` unless it holds numbers.
    pub dtype: Option<DType>,
    pub attributes: Attributes,
}

impl Array {
    pub fn shape(&self) -> Vec<usize> {
        self.dimensions.iter().map(|it| it.len).collect()
    }

    /// The box that is all of it.
    pub fn whole(&self) -> Vec<Range<usize>> {
        self.dimensions.iter().map(|it| 0..it.len).collect()
    }

    /// The number of elements, which saturates.
    pub fn size(&self) -> usize {
        self.shape().into_iter().fold(1, usize::saturating_mul)
    }

    /// Whether it has one more point than `centres` along each of their last two dimensions.
    pub fn has_edges_of(&self, centres: &Self) -> bool {
        let mut due = centres.shape();
        due.iter_mut().rev().take(2).for_each(|len| *len += 1);
        !due.is_empty() && self.shape() == due
    }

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
    pub fn lies_along(&self, dimension: &ArrayDimension) -> bool {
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

impl Contents {
    pub(super) fn into_dataset(self, shown: String) -> Dataset {
        let (mut arrays, mut values) = (Vec::new(), HashMap::new());
        for (array, own) in self.arrays {
            values.insert(array.path.clone(), own);
            arrays.push(Array {
                dtype: Some(DType::F64),
                ..array
            });
        }
        Dataset::new(
            shown,
            arrays,
            self.attributes,
            Box::new(WholeArrays(values)),
        )
    }
}

/// Arrays in memory by their paths, which can only be read whole.
struct WholeArrays(HashMap<String, Vec<f64>>);

impl Storage for WholeArrays {
    fn read(&self, array: &Array, _: &[Range<usize>], out: &mut [u8]) -> Result<()> {
        match self.0.get(&array.path).map(|it| bytemuck::cast_slice(it)) {
            Some(bytes) if bytes.len() == out.len() => out.copy_from_slice(bytes),
            _ => refuse!("it can only be read whole"),
        }
        Ok(())
    }
}

/// A horizontal grid as a dataset gives it.
#[derive(Clone)]
pub(super) struct Surface {
    pub grid: Grid,
    /// What was assumed in reading it.
    pub notes: Vec<String>,
    /// Why the bounds in the dataset could not be used, so that the grid has inferred ones.
    pub fault: Option<Error>,
}

impl From<Grid> for Surface {
    fn from(grid: Grid) -> Self {
        Self {
            grid,
            notes: Vec::new(),
            fault: None,
        }
    }
}

impl Surface {
    /// The surface with its `stated` bounds or, if only those are at fault, with inferred ones.
    pub fn or_inferred(stated: Result<Self>, infer: impl FnOnce() -> Result<Self>) -> Result<Self> {
        stated.or_else(|fault| match infer() {
            Ok(inferred) => Ok(Self {
                fault: Some(Error::new(
                    fault.kind(),
                    format!("{fault}. Without those bounds, the cells would be inferred from their centres"),
                )),
                ..inferred
            }),
            Err(_) => Err(fault),
        })
    }
}

/// More points than any axis has. A small NetCDF-4 file can declare any number.
const LONGEST_AXIS: usize = 1 << 26;

pub struct Dataset {
    storage: Box<dyn Storage>,
    /// The path as the user gave it.
    pub shown: String,
    /// Whether it is a writer's partial file.
    pub unfinished: bool,
    /// Those of a file's root group, also if no array has them.
    pub dimensions: Vec<ArrayDimension>,
    pub arrays: Vec<Array>,
    indices: HashMap<String, usize>,
    pub attributes: Attributes,
    /// The grid of those arrays that have its size and no coordinates.
    pub assumed: Option<Grid>,
    /// The arrays that are shown without their first dimensions, as they are stored.
    stored: HashMap<String, Array>,
    /// The grids that were read, by the arrays that define each.
    surfaces: Mutex<HashMap<Vec<String>, Surface>>,
    /// The first failure of the file system; see [`Dataset::unless_failed`].
    failure: OnceLock<Error>,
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
            dimensions: Vec::new(),
            indices: paths.zip(0..).collect(),
            arrays,
            attributes,
            assumed: None,
            stored: HashMap::new(),
            surfaces: Mutex::default(),
            failure: OnceLock::new(),
        }
    }

    /// The `outcome` of making sense of the dataset, unless any read of it has failed.
    ///
    /// A coordinate or bounds that make no sense are passed over in many places. Whatever is concluded
    /// from the dataset goes through here, so that those which could not be read never are.
    pub(super) fn unless_failed<T>(&self, outcome: Result<T>) -> Result<T> {
        self.failure.get().cloned().map_or(outcome, Err)
    }

    /// The error for a failed read of an array, which is noted if the file system is at fault.
    fn unreadable(&self, array: &Array, cause: Error) -> Error {
        let error = Error::io(format_args!("read {:?}", array.path), &cause);
        if cause.kind() == ErrorKind::Io {
            self.failure.get_or_init(|| error.clone());
        }
        error
    }

    /// The array with this path.
    pub fn array(&self, path: &str) -> Option<&Array> {
        self.index(path).map(|index| &self.arrays[index])
    }

    /// The grid that these arrays define. It is read once, however many variables lie on it.
    pub(super) fn surface(
        &self,
        arrays: &[&Array],
        read: impl FnOnce() -> Result<Surface>,
    ) -> Result<Surface> {
        let key = arrays.iter().map(|it| it.path.clone()).collect();
        Ok(match self.surfaces.lock().entry(key) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(entry) => entry.insert(read()?).clone(),
        })
    }

    /// Adds an array that has only attributes.
    pub(super) fn add(&mut self, array: Array) {
        self.indices.insert(array.path.clone(), self.arrays.len());
        self.arrays.push(array);
    }

    /// Shows only the first index of an array's first dimension from now on.
    pub(super) fn drop_first_dimension(&mut self, index: usize) {
        let array = &mut self.arrays[index];
        self.stored
            .entry(array.path.clone())
            .or_insert_with(|| array.clone());
        array.dimensions.remove(0);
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
            Some(_) => {
                let stored = self.stored.get(&array.path).unwrap_or(array);
                let dropped = (part.len()..stored.dimensions.len()).map(|_| 0..1);
                let part = Vec::from_iter(dropped.chain(part.iter().cloned()));
                (self.storage).read(stored, &part, bytemuck::cast_slice_mut(out))
            }
        };
        read.map_err(|cause| self.unreadable(array, cause))
    }

    /// A box of an array as it is stored: nothing is unpacked, and fill values stay.
    pub fn numbers(&self, array: &Array, part: &[Range<usize>]) -> Result<Vec<f64>> {
        fn widened<T: Element>(values: Vec<T>) -> Vec<f64> {
            values.into_iter().map(T::to_f64).collect()
        }
        let len = part.iter().map(Range::len).fold(1, usize::saturating_mul);
        check_room(len, size_of::<f64>())?;
        with_dtype!(array.dtype.unwrap_or(DType::F64), S => {
            let mut stored = zeros::<S>(len)?;
            self.read(array, part, &mut stored).map(|()| widened(stored))
        })
    }

    /// All of a coordinate, unpacked, with NaN where it has a fill value.
    pub fn values(&self, array: &Array) -> Result<Vec<f64>> {
        let whole = array
            .dimensions
            .iter()
            .map(|dimension| Ok(0..dimension.checked_len()?));
        self.part(array, &whole.collect::<Result<Vec<_>>>()?)
    }

    /// Like [`Self::values`], at one index of the first dimension.
    pub(super) fn slice(&self, array: &Array, index: usize) -> Result<Vec<f64>> {
        let mut part = array.whole();
        part[0] = index..index + 1;
        self.part(array, &part)
    }

    /// The strings of an array of text, without their padding.
    pub(super) fn texts(&self, array: &Array) -> Result<Vec<String>> {
        check_room(array.size(), size_of::<String>())?;
        let texts = self
            .storage
            .texts(array)
            .map_err(|cause| match cause.kind() {
                ErrorKind::Io => self.unreadable(array, cause),
                _ => cause,
            })?;
        let count = |dimensions: &[ArrayDimension]| dimensions.iter().map(|it| it.len).product();
        let without_last = &array.dimensions[..array.dimensions.len().saturating_sub(1)];
        if ![array.size(), count(without_last)].contains(&texts.len()) {
            refuse!("it holds no text");
        }
        Ok(texts
            .iter()
            .map(|it| it.trim_end_matches([' ', '\0']).into())
            .collect())
    }

    fn part(&self, array: &Array, whole: &[Range<usize>]) -> Result<Vec<f64>> {
        let len = whole.iter().map(Range::len).fold(1, usize::saturating_mul);
        // A coordinate's valid range is often stale, and CF allows it no missing values.
        let packing = Packing::of(array.dtype, &array.attributes)?.without_range();
        let mut values =
            zeros(len).map_err(|error| error.context(format_args!("{:?}", array.path)))?;
        with_dtype!(packing.stored, S => {
            let mut stored = zeros::<S>(len)?;
            self.read(array, whole, &mut stored)?;
            packing.unpack(&stored, &mut values)?;
        });
        Ok(values)
    }
}

/// The values of an array of this shape, with its dimensions put in this order.
pub(super) fn transposed<T: Clone>(values: &[T], shape: &[usize], order: &[usize]) -> Vec<T> {
    let stride = |place: usize| shape[place + 1..].iter().product::<usize>();
    let Some((&last, outer)) = order.split_last().filter(|_| !values.is_empty()) else {
        return values.into();
    };
    let mut starts = vec![0];
    for &place in outer {
        let steps = |start: usize| (0..shape[place]).map(move |i| start + i * stride(place));
        starts = starts.into_iter().flat_map(steps).collect();
    }
    let row = |start: usize| {
        values[start..]
            .iter()
            .step_by(stride(last))
            .take(shape[last])
    };
    starts.into_iter().flat_map(row).cloned().collect()
}

/// So many zeros, or an error if the memory for them is not to be had.
pub(super) fn zeros<T: Element>(len: usize) -> Result<Vec<T>> {
    memory::filled(T::default(), len, "its values")
}
