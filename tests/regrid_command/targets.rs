//! Files that describe a grid and hold no field.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn target(folder: &Folder, name: &str) -> couplet::Result<Grid> {
    couplet::cf::grid(name, &folder.path(""))
}

fn described(folder: &Folder, text: impl AsRef<[u8]>) -> couplet::Result<Grid> {
    fs::write(folder.path("grid.txt"), text).unwrap();
    target(folder, "grid.txt")
}

#[test]
fn what_cdo_prints_of_a_grid_gives_that_grid() {
    let folder = Folder::default();
    let rotated = "gridtype = projection\nxsize = 3\nysize = 2\nxname = rlon\nyname = rlat\n\
        xunits = degrees\nyunits = degrees\nxfirst = 0\nxinc = 1\nyfirst = 0\nyinc = 1\n\
        grid_mapping = pole\ngrid_mapping_name = rotated_latitude_longitude\n\
        grid_north_pole_longitude = -162\ngrid_north_pole_latitude = 39.25";
    fs::write(folder.path("rotated.txt"), rotated).unwrap();
    for making in [
        "const,1,global_30",
        "const,1,n4",
        "const,1,rotated.txt",
        "setgridtype,curvilinear -const,1,r8x4",
        "setgridtype,unstructured -const,1,r8x4",
    ] {
        folder.cdo(&format!("{making} grid.nc"));
        let (own, told) = (
            target(&folder, "grid.nc").unwrap(),
            described(&folder, folder.cdo("griddes grid.nc")).unwrap(),
        );
        assert_eq!(told.to_string(), own.to_string());
        let numbers = |grid: &Grid| {
            let cells = [grid.centres(), grid.corners()].map(|it| it.unwrap_or_default().concat());
            [
                grid.x(),
                grid.y(),
                grid.y_bounds().as_flattened(),
                &cells.concat(),
            ]
            .concat()
        };
        assert_close(&numbers(&told), &numbers(&own), 1e-4);
    }
    folder.cdo("const,1,global_2.5 grid.nc");
    assert_eq!(
        target(&folder, "grid.nc").unwrap(),
        Grid::named("global_2.5").unwrap()
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_description_is_read_however_it_was_typed_and_saved(
        lines in Just(vec!["gridtype=lonlat", "xsize=3", "xfirst=-2.5", "xinc=5", "yvals=40|42.5", "xunits=\"degrees\""]).prop_shuffle(),
        equals in "[ \t]{0,2}=[ \t]{0,2}| ",
        between in ",| |, |\t|\n  ",
        end in "[ \t]{0,2}( # a remark, größer)?(\n|\r\n|\r){1,2}",
        upper: bool,
        encoding in 0..3,
    ) {
        let text = lines.join(&end).replace('=', &equals).replace('|', &between);
        let text = if upper { text.to_uppercase() } else { text };
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => format!("\u{feff}{text}").into_bytes(),
            _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        prop_assert_eq!(described(&Folder::default(), bytes), Grid::lonlat(&[-2.5, 2.5, 7.5], &[40.0, 42.5]));
    }
}

#[test]
fn a_faulty_description_is_refused_with_the_cause() {
    let folder = Folder::default();
    for (rest, words) in [
        ("xfirst = 0\nxinc = 2,5", "write decimals with a point"),
        ("xfirst = 0\nxincr = 1", "Did you mean \"xinc\""),
        ("xfirst = 0", "needs xfirst and xinc"),
        ("xvals = 1 2 3", "has 3 numbers, and needs 2"),
        (
            "xvals = 1 2\nxsize = 3",
            "line 5 gives xsize a second value",
        ),
        ("xvals = 1 2\ngridsize = 5", "has 4 cells"),
        ("xvals = 1 2E", "no number"),
    ] {
        let refusal = described(
            &folder,
            format!("gridtype = lonlat\nxsize = 2\nyvals = 0 1\n{rest}"),
        );
        let message = refusal.unwrap_err().to_string();
        assert!(
            message.contains(words) && message.contains("grid.txt"),
            "{message}"
        );
    }
}

#[test]
fn an_esmf_cell_of_several_polygons_is_refused_whatever_parts_them() {
    let folder = small("float a(lat, lon);", "a = 7, 7, 7, 7;");
    for (mark, attributes) in [
        (-8, ""),
        (-80, "elementConn:polygon_break_value = -80;"),
        (0, "elementConn:polygon_break_value = 0;"),
        (
            -1,
            "elementConn:polygon_break_value = -1; elementConn:_FillValue = -1;",
        ),
    ] {
        let cdl = format!(
            "dimensions: n = 6; e = 1; m = 7; two = 2; variables: double nodeCoords(n, two); \
             int elementConn(e, m), numElementConn(e); {attributes} data: numElementConn = 7; \
             nodeCoords = 0, 0, 9, 0, 9, 9, 30, 0, 39, 0, 39, 9; elementConn = 1, 2, 3, {mark}, 4, 5, 6;"
        );
        let refusal = couplet::cf::grid("mesh.nc", folder.ncgen("mesh.nc", &cdl).parent().unwrap());
        assert!(
            refusal
                .unwrap_err()
                .to_string()
                .contains("several polygons")
        );
    }
}

#[test]
fn scrip_esmf_and_ugrid_files_give_their_cells() {
    let folder = small("float a(lat, lon);", "a = 1, 2, 3, 4;");
    let scrip = "dimensions: n = 4; c = 4; r = 2; variables: int grid_dims(r), grid_imask(n); \
        double grid_center_lon(n), grid_center_lat(n), grid_corner_lon(n, c), grid_corner_lat(n, c); \
        data: grid_dims = 2, 2; grid_imask = 1, 0, 1, 1; grid_center_lon = 0, 10, 0, 10; \
        grid_center_lat = 0, 0, 10, 10; \
        grid_corner_lon = 355, 5, 5, 355, 5, 15, 15, 5, 355, 5, 5, 355, 5, 15, 15, 5; \
        grid_corner_lat = -5, -5, 5, 5, -5, -5, 5, 5, 5, 5, 15, 15, 5, 5, 15, 15;";
    let esmf = "dimensions: n = 4; e = 2; m = 4; two = 2; variables: double nodeCoords(n, two); \
        int elementConn(e, m), numElementConn(e), elementMask(e); data: \
        nodeCoords = 0, 0, 9, 0, 9, 9, 0, 9; elementConn = 1, 2, 3, -1, 1, 3, 4, -1; \
        numElementConn = 3, 3; elementMask = 1, 0;";
    let ugrid = format!(
        "dimensions: n = 3; f = 1; variables: int m, t(f, n); m:node_coordinates = \"x y\"; \
         m:face_node_connectivity = \"t\"; double x(n), y(n); {} data: t = 0, 1, 2; x = 0, 9, 0; y = 0, 0, 9;",
        degrees("x", "y")
    );
    let shared = "dimensions: x = 1; y = 1; xb = 2; yb = 2; variables: double lon_b(yb, xb), \
        lat_b(yb, xb), lon(y, x), lat(y, x); data: lon = 1; lat = 1; lon_b = 0, 2, 0, 2; lat_b = 0, 0, 2, 2;";
    for (cdl, kind, expected) in [
        (scrip, "2 x 2 lon-lat", &[2.0, NAN, 3.0, 3.0][..]),
        (esmf, "2 unstructured cells", &[3.0, NAN]),
        (&ugrid, "1 unstructured cells", &[3.0]),
        (shared, "1 x 1 curvilinear", &[3.0]),
    ] {
        folder.ncgen("grid.nc", cdl);
        regrid(&folder, "in.nc out.nc --to grid.nc");
        let (grid, values) = read(&folder, "out.nc", "a");
        assert_eq!(grid.to_string(), kind);
        assert_close(&values, expected, 1e-6);
    }
}

#[test]
fn a_file_without_coordinates_takes_its_grid_from_the_weights_or_another_file() {
    let folder = small("float a(lat, lon);", "a = 1, 2, 3, 4;");
    regrid(&folder, "in.nc out.nc --to r2x4 --save-weights weights.nc");
    let (grid, expected) = read(&folder, "out.nc", "a");
    folder.ncgen(
        "bare.nc",
        "dimensions: time = 1; cell = 4; deep = 2; variables: float a(time, cell, deep); \
         data: a = 1, 1, 2, 2, 3, 3, 4, 4;",
    );
    for flags in ["--weights weights.nc", "--from in.nc --to r2x4"] {
        regrid(&folder, &format!("bare.nc out.nc {flags}"));
        let (found, values) = read(&folder, "out.nc", "a");
        assert_close(found.y(), grid.y(), 1e-12);
        assert_close(&values, &expected.repeat(2), 1e-6);
    }
}

#[test]
fn an_array_with_rows_and_columns_swapped_is_refused_also_with_one_record() {
    let folder = Folder::default();
    folder.ncgen(
        "bare.nc",
        "dimensions: time = 1; i = 4; j = 2; variables: float a(time, i, j); \
         data: a = 1, 2, 3, 4, 5, 6, 7, 8;",
    );
    let output = attempt(&folder, "bare.nc out.nc --from r4x2 --to r2x2");
    assert_refused(output, "no variable has the rows and columns of");
}
