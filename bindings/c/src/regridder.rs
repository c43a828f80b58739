//! Regridding plain arrays, outside any run.

use std::{
    ffi::{c_char, c_int, c_void},
    mem::MaybeUninit,
    ptr::{null, null_mut},
};

use couplet::{Error, RegridOptions, Regridder, Result, with_dtype};
use session::{
    handles::{Handles, WhenBusy},
    pointers::{array, array_mut, optional, optional_mut},
};

use crate::{
    arguments::{element_type, number, output, pairs},
    grid::couplet_grid,
    status::call,
};

/// Regrids whole fields from one grid to another, with the kernel that a get uses.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct couplet_regridder {
    pub id: u64,
}

static REGRIDDERS: Handles<Regridder> = Handles::new("regridder", WhenBusy::Queue);

/// Regridding in place is an easy mistake to make.
fn check_apart(source: *const c_void, target: *const c_void) -> Result<()> {
    match source == target && !source.is_null() {
        true => Err(Error::invalid(
            "the source and the target are the same array",
        )),
        false => Ok(()),
    }
}

/// Makes a regridder. The options are a consumer's for regridding, such as `method` and `missing`,
/// and `threads` and `source_missing`, a value that marks missing source cells.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_regridder_new(
    source: couplet_grid,
    target: couplet_grid,
    options: *const *const c_char,
    regridder: Option<&mut MaybeUninit<couplet_regridder>>,
) -> c_int {
    call(|| {
        let handle = output("regridder", regridder, couplet_regridder::default())?;
        let (mut threads, mut sentinel, mut rest) = (1, None, Vec::new());
        // SAFETY: the contract.
        for (key, value) in unsafe { pairs(options) }? {
            match key {
                "threads" => threads = number(key, value)?,
                "source_missing" => sentinel = Some(number(key, value)?),
                _ => rest.push((key, value)),
            }
        }
        let options = RegridOptions::parse(rest)?;
        let mut regridder = Regridder::new(&source.get()?, &target.get()?, &options)?;
        if let Some(sentinel) = sentinel {
            regridder = regridder.with_source_missing(sentinel);
        }
        handle.id = REGRIDDERS.insert(regridder.with_threads(threads))?;
        Ok(())
    })
}

/// Regrids `source` into `target`, whose element types may differ.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_regrid(
    regridder: couplet_regridder,
    source_dtype: c_int,
    source: *const c_void,
    source_count: usize,
    target_dtype: c_int,
    target: *mut c_void,
    target_count: usize,
) -> c_int {
    // SAFETY: the same contract.
    unsafe {
        couplet_regrid_with(
            regridder,
            source_dtype,
            source,
            source_count,
            target_dtype,
            target,
            target_count,
            null(),
            null_mut(),
        )
    }
}

/// The full form of `couplet_regrid`, with the `fraction` of each source cell that its value holds
/// for, and giving the `coverage` of each target cell. Either may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_regrid_with(
    regridder: couplet_regridder,
    source_dtype: c_int,
    source: *const c_void,
    source_count: usize,
    target_dtype: c_int,
    target: *mut c_void,
    target_count: usize,
    fraction: *const f64,
    coverage: *mut f64,
) -> c_int {
    let apply = |regridder: &mut Regridder| {
        check_apart(source, target)?;
        // SAFETY: the contract.
        let fraction = unsafe { optional("fraction", fraction, source_count) }?;
        // SAFETY: the contract.
        let coverage = unsafe { optional_mut("coverage", coverage, target_count) }?;
        with_dtype!(element_type(source_dtype)?, S => {
            // SAFETY: the contract.
            let source = unsafe { array("source", source.cast::<S>(), source_count) }?;
            with_dtype!(element_type(target_dtype)?, D => {
                // SAFETY: the contract.
                let target = unsafe { array_mut("target", target.cast::<D>(), target_count) }?;
                regridder.apply_with(source, fraction, target, coverage)
            })
        })
    };
    call(|| REGRIDDERS.with(regridder.id, apply))
}

/// Regrids the eastward and the northward component of a vector field together, so that the result
/// is right near the poles. All four arrays have one element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn couplet_regrid_vector(
    regridder: couplet_regridder,
    dtype: c_int,
    source_east: *const c_void,
    source_north: *const c_void,
    source_count: usize,
    target_east: *mut c_void,
    target_north: *mut c_void,
    target_count: usize,
) -> c_int {
    let apply = |regridder: &mut Regridder| {
        check_apart(source_east, target_east)?;
        check_apart(source_north, target_north)?;
        // SAFETY: the contract.
        with_dtype!(element_type(dtype)?, T => unsafe {
            let sources = [
                array("source_east", source_east.cast::<T>(), source_count)?,
                array("source_north", source_north.cast(), source_count)?,
            ];
            let targets = [
                array_mut("target_east", target_east.cast::<T>(), target_count)?,
                array_mut("target_north", target_north.cast(), target_count)?,
            ];
            regridder.apply_vector(sources, targets)
        })
    };
    call(|| REGRIDDERS.with(regridder.id, apply))
}

/// Frees a regridder.
#[unsafe(no_mangle)]
pub extern "C" fn couplet_regridder_free(regridder: couplet_regridder) -> c_int {
    call(|| REGRIDDERS.remove(regridder.id).map(drop))
}
