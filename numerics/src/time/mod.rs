//! Calendars, schedules and time filters.

mod calendar;
mod date;
mod demand;
pub mod fraction;
mod period;
mod schedule;
mod timeline;
mod tolerance;
mod window;

pub use calendar::{Calendar, Origin};
pub use date::Date;
pub use demand::Filter;
pub use demand::{Demand, Need};
pub use period::{Lag, Period, check_lag, check_period, wall_time};
pub use schedule::{Clock, Schedule, Tick};
pub use timeline::Timeline;
pub use tolerance::{CallerClock, rounding};
pub use window::{Format, OpenWindow};
