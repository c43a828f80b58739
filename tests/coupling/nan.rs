//! A model that has blown up is not averaged away.

use couplet::{Consume, Fill, Filter, Grid, Nan, Produce, Result};

use crate::harness::Run;

/// Sends ones three times, with a NaN in the second sample, and gives the sum of all that is got.
fn exchange(source: &Grid, produce: Produce, target: &str, consume: Consume) -> Result<f64> {
    let run = Run::new(&["sea"]);
    let task = run.task("sea", |task| {
        let target = Grid::named(target)?;
        let mut sst = task.produce("sst", source, produce.clone().every(1))?;
        let mut other = task.produce("other", source, Produce::new().every(1))?;
        let mut consumer = task.consume("sst", &target, consume.clone())?;
        task.start()?;
        let (mut got, ones, mut total) = (vec![0.0; target.len()], vec![1.0; source.len()], 0.0);
        for time in [0.0, 1.0, 2.0] {
            let mut values = ones.clone();
            values[6] = if time == 1.0 { f64::NAN } else { 1.0 };
            sst.send(time, &values)?;
            other.send(time, &ones)?;
            if consumer.get(time, &mut got)?.is_done() {
                total += got.iter().sum::<f64>();
            }
        }
        Ok(total)
    });
    task.outcome().expect("the task reports")
}

/// Each way to leave a cell out, with its target.
fn ways() -> [(&'static str, Consume); 4] {
    let merged = Consume::new().sources(["sea", "sea"]);
    [
        ("r2x2", Consume::new()),
        ("r4x2", Consume::new().fill(Fill::Nearest)),
        ("r4x2", Consume::new().every(2).time(Filter::Mean)),
        ("r4x2", merged.fields(["sst", "other"])),
    ]
}

#[test]
fn a_nan_that_would_be_left_out_fails_with_the_field_cell_time_and_option() {
    let source = Grid::named("r4x2").unwrap();
    for (target, consume) in ways() {
        let error = exchange(&source, Produce::new(), target, consume).unwrap_err();
        for words in ["\"sst\" at t = 1 s", "x = 2, y = 1", "nan = \"missing\""] {
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}

#[test]
fn other_tasks_hear_of_the_field_and_time_at_which_a_mean_met_a_nan() {
    for in_place in [false, true] {
        let run = Run::new(&["sea", "air"]);
        let sea = run.task("sea", |task| {
            let mut sst = task.produce("sst", &Grid::named("r4x2")?, Produce::new().every(1))?;
            task.start()?;
            if !in_place {
                return sst.send(0.0, &[f64::NAN; 8]).map(drop);
            }
            let mut slot = sst.slot::<f64>(0.0)?.done().expect("it is due");
            slot.fill(f64::NAN);
            slot.commit()
        });
        let air = run.task("air", |task| {
            let mean = Consume::new().every(2).time(Filter::Mean).lag(1);
            let mut sst = task.consume("sst", &Grid::named("r4x2")?, mean)?;
            task.start()?;
            for time in [0.0, 2.0] {
                sst.get(time, &mut [0.0; 8]).map(drop)?;
            }
            Ok(())
        });
        for task in [sea, air] {
            let told = task.outcome().unwrap().unwrap_err().to_string();
            assert!(told.contains("cannot send \"sst\" at t = 0 s"), "{told}");
            assert_eq!(told.matches("sea[0]").count(), 1, "{told}");
        }
    }
}

#[test]
fn a_nan_is_a_gap_if_the_producer_or_its_mask_says_so() {
    let source = Grid::named("r4x2").unwrap();
    let mask = Vec::from_iter((0..8).map(|cell| cell != 6));
    let masked = source.clone().with_mask(&mask).unwrap();
    for ((target, consume), total) in ways().into_iter().zip([12.0, 24.0, 8.0, 24.0]) {
        let missing = Produce::new().nan(Nan::Missing);
        assert_eq!(
            exchange(&source, missing, target, consume.clone()),
            Ok(total)
        );
        exchange(&masked, Produce::new(), target, consume).unwrap();
    }
}

#[test]
fn a_copy_passes_a_nan_on() {
    let source = Grid::named("r4x2").unwrap();
    for consume in [Consume::new(), Consume::new().scale(2.0)] {
        let total = exchange(&source, Produce::new(), "r4x2", consume);
        assert!(total.unwrap().is_nan());
    }
}
