//! What goes wrong on one host is told on all, and stops them.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    cluster::{COUPLET, puppet},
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

/// The process of the bridge whose task has stalled.
pub fn stalled_bridge(folder: &Folder) -> Pid {
    wait_until("the stall", || folder.path("stalled").exists());
    let pid = fs::read_to_string(folder.path("stalled")).unwrap();
    Pid::from_raw(pid.parse().unwrap()).unwrap()
}

pub fn a_killed_component_is_reported_on_the_other_host() {
    let folder = pair("", "crash");
    let cause = "on host a: air[1] was killed by SIGKILL";
    folder.bridge(2).fails_with(&[]);
    let said = [0, 1].map(|rank| folder.said_by(rank));
    assert!(said[0].contains("error: air[1] was killed"), "{said:?}");
    assert!(said[1].contains(&format!("error: {cause}")), "{said:?}");
    let log = &folder.logs("logs/b")["sea.0.log"];
    assert!(
        log.contains("sea[0] cannot get") && log.contains(cause),
        "{log}"
    );
    folder.has_left_no_shared_memory();
}

pub fn a_host_whose_tasks_have_finished_still_hears_of_a_failure() {
    let folder = Folder::default();
    let early = puppet("early", "a", 1, "send:wind leave", "");
    let late = puppet("late", "b", 1, "get:wind stall", "");
    folder.experiment(&format!("duration = 9\n{early}{late}"));
    let bridges = folder.bridge(2);
    kill_process(stalled_bridge(&folder), Signal::TERM).unwrap();
    bridges.fails_with(&["error: on host b: the run was stopped by SIGTERM"]);
    folder.has_left_no_shared_memory();
}

pub fn a_killed_bridge_is_named_by_the_other_which_frees_its_memory() {
    let folder = pair("", "stall");
    let bridges = folder.bridge(2);
    kill_process(stalled_bridge(&folder), Signal::KILL).unwrap();
    bridges.fails_with(&["signal 9", "error: host a has fallen silent"]);
    folder.has_left_no_shared_memory_on("b");
    wait_until("both runs to have no process", || {
        let live = couplet::observe::runs().unwrap();
        !live
            .iter()
            .any(|run| run.starts_with(&(folder.run_name() + "+")))
    });
}

pub fn a_silent_host_is_named_and_the_other_stops_its_tasks_and_frees_its_memory() {
    let folder = pair("host_timeout = 2", "stall");
    let bridges = folder.bridge(2);
    kill_process(stalled_bridge(&folder), Signal::STOP).unwrap();
    let cause = "host a has been silent for 2 s";
    bridges.fails_with(&[&format!("error: {cause}")]);
    let log = &folder.logs("logs/b")["sea.0.log"];
    assert!(log.contains(cause), "{log}");
    folder.has_left_no_shared_memory_on("b");
}

pub fn a_program_that_cannot_start_stops_the_other_host() {
    let folder = Folder::default();
    let sea = puppet("sea", "b", 1, "get:wind", "");
    folder.experiment(&format!(
        "{sea}[component.air]\nhost = 'a'\ncommand = ['./none']"
    ));
    (folder.bridge(2)).fails_with(&["error: on host a: cannot start air[0]"]);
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
    folder
        .experiment(&format!("{air}{sea}"))
        .bridge(2)
        .fails_with(&[]);
    for (host, log) in [("logs/a", "air.0.log"), ("logs/b", "sea.1.log")] {
        let log = &folder.logs(host)[log];
        let faults = [
            "Did you mean \"sst\" (from sea)",
            "every = 1.5 s is not a multiple",
        ];
        assert!(faults.iter().all(|fault| log.contains(fault)), "{log}");
    }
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
    folder
        .bridge(2)
        .fails_with(&["error: on host b: sea[0]", reason]);
}

pub fn a_cycle_across_hosts_is_proven_in_the_words_of_one_host() {
    let waits_to_get = [
        puppet("air", "a", 2, "get:sst send:wind", ""),
        puppet("sea", "b", 1, "get:wind send:sst", ""),
        puppet("sun", "c", 1, "send:light", ""),
    ];
    let waits_to_send = [
        puppet("air", "a", 1, "burst:9 send:wind get:sst", ""),
        puppet("sea", "b", 1, "burst:9 send:sst get:wind", ""),
    ];
    for components in [&waits_to_get[..], &waits_to_send] {
        let folder = Folder::default();
        folder.experiment(&format!("duration = 9\n{}", components.concat()));
        let cycle = |said: &str| {
            let lines = said.lines().skip_while(|line| *line != "error: deadlock:");
            Vec::from_iter(lines.take(4)).join("\n")
        };
        let alone = cycle(&folder.couplet("run").end().1);
        assert!(alone.contains("sea[0] waits to"), "{alone}");
        folder.bridge(components.len()).fails_with(&[]);
        for rank in 0..components.len() {
            assert_eq!(
                cycle(&folder.said_by(rank)),
                alone,
                "{}",
                folder.said_by(rank)
            );
        }
        folder.has_left_no_shared_memory();
    }
}

pub fn a_cycle_within_one_host_is_still_proven() {
    let folder = Folder::default();
    let air = puppet("air", "a", 1, "get:sst send:wind", "");
    let sea = puppet("sea", "a", 1, "get:wind send:sst", "");
    let ice = puppet("ice", "b", 1, "get:wind", "");
    folder.experiment(&format!("duration = 9\n{air}{sea}{ice}"));
    folder
        .bridge(2)
        .fails_with(&["deadlock:", "air[0] waits to get \"sst\""]);
}

pub fn a_file_that_does_not_fit_the_job_is_refused_before_anything_starts() {
    let folder = pair("", "");
    folder
        .bridge(3)
        .fails_with(&["the experiment has 2 (a, b), not 3", "mpirun -n 2"]);
    let text = fs::read_to_string(folder.path(EXPERIMENT)).unwrap();
    for (new, reason) in [
        ("", "needs a `host`. Give one to sea"),
        ("host = '../b'", "cannot name a host"),
    ] {
        fs::write(folder.path(EXPERIMENT), text.replace("host = \"b\"", new)).unwrap();
        folder.bridge(2).fails_with(&[reason]);
    }
    assert!(!folder.path("logs").exists());
}

pub fn hosts_with_disks_of_their_own_need_the_same_file_and_cannot_checkpoint() {
    let (first, second) = (pair("checkpoint_every = 3", ""), Folder::default());
    let bridges = || {
        let mut mpirun = first.mpirun();
        let rank = ["-n", "1", COUPLET, "bridge", EXPERIMENT];
        mpirun.args(rank).args([":", "--wdir"]).arg(second.path(""));
        Started::new(mpirun.args(rank))
    };
    bridges().fails_with(&["on rank 1: cannot read experiment.toml"]);
    let text = fs::read_to_string(first.path(EXPERIMENT)).unwrap();
    fs::write(
        second.path(EXPERIMENT),
        text.replace("duration = 9", "duration = 8"),
    )
    .unwrap();
    bridges().fails_with(&["ranks 0 and 1 have different copies of experiment.toml"]);
    fs::write(second.path(EXPERIMENT), text).unwrap();
    bridges().fails_with(&["on host b: checkpoints is not the folder that host a has"]);
    assert_eq!(fs::read_dir(first.path("checkpoints")).unwrap().count(), 0);
}
