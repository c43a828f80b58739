//! Ending a run on request, as soon as its next checkpoint is whole.

use std::sync::atomic::Ordering::SeqCst;

use super::{
    Index, Run,
    budget::{self, Accounts},
};
use crate::{
    error::{Error, ErrorKind, Result, refuse},
    plan::Declarations,
    show,
};

/// The values of [`shm_layout::Progress::stop`], after 0.
const WANTED: u32 = 1;
const DONE: u32 = 2;

impl Run {
    /// Asks the task that completes the next checkpoint to end the run.
    pub fn request_stop(&self) -> Result<()> {
        let name = &self.segment.run;
        if !self.charter.takes_checkpoints {
            refuse!(
                "the run {name:?} has no `checkpoint_every`, so it cannot stop at a checkpoint. \
                 Ctrl-C or SIGTERM ends it at once"
            );
        }
        for seat in &self.segment.seats[..self.seats()] {
            let declared = self.segment.fetch::<Declarations>(&seat.declarations)?;
            if declared.is_some_and(|task| task.elsewhere) {
                refuse!("the run {name:?} spans several hosts, so it cannot stop at a checkpoint");
            }
        }
        self.segment.progress.stop.fetch_max(WANTED, SeqCst);
        Ok(())
    }

    /// Ends the run if that is wanted, now that its checkpoint at `time` is whole. The budgets are
    /// those of the tasks' `accounts` at that time, since that is where the next leg takes over.
    pub fn stop_if_wanted(&self, time: f64, index: &Index, accounts: &[Accounts]) -> Result<()> {
        let stop = &self.segment.progress.stop;
        if stop.load(SeqCst) != WANTED {
            return Ok(());
        }
        budget::settle(self, index, accounts)?;
        let time = show::seconds(time);
        let message = format!("the run was stopped on request, after its checkpoint at t = {time}");
        let stopped = Error::new(ErrorKind::Stopped, message);
        Err(self
            .fail_and_mark(stopped, None, || stop.store(DONE, SeqCst))
            .error)
    }

    /// Whether the run's first failure is no more than a stop on request.
    pub fn stopped_on_request(&self) -> bool {
        self.segment.progress.stop.load(SeqCst) == DONE && self.has_failed()
    }
}
