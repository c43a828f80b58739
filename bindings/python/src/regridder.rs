//! Regridding outside any run.

use numerics::{
    Quantity, RegridOptions, WeightTable,
    cf::{
        self, Attributes,
        details::Descriptive,
        meaning::{Meaning, Request, Spelling, Treatment, relabel, turns_unasked},
    },
    regrid::Direction,
    with_dtype,
};
use numpy::{PyArrayDescr, prelude::*};
use parking_lot::Mutex;
use pyo3::{IntoPyObjectExt, prelude::*};
use session::Door;

use crate::{
    array::{self, AnyArray, ReadArray, WrittenArray},
    dataset::{GivenAttributes, PyDataset, attributes},
    error::Result,
    grid::PyGrid,
};

/// The options as the user gave them, before any variable's meaning is known.
struct Asked {
    options: RegridOptions,
    names_method: bool,
    quantity: Option<Quantity>,
}

impl Asked {
    fn meaning(&self, attributes: &Attributes) -> Meaning {
        Meaning::of(attributes).stated(self.quantity)
    }

    fn treat(
        &self,
        attributes: &Attributes,
        is_paired: bool,
        [source, target]: [&couplet::Grid; 2],
    ) -> couplet::Result<Treatment> {
        let request = Request {
            names_method: self.names_method,
            is_paired,
            ..Request::new(&self.options, Spelling::Option)
        };
        self.meaning(attributes).treat(&request, source, target)
    }
}

/// The lock is taken only without the GIL, and its holder never asks for that.
#[pyclass(frozen, name = "Regridder", module = "couplet._core")]
pub struct PyRegridder {
    inner: Mutex<couplet::Regridder>,
    grids: [couplet::Grid; 2],
    asked: Asked,
    /// What became of them for the variable that it was made for.
    options: RegridOptions,
    threads: usize,
}

#[pymethods]
impl PyRegridder {
    /// `variable` is the attributes of what it regrids, and whether that is a vector's component.
    #[new]
    fn new(
        source: &PyGrid,
        target: &PyGrid,
        options: Vec<(String, String)>,
        weights: Option<&PyDataset>,
        source_missing: Option<f64>,
        threads: usize,
        variable: (GivenAttributes, bool),
    ) -> Result<Self> {
        let _door = Door::enter();
        let (given, is_paired) = variable;
        let mut chosen =
            RegridOptions::parse(options.iter().map(|(key, value)| (&**key, &**value)))?;
        chosen.weights = weights.map(PyDataset::weights).transpose()?;
        let names = |option: &str| options.iter().any(|(key, _)| key == option);
        let asked = Asked {
            names_method: names("method"),
            quantity: names("quantity").then_some(chosen.quantity),
            options: chosen,
        };
        let Treatment { options, .. } =
            asked.treat(&attributes(given), is_paired, [&source.0, &target.0])?;
        let regridder = couplet::Regridder::new(&source.0, &target.0, &options)?;
        let regridder =
            (source_missing.into_iter()).fold(regridder, couplet::Regridder::with_source_missing);
        Ok(Self {
            inner: Mutex::new(regridder.with_threads(threads)),
            grids: [source.0.clone(), target.0.clone()],
            asked,
            options,
            threads,
        })
    }

    /// For a variable on `source`: a text that is the same for all that are regridded alike, and notes.
    fn treatment(
        &self,
        variable: (GivenAttributes, bool),
        source: &PyGrid,
    ) -> Result<(String, Vec<String>)> {
        let _door = Door::enter();
        let (given, is_paired) = variable;
        let grids = [&source.0, &self.grids[1]];
        let Treatment { options, notes } =
            self.asked.treat(&attributes(given), is_paired, grids)?;
        Ok((format!("{options:?}"), notes))
    }

    /// The names of a result's attributes, each with its text unless it holds numbers. `component`
    /// counts a vector's two from 0.
    fn relabel(
        &self,
        given: GivenAttributes,
        component: Option<usize>,
    ) -> Vec<(String, Option<String>)> {
        let _door = Door::enter();
        let (given, [source, target]) = (attributes(given), &self.grids);
        let mut kept = given.descriptive();
        let direction = |index| {
            if index == 0 {
                Direction::East
            } else {
                Direction::North
            }
        };
        relabel(&mut kept, source, target, component.map(direction));
        if self.asked.quantity.is_some() {
            self.asked.meaning(&given).write_to(&mut kept);
        }
        let text = |(name, value): (&str, &cf::Value)| match value {
            cf::Value::Text(text) => (name.into(), Some(text.clone())),
            _ => (name.into(), None),
        };
        kept.iter().map(text).collect()
    }

    /// Whether a dataset's two components along the source are paired and turned.
    fn turns_unasked(&self) -> bool {
        let _door = Door::enter();
        turns_unasked(&self.asked.options, &self.grids[0], &self.grids[1])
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
