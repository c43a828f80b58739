//! What the tasks inherit from a bridge, and what a bridge shows while it runs.

use std::fs;

use couplet::observe::{Observer, Stage};
use rustix::process::{Signal, kill_process};

use crate::{
    cluster::{MPIRUN, puppet},
    data::Folder,
    failures::stalled_bridge,
    runs::wait_until,
};

pub fn tasks_inherit_neither_the_rank_of_their_bridge_nor_cores_that_another_has() {
    let folder = Folder::default();
    let air = puppet("air", "a", 1, "send:wind environment", "");
    let sea = puppet("sea", "b", 1, "get:wind environment", "threads = 1");
    let ice = puppet("ice", "b", 1, "get:wind", "");
    folder
        .experiment(&format!("duration = 3\n{air}{sea}{ice}"))
        .bridges(2);
    let log = &folder.logs("logs/b")["sea.0.log"];
    assert!(log.contains("$OMPI_MCA_btl\n"), "{log}");
    assert!(
        !log.contains("$OMPI_COMM_WORLD") && !log.contains("$PMIX_RANK"),
        "{log}"
    );
    assert!(log.contains("id: 1, count: 3"), "{log}");
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let cpus = status
        .lines()
        .find(|line| line.starts_with("Cpus_allowed_list"));
    assert!(log.lines().any(|line| Some(line) == cpus), "{log}");
}

pub fn a_component_may_have_an_mpirun_of_its_own() {
    let folder = Folder::default();
    let launcher = format!("{MPIRUN} -n 2");
    let launcher = String::from_iter(
        launcher
            .split_whitespace()
            .map(|word| format!("{word:?}, ")),
    );
    let air = puppet("air", "b", 2, "send:wind", "mpi = true")
        .replace("command = [", &format!("command = [{launcher}"));
    let sea = puppet("sea", "a", 1, "get:wind", "");
    folder.runs_as_on_one_host(&["a", "b"], &format!("duration = 3\n{sea}{air}"));
}

pub fn an_observer_on_one_host_sees_the_model_time_on_the_other() {
    let folder = Folder::default();
    let air = puppet("air", "a", 1, "send:wind stall", "");
    let sea = puppet("sea", "b", 1, "get:wind", "");
    let bridges = folder
        .experiment(&format!("duration = 9\n{air}{sea}"))
        .bridge(2);
    wait_until("the stall", || folder.path("stalled").exists());
    let observer = Observer::open(&(folder.run_name() + "+a")).unwrap();
    let sea = || {
        observer
            .snapshot()
            .unwrap()
            .components
            .remove(1)
            .tasks
            .remove(0)
    };
    wait_until("word of its time", || sea().time == Some(2.0));
    assert_eq!(sea().stage, Stage::Elsewhere);
    // Not `mpirun`, which can deadlock in its own shutdown after a signal.
    kill_process(stalled_bridge(&folder), Signal::TERM).unwrap();
    bridges.fails_with(&[]);
}
