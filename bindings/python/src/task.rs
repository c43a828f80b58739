//! A component with its producers and consumers, which are known by number.

use std::path::{Path, PathBuf};

use couplet::{
    Budget, Bundle, Consume, Offer, Origin, Period, Produce, Setup, interop, with_dtype,
};
use numpy::{PyArrayDescr, prelude::*};
use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict, PyFloat, PyInt, PyTuple},
};
use session::{Attempt, Door};

use crate::{
    array::{self, AnyArray, ReadArray, WrittenArray},
    error::{Result, outcome},
    grid::{PyGrid, PyTile},
    loan::PyBlock,
    shared::SharedSession,
};

/// Names with values as the experiment file would have them.
type TextOptions = Vec<(String, String)>;
type Extents = [usize; 3];
type Descr<'py> = Bound<'py, PyArrayDescr>;

#[pyclass(frozen, name = "Task", module = "couplet._core")]
pub struct PyTask {
    pub session: SharedSession,
    #[pyo3(get)]
    facts: TaskFacts,
    origin: Option<Origin>,
}

/// What never changes after the join.
#[pyclass(frozen, get_all, module = "couplet._core")]
#[derive(Clone)]
pub struct TaskFacts {
    name: String,
    rank: usize,
    tasks: usize,
    start_time: f64,
    end_time: Option<f64>,
    restart_dir: Option<PathBuf>,
}

/// The keyword arguments that are not options of `[run]`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct JoinArguments {
    run: Option<String>,
    components: Option<Vec<String>>,
    rank: Option<usize>,
    tasks: Option<usize>,
    threads: Option<usize>,
    experiment: Option<PathBuf>,
}

impl JoinArguments {
    fn setup(self, name: &str) -> Setup {
        let setup = Setup::new(name);
        let setup = self.run.into_iter().fold(setup, Setup::run);
        let setup = self.components.into_iter().fold(setup, Setup::components);
        let setup = self.rank.into_iter().fold(setup, Setup::rank);
        let setup = self.tasks.into_iter().fold(setup, Setup::tasks);
        let setup = self.threads.into_iter().fold(setup, Setup::threads);
        self.experiment.into_iter().fold(setup, Setup::experiment)
    }
}

#[pymethods]
impl PyTask {
    #[new]
    fn join(py: Python<'_>, name: &str, seat: JoinArguments, options: TextOptions) -> Result<Self> {
        let _door = Door::enter();
        let session = py.detach(|| {
            let set = |setup: Setup, (key, value): &(String, String)| setup.set(key, value);
            SharedSession::join(options.iter().try_fold(seat.setup(name), set)?)
        })?;
        let facts = session.call(|session| {
            let it = session.component()?;
            Ok(TaskFacts {
                name: it.name().into(),
                rank: it.rank(),
                tasks: it.tasks(),
                start_time: it.start_time(),
                end_time: it.end_time(),
                restart_dir: it.restart_dir().map(Path::to_owned),
            })
        })?;
        let origin = session.call(|session| Ok(session.component()?.origin()))?;
        Ok(Self {
            session,
            facts,
            origin,
        })
    }

    #[getter]
    fn calendar(&self) -> Option<String> {
        self.origin.map(|origin| origin.calendar().to_string())
    }

    fn date_at(&self, time: f64) -> Option<String> {
        let _door = Door::enter();
        self.origin.map(|origin| origin.date_at(time).to_string())
    }

    /// Returns the field's number, its two shapes, its type, its sentinel and whether it has a fraction.
    #[expect(clippy::type_complexity, reason = "Python takes it as a tuple")]
    fn produce<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        grid: &PyGrid,
        tile: &PyTile,
        options: TextOptions,
    ) -> Result<(usize, [Extents; 2], Descr<'py>, Option<f64>, bool)> {
        let _door = Door::enter();
        let mut produce = Produce::new().tile(tile.0.clone());
        (options.iter()).try_for_each(|(key, value)| produce.set(key, value))?;
        let (number, shapes, dtype, missing, fraction) = self.session.call(|task| {
            let number = task.produce(name, &grid.0, produce)?;
            let it = task.producer(number)?;
            let shapes = [it.shape(), it.slot_shape()];
            Ok((number, shapes, it.dtype(), it.missing(), it.has_fraction()))
        })?;
        let dtype = array::to_numpy(py, dtype);
        Ok((number, shapes, dtype, missing, fraction))
    }

    /// Returns the consumer's number, its shape and its option `missing`.
    fn consume(
        &self,
        name: &str,
        grid: &PyGrid,
        tile: &PyTile,
        options: TextOptions,
    ) -> Result<(usize, Extents, Option<f64>)> {
        let _door = Door::enter();
        let mut consume = Consume::new().tile(tile.0.clone());
        (options.iter()).try_for_each(|(key, value)| consume.set(key, value))?;
        self.session.call(|task| {
            let number = task.consume(name, &grid.0, consume)?;
            let it = task.consumer(number)?;
            Ok((number, it.shape(), it.missing()))
        })
    }

    fn producer_bundle<'py>(&self, py: Python<'py>, producer: usize) -> Result<Bound<'py, PyAny>> {
        let bundle = (self.session).call(|task| Ok(task.producer(producer)?.bundle().cloned()))?;
        Ok(describe_bundle(py, bundle)?)
    }

    fn consumer_bundle<'py>(&self, py: Python<'py>, consumer: usize) -> Result<Bound<'py, PyAny>> {
        let bundle = (self.session).call(|task| Ok(task.consumer(consumer)?.bundle().cloned()))?;
        Ok(describe_bundle(py, bundle)?)
    }

    fn fault(&self, fault: &str) -> Result<()> {
        self.session
            .call(|task| task.component().map(|it| it.fault(fault)))
    }

    fn mpi_comm(&self) -> Result<i32> {
        self.session.call(|task| task.component()?.mpi_comm())
    }

    fn all_gather<'py>(
        &self,
        py: Python<'py>,
        among: Vec<String>,
        message: &[u8],
    ) -> Result<Vec<Bound<'py, PyBytes>>> {
        let among = Vec::from_iter(among.iter().map(String::as_str));
        let all = self
            .session
            .call(|task| task.component()?.all_gather(&among, message))?;
        // Unlike `PyBytes::new`, this raises `MemoryError`.
        let bytes = |message: Vec<u8>| {
            PyBytes::new_with(py, message.len(), |bytes| {
                bytes.copy_from_slice(&message);
                Ok(())
            })
        };
        Ok(all.into_iter().map(bytes).collect::<PyResult<_>>()?)
    }

    fn discover<'py>(
        &self,
        py: Python<'py>,
        field: &str,
        source: Option<&str>,
    ) -> Result<Option<Bound<'py, PyDict>>> {
        let _door = Door::enter();
        let offer = self
            .session
            .call(|task| task.component()?.discover(field, source))?;
        Ok(offer.map(|it| describe_offer(py, it)).transpose()?)
    }

    fn start(&self) -> Result<()> {
        self.session.call(|task| task.component()?.start())
    }

    fn wait(&self) -> Result<()> {
        self.session.call(|task| task.component()?.wait())
    }

    fn checkpoint_due(&self, time: f64) -> Result<Option<PathBuf>> {
        self.session
            .call(|task| task.component()?.checkpoint_due(time))
    }

    fn checkpoint(&self, time: f64) -> Result<()> {
        self.session.call(|task| task.component()?.checkpoint(time))
    }

    fn finish<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyDict>>> {
        let _door = Door::enter();
        let budgets = self.session.call(|task| task.leave()?.finish())?;
        let described = budgets.iter().map(|budget| describe_budget(py, budget));
        Ok(described.collect::<PyResult<_>>()?)
    }

    fn abandon(&self, py: Python<'_>, reason: String) {
        let _door = Door::enter();
        py.detach(|| self.session.abandon(reason));
    }

    fn send(
        &self,
        producer: usize,
        time: f64,
        values: &AnyArray<'_>,
        fraction: Option<&AnyArray<'_>>,
        waits: bool,
    ) -> Result<bool> {
        let fraction = fraction.map(ReadArray::new).transpose()?;
        let fraction = fraction.as_ref().map(ReadArray::slice);
        let status = with_dtype!(array::from_numpy(&values.dtype())?, T => {
            let values = ReadArray::<T>::new(values)?;
            let values = values.slice();
            let attempt = Attempt { time, waits };
            self.session.call(|it| attempt.send(it.producer(producer)?, values, fraction))?
        });
        Ok(outcome(status, time)?.is_some())
    }

    fn get(
        &self,
        consumer: usize,
        time: f64,
        values: &AnyArray<'_>,
        coverage: Option<&AnyArray<'_>>,
        waits: bool,
    ) -> Result<bool> {
        let mut coverage = coverage.map(WrittenArray::new).transpose()?;
        let coverage = coverage.as_mut().map(WrittenArray::slice);
        with_dtype!(array::from_numpy(&values.dtype())?, T => {
            let values = WrittenArray::<T>::new(values)?;
            self.get_into(consumer, Attempt { time, waits }, values, coverage)
        })
    }

    /// The short way of the usual send. It does nothing, and gives `None`, unless the time is a number
    /// and the array is [ordinary](array::ordinary) and has this type.
    fn send_ordinary(
        &self,
        producer: usize,
        time: &Bound<'_, PyAny>,
        values: &Bound<'_, PyAny>,
        shape: &Bound<'_, PyTuple>,
        dtype: &Descr<'_>,
    ) -> Result<Option<bool>> {
        let values = array::ordinary(values, shape).filter(|values| values.dtype().is(dtype));
        let send = |(time, values)| self.send(producer, time, values, None, true);
        number(time).zip(values).map(send).transpose()
    }

    /// Like [`Self::send_ordinary`], for a get into an array of any type.
    fn get_ordinary(
        &self,
        consumer: usize,
        time: &Bound<'_, PyAny>,
        values: &Bound<'_, PyAny>,
        shape: &Bound<'_, PyTuple>,
    ) -> Result<Option<bool>> {
        let Some((time, values)) = number(time).zip(array::ordinary(values, shape)) else {
            return Ok(None);
        };
        let Ok(dtype) = array::from_numpy(&values.dtype()) else {
            return Ok(None);
        };
        with_dtype!(dtype, T => match WrittenArray::<T>::new(values) {
            Ok(values) => self.get_into(consumer, Attempt { time, waits: true }, values, None).map(Some),
            Err(_) => Ok(None),
        })
    }

    /// The block that lends a producer's slot, or a consumer's view, as arrays of this shape.
    fn block(
        this: &Bound<Self>,
        field: usize,
        time: f64,
        dtype: &Descr,
        shape: Vec<usize>,
        waits: bool,
    ) -> Result<PyBlock> {
        Ok(PyBlock {
            task: this.clone().unbind(),
            field,
            attempt: Attempt { time, waits },
            dtype: array::from_numpy(dtype)?,
            shape,
            lent: Default::default(),
        })
    }

    fn is_send_due(&self, producer: usize, time: f64, fraction: bool, waits: bool) -> Result<bool> {
        self.session
            .call(|task| interop::is_send_due(task.producer(producer)?, time, fraction, waits))
    }

    fn next_send(&self, producer: usize) -> Result<f64> {
        self.session
            .call(|task| task.producer(producer)?.next_time())
    }

    fn close_producer(&self, producer: usize) -> Result<()> {
        self.session.call(|task| task.producer(producer)?.close())
    }

    fn next_get(&self, consumer: usize) -> Result<f64> {
        self.session
            .call(|task| task.consumer(consumer)?.next_time())
    }

    fn next_window(&self, consumer: usize) -> Result<Option<(f64, f64)>> {
        let window = self
            .session
            .call(|task| task.consumer(consumer)?.next_window())?;
        Ok(window.map(Into::into))
    }

    fn is_connected(&self, consumer: usize) -> Result<bool> {
        self.session
            .call(|task| Ok(task.consumer(consumer)?.is_connected()))
    }

    fn consumer_dtype<'py>(&self, py: Python<'py>, consumer: usize) -> Result<Descr<'py>> {
        let dtype = self.session.call(|task| task.consumer(consumer)?.dtype())?;
        Ok(array::to_numpy(py, dtype))
    }

    fn close_consumer(&self, consumer: usize) -> Result<()> {
        self.session.call(|task| task.consumer(consumer)?.close())
    }
}

impl PyTask {
    fn get_into<T: couplet::Element + numpy::Element>(
        &self,
        consumer: usize,
        attempt: Attempt,
        mut values: WrittenArray<'_, T>,
        coverage: Option<&mut [f64]>,
    ) -> Result<bool> {
        let values = values.slice();
        let status =
            (self.session).call(|it| attempt.get(it.consumer(consumer)?, values, coverage))?;
        Ok(outcome(status, attempt.time)?.is_some())
    }
}

/// A time that is given in seconds, and not as a span with a unit.
fn number(time: &Bound<'_, PyAny>) -> Option<f64> {
    let is_number = time.is_exact_instance_of::<PyInt>() || time.is_instance_of::<PyFloat>();
    is_number.then(|| time.extract().ok())?
}

/// A count, a tuple of names, or `None`.
pub fn describe_bundle(py: Python<'_>, bundle: Option<Bundle>) -> PyResult<Bound<'_, PyAny>> {
    match bundle {
        Some(Bundle::Names(names)) => Ok(PyTuple::new(py, names)?.into_any()),
        counted => Ok(counted.map(|it| it.count()).into_pyobject(py)?),
    }
}

fn describe_offer(py: Python<'_>, offer: Offer) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    match offer.every {
        Some(Period::Seconds(seconds)) => fields.set_item("every", seconds)?,
        other => fields.set_item("every", other.map(|period| period.to_string()))?,
    }
    fields.set_item("component", offer.component)?;
    fields.set_item("grid", PyGrid(offer.grid))?;
    fields.set_item("bundle", describe_bundle(py, offer.bundle)?)?;
    fields.set_item("dtype", array::to_numpy(py, offer.dtype))?;
    fields.set_item("units", offer.units)?;
    fields.set_item("missing", offer.missing)?;
    fields.set_item("fraction", offer.fraction)?;
    fields.set_item("attributes", offer.attributes)?;
    Ok(fields)
}

fn describe_budget<'py>(py: Python<'py>, budget: &Budget) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("field", &budget.field)?;
    fields.set_item("consumer", &budget.consumer)?;
    fields.set_item("units", &budget.units)?;
    for (name, figure) in [
        ("carried_in", budget.carried_in),
        ("sent", budget.sent),
        ("received", budget.received),
        ("lost", budget.lost),
        ("unread", budget.unread),
        ("in_flight", budget.in_flight),
        ("residual", budget.residual()),
        ("relative_residual", budget.relative_residual()),
    ] {
        fields.set_item(name, figure)?;
    }
    Ok(fields)
}
