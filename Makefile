# Everything here needs only Go and make. Tools are built into .tools/ on first use.

export GOWORK := off

GO_BUILD := CGO_ENABLED=0 go build -trimpath
MAIN     := ./services/runmesh
TOOLS    := $(CURDIR)/.tools
BUF      := $(TOOLS)/bin/buf
GOLANGCI_VERSION := v2.15.0
GOLANGCI := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

.PHONY: build test generate lint

build: ## Writes bin/runmesh
	$(GO_BUILD) -o bin/runmesh $(MAIN)

test: ## Runs the tests
	go test $(TESTFLAGS) ./...

generate: $(TOOLS)/proto ## Rewrites gen/ from proto/
	rm -rf gen.new && $(BUF) generate --output gen.new
	cd tools && go run ./openapi ../gen.new/gen/openapi/runmesh.swagger.json
	cp -R gen.new/gen . && rm -rf gen.new

$(TOOLS)/proto: tools/go.mod tools/go.sum $(wildcard tools/*/*.go)
	cd tools && GOBIN=$(TOOLS)/bin go install tool ./...
	rm -rf $@ && $(TOOLS)/bin/protodeps $@

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
