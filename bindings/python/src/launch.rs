//! What the handle of a launched run asks of shared memory.

use couplet::observe::Observer;
use pyo3::prelude::*;
use session::Door;

use crate::error::Result;

/// The model time of the component that is furthest behind; `None` unless the run has started.
#[pyfunction]
pub fn run_time(py: Python<'_>, run: &str) -> Result<Option<f64>> {
    let _door = Door::enter();
    let snapshot = py.detach(|| Observer::find(run)?.map(|it| it.snapshot()).transpose())?;
    Ok(snapshot.and_then(|snapshot| {
        let times = snapshot.components.iter().filter_map(|it| it.time());
        times.reduce(f64::min).or(snapshot.start_time)
    }))
}

#[pyfunction]
pub fn stop_run(py: Python<'_>, run: &str) -> Result<()> {
    let _door = Door::enter();
    Ok(py.detach(|| couplet::launch::stop(run))?)
}
