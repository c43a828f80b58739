//! `couplet catalog add` and `find`.

use std::{fs, os::unix::fs::symlink};

use crate::{
    data::{Folder, data},
    runs::Started,
};

#[test]
fn real_files_are_found_by_what_they_hold() {
    let folder = Folder::default();
    let [coads, tas, uv] = [
        "coads_climatology.cdf",
        "tas_rectilinear_grid_2D.nc",
        "uv300.nc",
    ]
    .map(data);
    folder.says(&format!("catalog add {coads} {tas} {uv}"));
    for (conditions, file) in [
        ("variable=SST", &coads),
        ("long_name=surface units=degC grid=180x90", &coads),
        ("Standard-Name=Air_Temperature", &tas),
        ("units=kelvin calendar=proleptic_gregorian", &tas),
        ("time=2005", &tas),
        ("time=2005-12-31", &tas),
        ("time=2004-06..2005-01-01T00:00", &tas),
        ("time=1900.. global_experiment_id=historical", &tas),
        (&format!("grid={uv} command=none"), &uv),
    ] {
        assert_eq!(&folder.finds(conditions), file, "{conditions}");
    }
    // One variable must meet all conditions, and December's upper bound is not a part of 2006.
    for (conditions, lacking, candidate) in [
        ("variable=SST units=m/s", "lack units=m/s:", "SST in Deg C"),
        (
            "variable=tas time=2006",
            "lack time=2006:",
            "2005-01-01 to 2006-01-01",
        ),
        (
            "variable=sst",
            "lack variable=sst:",
            "coads_climatology.cdf: SST",
        ),
    ] {
        folder.refuses(&format!("catalog find {conditions}"), &[lacking, candidate]);
    }

    let found = &folder.json("find variable=tas")["datasets"][0];
    assert_eq!(found["bytes"], fs::metadata(&tas).unwrap().len());
    let checksum = blake3::hash(&fs::read(&tas).unwrap()).to_string();
    assert_eq!(found["checksum"], checksum);
    assert_eq!(folder.finds(&format!("checksum={}", &checksum[..8])), tas);
    let variable = &found["variables"][0];
    assert_eq!(variable["records"], 12);
    assert_eq!(variable["time"]["first"], "2005-01-16T12:00:00");
}

#[test]
fn files_are_found_by_name_and_size() {
    let folder = Folder::default();
    folder.air("a.nc", &[0, 1]);
    folder.air("long.nc", &Vec::from_iter(0..400));
    folder.copy("long.nc", "archive/t[1].nc");
    folder.delete("long.nc");
    folder.says("catalog add .");
    let small = folder.bytes("a.nc").len();
    for (conditions, files) in [
        ("name=a.nc", "a.nc"),
        ("name=a*", "a.nc"),
        ("name=t[1].nc", "archive/t[1].nc"),
        ("name=[s-u]*.n?", "archive/t[1].nc"),
        (&format!("size={small}"), "a.nc"),
        (&format!("size=..{small}"), "a.nc"),
        (&format!("size={}..", small + 1), "archive/t[1].nc"),
        ("size=0.1kB..1GiB name=a.*", "a.nc"),
    ] {
        assert_eq!(folder.finds(conditions), files, "{conditions}");
    }
    for (conditions, reason) in [
        ("name=archive", "lack name=archive"),
        ("name=archive/a.nc", "give that as `folder`"),
        ("size=1GB..", "lack size=1GB.."),
        ("size=big", "\"big\" is no size"),
        ("size=2MB..1MB", "the smaller size comes first"),
    ] {
        folder.refuses(&format!("catalog find {conditions}"), &[reason]);
    }
}

#[test]
fn find_still_works_after_the_first_copy_is_deleted() {
    let folder = Folder::default();
    folder.air("a.nc", &[0, 1]);
    folder.copy("a.nc", "safe/b.nc");
    folder.copy("a.nc", "safe/c.nc");
    assert!(
        folder
            .says("catalog add .")
            .contains("entered: 3; new data sets: 1")
    );
    assert_eq!(folder.finds("variable=t2"), "a.nc safe/b.nc safe/c.nc");
    assert_eq!(folder.finds("variable=t2 --one-copy"), "a.nc");

    folder.delete("a.nc");
    folder.tamper("safe/b.nc");
    // A copy that was only written again is intact.
    fs::write(folder.path("safe/c.nc"), folder.bytes("safe/c.nc")).unwrap();
    assert_eq!(folder.finds("variable=t2"), "safe/c.nc");

    folder.delete("safe/c.nc");
    let reasons = ["no intact copy", "a.nc (missing)", "b.nc (changed)"];
    folder.refuses("catalog find variable=t2", &reasons);
    assert!(
        folder
            .says("catalog add safe")
            .contains("new data sets: 1;")
    );
    assert_eq!(folder.finds("folder=safe"), "safe/b.nc");
    assert_eq!(
        folder.json("add .")["forgotten"],
        serde_json::json!(["a.nc"])
    );
}

#[test]
fn a_copy_on_which_the_file_system_fails_is_neither_passed_over_nor_forgotten() {
    let folder = Folder::default();
    folder.air("a.nc", &[0]);
    folder.air("b.nc", &[1]);
    folder.says("catalog add .");
    folder.delete("a.nc");
    symlink("a.nc", folder.path("a.nc")).unwrap();
    folder.refuses(
        "catalog find variable=t2",
        &["b.nc", "a.nc: Too many levels"],
    );
    folder.refuses("catalog add .", &["a.nc: Too many levels", "forgotten: 0"]);
}

#[test]
fn a_bad_file_is_named_and_does_not_stop_the_others() {
    let folder = Folder::default();
    folder.air("good.nc", &[0, 1]);
    folder.copy("good.nc", "out.nc.partial");
    fs::write(folder.path("cut.nc"), &folder.bytes("good.nc")[..900]).unwrap();
    fs::write(folder.path("notes.txt"), "text").unwrap();
    symlink(".", folder.path("circle")).unwrap();
    symlink("nowhere", folder.path("dangling.nc")).unwrap();
    symlink("good.nc", folder.path("link.nc")).unwrap();
    folder.run("mkfifo pipe");
    folder.refuses(
        "catalog add absent.nc notes.txt .",
        &[
            "absent.nc: No such",
            "notes.txt is not a NetCDF",
            "cut.nc",
            "truncated",
            "entered: 1;",
        ],
    );
    assert_eq!(folder.finds(""), "good.nc");
}

#[test]
fn what_users_type_stays_text_or_is_refused_with_the_reason() {
    let folder = Folder::default();
    let text = "it's 100%_\"; DROP TABLE copy; --";
    folder.air_with("a.nc", &[0], &format!("t2:long_name = {text:?};"));
    folder.copy("a.nc", "l'été 100%/a b.nc");
    folder.delete("a.nc");
    folder.says("catalog add .");
    let mut find = folder.line("catalog find");
    find.args([&format!("long_name = {text}"), "folder=l'été 100%"]);
    assert!(
        Started::new(&mut find)
            .succeeds()
            .ends_with("/l'été 100%/a b.nc\n")
    );
    for (conditions, reason) in [
        ("long_name=i%s", "nothing in the catalog"),
        ("folder=l", "nothing in the catalog"),
        ("t2", "KEY=VALUE"),
        ("varible=t2", "unknown key. Known: variable"),
        ("variable=", "value is missing"),
        ("time=01/02/2005", "ambiguous"),
        ("time=2006..2005", "ends before it begins"),
    ] {
        folder.refuses(&format!("catalog find {conditions}"), &[reason]);
    }
}

#[test]
fn a_variable_without_a_grid_is_found_by_its_name() {
    let folder = Folder::default();
    let cdl = "dimensions: time = 2; variables: float t2(time); data: t2 = 1, 2;";
    folder.ncgen("series.nc", cdl);
    folder.air("field.nc", &[0, 1, 2, 3]);
    folder.says("catalog add .");
    assert_eq!(folder.finds("variable=t2"), "series.nc field.nc");
    folder.experiment(&crate::forced("variable = 't2'"));
    folder.says("check experiment.toml");
}
