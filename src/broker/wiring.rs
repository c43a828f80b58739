//! A task's share of the plan, made into outlets and inlets.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{
    checkpoints::Checkpoints,
    task::{Task, Wired},
};
use crate::{
    Nan,
    error::{Error, Result},
    grid::{Grid, Tile},
    hosts::{Credits, Exports, Job, Links, WantedRing, without_masked},
    memory::check_room,
    plan::{
        BudgetPlan, Consumption, Declarations, Field, InletPlan, ReaderAt, ReaderId, SourcePlan,
        TaskPlan,
    },
    port::{BoardSeat, Inlet, Lease, Ledger, Outlet, StreamWriter, TileReader, TransferOrMerge},
    regrid::{Contributor, Merge, Part, Threads, Transfer, VectorParts, reach, task_core_count},
    run::{Index, item, shared::SharedValues, stopwatch::Meter},
    shm::{Ref, RingReader, RingWriter},
    time::{Demand, Timeline},
};

/// Outlets whose readers are known only after the second barrier.
pub(super) struct Unfinished {
    /// The field and the part of each.
    outlets: Vec<(usize, usize)>,
    shared: SharedValues,
}

/// Slots up to this size in all leave a core's own cache room for the model.
const WARMED_BYTES: usize = 256 * 1024;

/// One reader of an inlet, and the field that it reads.
struct FieldRead {
    field: Field,
    id: ReaderId,
    demand: Demand,
}

struct Wiring<'a> {
    task: &'a Task,
    shared: SharedValues,
    /// In a run that spans hosts.
    links: Option<&'a Links>,
}

pub(super) fn wire(
    task: &Task,
    declarations: &Declarations,
    shared: SharedValues,
) -> Result<Unfinished> {
    let segment = &task.run.segment;
    let index = Index::read(&task.run)?;
    let planned: TaskPlan = segment.read(*item(&index.tasks, task.seat)?)?;
    let arena = segment.arena(index.arena.clone())?;
    segment.settle(&arena, index.arena.start, planned.slots.clone())?;

    let cores = || index.cores_per_task.min(task_core_count());
    let threads = Threads::new(task.settings.threads.unwrap_or_else(cores));
    let meter = Meter::new(&task.run, &arena, planned.waits)?;
    let links = task.job.get().map_or(Ok(None), |job| job.mirror(&arena))?;
    task.wired.get_or_init(|| Wired {
        meter,
        index,
        arena,
        threads,
    });

    let mut wiring = Wiring {
        task,
        shared,
        links,
    };
    let (mut sent, mut last) = (0, None::<Lease<Outlet>>);
    let produced = planned.outlets.iter().zip(&declarations.produces);
    for (port, (&(field, part), declared)) in task.outlets.borrow().iter().zip(produced) {
        let field = wiring.field(field)?;
        let mut outlet = wiring.outlet(&field, part, &declared.tile)?;
        last.inspect(|last| outlet.share_rows(last));
        for feed in &outlet.streams {
            sent += feed.writer.slot_bytes();
            task.stores.add_ring(feed.writer.slot_bytes());
        }
        port.install(outlet);
        last = port.lease();
    }
    drop(last);
    task.warms.set(sent <= WARMED_BYTES);
    // Inlets may share a ring of another host, whose copy depends on what they all need of it.
    let (ports, mut prepared) = (task.inlets.borrow(), Vec::new());
    let name =
        |wanted: &Consumption, error: Error| error.context(format_args!("{:?}", wanted.name));
    let consumed = declarations.consumes.iter().zip(&planned.inlets);
    for (port, (wanted, planned)) in ports.iter().zip(consumed) {
        let Some(planned) = planned else { continue };
        let transfer = wiring.prepare(wanted, planned);
        let transfer = transfer.map_err(|error| name(wanted, error))?;
        prepared.push((port, wanted, planned, transfer));
    }
    for (port, wanted, planned, transfer) in prepared {
        let inlet = wiring.inlet(wanted, planned, transfer);
        port.install(inlet.map_err(|error| name(wanted, error))?);
        if wanted.skip {
            let is_later_member = wanted.member.as_ref().is_some_and(|it| it.position > 0);
            let mut skipping = task.skipping.borrow_mut();
            match skipping.last_mut().filter(|_| is_later_member) {
                Some(members) => members.push(port.clone()),
                None => skipping.push(vec![port.clone()]),
            }
        }
    }
    if let Some(restart) = &task.settings.terms.restart {
        for (port, records) in task.outlets.borrow().iter().zip(&planned.saved) {
            let saved = records.iter().map(|&record| segment.read(record));
            let mut outlet = port.lease().expect("nothing is lent before the start");
            let saved = saved.collect::<Result<Vec<_>>>()?;
            outlet.restore(&port.label.field, &saved, restart, task.settings.start_time)?;
        }
    }
    *task.checkpoints.borrow_mut() = Checkpoints::new(task, declarations);
    Ok(Unfinished {
        outlets: planned.outlets,
        shared: wiring.shared,
    })
}

impl<'a> Wiring<'a> {
    /// The task's links, if the task in `seat` is on another host.
    fn links_to(&self, seat: usize) -> Option<&'a Links> {
        self.links.filter(|_| self.task.run.is_elsewhere(seat))
    }

    /// A field has an entry for each of its producers and readers, so none is kept for long.
    fn field(&mut self, number: usize) -> Result<Field> {
        let index = &self.task.wired().index;
        index.field(&self.task.run, &mut self.shared, number)
    }

    fn grid(&mut self, key: u64) -> Result<Grid> {
        self.shared.grid(&self.task.run, key)
    }

    fn outlet(&mut self, field: &Field, part: usize, tile: &Tile) -> Result<Outlet> {
        let (task, run, Wired { index, arena, .. }) =
            (self.task, &self.task.run, self.task.wired());
        let grid = self.grid(field.grid)?;
        let timeline = Timeline::new(field.sends, task.settings.start_time, false);
        let may_checkpoint = task.settings.terms.checkpoint_dir.is_some();
        let mut outlet = Outlet::new(timeline, &grid, tile, field.format, may_checkpoint);
        for stream in &field.streams {
            // An open window has 8 bytes or more for each cell.
            check_room(outlet.cells, 8 * usize::from(stream.reduction().is_some()))?;
            let writer = RingWriter::new(arena, *item(&stream.rings, part)?, task.seat)?;
            let feed = StreamWriter::new(stream, writer);
            outlet.streams.push(feed);
        }
        for (budget, id) in &field.budgets {
            let plan: BudgetPlan = run.segment.read(*item(&index.budgets, *budget)?)?;
            let reader = item(&item(&field.streams, id.stream)?.readers, id.reader)?;
            let cursor = match self.links_to(reader.seat) {
                Some(links) => links.mirror.cursor(reader.cursor, reader.seat)?,
                None => arena.peer(reader.cursor, reader.seat)?,
            };
            let target = self.grid(plan.grid)?;
            let consumers = index.tiling(run, &mut self.shared, plan.tiling)?;
            let tiles = Vec::from_iter(consumers.iter().map(|(_, tile)| tile.clone()));
            check_room(outlet.cells, 16)?;
            let reach = reach(&grid, tile, &target, &tiles, &plan.regrid)?;
            let sentinel = field.format.missing;
            let ledger = Ledger::new(*budget, &plan, &grid, tile, sentinel, reach, cursor);
            outlet.ledgers.push(ledger);
        }
        outlet.nan = field.nan;
        outlet.is_first_tile = part == 0;
        outlet.in_pieces = index.spin;
        Ok(outlet)
    }

    /// The field that each of an inlet's readers reads.
    fn fields_read(&mut self, planned: &InletPlan) -> Result<Vec<FieldRead>> {
        let mut all = Vec::new();
        for source in &planned.sources {
            for &id in &source.readers {
                let (field, demand) = (self.field(id.field)?, source.demand);
                all.push(FieldRead { field, id, demand });
            }
        }
        Ok(all)
    }

    /// Makes an inlet's transfer, and notes what that needs from other hosts.
    fn prepare(&mut self, wanted: &Consumption, planned: &InletPlan) -> Result<TransferOrMerge> {
        let fields = self.fields_read(planned)?;
        let mut transfer = self.transfer(wanted, planned)?;
        // Otherwise `fill` needs whole levels, and so a reader for the ring of every producer.
        let has_fixed_gaps = |Field { nan, format, .. }: &Field| {
            *nan == Nan::Error && format.missing.is_none() && !format.fraction
        };
        if let TransferOrMerge::Single(transfer) = &mut transfer
            && fields.iter().all(|it| has_fixed_gaps(&it.field))
        {
            transfer.confine(&self.task.wired().threads)?;
        }

        let mut parts = parts_followed(&fields, &transfer).into_iter().enumerate();
        for FieldRead { field, id, .. } in &fields {
            let (source, stream) = (self.grid(field.grid)?, item(&field.streams, id.stream)?);
            let rings = field.parts.iter().zip(&stream.rings);
            for (((seat, tile), &at), (part, is_followed)) in rings.zip(&mut parts) {
                if let Some(links) = self.links_to(*seat).filter(|_| is_followed) {
                    let needed = transfer.needs(part);
                    links.want(WantedRing {
                        at,
                        format: stream.format,
                        cells: tile.cells(&source),
                        needed: &needed,
                        unmasked: &without_masked(&needed, &source, tile),
                    });
                }
            }
        }
        Ok(transfer)
    }

    fn inlet(
        &mut self,
        wanted: &Consumption,
        planned: &InletPlan,
        transfer: TransferOrMerge,
    ) -> Result<Inlet> {
        let (task, arena) = (self.task, &self.task.wired().arena);
        let fields = self.fields_read(planned)?;
        let parts_followed = parts_followed(&fields, &transfer);
        let (mut readers, mut tiles) = (Vec::new(), Vec::new());
        let mut followed = Vec::new();
        for FieldRead { field, id, demand } in &fields {
            let source = self.grid(field.grid)?;
            let stream = item(&field.streams, id.stream)?;
            let at = item(&stream.readers, id.reader)?;
            let bits = read_bits(task, field, at)?;
            let cursor = arena.peer(at.cursor, task.seat)?;
            let mut reader = RingReader::new(arena, cursor.clone());
            // Every producer's ledger looks at one cursor of the consumer's.
            let shows_budget = field.budgets.iter().any(|(_, shown)| shown == id);
            let mut followers = Vec::new();
            for (part, (seat, tile)) in field.parts.iter().enumerate() {
                let is_read = parts_followed[tiles.len()];
                let links = self.links_to(*seat).filter(|_| is_read || shows_budget);
                followers.extend(links.map(|_| task.run.job_rank(*seat)));
                if !is_read {
                    tiles.push(None);
                    continue;
                }
                mark_read(&bits, part);
                let at = *item(&stream.rings, part)?;
                let (ring, unpacker) = match links {
                    Some(links) => {
                        let imported = links.import(at, *seat, &mut reader, *demand)?;
                        (imported.index, imported.unpacker)
                    }
                    None => (reader.add_ring(arena, at, *seat)?, None),
                };
                tiles.push(Some(Box::new(TileReader {
                    reader: readers.len(),
                    ring,
                    format: stream.format,
                    cells: tile.cells(&source),
                    unpacker: unpacker.map(Box::new),
                })));
            }
            readers.push(reader);
            followed.push((cursor, stream.credit_slack, followers));
        }
        let gets = item(&planned.sources, 0)?.demand.gets;
        let timeline = Timeline::new(gets, task.settings.start_time, wanted.skip);
        let mut inlet = Inlet::new(timeline, planned, readers, tiles, transfer);
        if let Some(mut credits) = self.links.map(Credits::new) {
            (followed.into_iter())
                .for_each(|(cursor, slack, ranks)| credits.add(cursor, slack, ranks));
            inlet.credits = (!credits.is_empty()).then(|| Box::new(credits));
        }
        if let Some(at) = planned.board {
            let (words, [rank, task_count]) = (arena.slice(at.offset, at.words)?, at.task);
            inlet.board = Some(BoardSeat {
                words,
                rank,
                task_count,
            });
        }
        Ok(inlet)
    }

    fn transfer(&mut self, wanted: &Consumption, planned: &InletPlan) -> Result<TransferOrMerge> {
        let (target, threads) = (self.grid(planned.grid)?, &self.task.wired().threads);
        let (tile, first) = (&wanted.tile, item(&planned.sources, 0)?);
        if planned.sources.len() > 1 {
            let contributor = |source: &SourcePlan| {
                let (grid, parts) = self.parts(&source.readers)?;
                Ok(Contributor {
                    grid,
                    parts,
                    options: source.regrid.clone(),
                })
            };
            let contributors = Result::from_iter(planned.sources.iter().map(contributor))?;
            let merge = Merge::new(contributors, &target, tile, threads)?;
            return Ok(TransferOrMerge::Merged(Box::new(merge)));
        }
        let mut regrid = first.regrid.clone();
        let weights = wanted
            .weights
            .map(|key| self.shared.weights(&self.task.run, key));
        regrid.weights = weights.transpose()?;
        let transfer = match planned.vector {
            None => {
                let (source, parts) = self.parts(&first.readers)?;
                Transfer::new(&source, &parts, &target, tile, &regrid, threads)?
            }
            Some((direction, eastward)) => {
                let (east, north) = first.readers.split_at(eastward.min(first.readers.len()));
                let ((source, east), (_, north)) = (self.parts(east)?, self.parts(north)?);
                let parts = VectorParts {
                    east: &east,
                    north: &north,
                    wanted: direction,
                };
                Transfer::vector(&source, parts, &target, tile, &regrid, threads)?
            }
        };
        Ok(TransferOrMerge::Single(Box::new(transfer)))
    }

    /// The grid and the producers' tiles of the fields that these readers read.
    fn parts(&mut self, readers: &[ReaderId]) -> Result<(Grid, Vec<Part>)> {
        let (mut parts, mut grid) = (Vec::new(), None);
        for id in readers {
            let field = self.field(id.field)?;
            grid.get_or_insert(field.grid);
            let stream = item(&field.streams, id.stream)?;
            // A window has refused any NaN that was a fault, and marks its own gaps so.
            let nan = stream.reduction().map_or(field.nan, |_| Nan::Missing);
            parts.extend(field.parts.iter().map(|(_, tile)| Part {
                tile: tile.clone(),
                missing: stream.format.missing,
                nan,
            }));
        }
        Ok((self.grid(*item(grid.as_slice(), 0)?)?, parts))
    }
}

impl Unfinished {
    /// Binds each ring to the cursors of those who said that they read it.
    pub fn add_readers(mut self, task: &Task) -> Result<()> {
        let Wired { index, arena, .. } = task.wired();
        let links = task.job.get().and_then(Job::links);
        for (port, (field, part)) in task.outlets.borrow().iter().zip(self.outlets) {
            let field = index.field(&task.run, &mut self.shared, field)?;
            let mut outlet = port.lease().expect("nothing is lent before the start");
            let mut exports = links.map(Exports::new);
            for (feed, stream) in outlet.streams.iter_mut().zip(&field.streams) {
                for reader in &stream.readers {
                    let reads = read_bits(task, &field, reader)?[part / 64].load(Relaxed);
                    if reads >> (part % 64) & 1 == 1 {
                        let cursor = arena.peer(reader.cursor, reader.seat)?;
                        feed.writer.add_reader(cursor);
                    }
                }
                if let Some((exports, links)) = exports.as_mut().zip(links) {
                    let (ring, is_read_here) =
                        (*item(&stream.rings, part)?, feed.writer.has_readers());
                    let cursors = exports.add(links, arena, ring, task.seat, is_read_here)?;
                    for cursor in cursors {
                        // Observers take a ring to be fed if somebody has set its bit.
                        let mut readers = stream.readers.iter();
                        if let Some(reader) = readers.find(|it| it.cursor == cursor.offset) {
                            mark_read(&read_bits(task, &field, reader)?, part);
                        }
                        feed.writer.add_reader(cursor);
                    }
                }
            }
            outlet.exports = exports.filter(|it| !it.is_empty()).map(Box::new);
            outlet.drop_unread_streams()?;
            // A restart has filled the rings.
            outlet.forward();
        }
        Ok(())
    }
}

/// For each part of these fields in turn, whether the task follows its ring. A task that needs no cell
/// still follows one, to keep pace and to see the stream end.
fn parts_followed(fields: &[FieldRead], transfer: &TransferOrMerge) -> Vec<bool> {
    let count = fields.iter().map(|it| it.field.parts.len()).sum();
    let is_idle = !(0..count).any(|part| transfer.reads(part));
    Vec::from_iter((0..count).map(|part| transfer.reads(part) || is_idle && part == 0))
}

fn mark_read(bits: &[AtomicU64], part: usize) {
    bits[part / 64].fetch_or(1 << (part % 64), Relaxed);
}

fn read_bits(task: &Task, field: &Field, reader: &ReaderAt) -> Result<Ref<[AtomicU64]>> {
    let words = field.parts.len().div_ceil(64);
    task.wired().arena.slice(reader.reads, words)
}
