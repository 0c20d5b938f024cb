PYTHON ?= python3
BIN := .venv/bin
STORIES ?= 2000
SEED ?= 1
SHRINK ?= 30

.PHONY: demo test simulate lint lint-workflows schema pins

demo: .venv/.runtime
	$(BIN)/reactor demo

test: .venv/.dev
	$(BIN)/python -m pytest -q -n auto --dist loadgroup

simulate: .venv/.dev
	$(BIN)/python -m tests.simulation --stories $(STORIES) --seed $(SEED) --shrink $(SHRINK)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-workflows: .venv/.dev
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/lint-workflows

schema: .venv/.runtime
	$(BIN)/python -m reactor.settings.json_schema > docs/settings.schema.json

pins: .venv/.dev
	PATH="$(CURDIR)/$(BIN):$$PATH" action/pin.sh

.venv/.runtime: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@
