//! Sends in place: the memory that a model is lent to write a sample in, and what becomes of that.
//!
//! It is the slot itself, unless no slot takes the sample as it is or a copy is the faster way to fill it.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::{Outlet, Sent, check_nan, sample_in};
use crate::{
    error::Result,
    grid::{Grid, Run, Tile},
    regrid::PartSample,
    shm::{StoreChoice, Stores},
    time::fraction,
};

/// Private memory is made of these, so that it is aligned as a slot is.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct ScratchLine([u8; 64]);

impl Outlet {
    /// Decides which memory the due send is lent.
    #[inline]
    pub fn begin_loan(&mut self, choice: &StoreChoice) {
        let writer = self.unfiltered.map(|index| &self.streams[index].writer);
        self.loan = choice.begin_loan(writer.map_or(0, |it| it.slot_bytes()));
        self.lending = self
            .lendable()
            .filter(|_| self.loan.stores == Stores::Cached);
        self.lent_mut();
    }

    /// The stream whose slot can be lent. A small one is instead filled in one go.
    #[inline]
    pub(super) fn lendable(&self) -> Option<usize> {
        (self.unfiltered).filter(|&index| !self.streams[index].writer.is_small())
    }

    /// The memory to write the due send in, laid out as a slot.
    #[inline]
    pub fn lent_mut(&mut self) -> &mut [u8] {
        match self.lending {
            Some(index) => (self.streams[index].writer.slot_mut()).expect("the slot was claimed"),
            None => {
                let lines = self.lent_bytes().div_ceil(size_of::<ScratchLine>());
                self.scratch.resize(lines, ScratchLine::zeroed());
                cast_slice_mut(&mut self.scratch)
            }
        }
    }

    #[inline]
    fn lent_bytes(&self) -> usize {
        let [_, fractions] = self.format.spans(self.cells);
        fractions.end
    }

    /// The values and fractions in what [`Self::lent_mut`] gave.
    #[inline]
    pub fn lent(&self) -> PartSample<'_> {
        let slot = (self.lending).and_then(|index| self.streams[index].writer.slot());
        let slot = slot.unwrap_or(cast_slice(&self.scratch));
        sample_in(slot, self.format, self.cells)
    }

    /// Completes a send that has its slots, from the lent memory.
    #[inline(always)]
    pub fn commit(&mut self, choice: &StoreChoice) -> Result<()> {
        if self.reduces || !self.ledgers.is_empty() {
            self.take_in_lent(choice)?;
        }
        let (loan, len) = (std::mem::take(&mut self.loan), self.lent_bytes());
        match self.unfiltered.map(|index| &mut self.streams[index]) {
            None => {}
            Some(stream) if self.lending.is_some() => stream.publish(),
            Some(stream) => {
                // Pieces would slow the copy, and a reader that takes a view has no use for them.
                let bytes = &cast_slice(&self.scratch)[..len];
                (stream.writer).fill(loan.stores, |slot| slot.copy(0, bytes));
                stream.publish();
            }
        }
        self.advance();
        choice.end_loan(loan);
        Ok(())
    }

    /// Enters the lent memory in the ledgers and the windows.
    fn take_in_lent(&mut self, choice: &StoreChoice) -> Result<()> {
        let (before, rest) = self.streams.split_at_mut(self.lending.unwrap_or(0));
        let (stream, after) = rest.split_at_mut(usize::from(self.lending.is_some()));
        let slot = stream.first().and_then(|stream| stream.writer.slot());
        let slot = slot.unwrap_or(cast_slice(&self.scratch));
        let sample = sample_in(slot, self.format, self.cells);
        let (sent, number) = (Sent { sample, rows: &[] }, self.timeline.next());
        let runs = || packed_runs(&self.tile, &self.grid);
        let check_nan = || check_nan(self.nan, sample, self.format, &self.grid, runs());
        sent.enter_in(&mut self.ledgers, number, self.retains_for_checkpoint);
        (before.iter_mut().chain(after))
            .try_for_each(|stream| sent.reduce(number, stream, choice, &check_nan))
    }

    /// Refuses a fraction outside 0 to 1 in the lent memory, which has no halo and no holes.
    #[inline]
    pub fn check_lent_fractions(&self) -> Result<()> {
        match self.format.fraction {
            true => self.check_packed_fractions(self.lent()),
            false => Ok(()),
        }
    }

    /// The same for other memory that is laid out so.
    pub fn check_packed_fractions(&self, sample: PartSample) -> Result<()> {
        sample.fraction.map_or(Ok(()), |fractions| {
            let (grid, runs) = (&self.grid, packed_runs(&self.tile, &self.grid));
            fraction::check(fractions, sample.values, self.format.missing, grid, runs)
        })
    }

    /// Whether anything is made of the due send. If not, [`Self::commit`] reads no lent memory.
    pub fn is_read(&self) -> bool {
        self.unfiltered.is_some() || self.reduces || !self.ledgers.is_empty()
    }
}

/// A tile's runs in an array that has no halo and no holes.
fn packed_runs<'t>(tile: &'t Tile, grid: &Grid) -> impl Iterator<Item = Run> + use<'t> {
    tile.runs(grid).map(|run| Run {
        array: run.packed,
        ..run
    })
}
