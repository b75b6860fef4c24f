PYTHON ?= python3
VENV := .venv
PAPER_VENV ?= .venv-paper
BIN := $(CURDIR)/$(VENV)/bin
PIP := -m pip install --quiet --disable-pip-version-check
# uv is much faster than pip, but does not read pip's settings, so pip takes over if it fails. UV= leaves uv out.
UV ?= $(shell command -v uv)
install = $(if $(UV),$(UV) pip install --quiet --python $(1)/bin/python $(2) || )$(1)/bin/python $(PIP) --no-compile $(2)
PYTEST := PATH="$(BIN):$$PATH" python -m pytest -n auto --dist worksteal
LOCKED := --constraint paper/requirements.txt

.PHONY: demo ablation campaign test test-live clients lint lint-platforms findings figures paper audit-paper paper-lock measure

# The examples are our own code, so they may run even where bubblewrap is missing.
demo: $(VENV)/installed
	$(VENV)/bin/context-report catalog examples --out out/store --sandbox auto
	$(VENV)/bin/context-report show out/store
	@CONTEXT_REPORT_STORE="$(CURDIR)/out/store" CONTEXT_REPORT_FIGURES="$(CURDIR)/out/figures" PATH="$(BIN):$$PATH" \
		python -m nbconvert --log-level WARN --to notebook --execute --output-dir out/notebooks notebooks/catalog-status.ipynb
	@echo "The statements are in out/store, and the figures in out/figures."

ablation: $(VENV)/installed-local
	$(VENV)/bin/context-report run examples/ablation/run.json
	$(VENV)/bin/context-report compare out/ablation --history --rules

# A lock never changes, so a second time this only reports.
campaign: $(VENV)/installed
	[ -d out/campaign ] || $(VENV)/bin/context-report campaign lock examples/campaign/campaign.json --out out/campaign
	$(VENV)/bin/context-report campaign run out/campaign
	$(VENV)/bin/context-report campaign report out/campaign

test: $(VENV)/installed
	$(PYTEST) -m "not slow"

# The tests find the clients here and nowhere else, so after this `make test` runs a short test on each.
clients: clients/node_modules/installed

# Everything, with the coverage floor. An ablation that cannot reach its model still exits 0, so look for a figure.
test-live: clients ablation
	grep -q pointEstimate "$$(ls -d out/ablation/runs/* | tail -n 1)"/style/*.json
	$(PYTEST) --cov

lint: $(VENV)/installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# No sandbox starts on Windows, so the code in it, and that which starts it, is left out there.
lint-platforms: $(VENV)/installed-lint
	$(VENV)/bin/mypy --platform darwin --cache-dir .mypy_cache/darwin context_report
	$(VENV)/bin/mypy --platform win32 --cache-dir .mypy_cache/win32 context_report \
		--exclude '/in_sandbox/|/sandbox/(runner/|bubblewrap|channel)' --follow-imports silent

findings: $(VENV)/installed
	$(VENV)/bin/python -m context_report.statement.findings_page > docs/findings.md

paper figures: $(PAPER_VENV)/installed-paper
	$(PAPER_VENV)/bin/python paper/build.py

# The key and the ledger last for one run.
audit-paper: $(PAPER_VENV)/installed-paper
	@rm -rf paper/.plan-auditor/context-report
	@unset PLAN_AUDITOR_HMAC_KEY_FILE; export PATH="$(abspath $(PAPER_VENV))/bin:$$PATH"; \
		export PLAN_AUDITOR_HMAC_KEY=$$(python -c 'import secrets; print(secrets.token_hex())'); \
		for words in "request init" "plan verify" "integrity init" audit; do context-report auditor $$words paper || exit; done

paper-lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make paper-lock" \
		pyproject.toml --output-file paper/requirements.txt

# STAGES names some stages of measure_all.sh, to run only those.
measure: $(VENV)/installed clients
	measurements/measure_all.sh "$(BIN)" $(STAGES)

clients/node_modules/installed: clients/package.json
	npm install --prefix clients --no-audit --no-fund --no-package-lock
	touch $@

$(VENV)/installed: pyproject.toml paper/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(call install,$(VENV),$(LOCKED) --editable ".[test]")
	touch $@

$(VENV)/installed-lint: $(VENV)/installed
	$(call install,$(VENV),$(LOCKED) --editable ".[lint]")
	touch $@

# Always by pip, whose settings may offer a CPU build of torch.
$(VENV)/installed-local: $(VENV)/installed
	$(VENV)/bin/python $(PIP) --no-compile $(LOCKED) --editable ".[local]" torch==2.13.0
	touch $@

$(PAPER_VENV)/installed-paper: pyproject.toml paper/requirements.txt
	[ -d $(PAPER_VENV) ] || $(PYTHON) -m venv $(PAPER_VENV)
	$(call install,$(PAPER_VENV),--no-deps --requirement paper/requirements.txt --editable .)
	touch $@
