//! Calendars, schedules and time filters.

mod calendar;
mod date;
mod demand;
mod period;
mod schedule;
mod timeline;
mod tolerance;
mod window;

pub use calendar::{Calendar, Origin};
pub use date::Date;
pub use demand::Filter;
pub(crate) use demand::{Demand, Need};
pub use period::{Lag, Period};
pub(crate) use schedule::{Clock, Schedule, Tick};
pub(crate) use timeline::Timeline;
pub(crate) use tolerance::{CallerClock, rounding};
pub(crate) use window::{Format, Window};
