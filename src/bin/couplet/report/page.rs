//! The page. It has no script and loads nothing, and the templates escape all that users named.

use base64::prelude::{BASE64_STANDARD, Engine};
use couplet::{Result, observe::Usage};
use indicatif::BinaryBytes;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{graph, timeline};
use crate::{
    plot,
    run::{
        balance::Load,
        figures::{moment, percent, span},
        record::{Map, RecordedBudget, RunRecord},
        summary,
    },
};

/// What time goes on. These are also the classes of the style sheet.
pub const USES: [&str; 3] = ["computing", "regridding", "waiting"];
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

pub fn render(record: &RunRecord) -> Result<Markup> {
    let maps: Vec<_> = record.maps.iter().map(map).collect::<Result<_>>()?;
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (record.run) " – Couplet" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (heading(record))
                @if record.start_time.is_some() {
                    h2 { "Load balance" }
                    (balance(record))
                    h2 { "Timeline" }
                    (timeline::render(record))
                }
                @if !record.streams.is_empty() {
                    h2 { "Flows" }
                    .wide { (graph::render(record)) }
                    (streams(record))
                }
                @if !record.budgets.is_empty() {
                    h2 { "Budgets" }
                    .tiles { @for it in &record.budgets { (budget(it)) } }
                }
                @if !maps.is_empty() {
                    h2 { "Last samples" }
                    @for it in maps { (it) }
                }
                footer {
                    (record.experiment) " on " (record.host) ", launched " (record.began)
                    ", with Couplet " (record.couplet)
                }
            }
        }
    })
}

fn heading(record: &RunRecord) -> Markup {
    html! {
        h1 { (record.run) }
        p.quiet {
            @if record.failure.is_some() { "Failed after " } @else { "Finished in " }
            (span(record.seconds))
            @if let Some((start, end)) = record.start_time.zip(record.time) {
                ", with exchanges from " (moment(start, record.origin))
                " to " (moment(end, record.origin))
            }
        }
        @if let Some(failure) = &record.failure { pre.failure { (failure) } }
        dl { @for (topic, finding) in summary::findings(record) { dt { (topic) } dd { (finding) } } }
    }
}

fn balance(record: &RunRecord) -> Markup {
    /// A component with more tasks shows them only when asked.
    const FEW: usize = 8;
    let row = |name: Markup, load: &Load| {
        let shares = load.shares(record.elapsed);
        html! {
            span { (name) }
            span.bar { @for (class, share) in USES.iter().zip(shares) {
                span class=(class) style={ "width:" (format!("{:.2}", 100.0 * share)) "%" } {}
            } }
            @for share in shares { span.number { (percent(share)) } }
            span { (load.awaits().filter(|_| shares[2] >= 0.005).unwrap_or_default()) }
        }
    };
    let task = |usage: &Usage| Load::new("", [usage].into_iter());
    html! { .wide { .balance {
        .row.quiet {
            span {} span {}
            @for class in USES { span.number { i class=(class) {} (class) } }
            span { "mostly for" }
        }
        @for (component, load) in record.components.iter().zip(record.loads()).filter(|(_, load)| load.tasks > 0) {
            details open[(2..=FEW).contains(&load.tasks)] {
                summary.row { (row(html! { b { (load.name) } " ×" (load.tasks) }, &load)) }
                @for (rank, usage) in component.tasks.iter().enumerate() {
                    .row.task { (row(html! { "rank " (rank) }, &task(usage))) }
                }
            }
        }
    } } }
}

fn streams(record: &RunRecord) -> Markup {
    html! { details.wide {
        summary { "All streams" }
        table {
            tr {
                @for head in ["field", "from", "to", "samples"] { th { (head) } }
                @for head in ["every", "size", "slots"] { th.number { (head) } }
            }
            @for stream in &record.streams { tr {
                td { (stream.field) }
                td { (stream.from) }
                td { (stream.to.join(", ")) }
                td { (stream.reduction.map_or("as sent".to_owned(), String::from)) }
                td.number { (stream.every) }
                td.number { (BinaryBytes(stream.bytes)) }
                td.number { (stream.depth) }
            } }
        }
    } }
}

fn budget(budget: &RecordedBudget) -> Markup {
    let figure = |figure: Option<f64>, digits: usize| match figure {
        Some(0.0) => "0".to_owned(),
        Some(figure) => format!("{figure:.digits$e}"),
        None => "not finite".to_owned(),
    };
    html! { table {
        caption {
            b { (budget.field) " into " (budget.consumer) }
            span.quiet { " (" (budget.units.as_deref().unwrap_or("value")) " × area × time)" }
        }
        @for (name, value) in &budget.figures {
            tr { td { (name) } td.number { (figure(*value, 9)) } }
        }
        tr { th { "relative residual" } th.number { (figure(budget.relative_residual, 1)) } }
    } }
}

fn map(map: &Map) -> Result<Markup> {
    let draw = || {
        let raster = map.raster()?;
        let grid = raster.grid()?;
        let plot = plot::MapPlot {
            units: map.units.as_deref().unwrap_or_default(),
            ..plot::MapPlot::new(&grid, &raster.values)
        };
        plot.png()
    };
    let damaged = format!("the map of {:?} is damaged", map.field);
    let png = BASE64_STANDARD.encode(draw().map_err(|error| error.context(damaged))?);
    Ok(html! { figure {
        figcaption { b { (map.field) } " " span.quiet { (map.note) } }
        img alt={ "Map of " (map.field) } src={ "data:image/png;base64," (png) };
    } })
}
