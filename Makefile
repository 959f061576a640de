# `make help` lists the targets. Everything that they make goes under build/.
PYTHON ?= python3
VENV ?= .venv
# The folder with the benchmark archives; docs/results.md says what they hold.
ARCHIVES ?= ../shared/data
export DATA ?= build/data
# A Python with PyTorch, Ultralytics and anomalib, for the peers; by default, one is made.
export PEER_PYTHON ?= $(abspath build/peers/bin/python)
export PATH := $(abspath $(VENV))/bin:$(PATH)

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

EXPERIMENTS := faces cbcl profiles cars sweep textures rotation invariance
BENCHMARKS := objects inspection detector costs unlabelled thesis rank tools
.PHONY: help test lint reference wheel-check demo bench clean clean-kernels $(EXPERIMENTS)

help:
	@echo "test lint demo wheel-check reference clean clean-kernels"
	@echo "experiments: $(EXPERIMENTS)"
	@echo "benchmarks:  bench, or one of $(BENCHMARKS:%=bench-%)"

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	python -m pip install --quiet --editable '.[$*]'
	touch $@

test: $(VENV)/.dev
	python -m pytest -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.dev
	ruff check .
	ruff format --check .
	mypy

reference: $(VENV)/.dev
	python docs/reference.py

wheel-check: $(VENV)/.dev
	python tests/check_install.py

demo: $(VENV)/.dev
	@$(MAKE) -f experiments/demo.mk

$(DATA)/%/.unpacked: $(ARCHIVES)/%.tar.xz
	mkdir -p $(DATA)
	tar -xf $< -C $(DATA)
	touch $@

unpacked = $(1:%=$(DATA)/%/.unpacked)
faces profiles sweep invariance: $(call unpacked,patches)
cbcl cars textures: %: $(DATA)/%/.unpacked
rotation: $(call unpacked,faces)

# A second make, because the rules depend on the image files, which must be unpacked first.
$(EXPERIMENTS): $(VENV)/.dev
	@$(MAKE) -f experiments/$@.mk

# One after the other, even under -j: each wants all the cores.
bench:
	@for name in $(BENCHMARKS); do $(MAKE) bench-$$name; done

SETS := patches cbcl faces cars bccd raccoon textures objects inspection
bench-%: $(VENV)/.dev $(VENV)/.bench $(call unpacked,$(SETS))
	python -m experiments.bench.$* $(ARGS)

bench-objects bench-inspection: $(PEER_PYTHON)

$(abspath build/peers/bin/python):
	$(PYTHON) -m venv build/peers
	$@ -m pip install --quiet anomalib onnx onnxruntime timm torch torchvision ultralytics

.SECONDARY:

clean:
	rm -rf build

clean-kernels:
	find texkit -name '*.nb[ic]' -delete
