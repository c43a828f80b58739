//! The sending side of one tile of one field: its rings, open windows and ledgers.

mod loan;

use std::rc::Rc;

use numerics::Nan;

use self::loan::ScratchLine;
use super::{Ledger, Timed};
use crate::{
    element::Cells,
    error::Result,
    grid::{Grid, Run, Tile},
    hosts::Exports,
    plan::Stream,
    regrid::PartSample,
    shm::{Blocker, Fill, RingWriter, Segment, StoreChoice, Stores},
    time::{Demand, Format, Reduction, Timeline, WriteToSlot, fraction, refuse_nan},
};

/// One stream of the tile.
pub(crate) struct StreamWriter {
    pub demands: Vec<Demand>,
    pub format: Format,
    pub writer: RingWriter,
    /// For a reduction, from [`Outlet::open_windows`] on.
    pub window: Option<Reduction>,
    /// The sample of the stream that the due send goes into, if a get needs it.
    destination: Option<u64>,
    /// Whether the due send completes that sample.
    completes: bool,
    /// The lowest sample that the ring keeps for a checkpoint.
    retained: u64,
    /// The samples of the stream below this lack a send that was passed.
    first_whole: u64,
}

impl StreamWriter {
    pub fn new(stream: &Stream, writer: RingWriter) -> Self {
        Self {
            demands: stream.demands.clone(),
            format: stream.format,
            writer,
            window: None,
            destination: None,
            completes: false,
            retained: u64::MAX,
            first_whole: 0,
        }
    }

    /// Works out what becomes of the send with this number.
    #[inline]
    fn prepare(&mut self, sample: i64, retains_for_checkpoint: bool) {
        let mut demands = self.demands.iter();
        let destination = demands.find_map(|demand| demand.destination(sample));
        self.destination = destination.filter(|&number| number >= self.first_whole);
        self.completes = self.destination.is_some_and(|get| {
            self.window.is_none() || *self.demands[0].window(get as i64).end() == sample
        });
        if retains_for_checkpoint && self.completes {
            self.retained = first_retained(&self.demands, sample);
        }
    }

    #[inline(always)]
    fn publish(&mut self) {
        (self.writer).publish(self.destination.expect("a complete sample has a number"));
    }
}

pub(crate) struct Outlet {
    pub timeline: Timeline,
    pub grid: Grid,
    pub tile: Tile,
    pub format: Format,
    /// What a NaN that a reduction would leave out means.
    pub nan: Nan,
    pub cells: usize,
    pub streams: Vec<StreamWriter>,
    /// The stream that takes the due send into a slot as it is, if one does.
    unfiltered: Option<usize>,
    /// The same, if its slot is what a send in place is lent. Otherwise that is `scratch`.
    lending: Option<usize>,
    /// How the send in place that is under way fills that stream's slot.
    loan: Fill,
    /// The bytes of the caller's array, if a send is no more than a copy of that into a small slot.
    small_copy: Option<usize>,
    /// Whether any stream has a window.
    reduces: bool,
    pub ledgers: Vec<Ledger>,
    /// If tasks on other hosts read it.
    pub exports: Option<Box<Exports>>,
    /// Whether this is the field's first tile.
    pub is_first_tile: bool,
    pub closed: bool,
    /// Whether readers have cores on which to copy a sample out while it is copied in.
    pub in_pieces: bool,
    /// Whether a checkpoint may come, which needs samples that all readers are done with.
    retains_for_checkpoint: bool,
    /// Whether [`Self::grow`] has failed before.
    growth_failed: bool,
    /// The stretches between the halos; none if there is no halo.
    rows: Rc<[Run]>,
    /// Private memory to lend. Once it has a size it never moves.
    scratch: Vec<ScratchLine>,
}

impl Timed for Outlet {
    #[inline]
    fn timeline(&mut self) -> Option<&mut Timeline> {
        (!self.closed).then_some(&mut self.timeline)
    }
}

/// A sample, and the stretches of it that make up the tile. With none, all of it does.
struct Sent<'a> {
    sample: PartSample<'a>,
    rows: &'a [Run],
}

impl<'a> Sent<'a> {
    /// Copies the sample into the writer's claimed slot.
    fn copy_to(&self, writer: &mut RingWriter, format: Format, cells: usize, stores: Stores) {
        let [_, fractions] = format.spans(cells);
        writer.fill(stores, |slot| {
            self.for_each(|at, PartSample { values, fraction }| {
                slot.copy(at * values.dtype.size(), values.bytes);
                if let Some(fraction) = fraction {
                    let start = fractions.start + at * size_of::<f64>();
                    slot.copy(start, bytemuck::cast_slice(fraction));
                }
            })
        });
    }

    /// Calls `each` with every stretch's offset among the tile's cells, and its data.
    #[inline]
    fn for_each(&self, mut each: impl FnMut(usize, PartSample<'a>)) {
        if self.rows.is_empty() {
            return each(0, self.sample);
        }
        for row in self.rows {
            let span = row.array..row.array + row.len;
            let values = self.sample.values.slice(span.clone());
            let fraction = self.sample.fraction.map(|all| &all[span]);
            each(row.packed, PartSample { values, fraction });
        }
    }

    /// Adds the sample to a stream's open window, and publishes that if it is then complete. `check_nan`
    /// is asked first, if the sample may have a NaN.
    fn reduce(
        &self,
        number: i64,
        stream: &mut StreamWriter,
        choice: &StoreChoice,
        check_nan: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let Some(window) = stream.destination.and(stream.window.as_mut()) else {
            return Ok(());
        };
        window.begin(number);
        let mut add = |mut slot: Option<WriteToSlot>| {
            let mut outcome = Ok(());
            self.for_each(|at, PartSample { values, fraction }| {
                if outcome.is_ok() {
                    let slot = slot.as_deref_mut().map(|write| write as WriteToSlot);
                    outcome = window.add(at, values, fraction, slot);
                }
            });
            outcome
        };
        let writer = &mut stream.writer;
        match stream.completes {
            false => add(None),
            true => choice.filling(writer.slot_bytes(), |stores| {
                writer.fill(stores, |slot| {
                    add(Some(&mut |at, bytes| slot.copy(at, bytes)))
                })
            }),
        }?;
        if window.take_suspicion() {
            check_nan()?;
        }
        if stream.completes {
            stream.publish();
        }
        Ok(())
    }

    /// Enters the sample, which has this number, in the ledgers.
    fn enter_in(&self, ledgers: &mut [Ledger], number: i64, retains_for_checkpoint: bool) {
        for ledger in ledgers {
            ledger.tidy(match retains_for_checkpoint {
                true => first_retained(&[ledger.demand], number),
                false => u64::MAX,
            });
            self.for_each(|at, stretch| ledger.enter(number, at, stretch));
        }
    }
}

/// The values and the fractions in a slot.
#[inline]
pub(crate) fn split(slot: &mut [u8], format: Format, cells: usize) -> (&mut [u8], &mut [f64]) {
    let [values, fractions] = format.spans(cells);
    let (before, after) = slot[..fractions.end].split_at_mut(fractions.start);
    let fractions = if format.fraction {
        bytemuck::cast_slice_mut(after)
    } else {
        &mut []
    };
    (&mut before[values], fractions)
}

impl Outlet {
    pub fn new(
        timeline: Timeline,
        grid: &Grid,
        tile: &Tile,
        format: Format,
        retains_for_checkpoint: bool,
    ) -> Self {
        let cells = tile.cells(grid);
        let rows = match (tile.array_len(grid) == cells, cells) {
            (true, _) => Vec::new(),
            // An array that is all halo.
            (false, 0) => vec![Run {
                array: 0,
                packed: 0,
                global: 0,
                len: 0,
            }],
            (false, _) => tile.runs(grid).collect(),
        };
        Self {
            timeline,
            grid: grid.clone(),
            tile: tile.clone(),
            format,
            nan: Nan::Missing,
            cells,
            streams: Vec::new(),
            unfiltered: None,
            lending: None,
            loan: Fill::default(),
            small_copy: None,
            reduces: false,
            ledgers: Vec::new(),
            exports: None,
            is_first_tile: false,
            closed: false,
            in_pieces: false,
            retains_for_checkpoint,
            growth_failed: false,
            rows: rows.into(),
            scratch: Vec::new(),
        }
    }

    /// Keeps one copy of the rows of two fields, if they are the same. A list with holes has many.
    pub fn share_rows(&mut self, other: &Self) {
        if self.rows == other.rows {
            self.rows = other.rows.clone();
        }
    }

    /// Gives each reduction that has none its window.
    pub(super) fn open_windows(&mut self) -> Result<()> {
        for stream in self.streams.iter_mut().filter(|it| it.window.is_none()) {
            let demand = stream.demands.first().filter(|it| it.filter.is_reduction());
            let open = |demand| Reduction::new(demand, self.format, &self.grid, &self.tile);
            stream.window = demand.map(open).transpose()?;
            self.reduces |= stream.window.is_some();
        }
        Ok(())
    }

    /// Stops feeding rings that nobody reads, now or after a restart. This precedes the first send.
    pub fn drop_unread_streams(&mut self) -> Result<()> {
        self.streams
            .retain(|stream| self.retains_for_checkpoint || stream.writer.has_readers());
        self.open_windows()?;
        let is_plain = self.rows.is_empty() && !self.format.fraction && self.ledgers.is_empty();
        let is_small_copy = is_plain
            && self.exports.is_none()
            && !self.reduces
            && matches!(&self.streams[..], [only] if only.writer.is_small());
        if is_small_copy {
            self.small_copy = Some(self.cells * self.format.dtype.size());
            self.lent_mut();
        }
        self.prepare();
        Ok(())
    }

    /// Passes on to other hosts what has been done to the rings.
    #[inline]
    pub fn forward(&mut self) {
        if let Some(exports) = &mut self.exports {
            exports.forward();
        }
    }

    /// Works out where the next send goes, so that this is not done while a consumer waits for it.
    #[inline]
    fn prepare(&mut self) {
        self.unfiltered = None;
        for (index, stream) in self.streams.iter_mut().enumerate() {
            stream.prepare(self.timeline.next(), self.retains_for_checkpoint);
            if stream.completes && stream.window.is_none() {
                self.unfiltered = Some(index);
            }
        }
        self.lending = self.lendable();
    }

    /// Claims every slot that the due send needs. Nothing else changes, so it can be tried again.
    #[inline(always)]
    pub fn claim_slots(&mut self) -> Result<(), Blocker<'_>> {
        let mut due = self.streams.iter_mut().filter(|stream| stream.completes);
        due.try_for_each(|stream| stream.writer.claim(stream.retained))
    }

    /// Gives up the sends that were due before `time`, and every reduction that one of them is in.
    pub fn pass(&mut self, time: f64) {
        let due = self.timeline.next();
        self.timeline.pass(time);
        let next = self.timeline.next();
        for stream in self.streams.iter_mut().filter(|_| next > due) {
            stream.first_whole = match &mut stream.window {
                None => next as u64,
                Some(window) => {
                    window.clear();
                    (stream.demands[0].destination(next - 1)).map_or(0, |get| get + 1)
                }
            };
            stream.writer.pass(stream.first_whole);
        }
        self.forward();
        self.prepare();
    }

    /// Gives one more slot to the ring that [`Self::claim_slots`] found full, and returns whether it could.
    /// The first time that an elastic ring cannot grow, the error says why.
    #[cold]
    pub fn grow(&mut self, segment: &Segment) -> Result<bool> {
        let due = self.streams.iter_mut().filter(|stream| stream.completes);
        let full = due
            .map(|stream| &mut stream.writer)
            .find(|writer| writer.slot().is_none());
        let Some(writer) = full.filter(|writer| writer.is_elastic()) else {
            return Ok(false);
        };
        let room = segment.check_room_to_grow(writer.slot_bytes() as u64);
        match room.and_then(|()| writer.grow(|range| segment.reserve(range))) {
            Err(cause) if !std::mem::replace(&mut self.growth_failed, true) => Err(cause),
            outcome => Ok(outcome.is_ok()),
        }
    }

    /// Claims the slot of a small field that is due at exactly `time` and has room, and tells whether it did.
    /// `len` is the bytes of the caller's array, if it has one.
    #[inline(always)]
    pub fn claim_at_once(&mut self, time: f64, len: Option<usize>) -> bool {
        let fits = self.small_copy.is_some() && (len.is_none() || len == self.small_copy);
        let is_due = fits && self.timeline.is_on_time(time);
        let stream = self.streams.first_mut().filter(|it| is_due && it.completes);
        let Some(stream) = stream else { return false };
        if len.is_none() {
            // They travel while the model writes.
            stream.writer.prefetch_claimed();
        }
        stream.writer.claim(stream.retained).is_ok()
    }

    /// What [`Self::lent_mut`] gives after [`Self::claim_at_once`].
    #[inline(always)]
    pub fn lent_at_once(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.scratch)[..self.small_copy.unwrap_or(0)]
    }

    /// Completes the send that [`Self::claim_at_once`] began, from `values` or else from the lent memory.
    /// Its consumer waits for nothing but the copy: the books are kept afterwards.
    #[inline(always)]
    pub fn send_at_once(&mut self, values: Option<&[u8]>) {
        let lent = || &bytemuck::cast_slice(&self.scratch)[..self.small_copy.unwrap_or(0)];
        let values = values.unwrap_or_else(lent);
        let stream = &mut self.streams[0];
        (stream.writer).fill(Stores::Cached, |slot| slot.copy(0, values));
        match stream.destination.filter(|_| !self.retains_for_checkpoint) {
            Some(sample) => stream.writer.publish_and_claim(sample),
            None => stream.publish(),
        }
        self.timeline.advance_on_time();
        self.prepare();
    }

    /// Completes a send that has its slots, from the caller's arrays.
    #[inline(always)]
    pub fn send(&mut self, sample: PartSample, choice: &StoreChoice) -> Result<()> {
        let rows = &*self.rows;
        let sent = Sent { sample, rows };
        if let Some(stream) = self.unfiltered.map(|index| &mut self.streams[index]) {
            let (writer, bytes) = (&mut stream.writer, sample.values.bytes);
            let number = stream.destination.expect("a complete sample has a number");
            let is_packed = rows.is_empty() && sample.fraction.is_none();
            if let Some(exports) = self.exports.as_mut().filter(|_| is_packed) {
                exports.send_ahead(number, bytes);
            }
            choice.filling(
                writer.slot_bytes(),
                #[inline(always)]
                |stores| {
                    if !is_packed {
                        sent.copy_to(writer, self.format, self.cells, stores);
                    } else if self.in_pieces && writer.has_pieces() {
                        return writer.publish_copy(number, bytes, stores);
                    } else {
                        writer.fill(stores, |slot| slot.copy(0, bytes));
                    }
                    writer.publish(number);
                },
            );
        }
        if self.reduces || !self.ledgers.is_empty() {
            let (number, runs) = (self.timeline.next(), || self.tile.runs(&self.grid));
            let check_nan = || check_nan(self.nan, sample, self.format, &self.grid, runs());
            sent.enter_in(&mut self.ledgers, number, self.retains_for_checkpoint);
            (self.streams.iter_mut())
                .try_for_each(|stream| sent.reduce(number, stream, choice, &check_nan))?;
        }
        self.advance();
        Ok(())
    }

    fn advance(&mut self) {
        self.forward();
        self.timeline.advance();
        self.prepare();
    }

    /// Refuses a fraction outside 0 to 1 in the caller's arrays.
    #[inline]
    pub fn check_fractions(&self, sample: PartSample) -> Result<()> {
        sample.fraction.map_or(Ok(()), |fractions| {
            let (grid, runs) = (&self.grid, self.tile.runs(&self.grid));
            fraction::check(fractions, sample.values, self.format.missing, grid, runs)
        })
    }

    /// Prepares a little of the next send. False if nothing is left to prepare.
    pub fn warm(&mut self) -> bool {
        !self.retains_for_checkpoint && self.streams.iter_mut().any(|stream| stream.writer.warm())
    }

    pub fn close(&mut self) {
        (self.closed, self.small_copy) = (true, None);
        self.streams
            .iter_mut()
            .for_each(|stream| stream.writer.close());
        self.forward();
    }
}

fn check_nan(
    nan: Nan,
    sample: PartSample,
    format: Format,
    grid: &Grid,
    runs: impl Iterator<Item = Run>,
) -> Result<()> {
    match nan {
        Nan::Error => refuse_nan(sample.values, sample.fraction, format.missing, grid, runs),
        _ => Ok(()),
    }
}

/// The lowest sample of a stream that a checkpoint at the time of this send, or later, could need.
#[inline]
fn first_retained(demands: &[Demand], sample: i64) -> u64 {
    demands
        .iter()
        .map(|demand| demand.lowest_after(sample - 1))
        .min()
        .unwrap_or(u64::MAX)
}

/// The sample that a slot holds.
#[inline]
pub(crate) fn sample_in(slot: &[u8], format: Format, cells: usize) -> PartSample<'_> {
    let [values, fractions] = format.spans(cells);
    let (dtype, bytes) = (format.dtype, &slot[values]);
    PartSample {
        values: Cells { dtype, bytes },
        fraction: (format.fraction).then(|| bytemuck::cast_slice(&slot[fractions])),
    }
}
