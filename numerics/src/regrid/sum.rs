//! Sums of floating-point numbers without rounding.

use fearless_simd::{f64x8, prelude::*, u64x8};
use serde::{Deserialize, Serialize};

use super::simd::{LANES, vectorized};

/// The bits that a bin keeps free above its terms, for their sum to grow into.
const HEADROOM: u64 = 11;
/// The bits that a bin takes of a term.
const BIN_BITS: u64 = 53 - HEADROOM;

/// A sum that is exact, and so the same in any order. It can be sent, stored and merged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]

pub struct ExactSum {
    /// A fixed-point number in base 2^64 whose unit is the least `f64`. Carries wait in each
    /// digit's upper half, which has room for 2^63 terms. Nested, as serde's arrays end at 32.
    digits: [[i128; 11]; 3],
    /// Whether a term was +∞, and whether one was -∞. NaN counts as both.
    infinite: [bool; 2],
}

impl ExactSum {
    /// Adds one term.
    #[inline]
    pub fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.infinite[0] |= term != f64::NEG_INFINITY;
            self.infinite[1] |= term != f64::INFINITY;
            return;
        }
        let exponent = (term.to_bits() >> 52 & 0x7ff) as usize;
        let mantissa = term.to_bits() & ((1 << 52) - 1) | u64::from(exponent > 0) << 52;
        let position = exponent.saturating_sub(1);
        let signed = if term < 0.0 {
            -(mantissa as i64)
        } else {
            mantissa as i64
        };
        let shifted = i128::from(signed) << (position % 64);
        let digits = self.digits.as_flattened_mut();
        digits[position / 64] += i128::from(shifted as u64);
        digits[position / 64 + 1] += shifted >> 64;
    }

    /// Adds many terms, several times as fast as one by one.
    pub fn add_all(&mut self, terms: &[f64]) {
        for terms in terms.chunks(1 << (HEADROOM - 1)) {
            let (vectors, rest) = terms.as_chunks();
            let sums = sum_in_bins(vectors);
            let terms = sums.as_ref().map_or(vectors.as_flattened(), |sums| sums);
            terms.iter().chain(rest).for_each(|&term| self.add(term));
        }
    }

    /// Adds another sum.
    pub fn merge(&mut self, other: &Self) {
        let digits = self.digits.as_flattened_mut().iter_mut();
        digits
            .zip(other.digits.as_flattened())
            .for_each(|(digit, other)| *digit += other);
        self.infinite = [0, 1].map(|sign| self.infinite[sign] || other.infinite[sign]);
    }

    /// The nearest `f64`.
    pub fn value(&self) -> f64 {
        match self.infinite {
            [true, true] => f64::NAN,
            [true, false] => f64::INFINITY,
            [false, true] => f64::NEG_INFINITY,
            [false, false] => match self.magnitude(1) {
                Some(positive) => positive,
                None => -self.magnitude(-1).unwrap_or_default(),
            },
        }
    }

    /// The sum times `sign`, unless that is negative.
    fn magnitude(&self, sign: i128) -> Option<f64> {
        let (mut digits, mut carry) = ([0u64; 34], 0);
        for (digit, &wide) in digits
            .iter_mut()
            .zip(self.digits.as_flattened().iter().chain(&[0]))
        {
            carry += sign * wide;
            (*digit, carry) = (carry as u64, carry >> 64);
        }
        let low = digits
            .iter()
            .rposition(|&digit| digit != 0)
            .unwrap_or(0)
            .saturating_sub(1);
        // The top two digits have more bits than an f64; the rest can only break a tie.
        let rest = digits[..low].iter().any(|&digit| digit != 0);
        let top = u128::from(digits[low + 1]) << 64 | u128::from(digits[low]) | u128::from(rest);
        // The power of two is applied in halves, since it may not be an f64 itself.
        let half = f64::from_bits((1023 + 32 * low as u64 - 537) << 52);
        (carry >= 0).then_some(top as f64 * half * half)
    }
}

/// The exact sums of the terms' parts in `BINS` bins, and that of what is left.
///
/// Adding a large power of two and taking it away again rounds a term to a multiple of a fixed unit,
/// and such multiples add up without rounding. What is left goes to the next bin, whose unit is 42
/// bits lower (the error-free extraction of Rump, Ogita and Oishi).
#[inline(always)]
fn extract<S: Simd, const BINS: usize>(simd: S, terms: &[[f64; LANES]], exponent: u64) -> [f64; 4] {
    let power = |bin: u64| f64::from_bits((exponent + 1 + HEADROOM - bin * BIN_BITS) << 52);
    let (powers, mut sums) = ([power(0), power(1), power(2)], [f64x8::splat(simd, 0.0); 4]);
    for &term in terms {
        let mut rest = f64x8::simd_from(simd, term);
        for bin in 0..BINS {
            let rounded = (rest + powers[bin]) - powers[bin];
            (sums[bin], rest) = (sums[bin] + rounded, rest - rounded);
        }
        sums[BINS] += rest;
    }
    [
        sums[0].reduce_sum(),
        sums[1].reduce_sum(),
        sums[2].reduce_sum(),
        sums[3].reduce_sum(),
    ]
}

vectorized! {
    /// A few numbers whose sum is exactly that of the terms, unless those differ too much in size.
    fn sum_in_bins(simd; terms: &[[f64; LANES]]) -> Option<[f64; 4]> {
        let (mut largest, mut least) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::MAX));
        for &term in terms {
            let size = f64x8::simd_from(simd, term).abs();
            // The next lower number, which for 0 is NaN and so does not count.
            let below: f64x8<S> = (size.bitcast::<u64x8<S>>() - 1).bitcast();
            (largest, least) = (largest.max(size), below.simd_lt(least).select(below, least));
        }
        // Near the ends of the range the bins cannot be placed.
        let exponent = (largest.reduce_max().to_bits() >> 52).clamp(200, 2000);
        let span = exponent.saturating_sub(least.reduce_min().to_bits() >> 52);
        // What the last bin leaves must have so few bits that it too adds up without rounding.
        let sums = match (span + HEADROOM).div_ceil(BIN_BITS) {
            _ if exponent == 2000 => return None,
            1 => extract::<S, 1>(simd, terms, exponent),
            2 => extract::<S, 2>(simd, terms, exponent),
            3 => extract::<S, 3>(simd, terms, exponent),
            _ => return None,
        };
        (!sums[0].is_nan()).then_some(sums)
    }
}
