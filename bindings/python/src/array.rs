//! NumPy arrays as slices.

use couplet::{DType, Error, with_dtype};
use numpy::{
    Element, PyArrayDescr, PyArrayDyn, PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArray,
    prelude::*,
};
use pyo3::{intern, prelude::*, types::PyTuple};

use crate::{error::Result, loan::PyLoan};

pub type AnyArray<'py> = Bound<'py, PyUntypedArray>;

pub fn to_numpy(py: Python<'_>, dtype: DType) -> Bound<'_, PyArrayDescr> {
    with_dtype!(dtype, T => numpy::dtype::<T>(py))
}

pub fn from_numpy(given: &Bound<'_, PyArrayDescr>) -> Result<DType> {
    let name = |&dtype: &DType| {
        let known = to_numpy(given.py(), dtype);
        (known.kind(), known.itemsize()) == (given.kind(), given.itemsize())
    };
    match DType::ALL.into_iter().rev().find(name) {
        Some(dtype) => Ok(dtype),
        None => Ok(given.to_string().parse()?),
    }
}

/// What was given, if it is a NumPy array of this shape that needs no care: not of a subclass, not in
/// another order, and not the memory of a slot or a view.
pub fn ordinary<'a, 'py>(
    given: &'a Bound<'py, PyAny>,
    shape: &Bound<'py, PyTuple>,
) -> Option<&'a AnyArray<'py>> {
    let array: &AnyArray<'_> = given.cast_exact().ok()?;
    let extents = shape.iter_borrowed().map(|extent| extent.extract().ok());
    let fits = extents.eq(array.shape().iter().copied().map(Some));
    let mut owner = given.clone();
    while owner.is_instance_of::<PyUntypedArray>() {
        owner = owner.getattr(intern!(given.py(), "base")).ok()?;
    }
    let is_lent = owner.is_exact_instance_of::<PyLoan>();
    (fits && array.is_c_contiguous() && array.is_aligned() && !is_lent).then_some(array)
}

/// An array that no other call is writing.
pub struct ReadArray<'py, T: Element>(PyReadonlyArrayDyn<'py, T>);

impl<'py, T: Element> ReadArray<'py, T> {
    pub fn new(array: &AnyArray<'py>) -> Result<Self> {
        Ok(Self(typed(array)?.try_readonly().map_err(in_use)?))
    }

    pub fn slice(&self) -> &[T] {
        self.0.as_slice().expect("`typed` has checked the layout")
    }
}

/// An array that no other call, and no other argument, is using.
pub struct WrittenArray<'py, T: Element>(PyReadwriteArrayDyn<'py, T>);

impl<'py, T: Element> WrittenArray<'py, T> {
    pub fn new(array: &AnyArray<'py>) -> Result<Self> {
        Ok(Self(typed(array)?.try_readwrite().map_err(in_use)?))
    }

    pub fn slice(&mut self) -> &mut [T] {
        self.0
            .as_slice_mut()
            .expect("`typed` has checked the layout")
    }
}

fn typed<'a, 'py, T: Element>(array: &'a AnyArray<'py>) -> Result<&'a Bound<'py, PyArrayDyn<T>>> {
    if !(array.is_c_contiguous() && array.is_aligned()) {
        return Err(Error::invalid("the array must be aligned and in C order").into());
    }
    Ok(array.cast().map_err(PyErr::from)?)
}

fn in_use(_: numpy::BorrowError) -> Error {
    Error::invalid("an array that is written overlaps another argument, or another thread's")
}
