//! Calendars, schedules and time filters.

mod blend;
mod calendar;
mod date;
mod demand;
pub mod fraction;
pub(crate) mod nan;
mod period;
mod reduction;
mod sampled;
mod schedule;
mod timeline;
mod tolerance;
mod window;

pub use blend::Blend;
pub use calendar::{Calendar, Origin};
pub use date::Date;
pub use demand::Filter;
pub use demand::{Demand, Need};
pub use nan::refuse_nan;
pub use period::{Lag, Period, check_lag, check_period, wall_time};
pub use reduction::Reduction;
pub use sampled::{Between, Folding, Mixing, Sampled, Span};
pub use schedule::{Clock, Schedule, Tick};
pub use timeline::{Timeline, TimelinePosition};
pub use tolerance::{CallerClock, rounding};
pub use window::{Format, OpenWindow, WindowState, WriteToSlot};
