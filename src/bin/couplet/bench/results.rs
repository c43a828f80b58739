//! All that a benchmark found, and the words for it that the terminal and the page share.

use serde::Serialize;

use super::{
    judge::{CaseFinding, Comparison, Distance, Quartiles, SeatingFindings, Verdict},
    machine::Machine,
    mpi,
    seating::Placement,
    ways::WayKind,
};
use crate::run::figures::{columns, rounded};

/// The version of what `--json` prints.
pub const VERSION: u32 = 1;
pub const WHAT_IS_TIMED: &str = "A time is one way of a round trip: the writers fill every value, and the \
    readers check each. Couplet works in place (slot and view) or by copying (send and get). MPI gets its \
    fastest way to send, and its fastest use of a shared window, at each size. Bare memory, with only a flag, \
    is the floor.";
pub const TIMES: &str = "Time one way";
pub const RATIOS: &str =
    "How many times as fast Couplet is: the median and its quartiles. Below 1 it is slower.";
/// The sides' loops may differ by this factor before the results say so.
const WORK_TOLERANCE: f64 = 1.5;

#[derive(Serialize)]
pub struct Findings {
    pub version: u32,
    pub couplet: &'static str,
    pub began: String,
    pub machine: Machine,
    /// What one of Couplet's tasks takes to fill and check 16 KiB.
    pub work_alone_seconds: f64,
    pub mpi: Vec<mpi::MpiDescription>,
    pub notes: Vec<String>,
    pub sections: Vec<SeatingFindings>,
}

/// A time to three digits.
pub fn time(seconds: f64) -> String {
    let (unit, name) = unit_of(seconds);
    format!("{} {name}", rounded(seconds / unit))
}

/// The unit that suits a time, in seconds and by name.
pub fn unit_of(seconds: f64) -> (f64, &'static str) {
    match seconds {
        ..0.9995e-6 => (1e-9, "ns"),
        ..0.9995e-3 => (1e-6, "µs"),
        ..0.9995 => (1e-3, "ms"),
        _ => (1.0, "s"),
    }
}

pub fn ratio(value: f64) -> String {
    match value {
        ..0.01 => format!("{value:.4}"),
        ..0.1 => format!("{value:.3}"),
        ..10.0 => format!("{value:.2}"),
        _ => rounded(value),
    }
}

fn cases(count: usize) -> String {
    format!("{count} case{}", if count == 1 { "" } else { "s" })
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Even => "even",
            Self::Slower => "slower",
            Self::Unclear => "unclear",
            Self::TooBusy => "too busy",
        }
    }
}

impl Comparison {
    pub fn heading(&self) -> String {
        format!("{} beside {}", self.couplet.name(), self.peer.name())
    }
}

impl SeatingFindings {
    pub fn title(&self) -> String {
        let title = self.seating.title();
        match self.distance {
            None => title,
            Some(Distance::Near) => format!("{title} (while the cores were near)"),
            Some(Distance::Far) => format!("{title} (while the cores were far apart)"),
            Some(Distance::Moving) => format!("{title} (while the cores kept moving)"),
        }
    }

    /// Where the tasks were, and what limits the worth of the figures.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if let Some(flag) = self.flag_seconds.map(time) {
            let cores = match self.seating.processors[..] {
                [one, other] => format!("processors {one} and {other}"),
                _ => "the tasks".to_owned(),
            };
            let check = match (self.distance, self.is_confirmed) {
                (Some(_), _) => {
                    ". That time changed, as it does when a host moves virtual cores, so the turns are sorted by it"
                }
                (None, Some(true)) => ", which agrees with this placement",
                (None, Some(false)) if self.seating.placement == Placement::SharedCache => {
                    ". That is slow for a shared cache, so timing does not confirm this placement"
                }
                (None, Some(false)) => {
                    ". That is no slower than between nearer cores, so timing does not confirm this placement"
                }
                (None, None) => "",
            };
            remarks.push(format!("A flag crosses between {cores} in {flag}{check}."));
        }
        if self.seating.is_crowded() {
            remarks.push("The cores are shared, so these figures show how each side waits, and not how it scales.".to_owned());
        }
        let busy = self.rows.iter().filter(|row| row.is_too_busy());
        if let Some(most) = busy
            .clone()
            .filter_map(|row| row.other_load)
            .reduce(f64::max)
        {
            remarks.push(format!(
                "The machine was too busy to judge {} of {}: other work kept up to {most:.1} processors busy. \
                 Run the benchmark again when it is idle.",
                busy.count(),
                cases(self.rows.len()),
            ));
        }
        remarks
    }

    /// The kinds that were timed.
    pub fn kinds(&self) -> impl Iterator<Item = WayKind> + Clone {
        WayKind::ALL
            .into_iter()
            .filter(|&kind| self.rows[0].fastest(kind).is_some())
    }
}

impl Findings {
    pub fn title(&self) -> String {
        let libraries = Vec::from_iter(self.mpi.iter().map(|mpi| mpi.library.as_str()));
        let peers = if libraries.is_empty() {
            "bare memory".to_owned()
        } else {
            libraries.join(" and ")
        };
        format!("Couplet {} beside {peers}", self.couplet)
    }

    /// For each comparison, how many cases had which verdict.
    pub fn tally(&self) -> Vec<[String; 2]> {
        use Verdict::{Even, Faster, Slower, TooBusy, Unclear};
        let rows = || self.sections.iter().flat_map(|section| &section.rows);
        let line = |(index, comparison): (usize, &Comparison)| {
            let counts = [Faster, Even, Slower, Unclear, TooBusy]
                .into_iter()
                .filter_map(|verdict| {
                    let count = rows()
                        .filter(|row| row.comparisons[index].verdict == verdict)
                        .count();
                    (count > 0).then(|| format!("{} in {count}", verdict.word()))
                });
            let counts = Vec::from_iter(counts).join(", ");
            [
                comparison.heading(),
                format!("{counts} of {}", cases(rows().count())),
            ]
        };
        let first = &self.sections[0].rows[0];
        first.comparisons.iter().enumerate().map(line).collect()
    }

    /// The name of a row's fastest way of a kind, without the library's if there is only one.
    pub fn fastest_way<'a>(&self, row: &'a CaseFinding, kind: WayKind) -> Option<&'a str> {
        let name = row.fastest(kind)?.name.as_str();
        match self.mpi.len() {
            1 => name.split_once(", ").map(|(_, way)| way),
            _ => Some(name),
        }
    }

    /// Adds a note for each MPI whose loops are not as fast as Couplet's, or the other way round.
    pub fn note_unequal_work(&mut self) {
        for mpi in &self.mpi {
            let (ours, theirs) = (self.work_alone_seconds, mpi.work_alone_seconds);
            if ours.max(theirs) > WORK_TOLERANCE * ours.min(theirs) {
                let favoured = if ours < theirs { "Couplet" } else { "MPI" };
                self.notes.push(format!(
                    "Filling and checking 16 KiB takes {} on Couplet's side and {} on that of {}, which favours {favoured}.",
                    time(ours),
                    time(theirs),
                    mpi.library
                ));
            }
        }
    }

    /// The results for a terminal.
    pub fn text(&self) -> String {
        let mut lines = vec![self.title(), self.machine.summary(), String::new()];
        lines.extend(wrap(WHAT_IS_TIMED));
        for section in &self.sections {
            let title = section.title();
            let rule = "-".repeat(title.chars().count());
            lines.extend([String::new(), title, rule]);
            lines.extend(section.remarks().iter().flat_map(|remark| wrap(remark)));
            lines.extend([String::new(), format!("{TIMES}:")]);
            lines.extend(self.times(section));
            lines.extend([String::new(), RATIOS.to_owned()]);
            lines.extend(ratios(section));
        }
        lines.extend(["", "In all", "------"].map(String::from));
        lines.extend(columns(
            &Vec::from_iter(self.tally().into_iter().map(Vec::from)),
            &[],
        ));
        for note in &self.notes {
            lines.push(String::new());
            lines.extend(wrap(note));
        }
        lines.join("\n")
    }

    fn times(&self, section: &SeatingFindings) -> Vec<String> {
        let names = ["fields"]
            .into_iter()
            .chain(section.kinds().map(WayKind::name));
        let names = names.chain((!self.mpi.is_empty()).then_some("MPI's fastest sends"));
        let mut table = vec![Vec::from_iter(names.map(String::from))];
        for row in &section.rows {
            let mut cells = vec![row.load.to_string()];
            cells.extend(
                section
                    .kinds()
                    .filter_map(|kind| Some(time(row.fastest(kind)?.seconds.median))),
            );
            cells.extend(self.fastest_way(row, WayKind::Sends).map(String::from));
            table.push(cells);
        }
        columns(&table, &Vec::from_iter(0..=section.kinds().count()))
    }
}

fn ratios(section: &SeatingFindings) -> Vec<String> {
    let mut table = vec![vec!["fields".to_owned()]];
    table[0].extend(section.rows[0].comparisons.iter().map(Comparison::heading));
    for row in &section.rows {
        let cells = row.comparisons.iter().map(|comparison| {
            let Quartiles {
                lower,
                median,
                upper,
            } = comparison.times_as_fast;
            let [lower, median, upper] = [lower, median, upper].map(ratio);
            format!(
                "{median} {:8} ({lower} to {upper})",
                comparison.verdict.word()
            )
        });
        table.push([row.load.to_string()].into_iter().chain(cells).collect());
    }
    columns(&table, &[0])
}

/// A paragraph in lines that are no wider than the tables.
fn wrap(text: &str) -> Vec<String> {
    const WIDTH: usize = 100;
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
