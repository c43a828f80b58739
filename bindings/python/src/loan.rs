//! Slots and views, as NumPy arrays over the library's memory.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use couplet::{DType, Status, with_dtype};
use numpy::{PyArray1, ndarray::ArrayView1, prelude::*};
use pyo3::prelude::*;
use session::{LentArray, LoanEnd, LoanMemory};

use crate::{
    error::{Result, outcome},
    task::PyTask,
};

/// A loan and its flat arrays, or nothing if the call was not due.
pub type Borrowed<'py> = Option<(Bound<'py, PyLoan>, Vec<Bound<'py, PyAny>>)>;

/// The base object of the arrays that one slot or view lends.
#[pyclass(frozen, name = "Loan", module = "couplet._core")]
pub struct PyLoan {
    task: Py<PyTask>,
    field: usize,
    over: AtomicBool,
}

impl PyLoan {
    /// Wraps what a call at `time` has lent of a field.
    pub fn open<'py>(
        task: &Bound<'py, PyTask>,
        field: usize,
        time: f64,
        dtype: DType,
        lent: Status<LoanMemory>,
    ) -> Result<Borrowed<'py>> {
        let Some(memory) = outcome(lent, time)? else {
            return Ok(None);
        };
        let loan = Self {
            task: task.clone().unbind(),
            field,
            over: AtomicBool::new(false),
        };
        let loan = Bound::new(task.py(), loan)?;
        let is_slot = memory.fractions.is_some();
        let mut arrays = vec![with_dtype!(dtype, T => array::<T>(&loan, memory.values, is_slot))];
        arrays.extend(memory.fractions.map(|it| array::<f64>(&loan, it, true)));
        Ok(Some((loan, arrays)))
    }
}

/// An array that keeps `loan`, and through it the memory, alive.
#[expect(unsafe_code)]
fn array<'py, T: numpy::Element>(
    loan: &Bound<'py, PyLoan>,
    lent: LentArray,
    is_writable: bool,
) -> Bound<'py, PyAny> {
    let first = std::ptr::with_exposed_provenance::<T>(lent.address);
    // SAFETY: this was a slice of `T`, and any bits are a valid `T`. It stays allocated and in place
    // while its session lives, which the loan's task holds.
    let array = unsafe {
        let elements = ArrayView1::from_shape_ptr(lent.len, first);
        PyArray1::borrow_from_array(&elements, loan.clone().into_any())
    };
    if !is_writable {
        array.readwrite().make_nonwriteable();
    }
    array.into_any()
}

#[pymethods]
impl PyLoan {
    /// Whether the memory has gone back to the library.
    #[getter]
    fn over(&self) -> bool {
        self.over.load(Relaxed)
    }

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
    /// Ctrl-C can come between the making of a loan and the start of its block.
    fn drop(&mut self) {
        if !self.over() {
            drop(self.end(false));
        }
    }
}
