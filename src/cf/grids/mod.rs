//! Finding the horizontal grid of an array, and reading it.

pub(super) mod horizontal;
pub(super) mod mesh;
