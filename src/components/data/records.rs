//! When the records of one file hold, and what is doubtful about that.

use crate::{
    cf::{Stamp, Variable, meaning::cell_methods, series::show_time},
    error::{Result, refuse},
    time::Origin,
};

/// The date from which a file counts, and its stamps in seconds. `period` is that of the sends in
/// seconds, if it is given.
pub fn decode(
    variable: &Variable,
    period: Option<f64>,
    notes: &mut Vec<String>,
) -> Result<(Option<Origin>, Vec<Stamp>)> {
    let Some(dates) = variable.dates() else {
        refuse!("{:?} has no time axis", variable.name);
    };
    let (axis, (origin, mut stamps)) = match (dates.seconds(), &variable.time) {
        (Err(fault), Some(own)) => (own, own.seconds().map_err(|_| fault)?),
        (decoded, _) => (dates, decoded?),
    };
    if let Some(at) = stamps
        .windows(2)
        .position(|pair| pair[1].time <= pair[0].time)
    {
        let [earlier, later] = [at, at + 1].map(|record| show_time(stamps[record].time, origin));
        refuse!("its times must rise, but {later} follows {earlier}");
    }
    if axis.climatology {
        stamps.iter_mut().for_each(|stamp| stamp.bounds = None);
    }
    let is_time = |name: &str| name.contains("time") || name.eq_ignore_ascii_case(&axis.name);
    centre(
        &mut stamps,
        &cell_methods(&variable.attributes, is_time),
        period,
        notes,
    );
    Ok((origin, stamps))
}

/// Moves means that are stamped at the end of their intervals to the middle, where they hold.
///
/// One that is stamped at the start is what a model needs for the step that begins there, so it is
/// moved only if the sends come more often than the records.
fn centre(stamps: &mut [Stamp], methods: &[String], period: Option<f64>, notes: &mut Vec<String>) {
    let intervals = stamps
        .iter()
        .map(|it| it.bounds.map(|[a, b]| [a.min(b), a.max(b)]));
    let Some(intervals) = intervals.collect::<Option<Vec<_>>>() else {
        return;
    };
    let lengths = intervals.iter().map(|[start, end]| end - start);
    let shortest = lengths.filter(|&it| it > 0.0).fold(f64::INFINITY, f64::min);
    let near = 1e-3 * shortest;
    let all_at = |edge: usize| {
        (stamps.iter().zip(&intervals)).all(|(it, own)| (it.time - own[edge]).abs() <= near)
    };
    // Running totals all begin at the same time, and do hold at their ends.
    let overlap = intervals
        .windows(2)
        .any(|pair| pair[1][0] < pair[0][1] - near);
    let is_interpolated = period.is_some_and(|period| period < 0.9 * shortest);
    if shortest.is_infinite() || overlap || !(all_at(1) || all_at(0) && is_interpolated) {
        return;
    }
    if methods.is_empty() {
        notes.push(
            "its records are stamped at an end of their time bounds, and were taken to hold there. \
             If they are means, give the variable cell_methods = \"time: mean\""
                .into(),
        );
    } else if methods.iter().any(|method| method != "point") {
        for (stamp, [start, end]) in stamps.iter_mut().zip(intervals) {
            stamp.time = start.midpoint(end);
        }
    }
}
