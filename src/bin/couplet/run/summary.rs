//! What a run's record says about its speed, in a few lines.

use super::{
    balance::{self, Load, Split},
    figures::{columns, percent, rounded, span, tasks, years_per_day},
    record::RunRecord,
};

/// A component's busiest task is named if it works this much longer than the mean one.
const UNEVEN: f64 = 1.25;

/// The table of components, and the findings.
pub fn text(record: &RunRecord) -> String {
    let heads = [
        "component",
        "tasks",
        "computing",
        "regridding",
        "waiting",
        "mostly for",
    ];
    let mut rows = vec![Vec::from(heads.map(String::from))];
    for load in record.loads().iter().filter(|load| load.tasks > 0) {
        let mut row = vec![load.name.clone(), load.tasks.to_string()];
        let shares = load.shares(record.elapsed);
        row.extend(shares.map(percent));
        row.extend(
            load.awaits()
                .filter(|_| shares[2] >= 0.005)
                .map(String::from),
        );
        rows.push(row);
    }
    let table = columns(&rows, &[1, 2, 3, 4]).into_iter();
    let findings = findings(record).into_iter();
    let findings = findings.map(|(topic, finding)| format!("{topic}: {finding}"));
    Vec::from_iter(table.map(|line| format!("  {line}")).chain(findings)).join("\n")
}

/// Each topic with what there is to say on it.
pub fn findings(record: &RunRecord) -> Vec<(&'static str, String)> {
    let (loads, mut findings) = (record.loads(), Vec::new());
    if record.start_time.is_some() && record.seconds > 2.0 * record.elapsed {
        let (before, after) = (span(record.seconds - record.elapsed), span(record.elapsed));
        let note = format!("{before}, which is most of the time. Shares are of the other {after}.");
        findings.push(("Start and exit", note));
    }
    // Without a calendar, the unit of time need not be the second.
    if let Some(speed) = record.origin.and(speed(record)) {
        findings.push((
            "Speed",
            format!("{} simulated years per day.", rounded(speed)),
        ));
    }
    if let Some(slowest) = balance::bottleneck(&loads) {
        findings.push(("Bottleneck", bottleneck(slowest, &loads, record.elapsed)));
    }
    // More tasks are no help without cores for them.
    let present: usize = loads.iter().map(|load| load.tasks).sum();
    let fits = |split: &Split| !record.crowded || split.tasks.iter().sum::<usize>() <= present;
    if let Some(split) = balance::split(&loads, record.elapsed).filter(fits) {
        let changed = loads.iter().zip(&split.tasks);
        let changed = changed.filter(|(load, count)| load.tasks != **count);
        let changes = changed.map(|(load, &count)| {
            format!("{} for {} (now {})", tasks(count), load.name, load.tasks)
        });
        let (changes, saving) = (Vec::from_iter(changes).join(", "), percent(split.saving));
        let advice = format!("{changes} would save about {saving} of the time, if they scale.");
        findings.push(("Better split", advice));
    }
    let elsewhere = loads.iter().filter(|load| load.tasks == 0);
    let elsewhere = Vec::from_iter(elsewhere.map(|load| load.name.as_str())).join(", ");
    if !elsewhere.is_empty() {
        findings.push((
            "Elsewhere",
            format!("{elsewhere}; each host has a record of its own."),
        ));
    }
    if record.crowded {
        let note = "there were more tasks than cores, and waiting for a core counts as computing.";
        findings.push(("Note", note.to_owned()));
    }
    findings
}

fn speed(record: &RunRecord) -> Option<f64> {
    let simulated = record.time? - record.start_time?;
    years_per_day(simulated, record.elapsed, record.origin)
}

fn bottleneck(slowest: &Load, loads: &[Load], elapsed: f64) -> String {
    let share = percent((slowest.busy / elapsed).min(1.0));
    let mut text = format!("{}, busy for {share} of the run", slowest.name);
    let others = loads.iter().filter(|load| load.name != slowest.name);
    let waits = others.filter_map(|load| Some((load, *load.waiting.get(&slowest.name)?)));
    let lost = |(load, waited): &(&Load, f64)| load.tasks as f64 * waited;
    if let Some((load, waited)) = waits.max_by(|a, b| lost(a).total_cmp(&lost(b))) {
        text += &format!("; {} waited {} for it", load.name, span(waited));
    }
    let uneven = slowest.busy / (slowest.computing + slowest.regridding);
    if uneven >= UNEVEN {
        let rank = slowest.busiest;
        text += &format!(". Its rank {rank} works {uneven:.1} times as long as its mean task");
    }
    text + "."
}
