PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench compare bitstreams soak mutants clean

demo: .venv/plain
	$(BIN)/footfall demo -o out/demo

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal $(PYTEST_ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python -m benchmarks $(TOPICS)

compare: .venv/bench
	$(BIN)/python -m benchmarks.compare out/compare

bitstreams: .venv/plain
	$(BIN)/footfall build --board icebreaker --design frontend -o out/icebreaker-frontend
	$(BIN)/footfall build --board icebreaker --design presence -o out/icebreaker-presence
	$(BIN)/footfall build --board tangnano9k --design presence -o out/tangnano9k-presence
	$(BIN)/footfall build --board ulx3s-85f --design frontend -o out/ulx3s-85f-frontend
	$(BIN)/footfall build --board ulx3s-85f --design detector -o out/ulx3s-85f-detector

soak: .venv/dev
	$(BIN)/python -m tests.soak
	$(BIN)/python -m tests.soak_counter
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto -m soak tests/gateware

mutants: .venv/dev
	$(BIN)/python -m tests.mutation

clean:
	rm -rf .venv build dist out

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/plain

.venv/bench: .venv/dev
	$(INSTALL) ".[dev,bench]"
	touch $@
