//! `couplet pool`

mod folder;
mod inputs;
mod numbers;
mod runs;
mod summary;
mod table;
mod template;

use std::{
    collections::HashMap,
    num::NonZeroUsize,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use couplet::{Error, Result};
use folder::MemberFolder;
use inputs::Checksums;
use numbers::Decimal;
use numerics::text;
use table::{MemberRow, MemberTable};
use template::Template;

/// Runs an ensemble: one experiment for each row of a table, several at a time.
///
/// In the experiment file, "{{NAME}}" inside any text stands for the member's value in the column
/// NAME, {{member}} for its name and {{here}} for the file's folder. Each member runs in a folder of
/// its own. One that fails does not stop the others, and the same command later runs only those that
/// have not finished or have changed.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  couplet pool climate.toml members.csv --at-once 4\n\n\
    where climate.toml has\n  command = [\"./ocean\", \"--depth\", \"{{depth}}\"]\n\
    and members.csv\n  member,depth\n  shallow,20\n  deep,200"
)]
pub struct Args {
    /// The experiment file
    #[arg(value_name = "EXPERIMENT.toml")]
    file: PathBuf,
    /// The members, one to a row, with commas, semicolons or tabs between the columns
    #[arg(value_name = "MEMBERS.csv")]
    table: PathBuf,
    /// The folder for the members' folders [default: the table's path without its extension]
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many members run at a time [default: as many as there are cores for]
    #[arg(short = 'j', long, value_name = "N")]
    at_once: Option<NonZeroUsize>,
    /// The decimal mark of the table's numbers, for a table that leaves it in doubt
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Only print the members as they were read, and which of them would run
    #[arg(long)]
    dry_run: bool,
}

struct EnsembleMember<'a> {
    row: &'a MemberRow,
    folder: MemberFolder<'a>,
    /// The cores that it needs.
    cores: usize,
    /// Whether it wants its tasks bound to them.
    binds: bool,
    state: MemberState,
}

enum MemberState {
    NotRun,
    /// With the seconds that it took.
    Finished(f64),
    /// An earlier command has finished it.
    Skipped(f64),
    Failed(f64, String),
    Stopped(f64),
}

pub fn run(args: Args) -> Result<ExitCode> {
    let text = text::read(&args.file)?;
    let template = Template::new(
        &text,
        &args.file,
        mode_of_copies(&args.file)? & mode_of_copies(&args.table)?,
    )?;
    let table = MemberTable::read(&text::read(&args.table)?, &template.columns(), args.decimal)
        .map_err(|error| error.context(args.table.display()))?;
    for note in template.notes()?.iter().chain(&table.notes) {
        crate::tell(format_args!("note: {note}"));
    }
    let out = args.out.unwrap_or_else(|| args.table.with_extension(""));
    let mut members = members(&template, &table, &args.table, &out)?;
    let _lock = (!args.dry_run).then(|| folder::lock(&out)).transpose()?;
    let mut checksums = Checksums::default();
    for member in &mut members {
        if let Some(seconds) = member.folder.finished(&mut checksums, !args.dry_run)? {
            member.state = MemberState::Skipped(seconds);
        }
    }
    if args.dry_run {
        crate::show(summary::text(&table, &members))?;
        return Ok(ExitCode::SUCCESS);
    }
    let signal = runs::run(&mut members, &mut checksums, args.at_once)?;
    crate::show(summary::text(&table, &members))?;
    let path = summary::write(&table, &members, &out, template.mode_of_values)?;
    crate::tell(format_args!(
        "{}; summary: {}",
        summary::counts(&members),
        path.display()
    ));
    let failed = |member: &EnsembleMember<'_>| matches!(member.state, MemberState::Failed(..));
    Ok(match signal {
        Some(signal) => ExitCode::from(128 + signal as u8),
        None if members.iter().any(failed) => ExitCode::FAILURE,
        None => ExitCode::SUCCESS,
    })
}

/// Checks every member before any is run.
fn members<'a>(
    template: &'a Template,
    table: &'a MemberTable,
    table_path: &Path,
    out: &Path,
) -> Result<Vec<EnsembleMember<'a>>> {
    let mut writers = HashMap::new();
    let mut member = |row: &'a MemberRow| {
        let folder = MemberFolder::new(template, row, out.join(&row.name))?;
        let experiment = folder.experiment();
        for output in folder.outputs()? {
            if let Some(other) = writers.insert(output.clone(), &row.name)
                && *other != row.name
            {
                return Err(Error::invalid(format!(
                    "{} is written by the member {other} too. Give a path inside the member's \
                     folder, or one with {{{{member}}}} in it",
                    output.display()
                )));
            }
        }
        let sections = experiment.components.iter();
        let cores = sections.map(|it| it.tasks.saturating_mul(it.threads.unwrap_or(1)));
        Ok(EnsembleMember {
            row,
            cores: cores.fold(0, usize::saturating_add),
            binds: experiment.run.bind != Some(false),
            folder,
            state: MemberState::NotRun,
        })
    };
    let rows = table.rows.iter().map(|row| {
        let place = format_args!("{}: line {}", table_path.display(), row.line);
        member(row).map_err(|error| error.context(place))
    });
    rows.collect()
}

/// The permissions that a copy of a file may have, so that it is open to nobody else.
fn mode_of_copies(path: &Path) -> Result<u32> {
    let file = path
        .metadata()
        .map_err(|cause| crate::catalog::unreadable(path.display(), cause))?;
    Ok(file.permissions().mode() | template::PRIVATE)
}
