# The benchmarks of docs/performance.md. They need Linux and user namespaces. bench also needs npm, strace and
# PostgreSQL's programs, which come from conda-forge if POSTGRES does not name their folder.

RESTATE_VERSION := 1.7.12
RESTATE         := $(TOOLS)/restate-$(RESTATE_VERSION)
POSTGRES        ?= $(or $(lastword $(patsubst %/initdb,%,$(wildcard /usr/lib/postgresql/*/bin/initdb))),$(TOOLS)/postgresql/bin)

.PHONY: bench bench-own bench-stored

bench: build $(RESTATE)/restate-server $(POSTGRES)/initdb
	cd bench && go run ./peers -runmesh $(CURDIR)/bin/runmesh -restate $(RESTATE)/restate-server -postgres $(POSTGRES) $(BENCHFLAGS)

bench-own: build
	cd bench && go run ./own -runmesh $(CURDIR)/bin/runmesh turn token watchers

bench-stored: build
	cd bench && go run ./own -runmesh $(CURDIR)/bin/runmesh $(BENCHFLAGS) stored

$(RESTATE)/restate-server:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error @restatedev/restate-server@$(RESTATE_VERSION)
	ln -f $(@D)/node_modules/@restatedev/restate-server-*/bin/restate-server $@

$(TOOLS)/postgresql/bin/initdb:
	@command -v micromamba >/dev/null || { echo "bench needs PostgreSQL: install it or micromamba, or set POSTGRES to the folder of its programs" >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(TOOLS)/postgresql --channel conda-forge postgresql=15
