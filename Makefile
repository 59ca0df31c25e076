PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint demo bench protos

run: .venv/.run
	$(BIN)/clusterbook serve

test: .venv/.dev .venv/oidc/.installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/.demo
	$(BIN)/python examples/demo.py

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

protos: .venv/.dev
	$(BIN)/python protos/regenerate.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Clusterbook into .venv"
	@$(INSTALL) . && touch $@

.venv/.dev .venv/.demo: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Clusterbook and its $* packages, TensorFlow among them, into .venv"
	@$(INSTALL) '.[$*]' && touch $@ .venv/.run

# The sign-in tests' provider needs an older Authlib than ours, so it has an environment of its own.
.venv/oidc/.installed: | $(BIN)/python
	@$(BIN)/python -m venv .venv/oidc
	@.venv/oidc/bin/python -m pip install --quiet oidc-provider-mock==0.3.4 authlib==1.8.0 && touch $@
