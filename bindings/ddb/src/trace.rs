//! Diagnostic output, by the level of `MCLSetTracelevel`.

use std::{
    ffi::c_int,
    fmt::Display,
    io::Write,
    sync::atomic::{AtomicI32, Ordering::Relaxed},
};

static LEVEL: AtomicI32 = AtomicI32::new(0);

#[derive(Clone, Copy)]
pub enum Level {
    Error = -1,
    Critical = 0,
    Warning = 1,
    Remark = 2,
    Flow = 3,
    Everything = 4,
}

pub fn set_level(level: c_int) {
    LEVEL.store(level.max(Level::Error as c_int), Relaxed);
}

/// Prints a line on stderr, which may well be closed.
#[inline]
pub fn trace(level: Level, message: impl Display) {
    if level as c_int <= LEVEL.load(Relaxed) {
        let task = couplet::interop::model_task().map(|task| format!(" task {}", task.id));
        let line = format!("couplet-ddb{}: {message}\n", task.unwrap_or_default());
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
