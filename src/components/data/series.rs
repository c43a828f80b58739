//! One variable's records, over all of its files.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use numerics::cf::series::{self, Coverage, Timeline, show_time};

use super::records::decode;
use crate::{
    cf::{File, Reader, Variable},
    components::cadence::{DAY, SNAP},
    element::Element,
    error::{Error, Result, refuse},
    grid::Tile,
    time::{Origin, Period},
};

/// Lets fields share their open files, and keeps few open that no field is reading.
#[derive(Default)]
pub struct Files(HashMap<PathBuf, File>);

impl Files {
    fn reader(&mut self, path: &Path, name: &str) -> Result<Reader> {
        const MOST: usize = 32;
        if !self.0.contains_key(path) {
            if self.0.len() == MOST {
                self.0.clear();
            }
            self.0.insert(path.into(), File::open(path)?);
        }
        self.0[path].reader(name)
    }
}

/// When the records are.
#[derive(Clone)]
pub struct Times {
    /// The date of the first record, if the files have dates.
    pub origin: Option<Origin>,
    /// Rising seconds since the first record.
    pub seconds: Vec<f64>,
    /// From the start of the first record's interval to the end of the last one's.
    pub reach: [f64; 2],
}

pub struct ForcingSeries {
    /// As the first file has it.
    pub variable: Variable,
    /// Records that are taken in order need no times, so the error waits until they are needed.
    pub times: Result<Times>,
    /// What is doubtful about those times.
    pub doubts: Vec<String>,
    parts: Vec<series::SeriesFile>,
    /// The index of a part, and its reader.
    open: Option<(usize, Reader)>,
}

impl ForcingSeries {
    /// Files that have times are put in their order. `period` is that of the sends, if it is given.
    pub fn open(
        paths: &[PathBuf],
        name: &str,
        period: Option<f64>,
        files: &mut Files,
    ) -> Result<Self> {
        let (mut timelines, mut doubts) = (Vec::new(), Vec::new());
        let mut joined = series::Series::open(paths, |path| {
            let variable = files.reader(path, name)?.variable().clone();
            let decoded = decode(&variable, period, &mut doubts);
            let timeline = decoded.map(|(origin, stamps)| Timeline { origin, stamps });
            timelines.push(timeline.map_err(|error| error.context(path.display())));
            Ok(variable)
        })?;
        if let Some(difference) = joined.mixed_storage {
            return Err(difference);
        }
        if paths.len() > 1 && joined.variable.dates().is_none() {
            refuse!("{name:?} has no time, and so can come from one file only");
        }
        let times = match timelines.into_iter().collect() {
            Ok(timelines) => {
                let timeline = joined.sort(timelines)?;
                doubts.extend(note_on_holes(&timeline));
                Ok(Times::new(&timeline)?)
            }
            Err(error) => Err(error),
        };
        doubts.dedup();
        Ok(Self {
            variable: joined.variable,
            times,
            doubts,
            parts: joined.files,
            open: None,
        })
    }

    /// Whether it is one record without a time axis, which holds for all time.
    pub fn is_constant(&self) -> bool {
        self.variable.time.is_none() && self.parts.len() == 1
    }

    pub fn records(&self) -> usize {
        self.parts.iter().map(|part| part.records).sum()
    }

    /// "a.nc", or "a.nc to z.nc".
    pub fn shown(&self) -> String {
        let (first, last) = (&self.parts[0].path, &self.parts[self.parts.len() - 1].path);
        match self.parts.len() {
            1 => first.display().to_string(),
            _ => format!("{} to {}", first.display(), last.display()),
        }
    }

    /// The period of the records, for a field that gives no `every`.
    pub fn spacing(&self, run: Option<Origin>) -> Result<Period> {
        let needed = |error: Error| error.context("it needs `every`");
        let times = self.times.as_ref().map_err(|error| needed(error.clone()))?;
        let months = || times.months().filter(|_| run.is_some()).map(Period::Months);
        times
            .step()
            .map(Period::Seconds)
            .or_else(months)
            .ok_or_else(|| {
                let why = match times.seconds.len() {
                    1 => "has only one record",
                    _ => "has records that are not evenly spaced",
                };
                needed(Error::invalid(format!("{} {why}", self.shown())))
            })
    }

    pub fn read<T: Element>(
        &mut self,
        mut record: usize,
        tile: &Tile,
        out: &mut [T],
        files: &mut Files,
    ) -> Result<()> {
        let mut part = 0;
        while record >= self.parts[part].records {
            record -= self.parts[part].records;
            part += 1;
        }
        let reader = match self.open.take() {
            Some((open, reader)) if open == part => reader,
            _ => files.reader(&self.parts[part].path, &self.variable.name)?,
        };
        self.open.insert((part, reader)).1.read(record, tile, out)
    }
}

impl Times {
    fn new(Timeline { origin, stamps }: &Timeline) -> Result<Self> {
        let Coverage {
            first,
            since,
            until,
            ..
        } = Coverage::of(stamps);
        let origin = origin.map(|it| Origin::new(it.date_at(first), it.calendar()));
        Ok(Self {
            origin: origin.transpose()?,
            seconds: stamps.iter().map(|stamp| stamp.time - first).collect(),
            reach: [since - first, until - first],
        })
    }

    pub fn last(&self) -> f64 {
        self.seconds[self.seconds.len() - 1]
    }

    pub fn gaps(&self) -> impl Iterator<Item = f64> {
        self.seconds.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// The seconds from each record to the next, if they are the same.
    pub fn step(&self) -> Option<f64> {
        let first = self.gaps().next()?;
        let fits = |step: &f64| {
            let mut numbered = self.seconds.iter().enumerate();
            numbered.all(|(k, time)| (time - k as f64 * step).abs() <= SNAP * step)
        };
        let mean = self.last() / (self.seconds.len() - 1) as f64;
        [first.round(), first, mean].into_iter().find(fits)
    }

    /// The months from each record to the next, if they are the same.
    fn months(&self) -> Option<u32> {
        let origin = self.origin?;
        let month = |time: &f64| origin.months_until(*time as i64);
        let step = month(self.seconds.get(1)?);
        let even = (self.seconds.iter().zip(0..)).all(|(time, k)| month(time) == k * step);
        (even && self.gaps().all(|gap| gap >= 27.0 * DAY)).then_some(step as u32)
    }
}

fn note_on_holes(timeline: &Timeline) -> Option<String> {
    let holes = timeline.holes();
    let [from, to] = holes.first()?.map(|time| show_time(time, timeline.origin));
    let more = match holes.len() - 1 {
        0 => String::new(),
        count => format!(", and {count} more"),
    };
    Some(format!(
        "its records have a gap from {from} to {to}{more}, across which the sends are interpolated. \
         Is a file missing?"
    ))
}
