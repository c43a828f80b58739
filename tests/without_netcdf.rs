//! A program that links no NetCDF library loads one when a file needs it.

use std::process::Command;

use couplet::{Consume, Grid, Produce, Result, Setup};

#[test]
fn a_consumer_reads_a_weight_file_in_hdf5() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let weights = folder.path().join("weights.nc");
    let mut nccopy = Command::new("nccopy");
    nccopy.args(["-4", "tests/components/released-1/weights.nc"]);
    assert!(nccopy.arg(&weights).status().unwrap().success());

    let run = format!("without-netcdf-{}", std::process::id());
    let mut task = Setup::new("a").run(run).components(["a"]).join()?;
    let (source, target) = (Grid::named("r8x4")?, Grid::named("r4x2")?);
    let mut producer = task.produce("f", &source, Produce::new().every(1))?;
    let options = Consume::new().weights(weights);
    let mut consumer = task.consume("f", &target, options)?;
    task.start()?;
    let mut found = [0.0; 8];
    let squares = Vec::from_iter((0..32).map(|cell| f64::from(cell * cell)));
    assert!(producer.send(0.0, &squares)?.is_done());
    assert!(consumer.get(0.0, &mut found)?.is_done());
    // By `ncdump`, each target is the mean of one of these cells and the one to its north.
    let expected =
        [0, 2, 4, 6, 16, 18, 20, 22].map(|cell| (squares[cell] + squares[cell + 8]) / 2.0);
    assert_eq!(found, expected);
    task.finish().map(drop)
}
