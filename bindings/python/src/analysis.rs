//! Analysis of flat arrays of `f32` or `f64`.

use couplet::{
    DType,
    analysis::{self, Analysis, Operation, Real},
};
use numpy::prelude::*;
use pyo3::prelude::*;
use session::Door;

use crate::{
    array::{self, AnyArray, ReadArray, WrittenArray},
    error::Result,
    grid::PyGrid,
};

/// Evaluates an expression with a type alias for the elements of an array of floats.
macro_rules! with_real {
    ($array:expr, $alias:ident => $body:expr) => {
        if array::from_numpy(&$array.dtype())? == DType::F32 {
            type $alias = f32;
            $body
        } else {
            type $alias = f64;
            $body
        }
    };
}

/// Does the work without the GIL.
fn detached<T: Real + numpy::Element>(
    fields: &[AnyArray<'_>],
    out: &AnyArray<'_>,
    work: impl FnOnce(&[&[T]], &mut [T]) -> couplet::Result<()> + Send,
) -> Result<()> {
    let fields: Vec<_> = fields.iter().map(ReadArray::new).collect::<Result<_>>()?;
    let fields = Vec::from_iter(fields.iter().map(ReadArray::slice));
    let mut written = WrittenArray::new(out)?;
    let written = written.slice();
    Ok(out.py().detach(|| work(&fields, written))?)
}

/// Applies an operation to a stack of fields on a grid.
#[pyfunction]
pub fn analyse(
    operation: &str,
    grid: &PyGrid,
    fields: Vec<AnyArray<'_>>,
    out: &AnyArray<'_>,
    threads: usize,
) -> Result<()> {
    let _door = Door::enter();
    let operation: Operation = operation.parse()?;
    with_real!(out, T => detached::<T>(&fields, out, |fields, out| {
        Analysis::new(operation, &grid.0, None, threads)?.apply(fields, out)
    }))
}

/// Reduces an array of this shape along its middle axis.
#[pyfunction]
pub fn reduce(
    operation: &str,
    values: AnyArray<'_>,
    shape: [usize; 3],
    out: &AnyArray<'_>,
    threads: usize,
) -> Result<()> {
    let _door = Door::enter();
    let operation: Operation = operation.parse()?;
    with_real!(out, T => detached::<T>(&[values], out, |fields, out| {
        analysis::reduce(operation, fields[0], shape, out, threads)
    }))
}

/// The flat index of the greatest or the least element.
#[pyfunction]
pub fn locate(operation: &str, values: &AnyArray<'_>, threads: usize) -> Result<Option<usize>> {
    let _door = Door::enter();
    let (operation, py): (Operation, _) = (operation.parse()?, values.py());
    with_real!(values, T => {
        let values = ReadArray::<T>::new(values)?;
        let values = values.slice();
        Ok(py.detach(|| analysis::locate(operation, values, threads))?)
    })
}
