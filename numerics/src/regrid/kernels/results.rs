//! Turning a kernel's sums into results while they are still in registers.

use fearless_simd::{f64x8, prelude::*, u64x8};

use crate::regrid::simd::{CacheLine, Float, LANES};

/// What becomes of a mean on its way into an array.
#[derive(Clone, Copy)]
pub(in crate::regrid) struct Conversion {
    pub scale: f64,
    pub offset: f64,
    /// What a cell without data gets.
    pub missing: f64,
}

impl Conversion {
    /// It changes no bit.
    pub const NONE: Self = Self {
        scale: 1.0,
        offset: -0.0,
        missing: f64::NAN,
    };
}

/// Where a kernel stores a block's results.
pub(in crate::regrid) struct Results<'r, U> {
    pub cells: &'r mut [U],
    /// From the start of one row to that of the next.
    pub pitch: usize,
    pub conversion: Conversion,
}

impl<'r> Results<'r, f64> {
    /// For the sums as they are.
    pub fn sums(cells: &'r mut [f64], pitch: usize) -> Self {
        Self {
            cells,
            pitch,
            conversion: Conversion::NONE,
        }
    }
}

/// Converts vectors, and remembers whether any result was NaN or too large for its type.
pub(super) struct Finisher<S: Simd> {
    scale: f64x8<S>,
    offset: f64x8<S>,
    missing: f64x8<S>,
    /// All 0 until then.
    faults: u64x8<S>,
}

impl<S: Simd> Finisher<S> {
    #[inline(always)]
    pub fn new(simd: S, conversion: Conversion) -> Self {
        Self {
            scale: f64x8::splat(simd, conversion.scale),
            offset: f64x8::splat(simd, conversion.offset),
            missing: f64x8::splat(simd, conversion.missing),
            faults: u64x8::splat(simd, 0),
        }
    }

    #[inline(always)]
    fn watch<U: Float>(&mut self, values: f64x8<S>) {
        // Only for a finite number is the difference from itself 0.
        let stretched = values * U::STRETCH;
        let same = stretched;
        self.faults |= (stretched - same).bitcast::<u64x8<S>>();
    }

    /// For cells whose weight is 1.
    #[inline(always)]
    pub fn whole<U: Float>(&mut self, sums: f64x8<S>) -> [U; LANES] {
        let values = sums * self.scale + self.offset;
        self.watch::<U>(values);
        U::store(values)
    }

    /// For cells with these weights, of which NaN stands for a cell without data.
    #[inline(always)]
    pub fn divided<U: Float>(&mut self, sums: f64x8<S>, weights: &CacheLine) -> [U; LANES] {
        let weights = f64x8::simd_from(sums.simd, weights.0);
        let (values, has_data) = (
            sums / weights * self.scale + self.offset,
            weights.simd_eq(weights),
        );
        self.watch::<U>(has_data.select(values, f64x8::splat(sums.simd, 0.0)));
        U::store(has_data.select(values, self.missing))
    }

    /// For cells without data.
    #[inline(always)]
    pub fn missing<U: Float>(&self) -> [U; LANES] {
        U::store(self.missing)
    }

    /// Whether all results were finite and far from overflowing.
    #[inline(always)]
    pub fn all_finite(&self) -> bool {
        <[u64; LANES]>::from(self.faults) == [0; LANES]
    }
}
