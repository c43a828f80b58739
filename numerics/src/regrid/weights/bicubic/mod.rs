//! `bicubic`: interpolation by cubics, which has a value wherever `bilinear` has one.

mod extension;
pub(super) mod fitted;
pub(super) mod lagrange;
pub(super) mod taps;
