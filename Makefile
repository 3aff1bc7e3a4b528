# `make run` opens the window and `make test` runs every check. Each first sets up what it needs.

PYTHON ?= python3
DEVICE ?= cpu
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Some machines hold OpenBLAS to an older kernel, which would slow our side of a benchmark alone.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks
COMPILE := $(BIN)/python -m engine.kernels.compiled

.PHONY: run test quick lint unit wheel bench bench-examples bench-editor bench-window bench-watch bench-sweeps bench-tables bench-memory bench-ops trials pictures format bytecode qt-libraries
# Both set-ups write to the one environment.
.NOTPARALLEL:

run: .venv/run.stamp qt-libraries
	$(BIN)/playground $(PROJECT)

test: lint unit wheel

lint: .venv/test.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: bytecode
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 \
		-m "not slow" --ignore tests/playground/ui

unit: bytecode qt-libraries
	QT_QPA_PLATFORM=offscreen OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

wheel: .venv/test.stamp qt-libraries
	$(BIN)/python scripts/check_wheel.py

bench: bytecode
	$(BIN)/python -m benchmarks --device $(DEVICE) $(ARGS)

bench-examples: bytecode
	$(BENCH).examples $(ARGS)

bench-editor: .venv/test.stamp qt-libraries
	$(BENCH).editor

bench-window: bytecode qt-libraries
	$(BENCH).window $(ARGS)
	$(BENCH).start

bench-watch: .venv/test.stamp
	OMP_NUM_THREADS=1 $(BENCH).watching

bench-sweeps: bytecode
	$(BENCH).sweeps

bench-tables: .venv/test.stamp
	$(BENCH).tables

bench-memory: .venv/test.stamp
	$(BENCH).memory $(ARGS)

bench-ops: .venv/test.stamp
	$(BENCH).opinfo $(ARGS)

trials: .venv/test.stamp qt-libraries
	MUTATIONS=1500 $(BIN)/pytest --capture no tests/engine tests/playground -k "mutated or mangled"
	MONKEY_ACTIONS=10000 $(BIN)/pytest tests/playground/ui/test_monkey.py
	$(BIN)/python -m benchmarks.kills
	$(BIN)/python -m benchmarks.soak

pictures: .venv/test.stamp qt-libraries
	$(BIN)/python scripts/pictures.py

format: .venv/test.stamp
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# Where Python is told to keep none, each of the many processes that the tests start would compile.
# So it is with the kernels, which take no time here once they are cached.
bytecode: .venv/test.stamp
	$(BIN)/python -m compileall -q engine playground
	$(COMPILE)

qt-libraries:
	@sh scripts/qt_libraries.sh

# The target is pip, not python, which an attempt that lacked Debian's python3-venv leaves behind.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit(\
		"Python 3.11 or later is needed. Choose one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the app into .venv"
	$(INSTALL) .
	@$(INSTALL) '.[fast]' --only-binary numba,llvmlite && $(COMPILE) || \
		echo "Numba cannot be had here, so large networks will train more slowly."
	@touch $@

.venv/test.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the app and its test tools into .venv"
	$(INSTALL) '.[test]'
	@touch $@ .venv/run.stamp
