//! Declaring and sending a field.

use std::{
    ffi::{c_char, c_int, c_void},
    mem::MaybeUninit,
    ptr::null_mut,
};

use couplet::{Error, Produce, Producer, Result, with_dtype};

use crate::{
    arguments::{Flag, element_type, optional, output, type_code},
    arrays::array,
    component::couplet_component,
    grid::{couplet_grid, couplet_shape},
    status::{call, exchange},
    task::{End, Shelf, add_field, with_field},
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
    fn with<R>(self, work: impl FnOnce(&mut Producer, &mut Shelf) -> Result<R>) -> Result<R> {
        with_field(self.id, |end, shelf| match end {
            End::Producer(producer) => Some(work(producer, shelf)),
            End::Consumer(_) => None,
        })
    }

    #[inline]
    fn end_loan(self, commit: bool) -> c_int {
        let end = |producer: &mut Producer, shelf: &mut Shelf| {
            let none = || {
                Err(Error::invalid(format!(
                    "{:?} has no slot out",
                    producer.name()
                )))
            };
            shelf.end(commit).unwrap_or_else(none)
        };
        call(|| self.with(end))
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
            task.produce(name, &grid.get()?, wanted).map(End::Producer)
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
    unsafe {
        couplet_send_with(
            producer,
            time,
            dtype,
            values,
            count,
            null_mut(),
            true.into(),
        )
    }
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
    unsafe {
        couplet_send_with(
            producer,
            time,
            dtype,
            values,
            count,
            null_mut(),
            false.into(),
        )
    }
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
    let wait = wait != 0;
    let send = |producer: &mut Producer, _: &mut Shelf| {
        // SAFETY: the contract.
        let fraction = unsafe { optional("fraction", fraction, count) }?;
        with_dtype!(element_type(dtype)?, T => {
            // SAFETY: the contract.
            let values = unsafe { array("values", values.cast::<T>(), count) }?;
            match (fraction, wait) {
                (None, true) => producer.send(time, values),
                (None, false) => producer.try_send(time, values),
                (Some(fraction), true) => producer.send_with_fraction(time, values, fraction),
                (Some(fraction), false) => producer.try_send_with_fraction(time, values, fraction),
            }
        })
    };
    exchange(|| producer.with(send))
}

/// Lends the memory that consumers will read if the field is due at `time`; else `*values` is NULL.
/// It has no halo and holds anything. Fill all of it, and call `couplet_commit`.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_slot(
    producer: couplet_producer,
    time: f64,
    dtype: c_int,
    values: Option<&mut MaybeUninit<*mut c_void>>,
) -> c_int {
    couplet_slot_with(producer, time, dtype, values, None, true.into())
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
    let wait = wait != 0;
    exchange(|| {
        let fraction = fraction.map(|fraction| fraction.write(null_mut()));
        let values = output("values", values, null_mut())?;
        producer.with(|producer, shelf| {
            if producer.has_fraction() != fraction.is_some() {
                return Err(Error::invalid(format!(
                    "a slot of {:?} lends a fraction if, and only if, it is declared with `fraction`",
                    producer.name()
                )));
            }
            with_dtype!(element_type(dtype)?, T => {
                let lent = if wait { producer.slot::<T>(time) } else { producer.try_slot(time) };
                Ok(lent?.map(|mut slot| {
                    let (cells, fractions) = slot.with_fraction();
                    *values = cells.as_mut_ptr().cast();
                    if let Some(fraction) = fraction {
                        *fraction = fractions.as_mut_ptr();
                    }
                    shelf.keep(slot.detach());
                }))
            })
        })
    })
}

/// Sends what was written to the slot, which must not be touched afterwards.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_commit(producer: couplet_producer) -> c_int {
    producer.end_loan(true)
}

/// Gives the slot back without sending. The send is still due.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_discard(producer: couplet_producer) -> c_int {
    producer.end_loan(false)
}

/// The extents of the arrays that a send takes, halo included.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_shape(
    producer: couplet_producer,
    shape: Option<&mut MaybeUninit<couplet_shape>>,
) -> c_int {
    call(|| producer.with(|field, _| output("shape", shape, field.shape().into()).map(drop)))
}

/// The extents of a slot, which has no halo.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_slot_shape(
    producer: couplet_producer,
    shape: Option<&mut MaybeUninit<couplet_shape>>,
) -> c_int {
    call(|| producer.with(|field, _| output("shape", shape, field.slot_shape().into()).map(drop)))
}

/// The declared element type.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_dtype(
    producer: couplet_producer,
    dtype: Option<&mut MaybeUninit<c_int>>,
) -> c_int {
    call(|| producer.with(|field, _| output("dtype", dtype, type_code(field.dtype())).map(drop)))
}

/// When the next send is due.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_next_time(
    producer: couplet_producer,
    time: Option<&mut MaybeUninit<f64>>,
) -> c_int {
    call(|| producer.with(|field, _| output("time", time, field.next_time()?).map(drop)))
}

/// Ends this field's stream before the task finishes. What was sent stays readable.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_producer_close(producer: couplet_producer) -> c_int {
    call(|| producer.with(|field, _| field.close()))
}
