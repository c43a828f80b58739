//! The threads that large jobs are shared among.

pub(super) mod cores;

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

use self::cores::on_task_cores;
use crate::{
    error::{Error, Result},
    float_environment::DefaultFloats,
};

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
    /// The task's processors.
    cores: OnceLock<Vec<usize>>,
    /// The processor that the helpers were last pinned around.
    caller_cpu: AtomicUsize,
}

impl Threads {
    /// With a count of 0 or 1, all work stays on the calling thread.
    pub fn new(count: usize) -> Self {
        Self {
            count: count.min(MAX_THREADS),
            helpers: OnceLock::new(),
            cores: OnceLock::new(),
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
    ///
    /// On whichever thread it runs, the work has the default floating-point environment.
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
            let _floats = DefaultFloats::enter();
            return Ok(items.into_iter().map(work).collect());
        }
        let mut results = Vec::from_iter(items.iter().map(|_| None));
        let queue = Mutex::new(items.into_iter().zip(&mut results));
        let next = || queue.lock().next();
        self.run(threads, &|| {
            let _floats = DefaultFloats::enter();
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
            let builder = builder.thread_name(|i| format!("couplet-regrid-{i}"));
            let pool = on_task_cores(|| builder.build());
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
        let cores = self.cores.get_or_init(|| {
            let allowed = on_task_cores(|| sched_getaffinity(None)).unwrap_or_default();
            Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)))
        });
        let others = Vec::from_iter(cores.iter().copied().filter(|&cpu| cpu != own));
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

#[cfg(test)]
#[expect(
    unsafe_code,
    reason = "the tests do what a model in another language does"
)]
mod tests {
    use std::{hint::black_box, process::Command, sync::Barrier};

    use super::*;
    use crate::regrid::task_core_count;

    /// What `work` gives on the calling thread and on a helper.
    fn on_two_threads<R: Send>(work: impl Fn() -> R + Sync) -> Vec<R> {
        let both = Barrier::new(2);
        let results = Threads::new(2).map(&[(); 2], usize::MAX, |()| (both.wait(), work()).1);
        results.unwrap()
    }

    #[test]
    fn all_threads_round_to_the_nearest_whatever_the_caller_does() {
        unsafe extern "C" {
            fn fesetround(mode: i32) -> i32;
        }
        const UPWARD: i32 = if cfg!(target_arch = "x86_64") {
            0x800
        } else {
            0x40_0000
        };
        let sum = || black_box(black_box(1.0_f64) + black_box(1e-30));
        // SAFETY: the mode is this thread's alone, and only `sum` does arithmetic under it.
        unsafe { fesetround(UPWARD) };
        let alone = Threads::new(1).map(&[()], 0, |()| sum());
        let (shared, own) = (on_two_threads(sum), sum());
        // SAFETY: this is the default.
        unsafe { fesetround(0) };
        assert_eq!((alone, shared), (Ok(vec![1.0]), vec![1.0; 2]));
        assert!(own > 1.0);
    }

    /// Runs itself again, with libgomp loaded before `main`.
    #[test]
    fn helpers_leave_the_one_core_to_which_openmp_binds_the_caller() {
        let Ok(cores) = std::env::var("CORES_OF_THE_TASK") else {
            let output = Command::new(std::env::current_exe().unwrap())
                .arg("helpers_leave_the_one_core")
                .env("CORES_OF_THE_TASK", task_core_count().to_string())
                .envs([("LD_PRELOAD", "libgomp.so.1"), ("OMP_PROC_BIND", "true")])
                .output();
            let report = String::from_utf8(output.unwrap().stdout).unwrap();
            return assert!(report.contains("ok. 1 passed"), "{report}");
        };
        assert_eq!(task_core_count().to_string(), cores);
        let own = sched_getaffinity(None).unwrap();
        assert_eq!(own.count(), 1, "the caller stays bound");
        let sets = on_two_threads(|| sched_getaffinity(None).unwrap());
        assert!(cores == "1" || sets[0] != sets[1]);
    }
}
