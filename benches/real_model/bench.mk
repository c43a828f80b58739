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

$(BENCH)/bin/real-model-yac.so: $(REAL_MODEL)/with_yac.c $(REAL_MODEL_SOURCES) $(SUITE)/task/yac.h $(BENCH)/venv/installed.txt
	$(link_with_yac)

$(BENCH)/release/real-model: | bench-release
$(BENCH)/debug/real-model: | test-build
$(BENCH)/%/real-model: $(REAL_MODEL)/with_couplet.c $(REAL_MODEL_SOURCES) bindings/c/include/couplet.h
	$(link_with_couplet)
