//! `couplet regrid` on real files, against CDO, xarray and hand calculations.

#![cfg(feature = "cli")]

#[path = "common/data.rs"]
mod data;
#[path = "regrid_command/grids.rs"]
mod grids;
#[path = "regrid_command/meaning.rs"]
mod meaning;
#[path = "regrid_command/targets.rs"]
mod targets;

use std::{fs, process::Output};

use couplet::{Grid, Tile, cf::File};
use data::{Folder, assert_close, data};

const COUPLET: &str = env!("CARGO_BIN_EXE_couplet");
const NAN: f64 = f64::NAN;

fn attempt(folder: &Folder, arguments: &str) -> Output {
    let mut command = folder.command(COUPLET);
    command
        .arg("regrid")
        .args(arguments.split_whitespace())
        .output()
        .unwrap()
}

/// Gives what the command says on standard error.
#[track_caller]
fn regrid(folder: &Folder, arguments: &str) -> String {
    let output = attempt(folder, arguments);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    said
}

#[track_caller]
fn assert_refused(output: Output, words: &str) {
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "{}: {said}",
        output.status
    );
    assert!(
        said.starts_with("error: ") && said.contains(words),
        "{said}"
    );
}

/// All records of a variable, as Couplet reads it, which is quicker than Python.
fn read(folder: &Folder, file: &str, name: &str) -> (Grid, Vec<f64>) {
    let reader = File::open(folder.path(file)).unwrap().reader(name).unwrap();
    let grid = reader.variable().grid.clone();
    let mut values = vec![0.0; grid.len() * reader.variable().records()];
    for (record, values) in values.chunks_mut(grid.len()).enumerate() {
        reader.read(record, &Tile::whole(&grid), values).unwrap();
    }
    (grid, values)
}

/// Numbers as CDL lists them.
fn list(values: impl IntoIterator<Item = f64>) -> String {
    let number = |value: f64| {
        if value.is_nan() {
            "NaN".into()
        } else {
            format!("{value:?}")
        }
    };
    Vec::from_iter(values.into_iter().map(number)).join(", ")
}

/// The attributes of a longitude and a latitude with these names.
fn degrees(lon: &str, lat: &str) -> String {
    format!("{lon}:units = \"degrees_east\"; {lat}:units = \"degrees_north\";")
}

/// Writes `in.nc`, whose four equal cells cover the Earth.
fn small(variables: &str, data: &str) -> Folder {
    let folder = Folder::default();
    let cdl = format!(
        "dimensions: lon = 2; lat = 2; z = 2; variables: float lon(lon); float lat(lat); \
         float z(z); z:units = \"hPa\"; {variables} \
         data: lon = 0, 180; lat = -45, 45; z = 1000, 500; {data}"
    );
    folder.ncgen("in.nc", &cdl);
    folder
}

#[test]
fn coads_equals_cdo_with_the_same_missing_cells() {
    let (folder, coads) = (Folder::default(), data("coads_climatology.cdf"));
    regrid(
        &folder,
        &format!("{coads} out.nc --to n48 --var SST --dtype f64"),
    );
    folder.cdo(&format!("remapcon,n48 -selname,SST {coads} cdo.nc"));
    assert_close(
        &folder.values("out.nc", "SST"),
        &folder.values("cdo.nc", "SST"),
        1e-9,
    );
    assert_eq!(
        folder.cdo("showtimestamp out.nc"),
        folder.cdo("showtimestamp cdo.nc")
    );
    assert!(folder.cdo("griddes out.nc").contains("gaussian"));
}

#[test]
fn levels_and_a_grid_from_a_file_equal_cdo() {
    let (folder, input) = (Folder::default(), data("rectilinear_grid_3D.nc"));
    folder.cdo("const,1,r36x18 grid.nc");
    regrid(
        &folder,
        &format!("{input} out.nc --to grid.nc --var t --dtype f64 --method bilinear"),
    );
    folder.cdo(&format!("remapbil,grid.nc -selname,t {input} cdo.nc"));
    assert_close(
        &folder.values("out.nc", "t"),
        &folder.values("cdo.nc", "t"),
        1e-9,
    );
    assert_eq!(
        folder.cdo("showlevel out.nc"),
        folder.cdo("showlevel cdo.nc")
    );
}

#[test]
fn packed_and_transposed_copies_give_the_same_field() {
    let (folder, coads) = (Folder::default(), data("coads_climatology.cdf"));
    let result = |input| {
        regrid(&folder, &format!("{input} out.nc --to r36x18 --dtype f64"));
        folder.values("out.nc", "SST")
    };
    folder.run(&format!("ncks -v SST -d TIME,0,2 {coads} sst.nc"));
    let plain = result("sst.nc");
    folder.run("ncpdq -a COADSX,TIME,-COADSY sst.nc turned.nc");
    assert_close(&result("turned.nc"), &plain, 1e-12);

    folder.run("ncpdq sst.nc lossy.nc");
    assert_refused(
        attempt(&folder, "lossy.nc out.nc --to r36x18"),
        "cannot be told from data",
    );
    folder.run("ncatted -a _FillValue,,o,f,-32767 -a missing_value,,d,, sst.nc");
    folder.run("ncpdq sst.nc packed.nc");
    assert_close(&result("packed.nc"), &plain, 3e-4);
}

#[test]
fn xarray_finds_the_names_attributes_and_times_of_the_input() {
    let (folder, input) = (Folder::default(), data("tas_rectilinear_grid_2D.nc"));
    regrid(&folder, &format!("{input} out.nc --to r36x18"));
    let printed = folder.python(&format!(
        "old, new = xr.open_dataset({input:?}), xr.open_dataset('out.nc')\n\
         print(np.array_equal(new.time_bnds, old.time_bnds), new.title == old.title, new.history[:14])\n\
         print(new.tas.dims, new.tas.dtype, new.tas.units, new.tas.cell_methods, new.lat_bnds.values[0])"
    ));
    assert_eq!(
        printed,
        "True True couplet regrid\n('time', 'lat', 'lon') float32 K time: mean [-90. -80.]\n"
    );
}

#[test]
fn what_is_not_on_the_grid_comes_along_or_is_named() {
    let folder = Folder::default();
    let said = regrid(&folder, &format!("{} out.nc --to r4x2", data("uv300.nc")));
    assert!(said.ends_with("not numbers on a grid: gw\n"), "{said}");
    assert!(
        folder
            .run("ncdump -h out.nc")
            .contains("time:units = \"month\"")
    );

    let hybrid = data("vinth2p.nc");
    assert_eq!(regrid(&folder, &format!("{hybrid} out.nc --to r4x2")), "");
    assert_eq!(
        folder.values("out.nc", "hyam"),
        folder.values(&hybrid, "hyam")
    );

    let folder = small(
        "float a(lat, lon); a:coordinates = \"height\"; double height; string name;",
        "height = 2;",
    );
    assert!(regrid(&folder, "in.nc out.nc --to r1x1").ends_with(": name\n"));
    assert_eq!(
        folder.python("print(xr.open_dataset('out.nc').a.height.values)"),
        "2.0\n"
    );
}

#[test]
fn each_option_reaches_the_result() {
    let folder = small(
        "float a(lat, lon); a:units = \"Deg C\"; a:_FillValue = -9.f;",
        "a = 10, _, 20, 30;",
    );
    for (flags, name, expected) in [
        ("r1x1 --normalize cell", "a", &[15.0][..]),
        ("r1x1 --coverage", "a_coverage", &[0.75]),
        ("r1x1 --conserve global", "a", &[15.0]),
        ("r1x2 --min-coverage 0.6", "a", &[NAN, 25.0]),
        ("r2x2 --fill nearest", "a", &[10.0, 10.0, 20.0, 30.0]),
        (
            "r1x1 --units K --scale -2 --offset -1 --dtype f64",
            "a",
            &[-587.3],
        ),
        ("r2x2 --dtype u8 --threads 3", "a", &[10.0, NAN, 20.0, 30.0]),
    ] {
        regrid(&folder, &format!("in.nc out.nc --to {flags}"));
        assert_close(&folder.values("out.nc", name), expected, 1e-12);
    }
    regrid(&folder, "in.nc out.nc --to r2x2 --missing -1e20");
    let script = "print(xr.open_dataset('out.nc', mask_and_scale=False).a.values[0, 1])";
    assert_eq!(folder.python(script), "-1e+20\n");
}

#[test]
fn runoff_reaches_the_sea_that_a_mask_gives_and_its_weights_do_the_same() {
    let folder = small(
        "float a(lat, lon); a:_FillValue = -9.f; float sst(lat, lon); sst:_FillValue = -9.f; \
         byte sea(lat, lon);",
        "a = 10, _, 20, 30; sst = 0, 5, _, _; sea = 1, 1, 0, 0;",
    );
    let command = "in.nc out.nc --to in.nc --var a";
    for (flags, expected) in [
        ("--method runoff --mask sst", [30.0, 30.0]),
        ("--method runoff --mask sea --save-weights w.nc", [30.0; 2]),
        ("--weights w.nc --normalize cell", [30.0; 2]),
    ] {
        regrid(&folder, &format!("{command} {flags}"));
        let expected = [expected, [NAN; 2]].concat();
        assert_close(&folder.values("out.nc", "a"), &expected, 1e-6);
    }
    // The one neighbour is sought among the cells that have data.
    let lone = small(
        "float a(lat, lon); a:_FillValue = -9.f;",
        "a = _, _, _, 30;",
    );
    regrid(&lone, "in.nc out.nc --to in.nc --method idw --neighbours 1");
    assert_eq!(lone.values("out.nc", "a"), [30.0; 4]);
    let unmasked = attempt(&folder, "in.nc out.nc --to r2x2 --mask sea");
    assert_refused(unmasked, "r2x2 has no variables");
    let ignored = attempt(&folder, "in.nc out.nc --to r2x2 --spread 100");
    assert_refused(ignored, "spread is for");
}

#[test]
fn higher_orders_take_bounds_and_save_their_weights_and_values_creep_round_land() {
    let folder = Folder::default();
    let cdl = "dimensions: lon = 8; lat = 2; variables: float lon(lon); float lat(lat); \
               double a(lat, lon); double b(lat, lon); b:_FillValue = -9.; byte sea(lat, lon); \
               data: lon = 0, 45, 90, 135, 180, 225, 270, 315; lat = -10, 10; \
               a = 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1; \
               b = 1, _, _, _, _, 9, _, _, _, _, _, _, _, _, _, _; \
               sea = 1, 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0;";
    folder.ncgen("in.nc", cdl);
    let values = |flags: &str, name| {
        regrid(&folder, &format!("in.nc out.nc --var {name} --to {flags}"));
        folder.values("out.nc", name)
    };
    let overshoots = |values: &[f64]| values.iter().any(|&value| value > 1.0 + 1e-9);
    for method in ["conservative2", "bicubic"] {
        let free = values(
            &format!("r32x18 --method {method} --save-weights w.nc"),
            "a",
        );
        assert!(overshoots(&free));
        assert_close(&values("r32x18 --weights w.nc", "a"), &free, 1e-12);
        assert!(!overshoots(&values(
            &format!("r32x18 --method {method} --bounded"),
            "a"
        )));
    }
    let crept = values("in.nc --mask sea --fill creep", "b");
    assert_close(&crept[..6], &[1.0, 1.0, 1.0, 1.0, NAN, 9.0], 0.0);
}

#[test]
fn levels_are_picked_or_interpolated_in_the_inputs_units() {
    let folder = small("float a(z, lat, lon);", "a = 8, 8, 8, 8, 4, 4, 4, 4;");
    folder.run("ncap2 -s z=z*75;z@units=\"Pa\" in.nc grid.nc");
    for (flags, expected) in [
        ("r1x1 --levels 500", &[4.0][..]),
        ("r1x1 --levels 875 --vertical linear", &[7.0]),
        (
            "grid.nc --vertical linear",
            &[6.0, 6.0, 6.0, 6.0, NAN, NAN, NAN, NAN],
        ),
    ] {
        regrid(&folder, &format!("in.nc out.nc --to {flags}"));
        assert_close(&folder.values("out.nc", "a"), expected, 1e-12);
    }
}

#[test]
fn integers_stay_exact_and_get_a_fill_value_only_if_needed() {
    let folder = small(
        "uint64 a(lat, lon);",
        "a = 18446744073709551615, 9007199254740993, 0, 1;",
    );
    regrid(&folder, "in.nc out.nc --to in.nc");
    let script = "print(*xr.open_dataset('out.nc').a.values[0])";
    assert_eq!(
        folder.python(script),
        "18446744073709551615 9007199254740993\n"
    );

    let folder = small("short a(z, lat, lon);", "a = 8, 8, 8, 8, 4, 4, 4, 4;");
    regrid(
        &folder,
        "in.nc out.nc --to r1x1 --levels 500,100 --vertical linear",
    );
    assert_close(&folder.values("out.nc", "a"), &[4.0, NAN], 0.0);
}

#[test]
fn a_vector_keeps_its_speed_at_the_pole() {
    let folder = Folder::default();
    folder.python(
        "lon, lat = np.arange(0, 360, 10.0), np.arange(-89, 90, 2.0)\n\
         field = lambda f: (('lat', 'lon'), -f(np.radians(lon)) + 0 * lat[:, None])\n\
         xr.Dataset({'u': field(np.sin), 'v': field(np.cos)}, {'lon': lon, 'lat': lat}).to_netcdf('in.nc')",
    );
    regrid(
        &folder,
        "in.nc out.nc --to r4x3 --vector u,v --method bilinear",
    );
    assert_close(
        &folder.values("out.nc", "u")[8..],
        &[0.0, -1.0, 0.0, 1.0],
        1e-3,
    );
    assert_close(
        &folder.values("out.nc", "v")[8..],
        &[-1.0, 0.0, 1.0, 0.0],
        1e-3,
    );
}

#[test]
fn a_refusal_names_the_cause_and_changes_no_file() {
    let folder = small(
        "float a(lat, lon); a:units = \"K\"; float b(z, lat, lon);",
        "a = 1, 2, 3, 400;",
    );
    fs::write(folder.path("out.nc"), "old").unwrap();
    std::os::unix::fs::symlink("in.nc", folder.path("link.nc")).unwrap();
    fs::copy(folder.path("in.nc"), folder.path("x.nc.partial")).unwrap();
    let contents = || {
        folder
            .names()
            .into_iter()
            .map(|name| fs::read(folder.path(&name)).unwrap())
    };
    let before: Vec<_> = contents().collect();
    let points = format!("{} out.nc --to n48", data("camse_unstructured_grid.nc"));
    for (arguments, words) in [
        (&*points, "48602 points have no cells"),
        ("in.nc ./in.nc --to n4", "would replace the input"),
        ("link.nc in.nc --to n4", "would replace the input"),
        ("x.nc.partial x.nc --to n4", "would replace the input"),
        ("x.nc.partial in.nc --to in.nc", "would replace the input"),
        (
            "in.nc o.nc --to n4 --save-weights ./o.nc",
            "names the output",
        ),
        ("in.nc . --to n4", "not a regular file"),
        ("in.nc absent/out.nc --to n4", "No such file"),
        ("absent.nc out.nc --to n4", "No such file"),
        ("in.nc out.nc --to n4 --var A", "Did you mean \"a\""),
        (
            "in.nc out.nc --to n4 --method bilinaer",
            "Did you mean \"bilinear\"",
        ),
        ("in.nc out.nc --to n4 --units m", "dimensions differ"),
        ("in.nc out.nc --to n4 --vector a,b", "different grids"),
        ("in.nc out.nc --to n4 --vertical linear", "needs --levels"),
        ("in.nc out.nc --to n4 --dtype u8", "does not fit"),
    ] {
        assert_refused(attempt(&folder, arguments), words);
        assert!(contents().eq(before.clone()), "{arguments}");
    }
}

#[test]
fn running_out_of_room_is_an_error_that_leaves_the_old_output() {
    let folder = Folder::default();
    fs::write(folder.path("out.nc"), "old").unwrap();
    // A limit on the size of files makes a write fail as a full disk does.
    for blocks in [8, 400] {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
        let arguments = [
            "-c",
            &script,
            "sh",
            COUPLET,
            "regrid",
            &data("coads_climatology.cdf"),
        ];
        let output = folder
            .command("sh")
            .args(arguments)
            .args(["out.nc", "--to", "r72x36"])
            .output();
        assert_refused(
            output.unwrap(),
            "out.nc: cannot write the file: File too large",
        );
        assert_eq!(folder.names(), ["out.nc"]);
        assert_eq!(fs::read(folder.path("out.nc")).unwrap(), b"old");
    }
}
