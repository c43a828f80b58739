#!/bin/sh
# Fails if the Rust API has lost or changed anything that a release had.
set -eu

released=83f44ad
target=${CARGO_TARGET_DIR:-target}
cargo install --locked --root "$target/tools" --version 0.51.0 cargo-semver-checks
"$target/tools/bin/cargo-semver-checks" semver-checks --package couplet --baseline-rev "$released" \
    --release-type minor --only-explicit-features --features netcdf
