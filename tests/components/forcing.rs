//! What a `data` component sends.

use crate::{
    copy,
    data::{Folder, assert_close, data},
};

const DAYS: &str = "days since 2005-01-01";

fn sent(folder: &Folder, run: &str, produce: &str) -> Vec<f64> {
    folder.runs(&copy(run, produce, ""));
    folder.archived("v")
}

#[track_caller]
fn refused(folder: &Folder, run: &str, produce: &str, reasons: &[&str]) {
    folder
        .experiment(&copy(run, produce, ""))
        .couplet("check")
        .fails_with(reasons);
}

#[test]
fn files_in_any_order_and_units_make_one_series() {
    let folder = Folder::default();
    folder.series("a.nc", DAYS, "standard", &[0.0, 1.0], &[0.1, 0.7]);
    folder.series(
        "b.nc",
        "hours since 2005-01-03",
        "gregorian",
        &[0.0, 24.0],
        &[0.3, 1e-30],
    );
    let files = "file = ['b.nc', 'a.nc']";
    assert_eq!(sent(&folder, "", files), [0.1, 0.7, 0.3, 1e-30]);
    let found = sent(
        &folder,
        "start = '2005-01-02'\nduration = '1d'",
        &format!("{files}\nevery = '6h'"),
    );
    assert_close(&found, &[0.7, 0.6, 0.5, 0.4, 0.3], 1e-15);

    folder.series("b.nc", DAYS, "standard", &[1.0, 2.0], &[0.0; 2]);
    refused(
        &folder,
        "",
        files,
        &["a.nc (2005-01-01T00:00:00 to 2005-01-02", "overlap"],
    );
    folder.series("b.nc", DAYS, "noleap", &[2.0, 3.0], &[0.0; 2]);
    refused(&folder, "", files, &["disagree on the calendar"]);
    folder.run("ncatted -a units,v,o,c,degC b.nc");
    refused(&folder, "", files, &["its units are \"degC\" and \"K\""]);
}

#[test]
fn records_are_interpolated_in_the_calendar_of_their_file() {
    let folder = Folder::default();
    folder.series(
        "in.nc",
        "days since 1964-02-28 12:00",
        "noleap",
        &[0.0, 1.0],
        &[0.0, 1.0],
    );
    for calendar in ["noleap", "standard"] {
        let run = format!("start = '1964-03-01'\ncalendar = '{calendar}'\nduration = '12h'");
        assert_eq!(sent(&folder, &run, "every = '12h'"), [0.5, 1.0]);
    }
    // 29 February repeats the 28th.
    let run = "start = '1964-02-28 12:00'\nduration = '2d'";
    assert_eq!(sent(&folder, run, ""), [0.0, 0.0, 1.0]);
}

#[test]
fn a_climatology_of_year_zero_repeats_and_wraps_from_december_to_january() {
    let (folder, coads) = (Folder::default(), data("coads_climatology.cdf"));
    let months = folder.values(&coads, "SST");
    let (january, december) = (&months[..180 * 90], &months[11 * 180 * 90..]);
    let produce = format!("file = {coads:?}\nvariable = 'SST'\ncyclic = true\nevery = '366h'");
    folder.runs(&copy(
        "start = '2005-01-01'\nduration = '366h'",
        &produce,
        "",
    ));
    let found = folder.values("out.nc", "v");
    assert_close(&found[180 * 90..], january, 0.0);
    // December lies at 366 + 11 * 730.485 hours of a year of 8784.
    let weight = 382.665 / (382.665 + 366.0);
    let mixed = (december.iter().zip(january)).map(|(a, b)| (1.0 - weight) * a + weight * b);
    assert_close(&found[..180 * 90], &Vec::from_iter(mixed), 2e-6);
}

#[test]
fn short_cycles_repeat_by_their_spacing_or_in_order() {
    let folder = Folder::default();
    folder.days(3);
    let run = "start = '2005-01-06'\nduration = '2d'";
    assert_eq!(
        sent(&folder, run, "cyclic = true\nevery = '12h'"),
        [2.0, 1.0, 0.0, 0.5, 1.0]
    );
    let in_order = "cyclic = true\nrecords = 'in_order'\nevery = 1";
    assert_eq!(
        sent(&folder, "duration = 4", in_order),
        [0.0, 1.0, 2.0, 0.0, 1.0]
    );
    refused(&folder, "", in_order, &["needs a `duration`"]);
    folder.series("in.nc", DAYS, "standard", &[0.0, 1.0, 5.0], &[0.0; 3]);
    refused(
        &folder,
        run,
        "cyclic = true\nevery = 60",
        &["neither fill whole years"],
    );
    refused(&folder, run, "", &["needs `every`", "not evenly spaced"]);
}

#[test]
fn monthly_records_are_sent_monthly_and_hold_within_their_bounds() {
    let (folder, tas) = (Folder::default(), data("tas_rectilinear_grid_2D.nc"));
    let produce = format!("file = {tas:?}\nvariable = 'tas'");
    folder.runs(&copy(
        "start = '2005-01-01'\nduration = '3mo'",
        &produce,
        "",
    ));
    assert_eq!(
        folder.values("out.nc", "time"),
        [0.0, 31.0 * 86400.0, 59.0 * 86400.0]
    );
    let first = |file, name| folder.values(file, name)[..192 * 96].to_vec();
    assert_close(&first("out.nc", "v"), &first(&tas, "tas"), 0.0);
}

#[test]
fn a_variable_without_time_is_constant() {
    let folder = Folder::default();
    folder.series("one.nc", DAYS, "standard", &[0.0], &[7.0]);
    folder.run("ncwa -a time one.nc in.nc");
    assert_eq!(sent(&folder, "duration = 20", "every = 10"), [7.0; 3]);
    refused(&folder, "", "every = 10", &["needs a `duration`"]);
}

#[test]
fn only_the_send_at_the_very_end_may_lack_its_record() {
    let folder = Folder::default();
    folder.days(3);
    for records in ["", "records = 'in_order'"] {
        let run = "start = '2005-01-01'\nduration = '3d'";
        assert_eq!(sent(&folder, run, records), [0.0, 1.0, 2.0]);
    }
    let (long, early) = (
        "start = '2005-01-01'\nduration = '73h'",
        "start = '2004-12-31'",
    );
    let covers = "covers 2005-01-01T00:00:00 to 2005-01-03T00:00:00";
    refused(
        &folder,
        long,
        "",
        &["from 2005-01-01T00:00:00 to 2005-01-04T00:00:00", covers],
    );
    refused(&folder, early, "", &["from 2004-12-31T00:00:00 on", covers]);
    refused(
        &folder,
        long,
        "records = 'in_order'",
        &["needs 4 records", "has 3"],
    );
}

#[test]
fn values_are_interpolated_with_the_weight_of_their_fraction() {
    let folder = Folder::default();
    folder.series(
        "v.nc",
        DAYS,
        "standard",
        &[0.0, 1.0, 2.0],
        &[99.0, 10.0, 20.0],
    );
    folder
        .run("ncap2 -s ice=v;ice(0,:,:)=0;ice(1,:,:)=25;ice(2,:,:)=75;ice@units=\"%\" v.nc in.nc");
    folder.runs(&copy(
        "",
        "fraction_variable = 'ice'\nevery = '12h'",
        "coverage_variable = 'c'",
    ));
    assert_close(
        &folder.archived("v"),
        &[f64::NAN, 10.0, 10.0, 17.5, 20.0],
        1e-14,
    );
    assert_close(&folder.archived("c"), &[0.0, 0.125, 0.25, 0.5, 0.75], 1e-15);
}

#[test]
fn all_faults_are_listed_at_once_and_nothing_is_written() {
    let folder = Folder::default();
    folder.days(2);
    let produce =
        "[component.in.produce.w]\nvariable = 'V'\n[component.in.produce.x]\nfile = 'no.nc'";
    let other = "[component.other]\nkind = 'archive'\nfile = 'nowhere/out.nc'\ngrid = 'n0'\n\
                 [component.other.consume.v]";
    folder
        .experiment(&copy("", produce, other))
        .couplet("run")
        .fails_with(&[
            "Did you mean \"v\"",
            "no.nc: cannot open",
            "nowhere/out.nc: cannot create",
            "no grid \"n0\"",
        ]);
    assert_eq!(folder.names(), ["experiment.toml", "in.nc", "logs"]);
}

#[test]
fn packed_fields_that_are_mostly_zero_are_read() {
    let folder = Folder::default();
    folder.python(
        "rain = np.zeros((1, 30, 40)); rain[0, 0, :3] = 1, 2, 5\n\
         axes = dict(time=[0], lat=np.arange(30.), lon=np.arange(40.))\n\
         xr.DataArray(rain, axes, name='v').to_netcdf('rain.nc', encoding=dict(v=dict(_FillValue=1e20)))\n\
         xr.DataArray((2 * rain).astype('i2'), axes, name='v').to_netcdf('plain.nc')",
    );
    folder.run("ncatted -a scale_factor,v,o,d,0.5 -a missing_value,v,o,d,1e20 plain.nc");
    folder.run("ncpdq rain.nc nco.nc");
    for file in ["plain.nc", "nco.nc"] {
        let produce = format!("file = {file:?}\nrecords = 'in_order'\nevery = 1");
        folder.runs(&copy("", &produce, ""));
        assert_close(
            &folder.values("out.nc", "v"),
            &folder.values("rain.nc", "v"),
            1e-4,
        );
    }
}

#[test]
fn a_missing_variable_is_one_fault() {
    let folder = Folder::default();
    folder.days(2);
    let text = copy("", "variable = 'w'", "");
    let check = folder.experiment(&text).couplet("check");
    check.fails_with(&["found a fault:", "unknown variable \"w\""]);
}

/// Makes a file whose variable `v` has this type and these attributes, and a value in each of two records.
fn two_records(
    folder: &Folder,
    name: &str,
    [dtype, attributes]: [&str; 2],
    days: &str,
    v: [&str; 2],
) {
    let cells = v.map(|value| [value; 4].join(", ")).join(", ");
    let cdl = format!(
        "dimensions: time = 2; lat = 2; lon = 2; variables: double time(time), lat(lat), lon(lon); \
         time:units = {DAYS:?}; {dtype} v(time, lat, lon); {attributes} \
         data: lat = -45, 45; lon = 0, 180; time = {days}; v = {cells};"
    );
    folder.ncgen(name, &cdl);
}

#[test]
fn a_further_missing_value_is_found_in_single_precision_that_is_sent_as_double() {
    let folder = Folder::default();
    two_records(&folder, "in.nc", ["float", ""], "0, 1", ["1", "1e20"]);
    let found = sent(&folder, "", "missing = 1e20\ndtype = 'f64'");
    assert_close(&found, &[1.0, f64::NAN], 0.0);
}

#[test]
fn an_interpolated_integer_that_would_pass_for_missing_is_refused() {
    let folder = Folder::default();
    two_records(
        &folder,
        "in.nc",
        ["short", "v:_FillValue = 0s;"],
        "0, 1",
        ["-1", "1"],
    );
    let run = folder
        .experiment(&copy("", "every = '12h'", ""))
        .couplet("run");
    run.fails_with(&["0 would pass for missing"]);
}

#[test]
fn files_of_means_and_of_sums_make_no_series_unless_the_method_is_stated() {
    let folder = Folder::default();
    for (name, method, days) in [("a.nc", "mean", "0, 1"), ("b.nc", "sum", "2, 3")] {
        let attribute = format!("v:cell_methods = \"time: {method}\";");
        two_records(&folder, name, ["float", &attribute], days, ["1", "2"]);
    }
    let files = "file = ['a.nc', 'b.nc']";
    refused(&folder, "", files, &["over time are \"mean\" and \"sum\""]);
    let stated = format!("{files}\nattributes.cell_methods = 'time: point'");
    assert_eq!(sent(&folder, "", &stated), [1.0, 2.0, 1.0, 2.0]);
}
