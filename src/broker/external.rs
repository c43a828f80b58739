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

/// Why a task that knows only a run's name has no [`invitation`], and what to do.
pub(super) fn why_uninvited(run: &str, component: &str) -> Result<String> {
    const LIST: &str = "Give all of its components, as an argument or in COUPLET_COMPONENTS";
    const INVITE: &str = "Give it `external = true` in the experiment file, and start the run anew";
    let Some(Run { charter, .. }) = Segment::observe(run)?.map(Run::of).transpose()? else {
        return Ok(format!(
            "no run of that name is live. {LIST}, or first start an experiment in which it is `external`"
        ));
    };
    let remedy = if charter.supervision.is_some() {
        INVITE
    } else {
        LIST
    };
    let obstacle = match charter.components.iter().any(|name| name == component) {
        false => format!(
            "its components are {}, and none can be added while it runs",
            show::list(&charter.components)
        ),
        true if charter.supervision.is_some() => "its launcher starts that component".to_owned(),
        true => "it has no launcher to tell a task about it".to_owned(),
    };
    Ok(format!(
        "{obstacle}. {remedy}. To look at a live run's fields, use `peek`"
    ))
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
