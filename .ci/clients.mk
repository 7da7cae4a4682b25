# The targets that need Python, which they install into .tools/ on first use.

CLIENTS := services/model-gateway/clients
VENV    := $(TOOLS)/clients

.PHONY: test-clients lint-python

test-clients: build $(VENV)/installed
	RUNMESH=$(CURDIR)/bin/runmesh $(VENV)/bin/python -B -m pytest -q -p no:cacheprovider $(CLIENTS)

lint-python: $(VENV)/installed
	$(VENV)/bin/ruff check --no-cache $(CLIENTS) $(LIVE)
	$(VENV)/bin/ruff format --no-cache --diff $(CLIENTS)
	$(VENV)/bin/mypy --strict --ignore-missing-imports --cache-dir $(VENV)/mypy $(LIVE)

$(VENV)/installed: $(CLIENTS)/requirements.txt
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
