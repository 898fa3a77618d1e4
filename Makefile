PYTHON ?= python3
BIN := .venv/bin
# The tests run side by side, so the libraries' own threads would only wait for one another.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1
# Libraries are compiled to bytecode only as they are used, and that must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test types pytest coverage test-lowest benchmarks mosquitto

demo: .venv/has-leadline
	$(BIN)/leadline demo --out leadline-demo

test: .venv/has-test mosquitto
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) -j 2 types pytest

types:
	$(BIN)/mypy

pytest:
	$(ONE_THREAD) $(BIN)/pytest -q -n 2 --dist worksteal

coverage: .venv/has-test mosquitto
	$(ONE_THREAD) $(BIN)/pytest -q -n 2 --dist worksteal --cov

# The tests again, with every dependency at its lower bound.
test-lowest:
	$(PYTHON) -m venv --clear .venv/lowest
	grep -oE '[A-Za-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > .venv/lowest/pins.txt
	.venv/lowest/bin/python -m pip install --quiet --constraint .venv/lowest/pins.txt --editable ".[test]"
	.venv/lowest/bin/pytest -q -n 2

# The broker that the MQTT tests start. They are skipped where it cannot be installed.
mosquitto:
	-@PATH="$$PATH:/usr/sbin" command -v mosquitto > /dev/null \
		|| (apt-get update -qq && apt-get install -qq -y mosquitto > /dev/null)

benchmarks: .venv/has-benchmarks
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-leadline: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
