//! How far apart two times may be and still count as the same.
//!
//! A time that Couplet computed or stored is exact but for its last digits: see [`rounding`]. A
//! caller's time is usually a sum of steps, which drifts: see [`CallerClock`].

/// The most by which two exact times differ. Checkpoints keep 14 digits of theirs.
#[inline]
pub fn rounding(time: f64) -> f64 {
    time.abs() * 2e-13
}

/// A caller's latest time, and how far from a due time it may be to stand for it.
#[derive(Clone, Copy)]
pub struct CallerClock {
    time: f64,
    tolerance: f64,
    /// The tolerance for a caller with long steps that has not drifted.
    usual: f64,
}

impl CallerClock {
    /// For a caller that starts at `start`, and whose first step is at most `step`.
    #[inline]
    pub fn new(start: f64, step: f64, usual: f64) -> Self {
        Self {
            time: start,
            tolerance: tolerance(start, step, usual),
            usual,
        }
    }

    /// The clock after a call at `time`. Only a time that is later by more than the tolerance is a
    /// step, so two roundings of one time do not look like a tiny one.
    #[inline]
    #[must_use]
    pub fn at(self, time: f64) -> Self {
        match time - self.time {
            step if step > self.tolerance => Self::new(time, step, self.usual),
            _ => self,
        }
    }

    /// How far a time may lie from a due one and still stand for it.
    #[inline]
    pub fn tolerance(self) -> f64 {
        self.tolerance
    }

    /// How far a call at `time` is after `due`; 0 if it stands for that time. Calls at the same time
    /// get the same answer.
    #[inline]
    pub fn lateness(self, time: f64, due: f64) -> f64 {
        let same = (time - self.time).abs() <= self.tolerance;
        let late = if same { self.time } else { time } - due;
        if late.abs() <= self.tolerance {
            0.0
        } else {
            late
        }
    }
}

/// Each of the sums that lead to `time` can lose its last bit. Whatever that comes to, a neighbouring
/// step must not be taken for the due one.
#[inline]
fn tolerance(time: f64, step: f64, usual: f64) -> f64 {
    let drift = (time / step) * time * f64::EPSILON;
    usual.max(drift).min(step / 4.0).max(rounding(time))
}
