PYTHON ?= python3
WORKERS ?= auto
ONE_IN ?= 1
LIVE ?= engines
DATA ?= ../shared/data
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-data test-engines scoreboard lint

demo: .venv/.installed
	$(BIN)/searchproof demo

test: .venv/.installed-for-tests
	$(BIN)/pytest -q -n $(WORKERS)

# The proofs on public data sets, read in place from DATA.
test-data: .venv/.installed-for-tests
	SEARCHPROOF_DATA=$(abspath $(DATA)) $(BIN)/pytest -q -n auto --dist loadfile -m 'data and not engines'

# Installs real engines into .engines, starts them on loopback, and stops them. ENGINES=a,b picks some.
test-engines: .venv/.installed-for-tests
	SEARCHPROOF_DATA=$(abspath $(DATA)) SEARCHPROOF_ENGINES=$(ENGINES) $(BIN)/pytest -q -m '$(LIVE)'

scoreboard: .venv/.installed
	$(BIN)/python -m scoreboard --one-in $(ONE_IN)

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[test,lint]'
	$(BIN)/python -m compileall -q src
	touch $@ .venv/.installed
