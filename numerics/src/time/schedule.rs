//! The run's integer tick, and schedules that map sample numbers to ticks and back.

use serde::{Deserialize, Serialize};

use super::{CallerClock, Origin, Period, check_period, rounding};
use crate::{
    error::{Result, refuse},
    show,
};

/// A time or a span, in the run's ticks.
pub type Tick = i128;

/// A caller's time usually counts as due within this share of the period.
const SNAP: f64 = 1e-6;
/// Bounds every period and lag, so that sample numbers times periods stay far inside a [`Tick`].
const MAX_TICKS: Tick = 1 << 62;
const DAY: Tick = 86400;

/// A tick of which every period and lag in the run is a whole multiple: `unit / parts` seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    unit: f64,
    parts: Tick,
}

impl Clock {
    /// The clock for these spans, of which those that are not positive and finite are ignored.
    pub fn fitting(spans: &[Period]) -> Result<Self> {
        let mut seconds: Vec<f64> = (spans.iter())
            .filter(|&&span| check_period(span, "span").is_ok())
            .map(|span| match *span {
                Period::Seconds(seconds) => seconds,
                // Months start on whole seconds.
                Period::Months(_) => 1.0,
            })
            .collect();
        seconds.sort_by(f64::total_cmp);
        seconds.dedup();
        let unit = seconds.first().copied().unwrap_or(1.0);
        let longest = seconds.last().copied().unwrap_or(1.0);
        let mut parts: Tick = 1;
        for span in &seconds {
            let (_, denominator) = ratio(span / unit);
            parts *= denominator / gcd(parts, denominator);
            if parts as f64 * (longest / unit) >= MAX_TICKS as f64 {
                let spans = show::list(seconds.iter().map(|&span| show::seconds(span)));
                refuse!("the periods and lags {spans} have no common divisor of a usable size");
            }
        }
        Ok(Self { unit, parts })
    }

    /// A span that the clock was fitted to.
    pub fn ticks(self, seconds: f64) -> Tick {
        let (numerator, denominator) = ratio(seconds / self.unit);
        numerator * (self.parts / denominator)
    }

    /// A time or a span in seconds.
    #[inline]
    pub fn seconds(self, tick: Tick) -> f64 {
        // Apart, or the compiler would make this slow conversion for every tick.
        #[cold]
        #[inline(never)]
        fn of_wide(tick: Tick) -> f64 {
            tick as f64
        }
        let ticks = i64::try_from(tick).map_or_else(|_| of_wide(tick), |tick| tick as f64);
        ticks * self.unit / self.parts as i64 as f64
    }

    /// The schedule of a period that the clock was fitted to.
    pub fn schedule(self, period: Period, origin: Option<Origin>) -> Result<Schedule> {
        check_period(period, "every")?;
        let step = match (period, origin) {
            (Period::Seconds(seconds), _) => Spacing::Ticks(self.ticks(seconds)),
            (Period::Months(months), Some(origin)) => Spacing::Months {
                months: months.into(),
                origin,
                second: self.ticks(1.0),
            },
            (Period::Months(_), None) => {
                refuse!("a period of {period} needs a start date: give `start` under [run]")
            }
        };
        Ok(Schedule { clock: self, step })
    }
}

/// The simplest fraction within rounding error of `value`, from its continued fraction.
fn ratio(value: f64) -> (Tick, Tick) {
    let (mut previous, mut current): ((Tick, Tick), _) = ((0, 1), (1, 0));
    let mut rest = value.min(MAX_TICKS as f64);
    loop {
        let whole = rest as Tick;
        let next = (
            whole * current.0 + previous.0,
            whole * current.1 + previous.1,
        );
        let error = (next.0 as f64 / next.1 as f64 - value).abs();
        if error <= value * 4e-15 || rest.fract() < 1e-15 || next.1 > 1 << 40 {
            return next;
        }
        (previous, current, rest) = (current, next, rest.fract().recip());
    }
}

fn gcd(a: Tick, b: Tick) -> Tick {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// When samples fall: number 0 at time 0, and the others, negative ones too, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The clock whose ticks it counts in.
    pub clock: Clock,
    step: Spacing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Spacing {
    Ticks(Tick),
    Months {
        months: i64,
        origin: Origin,
        second: Tick,
    },
}

impl Schedule {
    /// The schedule of one period on a clock of its own.
    pub fn alone(period: Period, origin: Option<Origin>) -> Result<Self> {
        Clock::fitting(&[period])?.schedule(period, origin)
    }

    /// When a sample falls, in ticks.
    #[inline]
    pub fn tick(&self, sample: i64) -> Tick {
        match self.step {
            Spacing::Ticks(step) => Tick::from(sample) * step,
            Spacing::Months { .. } if sample == 0 => 0,
            Spacing::Months {
                months,
                origin,
                second,
            } => Tick::from(origin.month_start(sample.saturating_mul(months))) * second,
        }
    }

    /// When a sample falls, in seconds.
    #[inline]
    pub fn time(&self, sample: i64) -> f64 {
        self.clock.seconds(self.tick(sample))
    }

    /// The last sample at or before `tick`.
    #[inline]
    pub fn floor(&self, tick: Tick) -> i64 {
        match self.step {
            Spacing::Ticks(1) => narrow(tick),
            Spacing::Ticks(step) => match i64::try_from(tick) {
                Ok(tick) => tick.div_euclid(step as i64),
                Err(_) => narrow(tick.div_euclid(step)),
            },
            Spacing::Months {
                months,
                origin,
                second,
            } => {
                let sample = origin.months_until(narrow(tick.div_euclid(second)));
                // Sample 0 is at the start of the run, which may lie inside its month.
                sample
                    .div_euclid(months)
                    .min(if tick < 0 { -1 } else { i64::MAX })
            }
        }
    }

    /// The first sample at or after `tick`.
    #[inline]
    pub fn ceil(&self, tick: Tick) -> i64 {
        self.floor(tick - 1) + 1
    }

    /// The first sample that is due at or after an exact time.
    pub fn first_from(&self, time: f64) -> i64 {
        let ticks = (time - rounding(time)) / self.clock.seconds(1);
        self.ceil(ticks.ceil().clamp(0.0, 1e36) as Tick)
    }

    /// The sample that is due at an exact time.
    pub fn due_at(&self, time: f64) -> Option<i64> {
        let sample = self.first_from(time);
        ((self.time(sample) - time).abs() <= rounding(time)).then_some(sample)
    }

    /// The first sample that is due after an exact time.
    pub fn first_after(&self, time: f64) -> i64 {
        self.first_from(time) + i64::from(self.due_at(time).is_some())
    }

    /// The sample that a caller's time stands for.
    pub fn due_for(&self, clock: CallerClock, time: f64) -> Option<i64> {
        let next = self.first_from(time);
        let is_meant = |&sample: &i64| clock.lateness(time, self.time(sample)) == 0.0;
        [next, (next - 1).max(0)].into_iter().find(is_meant)
    }

    /// The clock of a caller that starts at an exact time, and whose steps land on these samples.
    pub fn caller_clock(&self, start: f64) -> CallerClock {
        let longest_step = self.time(self.first_after(start)) - start;
        let usual = self.clock.seconds(self.shortest()) * SNAP;
        CallerClock::new(start, longest_step, usual)
    }

    /// The period, unless it is in months.
    #[inline(always)]
    pub fn fixed(&self) -> Option<Tick> {
        match self.step {
            Spacing::Ticks(step) => Some(step),
            Spacing::Months { .. } => None,
        }
    }

    /// No two samples after the first are closer than this.
    pub fn shortest(&self) -> Tick {
        // Counts October 1582 of the standard calendar as a whole month; depths have slack for it.
        self.span(28)
    }

    /// No two neighbouring samples are further apart than this.
    pub fn longest(&self) -> Tick {
        self.span(31)
    }

    fn span(&self, days_per_month: Tick) -> Tick {
        match self.step {
            Spacing::Ticks(step) => step,
            Spacing::Months { months, second, .. } => {
                Tick::from(months) * days_per_month * DAY * second
            }
        }
    }

    /// Whether each of these samples falls on one of `other`'s.
    pub fn lies_on(&self, other: &Self) -> bool {
        match (self.step, other.step) {
            (Spacing::Ticks(step), Spacing::Ticks(other)) => step % other == 0,
            (Spacing::Months { second, .. }, Spacing::Ticks(other)) => {
                DAY * second % other == 0 && self.tick(1) % other == 0
            }
            (Spacing::Months { months, .. }, Spacing::Months { months: other, .. }) => {
                months % other == 0
            }
            (Spacing::Ticks(_), Spacing::Months { .. }) => false,
        }
    }

    /// The period as a user would give it.
    pub fn period(&self) -> Period {
        match self.step {
            Spacing::Ticks(step) => Period::Seconds(self.clock.seconds(step)),
            Spacing::Months { months, .. } => Period::Months(months as u32),
        }
    }
}

/// Keeps sample numbers clear of the ends of their type.
#[inline]
fn narrow(value: Tick) -> i64 {
    value.clamp(-(1 << 60), 1 << 60) as i64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Calendar;

    fn ticks(seconds: &[f64]) -> Vec<Tick> {
        let spans: Vec<Period> = seconds.iter().map(|&span| span.into()).collect();
        let clock = Clock::fitting(&spans).unwrap();
        seconds.iter().map(|&span| clock.ticks(span)).collect()
    }

    #[test]
    fn periods_in_any_unit_share_the_coarsest_tick() {
        assert_eq!(ticks(&[2700.0, 3600.0]), [3, 4]);
        assert_eq!(ticks(&[0.1, 0.3, 0.25]), [2, 6, 5]);
        assert_eq!(ticks(&[1.0 / 3.0, 86400.0]), [1, 259200]);
        let pi = std::f64::consts::PI;
        assert_eq!(ticks(&[pi, 1.5 * pi]), [2, 3]);
    }

    #[test]
    fn periods_too_far_apart_for_one_tick_are_refused() {
        let error = Clock::fitting(&[1e-300.into(), 1e300.into()]).unwrap_err();
        assert!(error.to_string().contains("no common divisor"), "{error}");
    }

    #[test]
    fn months_end_on_the_first_even_when_the_run_starts_inside_one() {
        let origin = Origin::new("2004-01-15".parse().unwrap(), Calendar::default()).unwrap();
        let months = Schedule::alone(Period::Months(1), Some(origin)).unwrap();
        let days = [0, 1, 2, 3].map(|sample| months.time(sample) / 86400.0);
        assert_eq!(days, [0.0, 17.0, 46.0, 77.0]);
        let floors = [-1, 0, 17 * DAY - 1, 17 * DAY].map(|tick| months.floor(tick));
        assert_eq!(floors, [-1, 0, 0, 1]);
    }
}
