PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
NATIVE := src/repotune/core/model/native
BUNDLED := src/repotune/bundled
PLUGIN_SOURCES := $(shell find editors -name node_modules -prune -o -name __pycache__ -prune -o -type f -print)
# The workers take whole files, in the order that tests/conftest.py gives them.
TWO_WORKERS := --numprocesses 2 --dist loadfile --no-loadscope-reorder

CONDA := micromamba create --quiet --yes --channel conda-forge

# `make tools` puts the programs that tests drive here. They come last, so that the user's own win.
export PATH := $(PATH):$(CURDIR)/.tools/bin:$(CURDIR)/.tools/vscode/bin:$(CURDIR)/.tools/ollama/bin:$(CURDIR)/.tools/tabby/node_modules/.bin

.PHONY: install demo test lint-plugins types pytest format tools editors floors

install: $(INSTALLED) $(BUNDLED)/playground.js

$(BUNDLED)/playground.js: $(PLUGIN_SOURCES) | $(INSTALLED)
	$(BIN)/python editors/bundle.py $(BUNDLED)

editors/node_modules: editors/package-lock.json
	cd editors && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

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
	$(MAKE) --no-print-directory --jobs 2 lint-plugins types pytest

# As with the tests, what needs `make tools` is skipped without it, except in CI.
lint-plugins: editors/node_modules
	cd editors && npm run --silent lint
	if command -v selene >/dev/null || test -n "$$REPOTUNE_REQUIRE_TOOLS"; then \
		cd editors/neovim && selene --quiet . && stylua --check .; fi

types: install
	$(BIN)/mypy

# Where PYTHONDONTWRITEBYTECODE is set, each process that a test starts would otherwise compile the package anew.
pytest: install
	$(BIN)/python -m compileall -q src tests
	$(BIN)/pytest $(TWO_WORKERS)

format: install editors/node_modules
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	cd editors && npm run --silent format && stylua neovim

tools: .tools/bin/nvim .tools/bin/selene .tools/vscode .tools/ollama .tools/tabby

.tools/bin/nvim:
	$(CONDA) --prefix "$(CURDIR)/.tools" 'llama.cpp=*=cpu*' 'nvim>=0.12' nodejs

.tools/bin/selene: | .tools/bin/nvim
	micromamba install --quiet --yes --channel conda-forge --prefix "$(CURDIR)/.tools" selene stylua

# Apart, since it needs a Node.js of its own.
.tools/vscode: | .tools/bin/nvim
	$(CONDA) --prefix "$(CURDIR)/$@" code-server

# Apart, since it crashes if it finds llama.cpp's libraries.
.tools/ollama: | .tools/bin/nvim
	$(CONDA) --prefix "$(CURDIR)/$@" 'ollama=*=cpu*'

.tools/tabby: | .tools/bin/nvim
	npm install --silent --prefix $@ tabby-agent@1.5.0

# Drives the editors that `make test` leaves out. docs/development.md says what PLUGINS holds.
editors: install tools .tools/editors
	PATH="$$PATH:$(CURDIR)/.tools/editors/bin" REPOTUNE_PLUGINS="$(PLUGINS)" $(BIN)/pytest tests/editors -m editors

.tools/editors: | .tools/bin/nvim
	$(CONDA) --prefix "$(CURDIR)/$@" helix emacs

# Runs the tests at the lowest versions that pyproject.toml allows.
floors: install
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/floors
	$(BIN)/uv pip install --quiet --python .tools/floors --resolution lowest-direct --editable '.[languages]'
	$(BIN)/uv pip install --quiet --python .tools/floors --editable '.[dev]' pip
	.tools/floors/bin/pytest $(TWO_WORKERS) $(TESTS)
