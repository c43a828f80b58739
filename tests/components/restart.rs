//! Which file an archive continues, when other runs have left files of its name.

use std::{fs, path::Path};

use crate::{
    copy,
    data::{Folder, assert_close},
};

fn leg(days: u32, more: &str) -> String {
    let run = format!("start = '2005-01-01'\nduration = '{days}d'\n{more}");
    copy(&run, "", "dtype = 'f32'\nmissing = 2")
}

/// Days 0 to 5 of the run that wrote the stored checkpoints in `good.nc`, and of another in `other.nc`.
fn two_runs() -> Folder {
    let folder = Folder::default();
    for (name, first) in [("other.nc", 100.0), ("good.nc", 0.0)] {
        let days = Vec::from_iter((0..8).map(f64::from));
        let values = Vec::from_iter(days.iter().map(|day| first + day));
        folder.series("in.nc", "days since 2005-01-01", "standard", &days, &values);
        folder.runs(&leg(5, ""));
        fs::rename(folder.path("out.nc"), folder.path(name)).unwrap();
    }
    folder
}

/// Puts files in place as `out.nc.partial` and `out.nc`, and writes the experiment that restarts on day
/// 4 from the stored checkpoint of a format version.
fn restart<'a>(folder: &'a Folder, version: u32, files: [Option<&str>; 2]) -> &'a Folder {
    for (from, to) in files.into_iter().zip(["out.nc.partial", "out.nc"]) {
        let _ = fs::remove_file(folder.path(to));
        if let Some(from) = from {
            fs::copy(folder.path(from), folder.path(to)).unwrap();
        }
    }
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/components");
    let checkpoint = tests.join(format!("day-4-version-{version}"));
    folder.experiment(&leg(6, &format!("restart = {checkpoint:?}")))
}

/// Day 2 is stored as the fill value.
const DAYS: [f64; 7] = [0.0, 1.0, f64::NAN, 3.0, 4.0, 5.0, 6.0];
const GOOD: Option<&str> = Some("good.nc");
const OTHER: Option<&str> = Some("other.nc");

#[test]
fn a_longer_file_is_kept_beside_a_shorter_one_and_a_chain_of_legs_keeps_none() {
    let folder = Folder::default();
    folder.days(8);
    let kept = || {
        Vec::from_iter(
            folder
                .names()
                .into_iter()
                .filter(|it| it.contains(".kept-")),
        )
    };
    for days in [2, 4, 4] {
        let text = leg(days, "checkpoint_every = '2d'\nrestart = 'latest'");
        crate::next_leg(&folder, &text).couplet("run").succeeds();
    }
    assert_eq!(kept(), [""; 0]);
    let mut formers = Vec::new();
    for days in [3, 1] {
        formers.push(folder.bytes("out.nc"));
        folder.runs(&leg(days, ""));
    }
    assert_eq!(kept(), ["out.nc.kept-1", "out.nc.kept-2"]);
    assert!(Vec::from_iter(kept().iter().map(|name| folder.bytes(name))) == formers);
    assert_eq!(folder.archived("v"), [0.0, 1.0]);
}

#[test]
fn a_file_is_kept_if_it_has_another_field_or_later_times_or_is_damaged() {
    let folder = Folder::default();
    folder.days(8);
    let run = |days, consume| {
        let run = format!("start = '2005-01-01'\nduration = '{days}d'");
        folder.runs(&copy(&run, "every = '6h'", consume));
        folder.bytes("out.nc")
    };
    let daily = run(4, "every = '1d'");
    let six_hourly = run(2, "");
    assert!(folder.bytes("out.nc.kept-1") == daily);
    let renamed = run(2, "variable = 'w'");
    assert!(folder.bytes("out.nc.kept-2") == six_hourly);
    let truncated = &renamed[..renamed.len() - 1];
    fs::write(folder.path("out.nc"), truncated).unwrap();
    run(2, "variable = 'w'");
    assert!(folder.bytes("out.nc.kept-3") == truncated);
}

#[test]
fn only_the_file_of_the_checkpoints_own_run_is_continued() {
    let folder = two_runs();
    folder.run("nccopy -d1 good.nc compressed.nc");
    for files in [[OTHER, GOOD], [GOOD, OTHER], [None, Some("compressed.nc")]] {
        restart(&folder, 2, files).couplet("run").succeeds();
        assert_close(&folder.archived("v"), &DAYS, 0.0);
    }
    for files in [[OTHER, None], [OTHER, OTHER]] {
        let refusal = "out.nc.partial: its records are not those of the run that wrote";
        restart(&folder, 2, files)
            .couplet("run")
            .fails_with(&[refusal]);
    }
    assert!(folder.bytes("out.nc") == folder.bytes("other.nc"));
}

#[test]
fn a_checkpoint_without_digests_is_continued_but_never_at_the_cost_of_a_finished_file() {
    let folder = two_runs();
    folder.run("ncks -d time,0,1 other.nc short.nc");
    for files in [[GOOD, None], [GOOD, GOOD], [GOOD, Some("short.nc")]] {
        assert!(!folder.path("out.nc.kept-1").exists());
        restart(&folder, 1, files).couplet("run").succeeds();
        assert_close(&folder.archived("v"), &DAYS, 0.0);
    }
    assert!(folder.bytes("out.nc.kept-1") == folder.bytes("short.nc"));

    let refusal = "differ before the restart";
    restart(&folder, 1, [OTHER, GOOD])
        .couplet("run")
        .fails_with(&[refusal]);
    assert!(folder.bytes("out.nc") == folder.bytes("good.nc"));
}
