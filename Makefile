PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
NOTEBOOKS := $(wildcard notebooks/*.ipynb)

# $(call draw,STORE,FOLDER) runs every notebook on a store, and leaves the figures in a folder.
draw = CONTEXT_REPORT_STORE="$(CURDIR)/$(1)" CONTEXT_REPORT_FIGURES="$(CURDIR)/$(2)" PATH="$(BIN):$$PATH" \
	$(VENV)/bin/python -m nbconvert --log-level WARN --to notebook --execute --output-dir out/notebooks $(NOTEBOOKS)

.PHONY: demo ablation test test-live clients lint figures

# The examples are our own code, so they may run even where bubblewrap is missing.
demo: $(VENV)/installed
	$(VENV)/bin/context-report catalog examples --out out/store --sandbox auto
	$(VENV)/bin/context-report show out/store
	@$(call draw,out/store,out/figures)
	@echo "The statements are in out/store, and the figures in out/figures."

ablation: $(VENV)/installed-local
	$(VENV)/bin/context-report run examples/ablation/run.json
	$(VENV)/bin/context-report compare out/ablation --history --rules

test: $(VENV)/installed
	PATH="$(BIN):$$PATH" $(VENV)/bin/python -m pytest -n auto

# The tests find the clients here and nowhere else, so after this `make test` drives them too.
clients: clients/node_modules/installed

test-live: clients test

clients/node_modules/installed: clients/package.json
	npm install --prefix clients --no-audit --no-fund --no-package-lock
	touch $@

lint: $(VENV)/installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

figures: $(VENV)/installed
	@$(call draw,measurements/store,figures)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable ".[test]"
	touch $@

$(VENV)/installed-lint: $(VENV)/installed
	$(VENV)/bin/python -m pip install --quiet --editable ".[lint]"
	touch $@

# The version of torch that the committed study was run with.
$(VENV)/installed-local: $(VENV)/installed
	$(VENV)/bin/python -m pip install --quiet --editable ".[local]" torch==2.13.0
	touch $@
