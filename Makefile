PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: run sample test test-conda test-lower-bounds lab gpu lint notebooks reproduce release-check

run: $(READY)
	@$(BIN)/speechlab run

sample: $(READY)
	@$(BIN)/speechlab run --profile sample

test: $(READY)
	$(BIN)/python -m pytest -n auto --maxprocesses 4

# The tests that read real files, in environment.yml on the newest Python. Requires micromamba.
test-conda:
	.ci/test-conda

# The oldest versions that pyproject.toml allows. Requires uv.
test-lower-bounds:
	.ci/test-lower-bounds

lab: $(READY)
	$(BIN)/jupyter trust notebooks/*.ipynb
	$(BIN)/jupyter lab notebooks

# An extra cannot remove a dependency, and the two builds of TensorFlow share their files.
gpu: $(READY)
	$(BIN)/python -m pip install --quiet -c requirements.txt -c requirements-gpu.txt -e ".[gpu]"
	$(BIN)/python -m pip uninstall --quiet --yes tensorflow-cpu
	$(BIN)/python -m pip install --quiet --force-reinstall --no-deps -c requirements-gpu.txt tensorflow
	$(BIN)/python -c 'import tensorflow as tf; print("GPUs:", tf.config.list_physical_devices("GPU"))'

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Store fresh demo outputs in notebooks/, after changing a notebook or the library.
notebooks: run
	$(BIN)/python scripts/store_outputs.py
	$(BIN)/python scripts/write_docs.py

reproduce: $(READY)
	$(BIN)/python scripts/reproduce.py

# Fails unless outputs/open/ comes from the current code.
release-check: $(READY)
	$(BIN)/python scripts/check_release.py

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else "speechlab needs Python 3.11 to 3.13. Name one with: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@
