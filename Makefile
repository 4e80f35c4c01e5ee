PYTHON ?= python3
WORKERS ?= auto
ONE_IN ?= 1
TESTS ?= not data and not engines
LIVE ?= engines
DATA ?= ../shared/data
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt $(PIP_FLAGS)

.PHONY: demo test test-quick test-data test-engines scoreboard lint

demo: $(VENV)/.installed
	$(BIN)/searchproof demo

test: $(VENV)/.installed-for-tests
	$(BIN)/pytest -q -n $(WORKERS) -m '$(TESTS)'

# The settings, the command line, the Python interface, the core, forks, threads and one proof. They need no extra.
QUICK := tests/config/test_settings.py tests/cli tests/core tests/api/test_python.py tests/bad_days/test_forks.py \
	tests/bad_days/test_threads.py tests/files/test_writing.py tests/proofs/eval/test_passages.py
test-quick: $(VENV)/.installed
	$(PIP) pytest pytest-timeout pytest-xdist hypothesis psutil
	$(BIN)/pytest -q -n $(WORKERS) $(QUICK)

# The proofs on public data sets, read in place from DATA.
test-data: $(VENV)/.installed-for-tests
	SEARCHPROOF_DATA=$(abspath $(DATA)) $(BIN)/pytest -q -n auto --dist loadfile -m 'data and not engines'

# Installs real engines into .engines, starts them on loopback, and stops them. ENGINES=a,b picks some.
test-engines: $(VENV)/.installed-for-tests
	SEARCHPROOF_DATA=$(abspath $(DATA)) SEARCHPROOF_ENGINES=$(ENGINES) $(BIN)/pytest -q -m '$(LIVE)'

scoreboard: $(VENV)/.installed
	$(BIN)/python -m scoreboard --one-in $(ONE_IN)

lint: $(VENV)/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[test,lint]'
	$(BIN)/python -m compileall -q src
	touch $@ $(VENV)/.installed
