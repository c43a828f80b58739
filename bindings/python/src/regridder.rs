//! Regridding outside any run.

use numerics::{RegridOptions, WeightTable, cf, with_dtype};
use numpy::{PyArrayDescr, prelude::*};
use parking_lot::Mutex;
use pyo3::{IntoPyObjectExt, prelude::*};
use session::Door;

use crate::{
    array::{self, Array, Input, Output},
    dataset::{Dataset, to_python},
    error::Result,
    grid::Grid,
};

/// The lock is taken only without the GIL, and its holder never asks for that.
#[pyclass(frozen, module = "couplet._core")]
pub struct Regridder {
    inner: Mutex<couplet::Regridder>,
    grids: [couplet::Grid; 2],
    options: RegridOptions,
    threads: usize,
}

#[pymethods]
impl Regridder {
    #[new]
    fn new(
        source: &Grid,
        target: &Grid,
        options: Vec<(String, String)>,
        weights: Option<&Dataset>,
        source_missing: Option<f64>,
        threads: usize,
    ) -> Result<Self> {
        let _door = Door::enter();
        let mut chosen =
            RegridOptions::parse(options.iter().map(|(key, value)| (&**key, &**value)))?;
        chosen.weights = weights.map(Dataset::weights).transpose()?;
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

    /// The contents of a SCRIP file with its weights.
    fn scrip<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let _door = Door::enter();
        let ([source, target], options) = (&self.grids, &self.options);
        let contents = py.detach(|| {
            let compute = || WeightTable::with_options(source, target, options, self.threads);
            let table = options.weights.clone().map_or_else(compute, Ok)?;
            cf::scrip_contents(&table, options.method, [source, target])
        });
        Ok(to_python(py, contents?)?)
    }

    fn apply(
        &self,
        source: &Array<'_>,
        fraction: Option<&Array<'_>>,
        target: &Array<'_>,
        coverage: Option<&Array<'_>>,
    ) -> Result<()> {
        let _door = Door::enter();
        let py = source.py();
        let fraction = fraction.map(Input::new).transpose()?;
        let fraction = fraction.as_ref().map(Input::slice);
        let mut coverage = coverage.map(Output::new).transpose()?;
        let coverage = coverage.as_mut().map(Output::slice);
        with_dtype!(array::from_numpy(&source.dtype())?, S => {
            let source = Input::<S>::new(source)?;
            let source = source.slice();
            with_dtype!(array::from_numpy(&target.dtype())?, D => {
                let mut target = Output::<D>::new(target)?;
                let target = target.slice();
                Ok(py.detach(|| self.inner.lock().apply_with(source, fraction, target, coverage))?)
            })
        })
    }

    fn apply_vector(
        &self,
        py: Python<'_>,
        source: [Array<'_>; 2],
        target: [Array<'_>; 2],
    ) -> Result<()> {
        let _door = Door::enter();
        let (u, v) = (Input::<f64>::new(&source[0])?, Input::new(&source[1])?);
        let (mut east, mut north) = (Output::<f64>::new(&target[0])?, Output::new(&target[1])?);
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
