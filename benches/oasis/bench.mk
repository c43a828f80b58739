# make bench ONLY=oasis    one program, linked against Couplet and against Debian's OASIS3-MCT

OASIS_BENCH := benches/oasis
OASIS_BENCH_FC := mpif90.openmpi -O2 $(OASIS_BENCH)/exchange.F90

.PHONY: bench-oasis bench-oasis-check

bench: $(if $(filter-out oasis,$(ONLY)),,bench-oasis)
bench-check: bench-oasis-check
ifeq ($(ONLY),oasis)
bench: BENCH_DRIVER = @:
endif

bench-oasis: $(BENCH)/release/exchange-couplet $(BENCH)/bin/exchange-oasis
	python3 $(OASIS_BENCH)/compare.py $^ > $(BENCH)/oasis.md && cat $(BENCH)/oasis.md

bench-oasis-check: $(BENCH)/debug/exchange-couplet $(BENCH)/bin/exchange-oasis
	python3 $(OASIS_BENCH)/compare.py --check $^

$(BENCH)/release/exchange-couplet: bench-release
$(BENCH)/debug/exchange-couplet: test-build
$(BENCH)/%/exchange-couplet: $(OASIS_BENCH)/exchange.F90
	$(MAKE) -f bindings/install.mk install-oasis BUILT=$(CARGO_TARGET_DIR)/$* PREFIX=$(@D)/prefix MPIFC=mpif90.openmpi
	$(OASIS_BENCH_FC) -o $@ $$(PKG_CONFIG_PATH=$(@D)/prefix/lib/pkgconfig pkg-config --cflags --libs couplet-oasis)

$(BENCH)/bin/exchange-oasis: $(OASIS_BENCH)/exchange.F90 | test-packages
	@mkdir -p $(@D)
	$(OASIS_BENCH_FC) -o $@ -I/usr/include/psmile.MPI1 -I/usr/include/mct \
		-l:libpsmile.MPI1.a -l:libmct.a -l:libmpeu.a -l:libscrip.a -lnetcdff -lnetcdf
