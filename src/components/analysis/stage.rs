//! Getting the fields of one time, and sending what comes of them.

use super::TakeTurn;
use crate::{
    analysis::{Analysis, Real},
    broker::{Consumer, Producer},
    components::Turn,
    error::{ErrorKind, Result},
    memory::grow,
    port::Status,
};

/// It takes whichever field is ready and holds no slot while it waits, so it causes no deadlock.
pub struct AnalysisStage<T> {
    analysis: Analysis,
    /// Each with its latest sample.
    inputs: Vec<(Consumer, Vec<T>)>,
    result: Producer,
    /// The coordinates of an element that is found, each with the value that is still to be sent.
    places: Vec<(Producer, Option<f64>)>,
    /// Whether a get for the next result came before its field's first sample.
    early: bool,
    /// No send comes after this time.
    end: f64,
}

impl<T: Real> AnalysisStage<T> {
    pub fn step(
        analysis: Analysis,
        inputs: Vec<Consumer>,
        result: Producer,
        places: Vec<Producer>,
        end: f64,
    ) -> TakeTurn {
        let mut stage = Self {
            analysis,
            inputs: inputs.into_iter().map(|it| (it, Vec::new())).collect(),
            result,
            places: places.into_iter().map(|it| (it, None)).collect(),
            early: false,
            end,
        };
        Box::new(move || stage.turn())
    }

    fn turn(&mut self) -> Result<Turn> {
        let mut ready = true;
        for (place, unsent) in &mut self.places {
            if let Some(value) = *unsent {
                let sent = place.try_send(place.next_time()?, &[value])?.is_done();
                *unsent = unsent.filter(|_| !sent);
                ready &= sent;
            }
        }
        if !ready {
            return Ok(Turn::Blocked);
        }
        let time = self.result.next_time()?;
        if time > self.end {
            return self.close();
        }
        for (input, values) in &mut self.inputs {
            if input.next_time()? > time {
                continue;
            }
            grow(values, input.shape().iter().product(), "a field")?;
            match input.try_get(time, values) {
                Ok(Status::WouldBlock) => ready = false,
                Ok(status) => self.early |= !status.is_done(),
                Err(error) if error.kind() == ErrorKind::Ended => return self.close(),
                Err(error) => return Err(error),
            }
        }
        if ready {
            self.send(time)
        } else {
            Ok(Turn::Blocked)
        }
    }

    /// Every send must be made, so a result from before the data is all missing.
    fn send(&mut self, time: f64) -> Result<Turn> {
        let about = format!("cannot compute {:?} at t = {time} s", self.result.name());
        let Some(mut slot) = self.result.try_slot::<T>(time)?.done() else {
            return Ok(Turn::Blocked);
        };
        let fields = Vec::from_iter(self.inputs.iter().map(|(_, values)| &values[..]));
        let mut place = [f64::NAN; 3];
        if std::mem::take(&mut self.early) {
            slot.fill(T::cast_f64(f64::NAN));
        } else if self.places.is_empty() {
            let applied = self.analysis.apply(&fields, &mut slot);
            applied.map_err(|error| error.context(about))?;
        } else {
            let found = self.analysis.locate(fields[0])?;
            slot[0] = T::cast_f64(found.map_or(f64::NAN, |it| it.value));
            if let Some(found) = found {
                place = [
                    found.centre[0],
                    found.centre[1],
                    found.level.unwrap_or(f64::NAN),
                ];
            }
        }
        for ((_, unsent), value) in self.places.iter_mut().zip(place) {
            *unsent = Some(value);
        }
        slot.commit().map(|()| Turn::Moved)
    }

    fn close(&mut self) -> Result<Turn> {
        self.inputs.iter_mut().try_for_each(|it| it.0.close())?;
        self.places.iter_mut().try_for_each(|it| it.0.close())?;
        self.result.close().map(|()| Turn::Done)
    }
}
