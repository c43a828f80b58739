//! A view as lines of text.

use couplet::observe::{Stage, StreamState};

use super::view::{ComponentRow, RunView};
use crate::run::figures::{columns, moment, percent, rounded, span, tasks};

/// The marks in a bar for computing, regridding and waiting, and for a full slot.
pub const MARKS: [char; 4] = ['█', '▓', '░', '■'];
pub const BOTTLENECK: &str = "Bottleneck";
pub const FAILED: &str = "Failed";
const BAR: usize = 12;

fn heads<const N: usize>(heads: [&str; N]) -> Vec<Vec<String>> {
    vec![heads.map(String::from).into()]
}

/// One line for each of several runs.
pub fn list(views: &[RunView]) -> Vec<String> {
    let mut rows = heads(["RUN", "TASKS", "STATE", "BOTTLENECK"]);
    for view in views {
        let count: usize = view.components.iter().map(|row| row.tasks.len()).sum();
        let bottleneck = view.bottleneck.clone().unwrap_or_default();
        rows.push(vec![
            view.run.clone(),
            count.to_string(),
            state(view),
            bottleneck,
        ]);
    }
    let mut lines = columns(&rows, &[1]);
    lines.push("\nName one to see it: couplet top RUN".to_owned());
    lines
}

fn state(view: &RunView) -> String {
    let (Some(start), elapsed) = (view.start_time, span(view.elapsed)) else {
        return "registering".to_owned();
    };
    match (view.time(), view.end_time.filter(|end| *end > start)) {
        (Some(time), Some(end)) => {
            let done = percent(((time - start) / (end - start)).min(1.0));
            format!("{done} done in {elapsed}")
        }
        _ => format!("running for {elapsed}"),
    }
}

/// All about one run.
pub fn lines(view: &RunView) -> Vec<String> {
    let mut lines = vec![format!("{}: {}", view.run, state(view))];
    if view.crowded {
        lines[0] += ", with more tasks than cores";
    }
    if let Some(failure) = &view.failure {
        let failure = format!("{FAILED}: {failure}");
        lines.extend(failure.lines().map(|it| it.replace(char::is_control, " ")));
    } else if let Some(row) = view.bottleneck.as_ref().and_then(|name| view.row(name)) {
        let (name, rank, busy, window) =
            (&row.name, row.busiest, percent(row.busy), span(view.window));
        lines.push(format!(
            "{BOTTLENECK}: {name}[{rank}], busy for {busy} of the last {window}"
        ));
    }

    let mut components = heads([
        "COMPONENT",
        "TASKS",
        "MODEL TIME",
        "YEARS/DAY",
        "COMPUTE",
        "REGRID",
        "WAIT",
    ]);
    let mut doings = heads(["COMPONENT", "NOW"]);
    for row in &view.components {
        let shares = [row.computing, row.regridding, row.waiting];
        let mut cells = vec![
            row.name.clone(),
            row.tasks.len().to_string(),
            row.time
                .map_or("-".into(), |time| moment(time, view.origin)),
            row.years_per_day.map_or("-".into(), rounded),
        ];
        if row.tasks.iter().any(|task| task.stage != Stage::Elsewhere) {
            cells.extend(shares.map(percent).into_iter().chain([bar(shares)]));
        }
        components.push(cells);
        doings.extend(doing(row).into_iter().map(|it| vec![row.name.clone(), it]));
    }
    let mut streams = heads(["FIELD", "FROM", "TO", "FULLEST RING"]);
    streams.extend(view.streams.iter().map(stream));
    for (rows, right) in [
        (components, &[1, 3, 4, 5, 6][..]),
        (doings, &[]),
        (streams, &[]),
    ] {
        if rows.len() > 1 {
            lines.push(String::new());
            lines.extend(columns(&rows, right));
        }
    }
    lines
}

fn bar(shares: [f64; 3]) -> String {
    let (mut marks, mut sum) = (Vec::new(), 0.0);
    for (share, mark) in shares.into_iter().zip(MARKS) {
        sum += share;
        marks.resize(((sum * BAR as f64).round() as usize).min(BAR), mark);
    }
    String::from_iter(marks)
}

/// What a component's tasks are at, with those that do the same taken together.
fn doing(row: &ComponentRow) -> Vec<String> {
    let mut groups = indexmap::IndexMap::<_, Vec<_>>::new();
    for (rank, task) in row.tasks.iter().enumerate() {
        let call = (task.blocked.as_ref()).map(|it| (it.sends, &it.field, &it.component));
        groups
            .entry((task.stage as u8, call))
            .or_default()
            .push((rank, task));
    }
    let describe = |group: Vec<(usize, &couplet::observe::TaskState)>| {
        let (rank, task) = group[0];
        let what = match (&task.blocked, task.stage) {
            (Some(call), _) => {
                let peer = format!("{}[{}]", call.component, call.rank);
                match call.sends {
                    true => format!("blocked on {peer}, to send {}", call.field),
                    false => format!("blocked on {peer}, to get {}", call.field),
                }
            }
            (_, Stage::Gone) => "gone without finishing".to_owned(),
            (_, Stage::Absent) => "not joined yet".to_owned(),
            (_, Stage::Registering) => "registering".to_owned(),
            (_, Stage::Finished) => "finished".to_owned(),
            (_, Stage::Elsewhere) => "on another host".to_owned(),
            _ => "working".to_owned(),
        };
        match group.len() {
            all if all == row.tasks.len() => what,
            1 => format!("{what} (rank {rank})"),
            count => format!("{what} ({})", tasks(count)),
        }
    };
    match groups.is_empty() {
        true => vec!["not joined yet".to_owned()],
        false => groups.into_values().map(describe).collect(),
    }
}

fn stream(stream: &StreamState) -> Vec<String> {
    let (filled, depth) = (
        stream.filled.iter().copied().max().unwrap_or(0),
        stream.depth,
    );
    let length = depth.clamp(1, BAR);
    let full = (filled * length).div_ceil(depth.max(1));
    let slots = (0..length).map(|slot| if slot < full { MARKS[3] } else { '·' });
    let field = match stream.reduction {
        Some(filter) => format!("{} ({filter})", stream.field),
        None => stream.field.clone(),
    };
    let fill = format!("{filled}/{depth} {}", String::from_iter(slots));
    vec![field, stream.from.clone(), stream.to.join(", "), fill]
}
