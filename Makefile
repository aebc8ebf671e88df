PYTHON ?= python3
VENV ?= .venv
PORT ?= 9092
# Most tests with Kafka spend their time waiting, so four workers keep two cores busy.
PYTEST ?= -n 4 --dist loadfile --no-loadscope-reorder
BENCH ?=
CHAOS ?=
FUZZ ?=

# Tests start hundreds of processes, and without cached bytecode each would compile the package first.
unexport PYTHONDONTWRITEBYTECODE

BIN := $(VENV)/bin
# Installing also compiles these.
COMPILED := $(shell sed -n 's/^ *"\(.*\.py\)",$$/\1/p' validator/_speedups/__init__.py) $(wildcard validator/_speedups/*.pxd)
ASAN_TESTS := $(patsubst %,tests/_speedups/test_%.py,sanitizer avro protobuf binary_scanning json envelopes) \
	tests/validation/fields/test_fast_check.py tests/fuzz
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
# $(call install_with_asan,FOLDER,COMPILER,FLAGS) installs the package into a folder, built with AddressSanitizer.
install_with_asan = rm -rf $(1) && CC=$(2) CFLAGS='-O1 -fwrapv -fsanitize=address $(3)' $(INSTALL) --no-deps --target $(1) .
# Python never frees everything, so leaks are not reported. Its own allocator would hide the ends of small objects.
WITH_ASAN := ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc
GCC_RUNTIME = $$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)
# Only clang can report the C code's coverage to the fuzzer. With gcc, the Python code alone guides it.
FUZZ_CC ?= $(if $(shell command -v clang),clang,gcc)
FUZZ_CFLAGS = -fno-omit-frame-pointer $(if $(findstring clang,$(FUZZ_CC)),-fsanitize=fuzzer-no-link)
FUZZ_RUNTIME = $(if $(findstring clang,$(FUZZ_CC)),$(CURDIR)/.cache/atheris/asan_with_fuzzer.so,$(GCC_RUNTIME))

.PHONY: help demo console test test-quick test-long test-asan lint broker bench chaos fuzz fuzz-asan pictures lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/base-installed ## Run the gate on an embedded broker
	@$(BIN)/validator demo
	@printf "\nTo have the validator command in this shell: source $(BIN)/activate\n"

console: $(VENV)/console-installed ## Serve the web console on an embedded broker, with an incident to solve
	@exec $(BIN)/validator demo --console

test: lint ## Run every check, and every test but the long ones; PYTEST= replaces pytest's arguments
	$(BIN)/pytest $(PYTEST)

test-quick: $(VENV)/dev-installed ## Run the quick tests, which need no broker
	$(BIN)/pytest $(PYTEST) -m 'not kafka and not slow'

test-long: $(VENV)/dev-installed ## Run the tests that take minutes, such as fault runs with a pattern and with key order
	$(BIN)/pytest -m long

test-asan: $(VENV)/dev-installed ## Run the compiled modules' tests under AddressSanitizer; needs Linux and gcc
	$(call install_with_asan,.cache/asan,gcc)
	LD_PRELOAD="$(GCC_RUNTIME)" $(WITH_ASAN) CI=true \
		$(BIN)/pytest --capture=sys -o 'pythonpath=.cache/asan .' $(ASAN_TESTS)

lint: $(VENV)/dev-installed ## Check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

broker: $(VENV)/dev-installed ## Run Apache Kafka in the foreground on 127.0.0.1:9092; PORT= changes the port
	@exec $(BIN)/python -m tests.support.broker $(PORT)

bench: $(VENV)/dev-installed ## Measure the gate beside its peers; BENCH=--help lists the options
	@$(BIN)/python -m benchmarks $(BENCH)

chaos: $(VENV)/dev-installed ## Check delivery under load and faults on three brokers; CHAOS=--help lists the options
	@$(BIN)/python -m tests.chaos $(CHAOS)

fuzz: $(VENV)/dev-installed .cache/atheris ## Fuzz the project's parsers; FUZZ=--help lists the options
	@PYTHONPATH=.cache/atheris nice $(BIN)/python -m tests.fuzz $(FUZZ)

fuzz-asan: $(VENV)/dev-installed .cache/atheris ## Fuzz the compiled parsers under AddressSanitizer; needs Linux
	$(call install_with_asan,.cache/fuzz-asan,$(FUZZ_CC),$(FUZZ_CFLAGS))
	@LD_PRELOAD="$(FUZZ_RUNTIME)" $(WITH_ASAN) \
		PYTHONSAFEPATH=1 PYTHONPATH=.cache/fuzz-asan:.:.cache/atheris nice $(BIN)/python -m tests.fuzz --asan $(FUZZ)

pictures: $(VENV)/dev-installed ## Remake the pictures in docs/images; needs Chromium
	@$(BIN)/python -m docs.images.remake

lock: .cache/uv/bin/uv ## Bring requirements.lock in line with pyproject.toml, keeping the pins that still fit
	$< pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
		{ echo "Python 3.11 to 3.14 is needed. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/base-installed: pyproject.toml requirements.lock $(COMPILED) | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/console-installed: pyproject.toml requirements.lock $(COMPILED) | $(BIN)/pip
	$(INSTALL) --editable '.[console]'
	@touch $(VENV)/base-installed $@

$(VENV)/dev-installed: pyproject.toml requirements.lock $(COMPILED) | $(BIN)/pip
	$(INSTALL) --editable '.[all,dev]'
	@touch $(VENV)/base-installed $(VENV)/console-installed $@

.cache/atheris: | $(BIN)/pip
	$(INSTALL) --target $@ atheris==3.0.0

.cache/uv/bin/uv:
	$(PYTHON) -m venv .cache/uv
	.cache/uv/bin/python -m pip install --quiet --disable-pip-version-check uv
