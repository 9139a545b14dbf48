PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: run test lint pins image

run: .venv/installed ## evolve a 9-bit copier
	$(BIN)/hyperntm run

test: .venv/installed-dev ## all tests that need no services
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

image: ## build the container image and time a run in it; needs root, buildah and debootstrap
	benchmarks/image.sh

.venv/installed: pyproject.toml infra/requirements.txt
	$(PYTHON) -m venv .venv
	$(PIP) --require-hashes --requirement infra/requirements.txt
	$(PIP) --no-deps --editable .
	touch $@

.venv/installed-dev: .venv/installed infra/requirements-dev.txt
	$(PIP) --require-hashes --requirement infra/requirements-dev.txt
	touch $@

COMPILE := uv pip compile pyproject.toml --quiet --universal --python-version 3.15 \
	--generate-hashes --no-header --no-annotate --extra postgres --extra kubernetes --extra gym

pins: ## needs uv
	$(COMPILE) --extra train --group dev --output-file infra/requirements-dev.txt
	$(COMPILE) --extra train --constraint infra/requirements-dev.txt --output-file infra/requirements-train.txt
	$(COMPILE) --constraint infra/requirements-dev.txt --output-file infra/requirements.txt
