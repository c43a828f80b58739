//! Declaring and sending a field.

use std::{
    ffi::{c_char, c_int, c_void},
    mem::MaybeUninit,
    ptr::{null_mut, with_exposed_provenance_mut},
};

use couplet::{Produce, Producer, Result, Status, interop, with_dtype};
use numerics::error::refuse;
use session::{
    LoanEnd, Session,
    pointers::{array, optional},
};

use crate::{
    arguments::{Flag, TRY, WAIT, attempt, element_type, output, type_code},
    component::couplet_component,
    grid::{couplet_grid, couplet_shape},
    status::{call, exchange, send_or_get},
    task::{add_field, with_field},
    tile::{couplet_tile, declaration},
};

/// Sends one tile of one field. It lasts as long as its component.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct couplet_producer {
    pub id: u64,
}

impl couplet_producer {
    #[inline]
    fn with<R>(self, work: impl FnOnce(&mut Producer) -> Result<R>) -> Result<R> {
        with_field(self.id, |session, field| work(session.producer(field)?))
    }

    #[inline]
    fn end_loan(self, how: LoanEnd) -> c_int {
        let end = |session: &mut Session, field| {
            session.producer(field)?;
            if !session.end_loan(field, how)? {
                refuse!("{:?} has no slot out", session.producer(field)?.name());
            }
            Ok(Status::Done(()))
        };
        send_or_get(
            #[inline(always)]
            || with_field(self.id, end),
        )
    }
}

/// Declares a field that this task sends, on `tile` or with NULL on the whole grid.
///
/// The options are `every`, `dtype`, `units`, `missing`, `fraction`, `elastic`, `attributes` and `timeout`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_produce(
    component: couplet_component,
    name: *const c_char,
    grid: couplet_grid,
    tile: Option<&couplet_tile>,
    options: *const *const c_char,
    producer: Option<&mut MaybeUninit<couplet_producer>>,
) -> c_int {
    call(|| {
        let producer = output("producer", producer, couplet_producer::default())?;
        // SAFETY: the contract.
        let (name, tile, mut wanted) = unsafe { declaration(name, tile, options, Produce::set) }?;
        wanted.tile = tile;
        producer.id = add_field(component.id, |task| {
            task.produce(name, &grid.get()?, wanted)
        })?;
        Ok(())
    })
}

/// Sends `count` values of the declared type if the field is due at `time`. It waits only while a
/// consumer is so far behind that the ring is full.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_send(
    producer: couplet_producer,
    time: f64,
    dtype: c_int,
    values: *const c_void,
    count: usize,
) -> c_int {
    // SAFETY: the same contract.
    unsafe { couplet_send_with(producer, time, dtype, values, count, null_mut(), WAIT) }
}

/// Like `couplet_send`, but returns COUPLET_WOULD_BLOCK where that would wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_try_send(
    producer: couplet_producer,
    time: f64,
    dtype: c_int,
    values: *const c_void,
    count: usize,
) -> c_int {
    // SAFETY: the same contract.
    unsafe { couplet_send_with(producer, time, dtype, values, count, null_mut(), TRY) }
}

/// The full form of a send. For a field declared with `fraction`, that is the part of each cell that
/// the value holds for; for others it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_send_with(
    producer: couplet_producer,
    time: f64,
    dtype: c_int,
    values: *const c_void,
    count: usize,
    fraction: *const f64,
    wait: Flag,
) -> c_int {
    let send = |producer: &mut Producer| {
        // SAFETY: the contract.
        let fraction = unsafe { optional("fraction", fraction, count) }?;
        with_dtype!(element_type(dtype)?, T => {
            // SAFETY: the contract.
            let values = unsafe { array("values", values.cast::<T>(), count) }?;
            attempt(time, wait).send(producer, values, fraction)
        })
    };
    send_or_get(|| producer.with(send))
}

/// For a caller that must copy an array to send it. COUPLET_OK means that the send is due and still to
/// be made. Any other status is the send's own, and this call has done all that it would.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_send_is_due(
    producer: couplet_producer,
    time: f64,
    has_fraction: Flag,
    wait: Flag,
) -> c_int {
    let ask =
        |field: &mut Producer| interop::is_send_due(field, time, has_fraction != 0, wait != 0);
    let status = |is_due: bool| is_due.then_some(()).map_or(Status::NotDue, Status::Done);
    exchange(|| producer.with(ask).map(status))
}

/// Lends memory to write the field in if the field is due at `time`; else `*values` is NULL.
/// It has no halo and holds anything. Fill all of it, and call `couplet_commit`.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_slot(
    producer: couplet_producer,
    time: f64,
    dtype: c_int,
    values: Option<&mut MaybeUninit<*mut c_void>>,
) -> c_int {
    couplet_slot_with(producer, time, dtype, values, None, WAIT)
}

/// The full form of `couplet_slot`. A field declared with `fraction` lends that too; for others
/// `fraction` is NULL. Without `wait` it may return COUPLET_WOULD_BLOCK.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_slot_with(
    producer: couplet_producer,
    time: f64,
    dtype: c_int,
    values: Option<&mut MaybeUninit<*mut c_void>>,
    fraction: Option<&mut MaybeUninit<*mut f64>>,
    wait: Flag,
) -> c_int {
    send_or_get(|| {
        let fraction = fraction.map(|fraction| fraction.write(null_mut()));
        let values = output("values", values, null_mut())?;
        let memory = with_field(producer.id, |session, field| {
            let producer = session.producer(field)?;
            if producer.has_fraction() != fraction.is_some() {
                refuse!(
                    "a slot of {:?} lends a fraction if, and only if, it is declared with `fraction`",
                    producer.name()
                );
            }
            session.lend(field, element_type(dtype)?, attempt(time, wait))
        })?;
        Ok(memory.map(|memory| {
            *values = with_exposed_provenance_mut(memory.values.address);
            if let Some((fraction, lent)) = fraction.zip(memory.fractions) {
                *fraction = with_exposed_provenance_mut(lent.address);
            }
        }))
    })
}

/// Sends what was written to the slot, which must not be touched afterwards.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_commit(producer: couplet_producer) -> c_int {
    producer.end_loan(LoanEnd::Commit)
}

/// Gives the slot back without sending. The send is still due.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_discard(producer: couplet_producer) -> c_int {
    producer.end_loan(LoanEnd::Discard)
}

/// The extents of the arrays that a send takes, halo included.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_shape(
    producer: couplet_producer,
    shape: Option<&mut MaybeUninit<couplet_shape>>,
) -> c_int {
    call(|| producer.with(|field| output("shape", shape, field.shape().into()).map(drop)))
}

/// The extents of a slot, which has no halo.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_slot_shape(
    producer: couplet_producer,
    shape: Option<&mut MaybeUninit<couplet_shape>>,
) -> c_int {
    call(|| producer.with(|field| output("shape", shape, field.slot_shape().into()).map(drop)))
}

/// The declared element type.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_dtype(
    producer: couplet_producer,
    dtype: Option<&mut MaybeUninit<c_int>>,
) -> c_int {
    call(|| producer.with(|field| output("dtype", dtype, type_code(field.dtype())).map(drop)))
}

/// When the next send is due.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_next_time(
    producer: couplet_producer,
    time: Option<&mut MaybeUninit<f64>>,
) -> c_int {
    call(|| producer.with(|field| output("time", time, field.next_time()?).map(drop)))
}

/// Ends this field's stream before the task finishes. What was sent stays readable.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_close(producer: couplet_producer) -> c_int {
    call(|| producer.with(|field| field.close()))
}
