//! `couplet report`

mod graph;
mod page;
mod timeline;

use std::{path::PathBuf, process::ExitCode};

use couplet::{Error, Result};
use numerics::{paths, staged};

use crate::run::record::RunRecord;

/// Turns the record of a run into one HTML page: flows, load balance, timeline, budgets and maps.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  couplet report couplet-demo")]
pub struct Args {
    /// The folder of the run's logs, the folder above it, or the record itself
    #[arg(value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// The page to write [default: report.html beside the record]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path = RunRecord::find(&args.dir)?;
    let output = args.output.unwrap_or(path.with_file_name("report.html"));
    let failed = |cause| Error::io(format_args!("write {}", output.display()), cause);
    if paths::resolve(&output).map_err(failed)? == paths::resolve(&path).map_err(failed)? {
        let output = output.display();
        return Err(Error::invalid(format!("{output} is the record itself")));
    }
    let page = page::render(&RunRecord::read(&path)?).map_err(|it| it.context(path.display()))?;
    staged::write(&output, page.0).map_err(failed)?;
    crate::show(output.display())?;
    Ok(ExitCode::SUCCESS)
}
