# Each target installs what it needs into $(VENV), which it creates if need be.
PYTHON ?= python3
VENV ?= .venv

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The workers must collect equal test ids, and the repr of a skorch net includes a set.
PYTEST := PYTHONHASHSEED=0 $(BIN)/pytest
# The checks run in concurrent processes, which already occupy every core.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# imbalanced-learn holds $(VENV) at the oldest scikit-learn that pyproject.toml allows.
# Most users get the newest, so the tests put that version first on the path.
NEWEST := $(VENV)/scikit-learn-1.10.0

# The tests that depend on scikit-learn's API, which run on the oldest version too.
SCIKIT_LEARN_TESTS := tests/common/test_scikit_learn.py tests/common/test_fit_params.py \
	tests/estimators/test_cleaned.py tests/estimators/test_fit_params.py \
	tests/estimators/test_labels.py tests/estimators/test_noise_injection.py \
	tests/estimators/test_noise_injector.py tests/estimators/test_unwrap.py \
	tests/estimators/test_wrapper.py tests/metrics/test_selective_metrics.py

.PHONY: demo test test-newest test-oldest lint docs html

demo: $(VENV)/.has-package
	$(BIN)/python docs/examples/plot_digits_demo.py

# test-newest takes longest, so the other steps run beside it.
test: $(VENV)/.has-extra-dev $(NEWEST)
	$(ONE_THREAD) $(MAKE) --jobs 3 --output-sync test-newest lint test-oldest html

test-newest: $(VENV)/.has-extra-dev $(NEWEST)
	$(ONE_THREAD) PYTHONPATH=$(abspath $(NEWEST)) $(PYTEST) \
		--numprocesses auto --maxprocesses 4 --dist loadfile

# Without the cache, this run does not overwrite the failures that test-newest records.
test-oldest: $(VENV)/.has-extra-dev
	$(ONE_THREAD) $(PYTEST) -p no:cacheprovider docs/test_pages.py $(SCIKIT_LEARN_TESTS)

lint: $(VENV)/.has-extra-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/python -m docutils --halt=warning README.rst /dev/null
	$(BIN)/mypy

docs: $(VENV)/.has-extra-docs
	$(MAKE) html

html:
	$(BIN)/sphinx-build --fail-on-warning --builder html docs docs/_build/html

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# torch goes in first and alone, so that no other package picks a build of it.
$(VENV)/.has-package: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) torch
	$(INSTALL) --editable .
	touch $@

$(VENV)/scikit-learn-%: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --target $@ scikit-learn==$*

$(VENV)/.has-extra-%: $(VENV)/.has-package
	$(INSTALL) --editable ".[$*]"
	touch $@
