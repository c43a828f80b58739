//! Sets of cells with a bit for each. Cell `i` is bit `i % 8` of byte `i / 8`, so a byte is the mask
//! of one vector. Bits past the last cell are 0.

use std::ops::Range;

use fearless_simd::{f64x8, mask64x8, prelude::*};

use crate::regrid::simd::{Float, LANES, vectorized};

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
    let bytes = bits.iter().enumerate().filter(|(_, byte)| **byte != 0);
    bytes.flat_map(|(at, &byte)| {
        let rests = std::iter::successors(Some(byte), |b| Some(b & (b - 1)).filter(|&b| b != 0));
        rests.map(move |rest| at * 8 + rest.trailing_zeros() as usize)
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
    /// The cells whose value is at least `least` and is not `except`.
    pub(in crate::regrid) fn at_least(simd; values: &[f64], least: f64, except: f64) -> Vec<u8> {
        let ((vectors, rest), mut bits) = (values.as_chunks(), vec![0; values.len().div_ceil(8)]);
        for (byte, vector) in bits.iter_mut().zip(vectors) {
            let vector = f64::load(simd, vector);
            *byte = (vector.simd_ge(least) & !vector.simd_eq(except)).to_bitmask() as u8;
        }
        for (i, &value) in rest.iter().enumerate() {
            bits[vectors.len()] |= u8::from(value >= least && value != except) << i;
        }
        bits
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
        for (vector, &byte) in vectors.iter_mut().zip(bits) {
            let inside = mask64x8::from_bitmask(simd, byte.into());
            *vector = inside.select(f64::load(simd, vector), other).into();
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
        for (vector, &byte) in vectors.iter_mut().zip(bits) {
            let (inside, old) = (mask64x8::from_bitmask(simd, byte.into()), f64::load(simd, vector));
            *vector = inside.select(old + amount, old).into();
        }
    }
}

vectorized! {
    /// Narrows the set to the cells whose value is neither NaN nor the sentinel, and writes those
    /// values into `out`, with 0 for all others. Without `values`, it reads `out` itself.
    pub(in crate::regrid) fn keep_valid<T: Float>(
        simd; bits: &mut [u8], values: Option<&[T]>, sentinel: f64, out: &mut [f64],
    ) {
        let ((vectors, rest), zero) = (out.as_chunks_mut(), f64x8::splat(simd, 0.0));
        for (i, out) in rest.iter_mut().enumerate() {
            let value = values.map_or(*out, |values| values[vectors.len() * LANES + i].to_f64());
            let byte = &mut bits[vectors.len()];
            *byte &= !(u8::from(value.is_nan() || value == sentinel) << i);
            *out = if *byte >> i & 1 == 1 { value } else { 0.0 };
        }
        macro_rules! keep {
            ($vector:expr, $byte:ident, $out:ident) => {
                let (vector, open) = ($vector, mask64x8::from_bitmask(simd, (*$byte).into()));
                let valid = open & vector.simd_eq(vector) & !vector.simd_eq(sentinel);
                (*$byte, *$out) = (valid.to_bitmask() as u8, valid.select(vector, zero).into());
            };
        }
        let outputs = bits.iter_mut().zip(vectors);
        match values {
            Some(values) => for ((byte, out), vector) in outputs.zip(values.as_chunks().0) {
                keep!(T::load(simd, vector), byte, out);
            },
            None => for (byte, out) in outputs {
                keep!(f64::load(simd, out), byte, out);
            },
        }
    }
}
