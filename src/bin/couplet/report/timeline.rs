//! A lane for each component: what its time went on as the run went, and how far it had come.

use std::fmt::Write;

use maud::{Markup, html};

use super::{graph::clipped, page::USES};
use crate::{plot::Steps, run::record::RunRecord};

/// In pixels.
const LEFT: f64 = 150.0;
const WIDTH: f64 = 780.0;
const LANE: f64 = 44.0;
const PITCH: f64 = LANE + 10.0;

pub fn render(record: &RunRecord) -> Markup {
    let bottom = PITCH * record.components.len() as f64;
    let (unit, name) = match record.elapsed {
        ..300.0 => (1.0, "s"),
        ..18000.0 => (60.0, "min"),
        _ => (3600.0, "h"),
    };
    let steps = Steps::covering([0.0, record.elapsed.max(0.0) / unit], 10);
    let ticks = steps.edges().filter(|edge| edge * unit <= record.elapsed);
    html! {
        p.quiet { "Shares of wall time, coloured as above. The line is model time, from the first exchange to the last." }
        .wide { svg width=(LEFT + WIDTH + 30.0) height=(bottom + 22.0) role="img" aria-label="Timeline" {
            @for (index, component) in record.components.iter().enumerate() {
                g transform={ "translate(0 " (PITCH * index as f64) ")" } {
                    text.name x="0" y=(LANE / 2.0 + 5.0) { (clipped(&component.name, 16)) }
                    @for (class, area) in USES.iter().zip(areas(record, index)).rev() {
                        path class=(class) d=(area) {}
                    }
                    polyline.progress points=(progress(record, index)) {}
                }
            }
            @for edge in ticks {
                @let at = format!("{:.1}", x(record, edge * unit));
                path.rule d={ "M" (at) " " (bottom - 10.0) "v8" } {}
                text.quiet x=(at) y=(bottom + 13.0) text-anchor="middle" { (steps.label(edge)) " " (name) }
            }
        } }
    }
}

fn x(record: &RunRecord, elapsed: f64) -> f64 {
    LEFT + WIDTH * elapsed / record.elapsed.max(1e-9)
}

/// For each use of time, the outline of its share stacked on those before it.
fn areas(record: &RunRecord, component: usize) -> [String; 3] {
    let mut areas = [(); 3].map(|()| format!("M{LEFT} {LANE}"));
    let (mut since, mut before) = (0.0, [0.0; 3]);
    for moment in &record.timeline {
        let Some(&usage) = moment
            .usage
            .get(component)
            .filter(|_| moment.elapsed > since)
        else {
            continue;
        };
        let mut share = 0.0;
        for (kind, area) in areas.iter_mut().enumerate() {
            share += (usage[kind] - before[kind]).max(0.0) / (moment.elapsed - since);
            let (top, end) = (LANE * (1.0 - share.min(1.0)), x(record, moment.elapsed));
            let _ = write!(area, "V{top:.1}H{end:.1}");
        }
        (since, before) = (moment.elapsed, usage);
    }
    areas.map(|area| format!("{area}V{LANE}z"))
}

fn progress(record: &RunRecord, component: usize) -> String {
    let (start, end) = (record.start_time.unwrap_or(0.0), record.time.unwrap_or(0.0));
    let points = record.timeline.iter().filter_map(|moment| {
        let time = moment.times.get(component)?.filter(|_| end > start)?;
        let height = LANE * (1.0 - (time - start) / (end - start));
        Some(format!("{:.1},{height:.1} ", x(record, moment.elapsed)))
    });
    points.collect()
}
