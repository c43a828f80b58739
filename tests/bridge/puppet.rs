//! The model that these tests launch. Its arguments name its fields, and the experiment file has their
//! options. It prints a checksum of all that it gets.

use std::{fs, os::unix::process::CommandExt, process::Command, thread::sleep, time::Duration};

use couplet::{
    Component, Consume, Consumer, DType, ErrorKind, Grid, Produce, Producer, Result, Setup, Status,
    Tile,
};
use rustix::process::{Signal, getpid, kill_process};

/// Each step of one second goes through the words in order: `send:NAME`, `get:NAME`, or `find:NAME`,
/// which gets a field on the grid that it has. `grid:NAME` and `rows:COUNT` hold for the fields after
/// them, and `mesh:part` or `mesh:whole` makes the grid curvilinear. With `burst:COUNT`, each word is
/// done for so many steps before the next is. With `own-mpi` the model starts and ends MPI itself. With
/// `early:DEED`, the last rank does that before the start. Any other word is something that the last rank does on step 2.
pub fn play(script: &[String]) -> Result<()> {
    let name = std::env::var("PUPPET_NAME").unwrap_or_default();
    let mut task = Component::join(&name)?;
    let (mut grid, mut rows, mut acts) = (Grid::named("r32x16")?, None, Vec::new());
    let mut burst = 1;
    for word in script {
        let tile = |grid: &Grid| match rows {
            Some(rows) => Tile::new(0..grid.x().len(), 0..rows),
            None => Tile::share(grid, task.rank(), task.tasks()),
        };
        let (tile, rank, tasks) = (tile(&grid), task.rank(), task.tasks());
        match word.split_once(':') {
            Some(("grid", name)) => grid = Grid::named(name)?,
            Some(("mesh", given)) => grid = curvilinear(&grid, (given == "part").then_some(&tile))?,
            Some(("early", "drop")) if rank + 1 == tasks => return Ok(()),
            Some(("early", deed)) if rank + 1 == tasks => commit(deed),
            Some(("early", _)) => {}
            Some(("burst", count)) => burst = count.parse().unwrap(),
            Some(("rows", count)) => rows = count.parse().ok(),
            Some(("send", name)) => {
                let options = Produce::new()
                    .every(1)
                    .tile(tile)
                    .nan(couplet::Nan::Missing);
                acts.push(Act::Send(task.produce(name, &grid, options)?));
            }
            Some(("get", name)) => {
                let options = Consume::new().tile(tile);
                acts.push(Act::Get(Some(task.consume(name, &grid, options)?)));
            }
            Some(("find", name)) => match task.discover(name, None)? {
                Some(offer) => {
                    println!("{name} is on {}, from {}", offer.grid, offer.component);
                    let options = Consume::new().tile(Tile::share(&offer.grid, rank, tasks));
                    acts.push(Act::Get(Some(task.consume(name, &offer.grid, options)?)));
                }
                None => println!("there is no {name}"),
            },
            _ => acts.push(Act::Deed(word)),
        }
    }
    task.start()?;
    let is_last = task.rank() + 1 == task.tasks();
    let seed = task.name().bytes().map(u64::from).sum::<u64>() * 100 + task.rank() as u64;
    let mut rng = fastrand::Rng::with_seed(seed);
    let times = Vec::from_iter((0..=task.end_time().unwrap() as i32).map(f64::from));
    for times in times.chunks(burst) {
        let turns = (0..acts.len()).flat_map(|act| times.iter().map(move |&time| (act, time)));
        for (act, time) in turns {
            match &mut acts[act] {
                Act::Send(field) => send(field, time, &mut rng)?,
                Act::Get(open) => {
                    if let Some(field) = open
                        && !get(field, time)?
                    {
                        field.close()?;
                        *open = None;
                    }
                }
                // Long enough for those who wait to post that, and to look for a deadlock.
                Act::Deed("dawdle") if is_last && rng.u8(..60) == 0 => {
                    sleep(Duration::from_millis(500))
                }
                Act::Deed("dawdle" | "own-mpi") => {}
                Act::Deed("compute") if time == 10.0 && is_last => sleep(Duration::from_secs(13)),
                Act::Deed("hang") if time == 10.0 && is_last => sleep(Duration::MAX),
                Act::Deed("compute" | "hang") => {}
                Act::Deed("abandon") if time == 2.0 => {
                    task.abandon("it has no salt");
                    commit("stall");
                    return Ok(());
                }
                Act::Deed("leave") if time == 2.0 => return task.finish().map(drop),
                Act::Deed("vanish") if time == 2.0 && is_last => {
                    task.finish()?;
                    // Like `_exit`, this runs no exit handlers.
                    panic!("{}", Command::new("true").exec());
                }
                Act::Deed(deed) if time == 2.0 && is_last => commit(deed),
                Act::Deed(_) => {}
            }
        }
    }
    task.finish().map(drop)
}

/// Joins one run after another, and then prints those whose shared memory it still holds. The words are its
/// own component, the other one, and the stem of the runs' names.
pub fn cycle(script: &[String]) -> Result<()> {
    let (own, other, grid) = (&script[0], &script[1], Grid::named("r32x16")?);
    for number in 0..8 {
        let run = format!("{}-{number}", script[2]);
        let setup = Setup::new(own).run(run).components([own, other]);
        let mut task = setup.rank(0).tasks(1).join()?;
        let mut out = task.produce(own, &grid, Produce::new().every(1))?;
        let mut input = task.consume(other, &grid, Consume::new())?;
        task.start()?;
        let mut array = vec![f64::from(number); grid.len()];
        out.send(0.0, &array)?;
        array.fill(-1.0);
        input.get(0.0, &mut array)?;
        assert!(array.iter().all(|&value| value == f64::from(number)));
        // So that the leader finishes first, while it is still needed.
        sleep(Duration::from_millis(if own == "a" { 0 } else { 20 }));
        task.finish()?;
    }
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let files = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let files = files.filter_map(|it| Some(fs::read_link(it.path()).ok()?.display().to_string()));
    let held = maps + &String::from_iter(files);
    let is_held = |number: &i32| held.contains(&format!("{}-{number}", script[2]));
    println!(
        "{own} holds the runs {:?}",
        Vec::from_iter((0..8).filter(is_held))
    );
    Ok(())
}

/// A lon-lat grid as a curvilinear one, or a tile of it as a part.
fn curvilinear(grid: &Grid, part: Option<&Tile>) -> Result<Grid> {
    let (nx, ny, whole) = (grid.x().len(), grid.y().len(), Tile::whole(grid));
    let runs = part.unwrap_or(&whole).runs(grid);
    let cells = Vec::from_iter(runs.flat_map(|run| run.global..run.global + run.len));
    let places = cells
        .iter()
        .map(|cell| (grid.x()[cell % nx], grid.y()[cell / nx]));
    let (lon, lat): (Vec<_>, Vec<_>) = places.unzip();
    match part {
        Some(_) => Grid::part((ny, nx), &cells, &lon, &lat, &[], &[]),
        None => Grid::curvilinear(nx, ny, &lon, &lat),
    }
}

enum Act<'a> {
    Send(Producer),
    /// `None` once the stream has ended.
    Get(Option<Consumer>),
    Deed(&'a str),
}

/// Random values with gaps. They repeat with a period that is prime, which makes large fields quick.
fn send(field: &mut Producer, time: f64, rng: &mut fastrand::Rng) -> Result<()> {
    fn array<T: Copy>(len: usize, mut value: impl FnMut() -> T) -> Vec<T> {
        let period = Vec::from_iter((0..1009).map(|_| value()));
        let mut array = period.repeat(len.div_ceil(period.len()));
        array.truncate(len);
        array
    }
    let len = field.shape().iter().product();
    if field.dtype() == DType::I16 {
        return field.send(time, &array(len, || rng.i16(-9..9))).map(drop);
    }
    let values = array(len, || {
        Some(rng.f64())
            .filter(|value| *value > 0.1)
            .unwrap_or(f64::NAN)
    });
    match field.has_fraction() {
        true => field.send_with_fraction(time, &values, &array(len, || rng.f64())),
        false => field.send(time, &values),
    }
    .map(drop)
}

/// Returns whether the stream goes on.
fn get(field: &mut Consumer, time: f64) -> Result<bool> {
    let (name, len) = (field.name().to_owned(), field.shape().iter().product());
    let checksum = |values: &[f64]| xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(values));
    let got = if len > 1 << 20 {
        let view = field.view::<f64>(time);
        view.map(|status| status.map(|view| [checksum(&view), 0]))
    } else {
        let (mut values, mut coverage) = (vec![0.0; len], vec![0.0; len]);
        let status = field.get_with_coverage(time, &mut values, &mut coverage);
        status.map(|status| status.map(|()| [checksum(&values), checksum(&coverage)]))
    };
    match got {
        Ok(Status::NotDue) => {}
        Ok(status) => println!("{name} at {time}: {status:x?}"),
        Err(error) if error.kind() == ErrorKind::Ended => {
            println!("{name} at {time}: ended");
            return Ok(false);
        }
        Err(error) => return Err(error),
    }
    Ok(true)
}

fn commit(deed: &str) {
    match deed {
        "crash" => kill_process(getpid(), Signal::KILL).unwrap(),
        "stall" => {
            fs::write("stalling", std::process::id().to_string()).unwrap();
            fs::rename("stalling", "stalled").unwrap();
            crate::runs::wait_until("the word to go on", || fs::exists("go").unwrap());
        }
        "exit" => {
            eprintln!("the salt has run out");
            std::process::exit(3);
        }
        "finalize" => call_mpi("MPI_Finalize"),
        _ => panic!("unknown deed {deed}"),
    }
}

/// Calls `MPI_Init`, which grants no thread level, or `MPI_Finalize`, as a model that links MPI would.
#[expect(unsafe_code, reason = "this program links no MPI")]
pub fn call_mpi(name: &str) {
    let shim = std::env::var_os("COUPLET_MPI_LIBRARY");
    // Under `couplet run` the model does without.
    let Some(shim) = shim else { return };
    couplet::interop::mpi::Library::load().unwrap();
    // SAFETY: `MPI_Init` takes two pointers, which may be null, and `MPI_Finalize` reads no argument.
    // The library stays loaded.
    unsafe {
        let library = libloading::Library::new(shim).unwrap();
        let function = library.get::<extern "C" fn(usize, usize) -> i32>(name.as_bytes());
        assert_eq!(function.unwrap()(0, 0), 0);
    }
}
