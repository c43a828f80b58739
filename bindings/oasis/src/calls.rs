//! What the Fortran modules call. `../fortran/couplet_oasis_library.F90` declares the same.
//!
//! A call that fails prints why and returns [`FAILED`], and Fortran then ends the job.
//!
//! # Safety
//!
//! A text ends with a zero byte. An array has the length that comes with it, or is null if absent.

#![allow(clippy::missing_safety_doc, reason = "the module says it for all")]

use std::{
    cell::RefCell,
    ffi::{CStr, c_char, c_int},
    rc::Rc,
};

use couplet::{Error, Result};

use crate::{
    exchange::Real,
    files::{RunLock, tell},
    session::Session,
};

/// No id, code or level is so low.
pub const FAILED: c_int = -c_int::MAX;

thread_local! {
    static LOCK: RefCell<Option<Rc<RunLock>>> = const { RefCell::new(None) };
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

/// The caller vouches that `text` ends with a zero byte.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: as the caller vouches.
    let text = unsafe { CStr::from_ptr(text) };
    text.to_string_lossy().trim().to_owned()
}

/// The caller vouches for `len` elements. Fortran may give any address to an empty array.
unsafe fn array<'a, T>(start: *const T, len: usize) -> &'a [T] {
    match len {
        0 => &[],
        // SAFETY: as the caller vouches.
        _ => unsafe { std::slice::from_raw_parts(start, len) },
    }
}

/// Like [`array`], for elements that nothing else refers to.
unsafe fn array_mut<'a, T>(start: *mut T, len: usize) -> &'a mut [T] {
    match len {
        0 => &mut [],
        // SAFETY: as the caller vouches.
        _ => unsafe { std::slice::from_raw_parts_mut(start, len) },
    }
}

#[cold]
fn fail(error: Error) -> c_int {
    let report = || tell(format_args!("error: {error}"));
    LOCK.with_borrow(|lock| match lock {
        Some(lock) => lock.report_once(report),
        None => report(),
    });
    if let Some(session) = SESSION.take() {
        session.abandon(&error.to_string());
    }
    FAILED
}

fn no_session() -> Error {
    Error::invalid(
        "a call to OASIS comes before oasis_init_comp, after oasis_terminate, or from another \
         thread than oasis_init_comp did",
    )
}

#[inline]
fn in_session(call: impl FnOnce(&mut Session) -> Result<c_int>) -> c_int {
    let outcome = SESSION.with_borrow_mut(|session| call(session.as_mut().ok_or_else(no_session)?));
    outcome.unwrap_or_else(fail)
}

/// Opens what the tasks share before they have joined. `id` tells their run from any other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_open(id: *const c_char) -> c_int {
    // SAFETY: see the module.
    let lock = RunLock::open(&unsafe { string(id) });
    lock.map(|lock| LOCK.set(Some(Rc::new(lock))))
        .map_or_else(fail, |()| 0)
}

/// Joins, once all tasks have opened. `components` has a name on each line, in the order of their ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_join(
    run: *const c_char,
    components: *const c_char,
    id: c_int,
    rank: c_int,
    tasks: c_int,
) -> c_int {
    // SAFETY: see the module.
    let (run, components) = unsafe { (string(run), string(components)) };
    let join = || {
        let lock = LOCK.with_borrow(Option::clone).ok_or_else(no_session)?;
        lock.unlink();
        let components = components.split('\n').map(str::to_owned).collect();
        Session::join(
            &run,
            lock,
            components,
            [id, rank, tasks].map(|it| it as usize),
        )
    };
    join()
        .map(|session| SESSION.set(Some(session)))
        .map_or_else(fail, |()| 0)
}

/// Fails the run for a reason that Fortran has found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_fail(reason: *const c_char) {
    // SAFETY: see the module.
    let reason = unsafe { string(reason) };
    let who = SESSION.with_borrow(|session| session.as_ref().map(Session::who));
    fail(Error::invalid(
        who.map_or(reason.clone(), |who| format!("{who}: {reason}")),
    ));
}

/// Returns the partition's id. A `grid_size` of 0 is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_def_partition(
    description: *const c_int,
    len: usize,
    grid_size: c_int,
) -> c_int {
    // SAFETY: see the module.
    let description = unsafe { array(description, len) };
    in_session(|session| session.define_partition(description, grid_size))
}

/// Returns the variable's id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_def_var(
    name: *const c_char,
    partition: c_int,
    bundle: c_int,
    direction: c_int,
) -> c_int {
    // SAFETY: see the module.
    let name = unsafe { string(name) };
    in_session(|session| session.define_variable(&name, partition, bundle, direction))
}

/// `sizes` are nx, ny and the number of corners, which is 0 for a variable without any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_write(
    grid: *const c_char,
    suffix: *const c_char,
    sizes: &[c_int; 3],
    values: *const f64,
    len: usize,
    partition: Option<&c_int>,
) -> c_int {
    // SAFETY: see the module.
    let (grid, suffix, values) = unsafe { (string(grid), string(suffix), array(values, len)) };
    in_session(|it| {
        it.define_grid([&grid, &suffix], *sizes, partition.copied(), values)
            .map(|()| 0)
    })
}

/// Waits for all tasks, and reports all their faults.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_oasis_enddef() -> c_int {
    in_session(|session| session.end_definitions().map(|()| 0))
}

/// The caller vouches for `len` elements at each of `starts` that is not null.
#[inline]
unsafe fn put<T: Real>(
    id: c_int,
    time: c_int,
    len: usize,
    starts: [*const T; 5],
    write_restart: bool,
) -> c_int {
    let count = 1 + starts[1..].iter().take_while(|it| !it.is_null()).count();
    // SAFETY: as the caller vouches.
    let arrays = starts.map(|start| unsafe { array(start, if start.is_null() { 0 } else { len }) });
    in_session(|session| {
        Ok(session.put(id, time.into(), &arrays[..count], write_restart)? as c_int)
    })
}

/// Declares the put and the get for one kind of real. Both return the info code.
macro_rules! exchanges {
    ($put:ident, $get:ident, $real:ty) => {
        /// Puts a field, and any of the four further arrays.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $put(
            id: c_int,
            time: c_int,
            len: usize,
            write_restart: bool,
            fld1: *const $real,
            fld2: *const $real,
            fld3: *const $real,
            fld4: *const $real,
            fld5: *const $real,
        ) -> c_int {
            // SAFETY: see the module.
            unsafe { put(id, time, len, [fld1, fld2, fld3, fld4, fld5], write_restart) }
        }

        /// Gets a field if it is due.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $get(
            id: c_int,
            time: c_int,
            len: usize,
            out: *mut $real,
        ) -> c_int {
            // SAFETY: see the module.
            let out = unsafe { array_mut(out, len) };
            in_session(|session| Ok(session.get(id, time.into(), out)? as c_int))
        }
    };
}

exchanges!(couplet_oasis_put_4, couplet_oasis_get_4, f32);
exchanges!(couplet_oasis_put_8, couplet_oasis_get_8, f64);

/// Returns the info code that a put would.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_oasis_put_inquire(id: c_int, time: c_int) -> c_int {
    in_session(|session| Ok(session.foresee(id, time.into())? as c_int))
}

/// Writes up to `len` periods, and returns the number of entries that the variable is in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_periods(id: c_int, out: *mut c_int, len: usize) -> c_int {
    // SAFETY: see the module.
    let out = unsafe { array_mut(out, len) };
    in_session(|session| {
        let periods = session.periods(id)?;
        out.iter_mut()
            .zip(&periods)
            .for_each(|(out, period)| *out = *period);
        Ok(periods.len() as c_int)
    })
}

/// Sets the debug level if one is given, and returns it.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_oasis_debug(level: Option<&c_int>) -> c_int {
    in_session(|session| {
        level.inspect(|&&level| session.log.level.set(level.max(0)));
        Ok(session.log.level.get().max(0))
    })
}

/// Writes the open windows, and leaves the run.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_oasis_terminate() -> c_int {
    let session = SESSION.take().ok_or_else(no_session);
    session
        .and_then(Session::terminate)
        .map_or_else(fail, |()| 0)
}
