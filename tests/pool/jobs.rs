//! Sow, work and reap, with real workers.

use std::{
    cell::Cell,
    collections::BTreeSet,
    fs::{self, File},
    process::{self, ExitCode},
    thread::{self, sleep},
    time::Duration,
};

use couplet::{
    Error, ErrorKind, Grid, RegridOptions, Regridder, Result,
    pool::{Farm, Fork, Pool, Statistics},
};
use rayon::prelude::*;
use rustix::process::{Signal, getpid, kill_process};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    data::Folder,
    is_gone,
    runs::{Started, wait_until},
};

crate::tests![
    every_job_is_done_by_those_whom_the_options_allow,
    workers_are_started_only_when_needed_and_bad_options_are_refused,
    jobs_and_results_of_any_size_arrive_whole,
    the_statistics_count_time_and_the_queue,
    the_master_works_while_its_workers_are_busy,
    short_jobs_do_not_stay_behind_a_long_one,
    a_dead_workers_job_is_done_by_another,
    a_job_that_kills_every_worker_fails_alone_after_its_retries,
    workers_that_die_at_birth_are_not_replaced_for_ever,
    a_job_that_hangs_or_is_stopped_times_out,
    the_masters_share_times_out_too,
    a_panic_is_one_jobs_failure,
    workers_killed_at_random_moments_lose_and_repeat_no_result,
    an_error_from_reap_ends_all_workers,
    no_worker_outlives_a_killed_master_and_its_memory_has_no_name,
    jobs_may_use_threads_that_the_master_had_started_and_pools_of_their_own,
];

const FOREVER: Duration = Duration::from_secs(600);

/// The outcomes in the order of the jobs. Each must have been reaped exactly once.
fn outcomes<J: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned>(
    pool: &Pool,
    jobs: impl IntoIterator<Item = J>,
    work: impl Fn(J) -> R,
) -> (Vec<Result<R>>, Statistics) {
    let (mut sown, mut reaped) = (0, Vec::new());
    let jobs = jobs.into_iter().inspect(|_| sown += 1);
    let statistics = pool.run(jobs, work, |number, outcome| {
        reaped.push((number, outcome));
        Ok(())
    });
    reaped.sort_by_key(|(number, _)| *number);
    assert!(reaped.iter().map(|(number, _)| *number).eq(0..sown));
    let statistics = statistics.unwrap();
    assert_eq!(statistics.jobs, sown);
    let outcomes = reaped.into_iter().map(|(_, outcome)| outcome);
    (outcomes.collect(), statistics)
}

fn raise(signal: Signal) {
    kill_process(getpid(), signal).unwrap();
}

fn every_job_is_done_by_those_whom_the_options_allow() {
    let pool = Pool::new().workers(3);
    for (pool, workers) in [(pool.clone(), 1..=3), (pool.serial(true), 0..=0)] {
        let (done, statistics) = outcomes(&pool, 0..20_000_u64, |n| (n * n, process::id()));
        let (squares, mut doers): (Vec<_>, BTreeSet<_>) = done.into_iter().flatten().unzip();
        assert!(squares.into_iter().eq((0..20_000).map(|n| n * n)));
        let serial = doers.remove(&process::id());
        assert_eq!(serial, *workers.end() == 0);
        assert_eq!(statistics.jobs_by_master, if serial { 20_000 } else { 0 });
        assert_eq!(statistics.workers_used, doers.len());
        assert!(workers.contains(&doers.len()) && doers.iter().all(is_gone));
    }
}

fn workers_are_started_only_when_needed_and_bad_options_are_refused() {
    for jobs in [0, 1] {
        let (_, statistics) = outcomes(&Pool::new().workers(50), 0..jobs, |n| n);
        assert_eq!(statistics.workers_used, jobs);
    }
    for (pool, reason) in [
        (Pool::new().workers(0), "make it serial"),
        (Pool::new().workers(usize::MAX), "from 1 to 2048"),
        (Pool::new().timeout(Duration::ZERO), "above 0"),
    ] {
        let error = pool.run([1], |n| n, |_, _| Ok(())).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

/// Text in which no shifted or repeated piece goes unnoticed.
fn text(seed: u64, len: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let piece = String::from_iter((0..len.min(1009)).map(|_| random.alphanumeric()));
    piece.repeat(len / 1009 + 1)[..len].to_owned()
}

fn jobs_and_results_of_any_size_arrive_whole() {
    // Around a word, and around the 256 KiB of a pipe.
    let sizes = Vec::from_iter((0..18).chain(262_115..262_135).chain([3_000_001]));
    let pairs = || sizes.iter().copied().zip(sizes.iter().copied().rev());
    let jobs = pairs().map(|(there, back)| (text(1, there), there, back));
    let (done, _) = outcomes(&Pool::new().workers(2), jobs, |(job, there, back)| {
        (job == text(1, there), text(2, back))
    });
    for (outcome, (there, back)) in done.into_iter().zip(pairs()) {
        assert!(outcome.unwrap() == (true, text(2, back)), "{there}, {back}");
    }
}

fn the_statistics_count_time_and_the_queue() {
    let (folder, ms) = (Folder::default(), Duration::from_millis);
    // No job ends before all four have begun, and the first reap lasts until the others have ended.
    let work = |n: u32| {
        File::create(folder.path(&n.to_string())).unwrap();
        wait_until("all to begin", || folder.names().len() >= 4);
        sleep(ms(30));
        process::id()
    };
    let reap = |_, _: Result<u32>| {
        sleep(ms(100));
        Ok(())
    };
    let jobs = (0..4).inspect(|_| sleep(ms(5)));
    let found = Pool::new().workers(9).run(jobs, work, reap).unwrap();
    assert_eq!((found.jobs, found.workers_used, found.retries), (4, 4, 0));
    assert!((2..=4).contains(&found.longest_queue), "{found}");
    assert!(found.sow_time >= ms(20) && found.work_time >= ms(120) && found.reap_time >= ms(400));
    assert!(found.sow_time + found.reap_time <= found.elapsed, "{found}");
    let average = found.average_workers();
    assert!(0.0 < average && average <= found.sustainable_workers().min(4.0));
}

fn the_master_works_while_its_workers_are_busy() {
    let (folder, master) = (Folder::default(), process::id());
    let pool = Pool::new().workers(1).master_works(true);
    let (done, statistics) = outcomes(&pool, 0..5, |n| {
        match n {
            0 => wait_until("the last job", || folder.path("4").try_exists().unwrap()),
            _ => drop(File::create(folder.path(&n.to_string())).unwrap()),
        }
        process::id() == master
    });
    assert_eq!(done, [false, true, true, true, true].map(Ok));
    assert_eq!(statistics.jobs_by_master, 4);
}

fn short_jobs_do_not_stay_behind_a_long_one() {
    let (folder, mut reaped) = (Folder::default(), 0);
    let work = |n| {
        if n == 2000 {
            wait_until("all other jobs", || {
                folder.path("others").try_exists().unwrap()
            });
        }
    };
    let reap = |_, outcome| {
        reaped += 1;
        if reaped == 3999 {
            File::create(folder.path("others")).unwrap();
        }
        outcome
    };
    let statistics = Pool::new().workers(2).run(0..4000, work, reap).unwrap();
    assert_eq!((reaped, statistics.workers_lost), (4000, 0));
}

fn a_dead_workers_job_is_done_by_another() {
    let folder = Folder::default();
    let (done, statistics) = outcomes(&Pool::new().workers(2), 0..3000, |n| {
        if n % 1000 == 500 && File::create_new(folder.path(&n.to_string())).is_ok() {
            raise(Signal::KILL);
        }
        -n
    });
    assert!(done.into_iter().eq((0..3000).map(|n| Ok(-n))));
    assert_eq!((statistics.workers_lost, statistics.retries), (3, 3));
}

fn a_job_that_kills_every_worker_fails_alone_after_its_retries() {
    let cases = [
        (0, "job 700 failed: its worker exited with status 3"),
        (
            2,
            "job 700 failed 3 times: its last worker exited with status 3",
        ),
    ];
    for (retries, message) in cases {
        let folder = Folder::default();
        let pool = Pool::new().workers(2).retries(retries);
        let (mut done, statistics) = outcomes(&pool, 0..1000, |n| {
            if n == 700 {
                File::create(folder.path(&process::id().to_string())).unwrap();
                process::exit(3);
            }
        });
        let error = Error::new(ErrorKind::TaskFailed, message);
        assert_eq!(done.remove(700), Err(error));
        assert!(done.iter().all(Result::is_ok));
        assert_eq!(folder.names().len() as u32, retries + 1);
        assert_eq!(statistics.retries, u64::from(retries));
    }
}

fn workers_that_die_at_birth_are_not_replaced_for_ever() {
    struct Barren(Vec<String>);
    impl Farm for Barren {
        fn sow(&mut self, number: u64, _: &mut Vec<u8>) -> Result<bool> {
            Ok(number < 1)
        }
        fn work(&mut self, _: u64, _: &[u8], _: &mut Vec<u8>) -> Result<()> {
            Ok(())
        }
        fn reap(&mut self, _: u64, result: Result<&[u8]>) -> Result<()> {
            self.0.push(result.unwrap_err().to_string());
            Ok(())
        }
        fn fork(&mut self, moment: Fork) {
            if moment == Fork::InWorker {
                raise(Signal::KILL);
            }
        }
    }
    let mut farm = Barren(Vec::new());
    Pool::new().run_farm(&mut farm).unwrap();
    let message = "job 0 failed 3 times: its last worker was killed by SIGKILL";
    assert_eq!(farm.0, [message]);
}

fn a_job_that_hangs_or_is_stopped_times_out() {
    let pool = Pool::new().workers(3).retries(0);
    let (done, _) = outcomes(&pool.timeout(Duration::from_secs(2)), 0..3, |n| match n {
        0 => sleep(FOREVER),
        1 => raise(Signal::STOP),
        _ => {}
    });
    let late = |n| {
        let message = format!("job {n} failed: its worker took more than 2 s");
        Err(Error::new(ErrorKind::Timeout, message))
    };
    assert_eq!(done, [late(0), late(1), Ok(())]);
}

fn the_masters_share_times_out_too() {
    let pool = Pool::new().workers(1).master_works(true).retries(0);
    let pool = pool.timeout(Duration::from_secs(1));
    let (done, statistics) = outcomes(&pool, 0..2, |_| sleep(FOREVER));
    let kinds = Vec::from_iter(done.into_iter().map(|job| job.unwrap_err().kind()));
    assert_eq!(kinds, [ErrorKind::Timeout; 2]);
    assert_eq!((statistics.workers_used, statistics.jobs_by_master), (2, 0));
}

fn a_panic_is_one_jobs_failure() {
    for serial in [false, true] {
        let pool = Pool::new().workers(1).serial(serial);
        let (done, statistics) = outcomes(&pool, 0..3, |n| {
            if n == 1 {
                std::panic::resume_unwind(Box::new("no ice"));
            }
        });
        let error = Error::new(ErrorKind::TaskFailed, "job 1 panicked: no ice");
        assert_eq!(done, [Ok(()), Err(error), Ok(())]);
        assert_eq!(statistics.workers_lost, 0);
    }
}

/// A thread in each worker kills it a moment after a chosen job: in a job, in a pipe, or asleep.
fn workers_killed_at_random_moments_lose_and_repeat_no_result() {
    let mut lost = 0;
    for seed in 0..6 {
        let (folder, mut random) = (Folder::default(), fastrand::Rng::with_seed(seed));
        let pool = Pool::new().workers(random.usize(1..5)).retries(100);
        let mut size = || match random.u32(..150) {
            0 => random.usize(..600_000),
            _ => random.usize(..40),
        };
        let sizes = Vec::from_iter((0..1500).map(|_| (size(), size())));
        let jobs = (0..).zip(&sizes).map(|(n, size)| (n, text(n, size.0)));
        let master = process::id();
        let pool = pool.master_works(seed % 3 == 2);
        let (done, statistics) = outcomes(&pool, jobs, |(n, job): (u64, String)| {
            let mut random = fastrand::Rng::with_seed(seed << 32 | n);
            let is_first_try = || File::create_new(folder.path(&n.to_string())).is_ok();
            if random.u32(..100) == 0 && process::id() != master && is_first_try() {
                thread::spawn(move || {
                    sleep(Duration::from_micros(random.u64(..2000)));
                    raise(Signal::KILL);
                });
            }
            let (there, back) = sizes[n as usize];
            (job == text(n, there), text(!n, back))
        });
        for ((n, outcome), size) in (0..).zip(done).zip(&sizes) {
            let expected = (true, text(!n, size.1));
            assert!(outcome.unwrap() == expected, "seed {seed}, job {n}");
        }
        lost += statistics.workers_lost;
    }
    assert!(lost >= 6, "only {lost} workers died");
}

fn an_error_from_reap_ends_all_workers() {
    let (folder, sown) = (Folder::default(), Cell::new(0));
    let work = |n: u64| {
        File::create(folder.path(&process::id().to_string())).unwrap();
        wait_until("all to begin", || folder.names().len() == 3);
        sleep(if n == 0 { Duration::ZERO } else { FOREVER });
    };
    let (jobs, enough) = (
        (0..).inspect(|_| sown.set(sown.get() + 1)),
        Error::invalid("enough"),
    );
    let outcome = Pool::new()
        .workers(3)
        .run(jobs, work, |_, _| Err(enough.clone()));
    assert_eq!((outcome, sown.get()), (Err(enough), 3));
    assert!(folder.names().iter().all(is_gone));
}

/// Each worker leaves its id in the current folder.
pub fn master() -> ExitCode {
    let work = |_: u8| {
        File::create(process::id().to_string()).unwrap();
        sleep(FOREVER);
    };
    Pool::new().workers(3).run(0..3, work, |_, it| it).unwrap();
    ExitCode::SUCCESS
}

fn no_worker_outlives_a_killed_master_and_its_memory_has_no_name() {
    let (folder, this) = (Folder::default(), std::env::current_exe().unwrap());
    let master = Started::new(folder.command(this.to_str().unwrap()).arg("as-master"));
    wait_until("the workers", || folder.names().len() == 3);
    let maps = fs::read_to_string(format!("/proc/{}/maps", folder.names()[0])).unwrap();
    assert!(maps.contains("memfd:couplet") && !maps.contains("/dev/shm"));
    master.signal(Signal::KILL);
    wait_until("the workers to go", || folder.names().iter().all(is_gone));
}

fn jobs_may_use_threads_that_the_master_had_started_and_pools_of_their_own() {
    let sum = |n: u64| (1..=n).into_par_iter().sum::<u64>();
    assert_eq!(sum(100), 5050);
    let [source, target] = ["r1440x720", "r4x2"].map(|name| Grid::named(name).unwrap());
    let regridder = Regridder::new(&source, &target, &RegridOptions::default()).unwrap();
    let regridder = std::cell::RefCell::new(regridder.with_threads(2));
    let regrid = |value: f64| {
        let (mut field, mut result) = (vec![value; source.len()], [0.0_f64; 8]);
        field[source.len() / 2..].fill(-value);
        regridder.borrow_mut().apply(&field, &mut result).unwrap();
        [result[0], result[7]].map(f64::round)
    };
    assert_eq!(regrid(1.0), [1.0, -1.0]);
    let pool = Pool::new().workers(2);
    let (done, _) = outcomes(&pool, [7.0], |value| {
        (regrid(value), outcomes(&pool, [10, 1000], sum).0)
    });
    assert_eq!(done, [Ok(([7.0, -7.0], vec![Ok(55), Ok(500_500)]))]);

    let threads = rayon::ThreadPoolBuilder::new().num_threads(2).build();
    let outcome = (threads.unwrap()).install(|| pool.run([1], |n| n, |_, _| Ok(())));
    assert!(outcome.unwrap_err().to_string().contains("rayon's threads"));
}
