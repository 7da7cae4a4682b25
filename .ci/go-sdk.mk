# The scenario of sdk/scenario.yaml from Go. In a module of its own, the compiler keeps it to the public
# packages. That module has this one's requirements, so it needs no download and shares the build cache.

.PHONY: test-sdk-go

test-sdks: test-sdk-go

test-sdk-go: build
	module=$$(mktemp -d) && trap 'rm -rf "$$module"' EXIT && \
	cp go.mod go.sum sdk/go/scenario/*.go "$$module" && \
	go -C "$$module" mod edit -module example.com/scenario \
		-require github.com/runmesh/runmesh@v0.0.0 -replace 'github.com/runmesh/runmesh=$(CURDIR)' && \
	CGO_ENABLED=0 go -C "$$module" build -o scenario && \
	RUNMESH=bin/runmesh "$$module/scenario" sdk/scenario.yaml
