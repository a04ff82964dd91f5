PYTHON ?= python3
# VERSIONS=lowest or VERSIONS=newest gives any target an environment of its own, in place of .venv.
PYTHON_lowest := 3.11
# The newest for which every dependency has a wheel. regopy has none for 3.15.
PYTHON_newest := 3.14
VENV := .venv$(if $(VERSIONS),-$(VERSIONS)-$(PYTHON_$(VERSIONS)))
BIN := $(VENV)/bin
TOOLS := $(CURDIR)/.tools
QUIETLY := --quiet --disable-pip-version-check
PIP_lowest := --constraint $(VENV)/lowest.txt
PIP_newest := --upgrade --upgrade-strategy eager
GRPC ?= 127.0.0.1:9191
HTTP ?= 127.0.0.1:8181
CONSOLE ?= 127.0.0.1:8282
QUESTION := {"path": "authz/allow", "input": {"user": "ada", "action": "read", "resource": "reports/q3"}}

# The tests find opa and the other real components in .tools, or anywhere else on PATH.
export PATH := $(CURDIR)/$(BIN):$(TOOLS)/bin:$(PATH)
# The tests start Regate hundreds of times, and without cached bytecode each start compiles it.
unexport PYTHONDONTWRITEBYTECODE

.DELETE_ON_ERROR:
.PHONY: run test test-lowest test-newest soak lint stubs docs bench tools

run: $(VENV)/installed
	@echo
	@echo "Serving examples/bundle; edits to it go live at once. In another terminal, try:"
	@echo
	@echo "  curl -d @examples/input.json $(HTTP)/v0/data/authz/allow"
	@echo "  $(BIN)/python examples/client.py $(GRPC)"
	@echo "  grpcurl -plaintext -d '$(subst ",\",$(QUESTION))' $(GRPC) regate.v1.PolicyService/Decide"
	@echo
	@echo "To see each decision and why it came out so, open the console: http://$(CONSOLE)"
	@echo
	@exec $(BIN)/regate serve --grpc $(GRPC) --http $(HTTP) --console $(CONSOLE) examples/bundle

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-lowest test-newest: test-%:
	$(MAKE) test VERSIONS=$*

# The fault scenarios of the tests, kept up for ten minutes in all.
soak: $(VENV)/installed-dev
	REGATE_SOAK_SECONDS=600 $(BIN)/pytest tests/faults $(ARGS)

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
	$(BIN)/python -m tests.support.catalogue

docs: $(VENV)/installed
	$(BIN)/python docs/generate_settings.py

bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

# What Regate is tested against. Regate itself needs none of it. Needs micromamba and apt-get.
tools: | $(BIN)/pip
	micromamba create -y -q -p $(TOOLS) -c conda-forge opa=1.17 cosign=3.0 buf grpcurl etcd=3.4 \
		kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm traefik docker-compose wrk uv nodejs
	cd $(TOOLS) && apt-get download docker-registry nginx && for p in *.deb; do dpkg -x $$p debian; done
	cp $(TOOLS)/debian/usr/bin/docker-registry $(TOOLS)/debian/usr/sbin/nginx $(TOOLS)/bin/
# It would overwrite files of other packages, so it stays out of the virtual environment.
	$(BIN)/pip install $(QUIETLY) --no-deps --no-compile --upgrade --target $(TOOLS)/xds-protos xds-protos
	micromamba create -y -q -p $(TOOLS)/postgresql -c conda-forge postgresql
	ln -sf ../postgresql/bin/initdb ../postgresql/bin/postgres $(TOOLS)/bin/
	npm install --silent --ignore-scripts --prefix $(TOOLS)/opa-sdk @open-policy-agent/opa@2.0.0
# OPAL needs older libraries than Regate does, and a Python that they support.
	micromamba create -y -q -p $(TOOLS)/opal -c conda-forge python=3.11
	uv pip install -q --python $(TOOLS)/opal/bin/python opal-server==0.9.9 opal-client==0.9.9 fastapi==0.125.0
	ln -sf ../opal/bin/uvicorn $(TOOLS)/bin/opal-uvicorn

$(BIN)/pip:
ifdef VERSIONS
	$(if $(PYTHON_$(VERSIONS)),,$(error VERSIONS must be lowest or newest))
	micromamba create -y -q -p $(CURDIR)/$(VENV) -c conda-forge python=$(PYTHON_$(VERSIONS)) pip
else
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Regate needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
endif

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install $(QUIETLY) $(PIP_$(VERSIONS)) --editable .
	@touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install $(QUIETLY) $(PIP_$(VERSIONS)) --editable '.[dev]'
	@touch $@ $(VENV)/installed

$(VENV)/installed-bench: $(VENV)/installed-dev
	$(BIN)/pip install $(QUIETLY) $(PIP_$(VERSIONS)) --editable '.[bench]'
	@touch $@

ifeq ($(VERSIONS),lowest)
$(VENV)/installed $(VENV)/installed-dev: $(VENV)/lowest.txt

$(VENV)/lowest.txt: pyproject.toml .ci/lowest_versions.py | $(BIN)/pip
	$(BIN)/python .ci/lowest_versions.py >$@
endif
