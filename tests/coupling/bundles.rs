//! Fields with an axis of members: sent and got at once, picked by name, gathered and dealt out.

use couplet::{
    Bundle, Component, Consume, ErrorKind, Filter, Produce, Result, Status, Tile, Vertical,
};

use crate::harness::{Run, assert_error, bits, fill, plane, values};

const TRACERS: [&str; 3] = ["no3", "po4", "o2"];

fn wave(member: usize, step: u32, cell: usize) -> f64 {
    (member as f64 * 0.7 + f64::from(step) * 1.3 + cell as f64).sin()
}

/// What a consumer got at each time, as bits.
type Trace = Vec<Vec<u64>>;

/// Sends three tracers with fractions, in two tiles with halos, as a bundle or as three fields, and
/// takes them in several ways. The run stops or starts at t = 6 if it has a folder for checkpoints.
fn tracers(run: &Run, as_bundle: bool, steps: std::ops::Range<u32>) -> Trace {
    let source = plane(6, 4).with_levels(&[1.0, 2.0]).unwrap();
    let target = couplet::Grid::plane(&[1.0, 3.0, 5.0], &[1.0, 3.0]).unwrap();
    let target = target.with_levels(&[1.0, 1.5, 2.0]).unwrap();
    let end = |task: &mut Component| match steps.end {
        6 => task.checkpoint(6.0),
        _ => Ok(()),
    };
    let producers = run.tasks("sea", 2, |task| {
        let tile = Tile::share(&source, task.rank(), 2).halo(1, 1);
        let options = Produce::new().every(1).fraction(true).tile(tile.clone());
        let mut fields = match as_bundle {
            true => vec![task.produce("tracers", &source, options.bundle(TRACERS))?],
            false => {
                Result::from_iter(TRACERS.map(|it| task.produce(it, &source, options.clone())))?
            }
        };
        task.start()?;
        for step in steps.clone() {
            let of = |value: &dyn Fn(usize, usize) -> f64| {
                [0, 1, 2]
                    .map(|member| fill(&source, &tile, |cell| value(member, cell)))
                    .concat()
            };
            let all = of(&|member, cell| wave(member, step, cell));
            let fractions = of(&|member, cell| wave(member, step, cell + 1).max(0.0));
            let each = all.len() / fields.len();
            for (field, at) in fields.iter_mut().zip((0..).step_by(each)) {
                field.send_with_fraction(
                    step.into(),
                    &all[at..][..each],
                    &fractions[at..][..each],
                )?;
            }
        }
        end(task)
    });
    let consumer = run.task("air", |task| {
        let mut fields = Vec::new();
        for (picked, options) in [
            (
                &TRACERS[..],
                Consume::new().every(4).lag(1).time(Filter::Mean),
            ),
            (&["o2", "no3"], Consume::new().lag(2)),
        ] {
            let options = options.vertical(Vertical::Linear);
            match as_bundle {
                true => fields.push(task.consume(
                    "tracers",
                    &target,
                    options.bundle(picked.to_vec()),
                )?),
                false => {
                    for name in picked {
                        fields.push(task.consume(name, &target, options.clone())?);
                    }
                }
            }
        }
        task.start()?;
        let mut trace = Trace::new();
        for step in steps.clone() {
            let (mut all, mut covered) = (Vec::new(), Vec::new());
            for field in &mut fields {
                let len = field.shape().iter().product();
                let (mut values, mut coverage) = (vec![0.0; len], vec![0.0; len]);
                if field
                    .get_with_coverage(step.into(), &mut values, &mut coverage)?
                    .is_done()
                {
                    all.extend(values);
                    covered.extend(coverage);
                }
            }
            trace.push(bits(&[all, covered].concat()));
        }
        end(task).map(|()| trace)
    });
    values(producers);
    consumer.value()
}

#[test]
fn a_bundle_has_the_bits_of_its_members_as_fields_also_across_a_restart() {
    let apart = tracers(&Run::new(&["sea", "air"]), false, 0..12);
    assert_eq!(apart[8].len(), 2 * 5 * 18);
    assert_eq!(tracers(&Run::new(&["sea", "air"]), true, 0..12), apart);

    let folder = tempfile::tempdir().unwrap();
    let first = Run::new(&["sea", "air"]).set("checkpoint_dir", folder.path().display());
    let mut legs = tracers(&first, true, 0..6);
    let saved = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path());
    let saved = saved.filter(|it| it.is_dir()).last().unwrap();
    let second = Run::new(&["sea", "air"]).set("restart", saved.display());
    legs.extend(tracers(&second, true, 6..12));
    assert_eq!(legs, apart);
}

#[test]
fn a_network_gathers_an_ensemble_and_deals_its_answer_out() {
    const MEMBERS: [&str; 3] = ["m3", "m1", "m2"];
    // The answer may come back under the name of the question.
    for answer in ["tendency", "state"] {
        let (run, grid) = (Run::new(&["m1", "m2", "m3", "net"]), plane(2, 1));
        let members = MEMBERS.map(|name| {
            run.task(name, |task| {
                let own: f64 = name[1..].parse().unwrap();
                let mut state = task.produce("state", &grid, Produce::new().every(1))?;
                let mut tendency = task.consume(answer, &grid, Consume::new())?;
                task.start()?;
                let mut got = [0.0; 2];
                state.send(0.0, &[own, -own])?;
                tendency.get(0.0, &mut got).map(|_| got)
            })
        });
        let network = run.task("net", |task| {
            let mut states = task.consume("state", &grid, Consume::new().bundle(MEMBERS))?;
            let mut answers =
                task.produce(answer, &grid, Produce::new().every(1).bundle(MEMBERS))?;
            task.start()?;
            let batch = states.view::<f64>(0.0)?.done().unwrap().to_vec();
            let mut slot = answers.slot::<f64>(0.0)?.done().unwrap();
            slot.iter_mut()
                .zip(&batch)
                .for_each(|(out, state)| *out = 10.0 * state);
            slot.commit().map(|()| batch)
        });
        assert_eq!(network.value(), [3.0, -3.0, 1.0, -1.0, 2.0, -2.0]);
        assert_eq!(
            members.map(|it| it.value()),
            [[30.0, -30.0], [10.0, -10.0], [20.0, -20.0]]
        );
    }
}

#[test]
fn means_of_members_with_different_periods_start_together() {
    let (run, grid) = (Run::new(&["quick", "slow", "net"]), plane(1, 1));
    let members = [("quick", 1), ("slow", 2)].map(|(name, period)| {
        let grid = grid.clone();
        run.task(name, move |task| {
            let mut state = task.produce("state", &grid, Produce::new().every(period))?;
            task.start()?;
            for t in (0..=4).filter(|t| t % period == 0).map(f64::from) {
                state.send(t, &[t])?;
            }
            Ok(())
        })
    });
    let network = run.task("net", |task| {
        let wanted = Consume::new().bundle(["quick", "slow"]).every(2);
        let mut states = task.consume("state", &grid, wanted.time(Filter::Mean))?;
        task.start()?;
        let mut got = [[-1.0; 2]; 3];
        for (t, out) in [0.0, 2.0, 4.0].into_iter().zip(&mut got) {
            states.get(t, out)?;
        }
        Ok(got)
    });
    // At 0 only the slow member's window is whole.
    assert_eq!(network.value(), [[-1.0, -1.0], [1.5, 2.0], [3.5, 4.0]]);
    members.into_iter().for_each(|it| it.value());
}

#[test]
fn tasks_may_each_produce_some_members_and_a_consumer_may_discover_them() {
    let (run, grid) = (Run::new(&["sea", "air"]), plane(1, 1));
    let producers = run.tasks("sea", 3, |task| {
        let rank = task.rank();
        let mut own = task.produce(
            "tracers",
            &grid,
            Produce::new().every(1).bundle([TRACERS[rank]]),
        )?;
        task.start()?;
        own.send(0.0, &[rank as f64]).map(drop)
    });
    let consumer = run.task("air", |task| {
        let offered = task.discover("tracers", None)?.unwrap().bundle;
        let mut counted = task.consume("tracers", &grid, Consume::new().bundle(3))?;
        let mut one = task.consume("phosphate", &grid, Consume::new().field("tracers[po4]"))?;
        task.start()?;
        let mut got = [0.0; 4];
        counted.get(0.0, &mut got[..3])?;
        one.get(0.0, &mut got[3..])?;
        Ok((offered, got))
    });
    values(producers);
    assert_eq!(
        consumer.value(),
        (Some(Bundle::from(TRACERS)), [0.0, 1.0, 2.0, 1.0])
    );
}

#[test]
fn a_call_that_fails_or_would_block_moves_no_member_on_and_each_has_its_budget() {
    let (run, grid) = (Run::new(&["both"]), plane(1, 1));
    let budgets = run.process(|| {
        let mut task = run.setup("both").join()?;
        let options = Produce::new().every(1).fraction(true).bundle(2);
        let mut sent = task.produce("ice", &grid, options)?;
        let mut got = task.consume("ice", &grid, Consume::new().bundle(2).budget(true))?;
        task.start()?;
        let mut out = [-1.0; 2];
        let error = sent
            .send_with_fraction(0.0, &[1.0, 300.0], &[1.0, 2.0])
            .unwrap_err();
        assert_error(&error, ErrorKind::Invalid, &["\"ice[1]\"", "fraction"]);
        assert_eq!(
            (got.try_get(0.0, &mut out)?, out),
            (Status::WouldBlock, [-1.0; 2])
        );
        assert!(
            sent.send_with_fraction(0.0, &[1.0, 300.0], &[1.0, 1.0])?
                .is_done()
        );

        let error = got.get(0.0, &mut [0_i8; 2]).unwrap_err();
        assert_error(&error, ErrorKind::Invalid, &["\"ice[1]\"", "300"]);
        let error = got.get(0.0, &mut [0.0]).unwrap_err();
        assert_error(&error, ErrorKind::Invalid, &["\"ice\"", "has 1 elements"]);
        assert_eq!(
            (got.get(0.0, &mut out)?, out),
            (Status::Done(()), [1.0, 300.0])
        );
        assert_eq!((sent.next_time()?, got.next_time()?), (1.0, 1.0));
        task.finish()
    });
    let figures = budgets
        .value()
        .into_iter()
        .map(|it| (it.field, it.sent, it.received));
    assert_eq!(
        Vec::from_iter(figures),
        [("ice[0]".into(), 1.0, 1.0), ("ice[1]".into(), 300.0, 300.0)]
    );
}

#[test]
fn a_vector_and_a_merge_pair_members_by_name() {
    let (run, grid) = (
        Run::new(&["sea", "land", "air"]),
        couplet::Grid::named("r2x1").unwrap(),
    );
    let producer = |name, mask: [bool; 2], members: [&'static str; 2], first: f64| {
        run.task(name, |task| {
            let masked = grid.clone().with_mask(&mask)?;
            let options = Produce::new().every(1).bundle(members);
            let mut fields = vec![task.produce("flux", &masked, options.clone())?];
            for name in ["u", "v"].iter().filter(|_| mask[0]) {
                fields.push(task.produce(name, &grid, options.clone())?);
            }
            task.start()?;
            for (field, value) in fields.iter_mut().zip([first, first + 2.0, first + 4.0]) {
                field.send(0.0, &[value, value, value + 1.0, value + 1.0])?;
            }
            Ok(())
        })
    };
    let producers = vec![
        producer("sea", [true, false], ["a", "b"], 10.0),
        producer("land", [false, true], ["b", "a"], 20.0),
    ];
    let consumer = run.task("air", |task| {
        let options = Consume::new().bundle(["b", "a"]);
        let mut flux = task.consume("flux", &grid, options.clone().sources(["sea", "land"]))?;
        let mut v = task.consume("v", &grid, options.vector(["u".into(), "v".into()]))?;
        task.start()?;
        let mut got = [0.0_f32; 8];
        flux.get(0.0, &mut got[..4])?;
        v.get(0.0, &mut got[4..]).map(|_| got)
    });
    values(producers);
    assert_eq!(
        consumer.value(),
        [11.0, 20.0, 10.0, 21.0, 15.0, 15.0, 14.0, 14.0]
    );
}

#[test]
fn a_bundle_that_does_not_match_is_a_fault_that_says_what_there_is() {
    let bundle = |bundle: Bundle| Consume::new().bundle(bundle);
    for (name, options, message) in [
        (
            "tracers",
            Consume::new(),
            "a bundle of no3, po4, o2. Give `bundle`, or take one member, as by field = \"tracers[no3]\"",
        ),
        (
            "tracers",
            bundle(2.into()),
            "as a bundle of 2, but it is a bundle of no3, po4, o2",
        ),
        (
            "tracers",
            bundle(["no3", "po3"].into()),
            "has no member \"po3\". Did you mean",
        ),
        (
            "tracers",
            bundle(["no3", "iron"].into()).optional(true),
            "`optional` is for the whole bundle",
        ),
        (
            "tracer",
            bundle(3.into()),
            "which nobody produces. Did you mean \"tracers\" (from sea)?",
        ),
        (
            "tracers",
            bundle(3.into()).source("land"),
            "from land, but it comes from sea",
        ),
        (
            "heat",
            bundle(2.into()),
            "it is a plain field of land, sea. To gather it",
        ),
        (
            "heat",
            bundle(["sea", "land"].into()),
            "have different periods, so give `every`",
        ),
        (
            "heat",
            bundle(["sea", "land"].into()).every(2),
            "have different units, so give `units`",
        ),
        (
            "heat",
            bundle(["sea", "air"].into()),
            "from air, which does not produce it",
        ),
        (
            "dust",
            bundle(2.into()).sources(["sea", "land"]),
            "\"dust[fine]\" from sea would go together with \"dust[coarse]\" from land",
        ),
    ] {
        let (run, grid) = (Run::new(&["sea", "land", "air"]), plane(1, 1));
        let sea = run.task("sea", |task| {
            task.produce("tracers", &grid, Produce::new().every(1).bundle(TRACERS))?;
            task.produce("heat", &grid, Produce::new().every(1).units("K"))?;
            task.produce(
                "dust",
                &grid,
                Produce::new().every(1).bundle(["fine", "coarse"]),
            )?;
            task.start()
        });
        let land = run.task("land", |task| {
            task.produce("heat", &grid, Produce::new().every(2).units("degC"))?;
            task.produce(
                "dust",
                &grid,
                Produce::new().every(1).bundle(["coarse", "fine"]),
            )?;
            task.start()
        });
        let air = run.task("air", |task| {
            task.consume(name, &grid, options.clone())?;
            task.start()
        });
        for task in [sea, land, air] {
            task.fails(ErrorKind::Registration, &[message]);
        }
    }
}

#[test]
fn the_option_is_a_count_or_names_as_users_type_them() {
    let parse = |text| {
        let mut options = Produce::new();
        options
            .set("bundle", text)
            .map(|()| options.bundle.unwrap())
    };
    assert_eq!(parse("3").unwrap(), Bundle::Count(3));
    for text in ["no3,po4,o2", " no3, po4 , o2", "[\"no3\", \"po4\", 'o2']"] {
        assert_eq!(parse(text).unwrap(), Bundle::from(TRACERS));
    }
    for (text, message) in [
        ("0", "1 to 4096 members"),
        ("99999999999", "1 to 4096 members"),
        ("-2", "write a number of members"),
        ("false", "write a number of members"),
        ("2.5", "write a number of members"),
        ("[]", "1 to 4096 members"),
        ("[1, 2]", "write a number of members"),
        ("a,b,a", "\"a\" twice"),
        ("a,,b", "1 to 64 bytes"),
    ] {
        assert_error(&parse(text).unwrap_err(), ErrorKind::Invalid, &[message]);
    }
}

#[test]
fn a_consumer_that_skips_and_never_waits_lets_go_of_every_member() {
    let (run, grid) = (Run::new(&["sea", "air"]), plane(1, 1));
    let producer = run.task("sea", |task| {
        let mut sent = task.produce("f", &grid, Produce::new().every(1).bundle(2))?;
        task.start()?;
        (0..=20).try_for_each(|step| sent.send(step.into(), &[f64::from(step); 2]).map(drop))
    });
    let consumer = run.task("air", |task| {
        let mut got = task.consume("f", &grid, Consume::new().bundle(2).skip(true))?;
        task.start()?;
        let mut out = [0.0; 2];
        while !got.try_get(20.0, &mut out)?.is_done() {
            task.wait()?;
        }
        Ok(out)
    });
    producer.value();
    assert_eq!(consumer.value(), [20.0; 2]);
}

#[test]
fn the_members_of_a_bundle_that_skips_keep_in_step_while_it_is_viewed() {
    let (run, grid) = (Run::new(&["both"]), plane(1, 1));
    let task = run.task("both", |task| {
        let mut sent = task.produce("f", &grid, Produce::new().every(1).bundle(2))?;
        let mut got = task.consume("f", &grid, Consume::new().bundle(2).skip(true).depth(8))?;
        task.start()?;
        sent.send(0.0, &[0.0, 0.5])?;
        let view = got.view::<f64>(0.0)?;
        for time in [1.0, 2.0, 3.0] {
            sent.send(time, &[time, time + 0.5])?;
        }
        drop(view);
        let mut out = [0.0; 2];
        got.get(1.0, &mut out).map(|_| out)
    });
    assert_eq!(task.value(), [1.0, 1.5]);
}

#[test]
fn a_get_that_times_out_on_a_later_member_leaves_the_array_alone() {
    let (run, grid) = (Run::new(&["sea", "ice", "air"]), plane(1, 1));
    let producers = ["sea", "ice"].map(|name| {
        run.task(name, |task| {
            let mut sent = task.produce("f", &grid, Produce::new().every(1))?;
            task.start()?;
            if name == "ice" {
                run.wait_for("timed out");
            }
            sent.send(0.0, &[1.0]).map(drop)
        })
    });
    let consumer = run.task("air", |task| {
        let options = Consume::new().bundle(["sea", "ice"]).timeout(0.3);
        let mut got = task.consume("f", &grid, options)?;
        task.start()?;
        let (mut kept, mut out) = ([7.0; 2], [7.0; 2]);
        let error = got.get(0.0, &mut kept).unwrap_err();
        run.announce("timed out");
        while got
            .get(0.0, &mut out)
            .is_err_and(|it| it.kind() == ErrorKind::Timeout)
        {}
        Ok((error.kind(), kept, out))
    });
    assert_eq!(consumer.value(), (ErrorKind::Timeout, [7.0; 2], [1.0; 2]));
    values(producers.into());
}

#[test]
fn a_restart_is_refused_if_counted_members_would_change_places() {
    let (folder, grid) = (tempfile::tempdir().unwrap(), plane(1, 1));
    let leg = |run: Run, members: [&str; 2]| {
        let task = run.task("both", |task| {
            let mut sent = task.produce("f", &grid, Produce::new().every(1).bundle(members))?;
            let mut got = task.consume("f", &grid, Consume::new().bundle(2).lag(1))?;
            task.start()?;
            sent.send(0.0, &[1.0, 2.0])?;
            got.get(0.0, &mut [0.0; 2])?;
            task.checkpoint(1.0)
        });
        task.outcome().unwrap()
    };
    leg(
        Run::new(&["both"]).set("checkpoint_dir", folder.path().display()),
        ["a", "b"],
    )
    .unwrap();
    let mut saved = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path());
    let saved = saved.find(|it| it.is_dir()).unwrap();
    let error = leg(
        Run::new(&["both"]).set("restart", saved.display()),
        ["b", "a"],
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("name was f[0] and is now f[1]"),
        "{error}"
    );
}
