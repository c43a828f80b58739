//! Slots and views, as NumPy arrays over the library's memory.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use couplet::{DType, with_dtype};
use numpy::{PyArrayDyn, ndarray::ArrayViewD};
use parking_lot::Mutex;
use pyo3::{intern, prelude::*, types::PyTuple};
use session::{Attempt, LentArray, LoanEnd};

use crate::{
    error::{Result, outcome},
    task::PyTask,
};

/// The `with` block of a slot or a view. Entering it makes the call.
#[pyclass(frozen, name = "Block", module = "couplet._core")]
pub struct PyBlock {
    pub task: Py<PyTask>,
    pub field: usize,
    pub attempt: Attempt,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub lent: Mutex<Option<Lent>>,
}

/// What an open block has lent.
pub struct Lent {
    loan: Py<PyLoan>,
    /// The arrays that can be written to.
    writable: Vec<Py<PyAny>>,
}

#[pymethods]
impl PyBlock {
    /// The values, with the fractions if the field has any, or `None` if the call is not due.
    fn __enter__<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyAny>>> {
        let (field, attempt, shape) = (self.field, self.attempt, &self.shape[..]);
        let (status, has_fraction) = self.task.get().session.call(|session| {
            let status = session.lend(field, self.dtype, attempt)?;
            let is_slot = matches!(status, couplet::Status::Done(it) if it.fractions.is_some());
            Ok((status, is_slot && session.producer(field)?.has_fraction()))
        })?;
        let Some(memory) = outcome(status, attempt.time)? else {
            return Ok(None);
        };
        let loan = PyLoan {
            task: self.task.clone_ref(py),
            field,
            over: AtomicBool::new(false),
        };
        let loan = Bound::new(py, loan)?;
        let mut arrays =
            vec![with_dtype!(self.dtype, T => array::<T>(&loan, memory.values, shape))];
        let fractions = memory.fractions.filter(|_| has_fraction);
        arrays.extend(fractions.map(|it| array::<f64>(&loan, it, shape)));
        let given = match &arrays[..] {
            [values] => values.clone(),
            both => PyTuple::new(py, both)?.into_any(),
        };
        if memory.fractions.is_none() {
            arrays
                .drain(..)
                .try_for_each(|view| make_read_only(&view))?;
        }
        let (loan, writable) = (
            loan.unbind(),
            arrays.into_iter().map(Bound::unbind).collect(),
        );
        // A former loan ends only once the lock is free, since that may wait.
        let _former = self.lent.lock().replace(Lent { loan, writable });
        Ok(Some(given))
    }

    /// A slot is sent unless the block ends by an exception.
    #[pyo3(signature = (kind, _error, _trace, /))]
    fn __exit__(
        &self,
        kind: &Bound<PyAny>,
        _error: &Bound<PyAny>,
        _trace: &Bound<PyAny>,
    ) -> Result<()> {
        let Some(Lent { loan, writable }) = self.lent.lock().take() else {
            return Ok(());
        };
        (writable.iter()).try_for_each(|array| make_read_only(array.bind(kind.py())))?;
        loan.get().end(kind.is_none())
    }
}

/// The base object of the arrays that one slot or view lends.
#[pyclass(frozen, name = "Loan", module = "couplet._core")]
pub struct PyLoan {
    task: Py<PyTask>,
    field: usize,
    over: AtomicBool,
}

/// An array that keeps `loan`, and through it the memory, alive.
#[expect(unsafe_code)]
fn array<'py, T: numpy::Element>(
    loan: &Bound<'py, PyLoan>,
    lent: LentArray,
    shape: &[usize],
) -> Bound<'py, PyAny> {
    assert_eq!(shape.iter().product::<usize>(), lent.len);
    let first = std::ptr::with_exposed_provenance::<T>(lent.address);
    // SAFETY: this was a slice of so many `T`, and any bits are a valid `T`. It stays allocated and in place
    // while its session lives, which the loan's task holds.
    unsafe {
        let elements = ArrayViewD::from_shape_ptr(shape, first);
        PyArrayDyn::borrow_from_array(&elements, loan.clone().into_any()).into_any()
    }
}

/// A program cannot undo this, since NumPy refuses to make an array writable whose memory it does not know.
fn make_read_only(array: &Bound<PyAny>) -> PyResult<()> {
    (array.call_method1(intern!(array.py(), "setflags"), (false,))).map(drop)
}

#[pymethods]
impl PyLoan {
    /// Whether the memory has gone back to the library.
    #[getter]
    fn over(&self) -> bool {
        self.over.load(Relaxed)
    }
}

impl PyLoan {
    /// Gives the memory back. A slot is sent only if it is `complete`.
    fn end(&self, complete: bool) -> Result<()> {
        self.task.get().session.call(|session| {
            let how = if complete {
                LoanEnd::Commit
            } else {
                LoanEnd::Discard
            };
            // The field may have lent its memory anew since this loan ended.
            let was_out = !self.over.swap(true, Relaxed) && session.end_loan(self.field, how)?;
            match complete && !was_out {
                true => session.component().map(drop),
                false => Ok(()),
            }
        })
    }
}

impl Drop for PyLoan {
    /// A block may be entered and never left, as when Ctrl-C comes at its start.
    fn drop(&mut self) {
        if !self.over() {
            drop(self.end(false));
        }
    }
}
