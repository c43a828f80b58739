//! What arrives, for every way of splitting, typing and lending a field.

use std::collections::HashSet;

use couplet::{
    Component, Consume, DType, Element, ErrorKind, Grid, Method, Produce, RegridOptions, Regridder,
    Result, Status, Tile, with_dtype,
};

use crate::harness::{Run, assert_error, bits, fill, plane, values};

fn each_step() -> Produce {
    Produce::new().every(1)
}

/// Sends one array at time 0.
fn send_once<T: Element>(
    task: &mut Component,
    grid: &Grid,
    options: Produce,
    array: &[T],
) -> Result<()> {
    let mut field = task.produce("x", grid, options.every(1).dtype(T::DTYPE))?;
    task.start()?;
    field.send(0.0, array).map(drop)
}

/// Gets one array at time 0.
fn get_once<T: Element>(task: &mut Component, grid: &Grid, options: Consume) -> Result<Vec<T>> {
    let mut field = task.consume("x", grid, options)?;
    task.start()?;
    let mut array = vec![T::default(); field.shape().iter().product()];
    assert_eq!(field.get(0.0, &mut array)?, Status::Done(()));
    Ok(array)
}

#[test]
fn any_tilings_and_threads_give_the_bits_of_the_plain_regridder() {
    let (source, target) = (
        Grid::named("r720x360").unwrap(),
        Grid::named("n48").unwrap(),
    );
    let value = |cell: usize| {
        if cell % 97 < 9 {
            f64::NAN
        } else {
            (cell as f64 * 0.37).sin()
        }
    };
    for (senders, receivers, threads, method) in [
        (1, 1, 1, Method::Conservative),
        (4, 3, 2, Method::Conservative),
        (7, 5, 3, Method::Bilinear),
    ] {
        let run = Run::new(&["a", "b"]);
        let sent = run.tasks("a", senders, |task| {
            let columns = |rank: usize| rank * 720 / senders;
            let tile = Tile::new(columns(task.rank())..columns(task.rank() + 1), 0..360).halo(2, 1);
            send_once(
                task,
                &source,
                Produce::new().nan(couplet::Nan::Missing).tile(tile.clone()),
                &fill(&source, &tile, value),
            )
        });
        let receive = |rank| {
            let mut task = run.setup_of("b", rank, receivers).threads(threads).join()?;
            let options = Consume::new()
                .method(method)
                .tile(Tile::share(&target, rank, receivers));
            let array = get_once::<f64>(&mut task, &target, options)?;
            task.finish().map(|_| array)
        };
        let got = Vec::from_iter((0..receivers).map(|rank| run.process(|| receive(rank))));
        let (mut options, mut expected) = (RegridOptions::default(), vec![0.0; target.len()]);
        options.method = method;
        let whole = fill(&source, &Tile::whole(&source), value);
        Regridder::new(&source, &target, &options)
            .unwrap()
            .apply(&whole, &mut expected)
            .unwrap();
        assert!(
            bits(&values(got).concat()) == bits(&expected),
            "{senders} -> {receivers}"
        );
        values(sent);
        assert_eq!(run.leftovers(), [""; 0].map(std::path::PathBuf::from));
    }
}

#[test]
fn all_ten_types_arrive_exactly_and_convert_on_request() {
    fn check<T: Element + serde::Serialize + serde::de::DeserializeOwned>(
        extremes: [T; 2],
        small: [T; 2],
    ) {
        let (run, grid) = (Run::new(&["a", "same", "other"]), plane(2, 2));
        let array = [extremes, small].concat();
        let sender = run.task("a", |task| send_once(task, &grid, Produce::new(), &array));
        let same = run.task("same", |task| get_once::<T>(task, &grid, Consume::new()));
        let other = run.task("other", |task| {
            get_once::<u8>(task, &grid, Consume::new().tile(Tile::new(0..2, 1..2)))
        });
        assert_eq!(
            (same.value(), other.value(), sender.value()),
            (array, vec![7, 100], ()),
            "{}",
            T::DTYPE
        );
    }
    for dtype in DType::ALL {
        with_dtype!(dtype, T => check([T::MIN, T::MAX - 1 as T], [7 as T, 100 as T]));
    }
}

#[test]
fn components_produce_parts_of_one_field_and_the_rest_is_missing() {
    let (run, grid) = (Run::new(&["land", "sea", "both", "picky"]), plane(5, 1));
    let part = |columns| Produce::new().tile(Tile::new(columns, 0..1));
    let land = run.task("land", |task| {
        send_once(task, &grid, part(0..2).missing(-1.0), &[1_i16, -1])
    });
    let sea = run.task("sea", |task| {
        send_once(task, &grid, part(3..5), &[f32::NAN, 5.5])
    });
    let both = run.task("both", |task| {
        get_once::<f64>(task, &grid, Consume::new().missing(-9.0))
    });
    let picky = run.task("picky", |task| {
        get_once::<f64>(task, &grid, Consume::new().missing(-9.0).source("sea"))
    });
    assert_eq!(both.value(), [1.0, -9.0, -9.0, -9.0, 5.5]);
    assert_eq!(picky.value(), [-9.0, -9.0, -9.0, -9.0, 5.5]);
    values(vec![land, sea]);
}

#[test]
fn a_task_takes_chosen_levels_and_one_field_on_two_grids() {
    let run = Run::new(&["a", "b"]);
    let grid = plane(2, 1).with_levels(&[1000.0, 850.0, 500.0]).unwrap();
    let senders = run.tasks("a", 3, |task| {
        let (tile, base) = (
            Tile::whole(&grid).levels([task.rank()]),
            10.0 * task.rank() as f64,
        );
        send_once(task, &grid, Produce::new().tile(tile), &[base, base + 2.0])
    });
    let receiver = run.task("b", |task| {
        let column = Grid::plane_with_bounds(&[1.0], &[0.5], Some(&[0.0, 2.0]), Some(&[0.0, 1.0]))?;
        let mut chosen = task.consume(
            "x",
            &grid,
            Consume::new().tile(Tile::whole(&grid).levels([0, 2])),
        )?;
        let mut mean = task.consume("x", &column.with_levels(&[850.0])?, Consume::new())?;
        task.start()?;
        let (mut first, mut second) = ([0.0; 4], [0.0; 1]);
        chosen.get(0.0, &mut first)?;
        mean.get(0.0, &mut second)?;
        Ok((first, second))
    });
    assert_eq!(receiver.value(), ([0.0, 2.0, 20.0, 22.0], [11.0]));
    values(senders);
}

#[test]
fn halos_are_skipped_on_send_and_left_alone_on_get() {
    let (run, grid) = (Run::new(&["a", "b"]), plane(2, 1));
    let tile = Tile::whole(&grid).halo(1, 0);
    let sender = run.task("a", |task| {
        send_once(
            task,
            &grid,
            Produce::new().tile(tile.clone()),
            &[9, 1, 2, 9],
        )
    });
    let receiver = run.task("b", |task| {
        let mut field = task.consume("x", &grid, Consume::new().tile(tile.clone()))?;
        task.start()?;
        let mut array = [-7, 0, 0, -8];
        field.get(0.0, &mut array).map(|_| array)
    });
    assert_eq!((receiver.value(), sender.value()), ([-7, 1, 2, -8], ()));
}

#[test]
fn a_stray_fraction_is_refused_with_its_cell_but_a_halo_may_hold_one() {
    let (run, grid) = (Run::new(&["a"]), plane(4, 2));
    let task = run.task("a", |task| {
        let options = each_step()
            .fraction(true)
            .tile(Tile::new(2..4, 1..2).halo(1, 0));
        let mut out = task.produce("x", &grid, options)?;
        task.start()?;
        let copied = out.send_with_fraction(0.0, &[1.0; 4], &[-9.0, 0.5, -0.01, 0.0]);
        let mut slot = out.slot::<f64>(0.0)?.done().unwrap();
        slot.fill(1.0);
        slot.with_fraction().1.copy_from_slice(&[-0.01, 0.5]);
        let errors = [copied.unwrap_err(), slot.commit().unwrap_err()];
        let sent = out.send_with_fraction(0.0, &[1.0; 4], &[-9.0, 0.5, 0.5, 1e20])?;
        Ok((errors, sent.is_done()))
    });
    let ([copied, in_place], is_sent) = task.value();
    assert_error(
        &copied,
        ErrorKind::Invalid,
        &["index 2 is -0.01", "x = 3, y = 1"],
    );
    assert_error(
        &in_place,
        ErrorKind::Invalid,
        &["index 0 is -0.01", "x = 2, y = 1"],
    );
    assert!(is_sent);
}

#[test]
fn coverage_tells_how_much_of_a_cell_had_data() {
    let run = Run::new(&["a", "b"]);
    let coast = plane(2, 1).with_mask(&[true, false]).unwrap();
    let sender = run.task("a", |task| {
        send_once(task, &coast, Produce::new(), &[10.0, 99.0])
    });
    let receiver = run.task("b", |task| {
        let cell = Grid::plane_with_bounds(&[1.0], &[0.5], Some(&[0.0, 2.0]), Some(&[0.0, 1.0]))?;
        let mut field = task.consume("x", &cell, Consume::new())?;
        task.start()?;
        let (mut value, mut coverage) = ([0.0], [0.0]);
        field
            .get_with_coverage(0.0, &mut value, &mut coverage)
            .map(|_| (value, coverage))
    });
    assert_eq!((receiver.value(), sender.value()), (([10.0], [0.5]), ()));
}

#[test]
fn units_are_converted_before_scale_and_offset() {
    let (run, grid) = (Run::new(&["a", "b"]), plane(1, 1));
    let sender = run.task("a", |task| {
        send_once(task, &grid, Produce::new().units("hPa"), &[1000.0])
    });
    let receiver = run.task("b", |task| {
        get_once::<f64>(
            task,
            &grid,
            Consume::new().units("Pa").scale(0.5).offset(1.0),
        )
    });
    assert_eq!((receiver.value(), sender.value()), (vec![50_001.0], ()));
}

#[test]
fn a_vector_pair_keeps_its_speed_at_the_pole() {
    let run = Run::new(&["a", "b"]);
    let lon = Vec::from_iter((0..36).map(|index| f64::from(index) * 10.0));
    let sender = run.task("a", |task| {
        let grid = Grid::lonlat(&lon, &[-89.0, 89.0])?;
        let (mut u, mut v) = (
            task.produce("u", &grid, each_step())?,
            task.produce("v", &grid, each_step())?,
        );
        task.start()?;
        let whole = Tile::whole(&grid);
        u.send(
            0.0,
            &fill(&grid, &whole, |cell| -lon[cell % 36].to_radians().sin()),
        )?;
        v.send(
            0.0,
            &fill(&grid, &whole, |cell| -lon[cell % 36].to_radians().cos()),
        )
        .map(drop)
    });
    let receiver = run.task("b", |task| {
        let pole =
            Grid::lonlat_with_bounds(&[30.0], &[90.0], Some(&[25.0, 35.0]), Some(&[89.5, 90.0]))?;
        let options = Consume::new()
            .method(Method::Bilinear)
            .vector(["u".into(), "v".into()]);
        let (mut u, mut v) = (
            task.consume("u", &pole, options.clone())?,
            task.consume("v", &pole, options)?,
        );
        task.start()?;
        Ok([
            u.view::<f64>(0.0)?.done().unwrap()[0],
            v.view::<f64>(0.0)?.done().unwrap()[0],
        ])
    });
    let [u, v] = receiver.value();
    assert!(
        (u + 0.5).abs() < 1e-3 && (v + 0.75_f64.sqrt()).abs() < 1e-3,
        "{u}, {v}"
    );
    sender.value();
}

/// The file that a value is mapped from, and its offset there. Views and slots have a mapping each.
fn place_in_file(value: &f64) -> (String, usize) {
    let address = std::ptr::from_ref(value).addr();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let place = maps.lines().find_map(|line| {
        let words = Vec::from_iter(line.split_whitespace());
        let (start, end) = words[0].split_once('-')?;
        let [start, end, offset] =
            [start, end, words[2]].map(|hex| usize::from_str_radix(hex, 16).unwrap());
        (start..end)
            .contains(&address)
            .then(|| (words[5].to_owned(), offset + address - start))
    });
    place.unwrap()
}

#[test]
fn a_view_is_the_very_memory_that_the_slot_was() {
    // A slot of up to 512 bytes is copied when it is committed.
    let (run, grid) = (Run::new(&["a"]), plane(4, 17));
    let task = run.task("a", |task| {
        let mut out = task.produce("x", &grid, each_step())?;
        let mut row = task.consume("x", &grid, Consume::new().tile(Tile::new(0..4, 1..2)))?;
        task.start()?;
        out.slot::<f64>(0.0)?.done().unwrap().fill(-1.0);
        assert!(
            matches!(row.try_view::<f64>(0.0)?, Status::WouldBlock),
            "a dropped slot sends nothing"
        );
        let mut slot = out.slot::<f64>(0.0)?.done().unwrap();
        slot[..8].copy_from_slice(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let second_row = place_in_file(&slot[4]);
        slot.commit()?;
        let view = row.view::<f64>(0.0)?.done().unwrap();
        Ok((view.to_vec(), place_in_file(&view[0]) == second_row))
    });
    assert_eq!(task.value(), (vec![4.0, 5.0, 6.0, 7.0], true));
}

/// Now and then, a task tries lending private memory for slots of this size.
#[test]
fn a_large_slot_arrives_whole_whichever_memory_was_lent() {
    let (run, grid, cells) = (Run::new(&["a"]), plane(97, 101), 97 * 101);
    let task = run.task("a", |task| {
        let mut out = task.produce("x", &grid, each_step().dtype(DType::F32).fraction(true))?;
        let mut back = task.consume("x", &grid, Consume::new())?;
        task.start()?;
        let (mut got, mut coverage) = (vec![0_f32; cells], vec![0.0; cells]);
        let mut addresses = HashSet::new();
        for step in 0..12 {
            let time = f64::from(step);
            let sent = Vec::from_iter((0..cells).map(|cell| cell as f32 + 0.25 * step as f32));
            let part = 0.5_f64.powi(step);
            out.slot::<f32>(time)?.done().unwrap().fill(-1.0);
            let mut slot = out.slot::<f32>(time)?.done().unwrap();
            let (values, fractions) = slot.with_fraction();
            values.copy_from_slice(&sent);
            fractions.fill(part);
            addresses.insert(values.as_ptr().addr());
            slot.commit()?;
            back.get_with_coverage(time, &mut got, &mut coverage)?;
            assert!(got == sent && coverage == vec![part; cells], "step {step}");
        }
        Ok(addresses)
    });
    let addresses = task.value();
    assert!(addresses.len() > 1 || cfg!(not(target_arch = "x86_64")));
    assert!(addresses.iter().all(|address| address % 64 == 0));
}

#[test]
fn a_ring_is_full_until_a_view_is_dropped_and_loses_nothing() {
    let (run, grid) = (Run::new(&["a"]), plane(1, 1));
    let task = run.task("a", |task| {
        let mut out = task.produce("x", &grid, each_step())?;
        let mut back = task.consume("x", &grid, Consume::new().depth(1))?;
        task.start()?;
        let sends = [0.0, 1.0, 2.0, 3.0].map(|time| out.try_send(time, &[time]).unwrap().is_done());
        assert_eq!(sends, [true, true, true, false]);
        let view = back.view::<f64>(0.0)?.done().unwrap();
        assert_eq!(
            (out.try_send(3.0, &[3.0])?, view[0]),
            (Status::WouldBlock, 0.0)
        );
        drop(view);
        assert!(out.try_send(3.0, &[3.0])?.is_done());
        Ok([1.0, 2.0, 3.0].map(|time| back.view::<f64>(time).unwrap().done().unwrap()[0]))
    });
    assert_eq!(task.value(), [1.0, 2.0, 3.0]);
}

#[test]
fn waiting_on_several_fields_serves_whichever_comes_first() {
    let (run, grid) = (Run::new(&["early", "late", "c"]), plane(1, 1));
    let sender = |name: &str| {
        run.task(name, |task| {
            let mut field = task.produce(name, &grid, each_step())?;
            task.start()?;
            run.wait_for(name);
            field.send(0.0, &[1.0]).map(drop)
        })
    };
    let senders = vec![sender("late"), sender("early")];
    let receiver = run.task("c", |task| {
        let mut pending = vec![
            task.consume("late", &grid, Consume::new())?,
            task.consume("early", &grid, Consume::new())?,
        ];
        task.start()?;
        let mut order = Vec::new();
        while !pending.is_empty() {
            let served = pending.extract_if(.., |field| {
                field.try_get(0.0, &mut [0.0]).unwrap().is_done()
            });
            order.extend(served.map(|field| field.name().to_owned()));
            run.announce(if order.is_empty() { "early" } else { "late" });
            task.wait()?;
        }
        Ok(order)
    });
    assert_eq!(receiver.value(), ["early", "late"]);
    values(senders);
}

#[test]
fn what_was_sent_outlives_its_producer_and_then_the_stream_has_ended() {
    let (run, grid) = (Run::new(&["a", "b"]), plane(1, 1));
    let sender = run.task("a", |task| send_once(task, &grid, Produce::new(), &[5.0]));
    let receiver = run.task("b", |task| {
        let mut field = task.consume("x", &grid, Consume::new())?;
        task.start()?;
        run.wait_for("gone");
        let mut value = [0.0];
        field.get(0.0, &mut value)?;
        Ok((value, field.get(1.0, &mut [0.0]).unwrap_err()))
    });
    sender.value();
    run.announce("gone");
    let (value, error) = receiver.value();
    assert_eq!(value, [5.0]);
    assert_error(
        &error,
        ErrorKind::Ended,
        &["b[0] cannot get \"x\" at t = 1 s", "a[0] finished"],
    );
}

#[test]
fn a_consumer_that_has_finished_or_needs_no_cell_holds_nobody_up() {
    let (run, grid) = (Run::new(&["a", "brief", "empty"]), plane(1, 1));
    let sender = run.task("a", |task| {
        let mut field = task.produce("x", &grid, each_step())?;
        task.start()?;
        (0..100).try_for_each(|step| field.send(step.into(), &[1.0]).map(drop))
    });
    let brief = run.task("brief", |task| get_once::<f64>(task, &grid, Consume::new()));
    let empty = run.task("empty", |task| {
        let mut field = task.consume("x", &grid, Consume::new().tile(Tile::new(0..0, 0..0)))?;
        task.start()?;
        Ok((0..)
            .take_while(|&step| field.get::<f64>(f64::from(step), &mut []).is_ok())
            .count())
    });
    assert_eq!(
        (sender.value(), brief.value(), empty.value()),
        ((), vec![1.0], 100)
    );
}

#[test]
fn a_task_can_take_a_field_as_it_comes_even_from_another_that_does() {
    let run = Run::new(&["a", "relay", "end"]);
    let grid = plane(3, 1);
    let sender = run.task("a", |task| {
        send_once(task, &grid, Produce::new().units("m"), &[1_i8, 2, 3])
    });
    let end = run.task("end", |task| {
        let offer = task.discover("y", None)?.unwrap();
        assert!(task.discover("z", None)?.is_none());
        let mut field = task.consume("y", &offer.grid, Consume::new())?;
        task.start()?;
        Ok((
            offer.component,
            offer.units,
            field.view::<i8>(0.0)?.done().unwrap().to_vec(),
        ))
    });
    let relay = run.task("relay", |task| {
        let offer = task.discover("x", None)?.unwrap();
        let options = each_step().dtype(offer.dtype).units(offer.units.unwrap());
        let mut out = task.produce("y", &offer.grid, options)?;
        let array = get_once::<i8>(task, &offer.grid, Consume::new())?;
        out.send(0.0, &array).map(drop)
    });
    assert_eq!(
        end.value(),
        ("relay".to_owned(), Some("m".to_owned()), vec![1, 2, 3])
    );
    values(vec![sender, relay]);
}

#[test]
fn large_samples_arrive_whole_however_they_are_sent_and_got() {
    let (run, grid) = (Run::new(&["a", "b"]), plane(1001, 300));
    let expected =
        |step: u32, tile: &Tile| fill(&grid, tile, |cell| step * 1_000_000 + cell as u32);
    let sender = run.task("a", |task| {
        let mut field = task.produce("x", &grid, each_step().dtype(DType::U32))?;
        task.start()?;
        for step in 0..30 {
            let array = expected(step, &Tile::whole(&grid));
            if step % 3 > 0 {
                field.send(step.into(), &array)?;
                continue;
            }
            let mut slot = field.slot(step.into())?.done().unwrap();
            slot.copy_from_slice(&array);
            slot.commit()?;
        }
        Ok(())
    });
    let receiver = run.task("b", |task| {
        let tiles = [Tile::new(0..1001, 7..211), Tile::whole(&grid)];
        let mut band = task.consume("x", &grid, Consume::new().tile(tiles[0].clone()))?;
        let mut whole = task.consume("x", &grid, Consume::new().every(2))?;
        task.start()?;
        let mut arrays = tiles
            .each_ref()
            .map(|tile| vec![0_u32; tile.array_len(&grid)]);
        for step in 0..30 {
            whole.get(step.into(), &mut arrays[1])?;
            band.get(step.into(), &mut arrays[0])?;
            assert!(
                arrays == [expected(step, &tiles[0]), expected(step / 2 * 2, &tiles[1])],
                "step {step}"
            );
        }
        whole.get(30.0, &mut arrays[1]).map(drop)
    });
    receiver.fails(ErrorKind::Ended, &["at t = 30 s"]);
    sender.value();
}

#[test]
fn large_samples_arrive_whole_whichever_stores_copy_them() {
    // Enough sends for two rounds of trials of non-temporal stores.
    const SENDS: u32 = 270;
    let sample = |step: u32, cells: usize| Vec::from_iter((step << 16..).take(cells));
    // The larger one is published in pieces.
    for grid in [plane(1031, 9), plane(1031, 65)] {
        let run = Run::new(&["a", "b"]);
        let sender = run.task("a", |task| {
            let mut out = task.produce("x", &grid, each_step().dtype(couplet::DType::U32))?;
            task.start()?;
            (0..SENDS)
                .try_for_each(|step| out.send(step.into(), &sample(step, grid.len())).map(drop))
        });
        let receiver = run.task("b", |task| {
            let mut input = task.consume("x", &grid, Consume::new())?;
            task.start()?;
            let (mut got, mut torn) = (vec![0; grid.len()], 0);
            for step in 0..SENDS {
                input.get(step.into(), &mut got)?.done().unwrap();
                torn += u32::from(got != sample(step, grid.len()));
            }
            Ok(torn)
        });
        assert_eq!(receiver.value(), 0);
        sender.value();
    }
}
