//! `couplet regrid`: a file's fields on another grid, record by record.

mod job;
mod selection;
mod workspace;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
};

use couplet::{
    DType, Error, ErrorKind, Grid, GridKind, Quantity, Result, Tile, WeightTable, cf,
    regrid::{Conserve, Fill, Method, Normalize, Vertical},
};
use numerics::internals::GridInternals;
use numerics::{
    cf::{WeightSide, details::*, meaning::needs_mask},
    paths,
};

use job::RegridJob;
use workspace::Workspace;

const EXAMPLES: &str = "Examples:
  couplet regrid sst.nc out.nc --to r360x180
  couplet regrid in.nc out.nc --to model.nc --var tas --units degC --dtype f64
  couplet regrid in.nc out.nc --to n48 --vector uas,vas --method bilinear";

/// Regrid the fields of a NetCDF file
#[derive(Clone, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to read
    #[arg(value_name = "IN.nc")]
    input: PathBuf,
    /// The file to write; it appears only when it is whole
    #[arg(value_name = "OUT.nc")]
    output: PathBuf,
    /// r360x180, global_0.5, n48 (Gaussian), a NetCDF file on the grid, a SCRIP, ESMF or UGRID grid
    /// file, or a CDO grid description [default with --weights: their target]
    #[arg(long, value_name = "GRID", required_unless_present = "weights")]
    to: Option<String>,
    /// The grid of variables that have no coordinates [default with --weights: their source]
    #[arg(long, value_name = "GRID")]
    from: Option<String>,
    /// A variable of the GRID file that masks the target: where it is missing or, if it never is, 0
    #[arg(long, value_name = "VAR", requires = "to")]
    mask: Option<String>,
    /// The variables to regrid [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    var: Vec<String>,
    /// An eastward and a northward component, regridded together; may be repeated
    #[arg(long, value_name = "U,V", value_parser = pair)]
    vector: Vec<[String; 2]>,
    /// The input's vectors point along its grid's rows and to their left, not east and north
    #[arg(long, requires = "vector")]
    along_rows: bool,
    /// What the values are: mean, total, class, direction or difference [default: what each
    /// variable's attributes say]
    #[arg(long)]
    quantity: Option<Quantity>,
    /// conservative, conservative2, bilinear, bicubic, nearest, idw, gaussian, largest or runoff
    /// [default: conservative, but largest for classes]
    #[arg(long)]
    method: Option<Method>,
    /// Make no value outside the range of the cells around it
    #[arg(long, conflicts_with = "save_weights")]
    bounded: bool,
    /// How many of the nearest unmasked cells idw and gaussian take
    #[arg(long, alias = "neighbors", value_name = "N")]
    neighbours: Option<usize>,
    /// How far runoff spreads through water; the standard deviation of gaussian
    #[arg(long, value_name = "KM", allow_hyphen_values = true)]
    spread: Option<f64>,
    /// A SCRIP or ESMF weight file, in place of --method
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "save_weights"])]
    weights: Option<PathBuf>,
    /// Also write the weights, as a SCRIP file
    #[arg(long, value_name = "FILE")]
    save_weights: Option<PathBuf>,
    /// Average over the part of a cell that has data (valid), or over all of it (cell)
    #[arg(long, default_value_t)]
    normalize: Normalize,
    /// Cells with a smaller share of data, from 0 to 1, are missing
    #[arg(long, alias = "min_coverage", value_name = "SHARE", default_value_t)]
    min_coverage: f64,
    /// none; or for cells without data, the nearest value, or one that may creep in from neighbours
    #[arg(long, default_value_t)]
    fill: Fill,
    /// none, or global to correct each level so that it keeps its integral
    #[arg(long, default_value_t)]
    conserve: Conserve,
    /// none, or linear or conservative to interpolate to the levels of the GRID file
    #[arg(long, default_value_t)]
    vertical: Vertical,
    /// The levels to write, in the units of the input's, in place of those of the GRID file
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    levels: Vec<f64>,
    /// Convert to these units
    #[arg(long)]
    units: Option<String>,
    /// Multiply by this, after converting units
    #[arg(long, allow_hyphen_values = true)]
    scale: Option<f64>,
    /// Add this, after scaling
    #[arg(long, allow_hyphen_values = true)]
    offset: Option<f64>,
    /// The value written where there is no data [default: the input's, else NaN]
    #[arg(long, allow_hyphen_values = true)]
    missing: Option<f64>,
    /// The type to write: i8 to i64, u8 to u64, f32 or f64 [default: the input's, but f64 for integers
    /// that are regridded and are no classes]
    #[arg(long)]
    dtype: Option<DType>,
    /// Also write NAME_coverage, the share of each cell that has data
    #[arg(long, conflicts_with = "vector")]
    coverage: bool,
    /// The number of threads; the result does not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Args {
    fn keeps_levels(&self) -> bool {
        self.vertical == Vertical::None && self.levels.is_empty()
    }

    /// The same without the options that change values.
    fn for_companions(&self) -> Self {
        Self {
            normalize: Normalize::Valid,
            conserve: Conserve::None,
            quantity: None,
            units: None,
            scale: None,
            offset: None,
            missing: None,
            dtype: None,
            coverage: false,
            ..self.clone()
        }
    }
}

fn pair(text: &str) -> Result<[String; 2]> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [east, north] if east != north => Ok([east.into(), north.into()]),
        _ => Err(Error::invalid("name two variables, as in U,V")),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    for path in args.save_weights.iter().chain([&args.output]) {
        numerics::cf::check_name(path).map_err(|error| error.context(path.display()))?;
    }
    let resolved = |path: &Path| {
        let unknown = |cause| Error::io(format_args!("create {}", path.display()), cause);
        paths::resolve(path).map_err(unknown)
    };
    if let Some(path) = &args.save_weights
        && resolved(path)? == resolved(&args.output)?
    {
        return Err(Error::invalid(
            "--save-weights names the output; give it another name",
        ));
    }
    let mut workspace = Workspace::new(args.threads);
    workspace.weights = args.weights.as_ref().map(cf::read_weights).transpose()?;
    let (file, target) = (input(&args)?, target(&args)?);
    let adds_up = |table: &WeightTable| table.cover().iter().any(|&cover| cover > 1.05);
    if args.normalize == Normalize::Valid && workspace.weights.as_ref().is_some_and(adds_up) {
        workspace.note(
            "the weights of some cells add up to more than 1, as in a runoff map, and were scaled \
             to give means; --normalize cell applies them as they are",
        );
    }
    target.notes().iter().for_each(|note| workspace.note(note));
    let (mut jobs, mut sources, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for group in selection::select(&args, &file, &target, &mut workspace)? {
        let variables = Vec::from_iter(group.readers.iter().map(|it| it.variable().clone()));
        let names = Vec::from_iter(variables.iter().map(|it| &*it.name)).join(",");
        let is_companion = group.is_companion;
        match RegridJob::new(group, &target, &args, &mut workspace, &mut outputs) {
            Ok(job) => jobs.push(job),
            Err(fault) if is_companion && fault.kind() != ErrorKind::Io => {
                workspace.note(format!("{names} was left out: {fault}"))
            }
            Err(fault) => return Err(fault.context(format_args!("cannot regrid {names}"))),
        }
        sources.extend(variables);
    }

    let mut inputs = vec![args.input.as_path()];
    let grids = args.to.iter().chain(&args.from);
    inputs.extend(grids.filter(|it| !Grid::is_name(it)).map(Path::new));
    inputs.extend(args.weights.as_deref());
    let mut writer = cf::Writer::create(&args.output, &outputs, &attributes(&file), &inputs)?;
    if let Some(path) = &args.save_weights {
        let inputs = [&inputs[..], &[args.output.as_path()]].concat();
        let (mut source, options) = (shared_columns(&sources)?, job::method_options(&args));
        if needs_mask(&options) {
            source = jobs[0].source(&workspace).clone();
            if jobs
                .iter()
                .any(|job| job.source(&workspace).mask() != source.mask())
            {
                return Err(Error::invalid(
                    "these weights go round the gaps, which differ between the variables; choose \
                     one for --save-weights with --var",
                ));
            }
        }
        let table = WeightTable::with_options(&source, &target.grid, &options, workspace.threads)?;
        cf::write_weights(
            path,
            &table,
            options.method,
            [&source, &target.grid],
            &inputs,
        )?;
    }
    // Record by record, since that is the order of both files.
    for record in 0..sources.iter().map(cf::Variable::records).max().unwrap_or(0) {
        for job in &jobs {
            job.run(record, &mut workspace, &mut writer)?;
        }
    }
    writer.finish()?;
    let mut written = vec![args.output.as_path()];
    written.extend(args.save_weights.as_deref());
    inputs.retain(|path| !matches!(numerics::cf::described(path), Ok(Some(_))));
    crate::catalog::record(&inputs, &written);

    let mut left_out = file.others(&sources);
    let fields = file.fields().unwrap_or_default();
    left_out.retain(|name| !fields.contains(name));
    if args.var.is_empty() && !left_out.is_empty() {
        let names = left_out.join(", ");
        workspace.note(format!(
            "left out, as they are not numbers on a grid: {names}"
        ));
    }
    for note in &workspace.notes {
        crate::tell(format_args!("note: {note}"));
    }
    Ok(ExitCode::SUCCESS)
}

/// A variable of a file, on a grid that its first record and level mask.
fn masked_target(path: &str, name: &str) -> Result<cf::Variable> {
    if Grid::is_name(path) {
        return Err(Error::invalid(format!(
            "{path} has no variables; give --to the file that holds the mask"
        )));
    }
    let reader = cf::File::open(path)?.reader(name)?;
    let mut variable = reader.variable().clone();
    let tile = Tile::whole(&variable.grid).levels([0]);
    let mut values = vec![0.0; tile.cells(&variable.grid)];
    reader.read(0, &tile, &mut values)?;
    let is_missing = |value: &f64| value.is_nan() || Some(*value) == variable.missing;
    let mask = match values.iter().any(is_missing) {
        true => Vec::from_iter(values.iter().map(|value| !is_missing(value))),
        false => Vec::from_iter(values.iter().map(|&value| value != 0.0)),
    };
    variable.grid = variable.grid.with_mask(&mask)?;
    Ok(variable)
}

/// The input, with the grid for those of its variables that have no coordinates.
fn input(args: &Args) -> Result<cf::File> {
    let file = cf::File::open(&args.input)?;
    let grid = match (&args.from, &args.weights) {
        (Some(grid), _) => cf::grid(grid, Path::new(""))?,
        (None, Some(weights)) if !file.has_coordinates() => {
            numerics::cf::grid_of_weights(weights, WeightSide::Source).map_err(|error| {
                error.context("the input has no coordinates, so it needs --from")
            })?
        }
        _ => return Ok(file),
    };
    cf::File::open_on(&args.input, Some(grid))
}

fn target(args: &Args) -> Result<cf::Variable> {
    match (&args.to, &args.mask, &args.weights) {
        (Some(path), Some(name), _) => {
            masked_target(path, name).map_err(|error| error.context(format_args!("--mask {name}")))
        }
        (Some(grid), None, weights) => {
            // The first field of a mesh may lie on its nodes, to which nothing can be conserved.
            let first = cf::template(grid, Path::new(""))?;
            let needs_cells =
                weights.is_none() && args.method.unwrap_or_default() == Method::Conservative;
            let is_points = needs_cells && first.grid.kind() == GridKind::Points;
            if !is_points || numerics::cf::described(Path::new(grid))?.is_some() {
                return Ok(first);
            }
            Ok(cf::File::open(grid)?.faces()?.unwrap_or(first))
        }
        (None, _, Some(weights)) => numerics::cf::grid_of_weights(weights, WeightSide::Target)
            .map(|grid| cf::Variable::new("grid", grid, DType::F64))
            .map_err(|error| error.context("--to is needed")),
        (None, _, None) => Err(Error::invalid("--to is needed")),
    }
}

/// Whether two grids differ at most in their levels and masks.
fn same_columns(a: &Grid, b: &Grid) -> bool {
    a.columns().without_mask() == b.columns().without_mask()
}

/// The cells of one level, which all these variables must share.
fn shared_columns(variables: &[cf::Variable]) -> Result<Grid> {
    let first = &variables[0];
    match variables
        .iter()
        .find(|it| !same_columns(&it.grid, &first.grid))
    {
        Some(other) => Err(Error::invalid(format!(
            "--save-weights needs one source grid, but {} and {} differ; choose with --var",
            first.name, other.name
        ))),
        None => Ok(first.grid.columns()),
    }
}

/// The input's global attributes, with this command at the top of the history.
pub fn attributes(file: &cf::File) -> cf::Attributes {
    let mut history = String::from("couplet");
    for word in std::env::args_os().skip(1) {
        history = history + " " + &word.to_string_lossy();
    }
    if let Some(earlier) = file.attributes().text("history") {
        history = history + "\n" + earlier;
    }
    file.attributes().clone().with("history", history)
}
