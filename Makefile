PYTHON ?= python3
BIN := .venv/bin
SOURCE := reference harness properties asymptotics cli

.PHONY: verify test lint

verify: .venv/run.stamp
	$(BIN)/lowsnr verify

test: .venv/test.stamp
	$(BIN)/pytest -n auto

lint: .venv/lint.stamp .typing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p lowsnr

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/%.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# Type checkers cannot follow the editable install's name mapping, so they get a folder of links.
.typing:
	mkdir -p $@/lowsnr
	for folder in $(SOURCE); do ln -s ../../$$folder $@/lowsnr/$$folder; done
