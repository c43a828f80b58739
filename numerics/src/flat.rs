//! Arrays that never change, and values taken apart into such arrays to be read in place.
//!
//! What describes a whole grid exists once in a run. One task [packs](Packer) it into shared memory,
//! and every task [unpacks](Unpacker) a value whose arrays are that memory.

use std::{fmt, ops::Deref, panic::RefUnwindSafe, sync::Arc};

use bytemuck::{CheckedBitPattern, NoUninit};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use xxhash_rust::xxh3::Xxh3;

/// What a [`Flat`] can hold: plain data without padding or pointers.
pub trait Plain: NoUninit + CheckedBitPattern + Send + Sync + RefUnwindSafe {}

impl<T: NoUninit + CheckedBitPattern + Send + Sync + RefUnwindSafe> Plain for T {}

/// A read-only array, on the heap or in shared memory. Cloning is cheap.
#[derive(Clone)]
pub struct Flat<T>(Arc<dyn AsRef<[T]> + Send + Sync + RefUnwindSafe>);

impl<T> Flat<T> {
    /// The array that `owner` keeps alive, such as a mapping of shared memory.
    pub fn new(owner: impl AsRef<[T]> + Send + Sync + RefUnwindSafe + 'static) -> Self {
        Self(Arc::new(owner))
    }
}

impl<T: Plain> From<Vec<T>> for Flat<T> {
    fn from(items: Vec<T>) -> Self {
        Self::new(items.into_boxed_slice())
    }
}

impl<T: Plain> Default for Flat<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> Deref for Flat<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        (*self.0).as_ref()
    }
}

impl<T: PartialEq> PartialEq for Flat<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self[..] == other[..]
    }
}

impl<T: fmt::Debug> fmt::Debug for Flat<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

impl<T: Serialize> Serialize for Flat<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self[..].serialize(serializer)
    }
}

impl<'de, T: Plain + Deserialize<'de>> Deserialize<'de> for Flat<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from)
    }
}

trait AsBytes {
    fn bytes(&self) -> &[u8];
}

impl<T: Plain> AsBytes for Flat<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

/// A value taken apart: small values, which are encoded, and arrays, which stay as they are.
#[derive(Default)]
pub struct Packer {
    values: Vec<u8>,
    arrays: Vec<Box<dyn AsBytes>>,
}

impl Packer {
    /// Adds a small value.
    pub fn value(&mut self, value: &impl Serialize) {
        postcard::to_io(value, &mut self.values).expect("a vector takes any value");
    }

    /// Adds an array, without copying it.
    pub fn array<T: Plain>(&mut self, array: &Flat<T>) {
        self.arrays.push(Box::new(array.clone()));
    }

    /// The encoded values, then each array.
    pub fn sections(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let arrays = self.arrays.iter().map(|array| array.bytes());
        [&self.values[..]].into_iter().chain(arrays)
    }

    /// A hash of the content that is never 0, among things of this `kind`.
    pub fn key(&self, kind: &str) -> u64 {
        let mut hash = Xxh3::new();
        for section in [kind.as_bytes()].into_iter().chain(self.sections()) {
            hash.update(&section.len().to_le_bytes());
            hash.update(section);
        }
        hash.digest().max(1)
    }
}

/// Gives back what a [`Packer`] was given, in the same order.
pub trait Unpacker {
    /// The next small value.
    fn value<T: DeserializeOwned>(&mut self) -> crate::error::Result<T>;

    /// The next array, read in place.
    fn array<T: Plain>(&mut self) -> crate::error::Result<Flat<T>>;
}
