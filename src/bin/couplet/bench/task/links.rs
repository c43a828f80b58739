//! The ways in which a task of this command exchanges: Couplet's two, and bare memory.

use std::{ops::Range, sync::atomic::Ordering::Release};

use couplet::{
    Component, Consume, Consumer, Error, Grid, Produce, Producer, Result, Setup, Status, Tile,
};
use memmap2::{Advice, MmapMut};

use super::{
    board::{CrewMemory, FLAG_BYTES, HUGE_PAGE},
    values::ValuePattern,
};
use crate::bench::cases::Banding;

/// One task's end of an exchange.
pub trait Endpoint {
    /// Fills a field and hands it over.
    fn send(&mut self, board: &mut CrewMemory, sample: ValuePattern) -> Result<()>;
    /// Waits for a field and checks it.
    fn receive(&mut self, board: &CrewMemory, sample: ValuePattern) -> Result<()>;
    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// Where a field starts among the fields of a band: on a cache line.
fn start_of(field: usize, band: &Range<usize>) -> usize {
    field * band.len().next_multiple_of(8)
}

/// A task's own array of all fields. Like those of mpi.c, it asks for huge pages.
struct OwnFields {
    memory: MmapMut,
    band: Range<usize>,
}

impl OwnFields {
    fn new(fields: usize, band: Range<usize>) -> Result<Self> {
        let bytes = (8 * start_of(fields, &band)).next_multiple_of(HUGE_PAGE);
        let memory = MmapMut::map_anon(bytes + HUGE_PAGE);
        let memory = memory.map_err(|cause| Error::io("allocate a task's arrays", cause))?;
        // A kernel without huge pages refuses both sides alike.
        let _ = memory.advise(Advice::HugePage);
        Ok(Self { memory, band })
    }

    #[inline]
    fn field(&mut self, field: usize) -> &mut [f64] {
        let start = self.memory.as_ptr().align_offset(HUGE_PAGE) + 8 * start_of(field, &self.band);
        bytemuck::cast_slice_mut(&mut self.memory[start..][..8 * self.band.len()])
    }
}

/// A task of a run with default options, which uses only the calls that any model has.
pub struct InPlace {
    component: Component,
    outgoing: Vec<Producer>,
    incoming: Vec<Consumer>,
    first: usize,
}

impl InPlace {
    pub fn join(run: &str, layout: Banding, seat: usize) -> Result<Self> {
        let side = layout.tasks.side_of(seat);
        let names = ["first", "second"];
        let (own, other) = (
            names[usize::from(side.answers)],
            names[usize::from(!side.answers)],
        );
        let setup = Setup::new(own).apart().run(run).components(names);
        let mut component = setup.rank(side.rank).tasks(side.tasks).join()?;

        let points =
            |count: usize, first: f64| Vec::from_iter((0..count).map(|at| first + at as f64));
        let Banding { columns, rows, .. } = layout;
        let grid = Grid::plane_with_bounds(
            &points(columns, 0.5),
            &points(rows, 0.5),
            Some(&points(columns + 1, 0.0)),
            Some(&points(rows + 1, 0.0)),
        )?;
        let band = layout.band(seat);
        let tile = Tile::new(0..columns, band.start / columns..band.end / columns);
        let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
        for field in 0..layout.fields {
            let options = Produce::new().every(1).tile(tile.clone());
            outgoing.push(component.produce(&format!("{own}_{field}"), &grid, options)?);
            let options = Consume::new().every(1).tile(tile.clone());
            incoming.push(component.consume(&format!("{other}_{field}"), &grid, options)?);
        }
        component.start()?;
        Ok(Self {
            component,
            outgoing,
            incoming,
            first: band.start,
        })
    }
}

#[inline]
fn due<T>(status: Status<T>) -> Result<T> {
    let idle = || Error::invalid("a call that was due did nothing");
    status.done().ok_or_else(idle)
}

impl Endpoint for InPlace {
    fn send(&mut self, _: &mut CrewMemory, sample: ValuePattern) -> Result<()> {
        let mut slot = due(self.outgoing[sample.field].slot::<f64>(sample.step as f64)?)?;
        sample.fill(&mut slot, self.first);
        slot.commit()
    }

    fn receive(&mut self, _: &CrewMemory, sample: ValuePattern) -> Result<()> {
        let view = due(self.incoming[sample.field].view::<f64>(sample.step as f64)?)?;
        sample.check(&view, self.first)
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.component.finish().map(drop)
    }
}

/// The same task, sending from its own arrays and getting into others.
pub struct Copying {
    task: InPlace,
    sent: OwnFields,
    received: OwnFields,
}

impl Copying {
    pub fn join(run: &str, layout: Banding, seat: usize) -> Result<Self> {
        Ok(Self {
            task: InPlace::join(run, layout, seat)?,
            sent: OwnFields::new(layout.fields, layout.band(seat))?,
            received: OwnFields::new(layout.fields, layout.band(seat))?,
        })
    }
}

impl Endpoint for Copying {
    fn send(&mut self, _: &mut CrewMemory, sample: ValuePattern) -> Result<()> {
        let values = self.sent.field(sample.field);
        sample.fill(values, self.task.first);
        due(self.task.outgoing[sample.field].send(sample.step as f64, values)?)
    }

    fn receive(&mut self, _: &CrewMemory, sample: ValuePattern) -> Result<()> {
        let values = self.received.field(sample.field);
        due(self.task.incoming[sample.field].get(sample.step as f64, values)?)?;
        sample.check(values, self.task.first)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Box::new(self.task).close()
    }
}

/// What one task writes on the board: a flag that counts the fields that it has sent, and then its
/// band of each field.
#[derive(Clone)]
struct Outbox {
    bytes: Range<usize>,
    band: Range<usize>,
}

impl Outbox {
    /// Those of all tasks, in whole huge pages behind the board's own.
    fn all(layout: Banding) -> impl Iterator<Item = Self> {
        (0..layout.tasks.count()).scan(HUGE_PAGE, move |end, seat| {
            let (start, band) = (*end, layout.band(seat));
            *end += (FLAG_BYTES + 8 * start_of(layout.fields, &band)).next_multiple_of(HUGE_PAGE);
            let bytes = start..*end;
            Some(Self { bytes, band })
        })
    }

    #[inline]
    fn offset_of(&self, field: usize, index: usize) -> usize {
        self.bytes.start + FLAG_BYTES + 8 * (start_of(field, &self.band) + index - self.band.start)
    }
}

/// The size of a board with room for the floor.
pub fn board_bytes(layout: Banding) -> usize {
    let last = Outbox::all(layout).last();
    last.map_or(HUGE_PAGE, |segment| segment.bytes.end)
}

/// The floor: one buffer each way and a flag, with no ring, no clock and no notice of a dead task.
pub struct Bare {
    own: Outbox,
    /// Of the other component's tasks whose bands overlap this one's.
    partners: Vec<Outbox>,
    fields: u64,
}

impl Bare {
    pub fn new(board: &CrewMemory, layout: Banding, seat: usize) -> Self {
        let segments = Vec::from_iter(Outbox::all(layout));
        let own = segments[seat].clone();
        board.claim(own.bytes.clone());
        let answers = |seat| layout.tasks.side_of(seat).answers;
        let partners = segments.into_iter().enumerate().filter(|(other, segment)| {
            answers(*other) != answers(seat) && !overlap(&segment.band, &own.band).is_empty()
        });
        Self {
            partners: partners.map(|(_, segment)| segment).collect(),
            own,
            fields: layout.fields as u64,
        }
    }

    fn count_after(&self, sample: ValuePattern) -> u64 {
        sample.step * self.fields + sample.field as u64 + 1
    }
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}

#[expect(unsafe_code, reason = "the floor is memory that nothing guards")]
impl Endpoint for Bare {
    fn send(&mut self, board: &mut CrewMemory, sample: ValuePattern) -> Result<()> {
        let Outbox { bytes, band } = &self.own;
        let offset = self.own.offset_of(sample.field, band.start);
        // SAFETY: only partners read these values. Each has sent since it last did, and this task
        // has received that.
        sample.fill(unsafe { board.values_mut(offset, band.len()) }, band.start);
        board
            .flag(bytes.start)
            .store(self.count_after(sample), Release);
        Ok(())
    }

    fn receive(&mut self, board: &CrewMemory, sample: ValuePattern) -> Result<()> {
        for partner in &self.partners {
            board.wait(partner.bytes.start, self.count_after(sample));
            let part = overlap(&partner.band, &self.own.band);
            let offset = partner.offset_of(sample.field, part.start);
            // SAFETY: the partner has written them, and does not again until this task has sent.
            sample.check(unsafe { board.values(offset, part.len()) }, part.start)?;
        }
        Ok(())
    }
}
