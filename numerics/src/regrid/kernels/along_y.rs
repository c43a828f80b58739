//! The separable kernel's pass along y: weighted sums of whole rows, with the gaps left out.

use fearless_simd::{f64x8, prelude::*};

use super::{
    prefetch::{Prefetcher, Turns},
    results::{Finisher, Finishing, Results},
};
use crate::element::DType;
use crate::regrid::{
    simd::{Float, LANES, vectorized},
    tiles::bits::inside,
    weights::axis::{Tap, Weights},
};

/// So many rows are added up in one loop.
const UNROLLED: usize = 4;
/// Rows with fewer targets are not worth a call each.
pub(super) const NARROW: usize = 7 * LANES;

/// The turns that a vector of a line with so many taps gives to the prefetcher.
#[inline(always)]
pub(super) fn turns_of(taps: usize) -> usize {
    taps.div_ceil(2)
}

/// The rows of a block's source, one after the other.
#[derive(Clone, Copy)]
pub(in crate::regrid) enum SourceRows<'r, T> {
    Whole(&'r [T]),
    /// The cells outside a set count as 0.
    Within(&'r [T], &'r [u8]),
    /// The cells of a set count as 1, and the others as 0.
    Ones(&'r [u8]),
}

/// Gives a set of cells in rows of this width as a byte for each [vector](super::shoreline::vector_starts) of each row.
pub(super) fn by_vector<'s>(
    set: &'s [u8],
    rows: usize,
    width: usize,
    spare: &'s mut Vec<u8>,
) -> &'s [u8] {
    if width.is_multiple_of(LANES) {
        return set;
    }
    let byte = |at: usize| set.get(at).copied().map_or(0, u16::from);
    let lanes = u8::MAX >> LANES.saturating_sub(width);
    spare.clear();
    for row in 0..rows {
        let (first, shift) = (row * width / 8, row * width % 8);
        let whole = set[first..][..width / LANES + 1].windows(2);
        spare.extend(whole.map(|it| (u16::from_le_bytes([it[0], it[1]]) >> shift) as u8));
        let last = row * width + width.saturating_sub(LANES);
        spare.push(((byte(last / 8) | byte(last / 8 + 1) << 8) >> (last % 8)) as u8 & lanes);
    }
    spare
}

/// Rows of `width` cells, with values, a set [by vector](by_vector), or both.
#[derive(Clone, Copy)]
struct Rows<'r, T, const HAS_VALUES: bool, const HAS_SET: bool> {
    values: &'r [T],
    set: &'r [u8],
    width: usize,
}

impl<T: Float, const HAS_VALUES: bool, const HAS_SET: bool> Rows<'_, T, HAS_VALUES, HAS_SET> {
    /// The weighted values of one vector of a row.
    #[inline(always)]
    fn term<S: Simd>(
        simd: S,
        values: &[[T; LANES]],
        set: &[u8],
        at: usize,
        weight: f64,
    ) -> f64x8<S> {
        let mut terms = f64x8::splat(simd, weight);
        if HAS_VALUES {
            terms *= T::load(simd, &values[at]);
        }
        if HAS_SET {
            inside(simd, set[at], terms)
        } else {
            terms
        }
    }

    /// The first so many vectors of a tap's row.
    #[inline(always)]
    fn vectors(&self, tap: &Tap, count: usize) -> (&[[T; LANES]], &[u8]) {
        let (mut values, mut set) = (&[][..], &[][..]);
        if HAS_VALUES {
            values = &self.values[tap.index * self.width..].as_chunks().0[..count];
        }
        if HAS_SET {
            set = &self.set[tap.index * self.width.div_ceil(LANES)..][..count];
        }
        (values, set)
    }

    /// Makes the whole vectors of a line the sums of so many rows, or adds those to them.
    #[inline(always)]
    fn add<S: Simd, const TAPS: usize, const IS_FIRST: bool>(
        &self,
        simd: S,
        taps: &[Tap],
        line: &mut [[f64; LANES]],
        turns: &mut Turns,
    ) {
        let (mut rows, mut weights) = ([(&[][..], &[][..]); TAPS], [0.0; TAPS]);
        for number in 0..TAPS {
            rows[number] = self.vectors(&taps[number], line.len());
            weights[number] = taps[number].weight;
        }
        #[expect(
            clippy::needless_range_loop,
            reason = "all arrays then share one check of bounds"
        )]
        for at in 0..line.len() {
            turns.take(simd, turns_of(TAPS));
            let mut sums = f64::load(simd, &line[at]);
            for number in 0..TAPS {
                let term = Self::term(simd, rows[number].0, rows[number].1, at, weights[number]);
                // A line need not start from +0, since the pass along x does.
                sums = if IS_FIRST && number == 0 {
                    term
                } else {
                    sums + term
                };
            }
            line[at] = sums.into();
        }
    }

    #[inline(always)]
    fn make_lines<'t, S: Simd>(
        &self,
        simd: S,
        lines: impl Iterator<Item = (&'t [Tap], &'t mut [f64])>,
        turns: &mut Turns,
    ) {
        for (taps, line) in lines {
            let whole = &mut line.as_chunks_mut().0[..self.width / LANES];
            let (first, later) = taps.as_rchunks::<UNROLLED>();
            let (first, later) = match (first, later) {
                ([], [first, later @ ..]) => (&first[..], later),
                parts => parts,
            };
            match first.len() {
                0 => whole.fill([0.0; LANES]),
                1 => self.add::<S, 1, true>(simd, first, whole, turns),
                2 => self.add::<S, 2, true>(simd, first, whole, turns),
                3 => self.add::<S, 3, true>(simd, first, whole, turns),
                _ => self.add::<S, UNROLLED, true>(simd, first, whole, turns),
            }
            for taps in later {
                self.add::<S, UNROLLED, false>(simd, taps, whole, turns);
            }
            if !self.width.is_multiple_of(LANES) {
                let (column, mut sums) =
                    (self.width.saturating_sub(LANES), f64x8::splat(simd, 0.0));
                for tap in taps {
                    let first = tap.index * self.width.div_ceil(LANES) + self.width / LANES;
                    let values = self.values.get(tap.index * self.width + column..);
                    let values = values.unwrap_or_default().as_chunks().0;
                    let set = self.set.get(first..).unwrap_or_default();
                    sums += Self::term(simd, values, set, 0, tap.weight);
                }
                line[column..][..LANES].copy_from_slice(&f64::store(sums));
            }
        }
    }
}

vectorized! {
    /// Makes each of the `lines` the weighted sum of some rows of `width` cells, whose set is
    /// [by vector](by_vector). Each line has room for a vector, and so has the last row.
    pub(super) fn sum_rows<T: Float>(
        simd; rows: SourceRows<T>, width: usize, taps: &Weights, first_line: usize,
        lines: std::slice::ChunksMut<f64>, turns: Turns,
    ) {
        let turns = &mut { turns };
        let lines = (first_line..taps.len()).map(|line| taps.of(line)).zip(lines);
        match rows {
            SourceRows::Whole(values) => {
                Rows::<T, true, false> { values, set: &[], width }.make_lines(simd, lines, turns)
            }
            SourceRows::Within(values, set) => {
                Rows::<T, true, true> { values, set, width }.make_lines(simd, lines, turns)
            }
            SourceRows::Ones(set) => {
                Rows::<T, false, true> { values: &[], set, width }.make_lines(simd, lines, turns)
            }
        }
    }
}

/// The weighted sum of the vectors that some lines have from a column on.
#[inline(always)]
fn sum_at<S: Simd>(simd: S, taps: &[Tap], lines: &[f64], column: usize) -> f64x8<S> {
    let mut sums = f64x8::splat(simd, 0.0);
    for tap in taps {
        sums += f64x8::from_slice(simd, &lines[tap.index * LANES + column..][..LANES]) * tap.weight;
    }
    sums
}

/// Makes a row of results from some lines, whose number is `TAPS` unless that is 0. Without `FINISHES`, the
/// results are the sums as they are.
#[inline(always)]
fn combine<S: Simd, U: Float, const TAPS: usize, const FINISHES: bool>(
    simd: S,
    taps: &[Tap],
    lines: &[f64],
    row: &mut [U],
    finishing: &mut Finishing,
    mut turns: Turns,
) {
    let (width, vectors) = (row.len(), lines.as_chunks().0);
    let (mut finisher, needs) = (
        Finisher::new(simd, finishing),
        finishing.next_needs(width.div_ceil(LANES)),
    );
    let whole = row.as_chunks_mut().0;
    let (mut own, mut weights) = ([&[][..]; TAPS], [0.0; TAPS]);
    for number in 0..TAPS {
        own[number] = &vectors[taps[number].index..][..whole.len()];
        weights[number] = taps[number].weight;
    }
    let of_whole = &needs[..whole.len()];
    for at in 0..of_whole.len() {
        turns.take(simd, 1);
        let mut sums = if TAPS == 0 {
            sum_at(simd, taps, lines, at * LANES)
        } else {
            f64x8::splat(simd, 0.0)
        };
        for number in 0..TAPS {
            sums += f64::load(simd, &own[number][at]) * weights[number];
        }
        whole[at] = match FINISHES {
            true => finisher.results(of_whole[at], sums),
            false => U::store(sums),
        };
    }
    if let Some(&need) = needs.get(width / LANES) {
        let column = width.saturating_sub(LANES);
        store(
            finisher.results(need, sum_at(simd, taps, lines, column)),
            &mut row[column..],
        );
    }
    finisher.end(finishing);
}

/// Stores as much of a vector as there is room for.
#[inline(always)]
pub(super) fn store<U: Float>(results: [U; LANES], cells: &mut [U]) {
    match cells.first_chunk_mut() {
        Some(vector) => *vector = results,
        None => cells.copy_from_slice(&results[..cells.len()]),
    }
}

/// [`combine_narrow_lines`] for rows of so many vectors, whose sums stay in registers.
#[inline(always)]
fn combine_narrow<S: Simd, U: Float, const VECTORS: usize>(
    simd: S,
    rows: &Weights,
    lines: &[f64],
    width: usize,
    out: &mut Results<U>,
    mut turns: Turns,
) {
    let (mut finishing, lines) = (out.finishing, lines.as_chunks::<LANES>().0);
    let mut finisher = Finisher::new(simd, &finishing);
    // The last vector overlaps the one before.
    let last = width.saturating_sub(LANES).min((VECTORS - 1) * LANES);
    let column = |vector: usize| {
        if vector + 1 < VECTORS {
            vector * LANES
        } else {
            last
        }
    };
    for (number, row) in (0..rows.len()).zip(out.cells.chunks_mut(out.pitch)) {
        turns.take(simd, 1);
        let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
        for tap in rows.of(number) {
            let line = lines[tap.index..][..VECTORS].as_flattened();
            for (vector, sums) in sums.iter_mut().enumerate() {
                *sums += f64x8::from_slice(simd, &line[column(vector)..][..LANES]) * tap.weight;
            }
        }
        let (row, needs) = (&mut row[..width], finishing.next_needs(VECTORS));
        for vector in 0..VECTORS {
            store(
                finisher.results(needs[vector], sums[vector]),
                &mut row[column(vector)..],
            );
        }
    }
    finisher.end(&mut finishing);
    out.finishing = finishing;
}

vectorized! {
    /// [`combine_lines`] for all rows, each of which gives the prefetcher a turn. They are less than [`NARROW`] wide.
    pub(super) fn combine_narrow_lines<U: Float>(
        simd; rows: &Weights, lines: &[f64], width: usize, out: &mut Results<U>, turns: Turns,
    ) {
        match width.div_ceil(LANES) {
            1 => combine_narrow::<S, U, 1>(simd, rows, lines, width, out, turns),
            2 => combine_narrow::<S, U, 2>(simd, rows, lines, width, out, turns),
            3 => combine_narrow::<S, U, 3>(simd, rows, lines, width, out, turns),
            4 => combine_narrow::<S, U, 4>(simd, rows, lines, width, out, turns),
            5 => combine_narrow::<S, U, 5>(simd, rows, lines, width, out, turns),
            6 => combine_narrow::<S, U, 6>(simd, rows, lines, width, out, turns),
            _ => combine_narrow::<S, U, { NARROW / LANES }>(simd, rows, lines, width, out, turns),
        }
    }
}

/// Makes a row of `out`, of this width, from the `lines` that its taps name. A tap's index is the first vector
/// of its line. The last line has room for a vector. Each vector gives the prefetcher a turn.
pub(super) fn combine_lines<U: Float>(
    taps: &[Tap],
    lines: &[f64],
    row: usize,
    width: usize,
    out: &mut Results<U>,
    ahead: &mut Prefetcher,
) {
    let turns = ahead.turns(width / LANES);
    // Each loop is a function of its own, since together they would compete for registers.
    macro_rules! by_taps {
        ($($case:pat => $taps:literal $finishes:literal),*) => {
            match (taps.len(), U::DTYPE == DType::F64 && out.finishing.is_idle()) {
                $($case => {
                    vectorized! {
                        fn own<U: Float>(
                            simd; taps: &[Tap], lines: &[f64], row: &mut [U], finishing: &mut Finishing,
                            turns: Turns,
                        ) {
                            combine::<S, U, $taps, $finishes>(simd, taps, lines, row, finishing, turns)
                        }
                    }
                    own(taps, lines, &mut out.cells[row * out.pitch..][..width], &mut out.finishing, turns)
                })*
            }
        };
    }
    // From the number of taps and whether sums stay as they are, to the arguments `TAPS` and `FINISHES`.
    by_taps!(
        (1, true) => 1 false, (2, true) => 2 false,
        (1, _) => 1 true, (2, _) => 2 true, (3, _) => 3 true, (4, _) => 4 true, (5, _) => 5 true, (6, _) => 6 true,
        _ => 0 true
    )
}
