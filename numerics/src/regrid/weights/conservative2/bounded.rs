//! `conservative2` within bounds, which is not linear: every piece is worked out and clipped, and
//! then the targets take the means of theirs.
//!
//! Each lane of a vector works on one donor of a *batch*. What a donor's pieces get does not depend
//! on the others in its batch.

use fearless_simd::{f64x4, prelude::*};

use super::{
    donors::{DonorShapes, Factors, Stencil, coverage},
    polynomial::{REACH, WIDTH},
    profile::Profile,
};
use crate::{
    error::Result,
    memory::Growth,
    regrid::{
        simd::{Plane, vectorized},
        weights::{
            cell_set::CellSet,
            repair::{
                ABREAST, Mending, NOWHERE, Situation, TargetCell,
                abreast::{Abreast, ListedRows, gather},
            },
        },
    },
};

/// A number for each donor of a batch.
type Lanes = [f64; ABREAST];

/// How a batch finds by how much its pieces exceed their donors.
enum DonorBatch {
    /// Each piece has a weight for each cell of its stencil.
    Listed {
        donors: [u32; ABREAST],
        pieces: u32,
        cells: u32,
    },
    /// The donors follow each other in a row and have [`Factors`]. `starts` are the places of the rows
    /// of the first one's stencil.
    Factored {
        starts: [u32; WIDTH],
        columns: u32,
        rows: u32,
    },
}

/// All donors of some targets. The numbers of one batch follow those of the one before.
#[derive(Default)]
struct Batches {
    all: Vec<DonorBatch>,
    /// Of the stencils of listed batches.
    places: Vec<[u32; ABREAST]>,
    /// Of the pieces of a listed batch, or of the columns of a factored one.
    weights: Vec<Lanes>,
    row_weights: Vec<[f64; WIDTH]>,
    /// As in a [`Profile`], for each piece.
    areas: Vec<Lanes>,
}

/// Puts donors into batches.
struct Batcher<'s, S> {
    shapes: &'s S,
    batches: Batches,
    /// By place among the sources, where a donor's pieces begin in `slots`.
    first_slots: Vec<u32>,
    /// Where each piece is among the results of all batches.
    slots: Vec<u32>,
}

impl<S: DonorShapes> Batcher<'_, S> {
    /// Adds the areas of a batch, among whose pieces `position` finds a lane's own.
    fn add_areas(
        &mut self,
        lanes: &[Profile],
        len: usize,
        position: impl Fn(usize, usize) -> usize,
    ) {
        let first = self.batches.areas.len();
        self.batches.areas.resize(first + len, [0.0; ABREAST]);
        for (lane, profile) in lanes.iter().enumerate() {
            self.first_slots[profile.place] = self.slots.len() as u32;
            for (number, &area) in profile.areas.iter().enumerate() {
                let at = first + position(lane, number);
                self.batches.areas[at][lane] = area;
                self.slots.push((at * ABREAST + lane) as u32);
            }
        }
    }

    /// For fitted profiles. Each is padded with its donor, and with weights and areas of 0.
    fn add_listed(&mut self, lanes: &[Profile]) {
        let [pieces, cells] = lanes.iter().fold([0; 2], |[pieces, cells], it| {
            [it.areas.len().max(pieces), it.stencil.len().max(cells)]
        });
        self.add_areas(lanes, pieces, |_, number| number);
        let donors = std::array::from_fn(|lane| lanes.get(lane).unwrap_or(&lanes[0]).place as u32);
        let Batches {
            places, weights, ..
        } = &mut self.batches;
        let (first_place, first_weight) = (places.len(), weights.len());
        places.resize(first_place + cells, donors);
        weights.resize(first_weight + pieces * cells, [0.0; ABREAST]);
        for (lane, profile) in lanes
            .iter()
            .enumerate()
            .filter(|it| !it.1.stencil.is_empty())
        {
            (places[first_place..].iter_mut().zip(&profile.stencil))
                .for_each(|(to, &at)| to[lane] = at);
            let rows = profile.weights.chunks(profile.stencil.len());
            for (to, row) in weights[first_weight..].chunks_mut(cells).zip(rows) {
                (to.iter_mut().zip(row)).for_each(|(to, &weight)| to[lane] = weight);
            }
        }
        let (pieces, cells) = (pieces as u32, cells as u32);
        (self.batches.all).push(DonorBatch::Listed {
            donors,
            pieces,
            cells,
        });
    }

    /// For donors that follow each other in a row.
    fn add_factored(&mut self, lanes: &[Profile], factors: &[Factors]) {
        let (along_y, stencil) = (factors[0][1], &lanes[0].stencil);
        let columns = factors.iter().fold(0, |most, it| it[0].len().max(most));
        self.add_areas(lanes, along_y.len() * columns, |lane, number| {
            let own = factors[lane][0].len();
            number / own * columns + number % own
        });
        // A stencil runs by rising coordinate, which may be against the order of the cells.
        let by_place = |at: usize| {
            if stencil[0] < stencil[1] {
                at
            } else {
                WIDTH - 1 - at
            }
        };
        let Batches {
            weights,
            row_weights,
            all,
            ..
        } = &mut self.batches;
        let first = weights.len();
        weights.resize(first + columns * WIDTH, [0.0; ABREAST]);
        for (lane, [along_x, _]) in factors.iter().enumerate() {
            for (to, column) in weights[first..].chunks_mut(WIDTH).zip(*along_x) {
                (0..WIDTH).for_each(|at| to[by_place(at)][lane] = column[at]);
            }
        }
        row_weights.extend(along_y);
        all.push(DonorBatch::Factored {
            starts: std::array::from_fn(|row| stencil[row * WIDTH + by_place(0)]),
            columns: columns as u32,
            rows: along_y.len() as u32,
        });
    }

    fn add_all(
        &mut self,
        donors: &CellSet,
        situation: &Situation,
        growth: &mut Growth,
    ) -> Result<()> {
        let shapes = self.shapes;
        let (mut profile, mut factors) = (Profile::default(), Vec::new());
        let mut factored = <[Profile; ABREAST]>::default();
        // Donors wait for others with as many pieces, since a batch takes as long as its longest.
        let mut queues = <[([Profile; ABREAST], usize); 17]>::default();
        for cell in donors
            .cells()
            .filter(|&it| situation.has_data(situation.sources.place(it)))
        {
            profile.survey(shapes, cell, situation);
            let is_lone = profile.stencil.is_empty();
            let own = shapes
                .factors(cell)
                .filter(|_| profile.areas.iter().all(|&it| it > 0.0));
            // A lone piece comes out as its donor's value either way, and so need not end a run.
            let goes_on =
                |count: usize| count > 0 && factored[count - 1].place + 1 == profile.place;
            let goes_on = goes_on(factors.len());
            if own.is_some() && is_lone && goes_on {
                profile.areas[0] = 0.0;
                shapes.stencil(cell, situation.sources, &mut profile.stencil);
            }
            let has_data = |&at: &u32| at != NOWHERE && situation.has_data(at as usize);
            let is_square = |stencil: &[u32]| {
                stencil.iter().all(has_data)
                    && stencil.len() == Stencil::CELLS
                    && stencil[..WIDTH]
                        .windows(2)
                        .all(|it| it[0].abs_diff(it[1]) == 1)
                    // Round a circle of two cells, it goes back and forth.
                    && stencil[0].abs_diff(stencil[WIDTH - 1]) as usize == WIDTH - 1
            };
            if let Some(own) = own.filter(|_| is_square(&profile.stencil)) {
                growth.add(profile.areas.len() + WIDTH * own[0].len() + 8, 32)?;
                if !(goes_on || factors.is_empty()) || factors.len() == ABREAST {
                    self.add_factored(&factored[..factors.len()], &factors);
                    factors.clear();
                }
                std::mem::swap(&mut profile, &mut factored[factors.len()]);
                factors.push(own);
                continue;
            }
            if is_lone {
                profile.stencil.clear();
            }
            profile.fit(shapes, situation, growth)?;
            let queue = if is_lone { 0 } else { profile.areas.len() };
            let (listed, count) = &mut queues[queue.min(queues.len() - 1)];
            std::mem::swap(&mut profile, &mut listed[*count]);
            *count = (*count + 1) % ABREAST;
            if *count == 0 {
                self.add_listed(listed);
            }
        }
        for (listed, count) in queues.iter().filter(|it| it.1 > 0) {
            self.add_listed(&listed[..*count]);
        }
        if !factors.is_empty() {
            self.add_factored(&factored[..factors.len()], &factors);
        }
        Ok(())
    }
}

/// Makes all of these targets.
pub(super) fn mending<S: DonorShapes>(
    shapes: &S,
    targets: &[TargetCell],
    situation: &Situation,
    growth: &mut Growth,
) -> Result<Mending> {
    growth.add(targets.len(), 96)?;
    let mut batcher = Batcher {
        shapes,
        batches: Batches::default(),
        first_slots: vec![0; situation.shares.len()],
        slots: Vec::new(),
    };
    let donors = shapes.donors(&mut targets.iter().map(|it| it.cell), false);
    batcher.add_all(&donors, situation, growth)?;
    let (mut rows, mut covered, mut pieces) = (ListedRows::default(), Vec::new(), Vec::new());
    for &TargetCell { place, cell } in targets {
        shapes.pieces_of(cell, situation.sources, &mut pieces);
        growth.add(pieces.len(), 48)?;
        let start = rows.terms.len();
        covered.push((place as u32, coverage(&mut pieces, situation)));
        rows.terms.extend(pieces.iter().map(|it| {
            let slot = batcher.slots[batcher.first_slots[it.place] as usize + it.number];
            (slot, it.area)
        }));
        rows.end_row(place, start);
    }
    let (batches, rows) = (batcher.batches, rows.abreast());
    let means = move |values: &[f64], means: &mut [f64], spare: &mut Plane| {
        let pieces = spare.resize(batches.areas.len() * ABREAST);
        clipped_pieces(&batches, S::STENCIL, values, pieces.as_chunks_mut().0);
        means_of_pieces(&rows, pieces, means);
    };
    Ok(Mending::new(covered, Some(Box::new(means))))
}

/// Turns excesses into the means of pieces within a range. It clips them, and hands what that took
/// back to the pieces, in proportion to the room that each has left. There is always enough.
#[inline(always)]
fn clip<S: Simd>(
    simd: S,
    value: f64x4<S>,
    range: [f64x4<S>; 2],
    areas: &[Lanes],
    pieces: &mut [Lanes],
) {
    let (zero, [low, high]) = (
        f64x4::splat(simd, 0.0),
        [range[0] - value, range[1] - value],
    );
    let (mut taken, mut kept, mut total) = (zero, zero, zero);
    for (piece, &area) in pieces.iter_mut().zip(areas) {
        let (excess, area) = (f64x4::simd_from(simd, *piece), f64x4::simd_from(simd, area));
        // Beside an infinite value the profile is flat.
        let excess = area.simd_gt(excess * zero).select(excess, zero);
        let clipped = excess.max(low).min(high);
        taken += area * (excess - clipped);
        (kept, total) = (kept + area * clipped, total + area);
        *piece = clipped.into();
    }
    let limit = taken.simd_gt(zero).select(high, low);
    let share = taken / (total * limit - kept);
    let hands_back = share.simd_gt(zero);
    let share = share.min(f64x4::splat(simd, 1.0));
    for (piece, &area) in pieces.iter_mut().zip(areas) {
        let excess = f64x4::simd_from(simd, *piece);
        let takes = hands_back & f64x4::simd_from(simd, area).simd_gt(zero);
        let mean = value + takes.select(excess + share * (limit - excess), excess);
        // Rounding alone could pass a bound.
        *piece = mean
            .simd_eq(mean)
            .select(mean.max(range[0]).min(range[1]), value)
            .into();
    }
}

vectorized! {
    fn clipped_pieces(simd; batches: &Batches, stencil: Stencil, values: &[f64], results: &mut [Lanes]) {
        let (mut places, mut weights) = (&batches.places[..], &batches.weights[..]);
        let (mut row_weights, mut own) = (&batches.row_weights[..], 0..0);
        let (zero, mut excesses) = (f64x4::splat(simd, 0.0), Vec::new());
        let lanes = |numbers: &[f64]| f64x4::from_slice(simd, &numbers[..ABREAST]);
        for batch in &batches.all {
            let (value, mut low, mut high, own_weights);
            match *batch {
                DonorBatch::Listed { donors, pieces, cells } => {
                    let (cells, own_places) = (cells as usize, &places[..cells as usize]);
                    own = own.end..own.end + pieces as usize;
                    (own_weights, weights) = weights.split_at(own.len() * cells);
                    places = &places[cells..];
                    value = gather(simd, values, &donors);
                    (low, high) = (value, value);
                    excesses.resize(excesses.len().max(cells), zero);
                    let excesses = &mut excesses[..cells];
                    for (position, (excess, at)) in excesses.iter_mut().zip(own_places).enumerate() {
                        let other = gather(simd, values, at);
                        if stencil.touches(position) {
                            (low, high) = (low.min(other), high.max(other));
                        }
                        *excess = other - value;
                    }
                    for (number, piece) in results[own.clone()].iter_mut().enumerate() {
                        // Two sums, of the even and of the odd cells, halve the wait for additions.
                        let (pairs, last) = own_weights[number * cells..][..cells].as_chunks::<2>();
                        let (mut even, mut odd) = (zero, zero);
                        for (weights, excesses) in pairs.iter().zip(excesses.as_chunks::<2>().0) {
                            even += lanes(&weights[0]) * excesses[0];
                            odd += lanes(&weights[1]) * excesses[1];
                        }
                        if let [weight] = last {
                            even += lanes(weight) * excesses[cells - 1];
                        }
                        *piece = (even + odd).into();
                    }
                }
                DonorBatch::Factored { starts, columns, rows } => {
                    const SPAN: usize = WIDTH + ABREAST - 1;
                    let (columns, along_y) = (columns as usize, &row_weights[..rows as usize]);
                    own = own.end..own.end + columns * along_y.len();
                    (own_weights, weights) = weights.split_at(columns * WIDTH);
                    row_weights = &row_weights[along_y.len()..];
                    // Lanes without a donor may reach past the last source.
                    let mut padded = [0.0; SPAN];
                    let last = &values[starts.into_iter().fold(0, u32::max) as usize..];
                    if last.len() < SPAN {
                        padded[..last.len()].copy_from_slice(last);
                    }
                    let row = |at: usize| values[starts[at] as usize..].first_chunk().unwrap_or(&padded);
                    let square: [&[f64; SPAN]; WIDTH] = [row(0), row(1), row(2), row(3), row(4)];
                    value = lanes(&square[REACH][REACH..]);
                    (low, high) = (value, value);
                    for row in &square[REACH - 1..=REACH + 1] {
                        for column in REACH - 1..=REACH + 1 {
                            (low, high) = (low.min(lanes(&row[column..])), high.max(lanes(&row[column..])));
                        }
                    }
                    let mut pieces = results[own.clone()].iter_mut();
                    for y in along_y {
                        let mut means = [zero; WIDTH];
                        for (column, mean) in means.iter_mut().enumerate() {
                            *mean = lanes(&square[0][column..]) * y[0];
                            for at in 1..WIDTH {
                                *mean += lanes(&square[at][column..]) * y[at];
                            }
                        }
                        for (x, piece) in own_weights.as_chunks::<WIDTH>().0.iter().zip(&mut pieces) {
                            let term = |at: usize| lanes(&x[at]) * means[at];
                            *piece = ((term(0) + term(1)) + (term(3) + term(4)) + (term(2) - value)).into();
                        }
                    }
                }
            }
            clip(simd, value, [low, high], &batches.areas[own.clone()], &mut results[own.clone()]);
        }
    }
}

vectorized! {
    fn means_of_pieces(simd; rows: &Abreast, pieces: &[f64], means: &mut [f64]) {
        let zero = f64x4::splat(simd, 0.0);
        for (targets, terms) in rows.slices() {
            let (mut sum, mut low) = (zero, f64x4::splat(simd, f64::INFINITY));
            let mut high = -low;
            for term in terms {
                let (piece, weight) = (gather(simd, pieces, &term.places), f64x4::simd_from(simd, term.weights));
                sum += weight.simd_gt(zero).select(weight * piece, zero);
                (low, high) = (low.min(piece), high.max(piece));
            }
            // Rounding alone could pass a bound.
            let mean = sum.simd_lt(low).select(low, sum.simd_gt(high).select(high, sum));
            targets.store((mean + zero).into(), means);
        }
    }
}
