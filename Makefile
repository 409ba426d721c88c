PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-install test-installs lint bench builtin

# Synthetic data: the same test sets without and with overlap. It ends with runs/demo/report.html.
demo: .venv/installed
	$(BIN)/signdet train -m experiment=overlap output_dir=runs/demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# signdet as users get it, without our constraints. A whole install takes a few minutes and 7 GB.
test-install: .venv/installed-dev
	.ci/check-small-install
	.ci/check-install 3.12

test-installs: test-install
	.ci/check-install 3.13
	.ci/check-install 3.11 lowest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# One or several: make bench ONLY="training vgg". Four of them have a baseline in Keras.
NEEDS_KERAS := $(if $(ONLY),$(filter training vgg inference published,$(ONLY)),all)
bench: .venv/installed-dev $(if $(NEEDS_KERAS),.venv-keras/installed)
	$(BIN)/python -m benchmarks $(ONLY)

# Train the built-in detector again, and replace its files in the package. DATA holds its corpora.
DATA ?= $(or $(SIGNDET_TEST_DATA),../shared/data)
builtin: .venv/installed
	rm -rf build/builtin
	$(BIN)/signdet train experiment=builtin "dataset.root=$(DATA)" output_dir=build/builtin
	$(BIN)/python -m signdet.jobs.builtin build/builtin/*/

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed

# The baselines' TensorFlow lives apart: its pins and ours do not mix.
.venv-keras/installed:
	$(PYTHON) -m venv .venv-keras
	.venv-keras/bin/python -m pip install --quiet tensorflow-cpu av
	touch $@
