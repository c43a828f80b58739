//! Multiplying straight out of a part, where gathering its cells first would not pay.
//!
//! That is so on one level when each source cell has about one weight, as from a fine grid to a
//! coarse one. The sums have the same terms in the same order, and so the same bits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{
    gather::{Call, Gather},
    matrix::{ABREAST, Chunk},
};
use crate::{
    element::DType,
    regrid::{
        simd,
        stages::line::{Channel, Line},
        transfer::Route,
    },
};

/// Where one part has the source cell of each of a chunk's weights.
pub(super) struct Direct {
    part: usize,
    /// Where the level starts in the part's data.
    start: usize,
    offsets: Vec<[u32; ABREAST]>,
    /// The last field had gaps here. The next is likely to, and is not tried.
    had_gaps: AtomicBool,
}

impl Direct {
    /// For a chunk that is the gather's list `list`, if it gains.
    pub fn new(route: &Route, gather: &Gather, list: usize, chunk: &Chunk) -> Option<Self> {
        let suits = route.vertical.len() == 1
            && !gather.is_vector()
            && route.source.mask().is_none()
            && chunk.terms() < 2 * chunk.sources.len();
        if !suits {
            return None;
        }
        let [level] = route.vertical.of(0) else {
            return None;
        };
        let (held, offsets) = gather.in_one_part(list)?;
        if held.missing.is_some() || offsets.len() < chunk.sources.len() {
            return None;
        }
        Some(Self {
            part: held.number,
            start: held.level_start(level.index)?,
            offsets: chunk.places_among(&offsets),
            had_gaps: AtomicBool::new(false),
        })
    }

    /// Makes `line` the chunk's targets. False if the field needs gathering after all.
    pub fn multiply(&self, call: &Call, chunk: &Chunk, line: &mut Line) -> bool {
        if !call.bare || self.had_gaps.load(Relaxed) {
            return false;
        }
        line.resize(chunk.targets.len());
        let (cells, start) = ((call.pieces)(self.part).sample.values, self.start);
        let out = line.get_mut(Channel::Value);
        match cells.dtype {
            DType::F64 => chunk.multiply_at::<f64>(&self.offsets, &cells.typed()[start..], out),
            DType::F32 => chunk.multiply_at::<f32>(&self.offsets, &cells.typed()[start..], out),
            _ => return false,
        }
        line.full = simd::is_tame(out);
        line.full
    }

    /// Takes note of a line that was gathered instead.
    pub fn note(&self, line: &Line) {
        self.had_gaps.store(!line.full, Relaxed);
    }
}
