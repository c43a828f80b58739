//! Regridding outside any run.

use numerics::{RegridOptions, WeightTable, cf, with_dtype};
use numpy::{PyArrayDescr, prelude::*};
use parking_lot::Mutex;
use pyo3::{IntoPyObjectExt, prelude::*};
use session::Door;

use crate::{
    array::{self, AnyArray, ReadArray, WrittenArray},
    dataset::PyDataset,
    error::Result,
    grid::PyGrid,
};

/// The lock is taken only without the GIL, and its holder never asks for that.
#[pyclass(frozen, name = "Regridder", module = "couplet._core")]
pub struct PyRegridder {
    inner: Mutex<couplet::Regridder>,
    grids: [couplet::Grid; 2],
    options: RegridOptions,
    threads: usize,
}

#[pymethods]
impl PyRegridder {
    #[new]
    fn new(
        source: &PyGrid,
        target: &PyGrid,
        options: Vec<(String, String)>,
        weights: Option<&PyDataset>,
        source_missing: Option<f64>,
        threads: usize,
    ) -> Result<Self> {
        let _door = Door::enter();
        let mut chosen =
            RegridOptions::parse(options.iter().map(|(key, value)| (&**key, &**value)))?;
        chosen.weights = weights.map(PyDataset::weights).transpose()?;
        let regridder = couplet::Regridder::new(&source.0, &target.0, &chosen)?;
        let regridder =
            (source_missing.into_iter()).fold(regridder, couplet::Regridder::with_source_missing);
        Ok(Self {
            inner: Mutex::new(regridder.with_threads(threads)),
            grids: [source.0.clone(), target.0.clone()],
            options: chosen,
            threads,
        })
    }

    /// Writes its weights as a SCRIP file.
    fn save_weights(&self, py: Python<'_>, path: std::path::PathBuf) -> Result<()> {
        let _door = Door::enter();
        let ([source, target], options) = (&self.grids, &self.options);
        Ok(py.detach(|| {
            let compute = || WeightTable::with_options(source, target, options, self.threads);
            let table = options.weights.clone().map_or_else(compute, Ok)?;
            cf::write_weights(path, &table, options.method, [source, target], &[])
        })?)
    }

    fn apply(
        &self,
        source: &AnyArray<'_>,
        fraction: Option<&AnyArray<'_>>,
        target: &AnyArray<'_>,
        coverage: Option<&AnyArray<'_>>,
    ) -> Result<()> {
        let _door = Door::enter();
        let py = source.py();
        let fraction = fraction.map(ReadArray::new).transpose()?;
        let fraction = fraction.as_ref().map(ReadArray::slice);
        let mut coverage = coverage.map(WrittenArray::new).transpose()?;
        let coverage = coverage.as_mut().map(WrittenArray::slice);
        with_dtype!(array::from_numpy(&source.dtype())?, S => {
            let source = ReadArray::<S>::new(source)?;
            let source = source.slice();
            with_dtype!(array::from_numpy(&target.dtype())?, D => {
                let mut target = WrittenArray::<D>::new(target)?;
                let target = target.slice();
                Ok(py.detach(|| self.inner.lock().apply_with(source, fraction, target, coverage))?)
            })
        })
    }

    fn apply_vector(
        &self,
        py: Python<'_>,
        source: [AnyArray<'_>; 2],
        target: [AnyArray<'_>; 2],
    ) -> Result<()> {
        let _door = Door::enter();
        let (u, v) = (
            ReadArray::<f64>::new(&source[0])?,
            ReadArray::new(&source[1])?,
        );
        let (mut east, mut north) = (
            WrittenArray::<f64>::new(&target[0])?,
            WrittenArray::new(&target[1])?,
        );
        let (source, target) = ([u.slice(), v.slice()], [east.slice(), north.slice()]);
        Ok(py.detach(|| self.inner.lock().apply_vector(source, target))?)
    }
}

/// What is written to an array of this type where there is no data, given the option `missing`.
#[pyfunction]
pub fn missing_value<'py>(
    missing: Option<f64>,
    dtype: &Bound<'py, PyArrayDescr>,
) -> Result<Bound<'py, PyAny>> {
    let _door = Door::enter();
    let mut options = RegridOptions::default();
    options.missing = missing;
    with_dtype!(array::from_numpy(dtype)?, T => {
        Ok(options.missing_value::<T>()?.into_bound_py_any(dtype.py())?)
    })
}
