//! The sending side of one tile of one field: its rings, open windows and ledgers.

use std::rc::Rc;

use super::{Ledger, Timed};
use crate::{
    element::{Cells, CellsMut},
    error::Result,
    grid::{Grid, Run, Tile},
    plan::Stream,
    shm::{Blocker, Segment, Writer},
    time::{Demand, Format, Timeline, Window, fraction},
};

/// One stream of the tile.
pub(crate) struct StreamWriter {
    pub demands: Vec<Demand>,
    pub format: Format,
    pub writer: Writer,
    /// For a reduction.
    pub window: Option<Window>,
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
                .map(|demand| Window::new(demand.filter, source, cells)),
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
    pub leads: bool,
    pub closed: bool,
    /// Whether readers have cores on which to copy a sample out while it is copied in.
    pub in_pieces: bool,
    /// Whether a checkpoint may come, which needs samples that all readers are done with.
    keeps: bool,
    /// Whether [`Self::grow`] has failed before.
    was_cramped: bool,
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

/// A sample's values and fractions, and the stretches of them that make up the tile.
struct Sent<'a> {
    values: Cells<'a>,
    fractions: Option<&'a [f64]>,
    rows: &'a [Run],
}

impl<'a> Sent<'a> {
    /// Copies the sample into the writer's claimed slot.
    #[inline]
    fn copy_to(&self, writer: &mut Writer, format: Format, cells: usize) {
        let [_, all_fractions] = format.spans(cells);
        writer.fill(|slot| {
            self.for_each(|at, values, fractions| {
                slot.copy(at * values.dtype.size(), values.bytes);
                if let Some(fractions) = fractions {
                    slot.copy(
                        all_fractions.start + at * size_of::<f64>(),
                        bytemuck::cast_slice(fractions),
                    );
                }
            })
        });
    }

    /// Calls `each` with every stretch's offset among the tile's cells, its values and its fractions.
    #[inline]
    fn for_each(&self, mut each: impl FnMut(usize, Cells<'a>, Option<&'a [f64]>)) {
        if self.rows.is_empty() {
            return each(0, self.values, self.fractions);
        }
        for row in self.rows {
            let span = row.array..row.array + row.len;
            each(
                row.packed,
                self.values.slice(span.clone()),
                self.fractions.map(|all| &all[span]),
            );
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
    pub fn new(timeline: Timeline, grid: &Grid, tile: &Tile, format: Format, keeps: bool) -> Self {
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
            leads: false,
            closed: false,
            in_pieces: false,
            keeps,
            was_cramped: false,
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
        self.leads
    }

    /// Stops feeding rings that nobody reads, now or after a restart.
    pub fn drop_unread_streams(&mut self) {
        self.streams
            .retain(|output| self.keeps || output.writer.has_readers());
    }

    /// Secures every slot that the due send needs. Nothing else changes, so it can be tried again.
    #[inline]
    pub fn secure(&mut self) -> Result<(), Blocker<'_>> {
        let sample = self.timeline.next();
        for output in &mut self.streams {
            let mut demands = output.demands.iter();
            let destination = demands.find_map(|demand| demand.destination(sample));
            output.destination = destination.filter(|&number| number >= output.first_whole);
            output.completes = output.destination.is_some_and(|get| {
                output.window.is_none() || *output.demands[0].window(get as i64).end() == sample
            });
            if output.completes {
                output
                    .writer
                    .claim(kept(self.keeps, &output.demands, sample))?;
            }
        }
        Ok(())
    }

    /// Gives up the sends that were due before `time`, and every reduction that one of them is in.
    pub fn pass(&mut self, time: f64) {
        let due = self.timeline.next();
        self.timeline.pass(time);
        let next = self.timeline.next();
        for output in self.streams.iter_mut().filter(|_| next > due) {
            output.first_whole = match &mut output.window {
                None => next as u64,
                Some(window) => {
                    let demand = &output.demands[0];
                    *window = Window::new(demand.filter, self.format, self.cells);
                    demand.destination(next - 1).map_or(0, |get| get + 1)
                }
            };
            output.writer.pass(output.first_whole);
        }
    }

    /// Gives one more slot to the ring that [`Self::secure`] found full, and returns whether it could.
    /// The first time that an elastic ring cannot grow, the error says why.
    #[cold]
    pub fn grow(&mut self, segment: &Segment) -> Result<bool> {
        let due = self.streams.iter_mut().filter(|output| output.completes);
        let full = due
            .map(|output| &mut output.writer)
            .find(|writer| writer.slot().is_none());
        let Some(writer) = full.filter(|writer| writer.is_elastic()) else {
            return Ok(false);
        };
        let room = segment.check_room_to_grow(writer.slot_bytes() as u64);
        match room.and_then(|()| writer.grow(segment)) {
            Err(cause) if !std::mem::replace(&mut self.was_cramped, true) => Err(cause),
            outcome => Ok(outcome.is_ok()),
        }
    }

    /// Completes a secured send from the caller's arrays.
    #[inline]
    pub fn send(&mut self, values: Cells, fractions: Option<&[f64]>) -> Result<()> {
        let sent = Sent {
            values,
            fractions,
            rows: &self.rows,
        };
        let whole = self.streams.iter_mut().find(|output| output.takes_whole());
        if let Some(output) = whole {
            if let Some(sample) = output
                .destination
                .filter(|_| self.in_pieces && self.rows.is_empty() && output.writer.has_pieces())
            {
                output.writer.publish_copy(sample, values.bytes);
                output.completes = false;
            } else {
                sent.copy_to(&mut output.writer, self.format, self.cells);
            }
        }
        let windows = self.streams.iter_mut().filter_map(open_window);
        absorb(
            &sent,
            windows,
            &mut self.ledgers,
            (self.format, self.timeline.next(), self.keeps),
        );
        self.publish()
    }

    /// The memory to write a secured send in, laid out as a slot.
    #[inline]
    pub fn lent_mut(&mut self) -> &mut [u8] {
        match self.streams.iter_mut().find(|output| output.takes_whole()) {
            Some(output) => output.writer.slot_mut().expect("the slot was secured"),
            None => {
                let [_, fractions] = self.format.spans(self.cells);
                self.scratch.resize(fractions.end.div_ceil(8), 0);
                bytemuck::cast_slice_mut(&mut self.scratch)
            }
        }
    }

    /// The values and fractions in what [`Self::lent_mut`] gave.
    #[inline]
    pub fn lent(&self) -> (Cells<'_>, Option<&[f64]>) {
        let output = self.streams.iter().find(|output| output.takes_whole());
        let slot = output.and_then(|output| output.writer.slot());
        sample_in(
            slot.unwrap_or(bytemuck::cast_slice(&self.scratch)),
            self.format,
            self.cells,
        )
    }

    /// Completes a secured send from the lent memory.
    #[inline]
    pub fn commit(&mut self) -> Result<()> {
        let whole = self.streams.iter().position(StreamWriter::takes_whole);
        let (before, rest) = self.streams.split_at_mut(whole.unwrap_or(0));
        let (output, after) = rest.split_at_mut(usize::from(whole.is_some()));
        let slot = output.first().and_then(|output| output.writer.slot());
        let slot = slot.unwrap_or(bytemuck::cast_slice(&self.scratch));
        let (values, fractions) = sample_in(slot, self.format, self.cells);
        let sent = Sent {
            values,
            fractions,
            rows: &[],
        };
        let windows = before.iter_mut().chain(after).filter_map(open_window);
        absorb(
            &sent,
            windows,
            &mut self.ledgers,
            (self.format, self.timeline.next(), self.keeps),
        );
        self.publish()
    }

    #[inline]
    fn publish(&mut self) -> Result<()> {
        for output in self.streams.iter_mut().filter(|output| output.completes) {
            if let (Some(window), Some(slot)) = (&mut output.window, output.writer.slot_mut()) {
                let (bytes, fractions) = split(slot, output.format, self.cells);
                window.close(
                    CellsMut {
                        dtype: output.format.dtype,
                        bytes,
                    },
                    fractions,
                )?;
            }
            output
                .writer
                .publish(output.destination.expect("a complete sample has a number"));
            output.completes = false;
        }
        self.timeline.advance();
        Ok(())
    }

    /// Refuses a fraction outside 0 to 1 in the caller's arrays.
    pub fn check_fractions(&self, values: Cells, fractions: &[f64]) -> Result<()> {
        let runs = self.tile.runs(&self.grid);
        fraction::check(fractions, values, self.format.missing, &self.grid, runs)
    }

    /// Refuses a fraction outside 0 to 1 in the lent memory.
    #[inline]
    pub fn check_lent_fractions(&self) -> Result<()> {
        let Some((values, Some(fractions))) = self.format.fraction.then(|| self.lent()) else {
            return Ok(());
        };
        let packed = |run: Run| Run {
            array: run.packed,
            ..run
        };
        let runs = self.tile.runs(&self.grid).map(packed);
        fraction::check(fractions, values, self.format.missing, &self.grid, runs)
    }

    /// Prepares a little of the next send. False if nothing is left to prepare.
    pub fn warm(&mut self) -> bool {
        !self.keeps && self.streams.iter_mut().any(|output| output.writer.warm())
    }

    pub fn close(&mut self) {
        self.closed = true;
        self.streams
            .iter_mut()
            .for_each(|output| output.writer.close());
    }
}

/// The lowest sample of a stream that a checkpoint at the time of this send, or later, could need.
#[inline]
fn kept(keeps: bool, demands: &[Demand], sample: i64) -> u64 {
    let demands = demands.iter().filter(|_| keeps);
    demands
        .map(|demand| demand.lowest_after(sample - 1))
        .min()
        .unwrap_or(u64::MAX)
}

#[inline]
fn open_window(output: &mut StreamWriter) -> Option<&mut Window> {
    output.destination.and(output.window.as_mut())
}

#[inline]
fn sample_in(slot: &[u8], format: Format, cells: usize) -> (Cells<'_>, Option<&[f64]>) {
    let [values, fractions] = format.spans(cells);
    let fractions = format
        .fraction
        .then(|| bytemuck::cast_slice(&slot[fractions]));
    (
        Cells {
            dtype: format.dtype,
            bytes: &slot[values],
        },
        fractions,
    )
}

/// Enters a sample in windows and ledgers.
#[inline]
fn absorb<'a>(
    sent: &Sent<'_>,
    windows: impl Iterator<Item = &'a mut Window>,
    ledgers: &mut [Ledger],
    (format, sample, keeps): (Format, i64, bool),
) {
    for window in windows {
        sent.for_each(|at, values, fractions| window.add(at, values, fractions));
    }
    for ledger in ledgers {
        ledger.tidy(kept(keeps, &[ledger.demand], sample));
        sent.for_each(|at, values, fractions| {
            ledger.enter(sample, at, (values, format.missing), fractions)
        });
    }
}
