//! The time axis of an array, and where else its dates may be.

use crate::{
    cf::{
        attributes::Attributes,
        dataset::{Array, Dataset},
        details::Descriptive,
        dimensions::{ArrayAxis, bounds},
        time_axis::{Stamp, TimeAxis},
    },
    error::Result,
    time::{Calendar, Date, Origin},
};

pub(super) fn axis(
    dataset: &Dataset,
    line: &ArrayAxis,
    notes: &mut Vec<String>,
) -> Result<TimeAxis> {
    let mut times = line.points(dataset)?;
    if dataset.unfinished {
        // A writer gives a record its time last.
        times.truncate(times.iter().take_while(|time| !time.is_nan()).count());
    }
    let bounds = line.coordinate.map_or(Ok(None), |it| bounds(dataset, it));
    let bounds = bounds.unwrap_or_else(|fault| {
        notes.push(format!("the time bounds were left out, since {fault}"));
        None
    });
    Ok(build(dataset, line.name(), line.coordinate, times, bounds))
}

fn build(
    dataset: &Dataset,
    name: String,
    coordinate: Option<&Array>,
    times: Vec<f64>,
    bounds: Option<Vec<f64>>,
) -> TimeAxis {
    let stamp = |(i, time): (usize, f64)| Stamp {
        time,
        bounds: bounds
            .as_ref()
            .map(|bounds| [bounds[2 * i], bounds[2 * i + 1]]),
    };
    let mut attributes = coordinate
        .map(|it| it.attributes.descriptive())
        .unwrap_or_default();
    let has_date = coordinate.is_some_and(|it| it.word("units").contains(" since "));
    let is_understood = attributes
        .text("calendar")
        .is_some_and(|it| it.parse::<Calendar>().is_ok());
    if let Some(calendar) =
        other_calendar(dataset, &attributes).filter(|_| has_date && !is_understood)
    {
        attributes.set("calendar", calendar.to_string());
    }
    TimeAxis {
        name,
        attributes,
        bounded: bounds.is_some(),
        climatology: coordinate.is_some_and(|it| !dataset.named_by(it, "climatology").is_empty()),
        stamps: times.into_iter().enumerate().map(stamp).collect(),
    }
}

/// The calendar that `month_lengths` spells out, or that the axis or the file states in any
/// attribute with `calendar` in its name, as FMS's `calendar_type` does.
fn other_calendar(dataset: &Dataset, axis: &Attributes) -> Option<Calendar> {
    let stated = |attributes: &Attributes| {
        let names = attributes.iter().map(|(name, _)| name);
        (names.filter(|name| name.to_lowercase().contains("calendar")))
            .find_map(|name| attributes.text(name)?.parse().ok())
    };
    let lengths = axis.numbers("month_lengths");
    if lengths.is_empty() {
        let is_silent = axis.text("calendar").is_none();
        return stated(axis).or_else(|| stated(&dataset.attributes).filter(|_| is_silent));
    }
    let usual = |february| {
        [
            31.0, february, 31.0, 30.0, 31.0, 30.0, 31.0, 31.0, 30.0, 31.0, 30.0, 31.0,
        ]
    };
    let leaps_in_february = matches!(axis.numbers("leap_month")[..], [] | [2.0]);
    match axis.numbers("leap_year")[..] {
        [] if lengths == [30.0; 12] => Some(Calendar::Day360),
        [] if lengths == usual(28.0) => Some(Calendar::NoLeap),
        [] if lengths == usual(29.0) => Some(Calendar::AllLeap),
        [year] if lengths == usual(28.0) && year % 4.0 == 0.0 && leaps_in_february => {
            Some(Calendar::Julian)
        }
        _ => None,
    }
}

/// The dates of an array's records if its `own` time axis lacks them, or has only the start of a
/// forecast: from an auxiliary or a scalar coordinate, or from text.
pub(super) fn other_dates(
    dataset: &Dataset,
    array: &Array,
    line: Option<&ArrayAxis>,
    own: Option<&TimeAxis>,
) -> Option<TimeAxis> {
    const START_OF_FORECAST: &str = "forecast_reference_time";
    let has_dates = own.is_some_and(TimeAxis::has_dates);
    let is_start =
        own.is_some_and(|it| it.attributes.text("standard_name") == Some(START_OF_FORECAST));
    if has_dates && !is_start || dataset.unfinished {
        return None;
    }
    let mut candidates = dataset.named_by(array, "coordinates");
    candidates.retain(|it| !it.is_coordinate());
    let named = candidates.len();
    candidates.extend(dataset.within(array));
    let fits = |(i, it): &(usize, &Array)| {
        let lies_right = match line {
            Some(line) => it.lies_along(line.dimension),
            None => it.size() == 1 && (*i < named || it.name().eq_ignore_ascii_case("time")),
        };
        lies_right
            && it.word("units").contains(" since ")
            && (!has_dates || it.word("standard_name") == "time")
    };
    let rank = |(_, it): &(usize, &Array)| {
        let name = it.word("standard_name");
        (name != "time", name == START_OF_FORECAST)
    };
    match candidates
        .into_iter()
        .enumerate()
        .filter(fits)
        .min_by_key(rank)
    {
        Some((_, it)) => {
            let (times, bounds) = (dataset.values(it).ok()?, bounds(dataset, it).ok().flatten());
            Some(build(dataset, it.name().into(), Some(it), times, bounds))
        }
        None => from_text(dataset, line.filter(|_| !has_dates)?),
    }
}

/// Dates that are spelled out, as WRF's and MPAS's are. Two such arrays are the records' bounds.
fn from_text(dataset: &Dataset, line: &ArrayAxis) -> Option<TimeAxis> {
    let parse = |array: &Array| {
        (array.dtype.is_none() && array.dimensions.first() == Some(line.dimension)).then_some(())?;
        let texts = dataset.texts(array).ok()?;
        let dates = texts
            .iter()
            .map(|text| text.replace('_', " ").parse::<Date>().ok());
        let dates = dates.collect::<Option<Vec<_>>>()?;
        (dates.len() == line.dimension.len).then_some(dates)
    };
    // CAM also keeps the day on which each record was written.
    let arrays = dataset
        .arrays
        .iter()
        .filter(|it| !it.name().contains("written"));
    let lists = Vec::from_iter(arrays.filter_map(parse));
    let ([starts @ ends] | [starts, ends]) = &lists[..] else {
        return None;
    };
    let calendar = other_calendar(dataset, &Attributes::default()).unwrap_or_default();
    let origin = Origin::new(*starts.first()?, calendar).ok()?;
    let mut axis = TimeAxis::new(&line.dimension.name, Some(origin), lists.len() == 2);
    for (&start, &end) in starts.iter().zip(ends) {
        let [start, end] = [origin.seconds_to(start).ok()?, origin.seconds_to(end).ok()?];
        let bounds = axis.bounded.then_some([start.min(end), start.max(end)]);
        axis.stamps.push(Stamp {
            time: start.midpoint(end),
            bounds,
        });
    }
    Some(axis)
}
