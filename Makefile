PYTHON ?= python3
VENV ?= .venv
LOWEST_VENV ?= .venv-lowest
BIN := $(VENV)/bin

# The published figures were measured with this version, so `make lock` leaves it alone.
TORCH := torch==2.13.0

# Modules are compiled when first imported, which is quicker than compiling all, provided that it is kept.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install -q --no-compile -c constraints.txt
LOCK := echo "$(TORCH)" | $(BIN)/uv pip compile -q pyproject.toml --all-extras --constraints - \
	--universal --python-version 3.11 --no-annotate --custom-compile-command "make lock" -o constraints.txt

.PHONY: demo test lint pytest docs test-lowest lock lock-new

demo: $(VENV)/.installed
	$(BIN)/noisyml demo

# The checks beside pytest use one core each, so they run while it does.
test: $(VENV)/.installed-dev
	touch $(VENV)/.installed-docs  # the dev extra holds them
	$(MAKE) -j2 pytest lint docs

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal -rfEs

docs: $(VENV)/.installed-docs
	NO_MKDOCS_2_WARNING=1 PATH="$(abspath $(BIN)):$$PATH" mkdocs build --strict

test-lowest: PYTEST_ARGS ?= -n 2
test-lowest: $(BIN)/uv
	$(BIN)/uv venv -q --allow-existing --python $(BIN)/python $(LOWEST_VENV)
	$(BIN)/uv pip install -q --python $(LOWEST_VENV) --exact --upgrade --resolution lowest-direct -e ".[test]"
	OMP_NUM_THREADS=1 $(LOWEST_VENV)/bin/pytest -q $(PYTEST_ARGS)

lock: $(BIN)/uv
	$(LOCK) --upgrade

lock-new: $(BIN)/uv
	$(LOCK)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/python
	$(INSTALL) uv

# An isolated build would take the newest setuptools, whatever the lock says.
$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) setuptools
	$(INSTALL) --no-build-isolation -e .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --no-build-isolation -e ".[$*]"
	touch $@
