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

/// A copy of the stored run, whose experiment restarts at day 3 and is changed by `edit`.
fn restarting(edit: impl Fn(&str) -> String) -> Folder {
    let folder = Folder::default();
    let copied = folder
        .command("cp")
        .args(["-R", &format!("{STORED}/."), "."])
        .status();
    assert!(copied.unwrap().success());
    let stored = fs::read_to_string(folder.path(EXPERIMENT)).unwrap();
    let (_, after_name) = stored.split_once("name = \"released\"").unwrap();
    folder.experiment(&format!(
        "restart = 'checkpoints/released-259200'{}",
        edit(after_name)
    ));
    folder
}

/// Continues the stored archive, which has the name `archive`.
fn restart_from(archive: &str) {
    let folder = restarting(str::to_owned);
    fs::copy(folder.path("out.nc"), folder.path("unbroken.nc")).unwrap();
    fs::rename(folder.path("out.nc"), folder.path(archive)).unwrap();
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

#[test]
fn its_archive_counts_as_output_and_may_be_replaced() {
    let folder = restarting(|experiment| {
        let (models, _) = experiment.split_once("[component.out]").unwrap();
        format!("{models}[component.new]\nkind = 'archive'\nfile = 'new.nc'\nconsume.t = {{}}")
    });
    folder.couplet("run").succeeds();
    let sent = folder.values("air.nc", "t");
    assert_close(&folder.values("new.nc", "t"), &sent[3 * 32..], 0.0);
}
