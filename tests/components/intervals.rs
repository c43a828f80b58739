//! Records that are means or sums over intervals, classes or directions, and holes between records.

use std::fs;

use crate::{
    copy,
    data::{Folder, assert_close},
    real_times::{first_cells, write},
};

const MEANS: &str = "v:cell_methods = \"time: mean\";";
const SUMS: &str = "v:cell_methods = \"area: mean time: sum\"; v:units = \"mm\";";
const START: &str = "start = '2005-01-01'";

/// Makes `in.nc`, whose records have these bounds in days, and are stamped at this share of them.
fn records(attributes: &str, stamped_at: f64, bounds: &[[f64; 2]], values: &[f64]) -> Folder {
    let list = |numbers: &[f64]| format!("{numbers:?}").replace(['[', ']'], "");
    let stamps = Vec::from_iter(bounds.iter().map(|[a, b]| a + (b - a) * stamped_at));
    let axis = "double t(t), b(t, two); t:units = \"days since 2005-01-01\"; t:bounds = \"b\";";
    let data = format!(
        "t = {}; b = {};",
        list(&stamps),
        list(bounds.as_flattened())
    );
    let folder = Folder::default();
    write(
        &folder,
        "in.nc",
        "t,",
        &format!("{axis} {attributes}"),
        &data,
        values,
    );
    folder
}

fn daily(attributes: &str, values: &[f64]) -> Folder {
    let bounds = Vec::from_iter((0..values.len()).map(|day| [day as f64, day as f64 + 1.0]));
    records(attributes, 0.5, &bounds, values)
}

/// Makes `in.nc`, with records at these days since the start of a year.
fn instants(attributes: &str, year: &str, days: &[i32], values: &[f64]) -> Folder {
    let folder = Folder::default();
    let rest = format!("int t(t); t:units = \"days since {year}-01-01\"; {attributes}");
    let data = format!("t = {days:?};").replace(['[', ']'], "");
    write(&folder, "in.nc", "t,", &rest, &data, values);
    folder
}

#[track_caller]
fn assert_got(folder: &Folder, [run, produce, consume]: [&str; 3], expected: &[f64]) {
    folder.runs(&copy(run, produce, consume));
    assert_close(&first_cells(folder, "v"), expected, 1e-9);
}

#[track_caller]
fn assert_refused(folder: &Folder, [run, produce, consume]: [&str; 3], reasons: &[&str]) {
    let check = folder
        .experiment(&copy(run, produce, consume))
        .couplet("check");
    check.fails_with(reasons);
}

#[test]
fn a_step_gets_the_same_of_means_wherever_they_are_stamped() {
    let run = &format!("{START}\nduration = '3d'");
    for stamped_at in [0.0, 0.5, 1.0] {
        let bounds = [[0.0, 1.0], [1.0, 2.0], [2.0, 3.0]];
        let folder = records(MEANS, stamped_at, &bounds, &[0.0, 6.0, 18.0]);
        let line = [0.0, 0.0, 3.0, 6.0, 12.0, 18.0, 18.0];
        assert_got(&folder, [run, "", ""], &[0.0, 6.0, 18.0]);
        assert_got(&folder, [run, "every = '36h'", ""], &[2.0, 14.0]);
        assert_got(&folder, [run, "every = '12h'", ""], &line);
        assert_got(&folder, [run, "", "every = '12h'\ntime = 'linear'"], &line);
        let held = [0.0, 0.0, 6.0, 6.0, 18.0, 18.0];
        assert_got(&folder, ["", "every = '12h'\nbetween = 'hold'", ""], &held);
    }
}

#[test]
fn sums_are_shared_out_and_added_up_unless_they_are_rates() {
    let folder = daily(SUMS, &[12.0, 0.0, 6.0]);
    assert_got(
        &folder,
        [START, "every = '12h'", ""],
        &[6.0, 6.0, 0.0, 0.0, 3.0, 3.0],
    );
    assert_got(&folder, [START, "every = '3d'", ""], &[18.0]);
    assert_got(
        &folder,
        [START, "every = '3d'\nunits = 'mm/day'", ""],
        &[6.0],
    );
    let as_instants = "every = '12h'\nattributes.cell_methods = 'time: point'";
    assert_got(&folder, ["", as_instants, ""], &[12.0, 6.0, 0.0, 3.0, 6.0]);
    let too_long = [&format!("{START}\nduration = '3d'"), "every = '2d'", ""];
    assert_refused(&folder, too_long, &["to 2005-01-05", "covers 2005-01-01"]);
}

#[test]
fn months_that_end_on_their_last_day_are_whole_and_repeat_in_other_years() {
    let starts = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365].map(f64::from);
    let bounds = Vec::from_iter(starts.windows(2).map(|it| [it[0], it[1] - 1.0]));
    let days = Vec::from_iter(starts.windows(2).map(|it| it[1] - it[0]));
    let folder = records(SUMS, 0.5, &bounds, &days);
    assert_got(&folder, [START, "", ""], &days);
    let run = "start = '1999-12-01'\nduration = '6mo'";
    assert_got(
        &folder,
        [run, "every = '3mo'\ncyclic = true", ""],
        &[91.0, 92.0],
    );
}

#[test]
fn a_consumer_of_intervals_with_another_period_must_say_what_it_wants() {
    let folder = daily(SUMS, &[1.0, 2.0]);
    let words = ["\"sum\"", "\"mean\"", "\"instant\""];
    assert_refused(&folder, ["", "", "every = '2d'"], &words);
    assert_refused(&folder, ["", "", "every = '1h'"], &["each step's share"]);
    assert_got(&folder, ["", "", "every = '2d'\ntime = 'instant'"], &[1.0]);
}

#[test]
fn an_archive_of_means_or_sums_replays_as_such_whatever_its_units() {
    for (consume, halves) in [
        ("every = '2d'\ntime = 'sum'", [2.0, 2.0, 6.0, 6.0]),
        ("every = '2d'\ntime = 'mean'", [2.0, 2.0, 6.0, 6.0]),
        ("", [1.0, 3.0, 5.0, 7.0]),
    ] {
        let folder = daily(
            &format!("{MEANS} v:units = \"W m-2\";"),
            &[1.0, 3.0, 5.0, 7.0],
        );
        folder.runs(&copy(START, "", consume));
        let archived = first_cells(&folder, "v");
        fs::rename(folder.path("out.nc"), folder.path("in.nc")).unwrap();
        assert_got(&folder, [START, "", ""], &archived);
        assert_got(
            &folder,
            [START, "every = '1d'\nbetween = 'hold'", ""],
            &halves,
        );
        assert_refused(&folder, [START, "", "every = '4d'"], &["over intervals"]);
    }
}

#[test]
fn a_line_between_means_goes_on_across_a_checkpoint() {
    let folder = daily(MEANS, &[0.0, 8.0, 24.0, 0.0]);
    let leg = |days| format!("{START}\nduration = '{days}d'\ncheckpoint_every = '2d'");
    let consume = "every = '12h'\ntime = 'linear'";
    crate::next_leg(&folder, &copy(&leg(2), "", consume))
        .couplet("run")
        .succeeds();
    let restart = format!("{}\nrestart = 'latest'", leg(3));
    // A run from the start would show this.
    folder.run("ncap2 -O -s v(0,:,:)=99 in.nc in.nc");
    crate::next_leg(&folder, &copy(&restart, "", consume))
        .couplet("run")
        .succeeds();
    assert_eq!(
        first_cells(&folder, "v"),
        [0.0, 0.0, 4.0, 8.0, 16.0, 24.0, 12.0]
    );
}

#[test]
fn classes_are_held_and_directions_turn_the_short_way() {
    let folder = instants("v:flag_values = 1., 5.;", "2005", &[0, 2], &[1.0, 5.0]);
    assert_got(&folder, ["", "every = '1d'", ""], &[1.0, 1.0, 5.0]);
    assert_got(
        &folder,
        ["", "every = '1d'\nquantity = 'mean'", ""],
        &[1.0, 3.0, 5.0],
    );
    assert_refused(&folder, ["", "between = 'linear'", ""], &["classes"]);
    assert_refused(&folder, ["", "", "time = 'mean'"], &["classes", "quantity"]);

    let direction = "v:standard_name = \"wind_from_direction\"; v:units = \"degree\";";
    let folder = instants(direction, "2005", &[0, 2], &[350.0, 30.0]);
    assert_got(&folder, ["", "every = '1d'", ""], &[350.0, 10.0, 30.0]);
    assert_got(&folder, ["", "", "every = '4d'\ntime = 'mean'"], &[10.0]);
}

#[test]
fn a_hole_that_the_run_crosses_is_refused_unless_max_gap_allows_it() {
    let folder = instants("", "2005", &[0, 1, 2, 5], &[0.0, 1.0, 2.0, 8.0]);
    let hole = [
        "hole from 2005-01-03T00:00:00 to 2005-01-06",
        "max_gap = \"259200 s\"",
    ];
    assert_refused(&folder, ["", "every = '1d'", ""], &hole);
    assert_refused(&folder, ["", "every = '1d'\nmax_gap = '2d'", ""], &hole);
    let bridged = [0.0, 1.0, 2.0, 4.0, 6.0, 8.0];
    assert_got(
        &folder,
        ["", "every = '1d'\nmax_gap = '259200 s'", ""],
        &bridged,
    );
    assert_got(
        &folder,
        ["duration = '2d'", "every = '1d'", ""],
        &bridged[..3],
    );

    let folder = records(SUMS, 1.0, &[[0.0, 1.0], [2.0, 3.0]], &[2.0, 4.0]);
    assert_refused(
        &folder,
        ["", "every = '1d'", ""],
        &["2005-01-02T00:00:00 to 2005-01-03"],
    );
    assert_got(
        &folder,
        ["", "every = '1d'\nmax_gap = '1d'", ""],
        &[2.0, 3.0, 4.0],
    );
}

#[test]
fn a_climatology_of_365_days_keeps_its_seasons_though_dated_in_a_leap_year() {
    let days = Vec::from_iter(0..365);
    let values = Vec::from_iter(days.iter().copied().map(f64::from));
    for year in ["2000", "0000"] {
        let run = "start = '1950-07-01'\nduration = '1d'";
        let folder = instants("", year, &days, &values);
        assert_got(&folder, [run, "cyclic = true", ""], &[181.0, 182.0]);
    }
}

#[test]
fn time_axes_count_in_years_of_every_spelling() {
    let folder = Folder::default();
    let run = "start = '1001-01-01'\ncalendar = '365_day'";
    for (unit, times) in [
        ("common_years", [1e3, 2e3]),
        ("a", [1e3, 2e3]),
        ("kyr", [1.0, 2.0]),
    ] {
        folder.series(
            "in.nc",
            &format!("{unit} since 1-1-1"),
            "365_day",
            &times,
            &[0.0, 2.0],
        );
        assert_got(&folder, [run, "every = '500y'", ""], &[0.0, 1.0, 2.0]);
    }
}

#[test]
fn months_count_by_their_lengths_in_a_mean_and_its_budget_across_a_checkpoint() {
    let folder = instants("", "2005", &[0, 31, 59], &[0.0, 90.0, 0.0]);
    let consume = "every = '3mo'\ntime = 'mean'\nbudget = true";
    let leg = |months| {
        let run = format!(
            "{START}\nduration = '{months}mo'\ncheckpoint_every = '2mo'\nrestart = 'latest'"
        );
        crate::next_leg(&folder, &copy(&run, "", consume))
            .couplet("run")
            .succeeds()
    };
    let figure = |said: &str, label: &str| {
        let line = said
            .lines()
            .find_map(|line| line.trim().strip_prefix(label));
        let sphere = 4.0 * std::f64::consts::PI * couplet::grid::EARTH_RADIUS.powi(2);
        line.unwrap().trim().parse::<f64>().unwrap() / sphere / 86400.0
    };
    let (first, second) = (leg(2), leg(3));
    let figures = [
        (&first, "sent "),
        (&second, "carried in"),
        (&second, "received"),
    ];
    assert_close(
        &figures.map(|(said, label)| figure(said, label)),
        &[90.0 * 28.0; 3],
        1e-9,
    );
    assert_eq!(first_cells(&folder, "v"), [28.0]);
}

#[test]
fn a_faster_consumer_does_not_get_a_whole_sum_at_each_step() {
    let folder = daily(SUMS, &[12.0, 6.0]);
    for time in ["hold", "linear"] {
        for units in ["", "units = 'm'"] {
            let consume = format!("every = '1h'\ntime = '{time}'\n{units}");
            let words = ["Give the producer every", "time: point"];
            assert_refused(&folder, ["", "", &consume], &words);
        }
    }
    let (run, held) = ("duration = '36h'", "every = '12h'\ntime = 'hold'");
    let halved = format!("{held}\nscale = 0.5");
    assert_got(&folder, [run, "", &halved], &[6.0, 6.0, 3.0, 3.0]);
    let as_instants = "attributes.cell_methods = 'time: point'";
    assert_got(
        &folder,
        ["duration = '1d'", as_instants, held],
        &[12.0, 12.0, 6.0],
    );
}

#[test]
fn a_stated_name_decides_whether_components_are_turned() {
    let (along, true_ones) = (["x_wind", "y_wind"], ["eastward_wind", "northward_wind"]);
    for ([u, v], [stated_u, stated_v], expected) in [
        (along, true_ones, [1.0, 0.0]),
        (true_ones, along, [0.0, 1.0]),
    ] {
        let folder = Folder::default();
        // The grid's rows run north at 0°E 0°N.
        let cdl = format!(
            "dimensions: rlon = 2; rlat = 2; variables: float rlon(rlon), rlat(rlat), \
             u(rlat, rlon), v(rlat, rlon); u:standard_name = {u:?}; v:standard_name = {v:?}; \
             u:grid_mapping = \"pole\"; v:grid_mapping = \"pole\"; int pole; \
             pole:grid_mapping_name = \"rotated_latitude_longitude\"; \
             pole:grid_north_pole_longitude = -90.; pole:grid_north_pole_latitude = 0.; \
             data: rlon = -91, -89; rlat = -1, 1; u = 1, 1, 1, 1; v = 0, 0, 0, 0;"
        );
        folder.ncgen("in.nc", &cdl);
        let target = "gridtype = lonlat\nxvals = 0\nyvals = 0\nxinc = 1\nyinc = 1";
        fs::write(folder.path("to.txt"), target).unwrap();
        folder.runs(&format!(
            "duration = '1d'\n[component.in]\nkind = 'data'\nfile = 'in.nc'\n\
             produce.u = {{ every = '1d', attributes.standard_name = '{stated_u}' }}\n\
             produce.v = {{ every = '1d', attributes.standard_name = '{stated_v}' }}\n\
             [component.out]\nkind = 'archive'\nfile = 'out.nc'\ngrid = 'to.txt'\n\
             consume.u.vector = ['u', 'v']\nconsume.v.vector = ['u', 'v']"
        ));
        let got = ["u", "v"].map(|name| first_cells(&folder, name)[0]);
        assert_close(&got, &expected, 1e-3);
    }
}

#[test]
fn a_stated_attribute_changes_nothing_of_what_flags_mean() {
    let produce = "every = '1d'\nattributes.long_name = 'greenness'";
    for (packing, expected) in [
        ("v:scale_factor = 0.5;", [1.0, 2.0, 3.0]),
        ("", [2.0, 2.0, 6.0]),
    ] {
        let flags = "v:flag_values = -1.; v:flag_meanings = \"water\"; v:units = \"1\";";
        let folder = instants(&format!("{flags} {packing}"), "2005", &[0, 2], &[2.0, 6.0]);
        assert_got(&folder, ["", produce, ""], &expected);
    }
}

/// Runs `couplet analyze` on `v` of `in.nc`, to make `v` of `out.nc`.
fn analyze(folder: &Folder, operation: &str) {
    let mut command = folder.command(env!("CARGO_BIN_EXE_couplet"));
    let line = format!("analyze {operation} in.nc -o out.nc --var v");
    assert!(command.args(line.split(' ')).status().unwrap().success());
    let result = operation.split(' ').next().unwrap();
    folder.run(&format!("ncrename -v {result},v out.nc"));
}

#[test]
fn an_analysis_keeps_differences_and_classes() {
    let warming = "v:units = \"degC\"; v:units_metadata = \"temperature: difference\";";
    let folder = instants(warming, "2005", &[0, 1], &[2.0, 2.0]);
    folder.runs(
        "[component.in]\nkind = 'data'\nfile = 'in.nc'\nproduce.v = {}\n\
         [component.means]\nkind = 'analysis'\n\
         produce.mean = { operation = 'area_mean', var = ['v'] }\n\
         [component.out]\nkind = 'archive'\nfile = 'out.nc'\nconsume.mean.units = 'K'",
    );
    assert_close(&first_cells(&folder, "mean"), &[2.0; 2], 1e-9);

    let folder = instants("v:flag_values = 1., 5.;", "2005", &[0, 2], &[1.0, 5.0]);
    analyze(&folder, "dim_max --dim lon");
    fs::rename(folder.path("out.nc"), folder.path("in.nc")).unwrap();
    assert_got(&folder, ["", "every = '1d'", ""], &[1.0, 1.0, 5.0]);
}

#[test]
fn opposite_directions_in_time_give_a_gap() {
    let direction = "v:standard_name = \"wind_from_direction\"; v:units = \"degree\";";
    let folder = instants(direction, "2005", &[0, 2], &[90.0, 270.0]);
    let gaps = || Vec::from_iter(first_cells(&folder, "v").into_iter().map(f64::is_nan));
    analyze(&folder, "dim_avg --dim time");
    assert_eq!(gaps(), [true]);
    for (produce, consume, expected) in [
        ("every = '1d'", "", &[false, true, false][..]),
        ("", "every = '1d'\ntime = 'linear'", &[false, true, false]),
        ("", "every = '4d'\ntime = 'mean'", &[true]),
    ] {
        folder.runs(&copy("", produce, consume));
        assert_eq!(gaps(), expected);
    }
}

#[test]
fn sums_are_rates_if_their_units_end_per_time() {
    for (units, expected) in [
        ("gC m-2 d-1", 4.0),
        ("g C/m2/day", 4.0),
        ("gC/(m2 day)", 4.0),
        ("gC.m**-2.d**-1", 4.0),
        ("cases per day", 4.0),
        ("gC m-2", 8.0),
        ("W m-2 s", 8.0),
    ] {
        let attributes = format!("v:cell_methods = \"time: sum\"; v:units = {units:?};");
        let folder = daily(&attributes, &[2.0, 6.0]);
        assert_got(&folder, [START, "every = '2d'", ""], &[expected]);
    }
}

#[test]
fn a_sum_that_is_a_rate_replays_as_a_mean_and_keeps_its_other_methods() {
    for methods in ["time: sum area: sum", "time: sum (comment: summed hourly)"] {
        let attributes = format!("v:cell_methods = {methods:?}; v:units = \"kg d-1\";");
        let folder = daily(&attributes, &[2.0, 6.0]);
        assert_got(&folder, [START, "", ""], &[2.0, 6.0]);
        assert!(folder.run("ncdump -h out.nc").contains(methods));
        fs::rename(folder.path("out.nc"), folder.path("in.nc")).unwrap();
        assert_got(&folder, [START, "every = '2d'", ""], &[4.0]);
    }
}

#[test]
fn integer_sums_are_sent_as_floats_if_any_send_splits_a_record() {
    let as_integers = |folder: Folder| {
        folder.run("ncap2 -O -s v=int(v) in.nc in.nc");
        folder
    };
    let folder = as_integers(daily(SUMS, &[1.0, 2.0, 7.0]));
    let late = "start = '2005-01-01T06:00:00'\nduration = '2d'";
    assert_got(&folder, [late, "", ""], &[1.25, 3.25]);
    assert_got(&folder, [START, "", ""], &[1.0, 2.0, 7.0]);
    assert!(folder.run("ncdump -h out.nc").contains("int v("));

    // In 2008, which is a leap year in the run only.
    let bounds = [[1095.0, 1126.0], [1126.0, 1154.0], [1154.0, 1185.0]];
    let attributes = format!("{SUMS} t:calendar = \"noleap\";");
    let folder = as_integers(records(&attributes, 0.5, &bounds, &[1.0, 14.0, 3.0]));
    let run = "start = '2008-01-01'\ncalendar = 'standard'\nduration = '3mo'";
    assert_got(&folder, [run, "", ""], &[1.0, 14.5, 3.0]);
}

#[test]
fn a_mean_over_time_weighs_by_the_bounds_in_any_order_and_gives_no_record_a_gap() {
    for (bounds, expected) in [
        ([[0.0, 10.0], [10.0, 20.0], [24.0, 29.0]], 1.8),
        ([[20.0, 30.0], [10.0, 20.0], [5.0, 10.0]], 1.8),
        ([[0.0, 30.0], [30.0, 40.0], [40.0, 40.0]], 1.25),
        // These end on their last day.
        ([[0.0, 9.0], [10.0, 19.0], [20.0, 24.0]], 1.8),
    ] {
        let folder = records(MEANS, 0.5, &bounds, &[1.0, 2.0, 3.0]);
        analyze(&folder, "dim_avg --dim time");
        assert_close(&first_cells(&folder, "v"), &[expected], 1e-12);
    }
}
