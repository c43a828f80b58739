//! The page. It has no script and loads nothing, and the templates escape all that users named.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    cases::{Payload, size},
    chart::{Chart, Curve, Marker},
    judge::{CaseFinding, Quartiles, SeatingFindings},
    results::{Findings, RATIOS, TIMES, WHAT_IS_TIMED, ratio, time, unit_of},
    ways::WayKind,
};
use crate::run::figures::rounded;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn render(results: &Findings) -> Markup {
    let machine = &results.machine;
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (results.title()) }
                style { (PreEscaped(concat!(include_str!("../report/style.css"), include_str!("style.css")))) }
            }
            body {
                h1 { (results.title()) }
                p.quiet { (machine.summary()) }
                dl.tally { @for [heading, counts] in results.tally() { dt { (heading) } dd { (counts) } } }
                p { (WHAT_IS_TIMED) " All take short turns in the same minute. A bar in a plot spans the quartiles." }
                @for note in &results.notes { p.note { (note) } }
                @for section in &results.sections {
                    h2 { (section.title()) }
                    @for remark in section.remarks() { p { (remark) } }
                    .tiles { @for chart in over_size(section) { (chart.render()) } }
                    .wide { (ratios(section)) }
                    .wide { (times(results, section)) }
                }
                h2 { "Throughput over tasks" }
                (over_tasks(results))
                h2 { "The machine" }
                dl {
                    dt { "Host" } dd { (machine.host) }
                    dt { "Processors" } dd { (machine.summary()) }
                    dt { "Memory" } dd { (size(machine.memory_bytes)) }
                    dt { "Linux" } dd { (machine.kernel) }
                    dt { "Huge pages" } dd { "private: " (machine.private_huge_pages) "; shared: " (machine.shared_huge_pages) }
                    dt { "Load before" } dd { (machine.load_at_start) }
                    dt { "Work alone" } dd { (time(results.work_alone_seconds)) " to fill and check 16 KiB, on Couplet's side" }
                }
                @for mpi in &results.mpi {
                    h2 { (mpi.library) }
                    dl {
                        dt { "Work alone" } dd { (time(mpi.work_alone_seconds)) " to fill and check 16 KiB" }
                        dt { "Compiled with" } dd { code { (mpi.compiled_with) } }
                        dt { "Launched with" } dd { @for line in &mpi.launched_with { code { (line) } } }
                    }
                }
                footer { "Measured by couplet bench, " (results.began) }
            }
        }
    }
}

fn class_of(kind: WayKind) -> &'static str {
    match kind {
        WayKind::InPlace => "in-place",
        WayKind::Copying => "copying",
        WayKind::Sends => "sends",
        WayKind::Window => "window",
        WayKind::Floor => "floor",
    }
}

fn ratios(section: &SeatingFindings) -> Markup {
    html! {
        table {
            caption { (RATIOS) }
            tr {
                th.number { "fields" }
                @for comparison in &section.rows[0].comparisons { th { (comparison.heading()) } }
            }
            @for row in &section.rows {
                tr {
                    td.number { (row.load) }
                    @for comparison in &row.comparisons {
                        @let Quartiles { lower, median, upper } = comparison.times_as_fast;
                        td {
                            span class={ "verdict " (comparison.verdict.word()) } {
                                strong { (ratio(median)) } " " (comparison.verdict.word())
                            }
                            small { (ratio(lower)) " to " (ratio(upper)) }
                        }
                    }
                }
            }
        }
    }
}

fn times(results: &Findings, section: &SeatingFindings) -> Markup {
    html! {
        table {
            caption { (TIMES) ": the median, its quartiles, and MPI's fastest way." }
            tr { th.number { "fields" } @for kind in section.kinds() { th { (kind.name()) } } }
            @for row in &section.rows {
                tr {
                    td.number { (row.load) }
                    @for timing in section.kinds().filter_map(|kind| row.fastest(kind)) {
                        @let Quartiles { lower, median, upper } = timing.seconds;
                        @let (unit, _) = unit_of(median);
                        td {
                            (time(median)) small { (rounded(lower / unit)) " to " (rounded(upper / unit)) }
                            @if matches!(timing.kind, WayKind::Sends | WayKind::Window) {
                                small.way { (results.fastest_way(row, timing.kind).unwrap_or_default()) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Times and ratios, for the cases with the fewest fields.
fn over_size(section: &SeatingFindings) -> [Chart; 2] {
    let fields = section.rows[0].load.fields;
    let points = |y: &dyn Fn(&CaseFinding) -> Option<Quartiles>| {
        let rows = section.rows.iter().filter(|row| row.load.fields == fields);
        Vec::from_iter(rows.filter_map(|row| {
            Some(Marker {
                x: row.load.bytes as f64,
                label: size(row.load.bytes),
                y: y(row)?,
            })
        }))
    };
    let times = section.kinds().map(|kind| Curve {
        name: kind.name().to_owned(),
        class: class_of(kind),
        points: points(&|row| Some(row.fastest(kind)?.seconds)),
    });
    let ratios = section.rows[0]
        .comparisons
        .iter()
        .enumerate()
        .map(|(index, comparison)| Curve {
            name: comparison.heading(),
            class: class_of(if comparison.peer == WayKind::Window {
                WayKind::Window
            } else {
                comparison.couplet
            }),
            points: points(&|row| Some(row.comparisons.get(index)?.times_as_fast)),
        });
    let of_fields = if fields == 1 {
        String::new()
    } else {
        format!(", {fields} fields")
    };
    [
        Chart {
            title: format!("{TIMES}{of_fields} (lower is better)"),
            x_name: "size of a field",
            show: time,
            baseline: None,
            lines: times.collect(),
        },
        Chart {
            title: format!("Times as fast{of_fields} (above 1, Couplet wins)"),
            x_name: "size of a field",
            show: ratio,
            baseline: Some(1.0),
            lines: ratios.collect(),
        },
    ]
}

/// A plot for each of the two largest loads that were timed with the most tasks. A pair counts with
/// its nearest placement.
fn over_tasks(results: &Findings) -> Markup {
    let count = |section: &SeatingFindings| section.seating.tasks.count();
    let counts = BTreeSet::from_iter(results.sections.iter().map(count));
    let most = results
        .sections
        .iter()
        .filter(|it| Some(&count(it)) == counts.last());
    let loads = BTreeSet::from_iter(
        most.flat_map(|it| &it.rows)
            .map(|row| (row.load.total(), row.load)),
    );
    let point = |load: Payload, kind, tasks: usize| {
        let sections = results.sections.iter().filter(|it| count(it) == tasks);
        let row = sections
            .flat_map(|it| &it.rows)
            .find(|row| row.load == load)?;
        let (seconds, bytes) = (row.fastest(kind)?.seconds, load.total() as f64);
        Some(Marker {
            x: tasks as f64,
            label: tasks.to_string(),
            y: Quartiles {
                lower: bytes / seconds.upper,
                median: bytes / seconds.median,
                upper: bytes / seconds.lower,
            },
        })
    };
    let chart = |load: Payload| Chart {
        title: format!("{load} (higher is better)"),
        x_name: "tasks of both components",
        show: |rate| match rate {
            ..1e9 => format!("{} MB/s", rounded(rate / 1e6)),
            _ => format!("{} GB/s", rounded(rate / 1e9)),
        },
        baseline: None,
        lines: Vec::from_iter(results.sections[0].kinds().map(|kind| {
            Curve {
                name: kind.name().to_owned(),
                class: class_of(kind),
                points: counts
                    .iter()
                    .filter_map(|&tasks| point(load, kind, tasks))
                    .collect(),
            }
        })),
    };
    html! {
        p {
            "The bytes of all fields over their time one way. "
            @if counts.len() == 1 { "Only one number of tasks was timed: --tasks 2,4,8 gives more. " }
            @if results.sections.iter().any(|it| it.seating.is_crowded()) {
                "Beyond " (results.machine.processors) ", the tasks share cores."
            }
        }
        .tiles { @for (_, load) in loads.iter().skip(loads.len().saturating_sub(2)) { (chart(*load).render()) } }
    }
}
