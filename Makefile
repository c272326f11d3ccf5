PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-fast test-colab check messages

run: $(VENV)/run.installed
	$(BIN)/jevlens serve $(ARGS)

test: $(VENV)/test.installed
	PATH="$$PATH:$$(tools/camera_programs.sh)" $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

test-fast: $(VENV)/test.installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not slow" $(ARGS)

test-colab: $(VENV)/test.installed
	$(BIN)/python -m pytest -m colab tests/test_colab.py $(ARGS)

messages: $(VENV)/test.installed
	$(BIN)/python tools/catalogue.py

check: $(VENV)/test.installed node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy spaces/app.py  # apart, because mypy refuses two files of one name
	$(BIN)/lint-imports
	npm run --silent check

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "JevLens needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# Editable, so that the command and the package are always the checkout's code.
$(VENV)/run.installed: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	@touch $@

$(VENV)/test.installed: requirements-dev.txt $(VENV)/run.installed
	$(BIN)/python -m pip install -r requirements.txt -r requirements-dev.txt
	@touch $@
