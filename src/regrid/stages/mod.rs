//! The passes before and after the kernels, which the options ask for.

pub(super) mod convert;
pub(super) mod fill;
pub(super) mod finish;
pub(super) mod line;
pub(super) mod listed;
pub(super) mod passes;
pub(super) mod writer;
