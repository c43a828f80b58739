//! The model that these tests launch. Its arguments say what it does.

use std::{fs, process::Command, thread::sleep, time::Duration};

use couplet::{Component, Consume, Grid, Produce, Result, Tile};
use rustix::process::{Signal, getpid, kill_process};

/// Each step makes every `get:NAME` and then every `send:NAME`. Any other word is something that
/// the last rank does on step 2.
pub fn play(component: &str, script: &[String]) -> Result<()> {
    let mut task = Component::join(component)?;
    let (mut sends, mut gets, mut deeds) = (Vec::new(), Vec::new(), Vec::new());
    for word in script {
        let grid = Grid::named(if word.starts_with("send") {
            "r36x18"
        } else {
            "n4"
        })?;
        let tile = Tile::share(&grid, task.rank(), task.tasks());
        let array = vec![1.0; tile.array_len(&grid)];
        match word.split_once(':') {
            Some(("send", name)) => sends.push((
                task.produce(name, &grid, Produce::new().every(1).tile(tile))?,
                array,
            )),
            Some(("get", name)) => {
                gets.push((task.consume(name, &grid, Consume::new().tile(tile))?, array))
            }
            _ => deeds.push(word.as_str()),
        }
    }
    let who = format!("{}.{}", task.name(), task.rank());
    fs::write(format!("{who}.pid"), std::process::id().to_string()).unwrap();
    task.start()?;
    for time in (task.start_time() as i32..task.end_time().unwrap() as i32).map(f64::from) {
        for (field, array) in &mut gets {
            let status = field.get(time, array)?;
            println!("{who} at {time}: {status:?} {:.3}", array[0]);
        }
        for (field, array) in &mut sends {
            field.send(time, array)?;
        }
        if time == 2.0 && task.rank() + 1 == task.tasks() {
            deeds.iter().for_each(|deed| act(deed));
        }
    }
    task.finish().map(drop)
}

fn act(deed: &str) {
    eprintln!("about to {deed}");
    match deed {
        "stop" => couplet::launch::stop(&std::env::var("COUPLET_RUN").unwrap()).unwrap(),
        "crash" => kill_process(getpid(), Signal::KILL).unwrap(),
        "quit" => std::process::exit(0),
        "fail" => std::process::exit(3),
        "spawn" => {
            #[expect(clippy::zombie_processes, reason = "it is meant to be left behind")]
            let child = Command::new("sleep").arg("600").spawn().unwrap();
            fs::write("child.pid", child.id().to_string()).unwrap();
        }
        "resist" => drop(signal_hook::flag::register(
            Signal::TERM.as_raw(),
            Default::default(),
        )),
        "status" => print!("{}", fs::read_to_string("/proc/self/status").unwrap()),
        "stall" => {
            fs::write("stalled", "").unwrap();
            sleep(Duration::from_secs(600));
        }
        "dawdle" => {
            fs::write("stalled", "").unwrap();
            crate::trial::wait_until("the word", || fs::exists("go").unwrap());
        }
        _ => panic!("unknown deed {deed}"),
    }
}
