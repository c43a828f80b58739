//! How a task that the launcher did not start, such as a notebook, finds the seat kept for it.

use std::time::{Duration, Instant};

use super::{registration::FIRST_NOTICE, task::Interrupt};
use crate::{
    error::{Error, ErrorKind, Result},
    run::{Run, Supervision},
    shm::Segment,
    show::{self, notice},
};

const POLL: Duration = Duration::from_millis(20);

/// What the launcher of a live run tells its tasks, if it expects `component` from outside.
pub(super) fn invitation(run: &str, component: &str) -> Result<Option<Supervision>> {
    let run = Segment::observe(run)?.map(Run::of).transpose()?;
    let supervision = run.and_then(|run| run.charter.supervision);
    Ok(supervision.filter(|it| it.external.iter().any(|name| name == component)))
}

/// Waits until somebody else has created the run. An external task that created it would keep the
/// launcher from doing so.
pub(super) fn await_run(
    run: &str,
    timeout: Option<Duration>,
    interrupt: Option<&Interrupt>,
) -> Result<()> {
    let (began, mut next_notice) = (Instant::now(), FIRST_NOTICE);
    loop {
        let found = Segment::observe(run)?.map(Run::of).transpose()?;
        if found.is_some_and(|run| !run.has_failed()) {
            return Ok(());
        }
        if interrupt.is_some_and(|wanted| wanted()) {
            return Err(Error::new(ErrorKind::Stopped, "it was interrupted"));
        }
        let waited = began.elapsed();
        if let Some(timeout) = timeout.filter(|timeout| waited >= *timeout) {
            let timeout = show::seconds(timeout.as_secs_f64());
            let message =
                format!("timed out after {timeout}, waiting for the run {run:?} to start");
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        if waited >= next_notice {
            next_notice *= 2;
            notice(format_args!(
                "waiting for `couplet run` to start the run {run:?}"
            ));
        }
        std::thread::sleep(POLL);
    }
}
