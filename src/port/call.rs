//! One `send` or `get`: which field it concerns, what it waits for, and how it ended.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use crate::shm::{Blocker, Peer};

/// What a `send` or a `get` did. Only [`Status::Done`] touches the caller's array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// With a tag of a whole word, a `Result` of it is returned in registers.
#[repr(usize)]
pub enum Status<T = ()> {
    /// The field was sent or got; the in-place forms lend their memory here.
    Done(T),
    /// Nothing is due at this time.
    NotDue,
    /// The get would need a sample from before time 0 or before the restart that added its
    /// consumer, or its optional field has no producer.
    NoData,
    /// Only from the `try_` forms: the call would have had to wait, and is still due.
    WouldBlock,
}

impl<T> Status<T> {
    /// Whether the field was sent or got.
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done(_))
    }

    /// What was lent, if anything was.
    pub fn done(self) -> Option<T> {
        match self {
            Self::Done(value) => Some(value),
            _ => None,
        }
    }

    /// The same status, with `change` applied to what was lent.
    #[inline(always)]
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Status<U> {
        match self {
            Self::Done(lent) => Status::Done(change(lent)),
            Self::NotDue => Status::NotDue,
            Self::NoData => Status::NoData,
            Self::WouldBlock => Status::WouldBlock,
        }
    }

    #[inline(always)]
    pub(crate) fn and_then<U, E>(
        self,
        then: impl FnOnce(T) -> Result<Status<U>, E>,
    ) -> Result<Status<U>, E> {
        match self {
            Self::Done(value) => then(value),
            Self::NotDue => Ok(Status::NotDue),
            Self::NoData => Ok(Status::NoData),
            Self::WouldBlock => Ok(Status::WouldBlock),
        }
    }
}

impl Status {
    /// That of a due call which is ready, or would have to wait.
    #[inline(always)]
    pub(crate) fn done_if(is_ready: bool) -> Self {
        if is_ready {
            Self::Done(())
        } else {
            Self::WouldBlock
        }
    }
}

/// Whether a call may wait.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patience {
    Wait,
    Try,
}

/// One `send` or `get`, while it is being made.
pub(crate) struct OngoingCall {
    pub time: f64,
    pub patience: Patience,
    /// When it first slept, from which its time-out counts.
    pub first_sleep: Option<Instant>,
}

impl Patience {
    #[inline]
    pub fn waiting_if(waits: bool) -> Self {
        if waits { Self::Wait } else { Self::Try }
    }

    /// A call at `time` that is so patient.
    #[inline]
    pub fn at(self, time: f64) -> OngoingCall {
        OngoingCall {
            time,
            patience: self,
            first_sleep: None,
        }
    }
}

impl OngoingCall {
    /// Whether it may end without its sample, to be made again. Its array must then be as it was.
    #[inline]
    pub fn may_give_up(&self, label: &Label) -> bool {
        self.patience == Patience::Try || label.timeout.is_some()
    }
}

/// Which declaration of a task a call concerns.
pub(crate) struct Label {
    pub field: String,
    pub produces: bool,
    /// Among the task's productions, or among its consumptions.
    pub index: usize,
    pub timeout: Option<Duration>,
}

impl Label {
    /// As in [`shm_layout::Awaited::port`].
    pub fn port(&self) -> u32 {
        let (index, produces) = (self.index, self.produces);
        shm_layout::PortId { index, produces }.to_bits()
    }

    pub fn verb(&self) -> &'static str {
        if self.produces { "send" } else { "get" }
    }
}

/// A call that cannot go on until a peer's counter reaches `needed`.
pub(crate) struct Stall {
    pub peer: Peer,
    pub needed: u64,
    pub label: Rc<Label>,
    pub time: f64,
}

impl Stall {
    pub fn new(blocker: Blocker<'_>, label: &Rc<Label>, time: f64) -> Self {
        Self {
            peer: blocker.peer.clone(),
            needed: blocker.needed,
            label: label.clone(),
            time,
        }
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.peer.signal().get() >= self.needed
    }

    pub fn role(&self) -> &'static str {
        if self.label.produces {
            "consumer"
        } else {
            "producer"
        }
    }
}
