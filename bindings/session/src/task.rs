//! A component with all of its fields and loans, for a language that knows them by number.

use couplet::{
    Component, Consume, Consumer, DType, Error, Grid, Produce, Producer, Result, Status,
    interop::{self, SlotLoan, ViewLoan},
};

use crate::{
    Attempt,
    loan::{LentArray, LoanEnd, LoanMemory},
};

/// All that shares one task's state, which a binding keeps under one lock. Producers and consumers
/// stay to the end, since the other language may still point into their memory.
pub struct Session {
    who: String,
    /// First, so that loans end before their component is dropped.
    fields: Vec<HeldField>,
    component: Option<Component>,
}

#[expect(unsafe_code)]
// SAFETY: the core's handles are tied to a thread only by the `Rc`s that they share. All of those
// are in this one value: bindings declare fields through it, and end a component that leaves at once.
unsafe impl Send for Session {}

/// A field and what it has lent. The loan comes first, so that it is dropped first.
enum HeldField {
    Producer(Option<SlotLoan>, Producer),
    Consumer(Option<ViewLoan>, Consumer),
}

impl Session {
    /// For a task that has just joined.
    pub fn new(component: Component) -> Self {
        Self {
            who: format!("{}[{}]", component.name(), component.rank()),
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
        for field in 0..self.fields.len() {
            self.end_loan(field, LoanEnd::Discard)?;
        }
        self.component.take().ok_or_else(|| gone(&self.who))
    }

    /// Declares a field to send, and returns its number.
    pub fn produce(&mut self, name: &str, grid: &Grid, options: Produce) -> Result<usize> {
        let producer = self.component()?.produce(name, grid, options)?;
        Ok(self.hold(HeldField::Producer(None, producer)))
    }

    /// Declares a field to get, and returns its number.
    pub fn consume(&mut self, name: &str, grid: &Grid, options: Consume) -> Result<usize> {
        let consumer = self.component()?.consume(name, grid, options)?;
        Ok(self.hold(HeldField::Consumer(None, consumer)))
    }

    fn hold(&mut self, field: HeldField) -> usize {
        self.fields.push(field);
        self.fields.len() - 1
    }

    /// The producer with this number.
    #[inline]
    pub fn producer(&mut self, field: usize) -> Result<&mut Producer> {
        match self.fields.get_mut(field) {
            Some(HeldField::Producer(_, producer)) => Ok(producer),
            _ => Err(wrong_kind()),
        }
    }

    /// The consumer with this number.
    #[inline]
    pub fn consumer(&mut self, field: usize) -> Result<&mut Consumer> {
        match self.fields.get_mut(field) {
            Some(HeldField::Consumer(_, consumer)) => Ok(consumer),
            _ => Err(wrong_kind()),
        }
    }

    /// Lends a producer's slot or a consumer's view until [`Self::end_loan`], if it is due.
    #[inline(always)]
    pub fn lend(&mut self, field: usize, dtype: DType, at: Attempt) -> Result<Status<LoanMemory>> {
        let Attempt { time, waits } = at;
        Ok(match self.fields.get_mut(field).ok_or_else(wrong_kind)? {
            HeldField::Producer(loan, producer) => {
                interop::lend_slot(producer, time, dtype, waits, loan)?.map(
                    #[inline(always)]
                    |()| {
                        let (values, fractions) = loan.as_mut().expect("it is lent").memory();
                        LoanMemory {
                            values: LentArray::new(&raw mut *values, dtype.size()),
                            fractions: Some(LentArray::new(&raw mut *fractions, size_of::<f64>())),
                        }
                    },
                )
            }
            HeldField::Consumer(loan, consumer) => {
                interop::lend_view(consumer, time, dtype, waits, loan)?.map(
                    #[inline(always)]
                    |()| LoanMemory {
                        values: LentArray::new(
                            loan.as_ref().expect("it is lent").bytes(),
                            dtype.size(),
                        ),
                        fractions: None,
                    },
                )
            }
        })
    }

    /// Takes a field's slot or view back, and tells whether it had one out.
    #[inline(always)]
    pub fn end_loan(&mut self, field: usize, how: LoanEnd) -> Result<bool> {
        match self.fields.get_mut(field).ok_or_else(wrong_kind)? {
            HeldField::Producer(loan, _) => match loan.take() {
                Some(slot) if how == LoanEnd::Commit => slot.commit().map(|()| true),
                slot => Ok(slot.is_some()),
            },
            HeldField::Consumer(loan, _) => {
                let was_out = loan.is_some();
                *loan = None;
                Ok(was_out)
            }
        }
    }
}

fn gone(who: &str) -> Error {
    Error::invalid(format!("{who} has left the run"))
}

#[cold]
fn wrong_kind() -> Error {
    Error::invalid("the handle is of the wrong kind")
}
