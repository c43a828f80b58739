//! One result: how it is described, and how the series streams through it.

use std::sync::Arc;

use couplet::{
    DType, Error, Grid, Result, Tile,
    analysis::{self, Analysis, Dimension, Extreme, Operation, Real, Running},
    cf::{Attributes, Stamp, TimeAxis, Value, Variable, Writer},
};

use numerics::{
    analysis::check_quantity,
    cf::{details::VariableDetails, meaning::kept_quantity, series},
    memory,
    regrid::task_core_count,
    time::{Blend, Mixing},
};

use super::{Args, series::InputSeries};

pub struct Calculation {
    pub result: Variable,
    operation: Operation,
    series: InputSeries,
    course: Course,
    threads: usize,
    /// The bytes that a median may hold.
    memory: usize,
}

enum Course {
    /// A result for each record.
    Records(Box<Analysis>),
    /// One result for all.
    OverTime,
    /// A mean over time in which the records have these weights, or are directions.
    Weighted(Vec<f64>, Mixing),
    /// The search is over, since the place is among the output's coordinates.
    Found(Extreme),
}

fn buffer<T: Real>(len: usize) -> Result<Vec<T>> {
    memory::filled(T::default(), len, "records")
}

impl Calculation {
    pub fn new(args: &Args, names: &[String], name: &str) -> Result<Self> {
        let (operation, series) = (args.operation, InputSeries::open(&args.inputs, names)?);
        let source = &series.variable;
        let dimension = args.dim.as_ref().map(|name| series.dimension(name));
        let dimension = dimension.transpose()?;
        let threads = args.threads.map_or_else(task_core_count, usize::from);

        let quantity = source.meaning().stated(args.quantity).quantity;
        check_quantity(operation, dimension, quantity, "--quantity mean")
            .map_err(|error| error.context(&names[0]))?;

        let mut result = source.clone();
        result.name = name.into();
        result.dtype = args.dtype.unwrap_or(match source.dtype {
            DType::F32 => DType::F32,
            _ => DType::F64,
        });
        let keeps_range = result.dtype == source.dtype && !operation.takes_vector();
        result.missing = source.missing.filter(|_| keeps_range);
        let along = dimension.map(|dimension| match (dimension, &source.time) {
            (Dimension::Time, Some(time)) => &*time.name,
            (Dimension::Level, _) => &source.level_name,
            _ => dimension.name(&source.grid),
        });
        result.attributes = Attributes::default();
        let mut described = operation.describe(names, along, |key| source.attributes.text(key));
        described.extend(kept_quantity(operation, quantity));
        for (key, text) in described {
            result.attributes.set(key, text);
        }

        let mut units = source.units().map(str::to_owned);
        let course = if dimension == Some(Dimension::Time) {
            result.time = source.time.as_deref().map(|time| only(time, span(time)));
            let mixing = Mixing::of(quantity, source.units());
            let alike = || mixing.circle().map(|_| vec![1.0; source.records()]);
            match unequal_lengths(source).or_else(alike) {
                Some(weights) if operation == Operation::DimAvg => {
                    Course::Weighted(weights, mixing)
                }
                _ => Course::OverTime,
            }
        } else {
            let standard_name = source.attributes.text("standard_name").unwrap_or("");
            let turned = args.along_rows || source.grid.has_rows_along(standard_name);
            let grid = match source.grid.clone() {
                grid if turned && grid.centres().is_some() => source.grid_along_axes()?,
                grid => grid,
            };
            let analysis = Analysis::new(operation, &grid, dimension, threads)?;
            let analysis = analysis.with_units(source.units());
            units = analysis.units().map(str::to_owned);
            if operation.finds_element() {
                let (record, found) = search(&series, operation, &analysis)?;
                let indices = source.time.iter().map(|_| record);
                let indices = indices.chain(on(&grid, found.index)).map(|it| it as f64);
                let index = Value::Numbers(DType::I32, indices.collect());
                result.attributes.set("index", index);
                result.time = (source.time.as_deref()).map(|time| only(time, time.stamps[record]));
                result = result.on(grid.cell(found.index)?);
                Course::Found(found)
            } else {
                result = result.on(analysis.grid().clone());
                Course::Records(Box::new(analysis))
            }
        };
        if let Some(units) = units {
            result.attributes.set("units", units);
        }
        Ok(Self {
            result,
            operation,
            series,
            course,
            threads,
            memory: args.memory.get().saturating_mul(1 << 20),
        })
    }

    /// The element that was found and its place, in words.
    pub fn finding(&self) -> Option<String> {
        let (Course::Found(found), result) = (&self.course, &self.result) else {
            return None;
        };
        // Coordinates were mostly stored in single precision, and show noise in double.
        let value = match result.dtype {
            DType::F32 => format!("{:?}", found.value as f32),
            _ => format!("{:?}", found.value),
        };
        let [x, y] = found.centre.map(|it| it as f32);
        let mut place = match result.grid.kind() {
            couplet::GridKind::Plane => format!("x {x}, y {y}"),
            _ => format!("lon {x}, lat {y}"),
        };
        if let Some(level) = found.level {
            place += &format!(", {} {}", result.level_name, level as f32);
        }
        if let Some(time) = &result.time {
            place += &match time.seconds() {
                Ok((Some(origin), stamps)) => format!(", {}", origin.date_at(stamps[0].time)),
                _ => format!(", {} {}", time.name, time.stamps[0].time),
            };
        }
        let units = result.units().map_or(String::new(), |it| format!(" {it}"));
        let (operation, name) = (self.operation, &self.series.names[0]);
        Some(format!("{operation} of {name}: {value}{units} at {place}"))
    }

    /// Writes the result as the variable with this index.
    pub fn write(&self, writer: &mut Writer, index: usize) -> Result<()> {
        match self.result.dtype {
            DType::F32 => self.write_as::<f32>(writer, index),
            _ => self.write_as::<f64>(writer, index),
        }
    }

    fn write_as<T: Real>(&self, writer: &mut Writer, index: usize) -> Result<()> {
        let stamp = self.result.time.as_ref().map(|time| time.stamps[0]);
        match &self.course {
            Course::Found(found) => writer.append(index, stamp, &[T::cast_f64(found.value)]),
            Course::OverTime if self.operation == Operation::DimMedian => {
                writer.append(index, stamp, &self.median::<T>()?)
            }
            Course::OverTime => {
                let cells = self.result.grid.len();
                let mut running = Running::new(self.operation, cells, self.threads)?;
                stream::<T>(&self.series, |_, fields| running.add(fields[0]))?;
                writer.append(index, stamp, &running.result::<T>())
            }
            Course::Weighted(weights, mixing) => {
                let mut means = buffer::<f64>(self.result.grid.len())?;
                let mut blend = Blend::new(means.len(), mixing.circle(), false)?;
                stream::<f64>(&self.series, |record, fields| {
                    blend.add(weights[record], 0, fields[0], None);
                    Ok(())
                })?;
                blend.close_mean(&mut means, &mut []);
                writer.append(
                    index,
                    stamp,
                    &Vec::from_iter(means.into_iter().map(T::cast_f64)),
                )
            }
            Course::Records(analysis) => {
                let mut out = buffer::<T>(analysis.grid().len())?;
                stream(&self.series, |record, fields| {
                    let applied = analysis.apply(fields, &mut out);
                    applied.map_err(|error| error.context(format_args!("record {record}")))?;
                    writer.append(index, self.series.stamp(record), &out)
                })
            }
        }
    }

    /// Reads the series once for each block of cells whose records fit in memory.
    fn median<T: Real>(&self) -> Result<Vec<T>> {
        let (grid, records) = (&self.series.variable.grid, self.series.variable.records());
        let most = (self.memory / size_of::<T>() / records).clamp(1, grid.len());
        let (mut result, mut held) = (buffer(grid.len())?, buffer::<T>(most * records)?);
        let mut done = 0;
        while done < grid.len() {
            let tile = block(grid, done, most);
            let cells = tile.cells(grid);
            let (held, out) = (&mut held[..records * cells], &mut result[done..][..cells]);
            self.series.each(|index, readers, record| {
                readers[0].read(record, &tile, &mut held[index * cells..][..cells])
            })?;
            analysis::reduce(self.operation, held, [1, records, cells], out, self.threads)?;
            done += cells;
        }
        Ok(result)
    }
}

/// The lengths of the records, if their bounds give them unequal ones, as those of months do.
fn unequal_lengths(variable: &Variable) -> Option<Vec<f64>> {
    let time = variable.time.as_deref().filter(|time| !time.climatology)?;
    if series::method_over_time(&variable.attributes, &time.name).as_deref() == Some("point") {
        return None;
    }
    let stamps = (time.seconds()).map_or_else(|_| time.stamps.clone(), |(_, stamps)| stamps);
    let own = Option::<Vec<_>>::from_iter(stamps.iter().map(|it| it.bounds))?;
    let mut lengths = Vec::from_iter(own.iter().map(|[a, b]| (b - a).abs()));
    let mut lasting = Vec::from_iter((0..stamps.len()).filter(|&record| lengths[record] > 0.0));
    lasting.sort_by(|&a, &b| stamps[a].time.total_cmp(&stamps[b].time));
    let intervals = series::intervals(&Vec::from_iter(lasting.iter().map(|&it| stamps[it])))?;
    for (record, [start, end]) in lasting.into_iter().zip(intervals) {
        // Bounds such as 1 and 31 January leave out a last day. A longer gap is no part of the record.
        if end - start - lengths[record] <= 86_400.0 * (1.0 + series::SLACK) {
            lengths[record] = end - start;
        }
    }
    let differs = |length: &f64| (length - lengths[0]).abs() > series::SLACK * lengths[0];
    lengths.iter().any(differs).then_some(lengths)
}

/// The longest stretch of at most `most` cells from `first` that is whole levels, whole rows of
/// one level, or part of one row.
fn block(grid: &Grid, first: usize, most: usize) -> Tile {
    let [levels, ny, nx] = grid.shape();
    let (level, y, x) = (first / nx / ny, first / nx % ny, first % nx);
    let tile = match most / nx {
        0 => Tile::new(x..nx.min(x + most), y..y + 1),
        rows => Tile::new(0..nx, y..ny.min(y + rows)),
    };
    match grid.levels() {
        Some(_) => tile.levels(level..levels.min(level + (most / nx / ny).max(1))),
        None => tile,
    }
}

/// Visits the whole fields of each record, with its index.
fn stream<T: Real>(
    series: &InputSeries,
    mut visit: impl FnMut(usize, &[&[T]]) -> Result<()>,
) -> Result<()> {
    let grid = &series.variable.grid;
    let mut values = buffer::<T>(series.names.len() * grid.len())?;
    series.each(|index, readers, record| {
        for (reader, values) in readers.iter().zip(values.chunks_mut(grid.len())) {
            reader.read(record, &Tile::whole(grid), values)?;
        }
        visit(index, &Vec::from_iter(values.chunks(grid.len())))
    })
}

/// The first record with the extreme of the series, and that element.
fn search(
    series: &InputSeries,
    operation: Operation,
    analysis: &Analysis,
) -> Result<(usize, Extreme)> {
    let sign = if operation == Operation::MaxElement {
        1.0
    } else {
        -1.0
    };
    let mut best: Option<(usize, Extreme)> = None;
    let mut consider = |record, found: Option<Extreme>| {
        let wins = |it: &Extreme| best.is_none_or(|(_, best)| sign * it.value > sign * best.value);
        best = found.filter(wins).map(|found| (record, found)).or(best);
        Ok(())
    };
    match series.variable.dtype {
        DType::F32 => stream::<f32>(series, |at, all| consider(at, analysis.locate(all[0])?))?,
        _ => stream::<f64>(series, |at, all| consider(at, analysis.locate(all[0])?))?,
    }
    best.ok_or_else(|| Error::invalid(format!("every value of {} is missing", series.names[0])))
}

/// Those of the indices of level, row and column that the grid has dimensions for.
fn on(grid: &Grid, [level, y, x]: [usize; 3]) -> impl Iterator<Item = usize> {
    let has_rows = Dimension::X.name(grid) != "cell";
    [grid.levels().map(|_| level), has_rows.then_some(y), Some(x)]
        .into_iter()
        .flatten()
}

/// The stamp that covers all records.
fn span(time: &TimeAxis) -> Stamp {
    let edges = (time.stamps.iter()).flat_map(|stamp| stamp.bounds.unwrap_or([stamp.time; 2]));
    let [start, end] = [f64::min, f64::max].map(|pick| edges.clone().fold(f64::NAN, pick));
    // Digits of a date, as in "day as %Y%m%d.%f", have no middle.
    let digits = time
        .attributes
        .text("units")
        .is_some_and(|it| it.contains('%'));
    Stamp {
        time: match digits {
            true => time.stamps[time.stamps.len() / 2].time,
            false => start.midpoint(end),
        },
        bounds: Some([start, end]),
    }
}

/// The same axis with one record.
fn only(time: &TimeAxis, stamp: Stamp) -> Arc<TimeAxis> {
    let mut time = time.clone();
    (time.bounded, time.stamps) = (stamp.bounds.is_some(), vec![stamp]);
    Arc::new(time)
}
