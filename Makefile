PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CONTRIB := .venv-contrib
NEWEST := .venv-newest
OLDEST := .venv-oldest

.PHONY: install demo test test-all test-cluster test-newest test-oldest lint bench gpu-check docs

install: $(VENV)/installed

$(VENV)/installed: setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else \
		f"$(PYTHON) is Python {sys.version.split()[0]}, and the libraries in constraints.txt "\
		"need 3.11 to 3.14. Name another, as in: make demo PYTHON=python3.14")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[hub,slurm,dev]'
	touch $@

demo: install
	$(BIN)/hotpool demo

# One worker for each core. A file's quick tests stay together, since they share fixtures.
WORKERS ?= logical
PYTEST = $(BIN)/pytest --numprocesses $(WORKERS) --maxprocesses 8 --max-worker-restart 0

test: install
	$(PYTEST) --dist loadfile -m 'not slow and not cluster'

test-all: test
	$(PYTEST) --dist worksteal -m 'slow and not cluster'

# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
test-cluster: install
	$(BIN)/pytest -m cluster tests/cluster

# What a plain `pip install` gives today. Name a recent PYTHON, since libraries drop the old ones.
test-newest:
	$(PYTHON) -m venv --clear $(NEWEST)
	$(NEWEST)/bin/pip install --quiet --editable '.[hub,slurm,dev]'
	touch $(NEWEST)/installed
	$(MAKE) test-all VENV=$(NEWEST)

# The lower bounds in setup.cfg, on Python 3.11: `>=4.11` becomes `==4.11.*`, and `>=18` `==18.0.*`.
# The Slurm plug-in is left out, since it asks for a recent NumPy.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -nE 's/>=([0-9]+)$$/>=\1.0/; s/^ +([a-z0-9-]+)>=([0-9.]+).*/\1==\2.*/p' setup.cfg \
		> $(OLDEST)/bounds.txt
	$(OLDEST)/bin/pip install --quiet --constraint $(OLDEST)/bounds.txt --editable '.[hub,dev]'
	touch $(OLDEST)/installed
	$(MAKE) test-all VENV=$(OLDEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# OpenCV's contrib build has the TV-L1 baseline, and cannot be installed beside our OpenCV.
$(CONTRIB)/installed: benchmarks/contrib-requirements.txt
	$(PYTHON) -m venv $(CONTRIB)
	$(CONTRIB)/bin/pip install --quiet --requirement $<
	touch $@

# CLIPS is a folder of real videos, such as HMDB-51's. BENCH takes flags, such as --only=I3D.
CLIPS ?= $(if $(HOTPOOL_REFERENCE),$(HOTPOOL_REFERENCE)/hmdb10/videos)
bench: install $(CONTRIB)/installed
	$(if $(CLIPS),,$(error name a folder of videos: make bench CLIPS=hmdb51/videos))
	mkdir -p runs
	$(BIN)/python -m benchmarks --clips '$(CLIPS)' --contrib-python $(CONTRIB)/bin/python \
		--json runs/bench.json $(BENCH)

# For a node with a GPU. It takes the python3 that is there, and installs nothing.
gpu-check:
	PYTHONPATH="$(CURDIR)/pipeline$${PYTHONPATH:+:$$PYTHONPATH}" \
		$(PYTHON) -m benchmarks.gpu_check --json "$${OUT:-runs}/gpu-check.json"

docs: install
	$(BIN)/python -m hotpool.settings.manual > docs/settings.md
