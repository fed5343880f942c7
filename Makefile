# Each target installs what it needs, under $(VENV) and $(BUILD).
SHELL := bash
PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
PREFIX ?= /usr/local

NATIVE := $(BUILD)/native
OLD_ORT := $(abspath $(BUILD))/onnxruntime-1.24
CPP_FILES = $(shell git ls-files '*.c' '*.cpp' '*.cu' '*.cuh' '*.h' '*.hpp')

export DOTNET_ROOT := $(abspath $(BUILD))/dotnet-sdk/lib/dotnet
export DOTNET_CLI_TELEMETRY_OPTOUT := 1
export DOTNET_NOLOGO := 1
export PATH := $(abspath $(VENV))/bin:$(DOTNET_ROOT):$(PATH)
export ZEROBIND_MODELS ?= $(abspath $(BUILD))/models
export ZEROBIND_PROGRAMS := $(abspath $(NATIVE))/bin

.PHONY: demo test package sanitize lint format bench models develop dotnet nuget install

demo: $(VENV)/demo.group develop
	python examples/demo.py

test: export ZEROBIND_OLD_ORT = $(OLD_ORT)/onnxruntime/capi/libonnxruntime.so.1.24.4
test: $(VENV)/test.group $(OLD_ORT)/complete dotnet models
	python -m pytest
	ZEROBIND_ORT_LIBRARY=$$ZEROBIND_OLD_ORT python -m pytest -m 'not gpu' tests/python/test_{loading,calls,shapes,state}.py

package: $(VENV)/package.group
	tests/package.sh

sanitize: $(VENV)/demo.group $(BUILD)/clang/complete
	tests/sanitize.sh $(BUILD)

lint: $(VENV)/test.group $(VENV)/lint.group dotnet
	clang-format --dry-run --Werror $(CPP_FILES)
	ruff format --check
	ruff check
	mypy
	dotnet format dotnet --verify-no-changes
	printf '%s\n' $(filter %.c %.cpp,$(CPP_FILES)) | xargs -n 1 -P "$$(nproc)" clang-tidy --quiet -p $(NATIVE)

format: $(VENV)/lint.group $(BUILD)/dotnet-sdk/complete
	clang-format -i $(CPP_FILES)
	ruff format
	dotnet format dotnet

bench: $(VENV)/bench.group dotnet models $(ZEROBIND_MODELS)/architectures/complete
	python -m benchmarks

models: $(ZEROBIND_MODELS)/complete

develop: $(VENV)/build.group
	pip install --quiet --no-deps --no-build-isolation . -Cbuild-dir=$(NATIVE) -Ccmake.define.ZEROBIND_TESTS=ON

dotnet: develop $(BUILD)/dotnet-sdk/complete
	dotnet build dotnet --configuration Release --disable-build-servers --verbosity quiet

nuget: dotnet
	dotnet pack dotnet/Zerobind --no-build --output dist

install: develop
	cmake --install $(NATIVE) --prefix $(PREFIX)

$(VENV)/pyvenv.cfg $(BUILD)/export/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'pip>=25.1'

$(VENV)/%.group: pyproject.toml | $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install --quiet --group $*
	touch $@

$(BUILD)/dotnet-sdk/complete: PACKAGES = 'dotnet-sdk 10.*'
$(BUILD)/clang/complete: PACKAGES = 'clangxx 21.*' 'compiler-rt 21.*'
$(BUILD)/dotnet-sdk/complete $(BUILD)/clang/complete: | $(VENV)/build.group
	python cmake/fetch_packages.py $(@D) $(PACKAGES)
	touch $@

$(OLD_ORT)/complete: | $(VENV)/pyvenv.cfg
	pip install --quiet --no-deps --target $(@D) onnxruntime==1.24.4
	touch $@

$(ZEROBIND_MODELS)/architectures/complete: tools/export_architectures.py | $(VENV)/bench.group
	python $< $(@D)
	touch $@

$(ZEROBIND_MODELS)/complete: tools/export_models.py | $(BUILD)/export/pyvenv.cfg
	$(BUILD)/export/bin/pip install --quiet --group export
	$(BUILD)/export/bin/python tools/export_models.py $(@D)
	touch $@
