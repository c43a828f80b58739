//! The two kinds of reals that models pass.

use couplet::Element;
use couplet_namcouple::Affine;

/// Changes no bit of any number. An offset of +0 would change −0.
pub const UNCHANGED: Affine = Affine {
    scale: 1.0,
    offset: -0.0,
};

/// All arithmetic is in `f64`, whatever the model's arrays are.
pub trait Real: Element + Into<f64> {
    fn round(value: f64) -> Self;

    /// The same array, if it is one of `f64`.
    fn doubles(values: &[Self]) -> Option<&[f64]>;

    fn doubles_mut(values: &mut [Self]) -> Option<&mut [f64]>;
}

impl Real for f64 {
    #[inline]
    fn round(value: f64) -> Self {
        value
    }

    fn doubles(values: &[Self]) -> Option<&[f64]> {
        Some(values)
    }

    fn doubles_mut(values: &mut [Self]) -> Option<&mut [f64]> {
        Some(values)
    }
}

impl Real for f32 {
    #[inline]
    fn round(value: f64) -> Self {
        value as f32
    }

    fn doubles(_: &[Self]) -> Option<&[f64]> {
        None
    }

    fn doubles_mut(_: &mut [Self]) -> Option<&mut [f64]> {
        None
    }
}

/// Writes `values × scale + offset` into `out`.
#[inline]
pub fn store(out: &mut [f64], values: impl Iterator<Item = f64>, affine: Affine) {
    let pairs = out.iter_mut().zip(values);
    pairs.for_each(|(out, value)| *out = value * affine.scale + affine.offset);
}
