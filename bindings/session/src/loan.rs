//! Slots and views that another language holds pointers into.

/// Where lent elements lie.
#[derive(Clone, Copy)]
pub struct LentArray {
    /// Of the first element. Its provenance is exposed.
    pub address: usize,
    /// The number of elements.
    pub len: usize,
}

impl LentArray {
    /// For the memory of elements that have so many bytes each. That is a power of two, so a shift divides by it.
    #[inline]
    pub(crate) fn new<T>(memory: *const [T], element_bytes: usize) -> Self {
        Self {
            address: memory.expose_provenance(),
            len: (memory.len() * size_of::<T>()) >> element_bytes.trailing_zeros(),
        }
    }
}

/// What a slot or a view lends. It stays allocated and in place while its session lives.
#[derive(Clone, Copy)]
pub struct LoanMemory {
    /// Of the element type that was asked for. Those of a view must not be written.
    pub values: LentArray,
    /// Of `f64`. Only a slot has them, and they are empty unless its field has a fraction.
    pub fractions: Option<LentArray>,
}

/// What becomes of a slot that is given back. A view ends alike either way.
#[derive(Clone, Copy, PartialEq)]
pub enum LoanEnd {
    /// It is sent.
    Commit,
    /// Nothing is sent, and the send is still due.
    Discard,
}
