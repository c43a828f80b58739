//! Which records a send at a given time is made of.

use super::series::{ForcingSeries, Times};
use crate::{
    cf::series::show_time,
    components::cadence::{Cadence, DAY, SNAP},
    error::{Result, refuse},
    time::Origin,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    One(usize),
    /// Two records, and the weight of the second.
    Between([usize; 2], f64),
}

pub struct Track {
    selection: RecordChoice,
    cadence: Cadence,
    run: Option<Origin>,
    files: String,
}

enum RecordChoice {
    /// One record for all time.
    Constant,
    InOrder {
        records: usize,
        cyclic: bool,
    },
    ByDate {
        times: Times,
        cycle: Option<Cycle>,
        tolerance: f64,
    },
}

#[derive(Clone, Copy)]
struct Cycle {
    /// From the first record to its return.
    seconds: f64,
    /// If it follows the run's calendar.
    years: Option<i32>,
}

impl Track {
    pub fn new(
        series: &ForcingSeries,
        in_order: bool,
        cyclic: bool,
        cadence: Cadence,
        run: Option<Origin>,
    ) -> Result<Self> {
        const REMEDY: &str = "records = \"in_order\" needs no dates";
        let (records, files) = (series.records(), series.shown());
        let selection = match &series.times {
            _ if series.is_constant() || cyclic && records == 1 => RecordChoice::Constant,
            _ if in_order => RecordChoice::InOrder { records, cyclic },
            Err(error) => refuse!("{error}; {REMEDY}"),
            Ok(times) if run.is_some() && times.origin.is_none() => {
                refuse!("the run has a `start`, but the times of {files} have no date; {REMEDY}")
            }
            Ok(times) => RecordChoice::ByDate {
                cycle: cyclic
                    .then(|| Cycle::of(times, run.is_some(), &files))
                    .transpose()?,
                tolerance: SNAP * times.gaps().fold(cadence.seconds(), f64::min),
                times: times.clone(),
            },
        };
        Ok(Self {
            selection,
            cadence,
            run,
            files,
        })
    }

    /// `None` if the files do not cover `time`.
    pub fn pick(&self, time: f64) -> Option<Pick> {
        match &self.selection {
            RecordChoice::Constant => Some(Pick::One(0)),
            RecordChoice::InOrder { records, cyclic } => {
                let send = self.cadence.until(time) as usize;
                (*cyclic || send < *records).then(|| Pick::One(send % records))
            }
            RecordChoice::ByDate {
                times,
                cycle,
                tolerance,
            } => {
                let at = self.position(time, times, *cycle)?;
                let (last, next) = (times.last(), times.seconds.partition_point(|it| *it <= at));
                let (before, after) = match (next.checked_sub(1), times.seconds.get(next), cycle) {
                    (Some(before), Some(&after), _) => (before, (next, after)),
                    (Some(before), None, Some(cycle)) => (before, (0, cycle.seconds)),
                    // The first and the last record hold for the rest of their own intervals.
                    (before, ..) => {
                        let [from, to] = times.reach;
                        let covered = (from - tolerance..=to.max(last) + tolerance).contains(&at);
                        return covered.then_some(Pick::One(before.unwrap_or(0)));
                    }
                };
                let (passed, left) = (at - times.seconds[before], after.1 - at);
                Some(match (passed <= *tolerance, left <= *tolerance) {
                    (true, _) => Pick::One(before),
                    (_, true) => Pick::One(after.0),
                    _ => Pick::Between([before, after.0], passed / (passed + left)),
                })
            }
        }
    }

    /// Whether the last record lies before `time`.
    pub fn has_ended(&self, time: f64) -> bool {
        match &self.selection {
            RecordChoice::ByDate {
                times,
                cycle: None,
                tolerance,
            } => (self.position(time, times, None)).is_none_or(|at| at > times.last() + tolerance),
            _ => self.pick(time).is_none(),
        }
    }

    /// The run's `time` in seconds since the first record.
    fn position(&self, time: f64, times: &Times, cycle: Option<Cycle>) -> Option<f64> {
        let wrapped = |at: f64| cycle.map_or(at, |cycle| at.rem_euclid(cycle.seconds));
        let (Some(run), Some(file)) = (self.run, times.origin) else {
            return Some(wrapped(time));
        };
        // A day that the file's calendar lacks repeats the day before it. The longest such stretch
        // is that of October 1582.
        let years = cycle.and_then(|cycle| cycle.years);
        (0..=10).find_map(|back| {
            let date = run.date_at(time - f64::from(back) * DAY);
            let Some(years) = years else {
                return file.seconds_to(date).ok().map(wrapped);
            };
            let first = file.date().year();
            let year = first + date.year().saturating_sub(first).rem_euclid(years);
            let early = date.with_year(year) < file.date();
            file.seconds_to(date.with_year(if early { year + years } else { year }))
                .ok()
        })
    }

    /// Refuses a run from a start to an end that has a send which the files do not cover, but for
    /// one at the very end.
    pub fn check_covers(&self, (start, end): (f64, Option<f64>)) -> Result<()> {
        let (cadence, files) = (self.cadence, &self.files);
        let first = cadence.since(start);
        let last = end.map_or(first, |end| (cadence.since(end) - 1).max(0));
        let [from, to] = [first, last].map(|send| cadence.time(send));
        let covered = match end {
            Some(_) => last < first || self.pick(from).and(self.pick(to)).is_some(),
            None => self.pick(from).is_some() || start > 0.0 && self.has_ended(from),
        };
        let [from, to] = [from, to].map(|time| show_time(time, self.run));
        let sends = match end {
            Some(_) => format!("from {from} to {to}"),
            None => format!("from {from} on"),
        };
        match &self.selection {
            RecordChoice::Constant
            | RecordChoice::InOrder { cyclic: true, .. }
            | RecordChoice::ByDate { cycle: Some(_), .. }
                if end.is_none() =>
            {
                refuse!("a constant or cyclic field never ends, so the run needs a `duration`")
            }
            RecordChoice::InOrder { records, .. } if !covered => refuse!(
                "the run needs {} records, {sends}, but {files} has {records}. Shorten `duration`, \
                 or repeat them with cyclic = true",
                last + 1
            ),
            RecordChoice::ByDate { times, .. } if !covered => {
                let [first, last] = times.reach.map(|time| show_time(time, times.origin));
                let zero = match self.run {
                    Some(_) => "",
                    None => " The run has no `start`, so the first record is at t = 0.",
                };
                refuse!(
                    "the run needs it {sends}, but {files} covers {first} to {last}.{zero} A \
                     climatology needs cyclic = true"
                )
            }
            _ => Ok(()),
        }
    }
}

impl Cycle {
    /// Whole years if the records fill them and the run has dates; else the records' own spacing.
    fn of(times: &Times, dated: bool, files: &str) -> Result<Self> {
        let (span, widest) = (times.last(), times.gaps().fold(0.0, f64::max));
        let yearly = times.origin.and_then(|origin| {
            let length = |years: i32| {
                origin.month_start(12 * i64::from(years)) as f64 - origin.month_start(0) as f64
            };
            // A last record that falls on the first one's day closes the cycle.
            let closes = |years: i32| length(years) == span && widest < 360.0 * DAY;
            let least = ((span / (366.0 * DAY)) as i32).max(1);
            let years = (least..i32::MAX).find(|&years| length(years) > span || closes(years))?;
            let seconds = length(years);
            (seconds - span <= 1.5 * widest).then_some(Self {
                seconds,
                years: Some(years),
            })
        });
        let even = times.step().map(|step| Self {
            seconds: span + step,
            years: None,
        });
        match if dated {
            yearly.or(even)
        } else {
            even.or(yearly)
        } {
            Some(cycle) => Ok(cycle),
            None => {
                let [first, last] = [0.0, span].map(|time| show_time(time, times.origin));
                refuse!(
                    "the records of {files}, from {first} to {last}, neither fill whole years nor \
                     are evenly spaced, so they cannot be cyclic by date"
                )
            }
        }
    }
}
