# Both targets set up what they need in .venv, on first use.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/product
	$(BIN)/alisp train taxi --steps 1000000 -o .venv/taxi.policy
	$(BIN)/alisp run taxi --policy .venv/taxi.policy --episodes 2 --render

test: .venv/tools
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
