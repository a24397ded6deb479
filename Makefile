PYTHON ?= python3
VENV ?= .venv
SAVE ?= .benchmarks/latest.json
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: run test docs compare-release soak chaos sanitize fuzz lint bench gate baseline wheel build clean

run: build
	$(BIN)/gangsched demo

test: build $(VENV)/.test
	$(BIN)/pytest -n 2 -m "not slow" $(ARGS)

compare-release: build $(VENV)/.test
	$(BIN)/python -m tests.release $(if $(SHORT),--short) $(ARGS)

soak: build
	$(if $(OPERATIONS)$(REPLAY),,$(BIN)/python -m tests.worlds)
	$(BIN)/python -m tests.soak $(if $(OPERATIONS),--operations $(OPERATIONS)) $(if $(SEED),--seed $(SEED)) \
		$(if $(CHECK_EVERY),--check-every $(CHECK_EVERY)) $(if $(REPLAY),--replay $(REPLAY)) $(ARGS)

chaos: build $(VENV)/.test
	$(BIN)/python -m tests.kube.chaos $(ARGS)

fuzz: build $(VENV)/.fuzz
	nice $(BIN)/python -m tests.fuzz $(if $(DURATION),--seconds $(DURATION)) $(ARGS)

sanitize: $(VENV)/.installed $(VENV)/.test
	BIN=$(BIN) OPERATIONS=$(OPERATIONS) .ci/sanitize $(ARGS)

lint: build $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" $(BIN)/cython-lint $$(git ls-files '*.pyx' '*.pxd')
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest gangsched._core

docs: build $(VENV)/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

bench: build $(VENV)/.bench
	@mkdir -p "$$(dirname "$(SAVE)")"
	$(BIN)/pytest bench -q --benchmark-quiet --benchmark-json="$(SAVE)" \
		$(if $(AGAINST),--against="$(AGAINST)") $(if $(SHORT),--short) $(ARGS)

gate: build
	$(BIN)/python -m bench.gate $(ARGS)

baseline: build
	$(BIN)/python -m bench.gate --renew

# From the sdist, so that it holds only what a user would get.
wheel: $(VENV)/.wheel
	rm -rf build/wheel
	$(BIN)/python -m build --outdir build/wheel
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --strip --wheel-dir dist build/wheel/*.whl

# Compiles only what changed.
build: $(VENV)/.installed
	@$(BIN)/python setup.py --quiet build_ext --inplace

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=25.1'

# pip would compile in a folder that it then throws away, so it installs without the core.
$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(PIP) --group build
	GANGSCHED_SKIP_CORE=1 $(PIP) --no-build-isolation --editable .
	touch $@

$(VENV)/.bench $(VENV)/.docs $(VENV)/.fuzz $(VENV)/.test $(VENV)/.lint $(VENV)/.wheel: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(PIP) --group $*
	touch $@

clean:
	rm -rf $(VENV) build dist python/*.egg-info python/gangsched/*.so python/gangsched/lib/libgangsched*
