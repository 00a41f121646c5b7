PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
NATIVE := src/repotune/core/model/native

# `make tools` puts llama.cpp here. It comes last, so that the user's own programs win.
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: install demo test format tools

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py constraints.txt $(wildcard $(NATIVE)/*.[ch]) $(NATIVE)/builds.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Learns one of our own dependencies, since its source is at hand once they are installed.
demo: install
	$(BIN)/repotune fit "$$($(BIN)/python -c 'import huggingface_hub; print(huggingface_hub.__path__[0])')" \
		--base HuggingFaceTB/SmolLM2-135M --minutes 4 --holes 100 --out runs/demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

tools: .tools/bin/llama-server

.tools/bin/llama-server:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or put llama.cpp on the PATH." >&2; exit 2; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools" --channel conda-forge 'llama.cpp=*=cpu*'
