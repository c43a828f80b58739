//! `couplet run`, `check`, `clean`, `top`, `peek` and `report`. This program is also the model that
//! they launch.

#![allow(clippy::disallowed_methods, reason = "a test's own files do not fail")]

mod cluster;
mod peek;
mod puppet;
mod report;
mod top;
mod trial;

use std::process::{Command, ExitCode};

use rustix::process::Signal;
use trial::{Trial, wait_until};

const PAIR: [(&str, usize, &str); 2] = [("air", 2, "send:wind"), ("sea", 3, "get:wind")];

fn a_run_leaves_a_log_for_each_task_and_no_shared_memory() {
    let trial = Trial::new(&PAIR, "");
    trial.run().expect(0, &["finished in", "tasks: 5"]);
    for rank in 0..3 {
        assert!(
            trial
                .read(&format!("logs/sea.{rank}.log"))
                .ends_with(&format!("sea.{rank} at 4: Done(()) 1.000\n"))
        );
    }
    assert!(!trial.has_shared_memory());
}

fn the_files_options_override_the_codes_and_budgets_are_printed() {
    let options = "[component.sea.consume.wind]\nlag = 1\nscale = 2\nbudget = true\n";
    let trial = Trial::new(&PAIR, options);
    // 5 s of 1 over the Earth's 5.101e14 m2, of which the last second is still on its way.
    trial.run().expect(
        0,
        &["Budget of wind into sea", "2.5504", "2.0403", "5.1009"],
    );
    assert!(
        trial
            .read("logs/sea.0.log")
            .starts_with("sea.0 at 0: NoData 1.000\nsea.0 at 1: Done(()) 2.000\n")
    );
}

fn a_stopped_leg_prints_its_budget_and_warns_of_models_that_save_no_state() {
    let options = "[component.sea.consume.wind]\nlag = 1\nbudget = true\n";
    let trial = Trial::new(&[PAIR[0], ("sea", 3, "get:wind stop")], options);
    let add = |before: &str, lines: &str| {
        let text = trial
            .read("x.toml")
            .replace(before, &format!("{lines}\n{before}"));
        std::fs::write(trial.path("x.toml"), text).unwrap();
    };
    let figure = |label: &str| {
        let record: serde_json::Value = serde_json::from_str(&trial.read("logs/run.json")).unwrap();
        // In seconds of 1 over the Earth.
        (record["budgets"][0]["figures"][label].as_f64().unwrap() / 5.1009e14 * 1e3).round() / 1e3
    };
    let labels = ["carried in", "sent", "received", "in flight", "residual"];
    add("duration = 5", "checkpoint_every = 4\nrestart = 'latest'");
    let warning = "warning: a checkpoint has no state of air, sea";
    (trial.run()).expect(
        0,
        &["stopped on request", "Budget of wind into sea", warning],
    );
    assert_eq!(labels.map(figure), [0.0, 4.0, 3.0, 1.0, 0.0]);

    trial
        .run()
        .expect(1, &["cannot restart from", "`stateless = true`"]);
    add("command = ", "stateless = true");
    trial.run().expect(0, &["finished in"]);
    assert_eq!(labels.map(figure), [1.0, 1.0, 1.0, 1.0, 0.0]);
}

fn a_task_that_comes_late_is_told_what_the_run_has_and_what_to_do() {
    let trial = Trial::new(&[("air", 1, "send:wind stall")], "");
    let join = |name| {
        couplet::Setup::new(name)
            .run(&trial.name)
            .join()
            .err()
            .unwrap()
            .to_string()
    };
    assert!(join("late").contains("no run of that name is live"));
    let launcher = trial.start(&["run"]).stalled();
    for (name, cause) in [
        ("late", "its components are air"),
        ("air", "its launcher starts"),
    ] {
        let message = join(name);
        assert!(
            message.contains(cause) && message.contains("`external = true`"),
            "{message}"
        );
    }
    launcher.signal(Signal::TERM).end();
}

fn a_task_that_goes_is_named_with_its_fate_and_the_end_of_its_log() {
    let fates = [
        ("crash", "was killed by SIGKILL"),
        ("quit", "exited without finishing"),
        ("fail", "exited with status 3"),
    ];
    for (deed, fate) in fates {
        let trial = Trial::new(&[("air", 2, &format!("send:wind {deed}")), PAIR[1]], "");
        let cause = format!("air[1] {fate} (last exchange: t = 2 s; log: ");
        trial.run().expect(
            1,
            &[&format!("error: {cause}"), &format!("  | about to {deed}")],
        );
        let log = trial.read("logs/sea.0.log");
        assert!(
            log.contains("sea[0] cannot get \"wind\" at t = ") && log.contains(&cause),
            "{log}"
        );
        trial.await_no_process();
        assert!(!trial.has_shared_memory());
    }
}

fn a_command_that_cannot_start_or_never_joins_stops_the_rest() {
    let cases = [
        ("[\"./absent\"]", "cannot start ice[0] with"),
        ("[\"true\"]", "ice[0] exited before it joined the run"),
        (
            "[\"sh\", \"-c\", \"echo no such module >&2; exit 1\"]",
            "  | no such module",
        ),
    ];
    for (command, cause) in cases {
        let trial = Trial::new(&PAIR, &format!("[component.ice]\ncommand = {command}\n"));
        trial.run().expect(1, &[cause]);
        assert!(!trial.has_shared_memory());
    }
}

fn a_deadlock_or_a_fault_is_printed_once() {
    let trial = Trial::new(&[("a", 1, "get:y send:x"), ("b", 1, "get:x send:y")], "");
    let ending = trial.run().expect(
        1,
        &["error: deadlock:\n  a[0] waits to get \"y\" at t = 0 s from b[0]"],
    );
    assert_eq!(ending.err.matches("deadlock").count(), 1);

    let trial = Trial::new(&PAIR, "[component.sea.consume.wnd]\nlag = 1\n");
    trial.run().expect(
        1,
        &["options for \"wnd\", which sea does not consume. Did you mean \"wind\"?"],
    );
}

fn a_signal_stops_the_run_and_even_a_task_that_resists() {
    for (signal, script, code) in [
        (Signal::INT, "send:wind stall", 130),
        (Signal::TERM, "send:wind resist stall", 143),
    ] {
        let trial = Trial::new(&[("air", 2, script), PAIR[1]], "");
        trial
            .start(&["run"])
            .stalled()
            .signal(signal)
            .end()
            .expect(code, &["the run was stopped by SIG"]);
        assert!(trial.read("logs/sea.0.log").contains("the run was stopped"));
        trial.await_no_process();
        assert!(!trial.has_shared_memory());
    }
}

fn a_task_behind_a_script_is_stopped_and_cleaned_up_after() {
    let puppet = std::env::current_exe().unwrap();
    let command = [
        "sh",
        "-c",
        "\"$0\" send:wind resist stall; true",
        puppet.to_str().unwrap(),
    ];
    let trial = Trial::new(
        &PAIR[1..],
        &format!("[component.air]\ncommand = {command:?}\n"),
    );
    trial
        .start(&["run"])
        .stalled()
        .signal(Signal::TERM)
        .end()
        .expect(143, &[]);
    assert!(!trial.has_shared_memory());
}

fn nothing_outlives_a_killed_launcher_and_clean_frees_the_memory() {
    let trial = Trial::new(&[("air", 2, "send:wind spawn resist stall"), PAIR[1]], "");
    let launcher = trial.start(&["run"]).stalled();
    let clean = || {
        assert!(
            Command::new(env!("CARGO_BIN_EXE_couplet"))
                .arg("clean")
                .output()
                .unwrap()
                .status
                .success()
        )
    };
    clean();
    assert!(trial.has_shared_memory(), "a live run is left alone");
    launcher.signal(Signal::KILL).end();
    trial.await_no_process();
    wait_until("the last lock to go", || {
        clean();
        !trial.has_shared_memory()
    });
}

fn a_live_runs_name_is_refused_but_it_can_be_checked() {
    let trial = Trial::new(&[("air", 1, "send:wind stall"), PAIR[1]], "");
    let first = trial.start(&["run"]).stalled();
    let second = Trial::new(&[], "");
    std::fs::copy(trial.path("x.toml"), second.path("x.toml")).unwrap();
    second
        .run()
        .expect(1, &[&format!("the run name {:?} is in use", trial.name)]);
    second
        .start(&["check"])
        .end()
        .expect(0, &["wind: air -> sea"]);
    assert!(!second.path("logs").exists());
    first.signal(Signal::TERM).end().expect(143, &[]);
}

fn check_prints_the_plan_in_three_forms_and_takes_no_step() {
    let components = [
        ("air", 2, "send:w\"ind send:rain crash"),
        ("sea", 3, "get:w\"ind"),
    ];
    let trial = Trial::new(
        &components,
        "[component.sea.consume.'w\"ind']\nevery = 4\ntime = \"mean\"\nlag = 1\n",
    );
    let text = [
        "air  2 tasks; nobody consumes its rain",
        "w\"ind: air -> sea",
        "5.1 KiB of f64, in rings of 3 slots",
        "sent every 1 s; mean every 4 s, lag 1 s",
        "conservative, fully covered",
        "Shared memory: ",
    ];
    trial.start(&["check"]).end().expect(0, &text);
    let json = trial.start(&["check", "--json"]).end().expect(0, &[]).out;
    let flow = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["flows"][0];
    assert_eq!(
        (flow["bytes"].as_u64(), flow["every"].as_f64()),
        (Some(36 * 18 * 8), Some(4.0))
    );
    trial.start(&["check", "--dot"]).end().expect(
        0,
        &["\"air\" -> \"sea\" [label=\"w\\\"ind\\nmean every 4 s"],
    );

    let faulty = Trial::new(&[PAIR[1]], "");
    faulty
        .start(&["check"])
        .end()
        .expect(1, &["sea consumes \"wind\", which nobody produces"]);
}

fn tasks_that_fit_are_bound_to_cores_of_their_own_unless_told_not_to() {
    let allowed = |status: &str| {
        status
            .lines()
            .find(|line| line.starts_with("Cpus_allowed:"))
            .unwrap()
            .to_owned()
    };
    let ours = allowed(&std::fs::read_to_string("/proc/self/status").unwrap());
    let cores = rustix::thread::sched_getaffinity(None).unwrap().count() as usize;
    let fit = cores >= 2 && std::thread::available_parallelism().unwrap().get() >= cores;
    for bind in [true, false] {
        let trial = Trial::new(&[("air", 2, "send:wind status")], "");
        let text = trial
            .read("x.toml")
            .replace("[run]", &format!("[run]\nbind = {bind}"));
        std::fs::write(trial.path("x.toml"), text).unwrap();
        trial.run().expect(0, &[]);
        assert_eq!(allowed(&trial.read("logs/air.1.log")) != ours, bind && fit);
    }
}

fn mpirun_can_start_a_component_or_the_whole_run() {
    let puppet = std::env::current_exe()
        .unwrap()
        .into_os_string()
        .into_string()
        .unwrap();
    let mut mpirun = Vec::from_iter("mpirun.openmpi --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split(' '));
    mpirun.extend(
        rustix::process::geteuid()
            .is_root()
            .then_some("--allow-run-as-root"),
    );
    let command = [&mpirun[..], &["-n", "3", &puppet, "get:wind"]].concat();
    let trial = Trial::new(
        &PAIR[..1],
        &format!("[component.sea]\ntasks = 3\nmpi = true\ncommand = {command:?}\n"),
    );
    trial.run().expect(0, &[]);
    assert!(
        trial
            .read("logs/sea.0.log")
            .contains("sea.2 at 4: Done(()) 1.000")
    );

    let programs = [
        "-n",
        "2",
        &puppet,
        "air",
        "send:wind",
        ":",
        "-n",
        "3",
        &puppet,
        "sea",
        "get:wind",
    ];
    let mut whole = Command::new("timeout");
    whole
        .arg("120")
        .args(mpirun)
        .args(programs)
        .current_dir(trial.path(""));
    let output = (trial.set_apart(&mut whole))
        .env("COUPLET_EXPERIMENT", "x.toml")
        .env("PUPPET", "named")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && said.contains("sea.2 at 4: Done(()) 1.000"),
        "{output:?}"
    );
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let played = if std::env::var_os("PUPPET").is_some() {
        puppet::play(&arguments[0], &arguments[1..])
    } else if std::env::var_os("COUPLET_COMPONENT").is_some() {
        puppet::play("puppet", &arguments)
    } else {
        return run_tests();
    };
    played
        .map_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run_tests() -> ExitCode {
    macro_rules! tests {
        ($($test:path),*) => {
            vec![$(libtest_mimic::Trial::test(stringify!($test), || {
                $test();
                Ok(())
            })),*]
        };
    }
    let tests = tests![
        a_run_leaves_a_log_for_each_task_and_no_shared_memory,
        the_files_options_override_the_codes_and_budgets_are_printed,
        a_stopped_leg_prints_its_budget_and_warns_of_models_that_save_no_state,
        a_task_that_comes_late_is_told_what_the_run_has_and_what_to_do,
        a_task_that_goes_is_named_with_its_fate_and_the_end_of_its_log,
        a_command_that_cannot_start_or_never_joins_stops_the_rest,
        a_deadlock_or_a_fault_is_printed_once,
        a_signal_stops_the_run_and_even_a_task_that_resists,
        a_task_behind_a_script_is_stopped_and_cleaned_up_after,
        nothing_outlives_a_killed_launcher_and_clean_frees_the_memory,
        a_live_runs_name_is_refused_but_it_can_be_checked,
        check_prints_the_plan_in_three_forms_and_takes_no_step,
        tasks_that_fit_are_bound_to_cores_of_their_own_unless_told_not_to,
        mpirun_can_start_a_component_or_the_whole_run,
        cluster::mpirun_keeps_its_ranks_on_their_components_cores,
        cluster::mpirun_starts_its_ranks_in_a_slurm_job_of_one_task,
        cluster::mpich_starts_its_ranks_in_a_slurm_job_without_srun,
        cluster::no_rank_is_blamed_when_mpirun_ends_them_all,
        cluster::ranks_come_from_launchers_that_give_no_count,
        cluster::tasks_that_call_exit_leave_no_shared_memory,
        cluster::the_rings_of_a_job_whose_own_dev_shm_is_gone_are_swept,
        cluster::files_that_systemd_removes_are_named_as_the_cause,
        top::top_and_the_summary_name_a_slow_producer,
        top::a_slow_consumer_shows_as_a_full_ring_and_a_blocked_send,
        top::runs_are_listed_while_they_register_and_fail,
        top::regridding_is_counted_and_a_plain_copy_is_not,
        peek::no_sample_is_torn_however_it_is_sent_and_no_result_changes,
        peek::tiles_are_joined_only_at_one_model_time,
        peek::a_sample_left_over_in_a_spare_slot_is_the_last_resort,
        peek::an_observer_stores_nothing_and_keeps_no_run_alive,
        peek::a_sample_is_written_as_netcdf_and_as_a_map,
        peek::a_reduction_comes_with_its_window_and_its_fraction,
        peek::what_cannot_be_seen_is_refused_with_the_reason,
        report::a_runs_record_becomes_one_page_in_which_names_stay_text,
        report::a_failed_run_leaves_a_record_too,
        report::a_record_of_version_1_opens,
        report::what_is_no_record_of_this_release_is_refused
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit_code()
}
