//! Sleeping until a counter reaches a value.
//!
//! The owner stores the value and then looks for sleepers; a sleeper raises a flag and then looks at
//! the value. A sequentially consistent fence between the two steps on each side means that at least
//! one sees the other, so no wake-up is lost, and the owner makes no system call unless a flag is up.

use std::{
    sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst},
    time::Duration,
};

use super::atomics::{Atomics, RealAtomics};

/// Someone sleeps on the counter's own futex word.
const SLEEPER: u32 = 1;
/// Someone sleeps on the run's bell, waiting for this counter among others.
const BELL_SLEEPER: u32 = 2;
const FLAGS: u32 = SLEEPER | BELL_SLEEPER;

/// A counter that one task advances and any task can sleep on.
pub(crate) struct Signal<'a, A: Atomics = RealAtomics> {
    pub(super) value: &'a A::U64,
    pub(super) sleepers: &'a A::Futex,
}

impl<'a> From<&'a shm_layout::Counter> for Signal<'a> {
    #[inline]
    fn from(counter: &'a shm_layout::Counter) -> Self {
        Self {
            value: &counter.value,
            sleepers: &counter.sleepers,
        }
    }
}

impl<A: Atomics> Signal<'_, A> {
    /// The value. Whatever the owner did before advancing to it has happened.
    #[inline]
    pub fn get(&self) -> u64 {
        A::load(self.value, Acquire)
    }

    /// Sets the value and wakes whoever waits for it.
    #[inline]
    pub fn advance(&self, to: u64, bell: &A::Futex) {
        A::store(self.value, to, Release);
        A::fence(SeqCst);
        self.wake_any(bell);
    }

    /// Advances this and then another, with one fence for both.
    #[inline]
    pub fn advance_with(&self, to: u64, other: &Self, other_to: u64, bell: &A::Futex) {
        A::store(self.value, to, Release);
        other.advance(other_to, bell);
        self.wake_any(bell);
    }

    /// Like [`Self::advance`], which must follow soon: a sleeper that this misses wakes only then.
    #[inline]
    pub fn advance_meanwhile(&self, to: u64, bell: &A::Futex) {
        A::store(self.value, to, Release);
        self.wake_any(bell);
    }

    #[inline]
    fn wake_any(&self, bell: &A::Futex) {
        let word = A::futex_load(self.sleepers, Relaxed);
        if word & FLAGS != 0 {
            Self::wake(self.sleepers, word, bell);
        }
    }

    /// It takes no `&self`, which would make every caller keep its signal in memory.
    #[cold]
    fn wake(sleepers: &A::Futex, word: u32, bell: &A::Futex) {
        // Counting wake-ups above the flags keeps a sleeper that is on its way into the kernel from
        // taking the flag of a later one for its own.
        let flags = A::futex_swap(sleepers, (word | FLAGS).wrapping_add(1), Relaxed);
        if flags & SLEEPER != 0 {
            A::wake_all(sleepers);
        }
        if flags & BELL_SLEEPER != 0 {
            A::futex_add(bell, 1, Release);
            A::wake_all(bell);
        }
    }

    /// Sleeps unless the value is at least `needed`. The caller looks again afterwards.
    pub fn sleep(&self, needed: u64, at_most: Duration) {
        let word = A::futex_or(self.sleepers, SLEEPER, Relaxed) | SLEEPER;
        A::fence(SeqCst);
        if self.get() < needed {
            A::sleep(self.sleepers, word, at_most);
        }
    }
}

/// Sleeps unless one of the signals has reached the value beside it.
pub(crate) fn sleep_on_any<'a, A: Atomics>(
    mut signals: impl Iterator<Item = (Signal<'a, A>, u64)> + Clone,
    bell: &A::Futex,
    at_most: Duration,
) {
    let rung = A::futex_load(bell, Acquire);
    for (signal, _) in signals.clone() {
        A::futex_or(signal.sleepers, BELL_SLEEPER, Relaxed);
    }
    A::fence(SeqCst);
    if signals.all(|(signal, needed)| signal.get() < needed) {
        A::sleep(bell, rung, at_most);
    }
}
