//! What the first release stored still opens, and a run goes on from it.
//!
//! `released-1/` holds the inputs, the archive and the checkpoint at day 3 of a run of 6 days that
//! commit 83f44ad made. It has a vector, a mesh with inferred corners, a weight file and a budget.

use std::fs;

use crate::{
    data::{Folder, assert_close},
    runs::EXPERIMENT,
};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/components/released-1");

/// Restarts at day 3, with the stored archive under the name `archive`.
fn restart_from(archive: &str) {
    let folder = Folder::default();
    let copied = folder
        .command("cp")
        .args(["-R", &format!("{STORED}/."), "."])
        .status();
    assert!(copied.unwrap().success());
    fs::copy(folder.path("out.nc"), folder.path("unbroken.nc")).unwrap();
    fs::rename(folder.path("out.nc"), folder.path(archive)).unwrap();
    let stored = fs::read_to_string(folder.path(EXPERIMENT)).unwrap();
    let (_, after_name) = stored.split_once("name = \"released\"").unwrap();
    folder.experiment(&format!(
        "restart = 'checkpoints/released-259200'{after_name}"
    ));

    let said = folder.couplet("run").succeeds();
    assert!(said.contains("carried in"), "{said}");
    for variable in ["u", "v", "t", "h"] {
        let [found, stored] = ["out.nc", "unbroken.nc"].map(|file| folder.values(file, variable));
        assert_close(&found, &stored, 1e-10);
    }
}

#[test]
fn a_checkpoint_and_an_archive_of_the_first_release_continue_to_its_results() {
    restart_from("out.nc");
}

#[test]
fn so_does_an_archive_that_it_left_unfinished() {
    restart_from("out.nc.partial");
}
