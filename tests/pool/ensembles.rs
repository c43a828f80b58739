//! `couplet pool`

use std::{
    fs, os::unix::fs::PermissionsExt, path::Path, process::ExitCode, thread::sleep, time::Duration,
};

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
    a_member_goes_on_from_its_checkpoint_only_if_nothing_but_its_duration_has_grown,
    checkpoints_that_cannot_be_moved_aside_stop_a_changed_member,
    a_member_runs_again_if_a_file_that_it_reads_has_other_bytes,
    a_record_without_checksums_is_understood,
    copies_of_values_are_open_to_nobody_else,
    stray_bytes_are_refused_only_in_values,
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
        numerics::staged::write("pid".as_ref(), std::process::id().to_string()).unwrap();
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
                .all(|it| Path::new(it).try_exists().unwrap())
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
        "member,value,tasks\na,007,1\nb,=1+1,2.0\nc e\u{301},\"{}\",1\n",
        values[2].replace('"', "\"\"")
    );
    let arguments = r#""{{value}}", "{{ Member }}-{x}""#;
    let folder = ensemble(arguments, "tasks = \"{{tasks}}\"", &table);
    assert!(pool(&folder, &[]).succeeds().contains("3 finished"));
    for ((name, value), tasks) in ["a", "b", "c e\u{301}"]
        .into_iter()
        .zip(values)
        .zip([1, 2, 1])
    {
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
            pids.iter().all(|it| folder.path(it).try_exists().unwrap())
        });
        pool(&folder, &[]).fails_with(&["another `couplet pool` is at work in m"]);
        started.signal(signal);
        let (status, said) = started.end();
        wait_until("the models to go", || {
            pids.iter().all(|it| is_gone(read(&folder, it)))
        });
        assert!(!folder.path("m/003").try_exists().unwrap());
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

fn edit(folder: &Folder, name: &str, from: &str, to: &str) {
    let text = read(folder, name);
    assert!(text.contains(from), "{text}");
    fs::write(folder.path(name), text.replace(from, to)).unwrap();
}

/// The first of the eight values in each record of an archive.
fn first_cell(folder: &Folder, name: &str) -> Vec<f64> {
    folder.values(name, "t").into_iter().step_by(8).collect()
}

/// An ensemble that archives a field of twos, times the column `scale`, each second for 4 s.
fn chain(more: &str) -> Folder {
    let folder = Folder::default();
    folder.cdo("-setname,t -const,2,r4x2 in.nc");
    fs::write(folder.path("m.csv"), "member,scale\na,1\n").unwrap();
    folder.experiment(&format!(
        r#"duration = 4
        checkpoint_every = 2
        restart = "latest"
        {more}
        [component.data]
        kind = "data"
        file = "in.nc"
        produce.t = {{ every = 1 }}
        [component.out]
        kind = "archive"
        file = "out.nc"
        consume.t = {{ every = 1, scale = "{{{{scale}}}}" }}"#
    ));
    folder
}

fn a_member_goes_on_from_its_checkpoint_only_if_nothing_but_its_duration_has_grown() {
    let folder = chain("");
    let leg = |start: f64, values: &[f64]| {
        pool(&folder, &[]).succeeds();
        let record: serde_json::Value =
            serde_json::from_slice(&folder.bytes("m/a/logs/run.json")).unwrap();
        assert_eq!(record["start_time"], start);
        assert_eq!(first_cell(&folder, "m/a/out.nc"), values);
    };
    leg(0.0, &[2.0; 5]);
    edit(&folder, EXPERIMENT, "duration = 4", "duration = 6");
    leg(4.0, &[2.0; 7]);
    edit(&folder, "m.csv", "a,1", "a,3");
    leg(0.0, &[6.0; 7]);
    assert_eq!(first_cell(&folder, "m/.replaced/a/1/out.nc"), [2.0; 7]);
    folder.cdo("-setname,t -const,5,r4x2 in.nc");
    edit(&folder, EXPERIMENT, "duration = 6", "duration = 8");
    leg(0.0, &[15.0; 9]);
    edit(&folder, EXPERIMENT, "duration = 8", "duration = 2");
    leg(0.0, &[15.0; 3]);
    assert_eq!(first_cell(&folder, "m/.replaced/a/3/out.nc"), [15.0; 9]);
}

fn checkpoints_that_cannot_be_moved_aside_stop_a_changed_member() {
    let folder = chain("checkpoint_dir = \"{{here}}/saved\"");
    edit(&folder, EXPERIMENT, "out.nc", "{{here}}/out.nc");
    pool(&folder, &[]).succeeds();
    edit(&folder, "m.csv", "a,1", "a,3");
    pool(&folder, &[]).fails_with(&["saved are not those of a as it is now"]);
    let checkpoint = numerics::paths::list(&folder.path("saved"))
        .unwrap()
        .pop()
        .unwrap();
    let named = checkpoint.to_str().unwrap();
    edit(&folder, EXPERIMENT, "latest", named);
    pool(&folder, &[]).fails_with(&["must not go on from its checkpoint"]);
    edit(&folder, EXPERIMENT, named, "latest");
    fs::remove_dir_all(folder.path("saved")).unwrap();
    pool(&folder, &[]).succeeds();
    assert_eq!(first_cell(&folder, "out.nc"), [6.0; 5]);
    assert_eq!(first_cell(&folder, ".replaced/out.nc/1"), [2.0; 5]);
}

fn a_member_runs_again_if_a_file_that_it_reads_has_other_bytes() {
    let (folder, this) = (Folder::default(), std::env::current_exe().unwrap());
    let script = format!("echo $$ > \"$2\"; exec {this:?} as-model ok");
    fs::write(folder.path("m.csv"), "member\na\n").unwrap();
    folder.experiment(
        r#"[component.model]
        command = ["sh", "model.sh", "--in={{here}}/namelist", "{{here}}/{{member}}.out"]"#,
    );
    for (script, namelist, status) in [
        (script.clone(), "1", "finished"),
        (script.clone(), "1", "finished before"),
        (script.clone(), "2", "finished"),
        (script.clone() + " 1", "2", "finished"),
        (script + " 1", "2", "finished before"),
    ] {
        fs::write(folder.path("model.sh"), script).unwrap();
        fs::write(folder.path("namelist"), namelist).unwrap();
        pool(&folder, &[]).succeeds();
        assert_eq!(summary(&folder, "status"), [status]);
    }
    fs::remove_file(folder.path("namelist")).unwrap();
    pool(&folder, &[]).fails_with(&["namelist, which is gone"]);
    assert_eq!(read(&folder, "m/a/calls"), "[\"ok\", \"1\"] 1\n");
}

fn a_record_without_checksums_is_understood() {
    let folder = Folder::default();
    let text = "[component.model]\ncommand = [\"{{here}}/model\", \"{{member}}\"]\n";
    let record = r#"{"version": 1, "finished_in": 1.5, "fingerprint": "d2a880959e059f7b2618d276398b64399f025f255e9136eea8c73e270468e17a"}"#;
    fs::create_dir_all(folder.path("m/a")).unwrap();
    for (name, content) in [
        (EXPERIMENT, text),
        ("m.csv", "member\na"),
        ("model", "1"),
        ("m/a/member.json", record),
    ] {
        fs::write(folder.path(name), content).unwrap();
    }
    let is_skipped = |flags: &[&str]| pool(&folder, flags).succeeds().contains("finished before");
    let date_model = |time| {
        fs::File::open(folder.path("model"))
            .unwrap()
            .set_modified(time)
            .unwrap()
    };
    date_model(std::time::SystemTime::now() + Duration::from_secs(60));
    assert!(!is_skipped(&["--dry-run"]));
    date_model(std::time::UNIX_EPOCH);
    assert!(is_skipped(&[]));
    // From then on the bytes count.
    edit(&folder, "model", "1", "2");
    date_model(std::time::UNIX_EPOCH);
    assert!(!is_skipped(&["--dry-run"]));
}

fn copies_of_values_are_open_to_nobody_else() {
    for (more, table_mode, private) in [
        ("", 0o644, [false; 3]),
        ("", 0o600, [true; 3]),
        ("env.TOKEN = 'secret'", 0o644, [true, true, false]),
        ("env.TOKEN = '{{x}}'", 0o644, [true; 3]),
    ] {
        let folder = ensemble("\"{{x}}\"", more, "x\n1\n");
        let mode = |name| {
            fs::metadata(folder.path(name))
                .unwrap()
                .permissions()
                .mode()
                & 0o777
        };
        let usual = mode("m.csv") & 0o644;
        fs::set_permissions(folder.path("m.csv"), fs::Permissions::from_mode(table_mode)).unwrap();
        pool(&folder, &[]).succeeds();
        let modes = [
            "m/001/experiment.toml",
            "m/001/member.json",
            "m/summary.csv",
        ]
        .map(mode);
        assert_eq!(
            modes,
            private.map(|it| if it { 0o600 } else { usual }),
            "{more}"
        );
    }
}

fn stray_bytes_are_refused_only_in_values() {
    let folder = ensemble("\"{{x}}\"", "", "");
    let text = folder.bytes(EXPERIMENT);
    let save = |table: &[u8], end: &[u8]| {
        fs::write(folder.path("m.csv"), table).unwrap();
        fs::write(folder.path(EXPERIMENT), [&text, end].concat()).unwrap();
    };
    let wide = Vec::from_iter("\u{feff}x\né".encode_utf16().flat_map(u16::to_le_bytes));
    for table in [b"x,note\n\xc3\xa9,caf\xe9", &wide[..]] {
        save(table, b"\n# caf\xe9");
        pool(&folder, &[]).succeeds();
        assert_eq!(read(&folder, "m/001/calls"), "[\"é\"] 1\n");
    }
    save(b"x\ncaf\xe9", b"");
    pool(&folder, &[]).fails_with(&["line 2: this is not UTF-8"]);
    save(b"x\n1", b"\n# caf\xe9\nenv.A = 'caf\xe9'");
    pool(&folder, &[]).fails_with(&["component.model.env.A: this is not UTF-8"]);
    let refusal = couplet::experiment::Experiment::read(&folder.path(EXPERIMENT)).unwrap_err();
    let line = text.split(|&byte| byte == b'\n').count() + 2;
    assert!(
        refusal
            .to_string()
            .contains(&format!("line {line}: this is not UTF-8"))
    );
}
