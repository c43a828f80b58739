//! Where everything lies in the arena.
//!
//! Heads, tags, stamps, cursors, wait lists, stopwatches and boards come first. Then come the slots, task by
//! task, so that each producer reserves one range of whole pages. Last come the spare slots of elastic
//! rings, which have no pages until they are needed.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use shm_layout::{Awaited, LINE, RingCounter, Stopwatch};

use super::{BoardAt, Declared, Plan, depth, faults::Faults};
use crate::{
    regrid::{Board, Conserve},
    shm::{HUGE_PAGE, RingAt, SparesAt},
};

const MAX_DEPTH: usize = 1 << 20;
/// The most spare slots of an elastic ring.
const MAX_SPARES: u64 = 1 << 16;
/// The most bytes in the spare slots of one stream, over all its tiles.
const STREAM_SPARE_BYTES: u64 = 4 << 30;
/// The same for a whole run. It is address space that every task maps.
const RUN_SPARE_BYTES: u64 = 64 << 30;
const PAGE: u64 = 4096;
/// Up to this size, a sample arrives sooner if its reader watches the slot rather than the head.
const SMALL_SAMPLE: usize = 512;
/// From this size on, a sample may be read while it is being copied in.
const PIECEWISE: usize = 32 * 1024;
/// Up to this size, further slots cost less than a message for each sample that is freed.
const CHEAP_SLOT: usize = 256 * 1024;
/// See [`Stream::credit_slack`](super::Stream::credit_slack).
const CREDIT_SLACK: usize = 2;
/// More than any host has, and little enough that no sum of offsets overflows.
const MAX_BYTES: u64 = 1 << 60;

/// Allocates offsets in the arena, each on a cache line of its own.
#[derive(Clone, Default)]
struct BumpAllocator(u64);

impl BumpAllocator {
    fn take(&mut self, count: usize, each: usize) -> u64 {
        let bytes = (count as u64).saturating_mul(each as u64).min(MAX_BYTES);
        let end = (self.0 + bytes)
            .next_multiple_of(LINE as u64)
            .min(MAX_BYTES);
        std::mem::replace(&mut self.0, end)
    }
}

pub(super) fn place(plan: &mut Plan, input: &Declared, faults: &mut Faults) {
    let grids = input.grids;
    let components = input
        .order
        .chunk_by(|a, b| a.1.component == b.1.component)
        .count();
    let horizon = depth::horizon(&plan.fields);
    let mut control = BumpAllocator::default();
    let mut slots = vec![BumpAllocator::default(); plan.tasks.len()];
    for task in &mut plan.tasks {
        let ports = task.outlets.len() + task.inlets.len();
        task.awaited = control.take(ports.max(1), size_of::<Awaited>());
        task.waits = control.take(components, size_of::<Stopwatch>());
    }
    let hosts = HashMap::<_, _>::from_iter(input.order.iter().map(|(seat, it)| (*seat, it.host)));
    let copied = copied_streams(plan, input);
    for (number, field) in plan.fields.iter_mut().enumerate() {
        let parts = || field.parts.iter();
        let most_cells = parts()
            .map(|(_, tile)| tile.cells(&grids[&field.grid]))
            .max();
        for (index, stream) in field.streams.iter_mut().enumerate() {
            let readers = stream.readers.iter().map(|reader| reader.seat);
            let mut seats = parts().map(|(seat, _)| *seat).chain(readers);
            let first_host = seats.next().map(|seat| hosts[&seat]);
            let [_, fractions] = stream.format.spans(most_cells.unwrap_or(0));
            if fractions.end <= CHEAP_SLOT && seats.any(|seat| Some(hosts[&seat]) != first_host) {
                stream.credit_slack = CREDIT_SLACK;
            }
            let depth = depth::depth(stream, horizon).saturating_add(stream.credit_slack);
            if depth > MAX_DEPTH {
                faults.add(format_args!(
                    "{:?} from {} would need rings of {depth} slots, and the limit is {MAX_DEPTH}. \
                     Lower its consumers' `lag` or `depth`",
                    field.name, field.component
                ));
                continue;
            }
            let in_pieces = copied.contains(&(number, index))
                && stream.reduction().is_none()
                && !stream.format.fraction;
            for (seat, tile) in field.parts.iter() {
                let [_, fractions] = stream.format.spans(tile.cells(&grids[&field.grid]));
                let bytes = fractions.end.next_multiple_of(8);
                let seal = (1..=SMALL_SAMPLE).contains(&bytes).then_some(bytes);
                let slot_bytes = seal.map_or(bytes, |at| at + 8).next_multiple_of(LINE);
                stream.rings.push(RingAt {
                    control: control.take(1, RingAt::control_bytes(depth)),
                    has_pieces: in_pieces && slot_bytes >= PIECEWISE,
                    stamps: control.take(depth, 8),
                    slots: slots[*seat].take(depth, slot_bytes),
                    slot_bytes,
                    seal,
                    depth,
                    spares: field.elastic.then(|| SparesAt {
                        in_use: control.take(1, 8),
                        ..SparesAt::default()
                    }),
                });
            }
            for reader in &mut stream.readers {
                reader.cursor = control.take(1, size_of::<RingCounter>());
                reader.reads = control.take(field.parts.len().div_ceil(64), 8);
            }
        }
    }
    place_boards(plan, input, &mut control);
    plan.control_bytes = control.0.next_multiple_of(PAGE);
    plan.arena_bytes = plan.control_bytes;
    for (task, allocated) in plan.tasks.iter_mut().zip(slots) {
        // A huge page lies on one NUMA node, so no two tasks with large rings share one.
        let page = if allocated.0 >= 4 * HUGE_PAGE {
            HUGE_PAGE
        } else {
            PAGE
        };
        let start = plan.arena_bytes.next_multiple_of(page);
        let end = (start + allocated.0).next_multiple_of(page).min(MAX_BYTES);
        task.slots = start..end;
        plan.arena_bytes = end;
    }
    for field in &mut plan.fields {
        for stream in &mut field.streams {
            for (ring, (seat, _)) in stream.rings.iter_mut().zip(field.parts.iter()) {
                ring.slots += plan.tasks[*seat].slots.start;
            }
        }
    }
}

/// The streams, each with its field, that some get may simply copy. Only such a get gains from a sample
/// in pieces, and each piece costs the send a little.
fn copied_streams(plan: &Plan, input: &Declared) -> HashSet<(usize, usize)> {
    let columns = |grid: u64| input.grids[&grid].shape()[1..].iter().product::<usize>();
    let mut copied = HashSet::new();
    for inlet in plan.tasks.iter().flat_map(|task| &task.inlets).flatten() {
        let readers = inlet.sources.iter().flat_map(|source| &source.readers);
        let alike = readers.filter(|id| columns(plan.fields[id.field].grid) == columns(inlet.grid));
        copied.extend(alike.map(|id| (id.field, id.stream)));
    }
    copied
}

/// Gives one board to the inlets of a component that differ in nothing but their tiles.
fn place_boards(plan: &mut Plan, input: &Declared, control: &mut BumpAllocator) {
    let mut groups = IndexMap::<_, (usize, Vec<[usize; 2]>)>::new();
    for &(seat, task) in &input.order {
        let inlets = plan.tasks[seat].inlets.iter().zip(&task.consumes);
        for (number, (inlet, wanted)) in inlets.enumerate() {
            let conserves = wanted.regrid.conserve == Conserve::Global;
            let Some(inlet) = inlet.as_ref().filter(|_| conserves) else {
                continue;
            };
            let source = &inlet.sources[0];
            let streams = Vec::from_iter(source.readers.iter().map(|id| [id.field, id.stream]));
            let what = (&task.component, &streams, source.demand, inlet.vector);
            let how = (inlet.grid, &source.regrid, wanted.weights);
            let key = postcard::to_stdvec(&(what, how)).expect("a plan can be stored");
            let [from, to] =
                [plan.fields[streams[0][0]].grid, inlet.grid].map(|key| &input.grids[&key]);
            let group = groups
                .entry(key)
                .or_insert_with(|| (Board::words(from, to), Vec::new()));
            group.1.push([seat, number]);
        }
    }
    for (words, inlets) in groups.into_values().filter(|group| group.1.len() > 1) {
        let offset = control.take(words, size_of::<u64>());
        for (rank, &[seat, number]) in inlets.iter().enumerate() {
            if let Some(inlet) = &mut plan.tasks[seat].inlets[number] {
                inlet.board = Some(BoardAt {
                    offset,
                    words,
                    task: [rank, inlets.len()],
                });
            }
        }
    }
}

/// Lays out the spare slots after all else. Elastic streams share the run's room for them equally, and
/// `limit` may narrow that.
pub(super) fn place_spares(plan: &mut Plan, limit: Option<u64>) {
    let elastic = plan.fields.iter_mut().filter(|field| field.elastic);
    let streams = Vec::from_iter(elastic.flat_map(|field| &mut field.streams));
    let room = limit.map_or(RUN_SPARE_BYTES, |limit| limit.min(RUN_SPARE_BYTES));
    let share = (room / streams.len().max(1) as u64).min(STREAM_SPARE_BYTES);
    let mut sparse = BumpAllocator(plan.arena_bytes);
    for stream in streams {
        // With its tag and its stamp.
        let sizes = stream.rings.iter().map(|ring| ring.slot_bytes as u64 + 16);
        let sample_bytes = sizes.fold(0, u64::saturating_add);
        let limit = (share / sample_bytes.max(1)).min(MAX_SPARES) as usize;
        for ring in &mut stream.rings {
            if let Some(spares) = &mut ring.spares {
                spares.tags = sparse.take(limit, 8);
                spares.stamps = sparse.take(limit, 8);
                spares.slots = sparse.take(limit, ring.slot_bytes);
                spares.limit = limit;
            }
        }
    }
    plan.spare_bytes = (sparse.0 - plan.arena_bytes).next_multiple_of(PAGE);
}
