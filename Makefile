# Both targets set up what they need in .venv, on first use.
PYTHON ?= python3
BIN := .venv/bin
# Without bytecode, each of the many processes that the tests start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/product
	$(BIN)/alisp train taxi --steps 1000000 -o .venv/taxi.policy
	$(BIN)/alisp run taxi --policy .venv/taxi.policy --episodes 2 --render

test: .venv/tools
	@# numba compiles each kernel here, once and on both cores, rather than in every process of the tests.
	$(BIN)/alisp train mountain-car --steps 1 --episode-limit 9 > /dev/null 2>&1 & \
	($(BIN)/alisp train taxi --steps 99; $(BIN)/alisp discover worlds/rooms) > /dev/null 2>&1; wait
	$(BIN)/pytest -n 2 --dist worksteal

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
