//! The handle through which a task gets a field.

use std::{marker::PhantomData, ops::Deref, rc::Rc};

use numerics::float_environment::DefaultFloats;

use super::{
    bundles::ConsumedBundle,
    producer::check_len,
    scatter::Scatter,
    task::{Entered, Phase, Task},
};
use crate::{
    element::{CellsMut, DType, Element},
    error::{Error, ErrorKind, Result, refuse},
    experiment::Bundle,
    memory::grow,
    port::{InSlot, Inlet, Lease, OngoingCall, Patience, Port, SmallSample, Stall, Status},
    regrid::Transfer,
    run::stopwatch::RunningStopwatch,
    shm::{Forks, Readiness, Stores, Unsent},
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
    /// That of its port among the task's inlets.
    pub(super) number: usize,
    pub(super) shape: [usize; 3],
    pub(super) dtype: Option<DType>,
    pub(super) missing: Option<f64>,
    /// For a list with holes or repeats.
    pub(super) scatter: Option<Rc<Scatter>>,
    /// With one, `port` is that of its first member.
    pub(super) bundle: Option<Box<ConsumedBundle>>,
}

impl Consumer {
    /// The field's name.
    pub fn name(&self) -> &str {
        (self.bundle.as_ref()).map_or(&self.port.label.field, |bundle| &bundle.name)
    }

    /// The option `bundle`, from the code or the experiment file.
    pub fn bundle(&self) -> Option<&Bundle> {
        self.bundle.as_ref().map(|consumed| &consumed.bundle)
    }

    /// The levels, rows and columns of the arrays that it fills, halo included. The members of a
    /// bundle follow each other, and the levels of all count.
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
        let of_samples = || {
            let first = self.inlet()?.dtype;
            (self.members().iter()).try_fold(first, |common, member| {
                Ok(if member.inlet()?.dtype == common {
                    common
                } else {
                    DType::F64
                })
            })
        };
        self.dtype.map_or_else(of_samples, Ok)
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
        let mut values = CellsMut::new(values);
        match self.get_at_once(time, &mut values) {
            true => Ok(Status::Done(())),
            false => self.get_into(Patience::Wait.at(time), values, None),
        }
    }

    /// Like [`Self::get`], but never waits.
    #[inline]
    pub fn try_get<T: Element>(&mut self, time: f64, values: &mut [T]) -> Result<Status> {
        self.get_into(Patience::Try.at(time), CellsMut::new(values), None)
    }

    /// Like [`Self::get`], and writes the part of each cell that has data, from 0 to 1.
    pub fn get_with_coverage<T: Element>(
        &mut self,
        time: f64,
        values: &mut [T],
        coverage: &mut [f64],
    ) -> Result<Status> {
        self.get_into(
            Patience::Wait.at(time),
            CellsMut::new(values),
            Some(coverage),
        )
    }

    /// Like [`Self::get_with_coverage`], but never waits.
    pub fn try_get_with_coverage<T: Element>(
        &mut self,
        time: f64,
        values: &mut [T],
        coverage: &mut [f64],
    ) -> Result<Status> {
        self.get_into(
            Patience::Try.at(time),
            CellsMut::new(values),
            Some(coverage),
        )
    }

    /// Lends the field if it is due at `time`. If it is a stretch of one producer's tile, on the same
    /// grid and of the same type, this is the producer's own slot and nothing is copied.
    #[inline]
    pub fn view<T: Element>(&mut self, time: f64) -> Result<Status<View<'_, T>>> {
        self.typed_view(Patience::Wait.at(time))
    }

    /// Like [`Self::view`], but never waits.
    #[inline]
    pub fn try_view<T: Element>(&mut self, time: f64) -> Result<Status<View<'_, T>>> {
        self.typed_view(Patience::Try.at(time))
    }

    #[inline(always)]
    fn typed_view<T: Element>(&mut self, call: OngoingCall) -> Result<Status<View<'_, T>>> {
        let (mut loan, borrow) = (None, PhantomData);
        let status = self.lend_view(call, T::DTYPE, &mut loan)?;
        Ok(status.map(|()| View {
            loan: loan.expect("it is lent"),
            borrow,
        }))
    }

    /// See [`crate::interop::lend_view`].
    #[inline(always)]
    pub(crate) fn lend_view(
        &mut self,
        call: OngoingCall,
        dtype: DType,
        loan: &mut Option<ViewLoan>,
    ) -> Result<Status> {
        let found = match call.patience {
            Patience::Wait => self.find_at_once(call.time, dtype, self.view_bytes(dtype)),
            Patience::Try => None,
        };
        let Some((inlet, small)) = found else {
            return self.wait_and_lend(call, dtype, loan);
        };
        *loan = Some(self.loan(inlet, ViewPlace::Small(small)));
        Ok(Status::Done(()))
    }

    /// See [`crate::interop::pass_gets`].
    pub(crate) fn pass(&mut self, time: f64) -> Result<()> {
        (self.members().iter()).try_for_each(|it| it.inlet().map(|mut inlet| inlet.pass(time)))
    }

    /// Does all that a get at `time` would if it is not due or can have no data. With `Done`, the get
    /// is still to be made.
    pub(crate) fn is_due(&mut self, time: f64, waits: bool) -> Result<Status> {
        let patience = Patience::waiting_if(waits);
        let begin = |_, member: &Self| Ok(member.begin(&patience.at(time))?.map(drop));
        let opened = self.members().iter().try_fold(Status::NotDue, begin);
        opened.map_err(|error| self.explain(time, error))
    }

    /// Stops consuming this field before the task finishes, so that its producers need not wait.
    pub fn close(&mut self) -> Result<()> {
        self.members().iter().try_for_each(|member| {
            member.port.stall.set(None);
            match member.is_connected() {
                true => member.inlet().map(|mut inlet| inlet.close()),
                false => self.task.expect(Phase::Running),
            }
        })
    }

    /// The members of a bundle, or the field itself.
    #[inline]
    fn members(&self) -> &[Self] {
        (self.bundle.as_ref()).map_or(std::slice::from_ref(self), |bundle| &bundle.members)
    }

    #[cold]
    pub(super) fn explain(&self, time: f64, error: Error) -> Error {
        self.task.explain_call("get", self.name(), time, error)
    }

    pub(super) fn inlet(&self) -> Result<Lease<Inlet>> {
        self.task.expect(Phase::Running)?;
        if !self.is_connected() {
            refuse!("nobody produces {:?}", self.name());
        }
        self.task.lease(&self.port)
    }

    /// The inlet of a small field whose get is complete, and its sample of `len` bytes. It does nothing,
    /// and gives `None`, if anything is unusual. The short ways need no particular floating-point environment.
    #[inline(always)]
    fn find_at_once(
        &self,
        time: f64,
        dtype: DType,
        len: usize,
    ) -> Option<(Lease<Inlet>, SmallSample)> {
        let is_usual = self.bundle.is_none() && self.scatter.is_none() && self.task.is_usual(time);
        let mut inlet = is_usual.then(|| self.port.lease())??;
        let small = inlet.get_at_once(time, dtype, len, self.looks(Patience::Wait))?;
        self.task.exchanged(&self.port.label, time);
        Some((inlet, small))
    }

    /// The short way of a get. It tells whether it was taken.
    #[inline(never)]
    fn get_at_once(&self, time: f64, values: &mut CellsMut) -> bool {
        let Some((mut inlet, small)) = self.find_at_once(time, values.dtype, values.bytes.len())
        else {
            return false;
        };
        values.bytes.copy_from_slice(inlet.small_bytes(small));
        inlet.release_small(small);
        true
    }

    /// A get into the caller's arrays: waits for the samples, and copies or regrids them.
    fn get_into(
        &self,
        call: OngoingCall,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
    ) -> Result<Status> {
        DefaultFloats::around(|| self.check_and_get(call, values, coverage))
    }

    fn check_and_get(
        &self,
        mut call: OngoingCall,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
    ) -> Result<Status> {
        let _timed = self.task.time_call("get", self.name());
        let time = call.time;
        let explain = |error| self.explain(time, error);
        check_len("array", values.len(), self.shape).map_err(explain)?;
        if let Some(coverage) = &coverage {
            check_len("coverage", coverage.len(), self.shape).map_err(explain)?;
        }
        if let Some(bundle) = &self.bundle {
            return bundle.get(call, values, coverage);
        }
        let attempt = || {
            self.begin(&call)?.and_then(|(mut inlet, need)| {
                let status = self.receive(&mut inlet, need, &mut call, values, coverage)?;
                Ok(status.map(|()| self.complete(&mut inlet, time)))
            })
        };
        attempt().map_err(explain)
    }

    /// Fills the arrays of a get that is due. It stays due until it is [completed](Self::complete).
    #[inline(always)]
    pub(super) fn receive(
        &self,
        inlet: &mut Inlet,
        need: Need,
        call: &mut OngoingCall,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
    ) -> Result<Status> {
        let is_plain = coverage.is_none() && self.scatter.is_none();
        match inlet.in_slot(need, values.dtype).filter(|_| is_plain) {
            Some(place) if inlet.watch(&place, self.looks(call.patience)) => {
                values.bytes.copy_from_slice(inlet.bytes(&place));
                Ok(Status::Done(()))
            }
            Some(place) => {
                (self.await_and_copy(inlet, need, &place, call, values.bytes)).map(Status::done_if)
            }
            None if self.await_samples(inlet, need, call)? => self
                .fill_array(inlet, need, values, coverage)
                .map(Status::Done),
            None => Ok(Status::WouldBlock),
        }
    }

    /// Ends a get whose arrays are filled, and frees its slots.
    #[inline(always)]
    pub(super) fn complete(&self, inlet: &mut Inlet, time: f64) {
        inlet.complete();
        inlet.release();
        self.task.exchanged(&self.port.label, time);
    }

    /// A get that lends the slot itself if it can, and otherwise fills the inlet's scratch.
    #[inline(never)]
    fn wait_and_lend(
        &self,
        mut call: OngoingCall,
        dtype: DType,
        loan: &mut Option<ViewLoan>,
    ) -> Result<Status> {
        DefaultFloats::around(|| {
            let _timed = self.task.time_call("get", self.name());
            let time = call.time;
            let in_slot = match self.bundle {
                Some(_) => Ok(Status::Done(None)),
                None => self.view_in_slot(&mut call, dtype),
            };
            let in_slot = in_slot.map_err(|error| self.explain(time, error))?;
            let status = in_slot.and_then(|in_slot| match in_slot {
                Some(view) => Ok(Status::Done(view)),
                None => self.view_in_scratch(call, dtype),
            })?;
            Ok(status.map(|view| *loan = Some(view)))
        })
    }

    /// With `None`, the get is due but needs a transfer.
    #[inline(always)]
    fn view_in_slot(
        &self,
        call: &mut OngoingCall,
        dtype: DType,
    ) -> Result<Status<Option<ViewLoan>>> {
        self.begin(call)?.and_then(|(mut inlet, need)| {
            let Some(place) = inlet
                .in_slot(need, dtype)
                .filter(|_| self.scatter.is_none())
            else {
                return Ok(Status::Done(None));
            };
            if !inlet.watch(&place, self.looks(call.patience))
                && !self.await_samples(&mut inlet, need, call)?
            {
                return Ok(Status::WouldBlock);
            }
            inlet.complete();
            self.task.exchanged(&self.port.label, call.time);
            Ok(Status::Done(Some(self.loan(inlet, ViewPlace::Slot(place)))))
        })
    }

    #[inline(never)]
    fn view_in_scratch(&self, call: OngoingCall, dtype: DType) -> Result<Status<ViewLoan>> {
        let (time, len) = (call.time, self.view_bytes(dtype));
        let explain = |error| self.explain(time, error);
        if !self.is_connected() {
            return self.begin(&call).map(|_| Status::NoData).map_err(explain);
        }
        let mut scratch = std::mem::take(&mut self.inlet().map_err(explain)?.scratch);
        // Room for any element type, so that it never moves.
        let status = grow(&mut scratch, self.shape.iter().product(), "a view")
            .map_err(explain)
            .and_then(|()| {
                let bytes = &mut bytemuck::cast_slice_mut(&mut scratch)[..len];
                self.check_and_get(call, CellsMut { dtype, bytes }, None)
            });
        let mut inlet = self.port.lease().expect("the get has ended");
        inlet.scratch = scratch;
        Ok(status?.map(|()| self.loan(inlet, ViewPlace::Scratch { len })))
    }

    #[inline(always)]
    fn view_bytes(&self, dtype: DType) -> usize {
        let [levels, rows, columns] = self.shape;
        (levels * rows * columns).saturating_mul(dtype.size())
    }

    #[inline(always)]
    fn loan(&self, inlet: Lease<Inlet>, place: ViewPlace) -> ViewLoan {
        let forks = self.task.forks;
        ViewLoan {
            inlet,
            place,
            forks,
        }
    }

    /// Moves on to the call's time, and gives what the get needs if it is due and can have data.
    #[inline(always)]
    pub(super) fn begin(&self, call: &OngoingCall) -> Result<Status<(Lease<Inlet>, Need)>> {
        let (time, patience) = (call.time, call.patience);
        if !self.is_connected() {
            self.task.expect(Phase::Running)?;
            if time.is_finite() && time >= self.task.attention.get() {
                self.task.attend(time, Patience::Try)?;
            }
            return Ok(Status::NoData);
        }
        let Entered {
            state: mut inlet,
            is_due,
        } = self.task.enter(&self.port, time, patience)?;
        if inlet.timeline.may_skip() {
            inlet.release();
        }
        if !is_due {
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

    /// How often to look for a small sample: for about a microsecond, if the call may spin.
    #[inline(always)]
    fn looks(&self, patience: Patience) -> usize {
        if self.may_spin(patience) { 64 } else { 1 }
    }

    #[inline(always)]
    fn may_spin(&self, patience: Patience) -> bool {
        patience == Patience::Wait && self.task.wired().index.spin
    }

    /// Like [`Self::await_samples`], for one that needs no transfer, and copies it as it comes.
    fn await_and_copy(
        &self,
        inlet: &mut Inlet,
        need: Need,
        place: &InSlot,
        call: &mut OngoingCall,
        out: &mut [u8],
    ) -> Result<bool> {
        let mut done = 0;
        if self.may_spin(call.patience) && !call.may_give_up(&self.port.label) {
            // The pieces of another host come only while this task polls.
            let looks = if self.task.job.get().is_none() {
                self.looks(call.patience)
            } else {
                0
            };
            while let Err(blocker) = inlet.copy_pieces(place, out, &mut done, looks) {
                let stall = Stall::new(blocker, &self.port.label, call.time);
                self.task.wait_out(&self.port, stall, call)?;
            }
        }
        if done > 0 && done == out.len() {
            return Ok(true);
        }
        let is_ready = self.await_samples(inlet, need, call)?;
        if is_ready {
            Stores::for_array(out.len()).copy(&mut out[done..], &inlet.bytes(place)[done..]);
        }
        Ok(is_ready)
    }

    /// Waits for all that the get needs. False if a `try_` call would have had to wait.
    #[inline(never)]
    pub(super) fn await_samples(
        &self,
        inlet: &mut Inlet,
        need: Need,
        call: &mut OngoingCall,
    ) -> Result<bool> {
        loop {
            let stall = match inlet.poll(need) {
                Readiness::Ready => return Ok(true),
                Readiness::NeverSent(unsent) => return Err(self.never_sent(unsent)),
                Readiness::Blocked(blocker) => Stall::new(blocker, &self.port.label, call.time),
            };
            if !self.task.wait_out(&self.port, stall, call)? {
                return Ok(false);
            }
        }
    }

    /// Receives into an array, which may have holes or have a cell more than once.
    #[inline(never)]
    fn fill_array(
        &self,
        inlet: &mut Inlet,
        need: Need,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
    ) -> Result<()> {
        let (threads, stopwatch) = (&self.task.wired().threads, &self.task.own_seat().regridding);
        if coverage.is_none() && inlet.wants_company() {
            let _running = RunningStopwatch::new(stopwatch);
            self.sum_with_later_fields(inlet);
        }
        match &self.scatter {
            None => inlet.receive(need, values, coverage, threads, stopwatch),
            Some(scatter) => scatter.deal_out(values, coverage, |values, coverage| {
                inlet.receive(need, values, coverage, threads, stopwatch)
            }),
        }
    }

    /// Sums a ready get together with like fields that were declared after it, as far as their samples have
    /// come. It waits for none.
    fn sum_with_later_fields(&self, inlet: &mut Inlet) {
        const LOOKED_AT: usize = 64;
        let ports = self.task.inlets.borrow();
        let later = ports[self.number + 1..].iter().take(LOOKED_AT);
        let alike = later
            .filter_map(Port::lease)
            .filter(|it| it.can_join(inlet));
        let ready = alike.map_while(|mut it| it.has_its_sample().then_some(it));
        let mut others = Vec::from_iter(ready.take(Transfer::COMPANY - 1));
        let all = std::iter::once(inlet).chain(others.iter_mut().map(|it| &mut **it));
        Inlet::sum_ahead(&mut Vec::from_iter(all), &self.task.wired().threads);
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
    loan: ViewLoan,
    borrow: PhantomData<&'a [T]>,
}

impl<T: Element> Deref for View<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.loan.bytes())
    }
}

/// Like [`SlotLoan`](super::SlotLoan), for a [`View`] and its consumer.
pub struct ViewLoan {
    inlet: Lease<Inlet>,
    place: ViewPlace,
    forks: Forks,
}

enum ViewPlace {
    Small(SmallSample),
    Slot(InSlot),
    /// The first so many bytes of the inlet's scratch.
    Scratch {
        len: usize,
    },
}

impl ViewLoan {
    /// The field's values.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match &self.place {
            ViewPlace::Small(small) => self.inlet.small_bytes(*small),
            ViewPlace::Slot(place) => self.inlet.bytes(place),
            ViewPlace::Scratch { len } => &bytemuck::cast_slice(&self.inlet.scratch)[..*len],
        }
    }
}

impl Drop for ViewLoan {
    #[inline]
    fn drop(&mut self) {
        match self.place {
            _ if self.forks.in_child() => (),
            ViewPlace::Small(small) => self.inlet.release_small(small),
            // This may call MPI.
            _ => DefaultFloats::around(|| self.inlet.release()),
        }
    }
}
