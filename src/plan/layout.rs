//! Where everything lies in the arena.
//!
//! Heads, tags, stamps, cursors, wait lists and stopwatches come first. Then come the slots, task by
//! task, so that each producer reserves one range of whole pages.

use shm_layout::{Awaited, Counter, LINE, Stopwatch};

use super::{Grids, Plan, depth, faults::Faults};
use crate::shm::{HUGE_PAGE, RingAt};

const MAX_DEPTH: usize = 1 << 20;
const PAGE: u64 = 4096;
/// From this size on, a sample may be read while it is being copied in.
const PIECEWISE: usize = 32 * 1024;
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

pub(super) fn place(plan: &mut Plan, components: usize, grids: &Grids, faults: &mut Faults) {
    let horizon = depth::horizon(&plan.fields);
    let mut control = BumpAllocator::default();
    let mut slots = vec![BumpAllocator::default(); plan.tasks.len()];
    for task in &mut plan.tasks {
        let ports = task.outlets.len() + task.inlets.len();
        task.awaited = control.take(ports.max(1), size_of::<Awaited>());
        task.waits = control.take(components, size_of::<Stopwatch>());
    }
    for field in &mut plan.fields {
        for stream in &mut field.streams {
            let depth = depth::depth(stream, horizon);
            if depth > MAX_DEPTH {
                faults.add(format_args!(
                    "{:?} from {} would need rings of {depth} slots, and the limit is {MAX_DEPTH}. \
                     Lower its consumers' `lag` or `depth`",
                    field.name, field.component
                ));
                continue;
            }
            let in_pieces = stream.reduction().is_none() && !stream.format.fraction;
            for (seat, tile) in &field.parts {
                let [_, fractions] = stream.format.spans(tile.cells(&grids[&field.grid]));
                let slot_bytes = fractions.end.next_multiple_of(LINE);
                stream.rings.push(RingAt {
                    control: control.take(1, size_of::<Counter>() + 8 * depth),
                    filled: (in_pieces && slot_bytes >= PIECEWISE)
                        .then(|| control.take(1, size_of::<Counter>())),
                    stamps: control.take(depth, 8),
                    slots: slots[*seat].take(depth, slot_bytes),
                    slot_bytes,
                    depth,
                });
            }
            for reader in &mut stream.readers {
                reader.cursor = control.take(1, size_of::<Counter>());
                reader.reads = control.take(field.parts.len().div_ceil(64), 8);
            }
        }
    }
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
            for (ring, (seat, _)) in stream.rings.iter_mut().zip(&field.parts) {
                ring.slots += plan.tasks[*seat].slots.start;
            }
        }
    }
}
