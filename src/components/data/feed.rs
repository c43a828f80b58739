//! Filling one field's slots from its records.

use super::{
    series::{Files, ForcingSeries},
    track::{Pick, Track},
};
use crate::{
    broker::Producer,
    components::Turn,
    element::Element,
    error::{Result, refuse},
    grid::Tile,
    memory,
};

/// A variable on this task's tile.
pub struct TileSeries {
    track: Track,
    series: ForcingSeries,
    tile: Tile,
    /// The records last interpolated between, each with its number.
    ends: [(Option<usize>, Vec<f64>); 2],
}

impl TileSeries {
    pub fn new(track: Track, series: ForcingSeries, tile: Tile) -> Self {
        Self {
            track,
            series,
            tile,
            ends: Default::default(),
        }
    }

    /// Two records, which are read only when they are new.
    fn ends(&mut self, records: [usize; 2], files: &mut Files) -> Result<[&[f64]; 2]> {
        if self.ends[0].0 != Some(records[0]) {
            self.ends.swap(0, 1);
        }
        for ((held, values), record) in self.ends.iter_mut().zip(records) {
            if *held != Some(record) {
                if values.is_empty() {
                    let cells = self.tile.cells(&self.series.variable.grid);
                    *values = memory::filled(0.0, cells, "a record")?;
                }
                self.series.read(record, &self.tile, values, files)?;
                *held = Some(record);
            }
        }
        Ok([&self.ends[0].1, &self.ends[1].1])
    }
}

/// A [`Feed`] of any element type.
pub trait Supply {
    fn turn(&mut self, files: &mut Files) -> Result<Turn>;
}

pub struct Feed<T> {
    producer: Producer,
    values: TileSeries,
    /// With the factor that takes it to 0 to 1.
    fraction: Option<(TileSeries, f64)>,
    /// What marks a missing integer: as it is read, and as it is sent.
    gaps: [Option<f64>; 2],
    /// No send comes after this time. Without it, the sends end with the records.
    last: Option<f64>,
    /// The record of a variable that has only one.
    only: Option<Vec<T>>,
}

impl<T: Element> Feed<T> {
    pub fn new(
        producer: Producer,
        values: TileSeries,
        fraction: Option<(TileSeries, f64)>,
        gaps: [Option<f64>; 2],
        last: Option<f64>,
    ) -> Self {
        Self {
            producer,
            values,
            fraction,
            gaps,
            last,
            only: None,
        }
    }

    fn pick(&self, source: &TileSeries, time: f64) -> Option<Pick> {
        let ended = self
            .last
            .map_or_else(|| source.track.has_ended(time), |last| time > last);
        source.track.pick(time).filter(|_| !ended)
    }
}

impl<T: Element> Supply for Feed<T> {
    fn turn(&mut self, files: &mut Files) -> Result<Turn> {
        let time = self.producer.next_time()?;
        let of_fraction = self
            .fraction
            .as_ref()
            .map(|(source, _)| self.pick(source, time));
        let (Some(pick), None | Some(Some(_))) = (self.pick(&self.values, time), of_fraction)
        else {
            return self.producer.close().map(|()| Turn::Done);
        };
        let Some(mut slot) = self.producer.try_slot::<T>(time)?.done() else {
            return Ok(Turn::Blocked);
        };
        let (values, fractions) = slot.with_fraction();

        let mut parts = None;
        if let Some(((source, scale), own)) = self.fraction.as_mut().zip(of_fraction.flatten()) {
            match own {
                Pick::One(record) => source.series.read(record, &source.tile, fractions, files)?,
                Pick::Between(records, weight) => {
                    let [before, after] = source.ends(records, files)?;
                    for (out, (&a, &b)) in fractions.iter_mut().zip(before.iter().zip(after)) {
                        *out = between(a, b, weight);
                    }
                    parts = (own == pick).then_some([before, after]);
                }
            }
            fractions
                .iter_mut()
                .for_each(|fraction| *fraction *= *scale);
        }

        let source = &mut self.values;
        match (pick, &self.only) {
            (_, Some(only)) => values.copy_from_slice(only),
            (Pick::One(record), _) => {
                source.series.read(record, &source.tile, values, files)?;
                if let [Some(read), Some(sent)] = self.gaps
                    && read != sent
                {
                    let gaps = values.iter_mut().filter(|value| value.to_f64() == read);
                    gaps.for_each(|gap| *gap = T::cast_f64(sent));
                }
                self.only = (source.series.records() == 1).then(|| values.to_vec());
            }
            (Pick::Between(records, weight), _) => {
                interpolate(
                    source.ends(records, files)?,
                    weight,
                    parts,
                    self.gaps[1],
                    values,
                )?;
            }
        }
        slot.commit().map(|()| Turn::Moved)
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
        if T::DTYPE.is_float() {
            *out = T::cast_f64(value);
            continue;
        }
        let whole = gap.filter(|_| value.is_nan()).unwrap_or(value.round());
        *out = T::cast_f64(whole);
        if out.to_f64() != whole {
            refuse!(
                "the interpolated value {value} does not fit {}; use dtype = \"f64\"",
                T::DTYPE
            );
        }
    }
    Ok(())
}
