//! Whatever happens to a leg, the next one starts from the right restart files or not at all.

use std::process::Command;

use crate::{
    common::{Bench, assert_has},
    harness::{Library::Couplet, contents, job, namcouple, ncgen, results},
    injector::Injector,
};

const FIELDS: [&str; 2] = ["a", "c"];

/// Writes restart files with 1, and gives the job that leaves 2 in them after the `last` calls.
///
/// It has one rank, since Open MPI can hang if a rank aborts while another is in `MPI_Finalize`.
fn leg(bench: &Bench, last: &str) -> String {
    let entries = [
        "a b 1 10 0 r/a.nc EXPORTED;sea air LAG=10",
        "c d 1 10 0 r/c.nc EXPORTED;sea air LAG=10",
    ];
    namcouple(bench, 10, &entries);
    bench.ok("rm -rf r; mkdir r");
    for name in FIELDS {
        let cdl = format!("dimensions: n = 1; variables: double {name}(n); data: {name} = 1;");
        ncgen(bench, &format!("r/{name}.nc"), &cdl);
    }
    let calls = format!(
        "partition 0 3 0 0 1; out a 1 1; out c 1 1; in b 1 1; in d 1 1; enddef;
        get 3 0 1 9; get 4 0 1 9; put 1 0 1 2; put 2 0 1 2; {last}"
    );
    job(bench, Couplet, &[("sea", calls)])
}

fn stored(bench: &Bench) -> [f64; 2] {
    FIELDS.map(|name| contents(bench, &format!("r/{name}.nc"))[name][0])
}

#[test]
fn a_leg_that_fails_leaves_the_restart_files_alone() {
    let bench = Bench::new();
    bench.fails(&leg(&bench, "abort"));
    assert_eq!(stored(&bench), [1., 1.]);
}

#[test]
fn a_second_job_in_the_folder_is_refused() {
    let bench = Bench::new();
    let command = leg(&bench, "await refused");
    let first = bench.spawn(&command);
    let second = bench.fails(&format!(
        "trap 'touch refused' EXIT; until [ -e r/c.nc.partial ]; do sleep 0.05; done
        COUPLET_RUN=$COUPLET_RUN-2 {command}"
    ));
    assert_has(&second, "another job is running in this folder");
    assert!(first.wait().0);
    assert_eq!(stored(&bench), [2., 2.]);
}

/// Fails the last call of each kind, where a leg has most to lose, and one in the middle.
#[test]
fn no_failure_of_the_file_system_mixes_two_legs() {
    let (bench, injector) = (Bench::new(), Injector::build());
    let run = |fault| {
        let (command, mut armed) = (leg(&bench, ""), Command::new("env"));
        injector.arm(&mut armed, &bench.path().join("r"), fault);
        let settings = armed
            .get_envs()
            .map(|(name, value)| format!("{}={:?} ", name.display(), value.unwrap()));
        let prefix = format!("-n 1 env {}", String::from_iter(settings));
        let (worked, output) = bench.spawn(&command.replace("-n 1 ", &prefix)).wait();
        match (worked, stored(&bench)) {
            (true, files) => {
                assert_eq!(files, [2., 2.], "{fault:?}");
                assert_eq!(results(&bench, "sea.0")[..2], [[3., 1.]; 2], "{fault:?}");
            }
            (false, [1., 1.]) => assert_has(&output, "couplet: error:"),
            (false, _) => assert_has(&bench.fails(&command), "the last leg was complete"),
        }
        worked
    };
    assert!(run(None));
    let lists = injector.possible_faults();
    let mut kinds = Vec::from_iter(lists.iter().filter(|faults| !faults.is_empty()));
    kinds.dedup_by_key(|faults| faults[0].call);
    let sample = kinds
        .iter()
        .flat_map(|faults| [faults[faults.len() / 2], faults[faults.len() - 1]]);
    assert!(sample.filter(|&fault| !run(Some(fault))).count() >= 5);
}

#[test]
fn a_put_for_a_time_beyond_the_next_legs_start_writes_nothing() {
    let bench = Bench::new();
    namcouple(&bench, 10, &["a b 1 20 0 r.nc EXPORTED;sea air LAG=20"]);
    bench.ok("printf '$NNOREST\\nT\\n' >> namcouple");
    let sea = "partition 0 3 0 0 1; out a 1 1; enddef; put 1 0 1 2";
    let air = "partition 0 3 0 0 1; in b 1 1; enddef; get 1 0 1 9";
    bench.ok(&job(&bench, Couplet, &[("sea", sea), ("air", air)]));
    bench.ok("test ! -e r.nc");
}
