//! A field's state, which a task and the model's handle take turns with.

use std::{
    cell::Cell,
    ops::{Deref, DerefMut},
    rc::Rc,
};

use super::{Label, Stall};
use crate::time::Timeline;

/// An outlet or an inlet, as far as the timing of calls goes.
pub(crate) trait Timed {
    /// `None` once the field is closed.
    fn timeline(&mut self) -> Option<&mut Timeline>;
}

/// One declaration's state, which the task and the handle share. It is empty until the run starts,
/// and while it is leased.
pub(crate) struct Port<S> {
    pub label: Rc<Label>,
    state: Cell<Option<Box<S>>>,
    /// Whether [`Self::install`] was called.
    pub connected: Cell<bool>,
    /// What the latest `try_` call would have waited for.
    pub stall: Cell<Option<Stall>>,
}

impl<S> Port<S> {
    pub fn new(label: Label) -> Rc<Self> {
        Rc::new(Self {
            label: Rc::new(label),
            state: Cell::new(None),
            connected: Cell::new(false),
            stall: Cell::new(None),
        })
    }

    pub fn install(&self, state: S) {
        self.state.set(Some(Box::new(state)));
        self.connected.set(true);
    }

    #[inline]
    pub fn lease(self: &Rc<Self>) -> Option<Lease<S>> {
        Some(Lease {
            state: Some(self.state.take()?),
            port: self.clone(),
        })
    }
}

/// Sole use of a port's state. Unlike a borrow it has no lifetime, so a binding can keep one.
pub(crate) struct Lease<S> {
    state: Option<Box<S>>,
    pub port: Rc<Port<S>>,
}

impl<S> Deref for Lease<S> {
    type Target = S;

    #[inline]
    fn deref(&self) -> &S {
        self.state.as_ref().expect("held until dropped")
    }
}

impl<S> DerefMut for Lease<S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut S {
        self.state.as_mut().expect("held until dropped")
    }
}

impl<S> Drop for Lease<S> {
    #[inline(always)]
    fn drop(&mut self) {
        // The port is empty, which the compiler cannot know.
        std::mem::forget(self.port.state.replace(self.state.take()));
    }
}
