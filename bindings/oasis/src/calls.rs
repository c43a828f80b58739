//! What the Fortran modules call. `../fortran/couplet_oasis_library.f90.in` declares the same.
//!
//! A call that fails prints why and returns [`FAILED`], and Fortran then ends the job.
//!
//! # Safety
//!
//! A text ends with a zero byte. An array has the length that comes with it, or is null if absent.

#![allow(clippy::missing_safety_doc, reason = "the module says it for all")]

use std::{
    ffi::{CStr, c_char, c_int},
    rc::Rc,
};

use couplet::{Error, Result};
use session::{
    Door, Failure, OnePerProcess,
    pointers::{array, array_mut},
};

use crate::{
    files::{RunLock, tell},
    task::{OasisTask, TaskPlace},
};

/// No id, code or level is so low.
pub const FAILED: c_int = -c_int::MAX;

#[derive(Default)]
struct OasisProcess {
    lock: Option<Rc<RunLock>>,
    task: Option<OasisTask>,
}

// SAFETY: the `Rc`s of the lock and of the task are all in this value.
static PROCESS: OnePerProcess<OasisProcess> = unsafe { OnePerProcess::new() };

/// The caller vouches that `text` ends with a zero byte.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: as the caller vouches.
    let text = unsafe { CStr::from_ptr(text) };
    text.to_string_lossy().trim().to_owned()
}

#[cold]
fn fail(failure: Failure) -> c_int {
    let report = || tell(format_args!("error: {failure}"));
    let give_up = |process: &mut OasisProcess| {
        (process.lock.as_ref()).map_or_else(report, |lock| lock.report_once(report));
        if let Some(task) = process.task.take() {
            task.abandon(&failure.to_string());
        }
        Ok(())
    };
    Door::call(|| PROCESS.with(give_up)).unwrap_or_else(|_| report());
    FAILED
}

fn no_task() -> Error {
    Error::invalid("a call to OASIS comes before oasis_init_comp, or after oasis_terminate")
}

#[inline]
fn in_process(call: impl FnOnce(&mut OasisProcess) -> Result<c_int>) -> c_int {
    Door::call(|| PROCESS.with(call)).unwrap_or_else(fail)
}

#[inline]
fn in_task(call: impl FnOnce(&mut OasisTask) -> Result<c_int>) -> c_int {
    in_process(|process| call(process.task.as_mut().ok_or_else(no_task)?))
}

/// Tells the other tasks of a model that exits without `oasis_terminate`.
extern "C" fn leave_at_exit() {
    let leave = |process: &mut OasisProcess| {
        if let Some(who) = process.task.take().map(|task| task.who()) {
            tell(format_args!(
                "{who} exits without oasis_terminate, so the restart files stay as they were"
            ));
        }
        Ok(())
    };
    let _ = Door::call(|| PROCESS.with(leave));
}

/// Opens what the tasks share before they have joined. `id` tells their run from any other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_open(id: *const c_char) -> c_int {
    in_process(|process| {
        // SAFETY: see the module.
        process.lock = Some(Rc::new(RunLock::open(&unsafe { string(id) })?));
        Ok(0)
    })
}

/// Joins, once all tasks have opened. `components` has a name on each line, in the order of their ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_join(
    run: *const c_char,
    components: *const c_char,
    id: c_int,
    rank: c_int,
    tasks: c_int,
    keep_mpi_moving: extern "C" fn(),
) -> c_int {
    // SAFETY: see the module.
    let (run, components) = unsafe { (string(run), string(components)) };
    in_process(|process| {
        let lock = process.lock.clone().ok_or_else(no_task)?;
        lock.unlink();
        let components = components.split('\n').map(str::to_owned).collect();
        let [id, rank, tasks] = [id, rank, tasks].map(|it| it as usize);
        let place = TaskPlace { id, rank, tasks };
        process.task = Some(OasisTask::join(
            &run,
            lock,
            components,
            place,
            keep_mpi_moving,
        )?);
        // SAFETY: the handler is a static function, which the C library forgets if it is unloaded.
        unsafe { libc::atexit(leave_at_exit) };
        Ok(0)
    })
}

/// Writes the namcouple as the Fortran namelist of `mod_oasis_namcouple`, as far as `len` bytes
/// hold it, and returns its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_namelist(out: *mut u8, len: usize) -> c_int {
    in_task(|task| {
        // SAFETY: see the module.
        let out = unsafe { array_mut("the namelist", out, len) }?;
        let text = crate::namelist::of(&task.namcouple);
        out.iter_mut()
            .zip(text.bytes())
            .for_each(|(out, byte)| *out = byte);
        Ok(text.len() as c_int)
    })
}

/// Fails the run for a reason that Fortran has found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_fail(reason: *const c_char) -> c_int {
    // SAFETY: see the module.
    let reason = unsafe { string(reason) };
    let who = PROCESS.with(|process| {
        process
            .task
            .as_ref()
            .map(OasisTask::who)
            .ok_or_else(no_task)
    });
    let told = who.map_or(reason.clone(), |who| format!("{who}: {reason}"));
    fail(Failure::Error(Error::invalid(told)))
}

/// Returns the partition's id. A `grid_size` of 0 is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_def_partition(
    description: *const c_int,
    len: usize,
    grid_size: c_int,
) -> c_int {
    // SAFETY: see the module.
    let description = unsafe { array("ig_paral", description, len) };
    in_task(|task| task.define_partition(description?, grid_size))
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
    in_task(|task| task.define_variable(&name, partition, bundle, direction))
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
    in_task(|task| unsafe {
        let (grid, suffix) = (string(grid), string(suffix));
        let values = array("the array", values, len)?;
        task.define_grid(&grid, &suffix, *sizes, partition.copied(), values)?;
        Ok(0)
    })
}

/// Waits for all tasks, and reports all their faults.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_oasis_enddef() -> c_int {
    in_task(|task| task.end_definitions().map(|()| 0))
}

/// Declares the put and the get for one kind of real. Both return the info code.
macro_rules! exchanges {
    ($put:ident, $get:ident, $real:ty) => {
        /// Puts a field, and any of the four further arrays. Compilers differ in the byte that they
        /// pass for a true `write_restart`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $put(
            id: c_int,
            time: c_int,
            len: usize,
            write_restart: u8,
            fld1: *const $real,
            fld2: *const $real,
            fld3: *const $real,
            fld4: *const $real,
            fld5: *const $real,
        ) -> c_int {
            in_task(|task| {
                // SAFETY: see the module.
                let (mut arrays, mut count) = ([unsafe { array("fld1", fld1, len) }?; 5], 1);
                let further = [fld2, fld3, fld4, fld5].into_iter();
                for start in further.take_while(|it| !it.is_null()) {
                    // SAFETY: see the module.
                    arrays[count] = unsafe { array("a further array", start, len) }?;
                    count += 1;
                }
                Ok(task.put(id, time.into(), &arrays[..count], write_restart != 0)? as c_int)
            })
        }

        /// Gets a field if it is due.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $get(
            id: c_int,
            time: c_int,
            len: usize,
            out: *mut $real,
        ) -> c_int {
            in_task(|task| {
                // SAFETY: see the module.
                let out = unsafe { array_mut("fld1", out, len) }?;
                Ok(task.get(id, time.into(), out)? as c_int)
            })
        }
    };
}

exchanges!(couplet_oasis_put_4, couplet_oasis_get_4, f32);
exchanges!(couplet_oasis_put_8, couplet_oasis_get_8, f64);

/// Returns the info code that a put would.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_oasis_put_inquire(id: c_int, time: c_int) -> c_int {
    in_task(|task| Ok(task.foresee(id, time.into())? as c_int))
}

/// Writes up to `len` periods, and returns the number of entries that the variable is in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_oasis_periods(id: c_int, out: *mut c_int, len: usize) -> c_int {
    in_task(|task| {
        // SAFETY: see the module.
        let out = unsafe { array_mut("cpl_freqs", out, len) }?;
        let periods = task.periods(id)?;
        let count = len.min(periods.len());
        out[..count].copy_from_slice(&periods[..count]);
        Ok(periods.len() as c_int)
    })
}

/// Sets the debug level if one is given, and returns it.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_oasis_debug(level: Option<&c_int>) -> c_int {
    in_task(|task| {
        level.inspect(|&&level| task.log.level.set(level.max(0)));
        Ok(task.log.level.get().max(0))
    })
}

/// Writes the open windows, and leaves the run.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_oasis_terminate() -> c_int {
    let end = |task: OasisTask| task.terminate().map(|()| 0);
    in_process(|process| end(process.task.take().ok_or_else(no_task)?))
}
