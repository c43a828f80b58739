//! Between equal grids there is nothing to weigh: cells are copied, and converted if need be.

use std::ops::Range;

use super::{
    route::Route,
    sample::{Pieces, Sample},
    simd::{Float, vectorized},
    stages::{
        convert::{self, NO_INTEGER},
        finish::Formula,
    },
    tiles::{
        producers::{Overlap, Producers, SizedPart},
        stretch::Stretch,
    },
};
use crate::{
    element::{Cells, CellsMut, DType},
    error::Result,
};

/// Cells are converted through a buffer of this length.
const BATCH: usize = 256;

/// Where a part's data and the output have a level.
struct Origin {
    from: usize,
    to: usize,
    /// The level in the source and in the target.
    levels: [usize; 2],
}

/// The cells that one part gives: the same stretches from each origin.
struct PartCopy {
    part: usize,
    origins: Vec<Origin>,
    /// Counted from an origin. Without a mask, their cells need not follow each other in the grid.
    stretches: Vec<Overlap>,
}

impl PartCopy {
    fn new(
        route: &Route,
        (part, sized): (usize, &SizedPart),
        mut stretches: Vec<Overlap>,
        masked: bool,
    ) -> Self {
        let origin = |k: usize| {
            let level = route.vertical.of(k)[0].index;
            Some(Origin {
                from: sized.level_start(level)?,
                to: k * route.level_len,
                levels: [level, route.tile.level(k)],
            })
        };
        let mut origins = Vec::from_iter((0..route.vertical.len()).filter_map(origin));
        stretches.sort_by_key(|it| it.place);
        stretches.dedup_by(|next, kept| {
            let follows = (next.offset, next.place)
                == (kept.offset + kept.len, kept.place + kept.len)
                && (!masked || next.cell == kept.cell + kept.len);
            kept.len += if follows { next.len } else { 0 };
            follows
        });
        // Levels that follow each other on both sides are one stretch too.
        if let ([only], false) = (&mut stretches[..], masked)
            && origins.is_sorted_by(|a, b| (a.from + only.len, a.to + only.len) == (b.from, b.to))
        {
            only.len *= origins.len();
            origins.truncate(1);
        }
        stretches.shrink_to_fit();
        Self {
            part,
            origins,
            stretches,
        }
    }

    /// Each stretch on each level, counted from the start of the arrays, and the levels.
    #[inline]
    fn all(&self) -> impl Iterator<Item = (Overlap, [usize; 2])> {
        self.origins.iter().flat_map(|origin| {
            self.stretches.iter().map(|&it| {
                let (from, to) = (origin.from + it.offset, origin.to + it.place);
                (
                    Overlap {
                        offset: from,
                        place: to,
                        ..it
                    },
                    origin.levels,
                )
            })
        })
    }
}

/// The copies that fill one tile.
pub(super) struct Copies {
    /// By rising part.
    copies: Vec<PartCopy>,
    /// Every cell of the tile comes from some part.
    complete: bool,
    masked: bool,
    /// The part and the stretch of it that are the whole output, if there are such.
    pub unchanged: Option<(usize, Range<usize>)>,
}

impl Copies {
    pub fn new(route: &Route, producers: &Producers) -> Self {
        let masked = route.source.mask().is_some() || route.target.mask().is_some();
        let (parts, tile) = (
            &producers.parts,
            Stretch::of_tile(&route.tile, &route.target),
        );
        let found = producers.find(0, &route.source, &tile);
        let copy =
            |(part, stretches)| PartCopy::new(route, (part, &parts[part]), stretches, masked);
        let copies = Vec::from_iter(found.into_iter().map(copy));
        let cells: usize = copies
            .iter()
            .flat_map(PartCopy::all)
            .map(|(it, _)| it.len)
            .sum();
        let unchanged = match &copies[..] {
            [copy]
                if !masked
                    && parts[copy.part]
                        .sentinel()
                        .or(route.options.missing)
                        .is_none() =>
            {
                let whole = copy
                    .all()
                    .next()
                    .filter(|(it, _)| it.len == route.array_len);
                whole.map(|(it, _)| (copy.part, it.offset..it.offset + it.len))
            }
            _ => None,
        };
        Self {
            copies,
            complete: cells == route.tile.cells(&route.target),
            masked,
            unchanged,
        }
    }

    pub fn reads(&self, part: usize) -> bool {
        (self.copies.binary_search_by_key(&part, |copy| copy.part)).is_ok()
    }

    /// Fills the output. False if a piece's values must be weighed; then it is left unfinished.
    #[inline]
    pub fn apply(
        &self,
        route: &Route,
        (parts, pieces): (&[SizedPart], Pieces),
        out: &mut CellsMut,
    ) -> Result<bool> {
        let missing = route.options.missing;
        if !self.complete {
            for run in route.tile.runs(&route.target) {
                convert::blank(out, run.array..run.array + run.len, missing)?;
            }
        }
        for copy in &self.copies {
            let (part, piece) = (&parts[copy.part], pieces(copy.part));
            let has_fraction = piece.sample.fraction.is_some();
            if has_fraction && Formula::new(&route.options).whole_cell || piece.later.is_some() {
                return Ok(false);
            }
            part.check(&piece)?;
            let values = piece.sample.values;
            let verbatim = values.dtype == out.dtype
                && !self.masked
                && !has_fraction
                && convert::marks_alike(out.dtype, part.sentinel(), missing);
            if !verbatim {
                convert_part(route, copy, (piece.sample, part.sentinel()), out)?;
                continue;
            }
            let size = values.dtype.size();
            copy.all().for_each(
                |(
                    Overlap {
                        offset: from,
                        place: to,
                        len,
                        ..
                    },
                    _,
                )| {
                    let [from, to, len] = [from, to, len].map(|n| n * size);
                    out.bytes[to..to + len].copy_from_slice(&values.bytes[from..from + len]);
                },
            );
        }
        Ok(true)
    }
}

/// A sample and its sentinel.
type Marked<'m> = (Sample<'m>, Option<f64>);

#[inline(never)]
fn convert_part(route: &Route, copy: &PartCopy, marked: Marked, out: &mut CellsMut) -> Result<()> {
    let (from, plain) = (marked.0.values.dtype, marked.0.fraction.is_none());
    match (from, out.dtype) {
        (DType::F64, DType::F64) if plain => copy_floats::<f64>(route, copy, marked, out.typed()),
        (DType::F32, DType::F32) if plain => copy_floats::<f32>(route, copy, marked, out.typed()),
        (from, to) if from.is_float() || to.is_float() => convert_through(
            route,
            copy,
            marked,
            out,
            f64::NAN,
            convert::widen,
            convert::narrow,
        ),
        _ => {
            let (widen, narrow) = (convert::widen_exactly, convert::narrow_exactly);
            convert_through(route, copy, marked, out, NO_INTEGER, widen, narrow)
        }
    }
}

/// The masks of the source and of the target, on these levels of them.
fn masks(route: &Route, [from, to]: [usize; 2]) -> [Option<&[bool]>; 2] {
    [route.source.mask_level(from), route.target.mask_level(to)]
}

fn copy_floats<T: Float>(
    route: &Route,
    copy: &PartCopy,
    (sample, sentinel): Marked,
    out: &mut [T],
) -> Result<()> {
    let (values, sentinel) = (
        sample.values.typed::<T>(),
        T::cast_f64(sentinel.unwrap_or(f64::NAN)),
    );
    let missing = convert::missing_value(route.options.missing)?;
    for origin in &copy.origins {
        let [source, target] = masks(route, origin.levels);
        let masks = source.or(target).zip(target.or(source));
        let (values, out) = (&values[origin.from..], &mut out[origin.to..]);
        copy_valid(&copy.stretches, values, masks, [sentinel, missing], out);
    }
    Ok(())
}

vectorized! {
    /// Copies stretches, with `marks[1]` for a cell that is masked, NaN or `marks[0]`.
    fn copy_valid<T: Float>(
        stretches: &[Overlap], values: &[T], masks: Option<(&[bool], &[bool])>, marks: [T; 2], out: &mut [T],
    ) {
        let [sentinel, missing] = marks;
        let is_valid = |value: T| value.partial_cmp(&value).is_some() & (value != sentinel);
        for &Overlap { offset: from, place: to, cell, len } in stretches {
            let cells = out[to..to + len].iter_mut().zip(&values[from..from + len]);
            match masks {
                Some((a, b)) => for ((out, &value), (&a, &b)) in cells.zip(a[cell..].iter().zip(&b[cell..])) {
                    *out = if a & b & is_valid(value) { value } else { missing };
                },
                None => for (out, &value) in cells {
                    *out = if is_valid(value) { value } else { missing };
                },
            }
        }
    }
}

/// Converts through numbers of type `N`, of which `gap` stands for "missing".
fn convert_through<N: Copy>(
    route: &Route,
    copy: &PartCopy,
    (sample, sentinel): Marked,
    out: &mut CellsMut,
    gap: N,
    widen: fn(Cells, usize, Option<f64>, &mut [N]),
    narrow: fn(&[N], &mut CellsMut, usize, Option<f64>) -> Result<()>,
) -> Result<()> {
    let mut buffer = [gap; BATCH];
    let least = Formula::new(&route.options).min_coverage;
    for (stretch, levels) in copy.all() {
        let masks = masks(route, levels);
        for done in (0..stretch.len).step_by(BATCH) {
            let (batch, from) = (
                &mut buffer[..BATCH.min(stretch.len - done)],
                stretch.offset + done,
            );
            widen(sample.values, from, sentinel, batch);
            if let Some(fraction) = sample.fraction {
                for (number, &share) in batch.iter_mut().zip(&fraction[from..]) {
                    let present = share > 0.0 && share >= least;
                    *number = if present { *number } else { gap };
                }
            }
            for mask in masks.iter().flatten() {
                for (number, &open) in batch.iter_mut().zip(&mask[stretch.cell + done..]) {
                    *number = if open { *number } else { gap };
                }
            }
            narrow(batch, out, stretch.place + done, route.options.missing)?;
        }
    }
    Ok(())
}
