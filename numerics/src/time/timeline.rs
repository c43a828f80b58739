//! Turning the times that a caller passes into the sample numbers of a schedule.

use super::{CallerClock, Schedule, rounding};
use crate::{
    error::{Result, refuse},
    float_environment::DefaultFloats,
    show::seconds,
};

/// One caller's position in a schedule.
#[derive(Clone)]
pub struct Timeline {
    schedule: Schedule,
    clock: CallerClock,
    next: i64,
    next_time: f64,
    /// No call may go back from this time.
    now: f64,
    may_skip: bool,
}

/// The part of a [`Timeline`] that calls change.
#[derive(Clone, Copy)]
pub struct TimelinePosition {
    clock: CallerClock,
    next: i64,
    next_time: f64,
    now: f64,
}

impl Timeline {
    /// `start` is an exact time.
    pub fn new(schedule: Schedule, start: f64, may_skip: bool) -> Self {
        let next = schedule.first_from(start);
        Self {
            schedule,
            clock: schedule.caller_clock(start),
            next,
            next_time: schedule.time(next),
            now: start,
            may_skip,
        }
    }

    /// Whether the caller may pass due times.
    #[inline]
    pub fn may_skip(&self) -> bool {
        self.may_skip
    }

    /// The number of the next due call.
    #[inline]
    pub fn next(&self) -> i64 {
        self.next
    }

    /// When the next call is due.
    #[inline]
    pub fn next_time(&self) -> f64 {
        self.next_time
    }

    /// Whether a call at `time` is due. It stays so until [`Self::advance`].
    #[inline]
    pub fn is_due(&mut self, time: f64) -> Result<bool> {
        let clock = self.clock.at(time);
        let mut late = clock.lateness(time, self.next_time);
        if !(time >= self.now - clock.tolerance() && late <= 0.0 && time.is_finite()) {
            self.skip_or_refuse(time)?;
            late = clock.lateness(time, self.next_time);
        }
        (self.clock, self.now) = (clock, time);
        Ok(late == 0.0)
    }

    /// Whether `time` is exactly the due time. This needs no arithmetic.
    #[inline]
    pub fn is_on_time(&self, time: f64) -> bool {
        time.to_bits() == self.next_time.to_bits()
    }

    /// Notes that the caller has come to the due time, where its call stays due.
    #[inline]
    pub fn come_on_time(&mut self) {
        self.now = self.next_time;
    }

    /// Notes that the due call has been made [on time](Self::is_on_time), in any floating-point environment.
    #[inline]
    pub fn advance_on_time(&mut self) {
        DefaultFloats::around(|| {
            (self.clock, self.now) = (self.clock.at(self.next_time), self.next_time);
            self.advance();
        });
    }

    /// For a caller that advances before it knows whether its call can be made.
    #[inline]
    pub fn position(&self) -> TimelinePosition {
        TimelinePosition {
            clock: self.clock,
            next: self.next,
            next_time: self.next_time,
            now: self.now,
        }
    }

    /// Undoes what has happened since that position.
    #[inline]
    pub fn go_back(&mut self, to: TimelinePosition) {
        (self.clock, self.next, self.next_time, self.now) =
            (to.clock, to.next, to.next_time, to.now);
    }

    /// Deals with a time that does not lie between the latest call and the next due one.
    #[cold]
    fn skip_or_refuse(&mut self, time: f64) -> Result<()> {
        if !time.is_finite() {
            refuse!("the time is not finite");
        }
        if time < self.now {
            refuse!("time cannot go back from t = {}", seconds(self.now));
        }
        if !self.may_skip {
            refuse!(
                "the call due at t = {} was never made. The field is due every {}, and the \
                 model's steps must land on each of those times",
                seconds(self.next_time),
                self.schedule.period(),
            );
        }
        if self.schedule.time(self.schedule.first_from(time)) < time - 2.0 * rounding(time) {
            refuse!("the time is too large");
        }
        self.pass(time);
        Ok(())
    }

    /// Gives up the calls that were due before `time`, to which the caller has come.
    pub fn pass(&mut self, time: f64) {
        self.clock = self.clock.at(time);
        if self.clock.lateness(time, self.next_time) > 0.0 {
            let nearest = self.schedule.due_for(self.clock, time);
            self.go_to(nearest.unwrap_or_else(|| self.schedule.first_from(time)));
            self.now = time;
        }
    }

    /// The due time that a caller's `time` stands for, if there is one.
    pub fn exact_time(&self, time: f64) -> Option<f64> {
        let sample = self.schedule.due_for(self.clock.at(time), time)?;
        Some(self.schedule.time(sample))
    }

    /// Notes that the due call has been made.
    #[inline]
    pub fn advance(&mut self) {
        self.go_to(self.next + 1);
    }

    #[inline]
    fn go_to(&mut self, next: i64) {
        self.next = next;
        self.next_time = self.schedule.time(next);
    }

    /// How many more calls are due before an exact `time`; negative if one at or after it has been made.
    pub fn calls_before(&self, time: f64) -> i64 {
        self.schedule.first_from(time) - self.next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every(period: f64, start: f64, may_skip: bool) -> Timeline {
        Timeline::new(
            Schedule::alone(period.into(), None).unwrap(),
            start,
            may_skip,
        )
    }

    fn call(timeline: &mut Timeline, time: f64) -> Result<bool> {
        let due = timeline.is_due(time)?;
        if due {
            timeline.advance();
        }
        Ok(due)
    }

    #[test]
    fn summed_times_make_every_step_due_once() {
        let mut timeline = every(0.01, 0.0, false);
        let mut time = 0.0;
        for _ in 0..=500 {
            assert_eq!(call(&mut timeline, time), Ok(true), "{time}");
            assert_eq!(call(&mut timeline, time), Ok(false), "{time}");
            time += 0.01;
        }
    }

    #[test]
    fn millions_of_summed_steps_stay_due() {
        for step in [0.1, 1.0 / 3.0, 0.01] {
            let (mut timeline, mut time) = (every(step, 0.0, false), 0.0);
            for _ in 0..1_000_000 {
                assert_eq!(call(&mut timeline, time), Ok(true), "{step}: {time}");
                time += step;
            }
        }
    }

    const YEAR: f64 = 365.0 * 86400.0;

    #[test]
    fn steps_shorter_than_a_millionth_of_the_period_are_told_apart() {
        // From afar, and after restarts just before, at and just after the due time.
        for first in [-100, -1, 0, 1] {
            let mut timeline = every(YEAR, YEAR + f64::from(first) * 20.0, false);
            for step in first..5 {
                let due = call(&mut timeline, YEAR + f64::from(step) * 20.0);
                assert_eq!(due, Ok(step == 0), "step {step} from {first}");
            }
            assert_eq!(timeline.next_time(), 2.0 * YEAR);
        }
    }

    #[test]
    fn a_call_stays_due_however_its_time_is_rounded() {
        let mut timeline = every(0.1, 0.3, false);
        for time in [0.3_f32.into(), 0.1 + 0.2, 0.3, timeline.next_time()] {
            assert_eq!(timeline.is_due(time), Ok(true), "{time}");
        }
    }

    #[test]
    fn times_past_two_to_the_31_stay_exact() {
        let start = 2_147_482_800.0;
        let mut timeline = every(3600.0, start, false);
        for step in 0..8 {
            let due = call(&mut timeline, start + f64::from(step) * 1800.0);
            assert_eq!(due, Ok(step % 2 == 0));
        }
    }

    #[test]
    fn a_step_over_a_due_time_names_that_time() {
        let mut timeline = every(3600.0, 0.0, false);
        assert_eq!(call(&mut timeline, 0.0), Ok(true));
        assert_eq!(call(&mut timeline, 2700.0), Ok(false));
        let error = call(&mut timeline, 5400.0).unwrap_err().to_string();
        assert!(
            error.contains("due at t = 3600 s was never made"),
            "{error}"
        );
    }

    #[test]
    fn a_skipping_caller_may_pass_but_not_go_back() {
        let mut timeline = every(10.0, 0.0, true);
        assert_eq!(call(&mut timeline, 25.0), Ok(false));
        assert_eq!(call(&mut timeline, 50.0), Ok(true));
        for (time, reason) in [(40.0, "go back"), (f64::NAN, "finite"), (1e300, "large")] {
            let error = call(&mut timeline, time).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
