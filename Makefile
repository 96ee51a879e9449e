# The targets first install what is missing. PYTHON=... chooses the interpreter for a new .venv.
BIN := .venv/bin
# Each test process often waits for its own servers, so one more than the cores keeps them busy. Over six gain little.
JOBS ?= $(shell n=$$(getconf _NPROCESSORS_ONLN); echo $$((n < 6 ? n + 1 : 6)))
MYSQL84_INSTALLER := ../shared/tools/mysql84

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: help install system demo test test-slow test-mysql84 test-lowest test-install test-celery test-large test-copy test-service test-takeover soak chaos fuzz up down bench wheel lint

help:
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

install: .venv/.project ## Install the system packages and .venv

system:
	@scripts/install-system-packages

.venv/.requirements: requirements.txt | system
	@scripts/install-python-packages -r requirements.txt
	@touch $@

.venv/.project: .venv/.requirements pyproject.toml setup.py $(wildcard src/rowferry/*/native/*)
	@scripts/install-python-packages --no-deps --no-build-isolation --force-reinstall -e .
	@touch $@

demo: install ## Replicate a few days of data, and show source and warehouse side by side
	$(BIN)/rowferry demo

up: install ## Leave the sandbox and Airflow running
	@$(BIN)/rowferry sandbox up --airflow
	@echo "First:    source .venv/bin/activate"

down: ## Stop them
	@[ ! -d .sandbox ] || $(BIN)/rowferry sandbox down

test: install ## Run the tests, except the slow ones
	$(BIN)/pytest -n $(JOBS) --dist loadfile -m "not slow"

test-slow: install ## Run the tests that need Airflow, further servers, an install, kills or real timeouts
	@scripts/install-system-packages chromium
	$(BIN)/pytest -n $(JOBS) --dist loadfile -m slow

test-mysql84: install ## Run the tests on the MySQL 8.4 that ROWFERRY_MYSQLD names
	@mysqld=$${ROWFERRY_MYSQLD:-$$([ ! -x $(MYSQL84_INSTALLER) ] || $(MYSQL84_INSTALLER))}; \
	"$${mysqld:-false}" --version | grep ' 8\.4\.' || \
	  { echo "Install MySQL 8.4, then run: ROWFERRY_MYSQLD=/path/to/mysqld make test-mysql84" >&2; exit 2; }; \
	ROWFERRY_MYSQLD=$$mysqld $(BIN)/pytest -n $(JOBS) --dist loadfile

test-lowest: install ## Run the tests on the lowest versions that pyproject.toml allows
	scripts/lowest-versions | scripts/test-under /dev/stdin -n $(JOBS) --dist loadfile

test-install: install ## Install with plain pip, from git and from the wheel, and run the demo
	ROWFERRY_LONG=1 $(BIN)/pytest -s tests/test_install.py

test-celery: install ## Run the DAGs on Celery workers
	@scripts/install-system-packages redis
	ROWFERRY_LONG=1 $(BIN)/pytest tests/airflow/test_celery.py

soak: install ## Run 1,000 random histories of changes, runs and failures, and each upgrade ten times; SEEDS=1000-1999 chooses others
	ROWFERRY_SEEDS=$(or $(SEEDS),0-999) $(BIN)/pytest -n $(JOBS) --maxschedchunk 1 tests/faults/test_state_machine.py
	ROWFERRY_LONG=1 $(BIN)/pytest tests/hazards/test_upgrades.py

test-large: install ## Count what a migration, a cascade and a table with no key have MySQL read in a million rows
	ROWFERRY_LONG=1 $(BIN)/pytest -s -m slow tests/log/test_migrations.py tests/log/test_cascades.py tests/log/test_keyless.py

chaos: install ## Kill `run` and `follow` at many points
	ROWFERRY_LONG=1 $(BIN)/pytest -s tests/faults/test_kills.py tests/faults/test_follow_kills.py tests/faults/test_piece_kills.py

test-copy: install ## Kill the copy of a table of 100 million rows five times, while its log is purged; ROWS=... sets the size
	ROWFERRY_COPY_ROWS=$(or $(ROWS),100000000) $(BIN)/pytest -s tests/faults/test_large_copy.py

test-service: install ## Run `follow` for an hour through outages, edits and migrations; MINUTES=... sets the time
	ROWFERRY_SOAK_MINUTES=$(or $(MINUTES),60) $(BIN)/pytest -s tests/service/test_soak.py

test-takeover: install ## Build a project with real dbt after a takeover, count the statements for 500 tables, and try random migrations
	$(BIN)/uv venv --quiet --allow-existing .venv/dbt
	$(BIN)/uv pip install --quiet --python .venv/dbt dbt-core==1.11.17 dbt-redshift==1.11.2
	ROWFERRY_LONG=1 ROWFERRY_DBT=$(CURDIR)/.venv/dbt/bin/dbt $(BIN)/pytest tests/takeover

fuzz: install ## Feed the log decoder damaged events for about half an hour; SEED=... fixes the seed
	ROWFERRY_LONG=1 ROWFERRY_FUZZ_SEED=$(SEED) $(BIN)/pytest -s tests/binlog/test_fuzz.py

bench: install ## Measure speed and memory
	$(BIN)/python -m benchmarks

wheel: install ## Build the wheel for this machine, in dist/
	scripts/build-wheel dist

lint: install ## Check style, types and import boundaries
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
