//! Waiting for another task: spin, then sleep, and between sleeps look for reasons to stop.

use std::time::{Duration, Instant};

use super::{
    deadlock::{self, PostedWait},
    task::{Task, Wired},
};
use crate::{
    error::{Error, ErrorKind, Result},
    hosts::Job,
    mpi::Backoff,
    port::{OngoingCall, Patience, Port, Stall},
    run::Failure,
    shm::sleep_on_any,
    show,
};

/// The longest sleep.
pub(super) const POLL: Duration = Duration::from_millis(100);

/// The same for a task with a network.
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// A task that has a core of its own takes no shorter nap, since the kernel adds much to one.
const SHORTEST_NAP: Duration = Duration::from_micros(250);

/// Why a wait ended badly, and the stall that the message should be about.
pub(super) type Halt<'a> = (Error, &'a Stall);

impl Task {
    /// Waits out a call's stall, or for a `try_` call only notes it. Returns whether to try again.
    pub fn wait_out<S>(
        &self,
        port: &Port<S>,
        stall: Stall,
        call: &mut OngoingCall,
    ) -> Result<bool> {
        let stalls = [stall];
        if call.patience == Patience::Wait {
            let waited = self.wait(&stalls, &mut call.first_sleep);
            return waited.map(|()| true).map_err(|(error, _)| error);
        }
        // A program that only ever polls must hear of failures too.
        if let Some(failure) = self.run.watch() {
            return Err(blame(failure, &stalls).0);
        }
        let [stall] = stalls;
        port.stall.set(Some(stall));
        Ok(false)
    }

    /// Waits for a stall to end, but no longer than `at_most`, and perhaps less.
    pub fn wait_briefly(&self, stall: Stall, at_most: Duration) -> Result<()> {
        let (seat, port, at_most) = (stall.peer.seat, stall.label.port(), at_most.min(POLL));
        let _asleep = self.wired().meter.sleep(self.own_seat(), seat, port);
        let (stalls, is_far) = ([stall], self.run.is_elsewhere(seat));
        match self.job.get() {
            Some(job) => self.poll_for(job, &stalls, is_far, at_most, &mut None),
            None => self.sleep(&stalls, at_most),
        }
        let failure = self.run.watch();
        failure.map_or(Ok(()), |failure| Err(blame(failure, &stalls).0))
    }

    /// Waits until one of the stalls, of which there is at least one, is over. `began` is when the
    /// call first slept.
    pub fn wait<'a>(
        &self,
        stalls: &'a [Stall],
        began: &mut Option<Instant>,
    ) -> Result<(), Halt<'a>> {
        let over = || stalls.iter().any(Stall::is_over);
        let halt = |failure| blame(failure, stalls);
        if self.run.has_failed() {
            self.run.failure().map(halt).map_or(Ok(()), Err)?;
        }
        let Wired { index, meter, .. } = self.wired();
        // Of several, the call that is furthest behind is the one that the time is put down to.
        let earliest = stalls.iter().min_by(|a, b| a.time.total_cmp(&b.time));
        let earliest = earliest.expect("there is a stall");
        let job = self.job.get();
        let is_far = job.is_some() && stalls.iter().any(|it| self.run.is_elsewhere(it.peer.seat));
        if index.spin && !is_far {
            let outlets = self.outlets.borrow();
            let mut cold = if self.warms.get() { &outlets[..] } else { &[] };
            let spin = self.spinner.until(|| {
                let over = over();
                if let ([port, rest @ ..], false) = (cold, over)
                    && !port.lease().is_some_and(|mut outlet| outlet.warm())
                {
                    cold = rest;
                }
                over
            });
            meter.spun(earliest.peer.seat, spin.nanoseconds);
            if spin.is_over {
                return Ok(());
            }
        }
        let _asleep = meter.sleep(self.own_seat(), earliest.peer.seat, earliest.label.port());
        let began = *began.get_or_insert_with(Instant::now);
        let timeouts = stalls
            .iter()
            .filter_map(|stall| Some((stall.label.timeout?, stall)));
        let timeout = timeouts.min_by_key(|(timeout, _)| *timeout);
        let (mut blocked, mut checks) = (None, 0);
        let mut backoff = None;
        loop {
            let left = timeout.map_or(POLL, |(timeout, _)| timeout.saturating_sub(began.elapsed()));
            match job {
                Some(job) => self.poll_for(job, stalls, is_far, left.min(POLL), &mut backoff),
                None => self.sleep(stalls, left.min(POLL)),
            }
            if over() {
                return Ok(());
            }
            self.run.watch().map(halt).map_or(Ok(()), Err)?;
            self.check_interrupt()
                .map_err(|error| (error, &stalls[0]))?;
            match timeout {
                Some((timeout, stall)) if began.elapsed() >= timeout => {
                    return Err((self.timed_out(stall, timeout), stall));
                }
                None if began.elapsed() >= POLL => {
                    let checked = match blocked {
                        Some(_) => {
                            checks += 1;
                            deadlock::check(self, checks)
                        }
                        None => PostedWait::post(self, stalls).map(|posted| blocked = Some(posted)),
                    };
                    checked.map_err(|error| halt(self.run.fail(error, None)))?;
                }
                _ => {}
            }
        }
    }

    /// Like [`Self::sleep`], for a task with a network. MPI has nothing to sleep on, and moves nothing
    /// unless it is called, so this polls between naps. A wait for what `is_far` begins without them.
    fn poll_for(
        &self,
        job: &Job,
        stalls: &[Stall],
        is_far: bool,
        at_most: Duration,
        backoff: &mut Option<Backoff>,
    ) {
        let (mut began, has_core) = (None, self.wired().index.spin);
        loop {
            let has_moved = job.poll();
            if stalls.iter().any(Stall::is_over) || self.run.has_failed() {
                return;
            }
            if has_moved || is_far && backoff.is_none() {
                *backoff = Some(Backoff::new());
            }
            match backoff.as_ref().map_or(Some(LONGEST_NAP), Backoff::nap) {
                Some(nap) if nap >= SHORTEST_NAP || !has_core => self.sleep(stalls, nap),
                _ if has_core => std::hint::spin_loop(),
                _ => std::thread::yield_now(),
            }
            if began.get_or_insert_with(Instant::now).elapsed() >= at_most {
                return;
            }
        }
    }

    fn sleep(&self, stalls: &[Stall], at_most: Duration) {
        if let [stall] = stalls {
            return stall.peer.signal().sleep(stall.needed, at_most);
        }
        let signals = stalls
            .iter()
            .map(|stall| (stall.peer.signal(), stall.needed));
        sleep_on_any(signals, &self.run.segment.progress.bell, at_most);
    }

    fn timed_out(&self, stall: &Stall, timeout: Duration) -> Error {
        let (seat, timeout) = (stall.peer.seat, show::seconds(timeout.as_secs_f64()));
        let progress = match self.run.time(seat) {
            Some(time) => format!("whose last exchange was at {}", self.run.show_time(time)),
            None if self.run.is_elsewhere(seat) => "which is on another host".to_owned(),
            None => "which has exchanged nothing yet".to_owned(),
        };
        let (role, peer) = (stall.role(), self.run.task_name(seat));
        let message =
            format!("timed out after {timeout} waiting for its {role} {peer}, {progress}");
        Error::new(ErrorKind::Timeout, message)
    }
}

/// The run's failure, as it concerns these stalls.
fn blame(failure: Failure, stalls: &[Stall]) -> Halt<'_> {
    let Failure { error, culprit } = failure;
    match stalls.iter().find(|stall| Some(stall.peer.seat) == culprit) {
        Some(stall) => (
            Error::new(error.kind(), format!("its {} {error}", stall.role())),
            stall,
        ),
        None => (error, &stalls[0]),
    }
}
