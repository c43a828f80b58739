//! The handle through which a task sends a field.

use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
    rc::Rc,
};

use super::task::Task;
use crate::{
    element::{Cells, DType, Element},
    error::{Result, refuse},
    port::{Lease, OngoingCall, Outlet, Patience, Port, Stall, Status, split},
    regrid::PartSample,
    show::notice,
    time::Format,
};

/// Sends one tile of one field. Made by [`Component::produce`](super::Component::produce).
///
/// A model may call on every step: only calls at multiples of the field's period do anything. A send
/// waits only while a consumer is so far behind that the ring is full, and cannot
/// [grow](crate::Produce::elastic).
pub struct Producer {
    pub(super) task: Rc<Task>,
    pub(super) port: Rc<Port<Outlet>>,
    pub(super) format: Format,
    pub(super) shape: [usize; 3],
    pub(super) slot_shape: [usize; 3],
}

impl Producer {
    /// The field's name.
    pub fn name(&self) -> &str {
        &self.port.label.field
    }

    /// The element type of the arrays that it takes.
    pub fn dtype(&self) -> DType {
        self.format.dtype
    }

    /// The levels, rows and columns of the arrays that it takes, halo included.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The levels, rows and columns of a [`Slot`], which has no halo and no holes.
    pub fn slot_shape(&self) -> [usize; 3] {
        self.slot_shape
    }

    /// The value that marks a cell as missing, besides NaN.
    pub fn missing(&self) -> Option<f64> {
        self.format.missing
    }

    /// Whether each send brings a fraction.
    pub fn has_fraction(&self) -> bool {
        self.format.fraction
    }

    /// When the next send is due.
    pub fn next_time(&self) -> Result<f64> {
        Ok(self.task.lease(&self.port)?.timeline.next_time())
    }

    /// Sends the field if it is due at `time`.
    #[inline]
    pub fn send<T: Element>(&mut self, time: f64, values: &[T]) -> Result<Status> {
        self.send_from(Patience::Wait.at(time), Cells::new(values), None)
    }

    /// Like [`Self::send`], but never waits.
    #[inline]
    pub fn try_send<T: Element>(&mut self, time: f64, values: &[T]) -> Result<Status> {
        self.send_from(Patience::Try.at(time), Cells::new(values), None)
    }

    /// Sends a field declared with `fraction`: values that hold for the given part of each cell.
    pub fn send_with_fraction<T: Element>(
        &mut self,
        time: f64,
        values: &[T],
        fraction: &[f64],
    ) -> Result<Status> {
        self.send_from(Patience::Wait.at(time), Cells::new(values), Some(fraction))
    }

    /// Like [`Self::send_with_fraction`], but never waits.
    pub fn try_send_with_fraction<T: Element>(
        &mut self,
        time: f64,
        values: &[T],
        fraction: &[f64],
    ) -> Result<Status> {
        self.send_from(Patience::Try.at(time), Cells::new(values), Some(fraction))
    }

    /// Lends the memory that consumers will read, if the field is due at `time`. Fill all of it, and
    /// [`commit`](Slot::commit) it.
    #[inline]
    pub fn slot<T: Element>(&mut self, time: f64) -> Result<Status<Slot<'_, T>>> {
        self.lend_slot(Patience::Wait.at(time))
    }

    /// Like [`Self::slot`], but never waits.
    #[inline]
    pub fn try_slot<T: Element>(&mut self, time: f64) -> Result<Status<Slot<'_, T>>> {
        self.lend_slot(Patience::Try.at(time))
    }

    /// See [`crate::interop::pass_sends`].
    pub(crate) fn pass(&mut self, time: f64) -> Result<()> {
        self.task
            .lease(&self.port)
            .map(|mut outlet| outlet.pass(time))
    }

    /// See [`crate::interop::is_send_due`].
    pub(crate) fn is_due(&mut self, time: f64, has_fraction: bool, waits: bool) -> Result<bool> {
        let patience = if waits { Patience::Wait } else { Patience::Try };
        let entered = (self.check_fraction(has_fraction))
            .and_then(|()| self.task.enter(&self.port, time, patience));
        let (_, due) = entered.map_err(|error| self.task.explain(&self.port.label, time, error))?;
        Ok(due)
    }

    /// Ends this field's stream before the task finishes. What was sent stays readable.
    pub fn close(&mut self) -> Result<()> {
        self.port.stall.set(None);
        self.task.lease(&self.port).map(|mut outlet| outlet.close())
    }

    /// A send from the caller's arrays: waits for room, and copies or reduces them.
    fn send_from(
        &self,
        call: OngoingCall,
        values: Cells,
        fraction: Option<&[f64]>,
    ) -> Result<Status> {
        let time = call.time;
        let attempt = || {
            self.check_type(values.dtype)?;
            check_len("array", values.len(), self.shape)?;
            self.check_fraction(fraction.is_some())?;
            if let Some(fraction) = fraction {
                check_len("fraction", fraction.len(), self.shape)?;
            }
            self.await_slots(call)?.and_then(|mut outlet| {
                let sample = PartSample { values, fraction };
                outlet.check_fractions(sample)?;
                (outlet.send(sample, &self.task.stores))
                    .map_err(|error| self.task.give_up(error))?;
                self.task.exchanged(&self.port.label, time);
                Ok(Status::Done(()))
            })
        };
        attempt().map_err(|error| self.task.explain(&self.port.label, time, error))
    }

    #[inline]
    fn lend_slot<T: Element>(&self, call: OngoingCall) -> Result<Status<Slot<'_, T>>> {
        let time = call.time;
        let attempt = || {
            self.check_type(T::DTYPE)?;
            self.await_slots(call)?.and_then(|mut outlet| {
                outlet.lent_mut();
                let (task, borrow) = (self.task.clone(), PhantomData);
                Ok(Status::Done(Slot {
                    outlet,
                    task,
                    time,
                    borrow,
                }))
            })
        };
        attempt().map_err(|error| self.task.explain(&self.port.label, time, error))
    }

    #[inline]
    fn check_fraction(&self, is_given: bool) -> Result<()> {
        match (is_given, self.format.fraction) {
            (true, false) => refuse!("it was not declared with `fraction`"),
            (false, true) => refuse!("it was declared with `fraction`, so each send needs one"),
            _ => Ok(()),
        }
    }

    #[inline]
    fn check_type(&self, given: DType) -> Result<()> {
        if given != self.format.dtype {
            refuse!(
                "it was declared with dtype {}, and the array has {given}",
                self.format.dtype
            );
        }
        Ok(())
    }

    /// Moves on to the call's time, and if the send is due waits until it has all the slots that it needs.
    #[inline(always)]
    fn await_slots(&self, mut call: OngoingCall) -> Result<Status<Lease<Outlet>>> {
        let (mut outlet, due) = self.task.enter(&self.port, call.time, call.patience)?;
        if !due {
            return Ok(Status::NotDue);
        }

        while let Err(blocker) = outlet.claim_slots() {
            let stall = Stall::new(blocker, &self.port.label, call.time);
            match outlet.grow(&self.task.run.segment) {
                Ok(true) => continue,
                Ok(false) => {}
                Err(cause) => notice(format_args!(
                    "{} must wait for {} to send {:?}: {cause}",
                    self.task.name,
                    self.task.run.task_name(stall.peer.seat),
                    self.name()
                )),
            }
            if !self.task.wait_out(&self.port, stall, &mut call)? {
                return Ok(Status::WouldBlock);
            }
        }
        Ok(Status::Done(outlet))
    }
}

/// Refuses an array that has not the length of `shape`.
#[inline]
pub(super) fn check_len(what: &str, len: usize, [levels, rows, columns]: [usize; 3]) -> Result<()> {
    let wanted = levels.saturating_mul(rows).saturating_mul(columns);
    if len != wanted {
        refuse!(
            "the {what} has {len} elements, and the tile has {wanted} ({levels} x {rows} x {columns})"
        );
    }
    Ok(())
}

/// The memory of one send, to be written in place. It holds anything at first and has no halo or holes.
///
/// Dropping it without [`commit`](Self::commit) sends nothing, and the send is still due.
///
/// # Panics
///
/// If a forked child writes to it.
#[must_use = "nothing is sent until the slot is committed"]
pub struct Slot<'a, T> {
    outlet: Lease<Outlet>,
    task: Rc<Task>,
    time: f64,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T: Element> Slot<'_, T> {
    /// The values, and the fractions of a field declared with `fraction`; otherwise those are empty.
    #[inline]
    pub fn with_fraction(&mut self) -> (&mut [T], &mut [f64]) {
        assert!(
            !self.task.forks.in_child(),
            "a forked child cannot write to its parent's slot"
        );
        let (format, cells) = (self.outlet.format, self.outlet.cells);
        let (values, fractions) = split(self.outlet.lent_mut(), format, cells);
        (bytemuck::cast_slice_mut(values), fractions)
    }

    /// Sends what was written.
    #[inline]
    pub fn commit(mut self) -> Result<()> {
        commit(&self.task, &mut self.outlet, self.time)
    }

    /// See [`crate::interop::detach_slot`].
    pub(crate) fn detach(self) -> Slot<'static, T> {
        let Self {
            outlet, task, time, ..
        } = self;
        Slot {
            outlet,
            task,
            time,
            borrow: PhantomData,
        }
    }
}

fn commit(task: &Task, outlet: &mut Lease<Outlet>, time: f64) -> Result<()> {
    let mut attempt = || {
        task.expect(super::task::Phase::Running)?;
        outlet.check_lent_fractions()?;
        outlet
            .commit(&task.stores)
            .map_err(|error| task.give_up(error))
    };
    let outcome = attempt();
    let label = &outlet.port.label;
    outcome.map_err(|error| task.explain(label, time, error))?;
    task.exchanged(label, time);
    Ok(())
}

impl<T: Element> Deref for Slot<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.outlet.lent().values.typed()
    }
}

impl<T: Element> DerefMut for Slot<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.with_fraction().0
    }
}
