PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
INSTALLED := .venv/.installed
SEED ?= 1
unexport PYTHONDONTWRITEBYTECODE  # Or every process that a target starts compiles all that it imports.

.PHONY: help setup hosts morehosts ocr quickstart test lint check chaos up generate surface specimen constraints

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "%-12s %s\n", $$1, $$2}'

setup: $(INSTALLED) ## Build .venv with the pinned versions

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name it: make PYTHON=/path/to/python")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --editable '.[dev]'
	@touch $@

hosts: setup ## Install Claude Code and Codex for the tests, in ~/.cache
	PYTHONPATH=tests $(BIN)/python -m support.real_hosts

morehosts: setup ## Install opencode, pi and aider, and test libctx run with them
	PYTHONPATH=tests $(BIN)/python -m support.real_hosts all
	$(BIN)/pytest -m more_hosts tests/hosts

ocr: setup ## Install the OCR extra for the tests, in build/ocr
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --target build/ocr rapidocr

quickstart: setup ## Watch a long conversation fit a small budget
	@$(BIN)/libctx quickstart

test: setup ## Run the tests
	$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: setup ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	MYPYPATH=tests $(BIN)/mypy --follow-imports silent --package chaos
	$(BIN)/lint-imports

check: lint test ## Lint, then test

chaos: setup ## Break a running library over 1,000 times, and judge what is left
	$(BIN)/python -m chaos --seed $(SEED)

up: setup ## Start Redis, the dispatcher, a worker and the governor
	PATH="$(CURDIR)/$(BIN):$$PATH" exec honcho start

generate: setup ## Rewrite the client, the async wrapper, OpenAPI and the reference pages
	$(BIN)/python scripts/generate_interfaces.py
	$(BIN)/python scripts/generate_reference.py

surface: setup ## At a release, add the manual's new names to tests/released
	PYTHONPATH=tests $(BIN)/python -m support.surface

specimen: setup ## Add a library of the newest format to tests/released
	PYTHONPATH=tests $(BIN)/python -m support.specimen

constraints: ## Pin the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	build/pins/bin/pip freeze --exclude-editable > constraints.txt
