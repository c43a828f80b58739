//! What is particular to a run that spans hosts.

use std::{process::Command, time::Duration};

use couplet::{
    Component, Consume, ErrorKind, Fill, Filter, Grid, Method, Nan, Produce, RegridOptions,
    Regridder, Result, Setup, Tile,
    interop::{self, mpi::Network},
    observe::{Observer, Stage},
};

use crate::harness::{Run, bits, fill, job, plane, values};

/// Each of the other tests runs once more, on hosts that the seed deals out.
#[test]
fn the_other_tests_pass_on_several_hosts() {
    const SEED: u64 = 1;
    let tests = || Command::new(std::env::current_exe().unwrap());
    let listed = tests().args(["--list", "--format=terse"]).output().unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    let mut names = Vec::from_iter(listed.lines().filter_map(|it| it.strip_suffix(": test")));
    let left_out = ["hosts::", "chaos::", "memory::", "schedules::"];
    names.retain(|name| !left_out.iter().any(|module| name.starts_with(module)));
    assert!(names.len() > 50);
    fastrand::Rng::with_seed(SEED).shuffle(&mut names);
    let shares = names.chunks(names.len().div_ceil(3));
    for (share, hosts) in shares.zip(["each", "cyclic:2", "block:2"]) {
        let mut command = tests();
        let command = command.arg("--exact").args(share);
        let output = command.env("COUPLET_HOSTS", hosts).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "on {hosts}: {report}");
    }
}

/// The messages and the bytes that this process has sent.
fn traffic() -> [u64; 2] {
    let traffic = job::network().unwrap().traffic();
    [traffic.messages, traffic.bytes]
}

#[test]
fn only_the_cells_that_are_read_cross_and_only_after_the_time_filter() {
    let grid = plane(400, 300).with_levels(&[1.0, 2.0, 3.0]).unwrap();
    let coarse = plane(200, 50).with_levels(&[1.0, 2.0, 3.0]).unwrap();
    let scattered = Vec::from_iter((0..20_000).map(|index| index * 5));
    let window = Tile::new(100..300, 20..120).levels([2]);
    let mean = Consume::new().every(4).time(Filter::Mean);
    let is_sea = |cell: usize| cell % 400 >= 100 + 100 * (cell / 120_000);
    let coasts = grid
        .clone()
        .with_mask(&Vec::from_iter((0..grid.len()).map(is_sea)))
        .unwrap();
    let whole = Tile::whole(&grid);
    // Each with the samples that cross, and the cells of one.
    let cases = [
        (&grid, &grid, &whole, Consume::new(), 9, 360_000),
        (&grid, &grid, &window, Consume::new(), 9, 20_000),
        (
            &grid,
            &grid,
            &Tile::indices(&scattered),
            Consume::new(),
            9,
            60_000,
        ),
        (&grid, &grid, &whole, Consume::new().every(4), 3, 360_000),
        (&grid, &grid, &window, mean, 2, 20_000),
        (
            &grid,
            &coarse,
            &Tile::whole(&coarse),
            Consume::new().method(Method::Conservative),
            9,
            30_000,
        ),
        (&coasts, &grid, &whole, Consume::new(), 9, 180_000),
        (
            &coasts,
            &coarse,
            &Tile::whole(&coarse),
            Consume::new().method(Method::Conservative),
            9,
            5_000,
        ),
    ];
    for (source, target, tile, options, samples, cells) in cases {
        let run = Run::new(&["a", "b"]).on_hosts("each", None);
        let sender = run.task("a", |task| {
            let mut field = task.produce("x", source, Produce::new().every(1))?;
            task.start()?;
            let ([_, before], array) = (traffic(), fill(source, &whole, |cell| cell as f64));
            (0..=8).try_for_each(|time| field.send(time.into(), &array).map(drop))?;
            Ok(traffic()[1] - before)
        });
        let getter = run.task("b", |task| {
            let mut field = task.consume("x", target, options.clone().tile(tile.clone()))?;
            task.start()?;
            let mut array = vec![0.0; field.shape().iter().product()];
            (0..=8).try_for_each(|time| field.get(time.into(), &mut array).map(drop))?;
            Ok(array)
        });
        // Each cell of the smaller plane is the one at the same place of the larger.
        let [_, rows, columns] = target.shape();
        let expected = fill(target, tile, |cell| {
            let (level, row) = (cell / (rows * columns), cell / columns % rows);
            let cell = (level * 300 + row) * 400 + cell % columns;
            if source.mask().is_none() || is_sea(cell) {
                cell as f64
            } else {
                f64::NAN
            }
        });
        let is_same = |(a, b): (&f64, &f64)| a == b || a.is_nan() && b.is_nan();
        let got = getter.value();
        assert!(
            got.len() == expected.len() && got.iter().zip(&expected).all(is_same),
            "{cells} cells"
        );
        let (sent, needed) = (sender.value(), samples * cells * 8);
        assert!(
            (needed..=needed + needed / 500).contains(&sent),
            "{sent} bytes for {needed}"
        );
    }
}

/// The bytes that this process has touched in its mirror.
fn mirrored_bytes() -> usize {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let mut is_mirror = false;
    let kibibytes = maps.lines().filter_map(|line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Pss:", size, _] => return is_mirror.then(|| size.parse::<usize>().unwrap()),
            [first, ..] if !first.ends_with(':') => is_mirror = line.contains("/memfd:couplet"),
            _ => (),
        }
        None
    });
    1024 * kibibytes.sum::<usize>()
}

/// A narrow strip has a few cells in every page of a slot.
#[test]
fn scattered_needs_take_little_memory_and_give_the_bits_of_one_host() {
    const NAMES: [&str; 5] = ["u", "v", "ice", "plain", "ahead"];
    const STEPS: usize = 12;
    let [source, target] = ["r720x90", "r360x60"].map(|name| Grid::named(name).unwrap());
    let exchange = |run: Run| {
        let senders = run.tasks("a", 2, |task| {
            let tile = Tile::share(&source, task.rank(), 2);
            let declare = |name| {
                let options = Produce::new().every(1).tile(tile.clone());
                let options = options.fraction(name == "ice").elastic(name == "ahead");
                task.produce(name, &source, options)
            };
            let mut fields = Result::<Vec<_>>::from_iter(NAMES.map(declare))?;
            task.start()?;
            let sample = |number: usize, time: usize| {
                fill(&source, &tile, |cell| {
                    ((cell + 7 * number + 31 * time) as f64).sin().abs()
                })
            };
            for time in 0..=STEPS {
                fields[4].send(time as f64, &sample(4, time))?;
            }
            for (time, number) in (0..=STEPS).flat_map(|time| (0..4).map(move |it| (time, it))) {
                let (field, values) = (&mut fields[number], sample(number, time));
                match field.has_fraction() {
                    true => field.send_with_fraction(time as f64, &values, &sample(9, time)),
                    false => field.send(time as f64, &values),
                }?;
            }
            Ok(())
        });
        let getter = run.task("b", |task| {
            let strip = || Consume::new().tile(Tile::new(100..104, 0..60));
            let mut between = strip().time(Filter::Linear).lag(0.5);
            between.set("vector", r#"["u", "v"]"#)?;
            let mut fields = [
                task.consume("u", &target, between.clone())?,
                task.consume("v", &target, between)?,
                task.consume("ice", &target, strip())?,
                task.consume("plain", &target, strip().method(Method::Bicubic))?,
                // The same rings, with other needs.
                task.consume(
                    "plain",
                    &source,
                    Consume::new().tile(Tile::new(7..9, 0..90)),
                )?,
                task.consume(
                    "plain",
                    &source,
                    Consume::new().tile(Tile::new(30..50, 3..4)),
                )?,
                task.consume("ahead", &target, strip())?,
            ];
            task.start()?;
            let mut got = Vec::new();
            for time in 0..STEPS {
                for field in &mut fields {
                    got.extend(
                        field
                            .view::<f64>(time as f64)?
                            .done()
                            .map(|view| bits(&view)),
                    );
                }
            }
            Ok((got, mirrored_bytes()))
        });
        let outcome = getter.value();
        values(senders);
        outcome
    };
    let (near, _) = exchange(Run::new(&["a", "b"]).on_one_host());
    assert!(near.len() >= 7 * (STEPS - 1));
    for delays in [None, Some(1)] {
        let (far, bytes) = exchange(Run::new(&["a", "b"]).on_hosts("each", delays));
        assert!(near == far);
        // In the producers' shape, a single sample of each field would take more.
        assert!(
            (1..NAMES.len() * source.len() * 8 / 4).contains(&bytes),
            "{bytes} bytes"
        );
    }
}

#[test]
fn in_an_exchange_of_small_fields_cursors_travel_with_the_samples() {
    let (run, grid) = (Run::new(&["a", "b"]).on_hosts("each", None), plane(8, 1));
    let body = |task: &mut Component| {
        let (own, other) = if task.name() == "a" {
            ("x", "y")
        } else {
            ("y", "x")
        };
        let mut out = task.produce(own, &grid, Produce::new().every(1))?;
        let mut input = task.consume(other, &grid, Consume::new().timeout(200))?;
        task.start()?;
        let ([before, _], mut array) = (traffic(), [0.0; 8]);
        for time in (0..100).map(f64::from) {
            out.send(time, &array)?;
            input.get(time, &mut array)?;
        }
        Ok(traffic()[0] - before)
    };
    assert_eq!(
        values(vec![run.task("a", body), run.task("b", body)]),
        [100; 2]
    );
}

/// Over the network that is as awkward as MPI may be. The mesh is too long to leave at once.
#[test]
fn late_and_long_messages_give_the_bits_of_the_plain_regridder() {
    let (source, target) = (
        Grid::named("r200x100").unwrap(),
        Grid::named("n24").unwrap(),
    );
    let (lon, lat): (Vec<_>, Vec<_>) = (0..source.len())
        .map(|cell| (source.x()[cell % 200], source.y()[cell / 200]))
        .unzip();
    let source = Grid::points(&lon, &lat).unwrap();
    let value = |time: usize, cell: usize| ((time * 31 + cell) as f64 * 0.37).sin();
    let mut options = RegridOptions::default();
    options.method = Method::Nearest;
    let mut regridder = Regridder::new(&source, &target, &options).unwrap();
    let expected = Vec::from_iter((0..12).map(|time| {
        let mut out = vec![0.0; target.len()];
        let whole = fill(&source, &Tile::whole(&source), |cell| value(time, cell));
        regridder.apply(&whole, &mut out).unwrap();
        out
    }));
    let body = |task: &mut Component| -> Result<()> {
        if task.name() == "a" {
            let tile = Tile::share(&source, task.rank(), 2);
            let options = Produce::new().every(1).tile(tile.clone());
            let mut field = task.produce("x", &source, options)?;
            task.start()?;
            let array = |time| fill(&source, &tile, |cell| value(time, cell));
            return (0..12).try_for_each(|time| field.send(time as f64, &array(time)).map(drop));
        }
        let tile = Tile::share(&target, task.rank(), 2);
        let options = Consume::new().method(Method::Nearest).tile(tile.clone());
        let mut field = task.consume("x", &target, options)?;
        task.start()?;
        let mut array = vec![0.0; tile.array_len(&target)];
        for (time, whole) in expected.iter().enumerate() {
            field.get(time as f64, &mut array)?;
            assert!(bits(&array) == bits(&fill(&target, &tile, |cell| whole[cell])));
        }
        Ok(())
    };
    for (seed, hosts) in (1..).zip([[0, 1, 2, 3], [0, 1, 1, 0], [0, 0, 1, 1], [0, 1, 1, 1]]) {
        let name = format!("simulated-{}-{seed}", std::process::id());
        std::thread::scope(|scope| {
            for (network, host) in Network::simulated(4, seed).into_iter().zip(hosts) {
                let (name, body, rank) = (&name, &body, network.rank());
                scope.spawn(move || {
                    let setup = Setup::new(["a", "b"][rank / 2]).run(name);
                    let setup = setup.components(["a", "b"]).rank(rank % 2).tasks(2);
                    let given = network.clone();
                    let setup = interop::use_network_on(setup, host, |_| Ok(given));
                    let mut task = setup.join().unwrap();
                    body(&mut task).and_then(|()| task.finish()).unwrap();
                    network.end();
                });
            }
        });
    }
}

#[test]
fn no_task_waits_in_finish_for_one_that_waits_for_it_outside() {
    let grid = plane(2, 1);
    for order in [["a", "b"], ["b", "a"]] {
        let run = Run::new(&["a", "b"]).on_hosts("each", None);
        let task = |name: &str| {
            let mut task = run.setup(name).join()?;
            if name == "a" {
                let mut field = task.produce("x", &grid, Produce::new().every(1))?;
                task.start()?;
                field.send(0.0, &[1.0, 2.0])?;
                task.finish()?;
                run.announce("finished");
                return Ok([1.0, 2.0]);
            }
            let (mut field, mut array) = (task.consume("x", &grid, Consume::new())?, [0.0; 2]);
            task.start()?;
            run.wait_for("finished");
            field.get(0.0, &mut array)?;
            task.finish().map(|_| array)
        };
        let tasks = Vec::from(order.map(|name| run.process(|| task(name))));
        assert_eq!(values(tasks), [[1.0, 2.0]; 2]);
    }
}

/// Two tasks send the time, and two get its mean over three steps. `each_step` comes before their calls.
fn means(run: &Run, each_step: impl Fn(&Component, f64)) -> Vec<Result<Vec<f64>>> {
    let grid = plane(4, 2);
    let body = |task: &mut Component| {
        let (tile, mut got) = (Tile::share(&grid, task.rank(), 2), Vec::new());
        let options = Consume::new().every(3).time(Filter::Mean).budget(true);
        let mut input = (task.name() == "b")
            .then(|| task.consume("x", &grid, options.tile(tile.clone())))
            .transpose()?;
        let options = Produce::new().every(1).tile(tile);
        let mut out = (task.name() == "a")
            .then(|| task.produce("x", &grid, options))
            .transpose()?;
        task.start()?;
        for time in (task.start_time() as i32..300).map(f64::from) {
            each_step(task, time);
            let mut array = [time; 4];
            out.as_mut().map(|out| out.send(time, &array)).transpose()?;
            if let Some(input) = &mut input
                && input.get(time, &mut array)?.is_done()
            {
                got.push(array[3] - time);
            }
        }
        Ok(got)
    };
    let tasks = ["a", "b"].map(|name| run.tasks(name, 2, body));
    Vec::from_iter(tasks.into_iter().flatten().map(|it| it.outcome().unwrap()))
}

fn with_checkpoints(run: Run) -> Run {
    let dir = run.dir().join("saved");
    let run = run.set("duration", 300).set("checkpoint_every", 100);
    run.set("stateless", true)
        .set("checkpoint_dir", dir.display())
}

#[test]
fn any_host_can_ask_for_a_stop_and_the_run_goes_on_with_other_hosts_or_one() {
    for next in [Some("cyclic:2"), None] {
        let run = with_checkpoints(Run::new(&["a", "b"]).on_hosts("each", Some(7)));
        let stopped = means(&run, |task, time| {
            if (task.name(), task.rank(), time) == ("b", 1, 50.0) {
                couplet::launch::stop(&format!("{}+3", run.name)).unwrap();
            }
            // So that nobody comes to the next checkpoint before this one is whole.
            if time > 150.0 {
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        for outcome in stopped {
            let parts = ["stopped on request, after its checkpoint at t = 100 s"];
            crate::harness::assert_error(&outcome.unwrap_err(), ErrorKind::Stopped, &parts);
        }
        let checkpoint = run.dir().join(format!("saved/{}-100", run.name));
        let run = match next {
            Some(hosts) => run.on_hosts(hosts, None),
            None => run.on_one_host(),
        };
        let rest = means(&run.set("restart", checkpoint.display()), |_, _| ());
        // The first window, of the times 100 to 102, is whole.
        assert_eq!(rest[2..], [Ok(vec![-1.0; 66]), Ok(vec![-1.0; 66])]);
    }
}

#[test]
fn the_first_host_learns_the_budgets_and_every_tasks_time() {
    let run = Run::new(&["a", "b"]).on_hosts("cyclic:2", None);
    let grid = plane(2, 2);
    let task = |name: &str, rank| {
        let mut task = run.setup_of(name, rank, 2).join()?;
        let tile = Tile::share(&grid, rank, 2);
        if name == "a" {
            let mut field = task.produce("x", &grid, Produce::new().every(5).tile(tile))?;
            task.start()?;
            (0..2).try_for_each(|step| field.send(f64::from(5 * step), &[1.0; 2]).map(drop))?;
        } else {
            let mut field = task.consume("x", &grid, Consume::new().budget(true).tile(tile))?;
            task.start()?;
            (0..2).try_for_each(|step| field.get(f64::from(5 * step), &mut [0.0; 2]).map(drop))?;
        }
        let observer =
            ((name, rank) == ("a", 0)).then(|| Observer::open(&format!("{}+0", run.name)));
        let budgets = task.finish()?;
        let Some(observer) = observer.transpose()? else {
            return Ok(budgets.len());
        };
        assert_eq!(
            (budgets[0].received, &budgets),
            (40.0, &observer.budgets()?)
        );
        for component in observer.snapshot()?.components {
            let far = &component.tasks[1];
            assert_eq!((far.stage, far.time), (Stage::Elsewhere, Some(5.0)));
            assert!(far.usage.busy() > 0.0);
        }
        Ok(budgets.len())
    };
    let seats = [("a", 0), ("a", 1), ("b", 0), ("b", 1)];
    let tasks = Vec::from(seats.map(|(name, rank)| run.process(|| task(name, rank))));
    assert_eq!(values(tasks), [1, 0, 0, 0]);
}

#[test]
fn a_job_that_has_not_each_task_once_is_refused_on_every_host() {
    let cases = [
        (
            [("a", 0, 1), ("a", 0, 1), ("b", 0, 1)],
            "the hosts 0 and 1 both joined as a[0]",
        ),
        (
            [("a", 0, 2), ("a", 1, 3), ("b", 0, 1)],
            "disagree on their number: 2 or 3",
        ),
        (
            [("a", 0, 2), ("b", 0, 2), ("b", 1, 2)],
            "the job lacks a[1]",
        ),
    ];
    for (case, (seats, fault)) in cases.into_iter().enumerate() {
        let name = format!("lacking-{}-{case}", std::process::id());
        std::thread::scope(|scope| {
            for (network, (component, rank, tasks)) in
                Network::simulated(3, 1).into_iter().zip(seats)
            {
                let name = &name;
                scope.spawn(move || {
                    let setup = Setup::new(component).run(name).components(["a", "b"]);
                    let (setup, host) = (setup.rank(rank).tasks(tasks), network.rank());
                    let setup = interop::use_network_on(setup, host, |_| Ok(network));
                    let error = setup.join().unwrap().start().unwrap_err();
                    crate::harness::assert_error(&error, ErrorKind::Registration, &[fault]);
                });
            }
        });
    }
}

/// The first task of the producer's host leaves `discover` before the other host has asked for the grid.
#[test]
fn a_model_may_meet_outside_between_discover_and_start() {
    let (run, grid) = (
        Run::new(&["a", "b"]).on_hosts("cyclic:2", None),
        plane(2, 1),
    );
    let consumers = run.tasks("b", 2, |task| {
        let offer = task.discover("x", None)?.unwrap();
        run.announce(&task.rank().to_string());
        run.wait_for(&(1 - task.rank()).to_string());
        task.start().map(|()| offer.grid.len())
    });
    let producer = run.task("a", |task| {
        task.produce("x", &grid, Produce::new().every(1))?;
        task.start()
    });
    assert_eq!(values(consumers), [2, 2]);
    producer.value();
}

#[test]
fn the_leader_does_not_wait_for_ever_for_the_budgets() {
    let (run, grid) = (Run::new(&["a", "b"]).on_hosts("each", None), plane(1, 1));
    let leader = run.process(|| {
        let mut task = run.setup("a").join()?;
        task.produce("x", &grid, Produce::new().every(1))?;
        task.start()?;
        task.finish().inspect(|_| run.announce("finished"))
    });
    let other = run.task("b", |task| {
        task.consume("x", &grid, Consume::new().budget(true))?;
        task.start().map(|()| run.wait_for("finished"))
    });
    assert_eq!((leader.value(), other.value()), (Vec::new(), ()));
}

#[test]
fn a_host_shows_the_tiles_that_it_makes_for_another() {
    let (run, grid) = (Run::new(&["a", "b"]).on_hosts("each", None), plane(1, 2));
    let producers = run.tasks("a", 2, |task| {
        let tile = Tile::share(&grid, task.rank(), 2);
        let mut field = task.produce("x", &grid, Produce::new().every(1).tile(tile))?;
        task.start()?;
        field.send(0.0, &[7.0])?;
        let observer = Observer::open(&format!("{}+{}", run.name, task.rank()))?;
        Ok(bits(
            &observer.peek("x", None, Duration::from_secs(60))?.values,
        ))
    });
    let consumer = run.task("b", |task| {
        task.consume("x", &grid, Consume::new())?;
        task.start()
    });
    assert_eq!(
        values(producers),
        [[7.0, f64::NAN], [f64::NAN, 7.0]].map(|it| bits(&it))
    );
    consumer.value();
}

#[test]
fn fill_needs_whole_levels_only_if_the_data_can_have_gaps() {
    let is_land = |cell: usize| cell % 120 < 30;
    let source = plane(120, 40).with_mask(&Vec::from_iter((0..4800).map(|cell| !is_land(cell))));
    let (source, target, tile) = (source.unwrap(), plane(120, 40), Tile::new(0..10, 0..10));
    let values = Vec::from_iter((0..4800).map(f64::from));
    for (fill_by, time, nan) in [
        (Fill::Nearest, Filter::Instant, Nan::Error),
        (Fill::Creep, Filter::Mean, Nan::Error),
        (Fill::Nearest, Filter::Instant, Nan::Missing),
    ] {
        let exchange = |run: Run| {
            let sender = run.task("a", |task| {
                let mut field = task.produce("x", &source, Produce::new().every(1).nan(nan))?;
                task.start()?;
                let sent = || job::network().map_or(0, |network| network.traffic().bytes);
                let before = sent();
                field.send(0.0, &values).map(|_| sent() - before)
            });
            let getter = run.task("b", |task| {
                let options = Consume::new().tile(tile.clone()).fill(fill_by).time(time);
                let (mut field, mut array) = (task.consume("x", &target, options)?, [0.0; 100]);
                task.start()?;
                assert!(field.get(0.0, &mut array)?.is_done());
                assert!(array.iter().all(|&value| value >= 30.0));
                Ok(bits(&array))
            });
            (getter.value(), sender.value())
        };
        let (near, _) = exchange(Run::new(&["a", "b"]).on_one_host());
        let (far, bytes) = exchange(Run::new(&["a", "b"]).on_hosts("each", None));
        assert_eq!(near, far);
        match nan {
            Nan::Error => assert!(bytes < 4800 * 8 / 10, "{bytes} bytes with {fill_by}"),
            _ => assert!(bytes > 3600 * 8, "{bytes} bytes"),
        }
    }
}

#[test]
fn a_gap_that_infinities_make_in_a_mean_is_filled_or_refused_with_the_way_out() {
    let grid = plane(120, 1);
    let got_with = |run: Run, nan| {
        let sender = run.task("a", |task| {
            let mut field = task.produce("x", &grid, Produce::new().every(1).nan(nan))?;
            task.start()?;
            for (time, first) in [(0.0, 7.0), (1.0, f64::INFINITY), (2.0, f64::NEG_INFINITY)] {
                field.send(
                    time,
                    &fill(&grid, &Tile::whole(&grid), |cell| {
                        if cell == 0 { first } else { 7.0 }
                    }),
                )?;
            }
            Ok(())
        });
        let getter = run.task("b", |task| {
            let options = Consume::new()
                .every(2)
                .time(Filter::Mean)
                .fill(Fill::Nearest);
            let mut field = task.consume("x", &grid, options.tile(Tile::new(0..1, 0..1)))?;
            task.start()?;
            let mut array = [0.0];
            field.get(0.0, &mut array)?;
            field.get(2.0, &mut array).map(|_| array)
        });
        let got = getter.outcome().unwrap();
        sender.outcome();
        got
    };
    let runs: [fn() -> Run; 2] = [
        || Run::new(&["a", "b"]).on_one_host(),
        || Run::new(&["a", "b"]).on_hosts("each", None),
    ];
    for run in runs {
        assert_eq!(got_with(run(), Nan::Missing), Ok([7.0]));
        let (error, advice) = (
            got_with(run(), Nan::Error).unwrap_err(),
            "give the producer nan = \"missing\"",
        );
        crate::harness::assert_error(&error, ErrorKind::Invalid, &[advice]);
    }
}
