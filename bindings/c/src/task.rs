//! A component and all of its fields and loans, which share state and so live under one lock.

use std::{
    any::Any,
    collections::HashSet,
    ffi::{CString, c_char},
};

use couplet::{Component, Consumer, Element, Producer, Result, Slot, View};

use crate::{
    status::c_string,
    table::{self, Entry, Table},
};

pub(crate) static TASKS: Table<Task> = Table::new();

pub(crate) struct Task {
    /// First, so that loans end before their component is dropped.
    fields: Vec<Field>,
    pub component: Component,
    strings: HashSet<CString>,
    /// What the last `couplet_all_gather` lent: where each message starts, and all their bytes.
    pub messages: (Vec<usize>, Vec<u8>),
}

// SAFETY: the core's handles are not `Send` because they share `Rc`s and cells. All that share them
// are in this one value, none leaves it while another stays, and a lock guards it.
unsafe impl Send for Task {}

impl Entry for Task {
    const NOUN: &'static str = "component";
    const QUEUES: bool = false;
}

pub(crate) enum End {
    Producer(Producer),
    Consumer(Consumer),
}

struct Field {
    shelf: Shelf,
    end: End,
}

impl Task {
    pub fn new(component: Component) -> Self {
        Self {
            fields: Vec::new(),
            component,
            messages: Default::default(),
            strings: HashSet::new(),
        }
    }

    /// A string that lasts as long as the task; null for `None`.
    pub fn string(&mut self, text: Option<impl Into<Vec<u8>>>) -> *const c_char {
        let Some(text) = text.map(c_string) else {
            return std::ptr::null();
        };
        self.strings.insert(text.clone());
        self.strings
            .get(&text)
            .map_or(std::ptr::null(), |text| text.as_ptr())
    }

    /// Ends all loans, since a component cannot finish with one.
    pub fn into_component(self) -> Component {
        self.component
    }
}

/// Keeps the field that `declare` adds to the task with this handle, and returns the field's.
pub(crate) fn add_field(
    handle: u64,
    declare: impl FnOnce(&mut Component) -> Result<End>,
) -> Result<u64> {
    TASKS.with(handle, |task| {
        let (shelf, end) = (Shelf(None), declare(&mut task.component)?);
        task.fields.push(Field { shelf, end });
        Ok(table::handle_of_part(handle, task.fields.len()))
    })
}

/// Runs `work` on a field, unless `work` finds it to be of the other kind.
#[inline]
pub(crate) fn with_field<R>(
    handle: u64,
    work: impl FnOnce(&mut End, &mut Shelf) -> Option<Result<R>>,
) -> Result<R> {
    TASKS.with(handle, |task| {
        let field = task.fields.get_mut(table::part(handle).wrapping_sub(1));
        let outcome = field.and_then(|field| work(&mut field.end, &mut field.shelf));
        outcome.unwrap_or_else(|| Err(couplet::Error::invalid("the handle is of the wrong kind")))
    })
}

/// A slot or a view that C holds a pointer into.
pub(crate) trait Loan: Any + Sized {
    /// Ends the loan in the regular way.
    fn settle(self) -> Result<()>;
}

impl<T: Element> Loan for Slot<'static, T> {
    fn settle(self) -> Result<()> {
        self.commit()
    }
}

impl<T: Element> Loan for View<'static, T> {
    fn settle(self) -> Result<()> {
        Ok(())
    }
}

trait Place: Any {
    fn end(&mut self, settle: bool) -> Option<Result<()>>;
}

impl<L: Loan> Place for Option<L> {
    fn end(&mut self, settle: bool) -> Option<Result<()>> {
        let loan = self.take()?;
        Some(if settle { loan.settle() } else { Ok(()) })
    }
}

/// Holds a field's loan, whatever its element type. Only the first loan of a type allocates.
pub(crate) struct Shelf(Option<Box<dyn Place>>);

impl Shelf {
    #[inline]
    pub fn keep<L: Loan>(&mut self, loan: L) {
        let place = self.0.as_deref_mut().map(|place| place as &mut dyn Any);
        match place.and_then(|place| place.downcast_mut::<Option<L>>()) {
            Some(place) => *place = Some(loan),
            None => self.0 = Some(Box::new(Some(loan))),
        }
    }

    /// Settles or drops the loan. `None` if there is none.
    #[inline]
    pub fn end(&mut self, settle: bool) -> Option<Result<()>> {
        self.0.as_mut()?.end(settle)
    }
}
