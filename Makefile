PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CONTRIB := .venv-contrib

.PHONY: install demo test test-all test-cluster lint bench gpu-check docs

install: $(VENV)/installed

$(VENV)/installed: setup.cfg constraints.txt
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
