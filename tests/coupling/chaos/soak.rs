//! Runs that are killed amid checkpoints and archive writes, and restarted. `make soak` does many.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use couplet::{Consume, ErrorKind, Produce, Result, Setup, Tile, experiment::Experiment};
use rustix::process::getpid;

use crate::harness::{Process, Run, fill, plane};

const END: u32 = 12;
const CHECKPOINT_EVERY: usize = 3;
const CELLS: [usize; 2] = [8, 4];

/// What the model sends. Its state, which it must save, is the sum of the steps so far.
fn value(state: u32, cell: usize) -> f64 {
    f64::from(state) * 100.0 + cell as f64
}

fn state_at(step: u32) -> u32 {
    (0..=step).sum()
}

/// Two tasks of a model, and an archive with two time axes and a window that spans checkpoints.
fn write_experiment(run: &Run, writers: usize, restart: Option<&Path>) -> PathBuf {
    let restart = restart.map(|path| format!("restart = {path:?}"));
    let text = format!(
        "[run]\nname = {:?}\nduration = {END}\ncheckpoint_every = {CHECKPOINT_EVERY}\n{}\n\
         [component.model]\ncommand = ['model']\ntasks = 2\n\
         [component.out]\nkind = 'archive'\nfile = 'out.nc'\ntasks = {writers}\n\
         consume.x = {{}}\nconsume.y = {{ every = 4, time = 'sum' }}\n",
        run.name,
        restart.unwrap_or_default(),
    );
    let path = run.dir().join("experiment.toml");
    fs::write(&path, text).unwrap();
    path
}

/// One task of the model. It calls `at` before each step, and with `END + 1` when it has finished.
fn model(experiment: &Path, rank: usize, mut at: impl FnMut(u32)) -> Result<()> {
    let mut task = Setup::new("model")
        .experiment(experiment)
        .rank(rank)
        .join()?;
    let grid = plane(CELLS[0], CELLS[1]);
    let tile = Tile::share(&grid, rank, 2);
    let options = Produce::new().every(1).tile(tile.clone());
    let mut x = task.produce("x", &grid, options.clone())?;
    let mut y = task.produce("y", &grid, options)?;
    let mut earlier = task.consume("x", &grid, Consume::new().lag(2))?;
    task.start()?;
    let file = |dir: &Path| dir.join(format!("state/{rank}"));
    let load = |dir| fs::read_to_string(file(dir)).unwrap().parse().unwrap();
    let mut state: u32 = task.restart_dir().map_or(0, load);
    for step in task.start_time() as u32..=END {
        at(step);
        if let Some(dir) = task.checkpoint_due(step.into())? {
            fs::create_dir_all(dir.join("state")).unwrap();
            fs::write(file(&dir), state.to_string()).unwrap();
        }
        if step == END {
            break;
        }
        state += step;
        let values = fill(&grid, &tile, |cell| value(state, cell));
        x.send(step.into(), &values)?;
        y.send(step.into(), &values)?;
        if let Some(got) = earlier.view::<f64>(step.into())?.done() {
            let sent = (0..grid.len()).map(|cell| value(state_at(step - 2), cell));
            assert!(sent.eq(got.iter().copied()), "wrong at step {step}");
        }
    }
    task.finish()?;
    at(END + 1);
    Ok(())
}

#[expect(unsafe_code, reason = "it sets the process up as a launcher would")]
fn archive(file: &Path, rank: usize) -> Result<()> {
    // SAFETY: a forked child has one thread. The standard library's lock may have been held at the fork.
    unsafe { libc::setenv(c"COUPLET_RANK".as_ptr(), [c"0", c"1"][rank].as_ptr(), 1) };
    // Its notice of the records that it kept would come thousands of times.
    // SAFETY: nothing in this process owns the descriptor.
    unsafe { libc::close(2) };
    couplet::components::run(file, &Experiment::read(file)?, "out", || false)
}

/// What the model's rank 0 does, a while after it has come to a step.
struct Kill {
    step: u32,
    delay: Duration,
    /// A bit for each task: the model's rank 0, its rank 1, then the archive's.
    victims: u32,
}

/// Runs until all tasks have ended. Only victims may die, and the others may fail only for that reason.
fn leg(run: &Run, writers: usize, restart: Option<&Path>, kill: Option<Kill>) {
    let file = write_experiment(run, writers, restart);
    let victims = kill.as_ref().map_or(0, |kill| kill.victims);
    let mut others: Vec<Process<()>> = vec![run.process(|| model(&file, 1, drop))];
    others.extend((0..writers).map(|rank| run.process(|| archive(&file, rank))));
    let first = run.process(|| {
        let tasks = others
            .iter()
            .map(|task| task.pid)
            .zip(1..)
            .chain([(getpid(), 0)]);
        let doomed = tasks.filter(|(_, bit)| victims >> bit & 1 == 1);
        let (doomed, mut killer) = (Vec::from_iter(doomed.map(|(pid, _)| pid)), None);
        let outcome = model(&file, 0, |step| {
            if let Some(kill) = kill.as_ref().filter(|kill| kill.step == step) {
                killer = Some(run.kill_after(kill.delay, &doomed));
            }
        });
        killer.map(Process::value);
        outcome
    });
    // The killer is waited for first, so that its victims' ids stay theirs.
    for (bit, task) in [first].into_iter().chain(others).enumerate() {
        match task.outcome() {
            None => assert!(victims >> bit & 1 == 1, "task {bit} died too"),
            Some(Err(error)) => assert!(
                victims != 0 && error.kind() == ErrorKind::TaskFailed,
                "{error}"
            ),
            Some(Ok(())) => {}
        }
    }
}

/// The folders of checkpoints, whole or not, with their times.
fn checkpoints(run: &Run) -> Vec<(u32, PathBuf)> {
    let entries = fs::read_dir(run.dir().join("checkpoints"));
    let with_time = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().unwrap();
        let time = name[run.name.len() + 1..].split('.').next().unwrap();
        (time.parse().unwrap(), entry.path())
    };
    entries
        .into_iter()
        .flatten()
        .flatten()
        .map(with_time)
        .collect()
}

/// What the kills hit.
#[derive(Debug, Default)]
struct Tally {
    kills: AtomicUsize,
    checkpoint_unfinished: AtomicUsize,
    archive_unfinished: AtomicUsize,
    restarts: AtomicUsize,
}

/// Kills a run once or twice, restarting it each time from its newest checkpoint, and lets it finish.
fn round(seed: u64, unbroken: &[u8], tally: &Tally) {
    let (mut rng, run) = (fastrand::Rng::with_seed(seed), Run::new(&[]));
    let count = |counter: &AtomicUsize, seen: bool| counter.fetch_add(seen.into(), Relaxed);
    let mut newest: Option<(u32, PathBuf)> = None;
    for kills_left in (0..=1 + u32::from(rng.u8(..4) == 0)).rev() {
        let (start, restart) = newest.take().unzip();
        let writers = rng.usize(1..=2);
        let kill = (kills_left > 0).then(|| Kill {
            step: rng.u32(start.unwrap_or(0)..=END + 1),
            // From microseconds to milliseconds, to suit any build and any load.
            delay: Duration::from_micros(rng.u64(..32) << rng.u32(..8)),
            victims: [1, 2, 4, 4, 2 << writers, u32::MAX][rng.usize(..6)],
        });
        count(&tally.restarts, restart.is_some());
        leg(&run, writers, restart.as_deref(), kill);
        let folders = checkpoints(&run);
        if kills_left > 0 {
            let unfinished = folders.iter().any(|(_, path)| path.extension().is_some());
            count(&tally.kills, true);
            count(&tally.checkpoint_unfinished, unfinished);
            count(
                &tally.archive_unfinished,
                run.dir().join("out.nc.partial").exists(),
            );
        }
        let whole = folders
            .into_iter()
            .filter(|(_, path)| path.join("manifest.json").exists());
        newest = whole.max();
    }
    assert!(
        fs::read(run.dir().join("out.nc")).unwrap() == unbroken,
        "the archive differs"
    );
    assert_eq!(newest.map(|(time, _)| time), Some(END));
    for stray in ["out.nc.partial", "out.nc.partial.new", "out.nc.kept-1"] {
        assert!(!run.dir().join(stray).exists(), "{stray} is left");
    }
    assert!(run.leftovers().is_empty());
}

/// The archive of a run that nothing disturbs, which has each record that the model sent.
fn unbroken() -> Vec<u8> {
    let run = Run::new(&[]);
    leg(&run, 1, None, None);
    let bytes = fs::read(run.dir().join("out.nc")).unwrap();
    let has_record = |steps: std::ops::Range<u32>| {
        let sum = |cell| {
            steps
                .clone()
                .map(|step| value(state_at(step), cell))
                .sum::<f64>()
        };
        let record =
            Vec::from_iter((0..CELLS[0] * CELLS[1]).flat_map(|cell| sum(cell).to_be_bytes()));
        bytes.windows(record.len()).any(|stored| stored == record)
    };
    assert!((0..END).all(|step| has_record(step..step + 1)));
    assert!([0..4, 4..8, 8..12].into_iter().all(has_record));
    bytes
}

#[test]
fn runs_that_are_killed_at_any_moment_restart_to_the_bytes_of_an_unbroken_one() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (rounds, at_once) = (setting("SOAK_ROUNDS", 48), setting("SOAK_AT_ONCE", 8));
    let (unbroken, next, tally) = (unbroken(), AtomicUsize::new(0), Tally::default());
    let failures = std::sync::Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| {
                let seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                for seed in seeds.take_while(|seed| *seed < rounds) {
                    let outcome =
                        std::panic::catch_unwind(|| round(seed as u64, &unbroken, &tally));
                    failures.lock().unwrap().extend(outcome.err().map(|_| seed));
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    println!("{rounds} rounds, {} failed; {tally:?}", failures.len());
    assert!(failures.is_empty(), "the seeds {failures:?} failed");
    for hits in [
        tally.checkpoint_unfinished,
        tally.archive_unfinished,
        tally.restarts,
    ] {
        assert!(
            hits.into_inner() * 10 >= rounds,
            "too few kills show anything"
        );
    }
}
