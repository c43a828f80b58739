//! Periods, lags and filters, by example. `schedules` has them at random.

use couplet::{Consume, Filter, Grid, Lag, Normalize, Period, Produce, Status};

use crate::harness::{Run, plane};

#[test]
fn between_exchanges_the_buffer_keeps_its_value() {
    let (run, grid) = (Run::new(&["a"]), plane(1, 1));
    let task = run.task("a", |task| {
        let mut out = task.produce("x", &grid, Produce::new().every(900))?;
        let mut back = task.consume("x", &grid, Consume::new().every(1800).lag(1800))?;
        task.start()?;
        let (mut buffer, mut seen) = ([-1.0], Vec::new());
        for time in [0.0, 900.0, 1800.0, 2700.0, 3600.0] {
            out.send(time, &[time + 1.0])?;
            seen.push((back.get(time, &mut buffer)?, buffer[0]));
        }
        use Status::{Done, NoData, NotDue};
        assert_eq!(
            seen,
            [
                (NoData, -1.0),
                (NotDue, -1.0),
                (Done(()), 1.0),
                (NotDue, 1.0),
                (Done(()), 1801.0)
            ]
        );
        Ok(())
    });
    task.value();
}

#[test]
fn monthly_means_cover_the_days_of_each_month_in_the_calendar() {
    // The mean of the day numbers from `first` up to `next`.
    let mean = |first: f64, next: f64| (first + next - 1.0) / 2.0;
    for (calendar, starts) in [
        ("standard", [0.0, 31.0, 60.0, 91.0]),
        ("noleap", [0.0, 31.0, 59.0, 90.0]),
        ("360_day", [0.0, 30.0, 60.0, 90.0]),
    ] {
        let run = Run::new(&["a"])
            .set("start", "2004-01-01")
            .set("calendar", calendar);
        let task = run.task("a", |task| {
            let grid = plane(1, 1);
            let mut out = task.produce("x", &grid, Produce::new().every(86400))?;
            let options = Consume::new()
                .every(Period::Months(1))
                .time(Filter::Mean)
                .lag(Lag::Step);
            let mut back = task.consume("x", &grid, options)?;
            task.start()?;
            let mut means = Vec::new();
            for day in (0..100).map(f64::from) {
                let window = back.next_window()?.unwrap().map(|time| time / 86400.0);
                means.extend(
                    back.view::<f64>(day * 86400.0)?
                        .done()
                        .map(|mean| (window, mean[0])),
                );
                out.send(day * 86400.0, &[day])?;
            }
            Ok(means)
        });
        let expected = starts
            .windows(2)
            .map(|month| ([month[0], month[1]], mean(month[0], month[1])));
        assert_eq!(task.value(), Vec::from_iter(expected), "{calendar}");
    }
}

#[test]
fn a_changing_fraction_weights_the_mean_in_time_and_space() {
    let run = Run::new(&["ice"]);
    let task = run.task("ice", |task| {
        let cell = Grid::plane_with_bounds(&[1.0], &[0.5], Some(&[0.0, 2.0]), Some(&[0.0, 1.0]))?;
        let mut out = task.produce("t", &plane(2, 1), Produce::new().every(1).fraction(true))?;
        let mean = Consume::new().every(2).lag(1).time(Filter::Mean);
        let mut valid = task.consume("t", &cell, mean.clone().missing(-1.0))?;
        let mut whole = task.consume("t", &cell, mean.normalize(Normalize::Cell))?;
        task.start()?;
        let sends = [
            ([8.0, 4.0], [1.0, 0.5]),
            ([f64::NAN, 12.0], [0.0, 0.5]),
            ([5.0, 5.0], [0.0; 2]),
            ([5.0, 5.0], [0.0; 2]),
        ];
        let mut got = Vec::new();
        for step in 0..=4 {
            let (time, mut value, mut coverage, mut total) = (step as f64, [0.0], [0.0], [9.0]);
            if valid
                .get_with_coverage(time, &mut value, &mut coverage)?
                .is_done()
                | whole.get(time, &mut total)?.is_done()
            {
                got.push([value[0], coverage[0], total[0]]);
            }
            match sends.get(step) {
                Some((values, fractions)) if step % 2 == 0 => {
                    out.send_with_fraction(time, values, fractions)?;
                }
                Some((values, fractions)) => {
                    let mut slot = out.slot::<f64>(time)?.done().unwrap();
                    slot.with_fraction().0.copy_from_slice(values);
                    slot.with_fraction().1.copy_from_slice(fractions);
                    slot.commit()?;
                }
                None => {}
            }
        }
        Ok(got)
    });
    // Value x fraction sums to 16 over two cells and two steps, and the fraction to 2.
    assert_eq!(task.value(), [[8.0, 0.5, 4.0], [-1.0, 0.0, 0.0]]);
}

#[test]
fn a_skipping_consumer_does_not_hold_up_the_fields_that_it_does_take() {
    let (run, grid) = (Run::new(&["a", "b"]), plane(1, 1));
    let sender = run.task("a", |task| {
        let mut fields = [
            task.produce("rare", &grid, Produce::new().every(1))?,
            task.produce("steady", &grid, Produce::new().every(1))?,
        ];
        task.start()?;
        for time in (0..=50).map(f64::from) {
            fields
                .iter_mut()
                .try_for_each(|field| field.send(time, &[time]).map(drop))?;
        }
        Ok(())
    });
    let receiver = run.task("b", |task| {
        let mut rare = task.consume("rare", &grid, Consume::new().skip(true))?;
        let mut steady = task.consume("steady", &grid, Consume::new())?;
        task.start()?;
        (0..=50).try_for_each(|step| steady.get(step.into(), &mut [0.0]).map(drop))?;
        Ok(rare.view::<f64>(50.0)?.done().unwrap()[0])
    });
    assert_eq!((receiver.value(), sender.value()), (50.0, ()));
}

#[test]
fn a_model_with_short_steps_exchanges_and_checkpoints_on_the_very_step() {
    const YEAR: f64 = 365.0 * 86400.0;
    let run = Run::new(&["a"]).set("checkpoint_every", YEAR);
    let (dir, name) = (run.dir().to_owned(), run.name.clone());
    let run = run.set("checkpoint_dir", dir.display());
    let task = run.task("a", |task| {
        let mut out = task.produce("x", &plane(1, 1), Produce::new().every(YEAR))?;
        task.start()?;
        let (mut saved, mut sent) = (Vec::new(), Vec::new());
        let near_the_end = (-5..5).map(|step| YEAR + f64::from(step) * 20.0);
        for time in [0.0].into_iter().chain(near_the_end) {
            saved.extend(task.checkpoint_due(time)?.map(|_| time));
            sent.extend(out.send(time, &[time])?.done().map(|()| time));
        }
        Ok((saved, sent))
    });
    assert_eq!(task.value(), (vec![YEAR], vec![0.0, YEAR]));
    assert!(dir.join(name + "-31536000").exists());
}
