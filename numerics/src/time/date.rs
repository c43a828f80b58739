//! Dates, and the ways in which people and files write them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// In microseconds.
pub(super) const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const FORM: &str = "write it as 2005-01-31 or 2005-01-31T06:00:00";

/// A date and time of day, to the microsecond, in no particular calendar.
///
/// It is read from `2005-01-31`, `2005-1-31 6:0:0.0`, `2005-01-31T06:00+01:00`, `20050131`,
/// `31-JAN-2005` and the like. An offset from UTC is applied at once, unless it crosses midnight:
/// that takes a calendar, so [`Origin`](super::Origin) applies it, and until then the date
/// compares as it was written.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Date {
    pub(super) year: i32,
    pub(super) month: u8,
    pub(super) day: u8,
    /// Since midnight.
    pub(super) micros: i64,
    /// Microseconds ahead of UTC.
    pub(super) zone: i64,
}

impl Date {
    /// The year; 0 comes before 1.
    pub fn year(self) -> i32 {
        self.year
    }

    /// The month, from 1.
    pub fn month(self) -> u8 {
        self.month
    }

    /// The day of the month, from 1.
    pub fn day(self) -> u8 {
        self.day
    }

    /// Seconds since midnight.
    pub fn seconds(self) -> f64 {
        self.micros as f64 / SECOND as f64
    }

    /// The same day and time in another year.
    #[must_use]
    pub fn with_year(self, year: i32) -> Self {
        Self { year, ..self }
    }

    /// Months since January of year 0.
    pub(super) fn month_number(self) -> i128 {
        i128::from(self.year) * 12 + i128::from(self.month) - 1
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clock = |time: i64| format!("{:02}:{:02}", time / HOUR, time % HOUR / MINUTE);
        let sign = if self.year < 0 { "-" } else { "" };
        let (year, month, day) = (self.year.unsigned_abs(), self.month, self.day);
        write!(
            f,
            "{sign}{year:04}-{month:02}-{day:02}T{}",
            clock(self.micros)
        )?;
        let seconds = format!(
            ":{:02}.{:06}",
            self.micros % MINUTE / SECOND,
            self.micros % SECOND
        );
        f.write_str(seconds.trim_end_matches('0').trim_end_matches('.'))?;
        match self.zone {
            0 => Ok(()),
            1.. => write!(f, "+{}", clock(self.zone)),
            _ => write!(f, "-{}", clock(-self.zone)),
        }
    }
}

impl fmt::Debug for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Scanner(&text.trim().to_lowercase())
            .date()
            .map_err(|reason| Error::invalid(format!("cannot read the date {text:?}: {reason}")))
    }
}

impl From<Date> for String {
    fn from(date: Date) -> Self {
        date.to_string()
    }
}

impl TryFrom<String> for Date {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// What is left to read of a date in lower case.
struct Scanner<'a>(&'a str);

type Scanned<T> = Result<T, &'static str>;

fn number<T: FromStr>(digits: &str) -> Scanned<T> {
    digits.parse().map_err(|_| FORM)
}

impl<'a> Scanner<'a> {
    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .0
            .split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take(|c| c.is_ascii_digit())
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.0
            .strip_prefix(prefix)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    /// A number or a month's name.
    fn part(&mut self) -> &'a str {
        self.take(|c| "-/., ".contains(c));
        match self.digits() {
            "" => self.take(|c| c.is_ascii_alphabetic()),
            digits => digits,
        }
    }

    fn date(&mut self) -> Scanned<Date> {
        let (year, month, day) = self.day()?;
        if !(1..=12).contains(&month) || !(1..=31).contains(&day) {
            return Err(
                "months run from 1 to 12 and days from 1 to 31, in the order year-month-day",
            );
        }
        self.take(|c| c.is_whitespace() || "t_:,".contains(c));
        let mut micros = 0;
        if self.0.starts_with(|c: char| c.is_ascii_digit()) {
            micros = self.clock()?;
        }
        self.take(char::is_whitespace);
        let _ = self.skip("z") || self.skip("utc") || self.skip("gmt");
        let mut zone = 0;
        if !self.0.is_empty() {
            let sign = if self.skip("-") { -1 } else { 1 };
            self.skip("+");
            zone = sign * self.clock()?;
        }
        if !self.0.is_empty() || zone % MINUTE != 0 {
            return Err(FORM);
        }
        if (0..DAY).contains(&(micros - zone)) {
            (micros, zone) = (micros - zone, 0);
        }
        Ok(Date {
            year,
            month,
            day,
            micros,
            zone,
        })
    }

    fn day(&mut self) -> Scanned<(i32, u8, u8)> {
        let sign = if self.skip("-") { -1 } else { 1 };
        let first = self.part();
        let dashed = self.0.starts_with('-');
        let named = |part: &str| {
            let month = MONTHS
                .iter()
                .position(|name| part.len() >= 3 && name.starts_with(part));
            month.map(|index| index as u8 + 1)
        };
        if first.len() == 8 && !dashed && named(first).is_none() {
            let year: i32 = number(&first[..4])?;
            return Ok((sign * year, number(&first[4..6])?, number(&first[6..])?));
        }
        let second = self.part();
        let third = match self.0 {
            "" if first.len() == 4 && dashed => "1",
            _ => self.part(),
        };
        let (year, month, day) = match (named(first), named(second)) {
            (None, Some(month)) if first.len() > 2 => (first, month, third),
            (Some(_), _) | (_, Some(_)) if third.len() < 3 => {
                return Err("write the year with four digits");
            }
            (Some(month), _) => (third, month, second),
            (_, Some(month)) => (third, month, first),
            _ if first.len() > 2 || dashed && third.len() <= 2 => (first, number(second)?, third),
            _ if third.is_empty() => return Err(FORM),
            _ => {
                return Err(
                    "the order of day and month is ambiguous; put the year first, as in 2005-01-31",
                );
            }
        };
        Ok((sign * number::<i32>(year)?, month, number(day)?))
    }

    /// `6`, `6:30`, `06:30:15.5`, `0630` or `063015`.
    fn clock(&mut self) -> Scanned<i64> {
        let mut parts = match self.digits() {
            run if run.len() == 4 => vec![&run[..2], &run[2..]],
            run if run.len() == 6 => vec![&run[..2], &run[2..4], &run[4..]],
            run => vec![run],
        };
        while parts.len() < 3 && self.skip(":") {
            parts.push(self.digits());
        }
        let mut micros = 0;
        for (part, (unit, limit)) in parts.iter().zip([(HOUR, 24), (MINUTE, 60), (SECOND, 60)]) {
            match number::<i64>(part)? {
                count if count < limit => micros += count * unit,
                _ => return Err("the time of day runs from 00:00:00 to 23:59:59"),
            }
        }
        if parts.len() == 3 && self.skip(".") {
            micros += number::<i64>(&format!("{:0<6.6}", self.digits()))?;
        }
        Ok(micros)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_of_real_files_are_read() {
        for (iso, spellings) in [
            (
                "2005-01-01T00:00:00",
                "2005-01-01|2005-1-1 0:0:0.0| 2005-01-01T00:00:00Z |2005/01/01|20050101|2005-01|\
                 1-JAN-2005|1 January 2005|Jan 1, 2005|2005-01-01 00:00:00 UTC|2005-01-01 0|\
                 2005-01-01 00:00:00 0:00|2005-01-01T01:30+0130|2005-01-01_00:00:00",
            ),
            (
                "1992-10-08T21:15:42.5",
                "1992-10-8 15:15:42.5 -6:00|19921008T211542.50",
            ),
            (
                "0000-01-01T00:00:00",
                "0000-01-01 00:00:00|1-JAN-0000|01-jan-0000:00:00",
            ),
            ("0001-01-01T00:00:00", "1-1-1|1-1-1 00:00:0.0"),
            ("-4712-01-01T12:00:00", "-4712-01-01 12:00"),
            ("2005-01-01T00:00:00+01:00", "2005-01-01 00:00 +1"),
        ] {
            for spelling in spellings.split('|').chain([iso]) {
                assert_eq!(
                    spelling.parse::<Date>().unwrap().to_string(),
                    iso,
                    "{spelling}"
                );
            }
        }
    }

    #[test]
    fn unclear_dates_are_refused_with_the_reason() {
        for (text, reason) in [
            ("01/02/2005", "ambiguous"),
            ("01-02-2005", "ambiguous"),
            ("1.2.05", "ambiguous"),
            ("1-JAN-05", "four digits"),
            ("2005-13-01", "months run"),
            ("2005-01-01 24:00", "time of day"),
            ("2005-01-01 6:00 PM", "write it as"),
            ("2005-01-01 ü", "write it as"),
            ("99999999999-01-01", "write it as"),
            ("", "write it as"),
        ] {
            let message = text.parse::<Date>().unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
        }
    }
}
