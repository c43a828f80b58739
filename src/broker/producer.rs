//! The handle through which a task sends a field.

use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
    rc::Rc,
    time::{Duration, Instant},
};

use numerics::float_environment::DefaultFloats;

use super::{
    bundles::{BundleSlot, ProducedBundle},
    task::{Entered, Phase, Task},
};
use crate::{
    element::{Cells, DType, Element},
    error::{Error, Result, refuse},
    experiment::Bundle,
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
    /// With one, `port` is that of its first member.
    pub(super) bundle: Option<Rc<ProducedBundle>>,
}

impl Producer {
    /// The field's name.
    pub fn name(&self) -> &str {
        (self.bundle.as_ref()).map_or(&self.port.label.field, |bundle| &bundle.name)
    }

    /// The option `bundle`, from the code or the experiment file.
    pub fn bundle(&self) -> Option<&Bundle> {
        self.bundle.as_ref().map(|produced| &produced.bundle)
    }

    /// The element type of the arrays that it takes.
    pub fn dtype(&self) -> DType {
        self.format.dtype
    }

    /// The levels, rows and columns of the arrays that it takes, halo included. The members of a
    /// bundle follow each other, and the levels of all count.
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
        Ok(self.outlet()?.timeline.next_time())
    }

    /// Sends the field if it is due at `time`.
    #[inline]
    pub fn send<T: Element>(&mut self, time: f64, values: &[T]) -> Result<Status> {
        match self.send_at_once(time, Cells::new(values)) {
            true => Ok(Status::Done(())),
            false => self.send_from(Patience::Wait.at(time), Cells::new(values), None),
        }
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

    /// Lends memory to write the field in, if the field is due at `time`. Fill all of it, and
    /// [`commit`](Slot::commit) it.
    #[inline]
    pub fn slot<T: Element>(&mut self, time: f64) -> Result<Status<Slot<'_, T>>> {
        self.typed_slot(Patience::Wait.at(time))
    }

    /// Like [`Self::slot`], but never waits.
    #[inline]
    pub fn try_slot<T: Element>(&mut self, time: f64) -> Result<Status<Slot<'_, T>>> {
        self.typed_slot(Patience::Try.at(time))
    }

    #[inline(always)]
    fn typed_slot<T: Element>(&mut self, call: OngoingCall) -> Result<Status<Slot<'_, T>>> {
        let (mut loan, borrow) = (None, PhantomData);
        let status = self.lend_slot(call, T::DTYPE, &mut loan)?;
        Ok(status.map(|()| Slot {
            loan: loan.expect("it is lent"),
            borrow,
        }))
    }

    /// See [`crate::interop::lend_slot`].
    #[inline(always)]
    pub(crate) fn lend_slot(
        &mut self,
        call: OngoingCall,
        dtype: DType,
        loan: &mut Option<SlotLoan>,
    ) -> Result<Status> {
        let outlet = match call.patience {
            Patience::Wait => self.claim_at_once(call.time, dtype, None),
            Patience::Try => None,
        };
        let Some(mut outlet) = outlet else {
            return self.wait_and_lend(call, dtype, loan);
        };
        outlet.timeline.come_on_time();
        *loan = Some(self.loan(outlet, SlotKind::Small, call.time));
        Ok(Status::Done(()))
    }

    /// See [`crate::interop::pass_sends`].
    pub(crate) fn pass(&mut self, time: f64) -> Result<()> {
        (self.members().iter()).try_for_each(|it| it.outlet().map(|mut outlet| outlet.pass(time)))
    }

    /// See [`crate::interop::is_send_due`].
    pub(crate) fn is_due(&mut self, time: f64, has_fraction: bool, waits: bool) -> Result<bool> {
        let patience = Patience::waiting_if(waits);
        let entered = self.check_fraction(has_fraction).and_then(|()| {
            let enter =
                |_, member: &Self| Ok(self.task.enter(&member.port, time, patience)?.is_due);
            self.members().iter().try_fold(false, enter)
        });
        entered.map_err(|error| self.explain(time, error))
    }

    /// See [`crate::interop::wait_for_room`].
    pub(crate) fn wait_for_room(&mut self, time: f64, at_most: Duration) -> Result<bool> {
        let mut began = None;
        let mut attempt = || {
            for Self { port, .. } in self.members() {
                let Entered {
                    state: mut outlet,
                    is_due,
                } = self.task.enter(port, time, Patience::Try)?;
                while is_due && let Err(blocker) = outlet.claim_slots() {
                    let waited = began.get_or_insert_with(Instant::now).elapsed();
                    if waited >= at_most {
                        return Ok(false);
                    }
                    let stall = Stall::new(blocker, &port.label, time);
                    match at_most {
                        Duration::MAX => {
                            _ = self
                                .task
                                .wait_out(port, stall, &mut Patience::Wait.at(time))?
                        }
                        _ => self.task.wait_briefly(stall, at_most - waited)?,
                    }
                }
            }
            Ok(true)
        };
        attempt().map_err(|error| self.explain(time, error))
    }

    /// Ends this field's stream before the task finishes. What was sent stays readable.
    pub fn close(&mut self) -> Result<()> {
        self.members().iter().try_for_each(|member| {
            member.port.stall.set(None);
            member.outlet().map(|mut outlet| outlet.close())
        })
    }

    /// The members of a bundle, or the field itself.
    #[inline]
    fn members(&self) -> &[Self] {
        (self.bundle.as_ref()).map_or(std::slice::from_ref(self), |bundle| &bundle.members)
    }

    #[inline]
    pub(super) fn outlet(&self) -> Result<Lease<Outlet>> {
        self.task.lease(&self.port)
    }

    #[cold]
    pub(super) fn explain(&self, time: f64, error: Error) -> Error {
        self.task.explain_call("send", self.name(), time, error)
    }

    /// The outlet of a small field, with its slot claimed. It does nothing, and gives `None`, if anything
    /// is unusual. The short ways need no particular floating-point environment.
    #[inline(always)]
    fn claim_at_once(&self, time: f64, dtype: DType, len: Option<usize>) -> Option<Lease<Outlet>> {
        let is_usual =
            self.bundle.is_none() && dtype == self.format.dtype && self.task.is_usual(time);
        let mut outlet = is_usual.then(|| self.port.lease())??;
        outlet.claim_at_once(time, len).then_some(outlet)
    }

    /// The short way of a send. It tells whether it was taken.
    #[inline(never)]
    fn send_at_once(&self, time: f64, values: Cells) -> bool {
        let len = Some(values.bytes.len());
        let Some(mut outlet) = self.claim_at_once(time, values.dtype, len) else {
            return false;
        };
        outlet.send_at_once(Some(values.bytes));
        self.task.exchanged(&self.port.label, time);
        true
    }

    /// A send from the caller's arrays: waits for room, and copies or reduces them.
    fn send_from(
        &self,
        call: OngoingCall,
        values: Cells,
        fraction: Option<&[f64]>,
    ) -> Result<Status> {
        DefaultFloats::around(|| self.check_and_send(call, PartSample { values, fraction }))
    }

    #[inline(always)]
    fn check_and_send(&self, mut call: OngoingCall, sample: PartSample) -> Result<Status> {
        let _timed = self.task.time_call("send", self.name());
        let time = call.time;
        let explain = |error| self.explain(time, error);
        self.check_arrays(sample).map_err(explain)?;
        if let Some(bundle) = &self.bundle {
            return bundle.send(call, sample);
        }
        let mut attempt = || {
            self.await_slots(&mut call)?.and_then(|mut outlet| {
                outlet.check_fractions(sample)?;
                self.complete(&mut outlet, sample, time).map(Status::Done)
            })
        };
        attempt().map_err(explain)
    }

    /// Makes a send that has its slots and has been checked.
    #[inline(always)]
    pub(super) fn complete(
        &self,
        outlet: &mut Outlet,
        sample: PartSample,
        time: f64,
    ) -> Result<()> {
        let (task, label) = (&self.task, &self.port.label);
        (outlet.send(sample, &task.stores)).map_err(|it| task.give_up_call(label, time, it))?;
        task.exchanged(label, time);
        Ok(())
    }

    /// A send that waits for room, and lends that.
    #[inline(never)]
    fn wait_and_lend(
        &self,
        mut call: OngoingCall,
        dtype: DType,
        loan: &mut Option<SlotLoan>,
    ) -> Result<Status> {
        DefaultFloats::around(|| {
            let _timed = self.task.time_call("send", self.name());
            let time = call.time;
            let explain = |error| self.explain(time, error);
            self.check_type(dtype).map_err(explain)?;
            let Some(bundle) = &self.bundle else {
                let status = self.await_slots(&mut call).map_err(explain)?;
                return Ok(status.map(|mut outlet| {
                    outlet.begin_loan(&self.task.stores);
                    *loan = Some(self.loan(outlet, SlotKind::Plain, time));
                }));
            };
            bundle.await_slots(&mut call)?.and_then(|()| {
                let kind = SlotKind::Bundle(Box::new(BundleSlot::new(bundle).map_err(explain)?));
                *loan = Some(self.loan(self.outlet()?, kind, time));
                Ok(Status::Done(()))
            })
        })
    }

    #[inline(always)]
    fn loan(&self, outlet: Lease<Outlet>, kind: SlotKind, time: f64) -> SlotLoan {
        let task = self.task.clone();
        SlotLoan {
            outlet,
            kind,
            task,
            time,
        }
    }

    #[inline(always)]
    fn check_arrays(&self, PartSample { values, fraction }: PartSample) -> Result<()> {
        self.check_type(values.dtype)?;
        check_len("array", values.len(), self.shape)?;
        self.check_fraction(fraction.is_some())?;
        fraction.map_or(Ok(()), |it| check_len("fraction", it.len(), self.shape))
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
    pub(super) fn await_slots(&self, call: &mut OngoingCall) -> Result<Status<Lease<Outlet>>> {
        let Entered {
            state: mut outlet,
            is_due,
        } = self.task.enter(&self.port, call.time, call.patience)?;
        if !is_due {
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
            if !self.task.wait_out(&self.port, stall, call)? {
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
    loan: SlotLoan,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T: Element> Slot<'_, T> {
    /// The values, and the fractions of a field declared with `fraction`; otherwise those are empty.
    #[inline]
    pub fn with_fraction(&mut self) -> (&mut [T], &mut [f64]) {
        let (values, fractions) = self.loan.memory();
        (bytemuck::cast_slice_mut(values), fractions)
    }

    /// Sends what was written.
    #[inline]
    pub fn commit(self) -> Result<()> {
        self.loan.commit()
    }
}

/// A [`Slot`] without its element type, and without the borrow of its producer, whose calls fail until the
/// loan is gone. The memory stays allocated for as long as the producer lives.
pub struct SlotLoan {
    outlet: Lease<Outlet>,
    kind: SlotKind,
    task: Rc<Task>,
    time: f64,
}

enum SlotKind {
    Plain,
    /// Lent by the short way, and so sent by it.
    Small,
    /// This is lent in place of the outlet's memory, which is then only held against other calls.
    Bundle(Box<BundleSlot>),
}

impl SlotLoan {
    /// The bytes of the values, and the fractions.
    #[inline(always)]
    pub fn memory(&mut self) -> (&mut [u8], &mut [f64]) {
        assert!(
            !self.task.forks.in_child(),
            "a forked child cannot write to its parent's slot"
        );
        let outlet = &mut *self.outlet;
        match &mut self.kind {
            SlotKind::Small => (outlet.lent_at_once(), &mut []),
            SlotKind::Bundle(bundle) => bundle.lent_mut(),
            SlotKind::Plain => {
                let (format, cells) = (outlet.format, outlet.cells);
                split(outlet.lent_mut(), format, cells)
            }
        }
    }

    /// Sends what was written.
    #[inline(always)]
    pub fn commit(mut self) -> Result<()> {
        if !matches!(self.kind, SlotKind::Small) || !self.task.is_in(Phase::Running) {
            return DefaultFloats::around(move || self.check_and_commit());
        }
        self.outlet.send_at_once(None);
        self.task.exchanged(&self.outlet.port.label, self.time);
        Ok(())
    }

    fn check_and_commit(mut self) -> Result<()> {
        let SlotKind::Bundle(bundle) = self.kind else {
            let (task, outlet, time) = (&self.task, &mut self.outlet, self.time);
            let _timed = task.time_call("send", &outlet.port.label.field);
            let outcome = (task.expect(Phase::Running))
                .and_then(|()| outlet.check_lent_fractions())
                .and_then(|()| task.commit(outlet, time));
            return outcome.map_err(|error| task.explain(&outlet.port.label, time, error));
        };
        drop(self.outlet);
        bundle.commit(self.time)
    }
}

impl Task {
    /// Sends the lent memory, which has been checked.
    #[inline(always)]
    pub(super) fn commit(&self, outlet: &mut Lease<Outlet>, time: f64) -> Result<()> {
        (outlet.commit(&self.stores))
            .map_err(|error| self.give_up_call(&outlet.port.label, time, error))?;
        self.exchanged(&outlet.port.label, time);
        Ok(())
    }
}

impl<T: Element> Deref for Slot<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.loan.kind {
            SlotKind::Bundle(bundle) => bundle.lent().values.typed(),
            _ => self.loan.outlet.lent().values.typed(),
        }
    }
}

impl<T: Element> DerefMut for Slot<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.with_fraction().0
    }
}
