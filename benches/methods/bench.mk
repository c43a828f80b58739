# make bench-methods    measures the errors and the speed of conservative2 and bicubic, beside YAC's

# YAC runs as a single MPI process.
METHODS = OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_oob_tcp_if_include=lo PYTHONPATH=$< \
	$(BENCH_PYTHON) benches/methods/main.py

.PHONY: bench-methods bench-check-methods
bench: $(if $(ONLY),,bench-methods)
bench-check: bench-check-methods

bench-methods: $(BENCH)/release/python $(BENCH)/venv/installed.txt | bench-release bench-packages
	$(METHODS) > $(BENCH)/methods.txt && cat $(BENCH)/methods.txt

bench-check-methods: $(BENCH)/debug/python $(BENCH)/venv/installed.txt | test-build bench-packages
	$(METHODS) --check
