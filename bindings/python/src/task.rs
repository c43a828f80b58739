//! A component with its producers and consumers, which are known by number.

use std::path::{Path, PathBuf};

use couplet::{Budget, Consume, Offer, Origin, Period, Produce, Setup, with_dtype};
use numpy::{PyArrayDescr, prelude::*};
use pyo3::{prelude::*, types::PyDict};

use crate::{
    array::{self, Array, Input, Output},
    error::{Result, outcome},
    grid::{Grid, Tile},
    loan::{Borrowed, Loan},
    session::Session,
};

/// Names with values as the experiment file would have them.
type Options = Vec<(String, String)>;
type Shape = [usize; 3];
type Descr<'py> = Bound<'py, PyArrayDescr>;

#[pyclass(frozen, module = "couplet._core")]
pub struct Task {
    pub session: Session,
    #[pyo3(get)]
    name: String,
    #[pyo3(get)]
    rank: usize,
    #[pyo3(get)]
    tasks: usize,
    #[pyo3(get)]
    start_time: f64,
    #[pyo3(get)]
    end_time: Option<f64>,
    #[pyo3(get)]
    restart_dir: Option<PathBuf>,
    origin: Option<Origin>,
}

/// The keyword arguments that are not options of `[run]`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Seat {
    run: Option<String>,
    components: Option<Vec<String>>,
    rank: Option<usize>,
    tasks: Option<usize>,
    threads: Option<usize>,
    experiment: Option<PathBuf>,
}

impl Seat {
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
impl Task {
    #[new]
    fn join(py: Python<'_>, name: &str, seat: Seat, options: Options) -> Result<Self> {
        let session = py.detach(|| {
            let set = |setup: Setup, (key, value): &(String, String)| setup.set(key, value);
            Session::join(options.iter().try_fold(seat.setup(name), set)?)
        })?;
        let (name, [rank, tasks], start_time, end_time, restart_dir, origin) =
            session.call(py, |bundle| {
                let it = bundle.component()?;
                let (name, restart) = (it.name().into(), it.restart_dir().map(Path::to_owned));
                let place = [it.rank(), it.tasks()];
                Ok((
                    name,
                    place,
                    it.start_time(),
                    it.end_time(),
                    restart,
                    it.origin(),
                ))
            })?;
        Ok(Self {
            session,
            name,
            rank,
            tasks,
            start_time,
            end_time,
            restart_dir,
            origin,
        })
    }

    #[getter]
    fn calendar(&self) -> Option<String> {
        self.origin.map(|origin| origin.calendar().to_string())
    }

    fn date_at(&self, time: f64) -> Option<String> {
        self.origin.map(|origin| origin.date_at(time).to_string())
    }

    /// Returns the producer's number, its two shapes, its type, its sentinel and whether it has a
    /// fraction.
    #[expect(clippy::type_complexity, reason = "Python takes it as a tuple")]
    fn produce<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        grid: &Grid,
        tile: &Tile,
        options: Options,
    ) -> Result<(usize, [Shape; 2], Descr<'py>, Option<f64>, bool)> {
        let mut produce = Produce::new().tile(tile.0.clone());
        (options.iter()).try_for_each(|(key, value)| produce.set(key, value))?;
        let (number, shapes, dtype, missing, fraction) = self.session.call(py, |bundle| {
            let it = bundle.component()?.produce(name, &grid.0, produce)?;
            let (number, shapes) = (bundle.producers.len(), [it.shape(), it.slot_shape()]);
            let facts = (number, shapes, it.dtype(), it.missing(), it.has_fraction());
            bundle.producers.push(it);
            Ok(facts)
        })?;
        Ok((
            number,
            shapes,
            array::to_numpy(py, dtype),
            missing,
            fraction,
        ))
    }

    /// Returns the consumer's number, its shape and its option `missing`.
    fn consume(
        &self,
        py: Python<'_>,
        name: &str,
        grid: &Grid,
        tile: &Tile,
        options: Options,
    ) -> Result<(usize, Shape, Option<f64>)> {
        let mut consume = Consume::new().tile(tile.0.clone());
        (options.iter()).try_for_each(|(key, value)| consume.set(key, value))?;
        self.session.call(py, |bundle| {
            let it = bundle.component()?.consume(name, &grid.0, consume)?;
            let facts = (bundle.consumers.len(), it.shape(), it.missing());
            bundle.consumers.push(it);
            Ok(facts)
        })
    }

    fn fault(&self, py: Python<'_>, fault: &str) -> Result<()> {
        (self.session).call(py, |bundle| bundle.component().map(|it| it.fault(fault)))
    }

    fn all_gather(
        &self,
        py: Python<'_>,
        among: Vec<String>,
        message: &[u8],
    ) -> Result<Vec<Vec<u8>>> {
        let among = Vec::from_iter(among.iter().map(String::as_str));
        (self.session).call(py, |bundle| bundle.component()?.all_gather(&among, message))
    }

    fn discover<'py>(
        &self,
        py: Python<'py>,
        field: &str,
        source: Option<&str>,
    ) -> Result<Option<Bound<'py, PyDict>>> {
        let offer =
            (self.session).call(py, |bundle| bundle.component()?.discover(field, source))?;
        Ok(offer.map(|it| describe_offer(py, it)).transpose()?)
    }

    fn start(&self, py: Python<'_>) -> Result<()> {
        self.session.call(py, |bundle| bundle.component()?.start())
    }

    fn wait(&self, py: Python<'_>) -> Result<()> {
        self.session.call(py, |bundle| bundle.component()?.wait())
    }

    fn checkpoint_due(&self, py: Python<'_>, time: f64) -> Result<Option<PathBuf>> {
        (self.session).call(py, |bundle| bundle.component()?.checkpoint_due(time))
    }

    fn checkpoint(&self, py: Python<'_>, time: f64) -> Result<()> {
        (self.session).call(py, |bundle| bundle.component()?.checkpoint(time))
    }

    fn finish<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyDict>>> {
        let budgets = self.session.call(py, |bundle| bundle.leave()?.finish())?;
        let described = budgets.iter().map(|budget| describe_budget(py, budget));
        Ok(described.collect::<PyResult<_>>()?)
    }

    fn abandon(&self, py: Python<'_>, reason: String) {
        py.detach(|| self.session.abandon(reason));
    }

    fn send(
        &self,
        producer: usize,
        time: f64,
        values: &Array<'_>,
        fraction: Option<&Array<'_>>,
        wait: bool,
    ) -> Result<bool> {
        let py = values.py();
        let fraction = fraction.map(Input::new).transpose()?;
        let fraction = fraction.as_ref().map(Input::slice);
        let status = with_dtype!(array::from_numpy(&values.dtype())?, T => {
            let values = Input::<T>::new(values)?;
            let values = values.slice();
            self.session.call(py, |bundle| {
                let producer = &mut bundle.producers[producer];
                match (fraction, wait) {
                    (None, true) => producer.send(time, values),
                    (None, false) => producer.try_send(time, values),
                    (Some(part), true) => producer.send_with_fraction(time, values, part),
                    (Some(part), false) => producer.try_send_with_fraction(time, values, part),
                }
            })?
        });
        Ok(outcome(status, time)?.is_some())
    }

    fn get(
        &self,
        consumer: usize,
        time: f64,
        values: &Array<'_>,
        coverage: Option<&Array<'_>>,
        wait: bool,
    ) -> Result<bool> {
        let py = values.py();
        let mut coverage = coverage.map(Output::new).transpose()?;
        let coverage = coverage.as_mut().map(Output::slice);
        let status = with_dtype!(array::from_numpy(&values.dtype())?, T => {
            let mut values = Output::<T>::new(values)?;
            let values = values.slice();
            self.session.call(py, |bundle| {
                let consumer = &mut bundle.consumers[consumer];
                match (coverage, wait) {
                    (None, true) => consumer.get(time, values),
                    (None, false) => consumer.try_get(time, values),
                    (Some(part), true) => consumer.get_with_coverage(time, values, part),
                    (Some(part), false) => consumer.try_get_with_coverage(time, values, part),
                }
            })?
        });
        Ok(outcome(status, time)?.is_some())
    }

    fn slot<'py>(
        this: &Bound<'py, Self>,
        producer: usize,
        time: f64,
        dtype: &Descr<'py>,
        wait: bool,
    ) -> Result<Borrowed<'py>> {
        with_dtype!(array::from_numpy(dtype)?, T => Loan::open(this, time, |bundle| {
            let producer = &mut bundle.producers[producer];
            let slot = if wait { producer.slot::<T>(time) } else { producer.try_slot(time) };
            Ok(slot?.map(|slot| slot.detach()))
        }))
    }

    fn view<'py>(
        this: &Bound<'py, Self>,
        consumer: usize,
        time: f64,
        dtype: &Descr<'py>,
        wait: bool,
    ) -> Result<Borrowed<'py>> {
        with_dtype!(array::from_numpy(dtype)?, T => Loan::open(this, time, |bundle| {
            let consumer = &mut bundle.consumers[consumer];
            let view = if wait { consumer.view::<T>(time) } else { consumer.try_view(time) };
            Ok(view?.map(|view| view.detach()))
        }))
    }

    fn is_send_due(
        &self,
        py: Python<'_>,
        producer: usize,
        time: f64,
        fraction: bool,
        wait: bool,
    ) -> Result<bool> {
        (self.session).call(py, |bundle| {
            bundle.producers[producer].is_due(time, fraction, wait)
        })
    }

    fn next_send(&self, py: Python<'_>, producer: usize) -> Result<f64> {
        (self.session).call(py, |bundle| bundle.producers[producer].next_time())
    }

    fn close_producer(&self, py: Python<'_>, producer: usize) -> Result<()> {
        (self.session).call(py, |bundle| bundle.producers[producer].close())
    }

    fn next_get(&self, py: Python<'_>, consumer: usize) -> Result<f64> {
        (self.session).call(py, |bundle| bundle.consumers[consumer].next_time())
    }

    fn next_window(&self, py: Python<'_>, consumer: usize) -> Result<Option<(f64, f64)>> {
        let window = (self.session).call(py, |bundle| bundle.consumers[consumer].next_window())?;
        Ok(window.map(Into::into))
    }

    fn is_connected(&self, py: Python<'_>, consumer: usize) -> Result<bool> {
        (self.session).call(py, |bundle| Ok(bundle.consumers[consumer].is_connected()))
    }

    fn consumer_dtype<'py>(&self, py: Python<'py>, consumer: usize) -> Result<Descr<'py>> {
        let dtype = (self.session).call(py, |bundle| bundle.consumers[consumer].dtype())?;
        Ok(array::to_numpy(py, dtype))
    }

    fn close_consumer(&self, py: Python<'_>, consumer: usize) -> Result<()> {
        (self.session).call(py, |bundle| bundle.consumers[consumer].close())
    }
}

fn describe_offer(py: Python<'_>, offer: Offer) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    match offer.every {
        Some(Period::Seconds(seconds)) => fields.set_item("every", seconds)?,
        other => fields.set_item("every", other.map(|period| period.to_string()))?,
    }
    fields.set_item("component", offer.component)?;
    fields.set_item("grid", Grid(offer.grid))?;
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
