//! Archives, analyses and budgets that differ from those of the checkpoint.

use crate::{
    data::{Folder, assert_close},
    runs::{EXPERIMENT, Started},
};

/// `v` and `w` are the number of days since the start.
const DATA: &str = "start = 2005-01-01\ncheckpoint_every = '1d'\nrestart = 'latest'\n\
    [component.in]\nkind = 'data'\nfile = 'in.nc'\ntasks = 2\n\
    produce.v = {}\nproduce.w = { variable = 'v' }\n";

/// Starts a run up to `days`, from the latest checkpoint. `archive` goes on from `[component.out]`.
fn start(folder: &Folder, days: u32, archive: &str) -> Started {
    // Checkpoints are named after the run, so all legs have one name.
    let name = format!("added{}", folder.path("").file_name().unwrap().display());
    let text = format!(
        "[run]\nname = {name:?}\nduration = '{days}d'\n{DATA}\
         [component.out]\nkind = 'archive'\n{archive}"
    );
    std::fs::write(folder.path(EXPERIMENT), text).unwrap();
    folder.couplet("run")
}

fn leg(folder: &Folder, days: u32, archive: &str) -> String {
    start(folder, days, archive).succeeds()
}

fn first_cells(folder: &Folder, file: &str, variable: &str) -> Vec<f64> {
    folder
        .values(file, variable)
        .into_iter()
        .step_by(4)
        .collect()
}

#[test]
fn a_new_variable_period_and_budget_have_nothing_from_before_the_restart() {
    for tasks in [1, 2] {
        let folder = Folder::default();
        folder.days(20);
        let mean = |days: u32| format!("every = '{days}d', time = 'mean'");
        leg(
            &folder,
            5,
            &format!("file = 'a.nc'\nconsume.v = {{ {} }}", mean(4)),
        );
        let more = format!(
            "file = 'b.nc'\ntasks = {tasks}\nconsume.v = {{ {0}, budget = true }}\n\
             consume.w = {{ {0} }}\nconsume.long = {{ field = 'v', {1} }}",
            mean(4),
            mean(6)
        );
        // Two more restarts fall inside the windows that began before the new consumers did.
        for days in [7, 11, 18] {
            let said = leg(&folder, days, &more);
            let residual = said.lines().find(|line| line.contains("residual")).unwrap();
            let relative = residual.split(['(', ' ']).rev().nth(1).unwrap();
            assert!(relative.parse::<f64>().unwrap() < 1e-14, "{said}");
        }
        assert_close(&first_cells(&folder, "b.nc", "v"), &[5.5, 9.5, 13.5], 0.0);
        assert_close(
            &first_cells(&folder, "b.nc", "w"),
            &[f64::NAN, 9.5, 13.5],
            0.0,
        );
        assert_close(&first_cells(&folder, "b.nc", "long"), &[8.5, 14.5], 0.0);
    }
}

#[test]
fn an_analysis_may_come_and_a_long_lag_may_go_but_other_variables_need_a_new_file() {
    let folder = Folder::default();
    folder.days(20);
    leg(&folder, 8, "file = 'a.nc'\nconsume.v = { lag = '6d' }");
    let analysed = |file: &str| {
        format!(
            "file = '{file}'\nconsume.m = {{}}\nconsume.v = {{}}\n[component.stats]\n\
             kind = 'analysis'\nproduce.m = {{ operation = 'area_mean', var = 'w' }}"
        )
    };
    start(&folder, 9, &analysed("a.nc")).fails_with(&["cannot continue", "another name"]);
    leg(&folder, 10, &analysed("b.nc"));
    assert_close(&folder.values("b.nc", "m"), &[8.0, 9.0, 10.0], 1e-12);
}

const DAILY: &str = "file = 'a.nc'\nconsume.v = { every = '1d' }";

/// The checkpoint of this day.
fn checkpoint(folder: &Folder, day: u32) -> std::path::PathBuf {
    let name = folder.path("").file_name().unwrap().display().to_string();
    folder.path(&format!("checkpoints/added{name}-{}", day * 86400))
}

#[test]
fn the_latest_checkpoint_may_be_one_that_a_kill_left_whole_but_unnamed() {
    let folder = Folder::default();
    folder.days(20);
    leg(&folder, 4, DAILY);
    let last = checkpoint(&folder, 3);
    let _ = std::fs::remove_dir_all(checkpoint(&folder, 4));
    std::fs::rename(&last, format!("{}.partial", last.display())).unwrap();
    // A run that went on from day 1 would write this one again.
    std::fs::remove_dir_all(checkpoint(&folder, 2)).unwrap();
    leg(&folder, 6, DAILY);
    assert!(
        !checkpoint(&folder, 2).exists(),
        "the run went on from day 1"
    );
    assert_close(
        &first_cells(&folder, "a.nc", "v")[..6],
        &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0],
        0.0,
    );
}

#[test]
fn a_latest_checkpoint_that_is_older_than_an_earlier_one_gets_a_notice() {
    let folder = Folder::default();
    folder.days(20);
    leg(&folder, 4, DAILY);
    assert!(!leg(&folder, 5, DAILY).contains("written later"));
    let manifest = std::fs::File::open(checkpoint(&folder, 2).join("manifest.json")).unwrap();
    let soon = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    manifest.set_modified(soon).unwrap();
    let said = leg(&folder, 6, DAILY);
    assert!(said.contains("172800 was written later"), "{said}");
}

#[test]
fn a_change_that_would_leave_a_gap_in_a_variable_needs_a_new_file() {
    let folder = Folder::default();
    folder.days(20);
    let archive = |options| format!("file = 'a.nc'\nconsume.v = {{ every = '2d', {options} }}");
    leg(&folder, 1, &archive("time = 'mean'"));
    start(&folder, 8, &archive("time = 'max'")).fails_with(&["its next record cannot be made"]);
    leg(&folder, 4, &archive("time = 'mean'"));
    for changed in ["time = 'max'", "time = 'mean', field = 'w'"] {
        start(&folder, 8, &archive(changed)).fails_with(&["its next record cannot be made"]);
        assert_eq!(first_cells(&folder, "a.nc", "v"), [0.5, 2.5]);
    }
    leg(&folder, 8, &archive("time = 'mean'"));
    assert_eq!(first_cells(&folder, "a.nc", "v"), [0.5, 2.5, 4.5, 6.5]);
}

#[test]
fn a_mean_that_has_no_record_yet_is_left_out_of_the_file_until_a_later_job_makes_one() {
    let archive = format!("{DAILY}\nconsume.w = {{ every = '6d', time = 'mean' }}");
    let [chain, unbroken] = [&[2, 4, 7][..], &[7]].map(|legs| {
        let folder = Folder::default();
        folder.days(20);
        for &days in legs {
            leg(&folder, days, &archive);
            let file = couplet::cf::File::open(folder.path("a.nc")).unwrap();
            assert_eq!(file.reader("w").is_ok(), days > 6);
            assert_eq!(first_cells(&folder, "a.nc", "v").len(), days as usize + 1);
        }
        assert_eq!(first_cells(&folder, "a.nc", "w"), [2.5]);
        std::fs::read(folder.path("a.nc")).unwrap()
    });
    assert!(chain == unbroken);
}

#[test]
fn a_chain_goes_on_when_no_mean_has_a_record_after_its_first_job() {
    let (folder, mean) = (Folder::default(), |days| {
        format!("{{ every = '{days}d', time = 'mean' }}")
    });
    folder.days(20);
    let archive = format!(
        "file = 'a.nc'\nconsume.v = {}\nconsume.w = {}",
        mean(6),
        mean(3)
    );
    for days in [1, 4, 7] {
        leg(&folder, days, &archive);
    }
    assert_eq!(first_cells(&folder, "a.nc", "v"), [2.5]);
    assert_eq!(first_cells(&folder, "a.nc", "w"), [1.0, 4.0]);
}
