# Each target first installs what it needs into .venv. On Windows, use environment.yml instead.
DATA ?= data
BIN := .venv/bin
VENV := .venv/python-$(shell cat .python-version)
# uv finds the interpreter that .python-version names, or downloads it. If uv is not installed, pip fetches it.
UV := $(or $(shell command -v uv),.venv-uv/bin/uv)
INSTALL := $(UV) pip install --quiet --compile-bytecode --python
# Jupyter refuses to start as root, as in a container, without this option.
AS_ROOT := $(if $(filter 0,$(shell id -u)),--allow-root)

.PHONY: lab app site test lint bench notebooks

lab: .venv/installed
	$(BIN)/fpwb lab $(AS_ROOT) $(ARGS)

app: .venv/installed-with-voila
	$(BIN)/fpwb app $(ARGS)

site: .venv/installed-with-site
	$(BIN)/sphinx-build --fail-on-warning --quiet --conf-dir site --doctree-dir build/doctrees . build/site
	@echo "Open build/site/index.html"

# loadfile keeps the cells of a notebook in one process, and in order. The browser tests mostly wait.
test: .venv/installed-for-tests
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 3 --dist loadfile $(ARGS)

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: .venv/installed-for-tests
	$(BIN)/python notebooks/refresh.py $(ARGS)

bench: .venv-peers/installed
	.venv-peers/bin/python benchmarks/speed.py --data "$(DATA)"

# Run outside this directory: here, pyenv's python3 fails if the version in .python-version is missing.
.venv-uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.venv-uv"
	.venv-uv/bin/python -m pip install --quiet uv

$(VENV): | $(UV)
	$(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/installed: pyproject.toml $(VENV) | $(UV)
	$(INSTALL) $(BIN)/python --editable .
	touch $@

.venv/installed-with-%: .venv/installed
	$(INSTALL) $(BIN)/python --editable ".[$*]"
	touch $@

# These extras are not built for every platform; without them, their tests are skipped.
.venv/installed-for-tests: .venv/installed
	$(INSTALL) $(BIN)/python --editable ".[test,dask,voila,nbgrader]"
	-$(INSTALL) $(BIN)/python --editable ".[wsq,oracles,hub-test]"
	touch $@

# The peers have a separate environment, because opforch needs PyTorch.
.venv-peers/installed: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear .venv-peers
	$(INSTALL) .venv-peers/bin/python --editable ".[oracles]" opforch
	touch $@
