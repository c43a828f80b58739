//! The handle through which a task gets a field.

use std::{marker::PhantomData, ops::Deref, rc::Rc, time::Instant};

use super::{
    producer::check_len,
    scatter::Scatter,
    task::{Phase, Task},
};
use crate::{
    element::{CellsMut, DType, Element},
    error::{Error, ErrorKind, Result, refuse},
    memory::grow,
    port::{InSlot, Inlet, Lease, Patience, Port, Stall, Status},
    shm::{Forks, Unsent},
    time::Need,
};

/// Gets one field on one tile. Made by [`Component::consume`](super::Component::consume).
///
/// A model may call on every step: only calls at multiples of the field's period do anything. The
/// values are converted to the element type of the array; one that does not fit is an error. After an
/// error the array's contents are unspecified.
pub struct Consumer {
    pub(super) task: Rc<Task>,
    pub(super) port: Rc<Port<Inlet>>,
    pub(super) shape: [usize; 3],
    pub(super) dtype: Option<DType>,
    pub(super) missing: Option<f64>,
    /// For a list with holes or repeats.
    pub(super) scatter: Option<Rc<Scatter>>,
}

impl Consumer {
    /// The field's name.
    pub fn name(&self) -> &str {
        &self.port.label.field
    }

    /// The levels, rows and columns of the arrays that it fills, halo included.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Whether the run has started and somebody produces the field.
    pub fn is_connected(&self) -> bool {
        self.port.connected.get()
    }

    /// The element type that suits the field: the option `dtype`; else that of the samples if they
    /// arrive as they are, and `f64` if they are regridded, scaled or interpolated.
    pub fn dtype(&self) -> Result<DType> {
        self.dtype.map_or_else(|| Ok(self.inlet()?.dtype), Ok)
    }

    /// The option `missing`, from the code or the experiment file.
    pub fn missing(&self) -> Option<f64> {
        self.missing
    }

    /// When the next get is due.
    pub fn next_time(&self) -> Result<f64> {
        Ok(self.inlet()?.timeline.next_time())
    }

    /// For a reduction: from the first sample that the next get covers to the one after its last.
    pub fn next_window(&self) -> Result<Option<[f64; 2]>> {
        let inlet = self.inlet()?;
        let (demand, samples) = (inlet.demand, inlet.demand.window(inlet.timeline.next()));
        let bounds = [*samples.start(), *samples.end() + 1].map(|sample| demand.sends.time(sample));
        Ok(demand.filter.is_reduction().then_some(bounds))
    }

    /// Fills `values` if the field is due at `time`, waiting for its producers if need be.
    #[inline]
    pub fn get<T: Element>(&mut self, time: f64, values: &mut [T]) -> Result<Status> {
        self.copy(time, CellsMut::new(values), None, Patience::Wait)
    }

    /// Like [`Self::get`], but never waits.
    #[inline]
    pub fn try_get<T: Element>(&mut self, time: f64, values: &mut [T]) -> Result<Status> {
        self.copy(time, CellsMut::new(values), None, Patience::Try)
    }

    /// Like [`Self::get`], and writes the part of each cell that has data, from 0 to 1.
    pub fn get_with_coverage<T: Element>(
        &mut self,
        time: f64,
        values: &mut [T],
        coverage: &mut [f64],
    ) -> Result<Status> {
        self.copy(time, CellsMut::new(values), Some(coverage), Patience::Wait)
    }

    /// Like [`Self::get_with_coverage`], but never waits.
    pub fn try_get_with_coverage<T: Element>(
        &mut self,
        time: f64,
        values: &mut [T],
        coverage: &mut [f64],
    ) -> Result<Status> {
        self.copy(time, CellsMut::new(values), Some(coverage), Patience::Try)
    }

    /// Lends the field if it is due at `time`. If it is a stretch of one producer's tile, on the same
    /// grid and of the same type, this is the producer's own slot and nothing is copied.
    #[inline]
    pub fn view<T: Element>(&mut self, time: f64) -> Result<Status<View<'_, T>>> {
        self.lend(time, Patience::Wait)
    }

    /// Like [`Self::view`], but never waits.
    #[inline]
    pub fn try_view<T: Element>(&mut self, time: f64) -> Result<Status<View<'_, T>>> {
        self.lend(time, Patience::Try)
    }

    /// Gives up the gets that were due before `time`. Unlike the option `skip`, it leaves the task's
    /// other fields alone. This is for bindings.
    #[doc(hidden)]
    pub fn pass(&mut self, time: f64) -> Result<()> {
        self.inlet().map(|mut inlet| inlet.pass(time))
    }

    /// Does all that a get at `time` would if it is not due or can have no data. With `Done`, the get
    /// is still to be made.
    pub(crate) fn is_due(&mut self, time: f64, waits: bool) -> Result<Status> {
        let patience = if waits { Patience::Wait } else { Patience::Try };
        let opened = self.open(time, patience).map(|status| status.map(drop));
        opened.map_err(|error| self.task.explain(&self.port.label, time, error))
    }

    /// Stops consuming this field before the task finishes, so that its producers need not wait.
    pub fn close(&mut self) -> Result<()> {
        self.port.stall.set(None);
        match self.is_connected() {
            true => self.inlet().map(|mut inlet| inlet.close()),
            false => self.task.expect(Phase::Running),
        }
    }

    fn inlet(&self) -> Result<Lease<Inlet>> {
        self.task.expect(Phase::Running)?;
        if !self.is_connected() {
            refuse!("nobody produces {:?}", self.name());
        }
        self.task.lease(&self.port)
    }

    fn copy(
        &self,
        time: f64,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
        patience: Patience,
    ) -> Result<Status> {
        let attempt = || {
            check_len("array", values.len(), self.shape)?;
            if let Some(coverage) = &coverage {
                check_len("coverage", coverage.len(), self.shape)?;
            }
            self.open(time, patience)?.and_then(|(mut inlet, need)| {
                let wired = self.task.wired();
                let place = inlet
                    .in_slot(need, values.dtype)
                    .filter(|_| coverage.is_none() && self.scatter.is_none());
                let (mut done, mut began) = (0, None);
                // A `try_` call that would block must leave the array alone.
                if let Some(place) = place
                    .as_ref()
                    .filter(|_| patience == Patience::Wait && wired.index.spin)
                {
                    while let Err(blocker) = inlet.copy_pieces(place, values.bytes, &mut done) {
                        let stall = Stall::new(blocker, &self.port.label, time);
                        self.task.stall(&self.port, stall, patience, &mut began)?;
                    }
                }
                if !self.secure(&mut inlet, need, (time, patience), &mut began)? {
                    return Ok(Status::WouldBlock);
                }
                match &place {
                    Some(place) => {
                        values.bytes[done..].copy_from_slice(&inlet.bytes(place)[done..])
                    }
                    None => self.deliver(&mut inlet, need, values, coverage)?,
                }
                inlet.timeline.advance();
                inlet.release();
                self.task.exchanged(&self.port.label, time);
                Ok(Status::Done(()))
            })
        };
        attempt().map_err(|error| self.task.explain(&self.port.label, time, error))
    }

    #[inline]
    fn lend<T: Element>(&self, time: f64, patience: Patience) -> Result<Status<View<'_, T>>> {
        let attempt = || {
            self.open(time, patience)?.and_then(|(mut inlet, need)| {
                if !self.secure(&mut inlet, need, (time, patience), &mut None)? {
                    return Ok(Status::WouldBlock);
                }
                let len = self.shape.iter().product();
                let place = inlet
                    .in_slot(need, T::DTYPE)
                    .filter(|_| self.scatter.is_none());
                if place.is_none() {
                    // Room for any element type, so that it never moves.
                    grow(&mut inlet.scratch, len, "a view")?;
                    let mut scratch = std::mem::take(&mut inlet.scratch);
                    let values =
                        CellsMut::new::<T>(&mut bytemuck::cast_slice_mut(&mut scratch)[..len]);
                    let delivered = self.deliver(&mut inlet, need, values, None);
                    inlet.scratch = scratch;
                    delivered?;
                }
                inlet.timeline.advance();
                if place.is_none() {
                    inlet.release();
                }
                self.task.exchanged(&self.port.label, time);
                let loan = Loan {
                    inlet,
                    place,
                    len,
                    forks: self.task.forks,
                };
                Ok(Status::Done(View {
                    loan,
                    borrow: PhantomData,
                }))
            })
        };
        attempt().map_err(|error| self.task.explain(&self.port.label, time, error))
    }

    /// What the get needs, if it is due and can have data.
    #[inline(always)]
    fn open(&self, time: f64, patience: Patience) -> Result<Status<(Lease<Inlet>, Need)>> {
        if !self.is_connected() {
            self.task.expect(Phase::Running)?;
            if time.is_finite() && time >= self.task.attention.get() {
                self.task.attend(time, Patience::Try)?;
            }
            return Ok(Status::NoData);
        }
        let (mut inlet, due) = self.task.enter(&self.port, time, patience)?;
        if inlet.timeline.may_skip() {
            inlet.release();
        }
        if !due {
            return Ok(Status::NotDue);
        }
        let need = inlet.demand.need(inlet.timeline.next());
        if need == Need::Nothing {
            inlet.timeline.advance();
            inlet.release();
            return Ok(Status::NoData);
        }
        Ok(Status::Done((inlet, need)))
    }

    /// Whether all that the get needs is there, which only a `try_` call can deny.
    #[inline]
    fn secure(
        &self,
        inlet: &mut Inlet,
        need: Need,
        (time, patience): (f64, Patience),
        began: &mut Option<Instant>,
    ) -> Result<bool> {
        loop {
            let stall = match inlet.secure(need) {
                Ok(None) => return Ok(true),
                Ok(Some(unsent)) => return Err(self.never_sent(unsent)),
                Err(blocker) => Stall::new(blocker, &self.port.label, time),
            };
            if !self.task.stall(&self.port, stall, patience, began)? {
                return Ok(false);
            }
        }
    }

    #[inline]
    fn deliver(
        &self,
        inlet: &mut Inlet,
        need: Need,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
    ) -> Result<()> {
        let (threads, stopwatch) = (&self.task.wired().threads, &self.task.own_seat().regridding);
        match &self.scatter {
            None => inlet.deliver(need, values, coverage, threads, stopwatch),
            Some(scatter) => scatter.deliver(values, coverage, |values, coverage| {
                inlet.deliver(need, values, coverage, threads, stopwatch)
            }),
        }
    }

    #[cold]
    fn never_sent(&self, unsent: Unsent) -> Error {
        if let Some(failure) = self.task.run.failure() {
            return failure.error;
        }
        let producer = self.task.run.task_name(unsent.seat);
        if unsent.was_passed {
            return Error::invalid(format!(
                "that sample was never sent: its producer {producer} went on to a later time"
            ));
        }
        let message =
            format!("the stream has ended: its producer {producer} finished before it sent that");
        Error::new(ErrorKind::Ended, message)
    }
}

/// A field to read in place, in the shape of the consumer's array. Its slot is freed when it is dropped.
pub struct View<'a, T> {
    loan: Loan,
    borrow: PhantomData<&'a [T]>,
}

struct Loan {
    inlet: Lease<Inlet>,
    /// `None` if the field is in the inlet's scratch.
    place: Option<InSlot>,
    len: usize,
    forks: Forks,
}

impl<T: Element> View<'_, T> {
    /// The same view, no longer borrowing its consumer, whose calls fail until the view is gone.
    ///
    /// This is for bindings. The memory stays allocated for as long as the consumer lives.
    #[doc(hidden)]
    pub fn detach(self) -> View<'static, T> {
        View {
            loan: self.loan,
            borrow: PhantomData,
        }
    }
}

impl<T: Element> Deref for View<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        let Loan {
            inlet, place, len, ..
        } = &self.loan;
        match place {
            Some(place) => bytemuck::cast_slice(inlet.bytes(place)),
            None => &bytemuck::cast_slice(&inlet.scratch)[..*len],
        }
    }
}

impl Drop for Loan {
    #[inline]
    fn drop(&mut self) {
        if !self.forks.in_child() {
            self.inlet.release();
        }
    }
}
