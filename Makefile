PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
KERNEL_TESTS := $(addprefix tests/,signals models places timing flow prediction readers)

.PHONY: demo test test-bounds check docs

demo: .venv/installed
	$(BIN)/wherenext demo

test: .venv/installed-dev
	$(PYTEST)

# Kernels read outside an array silently unless they are compiled to check.
test-bounds: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$(CURDIR)/.venv/numba-bounds" \
		$(PYTEST) $(KERNEL_TESTS)

docs: .venv/installed
	$(BIN)/python docs/list_signals.py

check: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
