# Each target installs what it needs, under $(VENV) and $(BUILD).
PYTHON ?= python3
VENV ?= .venv
BUILD ?= build

export PATH := $(abspath $(VENV))/bin:$(PATH)
export ZEROBIND_MODELS ?= $(abspath $(BUILD))/models
NATIVE := $(BUILD)/native
CPP_FILES = $(shell git ls-files '*.c' '*.cpp' '*.cu' '*.cuh' '*.h' '*.hpp')

.PHONY: demo test lint format bench models install

demo: $(VENV)/demo.group install
	python examples/demo.py

test: $(VENV)/test.group install models
	$(NATIVE)/tests/core/core_tests --gtest_brief=1
	python -m pytest

lint: $(VENV)/test.group $(VENV)/lint.group install
	clang-format --dry-run --Werror $(CPP_FILES)
	ruff format --check
	ruff check
	mypy
	printf '%s\n' $(filter %.c %.cpp,$(CPP_FILES)) | xargs -n 1 -P "$$(nproc)" clang-tidy --quiet -p $(NATIVE)

format: $(VENV)/lint.group
	clang-format -i $(CPP_FILES)
	ruff format

bench: $(VENV)/bench.group install models
	python -m benchmarks

models: $(ZEROBIND_MODELS)/complete

install: $(VENV)/build.group
	pip install --quiet --no-deps --no-build-isolation . -Cbuild-dir=$(NATIVE) -Ccmake.define.ZEROBIND_TESTS=ON

$(VENV)/pyvenv.cfg $(BUILD)/export/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'pip>=25.1'

$(VENV)/%.group: pyproject.toml | $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install --quiet --group $*
	touch $@

$(ZEROBIND_MODELS)/complete: tools/export_models.py | $(BUILD)/export/pyvenv.cfg
	$(BUILD)/export/bin/pip install --quiet --group export
	$(BUILD)/export/bin/python tools/export_models.py $(@D)
	touch $@
