//! The passes before a kernel: from the producers' slots to arrays that have 0 in the gaps.

use std::ops::Range;

use super::vector;
use crate::{
    element::{Cells, DType},
    error::Result,
    regrid::{
        kernels::prefetch::Prefetcher,
        route::Route,
        sample::{Direction, Piece, Pieces, Sample},
        simd::{Plane, vectorized},
        tiles::{
            bits,
            gather::{Gather, stored},
            patch::Patch,
            producers::{Producers, SizedPart},
        },
        weights::axis::Tap,
    },
};

/// Some source cells, where the producers have them, and which of them are masked.
pub(in crate::regrid) struct Footprint {
    pub patch: Patch,
    /// For the field, or for the eastward and the northward component.
    gathers: Vec<Gather>,
    /// The unmasked cells: one set for all levels, or one for each.
    unmasked: Vec<Vec<u8>>,
    /// As in a block.
    pub poles: Vec<usize>,
}

impl Footprint {
    pub fn new(route: &Route, patch: Patch, producers: &Producers) -> Self {
        let grid = &route.source;
        let per_level = grid.mask().is_some_and(|mask| mask.len() == grid.len());
        let unmasked = |level| patch.unmasked(grid.mask_level(level));
        let gather = |field| Gather::new((&patch, grid), producers, field);
        Self {
            gathers: (0..producers.fields.len()).map(gather).collect(),
            unmasked: Vec::from_iter(
                (0..if per_level { grid.shape()[0] } else { 1 }).map(unmasked),
            ),
            poles: Vec::new(),
            patch,
        }
    }

    /// Footprints that have each distinct cell of a level once. They depend on the grid alone.
    pub fn whole_source(route: &Route, producers: &Producers) -> Vec<Self> {
        let patches = Patch::distinct(&route.source).into_iter();
        Vec::from_iter(patches.map(|patch| Self::new(route, patch, producers)))
    }

    /// The numbers of the parts that it reads.
    pub fn parts(&self) -> impl Iterator<Item = usize> {
        let from_parts = self.gathers.iter().flat_map(|gather| &gather.from_parts);
        from_parts.map(|from| from.part)
    }
}

/// The most planes of a field: a vector's x, y and z, and a fraction.
pub(in crate::regrid) const PLANES: usize = 4;

/// A footprint's cells on one level of the tile, as a kernel takes them.
#[derive(Default)]
pub(in crate::regrid) struct Input {
    /// The value or a vector's Cartesian components, each times the fraction; then the fraction, if
    /// there is one. All are 0 in a gap.
    pub planes: [Plane; PLANES],
    /// The set of valid cells for each source level that was mixed in, one after the other.
    pub valid: Vec<u8>,
}

impl Input {
    /// Makes `out` the weight that each of `len` cells has: that of the levels on which it is valid.
    pub fn weights<'o>(&self, levels: &[Tap], len: usize, out: &'o mut Plane) -> &'o mut [f64] {
        let out = out.resize(len);
        out.fill(0.0);
        for (level, valid) in levels.iter().zip(self.valid.chunks(len.div_ceil(8).max(1))) {
            bits::add_inside(valid, out, level.weight);
        }
        out
    }
}

/// The memory in which a thread reads.
#[derive(Default)]
pub(in crate::regrid) struct ReadScratch {
    /// One of several levels that are mixed.
    level: [Plane; PLANES],
    spare: [Plane; 3],
}

/// The data of one call.
pub(in crate::regrid) struct Reader<'r, 'a> {
    route: &'r Route,
    parts: &'r [SizedPart],
    pieces: Pieces<'r, 'a>,
    /// The component that is wanted, of a vector.
    pub wanted: Option<Direction>,
    /// The planes of values: 1, or a vector's 2 or 3.
    pub components: usize,
    pub has_fraction: bool,
    /// The weight of a later sample.
    later: Option<f64>,
}

impl<'r, 'a> Reader<'r, 'a> {
    /// Checks the pieces of the parts that are `read`, and finds out what they need.
    pub fn new(
        route: &'r Route,
        (parts, read): (&'r [SizedPart], &[usize]),
        wanted: Option<Direction>,
        pieces: Pieces<'r, 'a>,
    ) -> Result<Self> {
        let (mut has_fraction, mut later) = (false, None);
        for &part in read {
            let piece = pieces(part);
            parts[part].check(&piece)?;
            has_fraction |= piece.samples().any(|sample| sample.fraction.is_some());
            later = later.or(piece.later.map(|(_, weight)| weight));
        }
        Ok(Self {
            route,
            parts,
            pieces,
            wanted,
            components: wanted.map_or(1, |wanted| vector::components(wanted, &route.target)),
            has_fraction,
            later,
        })
    }

    /// How many of an [`Input`]'s planes are used.
    pub fn planes(&self) -> usize {
        self.components + usize::from(self.has_fraction)
    }

    /// Reads a footprint on the tile's level `k`.
    pub fn read(
        &self,
        footprint: &Footprint,
        k: usize,
        input: &mut Input,
        scratch: &mut ReadScratch,
    ) {
        let (planes, len) = (&mut input.planes[..self.planes()], footprint.patch.len());
        input.valid.clear();
        if let [level] = self.route.vertical.of(k) {
            return self.read_level(
                footprint,
                level.index,
                planes,
                &mut input.valid,
                &mut scratch.spare,
            );
        }
        planes
            .iter_mut()
            .for_each(|plane| plane.resize(len).fill(0.0));
        for level in self.route.vertical.of(k) {
            let terms = &mut scratch.level[..planes.len()];
            self.read_level(
                footprint,
                level.index,
                terms,
                &mut input.valid,
                &mut scratch.spare,
            );
            for (plane, term) in planes.iter_mut().zip(terms) {
                blend(plane, term, [1.0, level.weight]);
            }
        }
    }

    /// Reads a level of the source, and appends its set of valid cells to `valid`.
    fn read_level(
        &self,
        footprint: &Footprint,
        level: usize,
        planes: &mut [Plane],
        valid: &mut Vec<u8>,
        spare: &mut [Plane; 3],
    ) {
        let (start, len) = (valid.len(), footprint.patch.len());
        valid.extend(
            footprint
                .unmasked
                .get(level)
                .unwrap_or(&footprint.unmasked[0]),
        );
        let valid = &mut valid[start..];
        for plane in &mut *planes {
            plane.resize(len);
        }
        match self.in_place(footprint, level) {
            Some((cells, at, sentinel)) if cells.dtype == DType::F32 => {
                bits::keep_valid::<f32>(valid, Some(&cells.typed()[at]), sentinel, &mut planes[0])
            }
            Some((cells, at, sentinel)) => {
                bits::keep_valid::<f64>(valid, Some(&cells.typed()[at]), sentinel, &mut planes[0])
            }
            None => {
                self.read_marked(footprint, level, planes, spare);
                bits::keep_valid::<f64>(valid, None, f64::NAN, &mut planes[0]);
                if planes.len() > 1 && bits::count(valid) < len {
                    for plane in &mut planes[1..] {
                        bits::replace_outside(valid, plane, 0.0);
                    }
                }
            }
        }
        for &row in &footprint.poles {
            average_pole(self.route.source.x_axis().measures(), row, planes, valid);
        }
    }

    /// The array, the range of it and its sentinel, if the footprint is just floating-point values
    /// that follow each other in one part.
    fn in_place(
        &self,
        footprint: &Footprint,
        level: usize,
    ) -> Option<(Cells<'a>, Range<usize>, f64)> {
        let plain = self.planes() == 1 && self.later.is_none();
        let len = footprint.patch.len();
        let (number, offset) = footprint.gathers[0].contiguous(len).filter(|_| plain)?;
        let (part, cells) = (&self.parts[number], (self.pieces)(number).sample.values);
        let start = part.level_start(level)? + offset;
        let sentinel = stored(part.sentinel(), cells.dtype);
        (cells.dtype.is_float()).then_some((cells, start..start + len, sentinel))
    }

    /// Fills the planes. The first has NaN wherever there is no data.
    fn read_marked(
        &self,
        footprint: &Footprint,
        level: usize,
        planes: &mut [Plane],
        spare: &mut [Plane; 3],
    ) {
        let (values, fraction) = planes.split_at_mut(self.components);
        let [other_fraction, later @ ..] = spare;
        let own = self.wanted.map_or(0, |wanted| wanted as usize);
        let gather = |component: usize| (&footprint.gathers[component], level);
        self.read_field(gather(own), &mut values[own], fraction.first_mut(), later);
        if self.wanted.is_none() {
            return;
        }
        let other = &mut values[1 - own];
        if let [fraction] = fraction {
            // The pair has the fraction of the component that is wanted.
            other_fraction.resize(other.len());
            self.read_field(gather(1 - own), other, Some(other_fraction), later);
            change_fraction(other, other_fraction, fraction);
        } else {
            self.read_field(gather(1 - own), other, None, later);
        }
        vector::to_cartesian(&footprint.patch, &self.route.source, values);
    }

    /// Reads one field's values times their fractions, and the fractions, interpolated in time.
    fn read_field(
        &self,
        (gather, level): (&Gather, usize),
        values: &mut [f64],
        mut fractions: Option<&mut Plane>,
        [later_values, later_fractions]: &mut [Plane; 2],
    ) {
        let (parts, pieces) = (self.parts, self.pieces);
        let read = |pick: fn(Piece<'a>) -> Sample<'a>,
                    values: &mut [f64],
                    fractions: Option<&mut Plane>| {
            let data = |part: usize| Some((pick(pieces(part)).values, parts[part].sentinel()));
            gather.read((parts, level), &data, f64::NAN, values);
            if let Some(fractions) = fractions {
                let data = |part| Some((Cells::new(pick(pieces(part)).fraction?), None));
                gather.read((parts, level), &data, 1.0, fractions.resize(values.len()));
                weigh(values, fractions);
            }
        };
        read(|piece| piece.sample, values, fractions.as_deref_mut());
        let Some(weight) = self.later else { return };
        read(
            |piece| piece.later.map_or(piece.sample, |(later, _)| later),
            later_values.resize(values.len()),
            fractions.is_some().then_some(&mut *later_fractions),
        );
        blend(values, later_values, [1.0 - weight, weight]);
        if let Some(fractions) = fractions {
            blend(fractions, later_fractions, [1.0 - weight, weight]);
        }
    }

    /// Asks for the memory that reading a footprint on the tile's level `k` will need.
    pub fn prefetch(&self, footprint: &Footprint, k: usize, ahead: &mut Prefetcher) {
        for from in footprint
            .gathers
            .iter()
            .flat_map(|gather| &gather.from_parts)
        {
            let levels = self.route.vertical.of(k).iter();
            for start in levels.filter_map(|level| self.parts[from.part].level_start(level.index)) {
                let arrays =
                    |sample: Sample<'a>| [Some(sample.values), sample.fraction.map(Cells::new)];
                for cells in (self.pieces)(from.part)
                    .samples()
                    .flat_map(arrays)
                    .flatten()
                {
                    let size = cells.dtype.size();
                    let byte = |offset: u32| (start + offset as usize) * size;
                    for range in from.ranges.iter().rev() {
                        ahead.add(&cells.bytes[byte(range.start)..byte(range.end)]);
                    }
                }
            }
        }
    }
}

/// Makes a whole row the mean of its valid cells, which have these widths.
fn average_pole(widths: &[f64], row: usize, planes: &mut [Plane], valid: &mut [u8]) {
    let places = row * widths.len()..(row + 1) * widths.len();
    let counted =
        || (places.clone().zip(widths)).filter(|&(at, &width)| width > 0.0 && bits::has(valid, at));
    let total: f64 = counted().map(|(_, width)| width).sum();
    for plane in planes {
        let sum: f64 = counted().map(|(at, width)| plane[at] * width).sum();
        plane[places.clone()].fill(if total > 0.0 { sum / total } else { 0.0 });
    }
    places.for_each(|at| bits::set(valid, at, total > 0.0));
}

vectorized! {
    fn blend(values: &mut [f64], others: &[f64], weights: [f64; 2]) {
        for (value, other) in values.iter_mut().zip(others) {
            *value = weights[0] * *value + weights[1] * other;
        }
    }
}

vectorized! {
    /// A cell with the fraction 0 adds nothing, whatever its value.
    fn weigh(values: &mut [f64], fractions: &[f64]) {
        for (value, &fraction) in values.iter_mut().zip(fractions) {
            *value = if fraction == 0.0 { 0.0 } else { *value * fraction };
        }
    }
}

vectorized! {
    /// Turns values times their `old` fractions into values times the `new`.
    fn change_fraction(values: &mut [f64], old: &[f64], new: &[f64]) {
        for (value, (&old, new)) in values.iter_mut().zip(old.iter().zip(new)) {
            *value *= if old == 0.0 { *new } else { new / old };
        }
    }
}
