# build, test, demo and dist need only Go and make. The other targets build their tools into
# .tools/ on first use, and some need git, Node, Python or micromamba.

export GOWORK := off

MAIN      := ./services/runmesh
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)
GO_BUILD   = CGO_ENABLED=0 go build -ldflags '-X main.version=$(VERSION) $(LDFLAGS)'

TOOLS            := $(CURDIR)/.tools
BUF_VERSION      := 1.75.0
BUF              := $(TOOLS)/buf-$(BUF_VERSION)/node_modules/.bin/buf
GOLANGCI_VERSION := 2.12.2
GOLANGCI         := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/bin/golangci-lint
LITELLM_VERSION  := 1.108.22
LITELLM          := $(TOOLS)/litellm-$(LITELLM_VERSION)/bin/litellm
LLAMA_VERSION    := 9222
LIVE             := $(MAIN)/testdata/live
LIVE_GGUF        ?= $(TOOLS)/smollm2-135m-instruct.gguf
LLAMA_SERVER     ?= $(or $(shell command -v llama-server),$(TOOLS)/llama.cpp-$(LLAMA_VERSION)/bin/llama-server)

.PHONY: build demo test test-race test-install test-live test-full dist bench-startup bench-scale bench-gateway
.PHONY: check lint vet lint-proto check-breaking check-generated generate

build:
	$(GO_BUILD) -o bin/runmesh $(MAIN)

# MODEL, CSV and QUESTION reach the script as they were typed, with no expansion by make or a shell.
demo: export RUNMESH := $(CURDIR)/bin/runmesh
demo: override export MODEL := $(value MODEL)
demo: override export CSV := $(value CSV)
demo: override export QUESTION := $(value QUESTION)
demo: build
	@sh examples/csv-analyst/demo.sh

test:
	go test $(TESTFLAGS) ./...

# Needs a C compiler. RACE=./... takes in the sandboxes and the whole processes too.
RACE ?= ./pkg/... $(foreach service,internal scheduler model-gateway event-fanout api-gateway,./services/$(service)/...)

test-race:
	CGO_ENABLED=1 go test -race $(TESTFLAGS) $(RACE)

test-install: dist
	sh .ci/test-install dist/runmesh-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH).tar.gz

# Runs agents on a real model, which llama.cpp serves on loopback.
test-live: $(LLAMA_SERVER) $(LIVE_GGUF)
	LLAMA_SERVER='$(abspath $(LLAMA_SERVER))' LIVE_GGUF='$(abspath $(LIVE_GGUF))' go test $(MAIN) -run '^TestLive' -count 1 -v $(TESTFLAGS)

# Too slow for CI: the SDKs, the console, every driver, more random crashes and workflows, fuzzing, and the build for macOS.
# CI makes a failure of each test that this machine would skip.
test-full: export CI := true
test-full: test test-race test-install test-sdks test-console test-clients test-mcp test-egress test-runtimes test-hosted test-docker test-power chaos-unfenced
	for seed in 2 3 4; do go test ./services/scheduler/internal/runner -run EveryCrash -seed $$seed -runs 100 || exit; done
	go test ./services/scheduler/internal/machine -run Random -workflows 5000 -agents 5000
	for package in services/scheduler/internal/workflow services/internal/expr internal/units; do \
		go test ./$$package -run '^$$' -fuzz Fuzz -fuzztime 20s || exit; \
	done
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go vet ./...

dist: LDFLAGS := -s -w
dist:
	for platform in $(PLATFORMS); do \
		name=runmesh-$(VERSION)-$${platform%/*}-$${platform#*/} && rm -rf dist/$$name && \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(GO_BUILD) -o dist/$$name/runmesh $(MAIN) && \
		cp -R LICENSE README.md docs deploy dist/$$name && \
		tar -C dist -czf dist/$$name.tar.gz $$name && rm -r dist/$$name || exit; \
	done

bench-startup: build
	cd bench && go run ./startup ../bin/runmesh

bench-scale:
	go test $(MAIN) -run '^$$' -bench 'Growth|Waiting' -benchtime 1x -timeout 30m

bench-gateway: build $(LITELLM)
	cd bench && go run ./gateway $(BENCHFLAGS) ../bin/runmesh $(LITELLM)

check: lint vet lint-proto check-breaking check-generated

lint: $(GOLANGCI)
	for module in . bench tools; do (cd $$module && CGO_ENABLED=0 $(GOLANGCI) run ./...) || exit; done

vet:
	for module in . bench tools; do (cd $$module && CGO_ENABLED=0 go vet ./... && go mod tidy -diff) || exit; done

lint-proto: $(TOOLS)/proto
	$(BUF) lint proto
	$(BUF) format --diff --exit-code proto

# The protos must stay compatible with the latest release. Until there is one, they must stay
# compatible with what they were before their latest change.
AGAINST ?= $(shell git describe --tags --abbrev=0 --match 'v*' 2>/dev/null || git log -2 --format=%H -- proto | tail -n 1)

check-breaking: $(TOOLS)/proto
	rm -rf $(TOOLS)/against && mkdir -p $(TOOLS)/against/.tools
	git archive $(AGAINST) proto buf.yaml | tar -x -C $(TOOLS)/against
	cp -R $(TOOLS)/proto $(TOOLS)/against/.tools/proto
	$(BUF) breaking proto --against $(TOOLS)/against/proto

# Each folder of gen/ has a target fresh-NAME, which writes it anew in $(FRESH).
FRESH := $(TOOLS)/fresh/gen

generate: generate-go generate-openapi
check-generated: check-generated-go check-generated-openapi

generate-%: fresh-%
	rm -rf gen/$* && cp -R $(FRESH)/$* gen/$*

check-generated-%: fresh-%
	diff -r gen/$* $(FRESH)/$* || { echo 'gen/$* is stale: run make generate' >&2; exit 1; }

fresh-openapi: fresh-go
fresh-go: $(TOOLS)/proto
	rm -rf $(FRESH)/go $(FRESH)/openapi && $(BUF) generate --output $(dir $(FRESH))
	$(TOOLS)/bin/openapi $(FRESH)/openapi/runmesh.swagger.json

$(TOOLS)/proto: tools/go.mod tools/go.sum $(wildcard tools/*/*) | $(BUF)
	cd tools && CGO_ENABLED=0 GOBIN=$(TOOLS)/bin go install tool ./...
	rm -rf $@ && $(TOOLS)/bin/protodeps $@

# These two take minutes to build, so they come ready-made where they can.
$(BUF):
	npm install --prefix $(TOOLS)/buf-$(BUF_VERSION) --ignore-scripts --no-audit --no-fund --loglevel error @bufbuild/buf@$(BUF_VERSION)

$(GOLANGCI):
	micromamba create --quiet --yes --prefix $(dir $(@D)) --channel conda-forge --no-deps golangci-lint=$(GOLANGCI_VERSION) || \
		CGO_ENABLED=0 GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)

$(LITELLM):
	python3 -m venv --clear $(dir $(@D))
	$(@D)/pip install --quiet 'litellm[proxy]==$(LITELLM_VERSION)'

$(TOOLS)/llama.cpp-$(LLAMA_VERSION)/bin/llama-server:
	@command -v micromamba >/dev/null || \
		{ echo "test-live needs llama.cpp's llama-server on PATH, or micromamba to install it from conda-forge" >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(dir $(@D)) --channel conda-forge 'llama.cpp=$(LLAMA_VERSION)=cpu*'

$(TOOLS)/smollm2-135m-instruct.gguf: $(wildcard $(LIVE)/*)
	python3 -m venv $(TOOLS)/gguf
	$(TOOLS)/gguf/bin/pip install --quiet --requirement $(LIVE)/requirements.txt
	$(TOOLS)/gguf/bin/python $(LIVE)/gguf_from_hub.py $@

include $(wildcard .ci/*.mk)
