//! A pool of tasks: a master *sows* jobs, worker processes *work* on them, and the master *reaps* the
//! results.
//!
//! ```
//! let mut sum = 0;
//! let statistics = couplet::pool::Pool::new().workers(4).run(
//!     1..=100_u64,
//!     |n| n * n,
//!     |_number, square| {
//!         sum += square?;
//!         Ok(())
//!     },
//! )?;
//! assert_eq!((sum, statistics.jobs), (338_350, 100));
//! # Ok::<(), couplet::Error>(())
//! ```
//!
//! Workers are forked from the calling thread, so `work` can read all that the master has, and what it
//! changes stays in its process. They have none of the master's other threads: a lock that one of
//! those held at the fork stays locked. Standard output, the allocator and rayon's parallel iterators
//! are taken care of; [`Pool::timeout`] bounds the rest.
//!
//! A fork also has two hazards that the compiler cannot check. `work` must not start a thread while it
//! refers to the stack of another thread of the master's, since glibc hands those stacks to new threads.
//! And a [`View`](crate::View) is not copied, so the master must keep one for as long as `work` reads it.

mod farm;
mod lane;
mod master;
mod statistics;
mod worker;

use std::time::Duration;

pub use farm::{Farm, Fork};
use serde::{Serialize, de::DeserializeOwned};
use shm_layout::MAX_TASKS;
pub use statistics::Statistics;

use crate::error::{Result, refuse};

/// How jobs are shared out. Workers exist only during [`Pool::run`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Pool {
    workers: usize,
    master_works: bool,
    serial: bool,
    retries: u32,
    timeout: Option<Duration>,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            workers: crate::regrid::task_core_count(),
            master_works: false,
            serial: false,
            retries: 2,
            timeout: None,
        }
    }
}

impl Pool {
    /// A pool with every option at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most workers at a time. One is started only when all others are busy. Default: one for
    /// each core.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Whether the master does a job itself when all workers are busy. It hands out none meanwhile,
    /// and dies if that job crashes. With a [`timeout`](Self::timeout), one more worker takes the
    /// master's share, since only a worker can be killed. Default: no.
    pub fn master_works(self, master_works: bool) -> Self {
        Self {
            master_works,
            ..self
        }
    }

    /// Whether the master does all jobs, in order and without a fork, for debugging. Default: no.
    pub fn serial(self, serial: bool) -> Self {
        Self { serial, ..self }
    }

    /// How often a job is tried again after its worker has died. Default: 2.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// A worker that spends longer on one job is killed, which counts as a death. Default: no limit.
    pub fn timeout(self, timeout: Duration) -> Self {
        let timeout = Some(timeout);
        Self { timeout, ..self }
    }

    /// Does `work` on each of `jobs`, which are drawn as workers need them.
    ///
    /// `reap` is called exactly once for each job, as results arrive, with the job's number counted
    /// from 0. It gets an error if the job panicked or has used up its retries. If it returns one, the
    /// workers are killed and that error is returned.
    pub fn run<J, R>(
        &self,
        jobs: impl IntoIterator<Item = J>,
        work: impl Fn(J) -> R,
        reap: impl FnMut(u64, Result<R>) -> Result<()>,
    ) -> Result<Statistics>
    where
        J: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        self.run_farm(&mut farm::Typed {
            jobs: jobs.into_iter(),
            work,
            reap,
        })
    }

    /// Like [`Pool::run`], for jobs and results that are bytes.
    pub fn run_farm(&self, farm: &mut impl Farm) -> Result<Statistics> {
        if !(1..=MAX_TASKS).contains(&self.workers) {
            refuse!(
                "a pool has from 1 to {MAX_TASKS} workers, not {}; for none, make it serial",
                self.workers
            );
        }
        if self.timeout == Some(Duration::ZERO) {
            refuse!("a pool's timeout must be above 0");
        }
        if !self.serial && worker::shares_a_thread_pool() {
            refuse!(
                "a pool cannot be run from one of rayon's threads: its workers would wait for the \
                 other threads, which a fork does not copy"
            );
        }
        master::run(self, farm)
    }
}
