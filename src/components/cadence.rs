//! The times of a period, which the components must know before the run starts.

use crate::{
    error::{Result, refuse},
    time::{Origin, Period, rounding},
};

/// Times that differ by this share of a period are the same.
pub const SNAP: f64 = 1e-6;
pub const DAY: f64 = 86400.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Cadence {
    Seconds(f64),
    Months(i64, Origin),
}

impl Cadence {
    pub fn new(period: Period, origin: Option<Origin>) -> Result<Self> {
        match (period, origin) {
            (Period::Seconds(step), _) if step > 0.0 && step.is_finite() => Ok(Self::Seconds(step)),
            (Period::Months(months @ 1..), Some(origin)) => Ok(Self::Months(months.into(), origin)),
            (Period::Months(1..), None) => {
                refuse!("a period of {period} needs a start date: give `start` under [run]")
            }
            _ => refuse!("{period} is no period"),
        }
    }

    pub fn time(self, step: i64) -> f64 {
        match self {
            Self::Seconds(seconds) => step as f64 * seconds,
            Self::Months(..) if step == 0 => 0.0,
            Self::Months(months, origin) => origin.month_start(step.saturating_mul(months)) as f64,
        }
    }

    /// The length of a step, or of the shortest.
    pub fn seconds(self) -> f64 {
        match self {
            Self::Seconds(seconds) => seconds,
            Self::Months(months, _) => months as f64 * 28.0 * DAY,
        }
    }

    /// No step is longer than this.
    pub fn longest(self) -> f64 {
        match self {
            Self::Seconds(seconds) => seconds,
            Self::Months(months, _) => months as f64 * 31.0 * DAY,
        }
    }

    pub fn tolerance(self) -> f64 {
        SNAP * self.seconds()
    }

    /// What arithmetic can have done to an exact time. A short step of a model is far more.
    fn rounding(self, time: f64) -> f64 {
        1e-9 * self.seconds() + rounding(time)
    }

    /// The last step at or before `time`.
    pub fn until(self, time: f64) -> i64 {
        let time = time + self.rounding(time);
        match self {
            Self::Seconds(seconds) => (time / seconds).floor() as i64,
            Self::Months(months, origin) => {
                let step = origin.months_until(time.floor() as i64).div_euclid(months);
                if time < 0.0 { step.min(-1) } else { step }
            }
        }
    }

    /// The first step at or after `time`.
    pub fn since(self, time: f64) -> i64 {
        self.until(time - 2.0 * self.rounding(time))
            .saturating_add(1)
    }
}
