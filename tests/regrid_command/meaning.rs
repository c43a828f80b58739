//! What a file says about its values, its levels and its other dimensions.

use super::*;

#[test]
fn totals_are_kept_and_classes_are_not_averaged() {
    let folder = small(
        "short people(lat, lon); people:cell_methods = \"time: mean (interval: 1 day) area: sum\"; \
         float mass(lat, lon); mass:cell_methods = \"area: sum where sea\"; mass:units = \"kg m-2\"; \
         byte soil(lat, lon); soil:flag_values = 1b, 9b;",
        "people = 1, 2, 3, 5; mass = 1, 2, 3, 6; soil = 1, 9, 9, 9;",
    );
    assert_eq!(regrid(&folder, "in.nc out.nc --to r1x2"), "");
    assert_close(&read(&folder, "out.nc", "people").1, &[3.0, 8.0], 1e-12);
    assert_close(&read(&folder, "out.nc", "mass").1, &[1.5, 4.5], 1e-6);
    regrid(&folder, "in.nc out.nc --to r4x2");
    assert_close(
        &read(&folder, "out.nc", "people").1[..4],
        &[0.5, 0.75, 1.0, 0.75],
        1e-12,
    );
    assert!(
        read(&folder, "out.nc", "soil")
            .1
            .iter()
            .all(|it| [1.0, 9.0].contains(it))
    );
    regrid(&folder, "in.nc out.nc --to r1x1");
    assert_eq!(read(&folder, "out.nc", "soil").1, [9.0]);
    assert_eq!(
        regrid(&folder, "in.nc out.nc --to r1x1 --normalize cell"),
        ""
    );
    let said = regrid(&folder, "in.nc out.nc --to r4x2 --method bilinear");
    assert!(
        said.contains("--method conservative keeps totals") && said.contains("soil holds classes")
    );
}

#[test]
fn components_along_a_rotated_grid_are_turned_unasked() {
    let folder = Folder::default();
    // With its pole on the equator at 90°W, the grid's rows run north at 0°E 0°N.
    folder.ncgen(
        "in.nc",
        "dimensions: rlon = 2; rlat = 2; variables: float rlon(rlon), rlat(rlat), u(rlat, rlon), \
         v(rlat, rlon); u:standard_name = \"sea_water_x_velocity\"; u:grid_mapping = \"pole\"; \
         v:standard_name = \"sea_water_y_velocity\"; v:grid_mapping = \"pole\"; int pole; \
         pole:grid_mapping_name = \"rotated_latitude_longitude\"; \
         pole:grid_north_pole_longitude = -90.; pole:grid_north_pole_latitude = 0.; \
         data: rlon = -91, -89; rlat = -1, 1; u = 1, 1, 1, 1; v = 0, 0, 0, 0;",
    );
    fs::write(
        folder.path("to.txt"),
        "gridtype=lonlat\nxvals=0\nyvals=0\nxinc=1\nyinc=1",
    )
    .unwrap();
    assert_eq!(regrid(&folder, "in.nc out.nc --to to.txt"), "");
    let found = ["u", "v"].map(|name| read(&folder, "out.nc", name).1[0]);
    assert_close(&found, &[0.0, 1.0], 1e-3);
    let north = File::open(folder.path("out.nc"))
        .unwrap()
        .reader("v")
        .unwrap();
    let name = north.variable().attributes.text("standard_name");
    assert_eq!(name, Some("northward_sea_water_velocity"));
    assert!(regrid(&folder, "in.nc out.nc --to to.txt --var v").contains("--vector"));
}

#[test]
fn a_difference_of_temperatures_gets_no_offset() {
    let folder = small(
        "float a(lat, lon), b(lat, lon), c(lat, lon); a:units = \"degC^1\"; b:units = \"degC\"; \
         b:units_metadata = \"temperature: difference\"; c:units = \"degF\"; \
         c:standard_name = \"air_temperature standard_error\";",
        "a = 1, 1, 1, 1; b = 1, 1, 1, 1; c = 9, 9, 9, 9;",
    );
    regrid(&folder, "in.nc out.nc --to r1x1 --units K");
    let found = ["a", "b", "c"].map(|name| read(&folder, "out.nc", name).1[0]);
    assert_close(&found, &[274.15, 1.0, 5.0], 1e-4);
}

#[test]
fn odd_valid_ranges_and_unwritten_integers_lose_and_invent_nothing() {
    let folder = small(
        "float a(lat, lon); a:valid_min = 1e20f; a:valid_max = -1e20f; \
         byte b(lat, lon), c(lat, lon); b:valid_range = 0b, -6b; c:valid_range = 0s, 255s; \
         short d(lat, lon); d:scale_factor = 0.5;",
        "a = 1, 2, 3, 4; b = 1, -56, -6, -1; c = 1, -56, -6, -1; d = 2, _, _, 4;",
    );
    assert!(regrid(&folder, "in.nc out.nc --to in.nc --dtype f64").contains("impossible"));
    for (name, expected) in [
        ("a", [1.0, 2.0, 3.0, 4.0]),
        ("b", [1.0, 200.0, 250.0, NAN]),
        ("c", [1.0, 200.0, 250.0, 255.0]),
        ("d", [1.0, NAN, NAN, 2.0]),
    ] {
        assert_close(&read(&folder, "out.nc", name).1, &expected, 0.0);
    }
}

#[test]
fn further_dimensions_and_auxiliary_coordinates_come_along() {
    let folder = Folder::default();
    let cdl = format!(
        "dimensions: member = 2; step = 2; z = 3; lat = 2; lon = 2; two = 2; variables: \
         float lon(lon), lat(lat), z(z), step(step), a(member, z, step, lat, lon), height(lat, lon); \
         string member(member); z:axis = \"Z\"; step:axis = \"T\"; double date(step), edges(step, two); \
         date:units = \"days since 2015-01-01\"; date:bounds = \"edges\"; a:coordinates = \"date height\"; \
         data: lon = 0, 180; lat = -45, 45; z = 5, 1, 3; step = 0, 1; member = \"one\", \"três\"; \
         date = 1, 3; edges = 0, 2, 2, 4; height = 7, 7, 7, 7; a = {};",
        list((0..48).map(|it| f64::from(it / 4)))
    );
    folder.ncgen("in.nc", &cdl);
    assert_eq!(regrid(&folder, "in.nc out.nc --to r1x1"), "");
    let script = "old, new = (xr.open_dataset(it).squeeze() for it in ('in.nc', 'out.nc'))\n\
        print(new.a.transpose(*old.a.dims[:3]).values.ravel(), new.member.values, new.z.values)\n\
        print(np.array_equal(new.edges, old.edges), np.array_equal(new.a.date, old.date), new.a.height.values)";
    assert_eq!(
        folder.python(script),
        "[ 0.  1.  2.  3.  4.  5.  6.  7.  8.  9. 10. 11.] ['one' 'três'] [5. 1. 3.]\nTrue True 7.0\n"
    );
    assert_refused(
        attempt(&folder, "in.nc out.nc --to r1x1 --levels 1"),
        "rise or fall",
    );
}

#[test]
fn hybrid_levels_stay_fit_for_cdo_and_are_not_taken_for_pressures() {
    let folder = small("float a(z, lat, lon);", "");
    folder.run("mv in.nc pressures.nc");
    folder.ncgen(
        "in.nc",
        "dimensions: lon = 2; lat = 2; lev = 2; bnds = 2; variables: float lon(lon), lat(lat), \
         ps(lat, lon), ta(lev, lat, lon); ps:standard_name = \"surface_air_pressure\"; ps:units = \"Pa\"; \
         double lev(lev), lev_bnds(lev, bnds), ap(lev), b(lev), ap_bnds(lev, bnds), b_bnds(lev, bnds); \
         ap:units = \"Pa\"; ap_bnds:units = \"Pa\"; lev:axis = \"Z\"; lev:bounds = \"lev_bnds\"; \
         lev:standard_name = \"atmosphere_hybrid_sigma_pressure_coordinate\"; \
         lev:formula_terms = \"ap: ap b: b ps: ps\"; lev_bnds:formula_terms = \"ap: ap_bnds b: b_bnds ps: ps\"; \
         data: lon = 0, 180; lat = -45, 45; lev = 0.25, 0.75; b = 0.25, 0.75; ap = 0, 0; \
         lev_bnds = 0, 0.5, 0.5, 1; b_bnds = 0, 0.5, 0.5, 1; ap_bnds = 0, 0, 0, 0; \
         ps = 8e4, 8e4, 8e4, 8e4; ta = 2, 2, 2, 2, 6, 6, 6, 6;",
    );
    assert_eq!(regrid(&folder, "in.nc out.nc --to r4x2 --var ta"), "");
    folder.cdo("ml2pl,50000 out.nc cdo.nc");
    assert_close(&read(&folder, "cdo.nc", "ta").1, &[5.0; 8], 1e-6);
    assert_refused(
        attempt(&folder, "in.nc out.nc --to pressures.nc --vertical linear"),
        "hybrid or sigma",
    );
    assert!(
        regrid(
            &folder,
            "in.nc out.nc --to r4x2 --levels 0.5 --vertical linear"
        )
        .contains("not pressures")
    );
}

#[test]
fn levels_that_all_lie_outside_the_source_get_a_note() {
    let folder = small("float a(z, lat, lon);", "a = 1, 1, 1, 1, 2, 2, 2, 2;");
    let said = |levels| {
        let line = format!("in.nc out.nc --to r4x2 --vertical linear --levels {levels}");
        regrid(&folder, &line)
    };
    let note = said("85000,70000");
    let expected = "a has the levels 1000 to 500, and all of the target's (85000 to 70000) lie";
    assert!(note.contains(expected), "{note}");
    assert_eq!(said("850,200"), "");
}

#[test]
fn bounds_that_are_left_over_from_a_finer_grid_get_a_note_or_a_remedy() {
    let with_bounds = |bounds: &str| {
        let folder = Folder::default();
        let cdl = format!(
            "dimensions: lon = 3; lat = 2; n = 2; variables: float lon(lon), lat(lat), b(lon, n), \
             a(lat, lon); lon:bounds = \"b\"; data: lon = 10, 20, 30; lat = -45, 45; b = {bounds}; \
             a = 1, 2, 3, 4, 5, 6;"
        );
        folder.ncgen("in.nc", &cdl);
        folder
    };
    let line = "in.nc out.nc --to r4x2";
    let note = regrid(&with_bounds("8, 12, 18, 22, 28, 32"), line);
    assert!(note.contains("of \"lon\" leave a gap"), "{note}");
    assert_eq!(regrid(&with_bounds("5, 15, 15, 22, 28, 35"), line), "");
    let overlapping = attempt(&with_bounds("0, 20, 10, 30, 20, 40"), line);
    assert_refused(overlapping, "overlap. Without those bounds");
}

#[test]
fn level_bounds_need_be_sound_only_for_layers() {
    let folder = small(
        "float a(z, lat, lon), b(z, lon); z:bounds = \"b\";",
        "b = 1, 0.5, 0.5, 0; a = 1, 1, 1, 1, 2, 2, 2, 2;",
    );
    assert_eq!(regrid(&folder, "in.nc out.nc --to r1x1"), "");
    assert_close(&read(&folder, "out.nc", "a").1, &[1.0, 2.0], 1e-6);
    assert_refused(
        attempt(
            &folder,
            "in.nc out.nc --to r1x1 --levels 700,600 --vertical conservative",
        ),
        "make no cell",
    );
}
