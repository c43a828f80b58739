//! `couplet pool`

use std::{fs, path::Path, process::ExitCode, thread::sleep, time::Duration};

use couplet::{Component, Grid, Produce};
use rustix::{process::Signal, thread::sched_getaffinity};

use crate::{
    data::Folder,
    is_gone,
    runs::{EXPERIMENT, Started, wait_until},
};

crate::tests![
    each_member_runs_in_its_folder_with_its_values_as_they_were_typed,
    inputs_are_found_from_the_members_folder_and_its_file_runs_alone,
    a_failure_stops_no_other_and_a_rerun_does_what_failed_or_changed,
    the_summary_lists_the_faults_of_a_registration,
    members_that_run_together_are_never_bound_to_the_same_cores,
    a_signal_stops_all_members_and_none_outlives_a_kill,
    tables_are_read_as_spreadsheets_save_them,
    a_doubtful_table_or_experiment_is_refused_before_anything_runs,
    foreign_folders_and_newer_records_are_left_alone,
];

const COUPLET: &str = env!("CARGO_BIN_EXE_couplet");

/// Notes its arguments, cores and id in the current folder, and then does what the first one says.
pub fn model(words: &[String]) -> ExitCode {
    let mut component = Component::join("model").unwrap();
    let before = fs::read_to_string("calls").unwrap_or_default();
    if component.rank() == 0 {
        fs::write(
            "calls",
            format!("{before}{words:?} {}\n", component.tasks()),
        )
        .unwrap();
        let cores = sched_getaffinity(None).unwrap();
        let cores = Vec::from_iter((0..1024).filter(|&cpu| cores.is_set(cpu)));
        fs::write("cores", serde_json::to_string(&cores).unwrap()).unwrap();
        fs::write("pid.new", std::process::id().to_string()).unwrap();
        fs::rename("pid.new", "pid").unwrap();
    }
    let grid = Grid::named("r4x2").unwrap();
    let options = Produce::new().every(1);
    let _field = (component.rank() == 0).then(|| component.produce("f", &grid, options).unwrap());
    component.start().unwrap();
    match words[0].as_str() {
        "fail" if before.is_empty() => std::process::exit(3),
        "stall" => sleep(Duration::from_secs(600)),
        "meet" => wait_until("the others", || {
            ["../001/pid", "../002/pid"]
                .iter()
                .all(|it| Path::new(it).exists())
        }),
        _ => {}
    }
    component.finish().unwrap();
    ExitCode::SUCCESS
}

/// A folder with an experiment of one model, which is given these arguments.
fn ensemble(arguments: &str, more: &str, table: &str) -> Folder {
    let (folder, this) = (Folder::default(), std::env::current_exe().unwrap());
    folder.experiment(&format!(
        "[component.model]\ncommand = [{this:?}, \"as-model\", {arguments}]\n{more}"
    ));
    fs::write(folder.path("m.csv"), table).unwrap();
    folder
}

fn pool(folder: &Folder, flags: &[&str]) -> Started {
    let mut command = folder.command(COUPLET);
    Started::new(command.args(["pool", EXPERIMENT, "m.csv"]).args(flags))
}

fn read(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.bytes(name)).unwrap()
}

/// One column of the summary.
fn summary(folder: &Folder, column: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_path(folder.path("m/summary.csv")).unwrap();
    let index = reader.headers().unwrap().iter().position(|it| it == column);
    let cells = reader
        .records()
        .map(|row| row.unwrap()[index.unwrap()].to_owned());
    cells.collect()
}

fn each_member_runs_in_its_folder_with_its_values_as_they_were_typed() {
    let values = ["007", "=1+1", r#"$(touch x) "] \ {{tasks}}"#];
    let table = format!(
        "member,value,tasks\na,007,1\nb,=1+1,2.0\nc d,\"{}\",1\n",
        values[2].replace('"', "\"\"")
    );
    let arguments = r#""{{value}}", "{{ Member }}-{x}""#;
    let folder = ensemble(arguments, "tasks = \"{{tasks}}\"", &table);
    assert!(pool(&folder, &[]).succeeds().contains("3 finished"));
    for ((name, value), tasks) in ["a", "b", "c d"].into_iter().zip(values).zip([1, 2, 1]) {
        let call = format!("{:?} {tasks}\n", [value, &format!("{name}-{{x}}")]);
        assert_eq!(read(&folder, &format!("m/{name}/calls")), call);
    }
    assert_eq!(summary(&folder, "value"), ["007", "'=1+1", values[2]]);
    assert_eq!(folder.names(), [EXPERIMENT, "m", "m.csv"]);
}

fn inputs_are_found_from_the_members_folder_and_its_file_runs_alone() {
    let (folder, this) = (Folder::default(), std::env::current_exe().unwrap());
    folder.cdo("-setname,t -const,2,r4x2 in.nc");
    fs::write(
        folder.path("model.sh"),
        format!("exec {this:?} as-model \"$(cat \"$1\")\""),
    )
    .unwrap();
    fs::write(folder.path("namelist"), "read").unwrap();
    fs::write(folder.path("m.csv"), "Scale\n1,5\n4\n").unwrap();
    folder.experiment(
        r#"duration = 0
        [component.model]
        command = ["sh", "model.sh", "{{here}}/namelist", "namelist"]
        [component.data]
        kind = "data"
        file = "in.nc"
        produce.t = { every = 1, records = "in_order" }
        [component.out]
        kind = "archive"
        file = "fields/out.nc"
        grid = "in.nc"
        consume.t = { every = 1, scale = "{{scale}}" }"#,
    );
    let said = pool(&folder, &[]).succeeds();
    assert!(said.contains("write \"{{here}}/namelist\""), "{said}");
    assert_eq!(folder.values("m/001/fields/out.nc", "t"), [3.0; 8]);
    fs::remove_file(folder.path("m/002/fields/out.nc")).unwrap();
    Started::new(
        folder
            .command(COUPLET)
            .args(["run", "m/002/experiment.toml"]),
    )
    .succeeds();
    assert_eq!(folder.values("m/002/fields/out.nc", "t"), [8.0; 8]);
    assert_eq!(read(&folder, "m/002/calls"), "[\"read\"] 1\n".repeat(2));
}

fn a_failure_stops_no_other_and_a_rerun_does_what_failed_or_changed() {
    let folder = ensemble("\"{{x}}\"", "", "member,x\na,fail\nb,1\nc,2\n");
    pool(&folder, &["-j", "1"]).fails_with(&["a failed", "1 failed, 2 finished"]);
    assert!(summary(&folder, "cause")[0].starts_with("model[0] "));

    let commented = read(&folder, EXPERIMENT) + "\n# Comments change nothing.\n";
    fs::write(folder.path(EXPERIMENT), commented).unwrap();
    fs::write(folder.path("m.csv"), "member,x\nb,1\na,fail\nc,3\n").unwrap();
    pool(&folder, &[]).succeeds();
    let states = ["finished before", "finished", "finished"];
    assert_eq!(summary(&folder, "status"), states);
    assert_eq!(read(&folder, "m/a/calls").lines().count(), 2);
    assert_eq!(read(&folder, "m/b/calls"), "[\"1\"] 1\n");
    assert_eq!(read(&folder, "m/c/calls"), "[\"3\"] 1\n");
    assert_eq!(read(&folder, "m/.replaced/c/1/calls"), "[\"2\"] 1\n");
}

fn the_summary_lists_the_faults_of_a_registration() {
    let folder = ensemble("\"{{x}}\"", "produce.misspelt = {}", "x\n1\n");
    let fault = "a fault: the experiment file has options for \"misspelt\"";
    pool(&folder, &[]).fails_with(&[fault]);
    assert!(summary(&folder, "cause")[0].contains(fault));
}

fn members_that_run_together_are_never_bound_to_the_same_cores() {
    let all = sched_getaffinity(None).unwrap().count() as usize;
    // The first pair fits if there are two cores, and the second never does.
    for threads in [1, all] {
        let more = format!("threads = {threads}");
        let folder = ensemble("\"{{x}}\"", &more, "x\nmeet\nmeet\n");
        pool(&folder, &["--at-once", "2"]).succeeds();
        let [first, second]: [Vec<usize>; 2] = ["m/001/cores", "m/002/cores"]
            .map(|file| serde_json::from_slice(&folder.bytes(file)).unwrap());
        if 2 * threads <= all && std::thread::available_parallelism().unwrap().get() == all {
            assert!(first.iter().all(|core| !second.contains(core)));
        } else {
            assert_eq!([first.len(), second.len()], [all; 2]);
            assert!(read(&folder, "m/001/experiment.toml").contains("bind = false"));
        }
    }
}

fn a_signal_stops_all_members_and_none_outlives_a_kill() {
    for signal in [Signal::KILL, Signal::INT] {
        let folder = ensemble("\"{{x}}\"", "", "x\nstall\nstall\nok\n");
        let (started, pids) = (pool(&folder, &["-j", "2"]), ["m/001/pid", "m/002/pid"]);
        wait_until("two members", || {
            pids.iter().all(|it| folder.path(it).exists())
        });
        pool(&folder, &[]).fails_with(&["another `couplet pool` is at work in m"]);
        started.signal(signal);
        let (status, said) = started.end();
        wait_until("the models to go", || {
            pids.iter().all(|it| is_gone(read(&folder, it)))
        });
        assert!(!folder.path("m/003").exists());
        if signal == Signal::INT {
            assert_eq!(status.code(), Some(130), "{said}");
            assert_eq!(
                summary(&folder, "status"),
                ["stopped", "stopped", "not run"]
            );
        }
    }
}

const TWO: &str = r#""{{co2}}", "{{mixed_depth}}""#;

fn tables_are_read_as_spreadsheets_save_them() {
    let tables = [
        (
            "member;co2;mixed_depth\na;1\u{a0}361,5;0,6\nb;\u{2212}2;1,5e-3",
            "",
        ),
        ("member,co2,mixed_depth\na,1361.5,0.6\nb,-2,1.5e-3", ""),
        (
            "\u{feff}Member;CO2;Mixed Depth\r\na;1361,5;0,6\r\n;;\r\nb;-2;1,5e-3\r\n;;\r\n",
            "",
        ),
        (
            "sep=;\nmember;co2;mixed_depth;\na;1.361,5;0,6;\nb;-2;1,5e-3;\n",
            "",
        ),
        (
            "My ensemble\n\nMEMBER\tco2\tmixed-depth\na\t1361,5\t0,6\n\nb\t-2\t1,5e-3\n",
            "",
        ),
        (
            "member , co2,notes,mixed_depth\r a ,\"1,361.5\",\"x; y\nz\",0.6\rb,-2,,1.5e-3\r",
            "",
        ),
        (
            "member,co2,mixed_depth\na,\"1361,5\",\"0,6\"\nb,-2,\"1,5e-3\"\n",
            "--decimal=comma",
        ),
    ];
    for (table, flag) in tables {
        let folder = ensemble(TWO, "", table);
        let flags = Vec::from_iter(["--dry-run"].into_iter().chain(flag.split_whitespace()));
        let said = pool(&folder, &flags).succeeds();
        let lines = said.lines().filter(|line| !line.starts_with("note: "));
        let words = Vec::from_iter(lines.flat_map(str::split_whitespace)).join(" ");
        let expected =
            "member co2 mixed_depth status seconds a 1361.5 0.6 not run b -2 1.5e-3 not run";
        assert_eq!(words, expected, "{table:?}");
        assert_eq!(folder.names(), [EXPERIMENT, "m.csv"]);
    }
}

fn a_doubtful_table_or_experiment_is_refused_before_anything_runs() {
    let shared = "[component.out]\nkind = \"archive\"\nfile = \"../all.nc\"\nconsume.f = {}";
    let many = format!("co2,mixed_depth\n{}", "1,2\n".repeat(100_001));
    let cases = [
        ("", "", "m.csv: the table is empty"),
        ("", "co2,mixed_depth\n", "no member follows"),
        (
            "",
            "co2,depth\n1,2\n",
            "no column for the experiment's {{mixed_depth}} among: co2, depth",
        ),
        (
            "",
            "co2,mixed_depth,CO2\n1,2,3\n",
            "two columns are called co2",
        ),
        (
            "",
            "co2,mixed_depth\r\n\r\n1,2\r\n\r\n3,\r\n",
            "line 5: the cell for mixed_depth is empty",
        ),
        (
            "",
            "co2,mixed_depth\n1,0,6\n",
            "line 2: the row has more cells",
        ),
        (
            "",
            "co2,mixed_depth\n1,\"2\n3,4\n",
            "line 2: a quoted cell runs on",
        ),
        (
            "",
            "co2,mixed_depth\n\"1,2\",3\n",
            "co2 = 1,2 can be read in more than one way",
        ),
        (
            "",
            "co2;mixed_depth\n1.361;0,6\n",
            "co2 = 1.361 can be read in more",
        ),
        (
            "",
            "co2\tmixed_depth\n1,361\t6\n",
            "co2 = 1,361 can be read in more",
        ),
        (
            "",
            "member,co2,mixed_depth\na,1,2\nA,1,2\n",
            "line 3: \"A\" names line 2",
        ),
        (
            "",
            "member,co2,mixed_depth\n../a,1,2\n",
            "cannot name a member's folder",
        ),
        ("", "c\0o\0", "CSV UTF-8"),
        ("", &many, "more than 100000 members"),
        (
            "tasks = \"{{co2}}\"",
            "co2,mixed_depth\n1,2\nx,2\n",
            "m.csv: line 3: experiment.toml, line 5",
        ),
        (
            "tasks = {{co2}}",
            "co2,mixed_depth\n1,2\n",
            "stands in quotes even for a number",
        ),
        (
            "consume.f.scale = \"{{co2}}\"",
            "co2,mixed_depth\n1,2\nNaN,2\n",
            "scale is NaN",
        ),
        (
            "consume.f.lag = \"{{co2}}\"",
            "co2,mixed_depth\n1,2\nNaN,2\n",
            "`lag` must be finite",
        ),
        (
            shared,
            "co2,mixed_depth\n1,2\n3,4\n",
            "all.nc is written by the member 001 too",
        ),
    ];
    for (more, table, reason) in cases {
        let folder = ensemble(TWO, more, table);
        pool(&folder, &[]).fails_with(&[reason]);
        assert_eq!(folder.names(), [EXPERIMENT, "m.csv"]);
    }
    pool(&ensemble("\"ok\"", "", "x\n1\n"), &[]).fails_with(&["all members would be the same"]);
}

fn foreign_folders_and_newer_records_are_left_alone() {
    let folder = ensemble("\"{{member}}\"", "", "member\nsrc\n");
    fs::create_dir_all(folder.path("m/src")).unwrap();
    fs::write(folder.path("m/src/experiment.toml"), "mine").unwrap();
    pool(&folder, &[]).fails_with(&["m/src holds files but is no member's folder"]);
    fs::write(folder.path("m/src/member.json"), r#"{"version": 2}"#).unwrap();
    pool(&folder, &[]).fails_with(&["its version is 2"]);
    assert_eq!(read(&folder, "m/src/experiment.toml"), "mine");
}
