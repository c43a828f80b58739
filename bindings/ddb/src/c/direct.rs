//! The direct interface's registration.

use std::ffi::{c_char, c_int};

use couplet::{DType, Result};

use super::{id, name, spanned, succeeded, ticks};
use session::pointers::array;

use crate::{
    geometry::Geometry,
    process::enter,
    request::{BrokerVariable, IndexSpan, Levels, Region, check_reserved},
    roster::Broker,
};

/// The contract holds for `vert` and `count` if the variable has three dimensions.
unsafe fn valued(
    dims: c_int,
    lon: IndexSpan,
    lat: IndexSpan,
    vert: *const f64,
    count: c_int,
) -> Result<Region> {
    // SAFETY: the contract.
    let values = unsafe { array("Vert", vert, if dims == 3 { count as usize } else { 0 }) }?;
    let levels = Levels::Values(values.to_vec());
    Ok(Region { lon, lat, levels })
}

/// Makes this task the registration broker. Returns 1 on success, 0 on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MCLIAmRegistrationBroker(
    runName: *const c_char,
    startTime: f64,
    endTime: f64,
    modelTids: *const c_int,
    numModels: c_int,
) -> c_int {
    // SAFETY: the contract.
    succeeded(enter("MCLIAmRegistrationBroker", |state| unsafe {
        let broker = Broker::new(name(runName, c_int::MAX)?, [startTime, endTime], numModels)?;
        state
            .task
            .be_broker(broker, array("modelTids", modelTids, numModels as usize)?)
    }))
}

/// On a model's host: names its tasks and its grid. Returns 1 on success, 0 on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MCLStartMetaRegistration(
    tid: *const c_int,
    numTasks: c_int,
    modelName: *const c_char,
    numLon: c_int,
    numLat: c_int,
    numVert: c_int,
    lonTicks: *const f64,
    latTicks: *const f64,
    vertTicks: *const f64,
) -> c_int {
    // SAFETY: the contract.
    succeeded(enter("MCLStartMetaRegistration", |state| unsafe {
        let ticks = ticks([lonTicks, latTicks, vertTicks], [numLon, numLat, numVert])?;
        let tids = array("tid", tid, numTasks as usize)?;
        state.task.start_meta(tids, name(modelName, 128)?, ticks)
    }))
}

/// On a model's host: names a variable that it produces. Returns 1 on success, 0 on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MCLMetaRegister(
    VarName: *const c_char,
    nameLen: c_int,
    coordType: c_int,
    dataType: c_int,
    varType: c_int,
    numDims: c_int,
    frequency: f64,
) -> c_int {
    succeeded(enter("MCLMetaRegister", |state| {
        check_reserved(coordType, varType)?;
        // SAFETY: the contract.
        let name = unsafe { name(VarName, nameLen) }?;
        state
            .task
            .meta_register(BrokerVariable::new(name, dataType, numDims, frequency)?)
    }))
}

/// Ends a host's metaregistration. Returns 1 on success, 0 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn MCLEndMetaRegistration() -> c_int {
    succeeded(enter("MCLEndMetaRegistration", |state| {
        state.task.end_meta()
    }))
}

/// Waits until every task has called it. Returns 1 on success, 0 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn MCLStartRegistration() -> c_int {
    succeeded(enter("MCLStartRegistration", |state| {
        state.task.start_registration(None)
    }))
}

/// Registers this task's part of a variable. Returns an id for MCLSendData, or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MCLRegisterProduce(
    VarName: *const c_char,
    nameLen: c_int,
    coordType: c_int,
    dataType: c_int,
    varType: c_int,
    numDims: c_int,
    lon0: c_int,
    numLon: c_int,
    lat0: c_int,
    numLat: c_int,
    numVert: c_int,
    Vert: *const f64,
    frequency: f64,
) -> c_int {
    // SAFETY: the contract.
    id(enter("MCLRegisterProduce", |state| unsafe {
        check_reserved(coordType, varType)?;
        let variable = BrokerVariable::new(name(VarName, nameLen)?, dataType, numDims, frequency)?;
        let window = valued(numDims, [lon0, numLon], [lat0, numLat], Vert, numVert)?;
        state.task.produce(variable, window)
    }))
}

/// Asks for a variable on a part of this model's own grid. Returns an id for MCLGetData, or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MCLRegisterConsume(
    VarName: *const c_char,
    nameLen: c_int,
    coordType: c_int,
    dataType: c_int,
    varType: c_int,
    numDims: c_int,
    lon0: c_int,
    numLon: c_int,
    lat0: c_int,
    numLat: c_int,
    numVert: c_int,
    Vert: *const f64,
    frequency: f64,
) -> c_int {
    // SAFETY: the contract.
    id(enter("MCLRegisterConsume", |state| unsafe {
        check_reserved(coordType, varType)?;
        let variable = BrokerVariable::new(name(VarName, nameLen)?, dataType, numDims, frequency)?;
        let window = valued(numDims, [lon0, numLon], [lat0, numLat], Vert, numVert)?;
        state.task.consume(variable, window)
    }))
}

/// Registers a grid to interpolate to. Returns a token for LILRequestInterpolatedData, or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn LILRegisterCoordinates(
    VarName: *const c_char,
    numLon: c_int,
    numLat: c_int,
    numVert: c_int,
    lonTicks: *const f64,
    latTicks: *const f64,
    vertTicks: *const f64,
) -> c_int {
    // SAFETY: the contract.
    id(enter("LILRegisterCoordinates", |state| unsafe {
        let name = name(VarName, 128)?;
        let ticks = ticks([lonTicks, latTicks, vertTicks], [numLon, numLat, numVert]);
        state
            .task
            .add_coordinates(ticks.map_err(|error| error.context(name))?)
    }))
}

/// Asks for a variable on a part of a registered grid. `TickModulii` has three elements. Returns an
/// id for MCLGetData, or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn LILRequestInterpolatedData(
    VarName: *const c_char,
    nameLen: c_int,
    coordToken: c_int,
    dataType: c_int,
    varType: c_int,
    numDims: c_int,
    lon0: c_int,
    numLon: c_int,
    lat0: c_int,
    numLat: c_int,
    vert0: c_int,
    numVert: c_int,
    TickModulii: *const f64,
    frequency: f64,
) -> c_int {
    // SAFETY: the contract.
    id(enter("LILRequestInterpolatedData", |state| unsafe {
        check_reserved(0, varType)?;
        let variable = BrokerVariable::new(name(VarName, nameLen)?, dataType, numDims, frequency)?;
        let geometry = Geometry::new(array("TickModulii", TickModulii, 3)?)?;
        let window = spanned([lon0, numLon], [lat0, numLat], [vert0, numVert]);
        state
            .task
            .interpolate(variable, coordToken, geometry, window)
    }))
}

/// Sets the value that stands for missing data, in the source and in the result, before registration
/// ends. Returns 0 on success, and -1 for an unknown id or a type other than float and double.
#[unsafe(no_mangle)]
pub extern "C" fn LILSetMissingDefault(id: c_int, value: f64) -> c_int {
    set_missing(id, |_| value)
}

pub(crate) fn set_missing(id: c_int, read: impl FnOnce(DType) -> f64) -> c_int {
    succeeded(enter("LILSetMissingDefault", |state| {
        state.task.set_sentinel(id, read)
    })) - 1
}

/// Waits until every task has called it. Returns 1 on success, 0 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn MCLEndRegistration() -> c_int {
    succeeded(enter("MCLEndRegistration", |state| {
        state.task.end_registration(None)
    }))
}
