# The TypeScript SDK's targets, which need Node 20 or later. Its tools install into its own node_modules on first use.

TS_SDK   := sdk/typescript
TS_TOOLS := $(TS_SDK)/node_modules/.package-lock.json

.PHONY: test-sdk-typescript lint-typescript build-typescript

generate: generate-ts
check-generated: check-generated-ts
test-sdks: test-sdk-typescript
lint-sdks: lint-typescript

fresh-ts: $(TOOLS)/proto $(TS_TOOLS)
	rm -rf $(FRESH)/ts && $(BUF) generate --template buf.gen.ts.yaml --output $(dir $(FRESH))
	node $(TS_SDK)/scripts/workflow-types.js schema/workflow.schema.json > $(FRESH)/ts/workflow.ts

build-typescript: $(TS_TOOLS)
	cd $(TS_SDK) && npm run --silent build

test-sdk-typescript: RUNMESH ?= $(CURDIR)/bin/runmesh
test-sdk-typescript: build build-typescript
	cd $(TS_SDK) && RUNMESH='$(abspath $(RUNMESH))' node scripts/test-package.js

lint-typescript: build-typescript
	cd $(TS_SDK) && npm run --silent lint
	$(TS_SDK)/node_modules/.bin/tsc -p $(TS_SDK)/tsconfig.examples.json
	$(TS_SDK)/node_modules/.bin/eslint --max-warnings 0 --config $(TS_SDK)/eslint.examples.js 'examples/**/*.ts'

$(TS_TOOLS): $(TS_SDK)/package.json $(TS_SDK)/package-lock.json
	cd $(TS_SDK) && npm ci --ignore-scripts --loglevel error
