PYTHON ?= python3
VENV ?= .venv
# A file of exact versions to install, such as constraints.txt. By default, the newest.
PINS ?=
BIN := $(VENV)/bin

.PHONY: install serve test lint theory test-oldest pin

install: $(VENV)/.installed

serve: install
	$(BIN)/credence serve

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy app core

# Redraw the figures of docs/theory.md, and print its tables.
theory: install
	$(BIN)/python examples/theorems.py docs/images

# Run the tests with every direct dependency at its lower bound.
test-oldest:
	rm -rf build/oldest && mkdir -p build
	sed -n 's/^ *"\([a-z0-9-]*\)\(\[.*\]\)*>=\([0-9.]*\).*/\1==\3/p' pyproject.toml > build/oldest.txt
	$(MAKE) test VENV=build/oldest PINS=build/oldest.txt

# Move the pinned set to the newest versions. Run it on the oldest Python supported.
pin:
	rm -rf build/newest
	$(MAKE) install VENV=build/newest PINS=
	echo '# Exact versions for CI and Docker, written by `make pin`.' > constraints.txt
	build/newest/bin/pip freeze --exclude-editable >> constraints.txt

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Set PYTHON to 3.11 or later.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml $(PINS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]' $(PINS:%=--constraint %)
	touch $@
