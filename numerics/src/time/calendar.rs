//! The CF calendars, and the origin that ties seconds to dates.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::date::{DAY, Date, SECOND};
use crate::error::{Error, Result, refuse};

/// One of the calendars of the CF conventions. All of them have a year 0, as in ISO 8601.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum Calendar {
    /// `standard`: Julian up to 4 October 1582, Gregorian from the next day, 15 October.
    #[default]
    Standard,
    /// `proleptic_gregorian`: Gregorian at all times.
    ProlepticGregorian,
    /// `julian`: every fourth year is a leap year.
    Julian,
    /// `noleap`: every year has 365 days.
    NoLeap,
    /// `all_leap`: every year has 366 days.
    AllLeap,
    /// `360_day`: every month has 30 days.
    Day360,
}

/// Each calendar's own name comes before its aliases.
const NAMES: [(&str, Calendar); 22] = [
    ("standard", Calendar::Standard),
    ("proleptic_gregorian", Calendar::ProlepticGregorian),
    ("julian", Calendar::Julian),
    ("noleap", Calendar::NoLeap),
    ("all_leap", Calendar::AllLeap),
    ("360_day", Calendar::Day360),
    ("gregorian", Calendar::Standard),
    ("365_day", Calendar::NoLeap),
    ("366_day", Calendar::AllLeap),
    ("360", Calendar::Day360),
    ("365", Calendar::NoLeap),
    ("366", Calendar::AllLeap),
    ("thirty_day_months", Calendar::Day360),
    ("30_day_months", Calendar::Day360),
    ("uniform_30_day", Calendar::Day360),
    ("gregorian_noleap", Calendar::NoLeap),
    ("gregorian_proleptic", Calendar::ProlepticGregorian),
    ("proleptic", Calendar::ProlepticGregorian),
    ("iso_8601", Calendar::ProlepticGregorian),
    ("mixed", Calendar::Standard),
    // Leap seconds are not counted, so times in these two may be off by up to 37 s.
    ("tai", Calendar::ProlepticGregorian),
    ("utc", Calendar::Standard),
];

/// The first Gregorian day of the standard calendar, as (month number, day).
const REFORM: (i128, u8) = (1582 * 12 + 9, 15);

impl Calendar {
    /// A running count of days. `month` counts from January of year 0.
    fn day_number(self, month: i128, day: u8) -> i128 {
        // In years that start in March the leap day comes last, and month lengths follow a line.
        let (year, since_march) = ((month - 2).div_euclid(12), (month - 2).rem_euclid(12));
        let leap_days = match self {
            Self::Day360 => return 30 * month + i128::from(day),
            Self::NoLeap => 0,
            Self::AllLeap => year,
            Self::Julian => year.div_euclid(4),
            Self::Standard if (month, day) < REFORM => year.div_euclid(4) - 2,
            Self::Standard | Self::ProlepticGregorian => {
                year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400)
            }
        };
        365 * year + leap_days + (153 * since_march + 2) / 5 + i128::from(day)
    }

    /// The month number in which a day falls.
    fn month_of(self, day_number: i128) -> i128 {
        // Months have 30 to 31 days on average, so this settles in a few rounds.
        let mut month = 0;
        loop {
            let ahead = day_number - self.day_number(month, 1);
            if ahead >= 0 && day_number < self.day_number(month + 1, 1) {
                return month;
            }
            month += match ahead / 31 {
                0 => ahead.signum(),
                months => months,
            };
        }
    }

    /// The date of a running count of microseconds. Years beyond `i32` saturate.
    fn date(self, instant: i128) -> Date {
        let day_number = instant.div_euclid(DAY.into());
        let month = self.month_of(day_number);
        let mut day = (day_number - self.day_number(month, 1) + 1) as u8;
        if self == Self::Standard && month == REFORM.0 && day > 4 {
            day += 10;
        }
        Date {
            year: month.div_euclid(12).clamp(i32::MIN.into(), i32::MAX.into()) as i32,
            month: month.rem_euclid(12) as u8 + 1,
            day,
            micros: instant.rem_euclid(DAY.into()) as i64,
            zone: 0,
        }
    }

    /// The running count of microseconds of a date.
    fn instant(self, date: Date) -> Result<i128> {
        let midnight = self.day_number(date.month_number(), date.day) * i128::from(DAY);
        let found = self.date(midnight);
        if (found.month, found.day) != (date.month, date.day) {
            refuse!("the {self} calendar has no {date}");
        }
        Ok(midnight + i128::from(date.micros - date.zone))
    }
}

impl fmt::Display for Calendar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = NAMES.iter().find(|(_, calendar)| calendar == self);
        f.write_str(named.ok_or(fmt::Error)?.0)
    }
}

impl FromStr for Calendar {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Without the words that only fill it up, "360.0 days in every year" is `360_day`.
        let essence = |name: &str| {
            let name = name.to_lowercase().replace(".0", "");
            let name = name.replace(|c: char| !c.is_alphanumeric() && c != '.', "");
            let fillers = ["calendar", "inevery", "per", "years", "year", "days", "day"];
            let name = fillers
                .iter()
                .fold(name, |name, filler| name.replace(filler, ""));
            name.trim_end_matches(['s', 'd']).to_owned()
        };
        let word = essence(text);
        match NAMES.iter().find(|(name, _)| essence(name) == word) {
            Some(&(_, calendar)) => Ok(calendar),
            None => Err(crate::words::unknown(
                "calendar",
                text,
                &NAMES.map(|(name, _)| name)[..9],
            )),
        }
    }
}

impl From<Calendar> for String {
    fn from(calendar: Calendar) -> Self {
        calendar.to_string()
    }
}

impl TryFrom<String> for Calendar {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// The date of time 0, in a calendar.
///
/// ```
/// # use numerics as couplet;
/// use couplet::{Calendar, Origin};
///
/// let origin = Origin::new("1964-02-28 12:00".parse()?, Calendar::NoLeap)?;
/// assert_eq!(origin.date_at(86400.0).to_string(), "1964-03-01T12:00:00");
/// # Ok::<(), couplet::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "(Date, Calendar)", try_from = "(Date, Calendar)")]
pub struct Origin {
    instant: i128,
    calendar: Calendar,
}

impl Origin {
    /// Refuses a date that the calendar lacks.
    pub fn new(date: Date, calendar: Calendar) -> Result<Self> {
        let instant = calendar.instant(date)?;
        Ok(Self { instant, calendar })
    }

    /// The date of time 0, in UTC.
    pub fn date(&self) -> Date {
        self.calendar.date(self.instant)
    }

    /// The calendar.
    pub fn calendar(&self) -> Calendar {
        self.calendar
    }

    /// The date so many seconds after the origin, to the nearest microsecond.
    pub fn date_at(&self, seconds: f64) -> Date {
        let whole = i128::from(seconds.trunc() as i64) * i128::from(SECOND);
        let part = (seconds.fract() * SECOND as f64).round() as i128;
        self.calendar.date(self.instant + whole + part)
    }

    /// Seconds from the origin to a date. Refuses a date that the calendar lacks.
    pub fn seconds_to(&self, date: Date) -> Result<f64> {
        let (micros, second) = (self.calendar.instant(date)? - self.instant, SECOND as i128);
        Ok((micros / second) as f64 + (micros % second) as f64 / SECOND as f64)
    }

    /// Whole seconds from the origin to 00:00 on the first of the month that lies `months` after
    /// the origin's month. Rounds up and saturates.
    pub fn month_start(&self, months: i64) -> i64 {
        let month = self.month_at(0) + i128::from(months);
        let seconds = self.calendar.day_number(month, 1) * i128::from(DAY / SECOND)
            - self.instant.div_euclid(SECOND.into());
        seconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// The largest `m` with `month_start(m) <= seconds`.
    pub fn months_until(&self, seconds: i64) -> i64 {
        (self.month_at(seconds) - self.month_at(0)) as i64
    }

    fn month_at(&self, seconds: i64) -> i128 {
        let instant = self.instant + i128::from(seconds) * i128::from(SECOND);
        self.calendar.month_of(instant.div_euclid(DAY.into()))
    }
}

impl From<Origin> for (Date, Calendar) {
    fn from(origin: Origin) -> Self {
        (origin.date(), origin.calendar)
    }
}

impl TryFrom<(Date, Calendar)> for Origin {
    type Error = Error;

    fn try_from((date, calendar): (Date, Calendar)) -> Result<Self> {
        Self::new(date, calendar)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(date: &str, calendar: &str) -> Result<Origin> {
        Origin::new(date.parse()?, calendar.parse()?)
    }

    #[test]
    fn dates_equal_those_of_cftime() {
        // cftime.num2date(d, "days since 1500-02-27 06:00", calendar) for these d.
        let days = [2.0, 30169.5, 30170.75, 184000.25, -500000.0];
        let expected = [
            (
                "standard",
                "1500-02-29T06 1582-10-03T18 1582-10-15T00 2003-12-16T12 0131-03-26T06",
            ),
            (
                "proleptic_gregorian",
                "1500-03-01T06 1582-10-04T18 1582-10-06T00 2003-12-07T12 0131-03-16T06",
            ),
            (
                "julian",
                "1500-02-29T06 1582-10-03T18 1582-10-05T00 2003-12-03T12 0131-03-26T06",
            ),
            (
                "noleap",
                "1500-03-01T06 1582-10-24T18 1582-10-26T00 2004-04-08T12 0130-04-18T06",
            ),
            (
                "all_leap",
                "1500-02-29T06 1582-08-02T18 1582-08-04T00 2002-11-21T12 0134-01-14T06",
            ),
            (
                "360_day",
                "1500-02-29T06 1583-12-16T18 1583-12-18T00 2011-04-07T12 0111-04-07T06",
            ),
        ];
        for (calendar, dates) in expected {
            let origin = origin("1500-02-27 06:00", calendar).unwrap();
            for (days, date) in days.into_iter().zip(dates.split(' ')) {
                let date = date.parse().unwrap();
                assert_eq!(origin.date_at(days * 86400.0), date, "{calendar}");
                assert_eq!(origin.seconds_to(date), Ok(days * 86400.0), "{calendar}");
            }
        }
    }

    #[test]
    fn a_date_that_the_calendar_lacks_is_refused() {
        for (date, calendar) in [
            ("1582-10-05", "standard"),
            ("1582-10-14", "gregorian"),
            ("1900-02-29", "standard"),
            ("2000-02-29", "365_day"),
            ("2000-01-31", "360_day"),
            ("2000-04-31", "julian"),
        ] {
            let message = origin(date, calendar).unwrap_err().to_string();
            assert!(message.contains(date), "{message}");
        }
        assert!(origin("2001-02-30", "360_day").is_ok());
    }

    #[test]
    fn year_zero_holds_a_climatology() {
        let date = origin("0000-01-01", "standard")
            .unwrap()
            .date_at(366.0 * 3600.0);
        assert_eq!(date.to_string(), "0000-01-16T06:00:00");
    }

    #[test]
    fn an_offset_from_utc_crosses_midnight_by_the_calendar() {
        let utc = |calendar| origin("2004-03-01T01:00+02:00", calendar).unwrap().date();
        assert_eq!(utc("standard").to_string(), "2004-02-29T23:00:00");
        assert_eq!(utc("360_day").to_string(), "2004-02-30T23:00:00");
    }

    #[test]
    fn months_start_on_the_first() {
        let origin = origin("2004-01-31 12:00", "standard").unwrap();
        let days = [-1, 0, 1, 2].map(|months| origin.month_start(months) as f64 / 86400.0);
        assert_eq!(days, [-61.5, -30.5, 0.5, 29.5]);
        assert_eq!(origin.month_start(i64::MAX), i64::MAX);
        assert_eq!(origin.month_start(i64::MIN), i64::MIN);
        assert!(origin.months_until(i64::MIN) < 0);
        assert_eq!(origin.date_at(f64::INFINITY).year, i32::MAX);
    }

    #[test]
    fn months_until_inverts_month_start() {
        let mut random = fastrand::Rng::with_seed(1);
        for (calendar, _) in &NAMES[..6] {
            let origin = origin("1582-09-20 03:00:00.25", calendar).unwrap();
            for months in (-3..4).chain((0..300).map(|_| random.i64(-99_999..99_999))) {
                let start = origin.month_start(months);
                assert_eq!(origin.months_until(start), months);
                assert_eq!(origin.months_until(start - 1), months - 1);
                assert_eq!(origin.date_at(start as f64).day, 1);
            }
        }
    }
}
