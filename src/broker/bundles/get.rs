//! Getting a bundle.

use super::{span_of, stacked};
use crate::{
    broker::Consumer,
    element::{CellsMut, Element},
    error::{ErrorKind, Result},
    experiment::Bundle,
    port::{OngoingCall, Patience, Status},
    with_dtype,
};

pub(in crate::broker) struct ConsumedBundle {
    pub name: String,
    pub bundle: Bundle,
    pub members: Vec<Consumer>,
    /// See [`Consumer::outlast_members`].
    gap_of_ended: Option<f64>,
}

impl Consumer {
    /// Has the `try_` calls of a bundle go on until the streams of all its members have ended. One that
    /// has ended earlier has the value `gap` and no coverage.
    pub(crate) fn outlast_members(&mut self, gap: f64) {
        if let Some(bundle) = &mut self.bundle {
            bundle.gap_of_ended = Some(gap);
        }
    }
}

impl ConsumedBundle {
    /// The one handle of these members.
    pub fn consumer(name: &str, bundle: Bundle, members: Vec<Consumer>) -> Consumer {
        let first = &members[0];
        Consumer {
            task: first.task.clone(),
            port: first.port.clone(),
            number: first.number,
            shape: stacked(first.shape, members.len()),
            dtype: first.dtype,
            missing: first.missing,
            scatter: None,
            bundle: Some(Box::new(Self {
                name: name.to_owned(),
                bundle,
                members,
                gap_of_ended: None,
            })),
        }
    }

    /// Fills arrays whose lengths have been checked.
    pub fn get(
        &self,
        mut call: OngoingCall,
        values: CellsMut<'_>,
        mut coverage: Option<&mut [f64]>,
    ) -> Result<Status> {
        let (time, CellsMut { dtype, bytes }) = (call.time, values);
        let mut ended = Vec::new();
        let outlasts = self.gap_of_ended.is_some() && call.patience == Patience::Try;
        if call.may_give_up(&self.members[0].port.label) {
            // With `skip`, all must let go of what lies before `time`, though the first would block.
            let status = self.each(time, |_, member| Ok(member.begin(&call)?.map(drop)))?;
            if !status.is_done() {
                return Ok(status);
            }
            let status = self.each(time, |position, member| {
                let may_end = outlasts && ended.len() + 1 < self.members.len();
                member.begin(&call)?.and_then(|(mut inlet, need)| {
                    match member.await_samples(&mut inlet, need, &mut call) {
                        Err(error) if may_end && error.kind() == ErrorKind::Ended => {
                            member.port.stall.set(None);
                            ended.push(position);
                            Ok(Status::Done(()))
                        }
                        is_ready => is_ready.map(Status::done_if),
                    }
                })
            })?;
            if !status.is_done() {
                return Ok(status);
            }
        }
        let status = self.each(time, |position, member| {
            let span = span_of(position, member.shape);
            let bytes = &mut bytes[span.start * dtype.size()..span.end * dtype.size()];
            let coverage = coverage.as_deref_mut().map(|all| &mut all[span]);
            if let Some(gap) = self.gap_of_ended.filter(|_| ended.contains(&position)) {
                with_dtype!(dtype, T => fill::<T>(bytes, gap));
                coverage.into_iter().for_each(|it| it.fill(0.0));
                return Ok(Status::Done(()));
            }
            member.begin(&call)?.and_then(|(mut inlet, need)| {
                member.receive(
                    &mut inlet,
                    need,
                    &mut call,
                    CellsMut { dtype, bytes },
                    coverage,
                )
            })
        })?;
        status.and_then(|()| {
            self.each(time, |position, member| {
                let mut inlet = member.inlet()?;
                if ended.contains(&position) {
                    inlet.timeline.advance();
                    inlet.release();
                } else {
                    member.complete(&mut inlet, time);
                }
                Ok(Status::Done(()))
            })
        })
    }

    /// Takes a step for each member, until one would block. The plan keeps them in step, so that all
    /// have one status otherwise.
    pub fn each(
        &self,
        time: f64,
        mut step: impl FnMut(usize, &Consumer) -> Result<Status>,
    ) -> Result<Status> {
        let mut status = Status::NotDue;
        for (position, member) in self.members.iter().enumerate() {
            status = step(position, member).map_err(|error| member.explain(time, error))?;
            if status == Status::WouldBlock {
                break;
            }
        }
        Ok(status)
    }
}

fn fill<T: Element>(bytes: &mut [u8], value: f64) {
    bytemuck::cast_slice_mut(bytes).fill(T::cast_f64(value));
}
