# make earth    couples JAX-GCM to Veros in target/earth, with an environment of its own

EARTH := $(abspath $(CARGO_TARGET_DIR))/earth
EARTH_PATH = PATH="$(EARTH)/venv/bin:$(abspath $(CARGO_TARGET_DIR))/release:$$PATH"

.PHONY: earth

earth: $(EARTH)/venv/installed.txt build
	$(EARTH)/venv/bin/pip install --quiet .
	cp examples/earth/*.py examples/earth/experiment.toml $(EARTH)
	cd $(EARTH) && export $(EARTH_PATH) && couplet run experiment.toml && python3 summary.py

$(EARTH)/venv/installed.txt: examples/earth/requirements.txt
	@scripts/packages.sh earth
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	cp $< $@
