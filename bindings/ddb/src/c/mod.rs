//! The entry points for C. Those here serve both ways of registering.

mod direct;
mod simplified;

use std::ffi::{c_char, c_int, c_void};

use couplet::{Result, interop::model_task, with_dtype};
pub use direct::*;
use session::pointers::{array, array_mut};
pub use simplified::*;

use crate::{
    geometry::Ticks,
    process::{enter, guard, redirect},
    refuse,
    request::{IndexSpan, Levels, Region},
    trace::set_level,
};

fn succeeded(outcome: Option<()>) -> c_int {
    outcome.is_some().into()
}

fn id(outcome: Option<usize>) -> c_int {
    outcome.map_or(-1, |id| id as c_int)
}

/// A name without its padding. The contract holds for `start` and `limit`.
unsafe fn name(start: *const c_char, limit: c_int) -> Result<String> {
    if start.is_null() || limit < 0 {
        refuse!("a name is a null pointer, or has a negative length");
    }
    // SAFETY: the contract; `strnlen` stops at the end of the string or at the limit.
    let len = unsafe { libc::strnlen(start, limit as usize) };
    // SAFETY: it has found so many bytes.
    let bytes = unsafe { array("name", start.cast::<u8>(), len) }?;
    Ok(String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned())
}

/// The contract holds for each pointer and count.
unsafe fn ticks(starts: [*const f64; 3], [lon, lat, vert]: [c_int; 3]) -> Result<Ticks> {
    // SAFETY: the contract.
    unsafe {
        Ticks::new(
            array("lonTicks", starts[0], lon as usize)?,
            array("latTicks", starts[1], lat as usize)?,
            array("vertTicks", starts[2], vert as usize)?,
        )
    }
}

fn spanned(lon: IndexSpan, lat: IndexSpan, vert: IndexSpan) -> Region {
    let levels = Levels::Span(vert);
    Region { lon, lat, levels }
}

/// This task's id: its index in the whole run, from 0. Negative on failure.
#[unsafe(no_mangle)]
pub extern "C" fn MCLMyTid() -> c_int {
    id(enter("MCLMyTid", |_| Ok(model_task()?.id)))
}

/// Sends a variable if it is due. Returns 1 on success or if it is not, and 0 on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MCLSendData(id: c_int, buf: *const c_void, timeStamp: f64) -> c_int {
    succeeded(enter("MCLSendData", |state| {
        let senders = &mut state.task.link(id)?.senders;
        if senders.is_empty() {
            refuse!("{id} is not the id of a produced variable");
        }
        senders.iter_mut().try_for_each(|sender| {
            let len = sender.producer.shape().iter().product();
            with_dtype!(sender.producer.dtype(), T => {
                // SAFETY: the contract.
                sender.send(timeStamp, unsafe { array("buf", buf.cast::<T>(), len) }?)
            })
        })
    }))
}

/// Waits for a variable if it is due. Returns 1 on success or if it is not, and 0 on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MCLGetData(id: c_int, buf: *mut c_void, timeStamp: f64) -> c_int {
    succeeded(enter("MCLGetData", |state| {
        let Some(getter) = &mut state.task.link(id)?.getter else {
            refuse!("{id} is not the id of a consumed variable");
        };
        let len = getter.consumer.shape().iter().product();
        with_dtype!(getter.dtype, T => {
            // SAFETY: the contract.
            getter.get(timeStamp, unsafe { array_mut("buf", buf.cast::<T>(), len) }?)
        })
    }))
}

/// -1 and 0: errors. 1: warnings. 2: calls that are not due. 3: entry and exit. 4: the data flow.
#[unsafe(no_mangle)]
pub extern "C" fn MCLSetTracelevel(level: c_int) {
    set_level(level);
}

/// Returns 0: no messages pile up in shared memory.
#[unsafe(no_mangle)]
pub extern "C" fn MCLPoll() -> c_int {
    0
}

/// Sends stdout and stderr to the file mclt.`id`.
#[unsafe(no_mangle)]
pub extern "C" fn MCLTidyOut(id: c_int) {
    guard("MCLTidyOut", || redirect(&format!("mclt.{id}")));
}
