CARGO ?= cargo
CARGO_TARGET_DIR ?= target
VENV := $(CARGO_TARGET_DIR)/venv/bin

.PHONY: build demo test test-large test-network check-install lint build-packages test-packages test-build

build: build-packages
	$(CARGO) build --release

demo: build
	$(CARGO_TARGET_DIR)/release/couplet demo

test: test-build
	$(CARGO) test --workspace --features mpi
	$(VENV)/pytest

# Needs 9 GB of shared memory.
test-large: test-build
	$(CARGO) test --workspace --features mpi --test coupling --test bridge -- --ignored --skip network::

# Needs root, to make network namespaces.
test-network: test-build
	$(CARGO) test --workspace --features mpi --test bridge -- --ignored network::

check-install: test-packages
	CARGO_TARGET_DIR=$(abspath $(CARGO_TARGET_DIR)) scripts/check-install.sh

lint: test-build
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --features mpi --all-targets -- --deny warnings
	$(CARGO) clippy --no-default-features -- --deny warnings
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy

test-build: test-packages
	$(CARGO) build --workspace --features mpi --all-targets
	bindings/python/develop.sh $(CARGO_TARGET_DIR)/debug

build-packages:
	@scripts/packages.sh build

test-packages:
	@scripts/packages.sh build test

-include bindings/install.mk
include benches/bench.mk
install: build-packages
