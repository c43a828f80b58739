//! Reading scattered source cells, straight from the parts, into a line.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use crate::{
    element::Cells,
    grid::{Grid, sphere::Point},
    regrid::{
        Direction,
        layout::Held,
        separable::{
            blocks, prefetch,
            rows::{self, RowScratch},
        },
        simd,
        stages::{
            convert::Spot,
            line::{Channel, Line},
        },
        transfer::Pieces,
        weights::axis::Tap,
    },
};

/// So many neighbours in a part are worth reading as a stretch.
const STRETCH: usize = if cfg!(test) { 4 } else { 48 };
/// A source of so many cells is taken to be out of the cache.
const LARGE: usize = if cfg!(test) { 256 } else { 1 << 20 };
const NOBODY: [u32; 2] = [u32::MAX; 2];

/// For each cell of a level, one of some parts that has it, and where.
pub(super) struct Owners(Vec<[u32; 2]>);

impl Owners {
    pub fn new<'h>(grid: &Grid, parts: impl Iterator<Item = (usize, &'h Held)>) -> Self {
        let mut owners = vec![NOBODY; grid.shape()[1] * grid.shape()[2]];
        for (held, part) in parts {
            for (offset, cell) in part.tile.columns(grid).enumerate() {
                owners[cell] = [held as u32, offset as u32];
            }
        }
        Self(owners)
    }

    /// Sorts cells by part. Its low half is the cell.
    #[inline]
    pub fn order(&self, cell: usize) -> u64 {
        u64::from(self.0[cell][0]) << 32 | cell as u64
    }
}

enum Offsets {
    From(usize),
    Listed(Box<[u32]>),
}

/// The places of a line that come from one part.
struct Segment {
    held: usize,
    places: Range<usize>,
    offsets: Offsets,
}

impl Segment {
    /// Asks for its memory. A list's runs are too short for the processor to foresee them.
    #[inline(always)]
    fn prefetch(&self, simd: impl Simd, cells: Cells, start: usize) {
        let (base, size) = (prefetch::span(cells.bytes).start, cells.dtype.size());
        let at = |offset: usize| base + (start + offset) * size;
        match &self.offsets {
            Offsets::From(first) => {
                prefetch::prefetch(simd, at(*first)..at(first + self.places.len()))
            }
            Offsets::Listed(offsets) => {
                for &offset in offsets.iter().step_by(8) {
                    prefetch::prefetch(simd, at(offset as usize)..at(offset as usize) + 1);
                }
            }
        }
    }
}

/// The parts of one field, and how each of some lists of cells is read from them.
struct Layout {
    held: Vec<Held>,
    lists: Vec<Vec<Segment>>,
}

impl Layout {
    fn new(grid: &Grid, mut held: Vec<Held>, levels: &[bool], cells: &[&[u32]]) -> Self {
        held.retain(|part| part.has_any(levels));
        let mut lists: Vec<Vec<Segment>> = cells.iter().map(|_| Vec::new()).collect();
        // Parts on the same levels do not overlap.
        let mut layers: Vec<_> = held.iter().map(|part| part.tile.level_indices()).collect();
        layers.sort_unstable();
        layers.dedup();
        for layer in layers {
            let parts = held.iter().enumerate();
            let owners = Owners::new(grid, parts.filter(|(_, p)| p.tile.level_indices() == layer));
            for (cells, segments) in cells.iter().zip(&mut lists) {
                let owners: Vec<_> = cells.iter().map(|&cell| owners.0[cell as usize]).collect();
                add_segments(&owners, segments);
            }
        }
        let mut used = vec![false; held.len()];
        lists
            .iter()
            .flatten()
            .for_each(|segment| used[segment.held] = true);
        let kept: Vec<usize> = (0..held.len()).filter(|&part| used[part]).collect();
        for segment in lists.iter_mut().flatten() {
            segment.held = kept.partition_point(|&part| part < segment.held);
        }
        Self {
            held: kept.iter().map(|&part| held[part].clone()).collect(),
            lists,
        }
    }

    /// Puts value times fraction, or NaN, into the line; and the fraction too, given a line to work in.
    fn read(
        &self,
        call: &Call,
        list: usize,
        level: usize,
        line: &mut Line,
        mut later: Option<&mut Line>,
    ) {
        let (cells, segments) = (call.cells, &self.lists[list]);
        let present = || {
            let start = |s: &Segment| self.held[s.held].level_start(level);
            segments
                .iter()
                .filter_map(move |segment| Some((segment, start(segment)?)))
        };
        let [values, weights, ..] = line.strips();
        if present()
            .map(|(segment, _)| segment.places.len())
            .sum::<usize>()
            < cells.len()
        {
            values.fill(f64::NAN);
        }
        if call.grid.len() >= LARGE {
            dispatch!(blocks::level(), simd => for (segment, start) in present() {
                let piece = (call.pieces)(self.held[segment.held].number);
                segment.prefetch(simd, piece.sample.values, start);
            });
        }
        (values[cells.len()], weights[cells.len()]) = (0.0, 1.0);
        for (
            Segment {
                held,
                places,
                offsets,
            },
            start,
        ) in present()
        {
            let held = &self.held[*held];
            let piece = (call.pieces)(held.number);
            let spot = match offsets {
                Offsets::From(first) => Spot::From(start + first),
                Offsets::Listed(offsets) => Spot::Listed(start, offsets),
            };
            let (values, weights) = (&mut values[places.clone()], &mut weights[places.clone()]);
            match &mut later {
                Some(later) => rows::read(piece, spot, held.missing, [values, weights], later),
                None => spot.widen(piece.sample.values, held.missing, values),
            }
        }
        if let Some(mask) = call.grid.mask_level(level) {
            for (value, &cell) in values.iter_mut().zip(cells) {
                *value = if mask[cell as usize] {
                    *value
                } else {
                    f64::NAN
                };
            }
        }
    }
}

fn add_segments(owners: &[[u32; 2]], segments: &mut Vec<Segment>) {
    let mut place = 0;
    for part in owners.chunk_by(|a, b| a[0] == b[0]) {
        let (held, first) = (part[0][0] as usize, place);
        place += part.len();
        if part[0] == NOBODY {
            continue;
        }
        let mut push = |places: Range<usize>, stretch: bool| {
            let listed = owners[places.clone()].iter().map(|owner| owner[1]);
            let offsets = match stretch {
                _ if places.is_empty() => return,
                true => Offsets::From(owners[places.start][1] as usize),
                false => Offsets::Listed(listed.collect()),
            };
            segments.push(Segment {
                held,
                places,
                offsets,
            });
        };
        let (mut done, mut at) = (first, first);
        for run in part.chunk_by(|a, b| a[1] + 1 == b[1]) {
            if run.len() >= STRETCH {
                push(done..at, false);
                push(at..at + run.len(), true);
                done = at + run.len();
            }
            at += run.len();
        }
        push(done..at, false);
    }
}

/// The other component of a vector pair.
struct Partner {
    layout: Layout,
    wanted: Direction,
    /// For each list, the directions of the two components in each cell.
    frames: Vec<Vec<[Point; 2]>>,
}

/// The parts of a field, or of a vector pair, from which lists of cells are read.
pub(super) struct Gather {
    own: Layout,
    partner: Option<Partner>,
}

/// What one reading of a list has besides the list's number.
pub(super) struct Call<'c, 'a> {
    pub grid: &'c Grid,
    pub pieces: Pieces<'c, 'a>,
    pub channels: &'static [Channel],
    /// The pieces are values alone.
    pub bare: bool,
    pub cells: &'c [u32],
}

/// The directions of a vector's components in a cell.
pub(super) fn frame(grid: &Grid, cell: usize) -> [Point; 2] {
    let [lon, lat] = grid.centre(cell);
    Point::frame(lon, lat, grid.angles().map_or(0.0, |angles| angles[cell]))
}

impl Gather {
    pub fn new(
        grid: &Grid,
        own: Vec<Held>,
        partner: Option<(Direction, Vec<Held>)>,
        levels: &[bool],
        lists: &[&[u32]],
    ) -> Self {
        let frames = |cells: &&[u32]| cells.iter().map(|&c| frame(grid, c as usize)).collect();
        Self {
            own: Layout::new(grid, own, levels, lists),
            partner: partner.map(|(wanted, parts)| Partner {
                layout: Layout::new(grid, parts, levels, lists),
                wanted,
                frames: lists.iter().map(frames).collect(),
            }),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Held> {
        let partner = self.partner.iter().flat_map(|partner| &partner.layout.held);
        self.own.held.iter().chain(partner)
    }

    pub fn is_vector(&self) -> bool {
        self.partner.is_some()
    }

    /// The only part that has any of a list's cells, and the offsets of those on its levels.
    pub fn in_one_part(&self, list: usize) -> Option<(&Held, Vec<u32>)> {
        let segments = &self.own.lists[list];
        let (held, mut offsets) = (segments.first()?.held, Vec::new());
        for segment in segments {
            match &segment.offsets {
                _ if segment.held != held => return None,
                Offsets::From(first) => {
                    offsets.extend((*first as u32..).take(segment.places.len()))
                }
                Offsets::Listed(listed) => offsets.extend(listed),
            }
        }
        Some((&self.own.held[held], offsets))
    }

    /// Makes `line` the channels of a list's cells, mixed from these levels, and one place of 0.
    pub fn read(
        &self,
        call: &Call,
        list: usize,
        levels: &[Tap],
        line: &mut Line,
        scratch_rows: &mut RowScratch,
    ) {
        line.resize(call.cells.len() + 1);
        if let ([level], true) = (levels, call.bare) {
            self.own.read(call, list, level.index, line, None);
            line.full = simd::is_tame(line.get(Channel::Value));
            if !line.full {
                let [values, weights, ..] = line.strips();
                simd::part_gaps(values, weights);
            }
            return;
        }
        scratch_rows.resize(call.cells.len() + 1);
        line.clear(call.channels);
        let RowScratch {
            row,
            partner: other,
            later,
            ..
        } = scratch_rows;
        for level in levels {
            self.own.read(call, list, level.index, row, Some(later));
            rows::mark_gaps(row);
            if let Some(Partner {
                layout,
                wanted,
                frames,
            }) = &self.partner
            {
                layout.read(call, list, level.index, other, Some(later));
                rows::mark_gaps(other);
                rows::to_cartesian(*wanted, row, other, |i, east, north| {
                    let frame = frames[list].get(i);
                    frame.map_or([0.0; 3], |&[x, y]| (x * east + y * north).0)
                });
            }
            line.add(level.weight, row, call.channels);
        }
    }
}
