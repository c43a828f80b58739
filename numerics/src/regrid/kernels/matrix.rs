//! A sparse matrix in sliced ELLPACK form, and its product with one array or with up to eight.

use std::{
    cmp::Reverse,
    sync::{Arc, OnceLock},
};

use fearless_simd::{f64x8, prelude::*};

use super::{
    places::{Place, Places},
    prefetch::{ListTurns, Prefetcher},
    transpose::{Column, each_lane, to_columns, to_rows},
};
use crate::regrid::{
    simd::{CacheLine, Float, LANES, Plane, prefetch, vectorized},
    weights::axis::Tap,
};

/// The most targets of one matrix.
pub(super) const MAX_TARGETS: usize = 1 << 14;
/// For fewer arrays than this, transposing them costs more than it gains.
pub(in crate::regrid) const WORTH_TRANSPOSING: usize = 3;

/// So many bytes ahead, weights are prefetched. They are too many for the nearer caches.
const LEAD: usize = 2048;

/// The place of each weight's source, in the narrowest type that holds them.
enum AnyPlaces {
    Near(Places<u16>),
    Far(Places<u32>),
}

macro_rules! with_places {
    ($any:expr, $places:ident => $body:expr) => {
        match $any {
            AnyPlaces::Near($places) => $body,
            AnyPlaces::Far($places) => $body,
        }
    };
}

impl AnyPlaces {
    /// A lane without a place reads the `spare` one.
    fn new(terms: &[[Option<u32>; LANES]], spare: u32) -> Self {
        let groups = terms
            .iter()
            .map(|term| term.map(|place| place.unwrap_or(spare)));
        Self::narrowest(groups.collect())
    }

    fn narrowest(groups: Vec<[u32; LANES]>) -> Self {
        if (groups.as_flattened().iter()).any(|&place| u16::try_from(place).is_err()) {
            return Self::Far(Places::new(groups));
        }
        let near = groups.iter().map(|group| group.map(|place| place as u16));
        Self::Near(Places::new(near.collect()))
    }

    fn len(&self) -> usize {
        with_places!(self, places => places.len())
    }

    fn of_term(&self, term: usize) -> [usize; LANES] {
        with_places!(self, places => std::array::from_fn(|lane| places.group(term).place(lane)))
    }
}

/// How many of a target's sources are likely to be gaps. Like targets share slices, so that a matrix
/// [without gaps](Matrix::without_gaps) can leave out most slices or keep their weights. It changes no result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Footing {
    Sea,
    Coast,
    Land,
}

/// Slices with equally many terms, whose weights follow each other. A *slice* is [`LANES`] targets whose sums
/// run side by side, and has as many terms as any of them.
struct SliceBand {
    slices: u32,
    terms: u32,
    /// Whether its weights are among the matrix's own, and where they begin.
    has_own_weights: bool,
    first_weight: u32,
}

fn push_slice(
    bands: &mut Vec<SliceBand>,
    terms: usize,
    has_own_weights: bool,
    first_weight: usize,
) {
    let (terms, first_weight) = (terms as u32, first_weight as u32);
    match bands.last_mut() {
        Some(last)
            if (last.terms, last.has_own_weights) == (terms, has_own_weights)
                && last.first_weight + last.slices * terms == first_weight =>
        {
            last.slices += 1
        }
        _ => bands.push(SliceBand {
            slices: 1,
            terms,
            has_own_weights,
            first_weight,
        }),
    }
}

/// Targets are sorted by their number of terms, which wastes the fewest and keeps branches predictable.
pub(in crate::regrid) struct Matrix {
    sources: usize,
    bands: Vec<SliceBand>,
    /// Those of each slice. The last of too few is repeated.
    targets: Places<u16>,
    /// For each term of each slice. A target that has no tap in a term has the weight 0.
    places: AnyPlaces,
    /// Those of the matrix that is for no pattern of gaps.
    shared_weights: Arc<Vec<CacheLine>>,
    /// Those of the slices that have lost terms to gaps.
    own_weights: Vec<CacheLine>,
    /// For each [`LANES`] targets in a row, whether none has data. It is empty without a pattern of gaps.
    is_all_gaps: Vec<bool>,
    /// `None` if the sources are the first cells of the arrays.
    squares: Option<OnceLock<Squares>>,
}

/// The way to take several arrays at once, in which the sources lie scattered.
struct Squares {
    /// Where each stretch of [`LANES`] cells starts that is transposed. Together they have all sources.
    starts: Vec<u32>,
    /// In the columns that they become.
    places: AnyPlaces,
}

impl Squares {
    /// The arrays have so many cells, which fill at least a vector.
    fn new(places: &AnyPlaces, len: usize) -> Self {
        let terms = Vec::from_iter((0..places.len()).map(|term| places.of_term(term)));
        let mut sources = terms.as_flattened().to_vec();
        sources.sort_unstable();
        sources.dedup_by(|next, start| *next < *start + LANES);
        let starts = Vec::from_iter(sources.iter().map(|&it| it.min(len - LANES) as u32));
        let column = |place: usize| {
            let square = sources.partition_point(|&first| first <= place) - 1;
            (square * LANES + place) as u32 - starts[square]
        };
        Self {
            places: AnyPlaces::narrowest(terms.iter().map(|term| term.map(column)).collect()),
            starts,
        }
    }
}

impl Matrix {
    /// From the taps of each target. `place` tells which of the `sources` has a tap's index. It is for
    /// [padded](Plane::padded) arrays: a target that has run out of terms reads the 0 after the last source.
    pub(super) fn new(
        taps: &[&[Tap]],
        sources: usize,
        place: &dyn Fn(usize) -> usize,
        footing: &dyn Fn(&[Tap]) -> Footing,
    ) -> Self {
        let key = |(target, taps): (usize, &&[Tap])| (footing(taps), Reverse(taps.len()), target);
        let mut order = Vec::from_iter(taps.iter().enumerate().map(key));
        order.sort_unstable();
        let (mut bands, mut targets) = (Vec::new(), Vec::new());
        let (mut places, mut weights) = (Vec::new(), Vec::new());
        for group in (order.chunk_by(|a, b| a.0 == b.0)).flat_map(|like| like.chunks(LANES)) {
            let own: [usize; LANES] =
                std::array::from_fn(|lane| group[lane.min(group.len() - 1)].2);
            let taps = own.map(|target| taps[target]);
            push_slice(&mut bands, taps[0].len(), false, weights.len());
            targets.push(own.map(|target| target as u16));
            for term in (0..taps[0].len()).map(|term| taps.map(|taps| taps.get(term))) {
                places.push(term.map(|tap| Some(place(tap?.index) as u32)));
                weights.push(CacheLine(term.map(|tap| tap.map_or(0.0, |it| it.weight))));
            }
        }
        weights.shrink_to_fit();
        Self {
            sources,
            bands,
            targets: Places::new(targets),
            places: AnyPlaces::new(&places, sources as u32),
            shared_weights: Arc::new(weights),
            own_weights: Vec::new(),
            is_all_gaps: Vec::new(),
            squares: None,
        }
    }

    /// The matrix for one pattern of gaps. `place` tells where an array has one of this matrix's sources,
    /// unless that is a gap. It may leave out the targets whose weight is NaN.
    pub(super) fn without_gaps(
        &self,
        target_weights: &[f64],
        place: &dyn Fn(usize) -> Option<usize>,
    ) -> Self {
        let found = Vec::from_iter((0..self.sources).map(place));
        // Any cell with data can be multiplied by 0. If it is infinite, the product says so.
        let spare = found.iter().flatten().next().copied();
        let (mut bands, mut targets) = (Vec::new(), Vec::new());
        let (mut places, mut own_weights) = (Vec::new(), Vec::new());
        let slices = self.bands.iter().flat_map(|band| {
            let first = move |slice| (band.first_weight + slice * band.terms) as usize;
            (0..band.slices).map(move |slice| first(slice)..first(slice + 1))
        });
        for (number, terms) in slices.enumerate() {
            let own: [usize; LANES] = std::array::from_fn(|i| self.targets.group(number).place(i));
            let is_wanted = own.map(|target| !target_weights[target].is_nan());
            if is_wanted == [false; LANES] {
                continue;
            }
            let terms = spare.map_or(0..0, |_| terms);
            let (mut has_lost_terms, before) = (false, own_weights.len());
            for term in terms.clone() {
                let (sources, mut weights) = (self.places.of_term(term), self.shared_weights[term]);
                places.push(std::array::from_fn(|lane| {
                    let place = found.get(sources[lane]).copied();
                    if place == Some(None) {
                        has_lost_terms |= is_wanted[lane];
                        weights.0[lane] = 0.0;
                    }
                    place.flatten().map(|place| place as u32)
                }));
                own_weights.push(weights);
            }
            own_weights.truncate(if has_lost_terms { usize::MAX } else { before });
            targets.push(own.map(|target| target as u16));
            let first = if has_lost_terms { before } else { terms.start };
            push_slice(&mut bands, terms.len(), has_lost_terms, first);
        }
        own_weights.shrink_to_fit();
        Self {
            sources: self.sources,
            bands,
            targets: Places::new(targets),
            places: AnyPlaces::new(&places, spare.unwrap_or(0) as u32),
            shared_weights: self.shared_weights.clone(),
            own_weights,
            is_all_gaps: Vec::from_iter(
                (target_weights.chunks(LANES)).map(|weights| weights.iter().all(|it| it.is_nan())),
            ),
            squares: Some(OnceLock::new()),
        }
    }

    #[inline(always)]
    fn weights(&self, band: &SliceBand) -> &[CacheLine] {
        let all = match band.has_own_weights {
            true => &self.own_weights,
            false => &*self.shared_weights,
        };
        &all[band.first_weight as usize..][..(band.slices * band.terms) as usize]
    }

    pub fn terms(&self) -> usize {
        self.places.len() * LANES
    }

    /// The turns that the products with so many arrays give to a [`Prefetcher`]: one for each term.
    pub(super) fn turns(&self, arrays: usize) -> usize {
        match arrays < WORTH_TRANSPOSING {
            true => self.places.len() * arrays,
            false => self.places.len(),
        }
    }

    /// The sums for up to [`LANES`] arrays, and as many targets of one length.
    pub(super) fn multiply_many<T: Float>(
        &self,
        sources: &[&[T]],
        targets: &mut [&mut [f64]],
        transposed: &mut [Plane; 2],
        ahead: &mut Prefetcher,
    ) {
        let len = sources[0].len();
        if sources.len() < WORTH_TRANSPOSING || len < LANES {
            for (source, target) in sources.iter().zip(targets) {
                with_places!(&self.places, places => multiply_one(self, places, source, target, ahead.list_turns(self.turns(1))));
            }
            return;
        }
        match sources.len() {
            ..=4 => self.multiply_as::<T, [f64; 4]>(sources, targets, transposed, ahead),
            _ => self.multiply_as::<T, [f64; 8]>(sources, targets, transposed, ahead),
        }
    }

    fn multiply_as<T: Float, C: Column>(
        &self,
        sources: &[&[T]],
        targets: &mut [&mut [f64]],
        [columns, sums]: &mut [Plane; 2],
        ahead: &mut Prefetcher,
    ) {
        let (squares, len) = (self.squares.as_ref(), sources[0].len());
        let squares = squares.map(|it| it.get_or_init(|| Squares::new(&self.places, len)));
        let count = squares.map_or(self.sources / LANES + 1, |it| it.starts.len());
        let columns = columns.resize(count * LANES * C::ROWS);
        let sums = sums.resize(targets[0].len().next_multiple_of(LANES) * C::ROWS);
        let [columns, sums]: [&mut [C]; 2] = [columns, sums].map(bytemuck::cast_slice_mut);
        let rows = std::array::from_fn(|lane| sources[lane.min(sources.len() - 1)]);
        to_columns(rows, squares.map(|it| &it.starts[..]), columns);
        let places = squares.map_or(&self.places, |it| &it.places);
        with_places!(places, places => multiply_columns(self, places, columns, sums, ahead.list_turns(self.turns(LANES))));
        let mut targets = targets.iter_mut().map(|it| &mut **it);
        to_rows(
            sums,
            &self.is_all_gaps,
            [(); LANES].map(|()| targets.next().unwrap_or_default()),
        );
    }
}

/// Runs the body for each slice, with its targets, and the places and the weights of its terms.
macro_rules! each_slice {
    ($simd:ident, $matrix:ident, $places:ident, $turns:ident, |$targets:ident, $terms:ident| $body:block) => {{
        let (mut turns, mut places, mut targets) = ($turns, $places.all(), $matrix.targets.all());
        for band in &$matrix.bands {
            let (mut rest, count) = ($matrix.weights(band), band.terms as usize);
            for $targets in targets.split_off(band.slices as usize).iter() {
                turns.take($simd, count);
                let weights;
                (weights, rest) = rest.split_at(count);
                let groups = places.split_off(count);
                prefetch($simd, groups.address() + LEAD / 4);
                let $terms = || groups.iter().zip(weights);
                $body
            }
        }
    }};
}

vectorized! {
    fn multiply_one<P: Place, T: Float>(
        simd; matrix: &Matrix, places: &Places<P>, source: &[T], out: &mut [f64], turns: ListTurns,
    ) {
        each_slice!(simd, matrix, places, turns, |targets, terms| {
            let mut sums = f64x8::splat(simd, 0.0);
            for (group, weights) in terms() {
                prefetch(simd, std::ptr::from_ref(weights).addr() + LEAD);
                let mut values = [T::default(); LANES];
                each_lane!(lane => [values[lane]] = *group.read(lane, source));
                sums += T::load(simd, &values) * f64x8::simd_from(simd, weights.0);
            }
            let sums = f64::store(sums);
            each_lane!(lane => targets.write(lane, out, sums[lane]));
        });
    }
}

vectorized! {
    fn multiply_columns<P: Place, C: Column>(
        simd; matrix: &Matrix, places: &Places<P>, sources: &[C], out: &mut [C], turns: ListTurns,
    ) {
        each_slice!(simd, matrix, places, turns, |targets, terms| {
            macro_rules! sum_targets {
                ($($lanes:literal)*) => {{
                    let mut sums = [C::zeroed(); LANES];
                    for (group, weights) in terms() {
                        prefetch(simd, std::ptr::from_ref(weights).addr() + LEAD);
                        each_lane!(@ lane, {
                            let [column] = *group.read(lane, sources);
                            sums[lane] = sums[lane].plus_times(simd, column, weights.0[lane]);
                        }, $($lanes)*);
                    }
                    each_lane!(@ lane, targets.write(lane, out, sums[lane]), $($lanes)*);
                }};
            }
            // The sums of a whole slice must fit the registers.
            if C::ROWS <= S::f64s::LEN {
                sum_targets!(0 1 2 3 4 5 6 7);
                continue;
            }
            sum_targets!(0 1 2 3);
            if targets.place(3) != targets.place(7) {
                sum_targets!(4 5 6 7);
            }
        });
    }
}
