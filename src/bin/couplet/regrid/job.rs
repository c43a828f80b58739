//! The regridding of one variable, or of one vector pair.

use std::num::NonZeroUsize;

use couplet::{
    DType, Element, Error, Grid, RegridOptions, Regridder, Result, Tile, WeightTable,
    cf::{Reader, Variable, Writer},
    regrid::Vertical,
    units::{self, Affine},
    with_dtype,
};

use super::Args;

/// What tells regridders apart: the two grids, the options and the source's missing value.
type Purpose = (Grid, Grid, RegridOptions, Option<f64>);

/// What all jobs share, so that memory does not grow with the number of variables.
pub struct Workspace {
    pub threads: usize,
    pub weights: Option<WeightTable>,
    regridders: Vec<(Purpose, Regridder)>,
    /// For the source, the result and the coverage, aligned for any element type.
    buffers: [Vec<u64>; 3],
}

impl Workspace {
    pub fn new(threads: Option<NonZeroUsize>) -> Self {
        let threads = threads.or_else(|| std::thread::available_parallelism().ok());
        Self {
            threads: threads.map_or(1, usize::from),
            weights: None,
            regridders: Vec::new(),
            buffers: Default::default(),
        }
    }

    /// The index of a regridder for this purpose.
    fn regridder(&mut self, purpose: Purpose) -> Result<usize> {
        if let Some(index) = self
            .regridders
            .iter()
            .position(|(known, _)| *known == purpose)
        {
            return Ok(index);
        }
        let (source, target, options, sentinel) = &purpose;
        let mut regridder = Regridder::new(source, target, options)?.with_threads(self.threads);
        if let Some(sentinel) = *sentinel {
            regridder = regridder.with_source_missing(sentinel);
        }
        self.regridders.push((purpose, regridder));
        Ok(self.regridders.len() - 1)
    }
}

fn borrow<T: Element>(buffer: &mut Vec<u64>, len: usize) -> Result<&mut [T]> {
    let bytes = len * size_of::<T>();
    let words = bytes.div_ceil(size_of::<u64>());
    if let Some(more) = words.checked_sub(buffer.len()) {
        let reserved = buffer.try_reserve_exact(more);
        reserved
            .map_err(|cause| Error::io(format_args!("hold a record of {bytes} bytes"), cause))?;
        buffer.resize(words, 0);
    }
    Ok(&mut bytemuck::cast_slice_mut(buffer)[..len])
}

pub struct Job {
    /// One, or the eastward and the northward component.
    readers: Vec<Reader>,
    regridder: usize,
    read_as: DType,
    write_as: DType,
    /// In a record of a result.
    cells: usize,
    /// The writer's index of the first result. The second component or the coverage follows it.
    output: usize,
    coverage: bool,
}

impl Job {
    /// Adds the variables that the job will write to `outputs`.
    pub fn new(
        readers: Vec<Reader>,
        target: &Variable,
        args: &Args,
        workspace: &mut Workspace,
        outputs: &mut Vec<Variable>,
    ) -> Result<Self> {
        let source = readers[0].variable();
        let mut read_as = source.dtype;
        if let [_, north] = &readers[..] {
            check_pair(source, north.variable())?;
            read_as = DType::F64;
        }
        let mut grid = target_grid(source, target, args)?;
        if let Some(mask) = target.grid.mask() {
            grid = grid.with_mask(mask)?;
        }
        let mut options = options(source, args)?;
        options.weights.clone_from(&workspace.weights);
        let turned = readers.len() == 2 && (args.along_rows || follows_rows(source));
        let from = match source.grid.clone() {
            grid if turned && grid.centres().is_some() => grid.with_angles_of_rows()?,
            grid => grid,
        };
        let rescaled = options.scale.is_some() && !read_as.is_float();
        let write_as = args
            .dtype
            .unwrap_or(if rescaled { DType::F64 } else { source.dtype });
        // A record that is too large is refused before anything is written.
        borrow::<u8>(
            &mut workspace.buffers[1],
            readers.len() * grid.len() * write_as.size(),
        )?;
        let missing = match args.missing {
            Some(missing) => Some(missing),
            None => default_missing(source, &grid, &options, write_as)?,
        };
        // The writer replaces NaN itself, so floats can share a regridder.
        options.missing = missing.filter(|_| !write_as.is_float());
        let sentinel = source.missing.filter(|_| !read_as.is_float());
        let regridder = workspace.regridder((from, grid.clone(), options, sentinel))?;

        let output = outputs.len();
        for reader in &readers {
            let mut result = reader.variable().clone().on(grid.clone());
            (result.dtype, result.missing) = (write_as, missing);
            if turned {
                result.attributes = result.attributes.without(&["standard_name", "long_name"]);
            }
            if let Some(units) = &args.units {
                result.attributes.set("units", &**units);
            } else if args.scale.or(args.offset).is_some() {
                result.attributes = result.attributes.without(&["units"]);
            }
            outputs.push(result);
        }
        if args.coverage {
            let result = &outputs[output];
            outputs.push(result.coverage(&format!("{}_coverage", result.name)));
        }
        Ok(Self {
            readers,
            regridder,
            read_as,
            write_as,
            cells: grid.len(),
            output,
            coverage: args.coverage,
        })
    }

    /// Regrids a record, if the variable has it.
    pub fn run(&self, record: usize, workspace: &mut Workspace, writer: &mut Writer) -> Result<()> {
        if record >= self.readers[0].variable().records() {
            return Ok(());
        }
        with_dtype!(self.read_as, S => with_dtype!(self.write_as, D => {
            self.run_as::<S, D>(record, workspace, writer)
        }))
    }

    fn run_as<S: Element, D: Element>(
        &self,
        record: usize,
        workspace: &mut Workspace,
        writer: &mut Writer,
    ) -> Result<()> {
        let Variable {
            name, grid, time, ..
        } = self.readers[0].variable();
        let [source, result, coverage] = &mut workspace.buffers;
        let source = borrow::<S>(source, self.readers.len() * grid.len())?;
        let result = borrow::<D>(result, self.readers.len() * self.cells)?;
        let mut coverage = self
            .coverage
            .then(|| borrow::<f64>(coverage, self.cells))
            .transpose()?;
        for (reader, values) in self.readers.iter().zip(source.chunks_mut(grid.len())) {
            reader.read(record, &Tile::whole(grid), values)?;
        }

        let regridder = &mut workspace.regridders[self.regridder].1;
        let regridded = match (source.split_at(grid.len()), result.split_at_mut(self.cells)) {
            ((source, []), (result, _)) => {
                regridder.apply_with(source, None, result, coverage.as_deref_mut())
            }
            (source, result) => regridder.apply_vector(source.into(), result.into()),
        };
        regridded.map_err(|error| error.context(format_args!("cannot regrid {name}")))?;

        let stamp = time.as_ref().map(|time| time.stamps[record]);
        for (index, values) in (self.output..).zip(result.chunks(self.cells)) {
            writer.append(index, stamp, values)?;
        }
        coverage.map_or(Ok(()), |coverage| {
            writer.append(self.output + 1, stamp, coverage)
        })
    }
}

/// Whether CF's name says that a vector's first component follows the grid, as `x_wind` does.
fn follows_rows(variable: &Variable) -> bool {
    let name = variable.attributes.text("standard_name");
    name.is_some_and(|name| variable.grid.has_rows_along(name))
}

fn check_pair(east: &Variable, north: &Variable) -> Result<()> {
    let units = units::conversion(east.units().unwrap_or(""), north.units().unwrap_or(""));
    let difference = match east.grid.difference(&north.grid) {
        Some(difference) => format!("grids: {difference}"),
        None if east.time != north.time => "times".into(),
        None if east.dtype != north.dtype => "types".into(),
        None if units != Ok(Affine::IDENTITY) => "units".into(),
        None => return Ok(()),
    };
    Err(Error::invalid(format!(
        "the components have different {difference}"
    )))
}

/// The target's columns, with the levels that were asked for or else the source's own.
fn target_grid(source: &Variable, target: &Variable, args: &Args) -> Result<Grid> {
    let grid = source.clone().on_columns_of(&target.grid)?.grid;
    if grid.levels().is_some() && !args.levels.is_empty() {
        return grid.with_levels(&args.levels);
    }
    if grid.levels().is_none() || args.vertical == Vertical::None {
        return Ok(grid);
    }
    if target.grid.levels().is_none() {
        return Err(Error::invalid(
            "--vertical needs --levels, or a GRID file that has levels",
        ));
    }
    Ok(source.clone().on(grid).on_levels_of(target)?.grid)
}

/// The options that choose the weights.
pub fn method_options(args: &Args) -> RegridOptions {
    let mut options = RegridOptions::default();
    options.method = args.method;
    options.neighbours = args.neighbours;
    options.spread = args.spread;
    options
}

fn options(source: &Variable, args: &Args) -> Result<RegridOptions> {
    let conversion = match (source.units(), &args.units) {
        (Some(from), Some(to)) => units::conversion(from, to)?,
        (None, Some(_)) => return Err(Error::invalid("it has no units to convert from")),
        (_, None) => Affine::IDENTITY,
    };
    let change = conversion.then(Affine {
        scale: args.scale.unwrap_or(1.0),
        offset: args.offset.unwrap_or(0.0),
    });
    let mut options = method_options(args);
    options.normalize = args.normalize;
    options.min_coverage = args.min_coverage;
    options.fill = args.fill;
    options.conserve = args.conserve;
    options.vertical = args.vertical;
    if change != Affine::IDENTITY {
        (options.scale, options.offset) = (Some(change.scale), Some(change.offset));
    }
    Ok(options)
}

/// The source's missing value if the output's type holds it. An integer output otherwise gives up
/// its least or greatest value, but only if some cell can be missing.
fn default_missing(
    source: &Variable,
    grid: &Grid,
    options: &RegridOptions,
    dtype: DType,
) -> Result<Option<f64>> {
    if dtype.is_float() {
        return Ok(source
            .missing
            .filter(|_| dtype == DType::F64 || source.dtype != DType::F64));
    }
    if dtype == source.dtype && source.missing.is_some() {
        return Ok(source.missing);
    }
    if !source.dtype.is_float() && source.missing.is_none() {
        let [mut zeros, mut result] = Default::default();
        let result = borrow::<f32>(&mut result, grid.len())?;
        let zeros = borrow::<u8>(&mut zeros, source.grid.len())?;
        Regridder::new(&source.grid, grid, options)?.apply(zeros, result)?;
        if !result.iter().any(|value| value.is_nan()) {
            return Ok(None);
        }
    }
    #[allow(
        clippy::unnecessary_cast,
        reason = "it is needed for nine of the types"
    )]
    let [least, greatest] = with_dtype!(dtype, T => [T::MIN as f64, T::MAX as f64]);
    Ok(Some(if least < 0.0 { least } else { greatest }))
}
