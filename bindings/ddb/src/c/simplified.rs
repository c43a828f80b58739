//! The simplified interface's registration.

use std::ffi::{c_char, c_int};

use couplet::Result;

use super::{id, name, spanned, ticks};
use session::pointers::array;

use crate::{
    geometry::{Geometry, Ticks},
    process::enter,
    request::BrokerVariable,
    roster::Broker,
    simplified::{Opening, Simplified, Wish},
    task::{BrokerPhase, new_model},
};

/// The type code of `double`, which the simplified interface is for.
const DOUBLE: c_int = 9;

/// Runs a subroutine of the simplified interface.
fn collect(entry: &str, body: impl FnOnce(&mut Simplified) -> Result<()>) {
    enter(entry, |state| {
        state.task.expect(BrokerPhase::Before)?;
        body(&mut state.simplified).inspect_err(|error| {
            let first = &mut state.simplified.fault;
            first.get_or_insert(error.clone().context(entry));
        })
    });
}

/// Starts the simplified registration, on every task. `tid[0]` is the model's host, and `wrap` has
/// three elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn StartRegistration(
    RB_tid: c_int,
    tid: *const c_int,
    numTasks: c_int,
    runName: *const c_char,
    startTime: f64,
    endTime: f64,
    numModels: c_int,
    modelName: *const c_char,
    wrap: *const f64,
) {
    // SAFETY: the contract.
    collect("StartRegistration", |simplified| unsafe {
        let tids = array("tid", tid, numTasks as usize)?;
        simplified.start(Opening {
            broker_tid: RB_tid,
            broker: Broker::new(name(runName, c_int::MAX)?, [startTime, endTime], numModels)?,
            model: new_model(tids, name(modelName, 128)?, Ticks::default())?,
            geometry: Geometry::new(array("wrap", wrap, 3)?)?,
        })
    });
}

/// Registers a grid. The one named "supply" is that on which the model produces.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RegCoord(
    coordName: *const c_char,
    lonTicks: *const f64,
    numLon: c_int,
    latTicks: *const f64,
    numLat: c_int,
    vertTicks: *const f64,
    numVert: c_int,
) {
    // SAFETY: the contract.
    collect("RegCoord", |simplified| unsafe {
        let ticks = ticks([lonTicks, latTicks, vertTicks], [numLon, numLat, numVert])?;
        simplified.add_coordinates(name(coordName, c_int::MAX)?, ticks)
    });
}

/// Registers this task's part of a variable of doubles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RegVarProduce(
    VarName: *const c_char,
    numDims: c_int,
    lon0: c_int,
    numLon: c_int,
    lat0: c_int,
    numLat: c_int,
    vert0: c_int,
    numVert: c_int,
    frequency: f64,
) {
    // SAFETY: the contract.
    collect("RegVarProduce", |simplified| unsafe {
        simplified.add(Wish {
            variable: BrokerVariable::new(name(VarName, c_int::MAX)?, DOUBLE, numDims, frequency)?,
            window: spanned([lon0, numLon], [lat0, numLat], [vert0, numVert]),
            consumes: None,
        })
    });
}

/// Asks for a variable of doubles on a part of the grid `coordName`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RegVarConsume(
    VarName: *const c_char,
    numDims: c_int,
    lon0: c_int,
    numLon: c_int,
    lat0: c_int,
    numLat: c_int,
    vert0: c_int,
    numVert: c_int,
    frequency: f64,
    missingValue: f64,
    coordName: *const c_char,
) {
    // SAFETY: the contract.
    collect("RegVarConsume", |simplified| unsafe {
        simplified.add(Wish {
            variable: BrokerVariable::new(name(VarName, c_int::MAX)?, DOUBLE, numDims, frequency)?,
            window: spanned([lon0, numLon], [lat0, numLat], [vert0, numVert]),
            consumes: Some((name(coordName, c_int::MAX)?, missingValue)),
        })
    });
}

/// Ends the simplified registration, and waits until every task has. If it fails, var_id returns -1.
#[unsafe(no_mangle)]
pub extern "C" fn EndRegistration() {
    enter("EndRegistration", |state| {
        state.task.expect(BrokerPhase::Before)?;
        let ended = state.simplified.end(&mut state.task);
        ended.inspect_err(|error| state.simplified.fault = Some(error.clone()))
    });
}

/// The id of a variable of the simplified interface, for MCLSendData and MCLGetData; or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn var_id(VarName: *const c_char) -> c_int {
    id(enter("var_id", |state| {
        // SAFETY: the contract.
        state.simplified.id(&unsafe { name(VarName, c_int::MAX) }?)
    }))
}
