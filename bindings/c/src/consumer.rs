//! Declaring and getting a field.

use std::{
    ffi::{c_char, c_int, c_void},
    mem::MaybeUninit,
    ptr::{null, null_mut, with_exposed_provenance},
};

use couplet::{Consume, Consumer, Result, Status, interop, with_dtype};
use numerics::error::refuse;
use session::{
    LoanEnd, Session,
    pointers::{array_mut, optional_mut},
};

use crate::{
    arguments::{Flag, TRY, WAIT, attempt, element_type, output, type_code},
    component::couplet_component,
    grid::{couplet_grid, couplet_shape},
    status::{call, exchange, send_or_get},
    task::{add_field, with_field},
    tile::{couplet_tile, declaration},
};

/// Gets one field on one tile. It lasts as long as its component.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct couplet_consumer {
    pub id: u64,
}

impl couplet_consumer {
    #[inline]
    fn with<R>(self, work: impl FnOnce(&mut Consumer) -> Result<R>) -> Result<R> {
        with_field(self.id, |session, field| work(session.consumer(field)?))
    }

    #[inline]
    fn lend(
        self,
        time: f64,
        dtype: c_int,
        values: Option<&mut MaybeUninit<*const c_void>>,
        wait: Flag,
    ) -> c_int {
        send_or_get(|| {
            let values = output("values", values, null())?;
            let memory = with_field(self.id, |session, field| {
                session.consumer(field)?;
                session.lend(field, element_type(dtype)?, attempt(time, wait))
            })?;
            Ok(memory.map(|memory| *values = with_exposed_provenance(memory.values.address)))
        })
    }
}

/// Declares a field that this task gets, on `tile` of a grid of its own choice, or with NULL on all
/// of it. The options are those of an experiment file: `every`, `lag`, `time`, `method` and so on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_consume(
    component: couplet_component,
    name: *const c_char,
    grid: couplet_grid,
    tile: Option<&couplet_tile>,
    options: *const *const c_char,
    consumer: Option<&mut MaybeUninit<couplet_consumer>>,
) -> c_int {
    call(|| {
        let consumer = output("consumer", consumer, couplet_consumer::default())?;
        // SAFETY: the contract.
        let (name, tile, mut wanted) = unsafe { declaration(name, tile, options, Consume::set) }?;
        wanted.tile = tile;
        consumer.id = add_field(component.id, |task| {
            task.consume(name, &grid.get()?, wanted)
        })?;
        Ok(())
    })
}

/// Fills `count` values of any type if the field is due at `time`, waiting for its producers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_get(
    consumer: couplet_consumer,
    time: f64,
    dtype: c_int,
    values: *mut c_void,
    count: usize,
) -> c_int {
    // SAFETY: the same contract.
    unsafe { couplet_get_with(consumer, time, dtype, values, count, null_mut(), WAIT) }
}

/// Like `couplet_get`, but returns COUPLET_WOULD_BLOCK where that would wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_try_get(
    consumer: couplet_consumer,
    time: f64,
    dtype: c_int,
    values: *mut c_void,
    count: usize,
) -> c_int {
    // SAFETY: the same contract.
    unsafe { couplet_get_with(consumer, time, dtype, values, count, null_mut(), TRY) }
}

/// The full form of a get. Unless NULL, `coverage` receives the part of each cell that has data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_get_with(
    consumer: couplet_consumer,
    time: f64,
    dtype: c_int,
    values: *mut c_void,
    count: usize,
    coverage: *mut f64,
    wait: Flag,
) -> c_int {
    let get = |consumer: &mut Consumer| {
        // SAFETY: the contract.
        let coverage = unsafe { optional_mut("coverage", coverage, count) }?;
        with_dtype!(element_type(dtype)?, T => {
            // SAFETY: the contract.
            let values = unsafe { array_mut("values", values.cast::<T>(), count) }?;
            attempt(time, wait).get(consumer, values, coverage)
        })
    };
    send_or_get(|| consumer.with(get))
}

/// Like `couplet_send_is_due`, for a get.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_get_is_due(consumer: couplet_consumer, time: f64, wait: Flag) -> c_int {
    exchange(|| consumer.with(|field| interop::is_get_due(field, time, wait != 0)))
}

/// Lends the field for reading until `couplet_release`, if it is due at `time`; else `*values` is
/// NULL. Where the grid and the type allow, this is the producer's own slot and nothing is copied.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_view(
    consumer: couplet_consumer,
    time: f64,
    dtype: c_int,
    values: Option<&mut MaybeUninit<*const c_void>>,
) -> c_int {
    consumer.lend(time, dtype, values, WAIT)
}

/// Like `couplet_view`, but returns COUPLET_WOULD_BLOCK where that would wait.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_try_view(
    consumer: couplet_consumer,
    time: f64,
    dtype: c_int,
    values: Option<&mut MaybeUninit<*const c_void>>,
) -> c_int {
    consumer.lend(time, dtype, values, TRY)
}

/// Gives the view back. It must not be read afterwards.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_release(consumer: couplet_consumer) -> c_int {
    let release = |session: &mut Session, field| {
        session.consumer(field)?;
        if !session.end_loan(field, LoanEnd::Commit)? {
            refuse!("{:?} has no view out", session.consumer(field)?.name());
        }
        Ok(Status::Done(()))
    };
    send_or_get(|| with_field(consumer.id, release))
}

/// The extents of the arrays that a get fills, and of a view, halo included.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_consumer_shape(
    consumer: couplet_consumer,
    shape: Option<&mut MaybeUninit<couplet_shape>>,
) -> c_int {
    call(|| consumer.with(|field| output("shape", shape, field.shape().into()).map(drop)))
}

/// Whether the run has started and somebody produces the field.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_consumer_is_connected(
    consumer: couplet_consumer,
    connected: Option<&mut MaybeUninit<bool>>,
) -> c_int {
    call(|| consumer.with(|field| output("connected", connected, field.is_connected()).map(drop)))
}

/// The element type that suits the field: that of its samples if they arrive as they are.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_consumer_dtype(
    consumer: couplet_consumer,
    dtype: Option<&mut MaybeUninit<c_int>>,
) -> c_int {
    call(|| consumer.with(|field| output("dtype", dtype, type_code(field.dtype()?)).map(drop)))
}

/// When the next get is due.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_consumer_next_time(
    consumer: couplet_consumer,
    time: Option<&mut MaybeUninit<f64>>,
) -> c_int {
    call(|| consumer.with(|field| output("time", time, field.next_time()?).map(drop)))
}

/// The span that the next get reduces over, from its first sample to the one after its last.
/// It returns COUPLET_NO_DATA if the time filter is no reduction.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_consumer_next_window(
    consumer: couplet_consumer,
    from: Option<&mut MaybeUninit<f64>>,
    until: Option<&mut MaybeUninit<f64>>,
) -> c_int {
    exchange(|| {
        let window = consumer.with(|field| field.next_window())?;
        let [first, end] = window.unwrap_or([f64::NAN; 2]);
        output("from", from, first)?;
        output("until", until, end)?;
        Ok(window.map_or(Status::NoData, |_| Status::Done(())))
    })
}

/// Stops consuming this field before the task finishes, so that its producers need not wait.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_consumer_close(consumer: couplet_consumer) -> c_int {
    call(|| consumer.with(|field| field.close()))
}
