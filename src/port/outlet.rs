//! The sending side of one tile of one field: its rings, open windows and ledgers.

use std::rc::Rc;

use super::{Ledger, Timed};
use crate::{
    element::{Cells, CellsMut},
    error::Result,
    grid::{Grid, Run, Tile},
    plan::Stream,
    regrid::PartSample,
    shm::{Blocker, Segment, Writer},
    time::{Demand, Format, OpenWindow, Timeline, fraction},
};

/// One stream of the tile.
pub(crate) struct StreamWriter {
    pub demands: Vec<Demand>,
    pub format: Format,
    pub writer: Writer,
    /// For a reduction.
    pub window: Option<OpenWindow>,
    /// The sample of the stream that the due send goes into, if a get needs it.
    destination: Option<u64>,
    /// Whether the due send completes that sample.
    completes: bool,
    /// The samples of the stream below this lack a send that was passed.
    first_whole: u64,
}

impl StreamWriter {
    pub fn new(stream: &Stream, writer: Writer, source: Format, cells: usize) -> Self {
        Self {
            demands: stream.demands.clone(),
            format: stream.format,
            writer,
            window: stream
                .reduction()
                .map(|demand| OpenWindow::new(demand.filter, source, cells)),
            destination: None,
            completes: false,
            first_whole: 0,
        }
    }

    /// Whether the due send goes into a slot as it is.
    #[inline]
    fn takes_whole(&self) -> bool {
        self.completes && self.window.is_none()
    }
}

pub(crate) struct Outlet {
    pub timeline: Timeline,
    pub grid: Grid,
    pub tile: Tile,
    pub format: Format,
    pub cells: usize,
    pub streams: Vec<StreamWriter>,
    pub ledgers: Vec<Ledger>,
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
    /// Lent in place of a slot for a sample that needs none.
    scratch: Vec<u64>,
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
    #[inline]
    fn copy_to(&self, writer: &mut Writer, format: Format, cells: usize) {
        let [_, fractions] = format.spans(cells);
        writer.fill(|slot| {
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

    /// Adds the sample to the open windows of these streams.
    #[inline]
    fn add_to_windows<'s>(&self, streams: impl Iterator<Item = &'s mut StreamWriter>) {
        for window in streams.filter_map(|stream| stream.destination.and(stream.window.as_mut())) {
            self.for_each(|at, stretch| window.add(at, stretch.values, stretch.fraction));
        }
    }

    /// Enters the sample, which has this number, in the ledgers.
    #[inline]
    fn enter_in(&self, ledgers: &mut [Ledger], number: i64, retains_for_checkpoint: bool) {
        for ledger in ledgers {
            ledger.tidy(first_retained(
                retains_for_checkpoint,
                &[ledger.demand],
                number,
            ));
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
            cells,
            streams: Vec::new(),
            ledgers: Vec::new(),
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

    /// Whether this is the first of the field's tiles.
    pub fn is_first_tile(&self) -> bool {
        self.is_first_tile
    }

    /// Stops feeding rings that nobody reads, now or after a restart.
    pub fn drop_unread_streams(&mut self) {
        self.streams
            .retain(|stream| self.retains_for_checkpoint || stream.writer.has_readers());
    }

    /// Claims every slot that the due send needs. Nothing else changes, so it can be tried again.
    #[inline]
    pub fn claim_slots(&mut self) -> Result<(), Blocker<'_>> {
        let sample = self.timeline.next();
        for stream in &mut self.streams {
            let mut demands = stream.demands.iter();
            let destination = demands.find_map(|demand| demand.destination(sample));
            stream.destination = destination.filter(|&number| number >= stream.first_whole);
            stream.completes = stream.destination.is_some_and(|get| {
                stream.window.is_none() || *stream.demands[0].window(get as i64).end() == sample
            });
            if stream.completes {
                let retained = first_retained(self.retains_for_checkpoint, &stream.demands, sample);
                stream.writer.claim(retained)?;
            }
        }
        Ok(())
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
                    let demand = &stream.demands[0];
                    *window = OpenWindow::new(demand.filter, self.format, self.cells);
                    demand.destination(next - 1).map_or(0, |get| get + 1)
                }
            };
            stream.writer.pass(stream.first_whole);
        }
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
        match room.and_then(|()| writer.grow(segment)) {
            Err(cause) if !std::mem::replace(&mut self.growth_failed, true) => Err(cause),
            outcome => Ok(outcome.is_ok()),
        }
    }

    /// Completes a send that has its slots, from the caller's arrays.
    #[inline]
    pub fn send(&mut self, sample: PartSample) -> Result<()> {
        let sent = Sent {
            sample,
            rows: &self.rows,
        };
        if let Some(stream) = self.streams.iter_mut().find(|it| it.takes_whole()) {
            let in_pieces = self.in_pieces && self.rows.is_empty() && stream.writer.has_pieces();
            match stream.destination.filter(|_| in_pieces) {
                Some(number) => {
                    stream.writer.publish_copy(number, sample.values.bytes);
                    stream.completes = false;
                }
                None => sent.copy_to(&mut stream.writer, self.format, self.cells),
            }
        }
        sent.add_to_windows(self.streams.iter_mut());
        sent.enter_in(
            &mut self.ledgers,
            self.timeline.next(),
            self.retains_for_checkpoint,
        );
        self.publish()
    }

    /// The memory to write the due send in, laid out as a slot.
    #[inline]
    pub fn lent_mut(&mut self) -> &mut [u8] {
        match self.streams.iter_mut().find(|stream| stream.takes_whole()) {
            Some(stream) => stream.writer.slot_mut().expect("the slot was claimed"),
            None => {
                let [_, fractions] = self.format.spans(self.cells);
                self.scratch.resize(fractions.end.div_ceil(8), 0);
                bytemuck::cast_slice_mut(&mut self.scratch)
            }
        }
    }

    /// The values and fractions in what [`Self::lent_mut`] gave.
    #[inline]
    pub fn lent(&self) -> PartSample<'_> {
        let stream = self.streams.iter().find(|stream| stream.takes_whole());
        let slot = stream.and_then(|stream| stream.writer.slot());
        let slot = slot.unwrap_or(bytemuck::cast_slice(&self.scratch));
        sample_in(slot, self.format, self.cells)
    }

    /// Completes a send that has its slots, from the lent memory.
    #[inline]
    pub fn commit(&mut self) -> Result<()> {
        let whole = self.streams.iter().position(StreamWriter::takes_whole);
        let (before, rest) = self.streams.split_at_mut(whole.unwrap_or(0));
        let (stream, after) = rest.split_at_mut(usize::from(whole.is_some()));
        let slot = stream.first().and_then(|stream| stream.writer.slot());
        let slot = slot.unwrap_or(bytemuck::cast_slice(&self.scratch));
        let sample = sample_in(slot, self.format, self.cells);
        let sent = Sent { sample, rows: &[] };
        sent.add_to_windows(before.iter_mut().chain(after));
        sent.enter_in(
            &mut self.ledgers,
            self.timeline.next(),
            self.retains_for_checkpoint,
        );
        self.publish()
    }

    #[inline]
    fn publish(&mut self) -> Result<()> {
        for stream in self.streams.iter_mut().filter(|stream| stream.completes) {
            if let (Some(window), Some(slot)) = (&mut stream.window, stream.writer.slot_mut()) {
                let (bytes, fractions) = split(slot, stream.format, self.cells);
                let dtype = stream.format.dtype;
                window.close(CellsMut { dtype, bytes }, fractions)?;
            }
            stream
                .writer
                .publish(stream.destination.expect("a complete sample has a number"));
            stream.completes = false;
        }
        self.timeline.advance();
        Ok(())
    }

    /// Refuses a fraction outside 0 to 1 in the caller's arrays.
    #[inline]
    pub fn check_fractions(&self, sample: PartSample) -> Result<()> {
        sample.fraction.map_or(Ok(()), |fractions| {
            let (grid, runs) = (&self.grid, self.tile.runs(&self.grid));
            fraction::check(fractions, sample.values, self.format.missing, grid, runs)
        })
    }

    /// Refuses a fraction outside 0 to 1 in the lent memory, which has no halo and no holes.
    #[inline]
    pub fn check_lent_fractions(&self) -> Result<()> {
        if !self.format.fraction {
            return Ok(());
        }
        let (PartSample { values, fraction }, grid) = (self.lent(), &self.grid);
        let runs = self.tile.runs(grid).map(|run| Run {
            array: run.packed,
            ..run
        });
        fraction::check(
            fraction.unwrap_or_default(),
            values,
            self.format.missing,
            grid,
            runs,
        )
    }

    /// Prepares a little of the next send. False if nothing is left to prepare.
    pub fn warm(&mut self) -> bool {
        !self.retains_for_checkpoint && self.streams.iter_mut().any(|stream| stream.writer.warm())
    }

    pub fn close(&mut self) {
        self.closed = true;
        self.streams
            .iter_mut()
            .for_each(|stream| stream.writer.close());
    }
}

/// The lowest sample of a stream that a checkpoint at the time of this send, or later, could need.
#[inline]
fn first_retained(retains_for_checkpoint: bool, demands: &[Demand], sample: i64) -> u64 {
    let demands = demands.iter().filter(|_| retains_for_checkpoint);
    demands
        .map(|demand| demand.lowest_after(sample - 1))
        .min()
        .unwrap_or(u64::MAX)
}

/// The sample that a slot holds.
#[inline]
pub(super) fn sample_in(slot: &[u8], format: Format, cells: usize) -> PartSample<'_> {
    let [values, fractions] = format.spans(cells);
    let (dtype, bytes) = (format.dtype, &slot[values]);
    PartSample {
        values: Cells { dtype, bytes },
        fraction: (format.fraction).then(|| bytemuck::cast_slice(&slot[fractions])),
    }
}
