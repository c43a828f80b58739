//! The master: who gets which job, and what follows a death.
//!
//! A long job goes only to an idle worker. Short ones are queued about [`AHEAD`] deep, so that neither
//! side waits for the other between two of them, and are recalled if they find themselves behind a
//! long one after all. The master never waits for one worker in particular.

use std::{
    collections::VecDeque,
    sync::atomic::AtomicU32,
    time::{Duration, Instant},
};

use super::{
    Farm, Pool, Statistics,
    lane::{Lane, SownJob},
    worker::{attempt, spin},
};
use crate::{
    error::{Error, ErrorKind, Result},
    shm::{self, Ref, sleep_on_any},
    show,
};

/// The work that may be queued for one worker.
const AHEAD: Duration = Duration::from_millis(1);
/// The same in jobs, however short.
const DEEPEST: u64 = 1024;
/// How often the workers are checked for death, lateness and queues that do not move.
const WATCH: Duration = Duration::from_millis(20);

pub(super) fn run(pool: &Pool, farm: &mut impl Farm) -> Result<Statistics> {
    let began = Instant::now();
    let mut book = Book {
        farm,
        statistics: Statistics::default(),
        sown: Some(0),
        waiting: VecDeque::new(),
        pace: AHEAD.as_nanos() as u64,
    };
    if pool.serial {
        while let Some(job) = book.next_job()? {
            book.work(job)?;
        }
    } else {
        // A job that hangs in the master could not be ended.
        let has_deputy = pool.master_works && pool.timeout.is_some();
        let mut master = Master {
            pool,
            book: &mut book,
            lanes: Vec::new(),
            most_workers: pool.workers + usize::from(has_deputy),
            works: pool.master_works && !has_deputy,
            bell: shm::nameless()?,
        };
        master.run()?;
    }
    book.statistics.elapsed = began.elapsed();
    Ok(book.statistics)
}

/// The calls to the farm, with their accounts.
struct Book<'a, F> {
    farm: &'a mut F,
    statistics: Statistics,
    /// How many jobs there have been, until there are no more.
    sown: Option<u64>,
    /// Jobs that are sown and with no worker.
    waiting: VecDeque<SownJob>,
    /// A running mean of the nanoseconds that a job takes.
    pace: u64,
}

impl<F: Farm> Book<'_, F> {
    fn next_job(&mut self) -> Result<Option<SownJob>> {
        if let Some(job) = self.waiting.pop_front() {
            return Ok(Some(job));
        }
        let Some(number) = self.sown else {
            return Ok(None);
        };
        let (began, mut bytes) = (Instant::now(), Vec::new());
        let more = self.farm.sow(number, &mut bytes)?;
        self.statistics.sow_time += began.elapsed();
        self.sown = more.then_some(number + 1);
        Ok(more.then_some(SownJob {
            number,
            bytes,
            deaths: 0,
        }))
    }

    /// Does a job in the master.
    fn work(&mut self, job: SownJob) -> Result<()> {
        let (began, mut result) = (Instant::now(), Vec::new());
        let outcome = match attempt(self.farm, job.number, &job.bytes, &mut result) {
            Err(error) if error.kind() == ErrorKind::Stopped => return Err(error),
            outcome => outcome.map(|()| &result[..]),
        };
        let took = began.elapsed();
        self.statistics.jobs_by_master += 1;
        self.statistics.master_work_time += took;
        self.reap(job.number, took, outcome)
    }

    fn reap(&mut self, number: u64, took: Duration, result: Result<&[u8]>) -> Result<()> {
        let began = Instant::now();
        self.farm.reap(number, result)?;
        self.statistics.reap_time += began.elapsed();
        self.statistics.work_time += took;
        self.statistics.jobs += 1;
        self.pace = (7 * self.pace + took.as_nanos() as u64) / 8;
        Ok(())
    }

    /// Reaps what a lane held at its last look, and tells how much that was.
    fn reap_lane(&mut self, lane: &mut Lane) -> Result<usize> {
        let mut count = 0;
        while let Some((number, took, result)) = lane.take() {
            self.reap(number, took, result)?;
            count += 1;
        }
        Ok(count)
    }

    /// How many jobs a worker should have.
    fn depth(&self) -> usize {
        (AHEAD.as_nanos() as u64 / self.pace.max(1)).clamp(1, DEEPEST) as usize
    }

    fn is_done(&self) -> bool {
        self.sown.is_none() && self.waiting.is_empty()
    }
}

struct Master<'a, 'farm, F> {
    pool: &'a Pool,
    book: &'a mut Book<'farm, F>,
    lanes: Vec<Lane>,
    most_workers: usize,
    /// Whether it does jobs itself.
    works: bool,
    bell: Ref<AtomicU32>,
}

impl<F: Farm> Master<'_, '_, F> {
    fn run(&mut self) -> Result<()> {
        let mut watched = Instant::now();
        loop {
            // Taken before the look, so that time spent in the master is not held against a worker.
            let now = Instant::now();
            let mut moved = self.collect()?;
            if now - watched >= WATCH {
                watched = now;
                self.watch(now)?;
                self.book.farm.idle(|| ())?;
            }
            moved |= self.employ()?;
            moved |= self.queue()?;
            if self.book.is_done() && self.lanes.iter().all(|lane| lane.load() == 0) {
                return Ok(());
            }
            if !moved && !self.help()? {
                self.wait()?;
            }
        }
    }

    /// Reaps all results that are in.
    fn collect(&mut self) -> Result<bool> {
        let moved = (self.lanes.iter_mut()).fold(false, |moved, lane| lane.look() | moved);
        let counts = self.lanes.iter_mut().map(|lane| self.book.reap_lane(lane));
        let queue = counts.sum::<Result<usize>>()?;
        let longest = &mut self.book.statistics.longest_queue;
        *longest = queue.max(*longest);
        Ok(moved)
    }

    /// Gives a job to each idle worker or, if there is none, to a new one.
    fn employ(&mut self) -> Result<bool> {
        let mut moved = false;
        for lane in self.lanes.iter_mut().filter(|lane| lane.load() == 0) {
            let Some(job) = self.book.next_job()? else {
                return Ok(moved);
            };
            lane.give(job);
            moved = true;
        }
        if moved || self.lanes.len() >= self.most_workers {
            return Ok(moved);
        }
        let Some(job) = self.book.next_job()? else {
            return Ok(false);
        };
        self.book.waiting.push_front(job);
        match Lane::start(self.book.farm, &self.bell) {
            Ok(lane) => self.lanes.push(lane),
            Err(error) if self.lanes.is_empty() => return Err(error),
            // The system allows no more, so those that there are must do.
            Err(_) => self.most_workers = self.lanes.len(),
        }
        let used = &mut self.book.statistics.workers_used;
        *used = self.lanes.len().max(*used);
        self.employ().map(|_| true)
    }

    /// Queues short jobs behind those that the workers have.
    fn queue(&mut self) -> Result<bool> {
        let depth = self.book.depth();
        if depth == 1 || self.lanes.len() < self.most_workers {
            return Ok(false);
        }
        let (now, sow_time) = (Instant::now(), self.book.statistics.sow_time);
        let mut moved = false;
        for lane in &mut self.lanes {
            let wanted = if lane.silence(now) < WATCH { depth } else { 0 };
            // Slow sowing must not hold up the reaping.
            while lane.load() < wanted && self.book.statistics.sow_time - sow_time < AHEAD {
                let Some(job) = self.book.next_job()? else {
                    return Ok(moved);
                };
                if !lane.has_room_for(&job) {
                    self.book.waiting.push_front(job);
                    break;
                }
                lane.give(job);
                moved = true;
            }
        }
        Ok(moved)
    }

    /// Does a job in the master, if it may.
    fn help(&mut self) -> Result<bool> {
        let is_risky = |job: &SownJob| job.deaths > 0;
        if !self.works
            || self.lanes.iter().any(Lane::is_sending)
            || self.book.waiting.front().is_some_and(is_risky)
        {
            return Ok(false);
        }
        let job = self.book.next_job()?;
        job.map_or(Ok(false), |job| self.book.work(job).map(|()| true))
    }

    fn wait(&mut self) -> Result<()> {
        let (lanes, bell) = (&self.lanes, &*self.bell);
        self.book.farm.idle(|| {
            let awaited = || lanes.iter().flat_map(Lane::awaited);
            if !spin(|| awaited().any(|(signal, needed)| signal.get() >= needed)) {
                sleep_on_any(awaited(), bell, WATCH);
            }
        })
    }

    fn watch(&mut self, now: Instant) -> Result<()> {
        for index in (0..self.lanes.len()).rev() {
            let lane = &mut self.lanes[index];
            let silence = lane.silence(now);
            let late = self.pool.timeout.filter(|&timeout| silence > timeout);
            let end = match (lane.process.fate(), late) {
                (Some(fate), _) => Error::new(ErrorKind::TaskFailed, fate),
                (None, Some(timeout)) => {
                    let timeout = show::seconds(timeout.as_secs_f64());
                    Error::new(ErrorKind::Timeout, format!("took more than {timeout}"))
                }
                (None, None) => {
                    if silence >= WATCH || lane.load() > 2 * self.book.depth() {
                        self.book.waiting.extend(lane.recall());
                    }
                    continue;
                }
            };
            let lane = self.lanes.swap_remove(index);
            self.bury(lane, end)?;
        }
        Ok(())
    }

    /// Reaps what a worker had finished, and passes on what it had not.
    fn bury(&mut self, mut lane: Lane, end: Error) -> Result<()> {
        lane.process.end();
        lane.look();
        self.book.reap_lane(&mut lane)?;
        self.book.statistics.workers_lost += 1;
        let (guilty, others) = lane.into_jobs();
        self.book.waiting.extend(others);
        let Some(mut job) = guilty else {
            return Ok(());
        };
        if job.deaths < self.pool.retries {
            job.deaths += 1;
            self.book.statistics.retries += 1;
            self.book.waiting.push_front(job);
            return Ok(());
        }
        let message = match job.deaths {
            0 => format!("job {} failed: its worker {end}", job.number),
            deaths => format!(
                "job {} failed {} times: its last worker {end}",
                job.number,
                u64::from(deaths) + 1
            ),
        };
        let error = Error::new(end.kind(), message);
        self.book.reap(job.number, Duration::ZERO, Err(error))
    }
}

impl<F> Drop for Master<'_, '_, F> {
    /// The workers then die side by side, while each lane waits for its own.
    fn drop(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.process.kill());
    }
}
