//! One task's objects, which Python may use from any thread, but from one at a time.

use std::{
    cell::Cell,
    sync::{Arc, OnceLock},
};

use couplet::{Error, Setup};
use parking_lot::Mutex;
use pyo3::prelude::*;
use session::{Door, Session};

use crate::error::Result;

thread_local! {
    /// What a signal handler raised during this thread's wait.
    static SIGNALLED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

pub struct SharedSession {
    who: String,
    session: Mutex<Session>,
    /// Why the task gives up, once it does.
    reason: Arc<OnceLock<String>>,
}

impl SharedSession {
    pub fn join(setup: Setup) -> couplet::Result<Self> {
        let reason = Arc::new(OnceLock::new());
        let given_up = reason.clone();
        let component =
            (setup.interrupt(move || signalled() || given_up.get().is_some())).join()?;
        let session = Session::new(component);
        Ok(Self {
            who: session.who().to_owned(),
            session: Mutex::new(session),
            reason,
        })
    }

    /// Does a job without the GIL. It never waits for the lock: the holder may be waiting for a field
    /// that this very call would bring about, or be the code that a signal handler interrupted.
    pub fn call<T: Send>(
        &self,
        job: impl FnOnce(&mut Session) -> couplet::Result<T> + Send,
    ) -> Result<T> {
        let _door = Door::enter();
        let attempt = || {
            let done = self.session.try_lock().map(|mut session| job(&mut session));
            self.honour_reason();
            done
        };
        let done = Python::attach(|py| py.detach(attempt));
        if let Some(exception) = SIGNALLED.take() {
            return Err(exception.into());
        }
        Ok(done.unwrap_or_else(|| {
            Err(Error::invalid(format!(
                "{} is inside another call: a component and its fields serve one thread at a time",
                self.who
            )))
        })?)
    }

    /// Fails the run now or, if a call is under way, as soon as that has given up its wait.
    pub fn abandon(&self, reason: String) {
        self.reason.get_or_init(|| reason);
        self.honour_reason();
    }

    fn honour_reason(&self) {
        if let Some(reason) = self.reason.get()
            && let Some(mut session) = self.session.try_lock()
            && let Ok(component) = session.leave()
        {
            component.abandon(reason);
        }
    }
}

/// Runs Python's signal handlers, and tells whether one of them raised.
fn signalled() -> bool {
    let raised = Door::call_back(|| Python::try_attach(|py| py.check_signals().err())).flatten();
    raised.map(|error| SIGNALLED.set(Some(error))).is_some()
}
