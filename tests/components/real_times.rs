//! What a `data` component makes of times and vectors as real files have them.

use crate::{
    copy,
    data::{Folder, assert_close},
};

/// Makes a file whose variable `v`, along `dimensions`, has each of `values` in all four cells.
pub fn write(
    folder: &Folder,
    name: &str,
    dimensions: &str,
    rest: &str,
    data: &str,
    values: &[f64],
) {
    let cells = Vec::from_iter(
        values
            .iter()
            .flat_map(|value| [value; 4])
            .map(f64::to_string),
    )
    .join(", ");
    let cdl = format!(
        "dimensions: t = {}; two = 2; len = 19; lat = 2; lon = 2; variables: double lat(lat), lon(lon), \
         v({dimensions} lat, lon); {rest} data: lat = -45, 45; lon = 0, 180; v = {cells}; {data}",
        values.len()
    );
    folder.ncgen(name, &cdl);
}

pub fn first_cells(folder: &Folder, name: &str) -> Vec<f64> {
    let reader = couplet::cf::File::open(folder.path("out.nc"))
        .unwrap()
        .reader(name)
        .unwrap();
    let first = |record| {
        let mut value = [0.0];
        reader
            .read(record, &couplet::Tile::new(0..1, 0..1), &mut value)
            .unwrap();
        value[0]
    };
    (0..reader.variable().records()).map(first).collect()
}

fn sent(folder: &Folder, run: &str, produce: &str) -> Vec<f64> {
    folder.runs(&copy(run, produce, ""));
    first_cells(folder, "v")
}

#[test]
fn a_difference_of_temperatures_gets_no_offset() {
    let folder = Folder::default();
    let rest = "v:units = \"degC\"; v:units_metadata = \"temperature: difference\";";
    write(&folder, "in.nc", "", rest, "", &[2.0]);
    folder.runs(&copy("duration = '1d'", "every = '1d'", "units = 'K'"));
    assert_eq!(first_cells(&folder, "v"), [2.0; 2]);
}

#[test]
fn dates_and_calendars_are_found_wherever_the_file_has_them() {
    let folder = Folder::default();
    // 1 March 2000 is day 60 of a year of 360 days, and day 59 of one of 365.
    let days = "units = \"days since 2000-01-01\"";
    for (rest, data, expected) in [
        (
            format!("int t(t); t:{days}; t:calendar_type = \"NO_LEAP\";"),
            "t = 59, 60;",
            1.0,
        ),
        (
            format!("int t(t); t:{days}; :calendar = \"THIRTY_DAY_MONTHS\";"),
            "t = 60, 61;",
            1.0,
        ),
        (
            format!("int t(t); t:{days}; t:month_lengths = 31,28,31,30,31,30,31,31,30,31,30,31;"),
            "t = 59, 60;",
            1.0,
        ),
        (
            format!("int t(t), c(t); t:axis = \"T\"; c:{days}; v:coordinates = \"c\";"),
            "t = 0, 0; c = 59, 60;",
            2.0,
        ),
        (
            "int t(t); t:axis = \"T\"; char Times(t, len);".into(),
            "t = 0, 0; Times = \"2000-02-29_00:00:00\", \"2000-03-01_00:00:00\";",
            2.0,
        ),
    ] {
        write(&folder, "in.nc", "t,", &rest, data, &[1.0, 2.0]);
        assert_eq!(
            sent(&folder, "start = '2000-03-01'", "")[0],
            expected,
            "{rest}"
        );
    }
}

#[test]
fn files_with_a_scalar_time_in_single_precision_and_rounded_grids_make_a_series() {
    let folder = Folder::default();
    for hour in 0..3 {
        let rest = "float when; when:units = \"days since 1850-01-01\"; v:coordinates = \"when\";";
        let data = format!("when = {};", 54786.0 + f64::from(hour) / 24.0);
        write(
            &folder,
            &format!("{hour}.nc"),
            "",
            rest,
            &data,
            &[f64::from(hour)],
        );
    }
    folder.run("ncap2 -O -s lat=lat+1e-6 1.nc 1.nc");
    let files = "file = ['2.nc', '0.nc', '1.nc']";
    assert_eq!(
        sent(&folder, "start = '2000-01-01'", files),
        [0.0, 1.0, 2.0]
    );
}

#[test]
fn a_variable_with_only_a_time_axis_is_sent_as_a_scalar() {
    let folder = Folder::default();
    folder.ncgen(
        "in.nc",
        "dimensions: t = 2; variables: double t(t), v(t); t:units = \"days since 2005-01-01\"; \
         data: t = 0, 2; v = 380, 384;",
    );
    assert_eq!(sent(&folder, "", "every = '1d'"), [380.0, 382.0, 384.0]);
    assert!(folder.run("ncdump -h out.nc").contains("double v(time)"));
}

#[test]
fn components_along_a_rotated_grid_reach_a_consumer_turned() {
    let folder = Folder::default();
    // With its pole on the equator at 90°W, the grid's rows run north at 0°E 0°N.
    folder.ncgen(
        "in.nc",
        "dimensions: rlon = 2; rlat = 2; variables: float rlon(rlon), rlat(rlat), u(rlat, rlon), \
         v(rlat, rlon); u:standard_name = \"x_wind\"; u:grid_mapping = \"pole\"; \
         v:standard_name = \"y_wind\"; v:grid_mapping = \"pole\"; int pole; \
         pole:grid_mapping_name = \"rotated_latitude_longitude\"; \
         pole:grid_north_pole_longitude = -90.; pole:grid_north_pole_latitude = 0.; \
         data: rlon = -91, -89; rlat = -1, 1; u = 1, 1, 1, 1; v = 0, 0, 0, 0;",
    );
    let target = "gridtype = lonlat\nxvals = 0\nyvals = 0\nxinc = 1\nyinc = 1";
    std::fs::write(folder.path("to.txt"), target).unwrap();
    folder.runs(
        "duration = '1d'\n[component.in]\nkind = 'data'\nfile = 'in.nc'\n\
         produce.u.every = '1d'\nproduce.v.every = '1d'\n\
         [component.out]\nkind = 'archive'\nfile = 'out.nc'\ngrid = 'to.txt'\n\
         consume.u.vector = ['u', 'v']\nconsume.v.vector = ['u', 'v']",
    );
    assert_close(
        &["u", "v"].map(|name| first_cells(&folder, name)[0]),
        &[0.0, 1.0],
        1e-3,
    );
    assert!(!folder.run("ncdump -h out.nc").contains("x_wind"));
}

#[test]
fn classes_keep_their_type_unless_the_file_that_is_continued_has_another() {
    let folder = Folder::default();
    folder.ncgen(
        "in.nc",
        "dimensions: lat = 2; lon = 2; variables: double lat(lat), lon(lon); short v(lat, lon); \
         v:flag_values = 1s, 5s; data: lat = -45, 45; lon = 0, 180; v = 5, 5, 5, 1;",
    );
    let stored_as = |run: &str, consume: &str| {
        let text = copy(
            &format!("checkpoint_every = 1\n{run}"),
            "every = 1",
            consume,
        );
        let text = text.replace("'out.nc'", "'out.nc'\ngrid = 'r1x1'");
        crate::next_leg(&folder, &text).couplet("run").succeeds();
        assert!(first_cells(&folder, "v").iter().all(|&class| class == 5.0));
        let file = couplet::cf::File::open(folder.path("out.nc")).unwrap();
        file.reader("v").unwrap().variable().dtype.to_string()
    };
    assert_eq!(stored_as("duration = 1", ""), "i16");
    assert_eq!(stored_as("duration = 2", "dtype = 'f64'"), "f64");
    assert_eq!(stored_as("duration = 3\nrestart = 'latest'", ""), "f64");
}
