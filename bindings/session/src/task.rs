//! A component with all of its fields and loans, for a language that knows them by number.

use couplet::{
    Component, Consume, Consumer, DType, Error, Grid, Produce, Producer, Result, Status, with_dtype,
};

use crate::{
    Attempt,
    loan::{LoanEnd, LoanMemory, Shelf},
};

/// All that shares one task's state, which a binding keeps under one lock. Producers and consumers
/// stay to the end, since the other language may still point into their memory.
pub struct Session {
    who: String,
    /// By the number of the field. First, so that loans end before their component is dropped.
    shelves: Vec<Shelf>,
    fields: Vec<HeldField>,
    component: Option<Component>,
}

#[expect(unsafe_code)]
// SAFETY: the core's handles are tied to a thread only by the `Rc`s that they share. All of those
// are in this one value: bindings declare fields through it, and end a component that leaves at once.
unsafe impl Send for Session {}

enum HeldField {
    Producer(Producer),
    Consumer(Consumer),
}

impl Session {
    /// For a task that has just joined.
    pub fn new(component: Component) -> Self {
        Self {
            who: format!("{}[{}]", component.name(), component.rank()),
            shelves: Vec::new(),
            fields: Vec::new(),
            component: Some(component),
        }
    }

    /// Such as `ocean[2]`.
    pub fn who(&self) -> &str {
        &self.who
    }

    /// The component, unless it has left.
    pub fn component(&mut self) -> Result<&mut Component> {
        self.component.as_mut().ok_or_else(|| gone(&self.who))
    }

    /// Takes the component to end it. Slots that are still out send nothing.
    pub fn leave(&mut self) -> Result<Component> {
        self.shelves.fill_with(Shelf::default);
        self.component.take().ok_or_else(|| gone(&self.who))
    }

    /// Declares a field to send, and returns its number.
    pub fn produce(&mut self, name: &str, grid: &Grid, options: Produce) -> Result<usize> {
        let producer = self.component()?.produce(name, grid, options)?;
        Ok(self.hold(HeldField::Producer(producer)))
    }

    /// Declares a field to get, and returns its number.
    pub fn consume(&mut self, name: &str, grid: &Grid, options: Consume) -> Result<usize> {
        let consumer = self.component()?.consume(name, grid, options)?;
        Ok(self.hold(HeldField::Consumer(consumer)))
    }

    fn hold(&mut self, field: HeldField) -> usize {
        self.shelves.push(Shelf::default());
        self.fields.push(field);
        self.fields.len() - 1
    }

    /// The producer with this number.
    #[inline]
    pub fn producer(&mut self, field: usize) -> Result<&mut Producer> {
        match self.fields.get_mut(field) {
            Some(HeldField::Producer(producer)) => Ok(producer),
            _ => Err(wrong_kind()),
        }
    }

    /// The consumer with this number.
    #[inline]
    pub fn consumer(&mut self, field: usize) -> Result<&mut Consumer> {
        match self.fields.get_mut(field) {
            Some(HeldField::Consumer(consumer)) => Ok(consumer),
            _ => Err(wrong_kind()),
        }
    }

    /// Lends a producer's slot or a consumer's view until [`Self::end_loan`], if it is due.
    #[inline]
    pub fn lend(&mut self, field: usize, dtype: DType, at: Attempt) -> Result<Status<LoanMemory>> {
        let held = self.fields.get_mut(field).ok_or_else(wrong_kind)?;
        let (shelf, Attempt { time, waits }) = (&mut self.shelves[field], at);
        with_dtype!(dtype, T => Ok(match held {
            HeldField::Producer(producer) => {
                let lent = if waits { producer.slot::<T>(time) } else { producer.try_slot(time) };
                lent?.map(|slot| shelf.keep_slot(slot))
            }
            HeldField::Consumer(consumer) => {
                let lent = if waits { consumer.view::<T>(time) } else { consumer.try_view(time) };
                lent?.map(|view| shelf.keep_view(view))
            }
        }))
    }

    /// Takes a field's slot or view back, and tells whether it had one out.
    #[inline]
    pub fn end_loan(&mut self, field: usize, how: LoanEnd) -> Result<bool> {
        self.shelves.get_mut(field).ok_or_else(wrong_kind)?.end(how)
    }
}

fn gone(who: &str) -> Error {
    Error::invalid(format!("{who} has left the run"))
}

#[cold]
fn wrong_kind() -> Error {
    Error::invalid("the handle is of the wrong kind")
}
