//! The state of an interface whose calls name no task, since each process is one.

use couplet::{Error, Result};
use parking_lot::Mutex;

/// A value for a `static`, which its first call makes. Any thread may call, but only one at a time.
pub struct OnePerProcess<T>(Mutex<Option<T>>);

#[expect(unsafe_code)]
// SAFETY: a lock guards the value, and the caller of `new` vouches that it may change threads.
unsafe impl<T> Sync for OnePerProcess<T> {}

impl<T: Default> OnePerProcess<T> {
    /// # Safety
    ///
    /// `T` is tied to a thread only by `Rc`s, and every clone of those stays within it.
    #[expect(unsafe_code)]
    pub const unsafe fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Runs `work` on the value. It never waits for another call, which may itself wait for ever.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let busy = || Error::invalid("another call is under way; call from one thread at a time");
        work(self.0.try_lock().ok_or_else(busy)?.get_or_insert_default())
    }
}
