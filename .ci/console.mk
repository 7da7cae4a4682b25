# The web console's targets, which need Node 20.19 or later. It is built from the TypeScript SDK's sources, and
# checked with the SDK's tools.

CONSOLE       := services/api-gateway/console
CONSOLE_TOOLS := $(CONSOLE)/node_modules/.package-lock.json
CONSOLE_BIN   := ../../../sdk/typescript/node_modules/.bin

.PHONY: lint-console format-console test-console

generate: generate-console
check-generated: check-generated-console
lint-sdks: lint-console

# The console is built with the stubs in gen/ts, so `make generate` must write those first.
ifneq ($(filter generate,$(MAKECMDGOALS)),)
build-typescript: generate-ts
endif

fresh-console: build-typescript $(CONSOLE_TOOLS)
	rm -rf $(FRESH)/console
	cd $(CONSOLE) && NODE_ENV=production npm run --silent build -- --logLevel warn --outDir $(FRESH)/console/site --emptyOutDir
	cp $(CONSOLE)/embed.go.in $(FRESH)/console/embed.go

lint-console: build-typescript $(CONSOLE_TOOLS)
	cd $(CONSOLE) && $(CONSOLE_BIN)/tsc && $(CONSOLE_BIN)/eslint --max-warnings 0 . && $(CONSOLE_BIN)/prettier --check --log-level warn .

format-console: build-typescript
	cd $(CONSOLE) && $(CONSOLE_BIN)/prettier --write --log-level warn .

# Tests the console that the binary embeds, in the Chromium on PATH or the one that CHROMIUM names.
test-console: RUNMESH ?= $(CURDIR)/bin/runmesh
test-console: build $(CONSOLE_TOOLS)
	cd $(CONSOLE) && RUNMESH='$(abspath $(RUNMESH))' npm test --silent

$(CONSOLE_TOOLS): $(CONSOLE)/package.json $(CONSOLE)/package-lock.json
	cd $(CONSOLE) && npm ci --ignore-scripts --loglevel error
