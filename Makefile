CARGO ?= cargo
CARGO_TARGET_DIR ?= target
VENV := $(CARGO_TARGET_DIR)/venv/bin

.PHONY: build demo test test-large test-network test-arm soak check-install lint build-packages install-packages test-packages test-build

build: build-packages
	$(CARGO) build --release

demo: build
	$(CARGO_TARGET_DIR)/release/couplet demo

test: test-build
	$(CARGO) test --workspace
	$(VENV)/pytest

# Needs 9 GB of shared memory.
test-large: test-build
	$(CARGO) test --workspace --test coupling --test bridge -- --ignored --skip network::

# Needs root, to make network namespaces.
test-network: test-build
	$(CARGO) test --workspace --test bridge -- --ignored network::

# Needs Rust's standard library for that target, from rustup or conda-forge. Two tests are left to
# `make test`: the emulator drops the advice about core dumps, and an emulated test cannot start itself again.
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER = aarch64-linux-gnu-gcc
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER = qemu-aarch64 -L /usr/aarch64-linux-gnu
test-arm:
	@scripts/packages.sh build arm
	$(CARGO) test --release --target aarch64-unknown-linux-gnu --no-default-features \
		-p couplet-numerics -p couplet --lib -- regrid:: shm:: float_environment:: --skip core_dumps --skip helpers_leave_the_one_core

# Kills runs amid checkpoints and archive writes, and restarts them. A round mostly waits for a death to
# be noticed, so many run at once. Their files are in memory, since a kill loses nothing that was written.
# Then fails each call on a file in turn, in every command that writes one.
# Last, gives the regridder's property tests SEEDS_FACTOR times their seeds, and holds SEEDS random runs
# against a NumPy model.
ROUNDS ?= 10000
AT_ONCE ?= 32
PROFILE ?= release
SEEDS ?= 500
SEEDS_FACTOR ?= 100
soak: test-packages
	$(CARGO) build --workspace --profile $(PROFILE) --lib --bins --test coupling --test faults
	bindings/python/develop.sh $(CARGO_TARGET_DIR)/$(PROFILE:dev=debug)
	TMPDIR=/dev/shm SOAK_ROUNDS=$(ROUNDS) SOAK_AT_ONCE=$(AT_ONCE) \
		$(CARGO) test --workspace --profile $(PROFILE) --test coupling soak:: -- --nocapture
	TMPDIR=/dev/shm ALL_FAULTS=1 $(CARGO) test --workspace --profile $(PROFILE) --test faults -- --nocapture --test-threads 6
	SEEDS_FACTOR=$(SEEDS_FACTOR) $(CARGO) test -p couplet-numerics --profile $(PROFILE) --lib regrid::tests::
	DIFFERENTIAL_SEEDS=$(SEEDS) $(VENV)/pytest bindings/python/tests/differential

check-install: test-packages
	CARGO_TARGET_DIR=$(abspath $(CARGO_TARGET_DIR)) scripts/check-install.sh

lint: test-build
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- --deny warnings
	$(CARGO) clippy --no-default-features --features netcdf -- --deny warnings
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(VENV)/mypy examples/earth --allow-subclassing-any --allow-untyped-decorators

test-build: test-packages
	$(CARGO) build --workspace --all-targets
	bindings/python/develop.sh $(CARGO_TARGET_DIR)/debug

build-packages:
	@scripts/packages.sh build

install-packages:
	@FC=$(firstword $(FC)) scripts/packages.sh install

test-packages:
	@scripts/packages.sh build test
	@scripts/oasis-examples.sh $(CARGO_TARGET_DIR)/liboasis3-doc

-include bindings/install.mk
include benches/bench.mk
include benches/methods/bench.mk
include benches/oasis/bench.mk
include benches/real_model/bench.mk
include benches/hosts/bench.mk
include benches/xesmf/bench.mk
include examples/earth/earth.mk
install: build-packages $(if $(FC),install-packages)
