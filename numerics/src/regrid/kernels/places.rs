//! Reading eight scattered places of an array with one check of its bounds.
//!
//! A check for each place would take about as long as the sum that it is read for.

use crate::regrid::simd::LANES;

/// An integer type that places are stored in.
pub(super) trait Place: Copy + Into<u32> {}
impl Place for u16 {}
impl Place for u32 {}

/// Groups of places in an array.
pub(super) struct Places<P> {
    groups: Vec<[P; LANES]>,
    /// No place is greater.
    greatest: usize,
}

/// Some of the groups.
#[derive(Clone, Copy)]
pub(super) struct Groups<'p, P> {
    groups: &'p [[P; LANES]],
    /// No place is greater.
    greatest: usize,
}

/// One of the groups.
#[derive(Clone, Copy)]
pub(super) struct PlaceGroup<'p, P> {
    places: &'p [P; LANES],
    /// No place is greater.
    greatest: usize,
}

impl<P: Place> Places<P> {
    pub fn new(mut groups: Vec<[P; LANES]>) -> Self {
        groups.shrink_to_fit();
        let greatest = groups
            .as_flattened()
            .iter()
            .map(|&place| place.into())
            .max();
        Self {
            greatest: greatest.unwrap_or(0) as usize,
            groups,
        }
    }

    #[inline(always)]
    pub fn groups(&self, range: std::ops::Range<usize>) -> Groups<'_, P> {
        Groups {
            groups: &self.groups[range],
            greatest: self.greatest,
        }
    }
}

impl<'p, P> Groups<'p, P> {
    #[inline(always)]
    pub fn get(self, number: usize) -> PlaceGroup<'p, P> {
        PlaceGroup {
            places: &self.groups[number],
            greatest: self.greatest,
        }
    }
}

impl<P: Place> PlaceGroup<'_, P> {
    #[inline(always)]
    pub fn places(self) -> [P; LANES] {
        *self.places
    }

    #[inline(always)]
    pub fn place(self, lane: usize) -> usize {
        self.places[lane].into() as usize
    }

    /// The `N` values from the place of a lane on. The check is the same for all lanes and groups, so
    /// the compiler makes it once.
    #[inline(always)]
    #[expect(
        unsafe_code,
        reason = "a check for each place doubles a kernel's instructions"
    )]
    pub fn read<T, const N: usize>(self, lane: usize, values: &[T]) -> &[T; N] {
        assert!(self.greatest + N <= values.len());
        let place = self.place(lane);
        // SAFETY: `Places::new` found no place above `greatest`, and nothing changes either of them.
        let run = unsafe { values.get_unchecked(place..place + N) };
        run.try_into().expect("it is that long")
    }
}
