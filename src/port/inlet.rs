//! The receiving side of one field in one task: its cursors, and the transfer out of the rings.

use std::ops::Range;

use shm_layout::Stopwatch;

use super::Timed;
use crate::{
    element::{Cells, CellsMut, DType},
    error::Result,
    plan::InletPlan,
    regrid::{ExactSum, Output, Piece, Sample, Threads, Transfer},
    run::{budget::Account, stopwatch::SampledTimer},
    shm::{Blocker, Reader},
    time::{Demand, Filter, Format, Need, Timeline},
};

/// Where one producer tile is read.
pub(crate) struct TileReader {
    pub reader: usize,
    pub ring: usize,
    pub format: Format,
    pub cells: usize,
}

pub(crate) struct Inlet {
    pub timeline: Timeline,
    pub demand: Demand,
    pub closed: bool,
    /// The element type that loses nothing.
    pub dtype: DType,
    /// The budget that this inlet enters, and its share of it.
    pub account: Option<(usize, Account)>,
    /// One for each producing component.
    readers: Vec<Reader>,
    /// By part; `None` for a tile that this task does not need.
    sources: Vec<Option<Box<TileReader>>>,
    transfer: Transfer,
    /// Holds a view that is not a stretch of one slot.
    pub scratch: Vec<u64>,
    timer: SampledTimer,
}

/// Bytes of a secured sample that need no transfer.
pub(crate) struct InSlot {
    part: usize,
    sample: u64,
    bytes: Range<usize>,
}

impl Timed for Inlet {
    #[inline]
    fn timeline(&mut self) -> Option<&mut Timeline> {
        (!self.closed).then_some(&mut self.timeline)
    }
}

impl Inlet {
    pub fn new(
        timeline: Timeline,
        plan: &InletPlan,
        readers: Vec<Reader>,
        sources: Vec<Option<Box<TileReader>>>,
        transfer: Transfer,
    ) -> Self {
        let mut inlet = Self {
            timeline,
            demand: plan.demand,
            closed: false,
            dtype: plan.dtype,
            account: plan.budget.map(|budget| (budget, Account::default())),
            readers,
            sources,
            transfer,
            scratch: Vec::new(),
            timer: SampledTimer::default(),
        };
        inlet.release();
        inlet
    }

    /// The lowest sample that a future get can need.
    #[inline]
    pub fn lowest(&self) -> u64 {
        self.demand.lowest(self.timeline.next())
    }

    /// Moves the cursors up to that sample.
    #[inline]
    pub fn release(&mut self) {
        let lowest = self.lowest();
        self.readers
            .iter_mut()
            .for_each(|reader| reader.release(lowest));
    }

    /// Gives up the gets that were due before `time`.
    pub fn pass(&mut self, time: f64) {
        self.timeline.pass(time);
        self.release();
    }

    pub fn close(&mut self) {
        self.closed = true;
        self.readers.iter_mut().for_each(Reader::close);
    }

    /// Finds what a get needs in every ring. `Ok(Some(seat))` is a producer that ended without it.
    #[inline]
    pub fn secure(&mut self, need: Need) -> Result<Option<usize>, Blocker<'_>> {
        let (first, last) = match need {
            Need::Nothing => return Ok(None),
            Need::One(sample) => (sample, sample),
            Need::Between(sample, _) => (sample, sample + 1),
        };
        for reader in &mut self.readers {
            if let Some(seat) = reader.secure(first..last + 1)? {
                return Ok(Some(seat));
            }
        }
        Ok(None)
    }

    /// Carries the secured samples into the caller's arrays.
    #[inline]
    pub fn deliver(
        &mut self,
        need: Need,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
        threads: &Threads,
        stopwatch: &Stopwatch,
    ) -> Result<()> {
        let mut timer = self.timer;
        let carried = timer.time(stopwatch, || self.carry(need, values, coverage, threads));
        self.timer = timer;
        carried
    }

    #[inline]
    fn carry(
        &mut self,
        need: Need,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
        threads: &Threads,
    ) -> Result<()> {
        let (first, later) = match need {
            Need::Nothing => return Ok(()),
            Need::One(sample) => (sample, None),
            Need::Between(sample, weight) => (sample, Some(weight)),
        };
        let (readers, sources) = (&self.readers, &self.sources);
        let piece = |part: usize| {
            let source = sources[part]
                .as_deref()
                .expect("the transfer reads this part");
            let sample = |sample| {
                let slot = readers[source.reader].slot(source.ring, sample);
                let [values, fractions] = source.format.spans(source.cells);
                Sample {
                    values: Cells {
                        dtype: source.format.dtype,
                        bytes: &slot[values],
                    },
                    fraction: source
                        .format
                        .fraction
                        .then(|| bytemuck::cast_slice(&slot[fractions])),
                }
            };
            Piece {
                sample: sample(first),
                later: later.map(|weight| (sample(first + 1), weight)),
            }
        };
        let Some((_, account)) = &mut self.account else {
            return self.transfer.apply(
                &piece,
                Output {
                    values,
                    coverage,
                    integral: None,
                },
                threads,
            );
        };
        let mut integral = ExactSum::default();
        self.transfer.apply(
            &piece,
            Output {
                values,
                coverage,
                integral: Some(&mut integral),
            },
            threads,
        )?;
        let steps = match self.demand.filter {
            Filter::Mean => self.demand.window(self.timeline.next()).count(),
            _ => 1,
        };
        account.received.entry(steps).or_default().merge(&integral);
        Ok(())
    }

    /// Where the result of a get already lies, as `dtype`, if it does.
    #[inline]
    pub fn in_slot(&self, need: Need, dtype: DType) -> Option<InSlot> {
        let Need::One(sample) = need else { return None };
        let (part, cells) = self.transfer.unchanged()?;
        let format = self.sources[part].as_ref()?.format;
        let bytes = cells.start * dtype.size()..cells.end * dtype.size();
        let plain = format.dtype == dtype && !format.fraction && self.account.is_none();
        plain.then_some(InSlot {
            part,
            sample,
            bytes,
        })
    }

    #[inline]
    fn ring(&self, place: &InSlot) -> (&Reader, usize) {
        let source = self.sources[place.part]
            .as_ref()
            .expect("`in_slot` found the part");
        (&self.readers[source.reader], source.ring)
    }

    #[inline]
    pub fn bytes(&self, place: &InSlot) -> &[u8] {
        let (reader, ring) = self.ring(place);
        &reader.slot(ring, place.sample)[place.bytes.clone()]
    }

    /// Copies what has been published of those bytes, from `done` on, and counts it. It stops short if
    /// the ring has no pieces or has ended.
    #[inline]
    pub fn copy_pieces(
        &self,
        place: &InSlot,
        out: &mut [u8],
        done: &mut usize,
    ) -> Result<(), Blocker<'_>> {
        let ((reader, ring), Range { start, end }) = (self.ring(place), place.bytes.clone());
        while *done < out.len() {
            let Some(filled) = reader.beginning(ring, place.sample, start + *done)? else {
                break;
            };
            let new = &filled[start + *done..end.min(filled.len())];
            out[*done..][..new.len()].copy_from_slice(new);
            *done += new.len();
        }
        Ok(())
    }
}
