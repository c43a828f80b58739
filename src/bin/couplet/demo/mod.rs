//! `couplet demo`: a small climate model, whose two components use only the public API.

mod atmosphere;
mod diffusion;
mod model;
mod ocean;
mod picture;

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use couplet::{Error, Result, experiment::Experiment};
use numerics::staged;

const EXPERIMENT: &str = include_str!("experiment.toml");

/// Runs a small climate model that needs no input, and draws a map of it.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(subcommand_help_heading = "Its models, which the experiment file starts")]
#[command(after_help = "Example:\n  couplet demo --out trial")]
pub struct Args {
    /// The folder for the experiment file, the output and the map
    #[arg(long, value_name = "DIR", default_value = "couplet-demo")]
    out: PathBuf,
    #[command(subcommand)]
    model: Option<DemoModel>,
}

#[derive(clap::Subcommand)]
enum DemoModel {
    /// A diffusive energy-balance atmosphere with seasons
    #[command(
        after_help = "Example, as a component's command:\n  couplet demo atmosphere --co2 560"
    )]
    Atmosphere(atmosphere::Args),
    /// A slab ocean with sea ice
    #[command(after_help = "Example, as a component's command:\n  couplet demo ocean --depth 100")]
    Ocean(ocean::Args),
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.model {
        Some(DemoModel::Atmosphere(args)) => atmosphere::run(args).map(|()| ExitCode::SUCCESS),
        Some(DemoModel::Ocean(args)) => ocean::run(args).map(|()| ExitCode::SUCCESS),
        None => demonstrate(&args.out),
    }
}

fn demonstrate(dir: &Path) -> Result<ExitCode> {
    let (file, map) = (dir.join("demo.toml"), dir.join("demo.png"));
    let unwritable =
        |path: &Path, cause| Error::io(format_args!("write {}", path.display()), cause);
    if provide(dir, &file).map_err(|cause| unwritable(&file, cause))? {
        crate::tell("Coupling an atmosphere to an ocean with sea ice, for two years.");
    } else {
        crate::tell(format_args!(
            "Running {} with its changes. Delete it to get the original back.",
            file.display()
        ));
    }
    let experiment = Experiment::read(&file)?;
    let status = crate::run::run_file(&file)?;
    if status != ExitCode::SUCCESS {
        return Ok(status);
    }

    let archive = experiment.component("archive");
    let no_archive = || Error::invalid("the run is done, but the map needs [component.archive]");
    let output = archive.and_then(|archive| archive.file.first());
    let output = output.ok_or_else(no_archive)?;
    let png = picture::draw(output)
        .map_err(|error| error.context("the run is done, but its map cannot be drawn"))?;
    staged::write(&map, png).map_err(|cause| unwritable(&map, cause))?;

    let [dir, file, map, output] = [dir, &file, &map, output].map(Path::display);
    crate::show(format_args!(
        "\n\
        The radiation \"on no cell\" fell on land, and the last day's is still in flight.\n\
        \n\
        The map         {map}\n\
        Monthly means   {output}\n\
        The experiment  {file}\n\
        \n\
        Next, double --co2 in the experiment, or dim the sun, and try\n  \
        couplet demo --out {dir}      to run it and draw the map again\n  \
        couplet check {file}      to see who sends what to whom"
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// Writes the experiment file unless there is one, and tells whether it is the original.
fn provide(dir: &Path, file: &Path) -> io::Result<bool> {
    if !file.try_exists()? {
        fs::create_dir_all(dir)?;
        staged::write(file, EXPERIMENT)?;
    }
    Ok(fs::read(file)? == EXPERIMENT.as_bytes())
}
