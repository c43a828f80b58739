//! `couplet bridge`

#[cfg(feature = "mpi")]
mod pulse;
#[cfg(feature = "mpi")]
mod rank;
#[cfg(feature = "mpi")]
mod watchdog;
#[cfg(feature = "mpi")]
mod world;

use std::{path::PathBuf, process::ExitCode};

use couplet::Result;

/// Runs one host's part of an experiment that spans several, joined by MPI.
///
/// Start it once on each host. Every component in the file says `host = "NAME"`, and rank i takes
/// the i-th of those names.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
                        mpirun -n 2 --map-by node --bind-to none couplet bridge coupled.toml")]
pub struct Args {
    /// The experiment file
    #[arg(value_name = "EXPERIMENT.toml")]
    file: PathBuf,
}

#[cfg(feature = "mpi")]
pub fn run(args: Args) -> Result<ExitCode> {
    rank::run(&args.file)
}

#[cfg(not(feature = "mpi"))]
pub fn run(args: Args) -> Result<ExitCode> {
    Err(couplet::Error::invalid(format!(
        "this couplet was built without MPI. Install an MPI library and libclang (Debian: apt install \
         libopenmpi-dev libclang-dev), then build it with `cargo build --release --features mpi`. \
         `couplet run {}` needs neither, and runs all components on this host",
        args.file.display()
    )))
}
