# make bench-real-model    measures memory and CPU time on a realistic model, with up to 512 tasks

REAL_MODEL := benches/real_model
REAL_MODEL_SOURCES := $(REAL_MODEL)/model.c $(REAL_MODEL)/model.h

.PHONY: bench-real-model bench-check-real-model
bench: $(if $(ONLY),,bench-real-model)
bench-check: bench-check-real-model

bench-real-model: $(BENCH)/release/real-model $(BENCH)/bin/real-model-yac.so | bench-packages
	$(BENCH_PYTHON) $(REAL_MODEL)/measure.py > $(BENCH)/real-model.md && cat $(BENCH)/real-model.md

bench-check-real-model: $(BENCH)/debug/real-model $(BENCH)/bin/real-model-yac.so | bench-packages
	$(BENCH_PYTHON) $(REAL_MODEL)/measure.py --check

$(BENCH)/bin/real-model-yac.so: $(REAL_MODEL)/with_yac.c $(REAL_MODEL_SOURCES) $(BENCH)/venv/installed.txt
	@mkdir -p $(@D)
	mpicc.openmpi $(BENCH_CFLAGS) -shared -Wl,-Bsymbolic $(filter %.c,$^) \
		$(BENCH)/venv/lib/python*/site-packages/yac/_yac.*.so -lm -o $@

$(BENCH)/release/real-model: | bench-release
$(BENCH)/debug/real-model: | test-build
$(BENCH)/%/real-model: $(REAL_MODEL)/with_couplet.c $(REAL_MODEL_SOURCES) bindings/c/include/couplet.h
	@mkdir -p $(@D)
	ln -sf ../../$*/libcouplet_c.so $(@D)/libcouplet.so.$(COUPLET_ABI)
	$(CC) $(BENCH_CFLAGS) -Ibindings/c/include $(filter %.c,$^) \
		$(@D)/libcouplet.so.$(COUPLET_ABI) -Wl,-rpath,$(@D) -lm -o $@
