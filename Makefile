PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test test-all test-cloud test-superset lint lint-python lint-sql lint-sources benchmark pins

demo: .venv/core-installed
	@$(BIN)/workaudit demo

test: lint
	$(BIN)/pytest --numprocesses 2 -m "not slow"

test-all: test .venv/cloud-installed .venv/node-installed .venv/mcp-node-installed
	$(BIN)/pytest --numprocesses 2 -m slow

test-cloud: .venv/dev-installed .venv/cloud-installed
	$(BIN)/pytest --numprocesses 2 tests/python/engines/scenarios.py

test-superset: .venv/dev-installed .venv/superset-installed
	$(BIN)/pytest tests/python/views/superset_dashboard.py

lint: .venv/dev-installed
	@$(MAKE) --no-print-directory --jobs=2 lint-sql lint-python lint-sources

lint-python:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-sql:
	$(BIN)/sqlfluff lint models tests/data

lint-sources:
	LINT_TARGET=other $(BIN)/sqlfluff lint --config tests/lint/sources.cfg models/staging models/intermediate/events models/intermediate/tables tests/data

benchmark: .venv/dev-installed
	$(BIN)/python scripts/benchmark.py

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
pins: $(BIN)/uv
	$(COMPILE) pyproject.toml --all-extras --group dev --output-file requirements.txt
	$(COMPILE) --group arq --output-file requirements-arq.txt
	$(COMPILE) --group cloud --output-file requirements-cloud.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt uv

.venv/core-installed: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) --constraint requirements.txt --editable .
	@touch $@

.venv/dev-installed: pyproject.toml requirements.txt requirements-arq.txt | $(BIN)/uv
	$(INSTALL) --requirement requirements.txt --editable .
	$(INSTALL) --requirement requirements-arq.txt --target .venv/arq
	$(INSTALL) --no-deps --group oldest --target .venv/oldest
	$(INSTALL) --no-deps --group others --target .venv/others
	$(INSTALL) --no-deps --group newest --target .venv/newest
	@touch $@

.venv/node-installed: | $(BIN)/uv
	mkdir -p .venv/node
	npm install --silent --prefix .venv/node --no-save --no-package-lock --ignore-scripts --omit=optional \
		bullmq@6.9.0 ioredis@6.2.0 pg-boss@10.4.2
	@touch $@

.venv/mcp-node-installed: | $(BIN)/uv
	mkdir -p .venv/mcp-node
	npm install --silent --prefix .venv/mcp-node --no-save --no-package-lock --ignore-scripts \
		@modelcontextprotocol/client@2.6.0 @modelcontextprotocol/server@2.6.0 @modelcontextprotocol/node@2.1.2 \
		hono@4.13.28 typescript@5.9.3 zod@4.6.7
	@touch $@

.venv/superset-installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/superset
	$(BIN)/uv pip install --quiet --python .venv/superset/bin/python \
		"apache-superset==6.1.*" rich cachetools "flask-caching<2.4" psycopg2-binary
	@touch $@

.venv/cloud-installed: requirements-cloud.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/cloud
	$(BIN)/uv pip sync --quiet --compile-bytecode --python .venv/cloud/bin/python requirements-cloud.txt
	@touch $@
