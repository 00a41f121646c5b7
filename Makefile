PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
NATIVE := src/repotune/core/model/native
# The workers take whole files, in the order that tests/conftest.py gives them.
TWO_WORKERS := --numprocesses 2 --dist loadfile --no-loadscope-reorder

CONDA := micromamba create --quiet --yes --channel conda-forge

# `make tools` puts the programs that tests drive here. They come last, so that the user's own win.
export PATH := $(PATH):$(CURDIR)/.tools/bin:$(CURDIR)/.tools/ollama/bin:$(CURDIR)/.tools/tabby/node_modules/.bin

.PHONY: install demo test types pytest format tools editors floors

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py constraints.txt $(wildcard $(NATIVE)/*.[ch]) $(NATIVE)/builds.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Learns one of our own dependencies, since its source is at hand once they are installed.
demo: install
	$(BIN)/repotune fit "$$($(BIN)/python -c 'import huggingface_hub; print(huggingface_hub.__path__[0])')" \
		--base HuggingFaceTB/SmolLM2-135M --minutes 2.5 --out runs/demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(MAKE) --no-print-directory --jobs 2 types pytest

types: install
	$(BIN)/mypy

# Where PYTHONDONTWRITEBYTECODE is set, each process that a test starts would otherwise compile the package anew.
pytest: install
	$(BIN)/python -m compileall -q src tests
	$(BIN)/pytest $(TWO_WORKERS)

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

tools: .tools/bin/nvim .tools/ollama .tools/tabby

.tools/bin/nvim:
	$(CONDA) --prefix "$(CURDIR)/.tools" 'llama.cpp=*=cpu*' 'nvim>=0.12' nodejs

# Apart, since it crashes if it finds llama.cpp's libraries.
.tools/ollama: | .tools/bin/nvim
	$(CONDA) --prefix "$(CURDIR)/$@" 'ollama=*=cpu*'

.tools/tabby: | .tools/bin/nvim
	npm install --silent --prefix $@ tabby-agent@1.5.0

# Drives the editors that `make test` leaves out. docs/development.md says what PLUGINS holds.
editors: install tools .tools/editors
	PATH="$$PATH:$(CURDIR)/.tools/editors/bin" REPOTUNE_PLUGINS="$(PLUGINS)" $(BIN)/pytest tests/editors -m editors

.tools/editors: | .tools/bin/nvim
	$(CONDA) --prefix "$(CURDIR)/$@" helix emacs code-server

# Runs the tests at the lowest versions that pyproject.toml allows.
floors: install
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/floors
	$(BIN)/uv pip install --quiet --python .tools/floors --resolution lowest-direct --editable '.[languages]'
	$(BIN)/uv pip install --quiet --python .tools/floors --editable '.[dev]' pip
	.tools/floors/bin/pytest $(TWO_WORKERS) $(TESTS)
