//! Arrays that never change, and that lie either on the heap or in shared memory.

use std::{
    fmt,
    ops::{Deref, Range},
    sync::Arc,
};

/// A read-only array. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Flat<T> {
    owner: Arc<dyn AsRef<[T]> + Send + Sync + std::panic::RefUnwindSafe>,
    range: Range<usize>,
}

impl<T: Send + Sync + std::panic::RefUnwindSafe + 'static> From<Vec<T>> for Flat<T> {
    fn from(items: Vec<T>) -> Self {
        Self {
            range: 0..items.len(),
            owner: Arc::new(items.into_boxed_slice()),
        }
    }
}

impl<T> Deref for Flat<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

impl<T: fmt::Debug> fmt::Debug for Flat<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}
