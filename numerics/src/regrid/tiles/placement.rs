//! Where the caller's array has the cells of a patch.

use std::ops::Range;

use super::{bits, patch::Patch, stretch::Stretch};

/// Cells that follow each other in the patch and in a level of the array.
#[derive(Clone, Copy)]
struct ArrayMove {
    place: u32,
    len: u32,
    array: usize,
}

/// Of a rectangle around a listed tile, the array has only some cells.
#[derive(Clone, Default)]
pub(in crate::regrid) struct ArrayPlaces {
    /// In the order of the array.
    moves: Vec<ArrayMove>,
    /// From the start of one row of the patch to that of the next, if the array has all, evenly spaced.
    pub pitch: Option<usize>,
}

impl ArrayPlaces {
    /// One for each of these patches, which between them have each cell of the tile once.
    pub fn all(patches: &[&Patch], tile: &[Stretch]) -> Vec<Self> {
        let mut index = Vec::new();
        for (number, patch) in patches.iter().enumerate() {
            index.extend(patch.stretches().into_iter().map(|it| (it, number)));
        }
        index.sort_by_key(|(stretch, _)| stretch.cell);
        let mut all = vec![Self::default(); patches.len()];
        for wanted in tile {
            let first = index.partition_point(|(it, _)| it.cells().end <= wanted.cell);
            let starts_within = |(it, _): &&(Stretch, usize)| it.cell < wanted.cells().end;
            for (found, number) in index[first..].iter().take_while(starts_within) {
                let cells = found.cell.max(wanted.cell)..found.cells().end.min(wanted.cells().end);
                let place = (found.place + cells.start - found.cell) as u32;
                let len = cells.len() as u32;
                let array = wanted.place + cells.start - wanted.cell;
                let stretches = &mut all[*number].moves;
                match stretches.last_mut() {
                    Some(it)
                        if it.place + it.len == place && it.array + it.len as usize == array =>
                    {
                        it.len += len
                    }
                    _ => stretches.push(ArrayMove { place, len, array }),
                }
            }
        }
        for (places, patch) in all.iter_mut().zip(patches) {
            places.pitch = places.even_pitch(patch);
        }
        all
    }

    fn even_pitch(&self, patch: &Patch) -> Option<usize> {
        let width = patch.width();
        if self.is_contiguous(patch.len()) {
            return Some(width);
        }
        let (start, pitch) = (
            self.extent().start,
            self.moves.get(1)?.array - self.extent().start,
        );
        let rows = (0..patch.len() / width).map(|row| [row * width, width, start + row * pitch]);
        let moves = self
            .moves
            .iter()
            .map(|it| [it.place as usize, it.len as usize, it.array]);
        moves.eq(rows).then_some(pitch)
    }

    /// From its first element in a level of the array to its last.
    pub fn extent(&self) -> Range<usize> {
        let ends = self.moves.first().zip(self.moves.last());
        ends.map_or(0..0, |(a, b)| a.array..b.array + b.len as usize)
    }

    /// Whether all `len` cells of the patch lie in the array as they do in the patch.
    pub fn is_contiguous(&self, len: usize) -> bool {
        matches!(self.moves[..], [only] if only.len as usize == len)
    }

    /// The set of those of the patch's `len` cells that the array has.
    pub fn cells(&self, len: usize) -> Vec<u8> {
        if self.is_contiguous(len) {
            return bits::all(len);
        }
        let mut cells = vec![0; len.div_ceil(8)];
        for place in self.moves.iter().flat_map(|it| it.place..it.place + it.len) {
            bits::set(&mut cells, place as usize, true);
        }
        cells
    }

    /// Copies the patch's values into the array's [extent](Self::extent).
    pub fn scatter<T: Copy>(&self, values: &[T], extent: &mut [T]) {
        let start = self.extent().start;
        for &ArrayMove { place, len, array } in &self.moves {
            let (place, len, array) = (place as usize, len as usize, array - start);
            if len == 1 {
                extent[array] = values[place];
            } else {
                extent[array..array + len].copy_from_slice(&values[place..place + len]);
            }
        }
    }
}
