# The targets of gen/python and sdk/python. They need Python 3.11 or later, and share one environment,
# which they install into .tools/ on first use.

PYTHON_SDK       := $(CURDIR)/sdk/python
PYTHON_SDK_TOOLS := $(TOOLS)/python-sdk
PYTHON_SDK_BIN   := $(PYTHON_SDK_TOOLS)/bin
PYTHON_EXAMPLES   = $(shell grep -rlE --include='*.py' --exclude-dir=node_modules '^ *(from|import) runmesh\b' examples)
PYTHON_SDK_MYPY  := $(PYTHON_SDK_BIN)/mypy --config-file $(PYTHON_SDK)/pyproject.toml --cache-dir $(PYTHON_SDK_TOOLS)/mypy

.PHONY: test-sdk-python lint-sdk-python

generate: generate-python
check-generated: check-generated-python
test-sdks: test-sdk-python
lint-sdks: lint-sdk-python

fresh-python: $(TOOLS)/proto $(PYTHON_SDK_TOOLS)/installed
	rm -rf $(FRESH)/python && mkdir -p $(FRESH)/python
	$(BUF) build proto --exclude-path proto/runmesh/private --output $(FRESH)/python.binpb
	$(PYTHON_SDK_BIN)/python -B $(PYTHON_SDK)/generator $(FRESH)/python.binpb schema/workflow.schema.json $(FRESH)/python

# The tests see only the installed wheel, and nothing of the checkout.
test-sdk-python: RUNMESH ?= $(CURDIR)/bin/runmesh
test-sdk-python: build $(PYTHON_SDK_TOOLS)/installed
	place=$$(mktemp -d) && trap 'rm -rf "$$place"' EXIT && cd "$$place" && \
	export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH="$$place/site" PIP_DISABLE_PIP_VERSION_CHECK=1 && \
	$(PYTHON_SDK_BIN)/pip wheel --quiet --no-deps --no-build-isolation $(PYTHON_SDK) && \
	$(PYTHON_SDK_BIN)/pip install --quiet --no-deps --target site runmesh-*.whl && $(PYTHON_SDK_BIN)/pip check && \
	cp -R $(PYTHON_SDK)/tests $(PYTHON_SDK)/pyproject.toml $(PYTHON_SDK)/../scenario.yaml . && \
	RUNMESH='$(RUNMESH)' $(PYTHON_SDK_BIN)/pytest -q $(PYTESTFLAGS) tests

lint-sdk-python: $(PYTHON_SDK_TOOLS)/installed
	$(PYTHON_SDK_BIN)/ruff check --no-cache --config $(PYTHON_SDK)/pyproject.toml $(PYTHON_SDK) $(PYTHON_EXAMPLES)
	$(PYTHON_SDK_BIN)/ruff format --no-cache --diff --config $(PYTHON_SDK)/pyproject.toml $(PYTHON_SDK) $(PYTHON_EXAMPLES)
	cd $(PYTHON_SDK) && $(PYTHON_SDK_MYPY) src hatch_build.py generator tests/typing_checks.py
	for example in $(PYTHON_EXAMPLES); do $(PYTHON_SDK_MYPY) $$example || exit; done

$(PYTHON_SDK_TOOLS)/installed: $(PYTHON_SDK)/requirements.txt
	python3 -m venv --clear $(@D)
	$(PYTHON_SDK_BIN)/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
