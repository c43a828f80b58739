//! The way of a put: `LOCTRANS`, `BLASOLD`, `CHECKIN`, and then the ring or the restart file.

use std::rc::Rc;

use couplet::{Producer, Result, Status::Done};
use couplet_namcouple::Entry;

use super::{
    check::Check,
    clock::{CallSchedule, DueCalls, Info, put_info},
    conserve::Integrator,
    values::{ModelReal, UNCHANGED},
    window::PutWindow,
};
use crate::files::{CellsInFile, History, Log, Restart, RunLock};

/// One field of one entry, in a task that puts it.
pub struct PutEnd {
    pub(super) entry: Rc<Entry>,
    pub(super) clock: CallSchedule,
    pub(super) group: DueCalls,
    /// `None` in a task without cells, which only keeps time.
    pub(super) outflow: Option<Outflow>,
}

pub(super) struct Outflow {
    pub window: PutWindow,
    pub restart: Restart,
    /// One for each weight of a link; none for `OUTPUT`.
    pub producers: Vec<Producer>,
    /// The file of the weights.
    pub weights: Option<String>,
    pub observers: Observers,
    /// What the restart file had for time 0, until it is sent.
    pub first: Option<Vec<Vec<f64>>>,
    /// The length of the task's arrays.
    pub len: usize,
    pub scratch: Vec<f64>,
}

/// What looks at a field on its way out.
pub(super) struct Observers {
    pub at: CellsInFile,
    pub lock: Rc<RunLock>,
    pub log: Rc<Log>,
    pub history: Option<History>,
    pub check: Option<Check>,
    pub integrator: Option<Integrator>,
    /// See [`CallSchedule::delay`].
    pub delay: i64,
}

impl PutEnd {
    /// What a put at `time` would report if it were the last of its group.
    pub fn foresee(&self, time: i64) -> Info {
        let served = self.clock.serves(time);
        if self.is_lost(served) {
            return Info::Nothing;
        }
        put_info(&self.entry, served.map(|it| self.clock.is_beyond(it)))
    }

    fn is_lost(&self, served: Option<i64>) -> bool {
        self.entry.is_exchanged() && served.is_some_and(|it| self.clock.is_lost(it))
    }

    /// Sends the field for time 0, if that comes from the restart file.
    pub fn start(&mut self) -> Result<()> {
        let Some(outflow) = &mut self.outflow else {
            return Ok(());
        };
        let Some(mut arrays) = outflow.first.take() else {
            return Ok(());
        };
        arrays.resize(outflow.producers.len(), vec![0.0; outflow.len]);
        let arrays = Vec::from_iter(arrays.iter().map(Vec::as_slice));
        // It has been reduced already, and the window belongs to the next exchange.
        let empty = PutWindow::new(None, Default::default());
        let window = std::mem::replace(&mut outflow.window, empty);
        let sent = outflow.send(&self.entry, 0, &arrays);
        outflow.window = window;
        sent
    }

    /// `arrays` are the field, and any of `fld2` to `fld5`.
    #[inline]
    pub fn put<T: ModelReal>(
        &mut self,
        time: i64,
        arrays: &[&[T]],
        write_restart: bool,
    ) -> Result<Info> {
        let (entry, served) = (&*self.entry, self.clock.advance(time)?);
        if self.is_lost(served) {
            self.outflow.iter_mut().for_each(|it| it.window.clear());
            return Ok(Info::Nothing);
        }
        let saved = served.map(|served| self.clock.is_beyond(served));
        if let Some(outflow) = &mut self.outflow {
            outflow.observers.delay = self.clock.delay();
            let count = arrays.len();
            if let Some(before) = outflow.window.arrays().filter(|&it| it != count) {
                refuse!("it has {count} arrays, but earlier puts of its period had {before}");
            }
            if write_restart && served.is_some() {
                outflow.save(&format!("TC{time:09}_"), arrays)?;
            }
            match served.zip(saved) {
                None => outflow.window.add(arrays),
                Some((served, saved)) => {
                    outflow.finish(entry, served, saved && entry.is_exchanged(), arrays)?;
                }
            }
            if write_restart && served.is_none() {
                outflow.save_window(entry, &format!("TA{time:09}_"))?;
            }
        }
        Ok(match served {
            Some(served) if self.group.arrive(served) < entry.source.fields.len() => {
                Info::WaitsForGroup
            }
            _ => put_info(entry, saved),
        })
    }

    /// Leaves the open window to the next leg.
    pub fn end(&mut self) -> Result<()> {
        let outflow = self.outflow.as_mut();
        outflow.map_or(Ok(()), |outflow| outflow.save_window(&self.entry, ""))
    }
}

impl Outflow {
    /// Ends the window with a due put, and sends the result or `saves` it for the next leg.
    #[inline]
    fn finish<T: ModelReal>(
        &mut self,
        entry: &Entry,
        served: i64,
        saves: bool,
        arrays: &[&[T]],
    ) -> Result<()> {
        self.match_weights(arrays.len())?;
        if saves {
            self.save("", arrays)?;
        }
        if !saves && entry.is_exchanged() {
            self.send(entry, served, arrays)?;
        } else if self.observers.history.is_some() {
            let affine = entry.source.affine.filter(|_| !saves);
            self.scratch.resize(self.len, 0.0);
            self.window
                .finish(0, arrays[0], affine.unwrap_or(UNCHANGED), &mut self.scratch);
            self.observers.record(entry, served, &self.scratch)?;
        }
        self.window.clear();
        Ok(())
    }

    /// Refuses a number of arrays that does not fit the file of weights.
    fn match_weights(&mut self, arrays: usize) -> Result<()> {
        match (&self.weights, self.producers.len()) {
            (None, _) => Ok(()),
            (_, weights) if weights == arrays => Ok(()),
            // SCRIP stores three conservative weights, of which the first serves alone.
            (_, 3) if arrays == 1 => self.producers.drain(1..).try_for_each(|mut it| it.close()),
            (Some(file), weights) => refuse!(
                "{file} has {weights} weights for each link, so a put needs as many arrays, not \
                 {arrays}"
            ),
        }
    }

    #[inline]
    fn send<T: ModelReal>(&mut self, entry: &Entry, served: i64, arrays: &[&[T]]) -> Result<()> {
        let time = (served - self.observers.delay) as f64;
        let has_holes = self.observers.at.ownership.has_holes;
        for (index, (producer, array)) in self.producers.iter_mut().zip(arrays).enumerate() {
            // As in OASIS, BLASOLD leaves the further arrays alone.
            let affine = entry.source.affine.filter(|_| index == 0);
            let mut observe = |values: &[f64]| match index {
                0 => self.observers.see(entry, served, values),
                _ => Ok(()),
            };
            let unchanged =
                T::doubles(array).filter(|_| affine.is_none() && self.window.is_empty());
            let affine = affine.unwrap_or(UNCHANGED);
            if let Some(values) = unchanged {
                observe(values)?;
                let _ = producer.send(time, values)?;
            } else if has_holes {
                self.scratch.resize(self.len, 0.0);
                self.window.finish(index, array, affine, &mut self.scratch);
                observe(&self.scratch)?;
                let _ = producer.send(time, &self.scratch)?;
            } else if let Done(mut slot) = producer.slot::<f64>(time)? {
                self.window.finish(index, array, affine, &mut slot);
                observe(&slot)?;
                slot.commit()?;
            }
        }
        Ok(())
    }

    fn save<T: ModelReal>(&self, stamp: &str, arrays: &[&[T]]) -> Result<()> {
        let reduced = arrays.iter().enumerate().map(|(index, array)| {
            let mut reduced = vec![0.0; self.len];
            self.window.finish(index, array, UNCHANGED, &mut reduced);
            reduced
        });
        self.restart
            .write_field(&self.observers.lock, stamp, &Vec::from_iter(reduced))
    }

    fn save_window(&mut self, entry: &Entry, stamp: &str) -> Result<()> {
        let (lock, window) = (&self.observers.lock, &mut self.window);
        let save = |_| {
            self.restart
                .write_window(lock, stamp, window.saved(self.len))
        };
        entry.reduction.map_or(Ok(()), save)
    }
}

impl Observers {
    /// A record has the time of the put, not that of the exchange.
    fn record(&mut self, entry: &Entry, served: i64, values: &[f64]) -> Result<()> {
        let (history, time) = (self.history.as_mut(), served - entry.lag);
        history.map_or(Ok(()), |it| it.append(&self.lock, time, &self.at, values))
    }

    #[inline]
    fn see(&mut self, entry: &Entry, served: i64, values: &[f64]) -> Result<()> {
        self.record(entry, served, values)?;
        if let Some(check) = &mut self.check {
            check.log(&self.log, served, self.delay, &self.at, values)?;
        }
        let integrator = self.integrator.as_mut();
        integrator.map_or(Ok(()), |integrator| {
            integrator.post(served - self.delay, values)
        })
    }
}
