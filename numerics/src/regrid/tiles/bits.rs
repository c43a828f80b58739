//! Sets of cells with a bit for each. Cell `i` is bit `i % 8` of byte `i / 8`, so a byte is the mask
//! of one vector. Bits past the last cell are 0.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*, u64x8};

use crate::regrid::simd::{Float, LANES, vectorized};

#[repr(align(64))]
struct Masks([[u64; LANES]; 256]);

/// For each byte, a word of ones for each of its members.
static MASKS: Masks = {
    let (mut masks, mut at) = ([[0; LANES]; 256], 0);
    while at < 256 * LANES {
        let (byte, lane) = (at / LANES, at % LANES);
        masks[byte][lane] = (byte as u64 >> lane & 1).wrapping_neg();
        at += 1;
    }
    Masks(masks)
};

/// The values of a byte's members, and 0 for the others.
///
/// Without the mask registers of AVX-512, a table is quicker than a selection. It also keeps the compiler from making a masked store,
/// which takes AMD's processors with AVX2 ten times as long as a plain one.
#[inline(always)]
pub(in crate::regrid) fn inside<S: Simd>(simd: S, byte: u8, values: f64x8<S>) -> f64x8<S> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx512().is_some() {
        let mask = fearless_simd::mask64x8::from_bitmask(simd, byte.into());
        return mask.select(values, f64x8::splat(simd, 0.0));
    }
    let mask = u64x8::simd_from(simd, MASKS.0[usize::from(byte)]);
    (values.bitcast::<u64x8<S>>() & mask).bitcast()
}

pub(in crate::regrid) fn pack(cells: &[bool]) -> Vec<u8> {
    let byte = |eight: &[bool]| {
        eight
            .iter()
            .rfold(0, |byte, &is_member| byte << 1 | u8::from(is_member))
    };
    cells.chunks(8).map(byte).collect()
}

/// The set of all of so many cells.
pub(in crate::regrid) fn all(len: usize) -> Vec<u8> {
    let mut bits = vec![u8::MAX; len / 8];
    bits.extend((!len.is_multiple_of(8)).then(|| (1 << (len % 8)) - 1));
    bits
}

#[inline]
pub(in crate::regrid) fn has(bits: &[u8], i: usize) -> bool {
    bits[i / 8] >> (i % 8) & 1 == 1
}

#[inline]
pub(in crate::regrid) fn set(bits: &mut [u8], i: usize, is_member: bool) {
    bits[i / 8] = bits[i / 8] & !(1 << (i % 8)) | u8::from(is_member) << (i % 8);
}

/// Adds the members that `other` has in a range, moved so that the range starts at `first`.
pub(in crate::regrid) fn insert_from(
    bits: &mut [u8],
    first: usize,
    other: &[u8],
    range: Range<usize>,
) {
    let aligned = first.is_multiple_of(8) && range.start.is_multiple_of(8);
    let bytes = if aligned { range.len() / 8 } else { 0 };
    let pairs = bits[first / 8..][..bytes]
        .iter_mut()
        .zip(&other[range.start / 8..]);
    pairs.for_each(|(a, b)| *a |= b);
    for (to, from) in (first..).zip(range).skip(8 * bytes) {
        bits[to / 8] |= u8::from(has(other, from)) << (to % 8);
    }
}

/// Keeps the cells that are in `other` too.
pub(in crate::regrid) fn intersect(bits: &mut [u8], other: &[u8]) {
    bits.iter_mut().zip(other).for_each(|(a, b)| *a &= b);
}

/// The cells in the set, in rising order.
pub(in crate::regrid) fn members(bits: &[u8]) -> impl Iterator<Item = usize> {
    let word = |bytes: &[u8]| {
        bytes
            .iter()
            .rfold(0u64, |word, &byte| word << 8 | u64::from(byte))
    };
    let (words, rest) = bits.as_chunks();
    let words = words.iter().map(|&bytes| u64::from_le_bytes(bytes));
    words
        .chain([word(rest)])
        .enumerate()
        .flat_map(|(at, mut word)| {
            std::iter::from_fn(move || {
                let lowest = (word != 0).then(|| at * 64 + word.trailing_zeros() as usize)?;
                word &= word - 1;
                Some(lowest)
            })
        })
}

vectorized! {
    pub(in crate::regrid) fn count(bits: &[u8]) -> usize {
        let (words, rest) = bits.as_chunks();
        let words = words.iter().map(|&word| u64::from_ne_bytes(word).count_ones() as usize);
        words.sum::<usize>() + rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>()
    }
}

vectorized! {
    /// Narrows the set to the cells whose value is at least `least`, and gives those of them whose
    /// value is not 1.
    pub(in crate::regrid) fn keep_at_least(simd; bits: &mut [u8], values: &[f64], least: f64) -> Vec<u8> {
        let ((vectors, rest), mut others) = (values.as_chunks(), vec![0; bits.len()]);
        for ((byte, other), vector) in bits.iter_mut().zip(&mut others).zip(vectors) {
            let vector = f64::load(simd, vector);
            *byte &= vector.simd_ge(least).to_bitmask() as u8;
            *other = *byte & !vector.simd_eq(1.0).to_bitmask() as u8;
        }
        for (i, &value) in (vectors.len() * LANES..).zip(rest) {
            set(bits, i, has(bits, i) && value >= least);
            set(&mut others, i, has(bits, i) && value != 1.0);
        }
        others
    }
}

vectorized! {
    /// Narrows the set to the cells whose value is neither NaN nor the sentinel.
    pub(in crate::regrid) fn keep_valid<T: Float>(simd; bits: &mut [u8], values: &[T], sentinel: f64) {
        let (vectors, rest) = values.as_chunks();
        for (byte, vector) in bits.iter_mut().zip(vectors) {
            let vector = T::load(simd, vector);
            *byte &= (vector.simd_eq(vector) & !vector.simd_eq(sentinel)).to_bitmask() as u8;
        }
        for (i, value) in (vectors.len() * LANES..).zip(rest.iter().map(|value| value.to_f64())) {
            set(bits, i, has(bits, i) && !value.is_nan() && value != sentinel);
        }
    }
}

vectorized! {
    /// Writes `other` over the values of the cells that are not in the set.
    pub(in crate::regrid) fn replace_outside(simd; bits: &[u8], values: &mut [f64], other: f64) {
        let (vectors, rest) = values.as_chunks_mut();
        for (i, value) in rest.iter_mut().enumerate() {
            *value = if bits[vectors.len()] >> i & 1 == 1 { *value } else { other };
        }
        let other = f64x8::splat(simd, other);
        for (vectors, bytes) in vectors.chunks_mut(8).zip(bits.chunks(8)) {
            if <[u8; 8]>::try_from(bytes).is_ok_and(|word| word == [u8::MAX; 8]) {
                continue;
            }
            for (vector, &byte) in vectors.iter_mut().zip(bytes) {
                let kept: u64x8<S> = inside(simd, byte, f64::load(simd, vector)).bitcast();
                let replaced: u64x8<S> = inside(simd, !byte, other).bitcast();
                *vector = (kept | replaced).bitcast::<f64x8<S>>().into();
            }
        }
    }
}

vectorized! {
    /// Adds `amount` to the values of the cells in the set.
    pub(in crate::regrid) fn add_inside(simd; bits: &[u8], values: &mut [f64], amount: f64) {
        let (vectors, rest) = values.as_chunks_mut();
        for (i, value) in rest.iter_mut().enumerate() {
            *value += if bits[vectors.len()] >> i & 1 == 1 { amount } else { 0.0 };
        }
        let amount = f64x8::splat(simd, amount);
        for (vector, &byte) in vectors.iter_mut().zip(bits) {
            *vector = (f64::load(simd, vector) + inside(simd, byte, amount)).into();
        }
    }
}

vectorized! {
    /// Like [`keep_valid`], and copies the values of the set's cells, with 0 for all others.
    pub(in crate::regrid) fn copy_valid<T: Float>(
        simd; bits: &mut [u8], values: &[T], sentinel: f64, out: &mut [f64],
    ) {
        let (vectors, rest) = values.as_chunks();
        for ((byte, out), vector) in bits.iter_mut().zip(out.as_chunks_mut().0).zip(vectors) {
            let vector = T::load(simd, vector);
            *byte &= (vector.simd_eq(vector) & !vector.simd_eq(sentinel)).to_bitmask() as u8;
            *out = inside(simd, *byte, vector).into();
        }
        for (i, value) in (vectors.len() * LANES..).zip(rest.iter().map(|value| value.to_f64())) {
            set(bits, i, has(bits, i) && !value.is_nan() && value != sentinel);
            out[i] = if has(bits, i) { value } else { 0.0 };
        }
    }
}
