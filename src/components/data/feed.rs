//! Filling one field's slots from its records.

use super::{
    series::{Files, ForcingSeries},
    track::{Pick, RecordWeights, Track},
};
use crate::{
    broker::Producer,
    components::Turn,
    element::{Element, stored_sentinel},
    error::{Result, refuse},
    grid::Tile,
    memory,
    time::{Blend, Mixing},
};

/// A variable on this task's tile.
pub struct TileSeries {
    series: ForcingSeries,
    tile: Tile,
    /// A further value that marks a missing cell.
    missing: Option<f64>,
    /// What the values are multiplied by.
    scale: f64,
    /// The two records that were last computed with, each with its number. The second is the latest.
    held: [(Option<usize>, Vec<f64>); 2],
}

impl TileSeries {
    pub fn new(series: ForcingSeries, tile: Tile, missing: Option<f64>, scale: f64) -> Self {
        Self {
            series,
            tile,
            missing,
            scale,
            held: Default::default(),
        }
    }

    /// A record with NaN for its gaps, which is read only when it is new.
    fn record(&mut self, record: usize, files: &mut Files) -> Result<&[f64]> {
        if self.held[1].0 != Some(record) {
            self.held.swap(0, 1);
        }
        let (number, values) = &mut self.held[1];
        if *number != Some(record) {
            let variable = &self.series.variable;
            let gap = stored_sentinel(self.missing, variable.dtype);
            let len = self.series.members.len() * self.tile.cells(&variable.grid);
            memory::grow(values, len, "a record")?;
            self.series.read(record, &self.tile, values, files)?;
            if self.missing.is_some() || self.scale != 1.0 {
                for value in values.iter_mut() {
                    *value = if *value == gap {
                        f64::NAN
                    } else {
                        *value * self.scale
                    };
                }
            }
            *number = Some(record);
        }
        Ok(values)
    }

    fn ends(&mut self, [before, after]: [usize; 2], files: &mut Files) -> Result<[&[f64]; 2]> {
        self.record(before, files)?;
        self.record(after, files)?;
        Ok([&self.held[0].1, &self.held[1].1])
    }

    /// Writes the fractions that `pick` makes.
    fn write_fractions(&mut self, pick: &Pick, out: &mut [f64], files: &mut Files) -> Result<()> {
        match pick {
            Pick::One(record) => out.copy_from_slice(self.record(*record, files)?),
            Pick::Between(records, weight) => {
                let [before, after] = self.ends(*records, files)?;
                for (out, (&a, &b)) in out.iter_mut().zip(before.iter().zip(after)) {
                    *out = between(a, b, *weight);
                }
            }
            Pick::Mean(weights) | Pick::Sum(weights) => {
                let mut blend = Blend::new(out.len(), None, false)?;
                for (&record, &weight) in weights {
                    blend.add(weight, 0, self.record(record, files)?, None);
                }
                blend.close_mean(out, &mut []);
            }
        }
        Ok(())
    }
}

/// A field's fractions, from 0 to 1.
pub struct Fractions {
    pub source: TileSeries,
    /// `None` if its records are those of the values.
    pub track: Option<Track>,
}

/// What a field is made of.
pub struct Sources {
    pub track: Track,
    pub values: TileSeries,
    pub fractions: Option<Fractions>,
    pub mixing: Mixing,
    /// What marks a missing cell, other than NaN: as it is read, and as it is sent.
    pub gaps: [Option<f64>; 2],
}

/// A [`Feed`] of any element type.
pub trait Supply {
    fn turn(&mut self, files: &mut Files) -> Result<Turn>;
}

pub struct Feed<T> {
    producer: Producer,
    sources: Sources,
    /// What makes the values and the fractions of the send that waits for a slot.
    due: Option<[Pick; 2]>,
    /// The record of a variable that has only one.
    only: Option<Vec<T>>,
    /// Once records have been blended: the blend, and room for its result.
    blend: Option<(Blend, Vec<f64>)>,
}

impl<T: Element> Feed<T> {
    pub fn new(producer: Producer, sources: Sources) -> Self {
        Self {
            producer,
            sources,
            due: None,
            only: None,
            blend: None,
        }
    }
}

impl<T: Element> Supply for Feed<T> {
    fn turn(&mut self, files: &mut Files) -> Result<Turn> {
        let (time, sources) = (self.producer.next_time()?, &mut self.sources);
        self.due = self.due.take().or_else(|| sources.picks(time));
        let Some([pick, of_fractions]) = &self.due else {
            return self.producer.close().map(|()| Turn::Done);
        };
        let Some(mut slot) = self.producer.try_slot::<T>(time)?.done() else {
            return Ok(Turn::Blocked);
        };
        let (values, fractions) = slot.with_fraction();
        let mut parts = sources.fractions.as_mut().map(|it| &mut it.source);
        if let Some(source) = &mut parts {
            source.write_fractions(of_fractions, fractions, files)?;
        }
        // Each record also weighs by the fraction that it holds for, if it has one of its own.
        let mut parts = parts.filter(|_| pick == of_fractions);
        let (source, gap) = (&mut sources.values, sources.gaps[1]);
        let circle = sources.mixing.circle();
        let weights = match (pick, &self.only) {
            (Pick::One(_), Some(only)) => {
                values.copy_from_slice(only);
                None
            }
            (Pick::One(record), None) => {
                source.series.read(*record, &source.tile, values, files)?;
                if let [Some(read), Some(sent)] = sources.gaps
                    && read != sent
                {
                    let gaps = values.iter_mut().filter(|value| value.to_f64() == read);
                    gaps.for_each(|gap| *gap = T::cast_f64(sent));
                }
                self.only = (source.series.records() == 1).then(|| values.to_vec());
                None
            }
            (&Pick::Between(records, weight), _) if circle.is_none() => {
                let parts = parts
                    .as_mut()
                    .map(|it| it.ends(records, files))
                    .transpose()?;
                interpolate(source.ends(records, files)?, weight, parts, gap, values)?;
                None
            }
            (&Pick::Between([a, b], weight), _) => {
                Some(&RecordWeights::from([(a, 1.0 - weight), (b, weight)]))
            }
            (Pick::Mean(weights) | Pick::Sum(weights), _) => Some(weights),
        };
        if let Some(weights) = weights {
            let (blend, result) = match &mut self.blend {
                Some(known) if known.0.has_fractions() == parts.is_some() => known,
                other => other.insert((
                    Blend::new(values.len(), circle, parts.is_some())?,
                    memory::filled(0.0, values.len(), "a mean of records")?,
                )),
            };
            for (&record, &weight) in weights {
                let parts = parts
                    .as_mut()
                    .map(|it| it.record(record, files))
                    .transpose()?;
                blend.add(weight, 0, source.record(record, files)?, parts);
            }
            let fractions = if parts.is_some() { fractions } else { &mut [] };
            let is_sum = matches!(pick, Pick::Sum(_));
            match is_sum {
                true => blend.close_sum(result, fractions),
                false => blend.close_mean(result, fractions),
            }
            // As any line, one between directions is missing where either end is.
            if let (&Pick::Between(records, _), None) = (pick, &parts) {
                let [before, after] = source.ends(records, files)?;
                let cells = result.iter_mut().zip(before.iter().zip(after));
                (cells.filter(|(_, (a, b))| a.is_nan() || b.is_nan()))
                    .for_each(|it| *it.0 = f64::NAN);
            }
            for (out, &value) in values.iter_mut().zip(&*result) {
                if is_sum && !T::DTYPE.is_float() && value.fract().abs() > 0.0 {
                    refuse!("a step's sum of {value} is no integer; use dtype = \"f64\"");
                }
                *out = sendable(value, gap)?;
            }
        }
        self.due = None;
        slot.commit().map(|()| Turn::Moved)
    }
}

impl Sources {
    fn picks(&self, time: f64) -> Option<[Pick; 2]> {
        let pick = self.track.pick(time)?;
        match self.fractions.as_ref().and_then(|it| it.track.as_ref()) {
            Some(own) => Some([pick, own.pick(time)?]),
            None => Some([pick.clone(), pick]),
        }
    }
}

/// Equal ends give that very number.
fn between(a: f64, b: f64, weight: f64) -> f64 {
    if a == b { a } else { a + (b - a) * weight }
}

/// With `parts`, each end also weighs by the fraction of the cell that it holds for.
fn interpolate<T: Element>(
    [before, after]: [&[f64]; 2],
    weight: f64,
    parts: Option<[&[f64]; 2]>,
    gap: Option<f64>,
    out: &mut [T],
) -> Result<()> {
    for (cell, (out, (&a, &b))) in out.iter_mut().zip(before.iter().zip(after)).enumerate() {
        let value = match parts.map(|parts| parts.map(|part| part[cell])) {
            None => between(a, b, weight),
            Some([0.0, _]) => b,
            Some([_, 0.0]) => a,
            Some([f, g]) => between(a, b, weight * g / between(f, g, weight)),
        };
        *out = sendable(value, gap)?;
    }
    Ok(())
}

/// An integer is rounded, and is `gap` where the value is missing.
#[inline]
fn sendable<T: Element>(value: f64, gap: Option<f64>) -> Result<T> {
    if T::DTYPE.is_float() {
        return Ok(T::cast_f64(value));
    }
    let whole = gap.filter(|_| value.is_nan()).unwrap_or(value.round());
    if T::cast_f64(whole).to_f64() != whole {
        refuse!(
            "the interpolated value {value} does not fit {}; use dtype = \"f64\"",
            T::DTYPE
        );
    }
    if gap == Some(whole) && !value.is_nan() {
        refuse!("the interpolated value {value} would pass for missing; use dtype = \"f64\"");
    }
    Ok(T::cast_f64(whole))
}
