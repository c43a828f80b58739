//! The master's hold on one worker: a pipe each way, and the jobs that are out.
//!
//! The jobs sent down a lane take turns 0, 1, 2, … One shared word holds the next turn. The worker
//! begins a job only if it can move that word on from the job's turn, and the master recalls all jobs
//! not yet begun by moving it past them. So no job is both begun and recalled, and after a death the
//! word tells whether one was under way.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::{
    farm::{Farm, Fork},
    worker::{Report, Worker},
};
use crate::{
    error::{Error, Result},
    shm::{self, Child, Forked, Receiver, Ref, Sender, Signal},
};

/// The master keeps each job until it is reaped, in case it must be sent again.
pub(super) struct SownJob {
    pub number: u64,
    pub bytes: Vec<u8>,
    /// The workers that died of it.
    pub deaths: u32,
}

pub(super) struct Lane {
    pub process: Child,
    jobs: Sender,
    results: Receiver,
    turn: Ref<AtomicU64>,
    /// The turns given out.
    turns: u64,
    /// Jobs with their turns, in the order in which their results will come.
    out: VecDeque<(u64, SownJob)>,
    /// Whether the last of them is not yet all in the pipe.
    sending: bool,
    has_answered: bool,
    /// When the worker last got work after having none, or was seen to read or write.
    stirred: Instant,
}

impl Lane {
    pub fn start(farm: &mut impl Farm, bell: &Ref<AtomicU32>) -> Result<Self> {
        let (jobs, workers_jobs) = shm::pipe(bell)?;
        let (workers_results, results) = shm::pipe(bell)?;
        let turn = shm::nameless::<AtomicU64>()?;
        farm.fork(Fork::Before);
        // OpenMP may have bound the master to one core, which its workers would inherit.
        let process = crate::regrid::on_task_cores(|| match shm::fork() {
            Ok(Forked::Child) => shm::live(|| {
                farm.fork(Fork::InWorker);
                let worker = Worker {
                    jobs: workers_jobs,
                    results: workers_results,
                    turn: turn.clone(),
                };
                // The master learns of the end as of any other death.
                let _ = worker.serve(farm);
            }),
            Ok(Forked::Parent(process)) => Ok(process),
            Err(cause) => Err(Error::io("start a worker", cause)),
        });
        farm.fork(Fork::InMaster);
        Ok(Self {
            process: process?,
            jobs,
            results,
            turn,
            turns: 0,
            out: VecDeque::new(),
            sending: false,
            has_answered: false,
            stirred: Instant::now(),
        })
    }

    /// How many jobs are out.
    pub fn load(&self) -> usize {
        self.out.len()
    }

    pub fn is_sending(&self) -> bool {
        self.sending
    }

    /// For how long the worker has had a job and shown no sign of life.
    pub fn silence(&self, now: Instant) -> Duration {
        match self.load() {
            0 => Duration::ZERO,
            _ => now.saturating_duration_since(self.stirred),
        }
    }

    /// Whether the job can wait whole in the pipe, behind the others.
    pub fn has_room_for(&mut self, job: &SownJob) -> bool {
        !self.sending && self.jobs.fits(job.bytes.len())
    }

    /// Sends a job. The lane must be idle, or have room for it.
    pub fn give(&mut self, job: SownJob) {
        self.sending = !self.jobs.send(job.number, &job.bytes);
        if self.out.is_empty() {
            self.stirred = Instant::now();
        }
        self.out.push_back((self.turns, job));
        self.turns += 1;
    }

    /// Goes on with a long job, and takes note of results. Tells whether either has moved.
    pub fn look(&mut self) -> bool {
        let mut moved = self.results.look();
        if let Some((_, job)) = self.out.back().filter(|_| self.sending) {
            let (read, needed) = self.jobs.awaited();
            if read.get() >= needed {
                self.sending = !self.jobs.send(job.number, &job.bytes);
                moved = true;
            }
        }
        if moved {
            self.stirred = Instant::now();
        }
        moved
    }

    /// The next result that was whole at the last look, with its job's number and the time it took.
    pub fn take(&mut self) -> Option<(u64, Duration, Result<&[u8]>)> {
        let (tag, bytes) = self.results.receive()?;
        let (_, job) = self.out.pop_front()?;
        self.has_answered = true;
        let Report { took, failed } = tag.into();
        let garbled = |cause| Error::io(format_args!("read why job {} failed", job.number), cause);
        let result = match failed {
            true => Err(postcard::from_bytes(bytes).unwrap_or_else(garbled)),
            false => Ok(bytes),
        };
        Some((job.number, took, result))
    }

    /// Any of these would make the next look find something.
    pub fn awaited(&self) -> impl Iterator<Item = (Signal<'_>, u64)> + Clone {
        let sending = self.sending.then_some(self).into_iter();
        (sending.map(|lane| lane.jobs.awaited()))
            .chain([self].into_iter().map(|lane| lane.results.awaited()))
    }

    fn has_begun(&self) -> bool {
        (self.out.front()).is_some_and(|(turn, _)| self.turn.load(Relaxed) > *turn)
    }

    /// Takes back the jobs that wait behind one that has been begun.
    pub fn recall(&mut self) -> impl Iterator<Item = SownJob> {
        let first = match self.has_begun() {
            true => self.turn.swap(self.turns, Relaxed),
            false => self.turns,
        };
        let kept = self.out.partition_point(|(turn, _)| *turn < first);
        self.out.drain(kept..).map(|(_, job)| job)
    }

    /// The job that a dead worker died of, if any, and the others that it had.
    pub fn into_jobs(self) -> (Option<SownJob>, impl Iterator<Item = SownJob>) {
        // Workers that die before they begin anything must not be replaced for ever.
        let guilty = self.has_begun() || !self.has_answered;
        let mut jobs = self.out.into_iter().map(|(_, job)| job);
        (guilty.then(|| jobs.next()).flatten(), jobs)
    }
}
