PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
GRPC ?= 127.0.0.1:9191
QUESTION := {"path": "authz/allow", "input": {"user": "ada", "action": "read", "resource": "reports/q3"}}

# The tests find opa, buf and grpcurl in .tools, or anywhere else on PATH.
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$(PATH)

.PHONY: run test lint stubs bench tools

run: $(VENV)/installed
	@echo
	@echo "Serving examples/bundle; edits to it go live at once. In another terminal, try:"
	@echo
	@echo "  $(BIN)/python examples/client.py $(GRPC)"
	@echo "  grpcurl -plaintext -d '$(subst ",\",$(QUESTION))' $(GRPC) regate.v1.PolicyService/Decide"
	@echo
	@exec $(BIN)/regate serve --grpc $(GRPC) examples/bundle

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python proto/generate.py --check
	@command -v buf >/dev/null || { echo "buf is missing: run 'make tools'" >&2; exit 1; }
	cd proto && buf lint

stubs: $(VENV)/installed-dev
	$(BIN)/python proto/generate.py

bench: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# What Regate is tested against. Regate itself needs none of it.
tools:
	micromamba create -y -p $(CURDIR)/.tools -c conda-forge opa=1.17 buf grpcurl

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Regate needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/installed
