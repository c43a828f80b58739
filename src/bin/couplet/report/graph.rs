//! Who sends what to whom: a column for each component, and an arrow for each pair that exchanges.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::run::{figures::tasks, record::RunRecord};

/// In pixels.
const COLUMN: usize = 230;
const LINE: usize = 17;
const HEAD: usize = 48;
/// The most fields that are named on one arrow.
const NAMED: usize = 5;

/// A name that fits a column. The whole of it is in the table of streams.
pub fn clipped(name: &str, longest: usize) -> String {
    match name.char_indices().nth(longest) {
        Some((cut, _)) => format!("{}…", &name[..cut]),
        None => name.to_owned(),
    }
}

pub fn render(record: &RunRecord) -> Markup {
    let column = |name: &str| record.components.iter().position(|it| it.name == name);
    let mut pairs = BTreeMap::<_, Vec<_>>::new();
    for stream in &record.streams {
        let reduction = stream.reduction.map(|filter| format!(" ({filter})"));
        let label = clipped(&stream.field, 24) + &reduction.unwrap_or_default();
        for pair in stream
            .to
            .iter()
            .filter_map(|to| column(&stream.from).zip(column(to)))
        {
            pairs.entry(pair).or_default().push(label.clone());
        }
    }
    let x = |column: usize| column * COLUMN + COLUMN / 2;
    let (mut arrows, mut y) = (Vec::new(), HEAD + 8);
    for ((from, to), mut labels) in pairs {
        if labels.len() > NAMED {
            let more = labels.split_off(NAMED - 1).len();
            labels.push(format!("and {more} more"));
        }
        let top = y;
        y += labels.len() * LINE + 8;
        let path = match from == to {
            true => format!("M{} {y}h40v12h-40", x(from)),
            false => format!("M{} {y}H{}", x(from), x(to)),
        };
        let (start, anchor) = match to < from {
            true => (x(from) - 10, "end"),
            false => (x(from) + 10, "start"),
        };
        arrows.push(html! {
            path.arrow d=(path) marker-end="url(#tip)" {}
            circle cx=(x(from)) cy=(y) r="3.5" {}
            @for (line, label) in (1..).zip(labels) {
                text x=(start) y=(top + line * LINE) text-anchor=(anchor) { (label) }
            }
        });
        y += if from == to { 22 } else { 10 };
    }
    html! {
        svg width=(x(record.components.len())) height=(y + 6) role="img" aria-label="Flows between components" {
            marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                path d="M0 0L8 4L0 8z" {}
            }
            @for (column, component) in record.components.iter().enumerate() {
                path.rule d={ "M" (x(column)) " " (HEAD) "V" (y + 6) } {}
                rect.node x=(x(column) - 95) y="1" width="190" height=(HEAD - 2) rx="6" {}
                text.name x=(x(column)) y="21" text-anchor="middle" { (clipped(&component.name, 20)) }
                text.quiet x=(x(column)) y="38" text-anchor="middle" {
                    @if component.tasks.is_empty() { "on another host" } @else { (tasks(component.tasks.len())) }
                }
            }
            @for arrow in arrows { (arrow) }
        }
    }
}
