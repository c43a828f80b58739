//! How the members fared, for the terminal and for a spreadsheet.

use std::path::{Path, PathBuf};

use couplet::{Error, Result};

use super::{EnsembleMember, MemberState, folder, table::MemberTable};

pub const FILE: &str = "summary.csv";

impl MemberState {
    /// Its word, the seconds that the member took, and why it failed.
    fn parts(&self) -> (&'static str, Option<f64>, &str) {
        match self {
            Self::NotRun => ("not run", None, ""),
            Self::Finished(seconds) => ("finished", Some(*seconds), ""),
            Self::Skipped(seconds) => ("finished before", Some(*seconds), ""),
            Self::Failed(seconds, cause) => ("failed", Some(*seconds), cause),
            Self::Stopped(seconds) => ("stopped", Some(*seconds), ""),
        }
    }
}

/// The line for a member that has just ended.
pub fn news(member: &EnsembleMember<'_>) -> String {
    let (word, seconds, cause) = member.state.parts();
    let (name, seconds) = (&member.row.name, seconds.unwrap_or_default());
    match cause {
        "" => format!("{name} {word} after {seconds:.1} s"),
        _ => format!("{name} {word} after {seconds:.1} s: {cause}"),
    }
}

/// Such as "3 finished, 1 failed".
pub fn counts(members: &[EnsembleMember<'_>]) -> String {
    let mut counts = indexmap::IndexMap::<_, usize>::new();
    for member in members {
        *counts.entry(member.state.parts().0).or_default() += 1;
    }
    Vec::from_iter(counts.iter().map(|(word, count)| format!("{count} {word}"))).join(", ")
}

/// The header, and a row for each member. The last cell is the cause.
fn cells(table: &MemberTable, members: &[EnsembleMember<'_>]) -> Vec<Vec<String>> {
    let row = |name: &str, values: Vec<&String>, ending: [&str; 3]| {
        let values = values.into_iter().map(String::as_str);
        let cells = [name].into_iter().chain(values).chain(ending);
        Vec::from_iter(cells.map(str::to_owned))
    };
    let columns = || table.columns.iter();
    let header = row(
        "member",
        columns().collect(),
        ["status", "seconds", "cause"],
    );
    let rows = members.iter().map(|member| {
        let (word, seconds, cause) = member.state.parts();
        let seconds = seconds.map(|it| format!("{it:.1}")).unwrap_or_default();
        let values = columns().map(|column| &member.row.values[column]);
        row(&member.row.name, values.collect(), [word, &seconds, cause])
    });
    [header].into_iter().chain(rows).collect()
}

/// Without the causes, which were printed as they came.
pub fn text(table: &MemberTable, members: &[EnsembleMember<'_>]) -> String {
    let rows = cells(table, members);
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..rows[0].len() - 1).map(|it| width(it).unwrap_or(0).min(40)));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let line = String::from_iter(cells.map(|(cell, width)| format!("{cell:width$}  ")));
        line.trim_end().replace(char::is_control, " ")
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

pub fn write(
    table: &MemberTable,
    members: &[EnsembleMember<'_>],
    out: &Path,
    mode: u32,
) -> Result<PathBuf> {
    // A spreadsheet would run such a cell as a formula.
    let inert = |cell: String| match cell.starts_with(['=', '+', '-', '@']) {
        true if cell.parse::<f64>().is_err() => format!("'{cell}"),
        _ => cell,
    };
    let mut bytes = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut bytes);
    for row in cells(table, members) {
        let written = writer.write_record(row.into_iter().map(inert));
        written.map_err(|cause| Error::io("write the summary", cause))?;
    }
    drop(writer);
    let path = out.join(FILE);
    folder::write(&path, &bytes, mode).map(|()| path)
}
