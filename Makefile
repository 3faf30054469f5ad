PYTHON ?= python3
# Paddle has no build for Python 3.14, and its exporter none for 3.13. The variable is for those who use pyenv.
PADDLE_PYTHON ?= PYENV_VERSION=3.12 python3.12
VENV ?= .venv
PADDLE_VENV ?= .venv-paddle
BIN := $(VENV)/bin

.PHONY: demo test test-keras test-paddle lint

demo: $(VENV)/installed
	$(BIN)/fundus analyze --out demo
	@echo "The picture is demo/overlays/retina.jpg.jpg"

# Tests on real data sets look in $FUNDUS_DATA (default: data/), and skip what is not there.
test:
	$(MAKE) --jobs 2 test-keras test-paddle

test-keras: lint
	$(BIN)/pytest -q -m "not paddle and not notebook"

# The notebooks run here too, which gives both environments about the same work.
# With two threads, Paddle spins while it waits for the core that the other tests use.
test-paddle: $(PADDLE_VENV)/installed
	OMP_NUM_THREADS=1 $(PADDLE_VENV)/bin/pytest -q -m "paddle or notebook" tests paddle_omsa/model.py

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dask,dev]"
	touch $@ $(VENV)/installed

# One after the other, since both write the project's metadata into this folder.
$(PADDLE_VENV)/installed: setup.cfg | $(VENV)/installed-dev
	$(PADDLE_PYTHON) -m venv $(PADDLE_VENV)
	$(PADDLE_VENV)/bin/pip install --quiet --editable ".[paddle,dev]"
	touch $@
