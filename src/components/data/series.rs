//! One variable's records, over all of its files.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::records::{Axis, decode, holes};
use crate::{
    cf::{File, Reader, Stamp, Variable},
    components::cadence::{DAY, SNAP, show},
    element::Element,
    error::{Error, Result, refuse},
    grid::Tile,
    time::{Origin, Period},
    units::{self, Affine},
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

/// One of the files.
struct Member {
    path: PathBuf,
    records: usize,
}

pub struct Series {
    /// As the first file has it.
    pub variable: Variable,
    /// Records that are taken in order need no times, so the error waits until they are needed.
    pub times: Result<Times>,
    /// What is doubtful about those times.
    pub doubts: Vec<String>,
    parts: Vec<Member>,
    /// The index of a part, and its reader.
    open: Option<(usize, Reader)>,
}

impl Series {
    /// Files that have times are put in their order. `period` is that of the sends, if it is given.
    pub fn open(
        paths: &[PathBuf],
        name: &str,
        period: Option<f64>,
        files: &mut Files,
    ) -> Result<Self> {
        let variable = files.reader(&paths[0], name)?.variable().clone();
        let (mut parts, mut axes, mut doubts) = (Vec::new(), Vec::new(), Vec::new());
        for (index, path) in paths.iter().enumerate() {
            let reader = files.reader(path, name)?;
            let (found, shown) = (reader.variable(), path.display());
            if let Some(what) = disagreement(&variable, found).filter(|_| index > 0) {
                refuse!(
                    "{} and {shown} disagree on {name:?}: {what}",
                    paths[0].display()
                );
            }
            if found.records() == 0 {
                refuse!("{shown} has no record of {name:?}");
            }
            let (path, records) = (path.clone(), found.records());
            axes.push(decode(found, period, &mut doubts).map_err(|error| error.context(&shown)));
            parts.push(Member { path, records });
        }
        let times = match axes.into_iter().collect::<Result<Vec<_>>>() {
            Ok(axes) => Ok(join(&mut parts, axes, &mut doubts)?),
            Err(error) => Err(error),
        };
        doubts.dedup();
        Ok(Self {
            variable,
            times,
            doubts,
            parts,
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

fn disagreement(a: &Variable, b: &Variable) -> Option<String> {
    let [ours, theirs] = [a, b].map(|it| it.units().unwrap_or("none"));
    if a.dates().is_none() || b.dates().is_none() {
        Some("a variable without time can come from one file only".into())
    } else if units::conversion(ours, theirs) != Ok(Affine::IDENTITY) {
        Some(format!("its units are {ours:?} and {theirs:?}"))
    } else if a.dtype != b.dtype {
        Some(format!("its types are {} and {}", a.dtype, b.dtype))
    } else if !a.dtype.is_float() && a.missing != b.missing {
        Some("its missing values differ".into())
    } else {
        a.grid_difference(b)
            .map(|what| format!("its grids differ ({what})"))
    }
}

/// Sorts the parts by time, and gives the times of all their records.
fn join(parts: &mut Vec<Member>, axes: Vec<Axis>, doubts: &mut Vec<String>) -> Result<Times> {
    let (base, first_path) = (axes[0].0, parts[0].path.clone());
    let calendar =
        |origin: Option<Origin>| origin.map_or("none".into(), |it| it.calendar().to_string());
    let mut placed = Vec::new();
    for (part, (origin, stamps)) in parts.drain(..).zip(axes) {
        let (ours, theirs) = (calendar(base), calendar(origin));
        if ours != theirs {
            let (a, b) = (first_path.display(), part.path.display());
            refuse!("{a} and {b} disagree on the calendar: {ours} and {theirs}");
        }
        let shift =
            (base.zip(origin)).map_or(Ok(0.0), |(base, own)| base.seconds_to(own.date()))?;
        let ends = [stamps[0].time, stamps[stamps.len() - 1].time].map(|time| time + shift);
        placed.push((ends, shift, stamps, part));
    }
    placed.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    if let Some([a, b]) = placed.windows(2).find(|pair| pair[1].0[0] <= pair[0].0[1]) {
        let [a, b] = [a, b].map(|(ends, .., part)| {
            let [from, to] = ends.map(|time| show(time, base));
            format!("{} ({from} to {to})", part.path.display())
        });
        refuse!("the times of {a} and {b} overlap");
    }
    let zero = placed[0].0[0];
    let origin = base.map(|base| Origin::new(base.date_at(zero), base.calendar()));
    let mut times = Times {
        origin: origin.transpose()?,
        seconds: Vec::new(),
        reach: [0.0; 2],
    };
    let mut all = Vec::new();
    for (_, shift, stamps, part) in placed {
        for Stamp { time, bounds } in stamps {
            all.push(Stamp {
                time: time + shift,
                bounds: bounds.map(|it| it.map(|edge| edge + shift)),
            });
            times.seconds.push(time + shift - zero);
            for edge in bounds.into_iter().flatten().chain([time]) {
                let edge = edge + shift - zero;
                times.reach = [times.reach[0].min(edge), times.reach[1].max(edge)];
            }
        }
        parts.push(part);
    }
    doubts.extend(holes(&all, base));
    Ok(times)
}
