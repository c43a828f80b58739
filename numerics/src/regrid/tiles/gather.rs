//! Reading the cells of a patch out of the producers' slots, into one array of `f64`.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::{
    patch::Patch,
    producers::{PartStretch, Producers, SizedPart},
};
use crate::{
    element::{Cells, DType, Element, stored_sentinel},
    grid::Grid,
    regrid::simd::{Float, LANES, vectorized},
    with_dtype,
};

/// Cells at most this far apart in a part are prefetched as one range.
const NEAR: u32 = 16;
/// Ranges with fewer cells on average are prefetched line by line.
const SHORT: usize = 256;

/// Cells that follow each other in a part's level and in the patch.
#[derive(Clone, Copy)]
struct SlotMove {
    offset: u32,
    place: u32,
    len: u32,
}

/// The cells that come from one part, in the order in which it has them.
#[derive(Default)]
pub(in crate::regrid) struct FromPart {
    pub part: usize,
    /// Each is at least a vector long.
    moves: Vec<SlotMove>,
    /// The offset and the place of each other cell.
    singles: Vec<[u32; 2]>,
    cells: usize,
    /// Stretches that have all the cells, and few others.
    pub ranges: Vec<Range<u32>>,
    /// If those are short, an offset in each of their cache lines, which is quicker to prefetch from.
    pub lines: Vec<u32>,
}

impl FromPart {
    fn new(part: usize, overlaps: &[PartStretch]) -> Self {
        let mut moves = Vec::from_iter(overlaps.iter().map(|it| SlotMove {
            offset: it.offset as u32,
            place: it.place as u32,
            len: it.len as u32,
        }));
        moves.sort_by_key(|it| it.offset);
        moves.dedup_by(|next, kept| {
            let follows =
                [next.offset, next.place] == [kept.offset + kept.len, kept.place + kept.len];
            kept.len += if follows { next.len } else { 0 };
            follows
        });
        let mut from = Self {
            part,
            ..Self::default()
        };
        for it @ SlotMove { offset, place, len } in moves {
            from.cells += len as usize;
            if len as usize >= LANES {
                from.moves.push(it);
            } else {
                (from.singles).extend((0..len).map(|i| [offset + i, place + i]));
            }
            match from.ranges.last_mut() {
                Some(last) if offset <= last.end + NEAR => last.end = last.end.max(offset + len),
                _ => from.ranges.push(offset..offset + len),
            }
        }
        if from.cells < SHORT * from.ranges.len() {
            let step = LANES as u32;
            let groups = |it: &Range<u32>| it.start / step..it.end.div_ceil(step);
            from.lines = Vec::from_iter(from.ranges.iter().flat_map(groups).map(|it| it * step));
        }
        from
    }

    /// From the offset of the first cell to that of the last.
    pub fn span(&self) -> Range<usize> {
        let ends = self.ranges.first().zip(self.ranges.last());
        ends.map_or(0..0, |(first, last)| {
            first.start as usize..last.end as usize
        })
    }

    /// Where the [span](Self::span) has each of the patch's `len` cells, if it does.
    pub fn offsets_in_span(&self, len: usize) -> Vec<Option<usize>> {
        let (mut offsets, start) = (vec![None; len], self.span().start);
        for (offset, place) in self.offsets_and_places() {
            offsets[place] = Some(offset - start);
        }
        offsets
    }

    /// The offsets of its cells.
    pub fn offsets(&self) -> impl Iterator<Item = Range<usize>> {
        let moves = self.moves.iter().map(|it| [it.offset, it.len]);
        let all = moves.chain(self.singles.iter().map(|&[offset, _]| [offset, 1]));
        all.map(|[offset, len]| offset as usize..(offset + len) as usize)
    }

    /// For each cell, its offset in a level of the part and its place in the patch.
    pub fn offsets_and_places(&self) -> impl Iterator<Item = (usize, usize)> {
        let each = |it: &SlotMove| (it.offset..it.offset + it.len).zip(it.place..);
        let singles = self.singles.iter().map(|&[offset, place]| (offset, place));
        let all = self.moves.iter().flat_map(each).chain(singles);
        all.map(|(offset, place)| (offset as usize, place as usize))
    }
}

/// Values as they lie in a slot.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct SlotValues<'a> {
    pub cells: Cells<'a>,
    /// As the values hold it, or NaN if there is none.
    pub sentinel: f64,
}

impl<'a> SlotValues<'a> {
    #[inline]
    pub fn new(cells: Cells<'a>, sentinel: Option<f64>) -> Self {
        let sentinel = stored_sentinel(sentinel, cells.dtype);
        Self { cells, sentinel }
    }

    /// Widens the picked values, whose offsets count from `start`, with NaN for the sentinel.
    fn widen(self, start: usize, picks: Picks, out: &mut [f64]) {
        let Self { cells, sentinel } = self;
        match cells.dtype {
            DType::F64 => widen_floats::<f64>(picks, &cells.typed()[start..], sentinel, out),
            DType::F32 => widen_floats::<f32>(picks, &cells.typed()[start..], sentinel, out),
            dtype => with_dtype!(dtype, T => {
                let vector = |values: &[T; LANES]| values.map(|value| widen_one(value, sentinel));
                picks.widen(&cells.typed()[start..], sentinel, vector, out)
            }),
        }
    }
}

/// Fills `out` with the values from `start` on, and NaN for the sentinel.
pub fn widen(cells: Cells, start: usize, sentinel: Option<f64>, out: &mut [f64]) {
    let len = u32::try_from(out.len()).expect("values are widened in batches");
    let singles: [_; LANES] = std::array::from_fn(|i| [i as u32; 2]);
    let picks = Picks {
        moves: &[SlotMove {
            offset: 0,
            place: 0,
            len,
        }],
        singles: singles.get(..out.len()).unwrap_or_default(),
    };
    SlotValues::new(cells, sentinel).widen(start, picks, out);
}

/// Which values are read, and where they go. See [`FromPart`].
#[derive(Clone, Copy)]
struct Picks<'p> {
    moves: &'p [SlotMove],
    singles: &'p [[u32; 2]],
}

impl Picks<'_> {
    /// `vector` does for [`LANES`] values what [`widen_one`] does for one.
    #[inline(always)]
    fn widen<T: Element>(
        self,
        values: &[T],
        sentinel: f64,
        vector: impl Fn(&[T; LANES]) -> [f64; LANES],
        out: &mut [f64],
    ) {
        for &SlotMove { offset, place, len } in self.moves {
            let values = &values[offset as usize..][..len as usize];
            let out = &mut out[place as usize..][..len as usize];
            for (out, values) in out.as_chunks_mut().0.iter_mut().zip(values.as_chunks().0) {
                *out = vector(values);
            }
            // The last vector overlaps the one before.
            if let Some((out, values)) = out.last_chunk_mut().zip(values.last_chunk()) {
                *out = vector(values);
            }
        }
        for &[offset, place] in self.singles {
            out[place as usize] = widen_one(values[offset as usize], sentinel);
        }
    }
}

#[inline(always)]
fn widen_one<T: Element>(value: T, sentinel: f64) -> f64 {
    match value.to_f64() {
        value if value == sentinel => f64::NAN,
        value => value,
    }
}

vectorized! {
    /// It names its vectors. From a plain loop over `f32`, the compiler makes AVX-512's slow scatters.
    fn widen_floats<T: Float>(simd; picks: Picks, values: &[T], sentinel: f64, out: &mut [f64]) {
        if sentinel.is_nan() {
            return picks.widen(values, f64::NAN, #[inline(always)] |it| T::load(simd, it).into(), out);
        }
        picks.widen(
            values,
            sentinel,
            #[inline(always)]
            |values| {
                let values = T::load(simd, values);
                values.simd_eq(sentinel).select(f64x8::splat(simd, f64::NAN), values).into()
            },
            out,
        );
    }
}

/// Gives a part's array, if it has one.
type ArrayOfPart<'f, 'a> = &'f dyn Fn(usize) -> Option<SlotValues<'a>>;

/// Where the parts of one field have the cells of a patch.
pub(in crate::regrid) struct Gather {
    pub from_parts: Vec<FromPart>,
}

impl Gather {
    pub fn new(patch: &Patch, grid: &Grid, producers: &Producers, field: usize) -> Self {
        let found = producers.find(field, grid, &patch.stretches());
        let from_parts = found
            .iter()
            .map(|(part, cells)| FromPart::new(*part, cells));
        Self {
            from_parts: from_parts.collect(),
        }
    }

    /// The patch's `len` cells on one level, if they are floating-point and follow each other in one part.
    pub fn lend<'a>(
        &self,
        parts: &[SizedPart],
        level: usize,
        array: ArrayOfPart<'_, 'a>,
        len: usize,
    ) -> Option<SlotValues<'a>> {
        let [from] = &self.from_parts[..] else {
            return None;
        };
        let whole = from.moves.first().filter(|it| it.len as usize == len)?;
        let values = array(from.part).filter(|it| it.cells.dtype.is_float())?;
        let start = parts[from.part].level_start(level)? + whole.offset as usize;
        let cells = values.cells.slice(start..start + len);
        Some(SlotValues { cells, ..values })
    }

    /// Reads one level into `out`, or returns it if a slot has it just so. A cell for which there is
    /// no part, or no array, becomes `absent`.
    pub fn read<'a>(
        &self,
        parts: &[SizedPart],
        level: usize,
        array: ArrayOfPart<'_, 'a>,
        absent: f64,
        out: &mut [f64],
    ) -> Option<&'a [f64]> {
        let lent = self.lend(parts, level, array, out.len());
        if let Some(lent) = lent.filter(|it| it.cells.dtype == DType::F64 && it.sentinel.is_nan()) {
            return Some(lent.cells.typed());
        }
        // Asking for an array takes about as long as reading a few cells, so that is mostly done once.
        let on_level = self
            .from_parts
            .iter()
            .filter_map(|from| Some((from, parts[from.part].level_start(level)?)));
        let mut is_filled = on_level.clone().map(|(from, _)| from.cells).sum::<usize>() < out.len();
        if is_filled {
            out.fill(absent);
        }
        let mut rest = on_level.clone();
        while let Some((from, start)) = rest.next() {
            let (moves, singles) = (&from.moves, &from.singles);
            match array(from.part) {
                Some(values) => values.widen(start, Picks { moves, singles }, out),
                None if is_filled => (),
                // Filling wipes out the earlier parts, so they are read again.
                None => {
                    out.fill(absent);
                    (is_filled, rest) = (true, on_level.clone());
                }
            }
        }
        None
    }
}
