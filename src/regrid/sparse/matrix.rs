//! Weights in chunks, each with the few source cells that it reads, and their product.

use std::{
    ops::Range,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::gather::Owners;
use crate::{
    element::Element,
    error::Result,
    grid::Tile,
    regrid::{
        Threads,
        options::Recipe,
        simd::kernel,
        transfer::Route,
        weights::{
            axis::Weights,
            links::{self, Links},
        },
    },
};

/// The targets whose sums run side by side.
pub(super) const ABREAST: usize = 4;
/// A chunk ends after about this many weights, so that its source cells stay in the cache.
const TAPS: usize = if cfg!(test) { 64 } else { 8192 };

/// The places of source cells in a line, in the narrowest type that holds them.
enum Places {
    Near(Vec<[u16; ABREAST]>),
    Far(Vec<[u32; ABREAST]>),
}

/// The weights of neighbours in the caller's array.
pub(super) struct Chunk {
    /// Its cells, counted in the tile.
    pub targets: Range<usize>,
    /// The source cell at each place of a line. One more place holds zero.
    pub sources: Vec<u32>,
    /// The share of each target that the source covers.
    pub cover: Vec<f64>,
    pub covered: bool,
    /// Targets with about as many terms, and that number.
    ranks: Vec<([u16; ABREAST], u32)>,
    places: Places,
    weights: Vec<[f64; ABREAST]>,
}

impl Chunk {
    /// Of these of the weights' targets, of which target 0 is the tile's cell `first`.
    fn new(all: &Weights, own: Range<usize>, first: usize, owners: &Owners) -> Self {
        let taps = |target: u16| all.of(own.start + usize::from(target));
        let mut order: Vec<u16> = (0..own.len() as u16).collect();
        order.sort_by_key(|&target| taps(target).len());

        let (mut ranks, mut weights, mut uses) = (Vec::new(), Vec::new(), Vec::new());
        for rank in order.chunks(ABREAST) {
            let targets: [u16; ABREAST] = std::array::from_fn(|i| rank[i.min(rank.len() - 1)]);
            let (start, terms) = (weights.len(), taps(targets[ABREAST - 1]).len());
            ranks.push((targets, terms as u32));
            weights.resize(start + terms, [0.0; ABREAST]);
            for (lane, &target) in targets.iter().enumerate() {
                for (term, tap) in (start..).zip(taps(target)) {
                    weights[term][lane] = tap.weight;
                    uses.push((owners.order(tap.index), term * ABREAST + lane));
                }
            }
        }
        uses.sort_unstable_by_key(|&(order, _)| order);
        let by_cell = || uses.chunk_by(|a, b| a.0 == b.0);
        let sources: Vec<u32> = by_cell().map(|uses| uses[0].0 as u32).collect();
        let mut places = vec![[sources.len() as u32; ABREAST]; weights.len()];
        for (place, uses) in by_cell().enumerate() {
            uses.iter()
                .for_each(|&(_, at)| places.as_flattened_mut()[at] = place as u32);
        }
        let cover = all.cover[own.clone()].to_vec();
        Self {
            targets: first + own.start..first + own.end,
            covered: cover.iter().all(|&cover| cover == 1.0),
            cover,
            ranks,
            places: match u16::try_from(sources.len()) {
                Ok(_) => Places::Near(places.iter().map(|four| four.map(|p| p as u16)).collect()),
                Err(_) => Places::Far(places),
            },
            sources,
            weights,
        }
    }

    pub fn terms(&self) -> usize {
        self.weights.len() * ABREAST
    }

    /// Makes the targets from the sources, for `N` fields at once.
    pub fn multiply<const N: usize>(&self, sources: &[[f64; N]], out: &mut [[f64; N]]) {
        match &self.places {
            Places::Near(places) => multiply(&self.ranks, places, &self.weights, sources, out),
            Places::Far(places) => multiply(&self.ranks, places, &self.weights, sources, out),
        }
    }

    /// The place of each weight's cell in an array that has the sources at `offsets`.
    pub fn places_among(&self, offsets: &[u32]) -> Vec<[u32; ABREAST]> {
        // The place of zero has only weights of zero, so any cell serves for it.
        let offset = |place: u32| offsets[(place as usize).min(offsets.len() - 1)];
        match &self.places {
            Places::Near(places) => {
                Vec::from_iter(places.iter().map(|four| four.map(|p| offset(p.into()))))
            }
            Places::Far(places) => Vec::from_iter(places.iter().map(|four| four.map(offset))),
        }
    }

    /// Makes the targets from such an array.
    pub fn multiply_at<T: Element>(
        &self,
        places: &[[u32; ABREAST]],
        values: &[T],
        out: &mut [f64],
    ) {
        let (values, out) = (values.as_chunks::<1>().0, out.as_chunks_mut().0);
        multiply(&self.ranks, places, &self.weights, values, out);
    }
}

kernel! {
    fn multiply[P: Copy + Into<u32>, T: Element, const N: usize](
        ranks: &[([u16; ABREAST], u32)], places: &[[P; ABREAST]], weights: &[[f64; ABREAST]],
        sources: &[[T; N]], out: &mut [[f64; N]],
    ) {
        let mut start = 0;
        for &(targets, terms) in ranks {
            let (end, mut sums) = (start + terms as usize, [[0.0; N]; ABREAST]);
            for (places, weights) in places[start..end].iter().zip(&weights[start..end]) {
                for lane in 0..ABREAST {
                    let source = &sources[places[lane].into() as usize];
                    for field in 0..N {
                        sums[lane][field] += weights[lane] * source[field].to_f64();
                    }
                }
            }
            for lane in 0..ABREAST {
                out[usize::from(targets[lane])] = sums[lane];
            }
            start = end;
        }
    }
}

/// The weights of a tile.
pub(super) struct Matrix {
    pub chunks: Vec<Chunk>,
    purpose: Purpose,
}

/// All that a matrix depends on.
struct Purpose {
    recipe: Recipe,
    tile: Tile,
}

impl Purpose {
    fn matches(&self, other: &Self) -> bool {
        let cells = |Self { tile, .. }: &Self| (tile.x(), tile.y(), tile.halo_widths()[0] > 0);
        cells(self) == cells(other)
            && self.tile.cell_indices() == other.tile.cell_indices()
            && self.recipe == other.recipe
    }
}

impl Matrix {
    /// Fields between the same cells share their weights, for as long as one of them uses them.
    pub fn shared(
        route: &Route,
        tile: &Tile,
        owners: &Owners,
        threads: &Threads,
    ) -> Result<Arc<Self>> {
        static IN_USE: Mutex<Vec<Weak<Matrix>>> = Mutex::new(Vec::new());
        let purpose = Purpose {
            recipe: route.options.recipe(&route.source, &route.target),
            tile: tile.clone(),
        };
        let known: Vec<_> = IN_USE.lock().iter().filter_map(Weak::upgrade).collect();
        if let Some(matrix) = known
            .into_iter()
            .find(|known| known.purpose.matches(&purpose))
        {
            return Ok(matrix);
        }
        let matrix = Arc::new(Self {
            chunks: chunks(route, tile, owners, threads)?,
            purpose,
        });
        let mut in_use = IN_USE.lock();
        in_use.retain(|matrix| matrix.strong_count() > 0);
        in_use.push(Arc::downgrade(&matrix));
        Ok(matrix)
    }
}

fn chunks(route: &Route, tile: &Tile, owners: &Owners, threads: &Threads) -> Result<Vec<Chunk>> {
    let cells: Vec<usize> = tile.columns(&route.target).collect();
    let links = Links::new(route, &cells, threads)?;
    // A halo parts the rows in the caller's array.
    let width = if tile.halo_widths()[0] > 0 {
        tile.x().len()
    } else {
        cells.len()
    };
    let rows = (0..cells.len()).step_by(width);
    let batches =
        rows.flat_map(|row| links::batches(width).map(move |b| row + b.start..row + b.end));
    let effort = (cells.len() + route.source.surface().len()) * links::EFFORT;
    let chunks = threads.map(&batches.collect::<Vec<_>>(), effort, |batch| {
        let weights = links.of(cells[batch.clone()].iter().copied());
        let (mut chunks, mut start, mut done) = (Vec::new(), 0, 0);
        for (target, &end) in weights.ends.iter().enumerate() {
            let full = end - done >= TAPS && (target + 1 - start) % ABREAST == 0;
            if full || target + 1 == batch.len() {
                chunks.push(Chunk::new(&weights, start..target + 1, batch.start, owners));
                (start, done) = (target + 1, end);
            }
        }
        chunks
    })?;
    Ok(chunks.into_iter().flatten().collect())
}
