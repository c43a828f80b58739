//! Cutting weights that are known cell by cell into chunks of neighbours in the caller's array.

use super::{
    matrix::{Footing, Matrix},
    nearby::NearbyMatrix,
    product::SparseKernel,
};
use crate::{
    error::Result,
    memory::check_room,
    regrid::{
        route::Route,
        simd::LANES,
        threads::Threads,
        tiles::patch::Patch,
        weights::{
            axis::Tap,
            cells::{BATCH, BYTES_PER_CELL, EFFORT},
            higher::Higher,
        },
    },
};

/// A chunk ends after about this many weights, so that its source cells stay in the cache.
const TERMS: usize = if cfg!(test) { 64 } else { 16384 };

pub(super) struct Chunk {
    pub source: Patch,
    pub target: Patch,
    pub cover: Vec<f64>,
    pub matrix: SparseKernel,
}

impl Chunk {
    /// The `mask` is that of the source.
    fn new(cells: &[usize], taps: &[&[Tap]], cover: &[f64], mask: Option<&[bool]>) -> Self {
        let mut sources = Vec::from_iter(taps.iter().copied().flatten().map(|tap| tap.index));
        sources.sort_unstable();
        sources.dedup();
        let place = |cell| sources.partition_point(|&source| source < cell);
        let footing = |taps: &[Tap]| {
            let is_open = |tap: &&Tap| mask.is_none_or(|mask| mask[tap.index]);
            match taps.iter().filter(is_open).count() {
                0 => Footing::Land,
                open if open < taps.len() => Footing::Coast,
                _ => Footing::Sea,
            }
        };
        Self {
            matrix: match NearbyMatrix::new(taps, &place) {
                Some(matrix) => SparseKernel::Nearby(matrix),
                None => SparseKernel::Sliced(Matrix::new(taps, sources.len(), &place, &footing)),
            },
            source: Patch::list(sources.into_iter()),
            target: Patch::list(cells.iter().copied()),
            cover: cover.to_vec(),
        }
    }
}

/// The target cells that one thread takes at a time, and so the most of a chunk. It depends on no instruction
/// set, since `conserve` rounds its sums by chunk.
fn batch_len(route: &Route) -> usize {
    let have_rows = [&route.source, &route.target].map(|grid| grid.shape()[1] > 1);
    // Such weights are quick to list. They are also so quick to apply that going from one small chunk to
    // the next would take a third of the time.
    match route.options.weights.is_some() && have_rows == [true; 2] {
        true => 8 * BATCH,
        false => 2 * BATCH,
    }
}

/// The chunks of these target cells, in order. Masked ones get no weights.
pub(super) fn chunks(
    route: &Route,
    higher: &Higher,
    cells: &[usize],
    threads: &Threads,
) -> Result<Vec<Chunk>> {
    let mask = route.skipping_mask();
    let is_open = |&cell: &usize| mask.is_none_or(|mask| mask[cell]);
    let open = |cells: &[usize]| Vec::from_iter(cells.iter().copied().filter(is_open));
    let links = higher.links(route, &open(cells), threads)?;
    let bare = route
        .options
        .weights
        .as_ref()
        .filter(|_| route.options.bare);
    let bare = bare.map(|table| table.rows()).transpose()?;
    let land = route.source.mask_level(0);
    let batches = Vec::from_iter(cells.chunks(batch_len(route)));
    let effort = (cells.len() + route.source.surface().len()) * EFFORT;
    let chunks = threads.map(&batches, effort, |cells| {
        // How many weights there will be is not known beforehand, so memory may run out on the way.
        check_room(cells.len(), BYTES_PER_CELL)?;
        let weights = links.of(open(cells).into_iter());
        let (mut taps, mut cover) = (vec![&[][..]; cells.len()], vec![1.0; cells.len()]);
        let places = (0..cells.len()).filter(|&place| is_open(&cells[place]));
        for (row, place) in places.enumerate() {
            cover[place] = weights.cover[row];
            taps[place] = match bare {
                Some(rows) if cells[place] < rows.len() => rows.of(cells[place]),
                _ => weights.of(row),
            };
        }
        let (mut chunks, mut start, mut terms) = (Vec::new(), 0, 0);
        let mut rest: usize = taps.iter().map(|taps| taps.len()).sum();
        for end in 1..=cells.len() {
            (terms, rest) = (terms + taps[end - 1].len(), rest - taps[end - 1].len());
            // A small chunk would be over before it had prefetched the next.
            let is_full = terms >= TERMS && rest >= TERMS / 2;
            if is_full && (end - start) % LANES == 0 || end == cells.len() {
                let cover = &cover[start..end];
                chunks.push(Chunk::new(
                    &cells[start..end],
                    &taps[start..end],
                    cover,
                    land,
                ));
                (start, terms) = (end, 0);
            }
        }
        Ok(chunks)
    })?;
    let chunks: Vec<Vec<Chunk>> = chunks.into_iter().collect::<Result<_>>()?;
    Ok(chunks.into_iter().flatten().collect())
}
