//! Models that call OASIS3-MCT, built against Couplet and, where it can judge, against Debian's OASIS.

#[path = "../../../c/tests/common/mod.rs"]
mod common;

mod calls;
mod examples;
mod faults;
mod harness;
mod random;
mod remapping;
