//! `couplet analyze`: one operation on a file or a series of them.

mod calculation;
mod series;

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode};

use couplet::{DType, Error, Result, analysis::Operation, cf};

use calculation::Calculation;

const EXAMPLES: &str = "Operations:
  max_element, min_element                the greatest or least value of all, and its place
  dim_avg, dim_max, dim_min, dim_median   along the dimension --dim, over the valid values
  area_mean                               of each level, weighted by the areas of its cells
  vorticity, divergence                   of the wind U,V
  stream_function, velocity_potential     of the wind U,V on a lon-lat grid

Examples:
  couplet analyze vorticity uv300.nc -o zeta.nc --var U,V
  couplet analyze dim_avg tas_19*.nc -o mean.nc --var tas --dim time
  couplet analyze max_element tas_19*.nc -o hottest.nc --var tas";

/// Reduce the fields of NetCDF files, or find the vorticity and divergence of their winds
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One of the operations below; the result is named after it
    #[arg(value_name = "OP")]
    operation: Operation,
    /// One file, or several that continue each other in time
    #[arg(value_name = "IN.nc", required = true)]
    inputs: Vec<PathBuf>,
    /// The file to write; it appears only when it is whole
    #[arg(short, long, value_name = "OUT.nc")]
    output: PathBuf,
    /// The variable, or a wind's two; several give results named OP_A, OP_B [default: the only one]
    #[arg(long, value_name = "U,V", value_delimiter = ',')]
    var: Vec<String>,
    /// The dimension to reduce: its name in the file, or time, level, lat, lon, y, x or cell
    #[arg(long, value_name = "NAME")]
    dim: Option<String>,
    /// The wind points along its grid's rows and to their left, not east and north
    #[arg(long)]
    along_rows: bool,
    /// What the values are: mean, total, class, direction or difference [default: from the attributes]
    #[arg(long, value_name = "WORD")]
    quantity: Option<numerics::Quantity>,
    /// The type to compute in and write: f32 or f64 [default: f32 for f32, else f64]
    #[arg(long, value_parser = float)]
    dtype: Option<DType>,
    /// The MiB of the series that a median over time holds at once
    #[arg(long, value_name = "MIB", default_value = "128")]
    memory: NonZeroUsize,
    /// The number of threads; the result does not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

fn float(text: &str) -> Result<DType> {
    let dtype = text.parse().ok().filter(|dtype: &DType| dtype.is_float());
    dtype.ok_or_else(|| Error::invalid("results are f32 or f64"))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (operation, first) = (args.operation, cf::File::open(&args.inputs[0])?);
    let inputs = Vec::from_iter(args.inputs.iter().map(PathBuf::as_path));
    cf::Writer::check(&args.output, &[], &inputs)?;
    let groups = selection(&args, &first)?;
    let calculation = |names: &Vec<String>| {
        let name = match groups.len() {
            1 => operation.to_string(),
            _ => format!("{operation}_{}", names[0]),
        };
        Calculation::new(&args, names, &name)
    };
    let calculations: Vec<_> = groups.iter().map(calculation).collect::<Result<_>>()?;
    let results = Vec::from_iter(
        calculations
            .iter()
            .map(|calculation| calculation.result.clone()),
    );
    let attributes = crate::regrid::attributes(&first);
    let mut writer = cf::Writer::create(&args.output, &results, &attributes, &inputs)?;
    for (index, calculation) in calculations.iter().enumerate() {
        calculation.write(&mut writer, index)?;
    }
    writer.finish()?;
    crate::catalog::record(&inputs, &[&args.output]);
    calculations
        .iter()
        .flat_map(Calculation::finding)
        .try_for_each(crate::show)?;
    Ok(ExitCode::SUCCESS)
}

/// The variables of each result.
fn selection(args: &Args, file: &cf::File) -> Result<Vec<Vec<String>>> {
    let operation = args.operation;
    let mut names = Vec::from_iter(args.var.iter().map(|name| name.trim().to_owned()));
    if names.is_empty() {
        names = match (&file.fields()?[..], operation.takes_vector()) {
            ([only], false) => vec![only.to_string()],
            (fields, vector) => {
                let (example, fields) = (if vector { "U,V" } else { "NAME" }, fields.join(", "));
                let message = format!("{operation} needs --var {example}; the file has {fields}");
                return Err(Error::invalid(message));
            }
        };
    }
    if let Some(i) = (1..names.len()).find(|&i| names[..i].contains(&names[i])) {
        return Err(Error::invalid(format!("--var names {} twice", names[i])));
    }
    if args.along_rows && !operation.takes_vector() {
        return Err(Error::invalid(format!("{operation} takes no --along-rows")));
    }
    let size = if operation.takes_vector() {
        names.len()
    } else {
        1
    };
    let checked = operation.check(size, args.dim.is_some());
    checked.map_err(|error| Error::invalid(error.to_string().replace("`dim`", "--dim")))?;
    Ok(names.chunks(size).map(<[String]>::to_vec).collect())
}
