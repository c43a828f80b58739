//! Spans of time as users write them.

use std::{fmt, marker::PhantomData, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    error::{Error, Result, refuse},
    show,
};

/// A span of model time: a number of seconds, or text such as `"6h"`, `"1d 12h"` or `"1mo"`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Period {
    /// A fixed span. Any one unit may stand for the second in a run that has no start date.
    Seconds(f64),
    /// Calendar months. Each span ends at 00:00 on the first of a month.
    Months(u32),
}

/// How far a consumer reads behind its own time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Lag {
    /// A fixed span.
    Seconds(f64),
    /// One period of the producer, whatever that is; written `"step"`.
    Step,
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        if let Ok(seconds) = lower.parse() {
            return Ok(Self::Seconds(seconds));
        }
        let (mut rest, mut seconds, mut months) = (lower.as_str(), 0.0, 0.0);
        loop {
            let (count, tail) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
            let end = tail.find(|c: char| !c.is_alphabetic());
            let (unit, tail) = tail.split_at(end.unwrap_or(tail.len()));
            let count = count.trim().parse::<f64>().ok();
            match (count.filter(|count| *count >= 0.0), unit) {
                (Some(n), "ms") => seconds += n / 1000.0,
                (Some(n), "s" | "sec" | "secs" | "second" | "seconds") => seconds += n,
                (Some(n), "min" | "mins" | "minute" | "minutes") => seconds += n * 60.0,
                (Some(n), "h" | "hr" | "hrs" | "hour" | "hours") => seconds += n * 3600.0,
                (Some(n), "d" | "day" | "days") => seconds += n * 86400.0,
                (Some(n), "w" | "week" | "weeks") => seconds += n * 604800.0,
                (Some(n), "mo" | "mon" | "month" | "months") => months += n,
                (Some(n), "y" | "yr" | "yrs" | "year" | "years") => months += n * 12.0,
                (Some(n), "m") => {
                    refuse!("{text:?} could mean minutes or months: write \"{n}min\" or \"{n}mo\"")
                }
                _ => refuse!(
                    "{text:?} is no span of time: write a number of seconds, or one such as \
                     \"90s\", \"15min\", \"6h\", \"1.5d\", \"1mo\" or \"10y\""
                ),
            }
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        if months == 0.0 {
            Ok(Self::Seconds(seconds))
        } else if seconds == 0.0 && f64::from(months as u32) == months {
            Ok(Self::Months(months as u32))
        } else {
            refuse!("{text:?} is not a whole number of months, and months differ in length")
        }
    }
}

impl FromStr for Lag {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("step") {
            return Ok(Self::Step);
        }
        match text.parse()? {
            Period::Seconds(seconds) => Ok(Self::Seconds(seconds)),
            Period::Months(_) => {
                refuse!("a lag cannot be in months; \"step\" is one period of the producer")
            }
        }
    }
}

/// Refuses a span that is not positive and finite, calling it `what`.
pub fn check_period(period: Period, what: &str) -> Result<()> {
    match period {
        Period::Seconds(seconds) if seconds > 0.0 && seconds.is_finite() => Ok(()),
        Period::Months(1..) => Ok(()),
        _ => refuse!("`{what}` must be positive and finite, not {period}"),
    }
}

/// Refuses a lag that is negative or not finite.
pub fn check_lag(lag: Lag) -> Result<()> {
    match lag {
        Lag::Seconds(lag) if !(lag >= 0.0 && lag.is_finite()) => {
            refuse!("`lag` must be finite and not negative, not {lag}")
        }
        _ => Ok(()),
    }
}

/// A span as a time-out.
pub fn wall_time(period: Period) -> Result<Duration> {
    match period {
        // A century is as good as more, and can be added to any instant.
        Period::Seconds(seconds) if seconds >= 0.0 => Ok(Duration::from_secs_f64(seconds.min(3e9))),
        _ => refuse!("a time-out cannot be {period}"),
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Seconds(seconds) => f.write_str(&show::seconds(seconds)),
            Self::Months(months) => write!(f, "{months} mo"),
        }
    }
}

impl fmt::Display for Lag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Seconds(seconds) => f.write_str(&show::seconds(seconds)),
            Self::Step => f.write_str("step"),
        }
    }
}

/// Takes a number of seconds or text.
struct SpanVisitor<T>(PhantomData<T>);

impl<T: From<f64> + FromStr<Err = Error>> de::Visitor<'_> for SpanVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number of seconds, or text such as \"6h\"")
    }

    fn visit_f64<E>(self, seconds: f64) -> Result<T, E> {
        Ok(seconds.into())
    }

    fn visit_i64<E>(self, seconds: i64) -> Result<T, E> {
        Ok((seconds as f64).into())
    }

    fn visit_u64<E>(self, seconds: u64) -> Result<T, E> {
        Ok((seconds as f64).into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

macro_rules! spans {
    ($($span:ident),*) => {$(
        impl From<f64> for $span {
            fn from(seconds: f64) -> Self {
                Self::Seconds(seconds)
            }
        }

        impl From<i32> for $span {
            fn from(seconds: i32) -> Self {
                Self::Seconds(seconds.into())
            }
        }

        impl Serialize for $span {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match *self {
                    Self::Seconds(seconds) if serializer.is_human_readable() => {
                        serializer.serialize_f64(seconds)
                    }
                    Self::Seconds(seconds) => serializer.collect_str(&seconds),
                    _ => serializer.collect_str(self),
                }
            }
        }

        impl<'de> Deserialize<'de> for $span {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match deserializer.is_human_readable() {
                    true => deserializer.deserialize_any(SpanVisitor(PhantomData)),
                    false => deserializer.deserialize_str(SpanVisitor(PhantomData)),
                }
            }
        }
    )*};
}
spans!(Period, Lag);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_read_as_people_write_them() {
        let seconds = [("3600", 3600.0), ("6h", 21600.0), (" 1.5 Days ", 129600.0)];
        for (text, value) in seconds.into_iter().chain([("1d 12h30min", 131400.0)]) {
            assert_eq!(text.parse(), Ok(Period::Seconds(value)), "{text}");
        }
        assert_eq!("1mo".parse(), Ok(Period::Months(1)));
        assert_eq!("2.5 years".parse(), Ok(Period::Months(30)));
        assert_eq!("Step".parse(), Ok(Lag::Step));
    }

    #[test]
    fn unclear_spans_are_refused_with_the_reason() {
        let cases = [
            ("5m", "minutes or months"),
            ("1mo 2d", "whole number of months"),
            ("0.5mo", "whole number of months"),
            ("1,5h", "no span of time"),
            ("1d 12", "no span of time"),
            ("", "no span of time"),
        ];
        for (text, reason) in cases {
            let error = text.parse::<Period>().unwrap_err().to_string();
            assert!(error.contains(reason), "{text}: {error}");
        }
    }
}
