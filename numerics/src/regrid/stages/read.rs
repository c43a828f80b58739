//! The passes before a kernel: from the producers' slots to arrays that have 0 in the gaps.

use std::{ops::Range, sync::atomic::AtomicBool};

use super::{nan::NanWatch, totals, vector};
use crate::{
    element::{Cells, DType},
    error::Result,
    grid::Tile,
    quantity::{Nan, Quantity},
    regrid::{
        kernels::prefetch::Prefetcher,
        route::Route,
        sample::{DataOfPart, Direction, PartSample},
        simd::{Plane, vectorized},
        tiles::{
            bits,
            gather::{FromPart, Gather, SlotValues},
            patch::Patch,
            producers::Producers,
        },
        weights::axis::Tap,
    },
    time::fraction::{counted, weighed},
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
        let gather = |field| Gather::new(&patch, grid, producers, field);
        Self {
            gathers: (0..producers.fields.len()).map(gather).collect(),
            unmasked: Vec::from_iter(
                (0..if per_level { grid.shape()[0] } else { 1 }).map(unmasked),
            ),
            poles: Vec::new(),
            patch,
        }
    }

    /// Footprints that have each distinct cell in a rectangle of the source once.
    pub fn distinct(route: &Route, producers: &Producers, within: &Tile) -> Vec<Self> {
        let patches = Patch::distinct(&route.source, within).into_iter();
        Vec::from_iter(patches.map(|patch| Self::new(route, patch, producers)))
    }

    fn unmasked(&self, level: usize) -> &[u8] {
        self.unmasked.get(level).unwrap_or(&self.unmasked[0])
    }

    /// Makes the input, on the tile's level `k`, of a field that is 1 in the cells whose level and column
    /// are chosen, and 0 in the others. It has no gaps but the mask's.
    pub fn indicate(
        &self,
        route: &Route,
        k: usize,
        is_chosen: impl Fn(usize, usize) -> bool,
        input: &mut KernelInput,
    ) {
        let ([sum, term, ..], len) = (&mut input.planes, self.patch.len());
        sum.resize(len).fill(0.0);
        input.valid.clear();
        for level in route.vertical.of(k) {
            let mut valid = self.unmasked(level.index).to_vec();
            for (value, column) in term.resize(len).iter_mut().zip(self.patch.cells()) {
                *value = f64::from(is_chosen(level.index, column));
            }
            for &row in &self.poles {
                let widths = route.source.x_axis().measures();
                average_pole(widths, row, std::slice::from_mut(term), &mut valid);
            }
            add_scaled(sum, term, level.weight);
            input.valid.extend(valid);
        }
    }

    pub fn has_one_mask(&self) -> bool {
        self.unmasked.len() == 1
    }

    /// The numbers of the parts that it reads.
    pub fn parts(&self) -> impl Iterator<Item = usize> {
        let from_parts = self.gathers.iter().flat_map(|gather| &gather.from_parts);
        from_parts.map(|from| from.part)
    }

    /// Where a level of this part has its cells.
    pub fn offsets(&self, part: usize) -> impl Iterator<Item = Range<usize>> {
        let from_parts = self.gathers.iter().flat_map(|gather| &gather.from_parts);
        (from_parts.filter(move |from| from.part == part)).flat_map(FromPart::offsets)
    }
}

/// The most planes of a field: a vector's x, y and z, and a fraction.
pub(in crate::regrid) const PLANES: usize = 4;

/// A footprint's cells on one level of the tile, as a kernel takes them.
#[derive(Default)]
pub(in crate::regrid) struct KernelInput {
    /// The value or a vector's Cartesian components, each times the fraction; then the fraction, if
    /// there is one. All are 0 in a gap.
    pub planes: [Plane; PLANES],
    /// The set of valid cells for each source level that was mixed in, one after the other.
    pub valid: Vec<u8>,
}

impl KernelInput {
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
    spare: [Plane; 7],
}

/// The data of one call.
pub(in crate::regrid) struct SourceReader<'r, 'a> {
    pub route: &'r Route,
    pub producers: &'r Producers,
    data_of: DataOfPart<'r, 'a>,
    /// The component that is wanted, of a vector.
    pub wanted: Option<Direction>,
    /// The planes of values: 1, or a vector's or a direction's 2 or 3.
    pub components: usize,
    pub has_fraction: bool,
    /// The weight of a later sample.
    later: Option<f64>,
    /// Unless no part that is read refuses NaN, or it is passed on.
    pub nan_watch: Option<NanWatch>,
    /// Whether a hole has been met whose donors may not be read.
    pub has_strayed: AtomicBool,
}

impl<'r, 'a> SourceReader<'r, 'a> {
    /// Checks the data of the parts that are `read`, and finds out what they need.
    pub fn new(
        route: &'r Route,
        producers: &'r Producers,
        read: &[usize],
        wanted: Option<Direction>,
        data_of: DataOfPart<'r, 'a>,
        passes_nan_on: bool,
    ) -> Result<Self> {
        let (mut has_fraction, mut later) = (false, None);
        for &part in read {
            let data = data_of(part);
            producers.parts[part].check(&data)?;
            has_fraction |= data.samples().any(|sample| sample.fraction.is_some());
            later = later.or(data.later.map(|later| later.weight));
        }
        let refuses_nan = |&part: &usize| producers.parts[part].part.nan == Nan::Error;
        let watches = !passes_nan_on && read.iter().any(refuses_nan);
        Ok(Self {
            route,
            producers,
            data_of,
            wanted,
            components: match wanted {
                Some(wanted) => vector::components(wanted, &route.target),
                None => 1 + usize::from(route.options.quantity == Quantity::Direction),
            },
            has_fraction,
            later,
            nan_watch: watches.then(NanWatch::default),
            has_strayed: AtomicBool::new(false),
        })
    }

    /// How many of an [`KernelInput`]'s planes are used.
    pub fn planes(&self) -> usize {
        self.components + usize::from(self.has_fraction)
    }

    /// Reads a footprint on the tile's level `k`.
    pub fn read(
        &self,
        footprint: &Footprint,
        k: usize,
        input: &mut KernelInput,
        scratch: &mut ReadScratch,
    ) {
        let (planes, len) = (&mut input.planes[..self.planes()], footprint.patch.len());
        let (valid, spare) = (&mut input.valid, &mut scratch.spare);
        valid.clear();
        if let [level] = self.route.vertical.of(k) {
            return self.read_level(footprint, level.index, planes, valid, spare);
        }
        for plane in &mut *planes {
            plane.resize(len).fill(0.0);
        }
        for level in self.route.vertical.of(k) {
            let terms = &mut scratch.level[..planes.len()];
            self.read_level(footprint, level.index, terms, valid, spare);
            for (plane, term) in planes.iter_mut().zip(terms) {
                add_scaled(plane, term, level.weight);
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
        spare: &mut [Plane; 7],
    ) {
        let (start, len) = (valid.len(), footprint.patch.len());
        valid.extend(footprint.unmasked(level));
        let valid = &mut valid[start..];
        for plane in &mut *planes {
            plane.resize(len);
        }
        // In a bare product NaN is a value like any other.
        let has_gaps = !self.route.options.bare;
        match self.lend_level(footprint, level).filter(|_| has_gaps) {
            Some(SlotValues { cells, sentinel }) if cells.dtype == DType::F32 => {
                bits::copy_valid::<f32>(valid, cells.typed(), sentinel, &mut planes[0])
            }
            Some(SlotValues { cells, sentinel }) => {
                bits::copy_valid::<f64>(valid, cells.typed(), sentinel, &mut planes[0])
            }
            None => {
                self.read_marked(footprint, level, planes, spare);
                if has_gaps {
                    bits::keep_valid::<f64>(valid, &planes[0], f64::NAN);
                }
                for plane in &mut *planes {
                    bits::replace_outside(valid, plane, 0.0);
                }
            }
        }
        self.watch_gaps(footprint, level, valid);
        if self.route.options.quantity == Quantity::Total {
            let (grid, amounts) = (&self.route.source, &mut planes[0]);
            totals::per_area(&footprint.patch, grid, amounts, &mut spare[0]);
        }
        for &row in &footprint.poles {
            average_pole(self.route.source.x_axis().measures(), row, planes, valid);
        }
    }

    /// Narrows the set of a footprint's unmasked cells on the tile's level `k` to those that have data
    /// among the values that were [lent](Self::lend).
    pub fn find_gaps(&self, footprint: &Footprint, k: usize, lent: SlotValues, valid: &mut [u8]) {
        match lent.cells.dtype {
            DType::F32 => bits::keep_valid::<f32>(valid, lent.cells.typed(), lent.sentinel),
            _ => bits::keep_valid::<f64>(valid, lent.cells.typed(), lent.sentinel),
        }
        self.watch_gaps(footprint, self.route.vertical.of(k)[0].index, valid);
    }

    /// Shows the gaps that were found on a level of the source to the watch for NaN.
    fn watch_gaps(&self, footprint: &Footprint, level: usize, valid: &[u8]) {
        let unmasked = footprint.unmasked(level);
        let Some(watch) = self.nan_watch.as_ref().filter(|_| valid != unmasked) else {
            return;
        };
        let grid = &self.route.source;
        let gap = |place| {
            let is_gap = bits::has(unmasked, place) && !bits::has(valid, place);
            let column = is_gap.then(|| footprint.patch.cell(place))?;
            (grid.twin(column) == column).then_some(column)
        };
        for from in footprint.gathers.iter().flat_map(|it| &it.from_parts) {
            let part = &self.producers.parts[from.part];
            if part.part.nan == Nan::Error {
                watch.search(grid, from, part, (self.data_of)(from.part), level, gap);
            }
        }
    }

    /// A footprint's values on the tile's level `k`, if a kernel can take them as they lie in a slot.
    /// The input's set becomes that of the unmasked cells, and its planes are left alone.
    pub fn lend(
        &self,
        footprint: &Footprint,
        k: usize,
        input: &mut KernelInput,
    ) -> Option<SlotValues<'a>> {
        let level = self.only_level(footprint, k)?;
        input.valid.clear();
        input.valid.extend(footprint.unmasked(level));
        self.lend_level(footprint, level)
    }

    /// The source's level, if a kernel takes the cells of just one as they are.
    fn only_level(&self, footprint: &Footprint, k: usize) -> Option<usize> {
        // Totals are first divided by their cells' areas.
        let is_total = self.route.options.quantity == Quantity::Total;
        match (self.route.vertical.of(k), &footprint.poles[..]) {
            ([level], []) if !is_total => Some(level.index),
            _ => None,
        }
    }

    /// The set of a footprint's unmasked cells on the tile's level `k`, unless cells are mixed or scaled
    /// before the kernel.
    pub fn unmasked<'f>(&self, footprint: &'f Footprint, k: usize) -> Option<&'f [u8]> {
        Some(footprint.unmasked(self.only_level(footprint, k)?))
    }

    /// Like [`Self::lend`], for cells that lie scattered in one slot that has no sentinel. It gives the
    /// slot's [span](FromPart::span).
    pub fn lend_span<'f>(
        &self,
        footprint: &'f Footprint,
        k: usize,
    ) -> Option<(Cells<'a>, &'f FromPart)> {
        let [from] = &footprint.gathers[0].from_parts[..] else {
            return None;
        };
        let (part, values) = (
            &self.producers.parts[from.part],
            (self.data_of)(from.part).sample.values,
        );
        let (start, span) = (
            part.level_start(self.only_level(footprint, k)?)?,
            from.span(),
        );
        (self.takes_values_as_sent() && values.dtype.is_float() && part.sentinel().is_none())
            .then(|| (values.slice(start + span.start..start + span.end), from))
    }

    /// Like [`Self::read`], where there is a set of [unmasked](Self::unmasked) cells, but it does not look
    /// for gaps. They are NaN, and masked cells hold anything.
    pub fn read_with_gaps(
        &self,
        footprint: &Footprint,
        k: usize,
        input: &mut KernelInput,
        scratch: &mut ReadScratch,
    ) {
        let (planes, level) = (&mut input.planes[..1], self.route.vertical.of(k)[0].index);
        planes[0].resize(footprint.patch.len());
        self.read_marked(footprint, level, planes, &mut scratch.spare);
    }

    /// Whether no arithmetic comes between a slot and the kernel.
    fn takes_values_as_sent(&self) -> bool {
        self.planes() == 1 && self.later.is_none()
    }

    fn lend_level(&self, footprint: &Footprint, level: usize) -> Option<SlotValues<'a>> {
        if !self.takes_values_as_sent() {
            return None;
        }
        let parts = &self.producers.parts;
        let values = |part| {
            Some(SlotValues::new(
                (self.data_of)(part).sample.values,
                parts[part].sentinel(),
            ))
        };
        footprint.gathers[0].lend(parts, level, &values, footprint.patch.len())
    }

    /// Fills the planes. The first has NaN wherever there is no data.
    fn read_marked(
        &self,
        footprint: &Footprint,
        level: usize,
        planes: &mut [Plane],
        spare: &mut [Plane; 7],
    ) {
        let ((values, fraction), len) =
            (planes.split_at_mut(self.components), footprint.patch.len());
        let [first, second, other_fraction, spare @ ..] = spare;
        let mut read = |component: usize, values: &mut [f64], fractions: Option<&mut [f64]>| {
            self.read_field(footprint, component, level, values, fractions, spare)
        };
        let mut fraction = fraction.first_mut().map(|it| &mut **it);
        if let ([north, east], None) = (&mut *values, self.wanted) {
            // A direction that needs no turning.
            read(0, east, fraction.as_deref_mut());
            read(1, north, fraction);
            return;
        }
        let Some(own) = self.wanted.map(|wanted| wanted as usize) else {
            if let Some(lent) = read(0, &mut values[0], fraction) {
                values[0].copy_from_slice(lent);
            }
            return;
        };
        let (first, second) = (first.resize(len), second.resize(len));
        let mut pair: [&[f64]; 2] = match fraction {
            None => [
                read(own, first, None).unwrap_or(first),
                read(1 - own, second, None).unwrap_or(second),
            ],
            // The pair has the fraction of the component that is wanted.
            Some(fraction) => {
                read(own, first, Some(fraction));
                read(1 - own, second, Some(other_fraction.resize(len)));
                change_fraction(second, other_fraction, fraction);
                [first, second]
            }
        };
        pair.swap(0, own);
        vector::to_cartesian(&footprint.patch, &self.route.source, pair, values);
    }

    /// Reads one field's values times their fractions, and the fractions, interpolated in time. If
    /// the values lie just so in a slot, it returns them instead. A direction's two components are its
    /// sine and its cosine.
    fn read_field(
        &self,
        footprint: &Footprint,
        component: usize,
        level: usize,
        values: &mut [f64],
        fractions: Option<&mut [f64]>,
        spare: &mut [Plane; 4],
    ) -> Option<&'a [f64]> {
        let (parts, data_of, len) = (&self.producers.parts, self.data_of, values.len());
        let options = &self.route.options;
        let is_direction = options.quantity == Quantity::Direction;
        let absent = if options.bare { 0.0 } else { f64::NAN };
        let gather = &footprint.gathers[if is_direction { 0 } else { component }];
        let sample = |part: usize, is_later: bool| {
            let data = data_of(part);
            data.later
                .filter(|_| is_later)
                .map_or(data.sample, |later| later.sample)
        };
        let read_values = |is_later, out: &mut [f64]| {
            let array = |part| {
                Some(SlotValues::new(
                    sample(part, is_later).values,
                    parts[part].sentinel(),
                ))
            };
            let lent = gather.read(parts, level, &array, absent, out);
            if !is_direction {
                return lent;
            }
            lent.inspect(|lent| out.copy_from_slice(lent));
            match component {
                0 => options.circle.to_sines(out),
                _ => options.circle.to_cosines(out),
            }
            None
        };
        let read_fractions = |is_later, out: &mut [f64]| {
            let array = |part| {
                Some(SlotValues::new(
                    Cells::new(sample(part, is_later).fraction?),
                    None,
                ))
            };
            gather.read(parts, level, &array, 1.0, out)
        };
        if fractions.is_none() && self.later.is_none() {
            return read_values(false, values);
        }
        let [a, b, f, g] = spare.each_mut().map(|plane| plane.resize(len));
        let a = read_values(false, a).unwrap_or(a);
        let later = self
            .later
            .map(|weight| (read_values(true, b).unwrap_or(b), weight));
        match (fractions, later) {
            (None, None) => (),
            (None, Some((b, weight))) => blend(values, [a, b], weight),
            (Some(fractions), None) => weigh(
                values,
                fractions,
                [a, read_fractions(false, f).unwrap_or(f)],
            ),
            (Some(fractions), Some((b, weight))) => {
                let (f, g) = (
                    read_fractions(false, f).unwrap_or(f),
                    read_fractions(true, g).unwrap_or(g),
                );
                weigh_and_blend(values, fractions, [a, f, b, g], weight);
            }
        }
        None
    }

    /// Asks for the memory that reading a footprint on the tile's level `k` will need.
    pub fn prefetch(&self, footprint: &Footprint, k: usize, ahead: &mut Prefetcher) {
        for from in footprint.gathers.iter().flat_map(|it| &it.from_parts) {
            let (part, data) = (&self.producers.parts[from.part], (self.data_of)(from.part));
            let levels = self.route.vertical.of(k).iter();
            for start in levels.filter_map(|level| part.level_start(level.index)) {
                for cells in data.samples().flat_map(PartSample::arrays) {
                    if !from.lines.is_empty() {
                        ahead.add_scattered(cells.slice(start..cells.len()), &from.lines);
                        continue;
                    }
                    let size = cells.dtype.size();
                    let byte = |offset: u32| (start + offset as usize) * size;
                    for range in &from.ranges {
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
    fn add_scaled(sums: &mut [f64], terms: &[f64], weight: f64) {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
    }
}

vectorized! {
    fn blend(out: &mut [f64], samples: [&[f64]; 2], weight: f64) {
        for (out, (now, later)) in out.iter_mut().zip(samples[0].iter().zip(samples[1])) {
            *out = (1.0 - weight) * now + weight * later;
        }
    }
}

vectorized! {
    /// Reads a sample's values and fractions.
    fn weigh(values: &mut [f64], fractions: &mut [f64], sample: [&[f64]; 2]) {
        for (out, (&value, &fraction)) in values.iter_mut().zip(fractions).zip(sample[0].iter().zip(sample[1])) {
            (*out.0, *out.1) = (weighed(value, fraction), counted(fraction));
        }
    }
}

vectorized! {
    /// From the values and the fractions of one sample, then those of the later one.
    fn weigh_and_blend(values: &mut [f64], fractions: &mut [f64], samples: [&[f64]; 4], weight: f64) {
        let [a, f, b, g] = samples;
        let cells = a.iter().zip(f).zip(b.iter().zip(g));
        for ((value, fraction), ((&a, &f), (&b, &g))) in values.iter_mut().zip(fractions).zip(cells) {
            *value = (1.0 - weight) * weighed(a, f) + weight * weighed(b, g);
            *fraction = (1.0 - weight) * counted(f) + weight * counted(g);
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
