//! `couplet stop`

use std::process::ExitCode;

use couplet::Result;

/// Ends a live run, with status 0, as soon as its next checkpoint is whole. This does not wait.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  couplet stop coupled")]
pub struct Args {
    /// The run's name, as `couplet top` shows it
    run: String,
}

pub fn run(Args { run }: Args) -> Result<ExitCode> {
    couplet::launch::stop(&run)?;
    crate::tell(format_args!("{run} will stop after its next checkpoint"));
    Ok(ExitCode::SUCCESS)
}
