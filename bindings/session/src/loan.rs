//! Slots and views that another language holds pointers into.

use std::any::Any;

use couplet::{Element, Result, Slot, View, interop};

/// Where lent elements lie.
#[derive(Clone, Copy)]
pub struct LentArray {
    /// Of the first element. Its provenance is exposed.
    pub address: usize,
    /// The number of elements.
    pub len: usize,
}

impl LentArray {
    fn new<T>(elements: *const [T]) -> Self {
        let (address, len) = (elements.expose_provenance(), elements.len());
        Self { address, len }
    }
}

/// What a slot or a view lends. It stays allocated and in place while its session lives.
#[derive(Clone, Copy)]
pub struct LoanMemory {
    /// Of the element type that was asked for. Those of a view must not be written.
    pub values: LentArray,
    /// Of `f64`. Only a slot has them, and they are empty unless its field has a fraction.
    pub fractions: Option<LentArray>,
}

/// What becomes of a slot that is given back. A view ends alike either way.
#[derive(Clone, Copy, PartialEq)]
pub enum LoanEnd {
    /// It is sent.
    Commit,
    /// Nothing is sent, and the send is still due.
    Discard,
}

/// The place for a slot or a view of one element type.
trait LoanPlace: Any {
    /// Tells whether there was a loan to end.
    fn end(&mut self, how: LoanEnd) -> Result<bool>;
}

impl<T: Element> LoanPlace for Option<Slot<'static, T>> {
    fn end(&mut self, how: LoanEnd) -> Result<bool> {
        match self.take() {
            Some(slot) if how == LoanEnd::Commit => slot.commit().map(|()| true),
            slot => Ok(slot.is_some()),
        }
    }
}

impl<T: Element> LoanPlace for Option<View<'static, T>> {
    fn end(&mut self, _: LoanEnd) -> Result<bool> {
        Ok(self.take().is_some())
    }
}

/// Holds a field's loan, whatever its element type. Only the first loan of a type allocates.
#[derive(Default)]
pub(crate) struct Shelf(Option<Box<dyn LoanPlace>>);

impl Shelf {
    #[inline]
    pub fn keep_slot<T: Element>(&mut self, mut slot: Slot<'_, T>) -> LoanMemory {
        let (values, fractions) = slot.with_fraction();
        let values = LentArray::new(&raw mut *values);
        let fractions = Some(LentArray::new(&raw mut *fractions));
        self.keep(Some(interop::detach_slot(slot)));
        LoanMemory { values, fractions }
    }

    #[inline]
    pub fn keep_view<T: Element>(&mut self, view: View<'_, T>) -> LoanMemory {
        let (values, fractions) = (LentArray::new::<T>(&*view), None);
        self.keep(Some(interop::detach_view(view)));
        LoanMemory { values, fractions }
    }

    #[inline]
    fn keep<P: LoanPlace>(&mut self, loan: P) {
        let place = self.0.as_deref_mut().map(|place| place as &mut dyn Any);
        match place.and_then(|place| place.downcast_mut::<P>()) {
            Some(place) => *place = loan,
            None => self.0 = Some(Box::new(loan)),
        }
    }

    #[inline]
    pub fn end(&mut self, how: LoanEnd) -> Result<bool> {
        self.0.as_mut().map_or(Ok(false), |place| place.end(how))
    }
}
