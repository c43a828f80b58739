//! A model is replaced by the archive of its output.

use couplet::{Consume, DType, Element, Filter, Grid, Produce, Producer, Result, Setup};

use crate::{
    data::Folder,
    runs::{EXPERIMENT, Started},
};

const STEPS: u32 = 6;
/// No whole number of microseconds.
const STEP: f64 = 1.0 / 3.0;
const FIELDS: [&str; 6] = ["masked", "deep", "plane", "counts", "bytes", "ice"];

/// A field's grid, and another to regrid it to.
fn grids(field: &str) -> Result<[Grid; 2]> {
    let [own, other] = [Grid::named("r6x4")?, Grid::named("r5x3")?];
    let levels = [5.0, 20.0];
    Ok(match field {
        "masked" => [
            own.with_mask(&Vec::from_iter((0..24).map(|cell| cell % 5 != 0)))?,
            other,
        ],
        "deep" => [own.with_levels(&levels)?, other.with_levels(&levels)?],
        "plane" => [
            Grid::plane(&[0.1, 1.1, 2.1], &[7.0, 3.0])?.with_x_period(3.0)?,
            Grid::plane(&[-0.7, 0.8], &[4.0, 6.0])?,
        ],
        _ => [own, other],
    })
}

fn send<T: Element>(
    field: &mut Producer,
    time: f64,
    mut value: impl FnMut(usize) -> T,
) -> Result<()> {
    let values = Vec::from_iter((0..field.shape().iter().product()).map(&mut value));
    field.send(time, &values).map(drop)
}

fn model(setup: Setup) -> Result<()> {
    let mut model = setup.join()?;
    let mut fields = Vec::new();
    for name in FIELDS {
        let options = Produce::new().every(STEP);
        let options = match name {
            "masked" => options.units("degC"),
            "deep" => options.dtype(DType::F32).missing(1e20),
            "counts" => options.dtype(DType::I64).missing(-1.0),
            "bytes" => options.dtype(DType::U8),
            _ => options.fraction(name == "ice"),
        };
        fields.push(model.produce(name, &grids(name)?[0], options)?);
    }
    model.start()?;
    let mut random = fastrand::Rng::with_seed(1);
    for time in (0..STEPS).map(|step| f64::from(step) * STEP) {
        let [masked, deep, plane, counts, bytes, ice] = &mut fields[..] else {
            unreachable!()
        };
        send(masked, time, |_| random.f64())?;
        send(deep, time, |_| {
            if random.u8(..5) == 0 {
                1e20
            } else {
                random.f32()
            }
        })?;
        send(plane, time, |_| random.f64())?;
        send(counts, time, |cell| {
            if cell == 3 { -1 } else { random.i64(1 << 60..) }
        })?;
        send(
            bytes,
            time,
            |cell| if cell == 3 { 255 } else { random.u8(..) },
        )?;
        let values = Vec::from_iter((0..24).map(|_| 200.0 + 70.0 * random.f64()));
        let fraction = Vec::from_iter((0..24).map(|_| (1.5 * random.f64() - 0.5).max(0.0)));
        ice.send_with_fraction(time, &values, &fraction)?;
    }
    model.finish().map(drop)
}

/// The bits of everything that it gets, with what that was.
fn listener(setup: Setup) -> Result<Vec<(String, Vec<u64>)>> {
    let mut listener = setup.join()?;
    let mut fields = Vec::new();
    for name in FIELDS {
        let [own, other] = grids(name)?;
        let mean = Consume::new().every(2.0 * STEP).time(Filter::Mean);
        let units = Consume::new().units("K");
        for (how, grid, options) in [
            ("copy", own.without_mask(), Consume::new()),
            ("regridded", other.clone(), units),
            ("mean", other.clone(), mean.clone()),
            ("max", other, mean.time(Filter::Max)),
        ] {
            fields.push((
                format!("{name} {how}"),
                listener.consume(name, &grid, options)?,
            ));
        }
    }
    listener.start()?;
    let mut got = Vec::new();
    for time in (0..STEPS).map(|step| f64::from(step) * STEP) {
        for (what, field) in &mut fields {
            let len = field.shape().iter().product();
            if what == "counts copy" {
                let mut values = vec![0_i64; len];
                field.get(time, &mut values)?;
                got.push((
                    what.clone(),
                    values.into_iter().map(i64::cast_unsigned).collect(),
                ));
                continue;
            }
            let (mut values, mut coverage) = (vec![0.0_f64; len], vec![0.0; len]);
            if field
                .get_with_coverage(time, &mut values, &mut coverage)?
                .is_done()
            {
                got.push((
                    what.clone(),
                    values
                        .into_iter()
                        .chain(coverage)
                        .map(f64::to_bits)
                        .collect(),
                ));
            }
        }
    }
    listener.finish().map(|_| got)
}

#[test]
fn the_others_get_the_same_bits_from_the_archive_as_from_the_model() {
    let folder = Folder::default();
    let setup = |name: &str| {
        Setup::new(name)
            .experiment(folder.path(EXPERIMENT))
            .set("timeout", "300")
            .unwrap()
    };
    let common =
        "duration = 2\nregistration_timeout = 300\n[component.listener]\ncommand = ['listener']\n";
    let sections = |path: &str, option: &str| {
        let sections = FIELDS
            .map(|name| format!("[component.{path}.{name}]\n"))
            .concat();
        format!("{sections}{option} = 'ice_fraction'")
    };
    for tasks in [1, 3] {
        folder.experiment(&format!(
            "{common}[component.model]\ncommand = ['model']\n\
             [component.out]\nkind = 'archive'\nfile = 'out.nc'\ntasks = {tasks}\n{}",
            sections("out.consume", "coverage_variable")
        ));
        let archive = folder.component("out", tasks);
        let live = std::thread::scope(|scope| {
            scope.spawn(|| model(setup("model")).unwrap());
            listener(setup("listener")).unwrap()
        });
        archive.into_iter().map(Started::succeeds).for_each(drop);

        folder.experiment(&format!(
            "{common}[component.model]\nkind = 'data'\nfile = 'out.nc'\ntasks = {tasks}\n{}",
            sections("model.produce", "fraction_variable")
        ));
        let data = folder.component("model", tasks);
        let replayed = listener(setup("listener")).unwrap();
        data.into_iter().map(Started::succeeds).for_each(drop);

        assert_eq!(
            (live.len(), replayed.len()),
            (6 * (6 + 6 + 2 + 2), 6 * (6 + 6 + 2 + 2))
        );
        for (live, replayed) in live.iter().zip(&replayed) {
            assert_eq!(live, replayed);
        }
    }
}

#[test]
fn an_archive_keeps_the_angles_of_its_grid() {
    let folder = Folder::default();
    folder.experiment(
        "duration = 1\nregistration_timeout = 300\n[component.sea]\ncommand = ['sea']\n\
         [component.out]\nkind = 'archive'\nfile = 'sea.nc'\nconsume.u = {}\nconsume.v = {}",
    );
    let archive = folder.component("out", 1);
    let (lon, lat) = ([-1.0, 1.0, -1.0, 1.0], [-1.0, -1.0, 1.0, 1.0]);
    let grid = Grid::curvilinear(2, 2, &lon, &lat).unwrap();
    let grid = grid.with_angles(&[90.0; 4]).unwrap();
    let setup = Setup::new("sea").experiment(folder.path(EXPERIMENT));
    let mut sea = setup.join().unwrap();
    let declare = |name| sea.produce(name, &grid, Produce::new().every(1)).unwrap();
    let mut fields = ["u", "v"].map(declare);
    sea.start().unwrap();
    for time in [0.0, 1.0] {
        send(&mut fields[0], time, |_| 1.0).unwrap();
        send(&mut fields[1], time, |_| 0.0).unwrap();
    }
    sea.finish().unwrap();
    archive.into_iter().map(Started::succeeds).for_each(drop);

    let target = "gridtype = lonlat\nxvals = 0\nyvals = 0\nxinc = 1\nyinc = 1";
    std::fs::write(folder.path("to.txt"), target).unwrap();
    folder.runs(
        "[component.sea]\nkind = 'data'\nfile = 'sea.nc'\nproduce.u = {}\nproduce.v = {}\n\
         [component.out]\nkind = 'archive'\nfile = 'out.nc'\ngrid = 'to.txt'\n\
         consume.u.vector = ['u', 'v']\nconsume.v.vector = ['u', 'v']",
    );
    let got = ["u", "v"].map(|name| crate::real_times::first_cells(&folder, name)[0]);
    crate::data::assert_close(&got, &[0.0, 1.0], 1e-3);
}

#[test]
fn a_field_with_a_fraction_keeps_its_bits_on_its_own_grid() {
    let folder = Folder::default();
    let mut random = fastrand::Rng::with_seed(2);
    let mut values = Vec::from_iter((0..200).map(|_| 200.0 + 70.0 * random.f64()));
    let fractions = Vec::from_iter((0..200).map(|_| (1.2 * random.f64() - 0.2).max(0.0)));
    let mut cells = values.iter().zip(&fractions);
    assert!(cells.any(|(&value, &share)| share > 0.0 && value * share / share != value));
    let data = format!(
        "time = {:?}; v = {values:?}; ice = {fractions:?};",
        Vec::from_iter(0..50)
    );
    let cdl = format!(
        "dimensions: time = UNLIMITED; lat = 2; lon = 2; variables: \
         double time(time); time:units = \"days\"; double lat(lat); double lon(lon); \
         double v(time, lat, lon); double ice(time, lat, lon); \
         data: lat = -45, 45; lon = 0, 180; {}",
        data.replace(['[', ']'], "")
    );
    folder.ncgen("in.nc", &cdl);
    folder.runs(&crate::copy(
        "",
        "fraction_variable = 'ice'",
        "min_coverage = 0.1",
    ));
    for (value, share) in values.iter_mut().zip(fractions) {
        *value = if share < 0.1 { f64::NAN } else { *value };
    }
    crate::data::assert_close(&folder.values("out.nc", "v"), &values, 0.0);
}
