//! What goes wrong on one host ends the job, and its cause is told once.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    cluster::{BY_NAME, COUPLET, Job, Mpi, puppet},
    data::Folder,
    runs::{EXPERIMENT, Started, wait_until},
};

/// `air` on host a feeds `sea` on host b, and does a deed on the way.
fn pair(run: &str, deed: &str) -> Folder {
    let folder = Folder::default();
    let air = puppet("air", "a", 2, &format!("send:wind {deed}"), "");
    let sea = puppet("sea", "b", 1, "get:wind", "");
    folder.experiment(&format!("duration = 9\n{run}\n{air}{sea}"));
    folder
}

/// The process of the task that has stalled.
pub fn stalled_task(folder: &Folder) -> Pid {
    wait_until("the stall", || folder.path("stalled").exists());
    let pid = fs::read_to_string(folder.path("stalled")).unwrap();
    Pid::from_raw(pid.parse().unwrap()).unwrap()
}

/// Asserts that a job fails with one error, and returns all that it said.
#[track_caller]
pub fn fails_once_with(job: Started, cause: &str) -> String {
    let (status, said) = job.end();
    let errors = Vec::from_iter(said.lines().filter(|line| line.starts_with("error: ")));
    assert!(!status.success() && errors.len() == 1, "{said}");
    assert!(said.contains(cause), "no {cause:?} in: {said}");
    said
}

pub fn a_task_that_dies_is_named_with_the_end_of_its_log_and_no_memory_is_left() {
    for mpi in Mpi::BOTH {
        for (deed, cause) in [
            ("crash", "error: air[1] was killed by SIGKILL"),
            ("exit", "  | the salt has run out"),
            ("own-mpi exit", "error: air[1] exited with status 3"),
            ("own-mpi finalize", "air[1] ended MPI without finishing"),
            ("vanish", "air[1] finished, but exited without ending MPI"),
        ] {
            let folder = pair("", deed);
            let record = folder.path("logs/run.json");
            fs::create_dir(folder.path("logs")).unwrap();
            fs::write(&record, "{\"failure\": null}").unwrap();
            fails_once_with(folder.bridge(Job { mpi, ..BY_NAME }), cause);
            folder.frees_its_shared_memory();
            // A launcher may kill the first rank's bridge before that has written a record.
            if let Ok(text) = fs::read(&record) {
                let record: serde_json::Value = serde_json::from_slice(&text).unwrap();
                assert!(record["failure"].is_string(), "{deed}: {record}");
            }
        }
    }
}

pub fn a_task_that_outlasts_a_failure_outside_couplet_is_ended() {
    let (folder, air) = (Folder::default(), puppet("air", "", 1, "abandon", ""));
    let job = folder
        .experiment(&format!("duration = 9\n{air}"))
        .bridge(BY_NAME);
    fails_once_with(job, "error: air[0] gave up: it has no salt");
}

pub fn a_model_that_leaves_before_its_first_wait_ends_the_job() {
    for (mpi, deed, cause) in [
        (
            Mpi::Open,
            "own-mpi early:finalize",
            "air[1] ended MPI without finishing",
        ),
        (
            Mpi::Mpich,
            "own-mpi early:finalize",
            "air[1] ended MPI without finishing",
        ),
        (
            Mpi::Open,
            "own-mpi early:drop",
            "air[1] left without finishing",
        ),
    ] {
        let folder = pair("", deed);
        fails_once_with(folder.bridge(Job { mpi, ..BY_NAME }), cause);
        folder.frees_its_shared_memory();
    }
}

pub fn a_rank_that_is_late_for_its_first_wait_is_timed_out() {
    let folder = pair("registration_timeout = 0.5", "own-mpi early:stall");
    let cause = "timed out after 0.5 s, waiting for the other ranks of its MPI job";
    folder.bridge(BY_NAME).fails_with(&[cause]);
    folder.frees_its_shared_memory();
}

pub fn a_silent_host_is_named() {
    let folder = Folder::default();
    let air = puppet("air", "a", 1, "send:wind stall", "");
    let sea = puppet("sea", "b", 1, "get:wind", "");
    folder.experiment(&format!("duration = 9\nhost_timeout = 3\n{air}{sea}"));
    let job = folder.bridge(BY_NAME);
    kill_process(stalled_task(&folder), Signal::STOP).unwrap();
    job.fails_with(&["error: host a has been silent for 3 s"]);
    folder.frees_its_shared_memory();
}

pub fn a_program_that_cannot_start_or_never_joins_ends_the_job() {
    for (program, cause) in [
        ("./none", "error: cannot start air[0]"),
        ("true", "error: air[0] exited before it joined the run"),
    ] {
        let (folder, sea) = (Folder::default(), puppet("sea", "b", 1, "get:wind", ""));
        folder.experiment(&format!("{sea}[component.air]\ncommand = ['{program}']"));
        fails_once_with(folder.bridge(BY_NAME), cause);
        folder.frees_its_shared_memory();
    }
}

pub fn the_faults_of_all_hosts_are_listed_together() {
    let folder = Folder::default();
    let air = puppet("air", "a", 1, "send:wind get:ssst", "");
    let sea = puppet(
        "sea",
        "b",
        2,
        "send:sst get:wind",
        "consume.wind.every = 1.5",
    );
    let job = folder.experiment(&format!("{air}{sea}")).bridge(BY_NAME);
    let said = fails_once_with(job, "Did you mean \"sst\" (from sea)");
    assert!(said.contains("every = 1.5 s is not a multiple"), "{said}");
}

pub fn a_time_out_catches_a_cycle_across_hosts() {
    let folder = Folder::default();
    let air = puppet("air", "a", 1, "get:sst send:wind", "");
    let sea = puppet(
        "sea",
        "b",
        1,
        "get:wind send:sst",
        "consume.wind.timeout = 0.3",
    );
    folder.experiment(&format!("duration = 9\n{air}{sea}"));
    let reason = "timed out after 0.3 s waiting for its producer air[0]";
    fails_once_with(folder.bridge(BY_NAME), reason);
}

pub fn a_cycle_across_hosts_is_proven() {
    let waits_to_get = [
        puppet("air", "a", 2, "get:sst send:wind", ""),
        puppet("sea", "b", 1, "get:wind send:sst", ""),
        puppet("sun", "c", 1, "send:light", ""),
    ];
    let waits_to_send = [
        puppet("air", "a", 1, "burst:9 send:wind get:sst", ""),
        puppet("sea", "b", 1, "burst:9 send:sst get:wind", ""),
    ];
    for (mpi, components, wait) in [
        (Mpi::Open, &waits_to_get[..], "sea[0] waits to get \"wind\""),
        (Mpi::Mpich, &waits_to_send, "sea[0] waits to send \"sst\""),
    ] {
        let folder = Folder::default();
        folder.experiment(&format!("duration = 9\n{}", components.concat()));
        let said = fails_once_with(folder.bridge(Job { mpi, ..BY_NAME }), "error: deadlock:");
        assert!(said.contains(wait), "{said}");
        folder.frees_its_shared_memory();
    }
}

pub fn a_file_that_does_not_fit_the_job_is_refused_before_anything_starts() {
    let folder = pair("", "");
    let advice = "Start it with `mpirun -n 3 couplet bridge experiment.toml`";
    fails_once_with(folder.bridge_with(BY_NAME, 2), advice);
    folder
        .couplet("bridge")
        .fails_with(&["no launcher", advice]);
    let text = fs::read_to_string(folder.path(EXPERIMENT)).unwrap();
    for (key, reason) in [
        ("mpi", "from `mpi_comm`"),
        ("external", "sea is `external`"),
    ] {
        fs::write(folder.path(EXPERIMENT), format!("{text}{key} = true")).unwrap();
        fails_once_with(folder.bridge(BY_NAME), reason);
    }
    assert!(!folder.path("logs").exists());
}

pub fn a_shim_that_is_missing_or_of_another_mpi_is_explained() {
    let folder = pair("", "");
    for (shim, reason) in [
        (&folder.path("none.so"), "`make install-mpi MPICC=mpicc`"),
        (Mpi::Mpich.shim(), "built for another MPI"),
    ] {
        let mut mpirun = folder.mpirun(BY_NAME);
        mpirun
            .env("COUPLET_MPI_LIBRARY", shim)
            .env("UCX_TLS", "sm,self");
        mpirun.args(["-n", "3", COUPLET, "bridge", EXPERIMENT]);
        Started::new(&mut mpirun).fails_with(&[reason]);
    }
}

pub fn hosts_with_disks_of_their_own_cannot_checkpoint() {
    let (first, second) = (pair("checkpoint_every = 3", ""), Folder::default());
    let bridges = || {
        let mut mpirun = first.mpirun(BY_NAME);
        let bridge = [COUPLET, "bridge", EXPERIMENT];
        mpirun.args(["-n", "2"]).args(bridge);
        mpirun.args([":", "-n", "1", "--wdir"]).arg(second.path(""));
        Started::new(mpirun.args(bridge))
    };
    fails_once_with(bridges(), "on rank 2: cannot read experiment.toml");
    fs::copy(first.path(EXPERIMENT), second.path(EXPERIMENT)).unwrap();
    bridges().fails_with(&["`checkpoint_dir` is /"]);
}
