//! From a caller's time stamps to the times at which a variable is due.
//!
//! The Broker's programs sum their clocks in Julian days or in single precision, so a stamp stands for a
//! due time if it is near enough that no other step of the caller can be meant.

use couplet::Result;

use crate::refuse;

/// A stamp is due within this share of the frequency, and within [`OF_STEP`] of the caller's step.
const OF_FREQUENCY: f64 = 0.01;
const OF_STEP: f64 = 0.25;
/// Stamps closer than this share of the frequency are two roundings of one time.
const SAME: f64 = 1e-7;

/// The stamps that one task has given for one variable, to send or to get it.
pub struct StampReader {
    start: f64,
    frequency: f64,
    latest: Latest,
    /// The two latest steps. The shorter counts, since the other may have left calls out.
    steps: [f64; 2],
    /// How far off the latest due stamp was.
    drift: f64,
    has_missed: bool,
}

#[derive(Clone, Copy)]
struct Latest {
    stamp: f64,
    time: f64,
}

/// What a stamp means.
#[derive(Debug, PartialEq)]
pub struct StampedTime {
    /// Since the start. It is exactly a due time, if the stamp stands for one.
    pub time: f64,
    /// The stamp of the first due time that the caller's steps seem to go past without landing on it.
    pub missed: Option<f64>,
}

impl StampReader {
    pub fn new(start: f64, frequency: f64) -> Self {
        Self {
            start,
            frequency,
            latest: Latest {
                stamp: start,
                time: 0.0,
            },
            steps: [f64::INFINITY; 2],
            drift: 0.0,
            has_missed: false,
        }
    }

    /// Takes the stamp of a call. `next` is the time since the start at which the variable is next due.
    pub fn read(&mut self, stamp: f64, next: f64) -> Result<StampedTime> {
        let (start, frequency, latest) = (self.start, self.frequency, self.latest);
        let periods = ((stamp - start - next) / frequency).round();
        if !(-1e12..1e12).contains(&periods) {
            refuse!("the time stamp {stamp:e} is out of range");
        }
        let due = next + periods * frequency;
        let (off, most) = ((stamp - start - due).abs(), OF_FREQUENCY * frequency);
        // A clock in single precision starts a little off, which is no step.
        let is_start = latest.stamp == start && stamp == f64::from(start as f32) && off <= most;
        let advance = stamp - latest.stamp;
        let steps = match advance / frequency {
            _ if is_start => self.steps,
            SAME.. => [advance, self.steps[0]],
            back if back >= -10.0 * SAME => self.steps,
            _ => refuse!(
                "the time stamp cannot go back from {} to {stamp}",
                latest.stamp
            ),
        };
        let step = steps[0].min(steps[1]);
        let is_due = off <= most.min(OF_STEP * step);
        let is_near_miss = !is_due && periods >= 0.0 && off <= step / 2.0;
        if is_near_miss && self.drift > most / 2.0 && off <= 2.0 * most {
            refuse!(
                "the time stamp {stamp} has drifted from {} by more than a hundredth of the frequency. \
                 Compute it from the step's number, in double precision",
                start + due
            );
        }
        if is_due {
            self.drift = off;
        }
        let time = latest.time.max(if is_due { due } else { stamp - start });
        (self.latest, self.steps) = (Latest { stamp, time }, steps);
        // A model may take its first step before its first call.
        let is_news = is_near_miss && due > 0.0 && !std::mem::replace(&mut self.has_missed, true);
        let missed = is_news.then_some(start + due);
        Ok(StampedTime { time, missed })
    }
}
