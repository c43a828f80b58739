//! The catalog's file: its versions, its faults, and many processes at once.

use std::{fs, thread::sleep, time::Duration};

use rusqlite::Connection;

use crate::{BY_NAME, CATALOG, RUN, data::Folder, forced, runs::Started};

const REGRID: &str = "regrid in.nc new.nc --to r1x1";

impl Folder {
    fn database(&self) -> Connection {
        Connection::open(self.path(CATALOG)).unwrap()
    }
}

#[test]
fn a_catalog_of_version_1_is_read_and_continued() {
    let folder = Folder::default();
    fs::write(folder.path(CATALOG), include_bytes!("version-1.db")).unwrap();
    let said = folder.says("catalog lineage /couplet-example/out.nc");
    for part in [
        "as the run example",
        "read ",
        "/couplet-example/in.nc",
        "couplet regrid out.nc",
    ] {
        assert!(said.contains(part), "{said}");
    }
    folder.refuses(
        "catalog find run=example units=degC time=2005-01-03",
        &["/couplet-example/out.nc (missing): air (air_temperature) in degC, 1 x 1"],
    );
    folder.air("in.nc", &[7]);
    assert_eq!(folder.says(REGRID), "");
    assert_eq!(folder.finds("command=regrid"), "new.nc");
}

#[test]
fn a_file_that_is_no_usable_catalog_is_left_alone_and_fails_no_other_command() {
    let folder = Folder::default();
    folder.air("in.nc", &[0, 1, 2, 3]);
    folder.experiment(&forced(BY_NAME).replace(
        &format!("find = {{ {BY_NAME} }}\n[component.in.produce.air]"),
        "file = 'in.nc'\n[component.in.produce.air]\nvariable = 't2'",
    ));
    let spoil = |reason: &str| match reason {
        "has version 2" => {
            folder.says("catalog add in.nc");
            folder
                .database()
                .execute_batch("PRAGMA user_version = 2")
                .unwrap();
        }
        "another program" => folder
            .database()
            .execute_batch("CREATE TABLE t (a)")
            .unwrap(),
        _ => folder.copy("in.nc", CATALOG),
    };
    for reason in ["has version 2", "another program", "not a database"] {
        spoil(reason);
        let before = folder.bytes(CATALOG);
        folder.refuses("catalog add in.nc", &[reason]);
        folder.refuses("catalog find variable=t2", &[reason]);
        for (command, output) in [(REGRID, "new.nc"), (RUN, "out.nc")] {
            let said = folder.says(command);
            assert!(
                said.contains("warning: not recorded") && said.contains(reason),
                "{said}"
            );
            folder.delete(output);
        }
        assert_eq!(folder.bytes(CATALOG), before);
        folder.delete(CATALOG);
    }
}

#[test]
fn no_catalog_is_made_unless_one_is_configured_and_written_to() {
    let folder = Folder::default();
    folder.air("in.nc", &[0]);
    let without = |words| Started::new(folder.line(words).env("COUPLET_CATALOG", ""));
    assert_eq!(without(REGRID).succeeds(), "");
    without("catalog add in.nc").fails_with(&["export COUPLET_CATALOG="]);
    folder.refuses("catalog find variable=t2", &["there is no catalog at"]);
    assert_eq!(folder.names(), ["in.nc", "new.nc"]);
}

#[test]
fn commands_that_start_a_catalog_at_once_are_all_recorded() {
    let folder = Folder::default();
    folder.air("in.nc", &[0]);
    // They all see a blank file, and then meet at its lock.
    let holder = folder.database();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let regrid = |n| folder.start(&format!("regrid in.nc {n}.nc --to r{n}x1"));
    let started = Vec::from_iter((1..=8).map(regrid));
    crate::runs::wait_until("the outputs", || {
        (1..=8).all(|n| folder.path(&format!("{n}.nc")).try_exists().unwrap())
    });
    sleep(Duration::from_millis(100));
    drop(holder);
    for command in started {
        assert_eq!(command.succeeds(), "");
    }
    let lineage = folder.json("lineage in.nc");
    assert_eq!(lineage["used_by"].as_array().unwrap().len(), 8);
    assert_eq!(lineage["copies"].as_array().unwrap().len(), 1);
    assert_eq!(folder.finds("grid=r3x1"), "3.nc");
}

#[test]
fn no_value_under_env_is_stored_however_it_is_written() {
    let folder = Folder::default();
    folder.air("in.nc", &[0, 1, 2, 3]);
    folder.says("catalog add in.nc");
    let text = forced(BY_NAME).replace(
        "tasks = 2",
        "env = { A = 'secret' }\nproduce.air.every = '1d'",
    );
    let text = text.replace("[component.in.produce.air]\nevery = '1d'\n", "");
    for env in [
        "\n[component.out.env]\nB = \"\"\"\nsecret\"\"\" # or secret",
        "",
    ] {
        let dotted = if env.is_empty() {
            "'env'.B = 'secret'\ngrid ="
        } else {
            "grid ="
        };
        folder
            .experiment(&(text.replace("grid =", dotted) + env))
            .says(RUN);
        let lineage = folder.json("lineage out.nc");
        let stored = lineage["made_by"][0]["experiment"].as_str().unwrap();
        assert_eq!(stored.matches("\"(not recorded)\"").count(), 2, "{stored}");
    }
    assert!(!String::from_utf8_lossy(&folder.bytes(CATALOG)).contains("secret"));
}

#[test]
fn a_variable_of_which_only_the_name_was_kept_is_described_by_the_next_add() {
    let folder = Folder::default();
    folder.air("in.nc", &[0]);
    folder.says("catalog add in.nc");
    let spoil = "DELETE FROM variable; INSERT INTO variable (dataset, name) VALUES (1, 't2')";
    folder.database().execute_batch(spoil).unwrap();
    folder.refuses("catalog find units=K", &["nothing in the catalog"]);
    folder.says("catalog add in.nc");
    assert_eq!(folder.finds("units=K time=2005"), "in.nc");
}
