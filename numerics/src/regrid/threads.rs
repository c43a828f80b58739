//! The threads that large jobs are shared among.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::error::{Error, Result};

/// The fewest cells, read or written, that are worth a thread.
const CELLS_PER_THREAD: usize = if cfg!(test) { 16 } else { 1 << 16 };
/// The fewest that are worth a share of their own.
const CELLS_PER_SHARE: usize = CELLS_PER_THREAD / 2;
/// More shares than threads even out their speeds.
const SHARES_PER_THREAD: usize = 8;
/// More threads than this would only wait for each other.
const MAX_THREADS: usize = 1024;

/// How long a caller that is done stays awake for its helpers. Sleeping and waking can take as long.
const PATIENCE: Duration = Duration::from_micros(200);

/// The caller's thread and some helpers, which are started by the first job that is large enough.
#[derive(Debug)]
pub struct Threads {
    count: usize,
    /// With the id of the process that has its threads, which a forked child does not.
    helpers: OnceLock<(u32, Result<ThreadPool>)>,
    /// The processor that the helpers were last pinned around.
    caller_cpu: AtomicUsize,
}

impl Threads {
    /// With a count of 0 or 1, all work stays on the calling thread.
    pub fn new(count: usize) -> Self {
        Self {
            count: count.min(MAX_THREADS),
            helpers: OnceLock::new(),
            caller_cpu: AtomicUsize::new(usize::MAX),
        }
    }

    /// In how many shares to cut a job that is like reading so many cells.
    pub fn shares(&self, cells: usize) -> usize {
        match self.worth(cells) {
            0 | 1 => 1,
            count => (cells / CELLS_PER_SHARE / count).min(SHARES_PER_THREAD) * count,
        }
    }

    /// How many threads such a job is worth.
    fn worth(&self, cells: usize) -> usize {
        self.count.min(cells / CELLS_PER_THREAD)
    }

    /// The results of some work on each item, in order. Together it is like reading so many cells.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        cells: usize,
        work: impl Fn(&T) -> R + Sync,
    ) -> Result<Vec<R>> {
        self.map_owned(items.iter().collect(), cells, work)
    }

    /// Like [`Threads::map`], for work that uses its item up.
    pub fn map_owned<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        cells: usize,
        work: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        let work: &(dyn Fn(T) -> R + Sync) = &work;
        let threads = self.worth(cells).min(items.len());
        if threads <= 1 {
            return Ok(items.into_iter().map(work).collect());
        }
        let mut results = Vec::from_iter(items.iter().map(|_| None));
        let queue = Mutex::new(items.into_iter().zip(&mut results));
        let next = || queue.lock().next();
        self.run(threads, &|| {
            while let Some((item, result)) = next() {
                *result = Some(work(item));
            }
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Runs a job on so many threads at once, of which the caller's is one.
    fn run(&self, threads: usize, job: &(dyn Fn() + Sync)) -> Result<()> {
        let (owner, helpers) = self.helpers.get_or_init(|| {
            let builder = ThreadPoolBuilder::new().num_threads(self.count - 1);
            let pool = builder
                .thread_name(|i| format!("couplet-regrid-{i}"))
                .build();
            let failed = |cause| Error::io(format_args!("start {} threads", self.count), cause);
            (std::process::id(), pool.map_err(failed))
        });
        if *owner != std::process::id() {
            job();
            return Ok(());
        }
        let helpers = helpers.as_ref().map_err(Error::clone)?;
        self.pin(helpers);
        let busy = AtomicUsize::new(threads - 1);
        helpers.in_place_scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|_| {
                    job();
                    busy.fetch_sub(1, Relaxed);
                });
            }
            job();
            let done = Instant::now();
            while busy.load(Relaxed) > 0 && done.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        });
        Ok(())
    }

    /// If there is one processor for each thread, gives each helper one that the caller is not on.
    /// Linux would often wake a helper on the caller's, and move it only after a short job is over.
    fn pin(&self, helpers: &ThreadPool) {
        let own = sched_getcpu();
        if self.caller_cpu.swap(own, Relaxed) == own {
            return;
        }
        let Ok(allowed) = sched_getaffinity(None) else {
            return;
        };
        let others =
            Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| cpu != own && allowed.is_set(cpu)));
        if others.len() == helpers.current_num_threads() {
            helpers.broadcast(|helper| {
                let mut one = CpuSet::new();
                one.set(others[helper.index()]);
                // A helper that stays unpinned is only slower.
                sched_setaffinity(None, &one).ok();
            });
        }
    }
}
